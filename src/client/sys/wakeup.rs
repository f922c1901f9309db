//! Wakes one thread that sleeps on descriptors. It takes a system call only if that thread is asleep.

use super::thread::atomic::{AtomicI32, AtomicU8, Ordering::SeqCst};
use nix::sys::eventfd::{EfdFlags, EventFd};
use std::os::fd::{BorrowedFd, IntoRawFd, OwnedFd};
use std::sync::Arc;
use std::task::Wake;

const AWAKE: u8 = 0;
const WOKEN: u8 = 1;
const ASLEEP: u8 = 2;
const NONE: i32 = -1;

/// Any thread may [`wake`](Self::wake) it. The other methods are for the one that sleeps.
pub struct Wakeup {
    state: AtomicU8,
    /// An eventfd, from its first use.
    descriptor: AtomicI32,
}

impl Default for Wakeup {
    fn default() -> Self {
        Self { state: AtomicU8::new(AWAKE), descriptor: AtomicI32::new(NONE) }
    }
}

impl Wakeup {
    /// Ends the present sleep, or else the next. Safe in a signal handler.
    pub fn wake(&self) {
        if self.state.swap(WOKEN, SeqCst) == ASLEEP {
            // SAFETY: the descriptor lives as long as `self`. If there is none, the call fails.
            unsafe { libc::eventfd_write(self.descriptor.load(SeqCst), 1) };
        }
    }

    /// Forgets earlier wake-ups. Call it before looking at what is waited for.
    pub fn reset(&self) {
        self.state.store(AWAKE, SeqCst);
    }

    pub fn is_woken(&self) -> bool {
        self.state.load(SeqCst) == WOKEN
    }

    /// Runs `block`, which must return when the [descriptor](Self::descriptor) is written to, unless a
    /// wake-up has come since the last [`reset`](Self::reset).
    pub fn sleep<T>(&self, block: impl FnOnce() -> T) -> Option<T> {
        self.state.compare_exchange(AWAKE, ASLEEP, SeqCst, SeqCst).ok()?;
        let result = block();
        self.state.store(WOKEN, SeqCst);
        Some(result)
    }

    pub fn descriptor(&self) -> nix::Result<BorrowedFd<'_>> {
        if self.descriptor.load(SeqCst) == NONE {
            let fresh = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?;
            self.descriptor.store(OwnedFd::from(fresh).into_raw_fd(), SeqCst);
        }
        // SAFETY: it is open until the drop, or until a fork, during which its thread does not sleep.
        Ok(unsafe { BorrowedFd::borrow_raw(self.descriptor.load(SeqCst)) })
    }

    /// Makes the descriptor unreadable again.
    pub fn drain(&self) {
        // SAFETY: as in `wake`. It fails only if there is nothing to read.
        unsafe { libc::eventfd_read(self.descriptor.load(SeqCst), &mut 0) };
    }

    /// Only where no other thread can be in `wake`, as in a forked child, which must not share its parent's.
    pub fn close(&self) {
        if let descriptor @ 0.. = self.descriptor.swap(NONE, SeqCst) {
            // SAFETY: it is this value's own.
            unsafe { libc::close(descriptor) };
        }
    }
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        Wakeup::wake(&self);
    }

    fn wake_by_ref(self: &Arc<Self>) {
        Wakeup::wake(self);
    }
}

impl Drop for Wakeup {
    fn drop(&mut self) {
        self.close();
    }
}
