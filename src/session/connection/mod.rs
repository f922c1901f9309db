//! The connection to a server: handshake, login, pings, requests in flight, and outages.

pub(super) mod link;
pub(super) mod login;
pub(super) mod outage;
pub(super) mod pipeline;
pub mod sasl;
