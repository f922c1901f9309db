//! `max_execution_time` by the clock. The engine's own timer does not count a wait,
//! so a web worker that waited with no timeout would be parked for good.

use crate::client;
use crate::php::engine::execution_timer::SETTING;
use crate::php::engine::{ini, services};
use crate::proto::{Code, Error};
use crate::session::Time;
use std::cell::Cell;
use std::time::Duration;

#[derive(Default)]
pub struct TimeLimit {
    started: Cell<Time>,
}

impl TimeLimit {
    /// At the start of a request, and whenever the program sets its limit.
    pub(super) fn restart(&self) {
        self.started.set(client::now());
    }

    /// When the web request's time is up. Ask again after running PHP code, which can move it.
    pub fn deadline(&self) -> Option<Time> {
        if matches!(services::sapi_name(), b"cli" | b"phpdbg" | b"embed") {
            return None;
        }
        let seconds = u64::try_from(ini::number(SETTING)).ok().filter(|seconds| *seconds > 0)?;
        Some(self.started.get() + Duration::from_secs(seconds))
    }
}

/// For a wait that has reached the deadline.
pub fn error() -> Error {
    Error::new(Code::OPERATIONTIMEOUT).because(format!(
        "the wait has no timeout, and the request's {SETTING} of {} s has passed; \
         pass a timeout, or call set_time_limit()",
        ini::number(SETTING)
    ))
}
