//! Watches on whole subtrees. The server replays nothing for them, so a listener is told when one
//! is armed and catches up by reading.

use crate::proto::{EventType, Names, Path, Request};
use crate::session::{Failure, KnownState, Machine, OwnerId, Token};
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

type Listener = Arc<dyn Fn(&mut Machine, TreeEvent) + Send + Sync>;

#[derive(Default)]
struct Tree {
    subscribers: Vec<Token>,
    /// Numbers the request that arms it, so that the answer for an earlier tree at this root is not taken for it.
    request: Option<u64>,
    armed: bool,
}

#[derive(Default)]
pub(in crate::session) struct TreeWatches {
    trees: BTreeMap<Path, Tree>,
    subscriptions: BTreeMap<Token, (Path, Listener)>,
    requests: u64,
}

/// A path and its ancestors.
fn lineage(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(Path::split(path)?.0))
}

impl TreeWatches {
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

    pub fn tokens_of(&self, owner: OwnerId) -> Vec<Token> {
        self.subscriptions.range(owner.tokens()).map(|(token, _)| *token).collect()
    }
}

impl Machine {
    /// Starts watching `root` and all below it.
    pub fn subscribe_tree(
        &mut self,
        token: Token,
        root: &Path,
        listener: impl Fn(&mut Self, TreeEvent) + Send + Sync + 'static,
    ) {
        self.plan_audit();
        let listener = Arc::new(listener);
        self.trees.subscriptions.insert(token, (root.clone(), listener.clone()));
        let tree = self.trees.trees.entry(root.clone()).or_default();
        tree.subscribers.push(token);
        match tree.armed {
            true => listener(self, TreeEvent::Armed),
            false => self.arm_tree(root),
        }
    }

    pub(in crate::session) fn unsubscribe_tree(&mut self, token: Token) {
        let Some((root, _)) = self.trees.subscriptions.remove(&token) else { return };
        let Some(tree) = self.trees.trees.get_mut(&root) else { return };
        tree.subscribers.retain(|other| *other != token);
        if tree.subscribers.is_empty() {
            self.trees.trees.remove(&root);
            if self.is_serving() {
                self.send_disturbing(&root, &Request::RemoveWatches { path: &root, kind: None }, |_, _| {});
            }
        }
    }

    pub(in crate::session) fn arm_trees(&mut self) {
        self.roots().iter().for_each(|root| self.arm_tree(root));
    }

    fn arm_tree(&mut self, root: &Path) {
        let serving = self.is_serving();
        let Some(tree) = self.trees.trees.get_mut(root).filter(|tree| serving && tree.request.is_none()) else {
            return;
        };
        self.trees.requests += 1;
        tree.request = Some(self.trees.requests);
        let (request, path) = (tree.request, root.clone());
        self.send_disturbing(root, &Request::WatchTree { path: root }, move |machine, outcome| {
            let Some(tree) = machine.trees.trees.get_mut(&path).filter(|tree| tree.request == request) else { return };
            match outcome {
                Ok(_) => {
                    tree.armed = true;
                    machine.tell_tree(&path, TreeEvent::Armed);
                }
                Err(Failure::Refused(_)) => {
                    tree.request = None;
                    machine.retry_later();
                    machine.tell_tree(&path, TreeEvent::Disarmed);
                }
                Err(_) => {}
            }
        });
    }

    pub(in crate::session) fn disarm_trees(&mut self) {
        self.trees.trees.values_mut().for_each(|tree| (tree.request, tree.armed) = (None, false));
        self.roots().iter().for_each(|root| self.tell_tree(root, TreeEvent::Disarmed));
    }

    pub(in crate::session) fn audit_trees(&mut self) {
        self.roots().iter().for_each(|root| self.tell_tree(root, TreeEvent::Audit));
    }

    pub(in crate::session) fn notify_trees(&mut self, event: EventType, path: &Path) {
        // The reads with which listeners catch up come after every replay.
        if event != EventType::Child && !self.watches.is_replaying() {
            self.tell_trees_above(path, TreeEvent::Change(event, path));
        }
    }

    /// Another session of this process has written `path`.
    pub fn written_elsewhere(&mut self, path: &Path) {
        self.tell_trees_above(path, TreeEvent::WrittenElsewhere);
    }

    pub(in crate::session) fn tell_trees_above(&mut self, path: &str, event: TreeEvent) {
        for root in lineage(path) {
            if self.trees.trees.get(root).is_some_and(|tree| tree.armed) {
                self.tell_tree(root, event);
            }
        }
    }

    fn tell_tree(&mut self, root: &str, event: TreeEvent) {
        for token in self.trees.trees.get(root).map(|tree| tree.subscribers.clone()).unwrap_or_default() {
            if let Some((_, listener)) = self.trees.subscriptions.get(&token).cloned() {
                listener(self, event);
            }
        }
    }

    fn roots(&self) -> Vec<Path> {
        self.trees.trees.keys().cloned().collect()
    }
}
