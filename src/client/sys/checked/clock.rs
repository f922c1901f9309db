//! A clock that stands still until the [scheduler](super::scheduler) or a scenario moves it.

use crate::session::Time;
use nix::sys::eventfd::{EfdFlags, EventFd};
use std::cell::{Cell, RefCell};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

pub const START: Time = Time(Duration::from_secs(1000));

// All threads of a schedule share one real thread.
thread_local! {
    static NOW: Cell<Time> = const { Cell::new(START) };
    static TIMERS: RefCell<Vec<(Time, Arc<EventFd>)>> = const { RefCell::new(Vec::new()) };
}

/// The time in this schedule.
pub fn now() -> Time {
    NOW.get()
}

pub fn restart() {
    NOW.set(START);
    TIMERS.take();
}

pub fn move_to(time: Time) {
    NOW.set(time.max(now()));
    TIMERS.with_borrow_mut(|timers| {
        timers.extract_if(.., |(at, _)| *at <= now()).for_each(|(_, timer)| _ = timer.write(1).unwrap());
    });
}

pub fn next_timer() -> Option<Time> {
    TIMERS.with_borrow(|timers| timers.iter().map(|(at, _)| *at).min())
}

pub struct Timer(Arc<EventFd>);

impl Timer {
    pub fn new() -> nix::Result<Self> {
        Ok(Self(Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?)))
    }

    pub fn set(&self, at: Time) -> nix::Result<()> {
        // As with a timerfd, an expiry that nobody has seen yet is forgotten.
        let _ = self.0.read();
        TIMERS.with_borrow_mut(|timers| {
            timers.retain(|(_, timer)| !Arc::ptr_eq(timer, &self.0));
            timers.push((at, self.0.clone()));
        });
        move_to(now());
        Ok(())
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
