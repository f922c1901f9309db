//! The I/O of all sessions, in steps that never wait. Callers and the keeper run the same code.

use super::connection::Connection;
use super::keeper::{Keeper, Ready, Turn};
use super::loan::Loan;
use super::mailbox::Mailbox;
use super::pool::Pool;
use crate::client::net::socket::{Registration, Socket};
use crate::client::net::transport::{BRIEF_WAIT, Descriptor};
use crate::client::sys::clock;
use crate::client::sys::wakeup::Wakeup;
use crate::proto::{Code, Error, Result};
use crate::session::Time;
use nix::poll::PollFlags;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

pub(in crate::client) struct Reactor {
    pub pool: Pool,
    pub now: Time,
    /// None until there is a session, so that a process without one has no thread and no descriptor.
    keeper: Option<Keeper>,
    keeper_turn: Turn,
    /// A name's lookup can end before the keeper has started.
    keeper_wakeup: Arc<Wakeup>,
    /// When to remind a thread of the events that wait for it.
    reminders: Vec<(Time, Arc<Mailbox>)>,
}

impl Reactor {
    pub(super) fn new(keeper_turn: Turn) -> Self {
        let (pool, now, keeper, keeper_wakeup, reminders) = Default::default();
        Self { pool, now, keeper, keeper_turn, keeper_wakeup, reminders }
    }

    pub fn has_keeper(&self) -> bool {
        self.keeper.is_some()
    }

    pub fn start_keeper(&mut self) -> Result<()> {
        if self.keeper.is_none() {
            let failed =
                |error| Error::new(Code::SYSTEMERROR).because(format!("cannot start the keeper thread: {error}"));
            self.keeper = Some(Keeper::start(self.keeper_wakeup.clone(), self.keeper_turn).map_err(failed)?);
        }
        Ok(())
    }

    /// Leaves no descriptor of the keeper's behind.
    pub(super) fn take_keeper(&mut self) -> Option<Keeper> {
        self.keeper_wakeup = Arc::default();
        self.keeper.take()
    }

    /// Reads the clock, feeds each session what has been read for it, and does what is due.
    pub(super) fn tick(&mut self) {
        // After the reads, since a lease must never take an answer for older than it is.
        self.now = clock::now();
        self.pool.recover_from_fork();
        self.pool.connections.iter_mut().for_each(|connection| connection.tick(self.now));
        self.reminders.extract_if(.., |(at, _)| *at <= self.now).for_each(|(_, mailbox)| mailbox.announce());
    }

    /// Runs tasks, writes, dials and passes events on, until nothing more happens without input.
    pub fn settle(&mut self) {
        while self.flush() {
            self.tick();
        }
    }

    /// Returns whether that has told a session anything.
    fn flush(&mut self) -> bool {
        self.pool.connections.iter().for_each(|connection| connection.session.settle());
        self.pool.share_writes();
        let mut changed = self.pool.prune(self.now);
        for connection in &mut self.pool.connections {
            changed |= connection.flush(&self.keeper_wakeup);
            changed |= self.pool.crowding.follow(connection, self.now);
        }
        // Only now, so that the first connect request is on its way while the thread starts. A forked child gets
        // a keeper of its own here too.
        if self.keeper.is_none() && self.pool.connections.iter().any(|it| it.session.lock().wants_connection()) {
            self.start_keeper().unwrap_or_else(|error| log::error!("{error}"));
        }
        changed
    }

    fn deadline(&self) -> Option<Time> {
        let connections = self.pool.connections.iter().map(Connection::deadline);
        Time::earliest(connections.chain(self.reminders.iter().map(|(at, _)| Some(*at))))
    }

    fn sockets(&mut self) -> impl Iterator<Item = &mut Socket> {
        self.pool.connections.iter_mut().flat_map(Connection::sockets)
    }

