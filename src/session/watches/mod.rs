//! Lasting watches, built on the server's one-shot ones.
//!
//! Each notification is passed on at once, and a read arms the watch again. The same read catches
//! up after an expiry, so there is one way to learn of changes that no notification told.

mod arming;
pub(super) mod audit;
pub(super) mod known_state;
mod replay;
pub(super) mod sightings;
pub(super) mod trees;

use super::tracked::Tracked;
use super::{EventKind, Failure, KnownState, Machine, Outcome, OwnerId, Token};
use crate::proto::{Code, EventType, Path, Request, WatchKind, Zxid};
use foldhash::{HashMap, HashSet};
use std::sync::Arc;

const KINDS: [WatchKind; 2] = [WatchKind::Data, WatchKind::Children];

type Listener = Arc<dyn Fn(&mut Machine, EventType, &Path) + Send + Sync>;
type Key = (Path, WatchKind);

/// Somebody's interest in a node.
#[derive(Clone)]
pub struct Subscription {
    token: Token,
    once: bool,
    listener: Listener,
}

impl Subscription {
    /// Runs `listener` for each change.
    pub fn new(token: Token, listener: impl Fn(&mut Machine, EventType, &Path) + Send + Sync + 'static) -> Self {
        Self { token, once: false, listener: Arc::new(listener) }
    }

    /// Passes each change on to the program's callback `token`.
    pub fn callback(token: Token) -> Self {
        Self::new(token, move |machine, event, path| machine.emit(token, EventKind::Node(event, path.clone())))
    }

    /// Ends with the first change.
    pub fn once(self) -> Self {
        Self { once: true, ..self }
    }
}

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

#[derive(Default)]
pub(super) struct Watches {
    slots: HashMap<Key, Slot>,
    subscriptions: Tracked<(Key, Subscription)>,
    /// Subscriptions that have heard last of their node's deletion, and have not been made again since.
    spent: HashSet<Token>,
    /// Nodes whose list of children was over the limit, and is not read just to watch it.
    unlistable: HashSet<Path>,
    /// Requests on their way that set watches in bulk: on a new connection, and on one that has them already.
    replays: usize,
    verifications: usize,
}

impl Watches {
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// The subscriptions that have ended since the last call.
    pub fn take_changes(&mut self) -> impl Iterator<Item = Token> {
        self.subscriptions.take_changes()
    }

    pub fn count(&self, counts: impl Fn(&Token) -> bool) -> usize {
        self.subscriptions.keys().filter(|token| counts(token)).count()
    }

    pub fn tokens_of(&self, owner: OwnerId) -> Vec<Token> {
        self.subscriptions.range(owner.tokens()).map(|(token, _)| *token).collect()
    }

