//! The session's ephemeral nodes: whose each is, what became of it, and what follows an expiry.

mod counting;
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
mod renewal;
mod restore;
mod write_effects;

pub use entry::{Removal, Role};
pub use ledger::Ledger;

pub(super) use ranking::Sight;
pub(super) use removal::STUCK;
pub(super) use write_effects::{BySteps, Flight};

use super::connection::Recipient;
use super::continuations::{Continuations, Ticket};
use super::owners::Ban;
use super::watches::Follower;
use super::{Connection, Context, Failure, Outcome, OwnerId, State, Time, Token, WatchState, Watches};
use crate::proto::{EventType, Request};
use lease::Leases;
use std::time::Duration;

type Continuation = dyn FnOnce(&mut Ephemerals, Outcome) + Send;

#[derive(Default)]
pub(super) struct EphemeralState {
    ledger: Ledger,
    leases: Leases,
    orphan_scan: OrphanScan,
    /// When an owner will have been expired for a session timeout.
    lapse_at: Option<Time>,
    /// Requests on their way that recovery waits for.
    reconciling: usize,
    /// The server would not let a discarded node be deleted, so only the session's end removes it.
    is_stuck: bool,
    names_given: u64,
    continuations: Continuations<Continuation>,
}

#[derive(Default)]
struct OrphanScan {
    in_flight: bool,
    /// When the next is due, and the interval before it. None while no orphan can appear.
    next: Option<(Time, Duration)>,
}

impl EphemeralState {
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// The entries that have changed or gone since the last call.
    pub fn take_changes(&mut self) -> impl Iterator<Item = Token> {
        self.ledger.entries.take_changes()
    }

    pub fn is_reconciling(&self) -> bool {
        self.reconciling > 0
    }

    pub fn has_stuck_nodes(&self) -> bool {
        self.is_stuck
    }

    pub fn due_at(&self, connection: &Connection) -> Option<Time> {
        let scan_at = self.orphan_scan.next.map(|(at, _)| at);
        let own = Time::earliest([scan_at, self.ledger.parents.count_at, self.lapse_at]);
        Time::earliest([self.leases.due_at(), own.filter(|_| connection.state() == State::Connected)])
    }

    pub fn note_handshake(&mut self, began: Time) {
        self.leases.note_handshake(began);
    }

    pub fn note_answer(&mut self, sent: Time, connection: &Connection) {
        self.leases.note_answer(sent, connection);
    }

    /// The connection has ended.
    pub fn suspend(&mut self) {
        self.leases.suspend();
    }

    /// In a forked child: the nodes are the parent's. Their requests are yet to fail.
    pub fn disown(&mut self) {
        let Self { ledger, continuations, .. } = std::mem::take(self);
        self.continuations = continuations;
        for entry in ledger.entries.values() {
            let ban =
                if matches!(entry.role, Role::Presence | Role::Member) { Ban::Inherited } else { Ban::InheritedLock };
            entry.owner.standing().ban(entry.path.clone(), ban);
        }
    }
}

impl Follower for EphemeralState {
    fn node_changed(&mut self, token: Token, event: EventType, watches: &mut WatchState, context: &mut Context) {
        Ephemerals::new(self, watches, context).note_change(token, event);
    }
}

/// A session's ephemeral nodes, with what they need to act.
pub struct Ephemerals<'a> {
    state: &'a mut EphemeralState,
    watches: &'a mut WatchState,
    context: &'a mut Context,
}

impl<'a> Ephemerals<'a> {
    pub(super) fn new(state: &'a mut EphemeralState, watches: &'a mut WatchState, context: &'a mut Context) -> Self {
        Self { state, watches, context }
    }

    fn watches(&mut self) -> Watches<'_> {
        Watches::new(self.watches, self.context, self.state)
    }

    /// Queues a request. `then` runs exactly once: at once if there is no connection.
    fn send(&mut self, request: &Request, then: impl FnOnce(&mut Ephemerals, Outcome) + Send + 'static) {
        if !self.context.is_linked() {
            return then(self, Err(Failure::Unsent));
        }
        self.context.enqueue(request, Recipient::Ephemerals(self.state.continuations.add(Box::new(then))));
    }

    pub(super) fn run_continuation(&mut self, ticket: Ticket, outcome: Outcome) {
        self.state.continuations.take(ticket)(self, outcome);
    }

    /// Tells a member of its state, which depends on its nodes, if that has changed.
    pub fn announce_to(&mut self, owner: OwnerId) {
        self.context.announce_state(owner, self.state.ledger.awaits_verdict(owner));
    }

    /// A number that this session has not given before.
    pub fn next_name_number(&mut self) -> u64 {
        self.state.names_given += 1;
        self.state.names_given
    }

    /// On a new connection: settles what the outage left open.
    pub(super) fn resume(&mut self) {
        self.attend_all();
        self.resume_orphan_scan();
        self.resume_leases();
        self.count_all_children();
    }

    /// Does what is due.
    pub(super) fn tick(&mut self) {
        self.renew_leases();
        self.watch_lasting_holds();
        if self.context.state() == State::Connected {
            self.scan_for_orphans_if_due();
            if self.state.ledger.parents.count_at.is_some_and(|at| at <= self.context.now()) {
                self.count_all_children();
            }
            self.lapse_nodes_of_expired_owners();
            self.shed_stuck_nodes();
        }
    }
}
