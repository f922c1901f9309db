//! Watches on whole subtrees. The server replays nothing for them, so a listener is told when one
//! is armed and catches up by reading.

use super::KnownState;
use crate::proto::{EventType, Names, Path};
use crate::session::{Context, Failure, Outcome, OwnerId, Token};
use std::collections::BTreeMap;
use std::sync::Arc;

/// What the listener of a tree watch hears.
#[derive(Clone, Copy, Debug)]
pub enum TreeEvent<'a> {
    /// From now on every change is told. Anything may have changed before.
    Armed,
    /// Changes are not told any more, or the server refused to tell them.
    Disarmed,
    /// A node was created, deleted or set.
    Change(EventType, &'a Path),
    /// Another session of this process wrote in the tree, and the notification may be yet to come.
    WrittenElsewhere,
    /// It is time to look for changes that the server has not told because of an ACL.
    Audit,
    /// A call has read a node, and got its stat or the names of its children.
    #[allow(missing_docs)]
    Found { path: &'a Path, known: Option<KnownState>, children: Option<&'a Names> },
}

type Listener = Arc<dyn Fn(&mut Context, TreeEvent) + Send + Sync>;

/// Whether the server tells of a tree's changes.
#[derive(Default, PartialEq, Eq)]
enum Arm {
    #[default]
    Off,
    /// The request is numbered, so that the answer for an earlier tree at this root is not taken for it.
    Requested(u64),
    On,
}

#[derive(Default)]
struct Tree {
    subscribers: Vec<Token>,
    arm: Arm,
}

#[derive(Default)]
pub(super) struct Trees {
    trees: BTreeMap<Path, Tree>,
    subscriptions: BTreeMap<Token, (Path, Listener)>,
    requests: u64,
}

/// A path and its ancestors.
fn lineage(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(Path::split(path)?.0))
}

impl Trees {
    pub fn is_empty(&self) -> bool {
        self.trees.is_empty()
    }

    pub fn count(&self) -> usize {
        self.subscriptions.len()
    }

    pub fn contains(&self, token: Token) -> bool {
        self.subscriptions.contains_key(&token)
    }

    pub fn is_rooted_at(&self, path: &Path) -> bool {
        self.trees.contains_key(path)
    }

    /// Whether `path` is in a watched tree.
    pub fn covers(&self, path: &str) -> bool {
        lineage(path).any(|root| self.trees.contains_key(root))
    }

    pub fn tokens_of(&self, owner: OwnerId) -> impl Iterator<Item = Token> {
        self.subscriptions.range(owner.tokens()).map(|(token, _)| *token)
    }

    pub fn roots(&self) -> Vec<Path> {
        self.trees.keys().cloned().collect()
    }

    pub fn subscribe(&mut self, token: Token, root: &Path, listener: Listener, context: &mut Context) {
        self.subscriptions.insert(token, (root.clone(), listener.clone()));
        let tree = self.trees.entry(root.clone()).or_default();
        tree.subscribers.push(token);
        if tree.arm == Arm::On {
            listener(context, TreeEvent::Armed);
        }
    }

    /// Gives the root if nobody else watches it.
    pub fn unsubscribe(&mut self, token: Token) -> Option<Path> {
        let (root, _) = self.subscriptions.remove(&token)?;
        let tree = self.trees.get_mut(&root)?;
        tree.subscribers.retain(|other| *other != token);
        tree.subscribers.is_empty().then_some(root).inspect(|root| drop(self.trees.remove(root)))
    }

    /// The number for a request that arms the tree at `root`, if that needs one.
    pub fn begin_arming(&mut self, root: &Path) -> Option<u64> {
        let tree = self.trees.get_mut(root).filter(|tree| tree.arm == Arm::Off)?;
        self.requests += 1;
        tree.arm = Arm::Requested(self.requests);
        Some(self.requests)
    }

    pub fn finish_arming(&mut self, root: &Path, request: u64, outcome: Outcome, context: &mut Context) {
        let Some(tree) = self.trees.get_mut(root).filter(|tree| tree.arm == Arm::Requested(request)) else { return };
        match outcome {
            Ok(_) => {
                tree.arm = Arm::On;
                self.tell(&self.trees[root], TreeEvent::Armed, context);
            }
            Err(Failure::Refused(_)) => {
                tree.arm = Arm::Off;
                context.retry_later();
                self.tell(&self.trees[root], TreeEvent::Disarmed, context);
            }
            Err(_) => {}
        }
    }

    pub fn disarm(&mut self, context: &mut Context) {
        self.trees.values_mut().for_each(|tree| tree.arm = Arm::Off);
        self.tell_all(TreeEvent::Disarmed, context);
    }

    pub fn tell_all(&self, event: TreeEvent, context: &mut Context) {
        self.trees.values().for_each(|tree| self.tell(tree, event, context));
    }

    /// Tells the armed trees that have `path` in them.
    pub fn tell_above(&self, path: &str, event: TreeEvent, context: &mut Context) {
        let trees = lineage(path).filter_map(|root| self.trees.get(root));
        trees.filter(|tree| tree.arm == Arm::On).for_each(|tree| self.tell(tree, event, context));
    }

    fn tell(&self, tree: &Tree, event: TreeEvent, context: &mut Context) {
        for (_, listener) in tree.subscribers.iter().filter_map(|token| self.subscriptions.get(token)) {
            listener(context, event);
        }
    }
}
