//! The session extension's interface for save handlers. That extension may be absent, so it is
//! looked up at run time.

use super::ffi::{FAILURE, SUCCESS, zend_long, zend_string};
use super::{PhpResult, boundary, protect, services};
use ext_php_rs::types::ZendStr;
use std::ffi::{CStr, c_char, c_int, c_void};

/// A place for PHP's sessions. It keeps its own state between `open` and `close`.
pub trait SaveHandler {
    const NAME: &CStr;

    fn open(save_path: &[u8]) -> PhpResult<()>;
    fn close() -> PhpResult<()>;
    fn exists(id: &[u8]) -> PhpResult<bool>;
    fn read(id: &[u8]) -> PhpResult<Vec<u8>>;
    fn write(id: &[u8], data: &[u8]) -> PhpResult<()>;
    fn touch(id: &[u8], data: &[u8]) -> PhpResult<()>;
    fn destroy(id: &[u8]) -> PhpResult<()>;
    fn collect_garbage(lifetime: i64) -> PhpResult<usize>;
}

type State = *mut *mut c_void;
type Text<'a> = &'a zend_string;

/// `ps_module`.
#[repr(C)]
struct Table {
    name: *const c_char,
    open: unsafe extern "C" fn(State, *const c_char, *const c_char) -> c_int,
    close: unsafe extern "C" fn(State) -> c_int,
    read: extern "C" fn(State, Text, &mut *mut zend_string, zend_long) -> c_int,
    write: extern "C" fn(State, Text, Text, zend_long) -> c_int,
    destroy: extern "C" fn(State, Text) -> c_int,
    collect_garbage: extern "C" fn(State, zend_long, &mut zend_long) -> zend_long,
    create_id: *mut c_void,
    validate_id: extern "C" fn(State, Text) -> c_int,
    touch: extern "C" fn(State, Text, Text, zend_long) -> c_int,
}

/// A failure is a warning that names the cause, and then the session extension's own.
fn run<T>(work: impl FnOnce() -> PhpResult<T>) -> Option<T> {
    boundary(work, |error| services::warn(&format!("ZooKeeper session handler: {error}")))
}

fn status(work: impl FnOnce() -> PhpResult<()>) -> c_int {
    run(work).map_or(FAILURE, |()| SUCCESS)
}

unsafe extern "C" fn open<H: SaveHandler>(state: State, save_path: *const c_char, _: *const c_char) -> c_int {
    // SAFETY: the extension passes a string and its slot, which must not be null while a session is open.
    status(|| unsafe { H::open(CStr::from_ptr(save_path).to_bytes()).map(|()| *state = std::ptr::dangling_mut()) })
}

unsafe extern "C" fn close<H: SaveHandler>(state: State) -> c_int {
    // SAFETY: the extension passes its slot.
    unsafe { *state = std::ptr::null_mut() };
    status(H::close)
}

extern "C" fn read<H: SaveHandler>(_: State, id: Text, result: &mut *mut zend_string, _: zend_long) -> c_int {
    status(|| {
        let data = H::read(id.as_bytes())?;
        protect(|| *result = ZendStr::new(&data, false).into_raw())
    })
}

extern "C" fn write<H: SaveHandler>(_: State, id: Text, data: Text, _: zend_long) -> c_int {
    status(|| H::write(id.as_bytes(), data.as_bytes()))
}

extern "C" fn touch<H: SaveHandler>(_: State, id: Text, data: Text, _: zend_long) -> c_int {
    status(|| H::touch(id.as_bytes(), data.as_bytes()))
}

extern "C" fn destroy<H: SaveHandler>(_: State, id: Text) -> c_int {
    status(|| H::destroy(id.as_bytes()))
}

extern "C" fn collect_garbage<H: SaveHandler>(_: State, lifetime: zend_long, deleted: &mut zend_long) -> zend_long {
    *deleted = run(|| H::collect_garbage(lifetime)).map_or(-1, |count| count as zend_long);
    *deleted
}

extern "C" fn validate_id<H: SaveHandler>(_: State, id: Text) -> c_int {
    if run(|| H::exists(id.as_bytes())) == Some(true) { SUCCESS } else { FAILURE }
}

/// Offers `H` as a value of `session.save_handler`, if there is a session extension.
pub fn register<H: SaveHandler>() {
    // SAFETY: the names are those of the session extension's functions, with these signatures, and
    // the table lives as long as the process.
    unsafe {
        let find = |name: &CStr| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        let register: Option<unsafe extern "C" fn(*const Table) -> c_int> =
            std::mem::transmute(find(c"php_session_register_module"));
        let Some(register) = register else { return };
        register(Box::into_raw(Box::new(Table {
            name: H::NAME.as_ptr(),
            open: open::<H>,
            close: close::<H>,
            read: read::<H>,
            write: write::<H>,
            destroy: destroy::<H>,
            collect_garbage: collect_garbage::<H>,
            create_id: find(c"php_session_create_id"),
            validate_id: validate_id::<H>,
            touch: touch::<H>,
        })));
    }
}
