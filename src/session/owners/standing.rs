//! Where an owner stands: what it has lost, who knows of that, and what it may no longer do.
//!
//! With PECL's extension an expired client is dead, which is what makes a hand-written lock safe.
//! Here an object that has lost a node is expired in the same way, until code that knows so goes on.

use crate::proto::Path;
use crate::session::{State, Time};
use std::collections::{BTreeMap, BTreeSet};

/// The part of a program that makes a call. Each learns of a loss on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caller {
    /// The script itself.
    Main,
    /// A fiber, by a number that no other has had.
    Fiber(u64),
    /// A watch's callback or a signal handler.
    Callback,
    /// The object's own session callback.
    SessionCallback {
        /// It is being told of an expiry or of a lost node.
        of_expiry: bool,
    },
}

impl Caller {
    /// Whether it runs between two steps of other code.
    pub(in crate::session) fn is_callback(self) -> bool {
        matches!(self, Self::Callback | Self::SessionCallback { .. })
    }

    /// Callbacks come and go, so they count as one.
    fn key(self) -> Self {
        if self.is_callback() { Self::Callback } else { self }
    }
}

/// A node on which the program may have built a lock, and which did not come back.
#[derive(Clone, Debug)]
pub(in crate::session) struct Loss {
    pub path: Path,
    /// That of a sequential node.
    pub prefix: Option<Path>,
    pub why: String,
}

/// Why an owner must keep its hands off a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::session) enum Ban {
    /// The node there was its own, and may be somebody else's now.
    Lost,
    /// The same, but the object has been connected anew since.
    LostEarlier,
    /// The node there is the parent process's.
    Inherited,
    /// The same, and its data would pass for proof of holding a lock.
    InheritedLock,
}

/// Whether calls on nodes are made at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Condition {
    #[default]
    Open,
    /// Since the loss with this number, at this time.
    Expired(u64, Time),
    /// The program has made another object in its place.
    Replaced,
}

/// What the program knows of the session's last expiry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Awareness {
    #[default]
    Unaware,
    /// It heard of it when the serial numbers stood here, and has made no call since.
    Heard(u64),
    /// It goes on using the object.
    Aware,
}

/// What an owner has seen of the siblings of its nodes under one parent.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::session) struct Rank {
    /// It has seen them all, so a look at one does not bring it up to date.
    pub by_listing: bool,
    pub by_age: ByAge,
}

/// Which of its code has seen the age of a sibling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::session) enum ByAge {
    #[default]
    None,
    Callbacks,
    /// Code that may be in the middle of its turn, which a callback that looks again does not end.
    Others,
}

/// Why a call on nodes is not made.
pub(in crate::session) enum Refusal {
    Replaced,
    Expired(Loss),
    /// Other code has gone on after the loss, and this caller hears of it only now.
    Untold(Loss),
}

#[derive(Debug, Default)]
pub(in crate::session) struct Standing {
    pub(super) condition: Condition,
    pub(super) awareness: Awareness,
    /// Whether it has ever been told of an expiry.
    pub(super) has_heard: bool,
    /// Where the serial numbers stood at its last connect, and at its last call.
    pub(super) opened: u64,
    pub(super) last_use: u64,
    /// The losses that the program has not settled by creating the node again.
    losses: BTreeMap<Path, Loss>,
    /// How many there have been, and the last.
    loss_count: u64,
    last_loss: Option<Loss>,
    /// Of how many of them each caller knows.
    told: BTreeMap<Caller, u64>,
    /// The nodes of recipes' locks that were lost and not released. While there is one, it cannot write.
    pub(super) lost_locks: BTreeSet<Path>,
    /// By the path that it must look at again: a parent, or its own node. While there is one, it cannot write.
    stale_ranks: BTreeMap<Path, Rank>,
    /// The callers whose next write throws, since only other code has looked at that path again.
    unranked: BTreeMap<Caller, Path>,
    bans: BTreeMap<Path, Ban>,
    /// The path of the last call if that was a `get`: in callbacks, and in other code.
    last_get: [Option<Path>; 2],
    /// Whether there is a session callback.
    pub(super) listening: bool,
    /// The state that it was last in.
    pub(super) reported: Option<State>,
}

