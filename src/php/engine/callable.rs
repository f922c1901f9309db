//! A PHP callable that can be kept and called.

use super::ffi::*;
use super::{Owned, PhpResult, ToPhp, Zval, attempt};
use crate::proto::{Code, Error};
use std::mem::ManuallyDrop;

/// A callable as it was resolved where it was given, so a private method stays callable.
#[derive(Clone)]
pub struct Callable {
    pub(super) value: Owned,
    /// Keeps alive the object in `cache`.
    object: Owned,
    pub(super) cache: zend_fcall_info_cache,
}

impl Callable {
    /// # Safety
    /// `cache` must be what the engine has just resolved `value` to.
    pub(super) unsafe fn new(value: &Zval, cache: zend_fcall_info_cache) -> Self {
        let mut object = Zval::new();
        // SAFETY: the object is alive, by the caller's promise.
        if let Some(bound) = unsafe { cache.object.as_mut() } {
            object.set_object(bound);
        }
        Self { value: value.shallow_clone().into(), object: object.into(), cache }
    }

    /// One of PHP's functions, unless it is missing or disabled.
    pub fn builtin(name: &str) -> Option<Self> {
        // SAFETY: functions live to the end of the request, and zero means "none" in the cache.
        unsafe {
            let function_handler = zend_fetch_function_str(name.as_ptr().cast(), name.len());
            (!function_handler.is_null())
                .then(|| Self::new(&Zval::new(), zend_fcall_info_cache { function_handler, ..std::mem::zeroed() }))
        }
    }

    /// The same for a function that the call cannot do without.
    pub fn required(name: &str) -> Result<Self, Error> {
        Self::builtin(name).ok_or_else(|| Error::new(Code::SYSTEMERROR).because(format!("{name}() is disabled")))
    }

    pub fn visit(&self, visit: &mut dyn FnMut(&Zval)) {
        visit(&self.value);
        visit(&self.object);
    }

    pub fn call(&self, arguments: &[&dyn ToPhp]) -> PhpResult<Owned> {
        let (mut values, mut result, mut cache) = (Vec::with_capacity(arguments.len()), Zval::new(), self.cache);
        attempt(|| {
            values.extend(arguments.iter().map(|argument| argument.to_php()));
            // SAFETY: all pointers outlive the call, and the copy of the value is not released.
            unsafe {
                let mut info = ManuallyDrop::new(std::mem::zeroed::<zend_fcall_info>());
                (&raw mut info.function_name).write(std::ptr::read(&*self.value));
                (info.size, info.object, info.retval) = (size_of::<zend_fcall_info>(), cache.object, &raw mut result);
                (info.params, info.param_count) = (values.as_mut_ptr(), values.len() as u32);
                zend_call_function(&raw mut *info, &raw mut cache);
            }
        })?;
        Ok(result.dereference().shallow_clone().into())
    }
}
