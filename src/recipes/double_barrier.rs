//! A double barrier: so many members start together, and finish together.
//!
//! As in Curator, each member has an ephemeral node and the node `ready` lets them start. Here
//! `ready` admits only the members that are older than its last write. So one that a crashed round
//! left behind admits nobody, and the barrier can be used again at once.

use super::WITHDRAWAL_LIMIT;
use super::names::unique_child;
use crate::proto::{Code, CreateMode, Path, Result, Stat, Zxid, tolerate};
use crate::session::{Handle, Lookup, OwnNode, RetryPolicy, Role, Step, Token, Wait};
use parking_lot::Mutex;

struct Round {
    handle: Handle,
    node: Token,
    /// `ready` as it was when it admitted this member.
    ready: Stat,
}

/// One member.
pub struct DoubleBarrier {
    path: Path,
    ready: Path,
    members: usize,
    round: Mutex<Option<Round>>,
}

impl DoubleBarrier {
    /// A member of the barrier at `path`, which is for `members` of them.
    pub fn new(path: Path, members: usize) -> Self {
        Self { ready: path.child("ready"), path, members, round: Mutex::new(None) }
    }

    /// Returns whether enough members came in time. If not, this one has withdrawn.
    pub async fn enter(&self, handle: &Handle, wait: &Wait) -> Result<bool> {
        if self.round.lock().is_some() {
            return Ok(true);
        }
        let result = self.await_admission(handle, wait).await;
        let Ok(Some((node, ready))) = result else {
            handle.tidy(WITHDRAWAL_LIMIT).await;
            return result.map(|_| false);
        };
        handle.session.lock().ephemerals().mark_admitted(node.token());
        *self.round.lock() = Some(Round { handle: handle.clone(), node: node.keep(), ready });
        Ok(true)
    }

    async fn await_admission(&self, handle: &Handle, wait: &Wait) -> Result<Option<(OwnNode, Stat)>> {
        let (mut node, mut arrived) = self.arrive(handle).await?;
        let handle = &handle.patient();
        loop {
            let (found, watch) = handle.look_and_watch(&self.ready, Lookup::Exists).await?;
            let ready = found.and_then(|reply| reply.stat());
            if let Some(ready) = ready.filter(|ready| ready.mzxid > arrived) {
                return Ok(Some((node, ready)));
            }
            if node.is_lost(&handle.session.lock()) {
                (node, arrived) = self.arrive(handle).await?;
                continue;
            }
            let last_round = ready.map_or(Zxid(0), |ready| ready.mzxid);
            let waiting = self.present(handle).await?.iter().filter(|(czxid, _)| *czxid > last_round).count();
            if waiting >= self.members {
                self.admit(handle, ready).await?;
            } else if !handle.await_watches(wait, &[&watch], Some(&node)).await? {
                return Ok(None);
            }
        }
    }

    async fn arrive(&self, handle: &Handle) -> Result<(OwnNode, Zxid)> {
        loop {
            let path = unique_child(handle, &self.path, "member").await?;
            let create = || {
                handle.write(
                    Step::ephemeral(&path, b"", handle.options.acl, false, Role::Place),
                    RetryPolicy::Housekeeping,
                )
            };
            let node = handle.under(&self.path, CreateMode::Container, create).await?.node;
            if let Some((czxid, node)) = node.and_then(|node| Some((node.czxid()?, node))) {
                return Ok((node, czxid));
            }
        }
    }

    async fn admit(&self, handle: &Handle, ready: Option<Stat>) -> Result<()> {
        let step = match ready {
            Some(ready) => Step::set(&self.ready, b"", ready.version),
            None => {
                handle.session.containers().count_child(&self.path);
                Step::create(&self.ready, b"", handle.options.acl, CreateMode::PERSISTENT)
            }
        };
        self.race(handle, step).await
    }

    /// A write that it is just as well for another member to make first.
    async fn race(&self, handle: &Handle, step: Step<'_>) -> Result<()> {
        tolerate(
            handle.write(step, RetryPolicy::Housekeeping).await,
            &[Code::NODEEXISTS, Code::BADVERSION, Code::NONODE],
        )
    }

    /// The members' nodes, oldest first.
    async fn present(&self, handle: &Handle) -> Result<Vec<(Zxid, Path)>> {
        let paths = handle.child_paths(&self.path).await?;
        let nodes = handle.get_many(&paths, |node| node.stat).await?.into_iter().zip(paths);
        let mut members: Vec<_> =
            nodes.filter_map(|(stat, path)| Some((stat.filter(|stat| stat.is_ephemeral())?.czxid, path))).collect();
        members.sort_unstable();
        Ok(members)
    }

    /// Returns whether the other members of the round finished in time. This one has left either way.
    pub async fn leave(&self, wait: &Wait) -> Result<bool> {
        let Some(Round { handle, node, ready }) = self.round.lock().take() else { return Ok(true) };
        let result = self.await_others(&handle.patient(), handle.reclaim(node), ready, wait).await;
        handle.tidy(WITHDRAWAL_LIMIT).await;
        result
    }

    /// The oldest member stays to the end, and the others watch its node, so each wakes only once.
    async fn await_others(&self, handle: &Handle, node: OwnNode, ready: Stat, wait: &Wait) -> Result<bool> {
        loop {
            let mut round = self.present(handle).await?;
            round.retain(|(czxid, _)| *czxid < ready.mzxid);
            let own = handle.session.lock().ledger().node_path(node.token()).cloned();
            let awaited = match &round[..] {
                [] => break,
                [(_, only)] if Some(only) == own.as_ref() => break,
                [(_, oldest), .., (_, newest)] if Some(oldest) == own.as_ref() => newest,
                [(_, oldest), ..] => {
                    handle.remove(node.token()).await?;
                    oldest
                }
            };
            if !handle.await_node(awaited, Lookup::Data, wait, |found| found.is_none()).await? {
                return Ok(false);
            }
        }
        // Without `ready`, a node of this round would be counted for the next.
        handle.remove(node.token()).await?;
        // Unless it has admitted the next round already.
        if handle.exists(&self.ready, None).await?.is_some_and(|now| now.mzxid == ready.mzxid) {
            self.race(handle, Step::delete(&self.ready, ready.version)).await?;
        }
        Ok(true)
    }
}
