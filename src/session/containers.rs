//! The container nodes that recipes have made as parents, and when each is out of use.
//!
//! A server reaps only 10,000 empty containers a minute, and a lock per order makes more. No client
//! can see that a node is a container, so each session removes only those that it has made itself,
//! which the server would be free to remove at that moment too.

use super::Time;
use crate::proto::{Path, Stat, Zxid};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A container goes after a whole interval without use. The long one is the server's own, so a
/// session that makes few takes none away that a lock would otherwise have found again.
const LONG_INTERVAL: Duration = Duration::from_secs(60);
const SHORT_INTERVAL: Duration = Duration::from_secs(1);
/// With so many, the session is locking one path after another, and the interval is the short one.
const MANY: usize = 128;
/// So many new ones end an interval early, which keeps the work at the session's end small.
const MAX_NEW: usize = 1024;
/// If so many of the last that were removed are made again, the paths recur, as those of PHP's sessions
/// do. Removing them early would cost each use a round trip, so the interval is long for a while.
const RECURRING: usize = 16;
const REMEMBERED: usize = 1024;
const RECURRING_FOR: Duration = Duration::from_secs(3600);
/// Any beyond these are left to the server. Only locks that stay in use can be so many.
const MAX_KNOWN: usize = 32_768;

struct Container {
    czxid: Zxid,
    /// How many children it is known to have had. If the server counts more, others use it.
    births: i64,
    /// The interval in which it was last known to be in use.
    used_in: u64,
    /// For how many intervals it is left alone after that. It grows each time that it proves to be in use.
    rest: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Sweeper {
    #[default]
    Absent,
    Running,
}

/// What the sweeper needs after a container has been made.
#[derive(Clone, Copy)]
pub(super) enum SweeperStep {
    Start,
    Wake,
}

/// What kind of paths the session has been locking, and until when that is assumed.
#[derive(Clone, Copy, Default)]
enum Pattern {
    #[default]
    Few,
    Many(Time),
    Recurring(Time),
}

/// The containers that a session has made, and that may still be there.
#[derive(Default)]
pub struct Containers {
    known: BTreeMap<Path, Container>,
    /// The number of the current interval, and how many containers were made in it.
    interval: u64,
    new: usize,
    pattern: Pattern,
    /// Some that were removed lately, and how many of those were made again.
    removed: BTreeSet<Path>,
    made_again: usize,
    sweeper: Sweeper,
    has_additions: bool,
}

impl Containers {
    pub(super) fn add(&mut self, path: Path, czxid: Zxid, now: Time) {
        path.parent().inspect(|parent| self.count_child(parent));
        self.made_again += usize::from(self.removed.remove(&path));
        self.pattern = match self.pattern_at(now) {
            _ if self.made_again >= RECURRING => {
                self.made_again = 0;
                Pattern::Recurring(now + RECURRING_FOR)
            }
            Pattern::Few | Pattern::Many(_) if self.known.len() >= MANY => Pattern::Many(now + LONG_INTERVAL),
            pattern => pattern,
        };
        if self.known.len() < MAX_KNOWN {
            self.known.insert(path, Container { czxid, births: 0, used_in: self.interval, rest: 1 });
            self.new += 1;
        }
        self.has_additions = true;
    }

    /// This session has created a child of `parent`.
    pub fn count_child(&mut self, parent: &Path) {
        if let Some(container) = self.known.get_mut(parent) {
            container.births += 1;
            container.used_in = self.interval;
        }
    }

    /// Somebody counts on `path` to stay, so it and its ancestors are left to the server.
    pub fn spare(&mut self, path: &Path) {
        for path in std::iter::successors(Some(path.clone()), Path::parent) {
            self.known.remove(&path);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub(super) fn take_sweeper_step(&mut self) -> Option<SweeperStep> {
        std::mem::take(&mut self.has_additions).then(|| match std::mem::replace(&mut self.sweeper, Sweeper::Running) {
            Sweeper::Absent => SweeperStep::Start,
            Sweeper::Running => SweeperStep::Wake,
        })
    }

    /// Returns whether the sweeper ends, since there is nothing left for it.
    pub(super) fn release_sweeper(&mut self) -> bool {
        if self.is_empty() {
            self.sweeper = Sweeper::Absent;
        }
        self.is_empty()
    }

    /// Gives them all, for the sweep at the session's end.
    pub(super) fn begin_last_sweep(&mut self, now: Time) -> (Vec<Path>, OthersUse) {
        self.sweeper = Sweeper::Running;
        // There is no later look. A few that others use are probably hot locks; many are not.
        let others = match self.pattern_at(now) {
            Pattern::Many(_) => OthersUse::Ignored,
            Pattern::Few | Pattern::Recurring(_) => OthersUse::Respected,
        };
        (self.known.keys().cloned().collect(), others)
    }

    fn pattern_at(&self, time: Time) -> Pattern {
        match self.pattern {
            Pattern::Many(until) | Pattern::Recurring(until) if until <= time => Pattern::Few,
            pattern => pattern,
        }
    }

    pub(super) fn interval_end(&self, began: Time) -> Time {
        let (max_new, length) = match self.pattern_at(began) {
            Pattern::Few => (MAX_NEW, LONG_INTERVAL),
            Pattern::Many(_) => (MAX_NEW, SHORT_INTERVAL),
            Pattern::Recurring(_) => (MAX_KNOWN / 4, LONG_INTERVAL),
        };
        if self.new >= max_new { began } else { began + length }
    }

    /// Starts the next interval, and gives the containers that have had their rest.
    pub(super) fn end_interval(&mut self) -> Vec<Path> {
        let rested = self.known.iter().filter(|(_, container)| container.used_in + container.rest <= self.interval);
        let rested = rested.map(|(path, _)| path.clone()).collect();
        (self.interval, self.new) = (self.interval + 1, 0);
        rested
    }

    /// Of nodes as the server has shown them, each before its parent, takes out those to delete.
    pub(super) fn take_unused(&mut self, found: Vec<(&Path, Option<Stat>)>, others: OthersUse) -> Vec<Path> {
        let (mut unused, mut leaving) = (Vec::new(), BTreeMap::<Path, i32>::new());
        for (path, stat) in found {
            let Some(container) = self.known.get_mut(path) else { continue };
            // A node that was made anew, or was given data or an ACL, is somebody else's.
            let Some(stat) =
                stat.filter(|stat| stat.czxid == container.czxid && stat.version == 0 && stat.aversion == 0)
            else {
                self.known.remove(path);
                continue;
            };
            let births = (i64::from(stat.cversion) + i64::from(stat.num_children)) / 2;
            let is_empty = stat.num_children == leaving.get(path).copied().unwrap_or(0);
            if is_empty && (births <= container.births || others == OthersUse::Ignored) {
                self.known.remove(path);
                leaving.extend(path.parent().map(|parent| (parent.clone(), leaving.get(&parent).unwrap_or(&0) + 1)));
                unused.push(path.clone());
            } else {
                (container.births, container.used_in) = (births, self.interval);
                container.rest = (container.rest * 2).min(LONG_INTERVAL.as_secs() / SHORT_INTERVAL.as_secs());
            }
        }
        if self.removed.len() + unused.len() > REMEMBERED {
            (self.removed, self.made_again) = Default::default();
        }
        self.removed.extend(unused.iter().cloned());
        unused
    }
}

/// What becomes of an empty container that others have used since the last look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OthersUse {
    Respected,
    Ignored,
}
