//! The one way in which recipes wait for other processes.
//!
//! A wait is ended early by dropping its future: whatever it holds on the server is behind a guard.

use crate::proto::{EventType, Path, Reply, Result, SessionId};
use crate::session::{Context, Handle, Lookup, Machine, OwnNode, Session, Subscription, Time, Token, Topic};
use futures_lite::future::or;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// A wait that is out of time still bears with a server that is only slow, so that a short timeout
/// gets a lock that is free. It ends once an answer is so long overdue.
const ANSWER_GRACE: Duration = Duration::from_secs(1);
/// The same for a session's first connection, which may take a name's lookup, several servers and a login.
const FIRST_CONNECTION_GRACE: Duration = Duration::from_secs(2);
/// The same after it has had to wait for another process, when all that is left is to withdraw.
const WITHDRAWAL_GRACE: Duration = Duration::from_millis(250);
/// How long the program may be busy with callbacks before it gives way to those in line behind it.
const LONGEST_ABSENCE: Duration = Duration::from_millis(100);

/// How long a recipe may wait for others.
#[derive(Debug, Default)]
pub struct Wait {
    began: Time,
    deadline: Option<Time>,
    parked: AtomicBool,
    has_parked: AtomicBool,
    unanswered: AtomicBool,
    /// The parent of a place that is of use only while the program attends to this wait.
    line: Mutex<Option<Path>>,
}

impl Wait {
    /// A wait of `timeout` from `now`; without end if there is none.
    pub fn new(now: Time, timeout: Option<Duration>) -> Self {
        Self { began: now, deadline: timeout.map(|timeout| now + timeout), ..Self::default() }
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

    /// Whether it ended for want of an answer, so that nothing is known of other processes.
    pub fn was_unanswered(&self) -> bool {
        self.unanswered.load(Relaxed)
    }

    /// Whether the server has been silent for longer than a wait that is out of time bears with.
    pub fn is_stalled(&self, machine: &mut Machine) -> bool {
        let silent_since = match machine.is_linked() {
            true => machine.unanswered_since(),
            false => Some(machine.outage_began().max(self.began)),
        };
        let grace = match self.has_parked.load(Relaxed) {
            true => WITHDRAWAL_GRACE,
            false if has_never_connected(machine) => FIRST_CONNECTION_GRACE,
            false => ANSWER_GRACE,
        };
        // A silence that begins later wakes nobody, so look again when it could first be too long.
        let limit = silent_since.unwrap_or(machine.now()) + grace;
        machine.has_reached(limit)
    }

    /// From now on, a place under `line` is given up if the program [stays away](Handle::note_absence).
    pub fn give_way_in(&self, line: &Path) {
        *self.line.lock() = Some(line.clone());
    }

    /// Whether an absence matters to it.
    pub fn gives_way(&self) -> bool {
        self.line.lock().is_some()
    }
}

fn has_never_connected(machine: &Machine) -> bool {
    machine.identity().0 == SessionId(0) && machine.counts().expiries == 0
}

/// The program is away from a wait until this is dropped.
pub struct Absence(Session, Token);

impl Drop for Absence {
    fn drop(&mut self) {
        self.0.cancel(self.1);
    }
}

/// A watch for one change. Dropping it removes the watch.
pub struct OneShotWatch {
    session: Session,
    token: Token,
    deleted: Arc<AtomicBool>,
}

impl OneShotWatch {
    /// Whether the change was the node's deletion.
    fn saw_deletion(&self) -> bool {
        self.deleted.load(Relaxed)
    }
}

impl Drop for OneShotWatch {
    fn drop(&mut self) {
        self.session.lock().unsubscribe(self.token);
    }
}

impl Handle {
    /// Reads a node, and watches for its next change.
    pub async fn look_and_watch(&self, path: &Path, lookup: Lookup) -> Result<(Option<Reply>, OneShotWatch)> {
        let watch =
            OneShotWatch { session: self.session.clone(), token: self.owner.new_token(), deleted: Arc::default() };
        let deleted = watch.deleted.clone();
        let note = move |_: &mut Context, event, _: &Path| deleted.store(event == EventType::Deleted, Relaxed);
        let reply = self.look(path, lookup, Some(Subscription::new(watch.token, note).once())).await?;
        Ok((reply, watch))
    }

