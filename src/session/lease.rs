//! Leases: for how long a lock's node is certain to exist.
//!
//! A follower that is cut off from its leader answers pings and reads while the leader expires the
//! session, so only an answered write confirms a node. It does so for 2T/3 from when it was sent.
//!
//! The leader counts T from the last activity that a follower *reported*, and followers report
//! every half tick, which is at most T/4. So all that a write shows the leader to know is the
//! handshake, and requests that were *answered* T/4 before it was sent: one that was merely sent may
//! have been held up. A lease therefore also ends T after the last of those was sent.

use super::ledger::Stage;
use super::{Failure, Machine, Time, Token};
use crate::proto::{Code, Path, Request};
use std::collections::{BTreeSet, VecDeque};

/// A server drops a connection whose request is too large, so nodes are confirmed in batches.
const CHECK_BATCH_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(super) struct Leases {
    nodes: BTreeSet<Token>,
    pub renew_at: Option<Time>,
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

    pub fn remove(&mut self, token: Token) {
        if self.nodes.remove(&token) && self.nodes.is_empty() {
            self.renew_at = None;
        }
    }
}

impl Machine {
    /// A request that was sent at `sent` has been answered. A sample of them is enough.
    pub(super) fn note_answer(&mut self, sent: Time) {
        let is_news = |(_, answered): &(Time, Time)| self.now - *answered >= self.link.timeout / 24;
        if self.is_serving() && self.leases.unreported.back().is_none_or(is_news) {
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
        let entry = self.ledger.entries.get(&token)?;
        let valid = self.is_ready() && !entry.discarded && !entry.given_up && self.now < entry.lease;
        valid.then_some(entry.lease)
    }

    /// The lease that a write which is about to be sent earns if it succeeds.
    pub(super) fn lease_on_offer(&mut self) -> Time {
        self.age_answers();
        (self.now + self.link.timeout * 2 / 3).min(self.leases.reported + self.link.timeout)
    }

    /// Keeps a new node's lease up from now on. One that was found after a lost reply has none yet.
    pub(super) fn start_lease(&mut self, token: Token) {
        self.leases.nodes.insert(token);
        match self.ledger.entries.get(&token).map(|entry| entry.lease) {
            Some(end) if end > self.now => self.schedule_renewal(end),
            _ => self.leases.renew_at = Some(self.now),
        }
    }

    fn schedule_renewal(&mut self, lease_end: Time) {
        let timeout = self.link.timeout;
        let due = self.now + (lease_end - self.now).saturating_sub(timeout / 3).max(timeout / 24);
        self.leases.renew_at = Time::earliest([self.leases.renew_at, Some(due)]);
    }

    pub(super) fn void_leases(&mut self) {
        self.leases.renew_at = None;
        self.ledger.entries.values_mut().for_each(|entry| entry.lease = Time::default());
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
        let end = self.lease_on_offer();
        self.send(&Request::Multi(&checks), move |machine, outcome| match outcome.map(|reply| reply.failed_step()) {
            Ok(None) => {
                for token in tokens {
                    machine.ledger.edit(token, |entry| entry.lease = entry.lease.max(end));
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