    /// Gives a caller what it is to sleep on, and leaves the rest to the keeper.
    pub(super) fn lend(&mut self, caller: &Arc<Mailbox>, until: Option<Time>) -> Loan {
        let (now, deadline) = (self.now, self.deadline());
        let wake_at = Time::earliest([until, deadline]);
        let mut wanted = self.pool.connections.iter_mut().filter(|connection| connection.is_read_by(caller));
        let (mut first, second) = (wanted.next(), wanted.next());
        let has_time = second.is_none() && wake_at.is_none_or(|at| at - now > BRIEF_WAIT * 2);
        let loan = match first.as_mut().filter(|_| has_time).and_then(|only| only.socket_about_to_answer(now)) {
            Some(socket) => Loan::Read(socket.lend_for_reading(&caller.wakeup)),
            None => {
                let free = first.into_iter().chain(second).chain(wanted).flat_map(Connection::sockets);
                let sockets = Vec::from_iter(free.filter(|it| !it.is_lent()).map(|it| it.lend(&caller.wakeup)));
                // Whoever reads also minds the timers, but not every thread that sleeps.
                if sockets.is_empty() && self.keeper.is_some() {
                    self.hand_over();
                    return Loan::Poll { sockets, timeout: until.map(|until| until - now) };
                }
                Loan::Poll { sockets, timeout: wake_at.map(|at| at - now) }
            }
        };
        self.hand_over_sockets();
        loan
    }

    /// Ends a loan, and ticks. A socket that has been closed meanwhile is not found.
    pub(super) fn take_back(&mut self, loan: Loan) {
        match loan {
            Loan::Read(receiving) => {
                let socket = self.socket_with(receiving.descriptor());
                socket.into_iter().zip([receiving]).for_each(|(socket, receiving)| socket.take_back_read(receiving));
            }
            Loan::Poll { sockets, .. } => {
                for (descriptor, found) in sockets {
                    let is_readable = !(found - PollFlags::POLLOUT).is_empty();
                    self.socket_with(&descriptor).into_iter().for_each(|socket| socket.take_back(is_readable));
                }
            }
        }
        self.tick();
    }

    fn socket_with(&mut self, descriptor: &Descriptor) -> Option<&mut Socket> {
        self.sockets().find(|socket| socket.descriptor() == descriptor)
    }

    /// Reads what the keeper has woken for, and ticks.
    pub(super) fn read_ready(&mut self, ready: &[Ready]) {
        for socket in self.sockets().filter(|it| ready.contains(&Ready::Socket(it.descriptor().as_fd().as_raw_fd()))) {
            // One that was never armed has only inherited the number of a closed socket.
            if let Registration::Armed(_) = socket.registration {
                socket.registration = Registration::Spent;
            }
            if !socket.is_lent() {
                socket.read();
            }
        }
        for connection in &mut self.pool.connections {
            if connection.listener().is_some_and(|it| ready.contains(&Ready::Listener(it.as_fd().as_raw_fd()))) {
                connection.note_asked();
            }
        }
        self.tick();
    }

    /// Leaves the sockets that are not lent, and the next deadline, to the keeper.
    pub(super) fn hand_over(&mut self) {
        self.hand_over_sockets();
        let deadline = self.deadline();
        self.keeper.iter_mut().for_each(|keeper| keeper.wake_by(deadline, self.now));
    }

    fn hand_over_sockets(&mut self) {
        let Some(keeper) = &self.keeper else { return };
        for connection in &mut self.pool.connections {
            connection.sockets().for_each(|socket| keeper.watch(socket));
            connection.listener().into_iter().for_each(|listener| keeper.listen(listener));
        }
    }

    pub fn remind_at(&mut self, time: Time, mailbox: Arc<Mailbox>) {
        self.reminders.retain(|(_, other)| !Arc::ptr_eq(other, &mailbox));
        self.reminders.push((time, mailbox));
    }

    pub(super) fn remind_now(&mut self, mailbox: &Arc<Mailbox>) {
        self.reminders.extract_if(.., |(_, other)| Arc::ptr_eq(other, mailbox)).for_each(|_| mailbox.announce());
    }

    /// In a forked child. Descriptors are only closed: anything else would be done to the parent's too.
    pub(super) fn drop_descriptors(&mut self) {
        self.pool.connections.iter_mut().for_each(Connection::drop_sockets);
        self.reminders.clear();
        self.keeper_wakeup.close();
        self.take_keeper().into_iter().for_each(Keeper::abandon);
    }

    pub(super) fn reset_connections(&mut self) {
        self.pool.connections.iter().for_each(|it| it.session.lock().disconnect("an internal error in zk_rs"));
    }
}
