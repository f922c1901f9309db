//! The process's sessions: who shares one, and how long an unused one is kept.

use super::connection::{Connection, Sharing};
use super::crowding::Crowding;
use super::identity::Identity;
use super::mailbox;
use crate::client::config::{Config, Server};
use crate::client::net::dialer::Dialer;
use crate::client::sys::fork;
use crate::proto::Result;
use crate::session::{OwnerId, Session, Settings, State, Time};
use std::sync::Arc;
use std::time::Duration;

pub(in crate::client) struct Pool {
    pub connections: Vec<Connection>,
    pub max_idle: usize,
    pub(super) crowding: Crowding,
    /// The identities whose sessions serve one thread at a time, since a program has asked for the id of one.
    per_thread: Vec<Identity>,
    fork_generation: u64,
}

impl Default for Pool {
    fn default() -> Self {
        let (connections, crowding, per_thread) = Default::default();
        Self { connections, max_idle: 16, crowding, per_thread, fork_generation: fork::generation() }
    }
}

impl Pool {
    /// Puts an owner of the running thread on the session for `config`: a pooled one if there is one that
    /// it may share, or else a new one.
    pub fn join(&mut self, config: &Config, timeout: Duration, owner: OwnerId, now: Time) -> Result<Session> {
        let (identity, thread) = (Identity::new(config, timeout), mailbox::current());
        let is_per_thread = self.per_thread.contains(&identity);
        let may_share = |it: &&mut Connection| {
            let is_open = config.persistent && it.sharing == Sharing::Pooled && it.identity == identity;
            is_open && !(is_per_thread && it.is_used_by_others(&thread))
        };
        let connection = match self.connections.iter_mut().filter(may_share).min_by_key(|it| it.members.is_empty()) {
            Some(connection) => connection,
            None => {
                self.connections.push(open(config, timeout, identity, now)?);
                self.connections.last_mut().expect("it has just been added")
            }
        };
        connection.has_mixed_threads &= !connection.members.is_empty();
        connection.has_mixed_threads |= connection.is_used_by_others(&thread);
        connection.members.insert(owner, thread);
        Ok(connection.session.clone())
    }

    fn find(&mut self, session: &Session) -> Option<&mut Connection> {
        self.connections.iter_mut().find(|connection| connection.session == *session)
    }

    /// From now on, no thread joins another on a session like this one. Returns whether threads have shared it:
    /// one that has left may still have a node in a stat that the program has read.
    pub fn stop_sharing_among_threads(&mut self, session: &Session) -> bool {
        let Some(connection) = self.connections.iter().find(|it| it.session == *session) else { return false };
        if connection.sharing == Sharing::Pooled && !self.per_thread.contains(&connection.identity) {
            self.per_thread.push(connection.identity.clone());
        }
        connection.has_mixed_threads
    }

    /// Whether another thread has an object on any session.
    pub fn is_used_by_others(&self) -> bool {
        let thread = mailbox::current();
        self.connections.iter().any(|connection| connection.is_used_by_others(&thread))
    }

    /// The running thread's owners on a session that threads have shared. None for any other session.
    pub fn own_members(&mut self, session: &Session) -> Option<Vec<OwnerId>> {
        let connection = self.find(session).filter(|connection| connection.has_mixed_threads)?;
        Some(connection.members_on(&mailbox::current()).collect())
    }

    /// Takes an object off a session. If it was the last and `keep` is false, the session ends.
    pub fn leave(&mut self, session: &Session, owner: OwnerId, keep: bool, now: Time) {
        let Some(connection) = self.find(session) else { return };
        let (events, is_linked) = {
            let mut machine = session.lock();
            (machine.take_events(), machine.is_linked())
        };
        connection.post(events);
        connection.last_used = now;
        let was_last = connection.members.remove(&owner).is_some() && connection.members.is_empty();
        if was_last && !keep && connection.sharing == Sharing::Pooled {
            connection.sharing = Sharing::Private;
        }
        if was_last && connection.sharing == Sharing::Private && is_linked {
            // The session's end takes all its nodes and watches in one step.
            connection.close(now);
        }
        session.dismiss(owner);
    }

    /// Tells each session what the others have written, so that its caches show it.
    pub(super) fn share_writes(&self) {
        for connection in &self.connections {
            let written = connection.session.lock().take_written(self.connections.len() > 1);
            for other in self.connections.iter().filter(|it| !written.is_empty() && it.session != connection.session) {
                let mut machine = other.session.lock();
                written.iter().for_each(|path| machine.written_elsewhere(path));
            }
        }
    }

    /// Ends the sessions that have no further use, and forgets those that have ended. Returns whether it did either.
    pub(super) fn prune(&mut self, now: Time) -> bool {
        let (mut idle, mut changed) = (0, false);
        for connection in self.connections.iter_mut().filter(|it| it.members.is_empty() && !it.is_closing()) {
            let machine = connection.session.lock();
            let is_reusable = connection.sharing == Sharing::Pooled
                && !machine.has_stuck_nodes()
                && machine.state() != State::AuthFailed;
            // In an outage, only a reconnect can remove the session's nodes before they expire.
            let may_end = machine.is_linked() || !machine.is_cleaning_up(None);
            drop(machine);
            if is_reusable && self.crowding.lets_stay(connection, now) {
                idle += 1;
            } else if may_end {
                connection.close(now);
                changed = true;
            }
        }
        for _ in self.max_idle..idle {
            let unused =
                self.connections.iter_mut().filter(|it| it.sharing == Sharing::Pooled && it.members.is_empty());
            unused.min_by_key(|it| it.last_used).into_iter().for_each(|oldest| oldest.sharing = Sharing::Private);
        }
        if idle > self.max_idle {
            return self.prune(now) || changed;
        }
        let has_ended = |it: &mut Connection| it.is_closing() && it.session.lock().is_closed();
        // Its waiters have yet to hear of it.
        self.connections.extract_if(.., has_ended).map(|ended| ended.session.settle()).count() > 0 || changed
    }

    /// On a child's first use: the inherited sessions let go of what is the parent's, and of its other threads.
    pub(super) fn recover_from_fork(&mut self) {
        if std::mem::replace(&mut self.fork_generation, fork::generation()) == self.fork_generation {
            return;
        }
        let thread = mailbox::current();
        for connection in &mut self.connections {
            connection.session.disown();
            for (owner, mailbox) in std::mem::take(&mut connection.members) {
                match Arc::ptr_eq(&mailbox, &thread) {
                    true => drop(connection.members.insert(owner, mailbox)),
                    false => connection.session.dismiss(owner),
                }
            }
        }
        self.connections.retain(|connection| !connection.members.is_empty());
    }
}

fn open(config: &Config, timeout: Duration, identity: Identity, now: Time) -> Result<Connection> {
    let mut servers = config.servers.clone();
    if config.shuffle {
        // Seeded afresh, since forked workers would all draw the same order.
        fastrand::seed(uuid::Uuid::new_v4().as_u64_pair().1);
        fastrand::shuffle(&mut servers);
    }
    let settings = Settings {
        servers: config.servers.iter().map(Server::to_string).collect(),
        timeout,
        read_only: config.read_only,
        credentials: identity.credentials.clone(),
        sasl: config.sasl.clone(),
    };
    let dialer = Dialer::new(servers, config.tls.clone())?;
    let sharing = if config.persistent { Sharing::Pooled } else { Sharing::Private };
    Ok(Connection::new(Session::new(settings, now), identity, sharing, dialer))
}
