//! A work queue. Items are `qn-` nodes, as in Curator's simple queue, and stay until they are done.
//!
//! A consumer marks the item that it works on with an ephemeral node under `claims`, so the item of
//! a crashed one goes to the next. Idle consumers line up under `idle`, so a new item wakes only one.

use super::WITHDRAWAL_LIMIT;
use super::blame::blame;
use super::lock_queue::{LockQueue, Want};
use super::names::{sequence_of, unique_child};
use crate::proto::{Code, CreateMode, Names, Path, Reply, Result, tolerate};
use crate::session::{Handle, Lookup, OwnNode, RetryPolicy, Role, Step, Wait};
use futures_lite::future::zip;
use parking_lot::Mutex;
use std::collections::{BTreeSet, VecDeque};

const ITEM: &str = "qn-";
/// How many items are looked at in one round trip after another consumer has been quicker.
const LOOK_AHEAD: usize = 30;
/// The same when the aim is only to learn whether an older item has been given back.
const GLANCE_AHEAD: usize = 4;

/// An item that this consumer alone works on. Dropping it gives the item back.
pub struct Claim {
    /// The item.
    pub data: Vec<u8>,
    path: Path,
    _mark: Option<OwnNode>,
}

/// An item of the last listing that is not known to be done.
struct Pending {
    path: Path,
    /// Somebody worked on it when last seen. It may be given back, and is then the oldest again.
    is_claimed: bool,
}

/// One producer or consumer.
pub struct Queue {
    path: Path,
    claims: Path,
    /// The rest of the last listing, so that draining a long queue does not list it once per item.
    backlog: Mutex<VecDeque<Pending>>,
}

impl Queue {
    /// The queue at `path`.
    pub fn new(path: Path) -> Self {
        Self { claims: path.child("claims"), path, backlog: Mutex::default() }
    }

    /// Adds an item, exactly once.
    pub async fn put(&self, handle: &Handle, item: &[u8]) -> Result<()> {
        let (prefix, acl) = (self.path.child(ITEM), handle.options.acl);
        // If the reply is lost, the receipt tells whether the item went in, even if it is consumed by then.
        let receipt = unique_child(handle, &self.claims, "receipt").await?;
        let steps = [
            Step::create(&prefix, item, acl, CreateMode::Persistent { sequential: true }),
            Step::ephemeral(&receipt, b"", acl, false, Role::Receipt),
        ];
        let put = async || Ok(handle.commit(&steps, RetryPolicy::Witnessed).await?);
        handle
            .under(&self.claims, CreateMode::PERSISTENT, put)
            .await
            .map(drop)
            .map_err(|error| blame(handle, &self.path, error))
    }

    /// Claims the oldest free item. `None` if there was none in time.
    pub async fn claim(&self, handle: &Handle, wait: &Wait) -> Result<Option<Claim>> {
        let result = handle.within(wait, self.find_item(handle, wait)).await;
        if !matches!(result, Ok(Some(_))) {
            handle.tidy_after(wait, WITHDRAWAL_LIMIT).await;
        }
        result.map_err(|error| blame(handle, &self.path, error))
    }

    async fn find_item(&self, handle: &Handle, wait: &Wait) -> Result<Option<Claim>> {
        if self.backlog.lock().front().is_some_and(|oldest| oldest.is_claimed) {
            self.review_backlog(handle, GLANCE_AHEAD).await?;
        }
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
        self.await_item(handle, wait).await
    }

