//! PHP objects that hold a Rust value.

use super::ffi::*;
use super::{Abort, ClassId, Owned, PhpResult, ToPhp, Zval, attempt, boundary, items, log_error};
use once_cell::sync::Lazy;
use std::any::Any;
use std::ffi::c_int;
use std::mem::{ManuallyDrop, offset_of};
use std::ops::Deref;
use std::ptr::NonNull;

/// The Rust value of a PHP object. Methods get only `&self`, since a callback can enter the object again.
pub trait Native: Any {
    /// Shows the garbage collector each PHP value that it holds a reference to.
    fn visit(&self, _: &mut dyn FnMut(&Zval)) {}

    /// What `var_dump` adds, as an array.
    fn describe(&self) -> Option<Zval> {
        None
    }
}

#[repr(C)]
struct Layout {
    native: Option<Box<dyn Native>>,
    /// The collector reads these after `get_gc` returns. They are copies that own nothing.
    visited: Vec<ManuallyDrop<Zval>>,
    /// Last, since the engine puts the properties behind it.
    object: zend_object,
}

struct Handlers(zend_object_handlers);
// SAFETY: function pointers and a number, never changed.
unsafe impl Send for Handlers {}
// SAFETY: as above.
unsafe impl Sync for Handlers {}

static HANDLERS: Lazy<Handlers> = Lazy::new(|| {
    Handlers(zend_object_handlers {
        offset: offset_of!(Layout, object) as _,
        free_obj: Some(free),
        clone_obj: None,
        get_gc: Some(references),
        get_debug_info: Some(debug_info),
        // SAFETY: a constant of the engine.
        ..unsafe { std_object_handlers }
    })
});

fn layout_of(object: *mut zend_object) -> *mut Layout {
    object.wrapping_byte_sub(offset_of!(Layout, object)).cast()
}

pub(super) unsafe extern "C" fn create<T: Native + Default>(class: *mut zend_class_entry) -> *mut zend_object {
    // SAFETY: the engine allocates room for the layout and the class's properties, and each field is
    // written before it is read.
    unsafe {
        let layout = ext_php_rs_zend_object_alloc(size_of::<Layout>(), class).cast::<Layout>();
        (&raw mut (*layout).native).write(Some(Box::new(T::default())));
        (&raw mut (*layout).visited).write(Vec::new());
        let object = &raw mut (*layout).object;
        zend_object_std_init(object, class);
        object_properties_init(object, class);
        (*object).handlers = &raw const HANDLERS.0;
        object
    }
}

unsafe extern "C" fn free(object: *mut zend_object) {
    let release = || {
        // SAFETY: the engine calls this once, for an object made by `create`.
        let (native, _visited) =
            unsafe { ((*layout_of(object)).native.take(), std::mem::take(&mut (*layout_of(object)).visited)) };
        drop(native);
        Ok(())
    };
    boundary(release, log_error);
    // SAFETY: as above.
    unsafe { zend_object_std_dtor(object) };
}

unsafe extern "C" fn references(object: *mut zend_object, table: *mut *mut zval, count: *mut c_int) -> *mut HashTable {
    // SAFETY: the object was made by `create`, and the copies are only read, during this collection.
    unsafe {
        let visited = &mut (*layout_of(object)).visited;
        visited.clear();
        if let Some(native) = &(*layout_of(object)).native {
            native.visit(&mut |value| visited.push(ManuallyDrop::new(std::ptr::read(value))));
        }
        (*table, *count) = (visited.as_mut_ptr().cast(), visited.len() as c_int);
        zend_std_get_properties(object)
    }
}

unsafe extern "C" fn debug_info(object: *mut zend_object, is_temporary: *mut c_int) -> *mut HashTable {
    // SAFETY: the object was made by `create`. Without `__debugInfo` the engine gives the object's own
    // table, so additions go into a copy, which the caller frees.
    unsafe {
        let properties = zend_std_get_debug_info(object, is_temporary);
        let native = (*layout_of(object)).native.as_ref().filter(|_| (*(*object).ce).__debugInfo.is_null());
        let Some(facts) = boundary(|| Ok(native.and_then(|native| native.describe())), log_error).flatten() else {
            return properties;
        };
        let all = zend_array_dup(properties);
        for (key, value) in items(&facts) {
            zend_hash_update(all, key.value.str_, &mut *ManuallyDrop::new(value.to_php()));
        }
        *is_temporary = 1;
        all
    }
}

/// A counted reference to a PHP object that holds a `T`.
pub struct Instance<T> {
    value: Owned,
    native: NonNull<T>,
}

impl<T: Native> Instance<T> {
    /// A new object of `class`, with no constructor run.
    pub fn new(class: &ClassId) -> PhpResult<Self> {
        let mut value = Zval::new();
        // SAFETY: the class is registered and not abstract.
        attempt(|| unsafe { object_init_ex(&raw mut value, class.entry()) })?;
        Self::of(&value).ok_or(Abort::Thrown)
    }

    /// The object in `value`, if it holds a `T`.
    pub fn of(value: &Zval) -> Option<Self> {
        // SAFETY: a value that is an object points to a live one.
        value.is_object().then(|| unsafe { Self::from_raw(value.value.obj) })?
    }

    /// # Safety
    /// `object` must not have been freed.
    pub unsafe fn from_raw(object: *mut zend_object) -> Option<Self> {
        // SAFETY: only `create` sets these handlers, so the layout is ours.
        unsafe {
            let native: &dyn Any =
                std::ptr::eq((*object).handlers, &HANDLERS.0).then(|| (*layout_of(object)).native.as_deref())??;
            let (native, mut value) = (NonNull::from(native.downcast_ref::<T>()?), Zval::new());
            value.set_object(&mut *object);
            Some(Self { value: value.into(), native })
        }
    }

    /// The object's address, which does not keep it alive.
    pub fn as_raw(&self) -> *mut zend_object {
        // SAFETY: the value is an object.
        unsafe { self.value.value.obj }
    }

    /// The object as a PHP value.
    pub fn value(&self) -> &Zval {
        &self.value
    }
}

impl<T> Clone for Instance<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), native: self.native }
    }
}

impl<T> Deref for Instance<T> {
    type Target = T;

    /// The collector and the end of a request free objects that still have references, but only
    /// ones that no PHP code can reach. So this must not be used in a `Drop`.
    fn deref(&self) -> &T {
        // SAFETY: the reference in `value` keeps the object, and with it the box, alive.
        unsafe { self.native.as_ref() }
    }
}

impl<T> ToPhp for Instance<T> {
    fn to_php(&self) -> Zval {
        self.value.shallow_clone()
    }
}
