//! Fork. The child closes its copies of the descriptors at once, and does the rest on first use,
//! since most children only `exec`.

use super::lock::{self, Guard};
use super::mailbox;
use crate::client::net::lookup;
use crate::client::sys::fork;
use crate::client::sys::mutex::MutexGuard;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{Once, OnceLock};

static AFTERWARDS: OnceLock<fn()> = OnceLock::new();

type Locks = (MutexGuard<'static, ()>, Guard);

thread_local! {
    /// Held across the fork, so that all other threads are between turns. It has no destructor, so it is still
    /// there for a fork from an exit handler.
    static HELD: Cell<Option<ManuallyDrop<Locks>>> = const { Cell::new(None) };
}

fn take_held() -> Option<Locks> {
    HELD.take().map(ManuallyDrop::into_inner)
}

/// Sets what is called in the child of each fork, once its mailbox has been emptied.
pub fn after_fork(afterwards: fn()) {
    AFTERWARDS.get_or_init(|| afterwards);
    install_handlers();
}

pub(in crate::client) fn install_handlers() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| fork::follow(before, in_parent, in_child));
}

extern "C" fn before() {
    HELD.set(Some(ManuallyDrop::new(lock::lock_all())));
    lookup::await_quiet();
}

extern "C" fn in_parent() {
    take_held();
}

extern "C" fn in_child() {
    let Some((_next, mut reactor)) = take_held() else { return };
    reactor.iter_mut().for_each(|reactor| reactor.drop_descriptors());
    mailbox::current().follow_fork();
    AFTERWARDS.get().into_iter().for_each(|afterwards| afterwards());
}
