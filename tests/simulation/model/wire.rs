//! The server's side of the wire format. It shares no code with the client's, so one mistake cannot hide in both.

use super::tree::Node;
use bytes::Buf;
use std::{fmt, rc::Rc};

pub type Path = Rc<str>;

pub const NONODE: i32 = -101;
pub const BADVERSION: i32 = -103;
pub const NOCHILDRENFOREPHEMERALS: i32 = -108;
pub const NODEEXISTS: i32 = -110;
pub const NOTEMPTY: i32 = -111;
pub const SESSIONEXPIRED: i32 = -112;
pub const NOWATCHER: i32 = -121;

/// A node's data.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Data(pub Option<Rc<[u8]>>);

impl Data {
    pub fn bytes(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", self.bytes().escape_ascii())
    }
}

#[derive(Debug)]
pub struct ConnectRequest {
    pub last_zxid: i64,
    pub timeout_ms: i32,
    pub session: i64,
}

#[derive(Debug)]
pub enum Write {
    Create { path: Path, data: Data, flags: i32 },
    Delete { path: Path, version: i32 },
    Set { path: Path, data: Data, version: i32 },
    Check { path: Path, version: i32 },
}

/// A request that only the leader can answer.
#[derive(Debug)]
pub enum Forwarded {
    Write(Write),
    Multi(Vec<Write>),
    Sync(Path),
    Close,
}

/// A request that any server answers from its own copy of the tree.
#[derive(Debug)]
pub enum Local {
    Exists { path: Path, watch: bool },
    Data { path: Path, watch: bool },
    Children { path: Path, watch: bool, with_stat: bool },
    Acl(Path),
    MultiRead(Vec<Local>),
    Ephemerals(Path),
    SetWatches { since: i64, data: Vec<Path>, absent: Vec<Path>, children: Vec<Path> },
    WatchTree(Path),
    RemoveWatches { path: Path, kind: i32 },
    Ping,
}

#[derive(Debug)]
pub enum Request {
    Forwarded(Forwarded),
    Local(Local),
}

/// Reads a frame from a client. Bytes that are not the protocol fail the test.
pub struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    pub fn hello(mut self) -> ConnectRequest {
        assert_eq!(self.int(), 0, "the protocol version");
        ConnectRequest { last_zxid: self.0.get_i64(), timeout_ms: self.int(), session: self.0.get_i64() }
    }

    pub fn request(mut self) -> (i32, Request) {
        let (xid, op) = (self.int(), self.int());
        let request = match op {
            2 | 5 | 15 | 19 => Request::Forwarded(Forwarded::Write(self.write(op))),
            14 => Request::Forwarded(Forwarded::Multi(self.steps(Self::write))),
            9 => Request::Forwarded(Forwarded::Sync(self.path())),
            -11 => Request::Forwarded(Forwarded::Close),
            _ => Request::Local(self.local(op)),
        };
        assert!(self.0.is_empty(), "{request:?} has bytes left over");
        (xid, request)
    }

    fn write(&mut self, op: i32) -> Write {
        let path = self.path();
        match op {
            2 => Write::Delete { path, version: self.int() },
            5 => Write::Set { path, data: self.data(), version: self.int() },
            13 => Write::Check { path, version: self.int() },
            15 | 19 => {
                let data = self.data();
                let acl = (self.int(), self.int(), self.path(), self.path());
                assert_eq!(acl, (1, 31, "world".into(), "anyone".into()), "the model knows only the open ACL");
                Write::Create { path, data, flags: self.int() }
            }
            _ => panic!("the model knows no write {op}"),
        }
    }

    fn local(&mut self, op: i32) -> Local {
        match op {
            3 => Local::Exists { path: self.path(), watch: self.bool() },
            4 => Local::Data { path: self.path(), watch: self.bool() },
            6 => Local::Acl(self.path()),
            8 | 12 => Local::Children { path: self.path(), watch: self.bool(), with_stat: op == 12 },
            11 => Local::Ping,
            18 => Local::RemoveWatches { path: self.path(), kind: self.int() },
            22 => Local::MultiRead(self.steps(Self::local)),
            101 => Local::SetWatches {
                since: self.0.get_i64(),
                data: self.paths(),
                absent: self.paths(),
                children: self.paths(),
            },
            103 => Local::Ephemerals(self.path()),
            106 => {
                let path = self.path();
                assert_eq!(self.int(), 1, "the model knows no persistent watch but the recursive one");
                Local::WatchTree(path)
            }
            _ => panic!("the model knows no request {op}"),
        }
    }

    fn steps<T>(&mut self, step: fn(&mut Self, i32) -> T) -> Vec<T> {
        let next = || {
            let (op, done, _) = (self.int(), self.bool(), self.int());
            (!done).then(|| step(self, op))
        };
        std::iter::from_fn(next).collect()
    }

    fn int(&mut self) -> i32 {
        self.0.get_i32()
    }

    fn bool(&mut self) -> bool {
        self.0.get_u8() != 0
    }

    fn buffer(&mut self) -> Option<&[u8]> {
        let length = usize::try_from(self.int()).ok()?;
        Some(self.0.split_off(..length).expect("a request is cut short"))
    }

    fn data(&mut self) -> Data {
        Data(self.buffer().map(Rc::from))
    }

    fn path(&mut self) -> Path {
        str::from_utf8(self.buffer().unwrap()).unwrap().into()
    }

    fn paths(&mut self) -> Vec<Path> {
        (0..self.int()).map(|_| self.path()).collect()
    }
}

