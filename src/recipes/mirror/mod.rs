//! A copy of a subtree, kept current by one watch and by batched reads.
//!
//! Notifications and replies arrive in the server's order and are applied in it, so a reply is
//! never older than a notification that came before it.

mod answers;
mod audit;
mod budget;
mod count;
mod jobs;
mod query;
mod tree;

pub use budget::set_cache_limit;
pub use query::{Query, View};
pub(super) use tree::Tree;

use crate::proto::{Code, EventType, Path, Reply, Request, Result};
use crate::session::{Context, Failure, Handle, Machine, Outcome, Token, Topic, TreeEvent};
use budget::{Charge, Evictable};
use jobs::{Batch, Job, Purpose};
use parking_lot::Mutex;
use query::Certainty;
use std::sync::Arc;

/// Whom a mirror is kept for.
pub(super) trait Viewer: Send + 'static {
    /// Whether the nodes' data is kept.
    const KEEPS_DATA: bool = true;
    /// Whether nodes may be evicted to keep within the cache's limit.
    const IS_CACHE: bool = false;

    /// A node has changed.
    fn changed(&mut self, _: &mut Context, _: EventType, _: &Path) {}

    /// The whole tree has been read, and has perhaps changed since the last call.
    fn caught_up(&mut self, _: &mut Context, _: &Arc<Mirror>, _: &Tree) {}
}

type Report = Box<dyn FnMut(&mut Context, &Arc<Mirror>, &mut Tree, bool) + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Feed {
    /// No connection, or the watch is not armed yet.
    Off,
    On,
    /// The server would not arm the watch.
    Refused,
}

struct Inner {
    tree: Tree,
    feed: Feed,
    /// Syncs on their way, after which the writes of this process's other sessions have been heard of.
    syncing: usize,
    charge: Charge,
    report: Report,
}

impl Inner {
    fn is_walking(&self) -> bool {
        self.tree.jobs.has(Purpose::Walk)
    }

    fn current(&mut self, path: &Path, query: Query) -> Option<View> {
        let usable = self.feed == Feed::On && self.syncing == 0 && self.tree.is_loaded;
        usable.then(|| self.tree.look_up(path, query, Certainty::Current))?
    }
}

pub(super) struct Mirror {
    inner: Mutex<Inner>,
    /// What its readers wait for.
    topic: Topic,
    is_cache: bool,
    batch_size: usize,
    max_packet: usize,
}

impl Evictable for Mirror {
    fn charged(&self) -> usize {
        self.inner.lock().charge.bytes()
    }

    fn evict(&self, bytes: usize) {
        let Inner { tree, charge, .. } = &mut *self.inner.lock();
        tree.evict(bytes);
        charge.set(tree.size);
    }
}

impl Mirror {
    /// Starts mirroring `root`, until `subscription` is ended.
    pub fn start<V: Viewer>(handle: &Handle, subscription: Token, root: &Path, mut viewer: V) -> Arc<Self> {
        let report: Report = Box::new(move |context, mirror, tree, is_caught_up| {
            tree.take_changes().iter().for_each(|(event, path)| viewer.changed(context, *event, path));
            if is_caught_up {
                viewer.caught_up(context, mirror, tree);
            }
        });
        let tree = Tree::new(root.clone(), V::KEEPS_DATA);
        let inner = Inner { tree, feed: Feed::Off, syncing: 0, charge: Charge::default(), report };
        let (batch_size, max_packet) = (handle.batch_size(), handle.options.max_packet);
        let mirror = Arc::new(Self {
            inner: Mutex::new(inner),
            topic: Topic::Token(subscription),
            is_cache: V::IS_CACHE,
            batch_size,
            max_packet,
        });
        if V::IS_CACHE {
            budget::enrol(Arc::<Self>::downgrade(&mirror));
        }
        let listener = mirror.clone();
        handle
            .session
            .lock()
            .watches()
            .subscribe_tree(subscription, root, move |context, event| listener.hear(context, event));
        mirror
    }

    /// The same, and waits for the first load.
    pub async fn start_and_load(handle: &Handle, subscription: Token, root: &Path, viewer: impl Viewer) -> Result<()> {
        let mirror = Self::start(handle, subscription, root, viewer);
        let result = mirror.await_load(handle).await.and_then(|()| {
            let inner = mirror.inner.lock();
            match (inner.feed, inner.tree.unlistable.keys().min()) {
                (Feed::Refused, _) => Err(handle.error(Code::NOAUTH, root).because("the server refused to watch it")),
                (_, Some(path)) => Err(handle.error(Code::REPLY_TOO_LARGE, path)),
                (Feed::On | Feed::Off, None) => Ok(()),
            }
        });
        result.inspect_err(|_| handle.session.lock().unsubscribe(subscription))
    }

    pub async fn await_load(&self, handle: &Handle) -> Result<()> {
        let done = || {
            let inner = self.inner.lock();
            inner.tree.is_loaded || inner.feed == Feed::Refused
        };
        if done() { Ok(()) } else { handle.connected_and(&[self.topic], |_| done()).await }
    }

    pub fn is_fresh(&self) -> bool {
        let inner = self.inner.lock();
        inner.feed == Feed::On && !inner.is_walking()
    }

    /// Looks at the tree as it is known now.
    pub fn view<T>(&self, look: impl FnOnce(&Tree) -> T) -> T {
        look(&self.inner.lock().tree)
    }

