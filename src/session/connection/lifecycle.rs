//! From one phase to the next: handshake, login, recovery, loss, expiry and close.

use super::login::Move;
use super::{Connection, LoginVerdict, Outcome, Phase, Recipient};
use crate::proto::{ConnectRequest, ConnectResponse, Request, Secret, SessionId, Zxid};
use bytes::BytesMut;
use log::{debug, warn};
use std::time::Duration;

/// How many former sessions are remembered, so that their lingering nodes are known as ours.
const FORMER_SESSIONS: usize = 16;

/// What the end of a connection means.
pub(in crate::session) enum Disconnection {
    /// It was not ready for calls, or was being closed.
    Unnoticed,
    /// It was ready for calls.
    Outage,
    /// Its session was being ended so that another takes its place.
    Renewal,
}

impl Connection {
    /// Starts connecting after a fork.
    pub fn wake(&mut self) {
        if self.phase == Phase::Dormant {
            self.phase = Phase::Down;
            self.outage.begin(self.now);
        }
    }

    /// The first bytes for a new connection.
    pub fn hello(&self) -> BytesMut {
        let resume = !self.is_local && self.session != SessionId(0);
        let mut bytes = BytesMut::new();
        ConnectRequest {
            // The sync with which recovery begins makes up for a server that is behind.
            last_zxid: if resume && !self.is_overdue { self.last_zxid } else { Zxid(0) },
            timeout: self.settings.timeout,
            session: if resume { self.session } else { SessionId(0) },
            password: if resume { &self.password.0 } else { &[0; 16] },
            read_only: self.settings.read_only && !self.is_linked(),
        }
        .encode(&mut bytes);
        bytes
    }

    /// An attempt to reach `server` failed.
    pub fn dial_failed(&mut self, server: &str, why: &str) {
        if !self.is_linked() {
            self.outage.note_failed_attempt(server, why, &self.settings.servers, self.now);
        }
    }

    /// A server has accepted an attempt and closed it without a word.
    pub fn dial_hung_up(&mut self) {
        self.outage.note_hang_up();
    }

    /// Takes up the connection on which `server` has granted a session, which is the present one unless there is none.
    pub(in crate::session) fn establish(&mut self, server: &str, welcome: ConnectResponse, timeout: Duration) {
        if welcome.session != self.session {
            self.is_local = welcome.read_only;
        }
        debug!("connected to {server} with session {}", welcome.session);
        (self.session, self.password, self.timeout) = (welcome.session, welcome.password, timeout);
        (self.server, self.read_only) = (server.to_owned(), welcome.read_only);
        (self.last_heard, self.last_sent) = (self.now, self.now);
        self.is_overdue = false;
        self.counts.connections += 1;
        self.phase = Phase::Authenticating;
    }

    /// `entropy` is fresh randomness. There is no verdict while an answer is awaited.
    pub(in crate::session) fn begin_login(&mut self, entropy: u128) -> Option<LoginVerdict> {
        let first = self.login.begin(&self.settings, entropy);
        self.make_move(first)
    }

    /// A request of the login has ended.
    pub(in crate::session) fn continue_login(&mut self, outcome: Outcome) -> Option<LoginVerdict> {
        // The session may have been closed meanwhile, and must not be opened to calls then.
        let next = self.login.advance(&self.settings, outcome).filter(|_| self.phase == Phase::Authenticating)?;
        self.make_move(next)
    }

    fn make_move(&mut self, next: Move) -> Option<LoginVerdict> {
        match next {
            Move::SendSasl(token) => self.enqueue(&Request::Sasl(&token), Recipient::Login),
            Move::Present(credential) => self.enqueue(&Request::Auth(&credential), Recipient::Login),
            Move::End(verdict) => return Some(verdict),
        }
        None
    }

    /// The credentials stand refused until a connection is ready.
    pub(in crate::session) fn note_refusal(&mut self, why: &str) {
        self.login.set_refusal(Some(why));
    }

