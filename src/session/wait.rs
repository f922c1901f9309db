//! The one way in which recipes wait for other processes.
//!
//! A wait is ended early by dropping its future: whatever it holds on the server is behind a guard.

use super::{Handle, Lookup, Machine, Session, Subscription, Time, Token};
use crate::proto::{EventType, Path, Reply, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// How long a recipe may wait for others.
#[derive(Debug, Default)]
pub struct Wait {
    deadline: Option<Time>,
    parked: AtomicBool,
}

impl Wait {
    /// A wait of `timeout` from `now`; without end if there is none.
    pub fn new(now: Time, timeout: Option<Duration>) -> Self {
        Self { deadline: timeout.map(|timeout| now + timeout), parked: AtomicBool::new(false) }
    }

    /// Whether it has no deadline.
    pub fn is_endless(&self) -> bool {
        self.deadline.is_none()
    }

    /// Whether the deadline has passed.
    pub fn is_over(&self, machine: &Machine) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= machine.now())
    }

    /// Whether the recipe is waiting for another process, and not for a reply. Only then may the
    /// program's callbacks run.
    pub fn is_parked(&self) -> bool {
        self.parked.load(Relaxed)
    }
}

/// A watch for one change. Dropping it removes the watch.
pub struct Tripwire {
    session: Session,
    token: Token,
    deleted: Arc<AtomicBool>,
}

impl Tripwire {
    /// Whether there is reason to look again: a change came, or the watch is not there.
    pub fn is_tripped(&self, machine: &Machine) -> bool {
        !machine.is_subscribed(self.token)
    }

    /// Whether the change was the node's deletion.
    fn saw_deletion(&self) -> bool {
        self.deleted.load(Relaxed)
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        self.session.lock().unsubscribe(self.token);
    }
}

impl Handle {
    /// Reads a node, and watches for its next change.
    pub async fn look_and_watch(&self, path: &Path, lookup: Lookup) -> Result<(Option<Reply>, Tripwire)> {
        let tripwire =
            Tripwire { session: self.session.clone(), token: self.owner.new_token(), deleted: Arc::default() };
        let deleted = tripwire.deleted.clone();
        let note = move |_: &mut Machine, event, _: &Path| deleted.store(event == EventType::Deleted, Relaxed);
        let reply = self.look(path, lookup, Some(Subscription::new(tripwire.token, note).once())).await?;
        Ok((reply, tripwire))
    }

    /// Waits until `done` holds, and returns whether that was in time. Fails after T without a connection.
    pub async fn park(&self, wait: &Wait, mut done: impl FnMut(&mut Machine) -> bool) -> Result<bool> {
        let mut look = |machine: &mut Machine| {
            if let Some(error) = self.obstacle(machine) {
                return Some(Err(error));
            }
            if done(machine) {
                return Some(Ok(true));
            }
            if !machine.is_linked() && machine.has_reached(machine.link.outage.began + machine.timeout()) {
                return Some(Err(machine.outage_error()));
            }
            wait.deadline.is_some_and(|deadline| machine.has_reached(deadline)).then_some(Ok(false))
        };
        let turn = |machine: &mut Machine| {
            let result = look(machine);
            wait.parked.store(result.is_none(), Relaxed);
            result
        };
        self.session.until(turn).await
    }

    /// Waits until a read of `path` satisfies `done`, reading again after each change.
    pub async fn await_node(
        &self,
        path: &Path,
        lookup: Lookup,
        wait: &Wait,
        mut done: impl FnMut(Option<Reply>) -> bool,
    ) -> Result<bool> {
        let mut handle = self.clone();
        loop {
            let (reply, tripwire) = handle.look_and_watch(path, lookup).await?;
            if done(reply) {
                return Ok(true);
            }
            handle = self.patient();
            if wait.is_over(&self.session.lock()) || !self.park(wait, |machine| tripwire.is_tripped(machine)).await? {
                return Ok(false);
            }
            // It may be there again by the time of the next read.
            if tripwire.saw_deletion() && done(None) {
                return Ok(true);
            }
        }
    }
}
