//! What a write does to the ledger: worked out when it is sent, and applied when it ends.

use super::entry::{Content, Entry, Intent, Origin, Role, Stage};
use super::ledger::MAX_EPHEMERAL_BYTES;
use super::parents::parent_of;
use crate::proto::{Acl, Code, CreateMode, Path, Reply, Request, Result};
use crate::session::connection::pipeline::Oneshot;
use crate::session::{Change, Failure, Handle, Machine, Outcome, OwnerId, RetryPolicy, Step, Token};
use std::collections::BTreeSet;

enum Effect {
    Birth(Token),
    /// A create that became a set, since the node was restored behind the program's back.
    Takeover {
        restored: Token,
        heir: Token,
    },
    Data(Token, Option<Vec<u8>>),
    Acl(Token, Vec<Acl>),
    Death(Token),
    /// The delete of another owner's node, which that one knows nothing of.
    ForeignDeath(Token),
}

/// Something for those steps that have it, by their index. Most have nothing, and a transaction can be long.
pub(in crate::session) type BySteps<T> = Vec<(usize, T)>;

/// A write on its way.
pub(in crate::session) struct Flight {
    pub outcome: Oneshot,
    /// The ledger's entries for the ephemeral nodes that it makes.
    pub births: BySteps<Token>,
    pub epoch: u64,
}

impl Machine {
    /// A node whose fate must be known before these steps may be sent.
    pub(in crate::session) fn unsettled_path(
        &self,
        owner: OwnerId,
        steps: &[Step],
        policy: RetryPolicy,
    ) -> Option<Path> {
        let in_flux = |step: &&Step| {
            self.ledger.at(&step.path).is_some_and(|(_, entry)| match entry.stage {
                _ if entry.is_discarded() => true,
                Stage::ReportedGone { .. } | Stage::Live { origin: Origin::Ceding, .. } => true,
                Stage::Restoring(_) => !self.is_displaced_by_rival(&step.path),
                _ => false,
            })
        };
        if self.ledger.entries.is_empty() {
            return None;
        }
        let touched = steps.iter().find(in_flux).map(|step| &step.path);
        touched.or_else(|| self.ledger.awaiting_verdict(owner).filter(|_| policy != RetryPolicy::Housekeeping)).cloned()
    }

    pub(in crate::session) fn is_in_doubt(&self, token: Token) -> bool {
        self.ledger.entries.get(&token).is_some_and(Entry::is_in_doubt) && !self.link.read_only
    }

    pub(in crate::session) fn has_other_acl(&self, token: Token, acl: &[Acl]) -> bool {
        self.ledger.entries.get(&token).is_some_and(|entry| entry.role.is_restored() && entry.content.acl != acl)
    }

    pub(in crate::session) fn launch(&mut self, handle: &Handle, steps: &[Step]) -> Result<Flight> {
        let mut requests: Vec<_> = steps.iter().map(Step::request).collect();
        let alone = matches!(requests[..], [request] if !matches!(request, Request::Check { .. }));
        let checked = handle.check_size(&if alone { requests[0] } else { Request::Multi(&requests) });
        checked.map_err(|error| match steps {
            [step] => error.at(handle.shown(&step.path)),
            _ => error,
        })?;
        let newborn: BySteps<_> =
            steps.iter().enumerate().filter_map(|(index, step)| Some((index, new_entry(handle, step)?))).collect();
        let added: usize = newborn.iter().map(|(_, entry)| entry.weight()).sum();
        if added > 0 && self.ledger.weight + added > MAX_EPHEMERAL_BYTES {
            return Err(handle.error(Code::BADARGUMENTS, &steps[0].path).because(
                "the paths of one session's ephemeral nodes may take 768 KiB in all, since closing a larger session can \
                 take the ensemble down; spread them over objects with persistent=0",
            ));
        }
        let plain = newborn.iter().filter(|(_, entry)| entry.role == Role::Plain);
        let parents: BTreeSet<_> = plain.map(|(_, entry)| parent_of(&entry.path)).collect();
        // An older count would take whoever had the path before this create for a rival.
        parents.into_iter().for_each(|parent| self.count_children(parent));
        let lease = self.lease_on_offer();
        let (mut newborn, mut effects, mut births) = (newborn.into_iter().peekable(), Vec::new(), Vec::new());
        for (index, (step, request)) in steps.iter().zip(&mut requests).enumerate() {
            let birth = newborn.next_if(|(at, _)| *at == index).map(|(_, entry)| {
                let token = handle.owner.new_token();
                self.ledger.insert(token, Entry { lease, ..entry });
                births.push((index, token));
                token
            });
            effects.extend(self.foresee(handle, step, birth, request).map(|effect| (index, effect)));
        }
        let ((outcome, fill), count) = (Oneshot::new(), steps.len());
        self.send(&if alone { requests[0] } else { Request::Multi(&requests) }, move |machine, outcome| {
            fill(machine.land(count, effects, outcome));
        });
        Ok(Flight { outcome, births, epoch: self.epoch() })
    }

