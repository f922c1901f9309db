//! Taking the server's answers into a mirror's tree.

use super::jobs::{Batch, Job, Purpose};
use super::tree::{Currency, Tree};
use crate::proto::{Code, EventType, Names, Node, Path, Reply, Stat, WatchKind, Zxid};
use crate::session::{Answer, KnownState};
use log::warn;
use std::sync::Arc;

/// An audit asks only for the stat of a node with more data than this.
const SMALL_DATA: usize = 1024;

impl Tree {
    /// Takes in the answers to a batch, which the server gave after the transaction `now`. New nodes are added only
    /// while the size is below `room`.
    pub(super) fn absorb(&mut self, batch: Batch, answers: impl IntoIterator<Item = Answer>, room: usize, now: Zxid) {
        for (job, answer) in batch.jobs.into_iter().zip(answers) {
            match (&job, answer) {
                (Job::Read(path), Ok(Reply::Node(node))) => self.take_node(path, &node, batch.purpose),
                (Job::Read(path), Err(Code::NONODE)) => self.take_absence(path),
                (Job::Read(path), _) => drop(self.edit(path, |entry| {
                    (entry.currency, entry.data) = (Currency::Current, None);
                    entry.set_children(None);
                })),
                (Job::List(path, _), Ok(Reply::Names(names, _))) => self.take_listing(path, &names, room),
                (Job::List(path, count), answer) => self.take_refused_listing(path, *count, answer),
                (Job::Stat(path), answer) => self.take_stat(path, answer.ok().and_then(|reply| reply.stat())),
                (Job::CountDescendants(_), Ok(Reply::Count(count))) => self.take_count(Some(count), now),
                (Job::CountDescendants(_), _) => self.take_count(None, now),
            }
            if let Job::Read(path) | Job::Stat(path) = &job
                && let Some(entry) = self.entries.get_mut(path)
            {
                entry.verified = now;
            }
        }
    }

    /// Reports what leads to `actual`, and returns whether it is a node that was not known.
    pub(super) fn catch_up(&mut self, path: &Path, actual: KnownState) -> bool {
        let events = self.entries.get_mut(path).map(|entry| entry.known.catch_up(WatchKind::Data, actual));
        let mut is_new = false;
        for event in events.into_iter().flatten() {
            is_new |= event == EventType::Created;
            self.changes.extend(self.is_loaded.then(|| (event, path.clone())));
        }
        is_new
    }

    pub(super) fn take_absence(&mut self, path: &Path) {
        self.lose_descendants(path);
        self.catch_up(path, KnownState::Absent);
        self.bury(path);
    }

    /// A node has gone, so whatever is still known below it went while it was hidden.
    pub(super) fn lose_descendants(&mut self, path: &Path) {
        let children = |parent: &Path| -> Vec<_> {
            let names = self.entries.get(parent).and_then(|entry| entry.children.as_ref());
            names.into_iter().flatten().map(|name| parent.child(name)).collect()
        };
        let (mut lost, mut visited) = (children(path), 0);
        while let Some(parent) = lost.get(visited) {
            lost.extend(children(parent));
            visited += 1;
        }
        for path in lost.iter().rev() {
            self.catch_up(path, KnownState::Absent);
            self.bury(path);
        }
    }

    fn take_stat(&mut self, path: &Path, stat: Option<Stat>) {
        let Some(entry) = self.entries.get(path) else { return };
        let is_known =
            |stat| (entry.known, entry.cversion) == (KnownState::of(WatchKind::Data, Some(stat)), stat.cversion);
        if entry.data.is_none() || !stat.is_some_and(is_known) {
            self.jobs.push(Purpose::Urgent, Job::Read(path.clone()));
        }
    }

    fn take_node(&mut self, path: &Path, node: &Node, purpose: Purpose) {
        let count = usize::try_from(node.stat.num_children).unwrap_or(0);
        if count == 0 {
            self.lose_descendants(path);
        }
        let is_new = self.catch_up(path, KnownState::of(WatchKind::Data, Some(node.stat)));
        self.relate(path, true);
        // A list that was over the limit gets another try when a tenth of it has gone.
        self.unlistable.retain(|other, too_many| other != path || count * 10 > *too_many * 9);
        let (may_list, is_partial) = (count > 0 && !self.unlistable.contains_key(path), self.is_partial);
        let data = node.data.as_deref().filter(|_| self.keeps_data).map(Arc::from);
        let must_list = self.edit(path, |entry| {
            (entry.currency, entry.data) = (Currency::Current, Some(data));
            entry.is_large = node.data.as_ref().is_some_and(|data| data.len() > SMALL_DATA);
            let has_missed_a_child = std::mem::replace(&mut entry.cversion, node.stat.cversion) != node.stat.cversion;
            let is_outdated = if entry.children.is_some() { is_new || has_missed_a_child } else { !is_partial };
            if count == 0 {
                entry.set_children(Some(&Names::default()));
            }
            let must_list = may_list && (purpose == Purpose::Walk || (is_outdated && !entry.listing));
            entry.listing |= must_list;
            must_list
        });
        if must_list == Some(true) {
            self.jobs.push(Purpose::Walk, Job::List(path.clone(), count));
        }
    }

    fn take_listing(&mut self, path: &Path, names: &Names, room: usize) {
        let gone = self.edit(path, |entry| {
            let before = entry.children.take().unwrap_or_default();
            entry.listing = false;
            entry.set_children(Some(names));
            entry
                .children
                .iter()
                .flat_map(|now| before.difference(now))
                .map(|name| path.child(name))
                .collect::<Vec<_>>()
        });
        gone.iter().flatten().for_each(|child| self.take_absence(child));
        for name in names.iter() {
            self.is_partial |= self.size > room;
            if self.is_partial {
                return;
            }
            self.discover(&path.child(name));
        }
    }

    fn take_refused_listing(&mut self, path: &Path, count: usize, answer: Answer) {
        if answer == Err(Code::REPLY_TOO_LARGE) {
            warn!("cannot follow the children of {path}: their names are over the limit of 64 MiB for a reply");
            self.unlistable.insert(path.clone(), count);
        }
        self.edit(path, |entry| {
            entry.listing = false;
            entry.set_children(None);
        });
    }
}
