//! The ledger: the session's ephemeral nodes, by token and by path.

use super::entry::{Content, Entry, Intent, Lease, Occupant, Origin, Restoration, Role, Stage, Turn};
use super::parents::Parents;
use crate::proto::{Acl, Path, Zxid};
use crate::session::tracked::Tracked;
use crate::session::{Connection, Owner, OwnerId, Time, Token};
use std::collections::{BTreeMap, BTreeSet};

/// Closing a session is one transaction that lists all its ephemeral paths, and a transaction of
/// about 2 MiB can take the ensemble down.
pub(super) const MAX_EPHEMERAL_BYTES: usize = 768 << 10;

/// A session's ephemeral nodes.
#[derive(Default)]
pub struct Ledger {
    pub(super) entries: Tracked<Entry>,
    /// The entry that has, or had and wants back, each path.
    by_path: BTreeMap<Path, Token>,
    /// The entries that are reported gone or being restored, so that a call need not look at all the others.
    absent: BTreeSet<Token>,
    pub(super) weight: usize,
    pub(super) parents: Parents,
}

impl Ledger {
    pub(in crate::session) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether the node is in the ledger, if only to be removed.
    pub fn contains(&self, token: Token) -> bool {
        self.entries.contains_key(&token)
    }

    /// The transaction that created the node, while it is there.
    pub(in crate::session) fn czxid(&self, token: Token) -> Option<Zxid> {
        self.entries.get(&token)?.czxid()
    }

    pub(in crate::session) fn tokens_of(&self, owner: OwnerId) -> Vec<Token> {
        self.entries.range(owner.tokens()).map(|(token, _)| *token).collect()
    }

    pub(super) fn get(&self, token: Token) -> Option<&Entry> {
        self.entries.get(&token)
    }

    pub(super) fn tokens(&self) -> Vec<Token> {
        self.entries.keys().copied().collect()
    }

    pub(super) fn insert(&mut self, token: Token, entry: Entry) {
        self.weight += entry.weight();
        if entry.role == Role::Plain {
            self.parents.add(&entry.path, token);
        }
        self.entries.insert(token, entry);
    }

    /// Enters a node that has no owner, and only has to go.
    pub(super) fn insert_unwanted(&mut self, path: &Path, stage: Stage) -> Token {
        let nobody = Owner::new();
        let (token, entry) = (nobody.new_token(), Entry::new(&nobody, path, false, Role::Marker, Content::default()));
        self.insert(token, Entry { stage, intent: Intent::Discard(None), ..entry });
        token
    }

    pub(super) fn remove(&mut self, token: Token) -> Option<Entry> {
        self.unplace(token);
        let entry = self.entries.remove(&token)?;
        self.weight -= entry.weight();
        self.absent.remove(&token);
        if entry.role == Role::Plain {
            self.parents.remove(&entry, token);
        }
        Some(entry)
    }

    /// Changes an entry, if it is still there.
    pub(super) fn edit(&mut self, token: Token, change: impl FnOnce(&mut Entry)) {
        self.entries.get_mut(&token).map(change);
    }

    /// Moves an entry on to `stage`, if it is still there.
    pub(super) fn advance(&mut self, token: Token, stage: Stage) {
        let Some(entry) = self.entries.get_mut(&token) else { return };
        entry.stage = stage;
        match stage {
            Stage::ReportedGone { .. } | Stage::Restoring(_) => self.absent.insert(token),
            _ => self.absent.remove(&token),
        };
    }

    pub(super) fn at(&self, path: &str) -> Option<(Token, &Entry)> {
        let token = *self.by_path.get(path)?;
        Some((token, self.entries.get(&token)?))
    }

