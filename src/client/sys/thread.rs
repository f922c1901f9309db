//! The extension's own threads, and what threads share.

use nix::sys::signal::{SigSet, SigmaskHow};
use std::io;
use std::thread::Builder;

pub use std::sync::{Mutex, MutexGuard, atomic};
pub use std::thread::{JoinHandle, yield_now};
pub use std::thread_local;

/// Statics, which the model checker makes anew for each schedule.
macro_rules! statics {
    ($($item:item)*) => { $($item)* };
}
pub(in crate::client) use statics;

/// Starts a thread on which no signal can land.
pub fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let thread = Builder::new().name(name.into()).spawn(work);
    mask.thread_set_mask()?;
    thread
}
