//! Keeping leases up, and watching the nodes of holds that last.

use super::Ephemerals;
use super::entry::{Lease, Stage, Stake, Turn};
use crate::proto::{Code, Path, Request};
use crate::session::{Failure, Token};
use std::time::Duration;

/// A server drops a connection whose request is too large, so nodes are confirmed in batches.
const CHECK_BATCH_BYTES: usize = 128 << 10;

/// A hold that lasts so long watches its own node. A shorter one pays nothing for that.
const LASTING: Duration = Duration::from_millis(100);

impl Ephemerals<'_> {
    /// This [`Role::Place`](super::Role::Place) is a lock's, and has its turn: from now on, losing it bars its owner's writes.
    pub fn mark_holding(&mut self, token: Token) {
        self.begin_turn(token, Stake::Lock);
    }

    /// The same for a place whose loss bars nothing, such as a leader's.
    pub fn mark_admitted(&mut self, token: Token) {
        self.begin_turn(token, Stake::Admission);
    }

    fn begin_turn(&mut self, token: Token, stake: Stake) {
        let since = self.context.now();
        self.state.ledger.edit(token, |entry| entry.lease.turn = Turn::Holding { since, stake });
        self.state.leases.watch_by(since + LASTING);
    }

    pub(super) fn watch_lasting_holds(&mut self) {
        let now = self.context.now();
        if !self.state.leases.take_due_watch(now) {
            return;
        }
        for token in Vec::from_iter(self.state.leases.nodes()) {
            let entry = self.state.ledger.get(token).filter(|entry| entry.is_kept());
            match entry.map(|entry| entry.lease.turn) {
                Some(Turn::Holding { since, .. }) if since + LASTING > now => {
                    self.state.leases.watch_by(since + LASTING)
                }
                Some(Turn::Holding { .. }) if !self.watches.is_subscribed(token) => self.follow(token, None),
                _ => {}
            }
        }
    }

    /// Keeps a new node's lease up from now on. One that was found after a lost reply has none yet.
    pub(super) fn start_lease(&mut self, token: Token) {
        self.state.leases.insert(token);
        match self.state.ledger.running_lease(token, self.context.now()) {
            Some(lease) if lease.connection == self.context.counts().connections => {
                self.state.leases.schedule_renewal(lease.end, self.context)
            }
            _ => self.state.leases.renew_at(self.context.now()),
        }
    }

    pub(super) fn resume_leases(&mut self) {
        self.state.leases.renew_at(self.context.now());
        self.renew_leases();
    }

    pub(super) fn renew_leases(&mut self) {
        if !self.state.leases.take_due_renewal(self.context.now()) || !self.context.is_serving_writes() {
            return;
        }
        let live = |token| {
            let entry = self.state.ledger.get(token).filter(|entry| matches!(entry.stage, Stage::Live { .. }))?;
            Some((token, entry.path.clone()))
        };
        let nodes: Vec<_> = self.state.leases.nodes().filter_map(live).collect();
        for batch in nodes.chunks(Request::steps_fitting(checks(&nodes), CHECK_BATCH_BYTES)) {
            self.confirm(batch);
        }
    }

    fn confirm(&mut self, batch: &[(Token, Path)]) {
        let checks: Vec<_> = checks(batch).collect();
        let tokens: Vec<_> = batch.iter().map(|(token, _)| *token).collect();
        let Lease { end, connection, .. } = self.state.leases.on_offer(self.context);
        self.send(&Request::Multi(&checks), move |nodes, outcome| match outcome.map(|reply| reply.failed_step()) {
            Ok(None) => {
                for token in tokens {
                    nodes.state.ledger.edit(token, |entry| {
                        entry.lease = Lease { end: entry.lease.end.max(end), connection, ..entry.lease }
                    });
                }
                nodes.state.leases.schedule_renewal(end, nodes.context);
            }
            Ok(Some((index, code))) => {
                if let Some(&token) = tokens.get(index) {
                    nodes.state.is_stuck |= code != Code::NONODE;
                    nodes.lose(token, &format!("a check of it failed: {}", code.text()));
                }
                nodes.state.leases.renew_at(nodes.context.now());
            }
            Err(Failure::Refused(_)) => nodes.state.leases.schedule_renewal(nodes.context.now(), nodes.context),
            Err(_) => {}
        });
    }
}

fn checks(nodes: &[(Token, Path)]) -> impl Iterator<Item = Request<'_>> {
    nodes.iter().map(|(_, path)| Request::Check { path, version: -1 })
}
