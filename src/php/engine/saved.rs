//! What a hook keeps from the module's start-up.

use std::sync::atomic::{
    AtomicPtr,
    Ordering::{Acquire, Release},
};

/// What a hook keeps from the module's last start-up. Apache's graceful restart starts the engine afresh in the
/// same process, where the other extensions may then lie at other addresses, or be gone.
pub(super) struct Saved<T>(AtomicPtr<T>);

impl<T: Copy + Sync> Saved<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn set(&self, value: T) {
        self.0.store(Box::into_raw(Box::new(value)), Release);
    }

    pub fn get(&self) -> Option<T> {
        // SAFETY: null, or a box that is never changed or freed.
        unsafe { self.0.load(Acquire).as_ref().copied() }
    }
}
