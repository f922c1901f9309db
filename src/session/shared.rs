//! A machine as its driver and its callers share it, with the tasks that run beside calls.

use super::calls::containers::{self, Containers};
use super::{Machine, Owner, OwnerId, Settings, Time, Token};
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
    attachment: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    containers: Mutex<Containers>,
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
        let (tasks, attachment, containers) = Default::default();
        Self(Arc::new(Inner { machine, tasks, attachment, containers }))
    }

    /// The machine.
    pub fn lock(&self) -> MutexGuard<'_, Machine> {
        self.0.machine.lock()
    }

    /// The parents that recipes have made on this session. Never lock the machine while they are locked.
    pub fn containers(&self) -> MutexGuard<'_, Containers> {
        self.0.containers.lock()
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
        // Not where a container is made, since that can be in a task, which cannot start another.
        if self.containers().start_sweeping() {
            self.spawn_unowned(containers::sweep_while_any(self.clone()));
        }
    }

    fn spawn_unowned(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn(Owner::new().new_token(), task);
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

    /// What a higher layer keeps for as long as the session lives in this process: one value per type.
    pub fn attachment<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut values = self.0.attachment.lock();
        values.iter().find_map(|any| any.clone().downcast().ok()).unwrap_or_else(|| {
            let fresh = Arc::<T>::default();
            values.push(fresh.clone());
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
        let has_containers = !self.containers().is_empty();
        if !(has_containers && self.lock().is_ready()) {
            self.lock().close();
            *self.containers() = Containers::default();
            return self.drop_tasks_and_attachment();
        }
        // The session's end would take the members' nodes too late for their parents to go.
        let members: Vec<_> = self.lock().member_ids().collect();
        members.into_iter().for_each(|owner| self.dismiss(owner));
        self.drop_tasks_and_attachment();
        self.spawn_unowned(containers::sweep_and_close(self.clone()));
    }

    /// In a forked child: lets go of all that is the parent's. The next use opens a new session.
    pub fn disown(&self) {
        self.lock().disown();
        *self.containers() = Containers::default();
        self.drop_tasks_and_attachment();
    }

    fn drop_tasks_and_attachment(&self) {
        self.0.tasks.lock().clear();
        self.0.attachment.lock().clear();
    }

    /// Waits until `look` finds something.
    pub async fn until<T>(&self, mut look: impl FnMut(&mut Machine) -> Option<T>) -> T {
        std::future::poll_fn(|_| look(&mut self.lock()).map_or(Poll::Pending, Poll::Ready)).await
    }
}

/// A value that a continuation hands to a waiting future.
pub(super) struct Oneshot<T>(Arc<Mutex<Option<T>>>);

impl<T> Oneshot<T> {
    /// The parcel, and the function that fills it.
    pub fn new() -> (Self, impl FnOnce(T)) {
        let slot = Arc::new(Mutex::new(None));
        (Self(slot.clone()), move |value| *slot.lock() = Some(value))
    }
}

impl<T> Future for Oneshot<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<T> {
        self.0.lock().take().map_or(Poll::Pending, Poll::Ready)
    }
}
