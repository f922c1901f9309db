//! What objects must have in common to share a session.

use crate::client::config::{Config, Server};
use crate::client::net::tls::TlsFiles;
use crate::proto::Credential;
use crate::session::sasl::Login;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    pub servers: Vec<Server>,
    timeout: Duration,
    read_only: bool,
    pub credentials: Vec<Credential>,
    sasl: Option<Login>,
    tls: Option<TlsFiles>,
}

impl Identity {
    pub fn new(config: &Config, timeout: Duration) -> Self {
        let (mut servers, mut credentials) = (config.servers.clone(), config.auth.clone());
        servers.sort();
        credentials.sort();
        credentials.dedup();
        Self {
            servers,
            timeout,
            read_only: config.read_only,
            credentials,
            sasl: config.sasl.clone(),
            tls: config.tls.clone(),
        }
    }
}
