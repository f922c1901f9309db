//! The guard of an ephemeral node that a call has made.

use crate::proto::Zxid;
use crate::session::{Handle, Machine, Session, Token};

/// An ephemeral node that is removed when this is dropped. So a call that is abandoned at any
/// point, even with its create in flight, leaves no node behind.
pub struct OwnNode {
    session: Session,
    token: Token,
    kept: bool,
}

impl OwnNode {
    /// Its name in the ledger.
    pub fn token(&self) -> Token {
        self.token
    }

    /// The transaction that created it, while it is there.
    pub fn czxid(&self) -> Option<Zxid> {
        self.session.lock().ledger.czxid(self.token)
    }

    /// Whether it is gone, or is about to be removed.
    pub fn is_lost(&self, machine: &Machine) -> bool {
        machine.node_path(self.token).is_none()
    }

    /// Leaves the node to its owner: it stays until it is deleted, discarded, or the owner leaves.
    pub fn keep(mut self) -> Token {
        self.kept = true;
        self.token
    }
}

impl Drop for OwnNode {
    fn drop(&mut self) {
        if !self.kept {
            self.session.lock().discard(self.token);
        }
    }
}

impl Handle {
    /// Undoes [`OwnNode::keep`].
    pub fn reclaim(&self, token: Token) -> OwnNode {
        OwnNode { session: self.session.clone(), token, kept: false }
    }
}
