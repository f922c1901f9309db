//! The request's `ZooKeeper` objects: those that events must find, and those that recipes keep alive.

use crate::php::engine::{Instance, Native, Owned, ToPhp};
use crate::session::OwnerId;
use ext_php_rs::types::ZendObject;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Registry {
    /// The open objects, for events to find. Each removes itself when it is closed or freed.
    open: RefCell<BTreeMap<OwnerId, *mut ZendObject>>,
    /// Objects that a recipe keeps alive.
    pinned: RefCell<BTreeMap<OwnerId, Owned>>,
    is_winding_down: Cell<bool>,
}

impl Registry {
    pub(super) fn begin(&self) {
        self.is_winding_down.set(false);
    }

    /// The engine is taking the request apart. What objects have stays until all PHP code has run.
    pub fn wind_down(&self) {
        self.is_winding_down.set(true);
        self.open.take();
        self.pinned.take();
    }

    pub fn is_winding_down(&self) -> bool {
        self.is_winding_down.get()
    }

    /// The engine has freed the objects, whatever references to them were left.
    pub(super) fn clear(&self) {
        self.open.take();
        self.pinned.take().into_values().for_each(std::mem::forget);
    }

    /// Lets events find an object, which must be [removed](Self::remove) before it is freed.
    pub fn add<T: Native>(&self, owner: OwnerId, object: &Instance<T>) {
        if !self.is_winding_down() {
            self.open.borrow_mut().insert(owner, object.as_raw());
        }
    }

    pub fn remove(&self, owner: OwnerId) {
        self.open.borrow_mut().remove(&owner);
    }

    /// Keeps `object` alive, or with none, lets go of the owner's object.
    pub fn pin<T: Native>(&self, owner: OwnerId, object: Option<&Instance<T>>) {
        // Dropped only once the list is free, since that can run a destructor.
        let _earlier = match object {
            Some(object) => self.pinned.borrow_mut().insert(owner, object.to_php().into()),
            None => self.pinned.borrow_mut().remove(&owner),
        };
    }

    /// The open object that `owner` names.
    pub fn find<T: Native>(&self, owner: OwnerId) -> Option<Instance<T>> {
        let object = self.open.borrow().get(&owner).copied()?;
        // SAFETY: an object leaves the list before it is freed.
        unsafe { Instance::from_raw(object) }
    }

    /// The open objects, oldest first.
    pub fn all<T: Native>(&self) -> Vec<Instance<T>> {
        let owners = Vec::from_iter(self.open.borrow().keys().copied());
        owners.into_iter().filter_map(|owner| self.find(owner)).collect()
    }

    pub fn newest<T: Native>(&self) -> Option<Instance<T>> {
        let owner = self.open.borrow().keys().next_back().copied()?;
        self.find(owner)
    }
}
