//! Finding the changes that the server has not told because of an ACL, at a cost that does not grow with the tree.
//!
//! Each audit reads some nodes again. In a tree that has more, it also has the server count them, and all are
//! read only if that shows a node to have come or gone.

use super::count::Stage;
use super::jobs::{Job, Purpose};
use super::tree::{Entry, Tree};
use crate::proto::{Path, Zxid};

/// How many nodes one audit reads. Half of that is for those that are hidden, have children or have been looked up.
const NODES_PER_AUDIT: usize = 2000;
/// A hidden subtree that keeps changing spoils every count. So each further time in a row that all nodes are
/// read, twice as many audits go without a count, up to two to the power of this.
const MAX_DOUBLINGS: u32 = 5;

/// Moves the `count` nodes that were verified longest ago to the front.
fn put_oldest_first(nodes: &mut [(&Path, &Entry)], count: usize) -> usize {
    if nodes.len() > count {
        nodes.select_nth_unstable_by_key(count, |(path, entry)| (entry.verified, *path));
    }
    nodes.len().min(count)
}

impl Entry {
    fn is_audited_first(&self) -> bool {
        self.wanted || self.data.is_none() || self.children.as_ref().is_none_or(|names| !names.is_empty())
    }
}

impl Tree {
    /// `now` is the server's last transaction.
    pub(super) fn begin_audit(&mut self, now: Zxid) {
        if self.jobs.has(Purpose::Audit) {
            return;
        }
        self.read_again(NODES_PER_AUDIT, now);
        if self.count.audits_to_skip > 0 {
            self.count.audits_to_skip -= 1;
        } else if self.entries.len() > NODES_PER_AUDIT && self.count.taken_at != now {
            self.count.stage = Stage::Comparing;
        }
    }

    fn read_again(&mut self, limit: usize, now: Zxid) {
        let doubtful = self.entries.iter().filter(|(_, entry)| entry.verified != now && !entry.is_pending());
        let (mut chosen, mut others): (Vec<_>, Vec<_>) = doubtful.partition(|(_, entry)| entry.is_audited_first());
        let count = put_oldest_first(&mut chosen, limit / 2);
        others.extend(chosen.drain(count..));
        let count = put_oldest_first(&mut others, limit - count);
        chosen.extend(&others[..count]);
        // Children first, as in a walk.
        chosen.sort_unstable_by_key(|(path, entry)| (entry.is_large, std::cmp::Reverse(*path)));
        for (path, entry) in chosen {
            self.jobs
                .push(Purpose::Audit, if entry.is_large { Job::Stat(path.clone()) } else { Job::Read(path.clone()) });
        }
    }

    /// Asks for the count once the reads, and the listings that they have led to, are over.
    pub(super) fn count_if_due(&mut self) {
        if self.count.stage != Stage::Idle && !self.jobs.has(Purpose::Audit) && !self.jobs.has(Purpose::Walk) {
            self.jobs.push(Purpose::Audit, Job::CountDescendants(self.root.clone()));
        }
    }

    pub(super) fn take_count(&mut self, descendants: Option<i32>, now: Zxid) {
        let (stage, count) = (std::mem::take(&mut self.count.stage), &mut self.count);
        count.taken_at = now;
        let Some(descendants) = descendants else { return };
        let listed: usize = self.entries.values().filter_map(|entry| Some(entry.children.as_ref()?.len())).sum();
        let before = std::mem::replace(&mut count.unlisted, i64::from(descendants) - listed as i64);
        if stage == Stage::Comparing && count.unlisted == before {
            count.mismatches = 0;
        } else if stage == Stage::Comparing {
            count.audits_to_skip = (1 << count.mismatches.min(MAX_DOUBLINGS)) - 1;
            (count.stage, count.mismatches) = (Stage::Calibrating, count.mismatches.saturating_add(1));
            self.read_again(usize::MAX, now);
        }
    }
}
