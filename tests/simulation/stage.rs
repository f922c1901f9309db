//! What all parts of one schedule share: the clock, the dice, the ensemble and the audit.

use crate::audit::Audit;
use crate::model::Ensemble;
use crate::trace::{MS, Nanos, Trace};
use fastrand::Rng;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Every session's timeout.
pub const T: Nanos = 4000 * MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Faults strike.
    Storm,
    /// No new fault strikes, and every program must get its work done.
    Calm,
    /// Nothing has changed for a while, and programs compare what they know with the tree.
    Quiet,
}

/// The one source of chance in a schedule.
pub struct Dice(RefCell<Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(Rng::with_seed(seed)))
    }

    pub fn below(&self, limit: usize) -> usize {
        self.0.borrow_mut().usize(..limit)
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<V: Clone>(&self, choices: &[V]) -> V {
        choices[self.below(choices.len())].clone()
    }

    pub fn up_to(&self, span: Nanos) -> Nanos {
        self.0.borrow_mut().u64(..=span)
    }

    /// A span on one of several scales.
    pub fn span(&self, scales: &[Nanos]) -> Nanos {
        self.up_to(self.pick(scales))
    }
}

pub struct Stage {
    pub trace: Rc<Trace>,
    pub dice: Dice,
    pub phase: Cell<Phase>,
    pub ensemble: RefCell<Ensemble>,
    pub audit: RefCell<Audit>,
}

impl Stage {
    pub fn now(&self) -> Nanos {
        self.trace.now()
    }

    pub fn is_stormy(&self) -> bool {
        self.phase.get() == Phase::Storm
    }
}
