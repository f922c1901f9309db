//! The engine's functions for which ext-php-rs has no binding. Their signatures are the same from PHP 8.1 to 8.5.

pub use ext_php_rs::ffi::*;
use std::ffi::{c_char, c_int, c_void};

pub const SUCCESS: c_int = 0;
pub const FAILURE: c_int = -1;

unsafe extern "C" {
    pub static mut module_registry: HashTable;
    pub static mut gc_collect_cycles: unsafe extern "C" fn() -> c_int;

    pub fn zend_get_opcode_name(opcode: u8) -> *const c_char;

    pub fn zend_parse_parameter(flags: c_int, position: u32, value: *mut zval, spec: *const c_char, ...) -> c_int;
    pub fn zend_call_function(call: *mut zend_fcall_info, cache: *mut zend_fcall_info_cache) -> c_int;
    pub fn zend_try_assign_typed_ref(reference: *mut zend_reference, value: *mut zval, strict: bool) -> c_int;
    pub fn zend_fiber_switch_block();
    pub fn zend_fiber_switch_unblock();
    pub fn zend_exception_set_previous(exception: *mut zend_object, previous: *mut zend_object);
    pub fn zend_is_unwind_exit(exception: *const zend_object) -> bool;
    pub fn zend_is_graceful_exit(exception: *const zend_object) -> bool;

    pub fn object_init_ex(target: *mut zval, class: *mut zend_class_entry) -> c_int;
    pub fn zend_update_property(
        scope: *mut zend_class_entry,
        object: *mut zend_object,
        name: *const c_char,
        length: usize,
        value: *mut zval,
    );
    pub fn zend_declare_class_constant_long(
        class: *mut zend_class_entry,
        name: *const c_char,
        length: usize,
        value: zend_long,
    );
    pub fn zend_std_get_debug_info(object: *mut zend_object, is_temporary: *mut c_int) -> *mut HashTable;
    #[cfg(php82)]
    pub fn zend_add_attribute(
        attributes: *mut *mut HashTable,
        name: *mut zend_string,
        count: u32,
        flags: u32,
        offset: u32,
        line: u32,
    ) -> *mut c_void;
    pub fn add_assoc_zval_ex(array: *mut zval, key: *const c_char, length: usize, value: *mut zval);
    pub fn array_set_zval_key(array: *mut HashTable, key: *mut zval, value: *mut zval) -> c_int;

    pub fn zend_register_internal_module(module: *mut zend_module_entry) -> *mut zend_module_entry;
    pub fn zend_unregister_ini_entries(module_number: c_int);
    pub fn zend_ini_long(name: *const c_char, length: usize, original: c_int) -> zend_long;
    pub fn display_ini_entries(module: *mut zend_module_entry);
    pub fn zend_error(level: c_int, format: *const c_char, ...);
    pub fn php_log_err_with_severity(message: *const c_char, severity: c_int);

    pub fn php_file_le_stream() -> c_int;
    pub fn php_file_le_pstream() -> c_int;
    pub fn zend_fetch_resource2(
        resource: *mut zend_resource,
        name: *const c_char,
        kind: c_int,
        other_kind: c_int,
    ) -> *mut c_void;
    pub fn _php_stream_sock_open_from_socket(socket: c_int, persistent_id: *const c_char) -> *mut php_stream;
    pub fn _php_stream_cast(stream: *mut php_stream, to: c_int, result: *mut *mut c_void, show_error: c_int) -> c_int;
}

/// The executor's globals of the running thread, which must be one of PHP's.
pub fn globals() -> *mut zend_executor_globals {
    // SAFETY: it only computes an address.
    unsafe { ext_php_rs_executor_globals() }
}

/// Whether the running thread has globals. Without thread safety, all have the same. Safe in a signal handler.
pub fn is_php_thread() -> bool {
    // SAFETY: it only reads a variable of the thread.
    #[cfg(php_zts)]
    return unsafe { !tsrm_get_ls_cache().is_null() };
    #[cfg(not(php_zts))]
    true
}

pub fn has_exception() -> bool {
    // SAFETY: on a PHP thread.
    unsafe { !(*globals()).exception.is_null() }
}
