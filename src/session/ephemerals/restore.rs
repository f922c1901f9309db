//! Bringing a node back on a new session.

use super::Ephemerals;
use super::entry::{Occupant, Origin, Restoration, Role, Stage};
use super::parents::parent_of;
use crate::proto::{Code, CreateMode, Path, Reply, Request, Stat, Zxid};
use crate::session::{EventKind, Token};
use log::warn;

impl Ephemerals<'_> {
    pub(super) fn attend_restoring(&mut self, token: Token, restoration: Restoration) {
        let Some(entry) = self.state.ledger.get(token) else { return };
        let path = entry.path.clone();
        match restoration {
            Restoration::Missing | Restoration::Unproven { .. } if entry.role == Role::Plain => {
                self.seek_proof(parent_of(&path));
            }
            Restoration::Missing | Restoration::Cleared => self.create_again(token),
            Restoration::Displaced(_) if !self.watches.is_subscribed(token) => {
                self.inspect(token, &path, move |nodes, found| nodes.judge_occupant(token, found))
            }
            _ => {}
        }
    }

    fn create_again(&mut self, token: Token) {
        self.state.ledger.unnumber(token);
        self.state.ledger.advance(token, Stage::Restoring(Restoration::Creating));
        let Some(entry) = self.state.ledger.get(token) else { return };
        let (path, content, role) = (entry.path.clone(), entry.content.clone(), entry.role);
        let mode = CreateMode::Ephemeral { sequential: entry.prefix.is_some() };
        let request = Request::Create { path: &path, data: content.data.as_deref(), acl: &content.acl, mode };
        let wanted = path.clone();
        self.reconcile_entry(token, &request, move |nodes, answer| match answer {
            Ok(Reply::Created(path, stat)) => nodes.record_birth(token, path, stat),
            // Whose node that is, the next step finds out.
            Err(Code::NODEEXISTS) => {
                nodes.state.ledger.advance(token, Stage::Restoring(Restoration::Displaced(Occupant::FormerSession)));
            }
            // Its parent was a container that has been reaped, or the ensemble was wiped.
            Err(Code::NONODE) if role != Role::Plain => nodes.restore_parents(token, &wanted),
            Ok(_) => nodes.lose(token, "the server's answer to its create made no sense"),
            Err(code) => nodes.lose(token, &format!("it cannot be created again: {}", code.text())),
        });
    }

    fn restore_parents(&mut self, token: Token, path: &Path) {
        self.state.ledger.advance(token, Stage::Restoring(Restoration::Missing));
        let Some(acl) = self.state.ledger.get(token).map(|entry| entry.content.acl.clone()) else { return };
        let mut parents = path.match_indices('/').skip(1).map(|(end, _)| &path[..end]).peekable();
        while let Some(path) = parents.next() {
            let request = Request::Create { path, data: Some(b""), acl: &acl, mode: CreateMode::Container };
            if parents.peek().is_some() {
                self.context.send_and_forget(&request);
                continue;
            }
            self.reconcile_entry(token, &request, move |nodes, answer| {
                if let Err(code) = answer
                    && code != Code::NODEEXISTS
                {
                    nodes.lose(token, &format!("its parent cannot be created again: {}", code.text()));
                }
            });
        }
    }

    fn judge_occupant(&mut self, token: Token, found: Result<Stat, Code>) {
        let Some(entry) = self.state.ledger.get(token) else { return };
        match found {
            // An earlier attempt to restore it was carried out late.
            Ok(stat) if stat.ephemeral_owner == self.context.session_id() => {
                self.record_birth(token, entry.path.clone(), Some(stat));
            }
            Ok(stat) => {
                let is_former = self.context.is_former_session(stat.ephemeral_owner);
                if !is_former && entry.role == Role::Plain {
                    return self.lose(token, TAKEN);
                }
                let occupant = if is_former { Occupant::FormerSession } else { Occupant::Rival };
                self.state.ledger.advance(token, Stage::Restoring(Restoration::Displaced(occupant)));
                self.follow(token, Some(stat));
            }
            Err(Code::NONODE) => self.state.ledger.advance(token, Stage::Restoring(Restoration::Missing)),
            Err(code) => self.lose(token, &format!("the node at its path cannot be read: {}", code.text())),
        }
    }

    /// The node is back, and calls may see it.
    pub(super) fn finish_restoring(&mut self, token: Token, czxid: Zxid) {
        self.state.ledger.advance(token, Stage::Live { czxid, origin: Origin::Restored });
        let Some(entry) = self.state.ledger.get(token) else { return };
        let (path, listening) = (entry.path.clone(), entry.owner.standing().is_listening());
        warn!("restored the ephemeral node {path}");
        self.context.note_written([&path]);
        // Watch callbacks that were held back for the verdict go on with this event.
        if listening || self.state.ledger.entries[&token].role == Role::Plain {
            self.context.emit(token.owner.session_token(), EventKind::Restored(path));
        }
        self.announce_to(token.owner);
    }
}

pub(super) const TAKEN: &str = "another session has created it";
