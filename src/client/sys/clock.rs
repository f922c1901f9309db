//! The clock of all sessions.

use crate::session::Time;
use nix::sys::timerfd::{self, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::time::{ClockId, clock_gettime};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

/// The time since boot. Unlike `Instant` it counts a suspended machine's sleep, which leases must.
pub fn now() -> Time {
    Time(clock_gettime(ClockId::CLOCK_BOOTTIME).expect("Linux has had CLOCK_BOOTTIME since 2.6.39").into())
}

/// A descriptor that becomes readable at a time of that clock.
pub struct Timer(TimerFd);

impl Timer {
    pub fn new() -> nix::Result<Self> {
        TimerFd::new(timerfd::ClockId::CLOCK_BOOTTIME, TimerFlags::TFD_CLOEXEC | TimerFlags::TFD_NONBLOCK).map(Self)
    }

    /// Replaces the earlier time, even if that has come.
    pub fn set(&self, at: Time) -> nix::Result<()> {
        // Zero would switch it off.
        let at = at.0.max(Duration::from_nanos(1));
        self.0.set(Expiration::OneShot(at.into()), TimerSetTimeFlags::TFD_TIMER_ABSTIME)
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
