//! A value that the threads of a process share, and that a forked child does not inherit.

use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

// Not parking_lot's mutex, whose table of waiting threads is global and would be inherited.
pub(super) struct PerProcess<T>(AtomicPtr<Mutex<T>>);

impl<T: Default + Send + 'static> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn lock(&self) -> MutexGuard<'static, T> {
        loop {
            // SAFETY: null, or a box that is never freed.
            if let Some(mutex) = unsafe { self.0.load(SeqCst).as_ref::<'static>() } {
                return mutex.lock().unwrap_or_else(PoisonError::into_inner);
            }
            let fresh = Box::into_raw(Box::default());
            if self.0.compare_exchange(std::ptr::null_mut(), fresh, SeqCst, SeqCst).is_err() {
                // SAFETY: no other thread has seen it.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }

    /// For a forked child. A thread that it lacks may hold the lock and have been halfway through a change, so the
    /// value is left where it is.
    pub fn abandon(&self) {
        self.0.store(std::ptr::null_mut(), SeqCst);
    }
}
