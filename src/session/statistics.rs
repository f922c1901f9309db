//! A session's figures, for `stats()`, `phpinfo()` and `var_dump()`.

use super::{Context, Ledger, State, WatchState};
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

impl Statistics {
    pub(super) fn of(context: &Context, watches: &WatchState, ledger: &Ledger) -> Self {
        let counts = context.counts();
        Self {
            servers: context.servers().join(","),
            server: context.server().map(str::to_owned),
            state: context.state(),
            session: context.session_id(),
            timeout: context.timeout(),
            objects: context.members.ids().len(),
            requests: counts.requests,
            reconnects: counts.connections.saturating_sub(1),
            expiries: counts.expiries,
            watches: watches.count(|token| !ledger.contains(*token)),
            ephemerals: ledger.len(),
        }
    }
}
