//! Running callbacks: on the PHP thread, in order, never nested.

use super::{event_stream, signals};
use crate::client::{self, mailbox};
use crate::php::classes::zookeeper;
use crate::php::engine::{Abort, PhpResult, check_drops, vm};
use crate::php::state::flow::Interruption;
use crate::php::state::logging;
use crate::session::{Time, Token};
use std::cell::Cell;
use std::thread::LocalKey;
use std::time::Duration;

/// Callbacks that interrupt the program's main flow owe it as much time as they take. They may be in
/// its debt for this long, so that only a flood or a slow callback ever makes an event wait.
const LARGEST_DEBT: Duration = Duration::from_millis(50);
/// The main flow's shortest turn. Without a pause it would never get another step: the engine runs
/// the interrupt function again at once if that is asked for.
const PROGRAMS_TURN: Duration = Duration::from_millis(2);
/// And its longest, or one callback that ran for an hour would keep the next waiting for an hour.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

thread_local! {
    /// The callback that is running.
    static RUNNING: Cell<Option<Token>> = const { Cell::new(None) };
    /// Whether signal handlers are running. They are not interrupted by callbacks.
    static IN_HANDLERS: Cell<bool> = const { Cell::new(false) };
    /// Whether the interrupt function is to run signal handlers alone.
    static HANDLERS_ONLY: Cell<bool> = const { Cell::new(false) };
    /// When the main flow will have had the time that callbacks owe it.
    static REPAID_AT: Cell<Time> = const { Cell::new(Time(Duration::ZERO)) };
}

/// Sets a variable until this is dropped.
struct Scoped<T: Copy + 'static>(&'static LocalKey<Cell<T>>, T);

impl<T: Copy> Scoped<T> {
    fn new(variable: &'static LocalKey<Cell<T>>, value: T) -> Self {
        Self(variable, variable.replace(value))
    }
}

impl<T: Copy> Drop for Scoped<T> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

pub fn start() {
    mailbox::on_arrival(vm::request_interrupt);
    vm::on_interrupt(interrupt);
    vm::follow_collector(come_back_later);
    // A worker that is forked inside a callback or a signal handler lives there for good.
    client::after_fork(|| {
        reset();
        event_stream::follow_fork();
    });
}

/// Forgets what was running.
pub fn reset() {
    RUNNING.set(None);
    IN_HANDLERS.set(false);
    HANDLERS_ONLY.set(false);
    REPAID_AT.take();
}

/// The callback that is running.
pub fn running() -> Option<Token> {
    RUNNING.get()
}

/// Whether a callback may start now.
pub fn is_possible() -> bool {
    running().is_none() && !vm::is_collecting()
}

/// Whether the running code was started by an event or a signal, between two steps of the program.
pub fn is_aside() -> bool {
    running().is_some() || IN_HANDLERS.get()
}

fn interrupt() -> PhpResult<()> {
    logging::flush();
    {
        let (_in_handlers, _flow) = (Scoped::new(&IN_HANDLERS, true), Interruption::begin());
        signals::note_handled();
        vm::despite_exception(vm::run_earlier_interrupt)?;
    }
    if mailbox::waiting() == 0 || is_aside() || !is_possible() || HANDLERS_ONLY.get() || event_stream::is_in_use() {
        return Ok(());
    }
    // An exception cannot be caught before this returns, so the events behind it are delivered now too.
    let mut now = client::now();
    while mailbox::waiting() > 0 && !vm::is_exiting() {
        // A program must not work on in ignorance of a loss, whatever its share of the time.
        let pause = REPAID_AT.get() - (now + LARGEST_DEBT);
        if (!pause.is_zero() && !mailbox::has_urgent()) || vm::is_fragile() {
            client::remind_in(if vm::is_fragile() { PROGRAMS_TURN } else { pause.max(PROGRAMS_TURN) });
            break;
        }
        if let Err(fatal @ Abort::Bailout) = vm::despite_exception(|| deliver_next().map(drop)) {
            return Err(fatal);
        }
        let began = std::mem::replace(&mut now, client::now());
        REPAID_AT.set((REPAID_AT.get().max(began) + (now - began) * 2).min(now + LONGEST_PAUSE));
    }
    Ok(())
}

/// Runs a connect. On a warm session its first event is there at once, and must not reach the
/// callback before the program has had time to store the new object.
pub fn after_a_moment<T>(connect: impl FnOnce() -> T) -> T {
    let result = mailbox::quietly(connect);
    if mailbox::waiting() > 0 {
        client::remind_in(PROGRAMS_TURN);
    }
    result
}

/// Events that arrived during a callback found the interrupt function busy.
fn come_back_later() {
    if mailbox::waiting() > 0 && !vm::is_exiting() {
        vm::request_interrupt();
    }
}

/// Runs the program's handlers for the signals that have come, if it has them run asynchronously.
pub fn run_signal_handlers() -> PhpResult<()> {
    if vm::is_interrupt_requested() {
        let _handlers_only = Scoped::new(&HANDLERS_ONLY, true);
        vm::run_interrupt()?;
    }
    come_back_later();
    if vm::has_exception() { Err(Abort::Thrown) } else { Ok(()) }
}

/// Runs the callbacks of the events that wait now, and gives their number. Inside a callback it does nothing.
pub fn dispatch() -> PhpResult<usize> {
    if !is_possible() {
        return Ok(0);
    }
    let count = (0..mailbox::waiting()).map(|_| deliver_next().map(usize::from)).sum();
    come_back_later();
    count
}

/// Returns whether a callback ran. An event whose object or watch has ended runs none.
fn deliver_next() -> PhpResult<bool> {
    let Some(event) = mailbox::take() else { return Ok(false) };
    // Up to and including the destructors that the last references may set off.
    let (_running, _one_fiber) = (Scoped::new(&RUNNING, Some(event.token)), vm::FiberBlock::new());
    let _flow = Interruption::begin();
    let delivered = zookeeper::deliver(event);
    check_drops().and(delivered)
}
