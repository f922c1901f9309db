//! Sharing a server's `maxClientCnxns` among more processes than it allows.
//!
//! A session that a full server turns away asks its [neighbours](super::neighbours) for room, and an unused one that
//! is asked ends. Containers behind one address cannot hear each other, so a process that has been turned away also
//! keeps no unused session for a while.

use super::connection::{Connection, Sharing};
use super::neighbours::{self, Listener, Role, Search};
use crate::client::config::Server;
use crate::session::{State, Time};
use std::net::SocketAddr;
use std::time::Duration;

/// How long a process that has been turned away keeps no unused session.
const RESTRAINT: Duration = Duration::from_secs(10);
/// A process that has given way does not listen for so long, which bounds what a stranger can make it do.
const RESPITE: Duration = Duration::from_secs(1);
/// The longest pause after a search that found nobody.
const LONGEST_SEARCH_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Crowding {
    /// The ensembles to which no unused session is kept, and until when.
    restraints: Vec<(Vec<Server>, Time)>,
    listen_from: Time,
    has_logged: bool,
}

impl Crowding {
    /// Whether an unused session may stay.
    pub fn lets_stay(&mut self, connection: &Connection, now: Time) -> bool {
        let is_asked = matches!(connection.role, Role::Asked);
        let is_restrained =
            |(servers, until): &(Vec<Server>, Time)| now < *until && *servers == connection.identity.servers;
        // In an outage it frees nothing that is wanted, and its caches have the last known data.
        let gives_way = (is_asked || self.restraints.iter().any(is_restrained)) && is_connected(connection);
        if gives_way && is_asked {
            self.listen_from = now + RESPITE;
        }
        !gives_way
    }

    /// Acts on what a connection's dialling has come to. Returns whether that has changed anything.
    pub fn follow(&mut self, connection: &mut Connection, now: Time) -> bool {
        let full = connection.dialer.take_full_server();
        let Some(peer) = connection.peer() else { return full.is_some_and(|server| search(connection, server, now)) };
        if let Role::TurnedAway(Search { server, finds, .. }) = connection.role {
            connection.role = Role::None;
            // A proxy whose server is down looks full too. That is the likelier cause if a connection
            // was lost just before, and no neighbour has one.
            if finds > 0 || connection.session.lock().is_on_first_connection() {
                self.restrain(&connection.identity.servers, server, now);
            }
        }
        if matches!((&connection.role, connection.sharing), (Role::None | Role::Resting(_), Sharing::Pooled)) {
            connection.role = match is_connected(connection) {
                false => Role::None,
                true if now < self.listen_from => Role::Resting(self.listen_from),
                true => Listener::open(peer).map_or(Role::Unlisted, Role::Listening),
            };
        }
        false
    }

    fn restrain(&mut self, ensemble: &[Server], full: SocketAddr, now: Time) {
        self.restraints.retain(|(servers, until)| now < *until && servers != ensemble);
        self.restraints.push((ensemble.to_vec(), now + RESTRAINT));
        if !std::mem::replace(&mut self.has_logged, true) {
            log::warn!(
                "{full} turned connections away, so idle processes give theirs up and must connect again; \
                 raise its maxClientCnxns above the number of workers behind this address"
            );
        }
    }
}

fn is_connected(connection: &Connection) -> bool {
    connection.session.lock().state() == State::Connected
}

/// Returns whether it dials sooner now, or has ended for not being worth a neighbour's connection.
fn search(connection: &mut Connection, server: SocketAddr, now: Time) -> bool {
    if !matches!(connection.role, Role::TurnedAway(_)) {
        connection.role = Role::TurnedAway(Search { server, began: now, pauses: Vec::new(), finds: 0 });
    }
    let is_needed = !connection.members.is_empty() || connection.session.lock().is_cleaning_up(None);
    let Role::TurnedAway(search) = &mut connection.role else { return false };
    search.server = server;
    search.pauses.retain(|(_, until)| now < *until);
    if search.pauses.iter().any(|(paused, _)| *paused == server) {
        return false;
    }
    // Twice as many each time, since those who are asked may be busy, and another process may take the room.
    if !neighbours::ask(server, if is_needed { 2_usize.saturating_pow(search.finds) } else { 0 }) {
        search.pauses.push((server, now + ((now - search.began) / 2).min(LONGEST_SEARCH_PAUSE)));
        return false;
    }
    search.finds += 1;
    let is_first = search.finds == 1;
    if !is_needed {
        connection.close(now);
    } else if is_first {
        connection.dialer.hurry(now);
    }
    !is_needed || is_first
}
