//! What the driver needs of the operating system.

pub(super) mod clock;
pub(super) mod fork;
pub(super) mod thread;
pub(super) mod wakeup;
