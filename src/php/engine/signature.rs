//! Turns a method's signature, written as in PHP, into the engine's description of it.

use super::ffi::{_ZEND_IS_VARIADIC_BIT, zend_internal_arg_info};
use ext_php_rs::flags::DataType;
use ext_php_rs::zend::ZendType;
use std::ffi::{CString, c_char};

const TENTATIVE: u32 = _ZEND_IS_VARIADIC_BIT << 2;

pub struct Signature {
    pub name: &'static str,
    pub is_static: bool,
    /// The return type, then each parameter.
    pub info: Vec<zend_internal_arg_info>,
    /// The positions of the parameters marked `#[secret]`, which stack traces must not show.
    pub secrets: Vec<u32>,
}

/// The engine keeps these pointers for as long as the process runs.
pub fn immortal(text: &str) -> *const c_char {
    CString::new(text).expect("names in the source have no NUL").into_raw()
}

fn zend_type(name: &'static str, by_reference: bool) -> ZendType {
    let kind = match name.trim_start_matches('?') {
        "" => return ZendType::empty(by_reference, false),
        "array" => DataType::Array,
        "bool" => DataType::Bool,
        "callable" => DataType::Callable,
        "float" => DataType::Double,
        "int" => DataType::Long,
        "mixed" => DataType::Mixed,
        "string" => DataType::String,
        "void" => DataType::Void,
        class => DataType::object(class),
    };
    ZendType::empty_from_type(kind, by_reference, false, name.starts_with('?')).expect("types in the source are valid")
}

impl Signature {
    /// Parses `[static] name(type [&]$name = default, …)[: type]`. A tentative return type does not
    /// keep a subclass with a method of that name and no such type from loading.
    pub fn parse(text: &'static str, tentative: bool) -> Self {
        let (head, rest) = text.split_once('(').expect("a signature has a parameter list");
        let (parameters, returns) = rest.rsplit_once(')').expect("a signature has a parameter list");
        let returns = returns.trim_start_matches(": ");
        let (mut info, mut secrets, mut required) = (Vec::new(), Vec::new(), 0_usize);
        for (position, parameter) in (0..).zip(parameters.split(", ").filter(|parameter| !parameter.is_empty())) {
            let plain = parameter.trim_start_matches("#[secret] ");
            secrets.extend((plain != parameter).then_some(position));
            let (declaration, default) =
                plain.split_once(" = ").map_or((plain, None), |(left, right)| (left, Some(right)));
            let (kind, name) = declaration.split_once('$').expect("a parameter has a name");
            required += usize::from(default.is_none());
            info.push(zend_internal_arg_info {
                name: immortal(name),
                type_: zend_type(kind.trim_end_matches(['&', ' ']), kind.ends_with('&')),
                default_value: default.map_or(std::ptr::null(), immortal),
            });
        }
        let mut type_ = zend_type(returns, false);
        type_.type_mask |= if tentative && !returns.is_empty() { TENTATIVE } else { 0 };
        // In this first entry, the field for the name holds the number of required parameters.
        info.insert(
            0,
            zend_internal_arg_info {
                name: std::ptr::without_provenance(required),
                type_,
                default_value: std::ptr::null(),
            },
        );
        Self { name: head.trim_start_matches("static "), is_static: head.starts_with("static "), info, secrets }
    }
}
