//! The queue behind every lock, the semaphore and the election.
//!
//! A contender is a sequential ephemeral node. It may go when no node that blocks it has a lower
//! number, and until then it watches only the nearest that does, so a release wakes nobody in vain.

use super::Holdings;
use super::names::{self, KAZOO_LOCK, KAZOO_READ, UNIQUE_PREFIX, is_reader, sequence_of, unique_child};
use crate::proto::{Code, CreateMode, Names, Path, Reply, Result, Zxid};
use crate::session::{Change, Handle, Lookup, Machine, OwnNode, RetryPolicy, Role, Step, Token, Topic, Wait};
use futures_lite::future::zip;
use std::collections::BTreeSet;

/// The server's counter is a signed 32-bit number. At its top, new nodes tie or would go first.
const HIGHEST_NUMBER: i32 = 1 << 30;

/// What a contender wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Want {
    Lock,
    Read,
    Write,
    Leadership,
    /// The turn to ask for a semaphore's lease.
    Gate,
    Lease,
}

impl Want {
    fn suffix(self, rank: Option<i32>) -> String {
        match self {
            Self::Lock => names::contender_suffix(&["lock-"], rank, KAZOO_LOCK),
            Self::Read => names::contender_suffix(&["__READ__"], rank, KAZOO_READ),
            Self::Write => names::contender_suffix(&["__WRIT__"], rank, KAZOO_LOCK),
            // Curator's `LeaderLatch` looks for the first label, and its `LeaderSelector` for the second.
            Self::Leadership => names::contender_suffix(&["latch-", "lock-"], rank, KAZOO_LOCK),
            // kazoo's semaphore has another layout, so these need only be Curator's.
            Self::Gate => "lock-".into(),
            Self::Lease => "lease-".into(),
        }
    }

    /// Whether it matters that a client which orders by text sorts this contender after `name`.
    fn must_sort_after(self, name: &str) -> bool {
        match self {
            // Or else the two would wait for each other.
            Self::Lock | Self::Read | Self::Write => self.is_blocked_by(name) && names::orders_by_text(name),
            // Curator also tells its callers who leads, and goes by that order.
            Self::Leadership => true,
            Self::Gate | Self::Lease => false,
        }
    }

    fn is_blocked_by(self, name: &str) -> bool {
        self != Self::Read || !is_reader(name)
    }
}

/// A queue, as one contender sees it.
#[derive(Clone)]
pub(super) struct LockQueue {
    pub parent: Path,
    pub want: Want,
    /// The data of the contender's node.
    pub holder: Vec<u8>,
}

/// A contender's node. Dropping it withdraws the contender.
pub(super) struct Place {
    pub node: OwnNode,
    pub path: Path,
    pub czxid: Zxid,
    number: i32,
    /// The children as they were just after it was created.
    listing: Option<Names>,
}

/// How a wait in the queue ended.
pub(super) enum Turn {
    Come,
    TimedOut,
    /// The node is gone, so the contender must queue again.
    Forfeited,
}

impl Place {
    pub fn token(&self) -> Token {
        self.node.token()
    }

    pub fn is_lost(&self, machine: &Machine) -> bool {
        self.node.is_lost(machine)
    }

    pub fn is_in(&self, names: &Names) -> bool {
        names.iter().any(|name| name == self.path.name())
    }

    /// The contenders that came before this one, with their numbers.
    fn ahead<'a>(&self, names: &'a Names) -> impl Iterator<Item = (i64, &'a str)> {
        let own = (i64::from(self.number), self.path.name());
        names.iter().filter_map(|name| Some((sequence_of(name)?, name))).filter(move |other| *other < own)
    }

    /// The listing that came with the node, if it has not been used and shows the node.
    pub fn first_listing(&mut self) -> Option<Names> {
        self.listing.take().filter(|names| self.is_in(names))
    }

    /// Having the turn counts only with a valid lease.
    pub async fn confirm(&self, handle: &Handle) -> Result<Turn> {
        let token = self.token();
        let known = |machine: &mut Machine| machine.has_lease(token) || self.is_lost(machine) || machine.is_read_only();
        handle.connected_and(&[Topic::Token(token)], known).await?;
        match &*handle.session.lock() {
            machine if machine.has_lease(token) => Ok(Turn::Come),
            machine if self.is_lost(machine) => Ok(Turn::Forfeited),
            _ => Err(handle.error(Code::NOTREADONLY, &self.path)),
        }
    }
}

