//! The thread that serves the sessions where no caller does.
//!
//! It sleeps in `epoll` on a timer and on the sockets from which something is expected. Whoever has
//! the reactor sets both, so a caller hands work over without waking it.

use super::neighbours::Listener;
use crate::client::net::socket::{Registration, Socket};
use crate::client::sys::clock::Timer;
use crate::client::sys::sleep;
use crate::client::sys::thread::atomic::{AtomicBool, Ordering::SeqCst};
use crate::client::sys::thread::{JoinHandle, spawn_without_signals};
use crate::client::sys::wakeup::Wakeup;
use crate::session::Time;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

/// What the keeper has woken for. The descriptor may have been closed since.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ready {
    Socket(RawFd),
    Listener(RawFd),
    /// Its timer or its wake-up.
    Other,
}

impl Ready {
    fn event(self, flags: EpollFlags) -> EpollEvent {
        let (kind, descriptor) = match self {
            Self::Other => (0, 0),
            Self::Socket(descriptor) => (1, descriptor),
            Self::Listener(descriptor) => (2, descriptor),
        };
        EpollEvent::new(flags, kind << 32 | descriptor as u64)
    }

    fn of(data: u64) -> Self {
        match data >> 32 {
            1 => Self::Socket(data as RawFd),
            2 => Self::Listener(data as RawFd),
            _ => Self::Other,
        }
    }
}

/// What it does each time that it wakes.
pub(super) type Turn = fn(&[Ready]);

pub(super) struct Keeper {
    epoll: Epoll,
    timer: Timer,
    armed: Option<Time>,
    wakeup: Arc<Wakeup>,
    is_stopping: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Keeper {
    pub fn start(wakeup: Arc<Wakeup>, turn: Turn) -> io::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let timer = Timer::new()?;
        // On each edge, so that neither needs a read.
        let edges = Ready::Other.event(EpollFlags::EPOLLIN | EpollFlags::EPOLLET);
        epoll.add(timer.descriptor(), edges)?;
        epoll.add(wakeup.descriptor()?, edges)?;
        let is_stopping = Arc::new(AtomicBool::new(false));
        let shared = (epoll.0.as_raw_fd(), wakeup.clone(), is_stopping.clone());
        let thread = spawn_without_signals("zk_rs keeper", move || serve(shared.0, &shared.1, &shared.2, turn))?;
        Ok(Self { epoll, timer, armed: None, wakeup, is_stopping, thread })
    }

    /// Ends the thread and waits for it. The driver must not be locked.
    pub fn stop(self) {
        self.is_stopping.store(true, SeqCst);
        Wakeup::wake(&self.wakeup);
        // It cannot have panicked: each of its turns is guarded.
        let _ = self.thread.join();
    }

    /// In a forked child, which has the descriptors but not the thread.
    pub fn abandon(self) {
        std::mem::forget(self.thread);
    }

    /// It wakes once for each arming, and also for what was there before. So it can leave a lent socket unread
    /// without spinning, and yet miss nothing.
    pub fn watch(&self, socket: &mut Socket) {
        let Some(flags) = socket.keeper_interest() else { return };
        let descriptor = socket.descriptor().as_fd();
        let mut event =
            Ready::Socket(descriptor.as_raw_fd()).event(flags | EpollFlags::EPOLLONESHOT | EpollFlags::EPOLLRDHUP);
        let result = match socket.registration {
            Registration::None => self.epoll.add(descriptor, event),
            Registration::Armed(_) | Registration::Spent => self.epoll.modify(descriptor, &mut event),
        };
        match result {
            Ok(()) => socket.registration = Registration::Armed(flags),
            Err(error) => log::error!("cannot watch a socket, so events will be late: {error}"),
        }
    }

    pub fn listen(&self, listener: &mut Listener) {
        let event = Ready::Listener(listener.as_fd().as_raw_fd()).event(EpollFlags::EPOLLIN | EpollFlags::EPOLLONESHOT);
        if !std::mem::replace(&mut listener.is_watched, true)
            && let Err(error) = self.epoll.add(listener, event)
        {
            log::error!("cannot watch a socket, so an unused connection will not be given up: {error}");
        }
    }

    /// Makes sure that it wakes no later than `deadline`. An earlier time is left as it is: one
    /// wake-up for nothing costs less than setting the timer in every call.
    pub fn wake_by(&mut self, deadline: Option<Time>, now: Time) {
        let Some(deadline) = deadline else { return };
        if self.armed.is_none_or(|armed| deadline < armed || armed <= now) {
            let at = deadline.min(now + Duration::from_secs(3600));
            match self.timer.set(at) {
                Ok(()) => self.armed = Some(at),
                Err(error) => log::error!("cannot set the timer for pings: {error}"),
            }
        }
    }
}

fn serve(epoll: RawFd, wakeup: &Wakeup, is_stopping: &AtomicBool, turn: Turn) {
    // SAFETY: the keeper closes the descriptor only after it has joined this thread.
    let epoll = unsafe { BorrowedFd::borrow_raw(epoll) };
    while !is_stopping.load(SeqCst) {
        let mut events = [libc::epoll_event { events: 0, u64: 0 }; 16];
        let count = wakeup.sleep(|| sleep::epoll(epoll, &mut events));
        wakeup.reset();
        turn(&events.map(|event| Ready::of(event.u64))[..count.unwrap_or(0)]);
    }
}
