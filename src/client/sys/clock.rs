//! The clock of all sessions.

use crate::session::Time;
use nix::time::{ClockId, clock_gettime};

/// The time since boot. Unlike `Instant` it counts a suspended machine's sleep, which leases must.
pub fn now() -> Time {
    Time(clock_gettime(ClockId::CLOCK_BOOTTIME).expect("Linux has had CLOCK_BOOTTIME since 2.6.39").into())
}
