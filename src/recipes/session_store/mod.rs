//! PHP's session data, where the PECL extension keeps it: in `/php-sessid/<id>`, locked under
//! `/php-sessid/<id>-lock`. Both extensions can therefore serve one site.

mod collector;
mod lifetime;
mod sweep;

use super::{Holdings, Lock, LockKind, default_holder};
use crate::proto::{CREATOR_ACL, Code, CreateMode, Error, Path, Request, Result, Situation, Stat, tolerate};
use crate::session::{CallOptions, Committed, Handle, RetryPolicy, Step, StepError, Wait};
use futures_lite::future::zip;
use lifetime::{LOCK_SUFFIX, has_outlived, lock_path};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use sweep::Sweep;

const MAX_ID_LENGTH: usize = 256;
/// How many ids `session_gc()` deals with at once.
const SWEEP_STEP: usize = 1000;
/// How often a write or a step of a sweep is tried while others, or outages, spoil it.
const ATTEMPTS: usize = 4;

/// How a write records its lifetime in the lock node.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Recording {
    Set,
    Create,
    /// The node is another user's. The session is saved all the same.
    Forbidden,
}

/// One request's access to the sessions.
pub struct SessionStore {
    handle: Handle,
    parent: Path,
    /// Data that has not been written for so long is gone.
    lifetime: Duration,
    /// None if sessions are not locked.
    holdings: Option<Arc<Holdings>>,
    lock: Option<Lock>,
    /// Whether the last read found a node.
    found: bool,
    /// An id of which it could not be learnt whether it has a session, and why.
    unverified: Option<(Path, Error)>,
}

impl SessionStore {
    /// With credentials, the data and the list of ids are theirs alone, whatever the `acl` option says.
    pub fn new(handle: &Handle, lifetime: Duration, holdings: Option<Arc<Holdings>>) -> Self {
        let acl = if handle.session.lock().is_anonymous() { handle.options.acl } else { CREATOR_ACL };
        let parent = handle.options.chroot.top().child("php-sessid");
        // PECL makes the parent only when it connects, so it must not be a container that is reaped.
        let handle =
            handle.with_options(CallOptions { acl, lasting: parent.clone(), ..CallOptions::clone(&handle.options) });
        Self { handle, parent, lifetime, holdings, lock: None, found: false, unverified: None }
    }

    /// An id comes from a cookie. It must not name anything but a session's data, nor show up in a log.
    fn path_of(&self, id: &[u8]) -> Result<Path> {
        let allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b",-".contains(byte);
        if id.len() > MAX_ID_LENGTH || !id.iter().all(allowed) || id.ends_with(LOCK_SUFFIX.as_bytes()) {
            return Err(Error::bad_argument(
                "a session id may have up to 256 of A-Z, a-z, 0-9, \"-\" and \",\", and must not end in \"-lock\"",
            ));
        }
        self.parent.checked_child(id)
    }

    fn is_live(&self, stat: &Stat) -> bool {
        !has_outlived(stat, self.lifetime, SystemTime::now())
    }

