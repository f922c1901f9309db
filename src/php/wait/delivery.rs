//! Running callbacks: on the thread of their request, in order, never nested.

use super::event_stream;
use crate::client::{self, mailbox};
use crate::php::engine::{Abort, PhpResult, check_drops, vm};
use crate::php::state::{request, try_request};
use crate::session::{Event, Token};
use std::cell::Cell;
use std::sync::OnceLock;
use std::time::Duration;

/// Callbacks that interrupt the program's main flow owe it as much time as they take. They may be in
/// its debt for this long, so that only a flood or a slow callback ever makes an event wait.
const LARGEST_DEBT: Duration = Duration::from_millis(50);
/// The main flow's shortest turn. Without a pause it would never get another step: the engine runs
/// the interrupt function again at once if that is asked for.
const PROGRAMS_TURN: Duration = Duration::from_millis(2);
/// And its longest, or one callback that ran for an hour would keep the next waiting for an hour.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Calls an event's callback, and returns whether there is one.
type Deliver = fn(Event) -> PhpResult<bool>;
static DELIVER: OnceLock<Deliver> = OnceLock::new();

/// Sets a variable until this is dropped.
struct Scoped<'a, T: Copy>(&'a Cell<T>, T);

impl<'a, T: Copy> Scoped<'a, T> {
    fn new(variable: &'a Cell<T>, value: T) -> Self {
        Self(variable, variable.replace(value))
    }
}

impl<T: Copy> Drop for Scoped<'_, T> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

pub fn start(deliver: Deliver) {
    DELIVER.get_or_init(|| deliver);
    vm::on_interrupt(interrupt);
    vm::follow_collector(come_back_later);
    // A worker that is forked inside a callback or a signal handler lives there for good.
    client::after_fork(|| {
        if let Some(request) = try_request() {
            request.delivery.reset();
            event_stream::follow_fork();
        }
    });
}

/// The callback that is running.
pub fn running() -> Option<Token> {
    request().delivery.running.get()
}

/// Whether a callback may start now.
pub fn is_possible() -> bool {
    running().is_none() && !vm::is_collecting()
}

/// Whether the running code was started by an event or a signal, between two steps of the program.
fn is_aside() -> bool {
    running().is_some() || request().delivery.in_handlers.get()
}

fn interrupt() -> PhpResult<()> {
    let (request, state) = (request(), &request().delivery);
    request.log.flush()?;
    request.flows.interrupt(|| {
        let _in_handlers = Scoped::new(&state.in_handlers, true);
        request.signals.note_handled();
        vm::despite_exception(vm::run_earlier_interrupt)
    })?;
    if mailbox::waiting() == 0 || is_aside() || !is_possible() || state.handlers_only.get() || event_stream::is_in_use()
    {
        return Ok(());
    }
    // An exception cannot be caught before this returns, so the events behind it are delivered now too.
    let mut now = client::now();
    while mailbox::waiting() > 0 && !vm::is_exiting() {
        // A program must not work on in ignorance of a loss, whatever its share of the time.
        let pause = state.repaid_at.get() - (now + LARGEST_DEBT);
        if (!pause.is_zero() && !mailbox::has_urgent()) || vm::is_fragile() {
            client::remind_in(if vm::is_fragile() { PROGRAMS_TURN } else { pause.max(PROGRAMS_TURN) });
            break;
        }
        if let Err(fatal @ Abort::Bailout) = vm::despite_exception(|| deliver_next().map(drop)) {
            return Err(fatal);
        }
        let began = std::mem::replace(&mut now, client::now());
        state.repaid_at.set((state.repaid_at.get().max(began) + (now - began) * 2).min(now + LONGEST_PAUSE));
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
        let _handlers_only = Scoped::new(&request().delivery.handlers_only, true);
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
    let (Some(deliver), Some(event)) = (DELIVER.get(), mailbox::take()) else { return Ok(false) };
    // Up to and including the destructors that the last references may set off.
    let (_running, _one_fiber) = (Scoped::new(&request().delivery.running, Some(event.token)), vm::FiberBlock::new());
    let delivered = request().flows.interrupt(|| deliver(event));
    check_drops().and(delivered)
}
