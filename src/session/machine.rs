//! The state of one session, and the entry points through which a driver feeds it.

use super::connection::link::{Link, Phase, Status};
use super::connection::pipeline::{Failure, Outcome, Pipeline};
use super::connection::sasl::Login;
use super::ephemerals::{Leases, Ledger};
use super::owners::members::Member;
use super::waiters::{Topic, Waiters};
use super::watches::Watches;
use super::watches::trees::TreeWatches;
use super::{Event, EventKind, OwnerId, Time, Token};
use crate::proto::{Code, Credential, Frame, Path, Request, Zxid, decode_reply};
use bytes::BytesMut;
use std::collections::BTreeMap;
use std::time::Duration;

/// What [`Code::AUTHREQUIRED`] means to a program.
pub const SASL_REQUIRED: &str = "the server requires SASL; set sasl_user and sasl_password";

/// What is fixed for the life of a [`Machine`].
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The servers' names, for messages.
    pub servers: Vec<String>,
    /// The session timeout to ask for.
    pub timeout: Duration,
    /// Whether a read-only server will do.
    pub read_only: bool,
    /// Presented on every connection.
    pub credentials: Vec<Credential>,
    /// Presented on every connection, first.
    pub sasl: Option<Login>,
}

/// One session, followed by its successors after each expiry.
pub struct Machine {
    pub(super) settings: Settings,
    pub(super) now: Time,
    pub(super) link: Link,
    pub(super) pipeline: Pipeline,
    pub(super) watches: Watches,
    pub(super) trees: TreeWatches,
    pub(super) ledger: Ledger,
    pub(super) leases: Leases,
    pub(super) members: BTreeMap<OwnerId, Member>,
    /// Callbacks that want to know whether the credentials are accepted.
    pub(super) verdict_wanted: Vec<Token>,
    /// When to try again what a server refused for a passing reason.
    pub(super) retry_at: Option<Time>,
    /// When watches are audited next.
    pub(super) audit_at: Option<Time>,
    pub(super) waiters: Waiters,
    /// The connection's state as the waiters know it.
    status: Status,
    /// The earliest time that the future which is being polled has asked for.
    pub(super) alarm: Option<Time>,
    /// Paths written since the driver last asked; kept only while it has a use for them.
    pub(super) written: Option<Vec<Path>>,
    /// A batch that trusted a program's word on the size of its nodes has had a reply over the limit.
    pub(super) doubts_max_value: bool,
    events: Vec<Event>,
    pub(super) requests: u64,
    /// When a request was last sent with no other on its way.
    busy_since: Time,
}

impl Machine {
    /// A session that wants to connect.
    pub fn new(settings: Settings, now: Time) -> Self {
        let link = Link::new(settings.timeout, now);
        Self {
            settings,
            now,
            pipeline: Pipeline::default(),
            watches: Watches::default(),
            trees: TreeWatches::default(),
            ledger: Ledger::default(),
            leases: Leases::default(),
            members: BTreeMap::new(),
            verdict_wanted: Vec::new(),
            retry_at: None,
            audit_at: None,
            waiters: Waiters::default(),
            status: link.status(),
            link,
            alarm: None,
            written: None,
            doubts_max_value: false,
            events: Vec::new(),
            requests: 0,
            busy_since: now,
        }
    }

    /// The time that the driver gave last.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The last transaction that the server had applied when it answered last.
    pub fn last_zxid(&self) -> Zxid {
        self.link.last_zxid
    }

    /// Moves the clock, before bytes or the end of a connection are fed in.
    pub fn set_time(&mut self, now: Time) {
        self.now = now;
    }

    /// Moves the clock, and does what is due.
    pub(super) fn tick(&mut self, now: Time) {
        self.now = now;
        self.mind_silence();
        if self.retry_at.take_if(|at| *at <= now).is_some() && self.is_serving() {
            self.arm_trees();
            self.arm_watches();
            self.attend_all_nodes();
        }
        self.tend_ephemerals();
        self.audit_if_due();
        self.ping_if_quiet();
    }

    /// When the next [`Session::tick`](super::Session::tick) is due if no byte arrives before.
    pub fn next_deadline(&self) -> Option<Time> {
        Time::earliest([
            self.link_deadline(),
            self.ephemerals_due_at(),
            self.retry_at,
            self.audit_due_at(),
            self.waiters.next_deadline(),
        ])
    }

    /// Wakes the futures that wait for `topic`.
    pub fn notify(&self, topic: Topic) {
        self.waiters.wake(topic);
    }

    /// Wakes the futures whose time has come, or that the changes since the last call concern.
    pub(super) fn wake_waiters(&mut self) {
        if std::mem::replace(&mut self.status, self.link.status()) != self.status {
            self.waiters.wake_all();
        }
        if self.ledger.take_changes().map(|token| self.waiters.wake(Topic::Token(token))).count() > 0 {
            self.waiters.wake(Topic::AnyNode);
        }
        self.watches.take_changes().for_each(|token| self.waiters.wake(Topic::Token(token)));
        self.waiters.wake_due(self.now);
    }

    /// Has the future that is [looking](super::Session::until) woken at `time`.
    pub fn wake_at(&mut self, time: Time) {
        self.alarm = Time::earliest([self.alarm, Some(time)]);
    }