impl Standing {
    /// Whether nothing is barred.
    pub fn is_clear(&self) -> bool {
        self.losses.is_empty()
            && self.condition == Condition::Open
            && self.lost_locks.is_empty()
            && self.stale_ranks.is_empty()
            && self.unranked.is_empty()
            && self.bans.is_empty()
    }

    pub fn lose(&mut self, loss: Loss, now: Time) {
        self.loss_count += 1;
        if self.condition == Condition::Open {
            self.condition = Condition::Expired(self.loss_count, now);
        }
        self.last_loss = Some(loss.clone());
        self.losses.insert(loss.path.clone(), loss);
    }

    /// Since when it is expired, if it is.
    pub fn expired_at(&self) -> Option<Time> {
        if let Condition::Expired(_, since) = self.condition { Some(since) } else { None }
    }

    pub fn knows_of_expiry(&self) -> bool {
        self.awareness != Awareness::Unaware
    }

    pub fn is_listening(&self) -> bool {
        self.listening
    }

    pub fn lose_lock(&mut self, path: Path) {
        self.lost_locks.insert(path);
    }

    pub fn lost_lock(&self) -> Option<&Path> {
        self.lost_locks.first()
    }

    pub fn ban(&mut self, path: Path, ban: Ban) {
        self.bans.insert(path, ban);
    }

    pub fn ban_at(&self, path: &str) -> Option<Ban> {
        self.bans.get(path).copied()
    }

    pub fn lift_ban(&mut self, path: &str) {
        self.bans.remove(path);
    }

    /// Why nothing may be written, whoever asks.
    pub fn expiry(&self) -> Option<Refusal> {
        match self.condition {
            Condition::Open => None,
            Condition::Expired(..) => self.losses.values().next().cloned().map(Refusal::Expired),
            Condition::Replaced => Some(Refusal::Replaced),
        }
    }

    /// Why `caller` may not make a call. Being refused is how it is told. With `creates`, the call
    /// only creates ephemeral nodes, which is how a caller that has been told goes on.
    pub fn refusal(&mut self, caller: Caller, creates: bool) -> Option<Refusal> {
        let known = self.told.insert(caller.key(), self.loss_count);
        let is_told = known.map_or(self.condition == Condition::Open, |known| known == self.loss_count);
        let is_being_told = caller == Caller::SessionCallback { of_expiry: true };
        match self.condition {
            Condition::Open if is_told || caller.is_callback() => None,
            Condition::Open => self.last_loss.clone().map(Refusal::Untold),
            Condition::Expired(..) if creates && (is_told || is_being_told) => None,
            Condition::Expired(..) | Condition::Replaced => self.expiry(),
        }
    }

    /// The unsettled loss that a call on `path` would pass over.
    pub fn loss_at(&self, path: &str) -> Option<&Loss> {
        self.losses.get(path)
    }

    /// The same for a read, which could also rank a sequential node that is gone.
    pub fn loss_near(&self, path: &str) -> Option<&Loss> {
        let is_near = |loss: &&Loss| {
            let queue = loss.prefix.as_ref().and(Path::split(&loss.path)).map(|(parent, _)| parent);
            queue.is_some_and(|queue| queue == path || Path::split(path).is_some_and(|(parent, _)| parent == queue))
        };
        self.loss_at(path).or_else(|| self.losses.values().find(is_near))
    }

