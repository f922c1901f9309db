//! How other threads reach a program's thread: its events, its wake-up and its interrupt flag.
//!
//! The functions of this module are about the running thread's mailbox.

use super::event_queue::EventQueue;
use crate::client::sys::mutex::Mutex;
use crate::client::sys::thread::atomic::{self, AtomicPtr, AtomicUsize, Ordering::SeqCst};
use crate::client::sys::thread::{thread_local, yield_now};
use crate::client::sys::wakeup::Wakeup;
use crate::session::{Event, OwnerId};
use std::io;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// One thread's mailbox.
#[derive(Default)]
pub struct Mailbox {
    pub(super) wakeup: Arc<Wakeup>,
    /// Other threads lock it only with the driver locked, so a fork finds it free.
    events: Mutex<EventQueue>,
    waiting: AtomicUsize,
    is_quiet: atomic::AtomicBool,
    interrupt_flag: AtomicPtr<AtomicBool>,
    /// How many threads may be about to set that flag.
    alerting: AtomicUsize,
}

thread_local! {
    static CURRENT: Arc<Mailbox> = Arc::default();
}

impl Mailbox {
    /// Sets the thread's interrupt flag, and wakes its wait.
    pub fn alert(&self) {
        self.alerting.fetch_add(1, SeqCst);
        // SAFETY: `set_interrupt_flag` does not give the flag up while `alerting` is above zero.
        unsafe { self.interrupt_flag.load(SeqCst).as_ref() }.inspect(|flag| flag.store(true, SeqCst));
        self.alerting.fetch_sub(1, SeqCst);
        self.wake();
    }

    /// Wakes the thread's wait. Safe in a signal handler.
    pub fn wake(&self) {
        Wakeup::wake(&self.wakeup);
    }

    /// Tells the thread that events wait.
    pub(super) fn announce(&self) {
        if !self.is_quiet.load(SeqCst) {
            self.alert();
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut EventQueue) -> T) -> T {
        let mut events = self.events.lock();
        let result = change(&mut events);
        self.waiting.store(events.len(), SeqCst);
        result
    }

    pub(super) fn post(&self, events: impl IntoIterator<Item = Event>) {
        self.change(|queue| queue.extend(events));
        self.announce();
    }

    /// Drops an owner's events, which would mislead the callbacks of its next connection.
    pub(in crate::client) fn forget(&self, owner: OwnerId) {
        if self.waiting.load(SeqCst) > 0 {
            self.change(|events| events.retain(|event| event.token.owner != owner));
        }
    }

    fn reset(&self) {
        self.change(std::mem::take);
        self.is_quiet.store(false, SeqCst);
    }

    /// The child has neither the parent's events nor its other threads.
    pub(super) fn follow_fork(&self) {
        self.reset();
        self.wakeup.close();
        self.alerting.store(0, SeqCst);
    }
}

/// The running thread's mailbox.
pub fn current() -> Arc<Mailbox> {
    // A host can shut the module down from an exit handler, when its thread's variables are gone.
    CURRENT.try_with(Arc::clone).unwrap_or_default()
}

/// Sets the flag that an [alert](Mailbox::alert) raises.
///
/// # Safety
/// The flag must live until it is replaced.
pub unsafe fn set_interrupt_flag(flag: Option<NonNull<AtomicBool>>) {
    let mailbox = current();
    mailbox.interrupt_flag.store(flag.map_or(std::ptr::null_mut(), NonNull::as_ptr), SeqCst);
    while mailbox.alerting.load(SeqCst) > 0 {
        yield_now();
    }
}

/// How many events wait.
pub fn waiting() -> usize {
    CURRENT.try_with(|mailbox| mailbox.waiting.load(SeqCst)).unwrap_or(0)
}

/// Whether an event waits that tells of the session or of what the program holds.
pub fn has_urgent() -> bool {
    current().events.lock().has_urgent()
}

/// Runs `work` with no alert for the events that arrive meanwhile.
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    let mailbox = current();
    mailbox.is_quiet.store(true, SeqCst);
    let result = work();
    mailbox.is_quiet.store(false, SeqCst);
    result
}

/// Adds events behind those that wait.
pub fn post(events: Vec<Event>) {
    if !events.is_empty() {
        current().post(events);
    }
}

/// The oldest event.
pub fn take() -> Option<Event> {
    current().change(EventQueue::pop)
}

/// A new descriptor that is readable while events wait.
pub fn descriptor() -> io::Result<OwnedFd> {
    current().change(EventQueue::descriptor)
}

/// Drops the waiting events, and stops serving descriptors.
pub fn reset() {
    current().reset();
}