    /// Makes a read that sees all that was written before, also on a follower that lags. A server keeps
    /// a session's requests in order, so both go out together.
    async fn after_sync<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        let sync = self.handle.read(Request::Sync { path: &self.parent }, Some(&self.parent));
        let (synced, result) = zip(sync, read).await;
        tolerate(synced, &[Code::NOTREADONLY]).and(result)
    }

    /// False only if it is certain that there is no such session, since PHP then replaces the visitor's
    /// cookie. After a failure, [`read`](Self::read) reports that.
    pub async fn may_exist(&mut self, id: &[u8]) -> bool {
        let Ok(path) = self.path_of(id) else { return false };
        let exists = async || Ok(self.handle.exists(&path, None).await?.is_some_and(|stat| self.is_live(&stat)));
        let result = match exists().await {
            Ok(false) => self.after_sync(exists()).await,
            result => result,
        };
        self.unverified = result.clone().err().map(|error| (path, error));
        result.unwrap_or(true)
    }

    /// Locks a session and reads it.
    pub async fn read(&mut self, id: &[u8], wait: &Wait) -> Result<Vec<u8>> {
        let path = self.path_of(id)?;
        if let Some((_, error)) = self.unverified.take_if(|(unverified, _)| *unverified == path) {
            return Err(error);
        }
        collector::enrol(self.sweep(self.lifetime, false));
        self.lock(&path, wait).await?;
        let get = self.handle.get(&path, None);
        // Taking the lock was a write, which has brought the server up to date.
        let node = if self.lock.is_some() { get.await? } else { self.after_sync(get).await? };
        self.found = node.is_some();
        let live = node.filter(|node| self.is_live(&node.stat));
        Ok(live.and_then(|node| node.data).unwrap_or_default().to_vec())
    }

    async fn lock(&mut self, path: &Path, wait: &Wait) -> Result<()> {
        let Some(holdings) = self.holdings.clone() else { return Ok(()) };
        let lock_path = lock_path(path);
        if self.lock.as_ref().is_some_and(|lock| *lock.path() == lock_path) {
            return Ok(());
        }
        self.unlock().await?;
        // The lock node keeps the session's lifetime, so it must stay when it is empty.
        let handle = self
            .handle
            .with_options(CallOptions { lasting: lock_path.clone(), ..CallOptions::clone(&self.handle.options) });
        let lock = Lock::new(lock_path, LockKind::Exclusive, default_holder(), holdings);
        if !lock.acquire(&handle, wait).await? {
            let cause = match wait.was_unanswered() {
                true => "no server answered in time",
                false => "another request has held this PHP session for all of that time",
            };
            return Err(Error::new(Code::OPERATIONTIMEOUT).because(cause).during(Situation::LockTimeout));
        }
        self.lock = Some(lock);
        Ok(())
    }

    async fn unlock(&mut self) -> Result<()> {
        match self.lock.take() {
            Some(lock) => lock.release().await,
            None => Ok(()),
        }
    }

    /// Under the lock, a write happens only if it is still held, and so is safe to send twice.
    async fn apply(&self, steps: &[Step<'_>]) -> Committed {
        match &self.lock {
            Some(lock) => Lock::commit(&self.handle, &lock.node(&self.handle)?, steps, RetryPolicy::Repeatable).await,
            None => self.handle.commit(steps, RetryPolicy::Once).await,
        }
    }

    /// Makes `steps`, and records the lifetime in the same transaction.
    async fn save(&self, path: &Path, steps: &[Step<'_>]) -> Result<()> {
        let (lock_path, record) = (lock_path(path), lifetime::record(self.lifetime));
        let mut recording = if self.lock.is_some() || self.found { Recording::Set } else { Recording::Create };
        let mut attempts = 1..ATTEMPTS;
        loop {
            let last = match recording {
                Recording::Set => Some(Step::set(&lock_path, &record, -1)),
                Recording::Create => {
                    Some(Step::create(&lock_path, &record, self.handle.options.acl, CreateMode::PERSISTENT))
                }
                Recording::Forbidden => None,
            };
            let all: Vec<_> = steps.iter().cloned().chain(last).collect();
            let Err(StepError { step, error }) = self.apply(&all).await else { return Ok(()) };
            recording = match error.code {
                _ if step != Some(steps.len()) || attempts.next().is_none() => return Err(error),
                Code::NONODE => Recording::Create,
                Code::NODEEXISTS => Recording::Set,
                Code::NOAUTH => Recording::Forbidden,
                _ => return Err(error),
            };
        }
    }

    /// Stores a session's data, which also starts its lifetime anew.
    pub async fn write(&mut self, id: &[u8], data: &[u8]) -> Result<()> {
        let path = self.path_of(id)?;
        // A sweep deletes by version. Ours start at 1, so that it cannot take for an old session one that
        // another handler has just deleted and made again.
        let steps =
            [Step::create(&path, b"", self.handle.options.acl, CreateMode::PERSISTENT), Step::set(&path, data, -1)];
        let mut result = Ok(());
        // Garbage collection, or a request without the lock, can change what there is at any time.
        for _ in 0..ATTEMPTS {
            result = self.save(&path, &steps[usize::from(self.found)..]).await;
            match result.as_ref().map_err(|error| error.code) {
                Err(Code::NONODE) if !self.found => {
                    self.handle.ensure_path(&self.parent, CreateMode::PERSISTENT, RetryPolicy::Housekeeping).await?
                }
                Err(Code::NONODE | Code::NODEEXISTS) => self.found = !self.found,
                _ => break,
            }
        }
        result.inspect(|()| self.found = true)
    }

    /// Starts the lifetime of unchanged data anew. Without the lock, the data may be another request's by now.
    pub async fn touch(&mut self, id: &[u8], data: &[u8]) -> Result<()> {
        if self.lock.is_some() {
            return self.write(id, data).await;
        }
        let path = self.path_of(id)?;
        let Some(node) = self.handle.get(&path, None).await? else { return Ok(()) };
        let stored = node.data.unwrap_or_default();
        // Old data that was read as empty must not come back to life.
        let data = if self.is_live(&node.stat) { &stored } else { data };
        let result = self.save(&path, &[Step::set(&path, data, node.stat.version)]).await;
        tolerate(result, &[Code::BADVERSION, Code::NONODE])
    }

    /// Deletes a session.
    pub async fn destroy(&mut self, id: &[u8]) -> Result<()> {
        self.found = false;
        let result = self.apply(&[Step::delete(&self.path_of(id)?, -1)]).await;
        tolerate(result.map_err(Error::from), &[Code::NONODE])
    }

    fn sweep(&self, lifetime: Duration, takes_unrecorded: bool) -> Sweep {
        Sweep { handle: self.handle.clone(), parent: self.parent.clone(), lifetime, takes_unrecorded }
    }

    /// Deletes the old sessions that nobody has locked, and gives their number. `lifetime` is for
    /// those whose writer recorded none.
    pub async fn collect_garbage(&self, lifetime: Duration) -> Result<usize> {
        let sweep = self.sweep(lifetime, true);
        let mut deleted = 0;
        for entries in self.across_outages(|| sweep.list()).await?.chunks(SWEEP_STEP) {
            deleted += self.across_outages(|| sweep.step_out_of_turn(entries)).await?;
        }
        Ok(deleted)
    }

    async fn across_outages<T, F: Future<Output = Result<T>>>(&self, work: impl Fn() -> F) -> Result<T> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            self.handle.connected().await?;
            match work().await {
                Err(error) if error.code == Code::CONNECTIONLOSS && attempts.next().is_some() => {}
                result => return result,
            }
        }
    }
}
