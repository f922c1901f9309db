//! What each event's callback is called with.

use super::ZooKeeper;
use crate::php::convert::members;
use crate::php::engine::{PhpResult, protect};
use crate::proto::EventType;
use crate::session::{Event, News, State};

pub const SESSION_EVENT: i32 = -1;
pub const EPHEMERAL_RESTORED_EVENT: i32 = 101;
pub const EPHEMERAL_LOST_EVENT: i32 = 102;

/// Calls the event's callback, and returns whether there is one.
pub fn deliver(Event { token, news }: Event) -> PhpResult<bool> {
    let Some(zk) = ZooKeeper::find(token.owner) else { return Ok(false) };
    let (Ok(handle), Some(callback)) = (zk.handle(), zk.callback(token)) else { return Ok(false) };
    let connected = State::Connected as i32;
    let result = match &news {
        News::Node(event, path) => callback.call(&[&(*event as i32), &connected, &handle.shown(path)]),
        News::State(state) => callback.call(&[&SESSION_EVENT, &(*state as i32), &""]),
        News::Restored(path) => callback.call(&[&EPHEMERAL_RESTORED_EVENT, &connected, &handle.shown(path)]),
        News::Lost(path) => callback.call(&[&EPHEMERAL_LOST_EVENT, &(zk.state()? as i32), &handle.shown(path)]),
        News::Verdict(code) => callback.call(&[&code.0]),
        News::Leadership(leads) => callback.call(&[leads]),
        News::LockLost => callback.call(&[]),
        News::Members(latest) => match latest.fetch() {
            Some(all) => callback.call(&[&protect(|| members(&all))?]),
            None => return Ok(false),
        },
    };
    match news {
        News::Verdict(_) | News::LockLost => zk.forget_callback(token),
        News::Node(EventType::Deleted, _) => zk.forget_watch_if_ended(token),
        _ => {}
    }
    result.map(|_| true)
}
