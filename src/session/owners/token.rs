//! The names of owners, and of what they have.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static NEXT: AtomicU64 = AtomicU64::new(1);

/// A serial number that was never given before.
pub(super) fn next_number() -> u64 {
    NEXT.fetch_add(1, Relaxed)
}

/// The one that was given last.
pub(super) fn last_number() -> u64 {
    NEXT.load(Relaxed) - 1
}

/// Names an [`Owner`](super::Owner).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnerId(u64);

impl OwnerId {
    pub(super) fn unused() -> Self {
        Self(next_number())
    }

    pub(super) fn new_token(self) -> Token {
        Token { owner: self, serial: next_number() }
    }

    /// The token of this owner's session callback.
    pub fn session_token(self) -> Token {
        Token { owner: self, serial: 0 }
    }

    /// All of this owner's tokens.
    pub(in crate::session) fn tokens(self) -> RangeInclusive<Token> {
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
