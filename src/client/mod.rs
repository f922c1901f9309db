//! Sessions on real sockets: one pool per process, driven by the calling thread during a call and
//! by the keeper thread between calls.

mod config;
mod driver;
mod net;
mod object;
mod sys;

pub use config::{Config, Server};
pub use driver::mailbox;
pub use driver::process::{end_request, remind_in, set_max_idle, shut_down, statistics, wait, with_sessions};
pub use object::{Client, post};
pub use sys::clock::now;
pub use sys::fork::{after_fork, generation};
