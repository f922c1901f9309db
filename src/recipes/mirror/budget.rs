//! The limit on the memory of all the process's caches together.

use parking_lot::Mutex;
use std::sync::Weak;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static LIMIT: AtomicUsize = AtomicUsize::new(64 << 20);
static USED: AtomicUsize = AtomicUsize::new(0);
static CACHES: Mutex<Vec<Weak<dyn Evictable>>> = Mutex::new(Vec::new());

/// A cache, as the limit sees it.
pub(super) trait Evictable: Send + Sync {
    /// The size that it is charged for.
    fn charged(&self) -> usize;

    /// Drops nodes of about so many bytes, and is charged for the rest.
    fn evict(&self, bytes: usize);
}

/// A cache's share of the memory in use, until this is dropped.
#[derive(Default)]
pub(super) struct Charge(usize);

impl Charge {
    pub fn bytes(&self) -> usize {
        self.0
    }

    pub fn set(&mut self, bytes: usize) {
        USED.fetch_add(bytes, Relaxed);
        USED.fetch_sub(std::mem::replace(&mut self.0, bytes), Relaxed);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// Sets how many bytes all caches may take.
pub fn set_cache_limit(bytes: usize) {
    LIMIT.store(bytes, Relaxed);
}

pub(super) fn limit() -> usize {
    LIMIT.load(Relaxed)
}

pub(super) fn enrol(cache: Weak<dyn Evictable>) {
    let mut caches = CACHES.lock();
    caches.retain(|cache| cache.strong_count() > 0);
    caches.push(cache);
}

/// Evicts from the largest caches until all fit.
pub(super) fn enforce() {
    if USED.load(Relaxed) <= limit() {
        return;
    }
    let mut caches: Vec<_> = CACHES.lock().iter().filter_map(Weak::upgrade).collect();
    caches.sort_by_cached_key(|cache| std::cmp::Reverse(cache.charged()));
    // A tenth more than is needed, since each eviction looks at every node.
    let goal = limit() - limit() / 10;
    for cache in caches {
        let Some(excess @ 1..) = USED.load(Relaxed).checked_sub(goal) else { break };
        cache.evict(excess);
    }
}
