//! References to the program's own values. Dropping one can run a destructor, and that can hit a fatal error.
//!
//! A drop cannot fail, so the error is held back. No more PHP code runs, and the [boundary](super::boundary()) passes
//! it on.

use super::boundary::protect_drop;
use super::{ToPhp, Zval};
use std::ops::Deref;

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
            let value = std::mem::take(&mut self.0);
            protect_drop(|| drop(value));
        }
    }
}
