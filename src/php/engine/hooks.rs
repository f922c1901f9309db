//! The places where the engine calls us without a method being called: the module's life, and
//! another extension's function.

use super::ffi::*;
use super::signature::immortal;
use super::{Call, Method, PhpResult, Zval, boundary, function_table, protect, services};
use crate::proto::Error;
use std::ffi::c_int;
use std::sync::atomic::{
    AtomicPtr,
    Ordering::{Acquire, Release},
};

/// For errors where nothing can be thrown.
pub fn log_error(error: Error) -> PhpResult<()> {
    log::error!("{error}");
    Ok(())
}

/// What a hook keeps from the module's last start-up. Apache's graceful restart starts the engine afresh in the
/// same process, where the other extensions may then lie at other addresses, or be gone.
pub(super) struct Saved<T>(AtomicPtr<T>);

impl<T: Copy + Sync> Saved<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn set(&self, value: T) {
        self.0.store(Box::into_raw(Box::new(value)), Release);
    }

    pub fn get(&self) -> Option<T> {
        // SAFETY: null, or a box that is never changed or freed.
        unsafe { self.0.load(Acquire).as_ref().copied() }
    }
}

type Follower = (unsafe extern "C" fn(*mut zend_execute_data, *mut Zval), fn(&Call) -> PhpResult<()>);
static FOLLOWED: Saved<Follower> = Saved::new();

/// Has `follower` run after each call of the internal function `name` that returns true. There can be one.
pub fn follow_function(name: &str, follower: fn(&Call) -> PhpResult<()>) {
    unsafe extern "C" fn both(frame: *mut zend_execute_data, result: *mut Zval) {
        let Some((original, follower)) = FOLLOWED.get() else { return };
        // SAFETY: the engine's arguments go to the handler that was meant to get them.
        unsafe {
            original(frame, result);
            if (*result).is_true() {
                boundary(|| follower(&Call::from_raw(frame)), log_error);
            }
        }
    }
    // SAFETY: before any PHP code runs; the type says which member of the union is there.
    unsafe {
        let function = zend_fetch_function_str(name.as_ptr().cast(), name.len()).as_mut();
        if let Some(function) = function.filter(|function| u32::from(function.type_) == ZEND_INTERNAL_FUNCTION)
            && let Some(original) = function.internal_function.handler
        {
            FOLLOWED.set((original, follower));
            function.internal_function.handler = Some(both);
        }
    }
}

/// An extension, as the engine sees it.
pub trait Module {
    const NAME: &str;
    const VERSION: &str;

    fn functions() -> Vec<Method>;
    /// The rows for `phpinfo()`; the first is the heading.
    fn info() -> Vec<(String, String)>;
    fn start(_module_number: i32) {}
    fn stop() {}
    fn begin_request() {}
    /// PHP code, such as a session handler's, can still run after this.
    fn wind_down_request() {}
    /// All objects are gone.
    fn end_request() {}
}

fn hook(work: impl FnOnce()) -> c_int {
    // The engine cannot take a failure of these hooks, so a panic is only logged.
    boundary(|| protect(work), log_error);
    SUCCESS
}

/// A module's entry for the engine.
pub fn module_entry<M: Module>() -> *mut zend_module_entry {
    extern "C" fn start<M: Module>(_: c_int, number: c_int) -> c_int {
        hook(|| M::start(number))
    }
    extern "C" fn stop<M: Module>(_: c_int, number: c_int) -> c_int {
        // SAFETY: it removes this module's settings, if it has any.
        unsafe { zend_unregister_ini_entries(number) };
        hook(M::stop)
    }
    extern "C" fn begin_request<M: Module>(_: c_int, _: c_int) -> c_int {
        hook(M::begin_request)
    }
    extern "C" fn wind_down_request<M: Module>(_: c_int, _: c_int) -> c_int {
        hook(M::wind_down_request)
    }
    extern "C" fn end_request<M: Module>() -> c_int {
        hook(M::end_request)
    }
    extern "C" fn info<M: Module>(module: *mut zend_module_entry) {
        hook(|| services::print_info(module, &M::info()));
    }
    Box::into_raw(Box::new(zend_module_entry {
        size: size_of::<zend_module_entry>() as u16,
        zend_api: ZEND_MODULE_API_NO,
        zend_debug: ext_php_rs::PHP_DEBUG.into(),
        zts: ext_php_rs::PHP_ZTS.into(),
        name: immortal(M::NAME),
        version: immortal(M::VERSION),
        functions: function_table(&M::functions()),
        module_startup_func: Some(start::<M>),
        module_shutdown_func: Some(stop::<M>),
        request_startup_func: Some(begin_request::<M>),
        request_shutdown_func: Some(wind_down_request::<M>),
        post_deactivate_func: Some(end_request::<M>),
        info_func: Some(info::<M>),
        // SAFETY: a constant string of the headers that this was built with.
        build_id: unsafe { ext_php_rs_php_build_id() },
        // SAFETY: zero means "none" in every other field.
        ..unsafe { std::mem::zeroed() }
    }))
}

/// Whether an extension is configured. All are known before the first one starts.
pub fn has_module(name: &str) -> bool {
    // SAFETY: at module start-up, with one thread.
    unsafe { !zend_hash_str_find(&raw const module_registry, name.as_ptr().cast(), name.len()).is_null() }
}

/// Adds a second module from the start-up of the first.
pub fn add_module<M: Module>() {
    // SAFETY: at module start-up. Registering clears the current module, which classes registered later need.
    unsafe {
        let current = (*globals()).current_module;
        zend_register_internal_module(module_entry::<M>());
        (*globals()).current_module = current;
    }
}
