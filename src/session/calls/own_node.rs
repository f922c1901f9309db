//! The guard of an ephemeral node that a call has made, and waiting for such nodes to go.

use crate::proto::{Op, Result, Zxid};
use crate::session::ephemerals::STUCK;
use crate::session::{Handle, Machine, Removal, Session, Token, Topic};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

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
        self.session.lock().ledger().czxid(self.token)
    }

    /// Whether it is gone, or is about to be removed.
    pub fn is_lost(&self, machine: &Machine) -> bool {
        machine.ledger().node_path(self.token).is_none()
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
            self.session.lock().ephemerals().discard(self.token);
        }
    }
}

impl Handle {
    /// Undoes [`OwnNode::keep`].
    pub fn reclaim(&self, token: Token) -> OwnNode {
        OwnNode { session: self.session.clone(), token, kept: false }
    }

    /// Removes one of the owner's nodes, and waits for that. If the wait fails, it goes after the outage.
    pub async fn remove(&self, node: Token) -> Result<Removal> {
        let receipt = Arc::new(Mutex::new(Ok(Removal::WasGone)));
        let gone = |machine: &mut Machine| !machine.ledger().contains(node);
        let discarded = self.session.lock().ephemerals().discard_with_receipt(node, receipt.clone());
        let Some(path) = discarded else { return Ok(Removal::WasGone) };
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
        let limit = self.session.lock().now() + limit;
        let done = |machine: &mut Machine| {
            !machine.is_cleaning_up(Some(self.owner.id())) || !machine.is_linked() || machine.has_reached(limit)
        };
        self.session.until(&[Topic::AnyNode], |machine| done(machine).then_some(())).await;
    }
}
