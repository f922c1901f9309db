//! The locks that a request holds or waits for, so that it does not wait for itself. Another thread's are a rival's.

use crate::proto::Path;
use crate::recipes::Holdings;
use crate::session::Handle;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

#[derive(Default)]
pub struct Locks {
    holdings: RefCell<Option<Arc<Holdings>>>,
    /// The waits that are going on. All but the last have been interrupted by a callback or a signal handler.
    waits: RefCell<Vec<(Path, Rc<Handle>)>>,
}

/// A wait for a lock goes on until this is dropped.
pub struct Waiting<'a>(&'a Locks);

impl Locks {
    pub fn holdings(&self) -> Arc<Holdings> {
        self.holdings.borrow_mut().get_or_insert_default().clone()
    }

    pub fn begin_wait(&self, lock: &Path, handle: &Rc<Handle>) -> Waiting<'_> {
        self.waits.borrow_mut().push((lock.clone(), handle.clone()));
        Waiting(self)
    }

    /// The handles on which waits for `lock` are going on.
    pub fn waits_for(&self, lock: &Path) -> Vec<Rc<Handle>> {
        self.waits.borrow().iter().filter(|(path, _)| path == lock).map(|(_, handle)| handle.clone()).collect()
    }

    pub(super) fn clear(&self) {
        self.holdings.take();
        self.waits.borrow_mut().clear();
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waits.borrow_mut().pop();
    }
}
