//! A session as a state machine: bytes and time go in, bytes and events come out.
//!
//! The parts of a [`Machine`] do everything that must happen with no caller. From the bottom up, they are the
//! [`Connection`], the members and the waiters, which make up the [`Context`]; the [`Watches`]; and the [`Ephemerals`].
//! Each owns its state and is lent the parts below it. The machine only routes between them.
//!
//! Calls are `async` methods of a [`Handle`]. A reply, a change or a timer wakes the one
//! that waits for it. They need no runtime, so the same code runs on sockets and in virtual time.

mod calls;
mod connection;
mod containers;
mod context;
mod continuations;
mod driving;
mod ephemerals;
mod event;
mod latest;
mod machine;
mod owners;
mod shared;
mod statistics;
mod step;
mod sweeper;
mod tasks;
mod time;
mod tracked;
mod waiters;
mod watches;

pub use calls::handle::{CallOptions, Handle};
pub use calls::own_node::OwnNode;
pub use calls::program::Program;
pub use calls::read::Lookup;
pub use calls::wait::{Absence, OneShotWatch, Wait};
pub use calls::write::{Committed, RetryPolicy, StepError, Written};
pub use connection::{Answer, Connection, Failure, Outcome, Settings, sasl};
pub use context::Context;
pub use ephemerals::{Ephemerals, Ledger, Removal, Role};
pub use event::{Event, EventKind, State};
pub use latest::{Latest, WeakLatest};
pub use machine::{Machine, SASL_REQUIRED};
pub use owners::{Caller, Owner, OwnerId, Token};
pub use shared::Session;
pub use statistics::Statistics;
pub use step::{Change, Step};
pub use time::Time;
pub use waiters::Topic;
pub use watches::{KnownState, Subscription, TreeEvent, WatchState, Watches};
