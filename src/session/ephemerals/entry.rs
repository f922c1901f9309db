//! One ephemeral node, as the ledger knows it.

use crate::proto::{Acl, Code, Path, Zxid};
use crate::session::{Owner, Time};
use parking_lot::Mutex;
use std::sync::Arc;

/// What an ephemeral node is for, which decides its fate at an expiry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A program's node, which may be a lock: restored with proof that nobody else has had the path.
    Plain,
    /// Restored as soon as the path is free.
    Presence,
    /// A recipe's presence, which also comes back when somebody else deletes it.
    Member,
    /// A program's place in a queue: lost.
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
        matches!(self, Self::Plain | Self::Presence | Self::Member)
    }

    /// Whether only a recipe knows the node, and not the program.
    pub(in crate::session) fn is_internal(self) -> bool {
        matches!(self, Self::Place | Self::Marker | Self::Receipt)
    }

    /// Whether the program may have built a lock on it, so that its loss expires the object.
    pub(super) fn may_be_lock(self) -> bool {
        matches!(self, Self::Plain | Self::Claim)
    }
}

/// Where a node is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// Its create is on its way.
    Creating,
    /// The reply to its create was lost.
    InDoubt,
    /// The transaction `czxid` created it for this session.
    Live { czxid: Zxid, origin: Origin },
    /// A watch says that it was deleted, be it by somebody or by the session's expiry.
    ReportedGone { czxid: Zxid },
    /// It is gone, and its owner wants it back.
    Restoring(Restoration),
    /// Nobody wants it back, but the expired session may have it for a while yet.
    Lingering,
}

/// How a live node came to be there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// By a call.
    Created,
    /// By a restoration, so a create of its owner may take it over.
    Restored,
    /// The same, and such a create is on its way.
    Ceding,
}

/// The way back of a node. Only a [`Role::Plain`] node is ever cleared or unproven.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Restoration {
    /// Nothing has been done yet.
    Missing,
    /// Nobody else has had the path so far.
    Cleared,
    /// Its create is on its way.
    Creating,
    /// The reply to that create was lost.
    InDoubt,
    /// It waits for another node to leave its path.
    Displaced(Occupant),
    /// It is there, and somebody may have had the path just before.
    Unproven { czxid: Zxid },
}

/// Whose node is in the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Occupant {
    FormerSession,
    Rival,
}

/// What the owner wants of a node.
pub(super) enum Intent {
    Keep,
    /// The program has tried to delete it, so it does not come back.
    Delete,
    /// It is to be removed from the server. Somebody may wait to hear how that went.
    Discard(Option<Receipt>),
}

/// What the removal of a node has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// The delete found the node.
    Deleted,
    /// It had gone before.
    WasGone,
    /// A reply was lost, or the session expired meanwhile.
    Unknown,
}

/// Where the result of a removal is left, or the code with which the server refused it.
pub(in crate::session) type Receipt = Arc<Mutex<Result<Removal, Code>>>;

impl Intent {
    pub(super) fn report(&self, result: Result<Removal, Code>) {
        if let Self::Discard(Some(receipt)) = self {
            *receipt.lock() = result;
        }
    }
}

/// What a [`Role::Place`] may rely on.
#[derive(Clone, Copy, Default)]
pub(super) struct Lease {
    /// Until when no server can have expired the session.
    pub end: Time,
    /// The connection on which it was earned. Over an outage, somebody may have deleted the node unseen.
    pub connection: u64,
    pub turn: Turn,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Turn {
    #[default]
    Waiting,
    Holding {
        since: Time,
        stake: Stake,
    },
}

/// What a place that has its turn stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stake {
    /// Its loss bars the owner's writes.
    Lock,
    /// Its loss bars nothing, as with a leader's.
    Admission,
}

/// Whether a request that moves an entry on is on its way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Idle,
    AwaitingAnswer,
}

/// What the program knows of when its node was created.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Age {
    Unseen,
    Seen,
    /// It has seen that of the node before its restoration.
    Outdated,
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
    /// Changed only through [`Ledger::advance`](super::Ledger::advance), which keeps an index by it.
    pub stage: Stage,
    pub intent: Intent,
    /// Empty for a recipe's own nodes.
    pub content: Content,
    pub activity: Activity,
    pub age: Age,
    pub lease: Lease,
}

impl Entry {
    pub fn new(owner: &Arc<Owner>, path: &Path, sequential: bool, role: Role, content: Content) -> Self {
        Self {
            owner: owner.clone(),
            path: path.clone(),
            prefix: sequential.then(|| path.clone()),
            role,
            stage: Stage::Creating,
            intent: Intent::Keep,
            content,
            activity: Activity::Idle,
            age: Age::Unseen,
            lease: Lease::default(),
        }
    }

    /// Its share of the transaction that closes the session.
    pub fn weight(&self) -> usize {
        4 + self.prefix.as_ref().map_or(self.path.len(), |prefix| prefix.len() + 10)
    }

    /// The transaction that created it for this session, as far as that is known to have happened.
    pub fn czxid(&self) -> Option<Zxid> {
        match self.stage {
            Stage::Live { czxid, .. }
            | Stage::ReportedGone { czxid }
            | Stage::Restoring(Restoration::Unproven { czxid }) => Some(czxid),
            _ => None,
        }
    }

    pub fn lacks_number(&self) -> bool {
        self.prefix.as_ref() == Some(&self.path)
    }

    /// Whether the program chose the whole path, and so may create it again.
    pub fn is_named_by_program(&self) -> bool {
        matches!(self.role, Role::Plain | Role::Presence) && self.prefix.is_none()
    }

    pub fn is_in_doubt(&self) -> bool {
        matches!(self.stage, Stage::InDoubt | Stage::Restoring(Restoration::InDoubt))
    }

    pub fn is_restoring(&self) -> bool {
        matches!(self.stage, Stage::Restoring(_))
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.intent, Intent::Keep)
    }

    pub fn is_discarded(&self) -> bool {
        matches!(self.intent, Intent::Discard(_))
    }

    /// Whether it may yet turn out to be lost.
    pub fn awaits_verdict(&self) -> bool {
        self.role == Role::Plain && self.is_restoring() && self.is_kept()
    }
}
