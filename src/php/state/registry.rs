//! The request's `ZooKeeper` objects: those that events must find, and those that recipes keep alive.

use crate::client::{Client, Config};
use crate::php::classes::zookeeper::ZooKeeper;
use crate::php::engine::Instance;
use crate::proto::Result;
use crate::session::{Owner, OwnerId};
use ext_php_rs::types::ZendObject;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

thread_local! {
    /// The open objects, for events to find. Each removes itself when it is closed or freed.
    static OPEN: RefCell<BTreeMap<OwnerId, *mut ZendObject>> = const { RefCell::new(BTreeMap::new()) };
    /// Objects that a recipe keeps alive.
    static PINNED: RefCell<BTreeMap<OwnerId, Instance<ZooKeeper>>> = const { RefCell::new(BTreeMap::new()) };
    static USED: Cell<bool> = const { Cell::new(false) };
    /// The engine is taking the request apart. What objects have stays until all PHP code has run.
    static WINDING_DOWN: Cell<bool> = const { Cell::new(false) };
}

pub fn begin_request() {
    WINDING_DOWN.set(false);
}

pub fn wind_down_request() {
    WINDING_DOWN.set(true);
    OPEN.take();
    PINNED.take();
}

/// Returns whether the request has used a session.
pub fn end_request() -> bool {
    USED.take()
}

/// Joins a session until the client is closed, or else until the request ends.
pub fn open_client(config: Config, timeout: Duration, owner: &Arc<Owner>) -> Result<Client> {
    USED.set(true);
    Client::open(config, timeout, owner)
}

pub fn is_winding_down() -> bool {
    WINDING_DOWN.get()
}

/// Lets events find an object, which must be [struck](strike) before it is freed.
pub fn enrol(owner: OwnerId, zk: &Instance<ZooKeeper>) {
    if !is_winding_down() {
        OPEN.with_borrow_mut(|open| open.insert(owner, zk.as_raw()));
    }
}

pub fn strike(owner: OwnerId) {
    OPEN.with_borrow_mut(|open| open.remove(&owner));
}

/// Keeps `zk` alive, or with none, lets go of the owner's object.
pub fn pin(owner: OwnerId, zk: Option<&Instance<ZooKeeper>>) {
    // Dropped only once the list is free, since that can run a destructor.
    let _earlier = PINNED.with_borrow_mut(|pinned| match zk {
        Some(zk) => pinned.insert(owner, zk.clone()),
        None => pinned.remove(&owner),
    });
}

/// The open objects, oldest first.
pub fn open_objects() -> Vec<Instance<ZooKeeper>> {
    OPEN.with_borrow(|open| Vec::from_iter(open.keys().copied())).into_iter().filter_map(ZooKeeper::find).collect()
}

pub fn newest() -> Option<Instance<ZooKeeper>> {
    ZooKeeper::find(OPEN.with_borrow(|open| open.keys().next_back().copied())?)
}

impl ZooKeeper {
    /// The open object that `owner` names.
    pub fn find(owner: OwnerId) -> Option<Instance<Self>> {
        let object = OPEN.with_borrow(|open| open.get(&owner).copied())?;
        // SAFETY: an object leaves the list before it is freed.
        unsafe { Instance::from_raw(object) }
    }

    #[cfg(feature = "test-panic")]
    pub fn any() -> Option<Instance<Self>> {
        Self::find(OPEN.with_borrow(|open| open.keys().next().copied())?)
    }
}
