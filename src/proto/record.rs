//! The values that requests and replies are made of.

use super::{Code, Error, Result};
use std::{borrow::Cow, fmt};

/// The number of a transaction. It rises with every write to the ensemble.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Zxid(pub i64);

/// The id of a session; 0 before the first handshake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub i64);

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// Bytes that must not appear in a log or a message.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Secret(pub Vec<u8>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// One identity to present to the server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Credential {
    /// The server's name for the kind of proof, such as `digest`.
    pub scheme: String,
    /// The proof; `user:password` for `digest`.
    pub proof: Secret,
}

/// What the server records about a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    /// The transaction that created it.
    pub czxid: Zxid,
    /// The transaction that last set its data.
    pub mzxid: Zxid,
    /// When it was created, in milliseconds since 1970.
    pub ctime: i64,
    /// When its data was last set.
    pub mtime: i64,
    /// How often its data was set.
    pub version: i32,
    /// How often a child was created or deleted.
    pub cversion: i32,
    /// How often its ACL was set.
    pub aversion: i32,
    /// The session that it lives with; 0 unless it is ephemeral.
    pub ephemeral_owner: SessionId,
    /// The size of its data.
    pub data_length: i32,
    /// How many children it has.
    pub num_children: i32,
    /// The transaction that last created or deleted a child.
    pub pzxid: Zxid,
}

impl Stat {
    /// Whether the node lives and dies with a session.
    pub fn is_ephemeral(&self) -> bool {
        self.ephemeral_owner != SessionId(0)
    }
}

/// Permission bits of an [`Acl`].
pub mod perm {
    /// Read, write, create, delete and administer.
    pub const ALL: i32 = 31;
}

/// One entry of an access control list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acl {
    /// What it allows.
    pub perms: i32,
    /// The kind of identity.
    pub scheme: Cow<'static, str>,
    /// The identity.
    pub id: Cow<'static, str>,
}

/// Everything for everyone.
pub const OPEN_ACL: &[Acl] = &[Acl { perms: perm::ALL, scheme: Cow::Borrowed("world"), id: Cow::Borrowed("anyone") }];

/// Everything for the credentials of the creating connection, and nothing for others.
pub const CREATOR_ACL: &[Acl] = &[Acl { perms: perm::ALL, scheme: Cow::Borrowed("auth"), id: Cow::Borrowed("") }];

impl Acl {
    /// Refuses a list that no server would take. Unknown schemes pass: servers have plug-ins.
    pub fn validate(list: &[Acl]) -> Result<()> {
        let fault = |entry: &Acl| match (&*entry.scheme, &*entry.id) {
            _ if !(0..=perm::ALL).contains(&entry.perms) => Some("has perms outside 0 to 31"),
            ("", _) => Some("has an empty scheme"),
            ("world", id) if id != "anyone" => Some("has the scheme world, whose only id is \"anyone\""),
            ("digest", id) if id.split(':').count() != 2 => Some("has the scheme digest, whose id must be user:hash"),
            _ => None,
        };
        let cause = match list.iter().enumerate().find_map(|(n, entry)| Some((n, fault(entry)?))) {
            Some((n, fault)) => format!("entry {n} {fault}"),
            None if list.is_empty() => "the list is empty; pass null for an open node".into(),
            None => return Ok(()),
        };
        Err(Error::new(Code::INVALIDACL).because(cause))
    }
}

/// How long a new node lives, and whether the server numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreateMode {
    /// Until it is deleted.
    Persistent {
        /// Append a number to the name.
        sequential: bool,
    },
    /// Until its session ends.
    Ephemeral {
        /// Append a number to the name.
        sequential: bool,
    },
    /// Until its last child is gone.
    Container,
    /// Until it has been childless and unchanged for a while.
    Ttl {
        /// Append a number to the name.
        sequential: bool,
        /// That while.
        millis: i64,
    },
}

impl CreateMode {
    /// An ordinary node.
    pub const PERSISTENT: Self = Self::Persistent { sequential: false };
    /// The longest time to live that the server can store.
    pub const MAX_TTL_MILLIS: i64 = (1 << 40) - 1;

    /// Whether the server appends a number to the name.
    pub fn is_sequential(self) -> bool {
        match self {
            Self::Persistent { sequential } | Self::Ephemeral { sequential } | Self::Ttl { sequential, .. } => {
                sequential
            }
            Self::Container => false,
        }
    }

    pub(super) fn flags(self) -> i32 {
        match self {
            Self::Persistent { sequential } => 2 * i32::from(sequential),
            Self::Ephemeral { sequential } => 1 + 2 * i32::from(sequential),
            Self::Container => 4,
            Self::Ttl { sequential, .. } => 5 + i32::from(sequential),
        }
    }
}

/// What happened to a watched node. The values are those on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventType {
    /// It was created.
    Created = 1,
    /// It was deleted.
    Deleted = 2,
    /// Its data was set.
    Changed = 3,
    /// A child was created or deleted.
    Child = 4,
}