    /// Whether `time` has come; if not, [asks to be woken](Self::wake_at) then.
    pub fn has_reached(&mut self, time: Time) -> bool {
        if self.now < time {
            self.wake_at(time);
        }
        self.now >= time
    }

    pub(super) fn retry_later(&mut self) {
        self.retry_at.get_or_insert(self.now + self.link.timeout / 3);
    }

    /// The bytes to write to the connection.
    pub fn output(&self) -> &[u8] {
        self.pipeline.output()
    }

    /// The connection took so many of them.
    pub fn wrote(&mut self, count: usize) {
        self.pipeline.wrote(count);
    }

    /// Whether anything but a hang-up can come from the server before more is sent.
    pub fn expects_input(&self) -> bool {
        !self.pipeline.is_idle() || self.pipeline.is_skipping() || self.is_watching()
    }

    /// Since when the server has said nothing although it owes an answer.
    pub fn unanswered_since(&self) -> Option<Time> {
        (!self.pipeline.is_idle()).then(|| self.busy_since.max(self.link.last_heard))
    }

    /// New bytes were read into `input`. Takes the whole frames off it, and says how many were notifications.
    pub fn receive(&mut self, input: &mut BytesMut) -> usize {
        self.link.last_heard = self.now;
        let mut notifications = 0;
        while self.is_linked() {
            match self.pipeline.next_frame(input) {
                Ok(Some(frame)) => {
                    notifications += usize::from(matches!(frame, Frame::Notification(..)));
                    self.handle_frame(frame);
                }
                Ok(None) => break,
                Err(fault) => self.disconnect(&fault.to_string()),
            }
            self.finish_recovery();
        }
        notifications
    }

    fn handle_frame(&mut self, frame: Frame) {
        let (xid, zxid, code, body) = match frame {
            Frame::Answer { xid, zxid, code, body } => (xid, zxid, code, body),
            Frame::Ignored => return,
            Frame::Notification(kind, path) => {
                self.notify_trees(kind, &path);
                return self.notify_watches(kind, &path);
            }
        };
        let Some(pending) = self.pipeline.take(xid, code) else {
            return self.disconnect("an answer came out of order");
        };
        self.note_answer(pending.sent);
        self.link.last_zxid = self.link.last_zxid.max(zxid);
        let decoded = if code == Code::OK { decode_reply(pending.op, body).map(Ok) } else { Ok(Err(code)) };
        let answer = match decoded {
            Ok(answer) => answer,
            Err(fault) => {
                (pending.then)(self, Err(Failure::Lost));
                return self.disconnect(&fault.to_string());
            }
        };
        let code = answer.as_ref().map_or(code, |reply| reply.failed_step().map_or(Code::OK, |(_, code)| code));
        // These codes speak of the session and not of the request, which was not carried out.
        match code {
            Code::SESSIONEXPIRED => self.expire("the server says so"),
            Code::SESSIONMOVED => self.disconnect("the session has moved to another server"),
            Code::AUTHREQUIRED => self.refuse(SASL_REQUIRED),
            _ => return (pending.then)(self, answer.map_err(Failure::Refused)),
        }
        (pending.then)(self, Err(Failure::Unsent));
    }

    /// Queues a request. `then` runs exactly once: at once if there is no connection.
    pub fn send(&mut self, request: &Request, then: impl FnOnce(&mut Self, Outcome) + Send + 'static) {
        if !self.is_linked() {
            return then(self, Err(Failure::Unsent));
        }
        self.enqueue(request, then);
    }

    pub(super) fn enqueue(&mut self, request: &Request, then: impl FnOnce(&mut Self, Outcome) + Send + 'static) {
        self.requests += u64::from(!matches!(request, Request::Ping));
        self.link.last_sent = self.now;
        if self.pipeline.is_idle() {
            self.busy_since = self.now;
        }
        self.pipeline.push(request, self.now, Box::new(then));
    }

    /// Adds an event for the program.
    pub fn emit(&mut self, token: Token, kind: EventKind) {
        self.events.push(Event { token, kind });
    }

    /// Takes the events for the program, oldest first.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// The server has answered a write of `paths`, so a sync on another session will show it.
    pub(super) fn note_written<'a>(&mut self, paths: impl IntoIterator<Item = &'a Path>) {
        if let Some(written) = &mut self.written {
            written.extend(paths.into_iter().cloned());
        }
    }

    /// Takes the paths written since the last call, and says whether to record further ones.
    pub fn take_written(&mut self, record: bool) -> Vec<Path> {
        std::mem::replace(&mut self.written, record.then(Vec::new)).unwrap_or_default()
    }

    /// In a forked child: lets go of all that is the parent's, and sleeps until the first use.
    pub(super) fn disown(&mut self) {
        self.link = Link::new(self.settings.timeout, self.now).succeeding(&self.link);
        self.link.phase = Phase::Dormant;
        self.watches = Watches::default();
        self.trees = TreeWatches::default();
        self.leases = Leases::default();
        self.ban_inherited_nodes();
        for (then, failure) in self.pipeline.abandon() {
            then(self, Err(failure));
        }
        self.events.clear();
        self.verdict_wanted.clear();
        self.retry_at = None;
        self.requests = 0;
    }
}
