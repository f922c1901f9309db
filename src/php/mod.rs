//! The PHP extension: classes, conversions, exceptions, callback delivery and the module's life.

mod callbacks;
mod convert;
mod deleted_watches;
mod delivery;
mod engine;
mod event_stream;
mod exceptions;
mod flow;
mod logging;
mod module;
#[cfg(feature = "test-panic")]
mod panic_on_demand;
mod recipes;
mod session_handler;
mod settings;
mod signals;
mod time_limit;
mod waiting;
mod zookeeper;
