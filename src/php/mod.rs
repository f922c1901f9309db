//! The PHP extension: classes, conversions, exceptions, callback delivery and the module's life.

mod classes;
mod engine;
mod module;
#[cfg(feature = "test-panic")]
mod panic_on_demand;
mod session_handler;
mod state;
mod wait;
