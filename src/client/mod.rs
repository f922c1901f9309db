//! Sessions on real sockets: one pool per process, driven by the threads that wait for it and by the keeper.

mod config;
mod driver;
mod net;
mod object;
mod process;
mod sys;

pub use config::{Config, Server};
pub use driver::clean_up::{end_request, shut_down};
pub use driver::fork::after_fork;
pub use driver::mailbox;
pub use driver::turns::{wait, with_sessions};
pub use object::Client;
pub use process::{remind_in, set_max_idle, statistics};
pub use sys::clock::now;
pub use sys::fork::generation;
