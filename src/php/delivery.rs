//! Running callbacks: on the PHP thread, in order, never nested.

use super::engine::{Abort, PhpResult, vm};
use super::{event_stream, logging, signals, zookeeper};
use crate::client::{self, inbox};
use crate::session::Token;
use std::cell::Cell;
use std::thread::LocalKey;
use std::time::Duration;

/// While events keep coming, callbacks and the program's main flow take turns, or it would never
/// get another step: the engine runs the interrupt function again at once if that is asked for.
const LONGEST_TURN: Duration = Duration::from_millis(10);
const PROGRAMS_TURN: Duration = Duration::from_millis(2);

thread_local! {
    /// The callback that is running.
    static RUNNING: Cell<Option<Token>> = const { Cell::new(None) };
    /// Whether signal handlers are running. They are not interrupted by callbacks.
    static IN_HANDLERS: Cell<bool> = const { Cell::new(false) };
    /// Whether the interrupt function is to run signal handlers alone.
    static HANDLERS_ONLY: Cell<bool> = const { Cell::new(false) };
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
    inbox::on_arrival(vm::request_interrupt);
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
        let _in_handlers = Scoped::new(&IN_HANDLERS, true);
        signals::note_handled();
        vm::despite_exception(vm::run_earlier_interrupt)?;
    }
    if inbox::waiting() == 0 || is_aside() || !is_possible() || HANDLERS_ONLY.get() || event_stream::is_in_use() {
        return Ok(());
    }
    // An exception cannot be caught before this returns, so the events behind it are delivered now too.
    let until = client::now() + LONGEST_TURN;
    while inbox::waiting() > 0 && !vm::is_exiting() {
        if client::now() > until || vm::is_fragile() {
            client::remind_in(PROGRAMS_TURN);
            break;
        }
        for _ in 0..inbox::waiting() {
            if let Err(fatal @ Abort::Bailout) = vm::despite_exception(|| deliver_next().map(drop)) {
                return Err(fatal);
            }
        }
    }
    Ok(())
}

/// Runs a connect. On a warm session its first event is there at once, and must not reach the
/// callback before the program has had time to store the new object.
pub fn after_a_moment<T>(connect: impl FnOnce() -> T) -> T {
    let result = inbox::quietly(connect);
    if inbox::waiting() > 0 {
        client::remind_in(PROGRAMS_TURN);
    }
    result
}

/// Events that arrived during a callback found the interrupt function busy.
fn come_back_later() {
    if inbox::waiting() > 0 && !vm::is_exiting() {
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
    let count = (0..inbox::waiting()).map(|_| deliver_next().map(usize::from)).sum();
    come_back_later();
    count
}

/// Returns whether a callback ran. An event whose object or watch has ended runs none.
fn deliver_next() -> PhpResult<bool> {
    let Some(event) = inbox::take() else { return Ok(false) };
    // Up to and including the destructors that the last references may set off.
    let (_running, _one_fiber) = (Scoped::new(&RUNNING, Some(event.token)), vm::FiberBlock::new());
    zookeeper::deliver(event)
}
