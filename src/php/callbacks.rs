//! One object's callbacks, by the token that their events carry.

use super::engine::{Callable, Zval};
use crate::proto::{Path, WatchKind};
use crate::session::Token;
use foldhash::HashMap;

/// The node and kind of a watch set by `get`, `exists` or `getChildren`.
pub type Subject = (Path, WatchKind);

/// Dropping a callable can run a destructor, which can use this table. So methods hand back what
/// they remove, for the caller to drop once the table is free.
#[derive(Default)]
pub struct Callbacks {
    by_token: HashMap<Token, (Callable, Option<Subject>)>,
    by_subject: HashMap<Subject, Vec<Token>>,
}

impl Callbacks {
    pub fn get(&self, token: Token) -> Option<Callable> {
        self.by_token.get(&token).map(|(callable, _)| callable.clone())
    }

    pub fn is_watch(&self, token: Token) -> bool {
        self.by_token.get(&token).is_some_and(|(_, subject)| subject.is_some())
    }

    pub fn watching(&self, subject: &Subject) -> Vec<(Token, Callable)> {
        self.by_subject
            .get(subject)
            .into_iter()
            .flatten()
            .filter_map(|token| Some((*token, self.get(*token)?)))
            .collect()
    }

    #[must_use]
    pub fn insert(&mut self, token: Token, callable: Callable, subject: Option<Subject>) -> Option<Callable> {
        let replaced = self.by_token.insert(token, (callable, subject.clone()));
        if let (Some(subject), None) = (subject, &replaced) {
            self.by_subject.entry(subject).or_default().push(token);
        }
        replaced.map(|(callable, _)| callable)
    }

    #[must_use]
    pub fn remove(&mut self, token: Token) -> Option<Callable> {
        let (callable, subject) = self.by_token.remove(&token)?;
        if let Some(subject) = subject
            && let Some(tokens) = self.by_subject.get_mut(&subject)
        {
            tokens.retain(|other| *other != token);
            if tokens.is_empty() {
                self.by_subject.remove(&subject);
            }
        }
        Some(callable)
    }

    pub fn visit(&self, visit: &mut dyn FnMut(&Zval)) {
        self.by_token.values().for_each(|(callable, _)| callable.visit(visit));
    }
}
