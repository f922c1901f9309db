//! The life of the connection: handshake, recovery, pings, loss, expiry and close.

use super::outage::Outage;
use crate::proto::{ConnectRequest, ConnectResponse, Request, Secret, SessionId, Zxid};
use crate::session::{Machine, State, Time};
use bytes::BytesMut;
use log::{debug, warn};
use std::collections::VecDeque;
use std::time::Duration;

/// How many former sessions are remembered, so that their lingering nodes are known as ours.
const FORMER_SESSIONS: usize = 16;
const EXPIRED: &str = "its session expired";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::session) enum Phase {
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

pub(in crate::session) struct Link {
    pub phase: Phase,
    pub session: SessionId,
    password: Secret,
    /// As granted; until then, as asked for.
    pub timeout: Duration,
    pub last_zxid: Zxid,
    /// No server has been heard for so long that the servers may have been wiped, and would refuse `last_zxid`.
    is_overdue: bool,
    pub last_heard: Time,
    pub last_sent: Time,
    pub server: String,
    pub read_only: bool,
    /// A session opened on a read-only server is unknown to the rest of the ensemble.
    is_local: bool,
    pub outage: Outage,
    /// Why the server refused the credentials.
    pub refusal: Option<String>,
    pub former_sessions: VecDeque<SessionId>,
    /// Rises whenever the session is replaced.
    epoch: u64,
    pub connections: u64,
    pub expiries: u64,
}

/// What every waiter depends on. It differs after any loss, reconnect or new session, however brief.
#[derive(PartialEq, Eq)]
pub(in crate::session) struct Status {
    phase: Phase,
    epoch: u64,
    connections: u64,
}

impl Link {
    pub fn status(&self) -> Status {
        Status { phase: self.phase, epoch: self.epoch, connections: self.connections }
    }

    pub fn new(timeout: Duration, now: Time) -> Self {
        Self {
            phase: Phase::Down,
            session: SessionId(0),
            password: Secret::default(),
            timeout,
            last_zxid: Zxid(0),
            is_overdue: false,
            last_heard: now,
            last_sent: now,
            server: String::new(),
            read_only: false,
            is_local: false,
            outage: Outage::new(now),
            refusal: None,
            former_sessions: VecDeque::new(),
            epoch: 0,
            connections: 0,
            expiries: 0,
        }
    }

    /// The same link, for which the hellos of `other` are void.
    pub fn succeeding(self, other: &Self) -> Self {
        Self { epoch: other.epoch + 1, ..self }
    }

    fn forget_session(&mut self) {
        self.former_sessions.truncate(FORMER_SESSIONS - 1);
        self.former_sessions.push_front(std::mem::take(&mut self.session));
        self.password = Secret::default();
        // A wiped ensemble would never catch up with the old number.
        self.last_zxid = Zxid(0);
        self.is_overdue = false;
        self.epoch += 1;
    }
}

impl Machine {
    /// The state as a program sees it.
    pub fn state(&self) -> State {
        match self.link.phase {
            Phase::Ready if self.link.read_only => State::ReadOnly,
            Phase::Ready => State::Connected,
            _ if self.link.refusal.is_some() => State::AuthFailed,
            _ => State::Connecting,
        }
    }

    /// Whether calls can be sent. A connection that is silent for 2T/3 is dropped, so this also
    /// means that the server answered within that time.
    pub fn is_ready(&self) -> bool {
        self.link.phase == Phase::Ready
    }

    /// Whether it is ready, but for reads alone.
    pub fn is_read_only(&self) -> bool {
        self.state() == State::ReadOnly
    }

    /// Whether the machine has a connection. When this turns false, the driver closes the socket.
    pub fn is_linked(&self) -> bool {
        !matches!(self.link.phase, Phase::Dormant | Phase::Down | Phase::Closed)
    }

    /// Whether the machine's own requests can be sent.
    pub(in crate::session) fn is_serving(&self) -> bool {
        matches!(self.link.phase, Phase::Recovering | Phase::Ready)
    }

    /// Whether the driver should dial: there is no connection, or only one to a read-only server.
    pub fn wants_connection(&self) -> bool {
        self.link.phase == Phase::Down || self.is_read_only()
    }

    /// Whether the session has ended for good.
    pub fn is_closed(&self) -> bool {
        self.link.phase == Phase::Closed
    }

    /// The session's id and password; 0 and nothing while there is no session.
    pub fn identity(&self) -> (SessionId, &Secret) {
        (self.link.session, &self.link.password)
    }

    /// The session timeout T: as granted, or until then as asked for.
    pub fn timeout(&self) -> Duration {
        self.link.timeout
    }

    /// Changes whenever the session is replaced. A [`hello`](Self::hello) of an earlier epoch is void.
    pub fn epoch(&self) -> u64 {
        self.link.epoch
    }

    /// Starts connecting after a fork.
    pub fn wake(&mut self) {
        if self.link.phase == Phase::Dormant {
            self.link.phase = Phase::Down;
            self.link.outage.began = self.now;
        }
    }

    /// The first bytes for a new connection.
    pub fn hello(&self) -> BytesMut {
        let resume = !self.link.is_local && self.link.session != SessionId(0);
        let mut bytes = BytesMut::new();
        ConnectRequest {
            // The sync with which recovery begins makes up for a server that is behind.
            last_zxid: if resume && !self.link.is_overdue { self.link.last_zxid } else { Zxid(0) },
            timeout: self.settings.timeout,
            session: if resume { self.link.session } else { SessionId(0) },
            password: if resume { &self.link.password.0 } else { &[0; 16] },
            read_only: self.settings.read_only && !self.is_linked(),
        }
        .encode(&mut bytes);
        bytes
    }

    /// Whether a read may go out behind the hello, which saves a new process a round trip. Nothing
    /// else has to come first if there was no connection before and there are no credentials.
    pub(in crate::session) fn may_read_early(&self) -> bool {
        self.link.phase == Phase::Down && self.link.connections == 0 && self.is_anonymous() && self.pipeline.is_idle()
    }

    /// What may follow the hello on every attempt to connect. It counts as [written](Self::wrote) once an attempt wins.
    pub fn early_output(&self) -> &[u8] {
        if self.is_linked() { &[] } else { self.output() }
    }

    /// A server answered the hello. If the machine [is linked](Self::is_linked) afterwards, it is to
    /// that server. The hello was sent no earlier than `began`. `entropy` is fresh randomness.
    pub fn welcome(&mut self, server: &str, welcome: ConnectResponse, began: Time, entropy: u128) {
        if self.is_linked() {
            // Moving on from a read-only server is no outage.
            self.link.outage.logged = true;
            self.disconnect("a writable server was found");
        }
        let Some(timeout) = welcome.timeout else {
            return self.expire("the server says so");
        };
        if welcome.session != self.link.session {
            if self.link.session != SessionId(0) {
                self.replace_session(EXPIRED);
            }
            self.link.is_local = welcome.read_only;
        }
        debug!("connected to {server} with session {}", welcome.session);
        let link = &mut self.link;
        (link.session, link.password, link.timeout) = (welcome.session, welcome.password, timeout);
        (link.server, link.read_only) = (server.to_owned(), welcome.read_only);
        (link.last_heard, link.last_sent) = (self.now, self.now);
        link.is_overdue = false;
        link.connections += 1;
        link.phase = Phase::Authenticating;
        self.leases.note_handshake(began);
        self.authenticate(entropy);
        self.finish_recovery();
    }

    pub(in crate::session) fn begin_recovery(&mut self) {
        self.link.phase = Phase::Recovering;
        // This server may be behind the last one. And one that lets a session resume just as it ends
        // never answers again, which is better found out before a call's write is at stake.
        if self.link.connections > 1 && !self.link.read_only {
            self.send_reconciling(&Request::Sync { path: "/" }, |_, _| {});
        }
        self.arm_trees();
        self.replay_watches();
        self.resume_ephemerals();
    }

    /// Opens the session to calls once every node has had its first verdict.
    pub(in crate::session) fn finish_recovery(&mut self) {
        if self.link.phase != Phase::Recovering || self.ledger.reconciling > 0 {
            return;
        }
        self.end_outage();
        self.link.phase = Phase::Ready;
        self.link.refusal = None;
        self.announce();
    }

    /// The connection broke.
    pub fn disconnect(&mut self, why: &str) {
        match self.link.phase {
            Phase::Dormant | Phase::Down | Phase::Closed => return,
            Phase::Closing => return self.unlink(Phase::Closed),
            Phase::Renewing => {
                self.link.outage.began = self.now;
                self.unlink(Phase::Down);
                self.replace_session("its session was ended to remove a node that could not be deleted");
                return self.announce();
            }
            Phase::Ready => self.link.outage.began = self.now,
            Phase::Authenticating | Phase::Recovering => {}
        }
        self.log_outage(|machine| format!("lost the connection to {}: {why}", machine.link.server));
        self.link.outage.failures.insert(self.link.server.clone(), why.to_owned());
        let was_ready = self.is_ready();
        self.unlink(Phase::Down);
        if was_ready {
            self.announce();
        }
    }

    fn unlink(&mut self, phase: Phase) {
        self.link.phase = phase;
        self.retry_at = None;
        self.leases.suspend();
        for (then, failure) in self.pipeline.abandon() {
            then(self, Err(failure));
        }
        self.disarm_trees();
    }

    /// The session is over, by the server's word or by our clock. Another takes its place.
    pub(in crate::session) fn expire(&mut self, why: &str) {
        self.link.outage.logged |= self.is_linked();
        self.disconnect("the session expired");
        if self.link.phase == Phase::Down && self.link.session != SessionId(0) {
            warn!("session {} expired ({why}); opening a new one", self.link.session);
            self.link.expiries += 1;
            self.announce_expiry();
            self.replace_session(EXPIRED);
        }
    }

    fn replace_session(&mut self, why: &str) {
        self.link.forget_session();
        self.expire_nodes(why);
        self.disarm_watches();
    }

    /// Ends the session, so that its nodes go at once, and opens another.
    pub(in crate::session) fn renew_session(&mut self) {
        self.end_session(Phase::Renewing);
    }

    fn end_session(&mut self, phase: Phase) {
        self.link.phase = phase;
        self.send(&Request::Close, |machine, _| {
            machine.note_all_removed();
            machine.disconnect("closed");
        });
    }

    /// Ends the session, so that its nodes go at once.
    pub(in crate::session) fn close(&mut self) {
        match self.link.phase {
            Phase::Closing | Phase::Closed => {}
            Phase::Dormant | Phase::Down => self.unlink(Phase::Closed),
            Phase::Renewing => self.link.phase = Phase::Closing,
            _ => self.end_session(Phase::Closing),
        }
    }

    pub(in crate::session) fn link_deadline(&self) -> Option<Time> {
        Time::earliest([self.give_up_at(), self.expire_at(), self.ping_at()])
    }

    /// Calls are waiting for a connection that is not ready yet, so it gets no more time than a hello.
    fn give_up_at(&self) -> Option<Time> {
        let limit = self.link.timeout * 2 / 3;
        let limit = if self.is_ready() { limit } else { limit.min(self.hello_patience()) };
        self.is_linked().then(|| self.link.last_heard + limit)
    }

    /// How long a server may take to answer a hello.
    pub fn hello_patience(&self) -> Duration {
        (self.link.timeout / 3).max(Duration::from_secs(1))
    }

    fn expire_at(&self) -> Option<Time> {
        let exposed = self.link.phase == Phase::Down && self.link.session != SessionId(0) && !self.link.is_overdue;
        exposed.then(|| self.link.last_heard + self.link.timeout * 4 / 3)
    }

    fn ping_at(&self) -> Option<Time> {
        self.is_serving().then(|| self.link.last_sent + self.link.timeout / 3)
    }

    pub(in crate::session) fn mind_silence(&mut self) {
        if self.give_up_at().is_some_and(|at| at <= self.now) {
            self.disconnect(&format!("no answer for {:.1?}", self.now - self.link.last_heard));
        }
        if self.expire_at().is_none_or(|at| at > self.now) {
            return;
        }
        // A read-only server resumes no session that has had nodes.
        if self.is_worth_resuming() && !self.settings.read_only {
            self.link.is_overdue = true;
        } else {
            self.expire(&format!("no server was heard for {:.1?}", self.now - self.link.last_heard));
        }
    }

    pub(in crate::session) fn ping_if_quiet(&mut self) {
        if self.ping_at().is_some_and(|at| at <= self.now) {
            self.pipeline.shrink();
            self.send(&Request::Ping, |_, _| {});
        }
    }
}
