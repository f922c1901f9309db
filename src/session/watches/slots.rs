//! Subscriptions to single nodes: starting and ending them, and telling each of a change once.

use super::subscription::Listener;
use super::{Arm, KINDS, Key, KnownState, Slot, Subscription, Watches};
use crate::proto::{Code, EventType, Path, Request, WatchKind};
use crate::session::connection::Oneshot;
use crate::session::{Failure, Token};

impl Watches<'_> {
    /// Sends a read that leaves a watch, and starts `subscription` from what it shows.
    pub(in crate::session) fn ask_watching(
        &mut self,
        path: &Path,
        request: &Request,
        subscription: Subscription,
    ) -> Oneshot {
        let kind = if matches!(request, Request::GetChildren2 { .. }) { WatchKind::Children } else { WatchKind::Data };
        let watches_absence = matches!(request, Request::Exists { .. });
        let (key, token) = ((path.clone(), kind), subscription.token);
        // Entered now, so that it can be cancelled while the read is on its way.
        self.state.subscriptions.insert(token, (key.clone(), subscription));
        let (sightings, (oneshot, sender)) = (self.state.trees.expect_sightings(request), Oneshot::new());
        self.send(request, move |watches, outcome| {
            watches.state.trees.report_sightings(sightings, &outcome, watches.context);
            if outcome == Err(Failure::Refused(Code::REPLY_TOO_LARGE)) {
                watches.note_oversized_read(&key);
            }
            match &outcome {
                Ok(reply) => watches.attach(key, token, KnownState::of(kind, reply.stat()), Arm::On),
                Err(Failure::Refused(Code::NONODE)) if watches_absence => {
                    watches.attach(key, token, KnownState::Absent, Arm::On)
                }
                Err(_) if watches.state.slots.get(&key).is_some_and(|slot| slot.subscribers.contains(&token)) => {}
                Err(_) => drop(watches.state.subscriptions.remove(&token)),
            }
            sender.send(outcome);
        });
        oneshot
    }

    /// The server has carried the read out, and set its watch.
    pub(super) fn note_oversized_read(&mut self, key @ (path, kind): &Key) {
        if *kind == WatchKind::Children {
            self.state.unlistable.insert(path.clone());
        }
        if !self.state.slots.contains_key(key) {
            self.remove_watch(path, *kind);
        }
    }

    /// Starts a subscription from what a call has read. Later frames may have been handled since, so
    /// what other subscribers have been told comes first.
    pub fn subscribe(&mut self, path: &Path, kind: WatchKind, known: KnownState, subscription: Subscription) {
        let known = self.state.slots.get(&(path.clone(), kind)).map_or(known, |slot| slot.known);
        self.subscribe_at_answer(path, kind, known, subscription);
    }

    /// Starts a subscription from what the answer that is being handled shows.
    pub(in crate::session) fn subscribe_at_answer(
        &mut self,
        path: &Path,
        kind: WatchKind,
        known: KnownState,
        subscription: Subscription,
    ) {
        let (key, token) = ((path.clone(), kind), subscription.token);
        self.state.subscriptions.insert(token, (key.clone(), subscription));
        self.attach(key, token, known, Arm::Off);
    }

    fn attach(&mut self, key: Key, token: Token, known: KnownState, arm: Arm) {
        let wanted = self.state.subscriptions.get(&token).cloned();
        if known.is_from_read() {
            self.observe(&key, known);
        }
        self.plan_audit();
        self.state.spent.remove(&token);
        let verified = self.context.last_zxid();
        let slot = self.state.slots.entry(key.clone()).or_insert(Slot {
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
            self.state.subscriptions.insert(token, subscription);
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
    pub fn unsubscribe_quietly(&mut self, token: Token) {
        if let Some(key) = self.detach(token)
            && self.state.slots[&key].subscribers.is_empty()
        {
            self.state.slots.remove(&key);
        }
    }

    fn detach(&mut self, token: Token) -> Option<Key> {
        let (key, _) = self.state.subscriptions.remove(&token)?;
        self.state.spent.remove(&token);
        self.state.slots.get_mut(&key)?.subscribers.retain(|other| *other != token);
        Some(key)
    }

    /// Reports whatever leads from what the subscribers know to `actual`.
    pub(super) fn observe(&mut self, key: &Key, actual: KnownState) {
        let Some(slot) = self.state.slots.get_mut(key) else { return };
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
        for token in self.state.slots.get(key).map(|slot| slot.subscribers.clone()).unwrap_or_default() {
            let Some((_, subscription)) = self.state.subscriptions.get(&token).cloned() else { continue };
            if last || subscription.once {
                self.detach(token);
            } else if event == EventType::Deleted {
                self.state.spent.insert(token);
            } else {
                self.state.spent.remove(&token);
            }
            match subscription.listener {
                Listener::Function(listener) => listener(self.context, event, &key.0),
                Listener::Follower => self.follower.node_changed(token, event, self.state, self.context),
            }
        }
    }

    pub(super) fn notify_slots(&mut self, event: EventType, path: &Path) {
        for key in KINDS.map(|kind| (path.clone(), kind)) {
            let Some(slot) = self.state.slots.get_mut(&key) else { continue };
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
            slot.may_be_hidden = self.state.verifications > 0 && event != EventType::Deleted;
            let is_exact = std::mem::replace(&mut slot.arm, Arm::Off) == Arm::On && self.state.verifications == 0;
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
            let ready = self.context.output().len();
            self.tend(&key);
            self.context.hold_output_after(ready);
        }
    }
}
