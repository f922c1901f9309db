//! Nodes that are gone while their owner may still believe in them.

use super::entry::{Intent, Restoration, Role, Stage};
use super::lease::Turn;
use super::orphan_scan::OrphanScan;
use super::removal::Removal;
use crate::proto::Path;
use crate::session::owners::standing::{Ban, Condition, Loss};
use crate::session::{EventKind, Machine, OwnerId, Time, Token, Topic};
use log::warn;

impl Machine {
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
        let Some(entry) = self.ledger.entries.get(&token).filter(|entry| !entry.is_discarded()) else { return };
        let (path, mut standing) = (entry.path.clone(), entry.owner.standing());
        if !entry.role.is_internal() {
            standing.bans.insert(path.clone(), Ban::Lost);
        }
        if !entry.is_kept() || entry.role == Role::Receipt {
            return;
        }
        if entry.role.may_be_lock() {
            standing.lose(Loss { path: path.clone(), prefix: entry.prefix.clone(), why: why.to_owned() }, self.now);
            self.ledger.lapse_at.get_or_insert(self.now + self.link.timeout);
        } else if matches!(entry.lease.turn, Turn::Holding { is_lock: true, .. }) {
            standing.lost_locks.insert(path.clone());
        }
        let is_told = standing.listening || entry.role.may_be_lock();
        drop(standing);
        self.notify(Topic::Token(token.owner.session_token()));
        warn!("lost the ephemeral node {path}: {why}");
        if is_told {
            self.emit(token.owner.session_token(), EventKind::Lost(path));
        }
    }

    /// A program takes the nodes of an expired object for gone. So those that came back go too, unless
    /// the object goes on within a session timeout.
    pub(super) fn lapse_nodes_of_expired_owners(&mut self) {
        if self.ledger.lapse_at.take_if(|at| *at <= self.now).is_none() {
            return;
        }
        for token in self.ledger.tokens() {
            let entry =
                self.ledger.entries.get(&token).filter(|entry| entry.role.may_be_lock() && !entry.is_discarded());
            let Some(Condition::Expired(_, since)) = entry.map(|entry| entry.owner.standing().condition) else {
                continue;
            };
            match since + self.link.timeout {
                due if due <= self.now => self.abandon(token, "its object has been expired for a session timeout"),
                due => self.ledger.lapse_at = Time::earliest([self.ledger.lapse_at, Some(due)]),
            }
        }
    }

    /// Whether the server's word on an expiry is worth waiting for, however long no server is heard. It may
    /// still have the session, and with it a program's place in a queue, which no other session can have back.
    /// But a recipe's holder must be told in time that it holds no more.
    pub(in crate::session) fn is_worth_resuming(&self) -> bool {
        let entries = || self.ledger.entries.values().filter(|entry| entry.is_kept());
        entries().any(|entry| entry.role == Role::Claim) && entries().all(|entry| entry.lease.turn == Turn::Waiting)
    }

    /// This session has created a node where the ledger had another, which therefore was gone.
    pub(super) fn supersede(&mut self, earlier: Token) {
        let was_deleted = |stage| matches!(stage, Stage::Live { .. } | Stage::ReportedGone { .. });
        match self.ledger.entries.get(&earlier) {
            // As when its watch reports the deletion first.
            Some(entry) if entry.role.is_restored() && was_deleted(entry.stage) => drop(self.strike(earlier)),
            _ => self.lose(earlier, "it was deleted, and created again by another call"),
        }
    }

    /// The program wants the node of `owner` at `path` deleted, so it must not come back after an expiry.
    pub fn give_up(&mut self, owner: OwnerId, path: &Path) {
        let Some(token) = self.node_of(owner, path) else { return };
        let entry = &self.ledger.entries[&token];
        if entry.is_restoring() {
            entry.owner.standing().bans.insert(path.clone(), Ban::Lost);
            return self.discard(token);
        }
        self.ledger.edit(token, |entry| entry.intent = Intent::Delete);
        self.unsubscribe_quietly(token);
    }

    /// Decides the fate of each node of the session that has just ended.
    pub(in crate::session) fn expire_nodes(&mut self, why: &str) {
        (self.ledger.is_stuck, self.ledger.orphan_scan) = (false, OrphanScan::default());
        let mut named = Vec::new();
        for token in self.ledger.tokens() {
            self.unsubscribe(token);
            let Some(entry) = self.ledger.entries.get(&token) else { continue };
            named.extend(entry.is_named_by_program().then(|| entry.path.clone()));
            match entry.stage {
                Stage::Lingering => {}
                // Its caller has not been told that it exists, and will create it again.
                Stage::Creating | Stage::InDoubt => drop(self.strike(token)),
                _ if entry.role.is_restored() && entry.is_kept() => {
                    self.ledger.advance(token, Stage::Restoring(Restoration::Missing));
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
        if self.ledger.at(&path).is_none() {
            let token = self.ledger.insert_unwanted(&path, Stage::Lingering);
            self.ledger.place(token, path);
        }
    }

    /// In a forked child: the nodes are the parent's.
    pub(in crate::session) fn ban_inherited_nodes(&mut self) {
        for entry in std::mem::take(&mut self.ledger).entries.values() {
            let ban =
                if matches!(entry.role, Role::Presence | Role::Member) { Ban::Inherited } else { Ban::InheritedLock };
            entry.owner.standing().bans.insert(entry.path.clone(), ban);
        }
    }
}
