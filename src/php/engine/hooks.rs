//! The places where the engine calls us without a method being called: the module's life, and
//! another extension's function.

use super::ffi::*;
use super::log_error;
use super::saved::Saved;
use super::{Call, Method, PhpResult, Zval, boundary, function_table, protect, services};
use ext_php_rs::builders::ModuleBuilder;
use std::ffi::c_int;

/// What the engine calls for an internal function.
pub(super) type Function = unsafe extern "C" fn(*mut zend_execute_data, *mut Zval);

/// Puts `handler` in the place of the internal function `name`, if there is one, and gives its own.
///
/// For the module's start-up: all extensions' functions are registered by then, and no thread has its copy of them yet.
pub(super) fn replace_function(name: &str, handler: Function) -> Option<Function> {
    // SAFETY: at module start-up, with one thread, when only the compiler's globals have the table. Its values point to
    // functions, whose type says which member of the union is there.
    unsafe {
        let found =
            zend_hash_str_find((*ext_php_rs_compiler_globals()).function_table, name.as_ptr().cast(), name.len());
        let function = found.as_ref()?.value.ptr.cast::<zend_function>().as_mut();
        let function = function.filter(|function| u32::from(function.type_) == ZEND_INTERNAL_FUNCTION)?;
        Some(std::mem::replace(function.internal_function.handler.as_mut()?, handler))
    }
}

type Follower = (Function, fn(&Call) -> PhpResult<()>);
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
    if let Some(original) = replace_function(name, both) {
        FOLLOWED.set((original, follower));
    }
}

/// An extension, as the engine sees it.
pub trait Module {
    const NAME: &str;
    const VERSION: &str;

    fn functions() -> Vec<Method>;
    /// The rows for `phpinfo()`; the first is the heading.
    fn info() -> Vec<(String, String)>;
    /// Adds the module's globals to its entry.
    fn with_globals(entry: ModuleBuilder) -> ModuleBuilder {
        entry
    }
    fn start(_module_number: i32) {}
    fn stop() {}
    fn begin_request() -> PhpResult<()> {
        Ok(())
    }
    /// PHP code, such as a session handler's, can still run after this.
    fn wind_down_request() {}
    /// All objects are gone.
    fn end_request() -> PhpResult<()> {
        Ok(())
    }
}

fn hook(work: impl FnOnce()) -> c_int {
    fallible_hook(|| protect(work))
}

fn fallible_hook(work: impl FnOnce() -> PhpResult<()>) -> c_int {
    // The engine cannot take a failure of these hooks, so a panic is only logged.
    boundary(work, log_error);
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
        fallible_hook(M::begin_request)
    }
    extern "C" fn wind_down_request<M: Module>(_: c_int, _: c_int) -> c_int {
        hook(M::wind_down_request)
    }
    extern "C" fn end_request<M: Module>() -> c_int {
        fallible_hook(M::end_request)
    }
    extern "C" fn info<M: Module>(module: *mut zend_module_entry) {
        hook(|| services::print_info(module, &M::info()));
    }
    let builder = M::with_globals(ModuleBuilder::new(M::NAME, M::VERSION))
        .startup_function(start::<M>)
        .shutdown_function(stop::<M>)
        .request_startup_function(begin_request::<M>)
        .request_shutdown_function(wind_down_request::<M>)
        .post_deactivate_function(end_request::<M>)
        .info_function(info::<M>);
    let (entry, _, names): (zend_module_entry, _, _) = builder.try_into().expect("a module's name has no NUL");
    std::mem::forget(names);
    // The builder's functions and classes are not used: their handlers let a fatal error jump over our frames. Nor is
    // its static entry, since the engine writes to an entry, and Apache starts the module again in the same process.
    Box::into_raw(Box::new(zend_module_entry { functions: function_table(&M::functions()), ..entry }))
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
        // After `dl()`, the engine unloads modules from the last one on, and stops at the first that is to stay.
        zend_register_internal_module(module_entry::<M>())
            .as_mut()
            .into_iter()
            .for_each(|it| it.type_ = (*current).type_);
        (*globals()).current_module = current;
    }
}
