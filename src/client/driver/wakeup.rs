//! Wakes whichever thread is waiting for the sockets.

use nix::sys::eventfd::{EfdFlags, EventFd};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};

static DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);
static RINGING: AtomicU32 = AtomicU32::new(0);

/// Rings the process's bell, if it has one. Safe in a signal handler.
pub fn ring() {
    RINGING.fetch_add(1, SeqCst);
    let descriptor = DESCRIPTOR.load(SeqCst);
    if descriptor >= 0 {
        // SAFETY: the bell does not close its descriptor while RINGING is above zero.
        unsafe { libc::eventfd_write(descriptor, 1) };
    }
    RINGING.fetch_sub(1, SeqCst);
}

pub(in crate::client) struct Wakeup(EventFd);

impl Wakeup {
    pub fn new() -> nix::Result<Self> {
        let bell = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?;
        DESCRIPTOR.store(bell.as_raw_fd(), SeqCst);
        Ok(Self(bell))
    }

    pub fn silence(&self) {
        // It fails only if it is silent already.
        let _ = self.0.read();
    }

    /// A forked child has none of the threads that may have been ringing.
    pub fn forget_ringers() {
        RINGING.store(0, SeqCst);
    }
}

impl AsFd for Wakeup {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for Wakeup {
    fn drop(&mut self) {
        DESCRIPTOR.store(-1, SeqCst);
        while RINGING.load(SeqCst) > 0 {
            std::thread::yield_now();
        }
    }
}
