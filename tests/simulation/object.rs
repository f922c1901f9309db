//! A program's `ZooKeeper` object. It can be closed, and its call dropped, at any moment.

use crate::process::Host;
use crate::stage::{Phase, Stage, T};
use crate::trace::{MS, NEVER, Nanos, note};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use zk_rs::proto::{Code, Error, Result, Situation};
use zk_rs::session::{CallOptions, Caller, Event, Handle, Owner, Wait};

/// The longest that a call may take without a connection: a waiter bears an outage for T, and then withdraws.
const OUTAGE_LIMIT: Nanos = 2 * T;

pub struct Object {
    pub stage: Rc<Stage>,
    pub host: Rc<Host>,
    pub handle: Handle,
    /// The objects that its program has made since, each in the place of the one before.
    pub successors: RefCell<Vec<Handle>>,
    name: (&'static str, usize),
    pub inbox: RefCell<VecDeque<Event>>,
    pub current_call: Cell<Option<&'static str>>,
    /// Its program has got its work done since the storm.
    pub is_done: Cell<bool>,
    is_closed: Cell<bool>,
    is_parked: Cell<bool>,
    is_interrupted: Cell<bool>,
}

impl Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{}.{}{}", self.host.index, self.name.0, self.name.1)
    }
}

impl Object {
    pub fn new(stage: Rc<Stage>, host: Rc<Host>, name: (&'static str, usize)) -> Rc<Self> {
        let connect_timeout = Duration::from_nanos(stage.dice.pick(&[T / 4, T + T / 4]));
        let owner = Owner::new();
        owner.listen(true);
        let handle = Handle::new(
            host.session.clone(),
            owner,
            Arc::new(CallOptions { connect_timeout, ..CallOptions::default() }),
        );
        let (inbox, current_call, is_done, is_closed, is_parked, is_interrupted) = Default::default();
        let successors = RefCell::default();
        Rc::new(Self {
            stage,
            host,
            handle,
            successors,
            name,
            inbox,
            current_call,
            is_done,
            is_closed,
            is_parked,
            is_interrupted,
        })
    }

    /// The handle of the newest object.
    pub fn newest(&self) -> Handle {
        self.successors.borrow().last().unwrap_or(&self.handle).clone()
    }

    pub fn hear(&self, event: &Event) {
        if event.token.owner == self.newest().owner.id() {
            note!(self.stage.trace, "{self} hears {:?}", event.kind);
            self.inbox.borrow_mut().push_back(event.clone());
        }
    }

    /// A signal ends its call.
    pub fn interrupt(&self) {
        self.is_interrupted.set(true);
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted.get()
    }

    /// A callback can close it under a waiting recipe. Any other call has been dropped by then.
    pub fn close(&self) {
        note!(self.stage.trace, "{self} is closed");
        self.host.session.dismiss(self.handle.owner.id());
        self.successors.borrow().iter().for_each(|handle| self.host.session.dismiss(handle.owner.id()));
        self.is_closed.set(true);
        self.is_interrupted.update(|was| was || !self.is_parked.get());
    }

    /// It is in a forked child now, and has nothing left.
    pub fn orphan(&self) {
        self.is_closed.set(true);
        self.interrupt();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    /// Connects again if it was closed, and forgets what it has heard.
    pub fn start_afresh(&self) {
        if self.is_closed.take() {
            self.successors.take().iter().for_each(|handle| self.host.session.dismiss(handle.owner.id()));
            self.handle.owner.reopen(Caller::Main);
            self.host.session.lock().admit(&self.handle.owner);
        }
        self.inbox.borrow_mut().clear();
    }

    /// A limit for a recipe's wait. After the storm there is none, so a lost wake-up shows as a call that never ends.
    pub fn patience(&self) -> Wait {
        let limited = self.stage.is_stormy() && !self.stage.dice.one_in(3);
        let timeout = limited.then(|| Duration::from_nanos(self.stage.dice.span(&[0, 50 * MS, T, 3 * T])));
        Wait::new(self.stage.trace.time(), timeout)
    }

    pub async fn call<V>(&self, name: &'static str, call: impl Future<Output = Result<V>>) -> Result<V> {
        self.wait_in(name, &Wait::default(), call).await
    }

    /// Makes a call that waits for other processes.
    pub async fn wait_in<V>(
        &self,
        name: &'static str,
        wait: &Wait,
        call: impl Future<Output = Result<V>>,
    ) -> Result<V> {
        note!(self.stage.trace, "{self} calls {name}");
        self.current_call.set(Some(name));
        self.is_interrupted.set(false);
        let (began, mut call) = (self.stage.now(), pin!(call));
        let result = poll_fn(|context| {
            if self.is_interrupted.get() {
                return Poll::Ready(Err(Error::new(Code::INTERRUPTED).during(Situation::OutcomeUnknown)));
            }
            let progress = call.as_mut().poll(context);
            self.is_parked.set(wait.is_parked());
            let limit = self.host.offline_since.get().map_or(NEVER, |since| since.max(began) + OUTAGE_LIMIT);
            assert!(progress.is_ready() || self.stage.now() <= limit, "every call ends: {self} hangs in {name}");
            progress
        })
        .await;
        self.current_call.set(None);
        self.is_parked.set(false);
        match &result {
            Ok(_) => note!(self.stage.trace, "{self} returns from {name}"),
            Err(error) => note!(self.stage.trace, "{self} fails in {name}: {error}"),
        }
        result
    }

    /// Waits until `deadline`, or until `done` holds.
    pub async fn idle(&self, deadline: Nanos, done: impl Fn() -> bool) {
        poll_fn(|_| {
            if deadline <= self.stage.now() || done() {
                return Poll::Ready(());
            }
            self.host.alarm.update(|alarm| alarm.min(deadline));
            Poll::Pending
        })
        .await;
    }

    /// Does something else for a while.
    pub async fn linger(&self) {
        let scales: &[Nanos] = if self.stage.is_stormy() { &[5 * MS, T / 8, T, 2 * T] } else { &[T / 4] };
        self.idle(self.stage.now() + 1 + self.stage.dice.span(scales), || false).await;
    }

    /// Says that the work is done, and waits until all is quiet.
    pub async fn rest(&self) {
        self.is_done.set(true);
        self.idle(NEVER, || self.stage.phase.get() == Phase::Quiet).await;
    }
}
