//! What a stub declares, and the engine's description of a method's parameters.

use super::ffi::{_ZEND_IS_VARIADIC_BIT, zend_class_entry, zend_internal_arg_info};
use ext_php_rs::flags::DataType;
use ext_php_rs::zend::ZendType;
use std::ffi::CStr;
use std::ptr::null;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

const TENTATIVE: u32 = _ZEND_IS_VARIADIC_BIT << 2;

/// A class, once it is registered. Each start-up of the module sets it anew, before any other thread runs PHP.
pub struct ClassId(AtomicPtr<zend_class_entry>);

impl ClassId {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub(super) fn set(&self, entry: *mut zend_class_entry) {
        self.0.store(entry, Relaxed);
    }

    pub(super) fn entry(&self) -> *mut zend_class_entry {
        self.0.load(Relaxed)
    }
}

/// A class, without its methods.
pub struct Declaration {
    pub id: &'static ClassId,
    pub name: &'static str,
    pub parent: Parent,
    pub is_final: bool,
    pub constants: &'static [(&'static str, i32)],
}

pub enum Parent {
    None,
    /// PHP's own `Exception`.
    Exception,
    Class(&'static ClassId),
}

/// A method or function.
pub struct Signature {
    pub name: &'static CStr,
    pub is_static: bool,
    pub parameters: &'static [Parameter],
    pub returns: Option<Type>,
    /// The return type does not keep a subclass with a method of that name and no such type from loading.
    pub is_tentative: bool,
    /// It takes any number of arguments, so it can be any API's callback.
    pub ignores_surplus: bool,
}

pub struct Parameter {
    pub name: &'static CStr,
    pub declared: Option<Type>,
    /// As PHP source, which the engine evaluates when a call with named arguments skips the parameter.
    pub default: Option<&'static CStr>,
    pub is_reference: bool,
    /// Stack traces must not show the argument.
    pub is_sensitive: bool,
}

#[derive(Clone, Copy)]
pub struct Type {
    pub kind: DataType,
    pub is_nullable: bool,
}

fn zend_type(declared: Option<Type>, is_reference: bool) -> ZendType {
    let Some(Type { kind, is_nullable }) = declared else { return ZendType::empty(is_reference, false) };
    ZendType::empty_from_type(kind, is_reference, false, is_nullable).expect("names in the stubs have no NUL")
}

impl Signature {
    /// The return type, then each parameter. The engine keeps the list, and all its threads read it.
    pub(super) fn leak_arg_info(&self) -> *const zend_internal_arg_info {
        let required = self.parameters.iter().filter(|parameter| parameter.default.is_none()).count();
        let mut type_ = zend_type(self.returns, false);
        type_.type_mask |= if self.is_tentative { TENTATIVE } else { 0 };
        // In this first entry, the field for the name holds the number of required parameters.
        let first =
            zend_internal_arg_info { name: std::ptr::without_provenance(required), type_, default_value: null() };
        let parameters = self.parameters.iter().map(|parameter| zend_internal_arg_info {
            name: parameter.name.as_ptr(),
            type_: zend_type(parameter.declared, parameter.is_reference),
            default_value: parameter.default.map_or(null(), CStr::as_ptr),
        });
        Vec::from_iter([first].into_iter().chain(parameters)).leak().as_ptr()
    }
}