    pub(in crate::session) fn begin_recovery(&mut self) {
        self.phase = Phase::Recovering;
    }

    /// Opens the session to calls, and returns whether it was recovering.
    pub(in crate::session) fn finish_recovery(&mut self) -> bool {
        if self.phase != Phase::Recovering {
            return false;
        }
        self.outage.end(&self.server, self.now);
        self.phase = Phase::Ready;
        self.login.set_refusal(None);
        true
    }

    /// The connection, if there is one, is about to be left for a reason that is no outage.
    pub(in crate::session) fn skip_outage_warning(&mut self) {
        if self.is_linked() {
            self.outage.skip_warning();
        }
    }

    /// Ends the connection, if there is one. Its requests are yet to be [abandoned](Self::abandon_requests).
    pub(in crate::session) fn end(&mut self, why: &str) -> Option<Disconnection> {
        let (phase, disconnection) = match self.phase {
            Phase::Dormant | Phase::Down | Phase::Closed => return None,
            Phase::Closing => (Phase::Closed, Disconnection::Unnoticed),
            Phase::Renewing => (Phase::Down, Disconnection::Renewal),
            Phase::Ready => (Phase::Down, Disconnection::Outage),
            Phase::Authenticating | Phase::Recovering => (Phase::Down, Disconnection::Unnoticed),
        };
        if matches!(self.phase, Phase::Renewing | Phase::Ready) {
            self.outage.begin(self.now);
        }
        if !matches!(self.phase, Phase::Renewing | Phase::Closing) {
            self.outage.note_lost_connection(&self.server, why);
        }
        self.phase = phase;
        Some(disconnection)
    }

    /// Counts an expiry, and returns whether there is a session that is to be replaced for it.
    pub(in crate::session) fn note_expiry(&mut self, why: &str) -> bool {
        if self.phase != Phase::Down || self.session == SessionId(0) {
            return false;
        }
        warn!("session {} expired ({why}); opening a new one", self.session);
        self.counts.expiries += 1;
        true
    }

    /// The next connection opens a new session.
    pub(in crate::session) fn forget_session(&mut self) {
        self.former_sessions.truncate(FORMER_SESSIONS - 1);
        self.former_sessions.push_front(std::mem::take(&mut self.session));
        self.password = Secret::default();
        // A wiped ensemble would never catch up with the old number.
        self.last_zxid = Zxid(0);
        self.is_overdue = false;
        self.epoch += 1;
    }

    /// Ends the session, so that its nodes go at once, and opens another.
    pub(in crate::session) fn renew_session(&mut self) {
        self.end_session(Phase::Renewing);
    }

    fn end_session(&mut self, phase: Phase) {
        self.phase = phase;
        self.enqueue(&Request::Close, Recipient::SessionEnd);
    }

    /// Ends the session, so that its nodes go at once. Returns whether that is over already, since there is no
    /// connection. Its requests are then yet to be [abandoned](Self::abandon_requests).
    pub(in crate::session) fn begin_closing(&mut self) -> bool {
        match self.phase {
            Phase::Closing | Phase::Closed => return false,
            Phase::Dormant | Phase::Down => self.phase = Phase::Closed,
            Phase::Renewing => self.phase = Phase::Closing,
            Phase::Authenticating | Phase::Recovering | Phase::Ready => self.end_session(Phase::Closing),
        }
        self.is_closed()
    }

    /// In a forked child: sleeps until the first use, and makes the parent's hellos void. Its requests are yet to be
    /// [abandoned](Self::abandon_requests).
    pub(in crate::session) fn fall_dormant(&mut self) {
        let (settings, pipeline) = (std::mem::take(&mut self.settings), std::mem::take(&mut self.pipeline));
        *self = Self { phase: Phase::Dormant, epoch: self.epoch + 1, pipeline, ..Self::new(settings, self.now) };
    }
}
