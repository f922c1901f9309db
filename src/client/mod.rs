//! Sessions on real sockets: one pool per process, driven by the calling thread during a call and
//! by the keeper thread between calls.

mod admission;
mod bell;
mod clock;
mod config;
mod crowding;
mod dialer;
mod fork;
pub mod inbox;
mod keeper;
mod line;
mod lookup;
mod neighbours;
mod object;
mod pool;
mod process;
mod reactor;
mod tls;
mod transport;
mod wire;

pub use bell::ring;
pub use clock::now;
pub use config::{Config, Server};
pub use fork::{after_fork, generation};
pub use object::{Client, post};
pub use process::{
    block_on, drive, end_request, remind_in, set_max_idle, set_shuffle, shut_down, statistics, with_sessions,
};
