//! An outage: how old it is, why each server failed, and its one line in the log.

use crate::session::Time;
use log::{debug, info, warn};
use std::collections::BTreeMap;
use std::time::Duration;

/// A server that hangs up may only be full. That is no outage if room is made within this time.
const ROOM_WAIT: Duration = Duration::from_secs(2);

/// The present outage, or while there is a connection, the last.
pub(super) struct Outage {
    began: Time,
    /// It has had its line in the log, or needs none.
    logged: bool,
    /// Why each server failed last.
    failures: BTreeMap<String, String>,
    has_hang_ups: bool,
}

impl Outage {
    pub fn new(began: Time) -> Self {
        Self { began, logged: false, failures: BTreeMap::new(), has_hang_ups: false }
    }

    pub fn began(&self) -> Time {
        self.began
    }

    pub fn begin(&mut self, now: Time) {
        self.began = now;
    }

    pub fn skip_warning(&mut self) {
        self.logged = true;
    }

    pub fn note_lost_connection(&mut self, server: &str, why: &str) {
        if !std::mem::replace(&mut self.logged, true) {
            warn!("lost the connection to {server}: {why}");
        }
        self.failures.insert(server.to_owned(), why.to_owned());
    }

    /// An attempt to reach `server`, which is one of `servers`, has failed.
    pub fn note_failed_attempt(&mut self, server: &str, why: &str, servers: &[String], now: Time) {
        debug!("cannot connect to {server}: {why}");
        self.failures.insert(server.to_owned(), why.to_owned());
        let may_get_room = self.has_hang_ups && now - self.began < ROOM_WAIT;
        if self.failures.len() >= servers.len() && !may_get_room && !std::mem::replace(&mut self.logged, true) {
            warn!("cannot connect: {}", self.describe(servers));
        }
    }

    pub fn note_hang_up(&mut self) {
        self.has_hang_ups = true;
    }

    pub fn end(&mut self, server: &str, now: Time) {
        if std::mem::take(&mut self.logged) {
            info!("connected to {server} after {:.1?}", now - self.began);
        }
        self.failures.clear();
        self.has_hang_ups = false;
    }

    /// Each server, and why it failed.
    pub fn describe(&self, servers: &[String]) -> String {
        let why = |server| self.failures.get(server).map_or("no answer yet", String::as_str);
        Vec::from_iter(servers.iter().map(|server| format!("{server} ({})", why(server)))).join(", ")
    }
}
