//! A running program. Inside a call it is polled only when the session has woken it.

use crate::object::Object;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

pub type Program = Pin<Box<dyn Future<Output = ()>>>;

pub struct Task {
    program: Program,
    object: Rc<Object>,
    woken: Arc<Flag>,
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl Task {
    pub fn new(program: Program, object: Rc<Object>) -> Self {
        Self { program, object, woken: Arc::default() }
    }

    pub fn is_woken(&self) -> bool {
        self.woken.0.load(Relaxed)
    }

    pub fn is_in_call(&self) -> bool {
        self.object.current_call.get().is_some()
    }

    /// Between calls it waits for the simulation's own conditions, which wake nobody.
    pub fn needs_poll(&self) -> bool {
        self.is_woken() || !self.is_in_call() || self.object.is_interrupted()
    }

    pub fn goes_on(&mut self) -> bool {
        self.woken.0.store(false, Relaxed);
        self.program.as_mut().poll(&mut Context::from_waker(&Waker::from(self.woken.clone()))).is_pending()
    }
}
