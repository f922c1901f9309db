//! The leader: it keeps the sessions, orders all writes, and hands them to the servers as a log.

use super::tree::{Change, Stamp, Tree};
use super::wire::{Answer, ConnectRequest, Forwarded, Path, Record, SESSIONEXPIRED, Write};
use super::{ConnectionId, Release};
use crate::trace::{MS, NEVER, Nanos, Trace, note};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use zk_rs::proto::EventType;

/// What a server sends to the leader.
pub enum Message {
    ConnectRequest(ConnectionId, ConnectRequest),
    Request {
        from: ConnectionId,
        session: i64,
        xid: i32,
        request: Forwarded,
    },
    /// The sessions that were heard from since the last report. Nothing else keeps a follower's sessions alive.
    Activity(Vec<i64>),
}

impl Message {
    pub fn is_lone_delete_or_set(&self) -> bool {
        matches!(self, Self::Request { request: Forwarded::Write(Write::Delete { .. } | Write::Set { .. }), .. })
    }
}

/// What the server that has the connection does when it gets to a [`Commit`].
pub enum Verdict {
    /// Both are 0 for an expired session.
    ConnectResponse {
        session: i64,
        timeout_ms: i32,
    },
    Reply {
        xid: i32,
        answer: Answer,
    },
    /// The session has moved to another server.
    HangUp,
}

pub struct Commit {
    pub at: Nanos,
    /// The newest transaction, and the tree after it.
    pub zxid: i64,
    pub tree: Tree,
    /// The session that asked for the changes, or 0.
    pub author: i64,
    pub changes: Vec<Change>,
    pub verdict: Option<(ConnectionId, Verdict)>,
    pub ended_session: Option<i64>,
}

struct Session {
    timeout: Nanos,
    expires: Nanos,
    server: usize,
}

pub struct Leader {
    trace: Rc<Trace>,
    release: Release,
    tick: Nanos,
    pub tree: Tree,
    zxid: i64,
    pub log: Vec<Commit>,
    sessions: BTreeMap<i64, Session>,
    last_session: i64,
    /// Sessions that were ended before their time, which no lease can guard against.
    pub killed: BTreeSet<i64>,
    pub wipes: u32,
}

impl Leader {
    pub fn new(trace: Rc<Trace>, release: Release, tick: Nanos, tree: Tree) -> Self {
        let (log, sessions, killed) = (Vec::with_capacity(128), BTreeMap::new(), BTreeSet::new());
        Self { trace, release, tick, tree, zxid: 0, log, sessions, last_session: 0, killed, wipes: 0 }
    }

    pub fn sessions(&self) -> impl Iterator<Item = i64> {
        self.sessions.keys().copied()
    }

    fn append(&mut self, author: i64, changes: Vec<Change>, verdict: Option<(ConnectionId, Verdict)>) -> &mut Commit {
        for change in &changes {
            note!(self.trace, "leader: zxid {} {:?} {}", self.zxid, change.event, change.path);
        }
        let (at, zxid, tree) = (self.trace.now(), self.zxid, self.tree.clone());
        self.log.push(Commit { at, zxid, tree, author, changes, verdict, ended_session: None });
        self.log.last_mut().unwrap()
    }

    /// Even a write that fails uses up a number.
    fn stamp(&mut self, session: i64) -> Stamp {
        self.zxid += 1;
        Stamp { session, zxid: self.zxid, millis: (self.trace.now() / MS) as i64 }
    }

    pub fn touch(&mut self, session: i64, at: Nanos) {
        if let Some(session) = self.sessions.get_mut(&session) {
            session.expires = ((at + session.timeout) / self.tick + 1) * self.tick;
        }
    }

    pub fn hear(&mut self, server: usize, message: Message) {
        match message {
            Message::Activity(sessions) => sessions.into_iter().for_each(|id| self.touch(id, self.trace.now())),
            Message::ConnectRequest(from, hello) => {
                let verdict = self.greet(server, &hello);
                self.append(0, Vec::new(), Some((from, verdict)));
            }
            Message::Request { from, session, xid, request } => {
                let (mut changes, closes) = (Vec::new(), matches!(request, Forwarded::Close));
                let answer = match (request, self.sessions.get(&session)) {
                    (Forwarded::Sync(path), _) => Some(Ok(Record::new().text(&path))),
                    (_, None) => Some(Err(SESSIONEXPIRED)),
                    (_, Some(known)) if known.server != server => None,
                    (Forwarded::Write(write), _) => Some(self.write(session, &write, &mut changes)),
                    (Forwarded::Multi(steps), _) => Some(Ok(self.multi(session, &steps, &mut changes))),
                    (Forwarded::Close, _) => {
                        changes = self.remove_session(session);
                        Some(Ok(Record::default()))
                    }
                };
                let ended = (closes && answer.is_some()).then_some(session);
                let verdict = answer.map_or(Verdict::HangUp, |answer| Verdict::Reply { xid, answer });
                self.append(session, changes, Some((from, verdict))).ended_session = ended;
            }
        }
    }

