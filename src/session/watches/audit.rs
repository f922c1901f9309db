//! When watches are audited. A server tells nothing of a change of ACL, nor of what happens to a node that the
//! session may not read, so whatever follows nodes has to look for such changes itself.

use super::{TreeEvent, Watches};
use crate::proto::Request;
use std::time::Duration;

const LONGEST_INTERVAL: Duration = Duration::from_secs(20);

impl Watches<'_> {
    /// Makes sure that an audit is to come.
    pub(super) fn plan_audit(&mut self) {
        self.state.audit_at.get_or_insert(self.context.now() + LONGEST_INTERVAL.min(self.context.timeout() * 2));
    }

    pub(in crate::session) fn audit_if_due(&mut self) {
        if self.state.audit_due_at(self.context).is_none_or(|at| self.context.now() < at) {
            return;
        }
        self.state.audit_at = None;
        if self.state.is_watching() {
            self.plan_audit();
            // Its answer names the server's last transaction. What was verified at that one needs no look.
            self.send(&Request::Ping, |watches, outcome| {
                if outcome.is_ok() && watches.context.is_serving() {
                    watches.audit_slots();
                    watches.state.trees.tell_all(TreeEvent::Audit, watches.context);
                }
            });
        }
    }
}
