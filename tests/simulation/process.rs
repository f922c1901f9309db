//! A process: one session, the programs that share it, and a driver like the extension's own.

use crate::model::ConnectionId;
use crate::network::Network;
use crate::object::Object;
use crate::stage::{Stage, T};
use crate::task::Task;
use crate::trace::{NEVER, Nanos, note};
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use zk_rs::proto::{ConnectResponse, split_frame};
use zk_rs::recipes::Holdings;
use zk_rs::session::{Machine, Session, Settings, Time};

/// What the programs of a process share.
pub struct Host {
    pub index: usize,
    pub session: Session,
    pub holdings: Arc<Holdings>,
    /// When the first of them wants to be polled again.
    pub alarm: Cell<Nanos>,
    /// Since when it has been running without a connection.
    pub offline_since: Cell<Option<Nanos>>,
}

#[derive(Clone, Copy)]
enum Line {
    Idle { until: Nanos },
    Dialing { id: ConnectionId, epoch: u64, began: Nanos, patience: Nanos },
    Up(ConnectionId),
}

pub struct Process {
    stage: Rc<Stage>,
    pub host: Rc<Host>,
    pub objects: Vec<Rc<Object>>,
    pub programs: Vec<Task>,
    /// Those polls could also make up for a lost timer, so half of the processes go without.
    checks_wake_ups: bool,
    servers: usize,
    line: Line,
    due: Nanos,
    paused_until: Nanos,
    unreachable_until: Nanos,
}

impl Process {
    pub fn new(stage: Rc<Stage>, index: usize, servers: usize) -> Self {
        let settings = Settings { timeout: Duration::from_nanos(T), ..Settings::default() };
        let session = Session::new(settings, stage.trace.time());
        let host =
            Host { index, session, holdings: Arc::default(), alarm: NEVER.into(), offline_since: Some(0).into() };
        let (host, objects, programs, line) = (Rc::new(host), Vec::new(), Vec::new(), Line::Idle { until: 0 });
        let checks_wake_ups = stage.dice.one_in(2);
        Self {
            stage,
            host,
            objects,
            programs,
            checks_wake_ups,
            servers,
            line,
            due: 0,
            paused_until: 0,
            unreachable_until: 0,
        }
    }

    pub fn next_due(&self) -> Nanos {
        self.due.max(self.paused_until)
    }

    pub fn wake(&mut self) {
        self.due = self.stage.now();
    }

    pub fn is_paused(&self) -> bool {
        self.paused_until > self.stage.now()
    }

    pub fn pause(&mut self, until: Nanos) {
        self.paused_until = self.paused_until.max(until);
        self.host.offline_since.update(|since| since.map(|_| self.paused_until));
    }

    pub fn connection(&self) -> Option<ConnectionId> {
        match self.line {
            Line::Idle { .. } => None,
            Line::Dialing { id, .. } | Line::Up(id) => Some(id),
        }
    }

    /// Holds up all its traffic, on later connections too.
    pub fn isolate(&mut self, network: &mut Network, until: Nanos) {
        self.unreachable_until = self.unreachable_until.max(until);
        self.connection().into_iter().for_each(|id| network.black_hole(id, until));
    }

    /// It forks, the parent is killed, and the child goes on with the same objects.
    pub fn daemonize(&mut self, network: &mut Network) {
        self.host.session.disown();
        self.host.session.lock().wake();
        self.objects.iter().for_each(|object| object.orphan());
        self.hang_up(network);
    }

    pub fn turn(&mut self, network: &mut Network) {
        let (session, now) = (self.host.session.clone(), self.stage.trace.time());
        // After a pause, either the clock or the socket can be looked at first.
        if self.paused_until == self.stage.now() && self.stage.dice.one_in(2) {
            session.lock().tick(now);
            session.settle();
        }
        session.lock().set_time(now);
        self.read(network, &mut session.lock());
        loop {
            session.lock().tick(now);
            self.deliver_events();
            self.host.alarm.set(NEVER);
            self.programs.retain_mut(|program| !program.needs_poll() || program.goes_on());
            session.settle();
            let has_new_input = self.flush(network, &mut session.lock());
            let is_any_woken = self.programs.iter().any(Task::is_woken);
            if !self.deliver_events() && !has_new_input && !is_any_woken {
                break;
            }
        }
        if self.checks_wake_ups {
            self.check_wake_ups();
        }
    }

