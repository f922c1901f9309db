//! Reads the stubs. It knows only the forms that they use, and refuses any other by file and line.

use regex::{Captures, Regex};
use std::path::Path;
use std::sync::LazyLock;

/// A class, or the functions of one file.
#[derive(Default)]
pub struct Scope {
    /// The class's name without its namespace, or the file's without its extensions.
    pub short_name: String,
    pub class: Option<Class>,
    pub functions: Vec<Function>,
}

pub struct Class {
    pub name: String,
    pub parent: Option<String>,
    pub is_final: bool,
    pub constants: Vec<(String, String)>,
}

pub struct Function {
    pub name: String,
    pub is_static: bool,
    pub parameters: Vec<Parameter>,
    pub returns: Option<Type>,
    pub is_tentative: bool,
    pub ignores_surplus: bool,
}

pub struct Parameter {
    pub name: String,
    /// What Reflection shows.
    pub declared: Option<Type>,
    /// What the argument is coerced to: the declared type, or else that of the `@param` tag.
    pub parsed: Type,
    pub default: Option<String>,
    pub is_reference: bool,
    pub is_sensitive: bool,
}

#[derive(Clone)]
pub struct Type {
    /// One of PHP's words, or a class with its namespace.
    pub name: String,
    pub is_nullable: bool,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are valid")
}

static ITEM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(?: <\?php | //.* | declare\(strict_types=1\); | (?<end>\})
        | namespace\ (?<namespace>\w+);
        | public\ const\ (?<constant>\w+)\ =\ (?<value>-?\d+);
        | (?<doc>/\*\*(?:[^*]|\*+[^*/])*\*+/)
        | (?<final>final\ )? class\ (?<class>\w+) (?:\ extends\ (?<parent>[\w\\]+))? \s*\{
        | (?:public\ (?<static>static\ )?)? function\ (?<function>\w+) \((?<parameters>[^()]*)\)
          (?::\ (?<returns>\??[\w\\]+))? \s*\{\s*\} )",
    )
});
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(?<sensitive>\#\[\\SensitiveParameter\]\s+)? (?:(?<type>\??[\w\\]+)\ )? (?<reference>&)? \$(?<name>\w+)
        (?:\ =\ (?<default>null|true|false|\[\]|-?\d+|'[^'\\]*'))?$",
    )
});
/// Of a type such as `callable(int): mixed` or `list<string>`, only the first word counts.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"@param (?<type>\??[\w|\\]+)[^$\n]* \$(?<name>\w+)|@phpstan-type (?<alias>\w+) (?:array|list)[<{]")
});

fn part(found: &Captures, name: &str) -> Option<String> {
    found.name(name).map(|part| part.as_str().to_owned())
}

/// The classes and functions in a file.
pub fn read(file: &Path) -> Result<Vec<Scope>, String> {
    let text = std::fs::read_to_string(file).map_err(|error| format!("{}: {error}", file.display()))?;
    let stem = file.file_name().and_then(|name| name.to_str()?.split('.').next()).unwrap_or_default();
    let arrays = TAG.captures_iter(&text).filter_map(|tag| part(&tag, "alias")).collect();
    let mut names = Names { namespace: String::new(), arrays };
    let (mut scopes, mut class) = (Vec::new(), None::<Scope>);
    let mut global = Scope { short_name: stem.into(), ..Scope::default() };
    let (mut rest, mut doc) = (text.trim_start(), String::new());
    while !rest.is_empty() {
        let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
        let refuse = |why: &str| format!("{}:{line}: {why}", file.display());
        let item = ITEM.captures(rest).ok_or_else(|| refuse("build/stubs.rs does not know this form"))?;
        if let Some(namespace) = part(&item, "namespace") {
            names.namespace = namespace + "\\";
        } else if let Some(short_name) = part(&item, "class") {
            let (name, parent) = (names.class(&short_name), part(&item, "parent").map(|name| names.class(&name)));
            let header = Class { name, parent, is_final: item.name("final").is_some(), constants: Vec::new() };
            class = Some(Scope { short_name, class: Some(header), functions: Vec::new() });
        } else if let Some(constant) = part(&item, "constant").zip(part(&item, "value")) {
            let class = class.as_mut().and_then(|scope| scope.class.as_mut());
            class.ok_or_else(|| refuse("a constant must be in a class"))?.constants.push(constant);
        } else if item.name("function").is_some() {
            let function = names.function(&item, &doc).map_err(|why| refuse(&why))?;
            class.as_mut().unwrap_or(&mut global).functions.push(function);
        } else if item.name("end").is_some() {
            scopes.extend(class.take());
        }
        doc = part(&item, "doc").unwrap_or_default();
        rest = rest[item[0].len()..].trim_start();
    }
    scopes.extend((!global.functions.is_empty()).then_some(global));
    Ok(scopes)
}

/// What the names in a file stand for.
struct Names {
    namespace: String,
    /// The aliases of array types.
    arrays: Vec<String>,
}

impl Names {
    fn class(&self, name: &str) -> String {
        name.strip_prefix('\\').map_or_else(|| format!("{}{name}", self.namespace), str::to_owned)
    }

    fn resolve(&self, text: &str) -> Type {
        let name = match text.trim_start_matches('?') {
            name if name == "list" || self.arrays.iter().any(|alias| alias == name) => "array".into(),
            name if name.starts_with(char::is_lowercase) => name.into(),
            name => self.class(name),
        };
        Type { name, is_nullable: text.starts_with('?') }
    }

    fn function(&self, item: &Captures, doc: &str) -> Result<Function, String> {
        let parameters = item["parameters"].split(',').map(str::trim).filter(|text| !text.is_empty());
        Ok(Function {
            name: item["function"].into(),
            is_static: item.name("static").is_some(),
            parameters: parameters.map(|text| self.parameter(text, doc)).collect::<Result<_, _>>()?,
            returns: part(item, "returns").map(|text| self.resolve(&text)),
            is_tentative: doc.contains("@tentative-return-type"),
            ignores_surplus: doc.contains("@ignores-surplus-arguments"),
        })
    }

    fn parameter(&self, text: &str, doc: &str) -> Result<Parameter, String> {
        let found = PARAMETER.captures(text).ok_or(format!("build/stubs.rs does not know the form of `{text}`"))?;
        let (name, declared) = (found["name"].to_owned(), part(&found, "type").map(|text| self.resolve(&text)));
        let tag = TAG.captures_iter(doc).find(|tag| part(tag, "name").as_ref() == Some(&name));
        let parsed = declared.clone().or(tag.map(|tag| self.resolve(&tag["type"])));
        let is_implicit = doc.contains(&format!("@implicitly-nullable ${name} "));
        Ok(Parameter {
            declared: declared.map(|it| Type { is_nullable: it.is_nullable && !is_implicit, ..it }),
            parsed: parsed.ok_or(format!("${name} needs a type or a @param tag"))?,
            default: part(&found, "default"),
            is_reference: found.name("reference").is_some(),
            is_sensitive: found.name("sensitive").is_some(),
            name,
        })
    }
}
