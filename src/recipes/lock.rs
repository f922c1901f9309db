//! A re-entrant lock with a lease and a fencing token: exclusive, one side of a read-write lock, or
//! one lease of a semaphore.

use super::lock_queue::{self, LockQueue, Want};
use super::semaphore::Semaphore;
use super::{Holdings, WITHDRAWAL_LIMIT};
use crate::proto::{Code, Error, Path, Result, Situation, Zxid};
use crate::session::{Committed, Handle, Manner, Step, Token, Wait};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Who may hold a lock at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// One.
    Exclusive,
    /// Any number of readers, and no writer.
    Read,
    /// One writer, and no reader.
    Write,
    /// So many.
    Semaphore(usize),
}

enum Way {
    Queue(LockQueue),
    Semaphore(Semaphore),
}

#[derive(Clone)]
struct Hold {
    handle: Handle,
    node: Token,
    path: Path,
    czxid: Zxid,
    depth: usize,
}

/// One contender. A held lock outlives this value: it ends by [`release`](Self::release), or with its owner.
pub struct Lock {
    path: Path,
    way: Way,
    holdings: Arc<Holdings>,
    hold: Mutex<Option<Hold>>,
    acquiring: AtomicBool,
}

struct Acquiring<'a>(&'a AtomicBool);

impl Drop for Acquiring<'_> {
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}

impl Lock {
    /// A contender for the lock at `path`, whose node will hold `holder`.
    pub fn new(path: Path, kind: LockKind, holder: Vec<u8>, holdings: Arc<Holdings>) -> Self {
        let queue = |want, holder| Way::Queue(LockQueue { parent: path.clone(), want, holder });
        let way = match kind {
            LockKind::Exclusive => queue(Want::Lock, holder),
            LockKind::Read => queue(Want::Read, holder),
            LockKind::Write => queue(Want::Write, holder),
            LockKind::Semaphore(capacity) => Way::Semaphore(Semaphore::new(&path, holder, capacity)),
        };
        Self { path, way, holdings, hold: Mutex::new(None), acquiring: AtomicBool::new(false) }
    }

    /// The lock's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns whether the lock was had in time.
    pub async fn acquire(&self, handle: &Handle, wait: &Wait) -> Result<bool> {
        if let Some(hold) = self.hold.lock().as_mut() {
            if !hold.handle.session.lock().has_lease(hold.node) {
                return Err(
                    self.lost(handle, "it is not held any more, so it cannot be entered again; release() it first")
                );
            }
            hold.depth += 1;
            return Ok(true);
        }
        if self.acquiring.swap(true, Relaxed) {
            return Err(handle.error(Code::INVALIDSTATE, &self.path).because("this object is already waiting for it"));
        }
        let _acquiring = Acquiring(&self.acquiring);
        let (parent, result) = match &self.way {
            Way::Queue(queue) => (&queue.parent, queue.acquire(handle, wait, Some(&self.holdings)).await),
            Way::Semaphore(semaphore) => {
                (&semaphore.leases.parent, semaphore.acquire(handle, wait, &self.holdings).await)
            }
        };
        let Ok(Some(place)) = result else {
            handle.tidy(WITHDRAWAL_LIMIT).await;
            return result.map(|_| false);
        };
        let node = place.node.keep();
        handle.session.lock().mark_holding(node);
        self.holdings.add(parent, &handle.session, node);
        *self.hold.lock() = Some(Hold { handle: handle.clone(), node, path: place.path, czxid: place.czxid, depth: 1 });
        Ok(true)
    }

    /// Leaves the lock once; after the last time, removes its node. Harmless when not held or lost.
    pub async fn release(&self) -> Result<()> {
        let last = self.hold.lock().take_if(|hold| {
            hold.depth -= 1;
            // Once it is lost, one release is enough to start afresh.
            hold.depth == 0 || hold.handle.session.lock().node_path(hold.node).is_none()
        });
        let Some(hold) = last else { return Ok(()) };
        hold.handle.owner.acknowledge_loss(&hold.path);
        hold.handle.remove(hold.node).await
    }

    /// Whether it is certain that nobody else can have the lock now.
    pub fn is_held(&self) -> bool {
        self.hold.lock().as_ref().is_some_and(|hold| hold.handle.session.lock().has_lease(hold.node))
    }

    /// A number that is larger for every later holder.
    pub fn fencing_token(&self, handle: &Handle) -> Result<Zxid> {
        Ok(self.acquired(handle)?.czxid)
    }

    /// The lock's node, for [`commit`](Self::commit). It stands for this acquisition alone.
    pub fn node(&self, handle: &Handle) -> Result<Path> {
        Ok(self.acquired(handle)?.path)
    }

    fn acquired(&self, handle: &Handle) -> Result<Hold> {
        self.hold.lock().clone().ok_or_else(|| self.lost(handle, "it is not held; acquire() it first"))
    }

    /// The error for a lock that is not held.
    pub fn lost(&self, handle: &Handle, cause: &str) -> Error {
        handle.error(Code::SESSIONEXPIRED, &self.path).because(cause).during(Situation::LockLost)
    }

    /// Makes `steps` only if a lock's `node` still exists. Its name is unique, so it cannot be a stranger's.
    pub async fn commit(handle: &Handle, node: &Path, steps: &[Step<'_>], manner: Manner) -> Committed {
        let steps: Vec<_> = [Step::check(node, -1)].into_iter().chain(steps.iter().cloned()).collect();
        let mut failure = match handle.commit(&steps, manner).await {
            Ok(mut written) => return Ok(written.split_off(1)),
            Err(failure) => failure,
        };
        // The node of an expired session can linger, and then it is the loser's rule that stops the write.
        let known_lost =
            failure.error.code == Code::SESSIONEXPIRED && failure.error.path.as_deref() == Some(handle.shown(node));
        if known_lost || (failure.step == Some(0) && failure.error.code == Code::NONODE) {
            let lock = node.parent().unwrap_or_else(Path::root);
            let cause = "the lock is not held any more, so nothing was written; release() it, and acquire it again";
            failure.error = handle.error(Code::SESSIONEXPIRED, &lock).because(cause).during(Situation::LockLost);
        }
        failure.step = failure.step.and_then(|step| step.checked_sub(1));
        Err(failure)
    }

    /// The holders' data, then the waiters'.
    pub async fn contenders(&self, handle: &Handle) -> Result<Vec<Vec<u8>>> {
        match &self.way {
            Way::Queue(queue) => lock_queue::contenders(handle, &queue.parent).await,
            Way::Semaphore(semaphore) => semaphore.contenders(handle).await,
        }
    }
}
