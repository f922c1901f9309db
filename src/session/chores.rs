//! The work that brings the server in line with the ledger: finding nodes whose create went
//! unanswered, restoring nodes after an expiry, and removing those that nobody wants any more.
//!
//! [`Machine::attend`] looks at an entry and sends the one request that it needs next. A chore that
//! a disconnect cuts short leaves its entry as it was, and starts over on the next connection.

use super::ledger::{Role, Stage};
use super::{Answer, Failure, Machine, News, Outcome, Seen, Subscription, Token};
use crate::proto::{Code, CreateMode, EventType, Path, Reply, Request, Stat, WatchKind, Zxid};
use log::warn;

impl Machine {
    pub(super) fn attend_all_nodes(&mut self) {
        self.ledger.entries.keys().copied().collect::<Vec<_>>().into_iter().for_each(|token| self.attend(token));
    }

    pub(super) fn attend(&mut self, token: Token) {
        let can_send = self.is_serving() && !self.link.read_only;
        let Some(entry) = self.ledger.entries.get(&token).filter(|entry| !entry.busy) else { return };
        let path = entry.path.clone();
        match entry.stage {
            Stage::Missing | Stage::Displaced { .. } if entry.discarded => drop(self.strike(token)),
            _ if !can_send => {}
            Stage::InDoubt if entry.lacks_number() => self.take_census(),
            Stage::InDoubt => self.inspect(token, &path, Self::resolve_doubt),
            Stage::Missing => self.restore(token),
            Stage::Displaced { .. } if !self.is_subscribed(token) => self.inspect(token, &path, Self::judge_occupant),
            // Nobody else can have made a node with a unique name.
            Stage::Live { .. } if entry.discarded && matches!(entry.role, Role::Place | Role::Receipt) => {
                self.remove(token, &path)
            }
            Stage::Live { .. } if entry.discarded => self.inspect(token, &path, Self::remove_if_ours),
            // A session's own expiry deletes the node too. Only an answer to a write shows that it lives.
            Stage::Live { .. } if entry.reported_gone => {
                let request = Request::Multi(&[Request::Check { path: &path, version: -1 }]);
                self.chore(token, &request, move |machine, _| drop(machine.strike(token)));
            }
            Stage::Creating | Stage::Live { .. } | Stage::Displaced { .. } => {}
        }
    }

