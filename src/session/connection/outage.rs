//! An outage: how old it is, why each server failed, and its one line in the log.

use crate::proto::{Code, Error};
use crate::session::{Machine, Time};
use log::{debug, info, warn};
use std::collections::BTreeMap;
use std::time::Duration;

/// A server that hangs up may only be full. That is no outage if room is made within this time.
const ROOM_WAIT: Duration = Duration::from_secs(2);

/// The present outage, or while there is a connection, the last.
pub(in crate::session) struct Outage {
    pub began: Time,
    /// It has had its line in the log, or needs none.
    pub logged: bool,
    /// Why each server failed last.
    pub failures: BTreeMap<String, String>,
    has_hang_ups: bool,
}

impl Outage {
    pub fn new(began: Time) -> Self {
        Self { began, logged: false, failures: BTreeMap::new(), has_hang_ups: false }
    }
}

impl Machine {
    /// An attempt to reach `server` failed.
    pub fn dial_failed(&mut self, server: &str, why: &str) {
        if self.is_linked() {
            return;
        }
        debug!("cannot connect to {server}: {why}");
        self.link.outage.failures.insert(server.to_owned(), why.to_owned());
        let outage = &self.link.outage;
        let may_get_room = outage.has_hang_ups && self.now - outage.began < ROOM_WAIT;
        if outage.failures.len() >= self.settings.servers.len() && !may_get_room {
            self.log_outage(|machine| format!("cannot connect: {}", machine.describe_failures()));
        }
    }

    /// A server has accepted an attempt and closed it without a word.
    pub fn dial_hung_up(&mut self) {
        self.link.outage.has_hang_ups = true;
    }

    /// Whether it has had no connection before the present one.
    pub fn is_on_first_connection(&self) -> bool {
        self.link.connections == 1
    }

    pub(in crate::session) fn log_outage(&mut self, line: impl FnOnce(&Self) -> String) {
        if !std::mem::replace(&mut self.link.outage.logged, true) {
            warn!("{}", line(self));
        }
    }

    pub(in crate::session) fn end_outage(&mut self) {
        if std::mem::take(&mut self.link.outage.logged) {
            info!("connected to {} after {:.1?}", self.link.server, self.now - self.link.outage.began);
        }
        self.link.outage.failures.clear();
        self.link.outage.has_hang_ups = false;
    }

    pub(in crate::session) fn outage_error(&self) -> Error {
        let age = self.now - self.link.outage.began;
        Error::new(Code::CONNECTIONLOSS).because(format!("no connection for {age:.1?}: {}", self.describe_failures()))
    }

    /// Each server, and why it failed.
    pub(in crate::session) fn describe_failures(&self) -> String {
        let why = |server| self.link.outage.failures.get(server).map_or("no answer yet", String::as_str);
        let lines: Vec<_> = self.settings.servers.iter().map(|server| format!("{server} ({})", why(server))).collect();
        lines.join(", ")
    }
}
