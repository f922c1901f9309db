//! The owners that share a session: their coming and going, and telling them of its state.

use crate::session::{EventKind, Machine, Owner, OwnerId, State, Topic};
use std::sync::Arc;

pub(in crate::session) struct Member {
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
            self.announce_to(owner.id());
        }
    }

    /// The owner's calls go elsewhere from now on. Returns whether it still has something here.
    pub fn demote(&mut self, owner: OwnerId) -> bool {
        self.members.entry(owner).and_modify(|member| member.current = false);
        !self.ledger.tokens_of(owner).is_empty()
            || !self.watches.tokens_of(owner).is_empty()
            || !self.trees.tokens_of(owner).is_empty()
    }

    /// Ends an owner's membership and watches, and has its nodes removed.
    pub(in crate::session) fn dismiss(&mut self, owner: OwnerId) {
        self.members.remove(&owner);
        self.notify(Topic::Token(owner.session_token()));
        self.verdict_wanted.retain(|token| token.owner != owner);
        self.ledger.tokens_of(owner).into_iter().for_each(|token| self.discard(token));
        for token in [self.watches.tokens_of(owner), self.trees.tokens_of(owner)].concat() {
            self.unsubscribe(token);
        }
    }

    /// The owners that are members.
    pub fn member_ids(&self) -> impl ExactSizeIterator<Item = OwnerId> {
        self.members.keys().copied()
    }

    /// The state as `owner` sees it. While one of its nodes may yet be lost, it is not connected.
    pub fn state_of(&self, owner: &Owner) -> State {
        match self.state() {
            _ if owner.expired_since().is_some() => State::Expired,
            State::Connected if self.awaits_verdict(owner.id()) => State::Connecting,
            state => state,
        }
    }

    /// Whether a node of `owner` may yet turn out to be lost.
    pub fn awaits_verdict(&self, owner: OwnerId) -> bool {
        self.ledger.awaiting_verdict(owner).is_some()
    }

    /// Tells each member of its state, if that has changed.
    pub(in crate::session) fn announce(&mut self) {
        self.member_ids().collect::<Vec<_>>().into_iter().for_each(|owner| self.announce_to(owner));
        self.give_verdict();
    }

    /// Tells each member that the session has expired.
    pub(in crate::session) fn announce_expiry(&mut self) {
        for owner in
            self.members.values().filter(|member| member.current).map(|member| member.owner.clone()).collect::<Vec<_>>()
        {
            owner.standing().forget_expiry();
            self.report_state(&owner, State::Expired);
        }
    }

    /// Tells one member of its state, if that has changed.
    pub fn announce_to(&mut self, owner: OwnerId) {
        let Some(owner) = self.members.get(&owner).filter(|member| member.current).map(|member| member.owner.clone())
        else {
            return;
        };
        self.report_state(&owner, self.state_of(&owner));
    }

    fn report_state(&mut self, owner: &Owner, state: State) {
        let mut standing = owner.standing();
        let was_expired = standing.reported == Some(State::Expired);
        // The recovery from an expiry is not an outage of its own.
        if standing.reported == Some(state) || (was_expired && state == State::Connecting) {
            return;
        }
        standing.reported = Some(state);
        self.notify(Topic::Token(owner.id().session_token()));
        // An expiry also decides what watch callbacks hear, so it is told without a session callback too.
        if standing.listening || was_expired || state == State::Expired {
            self.emit(owner.id().session_token(), EventKind::State(state));
        }
    }
}
