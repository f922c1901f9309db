//! Lasting watches, built on the server's one-shot ones.
//!
//! Each notification is passed on at once, and a read arms the watch again. The same read catches
//! up after an expiry, so there is one way to learn of changes that no notification told.

mod arming;
mod audit;
mod known_state;
mod replay;
mod sightings;
mod slots;
mod subscription;
mod trees;

pub use known_state::KnownState;
pub use subscription::Subscription;
pub use trees::TreeEvent;

use super::connection::{Oneshot, Recipient};
use super::continuations::{Continuations, Ticket};
use super::tracked::Tracked;
use super::{Connection, Context, Failure, Outcome, OwnerId, Time, Token};
use crate::proto::{EventType, Path, Request, WatchKind, Zxid};
use foldhash::{HashMap, HashSet};
use trees::Trees;

const KINDS: [WatchKind; 2] = [WatchKind::Data, WatchKind::Children];

type Key = (Path, WatchKind);
type Continuation = dyn FnOnce(&mut Watches, Outcome) + Send;

/// Whether the server will tell of the next change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Arm {
    Off,
    /// A read that arms it is on its way, and will show every change until then.
    Reading,
    /// A replay is on its way. A change that it reports may stand for several.
    Replaying,
    On,
}

/// One watch on the server, shared by all who subscribe to that path and kind.
struct Slot {
    subscribers: Vec<Token>,
    known: KnownState,
    arm: Arm,
    /// Up to this transaction, no notification for it has been dropped.
    verified: Zxid,
    /// A replay has told of the node's creation. It does so for a hidden node too, so that waits for a read.
    has_untold_creation: bool,
    /// An audit has found a change for which no notification came, so the program may not be able to read the node.
    may_be_hidden: bool,
}

impl Slot {
    /// The server's table in which the watch is. A node that is not there has no children to watch.
    fn table(&self, kind: WatchKind) -> WatchKind {
        if self.known == KnownState::Absent { WatchKind::Data } else { kind }
    }
}

/// What a session watches.
#[derive(Default)]
pub struct WatchState {
    slots: HashMap<Key, Slot>,
    subscriptions: Tracked<(Key, Subscription)>,
    /// Subscriptions that have heard last of their node's deletion, and have not been made again since.
    spent: HashSet<Token>,
    /// Nodes whose list of children was over the limit, and is not read just to watch it.
    unlistable: HashSet<Path>,
    /// Requests on their way that set watches in bulk: on a new connection, and on one that has them already.
    replays: usize,
    verifications: usize,
    trees: Trees,
    /// When the next audit is due.
    audit_at: Option<Time>,
    continuations: Continuations<Continuation>,
}

impl WatchState {
    /// Whether a watch of either sort is still there.
    pub fn is_subscribed(&self, token: Token) -> bool {
        self.subscriptions.contains_key(&token) || self.trees.contains(token)
    }

    /// Whether a watch waits for its node to come back, and a one-shot watch would have ended.
    pub fn is_spent(&self, token: Token) -> bool {
        self.spent.contains(&token)
    }

    /// Whether a read of `path` should leave a data watch. Where a tree watch has its root it must
    /// not, since servers before 3.9 would replace that watch, and need not, since that one tells all.
    pub(super) fn wants_data_watch(&self, path: &Path) -> bool {
        !self.trees.is_rooted_at(path)
    }

    pub(super) fn is_watching(&self) -> bool {
        !(self.slots.is_empty() && self.trees.is_empty())
    }

    /// The subscriptions to trees, and those to single nodes that count.
    pub(super) fn count(&self, counts: impl Fn(&Token) -> bool) -> usize {
        self.subscriptions.keys().filter(|token| counts(token)).count() + self.trees.count()
    }

    pub(super) fn tokens_of(&self, owner: OwnerId) -> Vec<Token> {
        self.subscriptions.range(owner.tokens()).map(|(token, _)| *token).chain(self.trees.tokens_of(owner)).collect()
    }

