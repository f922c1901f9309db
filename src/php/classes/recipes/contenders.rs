//! The contenders behind one `Lock` object: one for each flow that tries to acquire it.

use crate::php::state::flow::Flow;
use crate::php::state::request;
use crate::recipes::Lock;
use crate::session::Token;
use foldhash::HashMap;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// One flow's use of the lock.
pub struct Contender {
    pub lock: Lock,
    /// The `onLost` callbacks that wait for the loss of its present hold.
    pub listeners: RefCell<Vec<Token>>,
    /// Its flow's last attempt succeeded, and that flow has released the lock since.
    pub has_finished: Cell<bool>,
}

pub struct Contenders {
    /// Never acquired. It answers for a flow that sees no hold, and is what each contender starts as.
    pub blank: Lock,
    by_flow: RefCell<HashMap<Flow, Rc<Contender>>>,
    sweep_at: Cell<usize>,
}

impl Contenders {
    pub fn new(blank: Lock) -> Self {
        Self { blank, by_flow: RefCell::default(), sweep_at: Cell::new(0) }
    }

    /// The running flow's own, for an attempt.
    pub fn own(&self) -> Rc<Contender> {
        let mut by_flow = self.by_flow.borrow_mut();
        if by_flow.len() >= self.sweep_at.get() {
            by_flow.retain(|flow, contender| !flow.has_ended() || contender.lock.is_acquired());
            self.sweep_at.set(by_flow.len() * 2 + 1);
        }
        let fresh =
            || Contender { lock: self.blank.rival(), listeners: RefCell::default(), has_finished: false.into() };
        let own = by_flow.entry(request().flows.current()).or_insert_with(|| Rc::new(fresh()));
        own.has_finished.set(false);
        own.clone()
    }

    /// The running flow's own, if it has ever tried.
    pub fn tried(&self) -> Option<Rc<Contender>> {
        self.by_flow.borrow().get(&request().flows.current()).cloned()
    }

    /// The holder that the running flow sees, and may release.
    ///
    /// A flow that has tried must not take another's hold for its own. One that has not, such as a timer
    /// or a signal handler, acts for a holder. So does one that has finished, for a holder that cannot any more.
    pub fn visible(&self) -> Option<Rc<Contender>> {
        let own = self.tried();
        if own.as_ref().is_some_and(|own| !own.has_finished.get()) {
            return own.filter(|own| own.lock.is_acquired());
        }
        let by_flow = self.by_flow.borrow();
        let holders = by_flow.iter().filter(|(flow, it)| it.lock.is_acquired() && (own.is_none() || flow.has_ended()));
        // Among several, a loss must not hide behind a sound hold.
        let first =
            holders.min_by_key(|(flow, it)| (!it.lock.is_lost(), !request().flows.is_on_stack(flow), it.lock.czxid()));
        first.map(|(_, holder)| holder.clone())
    }

    /// All that have acquired the lock, and have not released it.
    pub fn holders(&self) -> Vec<Rc<Contender>> {
        self.by_flow.borrow().values().filter(|contender| contender.lock.is_acquired()).cloned().collect()
    }
}
