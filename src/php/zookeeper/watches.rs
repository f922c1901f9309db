//! The watches that `get`, `exists` and `getChildren` set: which callback each has, and when it ends.

use super::ZooKeeper;
use crate::client::{self, Client, block_on};
use crate::php::callbacks::Subject;
use crate::php::delivery;
use crate::php::engine::{Callable, PhpResult};
use crate::proto::{Path, Result, WatchKind};
use crate::session::{Handle, Subscription, Token};

/// Runs a read that leaves a watch if there is a callback. A read that fails leaves none.
pub fn watching<T>(
    zk: &ZooKeeper,
    path: &Path,
    kind: WatchKind,
    callback: Option<Callable>,
    read: impl AsyncFnOnce(Option<Subscription>) -> Result<T>,
) -> PhpResult<T> {
    let Some(callback) = callback else { return Ok(block_on(read(None))?) };
    let subject = (path.clone(), kind);
    let token = zk.watch_token(&subject, &callback)?;
    let result = block_on(read(Some(Subscription::callback(token))))?;
    zk.unwatch_elsewhere(token);
    zk.store_callback(token, callback, Some(subject));
    Ok(result)
}

impl ZooKeeper {
    /// The token for a watch: that of the one which it replaces, or a new one.
    pub fn watch_token(&self, subject: &Subject, callback: &Callable) -> PhpResult<Token> {
        let earlier = self.callbacks.borrow().watching(subject);
        if let Some((token, _)) = earlier.iter().find(|(token, _)| delivery::running() == Some(*token)) {
            return Ok(*token);
        }
        for (token, other) in &earlier {
            if other.is_same(callback)? {
                return Ok(*token);
            }
        }
        Ok(self.owner.new_token())
    }

    /// The watch `token` is on the current session now, so one on an earlier session would be its double.
    pub fn unwatch_elsewhere(&self, token: Token) {
        self.client.borrow().iter().for_each(|client| client.unsubscribe_elsewhere(token));
    }

    /// Ends the watches on `subject`: all, or those with the same callback.
    pub fn unwatch(&self, subject: &Subject, callback: Option<&Callable>) -> PhpResult<()> {
        let (handle, watches) = (self.handle()?, self.callbacks.borrow().watching(subject));
        for (token, other) in watches {
            if callback.map_or(Ok(true), |callback| other.is_same(callback))? {
                client::with_sessions(|| handle.session.lock().unsubscribe(token));
                self.unwatch_elsewhere(token);
                self.forget_callback(token);
            }
        }
        Ok(())
    }

    /// A watch on a place in a queue ends with the node.
    pub fn forget_watch_if_ended(&self, token: Token) {
        let is_there = |handle: &Handle| handle.session.lock().is_subscribed(token);
        if self.callbacks.borrow().is_watch(token)
            && !self.client.borrow().iter().flat_map(Client::handles).any(is_there)
        {
            self.forget_callback(token);
        }
    }
}
