//! Bringing the server and the ledger in line: what each entry needs next, creates that went
//! unanswered, and changes that others make.
//!
//! [`Machine::attend`] looks at an entry and sends the one request that it needs next. A request that
//! a disconnect cuts short leaves its entry as it was, and starts over on the next connection.

use super::entry::{Intent, Origin, Restoration, Role, Stage};
use super::removal::Removal;
use crate::proto::{Code, EventType, Path, Reply, Request, Stat, WatchKind, Zxid};
use crate::session::{Answer, Failure, KnownState, Machine, Outcome, Subscription, Token};

impl Machine {
    pub(in crate::session) fn attend_all_nodes(&mut self) {
        self.ledger.tokens().into_iter().for_each(|token| self.attend(token));
    }

    pub(super) fn attend(&mut self, token: Token) {
        let can_send = self.is_serving() && !self.link.read_only;
        let Some(entry) = self.ledger.entries.get(&token).filter(|entry| !entry.busy) else { return };
        let path = entry.path.clone();
        match entry.stage {
            _ if entry.is_discarded() && !entry.is_in_doubt() => self.attend_discarded(token, can_send),
            _ if !can_send => {}
            _ if entry.is_in_doubt() && entry.lacks_number() => self.scan_for_orphans(),
            _ if entry.is_in_doubt() => self.inspect(token, &path, Self::resolve_doubt),
            Stage::Restoring(restoration) => self.attend_restoring(token, restoration),
            // A session's own expiry deletes the node too. Only an answer to a write shows that it lives.
            Stage::ReportedGone { .. } => {
                let request = Request::Multi(&[Request::Check { path: &path, version: -1 }]);
                self.reconcile_entry(token, &request, move |machine, _| machine.note_deletion(token));
            }
            Stage::Creating | Stage::InDoubt | Stage::Live { .. } | Stage::Lingering => {}
        }
    }

    /// Somebody else has deleted the node.
    fn note_deletion(&mut self, token: Token) {
        match self.ledger.entries.get(&token) {
            Some(entry) if entry.role == Role::Member && entry.is_kept() => {
                self.ledger.advance(token, Stage::Restoring(Restoration::Missing));
            }
            _ => drop(self.strike(token)),
        }
    }

    /// Sends a request that recovery waits for. `then` gets a failure if it has to be sent again.
    pub(in crate::session) fn send_reconciling(
        &mut self,
        request: &Request,
        then: impl FnOnce(&mut Self, Result<Answer, Failure>) + Send + 'static,
    ) {
        self.ledger.reconciling += 1;
        self.send(request, move |machine, outcome: Outcome| {
            // A fork empties the ledger before it fails the requests.
            machine.ledger.reconciling = machine.ledger.reconciling.saturating_sub(1);
            let answer = match outcome {
                Ok(reply) => Ok(Ok(reply)),
                Err(Failure::Refused(Code::THROTTLEDOP)) => {
                    machine.retry_later();
                    Err(Failure::Unsent)
                }
                Err(Failure::Refused(code)) => Ok(Err(code)),
                Err(failure) => Err(failure),
            };
            then(machine, answer);
        });
    }

    /// The same for one entry, which is attended to again after the answer.
    pub(super) fn reconcile_entry(
        &mut self,
        token: Token,
        request: &Request,
        then: impl FnOnce(&mut Self, Answer) + Send + 'static,
    ) {
        self.ledger.edit(token, |entry| entry.busy = true);
        let is_delete = matches!(request, Request::Delete { .. });
        self.send_reconciling(request, move |machine, result| {
            let Some(entry) = machine.ledger.entries.get_mut(&token) else { return };
            entry.busy = false;
            match result {
                Ok(answer) => {
                    then(machine, answer);
                    machine.attend(token);
                }
                Err(Failure::Lost) if is_delete => entry.intent.report(Ok(Removal::Unknown)),
                Err(failure) if entry.stage == Stage::Restoring(Restoration::Creating) => {
                    let next = if failure == Failure::Lost { Restoration::InDoubt } else { Restoration::Missing };
                    machine.ledger.advance(token, Stage::Restoring(next));
                }
                Err(_) => {}
            }
        });
    }

    pub(super) fn inspect(&mut self, token: Token, path: &str, then: fn(&mut Self, Token, Result<Stat, Code>)) {
        self.reconcile_entry(token, &Request::Exists { path, watch: false }, move |machine, answer| {
            then(machine, token, answer.map(|reply| reply.stat().unwrap_or_default()));
        });
    }

    /// The transaction that created a node. The steps of one share its zxid, which is the newest that this session has seen.
    pub(super) fn czxid_of(&self, stat: Option<Stat>) -> Zxid {
        stat.map_or(self.link.last_zxid, |stat| stat.czxid)
    }