    /// Sends a request that recovery waits for. `then` gets a failure if it has to be sent again.
    pub(super) fn send_chore(
        &mut self,
        request: &Request,
        then: impl FnOnce(&mut Self, Result<Answer, Failure>) + Send + 'static,
    ) {
        self.ledger.chores_in_flight += 1;
        self.send(request, move |machine, outcome: Outcome| {
            // A fork empties the ledger before it fails the requests.
            machine.ledger.chores_in_flight = machine.ledger.chores_in_flight.saturating_sub(1);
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

    fn chore(&mut self, token: Token, request: &Request, then: impl FnOnce(&mut Self, Answer) + Send + 'static) {
        self.ledger.edit(token, |entry| entry.busy = true);
        self.send_chore(request, move |machine, result| {
            let Some(entry) = machine.ledger.entries.get_mut(&token) else { return };
            entry.busy = false;
            match result {
                Ok(answer) => {
                    then(machine, answer);
                    machine.attend(token);
                }
                Err(Failure::Lost) if entry.stage == Stage::Creating => entry.stage = Stage::InDoubt,
                Err(_) if entry.stage == Stage::Creating => entry.stage = Stage::Missing,
                Err(_) => {}
            }
        });
    }

    fn inspect(&mut self, token: Token, path: &str, then: fn(&mut Self, Token, Result<Stat, Code>)) {
        self.chore(token, &Request::Exists { path, watch: false }, move |machine, answer| {
            then(machine, token, answer.map(|reply| reply.stat().unwrap_or_default()));
        });
    }

    /// The node `token` has been created at `path`.
    pub(super) fn record_birth(&mut self, token: Token, path: Path, stat: Option<Stat>) {
        if let Some(earlier) = self.ledger.place(token, path.clone()) {
            self.supersede(earlier);
        }
        // The steps of a transaction share its zxid, which is the newest that this session has seen.
        let czxid = stat.map_or(self.link.last_zxid, |stat| stat.czxid);
        let Some(entry) = self.ledger.entries.get_mut(&token) else { return };
        entry.stage = Stage::Live { czxid };
        entry.restored = std::mem::take(&mut entry.restoring);
        if entry.discarded {
            return;
        }
        let (role, restored, listening) = (entry.role, entry.restored, entry.owner.standing().listening);
        if restored {
            warn!("restored the ephemeral node {path}");
        }
        if restored && listening {
            self.emit(token.owner.session_token(), News::Restored(path));
        }
        if role == Role::Place {
            self.start_lease(token);
        }
        self.follow(token, stat);
    }

    /// This session has created a node where the ledger had another, which therefore was gone.
    pub(super) fn supersede(&mut self, earlier: Token) {
        match self.ledger.entries.get(&earlier).is_some_and(|entry| entry.given_up || entry.role == Role::Presence) {
            true => drop(self.strike(earlier)),
            false => self.lose(earlier, "it was deleted, and created again by another call"),
        }
    }

    /// Watches the path of a node that would be restored: it must come back with the data that
    /// anybody set last, and not at all if anybody deleted it.
    pub(super) fn follow(&mut self, token: Token, stat: Option<Stat>) {
        let Some(entry) = self.ledger.entries.get(&token).filter(|entry| entry.role.is_restored()) else { return };
        let mut seen = Seen::of(WatchKind::Data, stat);
        if stat.is_none() {
            seen.advance(EventType::Created);
        }
        let subscription = Subscription::new(token, move |machine, event, _| machine.node_changed(token, event));
        self.subscribe_at_answer(&entry.path.clone(), WatchKind::Data, seen, subscription);
    }

    fn node_changed(&mut self, token: Token, event: EventType) {
        let Some(entry) = self.ledger.entries.get_mut(&token) else { return };
        match (entry.stage, event) {
            (Stage::Live { czxid }, EventType::Changed) => return self.copy_data(token, czxid),
            (Stage::Live { .. }, EventType::Deleted) => entry.reported_gone = true,
            (Stage::Displaced { .. }, EventType::Deleted) => entry.stage = Stage::Missing,
            _ => return,
        }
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
        self.chore(token, &Request::GetData { path: &path, watch: false }, move |machine, answer| match answer {
            Ok(Reply::Node(node)) if node.stat.version == 0 && node.data.as_deref() != sent.as_deref() => {
                machine.never_born(token)
            }
            Ok(reply) => machine.settle_doubt(token, Ok(reply.stat().unwrap_or_default())),
            Err(Code::NONODE) => machine.never_born(token),
            Err(_) => machine.settle_doubt(token, found),
        });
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
                self.ledger.edit(token, |entry| entry.discarded |= !entry.restoring);
                self.lose(token, &format!("the node at its path cannot be read: {}", code.text()));
            }
        }
    }

    pub(super) fn never_born(&mut self, token: Token) {
        self.expect_strays();
        match self.ledger.entries.get_mut(&token) {
            Some(entry) if entry.restoring => entry.stage = Stage::Missing,
            _ => drop(self.strike(token)),
        }
    }

    fn restore(&mut self, token: Token) {
        self.ledger.unnumber(token);
        let Some(entry) = self.ledger.entries.get_mut(&token) else { return };
        entry.stage = Stage::Creating;
        let (path, content, role) = (entry.path.clone(), entry.content.clone(), entry.role);
        let mode = CreateMode::Ephemeral { sequential: entry.prefix.is_some() };
        let request = Request::Create { path: &path, data: content.data.as_deref(), acl: &content.acl, mode };
        let wanted = path.clone();
        self.chore(token, &request, move |machine, answer| {
            let stage = match answer {
                Ok(Reply::Created(path, stat)) => return machine.record_birth(token, path, stat),
                Err(Code::NODEEXISTS) => Stage::Displaced { by_rival: false },
                // Its parent was a container that has been reaped, or the ensemble was wiped.
                Err(Code::NONODE) if role == Role::Presence => return machine.restore_parents(token, &wanted),
                Ok(_) => return machine.lose(token, "the server's answer to its create made no sense"),
                Err(code) => return machine.lose(token, &format!("it cannot be created again: {}", code.text())),
            };
            machine.ledger.edit(token, |entry| entry.stage = stage);
        });
    }

    fn restore_parents(&mut self, token: Token, path: &Path) {
        let Some(entry) = self.ledger.entries.get_mut(&token) else { return };
        entry.stage = Stage::Missing;
        let acl = entry.content.acl.clone();
        let mut parents = path.match_indices('/').skip(1).map(|(end, _)| &path[..end]).peekable();
        while let Some(path) = parents.next() {
            let request = Request::Create { path, data: Some(b""), acl: &acl, mode: CreateMode::Container };
            if parents.peek().is_some() {
                self.send(&request, |_, _| {});
                continue;
            }
            self.chore(token, &request, move |machine, answer| {
                if let Err(code) = answer
                    && code != Code::NODEEXISTS
                {
                    machine.lose(token, &format!("its parent cannot be created again: {}", code.text()));
                }
            });
        }
    }

    fn judge_occupant(&mut self, token: Token, found: Result<Stat, Code>) {
        let Some(entry) = self.ledger.entries.get_mut(&token) else { return };
        match found {
            // An earlier attempt to restore it was carried out late.
            Ok(stat) if stat.ephemeral_owner == self.link.session => {
                let path = entry.path.clone();
                self.record_birth(token, path, Some(stat));
            }
            Ok(stat) => {
                let by_rival = !self.link.former_sessions.contains(&stat.ephemeral_owner);
                if by_rival && entry.role != Role::Presence {
                    return self.lose(token, "another session has created it");
                }
                entry.stage = Stage::Displaced { by_rival };
                self.follow(token, Some(stat));
            }
            Err(Code::NONODE) => entry.stage = Stage::Missing,
            Err(code) => self.lose(token, &format!("the node at its path cannot be read: {}", code.text())),
        }
    }

    /// The protocol has no "delete if mine", so this is as close as a client can get.
    fn remove_if_ours(&mut self, token: Token, found: Result<Stat, Code>) {
        let Some(entry) = self.ledger.entries.get(&token) else { return };
        match found {
            Ok(stat) if entry.czxid() == Some(stat.czxid) => self.remove(token, &entry.path.clone()),
            found => self.finish_removal(token, found.err()),
        }
    }

    fn remove(&mut self, token: Token, path: &str) {
        self.chore(token, &Request::Delete { path, version: -1 }, move |machine, answer| {
            machine.finish_removal(token, answer.err());
        });
    }

    fn finish_removal(&mut self, token: Token, refusal: Option<Code>) {
        let Some(entry) = self.strike(token) else { return };
        match refusal {
            None | Some(Code::NONODE) => self.written.iter_mut().for_each(|written| written.push(entry.path.clone())),
            Some(code) => {
                warn!("cannot delete {} ({}); it goes when its session is closed", entry.path, code.text());
                self.ledger.is_stuck = true;
            }
        }
    }
}
