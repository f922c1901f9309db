//! A shared counter: 8 bytes, big-endian, as Curator's `DistributedAtomicLong` has it.

use super::blame::blame;
use super::names::unique_child;
use crate::proto::{Code, CreateMode, Path, Result};
use crate::session::{Handle, RetryPolicy, Role, Step};

/// The counter at a path. It is 0 while there is no such node.
pub struct Counter(pub Path);

impl Counter {
    /// The value now.
    pub async fn get(&self, handle: &Handle) -> Result<i64> {
        Ok(self.read(handle).await?.map_or(0, |(value, _)| value))
    }

    /// The value and the node's version.
    async fn read(&self, handle: &Handle) -> Result<Option<(i64, i32)>> {
        let Some(node) = handle.get(&self.0, None).await? else { return Ok(None) };
        let value = match node.data.as_deref().unwrap_or_default() {
            [] => 0,
            bytes => bytes.try_into().map(i64::from_be_bytes).map_err(|_| {
                let cause = format!("it holds {} bytes, and a counter has 8", bytes.len());
                handle.error(Code::DATAINCONSISTENCY, &self.0).because(cause)
            })?,
        };
        Ok(Some((value, node.stat.version)))
    }

    /// Adds `amount` exactly once, and gives the new value.
    pub async fn add(&self, handle: &Handle, amount: i64) -> Result<i64> {
        loop {
            let Some((value, version)) = self.read(handle).await? else {
                handle.ensure_path(&self.0, CreateMode::PERSISTENT, RetryPolicy::Repeatable).await?;
                continue;
            };
            let overflow = || {
                handle.error(Code::BADARGUMENTS, &self.0).because(format!("{value} + {amount} does not fit in 64 bits"))
            };
            let sum = value.checked_add(amount).ok_or_else(overflow)?;
            // If the reply is lost, the receipt tells whether the sum was written.
            let (receipt, bytes) = (unique_child(handle, &self.0, "receipt").await?, sum.to_be_bytes());
            let steps = [
                Step::set(&self.0, &bytes, version),
                Step::ephemeral(&receipt, b"", handle.options.acl, false, Role::Receipt),
            ];
            match handle.commit(&steps, RetryPolicy::Witnessed).await {
                Ok(_) => return Ok(sum),
                Err(failure) if matches!(failure.error.code, Code::BADVERSION | Code::NONODE) => {}
                Err(failure) => return Err(blame(handle, &self.0, failure.error)),
            }
        }
    }
}
