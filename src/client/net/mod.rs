//! Reaching a server: names, dialling, sockets and TLS.

pub(super) mod admission;
pub(super) mod dialer;
pub(super) mod lookup;
pub(super) mod socket;
pub(super) mod tls;
pub(super) mod transport;
