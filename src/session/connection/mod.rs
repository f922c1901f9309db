//! The connection to a server: handshake, login, pings, requests in flight, and outages.
//!
//! It knows nothing of the other parts. Where one of its changes concerns them, the method says so in its result.

mod keepalive;
mod lifecycle;
mod login;
mod outage;
mod pipeline;
mod requests;
pub mod sasl;
mod settings;

pub use pipeline::{Answer, Failure, Outcome};
pub use settings::Settings;

pub(super) use lifecycle::Disconnection;
pub(super) use login::LoginVerdict;
pub(super) use pipeline::{Oneshot, Recipient};

use super::{State, Time};
use crate::proto::{Code, Error, Secret, SessionId, Zxid};
use login::Authentication;
use outage::Outage;
use pipeline::Pipeline;
use std::collections::VecDeque;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// Inherited through a fork, and not used since.
    Dormant,
    Down,
    Authenticating,
    /// Settling what the outage left open. Calls wait.
    Recovering,
    Ready,
    /// Ending the session so that another takes its place.
    Renewing,
    Closing,
    Closed,
}

/// A session's connection, followed by its successors after each outage.
pub struct Connection {
    settings: Settings,
    now: Time,
    phase: Phase,
    session: SessionId,
    password: Secret,
    /// As granted; until then, as asked for.
    timeout: Duration,
    last_zxid: Zxid,
    /// No server has been heard for so long that the servers may have been wiped, and would refuse `last_zxid`.
    is_overdue: bool,
    last_heard: Time,
    last_sent: Time,
    /// When a request was last sent with no other on its way.
    busy_since: Time,
    /// When to try again what a server refused for a passing reason.
    retry_at: Option<Time>,
    server: String,
    read_only: bool,
    /// A session opened on a read-only server is unknown to the rest of the ensemble.
    is_local: bool,
    pipeline: Pipeline,
    login: Authentication,
    outage: Outage,
    former_sessions: VecDeque<SessionId>,
    /// Rises whenever the session is replaced.
    epoch: u64,
    counts: Counts,
}

/// What has happened in this process so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    /// Pings apart.
    pub requests: u64,
    pub connections: u64,
    pub expiries: u64,
}

/// What every waiter depends on. It differs after any loss, reconnect or new session, however brief.
#[derive(PartialEq, Eq)]
pub(super) struct Status {
    phase: Phase,
    epoch: u64,
    connections: u64,
}

impl Connection {
    pub(super) fn new(settings: Settings, now: Time) -> Self {
        Self {
            timeout: settings.timeout,
            settings,
            now,
            phase: Phase::Down,
            session: SessionId(0),
            password: Secret::default(),
            last_zxid: Zxid(0),
            is_overdue: false,
            last_heard: now,
            last_sent: now,
            busy_since: now,
            retry_at: None,
            server: String::new(),
            read_only: false,
            is_local: false,
            pipeline: Pipeline::default(),
            login: Authentication::default(),
            outage: Outage::new(now),
            former_sessions: VecDeque::new(),
            epoch: 0,
            counts: Counts::default(),
        }
    }

    pub(super) fn status(&self) -> Status {
        Status { phase: self.phase, epoch: self.epoch, connections: self.counts.connections }
    }

    /// The time that the driver gave last.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Moves the clock, before bytes or the end of a connection are fed in.
    pub fn set_time(&mut self, now: Time) {
        self.now = now;
    }

    /// The last transaction that the server had applied when it answered last.
    pub fn last_zxid(&self) -> Zxid {
        self.last_zxid
    }

    /// The state as a program sees it.
    pub fn state(&self) -> State {
        match self.phase {
            Phase::Ready if self.read_only => State::ReadOnly,
            Phase::Ready => State::Connected,
            _ if self.login.refusal().is_some() => State::AuthFailed,
            _ => State::Connecting,
        }
    }

    /// Whether calls can be sent. A connection that is silent for 2T/3 is dropped, so this also
    /// means that the server answered within that time.
    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Ready
    }

    /// Whether it is ready, but for reads alone.
    pub fn is_read_only(&self) -> bool {
        self.state() == State::ReadOnly
    }

    /// Whether the machine has a connection. When this turns false, the driver closes the socket.
    pub fn is_linked(&self) -> bool {
        !matches!(self.phase, Phase::Dormant | Phase::Down | Phase::Closed)
    }

    /// Whether the machine's own requests can be sent.
    pub(super) fn is_serving(&self) -> bool {
        matches!(self.phase, Phase::Recovering | Phase::Ready)
    }

    /// Whether they may be writes.
    pub(super) fn is_serving_writes(&self) -> bool {
        self.is_serving() && !self.read_only
    }

    /// Whether the driver should dial: there is no connection, or only one to a read-only server.
    pub fn wants_connection(&self) -> bool {
        self.phase == Phase::Down || self.is_read_only()
    }

    /// Whether the session has ended for good.
    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    /// The session's id and password; 0 and nothing while there is no session.
    pub fn identity(&self) -> (SessionId, &Secret) {
        (self.session, &self.password)
    }

    /// The session timeout T: as granted, or until then as asked for.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Changes whenever the session is replaced. A [`hello`](Self::hello) of an earlier epoch is void.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Whether the session presents no credentials.
    pub fn is_anonymous(&self) -> bool {
        self.settings.credentials.is_empty() && self.settings.sasl.is_none()
    }

    /// Whether it has had no connection before the present one.
    pub fn is_on_first_connection(&self) -> bool {
        self.counts.connections == 1
    }

    pub(super) fn session_id(&self) -> SessionId {
        self.session
    }

    /// Whether `session` is one of the last that this one has replaced.
    pub(super) fn is_former_session(&self, session: SessionId) -> bool {
        self.former_sessions.contains(&session)
    }

    pub(super) fn counts(&self) -> Counts {
        self.counts
    }

    pub(super) fn servers(&self) -> &[String] {
        &self.settings.servers
    }

    /// The server that it is connected to.
    pub(super) fn server(&self) -> Option<&str> {
        self.is_linked().then_some(&self.server)
    }

    /// The error for calls while the credentials stand refused.
    pub(super) fn refusal(&self) -> Option<Error> {
        let why = self.login.refusal().filter(|_| self.phase == Phase::Down)?;
        Some(Error::new(Code::AUTHFAILED).because(format!("{}: {why}", self.server)))
    }

    /// When the present outage began, or while there is a connection, the last.
    pub(super) fn outage_began(&self) -> Time {
        self.outage.began()
    }

    pub(super) fn outage_error(&self) -> Error {
        let age = self.now - self.outage.began();
        Error::new(Code::CONNECTIONLOSS).because(format!("no connection for {age:.1?}: {}", self.describe_failures()))
    }

    /// Each server, and why it failed.
    pub(super) fn describe_failures(&self) -> String {
        self.outage.describe(&self.settings.servers)
    }
}