    /// Whether a notification may come from a replay, and so tell of an old change, perhaps twice.
    pub fn is_replaying(&self) -> bool {
        self.replays > 0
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

impl Machine {
    /// Whether a watch of either sort is still there.
    pub fn is_subscribed(&self, token: Token) -> bool {
        self.watches.subscriptions.contains_key(&token) || self.trees.contains(token)
    }

    /// Whether a watch waits for its node to come back, and a one-shot watch would have ended.
    pub fn is_spent(&self, token: Token) -> bool {
        self.watches.spent.contains(&token)
    }

    /// Whether a read of `path` should leave a data watch. Where a tree watch has its root it must
    /// not, since servers before 3.9 would replace that watch, and need not, since that one tells all.
    pub(super) fn wants_data_watch(&self, path: &Path) -> bool {
        !self.trees.is_rooted_at(path)
    }

    /// Sends a read that leaves a watch, and starts `subscription` from what it shows.
    pub(super) fn send_watching(
        &mut self,
        path: &Path,
        request: &Request,
        subscription: Subscription,
        then: impl FnOnce(&mut Self, Outcome) + Send + 'static,
    ) {
        let kind = if matches!(request, Request::GetChildren2 { .. }) { WatchKind::Children } else { WatchKind::Data };
        let watches_absence = matches!(request, Request::Exists { .. });
        let (key, token) = ((path.clone(), kind), subscription.token);
        // Entered now, so that it can be cancelled while the read is on its way.
        self.watches.subscriptions.insert(token, (key.clone(), subscription));
        let sightings = self.expect_sightings(request);
        self.send(request, move |machine, outcome| {
            machine.report_sightings(sightings, &outcome);
            if outcome == Err(Failure::Refused(Code::REPLY_TOO_LARGE)) {
                machine.note_oversized_read(&key);
            }
            match &outcome {
                Ok(reply) => machine.attach(key, token, KnownState::of(kind, reply.stat()), Arm::On),
                Err(Failure::Refused(Code::NONODE)) if watches_absence => {
                    machine.attach(key, token, KnownState::Absent, Arm::On)
                }
                Err(_) if machine.watches.slots.get(&key).is_some_and(|slot| slot.subscribers.contains(&token)) => {}
                Err(_) => drop(machine.watches.subscriptions.remove(&token)),
            }
            then(machine, outcome);
        });
    }

    /// The server has carried the read out, and set its watch.
    fn note_oversized_read(&mut self, key @ (path, kind): &Key) {
        if *kind == WatchKind::Children {
            self.watches.unlistable.insert(path.clone());
        }
        if !self.watches.slots.contains_key(key) {
            self.remove_watch(path, *kind);
        }
    }

    /// Starts a subscription from what a call has read. Later frames may have been handled since, so
    /// what other subscribers have been told comes first.
    pub fn subscribe(&mut self, path: &Path, kind: WatchKind, known: KnownState, subscription: Subscription) {
        let known = self.watches.slots.get(&(path.clone(), kind)).map_or(known, |slot| slot.known);
        self.subscribe_at_answer(path, kind, known, subscription);
    }

    /// Starts a subscription from what the answer that is being handled shows.
    pub(super) fn subscribe_at_answer(
        &mut self,
        path: &Path,
        kind: WatchKind,
        known: KnownState,
        subscription: Subscription,
    ) {
        let (key, token) = ((path.clone(), kind), subscription.token);
        self.watches.subscriptions.insert(token, (key.clone(), subscription));
        self.attach(key, token, known, Arm::Off);
    }

    fn attach(&mut self, key: Key, token: Token, known: KnownState, arm: Arm) {
        let wanted = self.watches.subscriptions.get(&token).cloned();
        if known.is_from_read() {
            self.observe(&key, known);
        }
        self.plan_audit();
        self.watches.spent.remove(&token);
        let verified = self.link.last_zxid;
        let slot = self.watches.slots.entry(key.clone()).or_insert(Slot {
            subscribers: Vec::new(),
            known,
            arm,
            verified,
            has_untold_creation: false,
            may_be_hidden: false,
        });
        if arm == Arm::On && slot.arm != Arm::Reading {
            (slot.arm, slot.verified) = (arm, verified);
        }
        // What the read showed may have ended an earlier subscription with this token.
        if let Some(subscription) = wanted {
            if !slot.subscribers.contains(&token) {
                slot.subscribers.push(token);
            }
            self.watches.subscriptions.insert(token, subscription);
        }
        self.tend(&key);
    }

    /// Ends a watch of either sort.
    pub fn unsubscribe(&mut self, token: Token) {
        self.unsubscribe_tree(token);
        if let Some(key) = self.detach(token) {
            self.tend(&key);
        }
    }

    /// Ends a watch that is about to fire anyway, without telling the server.
    pub(super) fn unsubscribe_quietly(&mut self, token: Token) {
        if let Some(key) = self.detach(token)
            && self.watches.slots[&key].subscribers.is_empty()
        {
            self.watches.slots.remove(&key);
        }
    }

    fn detach(&mut self, token: Token) -> Option<Key> {
        let (key, _) = self.watches.subscriptions.remove(&token)?;
        self.watches.spent.remove(&token);
        self.watches.slots.get_mut(&key)?.subscribers.retain(|other| *other != token);
        Some(key)
    }

    /// Reports whatever leads from what the subscribers know to `actual`.
    fn observe(&mut self, key: &Key, actual: KnownState) {
        let Some(slot) = self.watches.slots.get_mut(key) else { return };
        let creation = std::mem::take(&mut slot.has_untold_creation).then_some(EventType::Created);
        creation.into_iter().for_each(|event| slot.known.advance(event));
        let before = slot.known;
        for event in creation.into_iter().chain(slot.known.catch_up(key.1, actual)) {
            self.report(key, event, before);
        }
    }

    fn report(&mut self, key: &Key, event: EventType, before: KnownState) {
        // A place in a queue never comes back, so watches on it would only pile up.
        let last = event == EventType::Deleted
            && matches!(before, KnownState::Present { ephemeral: true, .. })
            && key.0.looks_sequential();
        for token in self.watches.slots.get(key).map(|slot| slot.subscribers.clone()).unwrap_or_default() {
            let Some((_, subscription)) = self.watches.subscriptions.get(&token).cloned() else { continue };
            if last || subscription.once {
                self.detach(token);
            } else if event == EventType::Deleted {
                self.watches.spent.insert(token);
            } else {
                self.watches.spent.remove(&token);
            }
            (subscription.listener)(self, event, &key.0);
        }
    }

    pub(super) fn notify_watches(&mut self, event: EventType, path: &Path) {
        for key in KINDS.map(|kind| (path.clone(), kind)) {
            let Some(slot) = self.watches.slots.get_mut(&key) else { continue };
            let concerned = match event {
                EventType::Created => slot.known == KnownState::Absent,
                EventType::Deleted => slot.known != KnownState::Absent,
                EventType::Changed => key.1 == WatchKind::Data,
                EventType::Child => key.1 == WatchKind::Children,
            };
            if !concerned {
                continue;
            } else if matches!(slot.arm, Arm::Off | Arm::Reading) {
                // An audit causes one notification at most, so the server has not kept this change from us.
                slot.may_be_hidden = false;
                continue;
            }
            slot.may_be_hidden = self.watches.verifications > 0 && event != EventType::Deleted;
            let is_exact = std::mem::replace(&mut slot.arm, Arm::Off) == Arm::On && self.watches.verifications == 0;
            // Even from a replay a deletion and a creation are exact, and the next read may come too late to show them.
            if is_exact || event == EventType::Deleted {
                let before = slot.known;
                slot.known.advance(event);
                self.report(&key, event, before);
            } else if event == EventType::Created {
                slot.has_untold_creation = true;
            }
            // The server would not get to this read before its next answer. Until then, it would only
            // hold up the notifications that are still to come.
            let ready = self.output().len();
            self.tend(&key);
            self.pipeline.hold_after(ready);
        }
    }
}
