//! All that one thread's request has. It lies in the module's globals, of which thread-safe PHP keeps a copy per thread.

use super::flow::Flows;
use super::limits;
use super::locks::Locks;
use super::logging::{self, RequestLog};
use super::registry::Registry;
use super::settings::Settings;
use super::signals::Signals;
use super::time_limit::TimeLimit;
use crate::client::{Client, Config, mailbox};
use crate::php::engine::services::SocketStream;
use crate::php::engine::{PhpResult, execution_timer, switches, vm};
use crate::proto::Result;
use crate::recipes::SessionStore;
use crate::session::{Owner, Time, Token};
use ext_php_rs::zend::{ModuleGlobal, ModuleGlobals};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Once};
use std::time::Duration;

pub static GLOBALS: ModuleGlobals<Request> = ModuleGlobals::new();
/// From the module's start-up to its shutdown. The library and its hooks outlast that, and the globals do not.
static HAS_GLOBALS: AtomicBool = AtomicBool::new(false);

/// The running thread's request, for code that the engine calls during one.
#[inline]
pub fn request() -> &'static Request {
    GLOBALS.get()
}

/// The same for code that can run at any time, on any thread. Safe in a signal handler.
pub fn try_request() -> Option<&'static Request> {
    (HAS_GLOBALS.load(SeqCst) && vm::is_php_thread()).then(request)
}

#[derive(Default)]
pub struct Request {
    pub settings: Settings,
    pub registry: Registry,
    pub flows: Flows,
    pub locks: Locks,
    pub delivery: Delivery,
    pub signals: Signals,
    pub time_limit: TimeLimit,
    pub log: RequestLog,
    /// What `ZooKeeper::eventStream()` has given out.
    pub event_stream: RefCell<Option<SocketStream>>,
    /// The PHP session that is open.
    pub php_session: RefCell<Option<(Client, SessionStore)>>,
    is_running: Cell<bool>,
    has_connected: Cell<bool>,
}

/// How far the delivery of events has got.
#[derive(Default)]
pub struct Delivery {
    /// The callback that is running.
    pub running: Cell<Option<Token>>,
    /// Whether signal handlers are running. They are not interrupted by callbacks.
    pub in_handlers: Cell<bool>,
    /// Whether the interrupt function is to run signal handlers alone.
    pub handlers_only: Cell<bool>,
    /// When the main flow will have had the time that callbacks owe it.
    pub repaid_at: Cell<Time>,
}

impl Delivery {
    /// Forgets what was running.
    pub fn reset(&self) {
        self.running.take();
        self.in_handlers.take();
        self.handlers_only.take();
        self.repaid_at.take();
    }
}

impl Request {
    pub fn begin(&self) -> PhpResult<()> {
        // SAFETY: `end` takes it back, and the engine ends a thread's request before it frees the thread's globals.
        unsafe { mailbox::set_interrupt_flag(Some(vm::interrupt_flag().into())) };
        self.is_running.set(true);
        self.registry.begin();
        self.time_limit.restart();
        self.note_limits();
        self.log.begin(self.settings.log_level.get())
    }

    /// Joins a session until the client is closed, or else until the request ends.
    pub fn open_client(&self, mut config: Config, timeout: Duration, owner: &Arc<Owner>) -> Result<Client> {
        self.has_connected.set(true);
        config.shuffle = !self.settings.has_fixed_order.get();
        Client::open(config, timeout, owner)
    }

    /// Whether it can have anything on a session.
    pub fn has_connected(&self) -> bool {
        self.has_connected.get()
    }

    /// The settings that limit the whole process may have changed.
    pub(super) fn note_limits(&self) {
        if self.is_running.get() {
            limits::claim(self.key(), self.settings.limits.get());
        }
    }

    /// The engine has freed its values and restored the settings.
    pub fn end(&self) -> PhpResult<()> {
        self.clear();
        limits::withdraw(self.key(), self.settings.limits.get());
        // SAFETY: with no flag there is nothing to outlive.
        unsafe { mailbox::set_interrupt_flag(None) };
        self.log.end(self.settings.log_level.get())
    }

    /// Leaves nothing for the next request, whichever frames a fatal error has skipped.
    fn clear(&self) {
        // No `..`, so that a new field cannot be overlooked.
        let Self {
            settings,
            registry,
            flows,
            locks,
            delivery,
            signals,
            time_limit: _,
            log: _,
            event_stream,
            php_session,
            is_running,
            has_connected,
        } = self;
        settings.has_fixed_order.take();
        registry.clear();
        flows.clear();
        locks.clear();
        delivery.reset();
        signals.forget_handlers().for_each(drop);
        // A stream that was made while the request wound down has been freed with it.
        std::mem::forget(event_stream.take());
        php_session.take();
        is_running.take();
        has_connected.take();
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl ModuleGlobal for Request {
    /// The engine may call this on another thread, where no value of this one's must be released.
    fn gshutdown(&mut self) {
        self.clear();
    }
}

/// At the module's start-up, once the settings have their values.
pub fn start() {
    HAS_GLOBALS.store(true, SeqCst);
    let this = request();
    limits::withdraw(this.key(), this.settings.limits.get());
    logging::start(this.settings.log_level.get());
    switches::on_fiber_end(|fiber| request().flows.end_fiber(fiber));
    switches::wrap_ticks(|work| request().flows.interrupt(work));
    switches::wrap_signal_dispatch(|work| request().flows.interrupt(work));
    execution_timer::on_restart(|| try_request().into_iter().for_each(|it| it.time_limit.restart()));
    static ONCE: Once = Once::new();
    // SAFETY: the handler is a function of this library, which is never unloaded.
    ONCE.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(in_forked_child));
    });
}

/// At the module's shutdown.
pub fn stop() {
    HAS_GLOBALS.store(false, SeqCst);
}

/// The other threads' requests are gone, and the waiting lines are the parent's to write.
extern "C" fn in_forked_child() {
    limits::forget_claims();
    logging::forget_requests();
    if let Some(this) = try_request() {
        this.log.follow_fork(this.settings.log_level.get());
    }
}