impl LockQueue {
    /// Queues, and waits for the turn. `None` if it did not come in time.
    pub async fn acquire(&self, handle: &Handle, wait: &Wait, holdings: Option<&Holdings>) -> Result<Option<Place>> {
        let mut queueing = handle.clone();
        loop {
            let Some(mut place) = self.enter_until(&queueing, wait, wait).await? else { return Ok(None) };
            match self.await_turn(handle, &mut place, wait, holdings).await? {
                Turn::Come => return Ok(Some(place)),
                Turn::TimedOut => return Ok(None),
                Turn::Forfeited => queueing = handle.patient(),
            }
        }
    }

    /// Takes a place at the back. `None` if the parent had to be made anew, and was not free in time.
    pub async fn enter(&self, handle: &Handle, wait: &Wait) -> Result<Option<Place>> {
        self.enter_until(handle, wait, &Wait::default()).await
    }

    /// Queues again with a higher rank for as long as other clients would sort the node before one that is
    /// ahead of it. Once `stay` is over any place will do, since the contender will not wait there.
    async fn enter_until(&self, handle: &Handle, wait: &Wait, stay: &Wait) -> Result<Option<Place>> {
        // The first node is kept meanwhile. Those clients all wait for it, so they cannot keep overtaking.
        let mut retry: Option<(Place, i32)> = None;
        loop {
            let create = || self.create_node(handle, retry.as_ref());
            let Some(mut place) = handle.under(&self.parent, CreateMode::Container, create).await? else { continue };
            // Leases are counted, not ordered.
            if !(0..=HIGHEST_NUMBER).contains(&place.number) && self.want != Want::Lease {
                retry = None;
                let drawn_at = place.czxid;
                handle.remove(place.node.keep()).await?;
                if !self.renew_parent(handle, drawn_at, wait).await? {
                    return Ok(None);
                }
                continue;
            }
            let rank = retry.as_ref().map(|(_, rank)| *rank);
            // The parent is a new one, and those who come later would not wait for such a rank.
            if rank >= Some(place.number) {
                retry = None;
                continue;
            }
            let listing = self.listing(&handle.patient(), &mut place).await?;
            if listing.iter().any(names::is_kazoos) {
                // kazoo makes a lock's parent once, and fails if that goes.
                handle.session.containers().spare(&self.parent);
            }
            let sorts_later = |name| names::rank_of(name) > rank.map(i64::from);
            let overtakes = place.ahead(&listing).any(|(_, name)| self.want.must_sort_after(name) && sorts_later(name));
            if !overtakes || stay.is_over(&handle.session.lock()) {
                // After a retry it shows the first node, which is about to go.
                place.listing = retry.is_none().then_some(listing);
                return Ok(Some(place));
            }
            let rank = place.number;
            retry = Some((retry.map_or(place, |(first, _)| first), rank));
        }
    }

    async fn listing(&self, handle: &Handle, place: &mut Place) -> Result<Names> {
        match place.first_listing() {
            Some(names) => Ok(names),
            None => Ok(handle.children(&self.parent, None).await?.unwrap_or_default()),
        }
    }

    /// The create and the listing go out together, so an uncontended lock is one round trip.
    async fn create_node(&self, handle: &Handle, retry: Option<&(Place, i32)>) -> Result<Option<Place>> {
        let suffix = self.want.suffix(retry.map(|(_, rank)| *rank));
        let prefix = match retry.and_then(|(first, _)| names::unique_part(first.path.name())) {
            Some(unique) => self.parent.child(&[unique, &suffix].concat()),
            None => unique_child(handle, &self.parent, &suffix).await?,
        };
        let create = handle.write(
            Step::ephemeral(&prefix, &self.holder, handle.options.acl, true, Role::Place),
            RetryPolicy::Housekeeping,
        );
        let (written, listing) = zip(create, handle.children(&self.parent, None)).await;
        let written = written.map_err(|error| error.at(handle.shown(&self.parent)))?;
        let number = written.path.sequence_after(&prefix).unwrap_or(-1);
        let (path, listing) = (written.path, listing.ok().flatten());
        Ok(written.node.and_then(|node| Some(Place { czxid: node.czxid()?, node, path, number, listing })))
    }

