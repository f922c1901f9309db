//! The one place where a request sleeps.

use crate::client;
use crate::php::engine::execution_timer;
use crate::session::Time;
use std::pin::Pin;
use std::time::Duration;

/// So much of a sleep counts towards the engine's time limit, since stopping its timer takes system calls.
const COUNTED_SLEEP: Duration = Duration::from_millis(20);

/// Sleeps until `future` ends, `until` has come or `is_called_away` holds. The future can be passed again.
#[inline]
pub(super) fn sleep_until<F: Future>(
    future: Pin<&mut F>,
    until: Option<Time>,
    is_called_away: impl Fn() -> bool,
) -> Option<F::Output> {
    client::wait(future, until, is_called_away)
}

/// The same for a wait for other processes, which has a limit of its own. Where the engine's timer goes by the clock,
/// it would end the request with a fatal error just when the program is to get an exception that it can catch.
pub(super) fn sleep_uncounted<F: Future>(
    mut future: Pin<&mut F>,
    until: Option<Time>,
    is_called_away: impl Fn() -> bool,
) -> Option<F::Output> {
    let pause_at = execution_timer::counts_sleep().then(|| client::now() + COUNTED_SLEEP);
    let pause_at = pause_at.filter(|at| until.is_none_or(|until| *at < until));
    let output = sleep_until(future.as_mut(), pause_at.or(until), &is_called_away);
    if output.is_some() || pause_at.is_none() || is_called_away() {
        return output;
    }
    execution_timer::paused(|| sleep_until(future, until, is_called_away))
}
