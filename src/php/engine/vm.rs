//! Running PHP code between two opcodes of the program.

use super::ffi::*;
use super::hooks::log_error;
use super::{PhpResult, Zval, boundary, protect};
use ext_php_rs::types::ZendStr;
use once_cell::sync::OnceCell;
use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub fn has_exception() -> bool {
    // SAFETY: on the PHP thread.
    unsafe { !(*globals()).exception.is_null() }
}

/// Whether the exception on its way is that of `exit`, or of a fiber being destroyed.
pub fn is_exiting() -> bool {
    // SAFETY: on the PHP thread, and there is an exception.
    has_exception()
        && unsafe { zend_is_unwind_exit((*globals()).exception) || zend_is_graceful_exit((*globals()).exception) }
}

fn interrupt_flag() -> &'static AtomicBool {
    // SAFETY: a byte of a static, which the engine reads and writes atomically because signal handlers set it.
    unsafe { AtomicBool::from_ptr((&raw mut (*globals()).vm_interrupt).cast()) }
}

/// Has the interrupt function called between two of the next opcodes. Any thread may do this.
pub fn request_interrupt() {
    interrupt_flag().store(true, SeqCst);
}

pub fn is_interrupt_requested() -> bool {
    interrupt_flag().load(SeqCst)
}

type Interrupt = unsafe extern "C" fn(*mut zend_execute_data);
static EARLIER_INTERRUPT: OnceCell<Option<Interrupt>> = OnceCell::new();
static ON_INTERRUPT: OnceCell<fn() -> PhpResult<()>> = OnceCell::new();

/// Makes `handler` the interrupt function. It must call [`run_earlier_interrupt`]. The JIT takes the
/// function's address at start-up, so this cannot wait for the first request.
pub fn on_interrupt(handler: fn() -> PhpResult<()>) {
    unsafe extern "C" fn interrupt(frame: *mut zend_execute_data) {
        // SAFETY: the engine passes the running frame, or none. In a frame of PHP code, `opline` is the next opcode.
        let next = unsafe {
            let is_php_code = |frame: &&zend_execute_data| {
                frame.func.as_ref().is_some_and(|function| u32::from(function.type_) != ZEND_INTERNAL_FUNCTION)
            };
            frame.as_ref().filter(is_php_code).and_then(|frame| frame.opline.as_ref()).filter(|_| !has_exception())
        };
        boundary(|| ON_INTERRUPT.get().map_or(Ok(()), |handler| handler()), log_error);
        if let Some(next) = next.filter(|_| has_exception()) {
            // SAFETY: as above.
            unsafe { fill_unwritten_slot(frame, next) };
        }
    }
    ON_INTERRUPT.get_or_init(|| handler);
    // SAFETY: at module start-up, with one thread.
    unsafe {
        // A graceful restart of Apache starts the module again, and the engine's pointer afresh.
        EARLIER_INTERRUPT.get_or_init(|| zend_interrupt_function);
        zend_interrupt_function = Some(interrupt);
    }
}

/// Runs the interrupt function of the extensions that were loaded before, such as pcntl.
pub fn run_earlier_interrupt() -> PhpResult<()> {
    run(EARLIER_INTERRUPT.get().copied().flatten())
}

/// Runs the interrupt function now, as the engine would between opcodes.
pub fn run_interrupt() -> PhpResult<()> {
    // SAFETY: only start-up writes it.
    run(unsafe { zend_interrupt_function })
}

fn run(interrupt: Option<Interrupt>) -> PhpResult<()> {
    // SAFETY: on the PHP thread, with the current frame.
    interrupt.map_or(Ok(()), |interrupt| protect(|| unsafe { interrupt((*globals()).current_execute_data) }))
}

