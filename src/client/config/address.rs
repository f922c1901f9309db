//! The front of a connection string: the servers and the chroot.

use super::options::find_option;
use super::text::{is_name_char, leading_name, tidy};
use crate::proto::{Chroot, Error, Result};
use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

const DEFAULT_PORT: u16 = 2181;
const MAX_HOST_LENGTH: usize = 254;

/// One entry of a connection string.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Server {
    /// A name or an IP address, in lower case and without brackets.
    pub host: String,
    /// The client port.
    pub port: u16,
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// Parses all that comes before the `?`.
pub(super) fn parse(text: &str) -> Result<(Vec<Server>, Chroot)> {
    refuse_stray_options(text)?;
    let mut servers = Vec::new();
    let mut chroot: Option<Chroot> = None;
    let entries = text.trim_end_matches(|c: char| c == ',' || c.is_whitespace());
    let last_port = entries.rsplit_once(':').map(|(_, port)| port);
    let mut entries = entries.split(',').map(tidy).peekable();
    while let Some(entry) = entries.next() {
        let is_last = entries.peek().is_none();
        let entry = without_scheme(entry)?;
        let (server, path) = entry.split_at(entry.find('/').unwrap_or(entry.len()));
        match server.trim() {
            "" if is_last => {}
            "" => return Err(Error::bad_argument("the list of servers has an empty entry")),
            server => {
                let server = parse_server(without_second_port(server, last_port.filter(|_| !is_last)))?;
                if !servers.contains(&server) {
                    servers.push(server);
                }
            }
        }
        chroot = match (chroot, parse_chroot(path)?) {
            (Some(earlier), Some(own)) if earlier != own => {
                let (earlier, own) = (earlier.top(), own.top());
                return Err(Error::bad_argument(format!("the chroots {:?} and {:?} differ", &*earlier, &*own)));
            }
            // Other clients would take the rest of the list for a part of the chroot.
            (Some(earlier), None) if is_last => {
                let cause = format!("the chroot {:?} must come after the last server", &*earlier.top());
                return Err(Error::bad_argument(cause));
            }
            (earlier, own) => own.or(earlier),
        };
    }
    if servers.is_empty() {
        return Err(Error::bad_argument("the connection string names no server"));
    }
    Ok((servers, chroot.unwrap_or_default()))
}

/// Without its `?`, an option would pass for a part of the chroot, and its password would be in every path.
fn refuse_stray_options(text: &str) -> Result<()> {
    const SEPARATORS: [char; 8] = ['&', ';', '#', '%', ' ', '\t', '\r', '\n'];
    let stray = match find_option(text) {
        Some((_, name)) => format!("the option {name}"),
        None if text.split_once(SEPARATORS).is_some_and(|(_, rest)| rest.contains('=')) => "an option".into(),
        None => return Ok(()),
    };
    Err(Error::bad_argument(format!("{stray} must come after a \"?\", as in host:2181/chroot?name=value&name=value")))
}

fn without_scheme(entry: &str) -> Result<&str> {
    match entry.split_once("://") {
        Some((scheme, rest)) if ["zookeeper", "zk"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) => Ok(rest),
        Some((scheme, _)) => Err(Error::bad_argument(format!(
            "the scheme {} is unknown; write zookeeper:// or zk:// in front of a server, or nothing",
            leading_name(scheme)
        ))),
        None => Ok(entry),
    }
}

/// Symfony's lock store adds the last server's port to each of the others, even if that has its own.
fn without_second_port<'a>(server: &'a str, last_port: Option<&str>) -> &'a str {
    let ends_in_port = |text: &str| text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    match server.rsplit_once(':') {
        Some((own, added)) if Some(added) == last_port && ends_in_port(server) && ends_in_port(own) => own,
        _ => server,
    }
}

fn parse_chroot(path: &str) -> Result<Option<Chroot>> {
    match path.strip_suffix('/').unwrap_or(path) {
        "" => Ok(None),
        path => Chroot::new(path.as_bytes()).map(Some).map_err(|error| {
            Error::bad_argument(format!("the chroot is not valid: {}", error.cause.unwrap_or_default()))
        }),
    }
}

