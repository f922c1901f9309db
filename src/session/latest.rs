//! A state that an event fetches when it is delivered, so that waiting events hold no copies of it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

type Fetch<T> = dyn Fn() -> Option<T> + Send + Sync;

/// Gives a state as it is when asked. It equals only its own clones.
#[derive(Clone)]
pub struct Latest<T>(Arc<Fetch<T>>);

/// Tells whether the event with a [`Latest`] is still on its way.
pub struct WeakLatest<T>(Weak<Fetch<T>>);

impl<T> Latest<T> {
    /// `fetch` gives nothing if the state has not changed.
    pub fn new(fetch: impl Fn() -> Option<T> + Send + Sync + 'static) -> (Self, WeakLatest<T>) {
        let fetch: Arc<Fetch<T>> = Arc::new(fetch);
        (Self(fetch.clone()), WeakLatest(Arc::downgrade(&fetch)))
    }

    /// The state now, unless it has not changed.
    pub fn fetch(&self) -> Option<T> {
        (self.0)()
    }

    fn address(&self) -> *const () {
        Arc::as_ptr(&self.0).cast()
    }
}

impl<T> WeakLatest<T> {
    /// Whether the event has not been dropped.
    pub fn is_pending(&self) -> bool {
        self.0.strong_count() > 0
    }
}

impl<T> PartialEq for Latest<T> {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl<T> Eq for Latest<T> {}

impl<T> Hash for Latest<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

impl<T> fmt::Debug for Latest<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Latest")
    }
}
