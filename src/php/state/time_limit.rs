//! `max_execution_time` by the clock. On Linux the engine counts CPU time, of which a wait uses none,
//! so a web worker that waited with no timeout would be parked for good.

use crate::client;
use crate::php::engine::execution_timer::{self, SETTING};
use crate::php::engine::{ini, services};
use crate::proto::{Code, Error};
use crate::session::Time;
use std::cell::Cell;
use std::time::Duration;

thread_local! {
    static STARTED: Cell<Option<Time>> = const { Cell::new(None) };
}

pub fn start() {
    execution_timer::on_restart(restart);
}

/// At the start of a request, and whenever the program sets its limit.
pub fn restart() {
    STARTED.set(Some(client::now()));
}

/// When the web request's time is up. Ask again after running PHP code, which can move it.
pub fn deadline() -> Option<Time> {
    if matches!(services::sapi_name(), b"cli" | b"phpdbg" | b"embed") {
        return None;
    }
    let seconds = u64::try_from(ini::number(SETTING)).ok().filter(|seconds| *seconds > 0)?;
    Some(STARTED.get()? + Duration::from_secs(seconds))
}

/// For a wait that has reached the deadline.
pub fn error() -> Error {
    Error::new(Code::OPERATIONTIMEOUT).because(format!(
        "the wait has no timeout, and the request's {SETTING} of {} s has passed; \
         pass a timeout, or call set_time_limit()",
        ini::number(SETTING)
    ))
}
