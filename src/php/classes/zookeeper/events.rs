//! What each event's callback is called with.

use super::object::ZooKeeper;
use super::replacement;
use crate::php::classes::convert::members;
use crate::php::classes::stubs::ZooKeeper::{EPHEMERAL_LOST_EVENT, EPHEMERAL_RESTORED_EVENT, SESSION_EVENT};
use crate::php::engine::{Callable, PhpResult, protect};
use crate::proto::EventType;
use crate::session::{Event, EventKind, Handle, State};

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
