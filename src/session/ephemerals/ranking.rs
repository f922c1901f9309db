//! Programs that rank their plain node among its siblings: the only one holds, or the oldest.
//!
//! The proof covers one path, and says nothing of who held under such a rule while we were away. So
//! an owner that has looked at the siblings may write again only after it has looked again. A node
//! that comes back is also the youngest, so one that compares ages must have seen the new one.

use super::Ephemerals;
use super::entry::Age;
use super::parents::{ChildCount, Looks, parent_of};
use crate::proto::{Path, Stat};
use crate::session::owners::{ByAge, Rank};
use crate::session::{Caller, Owner, Token};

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

impl Ephemerals<'_> {
    pub(in crate::session) fn note_sight(&mut self, owner: &Owner, caller: Caller, path: &str, sight: Sight) {
        if self.state.ledger.parents.is_empty() {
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
        match self.state.ledger.node_of(owner.id(), path) {
            Some(own) if shown.is_some() => {
                self.state.ledger.edit(own, |entry| entry.age = Age::Seen);
                owner.standing().look_again(caller, path, false);
                self.state.ledger.note_new_node_shown(owner, path);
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

    /// What `owner` has seen under `parent`, if it has a node there.
    fn looks(&mut self, owner: &Owner, parent: &str) -> Option<&mut Looks> {
        let parent = self.state.ledger.parents.get_mut(parent).filter(|parent| parent.has_node_of(owner.id()))?;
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
        if let Some(parent) = self.state.ledger.parents.get(parent).filter(|_| begins_comparing) {
            parent.nodes.range(owner.id().tokens()).for_each(|token| self.doubt_age(*token));
        }
    }

    /// The node `token` is back under a parent with this count.
    pub(super) fn doubt_rank(&mut self, token: Token, count: ChildCount) {
        let Some(entry) = self.state.ledger.entries.get_mut(&token) else { return };
        if entry.age == Age::Seen {
            entry.age = Age::Outdated;
        }
        let path = parent_of(&entry.path);
        let Some(parent) = self.state.ledger.parents.get_mut(&path) else { return };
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
        entry.owner.standing().doubt_rank(path, *rank);
        if rank.by_age != ByAge::None {
            self.doubt_age(token);
        }
    }

    fn doubt_age(&self, token: Token) {
        if let Some(entry) = self.state.ledger.get(token).filter(|entry| entry.age == Age::Outdated) {
            entry.owner.standing().doubt_rank(entry.path.clone(), Rank::default());
        }
    }
}
