//! Driving the sessions of a process.

pub(super) mod connection;
pub(super) mod crowding;
pub(super) mod keeper;
pub mod mailbox;
pub(super) mod neighbours;
pub(super) mod pool;
pub(super) mod process;
pub(super) mod reactor;
pub(super) mod wakeup;
