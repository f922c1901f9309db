//! Open-ended waits, during which callbacks run and which a signal ends.

pub mod delivery;
pub mod event_stream;
pub mod signals;

use super::classes::zookeeper::ZooKeeper;
use super::engine::PhpResult;
use super::state::{logging, time_limit};
use crate::client::{self, mailbox};
use crate::proto::{Code, Error, Result};
use crate::session::{Handle, Wait};
use signals::Tally;
use std::pin::pin;
use std::time::Duration;

/// An interrupted wait must end within 100 ms. If its node takes longer to go, the keeper sees to it.
const INTERRUPTION_LIMIT: Duration = Duration::from_millis(50);
/// How often a wait that is past the time limit looks whether the server is still answering.
const OVERTIME_STEP: Duration = Duration::from_millis(50);

/// Runs a recipe's call that may have to wait for other processes.
pub fn recipe<T>(
    zk: &ZooKeeper,
    handle: &Handle,
    path: &str,
    timeout: Option<Duration>,
    call: impl AsyncFnOnce(&Wait) -> Result<T>,
) -> PhpResult<T> {
    let wait = Wait::new(client::now(), timeout);
    // A call that will not wait is an ordinary one, and those finish first.
    if timeout == Some(Duration::ZERO) {
        return Ok(client::block_on(call(&wait))?);
    }
    let abandoned = {
        let (mut future, life) = (pin!(call(&wait)), zk.life());
        let (mut seen, may_dispatch) = (Tally::at_start()?, delivery::is_possible());
        loop {
            let has_work = || Tally::now() != seen || (may_dispatch && mailbox::waiting() > 0);
            // Past the time limit a call still gets what is free, but waits for nobody.
            let limit = wait.is_endless().then(time_limit::deadline).flatten();
            let is_overtime = limit.is_some_and(|limit| limit <= client::now());
            let until = if is_overtime { Some(client::now() + OVERTIME_STEP) } else { limit };
            let pause = || {
                Tally::now().others != seen.others
                    || logging::has_lines()
                    || (wait.is_parked() && (is_overtime || has_work()))
            };
            if let Some(result) = client::drive(future.as_mut(), until, pause) {
                return Ok(result?);
            }
            logging::flush();
            if is_overtime
                && (wait.is_parked() || client::with_sessions(|| wait.is_stalled(&mut handle.session.lock())))
            {
                break time_limit::error().at(handle.shown(path)).into();
            }
            if wait.is_parked() && Tally::now().others == seen.others {
                seen.children = Tally::now().children;
                let _absence = wait.gives_way().then(|| client::with_sessions(|| handle.note_absence(&wait)));
                if let Err(abort) = delivery::run_signal_handlers().and_then(|()| delivery::dispatch()) {
                    break abort;
                }
                // Whatever this call won from here on, the recipe's object would know nothing of it.
                if zk.life() != life {
                    let cause = "during the wait, the object was closed or connected anew, or the process forked";
                    break Error::new(Code::NOT_OPEN).at(handle.shown(path)).because(cause).into();
                }
            }
            if Tally::now().others != seen.others {
                break Error::new(Code::INTERRUPTED).at(handle.shown(path)).because("a signal ended the wait").into();
            }
        }
    };
    client::block_on(handle.tidy(INTERRUPTION_LIMIT));
    Err(abandoned)
}

/// `ZooKeeper::wait()`: sleeps until there are events, runs them, and gives their number.
pub fn for_events(timeout: Option<Duration>) -> PhpResult<usize> {
    if !delivery::is_possible() {
        return Ok(0);
    }
    let (seen, until) = (Tally::at_start()?, timeout.map(|timeout| client::now() + timeout));
    loop {
        let pause = || mailbox::waiting() > 0 || Tally::now() != seen || logging::has_lines();
        let limit = until.is_none().then(time_limit::deadline).flatten();
        if limit.is_some_and(|limit| limit <= client::now()) {
            return Err(time_limit::error().into());
        }
        client::drive(pin!(std::future::pending::<()>()), until.or(limit), pause);
        logging::flush();
        let count = delivery::dispatch()?;
        if count > 0 || Tally::now() != seen || until.is_some_and(|until| until <= client::now()) {
            return Ok(count);
        }
    }
}
