//! What a caller sleeps on, with the driver unlocked.

use crate::client::net::transport::{BRIEF_WAIT, Descriptor, Receiving};
use crate::client::sys::sleep;
use crate::client::sys::wakeup::Wakeup;
use nix::poll::{PollFd, PollFlags};
use std::os::fd::AsFd;
use std::time::Duration;

const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

pub(super) enum Loan {
    /// The one socket on which an answer is due. Waiting in the read itself saves a poll. No wake-up is
    /// heard meanwhile, but that lasts [only briefly](BRIEF_WAIT).
    Read(Receiving),
    /// Any number of sockets, with what to poll them for, and afterwards what they are ready for.
    Poll { sockets: Vec<(Descriptor, PollFlags)>, timeout: Option<Duration> },
}

impl Loan {
    pub fn sleep(mut self, wakeup: &Wakeup) -> Self {
        match &mut self {
            Self::Read(receiving) => receiving.wait(),
            Self::Poll { sockets, timeout } => poll(sockets, *timeout, wakeup),
        }
        self
    }
}

fn poll(sockets: &mut [(Descriptor, PollFlags)], timeout: Option<Duration>, wakeup: &Wakeup) {
    let own = wakeup.descriptor().ok();
    // A process that is out of descriptors has to look for its wake-ups.
    let longest = if own.is_some() { LONGEST_SLEEP } else { BRIEF_WAIT };
    let mut polled = Vec::from_iter(sockets.iter().map(|(socket, flags)| PollFd::new(socket.as_fd(), *flags)));
    polled.extend(own.map(|own| PollFd::new(own, PollFlags::POLLIN)));
    // A signal ends it early, which is as good as a wake-up for nothing.
    wakeup.sleep(|| sleep::poll(&mut polled, timeout.unwrap_or(longest).min(longest)));
    let found = Vec::from_iter(polled.iter().map(|polled| polled.revents().unwrap_or(PollFlags::POLLERR)));
    sockets.iter_mut().zip(&found).for_each(|((_, flags), found)| *flags = *found);
    if found.get(sockets.len()).is_some_and(|own| !own.is_empty()) {
        wakeup.drain();
    }
}
