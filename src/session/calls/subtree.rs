//! Making and deleting whole paths, while others may be doing the same.

use crate::proto::{Code, CreateMode, Error, Path, Reply, Request, Result};
use crate::session::{Handle, Lookup, RetryPolicy, Step, Written};
use futures_lite::future::zip;

/// How often a rival may undo our work before we say so.
const MAX_SETBACKS: u32 = 100;
const DELETE_BATCH: usize = 1000;

impl Handle {
    /// Creates `path` and its missing ancestors in `mode`.
    pub async fn ensure_path(&self, path: &Path, mode: CreateMode, policy: RetryPolicy) -> Result<()> {
        if mode != CreateMode::Container {
            self.session.containers().spare(path);
        }
        let (mut missing, mut setbacks) = (vec![path.clone()], 0);
        while let Some(path) = missing.last() {
            let Some(parent) = path.parent() else { break };
            let mode = if path.contains(&self.options.lasting) { CreateMode::PERSISTENT } else { mode };
            match self.write(Step::create(path, b"", self.options.acl, mode), policy).await {
                Ok(Written { path, stat: Some(stat), .. }) if mode == CreateMode::Container => {
                    let now = self.session.lock().now();
                    self.session.containers().add(path, stat.czxid, now);
                    missing.pop();
                }
                Err(error) if error.code == Code::NONODE && setbacks < MAX_SETBACKS + path.len() as u32 => {
                    setbacks += 1;
                    missing.push(parent);
                }
                // The server looks at the parent's ACL before it looks for the node.
                Err(error) if error.code != Code::NODEEXISTS && !self.is_there_despite(&error, path).await => {
                    return Err(error);
                }
                _ => drop(missing.pop()),
            }
        }
        Ok(())
    }

    async fn is_there_despite(&self, error: &Error, path: &Path) -> bool {
        matches!(error.code, Code::NOAUTH | Code::NOTREADONLY | Code::SESSIONEXPIRED)
            && matches!(self.exists(path, None).await, Ok(Some(_)))
    }

    /// Runs a write that creates children of `parent`, and makes that node if it is missing.
    /// An empty container can be reaped at any moment, so this may take several rounds.
    pub async fn under<T, F: Future<Output = Result<T>>>(
        &self,
        parent: &Path,
        mode: CreateMode,
        mut write: impl FnMut() -> F,
    ) -> Result<T> {
        for _ in 0..MAX_SETBACKS {
            let lacks_parent = |result: &Result<T>| result.as_ref().is_err_and(|error| error.code == Code::NONODE);
            let mut result = write().await;
            if lacks_parent(&result) {
                // Mostly the parent alone is missing, and then the two take one round trip.
                let made;
                (made, result) = zip(self.ensure_path(parent, mode, RetryPolicy::Housekeeping), write()).await;
                if lacks_parent(&result) {
                    made?;
                    continue;
                }
            }
            return result.inspect(|_| self.session.containers().count_child(parent));
        }
        Err(self.error(Code::NONODE, parent).because("another client keeps deleting it"))
    }

    /// Deletes `path` and all below it. It is no error if there is no such node.
    pub async fn delete_recursive(&self, path: &Path) -> Result<()> {
        if *path == self.options.chroot.top() {
            return Err(self
                .error(Code::BADARGUMENTS, path)
                .because("the root cannot be deleted; name a node below it"));
        }
        let (mut batch_size, mut setbacks) = (DELETE_BATCH, 0);
        'afresh: loop {
            let mut steps: Vec<_> = self.descend(path).await?.iter().map(|path| Step::delete(path, -1)).collect();
            steps.reverse();
            let fitting = Request::steps_fitting(steps.iter().map(Step::request), self.options.max_packet / 2);
            for batch in steps.chunks(batch_size.min(fitting).max(1)) {
                match self.commit(batch, RetryPolicy::Repeatable).await.map_err(Error::from) {
                    Ok(_) => {}
                    Err(error) if error.code == Code::NONODE && batch.len() == 1 => {}
                    Err(error) if matches!(error.code, Code::NONODE | Code::NOTEMPTY) && setbacks < MAX_SETBACKS => {
                        // Somebody else is at work here, and smaller batches are spoiled less often.
                        (batch_size, setbacks) = (batch_size / 4, setbacks + 1);
                        continue 'afresh;
                    }
                    Err(error) => return Err(error),
                }
            }
            return Ok(());
        }
    }

    /// `path` and all below it, each after its parent.
    async fn descend(&self, path: &Path) -> Result<Vec<Path>> {
        let (mut found, mut level) = (Vec::new(), vec![path.clone()]);
        while !level.is_empty() {
            let listings = self.look_many(&level, Lookup::Children, |_, listing| Ok(listing)).await?;
            for (path, listing) in std::mem::take(&mut level).into_iter().zip(listings) {
                match listing {
                    Ok(Reply::Names(names, _)) => level.extend(names.iter().map(|name| path.child(name))),
                    Err(Code::NONODE) => continue,
                    // A leaf that we may not read can still be deleted.
                    Ok(_) | Err(Code::NOAUTH) => {}
                    Err(code) => return Err(self.error(code, &path)),
                }
                found.push(path);
            }
        }
        Ok(found)
    }
}
