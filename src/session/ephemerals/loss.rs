//! Nodes that are gone while their owner may still believe in them.

use super::entry::{Intent, Removal, Restoration, Role, Stage, Stake, Turn};
use super::{Ephemerals, OrphanScan};
use crate::proto::Path;
use crate::session::owners::{Ban, Loss};
use crate::session::{EventKind, OwnerId, Time, Token, Topic};
use log::warn;

impl Ephemerals<'_> {
    /// The node is gone for good.
    pub(super) fn lose(&mut self, token: Token, why: &str) {
        self.report_loss(token, why);
        self.strike(token);
        self.announce_to(token.owner);
    }

    /// The same for one that may be on the server.
    pub(super) fn abandon(&mut self, token: Token, why: &str) {
        self.report_loss(token, why);
        self.discard(token);
    }

    fn report_loss(&mut self, token: Token, why: &str) {
        let Some(entry) = self.state.ledger.get(token).filter(|entry| !entry.is_discarded()) else { return };
        let (path, mut standing) = (entry.path.clone(), entry.owner.standing());
        if !entry.role.is_internal() {
            standing.ban(path.clone(), Ban::Lost);
        }
        if !entry.is_kept() || entry.role == Role::Receipt {
            return;
        }
        if entry.role.may_be_lock() {
            standing.lose(
                Loss { path: path.clone(), prefix: entry.prefix.clone(), why: why.to_owned() },
                self.context.now(),
            );
            self.state.lapse_at.get_or_insert(self.context.now() + self.context.timeout());
        } else if matches!(entry.lease.turn, Turn::Holding { stake: Stake::Lock, .. }) {
            standing.lose_lock(path.clone());
        }
        let is_told = standing.is_listening() || entry.role.may_be_lock();
        drop(standing);
        self.context.notify(Topic::Token(token.owner.session_token()));
        warn!("lost the ephemeral node {path}: {why}");
        if is_told {
            self.context.emit(token.owner.session_token(), EventKind::Lost(path));
        }
    }

    /// A program takes the nodes of an expired object for gone. So those that came back go too, unless
    /// the object goes on within a session timeout.
    pub(super) fn lapse_nodes_of_expired_owners(&mut self) {
        if self.state.lapse_at.take_if(|at| *at <= self.context.now()).is_none() {
            return;
        }
        for token in self.state.ledger.tokens() {
            let entry = self.state.ledger.get(token).filter(|entry| entry.role.may_be_lock() && !entry.is_discarded());
            let Some(since) = entry.and_then(|entry| entry.owner.standing().expired_at()) else {
                continue;
            };
            match since + self.context.timeout() {
                due if due <= self.context.now() => {
                    self.abandon(token, "its object has been expired for a session timeout")
                }
                due => self.state.lapse_at = Time::earliest([self.state.lapse_at, Some(due)]),
            }
        }
    }

    /// This session has created a node where the ledger had another, which therefore was gone.
    pub(super) fn supersede(&mut self, earlier: Token) {
        let was_deleted = |stage| matches!(stage, Stage::Live { .. } | Stage::ReportedGone { .. });
        match self.state.ledger.get(earlier) {
            // As when its watch reports the deletion first.
            Some(entry) if entry.role.is_restored() && was_deleted(entry.stage) => drop(self.strike(earlier)),
            _ => self.lose(earlier, "it was deleted, and created again by another call"),
        }
    }

    /// The program wants the node of `owner` at `path` deleted, so it must not come back after an expiry.
    pub fn give_up(&mut self, owner: OwnerId, path: &Path) {
        let Some(token) = self.state.ledger.node_of(owner, path) else { return };
        let entry = &self.state.ledger.entries[&token];
        if entry.is_restoring() {
            entry.owner.standing().ban(path.clone(), Ban::Lost);
            return self.discard(token);
        }
        self.state.ledger.edit(token, |entry| entry.intent = Intent::Delete);
        self.watches().unsubscribe_quietly(token);
    }

    /// Decides the fate of each node of the session that has just ended.
    pub(in crate::session) fn expire(&mut self, why: &str) {
        (self.state.is_stuck, self.state.orphan_scan) = (false, OrphanScan::default());
        let mut named = Vec::new();
        for token in self.state.ledger.tokens() {
            self.watches().unsubscribe(token);
            let Some(entry) = self.state.ledger.get(token) else { continue };
            named.extend(entry.is_named_by_program().then(|| entry.path.clone()));
            match entry.stage {
                Stage::Lingering => {}
                // Its caller has not been told that it exists, and will create it again.
                Stage::Creating | Stage::InDoubt => drop(self.strike(token)),
                _ if entry.role.is_restored() && entry.is_kept() => {
                    self.state.ledger.advance(token, Stage::Restoring(Restoration::Missing));
                }
                _ => {
                    entry.intent.report(Ok(Removal::Unknown));
                    self.lose(token, why);
                }
            }
        }
        named.into_iter().for_each(|path| self.expect_former_node(path));
    }

    /// Servers that restart keep a session that its client has given up. A create that met
    /// that session's node would take it for a rival's, so calls on `path` wait until it has gone.
    fn expect_former_node(&mut self, path: Path) {
        if self.state.ledger.at(&path).is_none() {
            let token = self.state.ledger.insert_unwanted(&path, Stage::Lingering);
            self.state.ledger.place(token, path);
        }
    }
}
