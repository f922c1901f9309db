//! One pass over the stored sessions that deletes the old ones, a batch at a time.
//!
//! A delete names a version, and a node that is made again starts its versions anew. So each transaction also
//! writes the sessions' parent, by version: it fails if another sweep has deleted anything since the nodes were read.

use super::lifetime::{LOCK_SUFFIX, has_outlived, lock_path, recorded};
use crate::proto::{Code, CreateMode, Error, Node, Path, Reply, Request, Result};
use crate::session::{Answer, Handle};
use std::collections::HashMap;
use std::time::{Duration, SystemTime};

/// An empty lock node with no session is left for so long at most, since a request may be about to use it.
const LEFTOVER_LIFETIME: Duration = Duration::from_secs(60);
/// The most steps that deleting one session takes.
const STEPS_PER_SESSION: usize = 3;

/// Which of an id's two nodes the listing showed.
#[derive(Default)]
struct Listed {
    data: bool,
    lock: bool,
}

/// An id in the listing.
pub(super) struct Entry {
    name: Box<str>,
    listed: Listed,
}

/// An id's nodes, as far as they have been read.
struct Stored {
    path: Path,
    lock_path: Path,
    lock: Option<Node>,
    /// The session's version, once it is known to be old. None if there is only a lock node.
    version: Option<i32>,
}

/// The sessions' parent, as this sweep last read or wrote it.
pub(super) struct Turn {
    pub data: Option<Vec<u8>>,
    pub version: i32,
    /// False once the server has refused a write of it.
    pub is_writable: bool,
}

impl Turn {
    pub fn write<'a>(&'a self, parent: &'a Path) -> Request<'a> {
        Request::SetData { path: parent, data: self.data.as_deref(), version: self.version }
    }
}

/// What a pass deletes, and where. It makes no call on behalf of the handle's owner, which may have left.
#[derive(Clone)]
pub(super) struct Sweep {
    pub handle: Handle,
    pub parent: Path,
    /// The sweeper's own `session.gc_maxlifetime`.
    pub lifetime: Duration,
    /// Whether that applies to sessions whose last writer recorded none. If not, those stay.
    pub takes_unrecorded: bool,
}

impl Sweep {
    /// The ids, in an order that differs each time, so that passes which are cut short still reach all.
    pub async fn list(&self) -> Result<Vec<Entry>> {
        let names = match self.handle.session.ask_once(&Request::GetChildren { path: &self.parent }).await? {
            Ok(Reply::Names(names, _)) => names,
            Ok(_) | Err(Code::NONODE) => return Ok(Vec::new()),
            Err(code) => return Err(self.refused(code)),
        };
        let mut ids = HashMap::<_, Listed>::with_capacity(names.iter().len());
        for name in names.iter() {
            match name.strip_suffix(LOCK_SUFFIX) {
                Some(id) => ids.entry(id).or_default().lock = true,
                None => ids.entry(name).or_default().data = true,
            }
        }
        let ids = ids.into_iter().filter(|(name, listed)| !name.is_empty() && (listed.lock || self.takes_unrecorded));
        Ok(ids.map(|(name, listed)| Entry { name: name.into(), listed }).collect())
    }

    /// A step of a sweep that waits for no other. It starts again when one has come between.
    pub async fn step_out_of_turn(&self, entries: &[Entry]) -> Result<usize> {
        loop {
            let Some(parent) = self.handle.get(&self.parent, None).await? else { return Ok(0) };
            let mut turn = Turn { data: parent.data.map(Vec::from), version: parent.stat.version, is_writable: true };
            match self.step(entries, SystemTime::now(), &mut turn).await {
                Err(error) if error.code == Code::BADVERSION => {}
                result => return result,
            }
        }
    }

    /// Deletes those of `entries` that are old at `now`, and gives the number of sessions among them.
    /// `BADVERSION` says that the turn is over.
    pub async fn step(&self, entries: &[Entry], now: SystemTime, turn: &mut Turn) -> Result<usize> {
        let suspects = self.suspects(entries, now).await?;
        let sessions = self.read(suspects.iter().map(|stored| &stored.path)).await?;
        let old = suspects.into_iter().zip(sessions).filter_map(|(stored, session)| match session {
            Ok(Reply::Node(session)) => self
                .is_old(&session, stored.lock.as_ref(), now)
                .then_some(Stored { version: Some(session.stat.version), ..stored }),
            Err(Code::NONODE) => self.is_leftover(stored.lock.as_ref()?, now).then_some(stored),
            _ => None,
        });
        let old: Vec<_> = old.collect();
        let steps = old.iter().flat_map(|stored| self.deletion(stored));
        let fitting = self.fitting(steps, turn.write(&self.parent).size()) / STEPS_PER_SESSION;
        let mut deleted = 0;
        for batch in old.chunks(fitting.max(1)) {
            deleted += self.delete(batch.iter().collect(), turn).await?;
        }
        Ok(deleted)
    }

