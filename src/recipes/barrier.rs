//! A barrier: processes wait for as long as its node exists.

use crate::proto::{Code, CreateMode, Path, Result, tolerate};
use crate::session::{Handle, Lookup, RetryPolicy, Step, Wait};

/// The barrier at a path. It stays raised until somebody lowers it, as Curator's does.
pub struct Barrier(pub Path);

impl Barrier {
    /// Raises it, if it is not raised.
    pub async fn raise(&self, handle: &Handle) -> Result<()> {
        handle.ensure_path(&self.0, CreateMode::PERSISTENT, RetryPolicy::Repeatable).await
    }

    /// Lowers it, if it is raised.
    pub async fn lower(&self, handle: &Handle) -> Result<()> {
        tolerate(handle.write(Step::delete(&self.0, -1), RetryPolicy::Repeatable).await, &[Code::NONODE])
    }

    /// Returns whether it was lowered in time.
    pub async fn wait(&self, handle: &Handle, wait: &Wait) -> Result<bool> {
        handle.within(wait, handle.await_node(&self.0, Lookup::Data, wait, |node| node.is_none())).await
    }
}
