//! Telling a callback of a group's members. One event waits at most, and the list is built when it is delivered.

use super::mirror::{Mirror, Tree, Viewer};
use crate::session::{Context, EventKind, Latest, Token, WeakLatest};
use parking_lot::Mutex;
use std::sync::Arc;

/// An id and its data.
pub(super) type Member = (String, Vec<u8>);

#[derive(Default)]
struct Told {
    /// What the callback has heard last, or what was there at the start.
    members: Arc<[Member]>,
    event: Option<WeakLatest<Arc<[Member]>>>,
}

pub(super) struct MemberList {
    token: Token,
    /// The tree's revision when it was last looked at.
    revision: Option<u64>,
    told: Arc<Mutex<Told>>,
}

impl MemberList {
    pub fn new(token: Token) -> Self {
        Self { token, revision: None, told: Arc::default() }
    }
}

fn members(tree: &Tree) -> Arc<[Member]> {
    tree.top_level().map(|(id, data)| (id.to_owned(), data.to_vec())).collect()
}

impl Told {
    fn catch_up(&mut self, tree: &Tree) -> Option<Arc<[Member]>> {
        // From here on a change needs another event.
        self.event = None;
        if tree.is_top_level_unlistable() {
            return None;
        }
        let before = std::mem::replace(&mut self.members, members(tree));
        (before != self.members).then(|| self.members.clone())
    }
}

impl Viewer for MemberList {
    fn caught_up(&mut self, context: &mut Context, mirror: &Arc<Mirror>, tree: &Tree) {
        let mut told = self.told.lock();
        match self.revision.replace(tree.revision()) {
            None => told.members = members(tree),
            Some(revision) if revision == tree.revision() => {}
            Some(_) if told.event.as_ref().is_some_and(WeakLatest::is_pending) => {}
            Some(_) => {
                let (mirror, shared) = (Arc::downgrade(mirror), self.told.clone());
                let (latest, event) = Latest::new(move || mirror.upgrade()?.view(|tree| shared.lock().catch_up(tree)));
                told.event = Some(event);
                context.emit(self.token, EventKind::Members(latest));
            }
        }
    }
}