    /// In an outage it waits for the connection.
    pub(super) fn audit_due_at(&self, connection: &Connection) -> Option<Time> {
        self.audit_at.filter(|_| connection.is_ready())
    }

    /// A new session cannot ask what changed since its predecessor's last answer: it must read.
    pub(super) fn expire(&mut self) {
        self.slots.values_mut().for_each(|slot| slot.arm = Arm::Off);
    }

    /// In a forked child: the watches are the parent's. Their requests are yet to fail.
    pub(super) fn disown(&mut self) {
        let Self { audit_at, continuations, .. } = std::mem::take(self);
        (self.audit_at, self.continuations) = (audit_at, continuations);
    }

    /// The subscriptions that have ended since the last call.
    pub(super) fn take_changes(&mut self) -> impl Iterator<Item = Token> {
        self.subscriptions.take_changes()
    }

    fn set_arm(&mut self, key: &Key, arm: Arm) {
        self.slots.get_mut(key).into_iter().for_each(|slot| slot.arm = arm);
    }

    /// In order, so that what is sent does not depend on a hash's seed.
    fn keys_with(&self, arm: Arm) -> Vec<Key> {
        let mut keys: Vec<_> =
            self.slots.iter().filter(|(_, slot)| slot.arm == arm).map(|(key, _)| key.clone()).collect();
        keys.sort_unstable();
        keys
    }
}

/// The part above, which watches its own nodes. It hears of a change before any later request is sent, and may start
/// and end subscriptions then.
pub(super) trait Follower {
    fn node_changed(&mut self, token: Token, event: EventType, watches: &mut WatchState, context: &mut Context);
}

/// A session's watches, with what they need to act.
pub struct Watches<'a> {
    state: &'a mut WatchState,
    context: &'a mut Context,
    follower: &'a mut dyn Follower,
}

impl<'a> Watches<'a> {
    pub(super) fn new(state: &'a mut WatchState, context: &'a mut Context, follower: &'a mut dyn Follower) -> Self {
        Self { state, context, follower }
    }

    /// Queues a request. `then` runs exactly once: at once if there is no connection.
    fn send(&mut self, request: &Request, then: impl FnOnce(&mut Watches, Outcome) + Send + 'static) {
        if !self.context.is_linked() {
            return then(self, Err(Failure::Unsent));
        }
        self.context.enqueue(request, Recipient::Watches(self.state.continuations.add(Box::new(then))));
    }

    pub(super) fn run_continuation(&mut self, ticket: Ticket, outcome: Outcome) {
        self.state.continuations.take(ticket)(self, outcome);
    }

    /// Sends a caller's request that leaves no watch. Tree watches are shown what it finds.
    pub(super) fn ask(&mut self, request: &Request) -> Oneshot {
        let sightings = self.state.trees.expect_sightings(request);
        if sightings.is_empty() && self.context.is_linked() {
            return self.context.enqueue_call(request);
        }
        let (oneshot, sender) = Oneshot::new();
        self.send(request, |watches, outcome| {
            watches.state.trees.report_sightings(sightings, &outcome, watches.context);
            sender.send(outcome);
        });
        oneshot
    }

    /// The server has sent a notification.
    pub(super) fn notify(&mut self, event: EventType, path: &Path) {
        // A replay may tell of an old change, perhaps twice. The reads with which trees catch up come after it.
        if event != EventType::Child && self.state.replays == 0 {
            self.state.trees.tell_above(path, TreeEvent::Change(event, path), self.context);
        }
        self.notify_slots(event, path);
    }

    pub(super) fn written_elsewhere(&mut self, path: &Path) {
        self.state.trees.tell_above(path, TreeEvent::WrittenElsewhere, self.context);
    }

    /// The connection has ended.
    pub(super) fn suspend(&mut self) {
        self.state.trees.disarm(self.context);
    }

    /// There is a new one.
    pub(super) fn resume(&mut self) {
        self.arm_trees();
        self.replay_slots();
    }

    /// Arms those that a server has refused.
    pub(super) fn retry(&mut self) {
        self.arm_trees();
        self.arm_slots();
    }
}
