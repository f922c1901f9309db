//! A session's figures, for `stats()`, `phpinfo()` and `var_dump()`.

use super::{Machine, State};
use crate::proto::SessionId;
use std::time::Duration;

/// A session's figures, which go on across expiries.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// All its servers, with commas between.
    pub servers: String,
    /// The one that it is connected to.
    pub server: Option<String>,
    /// Its state.
    pub state: State,
    /// Its present id.
    pub session: SessionId,
    /// The session timeout T.
    pub timeout: Duration,
    /// The owners that share it.
    pub objects: usize,
    /// Requests sent, pings apart.
    pub requests: u64,
    /// Connections after the first.
    pub reconnects: u64,
    /// How often it has expired.
    pub expiries: u64,
    /// Subscriptions, apart from those with which the ledger follows its nodes.
    pub watches: usize,
    /// Nodes in the ledger, be they there, on their way, or to be restored or removed.
    pub ephemerals: usize,
}

impl Machine {
    /// The figures now.
    pub fn statistics(&self) -> Statistics {
        Statistics {
            servers: self.settings.servers.join(","),
            server: self.is_linked().then(|| self.link.server.clone()),
            state: self.state(),
            session: self.link.session,
            timeout: self.link.timeout,
            objects: self.members.len(),
            requests: self.requests,
            reconnects: self.link.connections.saturating_sub(1),
            expiries: self.link.expiries,
            watches: self.watches.count(|token| !self.ledger.contains(*token)) + self.trees.count(),
            ephemerals: self.ledger.len(),
        }
    }
}
