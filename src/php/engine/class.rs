//! Registering classes and functions.

use super::ffi::*;
use super::object::{Native, create};
use super::signature::{Signature, immortal};
use super::{Handler, Zval};
use ext_php_rs::types::ZendStr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// A method or function: its signature as PHP would write it, and what runs it.
pub struct Method(pub &'static str, pub Handler);

/// Makes a [`Method`] of a signature and a function from a [`Call`](super::Call) to a result.
/// With `takes_surplus`, one without parameters ignores arguments, so it can be any API's callback.
macro_rules! method {
    ($signature:expr, $body:expr) => {
        method!($signature, $body, takes_surplus: false)
    };
    ($signature:expr, $body:expr, takes_surplus: $takes_surplus:literal) => {{
        extern "C" fn handler(frame: *mut ext_php_rs::zend::ExecuteData, result: *mut $crate::php::engine::Zval) {
            // SAFETY: only the engine calls this, with the frame of the call and the slot for its result.
            unsafe { $crate::php::engine::invoke(frame, result, $takes_surplus, $body, $crate::php::classes::exceptions::throw) }
        }
        $crate::php::engine::Method($signature, handler)
    }};
}
pub(crate) use method;

/// A class, once it is registered.
pub struct ClassId(AtomicPtr<zend_class_entry>);

impl ClassId {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// PHP's own `Exception`.
    pub fn exception() -> Self {
        // SAFETY: the engine sets it before any extension starts.
        Self(AtomicPtr::new(unsafe { zend_ce_exception }))
    }

    pub(super) fn entry(&self) -> *mut zend_class_entry {
        self.0.load(Relaxed)
    }
}

fn entries(signatures: &mut [Signature], methods: &[Method], flags: u32) -> *const zend_function_entry {
    let entry = |(signature, method): (&mut Signature, &Method)| zend_function_entry {
        fname: immortal(signature.name),
        handler: Some(method.1),
        num_args: signature.info.len() as u32 - 1,
        arg_info: std::mem::take(&mut signature.info).leak().as_ptr(),
        flags: flags | if signature.is_static { ZEND_ACC_STATIC } else { 0 },
        #[cfg(php84)]
        frameless_function_infos: std::ptr::null(),
        #[cfg(php84)]
        doc_comment: std::ptr::null(),
    };
    let table: Vec<_> = signatures.iter_mut().zip(methods).map(entry).chain([zend_function_entry::end()]).collect();
    table.leak().as_ptr()
}

/// A module's table of functions.
pub fn function_table(functions: &[Method]) -> *const zend_function_entry {
    let mut signatures: Vec<_> = functions.iter().map(|function| Signature::parse(function.0, false)).collect();
    entries(&mut signatures, functions, 0)
}

#[cfg(not(php82))]
thread_local! {
    static WITH_SECRETS: std::cell::RefCell<Vec<usize>> = const { std::cell::RefCell::new(Vec::new()) };
}

/// Whether a method has a parameter marked `#[secret]`.
#[cfg(not(php82))]
pub(super) fn has_secrets(handler: zif_handler) -> bool {
    WITH_SECRETS.with_borrow(|known| handler.is_some_and(|handler| known.contains(&(handler as usize))))
}

/// A class being registered, which only the module's start-up may do.
pub struct Class(*mut zend_class_entry);

impl Class {
    /// Registers a class as `id`. In a class that PECL has, return types must be `tentative`.
    pub fn register(id: &ClassId, name: &str, parent: Option<&ClassId>, methods: &[Method], tentative: bool) -> Self {
        let mut signatures: Vec<_> = methods.iter().map(|method| Signature::parse(method.0, tentative)).collect();
        // SAFETY: this is what INIT_CLASS_ENTRY does, and the engine copies the entry.
        let class = unsafe {
            let mut entry: zend_class_entry = std::mem::zeroed();
            entry.name = ZendStr::new_interned(name, true).into_raw();
            entry.info.internal.builtin_functions = entries(&mut signatures, methods, ZEND_ACC_PUBLIC);
            Self(zend_register_internal_class_ex(&raw mut entry, parent.map_or(std::ptr::null_mut(), ClassId::entry)))
        };
        id.0.store(class.0, Relaxed);
        #[cfg(php82)]
        signatures.iter().for_each(|signature| class.hide_secrets(signature));
        #[cfg(not(php82))]
        WITH_SECRETS.with_borrow_mut(|known| {
            let secretive = signatures.iter().zip(methods).filter(|(signature, _)| !signature.secrets.is_empty());
            known.extend(secretive.map(|(_, method)| method.1 as usize));
        });
        class
    }

    #[cfg(php82)]
    fn hide_secrets(&self, signature: &Signature) {
        const PERSISTENT: u32 = 1;
        for position in &signature.secrets {
            // SAFETY: the method was registered just now, and the engine owns the attribute from here on.
            unsafe {
                let found = zend_hash_str_find_ptr_lc(
                    &raw const (*self.0).function_table,
                    signature.name.as_ptr().cast(),
                    signature.name.len(),
                );
                let name = ZendStr::new_interned("SensitiveParameter", true).into_raw();
                zend_add_attribute(
                    &raw mut (*found.cast::<zend_function>()).common.attributes,
                    name,
                    0,
                    PERSISTENT,
                    position + 1,
                    0,
                );
            }
        }
    }

    /// Gives each object a `T`. Such objects cannot be cloned or serialized.
    pub fn holding<T: Native + Default>(self) -> Self {
        // SAFETY: the class is being registered, so nothing else uses it.
        unsafe { (*self.0).__bindgen_anon_2.create_object = Some(create::<T>) };
        self.flag(ZEND_ACC_NOT_SERIALIZABLE)
    }

    /// Forbids subclasses.
    pub fn sealed(self) -> Self {
        self.flag(ZEND_ACC_FINAL)
    }

    fn flag(self, flag: u32) -> Self {
        // SAFETY: the class is being registered, so nothing else uses it.
        unsafe { (*self.0).ce_flags |= flag };
        self
    }

    pub fn constant(self, name: &str, value: i32) -> Self {
        // SAFETY: the engine copies the name.
        unsafe { zend_declare_class_constant_long(self.0, name.as_ptr().cast(), name.len(), value.into()) };
        self
    }

    /// Declares a private property that starts as null.
    pub fn property(self, name: &str) -> Self {
        // SAFETY: the engine copies the name and the value.
        unsafe {
            zend_declare_property(self.0, name.as_ptr().cast(), name.len(), &mut Zval::null(), ZEND_ACC_PRIVATE as i32)
        };
        self
    }
}
