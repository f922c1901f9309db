//! The connection's timers: pings, silence, and the pause before a refused request is tried again.

use super::{Connection, Phase, Recipient};
use crate::proto::{Request, SessionId};
use crate::session::Time;
use std::time::Duration;

impl Connection {
    pub(in crate::session) fn due_at(&self) -> Option<Time> {
        Time::earliest([self.give_up_at(), self.expire_at(), self.ping_at(), self.retry_at])
    }

    /// Calls are waiting for a connection that is not ready yet, so it gets no more time than a hello.
    fn give_up_at(&self) -> Option<Time> {
        let limit = self.timeout * 2 / 3;
        let limit = if self.is_ready() { limit } else { limit.min(self.hello_patience()) };
        self.is_linked().then(|| self.last_heard + limit)
    }

    /// How long a server may take to answer a hello.
    pub fn hello_patience(&self) -> Duration {
        (self.timeout / 3).max(Duration::from_secs(1))
    }

    fn expire_at(&self) -> Option<Time> {
        let exposed = self.phase == Phase::Down && self.session != SessionId(0) && !self.is_overdue;
        exposed.then(|| self.last_heard + self.timeout * 4 / 3)
    }

    fn ping_at(&self) -> Option<Time> {
        self.is_serving().then(|| self.last_sent + self.timeout / 3)
    }

    /// Why the connection must be given up now, if it must.
    pub(in crate::session) fn check_silence(&self) -> Option<String> {
        self.give_up_at().filter(|at| *at <= self.now)?;
        Some(format!("no answer for {:.1?}", self.now - self.last_heard))
    }

    /// Why the session must be taken for expired now, if it must.
    pub(in crate::session) fn check_expiry(&mut self, is_worth_resuming: impl FnOnce() -> bool) -> Option<String> {
        self.expire_at().filter(|at| *at <= self.now)?;
        // A read-only server resumes no session that has had nodes.
        self.is_overdue = is_worth_resuming() && !self.settings.read_only;
        (!self.is_overdue).then(|| format!("no server was heard for {:.1?}", self.now - self.last_heard))
    }

    pub(in crate::session) fn ping_if_quiet(&mut self) {
        if self.ping_at().is_some_and(|at| at <= self.now) {
            self.pipeline.shrink();
            self.enqueue(&Request::Ping, Recipient::Nobody);
        }
    }

    /// A server has refused something for a passing reason.
    pub(in crate::session) fn retry_later(&mut self) {
        self.retry_at.get_or_insert(self.now + self.timeout / 3);
    }

    /// Whether it is time to try such things again.
    pub(in crate::session) fn take_due_retry(&mut self) -> bool {
        self.retry_at.take_if(|at| *at <= self.now).is_some() && self.is_serving()
    }
}
