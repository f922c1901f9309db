//! The places where the engine turns from the running code to other code: fibers, tick functions,
//! and signal handlers that the program dispatches itself.

use super::ffi::*;
use super::hooks::{Function, replace_function};
use super::log_error;
use super::saved::Saved;
use super::{PhpResult, Zval, boundary, protect};
use std::ffi::c_int;

type Ticks = unsafe extern "C" fn(c_int);
/// Is given the engine's own work, and must do it.
pub type Wrapper = fn(&dyn Fn() -> PhpResult<()>) -> PhpResult<()>;

unsafe extern "C" {
    static mut zend_ticks_function: Option<Ticks>;
    fn zend_observer_fiber_destroy_register(handler: unsafe extern "C" fn(*mut zend_fiber_context));
}

/// Names a fiber until it ends. A later one may get the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FiberAddress(usize);

/// The running fiber, or the request's main stack.
pub fn current_fiber() -> FiberAddress {
    // SAFETY: on the PHP thread.
    FiberAddress(unsafe { (*globals()).current_fiber_context }.addr())
}

pub fn is_on_main_stack() -> bool {
    // SAFETY: on the PHP thread.
    unsafe { (*globals()).current_fiber_context == (*globals()).main_fiber_context }
}

/// Has `ended` called for each fiber that returns, throws or is destroyed.
pub fn on_fiber_end(ended: fn(FiberAddress)) {
    static ENDED: Saved<fn(FiberAddress)> = Saved::new();
    unsafe extern "C" fn destroyed(context: *mut zend_fiber_context) {
        ENDED.get().into_iter().for_each(|ended| ended(FiberAddress(context.addr())));
    }
    ENDED.set(ended);
    // SAFETY: at module start-up, with one thread.
    unsafe { zend_observer_fiber_destroy_register(destroyed) };
}

/// Has tick functions run inside `wrapper`. Under `declare(ticks=1)`, signal handlers are among them.
pub fn wrap_ticks(wrapper: Wrapper) {
    static WRAPPED: Saved<(Ticks, Wrapper)> = Saved::new();
    unsafe extern "C" fn tick(count: c_int) {
        let Some((original, wrapper)) = WRAPPED.get() else { return };
        // SAFETY: it is called where the engine meant to call it.
        boundary(|| wrapper(&|| protect(|| unsafe { original(count) })), log_error);
    }
    // SAFETY: at module start-up, with one thread.
    if let Some(original) = unsafe { zend_ticks_function } {
        WRAPPED.set((original, wrapper));
        // SAFETY: as above.
        unsafe { zend_ticks_function = Some(tick) };
    }
}

/// Has `pcntl_signal_dispatch()` run inside `wrapper`.
pub fn wrap_signal_dispatch(wrapper: Wrapper) {
    static WRAPPED: Saved<(Function, Wrapper)> = Saved::new();
    unsafe extern "C" fn dispatch(frame: *mut zend_execute_data, result: *mut Zval) {
        let Some((original, wrapper)) = WRAPPED.get() else { return };
        // SAFETY: the engine's arguments go to the handler that was meant to get them.
        boundary(|| wrapper(&|| protect(|| unsafe { original(frame, result) })), log_error);
    }
    if let Some(original) = replace_function("pcntl_signal_dispatch", dispatch) {
        WRAPPED.set((original, wrapper));
    }
}