    /// The answer, if it is known and no change to it has been heard of.
    pub fn current(&self, path: &Path, query: Query) -> Option<View> {
        self.inner.lock().current(path, query)
    }

    /// The current answer, read in if need be; in an outage, the last known. `None` if only the
    /// server can tell.
    pub async fn fetch(self: &Arc<Self>, handle: &Handle, path: &Path, query: Query) -> Result<Option<View>> {
        self.await_load(handle).await?;
        let mut asked = false;
        let look = |machine: &mut Machine| {
            let mut inner = self.inner.lock();
            if !machine.is_linked() {
                return Some(inner.tree.look_up(path, query, Certainty::LastKnown));
            }
            if let Some(view) = inner.current(path, query) {
                return Some(Some(view));
            }
            let (feed, listing) = (inner.feed, query == Query::Children);
            match feed {
                Feed::Refused => Some(None),
                Feed::Off => inner.tree.look_up(path, query, Certainty::LastKnown).map(Some),
                Feed::On if inner.syncing > 0 || inner.tree.is_pending(path) => None,
                Feed::On if std::mem::replace(&mut asked, true) || !inner.tree.demand(path, listing) => Some(None),
                Feed::On => {
                    drop(inner);
                    self.pump(machine);
                    None
                }
            }
        };
        Ok(handle.session.until(&[self.topic], look).await)
    }

    fn hear(self: &Arc<Self>, context: &mut Context, event: TreeEvent) {
        let mut inner = self.inner.lock();
        match event {
            TreeEvent::Armed => {
                inner.feed = Feed::On;
                inner.tree.begin_walk();
            }
            TreeEvent::Disarmed => inner.feed = if context.is_linked() { Feed::Refused } else { Feed::Off },
            TreeEvent::Change(event, path) => inner.tree.note(event, path),
            TreeEvent::WrittenElsewhere if self.is_cache && context.is_linked() => {
                inner.syncing += 1;
                let mirror = self.clone();
                drop(inner);
                return context.send(&Request::Sync { path: "/" }, move |context, _| {
                    mirror.inner.lock().syncing -= 1;
                    context.notify(mirror.topic);
                });
            }
            TreeEvent::Audit if inner.feed == Feed::On => inner.tree.begin_audit(context.last_zxid()),
            // Whoever keeps the data shows a state, and not the changes that lead to it.
            TreeEvent::Found { path, known, children } if !inner.tree.keeps_data && inner.is_walking() => {
                inner.tree.note_found(path, known);
                children
                    .iter()
                    .flat_map(|names| names.iter())
                    .for_each(|name| inner.tree.note_found(&path.child(name), None));
            }
            TreeEvent::WrittenElsewhere | TreeEvent::Audit | TreeEvent::Found { .. } => return,
        }
        drop(inner);
        self.pump(context);
    }

    /// Reports what has changed, and sends the reads that are due.
    fn pump(self: &Arc<Self>, context: &mut Context) {
        let mut guard = self.inner.lock();
        let inner = &mut *guard;
        let feeding = inner.feed == Feed::On && context.is_linked();
        inner.tree.count_if_due();
        while feeding && let Some(batch) = inner.tree.jobs.next_batch(self.batch_size, self.max_packet / 2) {
            let (jobs, mirror) = (batch.jobs.clone(), self.clone());
            let steps: Vec<_> = jobs.iter().map(Job::request).collect();
            let request = if jobs[0].is_step() { Request::MultiRead(&steps) } else { steps[0] };
            context.send(&request, move |context, outcome| mirror.absorb(context, batch, outcome));
        }
        let is_caught_up = feeding && !inner.is_walking();
        inner.tree.is_loaded |= is_caught_up;
        (inner.report)(context, self, &mut inner.tree, is_caught_up);
        if self.is_cache {
            inner.charge.set(inner.tree.size);
        }
        drop(guard);
        context.notify(self.topic);
        if self.is_cache {
            budget::enforce();
        }
    }

    fn absorb(self: &Arc<Self>, context: &mut Context, batch: Batch, outcome: Outcome) {
        let mut inner = self.inner.lock();
        let (tree, now) = (&mut inner.tree, context.last_zxid());
        tree.jobs.finish(&batch);
        let room = if self.is_cache { budget::limit() } else { usize::MAX };
        match outcome {
            Ok(Reply::Steps(answers)) if answers.len() == batch.jobs.len() => tree.absorb(batch, answers, room, now),
            Ok(reply) if !batch.jobs[0].is_step() => tree.absorb(batch, [Ok(reply)], room, now),
            Ok(_) => tree.absorb(batch, std::iter::repeat(Err(Code::MARSHALLINGERROR)), room, now),
            Err(Failure::Refused(Code::THROTTLEDOP)) => tree.jobs.put_back(batch),
            Err(Failure::Refused(Code::REPLY_TOO_LARGE)) if batch.jobs.len() > 1 => tree.jobs.split(batch),
            Err(Failure::Refused(code)) => tree.absorb(batch, std::iter::repeat(Err(code)), room, now),
            // The walk after the reconnect reads everything again.
            Err(Failure::Unsent | Failure::Lost) => return inner.feed = Feed::Off,
        }
        drop(inner);
        self.pump(context);
    }
}
