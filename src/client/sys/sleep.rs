//! The three system calls in which a thread sleeps. A signal ends each of them early.

use nix::poll::{PollFd, ppoll};
use socket2::Socket;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

/// Waits for input, for as long as the socket's read timeout.
pub fn receive(socket: &Socket, buffer: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
    socket.recv_with_flags(buffer, 0)
}

pub fn poll(descriptors: &mut [PollFd], timeout: Duration) -> nix::Result<i32> {
    ppoll(descriptors, Some(timeout.into()), None)
}

/// Returns how many of `events` it has filled in.
pub fn epoll(epoll: BorrowedFd, events: &mut [libc::epoll_event]) -> usize {
    // SAFETY: the buffer has room for the number of events given.
    unsafe { libc::epoll_wait(epoll.as_raw_fd(), events.as_mut_ptr(), events.len() as i32, -1) }.max(0) as usize
}
