//! Rust values as PHP values. Making one allocates from the engine, so do it inside [`protect`](super::protect).

use super::Zval;
use super::ffi::*;
use ext_php_rs::types::{ZendHashTable, ZendStr};
use std::mem::ManuallyDrop;

/// A value that PHP can be given.
pub trait ToPhp {
    /// Makes it.
    fn to_php(&self) -> Zval;
}

/// Bytes as a PHP string.
pub struct Binary<T>(pub T);

macro_rules! scalars {
    ($($type:ty => |$zval:ident, $value:ident| $set:expr;)*) => {$(
        impl ToPhp for $type {
            fn to_php(&self) -> Zval {
                let (mut $zval, $value) = (Zval::new(), self);
                $set;
                $zval
            }
        }
    )*};
}

scalars! {
    () => |zval, _value| zval.set_null();
    bool => |zval, value| zval.set_bool(*value);
    i32 => |zval, value| zval.set_long(*value);
    i64 => |zval, value| zval.set_long(*value);
    u64 => |zval, value| zval.set_long(*value as i64);
    usize => |zval, value| zval.set_long(*value as i64);
    f64 => |zval, value| zval.set_double(*value);
}

impl ToPhp for str {
    fn to_php(&self) -> Zval {
        Binary(self).to_php()
    }
}

impl ToPhp for String {
    fn to_php(&self) -> Zval {
        Binary(self).to_php()
    }
}

impl<T: AsRef<[u8]>> ToPhp for Binary<T> {
    // Inlined and without the setter, which would be a quarter of the cost of a long list.
    #[inline(always)]
    fn to_php(&self) -> Zval {
        let (text, mut zval) = (ZendStr::new(self.0.as_ref(), false), Zval::new());
        // SAFETY: the header of a string has no other form.
        let is_interned = unsafe { text.gc.u.type_info } & GC_IMMUTABLE != 0;
        zval.value.str_ = text.into_raw();
        zval.u1.type_info = if is_interned { IS_INTERNED_STRING_EX } else { IS_STRING_EX };
        zval
    }
}

impl ToPhp for Zval {
    fn to_php(&self) -> Zval {
        self.shallow_clone()
    }
}

impl<T: ToPhp + ?Sized> ToPhp for &T {
    fn to_php(&self) -> Zval {
        T::to_php(self)
    }
}

impl<T: ToPhp> ToPhp for Option<T> {
    fn to_php(&self) -> Zval {
        self.as_ref().map_or_else(Zval::null, T::to_php)
    }
}

impl<T: ToPhp> ToPhp for Vec<T> {
    fn to_php(&self) -> Zval {
        list(self.iter())
    }
}

/// A PHP array being built.
pub struct Array(Zval);

impl Array {
    /// One with room for `count` elements.
    pub fn new(count: usize) -> Self {
        let mut zval = Zval::new();
        zval.set_hashtable(ZendHashTable::with_capacity(count.min(1 << 24) as u32));
        Self(zval)
    }

    /// Sets an element. A key such as `"7"` becomes a number, as it does in PHP.
    pub fn with(mut self, key: impl AsRef<[u8]>, value: impl ToPhp) -> Self {
        let (key, mut value) = (key.as_ref(), ManuallyDrop::new(value.to_php()));
        // SAFETY: the array is ours alone, and it takes over the value's reference.
        unsafe { add_assoc_zval_ex(&raw mut self.0, key.as_ptr().cast(), key.len(), &raw mut *value) };
        self
    }

    /// The same with a key that PHP has already. A string is shared and not copied.
    pub fn with_shared_key(self, key: &Zval, value: impl ToPhp) -> Self {
        let mut value = value.to_php();
        // SAFETY: the array is ours alone. The engine checks the key's type, and takes references of its own.
        unsafe { array_set_zval_key(self.0.value.arr, std::ptr::from_ref(key).cast_mut(), &raw mut value) };
        self
    }

    /// The finished array.
    pub fn done(self) -> Zval {
        self.0
    }
}

/// A PHP list.
pub fn list(values: impl ExactSizeIterator<Item = impl ToPhp>) -> Zval {
    let array = Array::new(values.len()).done();
    for value in values {
        let mut value = ManuallyDrop::new(value.to_php());
        // SAFETY: it is an array that is ours alone, and it takes over the value's reference.
        unsafe { zend_hash_next_index_insert(array.value.arr, &raw mut *value) };
    }
    array
}

/// The keys and values of an array, with references followed; nothing for any other value.
pub fn items(array: &Zval) -> impl Iterator<Item = (Zval, &Zval)> {
    let mut entries = array.dereference().array().map(ZendHashTable::iter);
    std::iter::from_fn(move || entries.as_mut()?.next_zval()).map(|(key, value)| (key, value.dereference()))
}

/// The same without the keys, which the binding's own `values` would make only to drop them.
pub fn values(array: &Zval) -> impl Iterator<Item = &Zval> {
    let (table, mut position) = (array.dereference().array(), 0);
    std::iter::from_fn(move || {
        let table = std::ptr::from_ref(table?).cast_mut();
        // SAFETY: both only read the table, and stay within it. The value lives as long as the array.
        unsafe {
            let value = zend_hash_get_current_data_ex(table, &raw mut position).as_ref()?;
            zend_hash_move_forward_ex(table, &raw mut position);
            Some(value.dereference())
        }
    })
}
