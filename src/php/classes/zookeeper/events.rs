//! What each event's callback is called with, and what an object's watches hear while it is expired.

use super::{ZooKeeper, replacement};
use crate::client::{self, Client};
use crate::php::classes::convert::members;
use crate::php::classes::stubs::ZooKeeper::{EPHEMERAL_LOST_EVENT, EPHEMERAL_RESTORED_EVENT, SESSION_EVENT};
use crate::php::engine::{Callable, PhpResult, protect};
use crate::proto::EventType;
use crate::session::{Event, EventKind, Handle, State, Token};
use foldhash::HashMap;
use std::collections::BTreeSet;

/// The watches of an object that is expired, or may turn out to be.
#[derive(Default)]
pub struct Suspension {
    /// The changes that they will hear of when it goes on, each once, with a number that gives their order.
    held: HashMap<Event, usize>,
    held_count: usize,
    /// The expiry that they were last told of, and those that have yet to hear of it.
    expiry: Option<u64>,
    unwoken: BTreeSet<Token>,
}

/// Calls the event's callback, and returns whether there is one.
pub fn deliver(event: Event) -> PhpResult<bool> {
    let is_for_session = event.token == event.token.owner.session_token();
    if is_for_session && event.kind == EventKind::State(State::Expired) {
        replacement::before_expiry(event.token.owner)?;
    }
    let Some(zk) = ZooKeeper::find(event.token.owner) else { return Ok(false) };
    let Ok(handle) = zk.handle() else { return Ok(false) };
    if is_for_session {
        zk.review_watches(&handle);
    }
    let Some(callback) = zk.callback(event.token).filter(|_| zk.is_due(&event)) else { return Ok(false) };
    let Event { token, kind } = event;
    if let EventKind::Node(event, path) = &kind {
        zk.callbacks.borrow_mut().note_event(token, *event, path);
    }
    let is_expiry = match kind {
        EventKind::State(state) => state == State::Expired,
        EventKind::Lost(_) => zk.owner.expired_since().is_some(),
        _ => false,
    };
    if is_expiry {
        zk.owner.hear_of_expiry();
    }
    zk.callers.is_telling.set(is_expiry);
    let result = call(&zk, &handle, &callback, &kind);
    zk.callers.is_telling.set(false);
    match kind {
        EventKind::Verdict(_) | EventKind::LockLost => zk.forget_callback(token),
        EventKind::Node(EventType::Deleted, _) => zk.forget_watch_if_ended(token),
        _ => {}
    }
    result
}

fn call(zk: &ZooKeeper, handle: &Handle, callback: &Callable, kind: &EventKind) -> PhpResult<bool> {
    let connected = State::Connected as i32;
    match kind {
        EventKind::Node(event, path) => callback.call(&[&(*event as i32), &connected, &handle.shown(path)]),
        EventKind::State(state) => callback.call(&[&SESSION_EVENT, &(*state as i32), &""]),
        EventKind::Restored(path) => callback.call(&[&EPHEMERAL_RESTORED_EVENT, &connected, &handle.shown(path)]),
        EventKind::Lost(path) => callback.call(&[&EPHEMERAL_LOST_EVENT, &(zk.state()? as i32), &handle.shown(path)]),
        EventKind::Verdict(code) => callback.call(&[&code.0]),
        EventKind::Leadership(leads) => callback.call(&[leads]),
        EventKind::LockLost => callback.call(&[]),
        EventKind::Members(latest) => match latest.fetch() {
            Some(all) => callback.call(&[&protect(|| members(&all))?]),
            None => return Ok(false),
        },
    }
    .map(|_| true)
}

impl ZooKeeper {
    fn is_suspended(&self) -> bool {
        let awaits_verdict = |handle: &Handle| handle.session.lock().awaits_verdict(self.owner.id());
        self.owner.expired_since().is_some()
            || self.client.borrow().iter().flat_map(Client::handles).any(awaits_verdict)
    }

    /// Whether the event is for now. A change that is not, is kept for later.
    fn is_due(&self, event: &Event) -> bool {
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
    fn review_watches(&self, handle: &Handle) {
        if !self.client.borrow().iter().all(|client| client.earlier().is_empty()) {
            // The news may be of a session for earlier credentials.
            client::with_sessions(|| handle.session.lock().announce_to(self.owner.id()));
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
                client::post(held.into_iter().map(|(event, _)| event).collect());
            }
        }
    }

    /// Code that waits for a watch would wait for ever, so each is told of the expiry, as with PECL's extension.
    fn wake_watches(&self, watches: BTreeSet<Token>) {
        client::post(watches.iter().map(|&token| Event { token, kind: EventKind::State(State::Expired) }).collect());
        self.suspension.borrow_mut().unwoken = watches;
    }

    /// The same for an object that has been replaced, and whose waiting events are gone. A callback that
    /// also serves the session has heard already, and would make yet another object.
    pub(in crate::php::classes::zookeeper) fn wake_watches_for_good(&self, expiry: Option<u64>) {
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
