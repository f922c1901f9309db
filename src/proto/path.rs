//! Paths: validated once, then trusted by their type. The chroot is applied here and nowhere else.

use super::{Error, Result};
use std::borrow::{Borrow, Cow};
use std::{fmt, ops::Deref, sync::Arc};

/// A path as the server knows it. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(Arc<str>);

impl Path {
    /// The root, `/`.
    pub fn root() -> Self {
        Self::trusted("/")
    }

    /// A path that came from the server, or that is made of parts known to be valid.
    pub fn trusted(text: &str) -> Self {
        Self(text.into())
    }

    /// The child with a name that came from the server or from our own code.
    pub fn child(&self, name: &str) -> Self {
        Self::trusted(&[self.trim_end_matches('/'), "/", name].concat())
    }

    /// The child with a name that a program gave, which must not reach outside this node.
    pub fn checked_child(&self, name: &[u8]) -> Result<Self> {
        let refuse = |why: &str| Error::bad_argument(format!("the name {} {why}", quoted(name)));
        let name = str::from_utf8(name).map_err(|_| refuse("is not UTF-8"))?;
        match name {
            "" => Err(refuse("is empty")),
            _ if name.contains('/') => Err(refuse("contains a slash")),
            _ => fault_in_name(name).map_or(Ok(self.child(name)), |why| Err(refuse(&why))),
        }
    }

    /// The parent; none for the root.
    pub fn parent(&self) -> Option<Self> {
        Self::split(self).map(|(parent, _)| Self::trusted(parent))
    }

    /// The last part.
    pub fn name(&self) -> &str {
        Self::split(self).map_or("", |(_, name)| name)
    }

    /// The parent and the last part of a valid path; none for the root.
    pub fn split(path: &str) -> Option<(&str, &str)> {
        match path.rsplit_once('/')? {
            ("", "") => None,
            ("", name) => Some(("/", name)),
            both => Some(both),
        }
    }

    /// Whether `other` is this node or lies below it.
    pub fn contains(&self, other: &str) -> bool {
        other.strip_prefix(self.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Whether the name ends like that of a sequential node, in ten digits.
    pub fn looks_sequential(&self) -> bool {
        self.bytes().rev().take_while(u8::is_ascii_digit).count() >= 10
    }

    /// The number that the server appended to `prefix` to make this path.
    pub fn sequence_after(&self, prefix: &str) -> Option<i32> {
        let digits = self.strip_prefix(prefix)?;
        digits.parse().ok().filter(|number| format!("{number:010}") == digits)
    }
}

impl Deref for Path {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Path {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The node that a program sees as `/`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chroot(Option<Path>);

impl Chroot {
    /// A chroot at `path`; `/` means none.
    pub fn new(path: &[u8]) -> Result<Self> {
        let path = validate(path, false)?;
        Ok(Self((path != "/").then(|| Path::trusted(path))))
    }

    /// The server's path for what the program sees as `/`.
    pub fn top(&self) -> Path {
        self.0.clone().unwrap_or_else(Path::root)
    }

    /// Validates a program's path and gives the server's.
    pub fn resolve(&self, path: &[u8]) -> Result<Path> {
        self.locate(path).map(|path| Path::trusted(&path))
    }

    /// The same for a path that is only sent and not kept, which needs no copy unless there is a chroot.
    pub fn locate<'a>(&'a self, path: &'a [u8]) -> Result<Cow<'a, str>> {
        Ok(match (validate(path, false)?, &self.0) {
            ("/", Some(top)) => Cow::Borrowed(top),
            (path, _) => self.prepend(path),
        })
    }

    /// The same for a path to which the server will append a number, so that it may end in `/`.
    pub fn resolve_prefix(&self, path: &[u8]) -> Result<Path> {
        validate(path, true).map(|path| Path::trusted(&self.prepend(path)))
    }

    /// The program's path for a server's path. One outside the chroot is left as it is.
    pub fn strip<'a>(&self, path: &'a str) -> &'a str {
        match &self.0 {
            Some(top) if path == &**top => "/",
            Some(top) if top.contains(path) => &path[top.len()..],
            _ => path,
        }
    }

    fn prepend<'a>(&self, path: &'a str) -> Cow<'a, str> {
        self.0.as_ref().map_or(path.into(), |top| [top, path].concat().into())
    }
}

fn validate(path: &[u8], is_prefix: bool) -> Result<&str> {
    let refuse = |why: &str| Error::bad_argument(format!("the path {} {why}", quoted(path)));
    let text = str::from_utf8(path).map_err(|_| refuse("is not UTF-8"))?;
    let rest = text.strip_prefix('/').ok_or_else(|| refuse("does not start with a slash"))?;
    if is_ordinary(path) {
        return Ok(text);
    }
    let mut names = rest.split('/').peekable();
    while let Some(name) = names.next() {
        let last = names.peek().is_none();
        match name {
            "" | "." | ".." if last && is_prefix => {}
            "" if rest.is_empty() => {}
            "" if last => return Err(refuse("ends with a slash")),
            "" => return Err(refuse("has an empty part")),
            _ => fault_in_name(name).map_or(Ok(()), |why| Err(refuse(&why)))?,
        }
    }
    Ok(text)
}

/// Printable ASCII in which no part is empty or begins with a dot: nearly every path, and quick to tell.
fn is_ordinary(path: &[u8]) -> bool {
    let follows_well = |before, byte| matches!(byte, b' '..=b'~') & ((before != b'/') | !matches!(byte, b'/' | b'.'));
    !path.ends_with(b"/") && path.windows(2).fold(true, |so_far, pair| so_far & follows_well(pair[0], pair[1]))
}

fn fault_in_name(name: &str) -> Option<String> {
    if matches!(name, "." | "..") {
        return Some(format!("has the relative part \"{name}\""));
    }
    let forbidden = |c: &char| matches!(c, '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    let c = name.chars().find(forbidden)?;
    Some(format!("contains U+{:04X}, which ZooKeeper forbids", u32::from(c)))
}

/// Refused input for a message: shortened, and with control characters escaped.
fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 200;
    let more = if text.len() > SHOWN { "…" } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&text[..text.len().min(SHOWN)]))
}
