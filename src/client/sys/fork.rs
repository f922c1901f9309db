//! Fork. The child closes its copies of the descriptors at once, and does the rest on first use,
//! since most children only `exec`.

use crate::client::driver::connection::Connection;
use crate::client::driver::reactor::Reactor;
use crate::client::driver::wakeup::Wakeup;
use crate::client::driver::{mailbox, process};
use crate::client::net::lookup;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{MutexGuard, Once, OnceLock};

static GENERATION: AtomicU64 = AtomicU64::new(0);
static INHERITED: AtomicBool = AtomicBool::new(false);
static AFTERWARDS: OnceLock<fn()> = OnceLock::new();

thread_local! {
    /// Held across the fork, so that the keeper is between turns and holds no other lock either.
    static HELD: RefCell<Option<MutexGuard<'static, Reactor>>> = const { RefCell::new(None) };
}

/// Rises in the child of each fork.
pub fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

/// Sets what is called in the child of each fork, once its inbox has been emptied.
pub fn after_fork(afterwards: fn()) {
    AFTERWARDS.get_or_init(|| afterwards);
}

pub(in crate::client) fn install_handlers() {
    static ONCE: Once = Once::new();
    // SAFETY: the handlers are functions of this library, which is never unloaded.
    ONCE.call_once(|| unsafe {
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child));
    });
}

extern "C" fn before() {
    HELD.set(Some(process::lock()));
    lookup::await_quiet();
}

extern "C" fn in_parent() {
    if let Some(reactor) = HELD.take() {
        process::unlock(reactor);
    }
}

extern "C" fn in_child() {
    let Some(mut reactor) = HELD.take() else { return };
    // Only close(): anything else done to these descriptors would be done to the parent's.
    reactor.pool.connections.iter_mut().for_each(Connection::drop_sockets);
    Wakeup::forget_ringers();
    if let Some((keeper, _bell)) = reactor.keeper.take() {
        keeper.abandon();
    }
    mailbox::reset();
    GENERATION.fetch_add(1, Relaxed);
    INHERITED.store(true, Relaxed);
    AFTERWARDS.get().into_iter().for_each(|afterwards| afterwards());
}

/// On a child's first use: the inherited sessions let go of what is the parent's.
pub(in crate::client) fn recover(reactor: &mut Reactor) {
    if INHERITED.load(Relaxed) {
        INHERITED.store(false, Relaxed);
        reactor.pool.connections.iter().for_each(|connection| connection.session.disown());
        reactor.pool.connections.retain(|connection| connection.session.lock().member_ids().len() > 0);
    }
}
