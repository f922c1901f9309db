//! One turn of I/O for all sessions. The calling thread and the keeper run the same code.

use super::connection::Connection;
use super::keeper::Keeper;
use super::mailbox;
use super::pool::Pool;
use super::wakeup::{Wakeup, ring};
use crate::client::net::transport::{BRIEF_WAIT, Patience};
use crate::client::sys::clock;
use crate::proto::{Code, Error, Result};
use crate::session::Time;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::time::TimeSpec;
use std::os::fd::AsFd;
use std::time::Duration;

pub(in crate::client) struct Reactor {
    pub pool: Pool,
    /// None until there is a session, so that a process without one has no thread and no descriptor.
    pub keeper: Option<(Keeper, Wakeup)>,
    pub now: Time,
    /// When to remind the program of the events that wait.
    pub reminder: Option<Time>,
}

impl Reactor {
    pub const fn new() -> Self {
        Self { pool: Pool::new(), keeper: None, now: Time(Duration::ZERO), reminder: None }
    }

    pub fn start_keeper(&mut self) -> Result<()> {
        if self.keeper.is_none() {
            let start = || {
                let bell = Wakeup::new()?;
                std::io::Result::Ok((Keeper::start(&bell)?, bell))
            };
            let failed =
                |error| Error::new(Code::SYSTEMERROR).because(format!("cannot start the keeper thread: {error}"));
            self.keeper = Some(start().map_err(failed)?);
            // A lookup may have ended before there was a bell to ring.
            if self.pool.connections.iter().any(Connection::is_looking_up) {
                ring();
            }
        }
        Ok(())
    }

    /// Does what is due in every session.
    pub fn tick(&mut self) {
        self.now = clock::now();
        self.pool.connections.iter().for_each(|connection| connection.session.tick(self.now));
        if self.reminder.take_if(|at| *at <= self.now).is_some() {
            mailbox::alert();
        }
    }

    /// Writes, dials and passes events on. Returns whether futures should be polled again first.
    pub fn flush(&mut self) -> bool {
        let connections = &mut self.pool.connections;
        for (index, connection) in connections.iter().enumerate() {
            let written = connection.session.lock().take_written(connections.len() > 1);
            for other in connections[..index].iter().chain(&connections[index + 1..]).filter(|_| !written.is_empty()) {
                let mut machine = other.session.lock();
                written.iter().for_each(|path| machine.written_elsewhere(path));
            }
        }
        let count = connections.len();

        self.pool.prune(self.now);
        let mut changed = count != self.pool.connections.len();
        for connection in &mut self.pool.connections {
            changed |= connection.flush();
            changed |= self.pool.crowding.follow(connection, self.now);
        }
        // Only now, so that the first hello is on its way while the thread starts. A forked child gets
        // a keeper of its own here too.
        if self.keeper.is_none()
            && self.pool.connections.iter().any(|connection| connection.session.lock().wants_connection())
        {
            self.start_keeper().unwrap_or_else(|error| log::error!("{error}"));
        }
        self.post_events();
        changed
    }

    pub fn post_events(&self) {
        self.pool.connections.iter().for_each(|connection| mailbox::post(connection.session.lock().take_events()));
    }

    /// Ticks and flushes until nothing more happens without input.
    pub fn settle(&mut self) {
        while self.flush() {
            self.tick();
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        Time::earliest(self.pool.connections.iter().map(Connection::deadline).chain([self.reminder]))
    }

    /// Waits until a socket is ready, the bell rings or `until` comes, and reads what there is.
    /// Returns whether there was anything.
    pub fn poll(&mut self, until: Option<Time>) -> bool {
        let found = self.read_lone_answer(until).unwrap_or_else(|| self.read_any(until));
        // After the reads, since a lease must never take an answer for older than it is.
        self.now = clock::now();
        self.pool.connections.iter_mut().for_each(|connection| connection.feed(self.now));
        found
    }

    /// A call on a process's only session waits in the read itself, which saves a tenth of its processor
    /// time. The bell goes unheard meanwhile, but only briefly.
    fn read_lone_answer(&mut self, until: Option<Time>) -> Option<bool> {
        let [connection] = &mut self.pool.connections[..] else { return None };
        let has_time = until.is_none_or(|until| until - self.now > BRIEF_WAIT * 2);
        connection.wire_about_to_answer(self.now).filter(|_| has_time).map(|socket| socket.read(Patience::Brief))
    }

    fn read_any(&mut self, until: Option<Time>) -> bool {
        let bell = self.keeper.as_ref().map(|(_, bell)| bell);
        let sockets = self.pool.connections.iter_mut().flat_map(Connection::polled);
        let mut polled: Vec<_> = sockets.chain(bell.map(|bell| PollFd::new(bell.as_fd(), PollFlags::POLLIN))).collect();
        let timeout = until.map(|until| TimeSpec::from((until - self.now).min(Duration::from_secs(3600))));
        // A signal ends it early, which is as good as a wake-up for nothing.
        let found = ppoll(&mut polled, timeout, None).unwrap_or(0);
        let readable = |polled: PollFd| polled.revents().is_none_or(|events| !(events - PollFlags::POLLOUT).is_empty());
        let mut readable = polled.into_iter().map(readable).collect::<Vec<_>>().into_iter();
        self.pool.connections.iter_mut().for_each(|connection| connection.read(&mut readable));
        if let Some(bell) = bell.filter(|_| readable.next() == Some(true)) {
            bell.silence();
        }
        found > 0
    }

    /// The caller is about to read the sockets itself, so the keeper must not wake for them.
    pub fn relieve_keeper(&mut self) {
        if let Some((keeper, _)) = &self.keeper {
            self.pool.connections.iter_mut().flat_map(Connection::sockets).for_each(|socket| keeper.ignore(socket));
        }
    }

    /// Leaves the sockets and the next deadline to the keeper.
    pub fn hand_over(&mut self) {
        let deadline = self.deadline();
        if let Some((keeper, _)) = &mut self.keeper {
            self.pool.connections.iter_mut().flat_map(Connection::sockets).for_each(|socket| keeper.watch(socket));
            self.pool
                .connections
                .iter_mut()
                .filter_map(Connection::listener)
                .for_each(|listener| keeper.listen(listener));
            keeper.wake_by(deadline, self.now);
        }
    }

    /// After a panic, nothing is known of what was sent. Every session starts again from a reconnect.
    pub fn reset_connections(&mut self) {
        self.pool
            .connections
            .iter()
            .for_each(|connection| connection.session.lock().disconnect("an internal error in zk_rs"));
    }
}
