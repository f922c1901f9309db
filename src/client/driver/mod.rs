//! Driving the sessions of a process, from any number of threads.
//!
//! One [lock] guards the [reactor], and nobody sleeps with it. A caller that has to [wait](turns::wait)
//! borrows the sockets on which it expects something, and reads them itself. All others are the [keeper]'s.

pub(super) mod clean_up;
pub(super) mod connection;
pub(super) mod crowding;
pub(super) mod event_queue;
pub(super) mod fork;
pub(super) mod identity;
pub(super) mod keeper;
pub(super) mod loan;
pub(super) mod lock;
pub mod mailbox;
#[cfg(test)]
mod model_check;
pub(super) mod neighbours;
pub(super) mod pool;
pub(super) mod reactor;
pub(super) mod turns;