    /// Restarts the parent's counter, once no contender is left. Returns whether to queue again.
    async fn renew_parent(&self, handle: &Handle, drawn_at: Zxid, wait: &Wait) -> Result<bool> {
        let refuse = |why: &str| {
            let cause = format!("its sequence counter is nearly used up, and it cannot be made anew since {why}");
            Err(handle.error(Code::INVALIDSTATE, &self.parent).because(cause))
        };
        loop {
            let (listing, watch) = handle.look_and_watch(&self.parent, Lookup::Children).await?;
            let Some(Reply::Names(names, Some(stat))) = listing else { return Ok(true) };
            if stat.czxid > drawn_at {
                return Ok(true);
            } else if stat.data_length > 0 {
                return refuse("it holds data; move the data elsewhere and delete the node");
            } else if let Some(other) = names.iter().find(|name| sequence_of(name).is_none()) {
                return refuse(&format!("it has the child {other}; move that elsewhere"));
            } else if stat.num_children > 0 {
                if !handle.await_watches(wait, &[&watch], None).await? {
                    return Ok(false);
                }
                continue;
            }
            let renew = async {
                let (acl, _) = handle.acl(&self.parent).await?;
                // A parent with an ACL of its own must not be reaped, and come back with ours.
                let mode = if acl == handle.options.acl { CreateMode::Container } else { CreateMode::PERSISTENT };
                let create = Change::Create { data: Some(b"".into()), acl: acl.into(), mode, role: Role::Plain };
                let steps =
                    [Step::delete(&self.parent, stat.version), Step { path: self.parent.clone(), change: create }];
                Result::Ok(handle.commit(&steps, RetryPolicy::Housekeeping).await?)
            };
            match renew.await {
                Err(error) if matches!(error.code, Code::NONODE | Code::NOTEMPTY | Code::BADVERSION) => {}
                result => return result.map(|_| true),
            }
        }
    }

    /// Waits until nothing ahead of `place` blocks it. The turn always comes from a listing, which
    /// also shows that nobody has deleted this node meanwhile.
    pub async fn await_turn(
        &self,
        handle: &Handle,
        place: &mut Place,
        wait: &Wait,
        holdings: Option<&Holdings>,
    ) -> Result<Turn> {
        let handle = &handle.patient();
        let mut bystanders = Vec::new();
        loop {
            let names = self.listing(handle, place).await?;
            if !place.is_in(&names) {
                return Ok(Turn::Forfeited);
            }
            let blockers = place
                .ahead(&names)
                .filter(|(_, name)| self.want.is_blocked_by(name) && !bystanders.iter().any(|b| b == name));
            let Some((_, nearest)) = blockers.max() else { return place.confirm(handle).await };
            // A name of this form is surely a contender's, so a call that is out of time can save the read.
            if wait.is_over(&handle.session.lock()) && nearest.starts_with(UNIQUE_PREFIX) {
                return Ok(Turn::TimedOut);
            }
            // A data read, since unlike `exists` it leaves no watch on a node that has gone. The
            // parent's listing serves for a node whose ACL hides it.
            let (found, watch) = match handle.look_and_watch(&self.parent.child(nearest), Lookup::Data).await {
                Err(error) if error.code == Code::NOAUTH => {
                    match handle.look_and_watch(&self.parent, Lookup::Children).await? {
                        (Some(Reply::Names(now, _)), watch) if now.iter().any(|name| name == nearest) => (None, watch),
                        _ => continue,
                    }
                }
                result => match result? {
                    (Some(reply), watch) => (reply.stat(), watch),
                    (None, _) => continue,
                },
            };
            // Another lock's parent, say, whose name happens to end in ten digits.
            if found.is_some_and(|stat| !stat.is_ephemeral()) {
                bystanders.push(nearest.to_owned());
                continue;
            }
            holdings.map_or(Ok(()), |holdings| holdings.forbid_deadlock(handle, &self.parent, 1, wait))?;
            if !handle.await_watches(wait, &[&watch], Some(&place.node)).await? {
                return Ok(Turn::TimedOut);
            }
            if place.is_lost(&handle.session.lock()) {
                return Ok(Turn::Forfeited);
            }
        }
    }
}

/// The data of the contenders under `parent`, first in line first.
pub(super) async fn contenders(handle: &Handle, parent: &Path) -> Result<Vec<Vec<u8>>> {
    let names = handle.children(parent, None).await?.unwrap_or_default();
    let mut numbered: Vec<_> = names.iter().filter_map(|name| Some((sequence_of(name)?, name))).collect();
    numbered.sort_unstable();
    // A contender that is queueing again has two nodes for a moment.
    let mut seen = BTreeSet::new();
    numbered.retain(|(_, name)| names::unique_part(name).is_none_or(|unique| seen.insert(unique)));
    let paths: Vec<_> = numbered.iter().map(|(_, name)| parent.child(name)).collect();
    let nodes = handle.get_many(&paths, |node| node).await?.into_iter().flatten();
    Ok(nodes.filter(|node| node.stat.is_ephemeral()).map(|node| node.data.unwrap_or_default().to_vec()).collect())
}
