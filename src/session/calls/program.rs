//! The calls that a program makes itself, and not through a recipe. It may have built a lock from
//! them, so they are refused after a loss, and what they show it is taken note of.

use super::handle::Call;
use crate::proto::{Code, Names, Node, Path, Result, Stat};
use crate::session::ephemerals::Sight;
use crate::session::owners::Ban;
use crate::session::{Caller, Change, Handle, Machine, RetryPolicy, Step, Subscription, Topic, Written};
use std::ops::Deref;

/// A handle for one call of the program.
pub struct Program {
    handle: Handle,
    caller: Caller,
}

impl Deref for Program {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Program {
    /// Begins a call on nodes.
    pub fn begin(handle: &Handle, caller: Caller) -> Self {
        handle.owner.note_use();
        let after_get = handle.owner.standing().replace_last_get(caller, None);
        let mut handle = handle.clone();
        handle.call = Some(Call { caller, after_get });
        Self { handle, caller }
    }

    /// Waits until `path` may be read.
    pub async fn before_reading(&self, path: &str) -> Result<()> {
        self.permit_read(path)?;
        let owner = self.owner.id();
        if self.session.lock().ledger().unsettled_for_reading(owner, path).is_none() {
            return Ok(());
        }
        let mut limit = None;
        self.when_ready(&[Topic::AnyNode], |machine| {
            match machine.ledger().unsettled_for_reading(owner, path).cloned() {
                Some(node) if !machine.is_read_only() => self.await_fate(machine, &node, &mut limit),
                _ => Some(Ok(())),
            }
        })
        .await
    }

    /// Waits until it is known whether the owner has lost a node on the session of `other`.
    pub async fn check_nodes_on(&self, other: &Handle) -> Result<()> {
        let (owner, mut limit) = (self.owner.id(), None);
        if !other.session.lock().ledger().has_lock_nodes(owner) {
            return Ok(());
        }
        let settled = |machine: &mut Machine| match machine.ledger().awaiting_verdict(owner).cloned() {
            Some(node) => other.await_fate(machine, &node, &mut limit),
            None => Some(Ok(())),
        };
        other.when_ready(&[Topic::AnyNode], settled).await
    }

    /// Makes `read`. If the fate of a node came into question meanwhile, its answer may show that node
    /// missing just before it is back, so it is made again.
    async fn settled<T>(&self, path: &str, read: impl AsyncFn() -> Result<T>) -> Result<T> {
        loop {
            self.before_reading(path).await?;
            let answer = read().await?;
            let machine = self.session.lock();
            if machine.ledger().unsettled_for_reading(self.owner.id(), path).is_none() || machine.is_read_only() {
                return Ok(answer);
            }
        }
    }

    /// Makes one change.
    pub async fn change(&self, step: Step<'_>) -> Result<Written> {
        // An object that has been connected anew may clear away what it takes for its old node.
        let was_lost = self.owner.standing().ban_at(&step.path) == Some(Ban::LostEarlier);
        if was_lost
            && !matches!(step.change, Change::Create { .. })
            && self.handle.exists(&step.path, None).await?.is_none()
        {
            return Err(self.error(Code::NONODE, &step.path));
        }
        self.handle.write(step, RetryPolicy::Once).await
    }

    fn saw(&self, path: &str, sight: Sight) {
        self.session.lock().ephemerals().note_sight(&self.owner, self.caller, path, sight);
    }

    /// A node's stat.
    pub async fn exists(&self, path: &Path, subscription: Option<Subscription>) -> Result<Option<Stat>> {
        let read = async || self.handle.exists(path, subscription.clone()).await;
        self.settled(path, read).await.inspect(|stat| self.saw(path, Sight::Stat(*stat)))
    }

    /// A node's data and stat. `shows_stat` says whether the program gets the stat too.
    pub async fn get(&self, path: &Path, subscription: Option<Subscription>, shows_stat: bool) -> Result<Option<Node>> {
        self.owner.standing().replace_last_get(self.caller, Some(path.clone()));
        let node = self.settled(path, async || self.handle.get(path, subscription.clone()).await).await?;
        let stat = node.as_ref().map(|node| node.stat);
        self.saw(path, if shows_stat { Sight::Stat(stat) } else { Sight::Data(stat) });
        Ok(node)
    }

    /// The names of a node's children.
    pub async fn children(&self, path: &Path, subscription: Option<Subscription>) -> Result<Option<Names>> {
        let read = async || self.handle.children(path, subscription.clone()).await;
        self.settled(path, read).await.inspect(|_| self.saw(path, Sight::Children))
    }

    /// How many nodes are below `path`.
    pub async fn count_descendants(&self, path: &Path) -> Result<i32> {
        self.settled(path, async || self.handle.count_descendants(path).await)
            .await
            .inspect(|_| self.saw(path, Sight::Children))
    }

    /// The data of many nodes; `None` for each that is not there.
    pub async fn get_many<P: Deref<Target = str>>(&self, paths: &[P]) -> Result<Vec<Option<Option<bytes::Bytes>>>> {
        self.permit_call(false)?;
        // Nearly always there is nothing to refuse or to note, and the list can be long.
        if self.owner.standing().is_clear() && self.session.lock().ledger().len() == 0 {
            return self.handle.get_many(paths, |node| node.data).await;
        }
        for path in paths {
            self.before_reading(path).await?;
        }
        let nodes = paths.iter().zip(self.handle.get_many(paths, |node| node).await?);
        let data = |(path, node): (&P, Option<Node>)| {
            self.saw(path, Sight::Data(node.as_ref().map(|node| node.stat)));
            node.map(|node| node.data)
        };
        Ok(nodes.map(data).collect())
    }

    /// Whether this call on `path` shows that its object has taken the place of `old`. A listing
    /// alone does not, since many list a group; but one that answers expiries needs a session callback.
    pub fn replaces(&self, old: &Handle, path: &str, lists: bool) -> bool {
        if !old.owner.may_be_replaced_by(&self.owner) {
            return false;
        }
        let by_listing = lists && (self.owner.standing().is_listening() || old.owner.expired_since().is_some());
        let is_met = |node: &Path| **node == *path || (by_listing && Path::split(node).is_some_and(|it| it.0 == path));
        old.session.lock().ledger().nodes_of(old.owner.id()).any(|(.., node)| is_met(node))
    }
}
