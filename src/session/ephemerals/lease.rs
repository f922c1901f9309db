//! Leases: for how long a lock's node is certain to exist.
//!
//! A follower that is cut off from its leader answers pings and reads while the leader expires the
//! session, so only an answered write confirms a node. It does so for 2T/3 from when it was sent.
//!
//! The leader counts T from the last activity that a follower *reported*, and followers report
//! every half tick, which is at most T/4. So all that a write shows the leader to know is the
//! handshake, and requests that were *answered* T/4 before it was sent: one that was merely sent may
//! have been held up. A lease therefore also ends T after the last of those was sent.

use super::entry::Stage;
use crate::proto::{Code, Path, Request};
use crate::session::{Failure, Machine, Time, Token};
use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

/// A server drops a connection whose request is too large, so nodes are confirmed in batches.
const CHECK_BATCH_BYTES: usize = 128 << 10;

/// A hold that lasts so long watches its own node. A shorter one pays nothing for that.
const LASTING: Duration = Duration::from_millis(100);

/// What a [`Role::Place`](super::Role::Place) may rely on.
#[derive(Clone, Copy, Default)]
pub(super) struct Lease {
    /// Until when no server can have expired the session.
    end: Time,
    /// The connection on which it was earned. Over an outage, somebody may have deleted the node unseen.
    connection: u64,
    pub turn: Turn,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Turn {
    #[default]
    Waiting,
    /// If it is a lock's, its loss bars the owner's writes.
    Holding { since: Time, is_lock: bool },
}

#[derive(Default)]
pub(in crate::session) struct Leases {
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

    pub(super) fn remove(&mut self, token: Token) {
        if self.nodes.remove(&token) && self.nodes.is_empty() {
            (self.renew_at, self.watch_at) = (None, None);
        }
    }

    pub(super) fn due_at(&self) -> Option<Time> {
        Time::earliest([self.renew_at, self.watch_at])
    }
}

impl Machine {
    /// A request that was sent at `sent` has been answered. A sample of them is enough.
    pub(in crate::session) fn note_answer(&mut self, sent: Time) {
        let is_spaced_out = |(_, answered): &(Time, Time)| self.now - *answered >= self.link.timeout / 24;
        if self.is_serving() && self.leases.unreported.back().is_none_or(is_spaced_out) {
            self.leases.unreported.push_back((sent, self.now));
            self.age_answers();
        }
    }

    fn age_answers(&mut self) {
        while let Some(&(sent, answered)) = self.leases.unreported.front()
            && self.now - answered >= self.link.timeout / 4
        {
            self.leases.reported = self.leases.reported.max(sent);
            self.leases.unreported.pop_front();
        }
    }

    /// Whether this [`Role::Place`](super::Role::Place) is certain to exist now.
    pub fn has_lease(&self, token: Token) -> bool {
        self.lease_end(token).is_some()
    }

    /// When its lease ends unless it is renewed; none if it has no valid one.
    pub fn lease_end(&self, token: Token) -> Option<Time> {
        let lease = self.running_lease(token)?;
        (self.is_ready() && lease.connection == self.link.connections).then_some(lease.end)
    }

    /// Whether no expiry can have taken the node by now, and no deletion has been seen. It needs no connection.
    pub fn lease_covers(&self, token: Token) -> bool {
        self.running_lease(token).is_some()
    }

    fn running_lease(&self, token: Token) -> Option<Lease> {
        let entry = self.ledger.entries.get(&token).filter(|entry| entry.is_kept())?;
        Some(entry.lease).filter(|lease| self.now < lease.end)
    }

    /// This [`Role::Place`](super::Role::Place) is a lock's, and has its turn: from now on, losing it bars its owner's writes.
    pub fn mark_holding(&mut self, token: Token) {
        self.begin_turn(token, true);
    }

    /// The same for a place whose loss bars nothing, such as a leader's.
    pub fn mark_admitted(&mut self, token: Token) {
        self.begin_turn(token, false);
    }

