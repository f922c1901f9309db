//! Comparing the server's list of this session's nodes with the ledger.
//!
//! That finds the numbers of sequential nodes whose create went unanswered, and it finds strays. A
//! create that was stuck behind a follower's stalled link can be carried out long after another
//! server said that it never happened: a hello that waited behind it hands the session back to that
//! follower. No client can know how long a link may stall, so after such a verdict the census is
//! repeated for as long as the session lives, at ever longer intervals.

use super::ledger::{Content, Entry, Stage};
use super::{Machine, Owner, Role, Time};
use crate::proto::{Names, Path, Reply, Request};
use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Default)]
pub(super) struct Census {
    in_flight: bool,
    /// When the next is due, and the interval before it. None while no stray can appear.
    next: Option<(Time, Duration)>,
}

impl Machine {
    pub(super) fn expect_strays(&mut self) {
        let interval = self.link.timeout / 6;
        self.ledger.census.next = Some((self.now + interval, interval));
    }

    /// A late create moves the session, which ends in a reconnect as soon as anything is written.
    pub(super) fn resume_census(&mut self) {
        if self.ledger.census.next.is_some() {
            self.expect_strays();
            self.take_census();
        }
    }

    pub(super) fn census_due_at(&self) -> Option<Time> {
        self.ledger.census.next.filter(|_| self.is_ready() && !self.link.read_only).map(|(at, _)| at)
    }

    pub(super) fn take_census_if_due(&mut self) {
        if self.census_due_at().is_some_and(|at| at <= self.now) {
            let interval = self.ledger.census.next.map_or(Duration::ZERO, |(_, interval)| interval);
            self.ledger.census.next = Some((self.now + interval, interval.saturating_add(interval / 2)));
            self.take_census();
        }
    }

    pub(super) fn take_census(&mut self) {
        if std::mem::replace(&mut self.ledger.census.in_flight, true) {
            return;
        }
        self.send_chore(&Request::GetEphemerals { prefix: "/" }, |machine, result| {
            machine.ledger.census.in_flight = false;
            match result {
                Ok(Ok(Reply::Names(paths, _))) => machine.reconcile(&paths),
                Ok(_) => machine.retry_later(),
                Err(_) => {}
            }
        });
    }

    fn reconcile(&mut self, paths: &Names) {
        let mut unclaimed: BTreeSet<_> = paths.iter().map(Path::trusted).collect();
        let mut seekers = Vec::new();
        for (token, entry) in &self.ledger.entries {
            match entry.stage {
                Stage::InDoubt if entry.lacks_number() => seekers.push((*token, entry.path.clone())),
                _ => drop(unclaimed.remove(&entry.path)),
            }
        }
        // One owner's creates run in the order of their tokens. A wrong guess shows when the node is read.
        for (token, prefix) in seekers {
            let mut candidates = unclaimed.range(prefix.clone()..).take_while(|path| path.starts_with(&*prefix));
            match candidates.find(|path| path.sequence_after(&prefix).is_some()).cloned() {
                Some(path) => {
                    unclaimed.remove(&path);
                    self.ledger.edit(token, |entry| entry.path = path);
                }
                None => self.never_born(token),
            }
            self.attend(token);
        }
        for path in unclaimed {
            let nobody = Owner::new();
            let (token, stray) =
                (nobody.new_token(), Entry::new(&nobody, &path, false, Role::Marker, Content::default()));
            self.ledger.insert(token, Entry { stage: Stage::InDoubt, discarded: true, ..stray });
            self.attend(token);
        }
    }
}
