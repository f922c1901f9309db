//! Telling a forked child from its parent.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Rises in the child of each fork.
pub fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

/// Has the handlers run around every later fork. Call it once.
pub(in crate::client) fn follow(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    extern "C" fn count() {
        GENERATION.fetch_add(1, Relaxed);
    }
    // SAFETY: the handlers are functions of this library, which is never unloaded.
    unsafe {
        libc::pthread_atfork(None, None, Some(count));
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child));
    }
}
