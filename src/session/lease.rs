//! Leases: for how long a lock's node is certain to exist.
//!
//! A follower that is cut off from its leader answers pings and reads while the leader expires the
//! session, so only an answered write confirms a node. It does so for 2T/3 from when it was sent.
//!
//! The leader counts T from the last activity that a follower *reported*, and followers report
//! every half tick, which is at most T/4. So a write does not show that the leader knows of the
//! last T/4. If the client was silent just before that, the lease counts from the start of the silence.

use super::ledger::Stage;
use super::{Failure, Machine, Time, Token};
use crate::proto::{Code, Path, Request};
use std::collections::BTreeSet;

const CHECK_BATCH_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(super) struct Leases {
    nodes: BTreeSet<Token>,
    pub renew_at: Option<Time>,
    /// Start and end of the last two silences over T/6; no more of them fit in a window of T/4.
    silences: [Option<(Time, Time)>; 2],
}

impl Leases {
    pub fn remove(&mut self, token: Token) {
        if self.nodes.remove(&token) && self.nodes.is_empty() {
            self.renew_at = None;
        }
    }
}

impl Machine {
    /// Something is being sent.
    pub(super) fn note_activity(&mut self) {
        let previous = std::mem::replace(&mut self.link.last_sent, self.now);
        if self.now - previous > self.link.timeout / 6 {
            self.leases.silences = [self.leases.silences[1], Some((previous, self.now))];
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
        self.note_activity();
        let timeout = self.link.timeout;
        let unreported = self.leases.silences.iter().flatten().filter(|(_, end)| self.now - *end < timeout / 4);
        unreported.map(|(start, _)| *start + timeout).fold(self.now + timeout * 2 / 3, Time::min)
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
        // The next handshake reaches the leader itself.
        self.leases.silences = [None; 2];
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
        let longest = nodes.iter().map(|(_, path)| path.len()).max().unwrap_or(0);
        for batch in nodes.chunks((CHECK_BATCH_BYTES / (longest + 17)).max(1)) {
            self.confirm(batch);
        }
    }

    fn confirm(&mut self, batch: &[(Token, Path)]) {
        let checks: Vec<_> = batch.iter().map(|(_, path)| Request::Check { path, version: -1 }).collect();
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
