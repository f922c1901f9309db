//! Requests and their encoding.

use super::wire::{Sink, Tally, frame};
use super::{Acl, CreateMode, Credential, Path, SessionId, Zxid};
use bytes::BytesMut;
use std::time::Duration;

/// The first frame on a connection: it opens a session, or resumes one.
#[derive(Debug)]
pub struct ConnectRequest<'a> {
    /// The newest transaction seen. A server that is behind it hangs up.
    pub last_zxid: Zxid,
    /// The session timeout to ask for.
    pub timeout: Duration,
    /// The session to resume, or 0.
    pub session: SessionId,
    /// That session's password.
    pub password: &'a [u8],
    /// Whether a read-only server will do.
    pub read_only: bool,
}

impl ConnectRequest<'_> {
    /// Appends the frame.
    pub fn encode(&self, out: &mut BytesMut) {
        let timeout = i32::try_from(self.timeout.as_millis()).unwrap_or(i32::MAX);
        frame(out, |out| {
            out.int(0).long(self.last_zxid.0).int(timeout).long(self.session.0);
            out.buffer(Some(self.password)).bool(self.read_only);
        });
    }
}

/// The server's two tables of one-shot watches. The values are those on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum WatchKind {
    /// The list of children.
    Children = 1,
    /// The node's existence and data.
    Data = 2,
}

/// An opcode.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Delete = 2,
    Exists = 3,
    GetData = 4,
    SetData = 5,
    GetAcl = 6,
    SetAcl = 7,
    GetChildren = 8,
    Sync = 9,
    Ping = 11,
    GetChildren2 = 12,
    Check = 13,
    Multi = 14,
    Create2 = 15,
    Reconfig = 16,
    RemoveWatches = 18,
    CreateContainer = 19,
    CreateTtl = 21,
    MultiRead = 22,
    Auth = 100,
    SetWatches = 101,
    Sasl = 102,
    GetEphemerals = 103,
    CountDescendants = 104,
    AddWatch = 106,
    WhoAmI = 107,
    Close = -11,
}

impl Op {
    /// Whether it is a read whose reply grows with what the server has stored.
    pub fn has_unbounded_reply(self) -> bool {
        matches!(self, Self::GetData | Self::GetChildren | Self::GetChildren2 | Self::MultiRead | Self::GetEphemerals)
    }

    /// The xid that the server answers this opcode with, whatever the request said.
    pub fn fixed_xid(self) -> Option<i32> {
        match self {
            Self::Ping => Some(-2),
            Self::Auth => Some(-4),
            _ => None,
        }
    }
}

