//! Finding a server that answers.
//!
//! Servers take turns. One that is slow does not hold up the next for more than a moment, and the
//! first to answer the hello wins, so a dead or black-holed entry never fails a call.

use super::admission::Admission;
use super::lookup::Lookup;
use super::socket::Socket;
use super::tls::{HUNG_UP, Tls, TlsFiles};
use super::transport::{Transport, is_hang_up};
use crate::client::config::Server;
use crate::client::sys::wakeup::Wakeup;
use crate::proto::{Code, ConnectResponse, Frame, Result, split_frame};
use crate::session::{Machine, SASL_REQUIRED, State, Time};
use bytes::{Buf, BytesMut};
use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

/// The head start of each attempt, at least. A hello that arrives late takes the session away from
/// the winner, so on a slow network the head start grows to twice a handshake, up to [`LEISURE`].
const HEAD_START: Duration = Duration::from_millis(200);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
/// Below the 250 ms that a call waits in an old outage.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// Between attempts that no call waits for, and between lookups of one name.
const LEISURE: Duration = Duration::from_secs(1);

struct Target {
    server: Server,
    name: String,
    addresses: Vec<SocketAddr>,
    lookup: Option<Lookup>,
    /// None for an address, which needs no lookup.
    lookup_due: Option<Time>,
    turn_at: Time,
    pause: Duration,
    /// Why its addresses failed in this turn.
    failures: Vec<String>,
    admission: Admission,
}

struct Attempt {
    target: usize,
    socket: Socket,
    hello: BytesMut,
    /// How much of the machine's early output has followed the hello.
    early: usize,
    /// When the hello is due, which may be after a silence.
    began: Time,
    has_spoken: bool,
}

pub(in crate::client) struct Dialer {
    targets: Vec<Target>,
    /// Addresses whose turn it is.
    queue: VecDeque<(usize, SocketAddr)>,
    attempts: Vec<Attempt>,
    head_start: Duration,
    /// When the head start of the newest attempt or lookup ends.
    next_start: Time,
    epoch: u64,
    tls: Option<(TlsFiles, Tls)>,
    reload_due: Time,
    /// The target that answered last, and when.
    winner: Option<(usize, Time)>,
    /// A server that has turned an attempt away for lack of room, until that is asked for.
    full_server: Option<SocketAddr>,
}

impl Dialer {
    pub fn new(servers: Vec<Server>, tls: Option<TlsFiles>) -> Result<Self> {
        let target = |server: Server| {
            let addresses = Vec::from_iter(server.host.parse().ok().map(|ip| SocketAddr::new(ip, server.port)));
            Target {
                name: server.to_string(),
                lookup_due: addresses.is_empty().then(Time::default),
                server,
                addresses,
                lookup: None,
                turn_at: Time::default(),
                pause: Duration::ZERO,
                failures: Vec::new(),
                admission: Admission::default(),
            }
        };
        Ok(Self {
            targets: servers.into_iter().map(target).collect(),
            queue: VecDeque::new(),
            attempts: Vec::new(),
            head_start: HEAD_START,
            next_start: Time::default(),
            epoch: 0,
            tls: tls.map(|files| Tls::load(&files).map(|tls| (files, tls))).transpose()?,
            reload_due: Time::default(),
            winner: None,
            full_server: None,
        })
    }

    pub fn sockets(&mut self) -> impl Iterator<Item = &mut Socket> {
        self.attempts.iter_mut().map(|attempt| &mut attempt.socket)
    }

    pub fn take_full_server(&mut self) -> Option<SocketAddr> {
        self.full_server.take()
    }

    /// Room is being made, so the pauses start again from the shortest.
    pub fn hurry(&mut self, now: Time) {
        for target in self.targets.iter_mut().filter(|target| matches!(target.admission, Admission::Full(_))) {
            (target.turn_at, target.pause) = (now + FIRST_PAUSE, FIRST_PAUSE * 2);
        }
    }

    /// Drops all attempts.
    pub fn stop(&mut self) {
        self.attempts.clear();
        self.queue.clear();
        self.next_start = Time::default();
        for target in &mut self.targets {
            (target.lookup, target.failures, target.turn_at) = (None, Vec::new(), Time::default());
            target.admission = Admission::default();
        }
    }

