//! The ledger of ephemeral nodes: whose each is, and what becomes of it when the session expires.

use super::census::Census;
use super::permission::Ban;
use super::{Machine, News, Owner, OwnerId, Time, Token};
use crate::proto::{Acl, Path, Zxid};
use log::warn;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Closing a session is one transaction that lists all its ephemeral paths, and a transaction of
/// about 2 MiB can take the ensemble down.
pub(super) const MAX_EPHEMERAL_BYTES: usize = 768 << 10;

/// What an ephemeral node is for, which decides its fate at an expiry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Restored, unless somebody else has taken the path.
    Plain,
    /// Restored as soon as the path is free.
    Presence,
    /// A program's own lock or place in a queue: lost.
    Claim,
    /// A recipe's place in a queue, with a unique name and a lease: lost.
    Place,
    /// Any other node of a recipe: lost, and the recipe copes.
    Marker,
    /// A recipe's proof that a write happened, with a unique name: lost, and nobody minds.
    Receipt,
}

impl Role {
    pub(super) fn is_restored(self) -> bool {
        matches!(self, Self::Plain | Self::Presence)
    }

    /// Whether only a recipe knows the node, and not the program.
    pub(super) fn is_internal(self) -> bool {
        matches!(self, Self::Place | Self::Marker | Self::Receipt)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// Its create is on its way.
    Creating,
    /// The reply to its create was lost.
    InDoubt,
    /// The transaction `czxid` created it for this session.
    Live { czxid: Zxid },
    /// It is to be restored.
    Missing,
    /// It is to be restored when the node at its path is gone: a former session's, or a rival's.
    Displaced { by_rival: bool },
}

/// What is needed to recognise a node, and to create it again.
#[derive(Clone, Debug, Default)]
pub(super) struct Content {
    pub data: Option<Vec<u8>>,
    pub acl: Vec<Acl>,
}

pub(super) struct Entry {
    pub owner: Arc<Owner>,
    /// The same as `prefix` while a sequential node has no number.
    pub path: Path,
    pub prefix: Option<Path>,
    pub role: Role,
    pub stage: Stage,
    /// Empty for a recipe's own nodes.
    pub content: Content,
    /// A chore's request for it is on its way.
    pub busy: bool,
    /// It is to be removed from the server.
    pub discarded: bool,
    /// The program has tried to delete it.
    pub given_up: bool,
    /// A watch says that it was deleted.
    pub reported_gone: bool,
    /// It belongs to an expired session, and is not back yet.
    pub restoring: bool,
    /// It is back, and a create may take it over.
    pub restored: bool,
    /// Such a create is on its way, so it is not known whose the node is.
    pub ceding: bool,
    /// A [`Role::Place`] that is first in its queue, so that losing it is losing a lock.
    pub holding: bool,
    /// A [`Role::Presence`] node that a recipe has made, and not the program itself.
    pub member: bool,
    /// Until when no server can have expired the session, as far as a [`Role::Place`] may rely on it.
    pub lease: Time,
}

impl Entry {
    pub fn new(owner: &Arc<Owner>, path: &Path, sequential: bool, role: Role, content: Content) -> Self {
        Self {
            owner: owner.clone(),
            path: path.clone(),
            prefix: sequential.then(|| path.clone()),
            role,
            stage: Stage::Creating,
            content,
            busy: false,
            discarded: false,
            given_up: false,
            reported_gone: false,
            restoring: false,
            restored: false,
            ceding: false,
            holding: false,
            member: false,
            lease: Time::default(),
        }
    }

    /// Its share of the transaction that closes the session.
    pub fn weight(&self) -> usize {
        4 + self.prefix.as_ref().map_or(self.path.len(), |prefix| prefix.len() + 10)
    }

    pub fn czxid(&self) -> Option<Zxid> {
        match self.stage {
            Stage::Live { czxid } => Some(czxid),
            _ => None,
        }
    }

