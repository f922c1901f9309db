//! One server: its clients, its copy of the tree, and its link to the leader.

use super::client::Client;
use super::leader::{Commit, Leader, Message, Verdict};
use super::tree::Tree;
use super::wire::{Reader, Record, Request};
use super::{Blueprint, ConnectionId};
use crate::trace::{NEVER, Nanos, Trace, note};
use std::collections::VecDeque;
use std::rc::Rc;

/// For how many ticks a follower goes on serving without its leader.
const SYNC_LIMIT: Nanos = 5;

pub struct Server {
    trace: Rc<Trace>,
    index: usize,
    /// How long a message to or from the leader takes.
    lag: Nanos,
    /// Between reports of session activity. The leader's own clients need none.
    report_interval: Nanos,
    pub clients: Vec<Client>,
    tree: Tree,
    zxid: i64,
    /// How much of the leader's log it has.
    pub applied: usize,
    uplink: VecDeque<(Nanos, Message)>,
    active_sessions: Vec<i64>,
    report_at: Nanos,
    cut_off_until: Nanos,
    gives_up_at: Nanos,
    pub down_until: Nanos,
}

impl Server {
    pub fn new(trace: Rc<Trace>, index: usize, blueprint: &Blueprint) -> Self {
        let is_follower = index > 0;
        Self {
            trace,
            index,
            lag: if is_follower { blueprint.lag } else { 0 },
            report_interval: if is_follower { blueprint.tick / 2 } else { 1 },
            clients: Vec::new(),
            tree: blueprint.tree.clone(),
            zxid: 0,
            applied: 0,
            uplink: VecDeque::new(),
            active_sessions: Vec::new(),
            report_at: NEVER,
            cut_off_until: 0,
            gives_up_at: NEVER,
            down_until: 0,
        }
    }

    fn forward(&mut self, message: Message) {
        self.uplink.push_back((self.trace.now() + self.lag, message));
    }

    pub fn receive(&mut self, id: ConnectionId, bytes: &[u8]) {
        let Some(index) = self.clients.iter().position(|client| client.id == id) else { return };
        let mut input = std::mem::take(&mut self.clients[index].input);
        input.extend_from_slice(bytes);
        let mut rest = &input[..];
        while !self.clients[index].is_closed
            && let Some((length, tail)) = rest.split_first_chunk()
            && let Some((frame, tail)) = tail.split_at_checked(u32::from_be_bytes(*length) as usize)
        {
            match self.clients[index].session {
                None => self.take_hello(index, Reader(frame)),
                Some(session) => self.take_request(index, session, Reader(frame)),
            }
            rest = tail;
        }
        input.drain(..input.len() - rest.len());
        self.clients[index].input = input;
    }

    fn take_hello(&mut self, index: usize, frame: Reader) {
        let (hello, id) = (frame.hello(), self.clients[index].id);
        note!(self.trace, "  c{id} -> {hello:?}");
        if hello.last_zxid > self.zxid {
            return self.clients[index].is_closed = true;
        }
        if hello.session != 0 {
            self.hang_up_on(hello.session);
        }
        self.clients[index].session = Some(hello.session);
        self.forward(Message::ConnectRequest(id, hello));
    }

    fn take_request(&mut self, index: usize, session: i64, frame: Reader) {
        let ((xid, request), client) = (frame.request(), &mut self.clients[index]);
        let from = client.id;
        note!(self.trace, "  c{from} -> #{xid} {request:?}");
        match request {
            Request::Local(request) => {
                client.queue.push_back(Some((xid, request)));
                client.serve(&self.tree, self.zxid);
            }
            Request::Forwarded(request) => {
                client.queue.push_back(None);
                self.forward(Message::Request { from, session, xid, request });
            }
        }
        if !self.active_sessions.contains(&session) {
            self.active_sessions.push(session);
        }
        self.report_at = self.trace.now().next_multiple_of(self.report_interval);
    }

    fn hang_up_on(&mut self, session: i64) {
        self.clients.iter_mut().for_each(|client| client.is_closed |= client.session == Some(session));
    }

    pub fn next_due(&self, log: &[Commit]) -> Nanos {
        let up = self.uplink.front().map_or(NEVER, |(due, _)| *due);
        // Without clients, it is enough to catch up when something else happens.
        let down = log.get(self.applied).filter(|_| !self.clients.is_empty()).map_or(NEVER, |next| next.at + self.lag);
        up.min(down).max(self.cut_off_until).min(self.report_at).min(self.gives_up_at)
    }

    pub fn talk_to(&mut self, leader: &mut Leader) {
        let now = self.trace.now();
        if self.gives_up_at <= now {
            self.stop(self.cut_off_until);
        }
        if self.report_at <= now {
            let sessions = std::mem::take(&mut self.active_sessions);
            self.forward(Message::Activity(sessions));
            self.report_at = NEVER;
        }
        let arrived = self.uplink.iter().take_while(|(due, _)| self.cut_off_until.max(*due) <= now).count();
        // The leader acts on a hello at once, while the writes before it are still in a queue. So a write
        // can be carried out long after its session has moved on and found no trace of it. The model spares
        // a lone delete or set, since no client can keep a late one from hitting a later node.
        if !self.uplink.range(..arrived).any(|(_, message)| message.is_lone_delete_or_set()) {
            for (_, message) in self.uplink.range(..arrived) {
                if let Message::ConnectRequest(_, hello) = message {
                    leader.move_session(hello.session, self.index);
                }
            }
        }
        self.uplink.drain(..arrived).for_each(|(_, message)| leader.hear(self.index, message));
    }

    pub fn catch_up(&mut self, log: &[Commit]) {
        while let Some(commit) = log.get(self.applied)
            && self.cut_off_until.max(commit.at + self.lag) <= self.trace.now()
        {
            self.apply(commit);
        }
    }

    pub fn apply(&mut self, commit: &Commit) {
        (self.tree, self.zxid, self.applied) = (commit.tree.clone(), commit.zxid, self.applied + 1);
        for client in &mut self.clients {
            commit.changes.iter().for_each(|change| client.fire_watches(change));
            match commit.verdict.as_ref().filter(|(asker, _)| *asker == client.id).map(|(_, verdict)| verdict) {
                Some(&Verdict::ConnectResponse { session, timeout_ms }) => {
                    note!(self.trace, "  c{} <- welcome to session {session}", client.id);
                    client.send(&Record::welcome(session, timeout_ms));
                    client.session = Some(session);
                    client.is_closed |= session == 0;
                }
                Some(Verdict::Reply { xid, answer }) => {
                    client.queue.pop_front();
                    client.reply(*xid, self.zxid, answer);
                    client.serve(&self.tree, self.zxid);
                }
                Some(Verdict::HangUp) => client.is_closed = true,
                None => {}
            }
        }
        commit.ended_session.into_iter().for_each(|session| self.hang_up_on(session));
    }

    /// Holds up everything between it and the leader. It goes on answering pings and reads.
    pub fn cut_off(&mut self, until: Nanos) {
        let limit = self.trace.now() + SYNC_LIMIT * 2 * self.report_interval;
        self.cut_off_until = self.cut_off_until.max(until);
        if until > limit {
            self.gives_up_at = self.gives_up_at.min(limit);
        }
    }

    pub fn stop(&mut self, until: Nanos) {
        note!(self.trace, "server {} stops", self.index);
        self.clients.iter_mut().for_each(|client| client.is_closed = true);
        self.uplink.clear();
        self.active_sessions.clear();
        (self.report_at, self.gives_up_at) = (NEVER, NEVER);
        self.down_until = self.down_until.max(until).max(self.cut_off_until);
    }
}
