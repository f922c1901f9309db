//! Flows of control: the main program, each fiber, and each run of a callback or signal handler.
//! Re-entering a lock is for the flow that holds it.
//!
//! [`Flow::current`] is the one place that says which flow is running.

use crate::php::engine::PhpResult;
use crate::php::engine::switches::{self, FiberAddress};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

/// Whoever runs a flow keeps this until the flow ends.
type Life = Rc<()>;

thread_local! {
    /// The fibers that have been asked for their flow.
    static FIBERS: RefCell<BTreeMap<FiberAddress, Life>> = const { RefCell::new(BTreeMap::new()) };
    /// What has interrupted the running fiber, innermost last. No fiber can be switched to meanwhile.
    static INTERRUPTIONS: RefCell<Vec<Option<Life>>> = const { RefCell::new(Vec::new()) };
}

/// Names a flow. No other gets the same name for as long as this is kept, even after the flow has ended.
#[derive(Clone)]
pub struct Flow(Weak<()>);

impl Flow {
    pub fn current() -> Self {
        let interruption =
            INTERRUPTIONS.with_borrow_mut(|all| all.last_mut().map(|life| Self::of(life.get_or_insert_default())));
        interruption.unwrap_or_else(|| {
            FIBERS.with_borrow_mut(|fibers| Self::of(fibers.entry(switches::current_fiber()).or_default()))
        })
    }

    /// Whether the running code has interrupted other code.
    pub fn is_interruption() -> bool {
        INTERRUPTIONS.with_borrow(|all| !all.is_empty())
    }

    /// Whether the running code is the script itself.
    pub fn is_main() -> bool {
        !Self::is_interruption() && switches::is_on_main_stack()
    }

    fn of(life: &Life) -> Self {
        Self(Rc::downgrade(life))
    }

    pub fn has_ended(&self) -> bool {
        self.0.strong_count() == 0
    }

    /// Whether it is the running flow, or one that this has interrupted.
    pub fn is_on_stack(&self) -> bool {
        let is_it = |life: &Life| Self::of(life) == *self;
        FIBERS.with_borrow(|fibers| fibers.get(&switches::current_fiber()).is_some_and(is_it))
            || INTERRUPTIONS.with_borrow(|all| all.iter().flatten().any(is_it))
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

/// While this lives, the running code is a flow of its own.
pub struct Interruption(());

impl Interruption {
    pub fn begin() -> Self {
        INTERRUPTIONS.with_borrow_mut(|all| all.push(None));
        Self(())
    }
}

impl Drop for Interruption {
    fn drop(&mut self) {
        INTERRUPTIONS.with_borrow_mut(Vec::pop);
    }
}

/// Runs `work` as a flow of its own.
pub fn interrupt(work: &dyn Fn() -> PhpResult<()>) -> PhpResult<()> {
    let _flow = Interruption::begin();
    work()
}

pub fn start() {
    switches::on_fiber_end(|fiber| drop(FIBERS.with_borrow_mut(|fibers| fibers.remove(&fiber))));
    switches::wrap_ticks(interrupt);
}
