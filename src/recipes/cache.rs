//! A subtree in process memory. It belongs to the session, so it outlives the request and is never
//! shared between different credentials.

use super::mirror::{self, Mirror, Viewer};
use crate::proto::{Code, Path, Result};
use crate::session::{Handle, Owner, Session, Token};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

pub use mirror::{Query, View};

/// From so many roots of a session on, a new one replaces the unused one that was opened longest ago.
const MAX_ROOTS: usize = 256;

struct Root {
    mirror: Arc<Mirror>,
    subscription: Token,
    /// Counts the [`Cache`] values that use it.
    users: Arc<()>,
    last_opened: u64,
}

#[derive(Default)]
struct Roots {
    roots: HashMap<Path, Root>,
    openings: u64,
}

/// A cache is only asked, so it tells nobody of changes.
struct Nobody;

impl Viewer for Nobody {
    const IS_CACHE: bool = true;
}

/// A view of the session's mirror of one root.
pub struct Cache {
    session: Session,
    root: Path,
    mirror: Arc<Mirror>,
    _use: Arc<()>,
}

impl Cache {
    /// Finds the session's mirror of `root`, or starts loading one.
    pub fn open(handle: &Handle, root: Path) -> Self {
        let shared = handle.session.attachment::<Mutex<Roots>>();
        let Roots { roots, openings } = &mut *shared.lock();
        if roots.len() >= MAX_ROOTS && !roots.contains_key(&root) {
            let unused = roots.iter().filter(|(_, root)| Arc::strong_count(&root.users) == 1);
            let oldest = unused.min_by_key(|(_, root)| root.last_opened).map(|(path, _)| path.clone());
            if let Some(oldest) = oldest.and_then(|path| roots.remove(&path)) {
                handle.session.lock().unsubscribe(oldest.subscription);
            }
        }
        let entry = roots.entry(root.clone()).or_insert_with(|| {
            // An owner of its own, which never leaves.
            let subscription = Owner::new().new_token();
            Root {
                mirror: Mirror::start(handle, subscription, &root, Nobody),
                subscription,
                users: Arc::default(),
                last_opened: 0,
            }
        });
        *openings += 1;
        entry.last_opened = *openings;
        Self { session: handle.session.clone(), root, mirror: entry.mirror.clone(), _use: entry.users.clone() }
    }

    /// Whether it shows what `session`'s credentials may see.
    pub fn is_on(&self, session: &Session) -> bool {
        self.session == *session
    }

    /// The answer if memory has the current one. It needs no tick, and takes no lock but the mirror's.
    pub fn hit(&self, path: &Path, query: Query) -> Option<View> {
        self.mirror.current(path, query)
    }

    /// The answer: from memory once that is current, the last known in an outage, or else from the server.
    pub async fn read(&self, handle: &Handle, path: &Path, query: Query) -> Result<View> {
        if !self.root.contains(path) {
            let cause = format!("it is not under the cache's root {}", handle.shown(&self.root));
            return Err(handle.error(Code::BADARGUMENTS, path).because(cause));
        }
        if let Some(view) = self.mirror.fetch(handle, path, query).await? {
            return Ok(view);
        }
        Ok(match query {
            Query::Exists => View::Exists(handle.exists(path, None).await?.is_some()),
            Query::Data => {
                View::Data(handle.get(path, None).await?.and_then(|node| node.data).map(|data| data[..].into()))
            }
            Query::Children => {
                let mut names: Vec<_> =
                    handle.children(path, None).await?.unwrap_or_default().iter().map(Box::from).collect();
                names.sort_unstable();
                View::Children(names)
            }
        })
    }

    /// Whether it is connected and has caught up. Waits for the first load.
    pub async fn is_fresh(&self, handle: &Handle) -> bool {
        self.mirror.await_load(handle).await.is_ok() && self.mirror.is_fresh()
    }
}
