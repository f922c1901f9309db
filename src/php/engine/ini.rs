//! php.ini settings.

use super::ffi::*;
use super::{boundary, log_error, services};
use ext_php_rs::flags::IniEntryPermission;
use std::ffi::{CStr, c_int, c_void};

/// One setting.
pub struct Setting {
    pub name: &'static CStr,
    pub default: &'static CStr,
    /// Whether a script may change it.
    pub per_script: bool,
    /// Takes each new value, trimmed and in lower case, or says what was expected instead.
    pub apply: fn(&str) -> Result<(), &'static str>,
}

unsafe extern "C" fn modified(
    _: *mut zend_ini_entry,
    value: *mut zend_string,
    setting: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    _: c_int,
) -> c_int {
    // SAFETY: `register` put a static setting there, and the engine passes a live string or none.
    let (setting, value) =
        unsafe { (&*setting.cast::<Setting>(), value.as_ref().map_or(&[][..], zend_string::as_bytes)) };
    let apply = || {
        let text = String::from_utf8_lossy(value);
        let Err(expected) = (setting.apply)(&text.trim().trim_matches(['"', '\'']).trim().to_lowercase()) else {
            return Ok(SUCCESS);
        };
        services::warn_plainly(&format!("{} must be {expected}, not {text:?}", setting.name.to_string_lossy()))
            .map(|()| FAILURE)
    };
    boundary(apply, log_error).unwrap_or(FAILURE)
}

/// Registers a module's settings, and applies their values.
pub fn register(settings: &'static [Setting], module_number: i32) {
    let define = |setting: &'static Setting| {
        let permission = if setting.per_script { IniEntryPermission::All } else { IniEntryPermission::System };
        let mh_arg1 = std::ptr::from_ref(setting).cast_mut().cast();
        zend_ini_entry_def {
            on_modify: Some(modified),
            mh_arg1,
            ..zend_ini_entry_def::new(setting.name, setting.default, permission)
        }
    };
    let table: Vec<_> = settings.iter().map(define).chain([zend_ini_entry_def::end()]).collect();
    zend_ini_entry_def::register(table.leak(), module_number);
}

/// Any extension's setting, as a number.
pub fn number(name: &str) -> i64 {
    // SAFETY: it only reads the name.
    unsafe { zend_ini_long(name.as_ptr().cast(), name.len(), 0) }
}
