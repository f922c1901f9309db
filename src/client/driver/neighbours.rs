//! How the processes of one host or container ask each other to give up a connection.
//!
//! A connection that may be given up has a datagram socket with an abstract name, made of its server's address and
//! a number. Any local user can write to it, so no content is ever looked at: whatever arrives is the request.

use crate::client::sys::thread::spawn_without_signals;
use crate::session::Time;
use nix::errno::Errno;
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixDatagram};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// How many connections to one server can be asked for. A search that finds nobody tries each name.
const NAMES: u32 = 1024;
/// More than the kernel lets wait at a socket by default.
const MAX_DATAGRAMS: usize = 1024;

/// A thread is closing a listener. No new one is made meanwhile, so that such threads cannot pile up.
static CLOSING: AtomicBool = AtomicBool::new(false);

/// One connection's part in this, which [`Crowding`](super::crowding::Crowding) decides.
#[derive(Default)]
pub(super) enum Role {
    #[default]
    None,
    TurnedAway(Search),
    /// It listens while it is in use too, so that a request costs no system call.
    Listening(Listener),
    /// It will listen from then on.
    Resting(Time),
    /// There was no name to listen at.
    Unlisted,
    /// It ends as soon as it is unused.
    Asked,
}

/// A search for room.
pub(super) struct Search {
    /// The last that was full.
    pub server: SocketAddr,
    pub began: Time,
    /// The servers to which no neighbour had a connection, and when to look again.
    pub pauses: Vec<(SocketAddr, Time)>,
    /// How often it has found a neighbour with a connection.
    pub finds: u32,
}

/// All names for `server`, from a random one on.
fn names(server: SocketAddr) -> impl Iterator<Item = net::SocketAddr> {
    let first = fastrand::u32(..NAMES);
    let name = move |number| net::SocketAddr::from_abstract_name(format!("zk_rs/{server}/{number}")).ok();
    (first..NAMES).chain(0..first).filter_map(name)
}

/// Asks `count` of those who listen to give up their connection to `server`. Returns whether anybody listens.
pub(super) fn ask(server: SocketAddr, count: usize) -> bool {
    let Ok(socket) = UnixDatagram::unbound() else { return false };
    let mut listeners = names(server).filter(|name| socket.connect_addr(name).is_ok()).peekable();
    let anybody = listeners.peek().is_some();
    if socket.set_nonblocking(true).is_ok() {
        // One that cannot take it has been asked already.
        listeners.take(count).for_each(|_| drop(socket.send(b"!")));
    }
    anybody
}

/// Becomes readable when a neighbour asks.
pub(super) struct Listener {
    /// None only while it is dropped.
    socket: Option<UnixDatagram>,
    process: u32,
    /// Whether the keeper wakes for it.
    pub is_watched: bool,
}

impl Listener {
    /// Takes a free name for a connection to `server`, if there is one.
    pub fn open(server: SocketAddr) -> Option<Self> {
        let is_taken = |bound: &io::Result<_>| bound.as_ref().is_err_and(|error| error.kind() == ErrorKind::AddrInUse);
        let mut attempts = names(server).map(|name| UnixDatagram::bind_addr(&name));
        let socket = (!CLOSING.load(Relaxed)).then(|| attempts.find(|bound| !is_taken(bound)))??.ok()?;
        Some(Self { socket: Some(socket), process: std::process::id(), is_watched: false })
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_ref().expect("it is there until the drop").as_fd()
    }
}

impl Drop for Listener {
    /// A datagram can carry descriptors, and closing one of those can take as long as its sender likes.
    fn drop(&mut self) {
        // A forked child only closes its copy.
        let Some(socket) = self.socket.take().filter(|_| self.process == std::process::id()) else { return };
        if socket.shutdown(Shutdown::Read).is_err() || !discard_plain_datagrams(&socket) {
            CLOSING.store(true, Relaxed);
            let _ = spawn_without_signals("zk_rs close", move || {
                drop(socket);
                CLOSING.store(false, Relaxed);
            });
        }
    }
}

/// Stops at the first that carries descriptors. Returns whether none is left.
fn discard_plain_datagrams(socket: &UnixDatagram) -> bool {
    let receive = |flags| {
        // SAFETY: an all-zero header names no buffer, so the kernel writes only to the header itself.
        unsafe {
            let mut header: libc::msghdr = std::mem::zeroed();
            Errno::result(libc::recvmsg(socket.as_raw_fd(), &raw mut header, flags | libc::MSG_DONTWAIT))
                .map(|_| header.msg_flags & libc::MSG_CTRUNC == 0)
        }
    };
    for _ in 0..MAX_DATAGRAMS {
        match receive(libc::MSG_PEEK) {
            Ok(true) => drop(receive(0)),
            outcome => return outcome == Err(Errno::EAGAIN),
        }
    }
    false
}
