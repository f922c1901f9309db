//! The session's ephemeral nodes: whose each is, what became of it, and what follows an expiry.

mod entry;
mod lease;
mod ledger;
mod loss;
mod orphan_scan;
mod parents;
mod proof;
mod ranking;
mod reconcile;
mod removal;
mod restore;
mod write_effects;

pub use entry::Role;
pub use removal::Removal;

pub(super) use lease::Leases;
pub(super) use ledger::Ledger;
pub(super) use ranking::{ByAge, Rank, Sight};
pub(super) use write_effects::{BySteps, Flight};

use super::{Machine, Time};

impl Machine {
    /// On a new connection: settles what the outage left open.
    pub(super) fn resume_ephemerals(&mut self) {
        self.attend_all_nodes();
        self.resume_orphan_scan();
        self.resume_leases();
        self.count_all_children();
    }

    pub(super) fn ephemerals_due_at(&self) -> Option<Time> {
        let can_send = self.is_ready() && !self.link.read_only;
        let own =
            Time::earliest([self.ledger.orphan_scan.due_at(), self.ledger.parents.count_at, self.ledger.lapse_at]);
        Time::earliest([self.leases.due_at(), own.filter(|_| can_send)])
    }

    /// Does what is due.
    pub(super) fn tend_ephemerals(&mut self) {
        self.renew_leases();
        self.watch_lasting_holds();
        if self.is_ready() && !self.link.read_only {
            self.scan_for_orphans_if_due();
            if self.ledger.parents.count_at.is_some_and(|at| at <= self.now) {
                self.count_all_children();
            }
            self.lapse_nodes_of_expired_owners();
            self.shed_stuck_nodes();
        }
    }
}
