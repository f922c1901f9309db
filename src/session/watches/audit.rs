//! When watches are audited. A server tells nothing of a change of ACL, nor of what happens to a node that the
//! session may not read, so whatever follows nodes has to look for such changes itself.

use crate::proto::Request;
use crate::session::{Machine, Time};
use std::time::Duration;

const LONGEST_INTERVAL: Duration = Duration::from_secs(20);

impl Machine {
    pub(in crate::session) fn is_watching(&self) -> bool {
        !(self.watches.is_empty() && self.trees.is_empty())
    }

    /// Makes sure that an audit is to come.
    pub(in crate::session) fn plan_audit(&mut self) {
        self.audit_at.get_or_insert(self.now + LONGEST_INTERVAL.min(self.timeout() * 2));
    }

    /// In an outage it waits for the connection.
    pub(in crate::session) fn audit_due_at(&self) -> Option<Time> {
        self.audit_at.filter(|_| self.is_ready())
    }

    pub(in crate::session) fn audit_if_due(&mut self) {
        if self.audit_due_at().is_none_or(|at| self.now < at) {
            return;
        }
        self.audit_at = None;
        if self.is_watching() {
            self.plan_audit();
            // Its answer names the server's last transaction. What was verified at that one needs no look.
            self.send(&Request::Ping, |machine, outcome| {
                if outcome.is_ok() && machine.is_serving() {
                    machine.audit_watches();
                    machine.audit_trees();
                }
            });
        }
    }
}
