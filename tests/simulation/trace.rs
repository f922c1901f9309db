//! Virtual time, and the story of a schedule as told against it.

use std::cell::{Cell, RefCell};
use std::fmt::{Arguments, Write};
use std::time::Duration;
use zk_rs::session::Time;

/// A moment or a span of virtual time.
pub type Nanos = u64;

pub const MS: Nanos = 1_000_000;
pub const NEVER: Nanos = Nanos::MAX;

#[derive(Default)]
pub struct Trace {
    pub clock: Cell<Nanos>,
    length: Cell<usize>,
    /// None on a first run: formatting would take most of its time.
    story: Option<RefCell<String>>,
}

impl Trace {
    pub fn recording() -> Self {
        Self { story: Some(RefCell::default()), ..Self::default() }
    }

    pub fn now(&self) -> Nanos {
        self.clock.get()
    }

    pub fn time(&self) -> Time {
        Time(Duration::from_nanos(self.now()))
    }

    /// How many lines have been noted.
    pub fn length(&self) -> usize {
        self.length.get()
    }

    pub fn note(&self, line: Arguments) {
        self.length.update(|length| length + 1);
        if let Some(story) = &self.story {
            writeln!(story.borrow_mut(), "{:9.4} {line}", self.time().0.as_secs_f64()).unwrap();
        }
    }

    pub fn story(&self) -> String {
        self.story.as_ref().map(RefCell::take).unwrap_or_default()
    }
}

/// Adds a line to a [`Trace`].
macro_rules! note {
    ($trace:expr, $($line:tt)*) => { $trace.note(format_args!($($line)*)) };
}
pub(crate) use note;
