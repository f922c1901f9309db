//! The signals that have come to one thread's request, numbered as they come. A signal handler writes here, so all
//! of it is atomic.

use crate::client::mailbox::{self, Mailbox};
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

/// Linux has the signals from 1 to this.
pub const HIGHEST: c_int = 64;

#[derive(Default)]
pub struct Signals {
    /// A bit for each signal for which the request has a handler.
    with_handler: AtomicU64,
    latest: AtomicU64,
    /// The latest that was no `SIGCHLD`.
    latest_urgent: AtomicU64,
    /// The latest when the program's handlers last had their turn.
    handled: AtomicU64,
    mailbox: OnceLock<Arc<Mailbox>>,
}

fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

impl Signals {
    pub fn set_handler(&self, signal: c_int, has_one: bool) {
        self.mailbox.get_or_init(mailbox::current);
        match has_one {
            true => self.with_handler.fetch_or(bit(signal), SeqCst),
            false => self.with_handler.fetch_and(!bit(signal), SeqCst),
        };
    }

    /// Gives the signals for which there was one.
    pub fn forget_handlers(&self) -> impl Iterator<Item = c_int> + use<> {
        let mut rest = self.with_handler.swap(0, SeqCst);
        std::iter::from_fn(move || {
            let signal = (rest != 0).then(|| rest.trailing_zeros() as c_int + 1)?;
            rest &= !bit(signal);
            Some(signal)
        })
    }

    /// Counts a signal and wakes the request's wait, unless only another thread's request has a handler for it.
    pub fn note(&self, signal: c_int) {
        if self.with_handler.load(SeqCst) & bit(signal) != 0 {
            let number = self.latest.fetch_add(1, SeqCst) + 1;
            if signal != libc::SIGCHLD {
                self.latest_urgent.fetch_max(number, SeqCst);
            }
            self.mailbox.get().into_iter().for_each(|mailbox| mailbox.wake());
        }
    }

    pub fn latest(&self) -> u64 {
        self.latest.load(SeqCst)
    }

    /// Whether a signal other than `SIGCHLD` has come after the one with that number.
    pub fn has_urgent_since(&self, number: u64) -> bool {
        self.latest_urgent.load(SeqCst) > number
    }

    pub fn handled(&self) -> u64 {
        self.handled.load(SeqCst)
    }

    /// The program's handlers are about to run.
    pub fn note_handled(&self) {
        self.handled.store(self.latest(), SeqCst);
    }
}
