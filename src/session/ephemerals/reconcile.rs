//! Bringing the server and the ledger in line: what each entry needs next, creates that went
//! unanswered, and changes that others make.
//!
//! [`Ephemerals::attend`] looks at an entry and sends the one request that it needs next. A request that
//! a disconnect cuts short leaves its entry as it was, and starts over on the next connection.

use super::Ephemerals;
use super::entry::{Activity, Intent, Origin, Removal, Restoration, Role, Stage};
use crate::proto::{Code, EventType, Path, Reply, Request, Stat, WatchKind, Zxid};
use crate::session::{Answer, Failure, KnownState, Outcome, Subscription, Token};

impl Ephemerals<'_> {
    pub(in crate::session) fn attend_all(&mut self) {
        self.state.ledger.tokens().into_iter().for_each(|token| self.attend(token));
    }

    pub(super) fn attend(&mut self, token: Token) {
        let can_send = self.context.is_serving_writes();
        let Some(entry) = self.state.ledger.get(token).filter(|entry| entry.activity == Activity::Idle) else { return };
        let path = entry.path.clone();
        match entry.stage {
            _ if entry.is_discarded() && !entry.is_in_doubt() => self.attend_discarded(token, can_send),
            _ if !can_send => {}
            _ if entry.is_in_doubt() && entry.lacks_number() => self.scan_for_orphans(),
            _ if entry.is_in_doubt() => {
                self.inspect(token, &path, move |nodes, found| nodes.resolve_doubt(token, found))
            }
            Stage::Restoring(restoration) => self.attend_restoring(token, restoration),
            // A session's own expiry deletes the node too. Only an answer to a write shows that it lives.
            Stage::ReportedGone { .. } => {
                let request = Request::Multi(&[Request::Check { path: &path, version: -1 }]);
                self.reconcile_entry(token, &request, move |nodes, _| nodes.note_deletion(token));
            }
            Stage::Creating | Stage::InDoubt | Stage::Live { .. } | Stage::Lingering => {}
        }
    }

    /// Somebody else has deleted the node.
    fn note_deletion(&mut self, token: Token) {
        match self.state.ledger.get(token) {
            Some(entry) if entry.role == Role::Member && entry.is_kept() => {
                self.state.ledger.advance(token, Stage::Restoring(Restoration::Missing));
            }
            _ => drop(self.strike(token)),
        }
    }

    /// Sends a request that recovery waits for. `then` gets a failure if it has to be sent again.
    pub(super) fn send_reconciling(
        &mut self,
        request: &Request,
        then: impl FnOnce(&mut Ephemerals, Result<Answer, Failure>) + Send + 'static,
    ) {
        self.state.reconciling += 1;
        self.send(request, move |nodes, outcome: Outcome| {
            // A fork empties the ledger before it fails the requests.
            nodes.state.reconciling = nodes.state.reconciling.saturating_sub(1);
            let answer = match outcome {
                Ok(reply) => Ok(Ok(reply)),
                Err(Failure::Refused(Code::THROTTLEDOP)) => {
                    nodes.context.retry_later();
                    Err(Failure::Unsent)
                }
                Err(Failure::Refused(code)) => Ok(Err(code)),
                Err(failure) => Err(failure),
            };
            then(nodes, answer);
        });
    }

    /// The first request of a recovery. This server may be behind the last one. And one that lets a session resume
    /// just as it ends never answers again, which is better found out before a call's write is at stake.
    pub(in crate::session) fn sync_after_outage(&mut self) {
        if !self.context.is_on_first_connection() && self.context.is_serving_writes() {
            self.send_reconciling(&Request::Sync { path: "/" }, |_, _| {});
        }
    }

    /// [Sends such a request](Self::send_reconciling) for one entry, which is attended to again after the answer.
    pub(super) fn reconcile_entry(
        &mut self,
        token: Token,
        request: &Request,
        then: impl FnOnce(&mut Ephemerals, Answer) + Send + 'static,
    ) {
        self.state.ledger.edit(token, |entry| entry.activity = Activity::AwaitingAnswer);
        let is_delete = matches!(request, Request::Delete { .. });
        self.send_reconciling(request, move |nodes, result| {
            let Some(entry) = nodes.state.ledger.entries.get_mut(&token) else { return };
            entry.activity = Activity::Idle;
            match result {
                Ok(answer) => {
                    then(nodes, answer);
                    nodes.attend(token);
                }
                Err(Failure::Lost) if is_delete => entry.intent.report(Ok(Removal::Unknown)),
                Err(failure) if entry.stage == Stage::Restoring(Restoration::Creating) => {
                    let next = if failure == Failure::Lost { Restoration::InDoubt } else { Restoration::Missing };
                    nodes.state.ledger.advance(token, Stage::Restoring(next));
                }
                Err(_) => {}
            }
        });
    }

    pub(super) fn inspect(
        &mut self,
        token: Token,
        path: &str,
        then: impl FnOnce(&mut Ephemerals, Result<Stat, Code>) + Send + 'static,
    ) {
        self.reconcile_entry(token, &Request::Exists { path, watch: false }, move |nodes, answer| {
            then(nodes, answer.map(|reply| reply.stat().unwrap_or_default()));
        });
    }

    /// The transaction that created a node. The steps of one share its zxid, which is the newest that this session has seen.
    pub(super) fn czxid_of(&self, stat: Option<Stat>) -> Zxid {
        stat.map_or(self.context.last_zxid(), |stat| stat.czxid)
    }

    /// The node `token` has been created at `path`.
    pub(super) fn record_birth(&mut self, token: Token, path: Path, stat: Option<Stat>) {
        let czxid = self.czxid_of(stat);
        self.state.ledger.parents.note_own_child(&path, czxid);
        if let Some(earlier) = self.state.ledger.place(token, path.clone()) {
            self.supersede(earlier);
        }
        let Some(entry) = self.state.ledger.get(token) else { return };
        let role = entry.role;
        if entry.awaits_verdict() {
            self.state.ledger.advance(token, Stage::Restoring(Restoration::Unproven { czxid }));
        } else if entry.is_restoring() && entry.is_kept() {
            self.finish_restoring(token, czxid);
        } else {
            self.state.ledger.advance(token, Stage::Live { czxid, origin: Origin::Created });
        }
        match role {
            _ if self.state.ledger.node_path(token).is_none() => {}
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
        let Some(entry) = self.state.ledger.get(token) else { return };
        let mut known = KnownState::of(WatchKind::Data, stat);
        if stat.is_none() {
            known.advance(EventType::Created);
        }
        let path = entry.path.clone();
        self.watches().subscribe_at_answer(&path, WatchKind::Data, known, Subscription::follower(token));
    }

    pub(super) fn note_change(&mut self, token: Token, event: EventType) {
        let Some(entry) = self.state.ledger.get(token) else { return };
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
        self.state.ledger.advance(token, next);
        self.watches().unsubscribe(token);
        self.attend(token);
    }

    fn copy_data(&mut self, token: Token, czxid: Zxid) {
        let Some(path) = self.state.ledger.node_path(token).cloned() else { return };
        self.send(&Request::GetData { path: &path, watch: false }, move |nodes, outcome| {
            if let (Ok(Reply::Node(node)), Some(entry)) = (outcome, nodes.state.ledger.entries.get_mut(&token))
                && node.stat.czxid == czxid
            {
                entry.content.data = node.data.map(|data| data.to_vec());
            }
        });
    }

    /// Another create of this session, given up or in doubt too, may have made the node. Only the data tells.
    fn resolve_doubt(&mut self, token: Token, found: Result<Stat, Code>) {
        let Some(entry) = self.state.ledger.get(token) else { return };
        let is_ambiguous = |stat: Stat| stat.ephemeral_owner == self.context.session_id() && !entry.role.is_internal();
        if !found.is_ok_and(is_ambiguous) {
            return self.settle_doubt(token, found);
        }
        let (path, sent) = (entry.path.clone(), entry.content.data.clone());
        self.reconcile_entry(
            token,
            &Request::GetData { path: &path, watch: false },
            move |nodes, answer| match answer {
                Ok(Reply::Node(node)) if node.stat.version == 0 && node.data.as_deref() != sent.as_deref() => {
                    nodes.never_born(token)
                }
                Ok(reply) => nodes.settle_doubt(token, Ok(reply.stat().unwrap_or_default())),
                Err(Code::NONODE) => nodes.never_born(token),
                Err(_) => nodes.settle_doubt(token, found),
            },
        );
    }

    fn settle_doubt(&mut self, token: Token, found: Result<Stat, Code>) {
        let Some(path) = self.state.ledger.get(token).map(|entry| entry.path.clone()) else { return };
        let known = self.state.ledger.at(&path).and_then(|(_, entry)| entry.czxid());
        match found {
            Ok(stat) if stat.ephemeral_owner == self.context.session_id() && known != Some(stat.czxid) => {
                self.record_birth(token, path, Some(stat));
            }
            Ok(_) | Err(Code::NONODE) => self.never_born(token),
            // Its ACL hides it, so it may be there with nobody to remove it.
            Err(code) => {
                self.state.is_stuck = true;
                self.state.ledger.edit(token, |entry| {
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
        match self.state.ledger.get(token) {
            Some(entry) if entry.is_restoring() => {
                self.state.ledger.advance(token, Stage::Restoring(Restoration::Missing))
            }
            _ => drop(self.strike(token)),
        }
    }
}
