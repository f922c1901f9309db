//! The ZooKeeper wire protocol: records, error codes, framing and path rules.

mod error;
mod path;
mod record;
mod reply;
mod request;
mod wire;

pub use error::{Code, Error, Result, Situation, tolerate};
pub use path::{Chroot, Path};
pub use record::{Acl, CREATOR_ACL, CreateMode, Credential, EventType, OPEN_ACL, Secret, SessionId, Stat, Zxid, perm};
pub use reply::{ConnectResponse, Frame, Names, Node, Reply, decode_reply};
pub use request::{ConnectRequest, Op, Request, WatchKind};
pub use wire::{MAX_REPLY, Malformed, READ_SIZE, split_frame};

/// The largest request that a server with the default `jute.maxbuffer` accepts.
pub const DEFAULT_MAX_PACKET: usize = 0xf_ffff;
