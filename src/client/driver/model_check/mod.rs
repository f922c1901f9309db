//! The driver's own code under a [model checker](crate::client::sys::scheduler), which looks for a schedule that loses
//! a wake-up.

mod server;
mod stage;

use super::lock;
use super::turns::enter;
use crate::client::sys::clock;
use crate::client::sys::scheduler::{is_any_ready, let_others_run};
use crate::client::{end_request, mailbox, now, remind_in, shut_down, wait, with_sessions};
use crate::proto::{EventType, Path, Request};
use crate::session::EventKind;
use nix::poll::PollFlags;
use server::{FATAL, Server, UNANSWERED};
use shuttle::sync::Barrier;
use socket2::SockRef;
use stage::{Object, await_event, await_interrupt, block_on, check, config, together};
use std::os::fd::AsRawFd;
use std::panic::{catch_unwind, resume_unwind};
use std::pin::pin;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

const NO_TIME: Duration = Duration::ZERO;
/// Enough for brief reads, short timers and the first pauses between attempts to connect, but for no time limit.
const A_MOMENT: Duration = Duration::from_millis(150);
const TIMEOUT: Duration = Duration::from_millis(50);

fn changed(path: &str) -> EventKind {
    EventKind::Node(EventType::Changed, Path::trusted(path))
}

#[test]
fn callers_on_one_connection_each_get_their_replies() {
    check(NO_TIME, |server| {
        let call = |paths: &[&str]| {
            let object = Object::shared(server);
            paths.iter().for_each(|path| object.get(path));
        };
        together([&|| call(&["/a"]), &|| call(&["/b", "/c"]), &|| call(&["/d", "/e"])]);
    });
}

#[test]
fn callers_on_several_connections_each_get_their_replies() {
    check(NO_TIME, |server| {
        let on_both = || {
            let (own, shared) = (Object::private(server), Object::shared(server));
            own.get("/a");
            shared.get("/b");
        };
        together([&on_both, &on_both, &|| Object::shared(server).get("/c")]);
    });
}

#[test]
fn requests_and_their_private_sessions_end_while_others_call() {
    check(NO_TIME, |server| {
        let request = || {
            Object::shared(server).watch("/a");
            Object::private(server).get("/b");
            end_request().into_iter().for_each(block_on);
        };
        together([&request, &request, &|| Object::shared(server).get("/c")]);
        server.await_state("the private sessions' end", |state| state.connections() == 1);
    });
}

#[test]
fn a_parked_waiter_hears_of_its_watch_while_others_call_and_leave() {
    check(NO_TIME, |server| {
        let call = || Object::shared(server).get("/a");
        together([&|| assert!(Object::shared(server).park("/lock", None)), &call, &call, &|| server.change("/lock")]);
    });
}

#[test]
fn a_waiter_that_reads_one_connection_hears_of_a_watch_on_another() {
    check(NO_TIME, |server| {
        let _other_threads = Object::shared(server);
        let waiter = || {
            Object::private(server).get("/a");
            assert!(Object::shared(server).park("/lock", None));
        };
        together([&waiter, &|| server.change("/lock")]);
    });
}

#[test]
fn a_reader_that_gives_up_leaves_the_socket_to_the_keeper() {
    check(A_MOMENT, |server| {
        let impatient = || {
            let (object, path) = (Object::shared(server), Path::trusted(UNANSWERED));
            server.await_state("a watch", |state| state.watches("/lock"));
            let mut call = Box::pin(object.0.get(&path, None));
            assert!(wait(call.as_mut(), Some(now() + TIMEOUT), || false).is_none());
            // Its drop may lock the machine, whose mutex the checker does not know.
            let locked = lock::lock();
            drop((call, locked));
            server.change("/lock");
        };
        together([&|| assert!(Object::shared(server).park("/lock", None)), &impatient]);
    });
}

#[test]
fn a_future_that_is_woken_in_its_own_turn_does_not_wait_for_a_reply() {
    check(NO_TIME, |server| {
        let object = Object::shared(server);
        object.get("/a");
        block_on(async {
            object.0.session.lock().send(&Request::GetData { path: UNANSWERED, watch: false }, |_, _| {});
            futures_lite::future::yield_now().await;
        });
    });
}

#[test]
fn each_event_reaches_the_thread_that_set_the_watch() {
    check(NO_TIME, |server| {
        let waiting = || {
            Object::shared(server).watch("/a");
            assert_eq!(await_event(), changed("/a"));
        };
        let running = || {
            await_interrupt(|| Object::shared(server).watch("/b"));
            assert_eq!(mailbox::take().unwrap().kind, changed("/b"));
        };
        together([&waiting, &running, &|| server.change("/a"), &|| server.change("/b")]);
    });
}

#[test]
fn a_burst_of_events_is_read_to_its_end() {
    const PATHS: [&str; 10] = ["/0", "/1", "/2", "/3", "/4", "/5", "/6", "/7", "/8", "/9"];
    check(A_MOMENT, |server| {
        let object = Object::shared(server);
        PATHS.iter().for_each(|path| object.watch(path));
        let changes = || {
            PATHS.iter().for_each(|path| server.change(path));
            Object::shared(server).get("/a");
        };
        shuttle::thread::scope(|scope| {
            scope.spawn(changes);
            PATHS.iter().for_each(|path| assert_eq!(await_event(), changed(path)));
        });
    });
}

#[test]
fn the_keeper_connects_and_reconnects_with_no_caller() {
    check(A_MOMENT, |server| {
        Object::shared(server);
        server.await_state("a connection", |state| state.welcomed == 1);
        server.hang_up();
        server.await_state("a reconnect", |state| state.welcomed == 2);
    });
}

