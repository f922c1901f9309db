//! A session as a state machine: bytes and time go in, bytes and events come out.
//!
//! [`Machine`] does everything that must happen with no caller: handshake, pings, watches and
//! recovery. Calls are `async` methods of a [`Handle`]. A reply, a change or a timer wakes the one
//! that waits for it. They need no runtime, so the same code runs on sockets and in virtual time.

mod calls;
mod connection;
mod containers;
mod ephemerals;
mod event;
mod latest;
mod machine;
mod owners;
mod shared;
mod statistics;
mod step;
mod tasks;
mod time;
mod tracked;
mod waiters;
mod watches;

pub use calls::handle::{CallOptions, Handle};
pub use calls::own_node::OwnNode;
pub use calls::program::Program;
pub use calls::read::{Answer, Lookup};
pub use calls::wait::{Absence, OneShotWatch, Wait};
pub use calls::write::{Committed, RetryPolicy, StepError, Written};
pub use connection::pipeline::{Failure, Outcome};
pub use connection::sasl;
pub use ephemerals::{Removal, Role};
pub use event::{Event, EventKind, State};
pub use latest::{Latest, WeakLatest};
pub use machine::{Machine, SASL_REQUIRED, Settings};
pub use owners::owner::{Owner, OwnerId, Token};
pub use owners::standing::Caller;
pub use shared::Session;
pub use statistics::Statistics;
pub use step::{Change, Step};
pub use time::Time;
pub use waiters::Topic;
pub use watches::Subscription;
pub use watches::known_state::KnownState;
pub use watches::trees::TreeEvent;
