//! A session's age, and the lifetime that its writer records beside it.
//!
//! The record is the data of the session's lock node. The session's own node therefore stays as other
//! handlers expect it, and their garbage collection removes records as it does any empty lock node.

use crate::proto::{Node, Path, Stat};
use std::time::{Duration, SystemTime};

pub(super) const LOCK_SUFFIX: &str = "-lock";
const RECORD_PREFIX: &str = "lifetime=";

pub(super) fn lock_path(session: &Path) -> Path {
    Path::trusted(&[session, LOCK_SUFFIX].concat())
}

pub(super) fn record(lifetime: Duration) -> Vec<u8> {
    format!("{RECORD_PREFIX}{}", lifetime.as_secs()).into_bytes()
}

pub(super) fn recorded(lock: &Node) -> Option<Duration> {
    let seconds = str::from_utf8(lock.data.as_deref()?).ok()?.strip_prefix(RECORD_PREFIX)?;
    seconds.parse().ok().map(Duration::from_secs)
}

/// When a node was last written, by the clock of the ensemble's leader.
pub(super) fn written(stat: &Stat) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(stat.mtime.max(0) as u64)
}

pub(super) fn has_outlived(stat: &Stat, lifetime: Duration, now: SystemTime) -> bool {
    now.duration_since(written(stat)).is_ok_and(|age| age > lifetime)
}
