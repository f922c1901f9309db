//! Keeping the server's one-shot watches set for as long as they are wanted.

use super::{Arm, KINDS, Key};
use crate::proto::{Code, Path, Request, WatchKind};
use crate::session::{Failure, KnownState, Machine, Outcome};

impl Machine {
    /// Brings the server in line with a slot: arms it if it is wanted, and removes it if not.
    pub(super) fn tend(&mut self, key: &Key) {
        let (path, kind) = key;
        let (serving, may_touch) = (self.is_serving(), self.wants_data_watch(path));
        let Some(slot) = self.watches.slots.get_mut(key) else { return };
        let table = slot.table(*kind);
        if slot.subscribers.is_empty() {
            let armed = slot.arm != Arm::Off || slot.may_be_hidden;
            self.watches.slots.remove(key);
            if armed {
                self.remove_watch(path, table);
            }
        } else if slot.arm == Arm::Off && serving {
            slot.arm = Arm::Reading;
            let by_stat = table == WatchKind::Children && self.watches.unlistable.contains(path);
            let request = match table {
                WatchKind::Data => Request::Exists { path, watch: may_touch },
                WatchKind::Children if by_stat => Request::Exists { path, watch: false },
                WatchKind::Children => Request::GetChildren2 { path, watch: true },
            };
            let key = key.clone();
            self.send(&request, move |machine, outcome| {
                machine.finish_arming(&key, table, outcome);
                if by_stat {
                    machine.arm_without_listing(key);
                }
            });
        }
    }

    /// A stat has shown the list's changes so far, but has set no watch on it.
    fn arm_without_listing(&mut self, key: Key) {
        if self.watches.slots.get(&key).is_some_and(|slot| slot.arm == Arm::On) {
            self.verify(&[key]);
        }
    }

    pub(super) fn remove_watch(&mut self, path: &Path, table: WatchKind) {
        if self.is_serving() && (table == WatchKind::Children || self.wants_data_watch(path)) {
            self.send_disturbing(path, &Request::RemoveWatches { path, kind: Some(table) }, |_, _| {});
        }
    }

    fn finish_arming(&mut self, key: &Key, table: WatchKind, outcome: Outcome) {
        let Some(slot) = self.watches.slots.get_mut(key).filter(|slot| slot.arm == Arm::Reading) else { return };
        (slot.arm, slot.verified) = (Arm::Off, self.link.last_zxid);
        let known = match outcome {
            Ok(reply) => KnownState::of(key.1, reply.stat()),
            Err(Failure::Refused(Code::NONODE)) => KnownState::Absent,
            Err(Failure::Refused(Code::REPLY_TOO_LARGE)) => {
                self.note_oversized_read(key);
                return self.tend(key);
            }
            Err(Failure::Refused(code)) => {
                slot.has_untold_creation &= code != Code::NOAUTH;
                return self.retry_later();
            }
            Err(_) => return,
        };
        slot.may_be_hidden &= table == WatchKind::Data && known != KnownState::Absent && known != slot.known;
        if slot.may_be_hidden {
            slot.arm = Arm::Reading;
            return self.await_access(key.clone());
        }
        if known == KnownState::Absent {
            self.watches.unlistable.remove(&key.0);
        }
        // If the node came or went meanwhile, a children watch is in the wrong table or in none.
        if key.1 == WatchKind::Data || (known == KnownState::Absent) == (table == WatchKind::Data) {
            slot.arm = Arm::On;
        } else if table == WatchKind::Data && !self.watches.slots.contains_key(&(key.0.clone(), table)) {
            self.remove_watch(&key.0, table);
        }
        self.observe(key, known);
        self.tend(key);
    }

    /// Sends a request that can knock out other watches on `path`, and arms those again after it.
    pub(in crate::session) fn send_disturbing(
        &mut self,
        path: &Path,
        request: &Request,
        then: impl FnOnce(&mut Self, Outcome) + Send + 'static,
    ) {
        let path = path.clone();
        self.send(request, move |machine, outcome| {
            for key in KINDS.map(|kind| (path.clone(), kind)) {
                if let Some(slot) = machine.watches.slots.get_mut(&key).filter(|slot| slot.arm == Arm::On) {
                    slot.arm = Arm::Off;
                    machine.tend(&key);
                }
            }
            then(machine, outcome);
        });
    }

    pub(in crate::session) fn arm_watches(&mut self) {
        self.watches.keys_with(Arm::Off).iter().for_each(|key| self.tend(key));
    }

    /// A new session cannot ask what changed since its predecessor's last answer: it must read.
    pub(in crate::session) fn disarm_watches(&mut self) {
        self.watches.slots.values_mut().for_each(|slot| slot.arm = Arm::Off);
    }
}
