//! Replies and their decoding. No input makes it panic, or allocate beyond the input's size class.

use super::wire::{Decoded, Malformed, Reader, STAT_SIZE};
use super::{Acl, Code, EventType, Op, Path, Secret, SessionId, Stat, Zxid};
use bytes::{Buf, Bytes};
use std::time::Duration;

/// The server's answer to a [`ConnectRequest`](super::ConnectRequest).
#[derive(Debug)]
pub struct ConnectResponse {
    /// The session timeout granted; none if the session to resume has expired.
    pub timeout: Option<Duration>,
    /// The session.
    pub session: SessionId,
    /// What resumes it.
    pub password: Secret,
    /// Whether the server is cut off from its quorum and only serves reads.
    pub read_only: bool,
}

impl ConnectResponse {
    /// Decodes the first frame of a connection.
    pub fn decode(frame: Bytes) -> Decoded<Self> {
        let mut reader = Reader(frame);
        if reader.int()? != 0 {
            return Err(Malformed::Field("protocol version"));
        }
        let millis = u64::try_from(reader.int()?).ok().filter(|&millis| millis > 0);
        Ok(Self {
            timeout: millis.map(Duration::from_millis),
            session: SessionId(reader.long()?),
            password: Secret(reader.buffer()?.unwrap_or_default().to_vec()),
            read_only: reader.bool().unwrap_or(false),
        })
    }
}

/// Any later frame.
#[derive(Debug)]
pub enum Frame {
    /// A watch fired.
    Notification(EventType, Path),
    /// A notification of a type that this client never asks for.
    Ignored,
    /// The answer to a request, whose opcode [`decode_reply`] needs to read the body.
    #[allow(missing_docs)]
    Answer { xid: i32, zxid: Zxid, code: Code, body: Bytes },
}

impl Frame {
    /// A refusal that stands for the answer at the front of `input`, once its length and header are there.
    pub fn in_place_of_oversized(input: &[u8]) -> Option<Self> {
        let mut header = input.get(4..16)?;
        let (xid, zxid) = (header.get_i32(), Zxid(header.get_i64()));
        Some(Self::Answer { xid, zxid, code: Code::REPLY_TOO_LARGE, body: Bytes::new() })
    }

    /// Decodes the header, and all of a notification.
    pub fn decode(frame: Bytes) -> Decoded<Self> {
        use EventType::{Changed, Child, Created, Deleted};
        let mut reader = Reader(frame);
        let (xid, zxid, code) = (reader.int()?, Zxid(reader.long()?), Code(reader.int()?));
        if xid != -1 {
            return Ok(Self::Answer { xid, zxid, code, body: reader.0 });
        }
        let (number, _state) = (reader.int()?, reader.int()?);
        match [Created, Deleted, Changed, Child].into_iter().find(|&kind| kind as i32 == number) {
            Some(kind) => Ok(Self::Notification(kind, path(&mut reader)?)),
            None => Ok(Self::Ignored),
        }
    }
}

/// A node's data and stat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// The data. It shares the receive buffer, so copy it to keep it for long.
    pub data: Option<Bytes>,
    /// The stat.
    pub stat: Stat,
}

/// A list of names, read in place: a node can have a great many children.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    count: usize,
    encoded: Bytes,
}

impl Names {
    fn decode(reader: &mut Reader) -> Decoded<Self> {
        let count = usize::try_from(reader.int()?).unwrap_or(0);
        let mut rest = &reader.0[..];
        for _ in 0..count {
            let name = next_name(&mut rest).filter(|name| name.is_ascii() || str::from_utf8(name).is_ok());
            name.ok_or(Malformed::Field("name"))?;
        }
        let length = reader.0.len() - rest.len();
        Ok(Self { count, encoded: reader.0.split_to(length) })
    }

    /// The names, in the server's order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.bytes().map(|name| str::from_utf8(name).unwrap_or_default())
    }

    /// The same without another look at their UTF-8, which is much of the cost of a long list.
    pub fn bytes(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let mut rest = &self.encoded[..];
        (0..self.count).map(move |_| next_name(&mut rest).unwrap_or_default())
    }
}

fn next_name<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(rest.try_get_i32().ok()?).ok()?;
    rest.split_off(..length)
}

