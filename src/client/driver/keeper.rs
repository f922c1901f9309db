//! The thread that serves the sessions while the program is not in a call.
//!
//! It sleeps in `epoll` on a timer and on the sockets from which something is expected. Whoever has
//! the reactor sets both, so a caller hands work over without waking it.

use super::neighbours::Listener;
use super::process;
use super::wakeup::{Wakeup, ring};
use crate::client::net::socket::Socket;
use crate::session::Time;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

static STOP: AtomicBool = AtomicBool::new(false);

pub(in crate::client) struct Keeper {
    epoll: Epoll,
    timer: TimerFd,
    armed: Option<Time>,
    thread: JoinHandle<()>,
}

/// Starts a thread on which no signal can land.
pub(in crate::client) fn spawn_deaf(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let thread = Builder::new().name(name.into()).spawn(work);
    mask.thread_set_mask()?;
    thread
}

fn edge(flags: EpollFlags) -> EpollEvent {
    EpollEvent::new(flags | EpollFlags::EPOLLET | EpollFlags::EPOLLRDHUP, 0)
}

impl Keeper {
    pub fn start(bell: &Wakeup) -> io::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let timer = TimerFd::new(ClockId::CLOCK_BOOTTIME, TimerFlags::TFD_CLOEXEC | TimerFlags::TFD_NONBLOCK)?;
        epoll.add(&timer, edge(EpollFlags::EPOLLIN))?;
        epoll.add(bell, edge(EpollFlags::EPOLLIN))?;
        STOP.store(false, SeqCst);
        let descriptor = epoll.0.as_raw_fd();
        Ok(Self { thread: spawn_deaf("zk_rs keeper", move || serve(descriptor))?, epoll, timer, armed: None })
    }

    /// Ends the thread and waits for it. The bell must still be there.
    pub fn stop(self) {
        STOP.store(true, SeqCst);
        ring();
        // It cannot have panicked: each of its turns is guarded.
        let _ = self.thread.join();
    }

    /// In a forked child, which has the descriptors but not the thread.
    pub fn abandon(self) {
        std::mem::forget(self.thread);
    }

    pub fn ignore(&self, socket: &mut Socket) {
        if socket.watched.is_some_and(|flags| !flags.is_empty()) {
            self.register(socket, EpollFlags::empty());
        }
    }

    pub fn watch(&self, socket: &mut Socket) {
        if socket.watched != Some(socket.keeper_interest()) {
            self.register(socket, socket.keeper_interest());
        }
    }

    pub fn listen(&self, listener: &mut Listener) {
        if !std::mem::replace(&mut listener.is_watched, true)
            && let Err(error) = self.epoll.add(listener, edge(EpollFlags::EPOLLIN))
        {
            log::error!("cannot watch a socket, so an unused connection will be given up late: {error}");
        }
    }

    fn register(&self, socket: &mut Socket, flags: EpollFlags) {
        let result = match socket.watched {
            Some(_) => self.epoll.modify(&socket.transport, &mut edge(flags)),
            None => self.epoll.add(&socket.transport, edge(flags)),
        };
        match result {
            Ok(()) => socket.watched = Some(flags),
            Err(error) => log::error!("cannot watch a socket, so events will be late: {error}"),
        }
    }

    /// Makes sure that it wakes no later than `deadline`. An earlier time is left as it is: one
    /// wake-up for nothing costs less than setting the timer in every call.
    pub fn wake_by(&mut self, deadline: Option<Time>, now: Time) {
        let Some(deadline) = deadline else { return };
        if self.armed.is_none_or(|armed| deadline < armed || armed <= now) {
            let at = deadline.0.clamp(Duration::from_nanos(1), now.0 + Duration::from_secs(3600));
            match self.timer.set(Expiration::OneShot(at.into()), TimerSetTimeFlags::TFD_TIMER_ABSTIME) {
                Ok(()) => self.armed = Some(Time(at)),
                Err(error) => log::error!("cannot set the timer for pings: {error}"),
            }
        }
    }
}

fn serve(epoll: RawFd) {
    while !STOP.load(SeqCst) {
        let mut events = [libc::epoll_event { events: 0, u64: 0 }; 16];
        // SAFETY: the keeper closes the descriptor only after it has joined this thread, and the
        // buffer has room for the number of events given.
        unsafe { libc::epoll_wait(epoll, events.as_mut_ptr(), events.len() as i32, -1) };
        process::keep();
    }
}
