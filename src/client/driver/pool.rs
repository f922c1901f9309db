//! The process's sessions: who shares one, and how long an unused one is kept.

use super::connection::{Connection, Sharing};
use super::crowding::Crowding;
use crate::client::config::{Config, Server};
use crate::client::net::dialer::Dialer;
use crate::client::net::tls::TlsFiles;
use crate::proto::{Credential, Result};
use crate::session::sasl::Login;
use crate::session::{OwnerId, Session, Settings, State, Time};
use std::time::Duration;

/// What objects must have in common to share a session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::client) struct Identity {
    pub servers: Vec<Server>,
    timeout: Duration,
    read_only: bool,
    credentials: Vec<Credential>,
    sasl: Option<Login>,
    tls: Option<TlsFiles>,
}

impl Identity {
    fn new(config: &Config, timeout: Duration) -> Self {
        let (mut servers, mut credentials) = (config.servers.clone(), config.auth.clone());
        servers.sort();
        credentials.sort();
        credentials.dedup();
        Self {
            servers,
            timeout,
            read_only: config.read_only,
            credentials,
            sasl: config.sasl.clone(),
            tls: config.tls.clone(),
        }
    }
}

pub(in crate::client) struct Pool {
    pub connections: Vec<Connection>,
    pub max_idle: usize,
    pub crowding: Crowding,
}

impl Pool {
    pub const fn new() -> Self {
        Self { connections: Vec::new(), max_idle: 16, crowding: Crowding::new() }
    }

    /// The session for `config`: a pooled one if there is one and it may be shared, or else a new one.
    pub fn session_for(&mut self, config: &Config, timeout: Duration, now: Time) -> Result<Session> {
        let identity = Identity::new(config, timeout);
        let shared = |connection: &&Connection| {
            config.persistent && connection.sharing == Sharing::Pooled && connection.identity == identity
        };
        if let Some(connection) = self.connections.iter().find(shared) {
            return Ok(connection.session.clone());
        }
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
        let session = Session::new(settings, now);
        let sharing = if config.persistent { Sharing::Pooled } else { Sharing::Private };
        self.connections.push(Connection::new(session.clone(), identity, sharing, dialer));
        Ok(session)
    }

    /// Takes an object off a session. If it was the last and `keep` is false, the session ends.
    pub fn leave(&mut self, session: &Session, owner: OwnerId, keep: bool, now: Time) {
        let Some(connection) = self.connections.iter_mut().find(|connection| connection.session == *session) else {
            return;
        };
        connection.last_used = now;
        let (last, linked) = {
            let machine = session.lock();
            (machine.member_ids().eq([owner]), machine.is_linked())
        };
        if last && !keep && connection.sharing == Sharing::Pooled {
            connection.sharing = Sharing::Private;
        }
        if last && connection.sharing == Sharing::Private && linked {
            // The session's end takes all its nodes and watches in one step.
            connection.close(now);
        }
        session.dismiss(owner);
    }

    /// Ends the sessions that have no further use, and forgets those that have ended.
    pub fn prune(&mut self, now: Time) {
        let mut idle = 0;
        for connection in &mut self.connections {
            let machine = connection.session.lock();
            if machine.member_ids().len() > 0 {
                continue;
            }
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
            }
        }
        for _ in self.max_idle..idle {
            let unused = |connection: &&mut Connection| {
                connection.sharing == Sharing::Pooled && connection.session.lock().member_ids().len() == 0
            };
            if let Some(oldest) =
                self.connections.iter_mut().filter(unused).min_by_key(|connection| connection.last_used)
            {
                oldest.sharing = Sharing::Private;
            }
        }
        if idle > self.max_idle {
            return self.prune(now);
        }
        self.connections.retain(|connection| !connection.session.lock().is_closed());
    }
}
