//! Flows of control: the main program, each fiber, and each run of a callback or signal handler.
//! Re-entering a lock is for the flow that holds it.
//!
//! [`Flows::current`] is the one place that says which flow is running.

use crate::php::engine::PhpResult;
use crate::php::engine::switches::{self, FiberAddress};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

/// Whoever runs a flow keeps this until the flow ends.
type Life = Rc<()>;

/// The flows of a request.
#[derive(Default)]
pub struct Flows {
    /// The fibers that have been asked for their flow.
    fibers: RefCell<BTreeMap<FiberAddress, Life>>,
    /// What has interrupted the running fiber, innermost last. No fiber can be switched to meanwhile.
    interruptions: RefCell<Vec<Option<Life>>>,
}

impl Flows {
    pub fn current(&self) -> Flow {
        match self.interruptions.borrow_mut().last_mut() {
            Some(life) => Flow::of(life.get_or_insert_default()),
            None => Flow::of(self.fibers.borrow_mut().entry(switches::current_fiber()).or_default()),
        }
    }

    /// Whether the running code has interrupted other code.
    pub fn is_in_interruption(&self) -> bool {
        !self.interruptions.borrow().is_empty()
    }

    /// Whether the running code is the script itself.
    pub fn is_in_main(&self) -> bool {
        !self.is_in_interruption() && switches::is_on_main_stack()
    }

    /// Whether `flow` is the running one, or one that this has interrupted.
    pub fn is_on_stack(&self, flow: &Flow) -> bool {
        let is_it = |life: &Life| Flow::of(life) == *flow;
        self.fibers.borrow().get(&switches::current_fiber()).is_some_and(is_it)
            || self.interruptions.borrow().iter().flatten().any(is_it)
    }

    /// Runs `work` as a flow of its own.
    pub fn interrupt<T>(&self, work: impl FnOnce() -> PhpResult<T>) -> PhpResult<T> {
        self.interruptions.borrow_mut().push(None);
        let _ends = Interruption(self);
        work()
    }

    pub(super) fn end_fiber(&self, fiber: FiberAddress) {
        self.fibers.borrow_mut().remove(&fiber);
    }

    pub(super) fn clear(&self) {
        self.fibers.take();
        self.interruptions.borrow_mut().clear();
    }
}

struct Interruption<'a>(&'a Flows);

impl Drop for Interruption<'_> {
    fn drop(&mut self) {
        self.0.interruptions.borrow_mut().pop();
    }
}

/// Names a flow. No other gets the same name for as long as this is kept, even after the flow has ended.
#[derive(Clone)]
pub struct Flow(Weak<()>);

impl Flow {
    fn of(life: &Life) -> Self {
        Self(Rc::downgrade(life))
    }

    pub fn has_ended(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl PartialEq for Flow {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Eq for Flow {}

impl std::hash::Hash for Flow {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}