    /// Runs `call`, but drops it once `wait` is over and the server has fallen silent. It then gives
    /// the default, as for any timeout. A call that may not wait at all is an ordinary one, and is not dropped.
    pub async fn within<T: Default>(&self, wait: &Wait, call: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(deadline) = wait.deadline.filter(|deadline| *deadline > wait.began) else { return call.await };
        let give_up = |machine: &mut Machine| {
            if !(machine.has_reached(deadline) && wait.is_stalled(machine)) {
                return None;
            }
            // An outage or a wrong address must not look like a lock that is taken.
            if !machine.is_linked() && !wait.has_parked.load(Relaxed) {
                return Some(Err(machine.outage_error()));
            }
            wait.unanswered.store(!wait.has_parked.load(Relaxed), Relaxed);
            Some(Ok(T::default()))
        };
        or(call, self.session.until(&[], give_up)).await
    }

    /// [Waits for discarded nodes to go](Self::tidy), but not for a silent server once `wait` is over.
    pub async fn tidy_after(&self, wait: &Wait, limit: Duration) {
        let is_futile = |machine: &mut Machine| {
            (wait.deadline.is_some_and(|end| machine.has_reached(end)) && wait.is_stalled(machine)).then_some(())
        };
        or(self.tidy(limit), self.session.until(&[], is_futile)).await;
    }

    /// The program turns from `wait` to its callbacks. If that takes long, the wait's place in line is
    /// removed, and it finds that place lost when it goes on.
    pub fn note_absence(&self, wait: &Wait) -> Absence {
        let (session, line, task) = (self.session.clone(), wait.line.lock().clone(), self.owner.new_token());
        let (limit, places) = {
            let machine = session.lock();
            let in_line = machine.ledger().nodes_of(self.owner.id()).filter(|(.., path)| path.parent() == line);
            (machine.now() + LONGEST_ABSENCE, Vec::from_iter(in_line.map(|(token, ..)| token)))
        };
        let give_way = move |machine: &mut Machine| {
            machine.has_reached(limit).then(|| places.iter().for_each(|place| machine.ephemerals().discard(*place)))
        };
        self.session.spawn(task, async move { session.until(&[], give_way).await });
        Absence(self.session.clone(), task)
    }

    /// Waits until `done` holds, and returns whether that was in time. Fails after T without a connection.
    pub async fn park(
        &self,
        wait: &Wait,
        topics: &[Topic],
        mut done: impl FnMut(&mut Machine) -> bool,
    ) -> Result<bool> {
        let look = |machine: &mut Machine| {
            if done(machine) {
                return Some(Ok(()));
            }
            let limit = machine.outage_began() + machine.timeout();
            (!machine.is_linked() && machine.has_reached(limit)).then(|| Err(machine.outage_error()))
        };
        self.park_until(wait, topics, look).await?.transpose().map(|done| done.is_some())
    }

    /// The same until one of `watches` has fired, or `node` is lost.
    pub async fn await_watches(&self, wait: &Wait, watches: &[&OneShotWatch], node: Option<&OwnNode>) -> Result<bool> {
        let tokens = watches.iter().map(|watch| watch.token).chain(node.map(OwnNode::token));
        let is_done = |machine: &mut Machine| {
            watches.iter().any(|watch| !machine.subscriptions().is_subscribed(watch.token))
                || node.is_some_and(|node| node.is_lost(machine))
        };
        self.park(wait, &Vec::from_iter(tokens.map(Topic::Token)), is_done).await
    }

    /// Waits until `look` finds something, through any outage. `None` if it found nothing in time.
    pub async fn park_until<T>(
        &self,
        wait: &Wait,
        topics: &[Topic],
        mut look: impl FnMut(&mut Machine) -> Option<T>,
    ) -> Result<Option<T>> {
        let turn = |machine: &mut Machine| {
            let result = match self.obstacle(machine) {
                Some(error) => Some(Err(error)),
                None => look(machine).map(|found| Ok(Some(found))),
            };
            let result = result.or_else(|| machine.has_reached(wait.deadline?).then_some(Ok(None)));
            wait.parked.store(result.is_none(), Relaxed);
            wait.has_parked.fetch_or(result.is_none(), Relaxed);
            result
        };
        self.until(topics, turn).await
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
            let (reply, watch) = handle.look_and_watch(path, lookup).await?;
            if done(reply) {
                return Ok(true);
            }
            handle = self.patient();
            if wait.is_over(&self.session.lock()) || !self.await_watches(wait, &[&watch], None).await? {
                return Ok(false);
            }
            // It may be there again by the time of the next read.
            if watch.saw_deletion() && done(None) {
                return Ok(true);
            }
        }
    }
}
