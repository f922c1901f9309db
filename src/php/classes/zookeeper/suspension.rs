//! What an object's watches hear while it is expired.

use super::callbacks::Suspension;
use super::object::ZooKeeper;
use crate::client::{self, Client, mailbox};
use crate::session::{Event, EventKind, Handle, State, Token};
use std::collections::BTreeSet;

impl ZooKeeper {
    fn is_suspended(&self) -> bool {
        let awaits_verdict = |handle: &Handle| handle.session.lock().ledger().awaits_verdict(self.owner.id());
        self.owner.expired_since().is_some()
            || self.client.borrow().iter().flat_map(Client::handles).any(awaits_verdict)
    }

    /// Whether the event is for now. A change that is not, is kept for later.
    pub(super) fn is_due(&self, event: &Event) -> bool {
        let is_watch = self.callbacks.borrow().is_watch(event.token);
        match event.kind {
            EventKind::State(_) if is_watch => self.suspension.borrow_mut().unwoken.remove(&event.token),
            _ if self.owner.is_replaced() => false,
            EventKind::State(State::Connected | State::ReadOnly) => self.owner.expired_since().is_none(),
            EventKind::Node(..) if is_watch && self.is_suspended() => {
                let suspension = &mut *self.suspension.borrow_mut();
                suspension.held_count += 1;
                suspension.held.insert(event.clone(), suspension.held_count);
                false
            }
            _ => true,
        }
    }

    /// There is news of the session, which may have expired the object or let it go on.
    pub(super) fn review_watches(&self, handle: &Handle) {
        if !self.client.borrow().iter().all(|client| client.earlier().is_empty()) {
            // The news may be of a session for earlier credentials.
            client::with_sessions(|| handle.session.lock().ephemerals().announce_to(self.owner.id()));
        }
        match self.owner.expired_since() {
            _ if self.owner.is_replaced() => {}
            expiry @ Some(_) if self.suspension.borrow().expiry != expiry => {
                self.suspension.borrow_mut().expiry = expiry;
                self.wake_watches(self.callbacks.borrow().watches().collect());
            }
            _ if self.suspension.borrow().held.is_empty() || self.is_suspended() => {}
            _ => {
                let mut held = Vec::from_iter(std::mem::take(&mut self.suspension.borrow_mut().held));
                held.sort_unstable_by_key(|(_, number)| *number);
                mailbox::post(held.into_iter().map(|(event, _)| event).collect());
            }
        }
    }

    /// Code that waits for a watch would wait for ever, so each is told of the expiry, as with PECL's extension.
    fn wake_watches(&self, watches: BTreeSet<Token>) {
        mailbox::post(watches.iter().map(|&token| Event { token, kind: EventKind::State(State::Expired) }).collect());
        self.suspension.borrow_mut().unwoken = watches;
    }

    /// The same for an object that has been replaced, and whose waiting events are gone. A callback that
    /// also serves the session has heard already, and would make yet another object.
    pub(super) fn wake_watches_for_good(&self, expiry: Option<u64>) {
        let Suspension { expiry: told_of, unwoken, .. } = self.suspension.take();
        let all =
            if expiry.is_some() && told_of == expiry { unwoken } else { self.callbacks.borrow().watches().collect() };
        let (watcher, mut watches) = (self.callback(self.owner.id().session_token()), BTreeSet::new());
        for token in all {
            match (&watcher, self.callback(token)) {
                (Some(watcher), Some(callback)) if watcher.is_same(&callback) => {}
                _ => drop(watches.insert(token)),
            }
        }
        self.wake_watches(watches);
    }
}