    fn foresee(&mut self, handle: &Handle, step: &Step, birth: Option<Token>, request: &mut Request) -> Option<Effect> {
        let known = self.ledger.at(&step.path);
        Some(match (&step.change, birth, known) {
            (Change::Create { data, .. }, Some(heir), Some((restored, entry)))
                if matches!(entry.stage, Stage::Live { origin: Origin::Restored, .. })
                    && restored.owner == heir.owner
                    && entry.is_kept()
                    && handle.may_take_over(step, entry.content.data.as_deref() == data.as_deref()) =>
            {
                if let Request::Create { path, data, .. } = *request {
                    *request = Request::SetData { path, data, version: -1 };
                }
                self.set_origin(restored, Origin::Ceding);
                Effect::Takeover { restored, heir }
            }
            (_, Some(token), _) => Effect::Birth(token),
            (Change::Set { data, .. }, _, Some((token, entry))) if entry.role.is_restored() => {
                Effect::Data(token, data.as_deref().map(<[u8]>::to_vec))
            }
            (Change::SetAcl { acl, .. }, _, Some((token, _))) => Effect::Acl(token, acl.to_vec()),
            (Change::Delete { .. }, _, Some((token, _))) if token.owner == handle.owner.id() => {
                self.give_up(token.owner, &step.path);
                Effect::Death(token)
            }
            // Any other has a watch, which tells of this delete as of anybody's.
            (Change::Delete { .. }, _, Some((token, entry))) if !entry.role.is_restored() => {
                Effect::ForeignDeath(token)
            }
            _ => return None,
        })
    }

    fn set_origin(&mut self, token: Token, origin: Origin) {
        if let Some(Stage::Live { czxid, .. }) = self.ledger.entries.get(&token).map(|entry| entry.stage) {
            self.ledger.advance(token, Stage::Live { czxid, origin });
        }
    }

    /// Applies the effects of `count` steps, and gives the outcome as the caller should see it.
    fn land(&mut self, count: usize, effects: BySteps<Effect>, outcome: Outcome) -> Outcome {
        let failure = match &outcome {
            Ok(Reply::Steps(replies)) if replies.len() != count => Some((0, Failure::Lost)),
            Ok(reply) => reply.failed_step().map(|(index, code)| (index, Failure::Refused(code))),
            Err(failure) => Some((0, *failure)),
        };
        let Some((index, mut failure)) = failure else {
            if let Ok(reply) = &outcome {
                self.note_own_children(count, reply);
                effects.into_iter().for_each(|(index, effect)| self.apply(effect, reply.of_step(index)));
            }
            return outcome;
        };
        let culprit = effects.iter().find(|(at, _)| *at == index).map(|(_, effect)| effect);
        match culprit.filter(|_| failure == Failure::Refused(Code::NONODE)) {
            // The node to take over is gone, so the create is one after all.
            Some(Effect::Takeover { restored, .. }) => {
                self.strike(*restored);
                failure = Failure::Unsent;
            }
            Some(Effect::Death(token)) if count == 1 => drop(self.strike(*token)),
            _ => {}
        }
        effects.into_iter().for_each(|(_, effect)| self.revert(effect, failure));
        if matches!(failure, Failure::Refused(_)) { outcome } else { Err(failure) }
    }

    fn note_own_children(&mut self, count: usize, reply: &Reply) {
        for index in 0..if self.ledger.parents.is_empty() { 0 } else { count } {
            if let Reply::Created(path, stat) = reply.of_step(index) {
                let czxid = self.czxid_of(*stat);
                self.ledger.parents.note_own_child(path, czxid);
                if stat.is_some_and(|stat| !stat.is_ephemeral()) {
                    self.ledger.parents.note_lasting_child(path);
                }
            }
        }
    }

    fn apply(&mut self, effect: Effect, reply: &Reply) {
        match (effect, reply) {
            (Effect::Birth(token), Reply::Created(path, stat)) => {
                self.record_birth(token, path.clone(), *stat);
                self.attend(token);
            }
            (Effect::Takeover { restored, heir }, _) => self.hand_over(restored, heir, reply),
            (Effect::Data(token, data), _) => self.ledger.edit(token, |entry| entry.content.data = data),
            (Effect::Acl(token, acl), _) => self.ledger.edit(token, |entry| entry.content.acl = acl),
            (Effect::ForeignDeath(token), _)
                if self.ledger.entries.get(&token).is_some_and(|it| it.role == Role::Place) =>
            {
                self.lose(token, "it was deleted");
            }
            (Effect::Death(token) | Effect::ForeignDeath(token) | Effect::Birth(token), _) => drop(self.strike(token)),
        }
    }

    fn hand_over(&mut self, restored: Token, heir: Token, reply: &Reply) {
        let Some(entry) = self.ledger.entries.get(&restored) else { return drop(self.strike(heir)) };
        let (path, acl) = (entry.path.clone(), entry.content.acl.clone());
        self.unsubscribe_quietly(restored);
        self.strike(restored);
        self.ledger.edit(heir, |entry| entry.content.acl = acl);
        self.record_birth(heir, path, reply.stat());
        self.attend(heir);
    }

    fn revert(&mut self, effect: Effect, failure: Failure) {
        match (effect, failure) {
            (Effect::Birth(token), Failure::Lost) => {
                self.ledger.advance(token, Stage::InDoubt);
                self.attend(token);
            }
            (Effect::Birth(token), _) => drop(self.strike(token)),
            (Effect::Takeover { restored, heir }, _) => {
                self.set_origin(restored, Origin::Restored);
                self.strike(heir);
            }
            (Effect::Death(token), Failure::Refused(_)) => {
                // The delete failed for all to see, so the program still counts on its node. Whether
                // that is there, the watch's first read will tell.
                let Some(entry) = self.ledger.entries.get_mut(&token).filter(|entry| !entry.is_discarded()) else {
                    return;
                };
                entry.intent = Intent::Keep;
                if entry.role.is_restored() {
                    self.follow(token, None);
                }
            }
            _ => {}
        }
    }
}

fn new_entry(handle: &Handle, step: &Step) -> Option<Entry> {
    let Change::Create { data, acl, mode: CreateMode::Ephemeral { sequential }, role } = &step.change else {
        return None;
    };
    let content = match role.is_internal() {
        true => Content::default(),
        false => Content { data: data.as_deref().map(<[u8]>::to_vec), acl: acl.to_vec() },
    };
    Some(Entry::new(&handle.owner, &step.path, *sequential, *role, content))
}
