//! PHP's session data, where the PECL extension keeps it: in `/php-sessid/<id>`, locked under
//! `/php-sessid/<id>-lock`. Both extensions can therefore serve one site.

use super::{Holdings, Lock, LockKind, default_holder};
use crate::proto::{CREATOR_ACL, Code, CreateMode, Error, Path, Result, Situation, Stat, tolerate};
use crate::session::{Handle, Manner, Step, Terms, Wait};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const LOCK_SUFFIX: &str = "-lock";
const MAX_ID_LENGTH: usize = 256;
/// How many nodes garbage collection asks about at once.
const SWEEP_BATCH: usize = 500;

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
}

impl SessionStore {
    /// With credentials, the data and the list of ids are theirs alone, whatever the `acl` option says.
    pub fn new(handle: &Handle, lifetime: Duration, holdings: Option<Arc<Holdings>>) -> Self {
        let acl = if handle.session.lock().is_anonymous() { handle.terms.acl } else { CREATOR_ACL };
        let parent = handle.terms.chroot.top().child("php-sessid");
        // PECL makes the parent only when it connects, so it must not be a container that is reaped.
        let handle = handle.with_terms(Terms { acl, lasting: parent.clone(), ..Terms::clone(&handle.terms) });
        Self { handle, parent, lifetime, holdings, lock: None, found: false }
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

    fn is_stale(stat: &Stat, lifetime: Duration) -> bool {
        let written = SystemTime::UNIX_EPOCH + Duration::from_millis(stat.mtime.max(0) as u64);
        written.elapsed().is_ok_and(|age| age > lifetime)
    }

    /// Whether there is such a session.
    pub async fn exists(&self, id: &[u8]) -> Result<bool> {
        let Ok(path) = self.path_of(id) else { return Ok(false) };
        Ok(self.handle.exists(&path, None).await?.is_some_and(|stat| !Self::is_stale(&stat, self.lifetime)))
    }

    /// Locks a session and reads it.
    pub async fn read(&mut self, id: &[u8], wait: &Wait) -> Result<Vec<u8>> {
        let path = self.path_of(id)?;
        self.lock(&path, wait).await?;
        let node = self.handle.get(&path, None).await?;
        self.found = node.is_some();
        let live = node.filter(|node| !Self::is_stale(&node.stat, self.lifetime));
        Ok(live.and_then(|node| node.data).unwrap_or_default().to_vec())
    }

    async fn lock(&mut self, path: &Path, wait: &Wait) -> Result<()> {
        let Some(holdings) = self.holdings.clone() else { return Ok(()) };
        let lock_path = Path::trusted(&[path, LOCK_SUFFIX].concat());
        if self.lock.as_ref().is_some_and(|lock| *lock.path() == lock_path) {
            return Ok(());
        }
        self.unlock().await?;
        let lock = Lock::new(lock_path, LockKind::Exclusive, default_holder(), holdings);
        if !lock.acquire(&self.handle, wait).await? {
            let cause = "another request has held this PHP session for all of that time";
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
    async fn apply(&self, step: Step<'_>) -> Result<()> {
        match &self.lock {
            Some(lock) => Lock::commit(&self.handle, &lock.node(&self.handle)?, &[step], Manner::Repeatable).await?,
            None => self.handle.commit(&[step], Manner::Once).await?,
        };
        Ok(())
    }

    /// Stores a session's data, which also starts its lifetime anew.
    pub async fn write(&mut self, id: &[u8], data: &[u8]) -> Result<()> {
        let path = self.path_of(id)?;
        let mut result = Ok(());
        // Garbage collection, or a request without the lock, can change what there is at any time.
        for _ in 0..4 {
            let create = Step::create(&path, data, self.handle.terms.acl, CreateMode::PERSISTENT);
            result = self.apply(if self.found { Step::set(&path, data, -1) } else { create }).await;
            match result.as_ref().map_err(|error| error.code) {
                Err(Code::NONODE) if !self.found => {
                    self.handle.ensure_path(&self.parent, CreateMode::PERSISTENT, Manner::Housekeeping).await?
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
        let result = self.apply(Step::set(&path, &node.data.unwrap_or_default(), node.stat.version)).await;
        tolerate(result, &[Code::BADVERSION, Code::NONODE])
    }

    /// Deletes a session.
    pub async fn destroy(&mut self, id: &[u8]) -> Result<()> {
        self.found = false;
        tolerate(self.apply(Step::delete(&self.path_of(id)?, -1)).await, &[Code::NONODE])
    }

    /// Deletes the sessions older than `lifetime` that nobody has locked, and the empty lock nodes
    /// that PECL leaves behind. Gives the number of sessions.
    pub async fn collect_garbage(&self, lifetime: Duration) -> Result<usize> {
        let paths = self.handle.child_paths(&self.parent).await?;
        let (mut stale, mut locked) = (Vec::new(), std::collections::HashSet::new());
        for batch in paths.chunks(SWEEP_BATCH) {
            for (path, stat) in batch.iter().zip(self.handle.stat_many(batch).await?) {
                match (stat, path.strip_suffix(LOCK_SUFFIX)) {
                    (Some(stat), Some(data)) if stat.num_children > 0 => drop(locked.insert(data)),
                    (Some(stat), _) if Self::is_stale(&stat, lifetime) => stale.push(Step::delete(path, stat.version)),
                    _ => {}
                }
            }
        }
        stale.retain(|step| !locked.contains(&*step.path));
        let mut deleted = 0;
        for step in stale {
            let is_data = !step.path.ends_with(LOCK_SUFFIX);
            match self.handle.write(step, Manner::Housekeeping).await {
                Ok(_) => deleted += usize::from(is_data),
                Err(error) if matches!(error.code, Code::NONODE | Code::BADVERSION | Code::NOTEMPTY | Code::NOAUTH) => {
                }
                Err(error) => return Err(error),
            }
        }
        Ok(deleted)
    }
}
