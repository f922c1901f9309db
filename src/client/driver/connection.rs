//! One session and its socket.

use super::crowding::Role;
use super::neighbours::Listener;
use super::pool::Identity;
use crate::client::net::dialer::Dialer;
use crate::client::net::socket::Wire;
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
pub(in crate::client) enum Tenure {
    /// Open to every object with the same identity.
    Pooled,
    /// For the objects that it has, and ended after them.
    Private,
    /// The server has until then to confirm its end.
    Closing(Time),
}

pub(in crate::client) struct Line {
    pub session: Session,
    pub identity: Identity,
    pub tenure: Tenure,
    /// When an object last left it.
    pub last_used: Time,
    pub role: Role,
    pub dialer: Dialer,
    wire: Option<Wire>,
    last_large_reply: Option<Time>,
}

impl Line {
    pub fn new(session: Session, identity: Identity, tenure: Tenure, dialer: Dialer) -> Self {
        Self {
            session,
            identity,
            tenure,
            last_used: Time::default(),
            role: Role::None,
            dialer,
            wire: None,
            last_large_reply: None,
        }
    }

    pub fn wires(&mut self) -> impl Iterator<Item = &mut Wire> {
        self.wire.iter_mut().chain(self.dialer.wires())
    }

    /// The server that it is connected to.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.wire.as_ref().map(|wire| wire.peer)
    }

    pub fn listener(&mut self) -> Option<&mut Listener> {
        if let Role::Listening(listener) = &mut self.role { Some(listener) } else { None }
    }

    /// Its sockets to servers, and the one for its neighbours.
    pub fn polled(&mut self) -> impl Iterator<Item = PollFd<'_>> {
        let listener = if let Role::Listening(listener) = &self.role { Some(listener) } else { None };
        let wires = self.wire.iter_mut().chain(self.dialer.wires()).map(Wire::polled);
        wires.chain(listener.map(|listener| PollFd::new(listener.as_fd(), PollFlags::POLLIN)))
    }

    /// Reads those that `readable` marks, in the order of [`polled`](Self::polled).
    pub fn read(&mut self, readable: &mut impl Iterator<Item = bool>) {
        for wire in self.wires().filter(|_| readable.next() == Some(true)) {
            wire.read(Patience::None);
        }
        if self.listener().is_some() && readable.next() == Some(true) {
            self.role = Role::Asked;
        }
    }

    /// Closes the sockets and leaves the machine as it is.
    pub fn drop_sockets(&mut self) {
        (self.wire, self.role) = (None, Role::None);
        self.dialer.stop();
    }

    pub fn is_looking_up(&self) -> bool {
        self.dialer.is_looking_up()
    }

    pub fn is_closing(&self) -> bool {
        matches!(self.tenure, Tenure::Closing(_))
    }

    pub fn close(&mut self, now: Time) {
        if !self.is_closing() {
            self.tenure = Tenure::Closing(now + CLOSE_LIMIT);
            self.role = Role::None;
            self.dialer.stop();
            self.session.close();
        }
    }

    /// Its wire, if all that it waits for is an answer, and that is not overdue.
    pub fn wire_about_to_answer(&mut self, now: Time) -> Option<&mut Wire> {
        let machine = self.session.lock();
        let is_fresh = machine.unanswered_since().is_some_and(|since| now - since < BRIEF_WAIT);
        self.wire.as_mut().filter(|wire| is_fresh && !wire.backlog && !machine.wants_connection())
    }

    /// Feeds the machine what was last read.
    pub fn feed(&mut self, now: Time) {
        let mut machine = self.session.lock();
        machine.set_time(now);
        let Some(wire) = &mut self.wire else { return };
        match wire.take_arrival() {
            Ok(false) => {}
            Ok(true) => {
                if wire.input.len() > LARGE_REPLY {
                    self.last_large_reply = Some(now);
                }
                if machine.receive(&mut wire.input) >= BURST {
                    wire.unread_until = Some(now + GATHERING);
                }
            }
            Err(error) => machine.disconnect(&error.to_string()),
        }
        if wire.input.is_empty() && self.last_large_reply.take_if(|at| now - *at > BUFFER_LIFE).is_some() {
            wire.input = BytesMut::new();
        }
    }

    /// Makes the socket do what the machine wants. Returns whether that told the machine anything.
    pub fn flush(&mut self) -> bool {
        let machine = &mut *self.session.lock();
        let before = (machine.is_linked(), machine.state(), machine.epoch());
        if matches!(self.tenure, Tenure::Closing(limit) if machine.has_reached(limit)) {
            machine.disconnect("the server did not confirm the session's end");
        }
        if !machine.is_linked() && self.wire.take().is_some() {
            self.role = Role::None;
            self.dialer.restart(machine);
        }
        if machine.wants_connection()
            && let Some(wire) = self.dialer.advance(machine)
        {
            self.wire = Some(wire);
        }
        if let Some(wire) = &mut self.wire {
            match wire.write(machine.output()) {
                Ok(taken) => machine.wrote(taken),
                Err(error) => machine.disconnect(&error.to_string()),
            }
            wire.expects_input = machine.expects_input();
            wire.unread_until.into_iter().for_each(|until| machine.wake_at(until));
        }
        before != (machine.is_linked(), machine.state(), machine.epoch()) || self.wire.is_some() != machine.is_linked()
    }

    pub fn deadline(&self) -> Option<Time> {
        let machine = self.session.lock();
        let dial = machine.wants_connection().then(|| self.dialer.deadline(&machine)).flatten();
        Time::earliest([machine.next_deadline(), dial])
    }
}