/// Bytes for a client.
#[derive(Default)]
pub struct Record(pub Vec<u8>);

/// The body of an answer, or an error code.
pub type Answer = Result<Record, i32>;

impl Record {
    pub fn new() -> Self {
        Self(Vec::with_capacity(192))
    }

    pub fn welcome(session: i64, timeout_ms: i32) -> Self {
        Self::frame(|out| out.int(0).int(timeout_ms).long(session).buffer(&[0; 16]).raw(&[0]))
    }

    pub fn reply(xid: i32, zxid: i64, answer: &Answer) -> Self {
        Self::frame(|out| match answer {
            Ok(body) => out.int(xid).long(zxid).int(0).raw(&body.0),
            Err(code) => out.int(xid).long(zxid).int(*code),
        })
    }

    pub fn notification(event: i32, path: &str) -> Self {
        const CONNECTED: i32 = 3;
        Self::frame(|out| out.int(-1).long(-1).int(0).int(event).int(CONNECTED).text(path))
    }

    fn frame(body: impl FnOnce(Self) -> Self) -> Self {
        let mut frame = body(Self::new().int(0));
        let length = frame.0.len() as i32 - 4;
        frame.0[..4].copy_from_slice(&length.to_be_bytes());
        frame
    }

    pub fn step(self, op: i32, body: &Self) -> Self {
        self.int(op).raw(&[0]).int(0).raw(&body.0)
    }

    pub fn failed_step(self, code: i32) -> Self {
        self.int(-1).raw(&[0]).int(code).int(code)
    }

    pub fn end_of_steps(self) -> Self {
        self.int(-1).raw(&[1]).int(-1)
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn int(self, value: i32) -> Self {
        self.raw(&value.to_be_bytes())
    }

    fn long(self, value: i64) -> Self {
        self.raw(&value.to_be_bytes())
    }

    fn buffer(self, bytes: &[u8]) -> Self {
        self.int(bytes.len() as i32).raw(bytes)
    }

    pub fn text(self, text: &str) -> Self {
        self.buffer(text.as_bytes())
    }

    pub fn texts<'a>(self, texts: impl Iterator<Item = &'a str> + Clone) -> Self {
        texts.clone().fold(self.int(texts.count() as i32), Self::text)
    }

    pub fn data(self, data: &Data) -> Self {
        match &data.0 {
            Some(bytes) => self.buffer(bytes),
            None => self.int(-1),
        }
    }

    pub fn stat(self, node: &Node) -> Self {
        let times = self.long(node.czxid).long(node.mzxid).long(node.ctime).long(node.mtime);
        let versions = times.int(node.version).int(node.cversion()).int(0);
        versions.long(node.owner).int(node.data.bytes().len() as i32).int(node.children).long(node.pzxid)
    }
}
