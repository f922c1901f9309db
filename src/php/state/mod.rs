//! What belongs to the running request.

pub mod flow;
pub mod logging;
pub mod registry;
pub mod settings;
pub mod time_limit;
