//! Writes what the stubs declare as Rust, for `src/php/classes/stubs.rs`: a module for each class, and in it one
//! for each method.

use crate::stubs::{self, Class, Function, Parameter, Scope, Type};
use std::error::Error;
use std::path::PathBuf;

pub fn generate() -> Result<(), Box<dyn Error>> {
    let mut files = glob::glob("stubs/**/*.php")?.collect::<Result<Vec<_>, _>>()?;
    if files.is_empty() {
        return Err("the folder stubs/ is missing, and the extension's classes are built from it".into());
    }
    println!("cargo:rerun-if-changed=stubs");
    if cfg!(feature = "test-panic") {
        let stub = "src/php/panic_on_demand.stub.php";
        println!("cargo:rerun-if-changed={stub}");
        files.push(stub.into());
    }
    let mut code = String::new();
    for file in files {
        for scope in stubs::read(&file)? {
            code += &module(&scope).map_err(|why| format!("{}: {why}", file.display()))?;
        }
    }
    Ok(std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("stubs.rs"), code)?)
}

fn module(scope: &Scope) -> Result<String, String> {
    let class = scope.class.as_ref().map(class).unwrap_or_default();
    let fields: String = scope.functions.iter().map(|it| format!("pub {}: (), ", it.name)).collect();
    let functions = scope.functions.iter().map(|it| function(it).map_err(|why| format!("{}(): {why}", it.name)));
    let (name, functions) = (&scope.short_name, functions.collect::<Result<String, _>>()?);
    Ok(format!("pub mod {name} {{ use super::*; {class}\npub struct Handlers {{ {fields} }}\n{functions} }}\n"))
}

fn class_id(name: &str) -> String {
    format!("&{}::CLASS", name.rsplit('\\').next().unwrap_or(name))
}

fn class(Class { name, parent, is_final, constants }: &Class) -> String {
    let parent = match parent.as_deref() {
        None => "None".into(),
        Some("Exception") => "Exception".into(),
        Some(parent) => format!("Class({})", class_id(parent)),
    };
    let items: String = constants.iter().map(|(name, value)| format!("pub const {name}: i32 = {value};\n")).collect();
    let constants: String = constants.iter().map(|(name, _)| format!("({name:?}, {name}), ")).collect();
    format!(
        "{items} pub static CLASS: ClassId = ClassId::new();
        pub static DECLARATION: Declaration = Declaration {{
            id: &CLASS, name: {name:?}, parent: Parent::{parent}, is_final: {is_final}, constants: &[{constants}] }};"
    )
}

fn function(function: &Function) -> Result<String, String> {
    let Function { name, is_static, is_tentative, ignores_surplus, .. } = function;
    let returns = declared(&function.returns)?;
    let [mut parameters, mut types, mut values, mut deferred_types, mut deferred_values] = [const { String::new() }; 5];
    for (index, parameter) in function.parameters.iter().enumerate() {
        let Parameter { name, is_reference, is_sensitive, .. } = parameter;
        let default = parameter.default.as_ref().map_or("None".into(), |text| format!("Some(c{text:?})"));
        parameters += &format!(
            "Parameter {{ name: c{name:?}, declared: {}, default: {default},
                is_reference: {is_reference}, is_sensitive: {is_sensitive} }},\n",
            declared(&parameter.declared)?
        );
        let (rust_type, value) = argument(index, parameter).ok_or(format!("${name} has an unknown type or default"))?;
        types += &format!("{rust_type}, ");
        values += &format!("{value}, ");
        deferred_types += &format!("Deferred<{rust_type}>, ");
        deferred_values += &format!("&|| Ok({value}), ");
    }
    let runner = |name: &str, types: &str, values: &str| {
        format!(
            "#[inline(always)]
            pub fn {name}<'a, T>(call: &'a Call, body: impl FnOnce(&'a Call, {types}) -> PhpResult<T>) -> PhpResult<T> {{
                body(call, {values}) }}\n"
        )
    };
    let runners = runner("parsed", &types, &values) + &runner("deferred", &deferred_types, &deferred_values);
    Ok(format!(
        "pub mod {name} {{ use super::*;
        pub const SIGNATURE: Signature = Signature {{ name: c{name:?}, is_static: {is_static}, returns: {returns},
            is_tentative: {is_tentative}, ignores_surplus: {ignores_surplus}, parameters: &[{parameters}] }};
        {runners} }}\n"
    ))
}

/// A type as Reflection shows it.
fn declared(declared: &Option<Type>) -> Result<String, String> {
    let Some(Type { name, is_nullable }) = declared else { return Ok("None".into()) };
    let kind = match name.as_str() {
        "int" => "Long".into(),
        "float" => "Double".into(),
        "array" | "bool" | "callable" | "mixed" | "string" | "void" => name[..1].to_uppercase() + &name[1..],
        _ if name.starts_with(char::is_uppercase) => format!("object({name:?})"),
        _ => return Err(format!("the type {name} is unknown")),
    };
    Ok(format!("Some(Type {{ kind: DataType::{kind}, is_nullable: {is_nullable} }})"))
}

/// The Rust type of an argument, and the expression that gives it.
fn argument(index: usize, parameter: &Parameter) -> Option<(String, String)> {
    if parameter.is_reference {
        return Some(("Reference<'a>".into(), format!("call.reference({index})")));
    }
    let Type { name, is_nullable } = &parameter.parsed;
    let coerced = format!("call.{name}({index}, {is_nullable})?");
    let (rust_type, given) = match name.as_str() {
        "array" => ("&'a Zval", coerced),
        "bool" => ("bool", coerced),
        "callable" => ("Callable", coerced),
        "float" => ("f64", coerced),
        "int" => ("i64", coerced),
        "string" => ("&'a [u8]", coerced),
        "mixed" => ("&'a Zval", format!("call.any({index})")),
        "resource|string" if !is_nullable => ("&'a Zval", format!("call.resource_or_string({index})?")),
        _ if name.starts_with(char::is_uppercase) && !is_nullable => {
            ("&'a Zval", format!("call.object({index}, {})?", class_id(name)))
        }
        _ => return None,
    };
    let fallback = match (name.as_str(), parameter.default.as_deref(), is_nullable) {
        (_, None | Some("null"), true) | ("mixed", Some("null"), _) | ("array", Some("[]"), false) => {
            return Some((format!("Option<{rust_type}>"), given));
        }
        // The arguments have been counted, so a required one is there.
        (_, None, false) => "ok_or(Abort::Thrown)?".into(),
        (_, Some("null"), false) | (_, _, true) => return None,
        ("string", Some(text), _) => {
            format!("unwrap_or({:?}.as_bytes())", text.strip_prefix('\'')?.strip_suffix('\'')?)
        }
        ("float", Some(number), _) => format!("unwrap_or({number}.0)"),
        (_, Some(literal), _) => format!("unwrap_or({literal})"),
    };
    Some((rust_type.into(), format!("{given}.{fallback}")))
}
