//! The one way to wait.

use super::sleep::{sleep_uncounted, sleep_until};
use super::{delivery, signals};
use crate::client::{self, mailbox};
use crate::php::engine::{Abort, PhpResult, execution_timer};
use crate::php::state::{request, time_limit};
use crate::proto::{self, Code, Error};
use crate::session::{Handle, Time, Wait};
use std::pin::{Pin, pin};
use std::time::Duration;

/// An interrupted wait must end within 100 ms. If its node takes longer to go, the keeper sees to it.
const INTERRUPTION_LIMIT: Duration = Duration::from_millis(50);
/// How often a wait that is past the time limit looks whether the server is still answering.
const OVERTIME_STEP: Duration = Duration::from_millis(50);

/// What is waited for, which decides what may happen meanwhile.
#[derive(Clone, Copy)]
enum Awaited<'a> {
    /// The server's answer. Everything else waits for it.
    Reply,
    /// The lock of a PHP session. No PHP code may run inside a save handler.
    PhpSession,
    /// Other processes. Callbacks run while the recipe is parked, and a signal other than `SIGCHLD` ends the wait.
    Recipe { wait: &'a Wait, handle: &'a Handle, is_void: &'a dyn Fn() -> bool },
    /// A callback that runs, or any signal.
    Event { until: Option<Time> },
}

/// Why a wait has ended before its future.
enum Stop {
    Signal,
    TimeLimit,
    /// PHP code that ran meanwhile has taken away what the wait was for.
    Void,
    /// So many callbacks have run.
    Dispatched(usize),
    Abort(Abort),
}

impl From<Abort> for Stop {
    fn from(abort: Abort) -> Self {
        Self::Abort(abort)
    }
}

/// Makes a call that waits only for the server.
pub fn call<F: Future>(future: F) -> F::Output {
    undisturbed(future, Awaited::Reply)
}

/// Makes a save handler's call that waits for the session's lock.
pub fn for_php_session<F: Future>(future: F) -> F::Output {
    undisturbed(future, Awaited::PhpSession)
}

#[inline(always)]
fn undisturbed<F: Future>(future: F, awaited: Awaited) -> F::Output {
    wait(pin!(future), awaited).unwrap_or_else(|_| unreachable!("nothing stops a wait that attends to nothing"))
}

/// Makes a recipe's call that may have to wait for other processes. `is_void` says whether the recipe's object has been
/// closed or connected anew since.
pub fn recipe<T>(
    handle: &Handle,
    path: &str,
    timeout: Option<Duration>,
    is_void: impl Fn() -> bool,
    work: impl AsyncFnOnce(&Wait) -> proto::Result<T>,
) -> PhpResult<T> {
    let limit = Wait::new(client::now(), timeout);
    // A call that will not wait is an ordinary one, and those finish first.
    if timeout == Some(Duration::ZERO) {
        return Ok(call(work(&limit))?);
    }
    let stop = match wait(pin!(work(&limit)), Awaited::Recipe { wait: &limit, handle, is_void: &is_void }) {
        Ok(result) => return Ok(result?),
        Err(stop) => stop,
    };
    call(handle.tidy(INTERRUPTION_LIMIT));
    let error = match stop {
        Stop::Abort(abort) => return Err(abort),
        Stop::TimeLimit => time_limit::error(),
        Stop::Void => Error::new(Code::NOT_OPEN)
            .because("during the wait, the object was closed or connected anew, or the process forked"),
        Stop::Signal | Stop::Dispatched(_) => Error::new(Code::INTERRUPTED).because("a signal ended the wait"),
    };
    Err(error.at(handle.shown(path)).into())
}

/// `ZooKeeper::wait()`: sleeps until there are events, runs them, and gives their number.
pub fn for_events(timeout: Option<Duration>) -> PhpResult<usize> {
    if !delivery::is_possible() {
        return Ok(0);
    }
    let until = timeout.map(|timeout| client::now() + timeout);
    match wait(pin!(std::future::pending()), Awaited::Event { until }) {
        Ok(count) | Err(Stop::Dispatched(count)) => Ok(count),
        Err(Stop::Signal | Stop::Void) => Ok(0),
        Err(Stop::TimeLimit) => Err(time_limit::error().into()),
        Err(Stop::Abort(abort)) => Err(abort),
    }
}

