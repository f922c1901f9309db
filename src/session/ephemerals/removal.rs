//! Removing the nodes that nobody wants any more, and telling how that went.

use super::entry::{Entry, Intent, Occupant, Restoration, Role, Stage};
use super::lease::Turn;
use crate::proto::{Code, Op, Request, Result, Stat};
use crate::session::{Handle, Machine, OwnerId, Token, Topic};
use log::warn;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

/// What the removal of a node has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// The delete found the node.
    Deleted,
    /// It had gone before.
    WasGone,
    /// A reply was lost, or the session expired meanwhile.
    Unknown,
}

/// Where the result of a removal is left, or the code with which the server refused it.
pub(super) type Receipt = Arc<Mutex<std::result::Result<Removal, Code>>>;

impl Intent {
    pub(super) fn report(&self, result: std::result::Result<Removal, Code>) {
        if let Self::Discard(Some(receipt)) = self {
            *receipt.lock() = result;
        }
    }
}

impl Machine {
    /// Has a node removed from the server, now or after the next reconnect.
    pub fn discard(&mut self, token: Token) {
        self.discard_for(token, None);
    }

    fn discard_for(&mut self, token: Token, receipt: Option<Receipt>) {
        let Some(entry) = self.ledger.entries.get_mut(&token) else { return };
        let awaited_verdict = entry.awaits_verdict();
        if receipt.is_some() || !entry.is_discarded() {
            entry.intent = Intent::Discard(receipt);
        }
        self.leases.remove(token);
        self.unsubscribe_quietly(token);
        self.attend(token);
        if awaited_verdict {
            self.announce_to(token.owner);
        }
    }

    /// Takes the next step towards the end of a discarded node.
    pub(super) fn attend_discarded(&mut self, token: Token, can_send: bool) {
        use Restoration::{Cleared, Displaced, Missing};
        let Some(entry @ Entry { path, role, stage, .. }) = self.ledger.entries.get(&token) else { return };
        let (path, role) = (path.clone(), *role);
        match *stage {
            Stage::Restoring(Missing | Cleared | Displaced(Occupant::FormerSession)) if entry.is_named_by_program() => {
                self.ledger.advance(token, Stage::Lingering);
                self.attend(token);
            }
            Stage::Restoring(Missing | Cleared | Displaced(_)) => drop(self.strike(token)),
            _ if !can_send => {}
            Stage::Lingering if !self.is_subscribed(token) => self.inspect(token, &path, Self::await_former_node),
            Stage::Lingering | Stage::Creating | Stage::Restoring(Restoration::Creating) => {}
            // Nobody else can have made a node with a unique name.
            _ if matches!(role, Role::Place | Role::Receipt) => self.remove(token, &path),
            _ => self.inspect(token, &path, Self::remove_if_ours),
        }
    }

    /// A program that has been told of an expiry expects the path to be free, so calls on it wait for that.
    fn await_former_node(&mut self, token: Token, found: std::result::Result<Stat, Code>) {
        match found {
            Ok(stat) if self.link.former_sessions.contains(&stat.ephemeral_owner) => self.follow(token, Some(stat)),
            _ => drop(self.strike(token)),
        }
    }

    /// The protocol has no "delete if mine", so this is as close as a client can get.
    fn remove_if_ours(&mut self, token: Token, found: std::result::Result<Stat, Code>) {
        let Some(entry) = self.ledger.entries.get(&token) else { return };
        match found {
            Ok(stat) if entry.czxid() == Some(stat.czxid) => self.remove(token, &entry.path.clone()),
            found => self.finish_removal(token, Some(found.err().unwrap_or(Code::NONODE))),
        }
    }

    fn remove(&mut self, token: Token, path: &str) {
        self.reconcile_entry(token, &Request::Delete { path, version: -1 }, move |machine, answer| {
            machine.finish_removal(token, answer.err());
        });
    }

    fn finish_removal(&mut self, token: Token, refusal: Option<Code>) {
        let Some(entry) = self.strike(token) else { return };
        match refusal {
            None => entry.intent.report(Ok(Removal::Deleted)),
            // The receipt says so already, unless the reply to an earlier delete was lost.
            Some(Code::NONODE) => {}
            Some(code) => {
                warn!("cannot delete {} ({}); {STUCK}", entry.path, code.text());
                entry.intent.report(Err(code));
                return self.ledger.is_stuck = true;
            }
        }
        self.note_written([&entry.path]);
    }

    /// Whether some node is still to be removed: one of `owner`, or of anybody.
    pub fn is_cleaning_up(&self, owner: Option<OwnerId>) -> bool {
        let is_leaving = |(_, entry): (_, &Entry)| entry.is_discarded() && entry.stage != Stage::Lingering;
        match owner {
            Some(owner) => self.ledger.entries.range(owner.tokens()).any(is_leaving),
            None => self.ledger.entries.iter().any(is_leaving),
        }
    }

    /// Whether the session has a node that nobody wants and that only its end can remove.
    pub fn has_stuck_nodes(&self) -> bool {
        self.ledger.is_stuck
    }

    /// Replaces a session with such a node, once nothing is held on it. Waiters queue again, and presences come back.
    pub(super) fn shed_stuck_nodes(&mut self) {
        let is_harmed = |entry: &Entry| match entry.role {
            Role::Presence | Role::Member => false,
            Role::Place => entry.lease.turn != Turn::Waiting,
            Role::Plain | Role::Claim | Role::Marker | Role::Receipt => true,
        };
        // The pool ends a session that no object uses.
        if self.ledger.is_stuck
            && !self.members.is_empty()
            && self.pipeline.is_idle()
            && !self.ledger.entries.values().any(is_harmed)
        {
            self.renew_session();
        }
    }

    /// Takes note that the session's end has removed all its nodes.
    pub(in crate::session) fn note_all_removed(&mut self) {
        let paths: Vec<_> = self.ledger.entries.values().map(|entry| entry.path.clone()).collect();
        self.note_written(&paths);
    }
}

const STUCK: &str = "the node goes with its session, which is ended as soon as nothing else is held on it";

impl Handle {
    /// Removes one of the owner's nodes, and waits for that. If the wait fails, it goes after the outage.
    pub async fn remove(&self, node: Token) -> Result<Removal> {
        let receipt = Arc::new(Mutex::new(Ok(Removal::WasGone)));
        let gone = |machine: &mut Machine| !machine.knows_node(node);
        let path = {
            let machine = &mut *self.session.lock();
            let Some(entry) = machine.ledger.entries.get(&node) else { return Ok(Removal::WasGone) };
            let path = entry.path.clone();
            machine.discard_for(node, Some(receipt.clone()));
            if gone(machine) {
                return Ok(Removal::WasGone);
            }
            path
        };
        let waited = self.connected_and(&[Topic::Token(node)], |machine| gone(machine) || machine.is_read_only()).await;
        if !gone(&mut self.session.lock()) {
            return waited.map(|()| Removal::Unknown);
        }
        let result = *receipt.lock();
        result.map_err(|code| {
            self.refused(code, Op::Delete, Some(&path)).because(format!("the server refused to delete it; {STUCK}"))
        })
    }

    /// Waits for the owner's discarded nodes to go, but for no more than `limit`, and not in an
    /// outage: they go after it.
    pub async fn tidy(&self, limit: Duration) {
        let limit = self.session.lock().now + limit;
        let done = |machine: &mut Machine| {
            !machine.is_cleaning_up(Some(self.owner.id())) || !machine.is_linked() || machine.has_reached(limit)
        };
        self.session.until(&[Topic::AnyNode], |machine| done(machine).then_some(())).await;
    }
}
