//! The engine's timer for `max_execution_time`.

use super::ffi::*;
use super::hooks::Saved;
use std::ffi::{c_int, c_void};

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
    // SAFETY: at module start-up, with one thread. The table's values point to the settings' entries.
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