/// The body of a successful answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Nothing but success.
    Done,
    /// The path of a new node. Servers before 3.8.2 leave out the stat inside a transaction.
    Created(Path, Option<Stat>),
    /// A stat.
    Stat(Stat),
    /// Data and stat.
    Node(Node),
    /// Children or ephemeral paths; with the parent's stat if it was asked for.
    Names(Names, Option<Stat>),
    /// An access control list.
    Acl(Vec<Acl>, Stat),
    /// A number of nodes.
    Count(i32),
    /// The connection's identities, as scheme and id.
    Identities(Vec<(String, String)>),
    /// The server's side of a SASL exchange.
    Token(Bytes),
    /// The result of each step.
    Steps(Vec<Result<Reply, Code>>),
}

impl Reply {
    /// The stat that came with it.
    pub fn stat(&self) -> Option<Stat> {
        match self {
            Self::Stat(stat) | Self::Node(Node { stat, .. }) | Self::Acl(_, stat) => Some(*stat),
            Self::Created(_, stat) | Self::Names(_, stat) => *stat,
            _ => None,
        }
    }

    /// For a write that succeeded, alone or as a transaction: the result of one step.
    pub fn of_step(&self, index: usize) -> &Self {
        let Self::Steps(steps) = self else { return self };
        steps.get(index).and_then(|step| step.as_ref().ok()).unwrap_or(&Self::Done)
    }

    /// For a transaction that failed: the step to blame, and its code.
    pub fn failed_step(&self) -> Option<(usize, Code)> {
        let Self::Steps(steps) = self else { return None };
        // Steps before the culprit carry OK, and those after it RUNTIMEINCONSISTENCY.
        let mut failures = steps.iter().enumerate().filter_map(|(n, step)| Some((n, *step.as_ref().err()?)));
        failures.find(|&(_, code)| code != Code::OK)
    }
}

/// Decodes the body of a successful answer to `op`.
pub fn decode_reply(op: Op, body: Bytes) -> Decoded<Reply> {
    let reader = &mut Reader(body);
    match op {
        Op::Multi | Op::MultiRead => steps(reader),
        _ => single(op, reader),
    }
}

#[inline(always)]
fn single(op: Op, reader: &mut Reader) -> Decoded<Reply> {
    Ok(match op {
        Op::Create2 | Op::CreateContainer | Op::CreateTtl => Reply::Created(path(reader)?, Some(reader.stat()?)),
        Op::Exists | Op::SetData | Op::SetAcl => Reply::Stat(reader.stat()?),
        Op::GetData | Op::Reconfig => Reply::Node(Node { data: reader.buffer()?, stat: reader.stat()? }),
        Op::GetChildren | Op::GetEphemerals => Reply::Names(Names::decode(reader)?, None),
        Op::GetChildren2 => Reply::Names(Names::decode(reader)?, Some(reader.stat()?)),
        Op::GetAcl => Reply::Acl(reader.list(acl)?, reader.stat()?),
        Op::CountDescendants => Reply::Count(reader.int()?),
        Op::WhoAmI => {
            Reply::Identities(reader.list(|reader| Ok((reader.text(str::to_owned)?, reader.text(str::to_owned)?)))?)
        }
        Op::Sasl => Reply::Token(reader.buffer()?.unwrap_or_default()),
        _ => Reply::Done,
    })
}

fn steps(reader: &mut Reader) -> Decoded<Reply> {
    const ERROR: i32 = -1;
    const CREATE_WITHOUT_STAT: i32 = 1;
    const STEP_OPS: [Op; 6] = [Op::Create2, Op::Delete, Op::SetData, Op::Check, Op::GetData, Op::GetChildren];
    // Most results have a header and a stat.
    let mut results = Vec::with_capacity(reader.0.len() / (9 + STAT_SIZE));
    loop {
        let (number, done, _code) = (reader.int()?, reader.bool()?, reader.int()?);
        if done {
            return Ok(Reply::Steps(results));
        }
        results.push(match number {
            ERROR => Err(Code(reader.int()?)),
            CREATE_WITHOUT_STAT => Ok(Reply::Created(path(reader)?, None)),
            _ => {
                let op = STEP_OPS.into_iter().find(|&op| op as i32 == number);
                Ok(single(op.ok_or(Malformed::Field("step type"))?, reader)?)
            }
        });
    }
}

fn path(reader: &mut Reader) -> Decoded<Path> {
    reader.text(|text| text.starts_with('/').then(|| Path::trusted(text)))?.ok_or(Malformed::Field("path"))
}

fn acl(reader: &mut Reader) -> Decoded<Acl> {
    Ok(Acl { perms: reader.int()?, scheme: reader.text(str::to_owned)?.into(), id: reader.text(str::to_owned)?.into() })
}
