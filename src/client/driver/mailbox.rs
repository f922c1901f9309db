//! Events on their way to the program's thread.

use crate::session::{Event, EventKind, OwnerId};
use foldhash::HashSet;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};

/// Past so many waiting events, repeats are merged, so a slow callback does not fall ever further behind.
const MERGE_FROM: usize = 16;

struct Inbox {
    events: VecDeque<Event>,
    merge_at: usize,
    /// How many of the events are [urgent](is_urgent).
    urgent: usize,
    /// A pair of sockets; the first is readable while events wait.
    flag: Option<(UnixStream, UnixStream)>,
}

const EMPTY: Inbox = Inbox { events: VecDeque::new(), merge_at: MERGE_FROM, urgent: 0, flag: None };
static INBOX: Mutex<Inbox> = Mutex::new(EMPTY);
static WAITING: AtomicUsize = AtomicUsize::new(0);
static QUIET: AtomicBool = AtomicBool::new(false);
static INTERRUPT_FLAG: AtomicPtr<AtomicBool> = AtomicPtr::new(std::ptr::null_mut());

/// A thread's mailbox, as other threads see it.
pub struct Mailbox(());

impl Mailbox {
    /// Sets the thread's interrupt flag.
    pub fn alert(&self) {
        // SAFETY: by the promise to `set_interrupt_flag`.
        unsafe { INTERRUPT_FLAG.load(SeqCst).as_ref() }.inspect(|flag| flag.store(true, SeqCst));
    }

    /// Wakes the thread's wait. Safe in a signal handler.
    pub fn wake(&self) {
        super::wakeup::ring();
    }
}

/// The running thread's mailbox.
pub fn current() -> Arc<Mailbox> {
    Arc::new(Mailbox(()))
}

/// Sets the flag that is raised when events arrive.
///
/// # Safety
/// The flag must live until it is replaced.
pub unsafe fn set_interrupt_flag(flag: Option<NonNull<AtomicBool>>) {
    INTERRUPT_FLAG.store(flag.map_or(std::ptr::null_mut(), NonNull::as_ptr), SeqCst);
}

/// How many events wait.
pub fn waiting() -> usize {
    WAITING.load(SeqCst)
}

/// Whether it tells of the session or of what the program holds. Such events come in no floods.
fn is_urgent(event: &&Event) -> bool {
    !matches!(event.kind, EventKind::Node(..) | EventKind::Members(_))
}

/// Whether an event waits that tells of the session or of what the program holds.
pub fn has_urgent() -> bool {
    INBOX.lock().urgent > 0
}

pub(in crate::client) fn post(events: Vec<Event>) {
    if events.is_empty() {
        return;
    }
    let mut inbox = INBOX.lock();
    inbox.urgent += events.iter().filter(is_urgent).count();
    inbox.events.extend(events);
    if inbox.events.len() >= inbox.merge_at {
        inbox.merge_repeats();
    }
    WAITING.store(inbox.events.len(), SeqCst);
    inbox.raise_flag();
    drop(inbox);
    alert();
}

pub(in crate::client) fn alert() {
    if !QUIET.load(SeqCst) {
        Mailbox(()).alert();
    }
}

/// Runs `work` with no alert for the events that arrive meanwhile.
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    QUIET.store(true, SeqCst);
    let result = work();
    QUIET.store(false, SeqCst);
    result
}

/// The oldest event.
pub fn take() -> Option<Event> {
    let mut inbox = INBOX.lock();
    let event = inbox.events.pop_front();
    inbox.urgent -= event.iter().filter(is_urgent).count();
    inbox.note_removal();
    event
}

/// Drops an owner's events, which would mislead the callbacks of its next connection.
pub(in crate::client) fn forget(owner: OwnerId) {
    if waiting() > 0 {
        let mut inbox = INBOX.lock();
        inbox.retain(|event| event.token.owner != owner);
        inbox.note_removal();
    }
}

/// A new descriptor that is readable while events wait.
pub fn descriptor() -> io::Result<OwnedFd> {
    crate::client::sys::fork::install_handlers();
    let mut inbox = INBOX.lock();
    let (reader, writer) = inbox.flag.take().map_or_else(UnixStream::pair, Ok)?;
    reader.set_nonblocking(true)?;
    writer.set_nonblocking(true)?;
    let copy = reader.try_clone();
    inbox.flag = Some((reader, writer));
    inbox.raise_flag();
    Ok(copy?.into())
}

/// Drops the waiting events, and stops serving descriptors.
pub fn reset() {
    *INBOX.lock() = EMPTY;
    QUIET.store(false, SeqCst);
    WAITING.store(0, SeqCst);
}

impl Inbox {
    fn retain(&mut self, keep: impl FnMut(&Event) -> bool) {
        self.events.retain(keep);
        self.urgent = self.events.iter().filter(is_urgent).count();
    }

    fn note_removal(&mut self) {
        WAITING.store(self.events.len(), SeqCst);
        self.merge_at = self.merge_at.min(MERGE_FROM.max(self.events.len() * 2));
        if self.events.is_empty() {
            self.events.shrink_to(64);
            if let Some((reader, _)) = &mut self.flag {
                while matches!(reader.read(&mut [0; 512]), Ok(512)) {}
            }
        }
    }

    fn raise_flag(&mut self) {
        if let Some((_, writer)) = self.flag.as_mut().filter(|_| !self.events.is_empty()) {
            // If the socket is full, it is readable anyway.
            let _ = writer.write(b"!");
        }
    }

    /// Keeps the last of each, so that every callback still ends on the latest state.
    fn merge_repeats(&mut self) {
        let mut later = HashSet::default();
        let mut keep: Vec<_> = self.events.iter().rev().map(|event| later.insert(event)).collect();
        self.retain(|_| keep.pop().unwrap_or(true));
        self.merge_at = MERGE_FROM.max(self.events.len() * 2);
    }
}
