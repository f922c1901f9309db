//! The process's one reactor, and how the calling thread and the keeper take turns with it.

use super::connection::{CLOSE_LIMIT, Connection};
use super::reactor::Reactor;
use super::{mailbox, wakeup};
use crate::client::sys::fork;
use crate::session::{OwnerId, Statistics, Time};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;
fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut std::task::Context::from_waker(std::task::Waker::noop())) {
        std::task::Poll::Ready(output) => Some(output),
        std::task::Poll::Pending => None,
    }
}

/// How long a silent server can hold up the end of an object or of a request. What is not done by
/// then is done by the keeper.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(1);
/// So many reads in a row, then the keeper lets a caller in.
const KEEPER_ROUNDS: usize = 16;

// Not parking_lot's mutex, whose table of waiting threads is global and would be inherited by a fork.
static REACTOR: Mutex<Reactor> = Mutex::new(Reactor::new());
/// The keeper woke while a caller had the reactor. It never waits for the lock, since every later
/// call would then have to wake it; the caller makes up for it on its way out.
static MISSED: AtomicBool = AtomicBool::new(false);
static CALLER_WAITS: AtomicBool = AtomicBool::new(false);

pub(in crate::client) fn lock() -> MutexGuard<'static, Reactor> {
    CALLER_WAITS.store(true, SeqCst);
    let reactor = REACTOR.lock().unwrap_or_else(PoisonError::into_inner);
    CALLER_WAITS.store(false, SeqCst);
    reactor
}

/// Lets go of the reactor, and takes any turn that the keeper has missed meanwhile.
pub(in crate::client) fn unlock(reactor: MutexGuard<'static, Reactor>) {
    drop(reactor);
    while MISSED.swap(false, SeqCst) {
        let mut reactor = lock();
        // A panic has been dealt with, and is not this caller's to hear of.
        let _ = guarded(&mut reactor, Reactor::catch_up);
    }
}

/// Runs `work` with the reactor, after a tick.
pub(in crate::client) fn enter<T>(work: impl FnOnce(&mut Reactor) -> T) -> T {
    let mut reactor = lock();
    let result = guarded(&mut reactor, |reactor| {
        fork::recover(reactor);
        reactor.tick();
        work(reactor)
    });
    unlock(reactor);
    result.unwrap_or_else(|panic| resume_unwind(panic))
}

fn guarded<T>(reactor: &mut Reactor, work: impl FnOnce(&mut Reactor) -> T) -> std::thread::Result<T> {
    let result = catch_unwind(AssertUnwindSafe(|| {
        let result = work(reactor);
        reactor.settle();
        result
    }));
    if result.is_err() {
        // Nothing more can be done for a session whose reset fails too; its leases run out.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            reactor.reset_connections();
            reactor.settle();
        }));
    }
    reactor.hand_over();
    result
}

/// The keeper's turn.
pub(in crate::client) fn keep() {
    let try_lock = || match REACTOR.try_lock() {
        _ if CALLER_WAITS.load(SeqCst) => None,
        Ok(reactor) => Some(reactor),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    };
    // Set first: a caller that leaves after the attempt is sure to see it.
    MISSED.store(true, SeqCst);
    let Some(mut reactor) = try_lock() else { return };
    MISSED.store(false, SeqCst);
    if guarded(&mut reactor, Reactor::catch_up).is_err() {
        drop(reactor);
        std::thread::sleep(Duration::from_millis(100));
    }
}

impl Reactor {
    /// Does what is ready or due, without waiting.
    fn catch_up(&mut self) {
        for _ in 0..KEEPER_ROUNDS {
            let busy = self.poll(Some(Time::default()));
            self.tick();
            self.settle();
            if !busy {
                return;
            }
        }
        wakeup::ring();
    }

    /// Does the I/O of all sessions until `step` gives something.
    pub(in crate::client) fn run<T>(
        &mut self,
        until: Option<Time>,
        mut step: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<T> {
        loop {
            if let Some(result) = step(self) {
                return Some(result);
            }
            if until.is_some_and(|until| until <= self.now) {
                return None;
            }
            self.relieve_keeper();
            if !self.flush() {
                self.poll(Time::earliest([self.deadline(), until]));
            }
            self.tick();
        }
    }

    /// Waits for ending sessions to end and for discarded nodes to go: those of `owner`, or all.
    pub(in crate::client) fn await_clean_up(&mut self, owner: Option<OwnerId>) {
        // Counted from when the server fell silent, so that the waits of many objects do not add up.
        let busy = |connection: &Connection| {
            let mut machine = connection.session.lock();
            let limit = machine.unanswered_since().map(|since| since + CLEAN_UP_LIMIT);
            (connection.is_closing() || machine.is_cleaning_up(owner))
                && limit.is_some_and(|limit| !machine.has_reached(limit))
        };
        self.run(Some(self.now + CLEAN_UP_LIMIT), |reactor| (!reactor.pool.connections.iter().any(busy)).then_some(()));
    }
}

/// Runs `work`, which uses sessions but does not wait, with their clocks up to date, and sends what it queues.
pub fn with_sessions<T>(work: impl FnOnce() -> T) -> T {
    enter(|_| work())
}

/// Does a call's I/O on this thread until it ends, `until` has come or `pause` holds. The future can be passed again.
pub fn wait<F: Future + ?Sized>(
    mut future: Pin<&mut F>,
    until: Option<Time>,
    pause: impl Fn() -> bool,
) -> Option<F::Output> {
    let step = |reactor: &mut Reactor| {
        poll_once(future.as_mut()).map(Some).or_else(|| {
            reactor.post_events();
            pause().then_some(None)
        })
    };
    let run = |reactor: &mut Reactor| {
        reactor.reminder.take().into_iter().for_each(|_| mailbox::alert());
        reactor.run(until, step)
    };
    enter(run).flatten()
}

/// Ends what every object has on every session, and waits for the nodes to go.
pub fn end_request() -> impl Future<Output = ()> {
    enter(|reactor| {
        for session in reactor.pool.connections.iter().map(|connection| connection.session.clone()).collect::<Vec<_>>()
        {
            let members: Vec<_> = session.lock().member_ids().collect();
            members.into_iter().for_each(|owner| reactor.pool.leave(&session, owner, true, reactor.now));
        }
        reactor.await_clean_up(None);
    });
    std::future::ready(())
}

/// Ends every session, joins the keeper and closes every descriptor.
pub fn shut_down() {
    let keeper = enter(|reactor| {
        let now = reactor.now;
        reactor.pool.connections.iter_mut().for_each(|connection| connection.close(now));
        reactor.run(Some(now + CLOSE_LIMIT), |reactor| reactor.pool.connections.is_empty().then_some(()));
        reactor.pool.connections.clear();
        reactor.keeper.take()
    });
    if let Some((keeper, _bell)) = keeper {
        keeper.stop();
    }
}

/// The figures of each session that is not ending.
pub fn statistics() -> Vec<Statistics> {
    enter(|reactor| {
        reactor
            .pool
            .connections
            .iter()
            .filter(|connection| !connection.is_closing())
            .map(|connection| connection.session.lock().statistics())
            .collect()
    })
}

/// Repeats the alert for waiting events after `delay`, or at the next call if that is sooner.
pub fn remind_in(delay: Duration) {
    enter(|reactor| reactor.reminder = Some(reactor.now + delay));
}

/// Sets how many unused sessions stay open.
pub fn set_max_idle(count: usize) {
    enter(|reactor| reactor.pool.max_idle = count);
}
