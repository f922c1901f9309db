//! Answering questions from what a mirror knows.

use super::tree::{Currency, Entry, Tree};
use crate::proto::Path;
use crate::session::KnownState;
use std::sync::Arc;

/// A question about one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    /// Is it there?
    Exists,
    /// What is its data?
    Data,
    /// What are its children?
    Children,
}

/// The answer to a [`Query`]. A node that is not there has no data and no children.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum View {
    Exists(bool),
    Data(Option<Arc<[u8]>>),
    /// In order of name.
    Children(Vec<Box<str>>),
}

/// How good an answer must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    Current,
    LastKnown,
}

impl Query {
    fn absence(self) -> View {
        match self {
            Self::Exists => View::Exists(false),
            Self::Data => View::Data(None),
            Self::Children => View::Children(Vec::new()),
        }
    }
}

impl Tree {
    /// The nearest entry above `path`, and the name under it that leads to `path`.
    pub(super) fn nearest<'a>(&self, path: &'a str) -> Option<(&'a str, &Entry)> {
        let mut steps = std::iter::successors(Path::split(path), |(parent, _)| Path::split(parent));
        steps.find_map(|(parent, name)| Some((name, self.entries.get(parent)?)))
    }

    /// Whether a read that bears on `path` is due or on its way.
    pub(super) fn is_pending(&self, path: &Path) -> bool {
        self.entries.get(path).or_else(|| Some(self.nearest(path)?.1)).is_some_and(Entry::is_pending)
    }

    pub(super) fn look_up(&mut self, path: &Path, query: Query, certainty: Certainty) -> Option<View> {
        let any = certainty == Certainty::LastKnown;
        let verified = |entry: &Entry| any || entry.currency != Currency::Unverified;
        if let Some(entry) =
            self.entries.get_mut(path).filter(|entry| entry.data.is_some() || entry.known != KnownState::Absent)
        {
            entry.wanted = true;
            return match query {
                _ if !verified(entry) => None,
                _ if entry.known == KnownState::Absent => Some(query.absence()),
                Query::Exists => Some(View::Exists(true)),
                Query::Data => {
                    entry.data.clone().filter(|_| any || entry.currency == Currency::Current).map(View::Data)
                }
                Query::Children => {
                    let names = entry.children.as_ref().filter(|_| any || !entry.listing)?;
                    Some(View::Children(names.iter().cloned().collect()))
                }
            };
        }
        let (name, above) = self.nearest(path).filter(|(_, above)| verified(above) && (any || !above.listing))?;
        if above.known == KnownState::Absent && above.data.is_some() {
            return Some(query.absence());
        }
        match above.children.as_ref()?.contains(name) {
            false => Some(query.absence()),
            true => (query == Query::Exists && path.name().as_ptr() == name.as_ptr()).then_some(View::Exists(true)),
        }
    }
}