fn parse_server(text: &str) -> Result<Server> {
    let (host, port) = match text.strip_prefix('[') {
        Some(rest) => split_ipv6(rest)?,
        None => split_host(text)?,
    };
    let mut server = Server { host, port: DEFAULT_PORT };
    let Some(port) = port.map(str::trim) else { return Ok(server) };
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    server.port = port.parse().ok().filter(|&number| number > 0 && is_number(port)).ok_or_else(|| {
        // Anything but a short number may be the second half of `user:password`.
        let digits = port.strip_prefix('-').unwrap_or(port);
        let shown = if digits.len() <= 5 && is_number(digits) { port } else { "…" };
        let host = &server.host;
        Error::bad_argument(format!("the server \"{host}:{shown}\" has a port that is not a number from 1 to 65535"))
    })?;
    Ok(server)
}

/// Splits what follows a `[` into the address, in its shortest spelling, and the port.
fn split_ipv6(text: &str) -> Result<(String, Option<&str>)> {
    let refuse = |why: &str| {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_hexdigit() || matches!(c, ':' | '.' | ']'));
        let shown = &text[..(text.len() - rest.len()).min(48)];
        let more = if shown.len() < text.len() { "…" } else { "" };
        Error::bad_argument(format!("the server \"[{shown}{more}\" {why}; write it like [::1]:2181"))
    };
    let (inside, after) = text.split_once(']').ok_or_else(|| refuse("lacks its closing bracket"))?;
    let (address, zone) = inside.split_at(inside.find('%').unwrap_or(inside.len()));
    let zone_is_valid = zone != "%" && zone.len() <= MAX_HOST_LENGTH && zone.chars().skip(1).all(is_name_char);
    let address = address.parse::<Ipv6Addr>().ok().filter(|_| zone_is_valid);
    let address = address.ok_or_else(|| refuse("has no IPv6 address in its brackets"))?;
    let port = after.trim_start().strip_prefix(':');
    if port.is_none() && !after.is_empty() {
        return Err(refuse("lacks a colon before its port"));
    }
    Ok((format!("{address}{}", zone.to_ascii_lowercase()), port))
}

fn split_host(text: &str) -> Result<(String, Option<&str>)> {
    let (host, port) = text.split_once(':').map_or((text, None), |(host, port)| (host.trim_end(), Some(port)));
    let is_ipv6 = |text: &str| text.parse::<Ipv6Addr>().is_ok();
    if port.is_some_and(|port| port.contains(':')) {
        // `::1:2181` is itself an address, so there is no telling whether a port was meant.
        let unzoned = text.split('%').next().unwrap_or(text);
        if is_ipv6(unzoned) || unzoned.rsplit_once(':').is_some_and(|(address, _)| is_ipv6(address)) {
            let shown = unzoned.split(|c: char| !c.is_ascii_hexdigit() && !matches!(c, ':' | '.')).next();
            let shown: String = shown.unwrap_or_default().chars().take(48).collect();
            return Err(Error::bad_argument(format!("the IPv6 address \"{shown}\" needs brackets, as in [::1]:2181")));
        }
    }
    let runs_on = |part: &str| part.trim().contains(|c: char| c == ';' || c.is_whitespace());
    let fault = match host {
        _ if runs_on(host) || port.is_some_and(runs_on) => "has a space or a semicolon; separate servers with commas",
        "" => "has no host",
        _ if !host.chars().all(is_name_char) => "has a character that no host name has",
        _ if host.len() > MAX_HOST_LENGTH => "has too long a name",
        _ if host.starts_with('.') || host.contains("..") => "has an empty part in its name",
        // The resolver would take `2181` for the address 0.0.8.133, and `010.0.0.1` for 8.0.0.1.
        _ if host.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') && host.parse::<Ipv4Addr>().is_err() => {
            "is neither a host name nor an IPv4 address"
        }
        _ => return Ok((host.to_ascii_lowercase(), port)),
    };
    Err(Error::bad_argument(format!("the server {} {fault}", leading_name(text))))
}
