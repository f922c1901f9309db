//! The values of one thread's settings.

use super::limits::Limits;
use log::LevelFilter;
use std::cell::Cell;

/// The engine writes those of php.ini when a thread starts, and again at the end of a request that has changed them.
pub struct Settings {
    /// The session timeout to ask for when a program names none, in milliseconds.
    pub recv_timeout: Cell<i64>,
    /// Whether PHP's sessions are locked.
    pub session_lock: Cell<bool>,
    pub(super) log_level: Cell<LevelFilter>,
    pub(super) limits: Cell<Limits>,
    /// From `setDeterministicConnOrder()`: whether new sessions try their servers as listed.
    pub has_fixed_order: Cell<bool>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            recv_timeout: Cell::new(0),
            session_lock: Cell::new(true),
            log_level: Cell::new(LevelFilter::Warn),
            limits: Cell::default(),
            has_fixed_order: Cell::new(false),
        }
    }
}
