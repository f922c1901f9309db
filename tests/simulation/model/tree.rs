//! The data tree and the rules for writing it. A clone is a cheap snapshot.

use super::wire::{BADVERSION, Data, NOCHILDRENFOREPHEMERALS, NODEEXISTS, NONODE, NOTEMPTY, Path, Write};
use std::collections::BTreeMap;
use std::ops::Bound;
use std::rc::Rc;
use zk_rs::proto::EventType;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub data: Data,
    pub czxid: i64,
    pub mzxid: i64,
    pub pzxid: i64,
    pub ctime: i64,
    pub mtime: i64,
    pub version: i32,
    /// How many children it has ever had, which is the next sequence number.
    pub births: i32,
    pub children: i32,
    /// The session of an ephemeral node, or 0.
    pub owner: i64,
    pub is_container: bool,
}

impl Node {
    pub fn cversion(&self) -> i32 {
        self.births.wrapping_mul(2).wrapping_sub(self.children)
    }
}

/// What a transaction did to one node.
pub struct Change {
    pub event: EventType,
    pub path: Path,
    pub before: Option<Rc<Node>>,
    pub after: Option<Rc<Node>>,
}

/// Who writes, and when.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub session: i64,
    pub zxid: i64,
    pub millis: i64,
}

#[derive(Clone)]
pub struct Tree(Rc<BTreeMap<Path, Rc<Node>>>);

pub fn parent_of(path: &str) -> &str {
    &path[..path.rfind('/').unwrap().max(1)]
}

impl Tree {
    pub fn empty() -> Self {
        Self(Rc::new([("/".into(), Rc::default())].into()))
    }

    pub fn get(&self, path: &str) -> Result<&Rc<Node>, i32> {
        self.0.get(path).ok_or(NONODE)
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&Path, &Rc<Node>)> + Clone {
        self.0.iter()
    }

    pub fn children<'a>(&'a self, parent: &'a str) -> impl Iterator<Item = &'a str> + Clone {
        let later = self.0.range::<str, _>((Bound::Excluded(parent), Bound::Unbounded)).map(|(path, _)| &**path);
        let own = later.take_while(move |path| path.starts_with(parent)).filter(move |path| parent_of(path) == parent);
        own.map(move |path| path[parent.len()..].trim_start_matches('/'))
    }

    pub fn ephemerals(&self, session: i64) -> impl Iterator<Item = &Path> + Clone {
        self.nodes().filter(move |(_, node)| node.owner == session).map(|(path, _)| path)
    }

    pub fn edit(&mut self, path: &str, change: impl FnOnce(&mut Node)) {
        change(Rc::make_mut(Rc::make_mut(&mut self.0).get_mut(path).unwrap()));
    }

    fn at_version(&self, path: &str, version: i32) -> Result<Rc<Node>, i32> {
        let node = self.get(path)?;
        if version == -1 || version == node.version { Ok(node.clone()) } else { Err(BADVERSION) }
    }

    /// Makes a write, or leaves the tree as it was.
    pub fn apply(&mut self, write: &Write, stamp: Stamp) -> Result<Option<Change>, i32> {
        Ok(Some(match write {
            Write::Check { path, version } => return self.at_version(path, *version).map(|_| None),
            Write::Create { path, data, flags } => self.create(path, data, *flags, stamp)?,
            Write::Delete { path, version } => {
                let node = self.at_version(path, *version)?;
                if node.children > 0 {
                    return Err(NOTEMPTY);
                }
                Rc::make_mut(&mut self.0).remove(path);
                self.edit(parent_of(path), |parent| {
                    (parent.children, parent.pzxid) = (parent.children - 1, stamp.zxid)
                });
                Change { event: EventType::Deleted, path: path.clone(), before: Some(node), after: None }
            }
            Write::Set { path, data, version } => {
                let before = Some(self.at_version(path, *version)?);
                self.edit(path, |node| {
                    (node.data, node.mzxid, node.mtime) = (data.clone(), stamp.zxid, stamp.millis);
                    node.version += 1;
                });
                Change { event: EventType::Changed, path: path.clone(), before, after: self.0.get(path).cloned() }
            }
        }))
    }

    fn create(&mut self, path: &Path, data: &Data, flags: i32, stamp: Stamp) -> Result<Change, i32> {
        let (ephemeral, sequential, is_container) = (flags & 1 != 0, flags & 2 != 0, flags == 4);
        let parent = self.get(parent_of(path))?;
        let path: Path = if sequential { format!("{path}{:010}", parent.births).into() } else { path.clone() };
        if self.0.contains_key(&path) {
            return Err(NODEEXISTS);
        } else if parent.owner != 0 {
            return Err(NOCHILDRENFOREPHEMERALS);
        }
        let Stamp { session, zxid, millis } = stamp;
        self.edit(parent_of(&path), |parent| {
            (parent.births, parent.children, parent.pzxid) = (parent.births + 1, parent.children + 1, zxid);
        });
        let node = Rc::new(Node {
            data: data.clone(),
            czxid: zxid,
            mzxid: zxid,
            pzxid: zxid,
            ctime: millis,
            mtime: millis,
            owner: if ephemeral { session } else { 0 },
            is_container,
            ..Node::default()
        });
        Rc::make_mut(&mut self.0).insert(path.clone(), node.clone());
        Ok(Change { event: EventType::Created, path, before: None, after: Some(node) })
    }
}
