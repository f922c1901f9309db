//! Noticing the signals for which the program has a handler, so that they can end a wait.
//!
//! pcntl tells nobody which signal came. So after each `pcntl_signal()` a handler of ours is put in
//! front of the one that it installed. That costs a wait nothing, and misses no signal.
//!
//! A signal's handler is the process's, but pcntl queues a signal for the thread that it lands on. So it is that
//! thread's wait that ends.

use crate::php::engine::{Call, Callable, PhpResult, hooks, vm};
use crate::php::state::signals::HIGHEST;
use crate::php::state::{request, try_request};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// For each signal, the handler that ours stands in front of, or 0.
static BEHIND: [AtomicUsize; HIGHEST as usize + 1] = [const { AtomicUsize::new(0) }; HIGHEST as usize + 1];

/// The latest signal that is of no concern to a wait that starts now. One whose handler is about to run counts as yet
/// to come, or the wait would keep that handler from running.
pub(super) fn latest_before_wait() -> PhpResult<u64> {
    let (latest, handled) = (request().signals.latest(), request().signals.handled());
    let Some(ask) = (latest != handled).then(|| Callable::builtin("pcntl_async_signals")).flatten() else {
        return Ok(latest);
    };
    Ok(if vm::is_interrupt_requested() && ask.call(&[])?.is_true() { handled } else { latest })
}

unsafe extern "C" fn notice(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let errno = nix::errno::Errno::last();
    // SAFETY: `interpose` stored a handler of this type, or there is none.
    if let Some(behind) = unsafe { std::mem::transmute::<usize, Option<Handler>>(BEHIND[signal as usize].load(SeqCst)) }
    {
        // SAFETY: it gets what the kernel would have given it.
        unsafe { behind(signal, info, context) };
    }
    try_request().into_iter().for_each(|request| request.signals.note(signal));
    errno.set();
}

/// Replaces the signal's handler with what `choose` makes of it, and keeps its flags and mask.
fn swap_handler(signal: c_int, choose: impl FnOnce(&libc::sigaction) -> Option<usize>) {
    // SAFETY: the action is the kernel's own, but for a handler of the same type.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        if libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && let Some(handler) = choose(&action)
        {
            action.sa_sigaction = handler;
            libc::sigaction(signal, &raw const action, std::ptr::null_mut());
        }
    }
}

fn ours() -> usize {
    notice as Handler as usize
}

/// After `pcntl_signal($signal, $handler)`.
fn interpose(call: &Call) -> PhpResult<()> {
    let signal = call.any(0).and_then(|signal| signal.coerce_to_long());
    let Some(signal) = signal.filter(|signal| (1..=HIGHEST.into()).contains(signal)) else { return Ok(()) };
    let is_function = call.any(1).is_some_and(|handler| !handler.is_long());
    request().signals.set_handler(signal as c_int, is_function);
    if is_function {
        swap_handler(signal as c_int, |action| {
            let usable = action.sa_flags & libc::SA_SIGINFO != 0
                && ![libc::SIG_DFL, libc::SIG_IGN, ours()].contains(&action.sa_sigaction);
            usable.then(|| BEHIND[signal as usize].store(action.sa_sigaction, SeqCst)).map(|()| ours())
        });
    }
    Ok(())
}

pub fn start() {
    hooks::follow_function("pcntl_signal", interpose);
}

/// The engine must find its own handlers when it sets up the next request.
pub fn restore_handlers() {
    for signal in request().signals.forget_handlers() {
        swap_handler(signal, |action| (action.sa_sigaction == ours()).then(|| BEHIND[signal as usize].load(SeqCst)));
    }
}
