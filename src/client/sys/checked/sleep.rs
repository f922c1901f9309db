//! The three sleeps. Each waits in the [scheduler](super::scheduler) until the real call would not.

#[path = "../sleep.rs"]
mod real;

use super::clock;
use super::scheduler::{is_any_ready, is_checking, sleep_until};
use nix::poll::{PollFd, PollFlags};
use socket2::Socket;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

fn await_any(call: &'static str, descriptors: &[PollFd], timeout: Option<Duration>) {
    let descriptors = Vec::from_iter(descriptors.iter().map(|it| (it.as_fd().as_raw_fd(), it.events())));
    sleep_until(call, timeout.map(|timeout| clock::now() + timeout), move || is_any_ready(descriptors.iter().copied()));
}

pub fn receive(socket: &Socket, buffer: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
    // The transport's own tests.
    if !is_checking() {
        return real::receive(socket, buffer);
    }
    await_any("recv", &[PollFd::new(socket.as_fd(), PollFlags::POLLIN)], socket.read_timeout()?);
    socket.recv_with_flags(buffer, libc::MSG_DONTWAIT)
}

pub fn poll(descriptors: &mut [PollFd], timeout: Duration) -> nix::Result<i32> {
    await_any("ppoll", descriptors, Some(timeout));
    real::poll(descriptors, Duration::ZERO)
}

pub fn epoll(epoll: BorrowedFd, events: &mut [libc::epoll_event]) -> usize {
    await_any("epoll_wait", &[PollFd::new(epoll, PollFlags::POLLIN)], None);
    real::epoll(epoll, events)
}
