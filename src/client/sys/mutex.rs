//! A mutex that is safe across a fork, and that a panic leaves usable.
//!
//! Not parking_lot's, whose table of waiting threads is global and would be inherited.

use super::thread;
use std::sync::{PoisonError, TryLockError};

pub use thread::MutexGuard;

#[derive(Default)]
pub struct Mutex<T>(thread::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(thread::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}
