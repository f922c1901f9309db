//! The parents of plain nodes, and how many children each had ever had when our nodes were last known to be there.

use super::entry::Entry;
use crate::proto::{Path, Stat, Zxid};
use crate::session::owners::Rank;
use crate::session::{OwnerId, Time, Token};
use std::collections::{BTreeMap, BTreeSet};

/// A parent's count of creates at one moment.
#[derive(Clone, Copy)]
pub(super) struct ChildCount {
    /// Tells the parent from another node of that path.
    pub birth: (Zxid, i64),
    /// Rises by two with each child that is created, and does not move when one is deleted. It can wrap.
    twice_creates: i32,
    pub children: i32,
    /// The last create or delete of a child.
    pub pzxid: Zxid,
    /// The newest transaction that the server had.
    pub seen_at: Zxid,
}

impl ChildCount {
    pub fn of(stat: &Stat, seen_at: Zxid) -> Self {
        let twice_creates = stat.cversion.wrapping_add(stat.num_children);
        Self { birth: (stat.czxid, stat.ctime), twice_creates, children: stat.num_children, pzxid: stat.pzxid, seen_at }
    }

    /// The same parent when it was made.
    pub fn at_birth(self) -> Self {
        Self { twice_creates: 0, children: 0, pzxid: Zxid(0), ..self }
    }

    /// How many children have been created since `earlier`; none if the count has gone back.
    pub fn creates_since(self, earlier: Self) -> Option<usize> {
        usize::try_from(self.twice_creates.wrapping_sub(earlier.twice_creates) / 2).ok()
    }
}

/// An owner's looks under one parent.
#[derive(Default)]
pub(super) struct Looks {
    pub rank: Rank,
    /// The parent's stat has shown it that its node was the only child.
    pub saw_no_sibling: bool,
    /// Those that it has looked at, and that were ephemeral or missing. Contenders are ephemeral, so a
    /// setting that is kept beside them ranks nobody.
    pub siblings: BTreeSet<Path>,
}

impl Looks {
    pub fn may_have_ranked(&self) -> bool {
        self.rank.by_listing || self.saw_no_sibling || !self.siblings.is_empty()
    }

    /// The node at `path` has turned out to be no contender's. Returns whether it was taken for one.
    pub fn rule_out(&mut self, path: &str) -> bool {
        self.siblings.remove(path)
    }
}

#[derive(Default)]
pub(super) struct Parent {
    pub nodes: BTreeSet<Token>,
    /// From a moment since which nobody else is known to have had the path of any of `nodes`.
    pub count: Option<ChildCount>,
    /// From the last moment at which all of `nodes` were there. Unlike `count`, a proof does not move it on.
    pub last_complete: Option<ChildCount>,
    /// The children that this client has created since then.
    pub own_children: BTreeSet<(Zxid, Path)>,
    pub is_seeking_proof: bool,
    /// The count was not there at a create, and has been asked for again.
    pub was_recounted: bool,
    /// What each owner has seen of its nodes' siblings.
    pub looks: BTreeMap<OwnerId, Looks>,
}

impl Parent {
    pub fn restart_from(&mut self, count: ChildCount) {
        self.own_children.retain(|(czxid, _)| *czxid > count.pzxid);
        self.count = Some(count);
    }

    /// Whether a node that has just come back has had no sibling at any time since before it went.
    pub fn has_had_one_child(&self, now: ChildCount) -> bool {
        let children_since = |then: ChildCount| Some(usize::try_from(then.children).ok()? + now.creates_since(then)?);
        // The node counts twice: as it was, and as it is.
        now.children == 1 && self.last_complete.and_then(children_since).is_some_and(|count| count <= 2)
    }

    pub fn has_node_of(&self, owner: OwnerId) -> bool {
        self.nodes.range(owner.tokens()).next().is_some()
    }
}

#[derive(Default)]
pub(super) struct Parents {
    by_path: BTreeMap<Path, Parent>,
    /// When to count again, so that neighbours that came and went long before an expiry do not matter.
    pub count_at: Option<Time>,
}

/// A create of the root is refused by the server, like that of any node that is there.
pub(super) fn parent_of(path: &Path) -> Path {
    path.parent().unwrap_or_else(Path::root)
}

impl Parents {
    pub fn is_empty(&self) -> bool {
        self.by_path.is_empty()
    }

    pub fn paths(&self) -> Vec<Path> {
        self.by_path.keys().cloned().collect()
    }

    pub fn get(&self, path: &str) -> Option<&Parent> {
        self.by_path.get(path)
    }

    pub fn get_mut(&mut self, path: &str) -> Option<&mut Parent> {
        self.by_path.get_mut(path)
    }

    pub fn add(&mut self, path: &Path, token: Token) {
        self.by_path.entry(parent_of(path)).or_default().nodes.insert(token);
    }

    pub fn remove(&mut self, entry: &Entry, token: Token) {
        let path = parent_of(&entry.path);
        let Some(parent) = self.by_path.get_mut(&path) else { return };
        parent.nodes.remove(&token);
        if parent.looks.contains_key(&token.owner) {
            let mut standing = entry.owner.standing();
            standing.forget_rank(&entry.path);
            if !parent.has_node_of(token.owner) {
                parent.looks.remove(&token.owner);
                standing.forget_rank(&path);
            }
        }
        if parent.nodes.is_empty() {
            self.by_path.remove(&path);
        }
        self.count_at = self.count_at.filter(|_| !self.by_path.is_empty());
    }

    /// This client has created a node at `path` that is not ephemeral.
    pub fn note_lasting_child(&mut self, path: &Path) {
        if let Some(parent) = Path::split(path).and_then(|(parent, _)| self.by_path.get_mut(parent)) {
            for looks in parent.looks.values_mut() {
                looks.rule_out(path);
            }
        }
    }

    /// This client has created the node at `path`.
    pub fn note_own_child(&mut self, path: &Path, czxid: Zxid) {
        if let Some(parent) = Path::split(path).and_then(|(parent, _)| self.by_path.get_mut(parent))
            && parent.count.is_some()
        {
            parent.own_children.insert((czxid, path.clone()));
        }
    }
}