    /// The connection is gone. Its server goes to the back, and waits longer if it keeps dropping us.
    pub fn restart(&mut self, machine: &Machine) {
        let Some((index, since)) = self.winner.take() else { return };
        if machine.now() - since > LEISURE {
            self.targets.iter_mut().for_each(|target| target.pause = Duration::ZERO);
        }
        self.rest(index, machine);
    }

    fn rest(&mut self, index: usize, machine: &Machine) {
        let target = &mut self.targets[index];
        let pause = if machine.state() == State::Connecting { target.pause } else { LEISURE };
        let pause = pause.saturating_sub(target.admission.silence());
        target.turn_at = machine.now() + pause.mul_f32(1.0 - fastrand::f32() / 4.0);
        target.pause = (target.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
    }

    fn is_busy_with(&self, index: usize) -> bool {
        self.attempts.iter().any(|attempt| attempt.target == index)
            || self.queue.iter().any(|(target, _)| *target == index)
    }

    /// The target whose turn is next. One with a slow lookup may go on with its old addresses.
    fn next_turn(&self) -> Option<(Time, usize)> {
        let free = |&(index, target): &(usize, &Target)| {
            !self.is_busy_with(index) && (target.lookup.is_none() || !target.addresses.is_empty())
        };
        self.targets.iter().enumerate().filter(free).map(|(index, target)| (target.turn_at, index)).min()
    }

    pub fn deadline(&self, machine: &Machine) -> Option<Time> {
        let turn = if self.queue.is_empty() { self.next_turn().map(|(at, _)| at) } else { Some(Time::default()) };
        let due = |attempt: &Attempt| match attempt.has_spoken {
            true => Some(attempt.began + machine.hello_patience()),
            false => Some(attempt.began),
        };
        Time::earliest(self.attempts.iter().map(due).chain([turn.map(|at| at.max(self.next_start))]))
    }

    /// Moves every attempt on. Returns the wire of one that the machine has taken up.
    pub fn advance(&mut self, machine: &mut Machine, on_lookup: &Arc<Wakeup>) -> Option<Socket> {
        if std::mem::replace(&mut self.epoch, machine.epoch()) != self.epoch {
            self.stop();
        }
        self.finish_lookups(machine);
        let mut index = 0;
        loop {
            self.start_attempts(machine, on_lookup);
            let attempt = self.attempts.get_mut(index)?;
            let waited = machine.now() - attempt.began;
            let why = match attempt.advance(machine.early_output(), machine.now()) {
                Ok(Some(welcome)) => return self.win(index, welcome, machine),
                Ok(None) if waited < machine.hello_patience() => {
                    index += 1;
                    continue;
                }
                Ok(None) => format!("no answer in {waited:.1?}"),
                Err(error) => {
                    if is_hang_up(&error) || error.kind() == HUNG_UP {
                        machine.dial_hung_up();
                        let admission = &mut self.targets[attempt.target].admission;
                        if admission.note_hang_up(attempt.has_spoken.then_some(waited), machine.now()) {
                            self.full_server = Some(attempt.socket.peer);
                        }
                    }
                    if error.kind() != ErrorKind::ConnectionRefused {
                        self.reload_certificates(machine.now());
                    }
                    explain(&error)
                }
            };
            let target = self.attempts.remove(index).target;
            self.fail(target, why, machine);
        }
    }

    /// Certificates are renewed under running workers. Half-written files leave the old ones in use.
    fn reload_certificates(&mut self, now: Time) {
        if let Some((files, tls)) = self.tls.as_mut().filter(|_| self.reload_due <= now) {
            self.reload_due = now + LEISURE;
            Tls::load(files).into_iter().for_each(|fresh| *tls = fresh);
        }
    }

    fn win(&mut self, index: usize, welcome: ConnectResponse, machine: &mut Machine) -> Option<Socket> {
        let Attempt { target, mut socket, began, early, .. } = self.attempts.remove(index);
        self.stop();
        self.head_start = ((machine.now() - began) * 2).clamp(HEAD_START, LEISURE);
        machine.welcome(&self.targets[target].name, welcome, began, uuid::Uuid::new_v4().as_u128());
        self.epoch = machine.epoch();
        self.winner = Some((target, machine.now()));
        if !machine.is_linked() {
            self.restart(machine);
            return None;
        }
        machine.wrote(early);
        machine.receive(&mut socket.input);
        Some(socket)
    }

    fn fail(&mut self, index: usize, why: String, machine: &mut Machine) {
        self.next_start = Time::default();
        let failures = &mut self.targets[index].failures;
        if !failures.contains(&why) {
            failures.push(why);
        }
        if !self.is_busy_with(index) {
            let target = &mut self.targets[index];
            machine.dial_failed(&target.name, &std::mem::take(&mut target.failures).join("; "));
            self.rest(index, machine);
        }
    }

    fn finish_lookups(&mut self, machine: &mut Machine) {
        for index in 0..self.targets.len() {
            let target = &mut self.targets[index];
            let Some(answer) = target.lookup.as_ref().and_then(Lookup::answer) else { continue };
            (target.lookup, target.lookup_due) = (None, Some(machine.now() + LEISURE));
            match answer {
                Ok(addresses) if !addresses.is_empty() => target.addresses = addresses,
                answer if target.addresses.is_empty() => {
                    self.fail(index, answer.err().unwrap_or("the name has no address".into()), machine);
                    self.targets[index].turn_at = machine.now() + LEISURE;
                    continue;
                }
                _ => {}
            }
            if !self.is_busy_with(index) {
                self.enqueue(index);
            }
            if self.attempts.last().is_none_or(|attempt| attempt.began + self.head_start <= machine.now()) {
                self.next_start = Time::default();
            }
        }
    }

    fn enqueue(&mut self, index: usize) {
        self.queue.extend(self.targets[index].addresses.iter().map(|address| (index, *address)));
    }

    fn start_attempts(&mut self, machine: &mut Machine, on_lookup: &Arc<Wakeup>) {
        let now = machine.now();
        while self.next_start <= now {
            if let Some((target, address)) = self.queue.pop_front() {
                let began = now + self.targets[target].admission.silence();
                self.next_start = began + self.head_start;
                let tls = self.tls.as_ref().map(|(_, tls)| (tls, &*self.targets[target].server.host));
                match Transport::connect(address, tls) {
                    Ok(transport) => self.attempts.push(Attempt {
                        target,
                        socket: Socket::new(transport, address),
                        hello: machine.hello(),
                        early: 0,
                        began,
                        has_spoken: false,
                    }),
                    Err(error) => self.fail(target, explain(&error), machine),
                }
                continue;
            }
            let Some((_, index)) = self.next_turn().filter(|(at, _)| *at <= now) else { return };
            let target = &mut self.targets[index];
            if target.lookup.is_none() && target.lookup_due.is_some_and(|due| due <= now) {
                target.lookup = Some(Lookup::start(&target.server, on_lookup));
                (target.turn_at, self.next_start) = (now + HEAD_START, now + HEAD_START);
            } else {
                self.enqueue(index);
            }
        }
    }
}

impl Attempt {
    fn advance(&mut self, early_output: &[u8], now: Time) -> io::Result<Option<ConnectResponse>> {
        self.socket.take_arrival()?;
        if now < self.began {
            return Ok(None);
        }
        let taken = self.socket.write(&self.hello)?;
        self.has_spoken = true;
        self.hello.advance(taken);
        if let Some(rest @ [_, ..]) = early_output.get(self.early..).filter(|_| self.hello.is_empty()) {
            self.early += self.socket.write(rest)?;
        }
        let foreign = |fault| io::Error::other(format!("{fault}; it may be a TLS port, or not ZooKeeper"));
        let Some(frame) = split_frame(&mut self.socket.input).map_err(foreign)? else { return Ok(None) };
        ConnectResponse::decode(frame.clone()).map(Some).map_err(|fault| match Frame::decode(frame) {
            // On a server with Netty, the refusal of an early read can overtake the welcome.
            Ok(Frame::Answer { code: Code::AUTHREQUIRED, .. }) => io::Error::other(SASL_REQUIRED),
            _ => foreign(fault),
        })
    }
}

fn explain(error: &io::Error) -> String {
    match error.kind() {
        _ if is_hang_up(error) => {
            "it accepted and closed without a word: likely its maxClientCnxns is reached; or it has no quorum, \
             or the port needs tls=1"
                .into()
        }
        ErrorKind::ConnectionRefused => "connection refused".into(),
        _ => error.to_string(),
    }
}
