//! The limit on the memory of all the process's caches together.

use super::Mirror;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

static LIMIT: AtomicUsize = AtomicUsize::new(64 << 20);
static USED: AtomicUsize = AtomicUsize::new(0);
static CACHES: Mutex<Vec<Weak<Mirror>>> = Mutex::new(Vec::new());

/// Sets how many bytes all caches may take.
pub fn set_cache_limit(bytes: usize) {
    LIMIT.store(bytes, Relaxed);
}

pub(super) fn limit() -> usize {
    LIMIT.load(Relaxed)
}

pub(super) fn enrol(mirror: &Arc<Mirror>) {
    if mirror.is_cache {
        let mut caches = CACHES.lock();
        caches.retain(|cache| cache.strong_count() > 0);
        caches.push(Arc::downgrade(mirror));
    }
}

fn charge(mirror: &Mirror) {
    let mut inner = mirror.inner.lock();
    let size = inner.tree.size;
    USED.fetch_add(size, Relaxed);
    USED.fetch_sub(std::mem::replace(&mut inner.charged, size), Relaxed);
}

/// Takes note of a mirror's size, and evicts from the largest caches until all fit.
pub(super) fn enforce(mirror: &Mirror) {
    if !mirror.is_cache {
        return;
    }
    charge(mirror);
    if USED.load(Relaxed) <= limit() {
        return;
    }
    let mut caches: Vec<_> = CACHES.lock().iter().filter_map(Weak::upgrade).collect();
    caches.sort_by_cached_key(|cache| std::cmp::Reverse(cache.inner.lock().charged));
    // A tenth more than is needed, since each eviction looks at every node.
    let goal = limit() - limit() / 10;
    for cache in caches {
        let Some(excess @ 1..) = USED.load(Relaxed).checked_sub(goal) else { break };
        cache.inner.lock().tree.evict(excess);
        charge(&cache);
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        USED.fetch_sub(self.inner.get_mut().charged, Relaxed);
    }
}
