//! Registering classes and functions.

use super::ffi::*;
use super::object::{Native, create};
use super::signature::{Declaration, Parent, Signature};
use super::{Handler, Zval};
use ext_php_rs::types::ZendStr;

/// A method or function, and what runs it.
pub struct Method(pub &'static Signature, pub Handler);

fn entries(methods: &[Method], flags: u32) -> *const zend_function_entry {
    let entry = |Method(signature, handler): &Method| zend_function_entry {
        fname: signature.name.as_ptr(),
        handler: Some(*handler),
        num_args: signature.parameters.len() as u32,
        arg_info: signature.leak_arg_info(),
        flags: flags | if signature.is_static { ZEND_ACC_STATIC } else { 0 },
        #[cfg(php84)]
        frameless_function_infos: std::ptr::null(),
        #[cfg(php84)]
        doc_comment: std::ptr::null(),
    };
    Vec::from_iter(methods.iter().map(entry).chain([zend_function_entry::end()])).leak().as_ptr()
}

/// A module's table of functions.
pub fn function_table(functions: &[Method]) -> *const zend_function_entry {
    entries(functions, 0)
}

/// A class being registered, which only the module's start-up may do.
pub struct Class(*mut zend_class_entry);

impl Class {
    /// Registers a class, whose parent must have been registered.
    pub fn register(declaration: &Declaration, methods: &[Method]) -> Self {
        let parent = match declaration.parent {
            Parent::None => std::ptr::null_mut(),
            // SAFETY: the engine sets it before any extension starts.
            Parent::Exception => unsafe { zend_ce_exception },
            Parent::Class(parent) => parent.entry(),
        };
        // SAFETY: this is what INIT_CLASS_ENTRY does, and the engine copies the entry.
        let class = unsafe {
            let mut entry: zend_class_entry = std::mem::zeroed();
            entry.name = ZendStr::new_interned(declaration.name, true).into_raw();
            entry.info.internal.builtin_functions = entries(methods, ZEND_ACC_PUBLIC);
            Self(zend_register_internal_class_ex(&raw mut entry, parent))
        };
        declaration.id.set(class.0);
        for (name, value) in declaration.constants {
            // SAFETY: the engine copies the name.
            unsafe { zend_declare_class_constant_long(class.0, name.as_ptr().cast(), name.len(), (*value).into()) };
        }
        #[cfg(php82)]
        methods.iter().for_each(|method| class.hide_secrets(method.0));
        class.flag(if declaration.is_final { ZEND_ACC_FINAL } else { 0 })
    }

    #[cfg(php82)]
    fn hide_secrets(&self, signature: &Signature) {
        const PERSISTENT: u32 = 1;
        for (position, _) in (0..).zip(signature.parameters).filter(|(_, parameter)| parameter.is_sensitive) {
            // SAFETY: the method was registered just now, and the engine owns the attribute from here on.
            unsafe {
                let found = zend_hash_str_find_ptr_lc(
                    &raw const (*self.0).function_table,
                    signature.name.as_ptr(),
                    signature.name.count_bytes(),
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

    fn flag(self, flag: u32) -> Self {
        // SAFETY: the class is being registered, so nothing else uses it.
        unsafe { (*self.0).ce_flags |= flag };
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
