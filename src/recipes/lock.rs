//! A re-entrant lock with a lease and a fencing token: exclusive, one side of a read-write lock, or
//! one lease of a semaphore.

use super::blame::blame;
use super::lock_queue::{self, LockQueue, Want};
use super::semaphore::Semaphore;
use super::{Holdings, WITHDRAWAL_LIMIT};
use crate::proto::{Code, Error, Path, Result, Situation, Zxid};
use crate::session::{Committed, EventKind, Handle, Machine, Removal, RetryPolicy, Step, Token, Topic, Wait};
use parking_lot::Mutex;
use std::sync::Arc;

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

/// Whether a lock was held up to the moment of its release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The release found the node. Where that cannot be learnt, the lease covered the moment.
    Held,
    /// Nothing shows that it was.
    Unproven,
    /// The node had gone.
    Lost,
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
    /// The tasks that wait for its loss, each under the token of its callback.
    listeners: Vec<Token>,
}

impl Hold {
    fn is_lost(&self) -> bool {
        self.handle.session.lock().ledger().node_path(self.node).is_none()
    }
}

/// What the contenders of one object have in common.
struct Plan {
    path: Path,
    way: Way,
    holdings: Arc<Holdings>,
}

/// One contender, for one flow of control. A held lock outlives this value: it ends by
/// [`release`](Self::release), or with its owner.
pub struct Lock {
    plan: Arc<Plan>,
    hold: Mutex<Option<Hold>>,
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
        Self { plan: Arc::new(Plan { path, way, holdings }), hold: Mutex::new(None) }
    }

    /// Another contender of the same kind and name, which holds nothing.
    pub fn rival(&self) -> Self {
        Self { plan: self.plan.clone(), hold: Mutex::new(None) }
    }

    /// The lock's path.
    pub fn path(&self) -> &Path {
        &self.plan.path
    }

    /// Returns whether the lock was had in time.
    pub async fn acquire(&self, handle: &Handle, wait: &Wait) -> Result<bool> {
        if let Some(hold) = self.hold.lock().as_mut() {
            if !hold.handle.session.lock().has_lease(hold.node) {
                return Err(
                    self.lost(handle, "it is not held any more, so it cannot be entered again; release() it first, once for each acquire()")
                );
            }
            hold.depth += 1;
            return Ok(true);
        }
        let Plan { way, holdings, .. } = &*self.plan;
        let parent = match way {
            Way::Queue(queue) => &queue.parent,
            Way::Semaphore(semaphore) => &semaphore.leases.parent,
        };
        let contend = async {
            holdings.recognise(handle, parent, wait).await?;
            match way {
                Way::Queue(queue) => queue.acquire(handle, wait, Some(holdings)).await,
                Way::Semaphore(semaphore) => semaphore.acquire(handle, wait, holdings).await,
            }
        };
        let result = handle.within(wait, contend).await;
        let Ok(Some(place)) = result else {
            handle.tidy_after(wait, WITHDRAWAL_LIMIT).await;
            return result.map(|_| false).map_err(|error| blame(handle, self.path(), error));
        };
        let (node, path, czxid) = (place.node.keep(), place.path, place.czxid);
        handle.session.lock().ephemerals().mark_holding(node);
        holdings.add(parent, &handle.session, node);
        *self.hold.lock() = Some(Hold { handle: handle.clone(), node, path, czxid, depth: 1, listeners: Vec::new() });
        Ok(true)
    }

    /// Leaves the lock once; after the last time, removes its node. Harmless when not held or lost.
    pub async fn release(&self) -> Result<()> {
        self.release_with_verdict().await.1
    }

    /// The same, and says whether the lock was held up to now, even if the release fails.
    pub async fn release_with_verdict(&self) -> (Verdict, Result<()>) {
        let is_covered = |hold: &Hold| {
            let machine = hold.handle.session.lock();
            machine.ledger().lease_covers(hold.node, machine.now())
        };
        let by_lease =
            if self.hold.lock().as_ref().is_some_and(is_covered) { Verdict::Held } else { Verdict::Unproven };
        let last = self.hold.lock().take_if(|hold| {
            hold.depth -= 1;
            hold.depth == 0
        });
        let Some(Hold { handle, node, path, mut listeners, .. }) = last else { return (by_lease, Ok(())) };
        listeners.retain(|listener| handle.session.is_running(*listener));
        listeners.iter().for_each(|listener| handle.session.cancel(*listener));
        handle.owner.acknowledge_loss(&path);
        match handle.remove(node).await {
            Ok(Removal::Deleted) => (Verdict::Held, Ok(())),
            Ok(Removal::WasGone) => {
                listeners.iter().for_each(|listener| handle.session.lock().emit(*listener, EventKind::LockLost));
                (Verdict::Lost, Ok(()))
            }
            Ok(Removal::Unknown) => (by_lease, Ok(())),
            Err(error) => (by_lease, Err(error)),
        }
    }

    /// Whether it is certain that nobody else can have the lock now.
    pub fn is_held(&self) -> bool {
        self.hold.lock().as_ref().is_some_and(|hold| hold.handle.session.lock().has_lease(hold.node))
    }

    /// Whether it has been acquired and not released, be it lost or in doubt.
    pub fn is_acquired(&self) -> bool {
        self.hold.lock().is_some()
    }

    /// Whether it has been acquired, and is gone for good.
    pub fn is_lost(&self) -> bool {
        self.hold.lock().as_ref().is_some_and(Hold::is_lost)
    }

    /// Waits out a doubt, and returns whether the lock is held. No outage leaves a doubt for long,
    /// since a session that is not heard of counts as expired.
    pub async fn await_held(&self, wait: &Wait) -> Result<bool> {
        let Some(Hold { handle, node, .. }) = self.hold.lock().clone() else { return Ok(false) };
        let verdict = |machine: &mut Machine| match machine.ledger().node_path(node) {
            Some(_) => machine.has_lease(node).then_some(true),
            None => Some(false),
        };
        Ok(handle.park_until(wait, &[Topic::Token(node)], verdict).await? == Some(true))
    }

    /// Has the callback `token` told if the present hold is lost, or has been.
    pub fn listen(&self, token: Token) {
        let mut hold = self.hold.lock();
        let Some(Hold { handle, node, listeners, .. }) = hold.as_mut() else { return };
        let (session, node) = (handle.session.clone(), *node);
        let tell = move |machine: &mut Machine| {
            machine.ledger().node_path(node).is_none().then(|| machine.emit(token, EventKind::LockLost))
        };
        handle.session.spawn(token, async move { session.until(&[Topic::Token(node)], tell).await });
        listeners.push(token);
    }

    /// The transaction that made its node, if it has been acquired.
    pub fn czxid(&self) -> Option<Zxid> {
        self.hold.lock().as_ref().map(|hold| hold.czxid)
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
        handle.error(Code::SESSIONEXPIRED, self.path()).because(cause).during(Situation::LockLost)
    }

    /// Makes `steps` only if a lock's `node` still exists. Its name is unique, so it cannot be a stranger's.
    pub async fn commit(handle: &Handle, node: &Path, steps: &[Step<'_>], policy: RetryPolicy) -> Committed {
        let steps: Vec<_> = [Step::check(node, -1)].into_iter().chain(steps.iter().cloned()).collect();
        let mut failure = match handle.commit(&steps, policy).await {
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
        match &self.plan.way {
            Way::Queue(queue) => lock_queue::contenders(handle, &queue.parent).await,
            Way::Semaphore(semaphore) => semaphore.contenders(handle).await,
        }
    }
}
