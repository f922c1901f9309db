//! Reading the counts of parents, from which a later proof starts.

use super::Ephemerals;
use super::parents::{ChildCount, parent_of};
use crate::proto::{Code, Path, Reply, Request};
use crate::session::Failure;
use std::collections::BTreeSet;

impl Ephemerals<'_> {
    /// Reads a parent's count. Sent ahead of a create, it costs no round trip and is there whenever the create's reply is.
    pub(super) fn count_children(&mut self, path: Path) {
        self.state.ledger.parents.count_at.get_or_insert(self.context.now() + self.context.timeout() / 3);
        self.send(&Request::Exists { path: &path.clone(), watch: false }, move |nodes, outcome| {
            // The deletion of a node is reported before the answer to any read that comes after it.
            if nodes.state.ledger.absent_under(&path).next().is_some() {
                return;
            }
            let Some(parent) = nodes.state.ledger.parents.get_mut(&path) else { return };
            match outcome {
                Ok(Reply::Stat(stat)) => {
                    parent.restart_from(ChildCount::of(&stat, nodes.context.last_zxid()));
                    parent.last_complete = parent.count;
                }
                Err(Failure::Refused(Code::NONODE | Code::NOAUTH)) => {
                    (parent.count, parent.own_children) = (None, BTreeSet::new());
                }
                _ => {}
            }
        });
    }

    /// The parent of a new node may have been made only after the read ahead of its create.
    pub(super) fn count_children_if_unknown(&mut self, child: &Path) {
        let path = parent_of(child);
        let parent = self.state.ledger.parents.get_mut(&path).filter(|parent| parent.count.is_none());
        if parent.is_some_and(|parent| !std::mem::replace(&mut parent.was_recounted, true)) {
            self.count_children(path);
        }
    }

    pub(super) fn count_all_children(&mut self) {
        self.state.ledger.parents.count_at = None;
        self.state.ledger.parents.paths().into_iter().for_each(|path| self.count_children(path));
    }
}
