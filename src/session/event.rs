//! What a session tells the program.

use super::{Latest, Token};
use crate::proto::{Code, EventType, Path};
use std::sync::Arc;

/// The state of a session, with PECL's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    /// No connection, or one that is not ready for calls yet.
    Connecting = 1,
    /// Ready for calls.
    Connected = 3,
    /// Ready for reads, on a server without a quorum.
    ReadOnly = 5,
    /// Only ever an event: a new session follows.
    Expired = -112,
    /// The server refused the credentials.
    AuthFailed = -113,
}

/// Something for one callback to hear.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    /// Which callback.
    pub token: Token,
    /// What happened.
    pub kind: EventKind,
}

/// A group's members, as id and data.
type MemberList = Arc<[(String, Vec<u8>)]>;

/// What happened.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum EventKind {
    /// A watched node changed.
    Node(EventType, Path),
    /// The session's state changed.
    State(State),
    /// An ephemeral node is back after an expiry.
    Restored(Path),
    /// An ephemeral node is gone for good.
    Lost(Path),
    /// The server accepted or refused the credentials.
    Verdict(Code),
    /// A participant of an election became the leader, or stopped being it.
    Leadership(bool),
    /// A lock that was held is gone for good.
    LockLost,
    /// A group's members, as id and data, may have changed.
    Members(Latest<MemberList>),
}