// Inlined so that all that is left of it in an ordinary call is the sleep.
#[inline(always)]
fn wait<F: Future>(mut future: Pin<&mut F>, awaited: Awaited) -> Result<F::Output, Stop> {
    let mut attention = match awaited {
        Awaited::Reply | Awaited::PhpSession => None,
        Awaited::Recipe { .. } | Awaited::Event { .. } => Some(Attention::begin(awaited)?),
    };
    loop {
        let until = attention.as_mut().and_then(Attention::plan_sleep);
        let is_called_away = || attention.as_ref().is_some_and(Attention::is_needed);
        let output = match awaited {
            Awaited::Reply => sleep_until(future.as_mut(), until, is_called_away),
            _ => sleep_uncounted(future.as_mut(), until, is_called_away),
        };
        match (output, &mut attention) {
            (Some(output), _) => return Ok(output),
            (None, Some(attention)) => attention.attend()?,
            (None, None) => {}
        }
    }
}

/// What an open-ended wait sees to between its sleeps.
struct Attention<'a> {
    awaited: Awaited<'a>,
    /// The latest signal from before the wait.
    signal_before: u64,
    /// The latest signal whose handler has had its turn.
    signal_seen: u64,
    may_dispatch: bool,
    /// Past the time limit a call still gets what is free, but waits for nobody.
    is_overtime: bool,
}

impl<'a> Attention<'a> {
    fn begin(awaited: Awaited<'a>) -> PhpResult<Self> {
        let (signal, may_dispatch) = (signals::latest_before_wait()?, delivery::is_possible());
        Ok(Self { awaited, signal_before: signal, signal_seen: signal, may_dispatch, is_overtime: false })
    }

    /// When the next sleep must end. PHP code that has run since the last one can have moved the time limit.
    fn plan_sleep(&mut self) -> Option<Time> {
        match self.awaited {
            Awaited::Event { until: Some(until) } => return Some(until),
            Awaited::Recipe { wait, .. } if !wait.is_endless() => return None,
            _ => {}
        }
        let limit = request().time_limit.deadline();
        self.is_overtime = limit.is_some_and(|limit| limit <= client::now());
        if self.is_overtime { Some(client::now() + OVERTIME_STEP) } else { limit }
    }

    /// Whether it waits for others, and not for a reply. Only then may PHP code run.
    fn is_parked(&self) -> bool {
        !matches!(self.awaited, Awaited::Recipe { wait, .. } if !wait.is_parked())
    }

    fn is_signalled(&self) -> bool {
        match self.awaited {
            Awaited::Event { .. } => request().signals.latest() > self.signal_before,
            _ => request().signals.has_urgent_since(self.signal_before),
        }
    }

    fn is_needed(&self) -> bool {
        let has_work =
            || request().signals.latest() > self.signal_seen || (self.may_dispatch && mailbox::waiting() > 0);
        self.is_signalled()
            || request().log.has_lines()
            || execution_timer::has_fired()
            || (self.is_parked() && (self.is_overtime || has_work()))
    }

    fn attend(&mut self) -> Result<(), Stop> {
        request().log.flush()?;
        let is_stalled = || match self.awaited {
            Awaited::Recipe { wait, handle, .. } => {
                client::with_sessions(|| wait.is_stalled(&mut handle.session.lock()))
            }
            _ => false,
        };
        // Once its timer has fired, the engine ends the request at the next opcode.
        if execution_timer::has_fired() || (self.is_overtime && (self.is_parked() || is_stalled())) {
            return Err(Stop::TimeLimit);
        }
        match self.awaited {
            Awaited::Recipe { wait, handle, is_void } if wait.is_parked() && !self.is_signalled() => {
                self.signal_seen = request().signals.latest();
                let _absence = wait.gives_way().then(|| client::with_sessions(|| handle.note_absence(wait)));
                delivery::run_signal_handlers()?;
                delivery::dispatch()?;
                // Whatever this call won from here on, the recipe's object would know nothing of it.
                if is_void() {
                    return Err(Stop::Void);
                }
            }
            Awaited::Event { until } => {
                let count = delivery::dispatch()?;
                if count > 0 || until.is_some_and(|until| until <= client::now()) {
                    return Err(Stop::Dispatched(count));
                }
            }
            _ => {}
        }
        if self.is_signalled() { Err(Stop::Signal) } else { Ok(()) }
    }
}
