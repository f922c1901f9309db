//! Programs that rank their plain node among its siblings: the only one holds, or the oldest.
//!
//! The proof covers one path, and says nothing of who held under such a rule while we were away. So
//! an owner that has looked at the siblings may write again only after it has looked again. A node
//! that comes back is also the youngest, so one that compares ages must have seen the new one.

use super::entry::{Age, Origin, Stage};
use super::parents::{ChildCount, parent_of};
use crate::proto::{Path, Stat};
use crate::session::{Caller, Machine, Owner, Token};
use std::collections::BTreeSet;

/// Of so many siblings it is remembered that they were looked at.
const MAX_SIBLINGS: usize = 32;

/// What a program's read of a path has shown it.
#[derive(Clone, Copy)]
pub(in crate::session) enum Sight {
    /// The node's children, or how many there are.
    Children,
    /// The node's data, or that there is no such node.
    Data(Option<Stat>),
    /// Its stat too.
    Stat(Option<Stat>),
}

/// What an owner has seen of the siblings of its nodes under one parent.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::session) struct Rank {
    /// It has seen them all, so a look at one does not bring it up to date.
    pub by_listing: bool,
    pub by_age: ByAge,
}

/// An owner's looks under one parent.
#[derive(Default)]
pub(super) struct Looks {
    rank: Rank,
    /// The parent's stat has shown it that its node was the only child.
    saw_no_sibling: bool,
    /// Those that it has looked at, and that were ephemeral or missing. Contenders are ephemeral, so a
    /// setting that is kept beside them ranks nobody.
    siblings: BTreeSet<Path>,
}

impl Looks {
    fn may_have_ranked(&self) -> bool {
        self.rank.by_listing || self.saw_no_sibling || !self.siblings.is_empty()
    }

    /// The node at `path` has turned out to be no contender's. Returns whether it was taken for one.
    pub fn rule_out(&mut self, path: &str) -> bool {
        self.siblings.remove(path)
    }
}

/// Which of its code has seen the age of a sibling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::session) enum ByAge {
    #[default]
    None,
    Callbacks,
    /// Code that may be in the middle of its turn, which a callback that looks again does not end.
    Others,
}

impl Machine {
    pub(in crate::session) fn note_sight(&mut self, owner: &Owner, caller: Caller, path: &str, sight: Sight) {
        if self.ledger.parents.is_empty() {
            return;
        }
        let stat = match sight {
            Sight::Children => {
                self.looks(owner, path).into_iter().for_each(|looks| looks.rank.by_listing = true);
                return owner.standing().look_again(caller, path, true);
            }
            Sight::Data(stat) | Sight::Stat(stat) => stat,
        };
        let shown = stat.filter(|_| matches!(sight, Sight::Stat(_)));
        if let Some(stat) = shown
            && let Some(looks) = self.looks(owner, path)
        {
            looks.saw_no_sibling |= stat.num_children == 1;
            if looks.saw_no_sibling {
                owner.standing().look_again(caller, path, false);
            }
        }
        match self.node_of(owner.id(), path) {
            Some(own) if shown.is_some() => {
                self.ledger.edit(own, |entry| entry.age = Age::Seen);
                owner.standing().look_again(caller, path, false);
                self.note_new_node_shown(owner, path);
            }
            Some(_) => {}
            None => {
                let by_age = match shown {
                    None => ByAge::None,
                    Some(_) if caller.is_callback() => ByAge::Callbacks,
                    Some(_) => ByAge::Others,
                };
                self.note_sibling(owner, caller, path, stat.is_none_or(|stat| stat.is_ephemeral()).then_some(by_age));
            }
        }
    }

    /// The program has been shown the stat or version of its node at `path`, from which it can tell if that was restored.
    pub(in crate::session) fn note_new_node_shown(&self, owner: &Owner, path: &str) {
        if let Some((token, entry)) = self.ledger.at(path)
            && token.owner == owner.id()
            && matches!(entry.stage, Stage::Live { origin: Origin::Restored, .. })
        {
            owner.note_sign_of_expiry();
        }
    }

    /// What `owner` has seen under `parent`, if it has a node there.
    fn looks(&mut self, owner: &Owner, parent: &str) -> Option<&mut Looks> {
        let parent = self.ledger.parents.get_mut(parent).filter(|parent| parent.has_node_of(owner.id()))?;
        Some(parent.looks.entry(owner.id()).or_default())
    }

    /// `by_age` is none for a node that is no contender's.
    fn note_sibling(&mut self, owner: &Owner, caller: Caller, path: &str, by_age: Option<ByAge>) {
        let Some((parent, _)) = Path::split(path) else { return };
        let Some(looks) = self.looks(owner, parent) else { return };
        let Some(by_age) = by_age else {
            if looks.rule_out(path) {
                owner.standing().look_again(caller, parent, false);
            }
            return;
        };
        if looks.siblings.len() < MAX_SIBLINGS && !looks.siblings.contains(path) {
            looks.siblings.insert(Path::trusted(path));
        }
        let begins_comparing = looks.rank.by_age == ByAge::None && by_age != ByAge::None;
        looks.rank.by_age = looks.rank.by_age.max(by_age);
        owner.standing().look_again(caller, parent, false);
        if let Some(parent) = self.ledger.parents.get(parent).filter(|_| begins_comparing) {
            parent.nodes.range(owner.id().tokens()).for_each(|token| self.doubt_age(*token));
        }
    }

    /// The node `token` is back under a parent with this count.
    pub(super) fn doubt_rank(&mut self, token: Token, count: ChildCount) {
        let Some(entry) = self.ledger.entries.get_mut(&token) else { return };
        if entry.age == Age::Seen {
            entry.age = Age::Outdated;
        }
        let path = parent_of(&entry.path);
        let Some(parent) = self.ledger.parents.get_mut(&path) else { return };
        // A sibling that was waiting may have held and gone while we were away. And one object can
        // have the nodes of several contenders, so its other nodes count as siblings too.
        let is_alone = parent.has_had_one_child(count);
        let Some(Looks { rank, .. }) = parent.looks.get_mut(&token.owner).filter(|looks| looks.may_have_ranked())
        else {
            return;
        };
        if is_alone {
            return rank.by_age = ByAge::None;
        }
        entry.owner.standing().stale_ranks.insert(path, *rank);
        if rank.by_age != ByAge::None {
            self.doubt_age(token);
        }
    }

    fn doubt_age(&self, token: Token) {
        if let Some(entry) = self.ledger.entries.get(&token).filter(|entry| entry.age == Age::Outdated) {
            entry.owner.standing().stale_ranks.insert(entry.path.clone(), Rank::default());
        }
    }
}
