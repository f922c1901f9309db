//! A session as a state machine: bytes and time go in, bytes and events come out.
//!
//! [`Machine`] does everything that must happen with no caller: handshake, pings, watches and
//! recovery. Calls are `async` methods of a [`Handle`]. They need no runtime and no waker: whoever
//! feeds the machine polls them again afterwards, so the same code runs on sockets and in virtual time.

mod audit;
mod authentication;
mod background;
mod containers;
mod ephemerals;
mod event;
mod handle;
mod latest;
mod link;
mod machine;
mod members;
mod outage;
mod owner;
mod permission;
mod pipeline;
mod program;
mod read;
mod read_many;
pub mod sasl;
mod seen;
mod shared;
mod sightings;
mod standing;
mod statistics;
mod step;
mod subtree;
mod time;
mod tree_watches;
mod wait;
mod watches;
mod write;

pub use ephemerals::{OwnNode, Removal, Role};
pub use event::{Event, News, State};
pub use handle::{Handle, Terms};
pub use latest::{Latest, WeakLatest};
pub use machine::{Machine, SASL_REQUIRED, Settings};
pub use owner::{Owner, OwnerId, Token};
pub use pipeline::{Failure, Outcome};
pub use program::Program;
pub use read::{Answer, Lookup};
pub use seen::Seen;
pub use shared::{Session, poll_once};
pub use standing::Caller;
pub use statistics::Statistics;
pub use step::{Change, Step};
pub use time::Time;
pub use tree_watches::TreeEvent;
pub use wait::{Absence, Tripwire, Wait};
pub use watches::Subscription;
pub use write::{Committed, Manner, StepError, Written};
