//! An open socket, with its unread input and who reads it.
//!
//! A socket is the keeper's unless it is lent to a caller, which sleeps on it without the driver's lock.

use super::transport::{Descriptor, Receiving, Transport};
use crate::client::sys::wakeup::Wakeup;
use crate::session::Time;
use bytes::BytesMut;
use nix::poll::PollFlags;
use nix::sys::epoll::EpollFlags;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

/// What the keeper is set to wake for on a descriptor.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::client) enum Registration {
    #[default]
    None,
    /// For these, and for a hang-up.
    Armed(EpollFlags),
    /// It has woken, and will not again until it is armed anew.
    Spent,
}

struct Borrower {
    wakeup: Arc<Wakeup>,
    awaits_room: bool,
}

pub(in crate::client) struct Socket {
    transport: Transport,
    pub peer: SocketAddr,
    pub input: BytesMut,
    /// The socket would not take all of the output.
    has_backlog: bool,
    /// What the last read brought, until that is asked for.
    arrival: io::Result<usize>,
    /// Whether the keeper should wake for input.
    pub expects_input: bool,
    /// Until when nobody wakes for input.
    pub unread_until: Option<Time>,
    pub registration: Registration,
    borrower: Option<Borrower>,
}

impl Socket {
    pub fn new(transport: Transport, peer: SocketAddr) -> Self {
        Self {
            transport,
            peer,
            input: BytesMut::new(),
            has_backlog: false,
            arrival: Ok(0),
            expects_input: true,
            unread_until: None,
            registration: Registration::None,
            borrower: None,
        }
    }

    pub fn descriptor(&self) -> &Descriptor {
        self.transport.descriptor()
    }

    /// Writes what the socket takes of `output`.
    pub fn write(&mut self, output: &[u8]) -> io::Result<usize> {
        let taken =
            if output.is_empty() && !self.transport.wants_write() { 0 } else { self.transport.write(output)? };
        self.has_backlog = taken < output.len() || self.transport.wants_write();
        Ok(taken)
    }

    /// Reads once, without waiting.
    pub fn read(&mut self) {
        self.arrival = self.transport.read(&mut self.input);
    }

    /// Whether the last read has brought input. Each read is told of once.
    pub fn take_arrival(&mut self) -> io::Result<bool> {
        Ok(std::mem::replace(&mut self.arrival, Ok(0))? > 0)
    }

    pub fn is_lent(&self) -> bool {
        self.borrower.is_some()
    }

    /// Whether input is all that there is to wait for.
    pub fn awaits_input_only(&self) -> bool {
        !self.has_backlog && self.unread_until.is_none()
    }

    /// Lends it for a poll, and says what to poll for.
    pub fn lend(&mut self, to: &Arc<Wakeup>) -> (Descriptor, PollFlags) {
        self.borrower = Some(Borrower { wakeup: to.clone(), awaits_room: self.has_backlog });
        let mut flags = PollFlags::empty();
        flags.set(PollFlags::POLLIN, self.unread_until.is_none());
        flags.set(PollFlags::POLLOUT, self.has_backlog);
        (self.descriptor().clone(), flags)
    }

    pub fn take_back(&mut self, is_readable: bool) {
        self.borrower = None;
        if is_readable {
            self.read();
        }
    }

    /// Lends it for one read that waits.
    pub fn lend_for_reading(&mut self, to: &Arc<Wakeup>) -> Receiving {
        self.borrower = Some(Borrower { wakeup: to.clone(), awaits_room: false });
        self.transport.begin_read(&mut self.input)
    }

    pub fn take_back_read(&mut self, receiving: Receiving) {
        self.borrower = None;
        self.arrival = self.transport.finish_read(receiving, &mut self.input);
    }

    /// What the keeper must be armed for, unless it is already: all that no borrower waits for.
    pub fn keeper_interest(&self) -> Option<EpollFlags> {
        let mut flags = EpollFlags::empty();
        flags.set(EpollFlags::EPOLLIN, self.expects_input && self.unread_until.is_none() && !self.is_lent());
        flags.set(EpollFlags::EPOLLOUT, self.has_backlog && !self.borrower.as_ref().is_some_and(|it| it.awaits_room));
        match self.registration {
            Registration::Armed(armed) if armed == flags => None,
            // A hang-up is the borrower's to notice.
            Registration::None | Registration::Spent if self.is_lent() && flags.is_empty() => None,
            _ => Some(flags),
        }
    }
}

impl Drop for Socket {
    /// The descriptor stays open until the borrower lets go of it too.
    fn drop(&mut self) {
        self.borrower.iter().for_each(|borrower| Wakeup::wake(&borrower.wakeup));
    }
}