    pub fn move_session(&mut self, session: i64, server: usize) {
        self.sessions.entry(session).and_modify(|session| session.server = server);
    }

    fn greet(&mut self, server: usize, hello: &ConnectRequest) -> Verdict {
        let mut session = hello.session;
        if session == 0 {
            self.last_session += 1;
            session = self.stamp(self.last_session).session;
            self.sessions.insert(session, Session { timeout: hello.timeout_ms as Nanos * MS, expires: NEVER, server });
        }
        if !self.sessions.contains_key(&session) {
            return Verdict::ConnectResponse { session: 0, timeout_ms: 0 };
        }
        self.move_session(session, server);
        self.touch(session, self.trace.now());
        Verdict::ConnectResponse { session, timeout_ms: hello.timeout_ms }
    }

    fn write(&mut self, session: i64, write: &Write, changes: &mut Vec<Change>) -> Answer {
        let stamp = self.stamp(session);
        changes.extend(self.tree.apply(write, stamp)?);
        Ok(result(changes.last()).1)
    }

    fn multi(&mut self, session: i64, steps: &[Write], changes: &mut Vec<Change>) -> Record {
        const CREATE_WITHOUT_STAT: i32 = 1;
        const ROLLED_BACK: i32 = -2;
        let (stamp, mut draft, mut body) = (self.stamp(session), self.tree.clone(), Record::new());
        for (index, step) in steps.iter().enumerate() {
            let change = match draft.apply(step, stamp) {
                Ok(change) => change,
                Err(code) => {
                    changes.clear();
                    let codes = std::iter::repeat_n(0, index).chain([code]).chain(std::iter::repeat(ROLLED_BACK));
                    return codes.take(steps.len()).fold(Record::new(), Record::failed_step).end_of_steps();
                }
            };
            body = match (step, &change) {
                (Write::Create { flags: 0..4, .. }, Some(change)) if self.release == Release::V3_8 => {
                    body.step(CREATE_WITHOUT_STAT, &Record::new().text(&change.path))
                }
                _ => {
                    let (op, record) = result(change.as_ref());
                    body.step(op, &record)
                }
            };
            changes.extend(change);
        }
        self.tree = draft;
        body.end_of_steps()
    }

    fn delete_all(&mut self, paths: Vec<Path>) -> Vec<Change> {
        let stamp = self.stamp(0);
        paths
            .into_iter()
            .filter_map(|path| self.tree.apply(&Write::Delete { path, version: -1 }, stamp).unwrap())
            .collect()
    }

    fn remove_session(&mut self, session: i64) -> Vec<Change> {
        note!(self.trace, "leader: session {session} ends");
        self.sessions.remove(&session);
        self.delete_all(self.tree.ephemerals(session).cloned().collect())
    }

    fn expire(&mut self, session: i64) {
        let changes = self.remove_session(session);
        self.append(0, changes, None).ended_session = Some(session);
    }

    pub fn next_expiry(&self) -> Nanos {
        self.sessions.values().map(|session| session.expires).min().unwrap_or(NEVER)
    }

    pub fn expire_overdue(&mut self) {
        while let Some((&id, _)) = self.sessions.iter().find(|(_, session)| session.expires <= self.trace.now()) {
            self.expire(id);
        }
    }

    /// Ends a session as somebody who knows its password can.
    pub fn kill(&mut self, session: i64) {
        if self.sessions.contains_key(&session) {
            self.killed.insert(session);
            self.expire(session);
        }
    }

    /// Deletes the containers that have lost their last child.
    pub fn reap(&mut self) {
        let spent = self.tree.nodes().filter(|(_, node)| node.is_container && node.children == 0 && node.births > 0);
        let paths: Vec<_> = spent.map(|(path, _)| path.clone()).collect();
        if !paths.is_empty() {
            let changes = self.delete_all(paths);
            self.append(0, changes, None);
        }
    }

    /// A new leader grants every session a fresh timeout.
    pub fn take_office(&mut self, at: Nanos) {
        self.sessions().collect::<Vec<_>>().into_iter().for_each(|session| self.touch(session, at));
    }

    pub fn wipe(&mut self) {
        self.killed.extend(std::mem::take(&mut self.sessions).into_keys());
        let mut paths: Vec<_> = self.tree.nodes().skip(1).map(|(path, _)| path.clone()).collect();
        paths.reverse();
        let changes = self.delete_all(paths);
        (self.tree, self.zxid, self.wipes) = (Tree::empty(), 0, self.wipes + 1);
        self.append(0, changes, None);
    }
}

/// The opcode and the body of the answer to a write that succeeded.
fn result(change: Option<&Change>) -> (i32, Record) {
    match change {
        None => (13, Record::default()),
        Some(Change { after: None, .. }) => (2, Record::default()),
        Some(Change { event: EventType::Changed, after: Some(node), .. }) => (5, Record::new().stat(node)),
        Some(Change { path, after: Some(node), .. }) => (15, Record::new().text(path).stat(node)),
    }
}
