//! The owners that share a session: their coming and going, and what they are told.

use super::{Owner, OwnerId, Token};
use crate::proto::Code;
use crate::session::waiters::Waiters;
use crate::session::{Event, EventKind, State, Topic};
use std::collections::BTreeMap;
use std::sync::Arc;

struct Member {
    owner: Arc<Owner>,
    /// False once the owner's calls go to another session.
    current: bool,
}

#[derive(Default)]
pub(in crate::session) struct Members {
    by_id: BTreeMap<OwnerId, Member>,
    /// Callbacks that want to know whether the credentials are accepted.
    verdict_wanted: Vec<Token>,
    events: Vec<Event>,
}

/// The session's `state` as `owner` sees it. While one of its nodes may yet be lost, it is not connected.
pub(in crate::session) fn state_for(owner: &Owner, state: State, awaits_verdict: bool) -> State {
    match state {
        _ if owner.expired_since().is_some() => State::Expired,
        State::Connected if awaits_verdict => State::Connecting,
        state => state,
    }
}

impl Members {
    pub fn admit(&mut self, owner: &Arc<Owner>) {
        self.by_id.insert(owner.id(), Member { owner: owner.clone(), current: true });
    }

    pub fn demote(&mut self, owner: OwnerId) {
        self.by_id.entry(owner).and_modify(|member| member.current = false);
    }

    pub fn remove(&mut self, owner: OwnerId) {
        self.by_id.remove(&owner);
        self.verdict_wanted.retain(|token| token.owner != owner);
    }

    pub fn contains(&self, owner: OwnerId) -> bool {
        self.by_id.contains_key(&owner)
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = OwnerId> {
        self.by_id.keys().copied()
    }

    pub fn emit(&mut self, token: Token, kind: EventKind) {
        self.events.push(Event { token, kind });
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// Drops what they are yet to be told.
    pub fn drop_events(&mut self) {
        self.events.clear();
        self.verdict_wanted.clear();
    }

    /// Tells one member of [its state](state_for), if that has changed.
    pub fn announce(&mut self, owner: OwnerId, state: State, awaits_verdict: bool, waiters: &Waiters) {
        if let Some(member) = self.by_id.get(&owner).filter(|member| member.current) {
            self.events.extend(member.report(state_for(&member.owner, state, awaits_verdict), waiters));
        }
    }

    pub fn announce_expiry(&mut self, waiters: &Waiters) {
        for member in self.by_id.values().filter(|member| member.current) {
            member.owner.standing().forget_expiry();
            self.events.extend(member.report(State::Expired, waiters));
        }
    }

    pub fn request_verdict(&mut self, token: Token, state: State) {
        self.verdict_wanted.push(token);
        self.give_verdict(state);
    }

    /// Tells those who have asked whether the credentials are accepted, if the session's `state` shows that.
    pub fn give_verdict(&mut self, state: State) {
        let code = match state {
            State::Connected | State::ReadOnly => Code::OK,
            State::AuthFailed => Code::AUTHFAILED,
            State::Connecting | State::Expired => return,
        };
        for token in std::mem::take(&mut self.verdict_wanted) {
            self.emit(token, EventKind::Verdict(code));
        }
    }
}

impl Member {
    fn report(&self, state: State, waiters: &Waiters) -> Option<Event> {
        let (mut standing, token) = (self.owner.standing(), self.owner.id().session_token());
        let was_expired = standing.reported == Some(State::Expired);
        // The recovery from an expiry is not an outage of its own.
        if standing.reported == Some(state) || (was_expired && state == State::Connecting) {
            return None;
        }
        standing.reported = Some(state);
        waiters.wake(Topic::Token(token));
        // An expiry also decides what watch callbacks hear, so it is told without a session callback too.
        let is_told = standing.listening || was_expired || state == State::Expired;
        is_told.then_some(Event { token, kind: EventKind::State(state) })
    }
}
