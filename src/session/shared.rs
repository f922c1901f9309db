//! A machine as its driver and its callers share it, with the tasks that run beside calls.

use super::{Machine, OwnerId, Settings, Time, Token};
use parking_lot::{Mutex, MutexGuard};
use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Polls a future of this crate. None of them needs a waker: poll again after each [`Session::tick`].
pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// A shared [`Machine`]. Futures lock it when they are polled or dropped, so do neither while it is locked.
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    machine: Mutex<Machine>,
    tasks: Mutex<BTreeMap<Token, Task>>,
    attachment: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
}

impl PartialEq for Session {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Session {
    /// A session that wants to connect.
    pub fn new(settings: Settings, now: Time) -> Self {
        let machine = Mutex::new(Machine::new(settings, now));
        Self(Arc::new(Inner { machine, tasks: Mutex::default(), attachment: Mutex::default() }))
    }

    /// The machine.
    pub fn lock(&self) -> MutexGuard<'_, Machine> {
        self.0.machine.lock()
    }

    /// Moves the clock, does what is due and polls the tasks. Call it after feeding the machine.
    pub fn tick(&self, now: Time) {
        self.lock().tick(now);
        // A task that panics is dropped, which withdraws its nodes. Polled again, it would fail every later tick.
        let goes_on = |task: &mut Task| catch_unwind(AssertUnwindSafe(|| poll_once(task.as_mut()).is_none()));
        self.0.tasks.lock().retain(|_, task| {
            goes_on(task)
                .inspect_err(|_| log::error!("a background task has ended by an internal error"))
                .unwrap_or(false)
        });
    }

    /// Runs `task` whenever the session is driven, until it ends, is cancelled, or its owner leaves.
    pub fn spawn(&self, token: Token, task: impl Future<Output = ()> + Send + 'static) {
        let mut task: Task = Box::pin(task);
        if poll_once(task.as_mut()).is_none() {
            self.0.tasks.lock().insert(token, task);
        }
    }

    /// Drops a task.
    pub fn cancel(&self, token: Token) {
        self.0.tasks.lock().remove(&token);
    }

    /// Whether a task has neither ended nor been dropped.
    pub fn is_running(&self, token: Token) -> bool {
        self.0.tasks.lock().contains_key(&token)
    }

    /// Whether `owner` has any task.
    pub fn has_tasks_of(&self, owner: OwnerId) -> bool {
        self.0.tasks.lock().range(owner.tokens()).next().is_some()
    }

    /// What a higher layer keeps for as long as the session lives in this process.
    pub fn attachment<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut slot = self.0.attachment.lock();
        slot.clone().and_then(|any| any.downcast().ok()).unwrap_or_else(|| {
            let fresh = Arc::<T>::default();
            *slot = Some(fresh.clone());
            fresh
        })
    }

    /// Ends an owner's tasks and watches, and has its nodes removed.
    pub fn dismiss(&self, owner: OwnerId) {
        self.0.tasks.lock().retain(|token, _| token.owner != owner);
        self.lock().dismiss(owner);
    }

    /// Starts ending the session. It has ended when the machine [is closed](Machine::is_closed).
    pub fn close(&self) {
        self.lock().close();
        self.drop_tasks_and_attachment();
    }

    /// In a forked child: lets go of all that is the parent's. The next use opens a new session.
    pub fn disown(&self) {
        self.lock().disown();
        self.drop_tasks_and_attachment();
    }

    fn drop_tasks_and_attachment(&self) {
        self.0.tasks.lock().clear();
        self.0.attachment.lock().take();
    }

    /// Waits until `look` finds something.
    pub async fn until<T>(&self, mut look: impl FnMut(&mut Machine) -> Option<T>) -> T {
        std::future::poll_fn(|_| look(&mut self.lock()).map_or(Poll::Pending, Poll::Ready)).await
    }
}

/// A value that a continuation hands to a waiting future.
pub(super) struct Parcel<T>(Arc<Mutex<Option<T>>>);

impl<T> Parcel<T> {
    /// The parcel, and the function that fills it.
    pub fn new() -> (Self, impl FnOnce(T)) {
        let slot = Arc::new(Mutex::new(None));
        (Self(slot.clone()), move |value| *slot.lock() = Some(value))
    }
}

impl<T> Future for Parcel<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<T> {
        self.0.lock().take().map_or(Poll::Pending, Poll::Ready)
    }
}