    /// Whatever can go on has been woken, so polling the rest does nothing.
    fn check_wake_ups(&mut self) {
        let session = self.host.session.clone();
        let progress = |process: &Self| {
            let output = session.lock().output().len();
            (process.stage.trace.length(), process.programs.len(), output, process.deliver_events())
        };
        let before = progress(self);
        session.wake_spuriously();
        self.programs.retain_mut(|program| !program.is_in_call() || program.goes_on());
        assert_eq!(progress(self), before, "no wake-up is lost: p{} goes on when it is polled", self.host.index);
    }

    fn deliver_events(&self) -> bool {
        let events = self.host.session.lock().take_events();
        for event in &events {
            self.objects.iter().for_each(|object| object.hear(event));
        }
        !events.is_empty()
    }

    fn read(&mut self, network: &mut Network, machine: &mut Machine) {
        let Line::Up(id) = self.line else { return };
        let connection = network.connection(id);
        if std::mem::take(&mut connection.has_new_input) && machine.is_linked() {
            machine.receive(&mut connection.input);
        }
        if connection.has_ended {
            machine.disconnect("the server closed the connection");
        }
    }

    fn hang_up(&mut self, network: &mut Network) {
        if let Some(id) = self.connection() {
            note!(self.stage.trace, "p{} closes c{id}", self.host.index);
            network.close(id);
        }
        self.host.offline_since.update(|since| since.or(Some(self.stage.now())));
        self.line = Line::Idle { until: self.stage.now() + self.stage.dice.span(&[0, T / 4]) };
    }

    /// Makes the line do what the machine wants. Returns whether that told the machine anything.
    fn flush(&mut self, network: &mut Network, machine: &mut Machine) -> bool {
        let (now, before) = (self.stage.now(), (machine.is_linked(), machine.epoch()));
        match self.line {
            Line::Up(_) if !machine.is_linked() => self.hang_up(network),
            Line::Dialing { epoch, .. } if epoch != machine.epoch() => self.hang_up(network),
            Line::Dialing { id, began, patience, .. } => self.await_welcome(network, machine, id, began, patience),
            Line::Idle { .. } | Line::Up(_) => {}
        }
        if matches!(self.line, Line::Idle { until } if until <= now) && machine.wants_connection() {
            self.dial(network, machine);
        }
        let line_due = match self.line {
            Line::Idle { until } if machine.wants_connection() => until,
            Line::Dialing { began, patience, .. } => began + patience,
            Line::Up(id) if !machine.output().is_empty() => {
                let taken = network.portion(machine.output().len());
                network.write(id, &machine.output()[..taken]);
                machine.wrote(taken);
                if machine.output().is_empty() { NEVER } else { network.arrival() }
            }
            Line::Up(id) if network.connection(id).has_ended => now,
            Line::Idle { .. } | Line::Up(_) => NEVER,
        };
        let deadline = machine.next_deadline().map_or(NEVER, |time| time.0.as_nanos() as Nanos);
        self.due = line_due.min(deadline).min(self.host.alarm.get());
        before != (machine.is_linked(), machine.epoch())
    }

    fn dial(&mut self, network: &mut Network, machine: &mut Machine) {
        let (now, server) = (self.stage.now(), self.stage.dice.below(self.servers));
        let Some(id) = network.connect(self.host.index, server) else {
            machine.dial_failed("a server", "connection refused");
            return self.line = Line::Idle { until: now + T / 16 + self.stage.dice.up_to(T / 4) };
        };
        note!(self.stage.trace, "p{} opens c{id} to server {server}", self.host.index);
        network.black_hole(id, self.unreachable_until);
        network.write(id, &machine.hello());
        let patience = self.stage.dice.pick(&[T / 10, T / 3, T]);
        self.line = Line::Dialing { id, epoch: machine.epoch(), began: now, patience };
    }

    fn await_welcome(
        &mut self,
        network: &mut Network,
        machine: &mut Machine,
        id: ConnectionId,
        began: Nanos,
        patience: Nanos,
    ) {
        let connection = network.connection(id);
        match split_frame(&mut connection.input).unwrap() {
            Some(frame) => machine.welcome(
                "a server",
                ConnectResponse::decode(frame).unwrap(),
                Time(Duration::from_nanos(began)),
                0,
            ),
            None if connection.has_ended || began + patience <= self.stage.now() => {
                machine.dial_failed("a server", "no answer");
                self.hang_up(network);
                // A server that hangs up on every hello must not be dialled without a break.
                return self.line = Line::Idle { until: self.stage.now() + self.stage.dice.up_to(T / 4) };
            }
            None => return,
        }
        if !machine.is_linked() {
            return self.hang_up(network);
        }
        connection.has_new_input = false;
        self.line = Line::Up(id);
        self.host.offline_since.set(None);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A task holds its session, so neither would be freed.
        self.host.session.close();
    }
}
