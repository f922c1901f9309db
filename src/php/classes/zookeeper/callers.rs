//! Which part of the program is making a call on an object.

use crate::php::state::flow::Flow;
use crate::php::state::request;
use crate::php::wait::delivery;
use crate::session::{Caller, Owner};
use foldhash::HashMap;
use std::cell::{Cell, RefCell};

#[derive(Default)]
pub struct Callers {
    /// The fibers that have used the object, with their numbers.
    fibers: RefCell<HashMap<Flow, u64>>,
    last_number: Cell<u64>,
    /// With so many, those that have ended are forgotten.
    sweep_at: Cell<usize>,
    /// One of the object's callbacks is being told of an expiry.
    pub is_telling: Cell<bool>,
}

impl Callers {
    pub fn current(&self, owner: &Owner) -> Caller {
        match delivery::running() {
            Some(token) if token == owner.id().session_token() => {
                Caller::SessionCallback { of_expiry: self.is_telling.get() }
            }
            _ if request().flows.is_in_interruption() => Caller::Callback,
            _ if request().flows.is_in_main() => Caller::Main,
            _ => self.fiber(owner),
        }
    }

    fn fiber(&self, owner: &Owner) -> Caller {
        let mut fibers = self.fibers.borrow_mut();
        if fibers.len() >= self.sweep_at.get() {
            fibers.extract_if(|flow, _| flow.has_ended()).for_each(|(_, number)| owner.forget(Caller::Fiber(number)));
            self.sweep_at.set(fibers.len() * 2 + 16);
        }
        let next = || self.last_number.replace(self.last_number.get() + 1);
        Caller::Fiber(*fibers.entry(request().flows.current()).or_insert_with(next))
    }
}
