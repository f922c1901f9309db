//! Noticing the signals for which the program has a handler, so that they can end a wait.
//!
//! pcntl tells nobody which signal came. So after each `pcntl_signal()` a handler of ours is put in
//! front of the one that it installed. That costs a wait nothing, and misses no signal.

use crate::client;
use crate::php::engine::{Call, Callable, PhpResult, hooks, switches, vm};
use crate::php::state::flow;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// For each signal, the handler that ours stands in front of, or 0.
static BEHIND: [AtomicUsize; 65] = [const { AtomicUsize::new(0) }; 65];
static INTERPOSED: AtomicBool = AtomicBool::new(false);
static FOLLOWING: AtomicBool = AtomicBool::new(false);
/// How many `SIGCHLD`, and how many other signals, have come.
static COUNTS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
/// The counts when the program's handlers last had their turn.
static HANDLED: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// The signals that have come up to some moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tally {
    pub children: u64,
    pub others: u64,
}

impl Tally {
    fn of([children, others]: &[AtomicU64; 2]) -> Self {
        Self { children: children.load(SeqCst), others: others.load(SeqCst) }
    }

    pub fn now() -> Self {
        Self::of(&COUNTS)
    }

    /// For the start of a wait. A signal whose handler is about to run counts as yet to come, or the
    /// wait would keep that handler from running.
    pub fn at_start() -> PhpResult<Self> {
        let (now, handled) = (Self::now(), Self::of(&HANDLED));
        let Some(ask) = (now != handled).then(|| Callable::builtin("pcntl_async_signals")).flatten() else {
            return Ok(now);
        };
        Ok(if vm::is_interrupt_requested() && ask.call(&[])?.is_true() { handled } else { now })
    }
}

/// The program's handlers are about to run.
pub fn note_handled() {
    HANDLED.iter().zip(&COUNTS).for_each(|(handled, count)| handled.store(count.load(SeqCst), SeqCst));
}

unsafe extern "C" fn notice(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let errno = nix::errno::Errno::last();
    // SAFETY: `interpose` stored a handler of this type, or there is none.
    if let Some(behind) = unsafe { std::mem::transmute::<usize, Option<Handler>>(BEHIND[signal as usize].load(SeqCst)) }
    {
        // SAFETY: it gets what the kernel would have given it.
        unsafe { behind(signal, info, context) };
    }
    COUNTS[usize::from(signal != libc::SIGCHLD)].fetch_add(1, SeqCst);
    client::ring();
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
    let is_function = call.any(1).is_some_and(|handler| !handler.is_long());
    let signal = call
        .any(0)
        .and_then(|signal| signal.coerce_to_long())
        .filter(|signal| (1..BEHIND.len() as i64).contains(signal));
    let Some(signal) = signal.filter(|_| is_function) else { return Ok(()) };
    INTERPOSED.store(true, SeqCst);
    swap_handler(signal as c_int, |action| {
        let usable = action.sa_flags & libc::SA_SIGINFO != 0
            && ![libc::SIG_DFL, libc::SIG_IGN, ours()].contains(&action.sa_sigaction);
        usable.then(|| BEHIND[signal as usize].store(action.sa_sigaction, SeqCst)).map(|()| ours())
    });
    Ok(())
}

/// At the first request, when pcntl has started whatever the order of loading.
pub fn follow_pcntl() {
    if !FOLLOWING.load(SeqCst) {
        FOLLOWING.store(true, SeqCst);
        hooks::follow_function("pcntl_signal", interpose);
        switches::wrap_signal_dispatch(flow::interrupt);
    }
}

pub fn forget_pcntl() {
    FOLLOWING.store(false, SeqCst);
}

/// The engine must find its own handlers when it sets up the next request.
pub fn restore_handlers() {
    if INTERPOSED.swap(false, SeqCst) {
        for (signal, behind) in (0..).zip(&BEHIND).filter(|(_, behind)| behind.load(SeqCst) != 0) {
            swap_handler(signal, |action| (action.sa_sigaction == ours()).then(|| behind.load(SeqCst)));
        }
    }
}
