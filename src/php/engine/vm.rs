//! Running PHP code between two opcodes of the program.

use super::ffi::*;
use super::log_error;
use super::position::Position;
use super::saved::Saved;
use super::{PhpResult, boundary, protect};
use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub use super::ffi::{has_exception, is_php_thread};

/// Whether the exception on its way is that of `exit`, or of a fiber being destroyed.
pub fn is_exiting() -> bool {
    // SAFETY: on the PHP thread, and there is an exception.
    has_exception()
        && unsafe { zend_is_unwind_exit((*globals()).exception) || zend_is_graceful_exit((*globals()).exception) }
}

/// The running thread's flag for the interrupt function. Any thread may set it until this one ends.
pub fn interrupt_flag() -> &'static AtomicBool {
    // SAFETY: the engine reads and writes this byte atomically, because signal handlers set it.
    unsafe { AtomicBool::from_ptr((&raw mut (*globals()).vm_interrupt).cast()) }
}

/// Has the interrupt function called between two of this thread's next opcodes.
pub fn request_interrupt() {
    interrupt_flag().store(true, SeqCst);
}

pub fn is_interrupt_requested() -> bool {
    interrupt_flag().load(SeqCst)
}

type Interrupt = unsafe extern "C" fn(*mut zend_execute_data);
static EARLIER_INTERRUPT: Saved<Option<Interrupt>> = Saved::new();
static ON_INTERRUPT: Saved<fn() -> PhpResult<()>> = Saved::new();

/// Makes `handler` the interrupt function. It must call [`run_earlier_interrupt`]. The JIT takes the
/// function's address at start-up, so this cannot wait for the first request.
pub fn on_interrupt(handler: fn() -> PhpResult<()>) {
    unsafe extern "C" fn interrupt(_: *mut zend_execute_data) {
        let position = Position::current();
        boundary(|| ON_INTERRUPT.get().map_or(Ok(()), |handler| handler()), log_error);
        if let Some(position) = position.filter(|_| has_exception()) {
            position.prepare_unwinding();
        }
    }
    ON_INTERRUPT.set(handler);
    // SAFETY: at module start-up, with one thread.
    unsafe {
        EARLIER_INTERRUPT.set(zend_interrupt_function);
        zend_interrupt_function = Some(interrupt);
    }
}

/// Runs the interrupt function of the extensions that were loaded before, such as pcntl.
pub fn run_earlier_interrupt() -> PhpResult<()> {
    run(EARLIER_INTERRUPT.get().flatten())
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

/// Whether the program is at a point where the engine could not unwind an exception.
pub fn is_fragile() -> bool {
    Position::current().is_some_and(|position| position.follows_finally())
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
            _ if is_exiting() => protect(|| ext_php_rs_zend_object_release(pending))?,
            fresh => protect(|| zend_exception_set_previous(fresh, pending))?,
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

// Each thread has a collector of its own. This is zero outside of it, also after a fatal error.
thread_local! {
    static COLLECTIONS: Cell<u32> = const { Cell::new(0) };
}
type Collector = (unsafe extern "C" fn() -> c_int, fn());
static COLLECTOR: Saved<Collector> = Saved::new();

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
        COLLECTOR.set((gc_collect_cycles, afterwards));
        gc_collect_cycles = collect;
    }
}
