//! As much of a server as the scenarios need. It sends what it owes in pieces of any size, and serves its
//! connections in any order.

use crate::client::sys::scheduler::{is_any_ready, let_others_run, sleep_until};
use bytes::{Buf, BufMut, BytesMut};
use nix::poll::PollFlags;
use parking_lot::Mutex;
use socket2::SockRef;
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

/// The first read of this path is answered by closing the connection.
pub const FATAL: &str = "/fatal";
/// A read of this path is never answered, nor is anything behind it but the session's end.
pub const UNANSWERED: &str = "/unanswered";

const EXISTS: i32 = 3;
const GET_DATA: i32 = 4;
const SET_DATA: i32 = 5;
const SYNC: i32 = 9;
const CLOSE: i32 = -11;
const DATA_CHANGED: i32 = 3;
const STAT: [u8; 68] = [0; 68];

#[derive(Clone)]
pub struct Server(Arc<Mutex<State>>);

pub struct State {
    listener: TcpListener,
    peers: Vec<Peer>,
    /// How many connections it has welcomed.
    pub welcomed: usize,
    has_hung_up: bool,
    is_stopping: bool,
}

struct Peer {
    stream: TcpStream,
    input: BytesMut,
    output: BytesMut,
    watches: Vec<Vec<u8>>,
    is_welcomed: bool,
    is_stalled: bool,
}

impl Server {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let state = State { listener, peers: Vec::new(), welcomed: 0, has_hung_up: false, is_stopping: false };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn address(&self) -> SocketAddr {
        self.0.lock().listener.local_addr().unwrap()
    }

    pub fn serve(&self) {
        while !self.0.lock().is_stopping {
            self.await_state("the server", State::has_work);
            self.0.lock().step();
        }
    }

    pub fn stop(&self) {
        self.0.lock().is_stopping = true;
    }

    pub fn await_state(&self, what: &'static str, holds: impl Fn(&State) -> bool + 'static) {
        let state = self.0.clone();
        sleep_until(what, None, move || holds(&state.lock()));
    }

    /// Waits until `path` is watched, and tells of a change to it.
    pub fn change(&self, path: &'static str) {
        self.await_state("a watch", |state| state.watches(path));
        for peer in &mut self.0.lock().peers {
            if peer.watches.extract_if(.., |watched| watched == path.as_bytes()).count() > 0 {
                let fields = [DATA_CHANGED, 3].map(i32::to_be_bytes).concat();
                peer.reply(-1, &[fields, with_length(path.as_bytes())].concat());
            }
        }
    }

    /// Closes every connection.
    pub fn hang_up(&self) {
        let_others_run();
        self.0.lock().peers.clear();
    }
}

impl State {
    pub fn connections(&self) -> usize {
        self.peers.len()
    }

    pub fn watches(&self, path: &str) -> bool {
        self.peers.iter().any(|peer| peer.watches.iter().any(|watched| watched == path.as_bytes()))
    }

    fn has_work(&self) -> bool {
        let descriptors = self.peers.iter().map(|peer| peer.stream.as_raw_fd()).chain([self.listener.as_raw_fd()]);
        self.is_stopping
            || self.peers.iter().any(|peer| !peer.output.is_empty())
            || is_any_ready(descriptors.map(|descriptor| (descriptor, PollFlags::POLLIN)))
    }

    fn step(&mut self) {
        self.peers.extend(self.listener.accept().map(|(stream, _)| Peer::new(stream)));
        if !self.peers.is_empty() {
            let mut peer = self.peers.swap_remove(fastrand::usize(..self.peers.len()));
            if self.attend(&mut peer).is_some() {
                self.peers.push(peer);
            }
        }
    }

    /// Gives nothing if the connection is to be closed.
    fn attend(&mut self, peer: &mut Peer) -> Option<()> {
        if !peer.output.is_empty() && fastrand::bool() {
            let count = if fastrand::bool() { peer.output.len() } else { fastrand::usize(1..=peer.output.len()) };
            return peer.stream.write_all(&peer.output.split_to(count)).ok();
        }
        let mut buffer = [0; 64 << 10];
        match peer.stream.read(&mut buffer) {
            Ok(count @ 1..) => peer.input.extend_from_slice(&buffer[..count]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => return peer.reset(),
        }
        // A delayed acknowledgement would keep the client's buffer full for 40 ms of real time.
        SockRef::from(&peer.stream).set_tcp_quickack(true).ok()?;
        while let Some(frame) = take_with_length(&mut peer.input) {
            self.answer(peer, frame)?;
        }
        Some(())
    }

    fn answer(&mut self, peer: &mut Peer, mut request: BytesMut) -> Option<()> {
        if !std::mem::replace(&mut peer.is_welcomed, true) {
            self.welcomed += 1;
            request.advance(12);
            let (timeout, session) = (request.get_i32(), request.get_i64());
            let mut welcome = [0, timeout].map(i32::to_be_bytes).concat();
            welcome.put_i64(if session == 0 { self.welcomed as i64 } else { session });
            peer.output.extend(with_length(&[welcome, with_length(&[0; 16]), vec![0]].concat()));
            return Some(());
        }
        let (xid, op) = (request.get_i32(), request.get_i32());
        let path = [EXISTS, GET_DATA, SET_DATA, SYNC].contains(&op).then(|| take_with_length(&mut request).unwrap());
        let path = path.unwrap_or_default();
        if path == FATAL && !std::mem::replace(&mut self.has_hung_up, true) {
            return if fastrand::bool() { peer.reset() } else { None };
        }
        if [EXISTS, GET_DATA].contains(&op) && request.get_u8() == 1 {
            peer.watches.push(path.to_vec());
        }
        peer.is_stalled |= path == UNANSWERED;
        match op {
            _ if peer.is_stalled => return (op != CLOSE).then_some(()),
            // A node's data is its path, so a caller can tell its own reply.
            GET_DATA => peer.reply(xid, &[&with_length(&path), &STAT[..]].concat()),
            EXISTS | SET_DATA => peer.reply(xid, &STAT),
            SYNC => peer.reply(xid, &with_length(&path)),
            _ => peer.reply(xid, &[]),
        }
        Some(())
    }
}

impl Peer {
    fn new(stream: TcpStream) -> Self {
        stream.set_nonblocking(true).unwrap();
        stream.set_nodelay(true).unwrap();
        let (input, output, watches, is_welcomed, is_stalled) = Default::default();
        Self { stream, input, output, watches, is_welcomed, is_stalled }
    }

    fn reply(&mut self, xid: i32, body: &[u8]) {
        self.output.extend(with_length(&[&xid.to_be_bytes()[..], &[0; 12], body].concat()));
    }

    /// Has the close send a reset, so that thousands of schedules leave no ports in `TIME_WAIT`.
    fn reset(&self) -> Option<()> {
        SockRef::from(&self.stream).set_linger(Some(Duration::ZERO)).unwrap();
        None
    }
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn take_with_length(bytes: &mut BytesMut) -> Option<BytesMut> {
    let end = 4 + bytes.get(..4)?.get_u32() as usize;
    (end <= bytes.len()).then(|| bytes.split_to(end).split_off(4))
}
