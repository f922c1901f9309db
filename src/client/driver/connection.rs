//! One session, its socket, and the threads whose objects use it.

use super::identity::Identity;
use super::mailbox::Mailbox;
use super::neighbours::{Listener, Role};
use crate::client::net::dialer::Dialer;
use crate::client::net::socket::Socket;
use crate::client::net::transport::BRIEF_WAIT;
use crate::client::sys::wakeup::Wakeup;
use crate::session::{Event, OwnerId, Session, Time};
use bytes::BytesMut;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

/// How long a silent server can hold up the end of a session.
pub(super) const CLOSE_LIMIT: Duration = Duration::from_millis(800);
/// A receive buffer that a large reply has grown is given back after so long without one.
const BUFFER_LIFE: Duration = Duration::from_secs(1);
const LARGE_REPLY: usize = 128 << 10;
/// After a read with so many notifications, more are on their way. Letting them gather for a moment
/// spares both ends a wake-up for every few, so the last one arrives sooner.
const BURST: usize = 8;
const GATHERING: Duration = Duration::from_micros(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sharing {
    /// Open to every object with the same identity.
    Pooled,
    /// For the objects that it has, and ended after them.
    Private,
    /// The server has until then to confirm its end.
    Closing(Time),
}

pub(in crate::client) struct Connection {
    pub session: Session,
    pub(super) identity: Identity,
    pub(super) sharing: Sharing,
    /// Where each member's events go.
    pub(super) members: BTreeMap<OwnerId, Arc<Mailbox>>,
    /// Whether threads have shared it since it was last unused.
    pub(super) has_mixed_threads: bool,
    /// When an object last left it.
    pub(super) last_used: Time,
    pub(super) role: Role,
    pub(super) dialer: Dialer,
    socket: Option<Socket>,
    last_large_reply: Option<Time>,
    /// As of the last flush.
    outlook: Outlook,
}

/// What the session is waiting for.
#[derive(Default)]
struct Outlook {
    deadline: Option<Time>,
    unanswered_since: Option<Time>,
    is_dialling: bool,
}

impl Connection {
    pub(super) fn new(session: Session, identity: Identity, sharing: Sharing, dialer: Dialer) -> Self {
        let (members, has_mixed_threads, last_used, role, socket, last_large_reply, outlook) = Default::default();
        Self {
            session,
            identity,
            sharing,
            members,
            has_mixed_threads,
            last_used,
            role,
            dialer,
            socket,
            last_large_reply,
            outlook,
        }
    }

    pub(super) fn sockets(&mut self) -> impl Iterator<Item = &mut Socket> {
        self.socket.iter_mut().chain(self.dialer.sockets())
    }

    /// The server that it is connected to.
    pub(super) fn peer(&self) -> Option<SocketAddr> {
        self.socket.as_ref().map(|socket| socket.peer)
    }

    pub(super) fn listener(&mut self) -> Option<&mut Listener> {
        if let Role::Listening(listener) = &mut self.role { Some(listener) } else { None }
    }

    /// A neighbour has written to its listener.
    pub(super) fn note_asked(&mut self) {
        self.role = Role::Asked;
    }

    pub(super) fn members_on(&self, thread: &Arc<Mailbox>) -> impl Iterator<Item = OwnerId> {
        self.members.iter().filter(|(_, mailbox)| Arc::ptr_eq(mailbox, thread)).map(|(owner, _)| *owner)
    }

    pub(super) fn is_used_by_others(&self, thread: &Arc<Mailbox>) -> bool {
        self.members.values().any(|mailbox| !Arc::ptr_eq(mailbox, thread))
    }

    /// Whether a thread that is about to sleep should read it. One that waits for a lock must not stand
    /// between other threads and their replies, so it reads a shared connection only while an answer is due.
    pub(super) fn is_read_by(&self, thread: &Arc<Mailbox>) -> bool {
        let is_due = self.outlook.unanswered_since.is_some() || self.outlook.is_dialling;
        match self.members_on(thread).next() {
            Some(_) => is_due || !self.is_used_by_others(thread),
            // It may be clearing up after this thread.
            None => is_due && self.members.is_empty(),
        }
    }

    /// Closes the sockets and leaves the machine as it is.
    pub(super) fn drop_sockets(&mut self) {
        (self.socket, self.role) = (None, Role::None);
        self.dialer.stop();
    }

    pub fn is_closing(&self) -> bool {
        matches!(self.sharing, Sharing::Closing(_))
    }

    pub(super) fn close(&mut self, now: Time) {
        if !self.is_closing() {
            self.sharing = Sharing::Closing(now + CLOSE_LIMIT);
            self.role = Role::None;
            self.dialer.stop();
            self.session.close();
        }
    }

    /// Its socket, if that is free, all that it waits for is an answer, and that is not overdue.
    pub(super) fn socket_about_to_answer(&mut self, now: Time) -> Option<&mut Socket> {
        let is_fresh = self.outlook.unanswered_since.is_some_and(|since| now - since < BRIEF_WAIT);
        let is_all = is_fresh && !self.outlook.is_dialling;
        self.socket.as_mut().filter(|socket| is_all && socket.awaits_input_only() && !socket.is_lent())
    }

    /// Feeds the machine what was last read, and has it do what is due.
    pub(super) fn tick(&mut self, now: Time) {
        let mut machine = self.session.lock();
        if let Some(socket) = &mut self.socket {
            socket.unread_until.take_if(|until| *until <= now);
            match socket.take_arrival() {
                Ok(false) => {}
                arrival => {
                    machine.set_time(now);
                    if socket.input.len() > LARGE_REPLY {
                        self.last_large_reply = Some(now);
                    }
                    match arrival.map(|_| machine.receive(&mut socket.input)) {
                        Ok(BURST..) => socket.unread_until = Some(now + GATHERING),
                        Ok(_) => {}
                        Err(error) => machine.disconnect(&error.to_string()),
                    }
                    if socket.input.is_empty() && self.last_large_reply.take_if(|at| now - *at > BUFFER_LIFE).is_some()
                    {
                        socket.input = BytesMut::new();
                    }
                }
            }
        }
        machine.tick(now);
    }

    /// Makes the socket do what the machine wants, and passes its events on. Returns whether that told the
    /// machine anything. `on_lookup` is woken when a name's lookup ends.
    pub(super) fn flush(&mut self, on_lookup: &Arc<Wakeup>) -> bool {
        let machine = &mut *self.session.lock();
        let before = (machine.is_linked(), machine.state(), machine.epoch());
        let close_limit = if let Sharing::Closing(limit) = self.sharing { Some(limit) } else { None };
        if close_limit.is_some_and(|limit| limit <= machine.now()) {
            machine.disconnect("the server did not confirm the session's end");
        }
        if !machine.is_linked() && self.socket.take().is_some() {
            self.role = Role::None;
            self.dialer.restart(machine);
        }
        if machine.wants_connection()
            && let Some(socket) = self.dialer.advance(machine, on_lookup)
        {
            self.socket = Some(socket);
        }
        if let Some(socket) = &mut self.socket {
            match socket.write(machine.output()) {
                Ok(taken) => machine.wrote(taken),
                Err(error) => machine.disconnect(&error.to_string()),
            }
            socket.expects_input = machine.expects_input();
        }
        let is_dialling = machine.wants_connection();
        let deadline = Time::earliest([
            machine.next_deadline(),
            is_dialling.then(|| self.dialer.deadline(machine)).flatten(),
            self.socket.as_ref().and_then(|socket| socket.unread_until),
            close_limit.filter(|limit| *limit > machine.now()),
        ]);
        self.outlook = Outlook { deadline, unanswered_since: machine.unanswered_since(), is_dialling };
        self.post(machine.take_events());
        before != (machine.is_linked(), machine.state(), machine.epoch())
            || self.socket.is_some() != machine.is_linked()
    }

    /// Sends each event to its owner's thread. An owner that has left hears no more.
    pub(super) fn post(&self, events: Vec<Event>) {
        let mut events = events.into_iter().peekable();
        while let Some(first) = events.next() {
            let owner = first.token.owner;
            let rest = std::iter::from_fn(|| events.next_if(|event| event.token.owner == owner));
            if let Some(mailbox) = self.members.get(&owner) {
                mailbox.post([first].into_iter().chain(rest));
            }
        }
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        let listen_at = if let Role::Resting(until) = self.role { Some(until) } else { None };
        Time::earliest([self.outlook.deadline, listen_at])
    }
}
