//! The invariants that span processes. Each message starts with the invariant's name.

use crate::model::{Change, Ensemble, Node, Path};
use crate::object::Object;
use crate::programs::{BALANCE, COUNTER, TREE};
use crate::trace::Nanos;
use std::rc::{Rc, Weak};
use zk_rs::proto::{Result, Situation, Zxid};
use zk_rs::recipes::LockKind;

/// A contender for the schedule's one lock, semaphore or leadership.
pub struct Seat {
    pub object: Weak<Object>,
    pub kind: LockKind,
    /// Its fencing token, while it says that it holds.
    pub claim: Box<dyn Fn() -> Option<Zxid>>,
    pub last_token: Option<Zxid>,
}

#[derive(Default)]
struct TaggedWrite {
    applied: u32,
    /// Whether its caller was told that it happened; none if the outcome is unknown.
    reported: Option<bool>,
}

/// A stretch in which a program thinks that it has the lock that it has built by hand.
pub struct Sharing {
    pub holder: String,
    /// The position in the log at which it began to think so.
    pub since: usize,
}

#[derive(Default)]
pub struct Audit {
    pub tenures: Vec<Sharing>,
    /// The tenure that last wrote the balance, and the position in the log; and the same for the last other one.
    balance_writers: [Option<(usize, usize)>; 2],
    pub seats: Vec<Seat>,
    /// The highest token of all holders, and of those who are not readers.
    highest: (Zxid, Zxid),
    wipes: u32,
    writes: Vec<TaggedWrite>,
    /// How much of the log has been looked at.
    position: usize,
    pub last_change: Nanos,
    /// The ephemeral nodes that programs still want at the end.
    pub wanted_nodes: Vec<Path>,
    /// Caches outlive their objects, and so do their watches.
    pub cache_roots: Vec<Path>,
}

/// Data that tells a write from all others.
pub fn tag_bytes(tag: i64) -> [u8; 8] {
    tag.to_be_bytes()
}

/// A counter's writes are told apart by the amount that they add.
fn tag_of(change: &Change) -> Option<i64> {
    let number = |node: &Option<Rc<Node>>| Some(i64::from_be_bytes(node.as_ref()?.data.bytes().try_into().ok()?));
    match &*change.path {
        COUNTER => Some(number(&change.after)? - number(&change.before).unwrap_or(0)),
        path if path.starts_with(TREE) => number(&change.after),
        _ => None,
    }
}

impl Audit {
    pub fn new_tag(&mut self) -> i64 {
        self.writes.push(TaggedWrite::default());
        self.writes.len() as i64
    }

    pub fn report<V>(&mut self, tag: i64, result: &Result<V>) {
        self.writes[tag as usize - 1].reported = match result {
            Err(error) if error.situation == Situation::OutcomeUnknown => None,
            result => Some(result.is_ok()),
        };
    }

    /// Looks at the new commits, and returns whether they changed the tree.
    pub fn check_log(&mut self, ensemble: &Ensemble) -> bool {
        let mut has_changed = false;
        let known = std::mem::replace(&mut self.position, ensemble.leader.log.len());
        for (commit, position) in ensemble.leader.log[known..].iter().zip(known..) {
            for change in &commit.changes {
                (has_changed, self.last_change) = (true, commit.at);
                let (path, author) = (&change.path, commit.author);
                let owner = change.before.as_ref().map_or(0, |node| node.owner);
                let is_fair = owner == 0 || author == 0 || owner == author;
                assert!(is_fair, "no node stolen: session {author} wrote {path} of session {owner}");
                if let Some(node) = change.after.as_ref().filter(|_| **path == *BALANCE) {
                    self.note_balance_write(
                        i64::from_be_bytes(node.data.bytes().try_into().unwrap()) as usize,
                        position,
                    );
                }
                if let Some(tag) = tag_of(change) {
                    let write = usize::try_from(tag - 1).ok().and_then(|index| self.writes.get_mut(index));
                    let write = write.unwrap_or_else(|| panic!("no write applied twice: nobody wrote {tag} to {path}"));
                    write.applied += 1;
                    assert!(write.applied == 1, "no write applied twice: write {tag} to {path}");
                }
            }
        }
        has_changed
    }

    /// A program whose write succeeds believes that it holds, and has done so since its tenure began.
    fn note_balance_write(&mut self, sharing: usize, position: usize) {
        self.check_undisturbed(sharing);
        let [last, other] = &mut self.balance_writers;
        *other = last.replace((sharing, position)).filter(|(last, _)| *last != sharing).or(*other);
    }

    pub fn check_undisturbed(&self, sharing: usize) {
        let Sharing { holder, since } = &self.tenures[sharing];
        if let Some((rival, _)) = self.balance_writers.iter().flatten().find(|(by, at)| *by != sharing && at >= since) {
            panic!("never two holders: {holder} goes on after {} has written", self.tenures[*rival].holder);
        }
    }

    pub fn check_holders(&mut self, ensemble: &Ensemble) {
        let leader = &ensemble.leader;
        if std::mem::replace(&mut self.wipes, leader.wipes) != leader.wipes {
            self.highest = Default::default();
        }
        let mut holders = Vec::new();
        for seat in &mut self.seats {
            let object = seat.object.upgrade().unwrap();
            // Even a paused process would see the time if it were asked now.
            let session = {
                let mut machine = object.host.session.lock();
                machine.set_time(object.stage.trace.time());
                machine.identity().0
            };
            let Some(token) = (seat.claim)() else { continue };
            assert!(object.host.offline_since.get().is_none(), "held only while connected: {object}");
            if leader.killed.contains(&session.0) {
                continue;
            }
            let is_reader = seat.kind == LockKind::Read;
            if seat.last_token.replace(token) != Some(token) {
                let (of_all, of_writers) = self.highest;
                let earlier = if is_reader { of_writers } else { of_all };
                assert!(token > earlier, "tokens rise: {object} has {token:?} after {earlier:?}");
                self.highest = (of_all.max(token), if is_reader { of_writers } else { token });
            }
            holders.push((object, seat.kind, token));
        }
        let names = || holders.iter().map(|(object, ..)| object.to_string()).collect::<Vec<_>>();
        for (object, kind, token) in &holders {
            let room = match kind {
                LockKind::Read => usize::MAX,
                LockKind::Semaphore(capacity) => *capacity,
                LockKind::Exclusive | LockKind::Write => 1,
            };
            assert!(holders.len() <= room, "never two holders: {:?} hold at once", names());
            // A rival could hold from now on, whether or not this schedule has one waiting.
            let has_node = leader.tree.nodes().any(|(_, node)| node.czxid == token.0 && node.owner != 0);
            assert!(has_node, "never two holders: {object} says that it holds, and its node is gone");
        }
    }

    pub fn check_outcomes(&self) {
        for (write, tag) in self.writes.iter().zip(1..) {
            let is_true = write.reported.is_none_or(|happened| happened == (write.applied == 1));
            assert!(is_true, "outcomes are true: write {tag} was applied {} times, against its result", write.applied);
        }
    }

    pub fn orphans(&self, ensemble: &Ensemble) -> Vec<Path> {
        let ephemerals = ensemble.leader.tree.nodes().filter(|(_, node)| node.owner != 0).map(|(path, _)| path);
        ephemerals.filter(|path| !self.wanted_nodes.contains(path)).cloned().collect()
    }

    pub fn check_no_watches(&self, ensemble: &Ensemble) {
        for path in ensemble.watched_paths() {
            assert!(self.cache_roots.contains(path), "no orphan watch: a server still watches {path}");
        }
    }
}