    /// The server has answered a create of ephemeral nodes at `paths`, which are prefixes for sequential ones.
    pub fn note_creates<'a>(&mut self, caller: Caller, paths: impl Iterator<Item = &'a Path>, succeeded: bool) {
        // A loss that came after the create was sent is one that the caller knows nothing of.
        if self.losses.is_empty() || self.told.get(&caller.key()) != Some(&self.loss_count) {
            return;
        }
        let mut has_new_node = false;
        for path in paths {
            let is_again = |loss: &&Loss| loss.prefix.as_ref() == Some(path);
            match self.losses.get(path).or_else(|| self.losses.values().find(is_again)).map(|loss| loss.path.clone()) {
                Some(lost) => drop(self.losses.remove(&lost)),
                None => has_new_node |= succeeded,
            }
        }
        if matches!(self.condition, Condition::Expired(..)) && (has_new_node || self.losses.is_empty()) {
            self.go_on(caller, matches!(caller, Caller::SessionCallback { .. }));
        }
    }

    /// The program has connected the object, which has let go of all that it had.
    pub fn reopen(&mut self, caller: Caller, serial: u64) {
        self.losses.clear();
        self.lost_locks.clear();
        self.stale_ranks.clear();
        self.unranked.clear();
        self.bans.values_mut().filter(|ban| **ban == Ban::Lost).for_each(|ban| *ban = Ban::LostEarlier);
        (self.awareness, self.opened, self.last_use) = (Awareness::Unaware, serial, serial);
        self.go_on(caller, caller.is_callback());
    }

    /// `for_main`: the caller is the script's own way of handling an expiry, so the script counts as told.
    fn go_on(&mut self, caller: Caller, for_main: bool) {
        self.condition = Condition::Open;
        self.note_use(self.last_use);
        self.told.insert(caller.key(), self.loss_count);
        if for_main {
            self.told.insert(Caller::Main, self.loss_count);
        }
    }

    /// What it knows of an expiry counts no more: there has been another, or it has gone on with its work.
    /// One that has not been used since it heard may still be replaced.
    pub fn forget_expiry(&mut self) {
        if self.awareness == Awareness::Aware {
            self.awareness = Awareness::Unaware;
        }
    }

    pub fn note_use(&mut self, serial: u64) {
        self.last_use = serial;
        if matches!(self.awareness, Awareness::Heard(_)) && self.condition == Condition::Open {
            self.awareness = Awareness::Aware;
        }
    }

    /// A fiber has ended.
    pub fn forget(&mut self, caller: Caller) {
        self.told.remove(&caller);
        self.unranked.remove(&caller);
    }

    /// Begins a call, and gives the path of the caller's previous one if that was a `get`.
    pub fn replace_last_get(&mut self, caller: Caller, path: Option<Path>) -> Option<Path> {
        std::mem::replace(&mut self.last_get[usize::from(caller.is_callback())], path)
    }

    /// It cannot write until it has [looked again](Self::look_again) at `path`.
    pub fn doubt_rank(&mut self, path: Path, rank: Rank) {
        self.stale_ranks.insert(path, rank);
    }

    /// It has no node any more that `path` could rank.
    pub fn forget_rank(&mut self, path: &str) {
        self.stale_ranks.remove(path);
    }

    pub fn look_again(&mut self, caller: Caller, path: &str, by_listing: bool) {
        if self.unranked.get(&caller).is_some_and(|unseen| **unseen == *path) {
            self.unranked.remove(&caller);
        }
        let is_enough = |rank: &Rank| by_listing || !rank.by_listing;
        if !self.stale_ranks.get(path).is_some_and(is_enough) {
            return;
        }
        let Some((path, rank)) = self.stale_ranks.remove_entry(path) else { return };
        // A callback that keeps a list of members current does so for the whole program.
        if !caller.is_callback() || rank.by_age == ByAge::Others {
            let others = self.told.keys().filter(|other| **other != caller && !other.is_callback());
            self.unranked.extend(others.map(|other| (*other, path.clone())));
        }
    }

    /// A path that `caller` must look at before it writes. Recipes have no caller.
    pub fn stale_rank(&mut self, caller: Option<Caller>) -> Option<Path> {
        self.stale_ranks.keys().next().cloned().or_else(|| self.unranked.remove(&caller?))
    }
}
