//! The imports among the files of `src`: no layer uses one that is above or beside it, and no files form a circle.
//!
//! A name counts for the file that defines it, through any re-exports. Unit tests and the insides of macro calls are
//! not looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree, Visibility};

/// Each layer, and those that it may use.
const LAYERS: [(&str, &[&str]); 5] = [
    ("proto", &[]),
    ("session", &["proto"]),
    ("client", &["proto", "session"]),
    ("recipes", &["proto", "session"]),
    ("php", &["proto", "session", "client", "recipes"]),
];

/// A path in Rust's sense. That of a module starts below the crate.
type Names = Vec<String>;
type Imports = BTreeMap<Names, BTreeSet<Names>>;

#[derive(Default)]
struct Module {
    /// The modules that it declares and that have files.
    children: Vec<String>,
    /// What each name that it imports stands for.
    bindings: BTreeMap<String, Names>,
    mentions: BTreeSet<Names>,
}

impl Module {
    fn bind(&mut self, prefix: &[String], tree: &UseTree, is_reexport: bool) {
        let below = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(step) => return self.bind(&below(&step.ident), &step.tree, is_reexport),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.bind(prefix, tree, is_reexport)),
            UseTree::Name(leaf) if leaf.ident == "self" => (prefix[prefix.len() - 1].clone(), prefix.to_vec()),
            UseTree::Name(leaf) => (leaf.ident.to_string(), below(&leaf.ident)),
            UseTree::Rename(leaf) => (leaf.rename.to_string(), below(&leaf.ident)),
            UseTree::Glob(_) => ("*".to_owned(), [prefix, &["*".to_owned()]].concat()),
        };
        self.mentions.extend((!is_reexport).then(|| path.clone()));
        self.bindings.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        let is_for_tests = |attribute: &syn::Attribute| {
            attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|it| it == "test")
        };
        if !item.attrs.iter().any(is_for_tests) {
            self.children.extend(item.content.is_none().then(|| item.ident.to_string()));
            visit::visit_item_mod(self, item);
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.bind(&[], &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

struct Crate(BTreeMap<Names, Module>);

impl Crate {
    fn read(source_of: impl Fn(&[String]) -> String) -> Self {
        let (mut modules, mut unread) = (BTreeMap::new(), vec![Names::new()]);
        while let Some(name) = unread.pop() {
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&source_of(&name)).unwrap());
            unread.extend(module.children.iter().map(|child| [&name[..], std::slice::from_ref(child)].concat()));
            modules.insert(name, module);
        }
        Self(modules)
    }

    /// The module that defines the item at `path`; none if that is a module itself. What is defined outside the crate
    /// counts for the module that imports it.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Names> {
        let (first, rest) = path.split_first()?;
        let module = &self.0[from];
        match first.as_str() {
            "crate" => self.resolve(&[], rest),
            "self" => self.resolve(from, rest),
            "super" => self.resolve(&from[..from.len() - 1], rest),
            // A function may be re-exported under the name of its module.
            _ if module.children.contains(first) && !(rest.is_empty() && module.bindings.contains_key(first)) => {
                self.resolve(&[from, &path[..1]].concat(), rest)
            }
            _ => match module.bindings.get(first) {
                Some(bound) if bound[0] != *first || module.children.contains(first) => {
                    self.resolve(from, &[bound, rest].concat())
                }
                _ => Some(from.to_vec()),
            },
        }
    }

    fn imports(&self) -> Imports {
        let imports_of = |name: &Names, module: &Module| {
            module.mentions.iter().filter_map(|path| self.resolve(name, path)).filter(|used| used != name).collect()
        };
        self.0.iter().map(|(name, module)| (name.clone(), imports_of(name, module))).collect()
    }
}

fn our_imports() -> Imports {
    let source_of = |name: &[String]| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(PathBuf::from_iter(name));
        let files = [path.join("lib.rs"), path.join("mod.rs"), path.with_extension("rs")];
        files
            .iter()
            .find_map(|file| std::fs::read_to_string(file).ok())
            .unwrap_or_else(|| panic!("no file for {path:?}"))
    };
    Crate::read(source_of).imports()
}

/// Each import that is part of a circle.
fn circular(imports: &Imports) -> Vec<String> {
    let leads_to = |start: &Names, goal: &Names| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![start]);
        while let Some(name) = next.pop() {
            next.extend(imports[name].iter().filter(|used| reached.insert(*used)));
        }
        reached.contains(goal)
    };
    describe(imports, |user, used| leads_to(used, user))
}

fn against_layers(imports: &Imports) -> Vec<String> {
    describe(imports, |user, used| {
        let may_use = |(layer, below): &(&str, &[&str])| user[0] == *layer && below.contains(&&*used[0]);
        !user.is_empty() && (used.is_empty() || (user[0] != used[0] && !LAYERS.iter().any(may_use)))
    })
}

fn describe(imports: &Imports, is_wrong: impl Fn(&Names, &Names) -> bool) -> Vec<String> {
    let all = imports.iter().flat_map(|(user, used)| used.iter().map(move |used| (user, used)));
    let wrong = all.filter(|(user, used)| is_wrong(user, used));
    wrong.map(|(user, used)| format!("{} uses {}", user.join("::"), used.join("::"))).collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let wrong = circular(&our_imports());
    assert!(wrong.is_empty(), "these imports form circles:\n{}", wrong.join("\n"));
}

#[test]
fn a_layer_uses_only_those_below_it() {
    let wrong = against_layers(&our_imports());
    assert!(wrong.is_empty(), "these imports go against the layers:\n{}", wrong.join("\n"));
}

#[test]
fn both_faults_are_found_behind_a_reexport() {
    let source_of = |name: &[String]| match &*name.join("::") {
        "" => "mod proto; mod session;",
        "proto" => "pub struct Path(crate::session::Owner);",
        "session" => "mod owner; mod time; pub use {owner::Owner, time::Time};",
        "session::owner" => "use {super::Time, crate::proto::{self}}; pub struct Owner(proto::Path, Time);",
        _ => "pub struct Time;",
    };
    let imports = Crate::read(|name| source_of(name).to_owned()).imports();
    assert_eq!(circular(&imports), ["proto uses session::owner", "session::owner uses proto"]);
    assert_eq!(against_layers(&imports), ["proto uses session::owner"]);
}
