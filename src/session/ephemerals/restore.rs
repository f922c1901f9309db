//! Bringing a node back on a new session.

use super::entry::{Occupant, Origin, Restoration, Role, Stage};
use super::parents::parent_of;
use crate::proto::{Code, CreateMode, Path, Reply, Request, Stat, Zxid};
use crate::session::{EventKind, Machine, Token};
use log::warn;

impl Machine {
    pub(super) fn attend_restoring(&mut self, token: Token, restoration: Restoration) {
        let Some(entry) = self.ledger.entries.get(&token) else { return };
        let path = entry.path.clone();
        match restoration {
            Restoration::Missing | Restoration::Unproven { .. } if entry.role == Role::Plain => {
                self.seek_proof(parent_of(&path));
            }
            Restoration::Missing | Restoration::Cleared => self.create_again(token),
            Restoration::Displaced(_) if !self.is_subscribed(token) => self.inspect(token, &path, Self::judge_occupant),
            _ => {}
        }
    }

    fn create_again(&mut self, token: Token) {
        self.ledger.unnumber(token);
        self.ledger.advance(token, Stage::Restoring(Restoration::Creating));
        let Some(entry) = self.ledger.entries.get(&token) else { return };
        let (path, content, role) = (entry.path.clone(), entry.content.clone(), entry.role);
        let mode = CreateMode::Ephemeral { sequential: entry.prefix.is_some() };
        let request = Request::Create { path: &path, data: content.data.as_deref(), acl: &content.acl, mode };
        let wanted = path.clone();
        self.reconcile_entry(token, &request, move |machine, answer| match answer {
            Ok(Reply::Created(path, stat)) => machine.record_birth(token, path, stat),
            // Whose node that is, the next step finds out.
            Err(Code::NODEEXISTS) => {
                machine.ledger.advance(token, Stage::Restoring(Restoration::Displaced(Occupant::FormerSession)));
            }
            // Its parent was a container that has been reaped, or the ensemble was wiped.
            Err(Code::NONODE) if role != Role::Plain => machine.restore_parents(token, &wanted),
            Ok(_) => machine.lose(token, "the server's answer to its create made no sense"),
            Err(code) => machine.lose(token, &format!("it cannot be created again: {}", code.text())),
        });
    }

    fn restore_parents(&mut self, token: Token, path: &Path) {
        self.ledger.advance(token, Stage::Restoring(Restoration::Missing));
        let Some(acl) = self.ledger.entries.get(&token).map(|entry| entry.content.acl.clone()) else { return };
        let mut parents = path.match_indices('/').skip(1).map(|(end, _)| &path[..end]).peekable();
        while let Some(path) = parents.next() {
            let request = Request::Create { path, data: Some(b""), acl: &acl, mode: CreateMode::Container };
            if parents.peek().is_some() {
                self.send(&request, |_, _| {});
                continue;
            }
            self.reconcile_entry(token, &request, move |machine, answer| {
                if let Err(code) = answer
                    && code != Code::NODEEXISTS
                {
                    machine.lose(token, &format!("its parent cannot be created again: {}", code.text()));
                }
            });
        }
    }

    fn judge_occupant(&mut self, token: Token, found: Result<Stat, Code>) {
        let Some(entry) = self.ledger.entries.get(&token) else { return };
        match found {
            // An earlier attempt to restore it was carried out late.
            Ok(stat) if stat.ephemeral_owner == self.link.session => {
                self.record_birth(token, entry.path.clone(), Some(stat));
            }
            Ok(stat) => {
                let is_former = self.link.former_sessions.contains(&stat.ephemeral_owner);
                if !is_former && entry.role == Role::Plain {
                    return self.lose(token, TAKEN);
                }
                let occupant = if is_former { Occupant::FormerSession } else { Occupant::Rival };
                self.ledger.advance(token, Stage::Restoring(Restoration::Displaced(occupant)));
                self.follow(token, Some(stat));
            }
            Err(Code::NONODE) => self.ledger.advance(token, Stage::Restoring(Restoration::Missing)),
            Err(code) => self.lose(token, &format!("the node at its path cannot be read: {}", code.text())),
        }
    }

    /// The node is back, and calls may see it.
    pub(super) fn finish_restoring(&mut self, token: Token, czxid: Zxid) {
        self.ledger.advance(token, Stage::Live { czxid, origin: Origin::Restored });
        let Some(entry) = self.ledger.entries.get(&token) else { return };
        let (path, listening) = (entry.path.clone(), entry.owner.standing().listening);
        warn!("restored the ephemeral node {path}");
        self.note_written([&path]);
        // Watch callbacks that were held back for the verdict go on with this event.
        if listening || self.ledger.entries[&token].role == Role::Plain {
            self.emit(token.owner.session_token(), EventKind::Restored(path));
        }
        self.announce_to(token.owner);
    }

    /// Whether `path` is that of a presence which waits for another session's node to go.
    pub(in crate::session) fn is_displaced_by_rival(&self, path: &Path) -> bool {
        let displaced = Stage::Restoring(Restoration::Displaced(Occupant::Rival));
        self.ledger.at(path).is_some_and(|(_, entry)| entry.stage == displaced)
    }
}

pub(super) const TAKEN: &str = "another session has created it";
