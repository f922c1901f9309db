//! References to the program's own values. Dropping one can run a destructor, and that can hit a fatal error.
//!
//! A drop cannot fail, so the error is held back. No more PHP code runs, and the [boundary](super::boundary) passes
//! it on.

use super::{Abort, PhpResult, ToPhp, Zval};
use ext_php_rs::zend::try_catch;
use std::cell::Cell;
use std::ops::Deref;
use std::panic::AssertUnwindSafe;

thread_local! {
    static FATAL: Cell<bool> = const { Cell::new(false) };
}

/// Fails if a drop has hit a fatal error. Code that may go on to wait must ask.
pub fn check_drops() -> PhpResult<()> {
    if FATAL.get() { Err(Abort::Bailout) } else { Ok(()) }
}

/// Whether a drop has hit a fatal error, which the caller must pass on.
pub(super) fn take_fatal() -> bool {
    FATAL.take()
}

/// A value that is safe to drop anywhere on the PHP thread.
#[derive(Default)]
pub struct Owned(Zval);

impl Owned {
    /// Whether a drop can do more than count down: free an object, or start a collection by adding a root.
    fn may_run_code(&self) -> bool {
        /// `GC_INFO_MASK`: the object's place among the collector's roots.
        const ROOT: u32 = 0xffff_fc00;
        match self.0.object() {
            Some(object) if !self.0.is_reference() => {
                // SAFETY: the header of an object has no other form.
                object.gc.refcount == 1 || unsafe { object.gc.u.type_info } & ROOT == 0
            }
            _ => self.0.is_array() || self.0.is_resource() || self.0.is_reference(),
        }
    }
}

impl From<Zval> for Owned {
    fn from(value: Zval) -> Self {
        Self(value)
    }
}

impl Clone for Owned {
    fn clone(&self) -> Self {
        Self(self.0.shallow_clone())
    }
}

impl Deref for Owned {
    type Target = Zval;

    fn deref(&self) -> &Zval {
        &self.0
    }
}

impl ToPhp for Owned {
    fn to_php(&self) -> Zval {
        self.0.shallow_clone()
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if self.may_run_code() {
            // An earlier error is not for the boundaries inside this drop to pass on.
            let (earlier, value) = (take_fatal(), std::mem::take(&mut self.0));
            let failed = try_catch(AssertUnwindSafe(|| drop(value))).is_err();
            FATAL.set(earlier || failed);
        }
    }
}
