//! How the callers and the keeper take turns with the reactor.

use super::keeper::Ready;
use super::loan::Loan;
use super::lock::{self, guarded};
use super::mailbox;
use super::reactor::Reactor;
use crate::session::Time;
use std::ops::ControlFlow::{Break, Continue};
use std::panic::resume_unwind;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

fn with_reactor<T>(work: impl FnOnce(&mut Reactor) -> T) -> T {
    let result = guarded(lock::lock().get_or_insert_with(|| Reactor::new(keep)), work);
    result.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Runs `work` after a tick, sends what it queues, and leaves the rest to the keeper.
pub(in crate::client) fn enter<T>(work: impl FnOnce(&mut Reactor) -> T) -> T {
    with_reactor(|reactor| {
        reactor.tick();
        let result = work(reactor);
        reactor.settle();
        reactor.hand_over();
        result
    })
}

/// The same, but if `work` gives something to wait for, what it queues is left to a [`wait`] that follows at once.
/// Sending it now would hand the socket to the keeper, only to take it back.
pub(super) fn prepare_wait<T>(work: impl FnOnce(&mut Reactor) -> Option<T>) -> Option<T> {
    with_reactor(|reactor| {
        reactor.tick();
        let awaited = work(reactor);
        if awaited.is_none() {
            reactor.settle();
            reactor.hand_over();
        }
        awaited
    })
}

/// Runs `work`, which uses sessions but does not wait, with their clocks up to date, and sends what it queues.
pub fn with_sessions<T>(work: impl FnOnce() -> T) -> T {
    enter(|_| work())
}

/// Runs `future` on this thread until it ends, `until` has come, or `is_called_away` holds, which is asked whenever
/// the thread's [mailbox](mailbox::Mailbox) has been woken. The future can be passed again.
///
/// It is polled with the driver locked, so nothing changes between two of its looks at a session.
pub fn wait<F: Future + ?Sized>(
    mut future: Pin<&mut F>,
    until: Option<Time>,
    is_called_away: impl Fn() -> bool,
) -> Option<F::Output> {
    let mailbox = mailbox::current();
    let waker = Waker::from(mailbox.wakeup.clone());
    let mut loan: Option<Loan> = None;
    loop {
        let turn = |reactor: &mut Reactor| {
            match loan.take() {
                Some(loan) => reactor.take_back(loan),
                None => {
                    reactor.remind_now(&mailbox);
                    reactor.tick();
                }
            }
            let output = loop {
                mailbox.wakeup.reset();
                let progress = future.as_mut().poll(&mut Context::from_waker(&waker));
                reactor.settle();
                match progress {
                    Poll::Ready(output) => break Some(output),
                    Poll::Pending if mailbox.wakeup.is_woken() => {}
                    Poll::Pending if is_called_away() || until.is_some_and(|until| until <= reactor.now) => break None,
                    Poll::Pending => return Continue(reactor.lend(&mailbox, until)),
                }
            };
            reactor.hand_over();
            Break(output)
        };
        match with_reactor(turn) {
            Break(output) => return output,
            Continue(lent) => loan = Some(lent.sleep(&mailbox.wakeup)),
        }
    }
}

/// The keeper's turn.
fn keep(ready: &[Ready]) {
    let turn = |reactor: &mut Reactor| {
        reactor.read_ready(ready);
        reactor.settle();
        reactor.hand_over();
    };
    let has_panicked = lock::lock_in_turn().as_mut().is_some_and(|reactor| guarded(reactor, turn).is_err());
    if has_panicked {
        std::thread::sleep(Duration::from_millis(100));
    }
}
