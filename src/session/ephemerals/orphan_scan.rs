//! Comparing the server's list of this session's nodes with the ledger.
//!
//! That finds the numbers of sequential nodes whose create went unanswered, and it finds orphans. A
//! create that was stuck behind a follower's stalled link can be carried out long after another
//! server said that it never happened: a hello that waited behind it hands the session back to that
//! follower. No client can know how long a link may stall, so after such a verdict the scan is
//! repeated for as long as the session lives, at ever longer intervals.

use super::Ephemerals;
use super::entry::Stage;
use crate::proto::{Names, Path, Reply, Request};
use std::collections::BTreeSet;

impl Ephemerals<'_> {
    pub(super) fn expect_orphans(&mut self) {
        let interval = self.context.timeout() / 6;
        self.state.orphan_scan.next = Some((self.context.now() + interval, interval));
    }

    /// A late create moves the session, which ends in a reconnect as soon as anything is written.
    pub(super) fn resume_orphan_scan(&mut self) {
        if self.state.orphan_scan.next.is_some() {
            self.expect_orphans();
            self.scan_for_orphans();
        }
    }

    pub(super) fn scan_for_orphans_if_due(&mut self) {
        if let Some((_, interval)) = self.state.orphan_scan.next.filter(|(at, _)| *at <= self.context.now()) {
            self.state.orphan_scan.next = Some((self.context.now() + interval, interval.saturating_add(interval / 2)));
            self.scan_for_orphans();
        }
    }

    pub(super) fn scan_for_orphans(&mut self) {
        if std::mem::replace(&mut self.state.orphan_scan.in_flight, true) {
            return;
        }
        self.send_reconciling(&Request::GetEphemerals { prefix: "/" }, |nodes, result| {
            nodes.state.orphan_scan.in_flight = false;
            match result {
                Ok(Ok(Reply::Names(paths, _))) => nodes.reconcile(&paths),
                Ok(_) => nodes.context.retry_later(),
                Err(_) => {}
            }
        });
    }

    fn reconcile(&mut self, paths: &Names) {
        let mut unclaimed: BTreeSet<_> = paths.iter().map(Path::trusted).collect();
        let mut seekers = Vec::new();
        for (token, entry) in self.state.ledger.entries.iter() {
            match entry.stage {
                _ if entry.is_in_doubt() && entry.lacks_number() => seekers.push((*token, entry.path.clone())),
                // It waits for an expired session's node, so one of this session at its path is an orphan.
                Stage::Lingering => {}
                _ => drop(unclaimed.remove(&entry.path)),
            }
        }
        // One owner's creates run in the order of their tokens. A wrong guess shows when the node is read.
        for (token, prefix) in seekers {
            let mut candidates = unclaimed.range(prefix.clone()..).take_while(|path| path.starts_with(&*prefix));
            match candidates.find(|path| path.sequence_after(&prefix).is_some()).cloned() {
                Some(path) => {
                    unclaimed.remove(&path);
                    self.state.ledger.edit(token, |entry| entry.path = path);
                }
                None => self.never_born(token),
            }
            self.attend(token);
        }
        for path in unclaimed {
            let token = self.state.ledger.insert_unwanted(&path, Stage::InDoubt);
            self.attend(token);
        }
    }
}
