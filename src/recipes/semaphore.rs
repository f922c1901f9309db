//! A semaphore, laid out as Curator's: contenders take turns under `locks`, and the first adds a node
//! under `leases` and waits until there are few enough. So a release wakes that one alone.

use super::Holdings;
use super::lock_queue::{self, LockQueue, Place, Turn, Want};
use crate::proto::{Path, Reply, Result};
use crate::session::{Handle, Lookup, Wait};
use std::time::Duration;

/// A contender that is out of time bears with others who are only passing the gate, while leases
/// are free: for so many moments.
const GRACE_MOMENTS: usize = 10;
const MOMENT: Duration = Duration::from_millis(100);

pub(super) struct Semaphore {
    gate: LockQueue,
    pub leases: LockQueue,
    capacity: usize,
}

impl Semaphore {
    pub fn new(path: &Path, holder: Vec<u8>, capacity: usize) -> Self {
        Self {
            gate: LockQueue { parent: path.child("locks"), want: Want::Gate, holder: holder.clone() },
            leases: LockQueue { parent: path.child("leases"), want: Want::Lease, holder },
            capacity,
        }
    }

    pub async fn acquire(&self, handle: &Handle, wait: &Wait, holdings: &Holdings) -> Result<Option<Place>> {
        holdings.forbid_deadlock(handle, &self.leases.parent, self.capacity, wait)?;
        let mut queueing = handle.clone();
        loop {
            let Some(gate) = self.pass_gate(&queueing, wait).await? else { return Ok(None) };
            queueing = handle.patient();
            let Some(mut lease) = self.leases.enter(&queueing, wait).await? else { return Ok(None) };
            // After an expiry the lease can be the new session's. Two waiters with leases would block each other.
            if gate.is_lost(&handle.session.lock()) {
                continue;
            }
            match self.await_room(&queueing, &mut lease, wait).await? {
                Turn::Come => return Ok(Some(lease)),
                Turn::TimedOut => return Ok(None),
                Turn::Forfeited => drop(gate),
            }
        }
    }

    async fn pass_gate(&self, handle: &Handle, wait: &Wait) -> Result<Option<Place>> {
        let mut gate = self.gate.acquire(handle, wait, None).await?;
        for _ in 0..GRACE_MOMENTS {
            if gate.is_some()
                || handle.children(&self.leases.parent, None).await?.unwrap_or_default().iter().len() >= self.capacity
            {
                break;
            }
            let moment = Wait::new(handle.session.lock().now(), Some(MOMENT));
            gate = self.gate.acquire(handle, &moment, None).await?;
        }
        Ok(gate)
    }

    /// Each holder has seen at most `capacity` leases, its own among them, so there are no more holders.
    async fn await_room(&self, handle: &Handle, lease: &mut Place, wait: &Wait) -> Result<Turn> {
        if lease.first_listing().is_some_and(|names| names.iter().len() <= self.capacity) {
            return lease.confirm(handle).await;
        }
        loop {
            let (listing, watch) = handle.look_and_watch(&self.leases.parent, Lookup::Children).await?;
            match listing {
                Some(Reply::Names(names, _)) if lease.is_in(&names) && names.iter().len() <= self.capacity => {
                    return lease.confirm(handle).await;
                }
                Some(Reply::Names(names, _)) if lease.is_in(&names) => {}
                _ => return Ok(Turn::Forfeited),
            }
            if !handle.await_watches(wait, &[&watch], Some(&lease.node)).await? {
                return Ok(Turn::TimedOut);
            }
            if lease.is_lost(&handle.session.lock()) {
                return Ok(Turn::Forfeited);
            }
        }
    }

    pub async fn contenders(&self, handle: &Handle) -> Result<Vec<Vec<u8>>> {
        let mut all = lock_queue::contenders(handle, &self.leases.parent).await?;
        // A lease beyond these is that of the first waiter, who is listed at the gate.
        all.truncate(self.capacity);
        all.extend(lock_queue::contenders(handle, &self.gate.parent).await?);
        Ok(all)
    }
}
