//! Programs that rank their plain node among its siblings: the only one holds, or the oldest.
//!
//! The proof covers one path, and says nothing of who held under such a rule while we were away. So
//! an owner that has looked at the siblings may write again only after it has looked again. A node
//! that comes back is also the youngest, so one that compares ages must have seen the new one.

use super::entry::Age;
use super::parents::{ChildCount, parent_of};
use crate::proto::{Path, Stat};
use crate::session::{Caller, Machine, Owner, Token};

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
                return self.note_rank(owner, caller, path, Rank { by_listing: true, ..Rank::default() });
            }
            Sight::Data(stat) | Sight::Stat(stat) => stat,
        };
        let shown = stat.filter(|_| matches!(sight, Sight::Stat(_)));
        // A parent's stat tells a node that it is the only child.
        if shown.is_some_and(|stat| stat.num_children == 1) {
            self.note_rank(owner, caller, path, Rank::default());
        }
        match (self.node_of(owner.id(), path), Path::split(path)) {
            (Some(own), _) if shown.is_some() => {
                self.ledger.edit(own, |entry| entry.age = Age::Seen);
                owner.standing().stale_ranks.remove(path);
            }
            // Contenders are ephemeral, so a setting that is kept beside them ranks nobody.
            (None, Some((parent, _))) if stat.is_none_or(|stat| stat.is_ephemeral()) => {
                let by_age = match shown {
                    None => ByAge::None,
                    Some(_) if caller.is_callback() => ByAge::Callbacks,
                    Some(_) => ByAge::Others,
                };
                self.note_rank(owner, caller, parent, Rank { by_listing: false, by_age });
            }
            _ => {}
        }
    }

    fn note_rank(&mut self, owner: &Owner, caller: Caller, path: &str, seen: Rank) {
        let Some(parent) = self.ledger.parents.get_mut(path).filter(|parent| parent.has_node_of(owner.id())) else {
            return;
        };
        let rank = parent.ranks.entry(owner.id()).or_default();
        let begins_comparing = rank.by_age == ByAge::None && seen.by_age != ByAge::None;
        *rank = Rank { by_listing: rank.by_listing || seen.by_listing, by_age: rank.by_age.max(seen.by_age) };
        owner.standing().look_again(caller, path, seen);
        if begins_comparing {
            let own: Vec<_> = parent.nodes.range(owner.id().tokens()).copied().collect();
            own.into_iter().for_each(|token| self.doubt_age(token));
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
        let Some(rank) = parent.ranks.get_mut(&token.owner) else { return };
        if is_alone {
            return rank.by_age = ByAge::None;
        }
        entry.owner.standing().doubt_rank(path, *rank);
        if rank.by_age != ByAge::None {
            self.doubt_age(token);
        }
    }

    fn doubt_age(&self, token: Token) {
        if let Some(entry) = self.ledger.entries.get(&token).filter(|entry| entry.age == Age::Outdated) {
            entry.owner.standing().doubt_rank(entry.path.clone(), Rank::default());
        }
    }
}
