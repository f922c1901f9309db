//! A map by token that knows which of its entries have changed, so that no change can forget its waiters.

use super::Token;
use std::collections::BTreeMap;
use std::ops::Deref;

pub(super) struct Tracked<V> {
    entries: BTreeMap<Token, V>,
    changed: Vec<Token>,
}

impl<V> Default for Tracked<V> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), changed: Vec::new() }
    }
}

impl<V> Deref for Tracked<V> {
    type Target = BTreeMap<Token, V>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl<V> Tracked<V> {
    pub fn get_mut(&mut self, token: &Token) -> Option<&mut V> {
        self.entries.get_mut(token).inspect(|_| note(&mut self.changed, *token))
    }

    /// Nobody waits for an entry to appear.
    pub fn insert(&mut self, token: Token, value: V) {
        self.entries.insert(token, value);
    }

    pub fn remove(&mut self, token: &Token) -> Option<V> {
        self.entries.remove(token).inspect(|_| note(&mut self.changed, *token))
    }

    /// The tokens whose entries may have changed or gone since the last call.
    pub fn take_changes(&mut self) -> impl Iterator<Item = Token> {
        self.changed.drain(..)
    }
}

fn note(changed: &mut Vec<Token>, token: Token) {
    if changed.last() != Some(&token) {
        changed.push(token);
    }
}
