//! What PHP does for us: exceptions, warnings, the error log, `phpinfo()` and streams.

use super::ffi::*;
use super::{Abort, ClassId, PhpResult, ToPhp, Zval, attempt, protect};
use std::ffi::{CString, c_int};
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::ptr::null;

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Throws an exception, with private properties that `scope` declares.
pub fn throw(
    class: &ClassId,
    message: &str,
    code: i32,
    scope: &ClassId,
    properties: &[(&str, &dyn ToPhp)],
) -> PhpResult<()> {
    let message = c_text(message);
    // SAFETY: both classes are registered, and the engine copies the message and the values.
    protect(|| unsafe {
        let exception = zend_throw_exception(class.entry(), message.as_ptr(), code.into());
        for (name, value) in properties {
            zend_update_property(scope.entry(), exception, name.as_ptr().cast(), name.len(), &mut value.to_php());
        }
    })
}

/// A private property that `scope` declares.
pub fn property(object: &Zval, scope: &ClassId, name: &str) -> PhpResult<Zval> {
    let mut spare = Zval::new();
    // SAFETY: the value is `$this`, and the engine returns a live value: the property, or `spare`.
    attempt(|| unsafe {
        (*zend_read_property(scope.entry(), object.value.obj, name.as_ptr().cast(), name.len(), true, &raw mut spare))
            .dereference()
            .shallow_clone()
    })
}

/// Raises a warning in the name of the running function.
pub fn warn(text: &str) -> PhpResult<()> {
    let text = c_text(text);
    // SAFETY: the format takes one string.
    attempt(|| unsafe { php_error_docref(null(), E_WARNING as c_int, c"%s".as_ptr(), text.as_ptr()) })
}

/// Raises a warning that belongs to no function.
pub fn warn_plainly(text: &str) -> PhpResult<()> {
    let text = c_text(text);
    // SAFETY: the format takes one string.
    attempt(|| unsafe { zend_error(E_WARNING as c_int, c"%s".as_ptr(), text.as_ptr()) })
}

/// Writes a line to PHP's error log.
pub fn log(line: &str) -> PhpResult<()> {
    let line = c_text(line);
    // SAFETY: on the PHP thread.
    protect(|| unsafe { php_log_err_with_severity(line.as_ptr(), libc::LOG_NOTICE) })
}

pub(super) fn print_info(module: *mut zend_module_entry, rows: &[(String, String)]) {
    // SAFETY: two strings for two columns. Rows are escaped for HTML; the heading is our own text.
    unsafe {
        php_info_print_table_start();
        for (index, (name, value)) in rows.iter().enumerate() {
            let print = if index == 0 { php_info_print_table_header } else { php_info_print_table_row };
            print(2, c_text(name).as_ptr(), c_text(value).as_ptr());
        }
        php_info_print_table_end();
        display_ini_entries(module);
    }
}

/// The name of the SAPI, such as `cli` or `fpm-fcgi`.
pub fn sapi_name() -> &'static [u8] {
    // SAFETY: a static string, set before any extension starts.
    unsafe { std::ffi::CStr::from_ptr(sapi_module.name).to_bytes() }
}

/// A stream resource on one of our sockets.
pub struct SocketStream {
    resource: Zval,
    descriptor: c_int,
}

impl SocketStream {
    pub fn new(socket: OwnedFd) -> PhpResult<Self> {
        let (descriptor, mut resource) = (socket.into_raw_fd(), Zval::new());
        // SAFETY: the stream takes over the descriptor, and the value takes over its one reference.
        protect(|| unsafe {
            resource.value.res = (*_php_stream_sock_open_from_socket(descriptor, null())).res;
            resource.u1.type_info = IS_RESOURCE_EX;
        })?;
        Ok(Self { resource, descriptor })
    }

    pub fn resource(&self) -> &Zval {
        &self.resource
    }

    /// Whether `fclose` has not been called on it.
    pub fn is_open(&self) -> bool {
        // SAFETY: our reference keeps the resource alive; closing it sets its type to -1.
        unsafe { (*self.resource.value.res).type_ >= 0 }
    }

    /// Whether the program has a reference to it.
    pub fn is_in_use(&self) -> bool {
        // SAFETY: our reference keeps the resource alive.
        self.is_open() && unsafe { (*self.resource.value.res).gc.refcount > 1 }
    }

    /// Puts another socket in the place of the stream's.
    pub fn replace(&self, socket: &OwnedFd) {
        if self.is_open() {
            // SAFETY: the descriptor is the open stream's, and stays valid for it.
            unsafe { libc::dup3(socket.as_raw_fd(), self.descriptor, libc::O_CLOEXEC) };
        }
    }
}

/// A copy of the descriptor behind a stream resource. `None`, with a warning, if it has none.
pub fn descriptor_of(resource: &Zval) -> PhpResult<Option<OwnedFd>> {
    const AS_DESCRIPTOR: c_int = 1;
    let resource = resource.resource().ok_or(Abort::Thrown)?;
    let mut descriptor: c_int = -1;
    // SAFETY: the engine checks the resource's type, and for this cast writes one int.
    attempt(|| unsafe {
        let stream = zend_fetch_resource2(resource, c"stream".as_ptr(), php_file_le_stream(), php_file_le_pstream());
        let cast = !stream.is_null()
            && _php_stream_cast(stream.cast(), AS_DESCRIPTOR, (&raw mut descriptor).cast(), 1) == SUCCESS;
        cast.then(|| BorrowedFd::borrow_raw(descriptor).try_clone_to_owned().ok()).flatten()
    })
}