    fn begin_turn(&mut self, token: Token, is_lock: bool) {
        let since = self.now;
        self.ledger.edit(token, |entry| entry.lease.turn = Turn::Holding { since, is_lock });
        self.leases.watch_at.get_or_insert(since + LASTING);
    }

    pub(super) fn watch_lasting_holds(&mut self) {
        let now = self.now;
        if self.leases.watch_at.take_if(|at| *at <= now).is_none() {
            return;
        }
        for token in self.leases.nodes.clone() {
            let entry = self.ledger.entries.get(&token).filter(|entry| entry.is_kept());
            match entry.map(|entry| entry.lease.turn) {
                Some(Turn::Holding { since, .. }) if since + LASTING > now => {
                    self.leases.watch_at = Time::earliest([self.leases.watch_at, Some(since + LASTING)]);
                }
                Some(Turn::Holding { .. }) if !self.is_subscribed(token) => self.follow(token, None),
                _ => {}
            }
        }
    }

    /// The lease that a write which is about to be sent earns if it succeeds.
    pub(super) fn lease_on_offer(&mut self) -> Lease {
        self.age_answers();
        let end = (self.now + self.link.timeout * 2 / 3).min(self.leases.reported + self.link.timeout);
        Lease { end, connection: self.link.connections, turn: Turn::Waiting }
    }

    /// Keeps a new node's lease up from now on. One that was found after a lost reply has none yet.
    pub(super) fn start_lease(&mut self, token: Token) {
        self.leases.nodes.insert(token);
        match self.running_lease(token) {
            Some(lease) if lease.connection == self.link.connections => self.schedule_renewal(lease.end),
            _ => self.leases.renew_at = Some(self.now),
        }
    }

    fn schedule_renewal(&mut self, lease_end: Time) {
        let timeout = self.link.timeout;
        let due = self.now + (lease_end - self.now).saturating_sub(timeout / 3).max(timeout / 24);
        self.leases.renew_at = Time::earliest([self.leases.renew_at, Some(due)]);
    }

    pub(super) fn resume_leases(&mut self) {
        self.leases.renew_at = Some(self.now);
        self.renew_leases();
    }

    pub(super) fn renew_leases(&mut self) {
        let now = self.now;
        if self.leases.renew_at.take_if(|at| *at <= now).is_none() || !self.is_serving() || self.link.read_only {
            return;
        }
        let live = |token: &Token| {
            let entry = self.ledger.entries.get(token).filter(|entry| matches!(entry.stage, Stage::Live { .. }))?;
            Some((*token, entry.path.clone()))
        };
        let nodes: Vec<_> = self.leases.nodes.iter().filter_map(live).collect();
        for batch in nodes.chunks(Request::steps_fitting(checks(&nodes), CHECK_BATCH_BYTES)) {
            self.confirm(batch);
        }
    }

    fn confirm(&mut self, batch: &[(Token, Path)]) {
        let checks: Vec<_> = checks(batch).collect();
        let tokens: Vec<_> = batch.iter().map(|(token, _)| *token).collect();
        let Lease { end, connection, .. } = self.lease_on_offer();
        self.send(&Request::Multi(&checks), move |machine, outcome| match outcome.map(|reply| reply.failed_step()) {
            Ok(None) => {
                for token in tokens {
                    machine.ledger.edit(token, |entry| {
                        entry.lease = Lease { end: entry.lease.end.max(end), connection, ..entry.lease }
                    });
                }
                machine.schedule_renewal(end);
            }
            Ok(Some((index, code))) => {
                if let Some(&token) = tokens.get(index) {
                    machine.ledger.is_stuck |= code != Code::NONODE;
                    machine.lose(token, &format!("a check of it failed: {}", code.text()));
                }
                machine.leases.renew_at = Some(machine.now);
            }
            Err(Failure::Refused(_)) => machine.schedule_renewal(machine.now),
            Err(_) => {}
        });
    }
}

fn checks(nodes: &[(Token, Path)]) -> impl Iterator<Item = Request<'_>> {
    nodes.iter().map(|(_, path)| Request::Check { path, version: -1 })
}