/// Runs PHP code although an exception may be on its way, which would make the engine skip it. An
/// exception from `work` takes that one's place and has it as its previous. During `exit`, nothing runs.
pub fn despite_exception(work: impl FnOnce() -> PhpResult<()>) -> PhpResult<()> {
    // SAFETY: on the PHP thread. This is what the engine does around a destructor.
    unsafe {
        let engine = globals();
        let position = || (*globals()).current_execute_data.as_ref().map(|frame| frame.opline);
        let (pending, thrown_at, before) = ((*engine).exception, (*engine).opline_before_exception, position());
        if pending.is_null() {
            return work();
        } else if is_exiting() {
            return Ok(());
        }
        (*engine).exception = null_mut();
        let result = work();
        if position() == before {
            (*engine).opline_before_exception = thrown_at;
        }
        match (*engine).exception {
            fresh if fresh.is_null() => (*engine).exception = pending,
            _ if is_exiting() => ext_php_rs_zend_object_release(pending),
            fresh => zend_exception_set_previous(fresh, pending),
        }
        result
    }
}

/// Keeps PHP code from switching fibers while it lives, as during a signal handler.
pub struct FiberBlock(());

impl FiberBlock {
    pub fn new() -> Self {
        // SAFETY: it only counts.
        unsafe { zend_fiber_switch_block() };
        Self(())
    }
}

impl Drop for FiberBlock {
    fn drop(&mut self) {
        // SAFETY: it undoes the count in `new`.
        unsafe { zend_fiber_switch_unblock() };
    }
}

/// When an exception leaves the interrupt function, the engine unwinds as if the next opcode had
/// thrown it. Two kinds of opcode fill a slot even when they throw, and the engine releases that
/// slot, so it must hold something.
///
/// # Safety
/// `next` must be the opcode that `frame`, a frame of PHP code, was about to run.
unsafe fn fill_unwritten_slot(frame: *mut zend_execute_data, next: &zend_op) {
    const CONSTANT: u8 = 1;
    // SAFETY: each is the slot that the opcode itself would have written.
    unsafe {
        let name = CStr::from_ptr(zend_get_opcode_name(next.opcode)).to_bytes();
        if let b"ZEND_ROPE_INIT" | b"ZEND_ROPE_ADD" = name {
            let part = if name == b"ZEND_ROPE_INIT" { 0 } else { next.extended_value as usize };
            let rope = frame.byte_add(next.result.var as usize).cast::<*mut zend_string>();
            rope.add(part).write(ZendStr::new("", false).into_raw());
        // Named and unpacked arguments are counted only once they are there.
        } else if name.starts_with(b"ZEND_SEND_")
            && !matches!(name, b"ZEND_SEND_ARRAY" | b"ZEND_SEND_UNPACK")
            && next.op2_type != CONSTANT
        {
            (*frame).call.byte_add(next.result.var as usize).cast::<Zval>().write(Zval::null());
        }
    }
}

thread_local! {
    static COLLECTIONS: Cell<u32> = const { Cell::new(0) };
}
type Collector = (unsafe extern "C" fn() -> c_int, fn());
static COLLECTOR: OnceCell<Collector> = OnceCell::new();

/// Whether the cycle collector is at work. It runs destructors, and then frees the objects that it
/// has condemned, whatever references a callback may have made to them meanwhile.
pub fn is_collecting() -> bool {
    COLLECTIONS.get() > 0
}

/// Keeps [`is_collecting`] current, and has `afterwards` called after each collection.
pub fn follow_collector(afterwards: fn()) {
    unsafe extern "C" fn collect() -> c_int {
        let Some((original, afterwards)) = COLLECTOR.get() else { return 0 };
        let run = || {
            COLLECTIONS.set(COLLECTIONS.get() + 1);
            // SAFETY: it is called where the engine meant to call it.
            let count = protect(|| unsafe { original() });
            COLLECTIONS.set(COLLECTIONS.get() - 1);
            afterwards();
            count
        };
        boundary(run, log_error).unwrap_or(0)
    }
    // SAFETY: at module start-up, with one thread.
    unsafe {
        COLLECTOR.get_or_init(|| (gc_collect_cycles, afterwards));
        gc_collect_cycles = collect;
    }
}
