//! One object's callbacks, by the token that their events carry.

use super::deleted_watches::{DeletedWatches, SeriesId, series_of};
use crate::php::engine::{Callable, Private, Zval};
use crate::proto::{EventType, Path, WatchKind};
use crate::session::{Event, Token};
use foldhash::HashMap;
use std::collections::BTreeSet;

/// The node and kind of a watch set by `get`, `exists` or `getChildren`.
pub type Subject = (Path, WatchKind);

/// The watches of an object that is expired, or may turn out to be.
#[derive(Default)]
pub struct Suspension {
    /// The changes that they will hear of when it goes on, each once, with a number that gives their order.
    pub held: HashMap<Event, usize>,
    pub held_count: usize,
    /// The expiry that they were last told of, and those that have yet to hear of it.
    pub expiry: Option<u64>,
    pub unwoken: BTreeSet<Token>,
}

struct Callback {
    callable: Callable,
    subject: Option<Subject>,
    /// Whether it has been called since it was set, after which a one-shot watch would be over.
    has_fired: bool,
}

impl Callback {
    fn series(&self) -> Option<SeriesId> {
        self.subject.as_ref().map(|(path, _)| series_of(self.callable.code(), path))
    }
}

/// Dropping a callable can run a destructor, which can use this table. So methods hand back what
/// they remove, for the caller to drop once the table is free.
#[derive(Default)]
pub struct Callbacks {
    by_token: HashMap<Token, Callback>,
    by_subject: HashMap<Subject, Vec<Token>>,
    pub deleted: DeletedWatches,
}

impl Callbacks {
    pub fn get(&self, token: Token) -> Option<Callable> {
        self.by_token.get(&token).map(|callback| callback.callable.clone())
    }

    pub fn is_watch(&self, token: Token) -> bool {
        self.by_token.get(&token).is_some_and(|callback| callback.subject.is_some())
    }

    pub fn watches(&self) -> impl Iterator<Item = Token> {
        self.by_subject.values().flatten().copied()
    }

    fn entries(&self, subject: &Subject) -> impl Iterator<Item = (Token, &Callback)> + use<'_> {
        self.by_subject.get(subject).into_iter().flatten().filter_map(|token| Some((*token, self.by_token.get(token)?)))
    }

    pub fn watching(&self, subject: &Subject) -> impl Iterator<Item = (Token, &Callable)> + use<'_> {
        self.entries(subject).map(|(token, callback)| (token, &callback.callable))
    }

    /// Whether `token` watches `subject`, and has been called since it was last set.
    pub fn has_fired(&self, subject: &Subject, token: Token) -> bool {
        self.entries(subject).any(|(other, callback)| other == token && callback.has_fired)
    }

    /// The watches that have fired, and differ from `later` only in state that nothing else can reach.
    pub fn superseded_by(&self, subject: &Subject, later: &Callable) -> Vec<Token> {
        let mut candidates = (self.entries(subject))
            .filter(|(_, earlier)| earlier.has_fired && earlier.callable.code() == later.code())
            .peekable();
        if candidates.peek().is_none() {
            return Vec::new();
        }
        // One flag or closure may serve both a data watch and a child watch.
        let both = [WatchKind::Data, WatchKind::Children].map(|kind| self.watching(&(subject.0.clone(), kind)));
        let private = Private::to(both.into_iter().flatten().map(|(_, callable)| callable));
        candidates
            .filter(|(_, earlier)| earlier.callable.is_same_but_for(&private, later))
            .map(|(token, _)| token)
            .collect()
    }

    /// The callback is about to hear of `event`.
    pub fn note_event(&mut self, token: Token, event: EventType, path: &Path) {
        let Some(callback) = self.by_token.get_mut(&token) else { return };
        callback.has_fired = true;
        if event == EventType::Deleted
            && let Some(series) = callback.series()
        {
            self.deleted.insert(series, token, path.clone());
        }
    }

    #[must_use]
    pub fn insert(&mut self, token: Token, callable: Callable, subject: Option<Subject>) -> Option<Callable> {
        let replaced = self.by_token.insert(token, Callback { callable, subject: subject.clone(), has_fired: false });
        if let (Some(subject), None) = (subject, &replaced) {
            self.by_subject.entry(subject).or_default().push(token);
        }
        replaced.map(|replaced| self.release(token, replaced))
    }

    #[must_use]
    pub fn remove(&mut self, token: Token) -> Option<Callable> {
        let callback = self.by_token.remove(&token)?;
        if let Some(subject) = &callback.subject
            && let Some(tokens) = self.by_subject.get_mut(subject)
        {
            tokens.retain(|other| *other != token);
            if tokens.is_empty() {
                self.by_subject.remove(subject);
            }
        }
        Some(self.release(token, callback))
    }

    fn release(&mut self, token: Token, callback: Callback) -> Callable {
        callback.series().into_iter().for_each(|series| self.deleted.remove(series, token));
        callback.callable
    }

    pub fn visit(&self, visit: &mut dyn FnMut(&Zval)) {
        self.by_token.values().for_each(|callback| callback.callable.visit(visit));
    }
}
