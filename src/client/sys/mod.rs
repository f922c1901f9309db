//! What the driver needs of the operating system.
//!
//! In the unit tests, threads, sleeps and the clock are the model checker's. Sockets, epoll and eventfd stay real.

#[cfg_attr(test, path = "checked/clock.rs")]
pub(super) mod clock;
pub(super) mod fork;
pub(super) mod mutex;
#[cfg(test)]
#[path = "checked/scheduler.rs"]
pub(super) mod scheduler;
#[cfg_attr(test, path = "checked/sleep.rs")]
pub(super) mod sleep;
#[cfg_attr(test, path = "checked/thread.rs")]
pub(super) mod thread;
pub(super) mod wakeup;
