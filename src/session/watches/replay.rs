//! Setting watches again in bulk, which has the server tell of what changed without a notification.
//!
//! That is needed after a reconnect, and now and then on any connection: a server drops the notification for a
//! node that the session may not read at that moment, and counts the watch as used.

use super::{Arm, Key, KnownState, Watches};
use crate::proto::{Code, Request, WatchKind, Zxid};
use crate::session::{Failure, Outcome};

/// A server drops a connection whose request is too large, so watches are replayed in batches.
const BATCH_BYTES: usize = 128 << 10;
/// How many watches one audit checks with a request each.
const SINGLE_CHECKS: usize = 1000;

fn batches(keys: &[Key]) -> impl Iterator<Item = &[Key]> {
    let mut bytes = 0;
    keys.chunk_by(move |(path, _), _| {
        bytes = if bytes + path.len() < BATCH_BYTES { bytes + path.len() + 4 } else { 0 };
        bytes > 0
    })
}

impl Watches<'_> {
    fn send_set_watches(
        &mut self,
        keys: &[Key],
        since: Zxid,
        then: impl FnOnce(&mut Watches, Outcome) + Send + 'static,
    ) {
        let (mut data, mut absent, mut children) = (Vec::new(), Vec::new(), Vec::new());
        for key @ (path, kind) in keys {
            match (self.state.slots.get(key).map(|slot| slot.known), kind) {
                (None, _) => {}
                (Some(KnownState::Absent), _) => absent.push(path.clone()),
                (_, WatchKind::Data) => data.push(path.clone()),
                (_, WatchKind::Children) => children.push(path.clone()),
            }
        }
        absent.sort_unstable();
        absent.dedup();
        self.send(&Request::SetWatches { since, data: &data, absent: &absent, children: &children }, then);
    }

    /// On a new connection: arms again the watches that were armed on the last one.
    pub(super) fn replay_slots(&mut self) {
        let mut keys = self.state.keys_with(Arm::On);
        keys.retain(|key| {
            let may_touch = self.state.wants_data_watch(&key.0);
            self.state.set_arm(key, if may_touch { Arm::Replaying } else { Arm::Off });
            may_touch
        });
        batches(&keys).for_each(|batch| self.replay(batch));
        self.arm_slots();
    }

    fn replay(&mut self, batch: &[Key]) {
        self.state.replays += 1;
        let keys = batch.to_vec();
        self.send_set_watches(batch, self.context.last_zxid(), move |watches, outcome| {
            // A fork forgets the watches before it fails the requests.
            watches.state.replays = watches.state.replays.saturating_sub(1);
            for key in &keys {
                if let Some(slot) = watches.state.slots.get_mut(key).filter(|slot| slot.arm == Arm::Replaying) {
                    slot.arm = if outcome.is_ok() { Arm::On } else { Arm::Off };
                    watches.tend(key);
                }
            }
        });
    }

    /// Finds the changes for which the server has dropped the notification.
    pub(super) fn audit_slots(&mut self) {
        let mut keys = self.state.keys_with(Arm::On);
        keys.retain(|key| self.state.slots[key].verified != self.context.last_zxid());
        keys.sort_by_key(|key| self.state.slots[key].verified);
        // A tree watch could not tell a replay's notifications from those of new changes.
        let (in_trees, others): (Vec<_>, Vec<_>) = keys.into_iter().partition(|key| self.state.trees.covers(&key.0));
        batches(&others).for_each(|batch| self.verify(batch));
        in_trees.into_iter().take(SINGLE_CHECKS).for_each(|key| self.verify_by_stat(key));
        self.arm_slots();
    }

    /// Has the server set these watches, or notify those whose node has changed since they were last verified.
    pub(super) fn verify(&mut self, batch: &[Key]) {
        let since = batch.iter().filter_map(|key| Some(self.state.slots.get(key)?.verified)).min();
        self.state.verifications += 1;
        let keys = batch.to_vec();
        self.send_set_watches(batch, since.unwrap_or_default(), move |watches, outcome| {
            watches.state.verifications = watches.state.verifications.saturating_sub(1);
            for key in keys.iter().filter(|_| outcome.is_ok()) {
                if let Some(slot) = watches.state.slots.get_mut(key).filter(|slot| slot.arm == Arm::On) {
                    slot.verified = watches.context.last_zxid();
                }
            }
        });
    }

    fn verify_by_stat(&mut self, key: Key) {
        let path = key.0.clone();
        self.send(&Request::Exists { path: &path, watch: false }, move |watches, outcome| {
            let Some(slot) = watches.state.slots.get_mut(&key).filter(|slot| slot.arm == Arm::On) else { return };
            let actual = match outcome {
                Ok(reply) => Some(KnownState::of(key.1, reply.stat())),
                Err(Failure::Refused(code)) => (code == Code::NONODE).then_some(KnownState::Absent),
                Err(_) => return,
            };
            slot.verified = watches.context.last_zxid();
            if actual != Some(slot.known) {
                (slot.arm, slot.may_be_hidden) = (Arm::Off, true);
                watches.tend(&key);
            }
        });
    }

    /// Holds a change back until its node can be read, since no event would tell the program when to try again.
    /// Some servers that drop notifications still give anybody a stat, so that proves nothing.
    pub(super) fn await_access(&mut self, key: Key) {
        let path = key.0.clone();
        self.send(&Request::GetData { path: &path, watch: false }, move |watches, outcome| {
            let Some(slot) = watches.state.slots.get_mut(&key).filter(|slot| slot.arm == Arm::Reading) else {
                return;
            };
            slot.arm = Arm::Off;
            slot.may_be_hidden &= outcome == Err(Failure::Refused(Code::NOAUTH));
            slot.has_untold_creation &= !slot.may_be_hidden;
            if slot.may_be_hidden { watches.context.retry_later() } else { watches.tend(&key) }
        });
    }
}
