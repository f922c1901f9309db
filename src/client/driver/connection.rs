//! One session and its socket.

use super::crowding::Role;
use super::neighbours::Listener;
use super::pool::Identity;
use crate::client::net::dialer::Dialer;
use crate::client::net::socket::Socket;
use crate::client::net::transport::{BRIEF_WAIT, Patience};
use crate::session::{Session, Time};
use bytes::BytesMut;
use nix::poll::{PollFd, PollFlags};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::time::Duration;

/// How long a silent server can hold up the end of a session.
pub(in crate::client) const CLOSE_LIMIT: Duration = Duration::from_millis(800);
/// A receive buffer that a large reply has grown is given back after so long without one.
const BUFFER_LIFE: Duration = Duration::from_secs(1);
const LARGE_REPLY: usize = 128 << 10;
/// After a read with so many notifications, more are on their way. Letting them gather for a moment
/// spares both ends a wake-up for every few, so the last one arrives sooner.
const BURST: usize = 8;
const GATHERING: Duration = Duration::from_micros(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::client) enum Sharing {
    /// Open to every object with the same identity.
    Pooled,
    /// For the objects that it has, and ended after them.
    Private,
    /// The server has until then to confirm its end.
    Closing(Time),
}

pub(in crate::client) struct Connection {
    pub session: Session,
    pub identity: Identity,
    pub sharing: Sharing,
    /// When an object last left it.
    pub last_used: Time,
    pub role: Role,
    pub dialer: Dialer,
    socket: Option<Socket>,
    last_large_reply: Option<Time>,
}

impl Connection {
    pub fn new(session: Session, identity: Identity, sharing: Sharing, dialer: Dialer) -> Self {
        Self {
            session,
            identity,
            sharing,
            last_used: Time::default(),
            role: Role::None,
            dialer,
            socket: None,
            last_large_reply: None,
        }
    }

    pub fn sockets(&mut self) -> impl Iterator<Item = &mut Socket> {
        self.socket.iter_mut().chain(self.dialer.sockets())
    }

    /// The server that it is connected to.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.socket.as_ref().map(|socket| socket.peer)
    }

    pub fn listener(&mut self) -> Option<&mut Listener> {
        if let Role::Listening(listener) = &mut self.role { Some(listener) } else { None }
    }

    /// Its sockets to servers, and the one for its neighbours.
    pub fn polled(&mut self) -> impl Iterator<Item = PollFd<'_>> {
        let listener = if let Role::Listening(listener) = &self.role { Some(listener) } else { None };
        let sockets = self.socket.iter_mut().chain(self.dialer.sockets()).map(Socket::polled);
        sockets.chain(listener.map(|listener| PollFd::new(listener.as_fd(), PollFlags::POLLIN)))
    }

    /// Reads those that `readable` marks, in the order of [`polled`](Self::polled).
    pub fn read(&mut self, readable: &mut impl Iterator<Item = bool>) {
        for socket in self.sockets().filter(|_| readable.next() == Some(true)) {
            socket.read(Patience::None);
        }
        if self.listener().is_some() && readable.next() == Some(true) {
            self.role = Role::Asked;
        }
    }

    /// Closes the sockets and leaves the machine as it is.
    pub fn drop_sockets(&mut self) {
        (self.socket, self.role) = (None, Role::None);
        self.dialer.stop();
    }

    pub fn is_looking_up(&self) -> bool {
        self.dialer.is_looking_up()
    }

    pub fn is_closing(&self) -> bool {
        matches!(self.sharing, Sharing::Closing(_))
    }

    pub fn close(&mut self, now: Time) {
        if !self.is_closing() {
            self.sharing = Sharing::Closing(now + CLOSE_LIMIT);
            self.role = Role::None;
            self.dialer.stop();
            self.session.close();
        }
    }

    /// Its wire, if all that it waits for is an answer, and that is not overdue.
    pub fn wire_about_to_answer(&mut self, now: Time) -> Option<&mut Socket> {
        let machine = self.session.lock();
        let is_fresh = machine.unanswered_since().is_some_and(|since| now - since < BRIEF_WAIT);
        self.socket.as_mut().filter(|socket| is_fresh && !socket.backlog && !machine.wants_connection())
    }

    /// Feeds the machine what was last read.
    pub fn feed(&mut self, now: Time) {
        let mut machine = self.session.lock();
        machine.set_time(now);
        let Some(socket) = &mut self.socket else { return };
        match socket.take_arrival() {
            Ok(false) => {}
            Ok(true) => {
                if socket.input.len() > LARGE_REPLY {
                    self.last_large_reply = Some(now);
                }
                if machine.receive(&mut socket.input) >= BURST {
                    socket.unread_until = Some(now + GATHERING);
                }
            }
            Err(error) => machine.disconnect(&error.to_string()),
        }
        if socket.input.is_empty() && self.last_large_reply.take_if(|at| now - *at > BUFFER_LIFE).is_some() {
            socket.input = BytesMut::new();
        }
    }

    /// Makes the socket do what the machine wants. Returns whether that told the machine anything.
    pub fn flush(&mut self) -> bool {
        let machine = &mut *self.session.lock();
        let before = (machine.is_linked(), machine.state(), machine.epoch());
        if matches!(self.sharing, Sharing::Closing(limit) if machine.has_reached(limit)) {
            machine.disconnect("the server did not confirm the session's end");
        }
        if !machine.is_linked() && self.socket.take().is_some() {
            self.role = Role::None;
            self.dialer.restart(machine);
        }
        if machine.wants_connection()
            && let Some(socket) = self.dialer.advance(machine)
        {
            self.socket = Some(socket);
        }
        if let Some(socket) = &mut self.socket {
            match socket.write(machine.output()) {
                Ok(taken) => machine.wrote(taken),
                Err(error) => machine.disconnect(&error.to_string()),
            }
            socket.expects_input = machine.expects_input();
            socket.unread_until.into_iter().for_each(|until| machine.wake_at(until));
        }
        before != (machine.is_linked(), machine.state(), machine.epoch())
            || self.socket.is_some() != machine.is_linked()
    }

    pub fn deadline(&self) -> Option<Time> {
        let machine = self.session.lock();
        let dial = machine.wants_connection().then(|| self.dialer.deadline(&machine)).flatten();
        Time::earliest([machine.next_deadline(), dial])
    }
}
