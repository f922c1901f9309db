//! A work queue. Items are `qn-` nodes, as in Curator's simple queue, and stay until they are done.
//!
//! A consumer marks the item that it works on with an ephemeral node under `claims`, so the item of
//! a crashed one goes to the next. Idle consumers line up under `idle`, so a new item wakes only one.

use super::WITHDRAWAL_LIMIT;
use super::lock_queue::{LockQueue, Want};
use super::names::{sequence_of, unique_child};
use crate::proto::{Code, CreateMode, Names, Path, Reply, Result, tolerate};
use crate::session::{Handle, Lookup, Manner, OwnNode, Role, Step, Wait};
use futures_lite::future::zip;
use parking_lot::Mutex;
use std::collections::{BTreeSet, VecDeque};

const ITEM: &str = "qn-";
/// How many items are looked at in one round trip after another consumer has been quicker.
const LOOK_AHEAD: usize = 30;

/// An item that this consumer alone works on. Dropping it gives the item back.
pub struct Claim {
    /// The item.
    pub data: Vec<u8>,
    path: Path,
    _mark: Option<OwnNode>,
}

/// One producer or consumer.
pub struct Queue {
    path: Path,
    claims: Path,
    /// The rest of the last listing, so that draining a long queue does not list it once per item.
    backlog: Mutex<VecDeque<Path>>,
}

impl Queue {
    /// The queue at `path`.
    pub fn new(path: Path) -> Self {
        Self { claims: path.child("claims"), path, backlog: Mutex::default() }
    }

    /// Adds an item, exactly once.
    pub async fn put(&self, handle: &Handle, item: &[u8]) -> Result<()> {
        let (prefix, acl) = (self.path.child(ITEM), handle.terms.acl);
        // If the reply is lost, the receipt tells whether the item went in, even if it is consumed by then.
        let receipt = unique_child(handle, &self.claims, "receipt").await?;
        let steps = [
            Step::create(&prefix, item, acl, CreateMode::Persistent { sequential: true }),
            Step::ephemeral(&receipt, b"", acl, false, Role::Receipt),
        ];
        let put = async || {
            handle.commit(&steps, Manner::Witnessed).await.map_err(|failure| failure.error.at(handle.shown(&self.path)))
        };
        handle.under(&self.claims, CreateMode::PERSISTENT, put).await.map(drop)
    }

    /// Claims the oldest free item. `None` if there was none in time.
    pub async fn claim(&self, handle: &Handle, wait: &Wait) -> Result<Option<Claim>> {
        if let Some(claim) = self.claim_from_backlog(handle).await? {
            return Ok(Some(claim));
        }
        let (items, claims) = zip(handle.children(&self.path, None), handle.children(&self.claims, None)).await;
        self.refill(items?, claims?);
        if let Some(claim) = self.claim_from_backlog(handle).await? {
            return Ok(Some(claim));
        }
        if wait.is_over(&handle.session.lock()) {
            return Ok(None);
        }
        let result = self.await_item(handle, wait).await;
        if !matches!(result, Ok(Some(_))) {
            handle.tidy(WITHDRAWAL_LIMIT).await;
        }
        result
    }

    async fn await_item(&self, handle: &Handle, wait: &Wait) -> Result<Option<Claim>> {
        handle.ensure_path(&self.claims, CreateMode::PERSISTENT, Manner::Housekeeping).await?;
        let idle = LockQueue { parent: self.path.child("idle"), want: Want::Lock, holder: Vec::new() };
        let Some(_first_in_line) = idle.acquire(handle, wait, None).await? else { return Ok(None) };
        let handle = &handle.patient();
        let names = |reply| if let Some(Reply::Names(names, _)) = reply { Some(names) } else { None };
        loop {
            let (items, claims) = zip(
                handle.look_and_watch(&self.path, Lookup::Children),
                handle.look_and_watch(&self.claims, Lookup::Children),
            )
            .await;
            let ((items, new_item), (claims, freed_item)) = (items?, claims?);
            if claims.is_none() {
                handle.ensure_path(&self.claims, CreateMode::PERSISTENT, Manner::Housekeeping).await?;
                continue;
            }
            self.refill(names(items), names(claims));
            if let Some(claim) = self.claim_from_backlog(handle).await? {
                return Ok(Some(claim));
            }
            let out_of_time = wait.is_over(&handle.session.lock());
            if out_of_time
                || !handle.park(wait, |machine| new_item.is_tripped(machine) || freed_item.is_tripped(machine)).await?
            {
                return Ok(None);
            }
        }
    }

    fn refill(&self, items: Option<Names>, claims: Option<Names>) {
        let (items, claims) = (items.unwrap_or_default(), claims.unwrap_or_default());
        let claimed: BTreeSet<_> = claims.iter().collect();
        let mut free: Vec<_> = items.iter().filter(|name| name.starts_with(ITEM) && !claimed.contains(name)).collect();
        // The server's counter wraps from the top to the lowest negative number.
        free.sort_by_cached_key(|name| sequence_of(name).map(|number| number as u32));
        *self.backlog.lock() = free.into_iter().map(|name| self.path.child(name)).collect();
    }

    async fn claim_from_backlog(&self, handle: &Handle) -> Result<Option<Claim>> {
        loop {
            let Some(path) = self.backlog.lock().pop_front() else { return Ok(None) };
            let mark = self.claims.child(path.name());
            let create = || {
                handle.write(Step::ephemeral(&mark, b"", handle.terms.acl, false, Role::Marker), Manner::Housekeeping)
            };
            let mark = match handle.under(&self.claims, CreateMode::PERSISTENT, create).await {
                Err(error) if error.code == Code::NODEEXISTS => None,
                written => written?.node,
            };
            // Read only with the claim in hand: whoever had it before deleted the item before letting go.
            if mark.is_some()
                && let Some(node) = handle.get(&path, None).await?
            {
                return Ok(Some(Claim { data: node.data.unwrap_or_default().to_vec(), path, _mark: mark }));
            }
            self.skip_taken(handle).await?;
        }
    }

    /// Drops from the front of the backlog the items that are done or claimed.
    async fn skip_taken(&self, handle: &Handle) -> Result<()> {
        loop {
            let pair = |item: &Path| [item.clone(), self.claims.child(item.name())];
            let paths: Vec<_> = self.backlog.lock().iter().take(LOOK_AHEAD).flat_map(pair).collect();
            if paths.is_empty() {
                return Ok(());
            }
            let found = handle.look_many(&paths, Lookup::Children, |_, answer| Ok(answer)).await?;
            let taken = found.chunks(2).take_while(|pair| matches!(pair, [Err(Code::NONODE), _] | [_, Ok(_)])).count();
            let mut backlog = self.backlog.lock();
            let taken = taken.min(backlog.len());
            backlog.drain(..taken);
            if taken < LOOK_AHEAD {
                return Ok(());
            }
        }
    }

    /// The work is done, so the item goes: also if an expiry has taken the claim meanwhile.
    pub async fn finish(&self, handle: &Handle, claim: Claim) -> Result<()> {
        let result = handle.write(Step::delete(&claim.path, -1), Manner::Housekeeping).await;
        drop(claim);
        tolerate(result, &[Code::NONODE])
    }

    /// The work failed, so the item is free again, and still the first.
    pub async fn give_back(&self, handle: &Handle, claim: Claim) {
        self.backlog.lock().push_front(claim.path.clone());
        drop(claim);
        handle.tidy(WITHDRAWAL_LIMIT).await;
    }
}
