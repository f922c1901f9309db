//! The lock on the process's one reactor.

use super::reactor::Reactor;
use crate::client::sys::mutex::{Mutex, MutexGuard};
use crate::client::sys::thread::statics;
use std::panic::{AssertUnwindSafe, catch_unwind};

statics! {
    static REACTOR: Mutex<Option<Reactor>> = Mutex::new(None);
    /// Held by whoever is next. Without it, a keeper that is kept busy would take the reactor again and again.
    static QUEUE: Mutex<()> = Mutex::new(());
}

pub(super) type Guard = MutexGuard<'static, Option<Reactor>>;

/// Goes first if the reactor is free.
pub(super) fn lock() -> Guard {
    REACTOR.try_lock().unwrap_or_else(lock_in_turn)
}

pub(super) fn lock_in_turn() -> Guard {
    lock_all().1
}

/// For a fork, whose child must find neither held by a thread that it lacks.
pub(super) fn lock_all() -> (MutexGuard<'static, ()>, Guard) {
    let next = QUEUE.lock();
    (next, REACTOR.lock())
}

/// Runs `work`. After a panic nothing is known of what was sent, so every session starts again from a reconnect.
pub(super) fn guarded<T>(reactor: &mut Reactor, work: impl FnOnce(&mut Reactor) -> T) -> std::thread::Result<T> {
    catch_unwind(AssertUnwindSafe(|| work(reactor))).inspect_err(|_| {
        // Nothing more can be done for a session whose reset fails too; its leases run out.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            reactor.reset_connections();
            reactor.settle();
        }));
        reactor.hand_over();
    })
}
