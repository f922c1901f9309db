//! Waiting, and what the program's thread attends to meanwhile: callbacks, signals, the log and the time limit.

pub mod delivery;
pub mod event_stream;
pub mod signals;
mod sleep;
mod waits;

pub use waits::{call, for_events, for_php_session, recipe};