    /// The node `token` has been created at `path`.
    pub(super) fn record_birth(&mut self, token: Token, path: Path, stat: Option<Stat>) {
        let czxid = self.czxid_of(stat);
        self.ledger.parents.note_own_child(&path, czxid);
        if let Some(earlier) = self.ledger.place(token, path.clone()) {
            self.supersede(earlier);
        }
        let Some(entry) = self.ledger.entries.get(&token) else { return };
        let role = entry.role;
        if entry.awaits_verdict() {
            self.ledger.advance(token, Stage::Restoring(Restoration::Unproven { czxid }));
        } else if entry.is_restoring() && entry.is_kept() {
            self.finish_restoring(token, czxid);
        } else {
            self.ledger.advance(token, Stage::Live { czxid, origin: Origin::Created });
        }
        match role {
            _ if self.node_path(token).is_none() => {}
            Role::Place => self.start_lease(token),
            _ if role.is_restored() => self.follow(token, stat),
            _ => {}
        }
        if role == Role::Plain {
            self.count_children_if_unknown(&path);
        }
    }

    /// Watches a node's path. One that would be restored must come back with the data that anybody
    /// set last, and not at all if anybody deleted it.
    pub(super) fn follow(&mut self, token: Token, stat: Option<Stat>) {
        let Some(entry) = self.ledger.entries.get(&token) else { return };
        let mut known = KnownState::of(WatchKind::Data, stat);
        if stat.is_none() {
            known.advance(EventType::Created);
        }
        let subscription = Subscription::new(token, move |machine, event, _| machine.node_changed(token, event));
        self.subscribe_at_answer(&entry.path.clone(), WatchKind::Data, known, subscription);
    }

    fn node_changed(&mut self, token: Token, event: EventType) {
        let Some(entry) = self.ledger.entries.get(&token) else { return };
        let next = match (event, entry.stage, entry.czxid()) {
            (EventType::Changed, _, Some(czxid)) if entry.role.is_restored() => return self.copy_data(token, czxid),
            (EventType::Deleted, Stage::Live { .. }, _) if entry.role == Role::Place => {
                return self.lose(token, "it was deleted");
            }
            (EventType::Deleted, Stage::Live { czxid, .. }, _) => Stage::ReportedGone { czxid },
            (EventType::Deleted, Stage::Restoring(Restoration::Displaced(_) | Restoration::Unproven { .. }), _) => {
                Stage::Restoring(Restoration::Missing)
            }
            (EventType::Deleted, Stage::Lingering, _) => return drop(self.strike(token)),
            _ => return,
        };
        self.ledger.advance(token, next);
        self.unsubscribe(token);
        self.attend(token);
    }

    fn copy_data(&mut self, token: Token, czxid: Zxid) {
        let Some(path) = self.node_path(token).cloned() else { return };
        self.send(&Request::GetData { path: &path, watch: false }, move |machine, outcome| {
            if let (Ok(Reply::Node(node)), Some(entry)) = (outcome, machine.ledger.entries.get_mut(&token))
                && node.stat.czxid == czxid
            {
                entry.content.data = node.data.map(|data| data.to_vec());
            }
        });
    }

    /// Another create of this session, given up or in doubt too, may have made the node. Only the data tells.
    fn resolve_doubt(&mut self, token: Token, found: Result<Stat, Code>) {
        let Some(entry) = self.ledger.entries.get(&token) else { return };
        let is_ambiguous = |stat: Stat| stat.ephemeral_owner == self.link.session && !entry.role.is_internal();
        if !found.is_ok_and(is_ambiguous) {
            return self.settle_doubt(token, found);
        }
        let (path, sent) = (entry.path.clone(), entry.content.data.clone());
        self.reconcile_entry(
            token,
            &Request::GetData { path: &path, watch: false },
            move |machine, answer| match answer {
                Ok(Reply::Node(node)) if node.stat.version == 0 && node.data.as_deref() != sent.as_deref() => {
                    machine.never_born(token)
                }
                Ok(reply) => machine.settle_doubt(token, Ok(reply.stat().unwrap_or_default())),
                Err(Code::NONODE) => machine.never_born(token),
                Err(_) => machine.settle_doubt(token, found),
            },
        );
    }

    fn settle_doubt(&mut self, token: Token, found: Result<Stat, Code>) {
        let Some(path) = self.ledger.entries.get(&token).map(|entry| entry.path.clone()) else { return };
        let known = self.ledger.at(&path).and_then(|(_, entry)| entry.czxid());
        match found {
            Ok(stat) if stat.ephemeral_owner == self.link.session && known != Some(stat.czxid) => {
                self.record_birth(token, path, Some(stat));
            }
            Ok(_) | Err(Code::NONODE) => self.never_born(token),
            // Its ACL hides it, so it may be there with nobody to remove it.
            Err(code) => {
                self.ledger.is_stuck = true;
                self.ledger.edit(token, |entry| {
                    if !entry.is_restoring() {
                        entry.intent = Intent::Discard(None);
                    }
                });
                self.lose(token, &format!("the node at its path cannot be read: {}", code.text()));
            }
        }
    }

    pub(super) fn never_born(&mut self, token: Token) {
        self.expect_orphans();
        match self.ledger.entries.get(&token) {
            Some(entry) if entry.is_restoring() => self.ledger.advance(token, Stage::Restoring(Restoration::Missing)),
            _ => drop(self.strike(token)),
        }
    }
}
