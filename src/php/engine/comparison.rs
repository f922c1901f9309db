//! Whether two callables are the same callback.

use super::ffi::*;
use super::{Callable, PhpResult, Zval, items, protect};

impl Callable {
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
