//! The tasks that run beside calls. Each is polled only when something has woken it.

use super::{OwnerId, Token};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};

type ReadyQueue = Arc<Mutex<Vec<Token>>>;

struct Task {
    future: Pin<Box<dyn Future<Output = ()> + Send>>,
    waker: Arc<TaskWaker>,
}

struct TaskWaker {
    token: Token,
    is_queued: AtomicBool,
    ready: ReadyQueue,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_queued.swap(true, SeqCst) {
            self.ready.lock().push(self.token);
        }
    }
}

impl Task {
    fn goes_on(&mut self) -> bool {
        self.waker.is_queued.store(false, SeqCst);
        self.future.as_mut().poll(&mut Context::from_waker(&Waker::from(self.waker.clone()))).is_pending()
    }
}

/// Polling or dropping a task locks its machine, so do neither while that is locked.
#[derive(Default)]
pub(super) struct Tasks {
    all: Mutex<BTreeMap<Token, Task>>,
    ready: ReadyQueue,
}

impl Tasks {
    /// The task takes its first step at once.
    pub fn spawn(&self, token: Token, future: impl Future<Output = ()> + Send + 'static) {
        let waker = Arc::new(TaskWaker { token, is_queued: false.into(), ready: self.ready.clone() });
        let mut task = Task { future: Box::pin(future), waker };
        // Locked first, or another thread could take its wake-up off the queue before it is there.
        let mut all = self.all.lock();
        if task.goes_on() {
            all.insert(token, task);
        }
    }

    /// Polls those that have been woken, and returns whether there were any.
    pub fn run_woken(&self) -> bool {
        let woken = std::mem::take(&mut *self.ready.lock());
        for token in &woken {
            let mut all = self.all.lock();
            let Some(task) = all.get_mut(token) else { continue };
            // A task that panics is dropped, which withdraws its nodes.
            let goes_on = catch_unwind(AssertUnwindSafe(|| task.goes_on()))
                .inspect_err(|_| log::error!("a background task has ended by an internal error"));
            if !goes_on.unwrap_or(false) {
                all.remove(token);
            }
        }
        !woken.is_empty()
    }

    pub fn contains(&self, token: Token) -> bool {
        self.all.lock().contains_key(&token)
    }

    pub fn has_any_of(&self, owner: OwnerId) -> bool {
        self.all.lock().range(owner.tokens()).next().is_some()
    }

    pub fn cancel(&self, token: Token) {
        self.all.lock().remove(&token);
    }

    pub fn cancel_all_of(&self, owner: OwnerId) {
        let mut all = self.all.lock();
        while let Some(token) = all.range(owner.tokens()).next().map(|(token, _)| *token) {
            all.remove(&token);
        }
    }

    pub fn clear(&self) {
        self.all.lock().clear();
    }
}
