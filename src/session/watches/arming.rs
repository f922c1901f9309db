//! Keeping the server's watches set for as long as they are wanted.

use super::{Arm, KINDS, Key, KnownState, TreeEvent, Watches};
use crate::proto::{Code, Path, Request, WatchKind};
use crate::session::{Context, Failure, Outcome, Token};
use std::sync::Arc;

impl Watches<'_> {
    /// Brings the server in line with a slot: arms it if it is wanted, and removes it if not.
    pub(super) fn tend(&mut self, key: &Key) {
        let (path, kind) = key;
        let (serving, may_touch) = (self.context.is_serving(), self.state.wants_data_watch(path));
        let Some(slot) = self.state.slots.get_mut(key) else { return };
        let table = slot.table(*kind);
        if slot.subscribers.is_empty() {
            let armed = slot.arm != Arm::Off || slot.may_be_hidden;
            self.state.slots.remove(key);
            if armed {
                self.remove_watch(path, table);
            }
        } else if slot.arm == Arm::Off && serving {
            slot.arm = Arm::Reading;
            let by_stat = table == WatchKind::Children && self.state.unlistable.contains(path);
            let request = match table {
                WatchKind::Data => Request::Exists { path, watch: may_touch },
                WatchKind::Children if by_stat => Request::Exists { path, watch: false },
                WatchKind::Children => Request::GetChildren2 { path, watch: true },
            };
            let key = key.clone();
            self.send(&request, move |watches, outcome| {
                watches.finish_arming(&key, table, outcome);
                if by_stat {
                    watches.arm_without_listing(key);
                }
            });
        }
    }

    /// A stat has shown the list's changes so far, but has set no watch on it.
    fn arm_without_listing(&mut self, key: Key) {
        if self.state.slots.get(&key).is_some_and(|slot| slot.arm == Arm::On) {
            self.verify(&[key]);
        }
    }

    pub(super) fn remove_watch(&mut self, path: &Path, table: WatchKind) {
        if self.context.is_serving() && (table == WatchKind::Children || self.state.wants_data_watch(path)) {
            self.send_disturbing(path, &Request::RemoveWatches { path, kind: Some(table) }, |_, _| {});
        }
    }

    fn finish_arming(&mut self, key: &Key, table: WatchKind, outcome: Outcome) {
        let Some(slot) = self.state.slots.get_mut(key).filter(|slot| slot.arm == Arm::Reading) else {
            // Whoever ended the watch may have counted on the node's deletion to end the server's.
            let is_unwanted = KINDS.iter().all(|kind| !self.state.slots.contains_key(&(key.0.clone(), *kind)));
            if is_unwanted && table == WatchKind::Data && outcome == Err(Failure::Refused(Code::NONODE)) {
                self.remove_watch(&key.0, table);
            }
            return;
        };
        (slot.arm, slot.verified) = (Arm::Off, self.context.last_zxid());
        let known = match outcome {
            Ok(reply) => KnownState::of(key.1, reply.stat()),
            Err(Failure::Refused(Code::NONODE)) => KnownState::Absent,
            Err(Failure::Refused(Code::REPLY_TOO_LARGE)) => {
                self.note_oversized_read(key);
                return self.tend(key);
            }
            Err(Failure::Refused(code)) => {
                slot.has_untold_creation &= code != Code::NOAUTH;
                return self.context.retry_later();
            }
            Err(_) => return,
        };
        slot.may_be_hidden &= table == WatchKind::Data && known != KnownState::Absent && known != slot.known;
        if slot.may_be_hidden {
            slot.arm = Arm::Reading;
            return self.await_access(key.clone());
        }
        if known == KnownState::Absent {
            self.state.unlistable.remove(&key.0);
        }
        // If the node came or went meanwhile, a children watch is in the wrong table or in none.
        if key.1 == WatchKind::Data || (known == KnownState::Absent) == (table == WatchKind::Data) {
            slot.arm = Arm::On;
        } else if table == WatchKind::Data && !self.state.slots.contains_key(&(key.0.clone(), table)) {
            self.remove_watch(&key.0, table);
        }
        self.observe(key, known);
        self.tend(key);
    }

    /// Sends a request that can knock out other watches on `path`, and arms those again after it.
    fn send_disturbing(
        &mut self,
        path: &Path,
        request: &Request,
        then: impl FnOnce(&mut Watches, Outcome) + Send + 'static,
    ) {
        let path = path.clone();
        self.send(request, move |watches, outcome| {
            for key in KINDS.map(|kind| (path.clone(), kind)) {
                if let Some(slot) = watches.state.slots.get_mut(&key).filter(|slot| slot.arm == Arm::On) {
                    slot.arm = Arm::Off;
                    watches.tend(&key);
                }
            }
            then(watches, outcome);
        });
    }

    pub(super) fn arm_slots(&mut self) {
        self.state.keys_with(Arm::Off).iter().for_each(|key| self.tend(key));
    }

    /// Starts watching `root` and all below it.
    pub fn subscribe_tree(
        &mut self,
        token: Token,
        root: &Path,
        listener: impl Fn(&mut Context, TreeEvent) + Send + Sync + 'static,
    ) {
        self.plan_audit();
        self.state.trees.subscribe(token, root, Arc::new(listener), self.context);
        self.arm_tree(root);
    }

    pub(super) fn unsubscribe_tree(&mut self, token: Token) {
        if let Some(root) = self.state.trees.unsubscribe(token).filter(|_| self.context.is_serving()) {
            self.send_disturbing(&root, &Request::RemoveWatches { path: &root, kind: None }, |_, _| {});
        }
    }

    pub(super) fn arm_trees(&mut self) {
        self.state.trees.roots().iter().for_each(|root| self.arm_tree(root));
    }

    fn arm_tree(&mut self, root: &Path) {
        let Some(request) = self.context.is_serving().then(|| self.state.trees.begin_arming(root)).flatten() else {
            return;
        };
        let path = root.clone();
        self.send_disturbing(root, &Request::WatchTree { path: root }, move |watches, outcome| {
            watches.state.trees.finish_arming(&path, request, outcome, watches.context);
        });
    }
}