    pub fn lacks_number(&self) -> bool {
        self.prefix.as_ref() == Some(&self.path)
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub entries: BTreeMap<Token, Entry>,
    /// The entry that has, or had and wants back, each path.
    by_path: BTreeMap<Path, Token>,
    pub weight: usize,
    pub chores_in_flight: usize,
    pub census: Census,
    /// Whether some node is still to be restored; spares writes a look at every entry.
    may_be_restoring: bool,
    /// The server would not let a discarded node be deleted, so only the session's end removes it.
    pub is_stuck: bool,
    pub names_given: u64,
}

impl Ledger {
    pub fn insert(&mut self, token: Token, entry: Entry) {
        self.weight += entry.weight();
        self.entries.insert(token, entry);
    }

    /// Changes an entry, if it is still there.
    pub fn edit(&mut self, token: Token, change: impl FnOnce(&mut Entry)) {
        self.entries.entry(token).and_modify(change);
    }

    pub fn at(&self, path: &str) -> Option<(Token, &Entry)> {
        let token = *self.by_path.get(path)?;
        Some((token, self.entries.get(&token)?))
    }

    /// Gives an entry its path; returns the entry that had it before, which must have lost its node.
    pub fn place(&mut self, token: Token, path: Path) -> Option<Token> {
        self.unplace(token);
        self.entries.get_mut(&token)?.path = path.clone();
        self.by_path.insert(path, token)
    }

    fn unplace(&mut self, token: Token) {
        if let Some(entry) = self.entries.get(&token)
            && self.by_path.get(&entry.path) == Some(&token)
        {
            self.by_path.remove(&entry.path);
        }
    }

    /// Takes the number off a sequential node that is to be created again.
    pub fn unnumber(&mut self, token: Token) {
        if let Some(prefix) = self.entries.get(&token).and_then(|entry| entry.prefix.clone()) {
            self.unplace(token);
            self.edit(token, |entry| entry.path = prefix);
        }
    }

    /// A node of `owner` that may yet turn out to be lost.
    pub fn awaiting_verdict(&mut self, owner: OwnerId) -> Option<Path> {
        self.may_be_restoring = self.may_be_restoring && self.entries.values().any(|entry| entry.restoring);
        if !self.may_be_restoring {
            return None;
        }
        let mut entries = self.entries.range(owner.tokens()).map(|(_, entry)| entry);
        entries
            .find(|entry| entry.restoring && entry.role == Role::Plain && !entry.discarded)
            .map(|entry| entry.path.clone())
    }
}

impl Machine {
    /// Takes an entry out of the ledger, leaving the server as it is.
    pub(super) fn strike(&mut self, token: Token) -> Option<Entry> {
        self.ledger.unplace(token);
        let entry = self.ledger.entries.remove(&token)?;
        self.ledger.weight -= entry.weight();
        self.leases.remove(token);
        self.unsubscribe(token);
        Some(entry)
    }

    /// The node is gone, and its owner may still believe in it.
    pub(super) fn lose(&mut self, token: Token, why: &str) {
        let Some(entry) = self.strike(token).filter(|entry| !entry.discarded) else { return };
        let mut standing = entry.owner.standing();
        if !entry.role.is_internal() {
            standing.bans.insert(entry.path.clone(), Ban::Lost);
        }
        if entry.given_up || entry.role == Role::Receipt {
            return;
        }
        if entry.holding || matches!(entry.role, Role::Plain | Role::Claim) {
            standing.losses.insert(entry.path.clone());
        }
        warn!("lost the ephemeral node {}: {why}", entry.path);
        if standing.listening {
            self.emit(token.owner.session_token(), News::Lost(entry.path.clone()));
        }
    }

    /// Has a node removed from the server, now or after the next reconnect.
    pub fn discard(&mut self, token: Token) {
        if let Some(entry) = self.ledger.entries.get_mut(&token) {
            entry.discarded = true;
            self.leases.remove(token);
            self.unsubscribe_quietly(token);
            self.attend(token);
        }
    }

    /// The program wants the node at `path` deleted, so it must not come back after an expiry.
    pub fn give_up(&mut self, path: &Path) {
        let Some((token, entry)) = self.ledger.at(path) else { return };
        if entry.restoring {
            entry.owner.standing().bans.insert(path.clone(), Ban::Lost);
            return self.discard(token);
        }
        self.ledger.edit(token, |entry| entry.given_up = true);
        self.unsubscribe_quietly(token);
    }