#[test]
fn the_keeper_notices_a_hang_up_on_an_idle_connection() {
    check(A_MOMENT, |server| {
        Object::shared(server).get("/a");
        server.hang_up();
        server.await_state("a reconnect", |state| state.welcomed == 2);
    });
}

#[test]
fn the_end_of_a_lookup_wakes_the_keeper() {
    check(NO_TIME, |server| {
        let mut config = config(server);
        // The loopback address in a form that only the resolver reads.
        config.servers[0].host = "127.1".into();
        Object::open(config).get("/a");
    });
}

#[test]
fn calls_outlast_a_hang_up_on_a_lent_socket() {
    check(A_MOMENT, |server| {
        together([&|| Object::shared(server).get(FATAL), &|| Object::shared(server).get("/a")]);
    });
}

#[test]
fn a_socket_that_is_dropped_while_it_is_lent_is_closed() {
    check(A_MOMENT, |server| {
        let object = Object::shared(server);
        object.get("/a");
        let (mailbox, is_done) = (mailbox::current(), AtomicBool::new(false));
        shuttle::thread::scope(|scope| {
            scope.spawn(|| {
                with_sessions(|| object.0.session.lock().disconnect("another thread has found it broken"));
                server.await_state("the close", |state| state.welcomed == 2 && state.connections() == 1);
                is_done.store(true, SeqCst);
                mailbox.wake();
            });
            wait(pin!(std::future::pending::<()>()), None, || is_done.load(SeqCst));
        });
    });
}

/// Sends more than the socket takes at once.
fn write_much(object: &Object) {
    enter(|reactor| {
        for socket in reactor.pool.connections[0].sockets() {
            SockRef::from(socket.descriptor()).set_send_buffer_size(4 << 10).unwrap();
        }
    });
    let request = Request::SetData { path: "/a", data: Some(&[0; 200 << 10]), version: -1 };
    block_on(object.0.read(request, None)).unwrap();
}

#[test]
fn a_backlog_is_written_whoever_has_the_socket() {
    check(NO_TIME, |server| {
        let writer = || {
            server.await_state("a watch", |state| state.watches("/lock"));
            write_much(&Object::shared(server));
            server.change("/lock");
        };
        together([&|| assert!(Object::shared(server).park("/lock", None)), &writer]);
    });
}

fn time_out(server: &Server, timeout: Duration) {
    assert!(!Object::shared(server).park("/lock", Some(timeout)));
}

#[test]
fn a_lone_waiter_times_out() {
    check(A_MOMENT, |server| time_out(server, TIMEOUT));
}

#[test]
fn waiters_time_out_while_others_call_and_the_clock_moves() {
    check(A_MOMENT, |server| {
        let passing_time = || {
            server.await_state("a watch", |state| state.watches("/lock"));
            Object::shared(server).get("/a");
            let_others_run();
            clock::move_to(clock::START + TIMEOUT);
        };
        together([&|| time_out(server, TIMEOUT), &|| time_out(server, TIMEOUT * 2), &passing_time]);
    });
}

#[test]
fn a_running_program_is_reminded_of_its_events() {
    check(A_MOMENT, |server| {
        let reminded = || {
            Object::shared(server).get("/a");
            await_interrupt(|| remind_in(TIMEOUT));
        };
        together([&reminded, &|| Object::shared(server).get("/b")]);
    });
}

#[test]
fn an_alert_ends_a_wait_whenever_it_comes() {
    check(NO_TIME, |_| {
        let (mailbox, is_called) = (mailbox::current(), shuttle::sync::atomic::AtomicUsize::new(0));
        let called_twice = Barrier::new(2);
        shuttle::thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..2 {
                    is_called.fetch_add(1, SeqCst);
                    mailbox.alert();
                    called_twice.wait();
                }
            });
            for count in 1..=2 {
                wait(pin!(std::future::pending::<()>()), None, || is_called.load(SeqCst) == count);
                called_twice.wait();
            }
        });
    });
}

#[test]
fn no_alert_sets_an_interrupt_flag_that_has_been_withdrawn() {
    check(NO_TIME, |_| {
        let (mailbox, flag) = (mailbox::current(), AtomicBool::new(false));
        // SAFETY: it is withdrawn below.
        unsafe { mailbox::set_interrupt_flag(Some(NonNull::from(&flag))) };
        shuttle::thread::scope(|scope| {
            scope.spawn(|| mailbox.alert());
            // SAFETY: there is no flag that would have to live.
            unsafe { mailbox::set_interrupt_flag(None) };
            flag.store(false, SeqCst);
        });
        assert!(!flag.load(SeqCst));
    });
}

#[test]
fn a_panic_with_the_driver_locked_does_not_leave_it_locked() {
    check(NO_TIME, |server| {
        let unguarded = || {
            let _locked = lock::lock();
            resume_unwind(Box::new("an internal error"))
        };
        assert!(catch_unwind(unguarded).is_err());
        Object::shared(server).get("/a");
    });
}

#[test]
fn the_shutdown_closes_the_descriptor_of_its_own_thread() {
    check(NO_TIME, |_| {
        let wakeup = &mailbox::current().wakeup;
        // Other tests reuse the numbers of descriptors, so it is known by being readable.
        nix::unistd::write(wakeup.descriptor().unwrap(), &1_u64.to_ne_bytes()).unwrap();
        shut_down();
        assert!(!is_any_ready([(wakeup.descriptor().unwrap().as_raw_fd(), PollFlags::POLLIN)].into_iter()));
    });
}
