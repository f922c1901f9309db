//! Connections between processes and servers. A stream can be split, stalled or cut at any byte.

use crate::model::ConnectionId;
use crate::stage::Stage;
use crate::trace::{NEVER, Nanos, note};
use bytes::BytesMut;
use std::rc::Rc;

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    Cut,
    StallUntil(Nanos),
}

/// One direction of a connection.
#[derive(Default)]
struct Pipe {
    in_flight: Vec<u8>,
    arrival: Option<Nanos>,
    stalled_until: Nanos,
    /// Nothing more goes in, and the end of the stream follows what is in flight.
    is_shut: bool,
    /// What happens after so many more bytes.
    trap: Option<(usize, Mishap)>,
}

impl Pipe {
    fn due(&self) -> Nanos {
        self.arrival.map_or(NEVER, |arrival| arrival.max(self.stalled_until))
    }

    fn push(&mut self, bytes: &[u8], is_last: bool, arrival: Nanos) {
        if !self.is_shut {
            self.in_flight.extend_from_slice(bytes);
            self.is_shut = is_last;
            self.arrival.get_or_insert(arrival);
        }
    }
}

const UP: usize = 0;
const DOWN: usize = 1;

pub struct Connection {
    id: ConnectionId,
    pub process: usize,
    pub server: usize,
    pipes: [Pipe; 2],
    /// What has arrived for the process.
    pub input: BytesMut,
    pub has_new_input: bool,
    pub has_ended: bool,
    is_abandoned: bool,
}

pub struct Network {
    stage: Rc<Stage>,
    latency: Nanos,
    /// One in so many deliveries, and writes to a socket, stops part of the way.
    split_odds: usize,
    connections: Vec<Connection>,
    last_id: ConnectionId,
}

impl Network {
    pub fn new(stage: Rc<Stage>, latency: Nanos, split_odds: usize) -> Self {
        Self { stage, latency, split_odds, connections: Vec::new(), last_id: 0 }
    }

    pub fn arrival(&self) -> Nanos {
        self.stage.now() + 1 + self.stage.dice.up_to(self.latency)
    }

    /// How many of `available` bytes go at once.
    pub fn portion(&self, available: usize) -> usize {
        let dice = &self.stage.dice;
        if available > 1 && dice.one_in(self.split_odds) { 1 + dice.below(available - 1) } else { available }
    }

    pub fn connection(&mut self, id: ConnectionId) -> &mut Connection {
        self.connections.iter_mut().find(|connection| connection.id == id).unwrap()
    }

    /// None if the server is down.
    pub fn connect(&mut self, process: usize, server: usize) -> Option<ConnectionId> {
        self.last_id += 1;
        let id = self.stage.ensemble.borrow_mut().accept(server, self.last_id).then_some(self.last_id)?;
        let (pipes, input) = Default::default();
        let (has_new_input, has_ended, is_abandoned) = (false, false, false);
        self.connections.push(Connection { id, process, server, pipes, input, has_new_input, has_ended, is_abandoned });
        Some(id)
    }

    fn push(&mut self, id: ConnectionId, direction: usize, bytes: &[u8], is_last: bool) {
        let arrival = self.arrival();
        if let Some(connection) = self.connections.iter_mut().find(|connection| connection.id == id) {
            connection.pipes[direction].push(bytes, is_last, arrival);
        }
    }

    pub fn write(&mut self, id: ConnectionId, bytes: &[u8]) {
        self.push(id, UP, bytes, false);
    }

    /// The process closes its socket. What it has written may still reach the server, however late.
    pub fn close(&mut self, id: ConnectionId) {
        self.push(id, UP, &[], true);
        let connection = self.connection(id);
        connection.is_abandoned = true;
        connection.pipes[DOWN] = Pipe { is_shut: true, ..Pipe::default() };
    }

    /// Has `mishap` strike in one direction, at a byte that is in flight or soon will be.
    pub fn set_trap(&mut self, id: ConnectionId, mishap: Mishap) {
        let stage = self.stage.clone();
        let pipe = &mut self.connection(id).pipes[stage.dice.pick(&[UP, DOWN])];
        let reach = stage.dice.pick(&[0, pipe.in_flight.len(), 200]);
        pipe.trap = Some((stage.dice.below(reach + 1), mishap));
    }

    pub fn clear_traps(&mut self) {
        self.connections.iter_mut().flat_map(|connection| &mut connection.pipes).for_each(|pipe| pipe.trap = None);
    }

    pub fn black_hole(&mut self, id: ConnectionId, until: Nanos) {
        self.connection(id).pipes.iter_mut().for_each(|pipe| pipe.stalled_until = pipe.stalled_until.max(until));
    }

    pub fn next_due(&self) -> Nanos {
        self.connections.iter().flat_map(|connection| &connection.pipes).map(Pipe::due).min().unwrap_or(NEVER)
    }

    /// Delivers what is due, and lets the servers answer. `wake` gets each process that has input.
    pub fn advance(&mut self, mut wake: impl FnMut(usize)) {
        let stage = self.stage.clone();
        for index in 0..self.connections.len() {
            for direction in [UP, DOWN] {
                if self.connections[index].pipes[direction].due() <= stage.now() {
                    self.deliver(index, direction);
                    (direction == DOWN).then(|| wake(self.connections[index].process));
                }
            }
        }
        self.connections.retain(|connection| !connection.is_abandoned || connection.pipes[UP].arrival.is_some());
        stage.ensemble.borrow_mut().advance(|id, bytes, is_last| self.push(id, DOWN, bytes, is_last));
    }

    fn deliver(&mut self, index: usize, direction: usize) {
        let (mut count, later) =
            (self.portion(self.connections[index].pipes[direction].in_flight.len()), self.arrival());
        let connection = &mut self.connections[index];
        let pipe = &mut connection.pipes[direction];
        let mut is_cut = false;
        match &mut pipe.trap {
            Some((left, _)) if *left >= count => *left -= count,
            &mut Some((left, mishap)) => {
                let way = ["to the server", "to the client"][direction];
                note!(self.stage.trace, "  c{}: {mishap:?} {way}, after {left} of {count} bytes", connection.id);
                (count, pipe.trap) = (left, None);
                match mishap {
                    Mishap::StallUntil(until) => pipe.stalled_until = until,
                    Mishap::Cut => {
                        pipe.in_flight.truncate(count);
                        (pipe.is_shut, is_cut) = (true, true);
                    }
                }
            }
            None => {}
        }
        let (bytes, is_drained) = (&pipe.in_flight[..count], count == pipe.in_flight.len());
        if direction == DOWN {
            connection.input.extend_from_slice(bytes);
            connection.has_new_input |= count > 0;
            connection.has_ended = is_drained && pipe.is_shut;
        } else {
            let mut ensemble = self.stage.ensemble.borrow_mut();
            ensemble.receive(connection.server, connection.id, bytes);
            (is_drained && pipe.is_shut).then(|| ensemble.forget(connection.server, connection.id));
        }
        pipe.in_flight.drain(..count);
        pipe.arrival = (!is_drained).then_some(later);
        if is_cut {
            connection.pipes[1 - direction].push(&[], true, later);
        }
    }
}
