//! Removing the nodes that nobody wants any more, and telling how that went.

use super::Ephemerals;
use super::entry::{Entry, Intent, Occupant, Receipt, Removal, Restoration, Role, Stage, Turn};
use crate::proto::{Code, Path, Request, Stat};
use crate::session::Token;
use log::warn;

impl Ephemerals<'_> {
    /// Has a node removed from the server, now or after the next reconnect.
    pub fn discard(&mut self, token: Token) {
        self.discard_for(token, None);
    }

    /// The same, and leaves the result in `receipt`. Gives the node's path, unless it has gone already.
    pub(in crate::session) fn discard_with_receipt(&mut self, token: Token, receipt: Receipt) -> Option<Path> {
        let path = self.state.ledger.get(token)?.path.clone();
        self.discard_for(token, Some(receipt));
        self.state.ledger.contains(token).then_some(path)
    }

    fn discard_for(&mut self, token: Token, receipt: Option<Receipt>) {
        let Some(entry) = self.state.ledger.entries.get_mut(&token) else { return };
        let awaited_verdict = entry.awaits_verdict();
        if receipt.is_some() || !entry.is_discarded() {
            entry.intent = Intent::Discard(receipt);
        }
        self.state.leases.remove(token);
        self.watches().unsubscribe_quietly(token);
        self.attend(token);
        if awaited_verdict {
            self.announce_to(token.owner);
        }
    }

    /// Takes an entry out of the ledger, leaving the server as it is.
    pub(super) fn strike(&mut self, token: Token) -> Option<Entry> {
        let entry = self.state.ledger.remove(token)?;
        self.state.leases.remove(token);
        self.watches().unsubscribe(token);
        Some(entry)
    }

    /// Takes the next step towards the end of a discarded node.
    pub(super) fn attend_discarded(&mut self, token: Token, can_send: bool) {
        use Restoration::{Cleared, Displaced, Missing};
        let Some(entry @ Entry { path, role, stage, .. }) = self.state.ledger.get(token) else { return };
        let (path, role) = (path.clone(), *role);
        match *stage {
            Stage::Restoring(Missing | Cleared | Displaced(Occupant::FormerSession)) if entry.is_named_by_program() => {
                self.state.ledger.advance(token, Stage::Lingering);
                self.attend(token);
            }
            Stage::Restoring(Missing | Cleared | Displaced(_)) => drop(self.strike(token)),
            _ if !can_send => {}
            Stage::Lingering if !self.watches.is_subscribed(token) => {
                self.inspect(token, &path, move |nodes, found| nodes.await_former_node(token, found))
            }
            Stage::Lingering | Stage::Creating | Stage::Restoring(Restoration::Creating) => {}
            // Nobody else can have made a node with a unique name.
            _ if matches!(role, Role::Place | Role::Receipt) => self.remove(token, &path),
            _ => self.inspect(token, &path, move |nodes, found| nodes.remove_if_ours(token, found)),
        }
    }

    /// A program that has been told of an expiry expects the path to be free, so calls on it wait for that.
    fn await_former_node(&mut self, token: Token, found: Result<Stat, Code>) {
        match found {
            Ok(stat) if self.context.is_former_session(stat.ephemeral_owner) => self.follow(token, Some(stat)),
            _ => drop(self.strike(token)),
        }
    }

    /// The protocol has no "delete if mine", so this is as close as a client can get.
    fn remove_if_ours(&mut self, token: Token, found: Result<Stat, Code>) {
        let Some(entry) = self.state.ledger.get(token) else { return };
        match found {
            Ok(stat) if entry.czxid() == Some(stat.czxid) => self.remove(token, &entry.path.clone()),
            found => self.finish_removal(token, Some(found.err().unwrap_or(Code::NONODE))),
        }
    }

    fn remove(&mut self, token: Token, path: &str) {
        self.reconcile_entry(token, &Request::Delete { path, version: -1 }, move |nodes, answer| {
            nodes.finish_removal(token, answer.err());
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
                return self.state.is_stuck = true;
            }
        }
        self.context.note_written([&entry.path]);
    }

    /// Replaces a session with a node that only its end can remove, once nothing is held on it. Waiters queue again,
    /// and presences come back.
    pub(super) fn shed_stuck_nodes(&mut self) {
        let is_harmed = |entry: &Entry| match entry.role {
            Role::Presence | Role::Member => false,
            Role::Place => entry.lease.turn != Turn::Waiting,
            Role::Plain | Role::Claim | Role::Marker | Role::Receipt => true,
        };
        // The pool ends a session that no object uses.
        if self.state.is_stuck
            && self.context.members.ids().len() > 0
            && self.context.is_idle()
            && !self.state.ledger.entries.values().any(is_harmed)
        {
            self.context.renew_session();
        }
    }

    /// Takes note that the session's end has removed all its nodes.
    pub(in crate::session) fn note_all_removed(&mut self) {
        let paths: Vec<_> = self.state.ledger.entries.values().map(|entry| entry.path.clone()).collect();
        self.context.note_written(&paths);
    }
}

pub(in crate::session) const STUCK: &str =
    "the node goes with its session, which is ended as soon as nothing else is held on it";
