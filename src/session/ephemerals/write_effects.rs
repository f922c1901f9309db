//! What a write does to the ledger: worked out when it is sent, and applied when it ends.

use super::Ephemerals;
use super::entry::{Content, Entry, Intent, Origin, Role, Stage};
use super::ledger::MAX_EPHEMERAL_BYTES;
use super::parents::parent_of;
use crate::proto::{Acl, Code, CreateMode, Reply, Request};
use crate::session::connection::Oneshot;
use crate::session::step::write_request;
use crate::session::{Change, Failure, Outcome, Owner, Step, Token};
use std::collections::BTreeSet;
use std::sync::Arc;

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

impl Ephemerals<'_> {
    /// Sends `steps`, whose requests these are, unless their nodes would be too many for one session.
    /// `may_take_over` says whether a create may stand for the owner's restored node, given whether their data is equal.
    pub(in crate::session) fn launch(
        &mut self,
        owner: &Arc<Owner>,
        steps: &[Step],
        mut requests: Vec<Request>,
        may_take_over: impl Fn(&Step, bool) -> bool,
    ) -> Option<Flight> {
        let newborn: BySteps<_> =
            steps.iter().enumerate().filter_map(|(index, step)| Some((index, new_entry(owner, step)?))).collect();
        let added: usize = newborn.iter().map(|(_, entry)| entry.weight()).sum();
        if added > 0 && self.state.ledger.weight + added > MAX_EPHEMERAL_BYTES {
            return None;
        }
        let plain = newborn.iter().filter(|(_, entry)| entry.role == Role::Plain);
        let parents: BTreeSet<_> = plain.map(|(_, entry)| parent_of(&entry.path)).collect();
        // An older count would take whoever had the path before this create for a rival.
        parents.into_iter().for_each(|parent| self.count_children(parent));
        let lease = self.state.leases.on_offer(self.context);
        let (mut newborn, mut effects, mut births) = (newborn.into_iter().peekable(), Vec::new(), Vec::new());
        for (index, (step, request)) in steps.iter().zip(&mut requests).enumerate() {
            let birth = newborn.next_if(|(at, _)| *at == index).map(|(_, entry)| {
                let token = owner.new_token();
                self.state.ledger.insert(token, Entry { lease, ..entry });
                births.push((index, token));
                token
            });
            effects.extend(self.foresee(owner, step, birth, request, &may_take_over).map(|effect| (index, effect)));
        }
        let ((outcome, sender), count) = (Oneshot::new(), steps.len());
        self.send(&write_request(&requests), move |nodes, outcome| {
            sender.send(nodes.land(count, effects, outcome));
        });
        Some(Flight { outcome, births, epoch: self.context.epoch() })
    }

    fn foresee(
        &mut self,
        owner: &Owner,
        step: &Step,
        birth: Option<Token>,
        request: &mut Request,
        may_take_over: impl Fn(&Step, bool) -> bool,
    ) -> Option<Effect> {
        let known = self.state.ledger.at(&step.path);
        Some(match (&step.change, birth, known) {
            (Change::Create { data, .. }, Some(heir), Some((restored, entry)))
                if matches!(entry.stage, Stage::Live { origin: Origin::Restored, .. })
                    && restored.owner == heir.owner
                    && entry.is_kept()
                    && may_take_over(step, entry.content.data.as_deref() == data.as_deref()) =>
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
            (Change::Delete { .. }, _, Some((token, _))) if token.owner == owner.id() => {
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
        if let Some(Stage::Live { czxid, .. }) = self.state.ledger.get(token).map(|entry| entry.stage) {
            self.state.ledger.advance(token, Stage::Live { czxid, origin });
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
        for index in 0..if self.state.ledger.parents.is_empty() { 0 } else { count } {
            if let Reply::Created(path, stat) = reply.of_step(index) {
                let czxid = self.czxid_of(*stat);
                self.state.ledger.parents.note_own_child(path, czxid);
                if stat.is_some_and(|stat| !stat.is_ephemeral()) {
                    self.state.ledger.parents.note_lasting_child(path);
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
            (Effect::Data(token, data), _) => self.state.ledger.edit(token, |entry| entry.content.data = data),
            (Effect::Acl(token, acl), _) => self.state.ledger.edit(token, |entry| entry.content.acl = acl),
            (Effect::ForeignDeath(token), _)
                if self.state.ledger.get(token).is_some_and(|it| it.role == Role::Place) =>
            {
                self.lose(token, "it was deleted");
            }
            (Effect::Death(token) | Effect::ForeignDeath(token) | Effect::Birth(token), _) => drop(self.strike(token)),
        }
    }

    fn hand_over(&mut self, restored: Token, heir: Token, reply: &Reply) {
        let Some(entry) = self.state.ledger.get(restored) else { return drop(self.strike(heir)) };
        let (path, acl) = (entry.path.clone(), entry.content.acl.clone());
        self.watches().unsubscribe_quietly(restored);
        self.strike(restored);
        self.state.ledger.edit(heir, |entry| entry.content.acl = acl);
        self.record_birth(heir, path, reply.stat());
        self.attend(heir);
    }

    fn revert(&mut self, effect: Effect, failure: Failure) {
        match (effect, failure) {
            (Effect::Birth(token), Failure::Lost) => {
                self.state.ledger.advance(token, Stage::InDoubt);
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
                let Some(entry) = self.state.ledger.entries.get_mut(&token).filter(|entry| !entry.is_discarded())
                else {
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

fn new_entry(owner: &Arc<Owner>, step: &Step) -> Option<Entry> {
    let Change::Create { data, acl, mode: CreateMode::Ephemeral { sequential }, role } = &step.change else {
        return None;
    };
    let content = match role.is_internal() {
        true => Content::default(),
        false => Content { data: data.as_deref().map(<[u8]>::to_vec), acl: acl.to_vec() },
    };
    Some(Entry::new(owner, &step.path, *sequential, *role, content))
}
