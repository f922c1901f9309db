//! Programs that answer an expiry with a new object, as they must with PECL's extension.
//!
//! There the old object is dead. Here it would heal, so its nodes would be in the new one's way until
//! a garbage collection took them from under it, and its callback would answer the next expiry too.

use super::object::ZooKeeper;
use crate::client::Client;
use crate::php::engine::{Callable, Instance, PhpResult, vm};
use crate::php::state::request;
use crate::session::{Owner, OwnerId, Program};

impl Instance<ZooKeeper> {
    /// The object has just been connected. It takes the place of one whose callback is being told of an expiry.
    pub(super) fn find_predecessors(&self) {
        let mut predecessors = Vec::new();
        for old in if Owner::has_any_heard() { request().registry.all::<ZooKeeper>() } else { Vec::new() } {
            match old.owner.has_heard() && old.owner.is_unused_since(&self.owner) && self.may_stand_for(&old) {
                true if old.callers.is_telling.get() => old.retire(),
                true => predecessors.push(old.owner.id()),
                false => {}
            }
        }
        self.predecessors.replace(predecessors);
    }

    /// A program that holds something through a recipe was not written for PECL's extension.
    fn may_stand_for(&self, old: &Self) -> bool {
        let shares_a_server = |old: &Client| self.client.borrow().iter().any(|new| new.shares_a_server(old));
        old.client.borrow().iter().any(shares_a_server) && !old.is_engaged()
    }

    /// The object is about to use `path`. It takes the place of one that has been given up, and has a node there.
    pub(super) fn meet_predecessors(&self, call: &Program, path: &str, lists: bool) -> PhpResult<()> {
        if self.predecessors.borrow().is_empty() {
            return Ok(());
        }
        let (mut predecessors, mut collects) = (self.predecessors.take(), false);
        predecessors.retain(|old| ZooKeeper::find(*old).is_some_and(|old| old.owner.is_unused_since(&self.owner)));
        for old in predecessors.iter().copied().filter_map(ZooKeeper::find).filter(|old| self.may_stand_for(old)) {
            if old.client.borrow().iter().flat_map(Client::handles).any(|old| call.replaces(old, path, lists)) {
                old.retire();
            } else {
                // It may be left behind at any later moment, or be in use for good: so look ever less often.
                old.calls_outlived.set(old.calls_outlived.get() + 1);
                collects |= old.calls_outlived.get().is_power_of_two();
            }
        }
        self.predecessors.replace(predecessors);
        if collects { collect_cycles() } else { Ok(()) }
    }

    fn retire(&self) {
        let expiry = self.owner.expired_since();
        self.owner.mark_replaced();
        self.leave_sessions(true);
        self.wake_watches_for_good(expiry);
    }
}

/// An object that the program has left in a reference cycle for a newer one must not recover from an expiry.
pub(super) fn before_expiry(owner: OwnerId) -> PhpResult<()> {
    let is_left_behind = |old: Instance<ZooKeeper>| {
        // One that has a session callback hears of its first expiry, as with PECL's extension.
        let matters =
            if old.callback(owner.session_token()).is_some() { old.owner.has_heard() } else { old.has_nodes() };
        matters
            && request()
                .registry
                .newest::<ZooKeeper>()
                .is_some_and(|new| old.owner.is_unused_since(&new.owner) && new.may_stand_for(&old))
    };
    if ZooKeeper::find(owner).is_some_and(is_left_behind) { collect_cycles() } else { Ok(()) }
}

fn collect_cycles() -> PhpResult<()> {
    let is_enabled = Callable::builtin("gc_enabled").map(|ask| ask.call(&[])).transpose()?;
    match Callable::builtin("gc_collect_cycles") {
        Some(collect) if is_enabled.is_some_and(|enabled| enabled.is_true()) && !vm::is_collecting() => {
            collect.call(&[]).map(drop)
        }
        _ => Ok(()),
    }
}
