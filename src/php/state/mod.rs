//! What belongs to the running request, and how the requests of a process share the log and the limits.

pub mod flow;
pub mod ini;
mod limits;
pub mod locks;
pub mod logging;
mod per_process;
mod registry;
mod request;
mod settings;
pub mod signals;
pub mod time_limit;

pub use request::{GLOBALS, request, start, stop, try_request};
