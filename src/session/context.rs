//! What the watches, the ephemeral nodes and their listeners work with: the connection, and those who are told.

use super::connection::{Connection, Failure, Outcome, Recipient, Settings};
use super::continuations::{Continuations, Ticket};
use super::owners::Members;
use super::waiters::{Topic, Waiters};
use super::{EventKind, OwnerId, Time, Token};
use crate::proto::{Path, Request};
use std::ops::{Deref, DerefMut};

type Continuation = dyn FnOnce(&mut Context, Outcome) + Send;

/// The lower parts of a session. It stands for the [`Connection`], which is asked far more often than the others.
pub struct Context {
    connection: Connection,
    pub(super) members: Members,
    pub(super) waiters: Waiters,
    /// Paths written since the driver last asked; kept only while it has a use for them.
    written: Option<Vec<Path>>,
    continuations: Continuations<Continuation>,
}

impl Deref for Context {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Context {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

impl Context {
    pub(super) fn new(settings: Settings, now: Time) -> Self {
        let (members, waiters, written, continuations) = Default::default();
        Self { connection: Connection::new(settings, now), members, waiters, written, continuations }
    }

    /// Queues a listener's request. `then` runs exactly once: at once if there is no connection.
    pub fn send(&mut self, request: &Request, then: impl FnOnce(&mut Self, Outcome) + Send + 'static) {
        if !self.is_linked() {
            return then(self, Err(Failure::Unsent));
        }
        self.connection.enqueue(request, Recipient::Listener(self.continuations.add(Box::new(then))));
    }

    pub(super) fn run_continuation(&mut self, ticket: Ticket, outcome: Outcome) {
        self.continuations.take(ticket)(self, outcome);
    }

    /// Adds an event for the program.
    pub fn emit(&mut self, token: Token, kind: EventKind) {
        self.members.emit(token, kind);
    }

    /// Tells a member of its state, if that has changed. `awaits_verdict`: one of its nodes may yet be lost.
    pub(super) fn announce_state(&mut self, owner: OwnerId, awaits_verdict: bool) {
        self.members.announce(owner, self.connection.state(), awaits_verdict, &self.waiters);
    }

    /// Tells each member that the session has expired.
    pub(super) fn announce_expiry(&mut self) {
        self.members.announce_expiry(&self.waiters);
    }

    /// Wakes the futures that wait for `topic`.
    pub fn notify(&self, topic: Topic) {
        self.waiters.wake(topic);
    }

    /// Has the future that is [looking](super::Session::until) woken at `time`.
    pub fn wake_at(&mut self, time: Time) {
        self.waiters.set_alarm(time);
    }

    /// Whether `time` has come; if not, [asks to be woken](Self::wake_at) then.
    pub fn has_reached(&mut self, time: Time) -> bool {
        if self.now() < time {
            self.wake_at(time);
        }
        self.now() >= time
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
}
