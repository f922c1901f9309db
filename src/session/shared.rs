//! A machine as its driver and its callers share it, with the tasks that run beside calls.

use super::containers::Containers;
use super::tasks::Tasks;
use super::waiters::WaiterId;
use super::{Machine, OwnerId, Settings, Time, Token, Topic};
use parking_lot::{Mutex, MutexGuard};
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;

/// A shared [`Machine`]. Futures lock it when they are polled or dropped, so do neither while it is locked.
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    machine: Mutex<Machine>,
    tasks: Tasks,
    attachment: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    containers: Mutex<Containers>,
    /// A batch that trusted a program's word on the size of its nodes has had a reply over the limit.
    doubts_max_value: AtomicBool,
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
        let (tasks, attachment, containers, doubts_max_value) = Default::default();
        Self(Arc::new(Inner { machine, tasks, attachment, containers, doubts_max_value }))
    }

    /// The machine.
    pub fn lock(&self) -> MutexGuard<'_, Machine> {
        self.0.machine.lock()
    }

    /// The parents that recipes have made on this session. Never lock the machine while they are locked.
    pub fn containers(&self) -> MutexGuard<'_, Containers> {
        self.0.containers.lock()
    }

    /// Whether a program's word on the size of its nodes has proved wrong, now or before.
    pub(super) fn doubt_max_value_if(&self, has_proved_wrong: bool) -> bool {
        self.0.doubts_max_value.fetch_or(has_proved_wrong, Relaxed) || has_proved_wrong
    }

    /// Runs `task` whenever the session is driven, until it ends, is cancelled, or its owner leaves.
    pub fn spawn(&self, token: Token, task: impl Future<Output = ()> + Send + 'static) {
        self.0.tasks.spawn(token, task);
    }

    /// Drops a task.
    pub fn cancel(&self, token: Token) {
        self.0.tasks.cancel(token);
    }

    /// Whether a task has neither ended nor been dropped.
    pub fn is_running(&self, token: Token) -> bool {
        self.0.tasks.contains(token)
    }

    /// Whether `owner` has any task.
    pub fn has_tasks_of(&self, owner: OwnerId) -> bool {
        self.0.tasks.has_any_of(owner)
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
        self.0.tasks.cancel_all_of(owner);
        self.lock().dismiss(owner);
    }

    /// In a forked child: lets go of all that is the parent's. The next use opens a new session.
    pub fn disown(&self) {
        self.lock().disown();
        *self.containers() = Containers::default();
        self.drop_tasks_and_attachment();
    }

    /// Returns whether there were any.
    pub(super) fn run_woken_tasks(&self) -> bool {
        self.0.tasks.run_woken()
    }

    pub(super) fn drop_tasks_and_attachment(&self) {
        self.0.tasks.clear();
        self.0.attachment.lock().clear();
    }

    /// Waits until `look` finds something. It is asked again when the connection's state changes, when one
    /// of `topics` does, and at any time that it has [asked for](super::Context::wake_at).
    pub fn until<T>(&self, topics: &[Topic], look: impl FnMut(&mut Machine) -> Option<T>) -> impl Future<Output = T> {
        self.until_for(None, topics, look)
    }

    /// The same, and also when `owner` leaves the session or its state changes.
    pub(super) fn until_for<T>(
        &self,
        owner: Option<OwnerId>,
        topics: &[Topic],
        mut look: impl FnMut(&mut Machine) -> Option<T>,
    ) -> impl Future<Output = T> {
        let membership = owner.map(|owner| Topic::Token(owner.session_token()));
        let mut waiter = Registration { session: self, topics: topics.iter().copied().chain(membership), id: None };
        std::future::poll_fn(move |context| {
            let machine = &mut *waiter.session.lock();
            machine.waiters.clear_alarm();
            if let Some(found) = look(machine) {
                waiter.end(machine);
                return Poll::Ready(found);
            }
            let id = *waiter.id.get_or_insert_with(|| machine.waiters.add(waiter.topics.clone(), context.waker()));
            machine.waiters.renew(id, context.waker());
            Poll::Pending
        })
    }
}

/// A future's entry among the machine's waiters, from the first time that it has to wait.
struct Registration<'a, Topics: Iterator<Item = Topic> + Clone> {
    session: &'a Session,
    topics: Topics,
    id: Option<WaiterId>,
}

impl<Topics: Iterator<Item = Topic> + Clone> Registration<'_, Topics> {
    fn end(&mut self, machine: &mut Machine) {
        self.id.take().into_iter().for_each(|id| machine.waiters.remove(id, self.topics.clone()));
    }
}

impl<Topics: Iterator<Item = Topic> + Clone> Drop for Registration<'_, Topics> {
    fn drop(&mut self) {
        if self.id.is_some() {
            self.end(&mut self.session.lock());
        }
    }
}