    /// Whether the node is in the ledger, if only to be removed.
    pub fn knows_node(&self, token: Token) -> bool {
        self.ledger.entries.contains_key(&token)
    }

    /// The node's path, unless it is lost or discarded.
    pub fn node_path(&self, token: Token) -> Option<&Path> {
        self.ledger.entries.get(&token).filter(|entry| !entry.discarded).map(|entry| &entry.path)
    }

    /// Whether some node is still to be removed: one of `owner`, or of anybody.
    pub fn is_cleaning_up(&self, owner: Option<OwnerId>) -> bool {
        match owner {
            Some(owner) => self.ledger.entries.range(owner.tokens()).any(|(_, entry)| entry.discarded),
            None => self.ledger.entries.values().any(|entry| entry.discarded),
        }
    }

    /// Whether the session has a node that nobody wants and that only its end can remove.
    pub fn has_stuck_nodes(&self) -> bool {
        self.ledger.is_stuck
    }

    /// From now on, losing this [`Role::Place`] is losing a lock.
    pub fn mark_holding(&mut self, token: Token) {
        if let Some(entry) = self.ledger.entries.get_mut(&token) {
            entry.holding = true;
            entry.owner.acknowledge_losses();
        }
    }

    /// The nodes that `owner` has, or is waiting to have back, with their roles and paths.
    pub fn nodes_of(&self, owner: OwnerId) -> impl Iterator<Item = (Token, Role, &Path)> {
        let entries = self.ledger.entries.range(owner.tokens()).filter(|(_, entry)| !entry.discarded);
        entries.map(|(token, entry)| (*token, entry.role, &entry.path))
    }

    /// The node that `owner` has at `path`, or is waiting to have back.
    pub fn node_of(&self, owner: OwnerId, path: &Path) -> Option<Token> {
        self.ledger.at(path).filter(|(token, entry)| token.owner == owner && !entry.discarded).map(|(token, _)| token)
    }

    /// Marks a [`Role::Presence`] node as a recipe's.
    pub fn mark_member(&mut self, token: Token) {
        self.ledger.edit(token, |entry| entry.member = true);
    }

    /// Whether a recipe has a lasting node through `owner`: a place in a queue, or a member of a group.
    pub fn has_recipe_nodes(&self, owner: OwnerId) -> bool {
        let mut entries = self.ledger.entries.range(owner.tokens()).map(|(_, entry)| entry);
        entries.any(|entry| !entry.discarded && (entry.role == Role::Place || entry.member))
    }

    /// A number that this session has not given before.
    pub fn next_name_number(&mut self) -> u64 {
        self.ledger.names_given += 1;
        self.ledger.names_given
    }

    /// Decides the fate of each node of the session that has just expired.
    pub(super) fn expire_nodes(&mut self) {
        (self.ledger.is_stuck, self.ledger.census) = (false, Census::default());
        for token in self.ledger.entries.keys().copied().collect::<Vec<_>>() {
            self.unsubscribe(token);
            let Some(entry) = self.ledger.entries.get_mut(&token) else { continue };
            if entry.czxid().is_none() && !entry.restoring {
                // Its caller has not been told that it exists, and will create it again.
                self.strike(token);
            } else if entry.role.is_restored() && !entry.discarded && !entry.given_up {
                (entry.stage, entry.restoring, entry.reported_gone) = (Stage::Missing, true, false);
                self.ledger.may_be_restoring = true;
            } else {
                self.lose(token, "its session expired");
            }
        }
    }

    /// In a forked child: the nodes are the parent's.
    pub(super) fn ban_inherited_nodes(&mut self) {
        for entry in std::mem::take(&mut self.ledger).entries.into_values() {
            let ban = if entry.role.is_restored() { Ban::Inherited } else { Ban::InheritedLock };
            entry.owner.standing().bans.insert(entry.path.clone(), ban);
        }
    }
}