    /// Those that their lock nodes do not show to be in use. The data of the others is never read.
    async fn suspects(&self, entries: &[Entry], now: SystemTime) -> Result<Vec<Stored>> {
        let unread = |entry: &Entry| {
            let path = self.parent.child(&entry.name);
            Stored { lock_path: lock_path(&path), path, lock: None, version: None }
        };
        let (with_lock, without): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.listed.lock);
        let unread_locks: Vec<_> = with_lock.iter().copied().map(unread).collect();
        let locks = self.read(unread_locks.iter().map(|stored| &stored.lock_path)).await?;
        let mut suspects: Vec<_> = without.into_iter().map(unread).collect();
        for ((entry, stored), lock) in with_lock.into_iter().zip(unread_locks).zip(locks) {
            let Ok(Reply::Node(lock)) = lock else { continue };
            let is_suspect = match recorded(&lock) {
                _ if lock.stat.num_children > 0 => false,
                _ if !entry.listed.data => self.is_leftover(&lock, now),
                Some(lifetime) => has_outlived(&lock.stat, lifetime, now),
                None => self.takes_unrecorded,
            };
            suspects.extend(is_suspect.then_some(Stored { lock: Some(lock), ..stored }));
        }
        Ok(suspects)
    }

    fn is_leftover(&self, lock: &Node, now: SystemTime) -> bool {
        has_outlived(&lock.stat, self.lifetime.min(LEFTOVER_LIFETIME), now)
    }

    /// A record speaks only for the data that was written in the same transaction.
    fn is_old(&self, session: &Node, lock: Option<&Node>, now: SystemTime) -> bool {
        let own = lock.filter(|lock| lock.stat.mzxid == session.stat.mzxid).and_then(recorded);
        own.or(self.takes_unrecorded.then_some(self.lifetime))
            .is_some_and(|lifetime| has_outlived(&session.stat, lifetime, now))
    }

    async fn read(&self, paths: impl Iterator<Item = &Path>) -> Result<Vec<Answer>> {
        let steps: Vec<_> = paths.map(|path| Request::GetData { path, watch: false }).collect();
        let batches = steps.chunks(self.fitting(steps.iter().copied(), 0).min(self.handle.batch_size()));
        let sent: Vec<_> = batches.map(|batch| self.handle.session.ask_once(&Request::MultiRead(batch))).collect();
        let mut answers = Vec::with_capacity(steps.len());
        for batch in sent {
            if let Reply::Steps(batch) = batch.await?.map_err(|code| self.refused(code))? {
                answers.extend(batch);
            }
        }
        if answers.len() == steps.len() { Ok(answers) } else { Err(self.refused(Code::MARSHALLINGERROR)) }
    }

    /// These steps fail if the session has been written since it was read, or if it is locked: a lock
    /// node with a child cannot be deleted, and one that has appeared cannot be created.
    fn deletion<'a>(&'a self, stored: &'a Stored) -> impl Iterator<Item = Request<'a>> {
        let (path, acl) = (&*stored.lock_path, self.handle.options.acl);
        [
            stored.lock.is_none().then_some(Request::Create { path, data: None, acl, mode: CreateMode::PERSISTENT }),
            Some(Request::Delete { path, version: stored.lock.as_ref().map_or(0, |lock| lock.stat.version) }),
            stored.version.map(|version| Request::Delete { path: &stored.path, version }),
        ]
        .into_iter()
        .flatten()
    }

    /// One transaction, which is sent again without each session that turns out to be in use.
    async fn delete(&self, mut batch: Vec<&Stored>, turn: &mut Turn) -> Result<usize> {
        while !batch.is_empty() {
            let numbered = batch.iter().enumerate();
            let deletions = numbered.flat_map(|(n, stored)| self.deletion(stored).map(move |step| (Some(n), step)));
            let guard = turn.is_writable.then(|| (None, turn.write(&self.parent)));
            let (sessions, steps): (Vec<_>, Vec<_>) = guard.into_iter().chain(deletions).unzip();
            let reply = self.handle.session.ask_once(&Request::Multi(&steps)).await?;
            let Some((step, code)) = reply.map_err(|code| self.refused(code))?.failed_step() else {
                turn.version = turn.version.wrapping_add(1);
                break;
            };
            match (sessions.get(step), code) {
                (Some(None), Code::NOAUTH) => turn.is_writable = false,
                (Some(Some(n)), Code::NONODE | Code::NODEEXISTS | Code::NOTEMPTY | Code::BADVERSION) => {
                    batch.swap_remove(*n);
                    if code == Code::NONODE {
                        batch = self.remaining(batch).await?;
                    }
                }
                _ => return Err(self.refused(code)),
            }
        }
        Ok(batch.iter().filter(|stored| stored.version.is_some()).count())
    }

    /// Those that another handler's sweep has not taken. A transaction names only its first failure.
    async fn remaining<'a>(&self, batch: Vec<&'a Stored>) -> Result<Vec<&'a Stored>> {
        let paths = batch.iter().map(|stored| if stored.version.is_some() { &stored.path } else { &stored.lock_path });
        let answers = self.read(paths).await?;
        Ok(batch.into_iter().zip(answers).filter_map(|(stored, answer)| answer.is_ok().then_some(stored)).collect())
    }

    fn fitting<'a>(&self, steps: impl Iterator<Item = Request<'a>>, taken: usize) -> usize {
        Request::steps_fitting(steps, self.handle.options.max_packet.saturating_sub(Request::Multi(&[]).size() + taken))
    }

    pub fn refused(&self, code: Code) -> Error {
        self.handle.error(code, &self.parent)
    }
}
