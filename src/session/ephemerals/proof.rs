//! The proof that nobody else has had the path of a plain node while we were away.
//!
//! A parent counts every child that is created. If each one since our count is this client's own, or
//! is still there under another name, none was a rival's at our path. The proof is sought before
//! the node is created again, so that no rival meets a node that must go, and again afterwards.

use super::Ephemerals;
use super::entry::{Restoration, Role, Stage};
use super::parents::ChildCount;
use super::restore::TAKEN;
use crate::proto::{Code, Path, Reply, Request, Stat, Zxid};
use crate::session::{Answer, Token};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;

/// So many children are read at once. The search ends as soon as every create is accounted for.
const WINDOW: usize = 512;

const CAME_AND_WENT: &str = "a node came and went under its parent meanwhile, so another session may have had the path; \
     a node that is no lock always comes back if it is made with PRESENCE";

/// A search for the proof, for all the nodes under one parent.
struct Search {
    parent: Path,
    /// The nodes that it can move on, as they were when it began.
    subjects: Vec<(Token, Stage)>,
    /// The children that others have created since our count.
    newcomers: BTreeSet<(Zxid, Path)>,
}

impl Ephemerals<'_> {
    pub(super) fn seek_proof(&mut self, path: Path) {
        let Some(parent) = self.state.ledger.parents.get_mut(&path).filter(|parent| !parent.is_seeking_proof) else {
            return;
        };
        parent.is_seeking_proof = true;
        let subjects = self.state.ledger.absent_under(&path).map(|(token, entry)| (token, entry.stage)).collect();
        let line: Vec<_> = std::iter::successors(Some(path.clone()), Path::parent).collect();
        let requests: Vec<_> = line.iter().map(|path| Request::Exists { path, watch: false }).collect();
        let search = Search { parent: path, subjects, newcomers: BTreeSet::new() };
        self.read_for(search, &requests, |nodes, search, answers| {
            let stats: Vec<_> = answers.into_iter().map(stat_of).collect();
            match nodes.check_history(&search.parent, stats[0], &stats[1..]) {
                Ok(stat) => nodes.account(search, stat, None),
                Err(why) => nodes.fail_proof(&search, &why),
            }
        });
    }

    /// Makes sure that the parent's count goes on from ours.
    fn check_history(
        &mut self,
        path: &Path,
        found: Result<Stat, Code>,
        ancestors: &[Result<Stat, Code>],
    ) -> Result<Stat, String> {
        let stat = found.map_err(unreadable)?;
        let (now, parent) = (ChildCount::of(&stat, self.context.last_zxid()), self.state.ledger.parents.get_mut(path));
        let Some((since, parent)) = parent.and_then(|parent| Some((parent.count?, parent))) else {
            return Err("its parent could not be read before the expiry, so nothing shows who has had the path".into());
        };
        let was_wiped = now.seen_at < since.seen_at
            || if now.birth == since.birth { now.creates_since(since).is_none() } else { stat.czxid <= since.seen_at };
        // Servers that came back empty have had no other parent if nothing above it was ever deleted.
        // The root has one child that it does not count.
        let is_pristine = |stat: &Result<Stat, Code>| {
            stat.is_ok_and(|stat| stat.cversion <= stat.num_children - if stat.czxid == Zxid(0) { 2 } else { 0 })
        };
        if was_wiped && ancestors.iter().all(is_pristine) {
            parent.own_children.clear();
            (parent.count, parent.last_complete) = (Some(now.at_birth()), Some(now.at_birth()));
        } else if was_wiped || now.birth != since.birth {
            return Err(REPLACED.into());
        }
        Ok(stat)
    }

    /// Reads children until each create up to `stat` is accounted for. `unread` is none before they are listed.
    fn account(&mut self, search: Search, stat: Stat, unread: Option<Vec<Path>>) {
        let Some(parent) = self.state.ledger.parents.get(&search.parent) else { return };
        let now = ChildCount::of(&stat, self.context.last_zxid());
        let since = parent.count.filter(|since| since.birth == now.birth);
        let Some((since, creates)) = since.and_then(|since| Some((since, now.creates_since(since)?))) else {
            return self.fail_proof(&search, REPLACED);
        };
        let is_new = move |czxid: Zxid| since.pzxid < czxid && czxid <= now.pzxid;
        let accounted = parent.own_children.union(&search.newcomers).filter(|(czxid, _)| is_new(*czxid)).count();
        match unread {
            _ if accounted >= creates => self.pass_proof(&search, &stat),
            None => {
                let path = search.parent.clone();
                let request = Request::GetChildren2 { path: &path, watch: false };
                self.read_for(search, &[request], |nodes, search, mut answers| match answers.remove(0) {
                    Ok(Reply::Names(names, Some(stat))) => {
                        let children = names.iter().map(|name| search.parent.child(name)).collect();
                        nodes.account(search, stat, Some(children));
                    }
                    answer => nodes.fail_proof(&search, &unreadable(answer.err().unwrap_or(Code::MARSHALLINGERROR))),
                });
            }
            Some(unread) if accounted + unread.len() < creates => self.fail_proof(&search, CAME_AND_WENT),
            Some(mut unread) => {
                let window = unread.split_off(unread.len().saturating_sub(WINDOW));
                let paths = window.clone();
                let requests: Vec<_> = paths.iter().map(|path| Request::Exists { path, watch: false }).collect();
                self.read_for(search, &requests, move |nodes, mut search, answers| {
                    for (path, child) in window.into_iter().zip(answers) {
                        if let Some(child) = stat_of(child).ok().filter(|child| is_new(child.czxid)) {
                            nodes.meet_newcomer(&path, &child);
                            search.newcomers.insert((child.czxid, path));
                        }
                    }
                    nodes.account(search, stat, Some(unread));
                });
            }
        }
    }

    /// A child that is newer than our count is a rival if it has the path of one of our nodes.
    fn meet_newcomer(&mut self, path: &Path, stat: &Stat) {
        let owner = stat.ephemeral_owner;
        if let Some((token, entry)) = self.state.ledger.at(path)
            && entry.role == Role::Plain
            && matches!(entry.stage, Stage::Restoring(_) | Stage::ReportedGone { .. })
            && owner != self.context.session_id()
            && !self.context.is_former_session(owner)
        {
            self.abandon(token, TAKEN);
        }
    }

    fn pass_proof(&mut self, search: &Search, stat: &Stat) {
        let count = ChildCount::of(stat, self.context.last_zxid());
        self.state.ledger.parents.get_mut(&search.parent).into_iter().for_each(|parent| parent.restart_from(count));
        for &(token, stage) in &search.subjects {
            match stage {
                _ if self.state.ledger.get(token).is_none_or(|entry| entry.stage != stage || !entry.is_kept()) => {}
                Stage::Restoring(Restoration::Missing) => {
                    self.state.ledger.advance(token, Stage::Restoring(Restoration::Cleared));
                }
                Stage::Restoring(Restoration::Unproven { czxid }) => {
                    self.doubt_rank(token, count);
                    self.finish_restoring(token, czxid);
                }
                _ => {}
            }
        }
        self.end_search(search);
        let rest: Vec<_> = self.state.ledger.absent_under(&search.parent).map(|(token, _)| token).collect();
        if let Some(parent) = self.state.ledger.parents.get_mut(&search.parent).filter(|_| rest.is_empty()) {
            parent.last_complete = Some(count);
        }
        rest.into_iter().for_each(|token| self.attend(token));
    }

    fn fail_proof(&mut self, search: &Search, why: &str) {
        self.end_search(search);
        let nodes = self.state.ledger.absent_under(&search.parent).filter(|(_, entry)| entry.awaits_verdict());
        nodes.map(|(token, _)| token).collect::<Vec<_>>().into_iter().for_each(|token| self.abandon(token, why));
    }

    fn end_search(&mut self, search: &Search) {
        self.state
            .ledger
            .parents
            .get_mut(&search.parent)
            .into_iter()
            .for_each(|parent| parent.is_seeking_proof = false);
    }

    /// Sends reads together, and goes on with their answers. Without all of them the search starts over later.
    fn read_for(
        &mut self,
        search: Search,
        requests: &[Request],
        then: impl FnOnce(&mut Ephemerals, Search, Vec<Answer>) + Send + 'static,
    ) {
        let Some((last, others)) = requests.split_last() else { return };
        let (answers, count) = (Arc::new(Mutex::new(Vec::new())), requests.len());
        for request in others {
            let answers = answers.clone();
            self.send_reconciling(request, move |_, answer| answers.lock().extend(answer));
        }
        self.send_reconciling(last, move |nodes, answer| {
            let mut answers = std::mem::take(&mut *answers.lock());
            answers.extend(answer);
            if answers.len() == count { then(nodes, search, answers) } else { nodes.end_search(&search) }
        });
    }
}

const REPLACED: &str = "its parent has been made anew, so nothing shows who has had the path";

fn stat_of(answer: Answer) -> Result<Stat, Code> {
    answer.and_then(|reply| reply.stat().ok_or(Code::MARSHALLINGERROR))
}

fn unreadable(code: Code) -> String {
    match code {
        Code::NONODE => "its parent is gone".into(),
        _ => format!("its parent cannot be read ({}), so nothing shows who has had the path", code.text()),
    }
}
