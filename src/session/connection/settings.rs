//! What a session asks of its servers.

use super::sasl::Login;
use crate::proto::Credential;
use std::time::Duration;

/// What is fixed for the life of a session.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The servers' names, for messages.
    pub servers: Vec<String>,
    /// The session timeout to ask for.
    pub timeout: Duration,
    /// Whether a read-only server will do.
    pub read_only: bool,
    /// Presented on every connection.
    pub credentials: Vec<Credential>,
    /// Presented on every connection, first.
    pub sasl: Option<Login>,
}
