//! Programs that take turns. The audit asks each of them whether it holds, whenever that can have changed.

use super::LOCK;
use crate::audit::Seat;
use crate::object::Object;
use std::rc::Rc;
use zk_rs::proto::{Path, Zxid};
use zk_rs::recipes::{Election, Lock, LockKind};

fn take_seat(object: &Rc<Object>, kind: LockKind, claim: impl Fn() -> Option<Zxid> + 'static) {
    let seat = Seat { object: Rc::downgrade(object), kind, claim: Box::new(claim), last_token: None };
    object.stage.audit.borrow_mut().seats.push(seat);
}

pub async fn contend(object: Rc<Object>, kind: LockKind) {
    let lock = Rc::new(Lock::new(Path::trusted(LOCK), kind, Vec::new(), object.host.holdings.clone()));
    let (probe, handle) = (lock.clone(), object.handle.clone());
    take_seat(&object, kind, move || probe.is_held().then(|| probe.fencing_token(&handle).unwrap()));
    loop {
        object.start_afresh();
        let wait = object.patience();
        if object.wait_in("acquire", &wait, lock.acquire(&object.handle, &wait)).await == Ok(true) {
            assert!(lock.is_held(), "acquire returns only with a lease: {object}");
            object.linger().await;
            // If it fails, the node must go after the outage.
            let _ = object.call("release", lock.release()).await;
            if !object.stage.is_stormy() {
                return object.rest().await;
            }
        }
        object.linger().await;
    }
}

pub async fn stand_for_election(object: Rc<Object>) {
    let election = Election::new(Path::trusted(LOCK), Vec::new(), object.host.holdings.clone());
    let (probe, handle) = (election.clone(), object.handle.clone());
    take_seat(&object, LockKind::Exclusive, move || probe.is_leader().then(|| probe.fencing_token(&handle).unwrap()));
    loop {
        object.start_afresh();
        let wait = object.patience();
        let result = object.wait_in("await_leadership", &wait, election.await_leadership(&object.handle, &wait)).await;
        object.linger().await;
        let is_done = result == Ok(true) && !object.stage.is_stormy();
        if is_done || (object.stage.is_stormy() && object.stage.dice.one_in(2)) {
            let _ = object.call("leave", election.leave()).await;
        }
        if is_done {
            return object.rest().await;
        }
    }
}