    /// Gives an entry its path; returns the entry that had it before, which must have lost its node.
    pub(super) fn place(&mut self, token: Token, path: Path) -> Option<Token> {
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
    pub(super) fn unnumber(&mut self, token: Token) {
        if let Some(prefix) = self.entries.get(&token).and_then(|entry| entry.prefix.clone()) {
            self.unplace(token);
            self.edit(token, |entry| entry.path = prefix);
        }
    }

    /// The plain nodes under `parent` that were there, and are not known to be there now.
    pub(super) fn absent_under(&self, parent: &Path) -> impl Iterator<Item = (Token, &Entry)> {
        let nodes = self.parents.get(parent).map(|parent| &parent.nodes);
        nodes.into_iter().flat_map(|nodes| nodes.intersection(&self.absent)).map(|token| (*token, &self.entries[token]))
    }

    fn absent_of(&self, owner: OwnerId) -> impl Iterator<Item = &Entry> {
        self.absent.range(owner.tokens()).map(|token| &self.entries[token])
    }

    /// A node of `owner` that may yet turn out to be lost.
    pub(in crate::session) fn awaiting_verdict(&self, owner: OwnerId) -> Option<&Path> {
        self.absent_of(owner).find(|entry| entry.awaits_verdict()).map(|entry| &entry.path)
    }

    /// A node whose fate must be known before `owner` may read `path`: a read must not show one
    /// that is yet to be judged, nor one that is about to go.
    pub(in crate::session) fn unsettled_for_reading(&self, owner: OwnerId, path: &str) -> Option<&Path> {
        let is_in_motion = |entry: &&Entry| {
            entry.awaits_verdict() && !matches!(entry.stage, Stage::Restoring(Restoration::Displaced(_)))
        };
        let leaving = self.at(path).map(|(_, entry)| entry).filter(|entry| entry.is_discarded());
        leaving.or_else(|| self.absent_of(owner).find(is_in_motion)).map(|entry| &entry.path)
    }

    /// The first of `paths` with a node whose fate must be known before anything is written there.
    pub(in crate::session) fn unsettled_for_writing<'a>(
        &self,
        mut paths: impl Iterator<Item = &'a Path>,
    ) -> Option<&'a Path> {
        if self.entries.is_empty() {
            return None;
        }
        paths.find(|path| {
            self.at(path).is_some_and(|(_, entry)| match entry.stage {
                _ if entry.is_discarded() => true,
                Stage::ReportedGone { .. } | Stage::Live { origin: Origin::Ceding, .. } => true,
                Stage::Restoring(restoration) => restoration != Restoration::Displaced(Occupant::Rival),
                _ => false,
            })
        })
    }

    /// Whether a node of `owner` may yet turn out to be lost.
    pub fn awaits_verdict(&self, owner: OwnerId) -> bool {
        self.awaiting_verdict(owner).is_some()
    }

    /// The node's path, unless it is lost or discarded.
    pub fn node_path(&self, token: Token) -> Option<&Path> {
        self.entries.get(&token).filter(|entry| !entry.is_discarded()).map(|entry| &entry.path)
    }

    /// The nodes that `owner` has, or is waiting to have back, with their roles and paths.
    pub fn nodes_of(&self, owner: OwnerId) -> impl Iterator<Item = (Token, Role, &Path)> {
        let entries = self.entries.range(owner.tokens()).filter(|(_, entry)| !entry.is_discarded());
        entries.map(|(token, entry)| (*token, entry.role, &entry.path))
    }

    /// The node that `owner` has at `path`, or is waiting to have back.
    pub fn node_of(&self, owner: OwnerId, path: &str) -> Option<Token> {
        let found = self.at(path).filter(|(token, entry)| token.owner == owner && !entry.is_discarded());
        found.map(|(token, _)| token)
    }

    /// Whether `owner` has a node that the program may have built a lock on.
    pub fn has_lock_nodes(&self, owner: OwnerId) -> bool {
        self.nodes_of(owner).any(|(_, role, _)| role.may_be_lock())
    }

    /// Whether a recipe has a lasting node through `owner`: a place in a queue, or a member of a group.
    pub fn has_recipe_nodes(&self, owner: OwnerId) -> bool {
        self.nodes_of(owner).any(|(_, role, _)| matches!(role, Role::Place | Role::Member))
    }

    /// Whether some node is still to be removed: one of `owner`, or of anybody.
    pub fn is_cleaning_up(&self, owner: Option<OwnerId>) -> bool {
        let is_leaving = |(_, entry): (_, &Entry)| entry.is_discarded() && entry.stage != Stage::Lingering;
        match owner {
            Some(owner) => self.entries.range(owner.tokens()).any(is_leaving),
            None => self.entries.iter().any(is_leaving),
        }
    }

    /// Whether `path` is that of a presence which waits for another session's node to go.
    pub(in crate::session) fn is_displaced_by_rival(&self, path: &Path) -> bool {
        let displaced = Stage::Restoring(Restoration::Displaced(Occupant::Rival));
        self.at(path).is_some_and(|(_, entry)| entry.stage == displaced)
    }

    /// Whether the server's word on an expiry is worth waiting for, however long no server is heard. It may
    /// still have the session, and with it a program's place in a queue, which no other session can have back.
    /// But a recipe's holder must be told in time that it holds no more.
    pub(in crate::session) fn is_worth_resuming(&self) -> bool {
        let entries = || self.entries.values().filter(|entry| entry.is_kept());
        entries().any(|entry| entry.role == Role::Claim) && entries().all(|entry| entry.lease.turn == Turn::Waiting)
    }

    pub(in crate::session) fn is_in_doubt(&self, token: Token) -> bool {
        self.entries.get(&token).is_some_and(Entry::is_in_doubt)
    }

    pub(in crate::session) fn has_other_acl(&self, token: Token, acl: &[Acl]) -> bool {
        self.entries.get(&token).is_some_and(|entry| entry.role.is_restored() && entry.content.acl != acl)
    }

    /// The program has been shown the stat or version of its node at `path`, from which it can tell if that was restored.
    pub(in crate::session) fn note_new_node_shown(&self, owner: &Owner, path: &str) {
        if let Some((token, entry)) = self.at(path)
            && token.owner == owner.id()
            && matches!(entry.stage, Stage::Live { origin: Origin::Restored, .. })
        {
            owner.note_sign_of_expiry();
        }
    }

    /// When the lease of a [`Role::Place`] ends unless it is renewed; none if it has no valid one.
    pub fn lease_end(&self, token: Token, connection: &Connection) -> Option<Time> {
        let lease = self.running_lease(token, connection.now())?;
        (connection.is_ready() && lease.connection == connection.counts().connections).then_some(lease.end)
    }

    /// Whether no expiry can have taken the node by `now`, and no deletion has been seen. It needs no connection.
    pub fn lease_covers(&self, token: Token, now: Time) -> bool {
        self.running_lease(token, now).is_some()
    }

    pub(super) fn running_lease(&self, token: Token, now: Time) -> Option<Lease> {
        let entry = self.get(token).filter(|entry| entry.is_kept())?;
        Some(entry.lease).filter(|lease| now < lease.end)
    }
}