/// A request. Names and fields follow the server's `zookeeper.jute`.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    Create {
        path: &'a str,
        data: Option<&'a [u8]>,
        acl: &'a [Acl],
        mode: CreateMode,
    },
    Delete {
        path: &'a str,
        version: i32,
    },
    SetData {
        path: &'a str,
        data: Option<&'a [u8]>,
        version: i32,
    },
    SetAcl {
        path: &'a str,
        acl: &'a [Acl],
        version: i32,
    },
    /// Only as a step of [`Request::Multi`].
    Check {
        path: &'a str,
        version: i32,
    },
    Exists {
        path: &'a str,
        watch: bool,
    },
    GetData {
        path: &'a str,
        watch: bool,
    },
    GetAcl {
        path: &'a str,
    },
    /// The names alone.
    GetChildren {
        path: &'a str,
    },
    /// With the parent's stat. Servers cache these listings and no others, but take none in a `MultiRead`.
    GetChildren2 {
        path: &'a str,
        watch: bool,
    },
    Sync {
        path: &'a str,
    },
    /// Writes that all happen or all fail.
    Multi(&'a [Request<'a>]),
    /// `GetData` and `GetChildren` steps, each with its own result.
    MultiRead(&'a [Request<'a>]),
    Reconfig {
        joining: Option<&'a [u8]>,
        leaving: Option<&'a [u8]>,
        members: Option<&'a [u8]>,
        version: i64,
    },
    /// Arms watches again, and fires those whose node changed after `since`.
    SetWatches {
        since: Zxid,
        data: &'a [Path],
        absent: &'a [Path],
        children: &'a [Path],
    },
    /// A persistent, recursive watch.
    WatchTree {
        path: &'a str,
    },
    /// Removes the watches of one kind, or all of them.
    RemoveWatches {
        path: &'a str,
        kind: Option<WatchKind>,
    },
    GetEphemerals {
        prefix: &'a str,
    },
    CountDescendants {
        path: &'a str,
    },
    Auth(&'a Credential),
    Sasl(&'a [u8]),
    WhoAmI,
    Ping,
    Close,
}

impl Request<'_> {
    /// The opcode.
    pub fn op(&self) -> Op {
        match self {
            Self::Create { mode: CreateMode::Container, .. } => Op::CreateContainer,
            Self::Create { mode: CreateMode::Ttl { .. }, .. } => Op::CreateTtl,
            Self::Create { .. } => Op::Create2,
            Self::Delete { .. } => Op::Delete,
            Self::SetData { .. } => Op::SetData,
            Self::SetAcl { .. } => Op::SetAcl,
            Self::Check { .. } => Op::Check,
            Self::Exists { .. } => Op::Exists,
            Self::GetData { .. } => Op::GetData,
            Self::GetAcl { .. } => Op::GetAcl,
            Self::GetChildren { .. } => Op::GetChildren,
            Self::GetChildren2 { .. } => Op::GetChildren2,
            Self::Sync { .. } => Op::Sync,
            Self::Multi(_) => Op::Multi,
            Self::MultiRead(_) => Op::MultiRead,
            Self::Reconfig { .. } => Op::Reconfig,
            Self::SetWatches { .. } => Op::SetWatches,
            Self::WatchTree { .. } => Op::AddWatch,
            Self::RemoveWatches { .. } => Op::RemoveWatches,
            Self::GetEphemerals { .. } => Op::GetEphemerals,
            Self::CountDescendants { .. } => Op::CountDescendants,
            Self::Auth(_) => Op::Auth,
            Self::Sasl(_) => Op::Sasl,
            Self::WhoAmI => Op::WhoAmI,
            Self::Ping => Op::Ping,
            Self::Close => Op::Close,
        }
    }

    /// The size that the server compares with its packet limit.
    pub fn size(&self) -> usize {
        let mut tally = Tally(8);
        self.body(&mut tally);
        tally.0
    }

    /// What it adds to the size of a `Multi` or `MultiRead`, where its header has a flag more.
    pub fn size_as_step(&self) -> usize {
        self.size() + 1
    }

    /// How many of any of these steps fit in `room` bytes; at least one.
    pub fn steps_fitting(steps: impl Iterator<Item = Self>, room: usize) -> usize {
        steps.map(|step| step.size_as_step()).max().map_or(1, |largest| (room / largest).max(1))
    }

    /// Appends the frame.
    pub fn encode(&self, xid: i32, out: &mut BytesMut) {
        frame(out, |out| self.body(out.int(xid).int(self.op() as i32)));
    }

    fn body(&self, out: &mut impl Sink) {
        const RECURSIVE: i32 = 1;
        const ANY_KIND: i32 = 3;
        match *self {
            Self::Create { path, data, acl, mode } => {
                out.text(path).buffer(data).acl(acl).int(mode.flags());
                match mode {
                    CreateMode::Ttl { millis, .. } => out.long(millis),
                    _ => out,
                }
            }
            Self::Delete { path, version } | Self::Check { path, version } => out.text(path).int(version),
            Self::SetData { path, data, version } => out.text(path).buffer(data).int(version),
            Self::SetAcl { path, acl, version } => out.text(path).acl(acl).int(version),
            Self::Exists { path, watch } | Self::GetData { path, watch } => out.text(path).bool(watch),
            Self::GetChildren { path } => out.text(path).bool(false),
            Self::GetChildren2 { path, watch } => out.text(path).bool(watch),
            Self::GetAcl { path }
            | Self::Sync { path }
            | Self::GetEphemerals { prefix: path }
            | Self::CountDescendants { path } => out.text(path),
            Self::Multi(steps) | Self::MultiRead(steps) => {
                for step in steps {
                    step.body(out.int(step.op() as i32).bool(false).int(-1));
                }
                out.int(-1).bool(true).int(-1)
            }
            Self::Reconfig { joining, leaving, members, version } => {
                out.buffer(joining).buffer(leaving).buffer(members).long(version)
            }
            Self::SetWatches { since, data, absent, children } => {
                [data, absent, children].iter().fold(out.long(since.0), |out, paths| {
                    paths.iter().fold(out.int(paths.len() as i32), |out, path| out.text(path))
                })
            }
            Self::WatchTree { path } => out.text(path).int(RECURSIVE),
            Self::RemoveWatches { path, kind } => out.text(path).int(kind.map_or(ANY_KIND, |kind| kind as i32)),
            Self::Auth(credential) => out.int(0).text(&credential.scheme).buffer(Some(&credential.proof.0)),
            Self::Sasl(token) => out.buffer(Some(token)),
            Self::WhoAmI | Self::Ping | Self::Close => out,
        };
    }
}