    async fn await_item(&self, handle: &Handle, wait: &Wait) -> Result<Option<Claim>> {
        handle.ensure_path(&self.claims, CreateMode::PERSISTENT, RetryPolicy::Housekeeping).await?;
        let idle = LockQueue { parent: self.path.child("idle"), want: Want::Lock, holder: Vec::new() };
        // A consumer that is busy in a callback would keep new items from all who are in line behind it.
        wait.give_way_in(&idle.parent);
        let Some(mut first_in_line) = idle.acquire(handle, wait, None).await? else { return Ok(None) };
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
                handle.ensure_path(&self.claims, CreateMode::PERSISTENT, RetryPolicy::Housekeeping).await?;
                continue;
            }
            self.refill(names(items), names(claims));
            if let Some(claim) = self.claim_from_backlog(handle).await? {
                return Ok(Some(claim));
            }
            let out_of_time = wait.is_over(&handle.session.lock());
            if out_of_time || !handle.await_watches(wait, &[&new_item, &freed_item], Some(&first_in_line.node)).await? {
                return Ok(None);
            }
            if first_in_line.is_lost(&handle.session.lock()) {
                drop((new_item, freed_item));
                let Some(place) = idle.acquire(handle, wait, None).await? else { return Ok(None) };
                first_in_line = place;
            }
        }
    }

    fn refill(&self, items: Option<Names>, claims: Option<Names>) {
        let (items, claims) = (items.unwrap_or_default(), claims.unwrap_or_default());
        let claimed: BTreeSet<_> = claims.iter().collect();
        let mut items: Vec<_> = items.iter().filter(|name| name.starts_with(ITEM)).collect();
        // The server's counter wraps from the top to the lowest negative number.
        items.sort_by_cached_key(|name| sequence_of(name).map(|number| number as u32));
        let pending = |name| Pending { path: self.path.child(name), is_claimed: claimed.contains(name) };
        *self.backlog.lock() = items.into_iter().map(pending).collect();
    }

    /// The oldest item that was free when last seen. It is about to be claimed, by this consumer or another.
    fn pick(&self) -> Option<Path> {
        let mut backlog = self.backlog.lock();
        let item = backlog.iter_mut().find(|item| !item.is_claimed)?;
        item.is_claimed = true;
        Some(item.path.clone())
    }

    async fn claim_from_backlog(&self, handle: &Handle) -> Result<Option<Claim>> {
        loop {
            let Some(path) = self.pick() else { return Ok(None) };
            let mark = self.claims.child(path.name());
            let create = || {
                handle.write(
                    Step::ephemeral(&mark, b"", handle.options.acl, false, Role::Marker),
                    RetryPolicy::Housekeeping,
                )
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
            self.review_backlog(handle, LOOK_AHEAD).await?;
        }
    }

    /// Brings the front of the backlog up to date, as far as its first free item.
    async fn review_backlog(&self, handle: &Handle, mut ahead: usize) -> Result<()> {
        let mut reviewed = 0;
        loop {
            let paths: Vec<_> = {
                let backlog = self.backlog.lock();
                let claimed = backlog.iter().skip(reviewed).take_while(|item| item.is_claimed).count();
                let pair = |item: &Pending| [item.path.clone(), self.claims.child(item.path.name())];
                backlog.iter().skip(reviewed).take(claimed + ahead).flat_map(pair).collect()
            };
            if paths.is_empty() {
                return Ok(());
            }
            let found = handle.look_many(&paths, Lookup::Children, |_, answer| Ok(answer)).await?;
            let mut backlog = self.backlog.lock();
            let mut has_free = false;
            for pair in found.chunks(2) {
                if matches!(pair, [Err(Code::NONODE), _]) {
                    backlog.remove(reviewed);
                } else if let Some(item) = backlog.get_mut(reviewed) {
                    // A claim that this consumer may not read is a claim all the same.
                    item.is_claimed = !matches!(pair, [_, Err(Code::NONODE)]);
                    has_free |= !item.is_claimed;
                    reviewed += 1;
                }
            }
            if has_free {
                return Ok(());
            }
            ahead = LOOK_AHEAD;
        }
    }

    /// The work is done, so the item goes: also if an expiry has taken the claim meanwhile.
    pub async fn finish(&self, handle: &Handle, claim: Claim) -> Result<()> {
        let result = handle.write(Step::delete(&claim.path, -1), RetryPolicy::Housekeeping).await;
        tolerate(result, &[Code::NONODE]).map_err(|error| blame(handle, &self.path, error))?;
        let mut backlog = self.backlog.lock();
        let position = backlog.iter().position(|item| item.path == claim.path);
        position.and_then(|position| backlog.remove(position));
        Ok(())
    }

    /// The work failed, so the item is free again, and keeps its place in the order.
    pub async fn give_back(&self, handle: &Handle, claim: Claim) {
        drop(claim);
        handle.tidy(WITHDRAWAL_LIMIT).await;
    }
}
