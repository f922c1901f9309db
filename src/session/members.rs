//! The owners that share a session: their coming and going, and telling them of its state.

use super::{Machine, News, Owner, OwnerId, State};
use std::sync::Arc;

pub(super) struct Member {
    pub owner: Arc<Owner>,
    /// False once the owner's calls go to another session.
    pub current: bool,
}

impl Machine {
    /// Makes `owner` a member whose calls come here.
    pub fn admit(&mut self, owner: &Arc<Owner>) {
        self.members.insert(owner.id(), Member { owner: owner.clone(), current: true });
        self.wake();
        if self.state() != State::Connecting {
            self.announce_to(owner, self.state());
        }
    }

    /// The owner's calls go elsewhere from now on. Returns whether it still has something here.
    pub fn demote(&mut self, owner: OwnerId) -> bool {
        self.members.entry(owner).and_modify(|member| member.current = false);
        self.ledger.entries.range(owner.tokens()).next().is_some()
            || !self.watches.tokens_of(owner).is_empty()
            || !self.trees.tokens_of(owner).is_empty()
    }

    /// Ends an owner's membership and watches, and has its nodes removed.
    pub(super) fn dismiss(&mut self, owner: OwnerId) {
        self.members.remove(&owner);
        self.verdict_wanted.retain(|token| token.owner != owner);
        let nodes: Vec<_> = self.ledger.entries.range(owner.tokens()).map(|(token, _)| *token).collect();
        nodes.into_iter().for_each(|token| self.discard(token));
        for token in [self.watches.tokens_of(owner), self.trees.tokens_of(owner)].concat() {
            self.unsubscribe(token);
        }
    }

    /// The owners that are members.
    pub fn member_ids(&self) -> impl ExactSizeIterator<Item = OwnerId> {
        self.members.keys().copied()
    }

    /// Tells the members' session callbacks of a new state.
    pub(super) fn announce(&mut self, state: State) {
        let current = self.members.values().filter(|member| member.current);
        for owner in current.map(|member| member.owner.clone()).collect::<Vec<_>>() {
            self.announce_to(&owner, state);
        }
        self.give_verdict();
    }

    fn announce_to(&mut self, owner: &Owner, state: State) {
        let mut standing = owner.standing();
        if standing.listening && standing.reported.replace(state) != Some(state) {
            self.emit(owner.id().session_token(), News::State(state));
        }
    }
}
