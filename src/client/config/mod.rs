//! Connection strings and options, turned into one checked [`Config`].
//!
//! A password can be mistyped into any place, so a message quotes only names (of hosts and options), never values.

mod address;
mod options;
#[cfg(test)]
mod tests;
mod text;

pub use address::Server;

use super::net::tls::TlsFiles;
use crate::proto::{Chroot, Credential, DEFAULT_MAX_PACKET, Error, Result};
use crate::session::sasl::Login;
use options::{Name, Options, find_option};
use std::time::Duration;
use text::{MAX_LENGTH, tidy};

const DEFAULT_CONNECT_MILLIS: u32 = 5000;

/// Where and how to connect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The servers in the order typed, each once. Never empty.
    pub servers: Vec<Server>,
    /// The node that the program sees as `/`.
    pub chroot: Chroot,
    /// Whether the session is shared, and kept across requests.
    pub persistent: bool,
    /// How long an outage keeps calls waiting.
    pub connect_timeout: Duration,
    /// Whether a read-only server will do.
    pub read_only: bool,
    /// Digest credentials, sorted, each once.
    pub auth: Vec<Credential>,
    /// The SASL login.
    pub sasl: Option<Login>,
    /// The files for TLS; none for a plain connection.
    pub tls: Option<TlsFiles>,
    /// Whether the nodes that recipes make are for these credentials only.
    pub creator_acl: bool,
    /// The size of the largest request to send.
    pub max_packet: usize,
    /// The most data that the program expects in a node that it reads in a batch.
    pub max_value: Option<usize>,
    /// Whether a new session tries its servers in random order, or as listed.
    pub shuffle: bool,
}

impl Config {
    /// Parses `host[:port],…[/chroot][?option=value&…]`. Those in `options` override those in the text.
    pub fn parse(text: &[u8], options: &[(Vec<u8>, Vec<u8>)]) -> Result<Config> {
        if text.len() > MAX_LENGTH {
            return Err(Error::bad_argument(format!("the connection string is longer than {MAX_LENGTH} bytes")));
        }
        let text = str::from_utf8(text).map_err(|_| Error::bad_argument("the connection string is not UTF-8"))?;
        let text = tidy(text);
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let withhold = |error| if may_hold_user_info(text) { user_info_refused() } else { error };
        let (servers, chroot) = address::parse(address).map_err(withhold)?;
        let options = Options::from_query(query).map_err(withhold)?.overridden_by(options)?;
        Ok(Config {
            servers,
            chroot,
            persistent: options.switch(Name::Persistent)?.unwrap_or(true),
            connect_timeout: Duration::from_millis(
                options.amount(Name::ConnectTimeout, "milliseconds")?.unwrap_or(DEFAULT_CONNECT_MILLIS).into(),
            ),
            read_only: options.switch(Name::ReadOnly)?.unwrap_or(false),
            auth: options.credentials()?,
            sasl: options.login()?,
            tls: options.tls_files()?,
            creator_acl: options.creator_acl()?,
            max_packet: options.amount(Name::MaxPacket, "bytes")?.map_or(DEFAULT_MAX_PACKET, |bytes| bytes as usize),
            max_value: options.amount(Name::MaxValue, "bytes")?.map(|bytes| bytes as usize),
            shuffle: true,
        })
    }
}

/// Whether the text could start with `user:password@`. Such a password may contain `,`, `/` or `?`, so that
/// any part which failed to parse could be a piece of it.
fn may_hold_user_info(text: &str) -> bool {
    let front = find_option(text).map_or(text, |(start, _)| &text[..start]);
    front.contains('@')
}

fn user_info_refused() -> Error {
    Error::bad_argument(
        "the connection string is not valid, and is not quoted because it looks like user:password@host; \
         credentials go in the option auth, or in sasl_user and sasl_password",
    )
}
