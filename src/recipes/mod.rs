//! Coordination recipes, with Curator's node names and formats.
//!
//! Their guarantees come from shared parts: one [queue](lock_queue) for everything that takes turns,
//! one [way to wait](crate::session::Wait), and one [mirror] of a subtree.

mod barrier;
mod blame;
mod cache;
mod counter;
mod double_barrier;
mod election;
mod group;
mod holdings;
mod lock;
mod lock_queue;
mod member_list;
mod mirror;
mod names;
mod queue;
mod semaphore;
mod service_registry;
mod session_store;
mod watch;

pub use barrier::Barrier;
pub use blame::blame;
pub use cache::{Cache, Query, View};
pub use counter::Counter;
pub use double_barrier::DoubleBarrier;
pub use election::Election;
pub use group::Group;
pub use holdings::Holdings;
pub use lock::{Lock, LockKind, Verdict};
pub use mirror::set_cache_limit;
pub use names::default_holder;
pub use queue::{Claim, Queue};
pub use service_registry::{Instance, ServiceRegistry};
pub use session_store::SessionStore;
pub use watch::Watch;

/// How long a recipe that gives up waits for its nodes to go. After that the keeper sees to them.
const WITHDRAWAL_LIMIT: std::time::Duration = std::time::Duration::from_secs(1);
