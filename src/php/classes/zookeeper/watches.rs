//! The watches that `get`, `exists` and `getChildren` set: which callback each has, and when it ends.

use super::callbacks::Subject;
use super::deleted_watches::series_of;
use super::object::ZooKeeper;
use crate::client::{self, Client};
use crate::php::engine::{Callable, PhpResult};
use crate::php::wait::{self, delivery};
use crate::proto::{Path, Result, WatchKind};
use crate::session::{Machine, Subscription, Token};

/// Runs a read that leaves a watch if there is a callback. A read that fails leaves none.
pub fn watching<T>(
    zk: &ZooKeeper,
    path: &Path,
    kind: WatchKind,
    callback: Option<Callable>,
    read: impl AsyncFnOnce(Option<Subscription>) -> Result<T>,
) -> PhpResult<T> {
    let Some(callback) = callback else { return Ok(wait::call(read(None))?) };
    let subject = (path.clone(), kind);
    let (same, running) = zk.replaced_watches(&subject, &callback);
    let replaced = same.or(running);
    let token = replaced.unwrap_or_else(|| zk.owner.new_token());
    let result = wait::call(read(Some(Subscription::callback(token))))?;
    let obsolete = match replaced {
        Some(_) => Vec::from_iter(running.filter(|running| *running != token)),
        None => zk.obsolete_watches(&subject, &callback),
    };
    zk.unwatch_elsewhere(token);
    zk.store_callback(token, callback, Some(subject));
    zk.end_watches(&obsolete);
    Ok(result)
}

impl ZooKeeper {
    /// The watch that has the same callback, and the one whose callback is running, unless that has been set again.
    fn replaced_watches(&self, subject: &Subject, callback: &Callable) -> (Option<Token>, Option<Token>) {
        let callbacks = self.callbacks.borrow();
        let same = callbacks.watching(subject).find(|(_, other)| other.is_same(callback)).map(|(token, _)| token);
        (same, delivery::running().filter(|running| callbacks.has_fired(subject, *running)))
    }

    /// The watches that end for a new one. Each has fired since it was set, so on PECL it would be over.
    fn obsolete_watches(&self, subject: &Subject, callback: &Callable) -> Vec<Token> {
        let mut callbacks = self.callbacks.borrow_mut();
        let mut obsolete = callbacks.superseded_by(subject, callback);
        let is_spent = |token| self.on_any_session(|machine| machine.subscriptions().is_spent(token));
        obsolete.extend(callbacks.deleted.make_room(series_of(callback.code(), &subject.0), is_spent));
        obsolete
    }

    fn on_any_session(&self, holds: impl Fn(&Machine) -> bool) -> bool {
        self.client.borrow().iter().flat_map(Client::handles).any(|handle| holds(&handle.session.lock()))
    }

    fn end_watches(&self, tokens: &[Token]) {
        if tokens.is_empty() {
            return;
        }
        client::with_sessions(|| {
            for handle in self.client.borrow().iter().flat_map(Client::handles) {
                tokens.iter().for_each(|token| handle.session.lock().unsubscribe(*token));
            }
        });
        tokens.iter().for_each(|token| self.forget_callback(*token));
    }

    /// The watch `token` is on the current session now, so one on an earlier session would be its double.
    pub fn unwatch_elsewhere(&self, token: Token) {
        self.client.borrow().iter().for_each(|client| client.unsubscribe_elsewhere(token));
    }

    /// Ends the watches on `subject`: all, or those with the same callback.
    pub fn unwatch(&self, subject: &Subject, callback: Option<&Callable>) -> PhpResult<()> {
        self.handle()?;
        let tokens: Vec<_> = (self.callbacks.borrow().watching(subject))
            .filter_map(|(token, other)| callback.is_none_or(|callback| other.is_same(callback)).then_some(token))
            .collect();
        self.end_watches(&tokens);
        Ok(())
    }

    /// A watch on a place in a queue ends with the node.
    pub fn forget_watch_if_ended(&self, token: Token) {
        if self.callbacks.borrow().is_watch(token)
            && !self.on_any_session(|machine| machine.subscriptions().is_subscribed(token))
        {
            self.forget_callback(token);
        }
    }
}
