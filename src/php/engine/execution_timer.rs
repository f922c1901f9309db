//! The engine's timer for `max_execution_time`. It counts processor time, or, in a PHP with "Zend Max Execution Timers"
//! as thread-safe ones are, time by the clock.

use super::ffi::*;
use super::saved::Saved;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub const SETTING: &str = "max_execution_time";

type OnModify =
    unsafe extern "C" fn(*mut zend_ini_entry, *mut zend_string, *mut c_void, *mut c_void, *mut c_void, c_int) -> c_int;

/// Has `restarted` called each time that the setting is written, by `set_time_limit()` or `ini_set()`.
/// The engine starts its timer afresh then, also for an unchanged value.
pub fn on_restart(restarted: fn()) {
    static FOLLOWED: Saved<(OnModify, fn())> = Saved::new();
    unsafe extern "C" fn modified(
        entry: *mut zend_ini_entry,
        value: *mut zend_string,
        first: *mut c_void,
        second: *mut c_void,
        third: *mut c_void,
        stage: c_int,
    ) -> c_int {
        let Some((original, restarted)) = FOLLOWED.get() else { return FAILURE };
        restarted();
        // SAFETY: the engine's arguments go to the handler that was meant to get them.
        unsafe { original(entry, value, first, second, third, stage) }
    }
    // SAFETY: at module start-up, with one thread. The table's values point to the settings' entries, which later
    // threads copy.
    unsafe {
        let found = zend_hash_str_find((*globals()).ini_directives, SETTING.as_ptr().cast(), SETTING.len());
        if let Some(entry) = found.as_ref().and_then(|found| found.value.ptr.cast::<zend_ini_entry>().as_mut())
            && let Some(original) = entry.on_modify
        {
            FOLLOWED.set((original, restarted));
            entry.on_modify = Some(modified);
        }
    }
}

/// Whether the time is up, so that the engine will raise its fatal error at the next opcode.
pub fn has_fired() -> bool {
    // SAFETY: the engine reads and writes this byte atomically, because a signal handler sets it.
    unsafe { AtomicBool::from_ptr((&raw mut (*globals()).timed_out).cast()) }.load(SeqCst)
}

/// The thread's timer, if it goes by the clock and the request has a limit.
fn clock_timer() -> Option<libc::timer_t> {
    // SAFETY: on a PHP thread. The engine notes the process in which it has made the timer.
    #[cfg(php_clock_timer)]
    return unsafe {
        let engine = globals();
        ((*engine).timeout_seconds > 0 && (*engine).pid != 0).then_some((*engine).max_execution_timer_timer)
    };
    #[cfg(not(php_clock_timer))]
    None
}

/// Whether the time that the request sleeps counts towards its limit.
pub fn counts_sleep() -> bool {
    clock_timer().is_some()
}

/// Keeps the time of `sleep` from counting. It must run no PHP code, which could set the timer or fork.
pub fn paused<T>(sleep: impl FnOnce() -> T) -> T {
    let _pause = clock_timer().map(|timer| {
        // SAFETY: it is plain numbers, and zero stops a timer.
        Pause { timer, left: set(timer, unsafe { std::mem::zeroed() }) }
    });
    sleep()
}

struct Pause {
    timer: libc::timer_t,
    left: libc::itimerspec,
}

impl Drop for Pause {
    fn drop(&mut self) {
        set(self.timer, self.left);
    }
}

/// Returns what was left.
fn set(timer: libc::timer_t, time: libc::itimerspec) -> libc::itimerspec {
    let mut left = time;
    // SAFETY: the timer is the running thread's, and both pointers are to locals.
    unsafe { libc::timer_settime(timer, 0, &raw const time, &raw mut left) };
    left
}
