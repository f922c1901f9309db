//! What a part does when one of its requests ends.
//!
//! A continuation runs before any later frame is looked at. That order is what keeps watches, the ledger and mirrors
//! in step with the server. Each part keeps its own, so the connection needs to know none of their types.

use slab::Slab;

/// Names a continuation, for the part that has it.
pub(super) struct Ticket(usize);

pub(super) struct Continuations<F: ?Sized>(Slab<Box<F>>);

impl<F: ?Sized> Default for Continuations<F> {
    fn default() -> Self {
        Self(Slab::new())
    }
}

impl<F: ?Sized> Continuations<F> {
    pub fn add(&mut self, then: Box<F>) -> Ticket {
        Ticket(self.0.insert(then))
    }

    pub fn take(&mut self, Ticket(key): Ticket) -> Box<F> {
        let then = self.0.remove(key);
        if self.0.is_empty() && self.0.capacity() > 64 {
            self.0 = Slab::new();
        }
        then
    }
}
