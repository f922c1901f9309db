//! An open socket, with its unread input and what each thread waits for on it.

use super::transport::{Patience, Transport};
use crate::client::sys::clock;
use crate::session::Time;
use bytes::BytesMut;
use nix::poll::{PollFd, PollFlags};
use nix::sys::epoll::EpollFlags;
use std::io;
use std::net::SocketAddr;
use std::os::fd::AsFd;

pub(in crate::client) struct Socket {
    pub transport: Transport,
    pub peer: SocketAddr,
    pub input: BytesMut,
    /// The socket would not take all of the output.
    pub backlog: bool,
    /// What the last read brought, until that is asked for.
    arrival: io::Result<usize>,
    /// Whether the keeper should wake for input.
    pub expects_input: bool,
    /// Until when nobody wakes for input. Only a poll ends that, so the keeper, which wakes for new input
    /// alone, is never left with input that nobody has looked for.
    pub unread_until: Option<Time>,
    /// What the keeper is set to wake for.
    pub watched: Option<EpollFlags>,
}

impl Socket {
    pub fn new(transport: Transport, peer: SocketAddr) -> Self {
        Self {
            transport,
            peer,
            input: BytesMut::new(),
            backlog: false,
            arrival: Ok(0),
            expects_input: true,
            unread_until: None,
            watched: None,
        }
    }

    /// Writes what the socket takes of `output`.
    pub fn write(&mut self, output: &[u8]) -> io::Result<usize> {
        let taken =
            if output.is_empty() && !self.transport.wants_write() { 0 } else { self.transport.write(output)? };
        self.backlog = taken < output.len() || self.transport.wants_write();
        Ok(taken)
    }

    /// Reads once. Returns whether that brought anything, be it an error.
    pub fn read(&mut self, patience: Patience) -> bool {
        self.arrival = self.transport.read(&mut self.input, patience);
        !matches!(self.arrival, Ok(0))
    }

    /// Whether the last read has brought input. Each read is told of once.
    pub fn take_arrival(&mut self) -> io::Result<bool> {
        Ok(std::mem::replace(&mut self.arrival, Ok(0))? > 0)
    }

    /// What a poll should wait for.
    pub fn polled(&mut self) -> PollFd<'_> {
        self.unread_until.take_if(|until| *until <= clock::now());
        let mut flags = PollFlags::empty();
        flags.set(PollFlags::POLLIN, self.unread_until.is_none());
        flags.set(PollFlags::POLLOUT, self.backlog);
        PollFd::new(self.transport.as_fd(), flags)
    }

    /// What the keeper should wake for while no caller is there.
    pub fn keeper_interest(&self) -> EpollFlags {
        let mut flags = EpollFlags::empty();
        flags.set(EpollFlags::EPOLLIN, self.expects_input && self.unread_until.is_none());
        flags.set(EpollFlags::EPOLLOUT, self.backlog);
        flags
    }
}
