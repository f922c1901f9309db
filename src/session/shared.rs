//! A machine as its driver and its callers share it, with the tasks that run beside calls.

use super::containers::{self, Containers, SweeperStep};
use super::tasks::Tasks;
use super::waiters::WaiterId;
use super::{Machine, Owner, OwnerId, Settings, Time, Token, Topic};
use parking_lot::{Mutex, MutexGuard};
use std::any::Any;
use std::sync::Arc;
use std::task::Poll;

/// A shared [`Machine`]. Futures lock it when they are polled or dropped, so do neither while it is locked.
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    machine: Mutex<Machine>,
    tasks: Tasks,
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

    /// Moves the clock, does what is due and [settles](Self::settle). Call it after feeding the machine.
    pub fn tick(&self, now: Time) {
        self.lock().tick(now);
        self.settle();
    }

    /// Polls every task, as if all had been woken. None gets any further unless a wake-up has been lost.
    pub fn wake_spuriously(&self) {
        self.lock().waiters.wake_all();
        self.settle();
    }

    /// Wakes the futures that changes concern, and runs the tasks among them. Call it after polling any other.
    pub fn settle(&self) {
        loop {
            // Not where a container is made, since that can be in a task, which cannot start another.
            let step = self.containers().take_sweeper_step();
            match step {
                Some(SweeperStep::Start) => self.spawn_unowned(containers::sweep_while_any(self.clone())),
                Some(SweeperStep::Wake) => self.lock().notify(Topic::Containers),
                None => {}
            }
            self.lock().wake_waiters();
            if !self.0.tasks.run_woken() {
                return;
            }
        }
    }

    fn spawn_unowned(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn(Owner::new().new_token(), task);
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
        self.0.tasks.clear();
        self.0.attachment.lock().clear();
    }

    /// Waits until `look` finds something. It is asked again when the connection's state changes, when one
    /// of `topics` does, and at any time that it has [asked for](Machine::wake_at).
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
            machine.alarm = None;
            if let Some(found) = look(machine) {
                waiter.end(machine);
                return Poll::Ready(found);
            }
            let id = *waiter.id.get_or_insert_with(|| machine.waiters.add(waiter.topics.clone(), context.waker()));
            machine.waiters.renew(id, context.waker(), machine.alarm);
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
