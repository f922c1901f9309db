//! The ledger: the session's ephemeral nodes, by token and by path.

use super::entry::{Content, Entry, Intent, Restoration, Role, Stage};
use super::orphan_scan::OrphanScan;
use super::parents::Parents;
use crate::proto::{Path, Zxid};
use crate::session::tracked::Tracked;
use crate::session::{Machine, Owner, OwnerId, Time, Token};
use std::collections::{BTreeMap, BTreeSet};

/// Closing a session is one transaction that lists all its ephemeral paths, and a transaction of
/// about 2 MiB can take the ensemble down.
pub(super) const MAX_EPHEMERAL_BYTES: usize = 768 << 10;

#[derive(Default)]
pub(in crate::session) struct Ledger {
    pub(super) entries: Tracked<Entry>,
    /// The entry that has, or had and wants back, each path.
    by_path: BTreeMap<Path, Token>,
    /// The entries that are reported gone or being restored, so that a call need not look at all the others.
    absent: BTreeSet<Token>,
    pub(super) weight: usize,
    pub(super) parents: Parents,
    pub(super) orphan_scan: OrphanScan,
    /// When an owner will have been expired for a session timeout.
    pub(super) lapse_at: Option<Time>,
    /// Requests on their way that recovery waits for.
    pub reconciling: usize,
    /// The server would not let a discarded node be deleted, so only the session's end removes it.
    pub(super) is_stuck: bool,
    names_given: u64,
}

impl Ledger {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The entries that have changed or gone since the last call.
    pub fn take_changes(&mut self) -> impl Iterator<Item = Token> {
        self.entries.take_changes()
    }

    pub fn contains(&self, token: Token) -> bool {
        self.entries.contains_key(&token)
    }

    /// The transaction that created the node, while it is there.
    pub fn czxid(&self, token: Token) -> Option<Zxid> {
        self.entries.get(&token)?.czxid()
    }

    pub fn tokens_of(&self, owner: OwnerId) -> Vec<Token> {
        self.entries.range(owner.tokens()).map(|(token, _)| *token).collect()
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

    fn remove(&mut self, token: Token) -> Option<Entry> {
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
    pub fn awaiting_verdict(&self, owner: OwnerId) -> Option<&Path> {
        self.absent_of(owner).find(|entry| entry.awaits_verdict()).map(|entry| &entry.path)
    }

    /// A node whose fate must be known before `owner` may read `path`: a read must not show one
    /// that is yet to be judged, nor one that is about to go.
    pub fn unsettled_for_reading(&self, owner: OwnerId, path: &str) -> Option<&Path> {
        let is_in_motion = |entry: &&Entry| {
            entry.awaits_verdict() && !matches!(entry.stage, Stage::Restoring(Restoration::Displaced(_)))
        };
        let leaving = self.at(path).map(|(_, entry)| entry).filter(|entry| entry.is_discarded());
        leaving.or_else(|| self.absent_of(owner).find(is_in_motion)).map(|entry| &entry.path)
    }
}

impl Machine {
    /// Takes an entry out of the ledger, leaving the server as it is.
    pub(super) fn strike(&mut self, token: Token) -> Option<Entry> {
        let entry = self.ledger.remove(token)?;
        self.leases.remove(token);
        self.unsubscribe(token);
        Some(entry)
    }

    /// Whether the node is in the ledger, if only to be removed.
    pub fn knows_node(&self, token: Token) -> bool {
        self.ledger.contains(token)
    }

    /// The node's path, unless it is lost or discarded.
    pub fn node_path(&self, token: Token) -> Option<&Path> {
        self.ledger.entries.get(&token).filter(|entry| !entry.is_discarded()).map(|entry| &entry.path)
    }

    /// The nodes that `owner` has, or is waiting to have back, with their roles and paths.
    pub fn nodes_of(&self, owner: OwnerId) -> impl Iterator<Item = (Token, Role, &Path)> {
        let entries = self.ledger.entries.range(owner.tokens()).filter(|(_, entry)| !entry.is_discarded());
        entries.map(|(token, entry)| (*token, entry.role, &entry.path))
    }

    /// The node that `owner` has at `path`, or is waiting to have back.
    pub fn node_of(&self, owner: OwnerId, path: &str) -> Option<Token> {
        let found = self.ledger.at(path).filter(|(token, entry)| token.owner == owner && !entry.is_discarded());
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

    /// A number that this session has not given before.
    pub fn next_name_number(&mut self) -> u64 {
        self.ledger.names_given += 1;
        self.ledger.names_given
    }
}
