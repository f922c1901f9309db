//! Owners: the objects that share a session, their tokens, and where each stands.

use super::State;
use super::permission::Ban;
use crate::proto::Path;
use parking_lot::{Mutex, MutexGuard};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Names an [`Owner`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnerId(u64);

impl OwnerId {
    /// The token of this owner's session callback.
    pub fn session_token(self) -> Token {
        Token { owner: self, serial: 0 }
    }

    /// All of this owner's tokens.
    pub(super) fn tokens(self) -> RangeInclusive<Token> {
        self.session_token()..=Token { owner: self, serial: u64::MAX }
    }
}

/// Names one node, watch, task or callback. An owner's tokens sort together, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token {
    /// Whose it is.
    pub owner: OwnerId,
    serial: u64,
}

/// The object to which nodes and watches belong. It can be a member of several sessions.
#[derive(Debug)]
pub struct Owner {
    id: OwnerId,
    standing: Mutex<Standing>,
}

#[derive(Debug, Default)]
pub(super) struct Standing {
    /// Lost nodes that the program has not acknowledged. While there is one, it cannot write.
    pub losses: BTreeSet<Path>,
    pub bans: BTreeMap<Path, Ban>,
    /// Whether there is a session callback.
    pub listening: bool,
    /// What that callback heard last.
    pub reported: Option<State>,
}

impl Standing {
    /// Whether nothing is barred.
    pub fn is_clear(&self) -> bool {
        self.losses.is_empty() && self.bans.is_empty()
    }
}

fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Owner {
    /// An owner of nothing yet.
    pub fn new() -> Arc<Self> {
        Arc::new(Self { id: OwnerId(next_number()), standing: Mutex::default() })
    }

    /// Its name.
    pub fn id(&self) -> OwnerId {
        self.id
    }

    /// A token that was never used.
    pub fn new_token(&self) -> Token {
        Token { owner: self.id, serial: next_number() }
    }

    /// Turns events for the session callback on or off.
    pub fn listen(&self, listening: bool) {
        let mut standing = self.standing();
        standing.listening = listening;
        standing.reported = None;
    }

    /// Lets it write again after its losses. The lost paths themselves stay banned.
    pub fn acknowledge_losses(&self) {
        self.standing().losses.clear();
    }

    /// The same for one lost node.
    pub fn acknowledge_loss(&self, path: &Path) {
        self.standing().losses.remove(path);
    }

    pub(super) fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock()
    }
}
