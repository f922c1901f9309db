//! Leases: for how long a lock's node is certain to exist.
//!
//! A follower that is cut off from its leader answers pings and reads while the leader expires the
//! session, so only an answered write confirms a node. It does so for 2T/3 from when it was sent.
//!
//! The leader counts T from the last activity that a follower *reported*, and followers report
//! every half tick, which is at most T/4. So all that a write shows the leader to know is the
//! handshake, and requests that were *answered* T/4 before it was sent: one that was merely sent may
//! have been held up. A lease therefore also ends T after the last of those was sent.

use super::entry::{Lease, Turn};
use crate::session::{Connection, Time, Token};
use std::collections::{BTreeSet, VecDeque};

#[derive(Default)]
pub(super) struct Leases {
    nodes: BTreeSet<Token>,
    renew_at: Option<Time>,
    /// When the next hold will have lasted.
    watch_at: Option<Time>,
    /// If a write that is sent now succeeds, the leader has heard of this session since then.
    reported: Time,
    /// When some requests of the last T/4 were sent, and when they were answered.
    unreported: VecDeque<(Time, Time)>,
}

impl Leases {
    /// A handshake reaches the leader itself.
    pub fn note_handshake(&mut self, began: Time) {
        self.reported = began;
        self.unreported.clear();
    }

    /// No renewal can be sent until there is a connection again.
    pub fn suspend(&mut self) {
        self.renew_at = None;
    }

    pub fn remove(&mut self, token: Token) {
        if self.nodes.remove(&token) && self.nodes.is_empty() {
            (self.renew_at, self.watch_at) = (None, None);
        }
    }

    pub fn due_at(&self) -> Option<Time> {
        Time::earliest([self.renew_at, self.watch_at])
    }

    pub fn insert(&mut self, token: Token) {
        self.nodes.insert(token);
    }

    pub fn nodes(&self) -> impl Iterator<Item = Token> {
        self.nodes.iter().copied()
    }

    /// A request that was sent at `sent` has been answered. A sample of them is enough.
    pub fn note_answer(&mut self, sent: Time, connection: &Connection) {
        let is_spaced_out = |(_, answered): &(Time, Time)| connection.now() - *answered >= connection.timeout() / 24;
        if connection.is_serving() && self.unreported.back().is_none_or(is_spaced_out) {
            self.unreported.push_back((sent, connection.now()));
            self.age_answers(connection);
        }
    }

    fn age_answers(&mut self, connection: &Connection) {
        while let Some(&(sent, answered)) = self.unreported.front()
            && connection.now() - answered >= connection.timeout() / 4
        {
            self.reported = self.reported.max(sent);
            self.unreported.pop_front();
        }
    }

    /// The lease that a write which is about to be sent earns if it succeeds.
    pub fn on_offer(&mut self, connection: &Connection) -> Lease {
        self.age_answers(connection);
        let end = (connection.now() + connection.timeout() * 2 / 3).min(self.reported + connection.timeout());
        Lease { end, connection: connection.counts().connections, turn: Turn::Waiting }
    }

    pub fn schedule_renewal(&mut self, lease_end: Time, connection: &Connection) {
        let (now, timeout) = (connection.now(), connection.timeout());
        let due = now + (lease_end - now).saturating_sub(timeout / 3).max(timeout / 24);
        self.renew_at = Time::earliest([self.renew_at, Some(due)]);
    }

    pub fn renew_at(&mut self, time: Time) {
        self.renew_at = Some(time);
    }

    pub fn take_due_renewal(&mut self, now: Time) -> bool {
        self.renew_at.take_if(|at| *at <= now).is_some()
    }

    /// A hold will have lasted at `time`.
    pub fn watch_by(&mut self, time: Time) {
        self.watch_at = Time::earliest([self.watch_at, Some(time)]);
    }

    pub fn take_due_watch(&mut self, now: Time) -> bool {
        self.watch_at.take_if(|at| *at <= now).is_some()
    }
}
