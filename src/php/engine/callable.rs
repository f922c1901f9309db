//! A PHP callable that can be kept, called and compared.

use super::ffi::*;
use super::{PhpResult, ToPhp, Zval, attempt, items, protect};
use crate::proto::{Code, Error};
use std::mem::ManuallyDrop;

/// A callable as it was resolved where it was given, so a private method stays callable.
pub struct Callable {
    value: Zval,
    /// Keeps alive the object in `cache`.
    object: Zval,
    cache: zend_fcall_info_cache,
}

impl Clone for Callable {
    fn clone(&self) -> Self {
        Self { value: self.value.shallow_clone(), object: self.object.shallow_clone(), cache: self.cache }
    }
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
        Self { value: value.shallow_clone(), object, cache }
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

    pub fn call(&self, arguments: &[&dyn ToPhp]) -> PhpResult<Zval> {
        let (mut values, mut result, mut cache) = (Vec::with_capacity(arguments.len()), Zval::new(), self.cache);
        attempt(|| {
            values.extend(arguments.iter().map(|argument| argument.to_php()));
            // SAFETY: all pointers outlive the call, and the copy of the value is not released.
            unsafe {
                let mut info = ManuallyDrop::new(std::mem::zeroed::<zend_fcall_info>());
                (&raw mut info.function_name).write(std::ptr::read(&self.value));
                (info.size, info.object, info.retval) = (size_of::<zend_fcall_info>(), cache.object, &raw mut result);
                (info.params, info.param_count) = (values.as_mut_ptr(), values.len() as u32);
                zend_call_function(&raw mut *info, &raw mut cache);
            }
        })?;
        Ok(result.dereference().shallow_clone())
    }

    /// Whether both have the same function, bound object and captured values.
    pub fn is_same(&self, other: &Self) -> PhpResult<bool> {
        if (self.cache.object, self.cache.called_scope) != (other.cache.object, other.cache.called_scope) {
            return Ok(false);
        }
        // SAFETY: each callable keeps its function alive. One that goes through `__call` has none.
        let same_code = match unsafe { (self.cache.function_handler.as_ref(), other.cache.function_handler.as_ref()) } {
            (Some(ours), Some(theirs)) if std::ptr::eq(ours, theirs) => return Ok(true),
            // SAFETY: the type says which member of the union is there.
            (Some(ours), Some(theirs)) => unsafe {
                match [ours, theirs].map(|function| u32::from(function.type_) == ZEND_INTERNAL_FUNCTION) {
                    [false, false] => ours.op_array.opcodes == theirs.op_array.opcodes,
                    [true, true] => {
                        ours.common.scope == theirs.common.scope
                            && *ours.common.function_name == *theirs.common.function_name
                    }
                    _ => false,
                }
            },
            _ => return protect(|| self.value.is_identical(&other.value)),
        };
        Ok(same_code && protect(|| same_values(&self.captured(), &other.captured()))?)
    }

    /// A closure's `use` variables, which the engine shows only to `var_dump`.
    fn captured(&self) -> Zval {
        // SAFETY: the function is alive, and a closure's handler gives a new array, which is freed here.
        unsafe {
            let flags = (*self.cache.function_handler).common.fn_flags;
            if flags & (ZEND_ACC_CLOSURE | ZEND_ACC_FAKE_CLOSURE) != ZEND_ACC_CLOSURE || !self.value.is_object() {
                return Zval::new();
            }
            let closure = self.value.value.obj;
            let (mut is_temporary, describe) = (0, (*(*closure).handlers).get_debug_info);
            let Some(info) = describe.and_then(|describe| describe(closure, &raw mut is_temporary).as_mut()) else {
                return Zval::new();
            };
            let captured = info.get("static").map(Zval::shallow_clone).unwrap_or_default();
            if is_temporary != 0 {
                zend_array_destroy(info);
            }
            captured
        }
    }
}

/// Variables captured by reference must be the same variables, and not just have equal values.
fn same_values(ours: &Zval, theirs: &Zval) -> bool {
    let is_same = |(ours, theirs): (&Zval, &Zval)| match ours.is_reference() || theirs.is_reference() {
        true => std::ptr::eq(ours.dereference(), theirs.dereference()),
        false => ours.is_identical(theirs),
    };
    let values = |captured| Zval::array(captured).into_iter().flat_map(HashTable::values);
    items(ours).count() == items(theirs).count() && values(ours).zip(values(theirs)).all(is_same)
}
