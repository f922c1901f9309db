//! What a program can ask of the process's sessions as a whole.

use super::driver::mailbox;
use super::driver::turns::enter;
use crate::session::Statistics;
use std::time::Duration;

/// The figures of each session that is not ending.
pub fn statistics() -> Vec<Statistics> {
    enter(|reactor| {
        let open = reactor.pool.connections.iter().filter(|connection| !connection.is_closing());
        open.map(|connection| connection.session.lock().statistics()).collect()
    })
}

/// Repeats the alert for the running thread's events after `delay`, or at its next call if that is sooner.
pub fn remind_in(delay: Duration) {
    enter(|reactor| reactor.remind_at(reactor.now + delay, mailbox::current()));
}

/// Sets how many unused sessions stay open.
pub fn set_max_idle(count: usize) {
    enter(|reactor| reactor.pool.max_idle = count);
}
