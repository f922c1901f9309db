//! A ZooKeeper ensemble in virtual time: bytes in, bytes out. Server 0 is the leader.
//!
//! It leaves out ACLs, TTL nodes, read-only mode and throttling.

mod client;
mod leader;
mod server;
mod tree;
mod watches;
mod wire;

pub use tree::{Change, Node, Stamp, Tree, parent_of};
pub use wire::{Data, Path, Write};

use crate::trace::{NEVER, Nanos, Trace};
use client::Client;
use leader::Leader;
use server::Server;
use std::rc::Rc;

pub type ConnectionId = usize;

/// Whose behaviour to follow where releases differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// A one-shot and a recursive watch on one path replace each other, and a create in a transaction gives no stat.
    V3_8,
    V3_9,
}

pub struct Blueprint {
    pub release: Release,
    pub servers: usize,
    pub tick: Nanos,
    /// Between a follower and the leader.
    pub lag: Nanos,
    /// Between a deletion and the next search for empty containers.
    pub reaping_delay: Nanos,
    pub tree: Tree,
}

pub struct Ensemble {
    trace: Rc<Trace>,
    blueprint: Blueprint,
    pub leader: Leader,
    servers: Vec<Server>,
    reap_at: Nanos,
}

impl Ensemble {
    pub fn new(trace: Rc<Trace>, blueprint: Blueprint) -> Self {
        let leader = Leader::new(trace.clone(), blueprint.release, blueprint.tick, blueprint.tree.clone());
        let servers = (0..blueprint.servers).map(|index| Server::new(trace.clone(), index, &blueprint)).collect();
        Self { trace, blueprint, leader, servers, reap_at: NEVER }
    }

    /// Returns whether the server is up.
    pub fn accept(&mut self, server: usize, id: ConnectionId) -> bool {
        let server = &mut self.servers[server];
        let is_up = server.down_until <= self.trace.now();
        server.clients.extend(is_up.then(|| Client::new(self.trace.clone(), id, self.blueprint.release)));
        is_up
    }

    pub fn receive(&mut self, server: usize, id: ConnectionId, bytes: &[u8]) {
        self.servers[server].catch_up(&self.leader.log);
        self.servers[server].receive(id, bytes);
    }

    /// The client has closed the connection.
    pub fn forget(&mut self, server: usize, id: ConnectionId) {
        self.servers[server].clients.retain(|client| client.id != id);
    }

    pub fn next_due(&self) -> Nanos {
        let servers = self.servers.iter().map(|server| server.next_due(&self.leader.log));
        servers.fold(self.leader.next_expiry().min(self.reap_at), Nanos::min)
    }

    /// Does what is due. `send` gets the bytes for each connection, and whether they are its last.
    pub fn advance(&mut self, mut send: impl FnMut(ConnectionId, &[u8], bool)) {
        let (now, known) = (self.trace.now(), self.leader.log.len());
        self.leader.expire_overdue();
        if self.reap_at <= now {
            self.reap_at = NEVER;
            self.leader.reap();
        }
        self.servers.iter_mut().for_each(|server| server.talk_to(&mut self.leader));
        if self.leader.log[known..].iter().flat_map(|commit| &commit.changes).any(|change| change.after.is_none()) {
            self.reap_at = self.reap_at.min(now.saturating_add(self.blueprint.reaping_delay));
        }
        for server in &mut self.servers {
            server.catch_up(&self.leader.log);
            server.clients.retain_mut(|client| {
                if !client.output.is_empty() || client.is_closed {
                    send(client.id, &client.output, client.is_closed);
                    client.output.clear();
                }
                !client.is_closed
            });
        }
    }

    pub fn cut_off(&mut self, server: usize, until: Nanos) {
        if server > 0 {
            self.servers[server].cut_off(until);
        }
    }

    /// Stops a server for a while. With the leader, all stop.
    pub fn restart(&mut self, server: usize, until: Nanos) {
        if server > 0 {
            return self.servers[server].stop(until);
        }
        self.servers.iter_mut().for_each(|server| server.stop(until));
        self.leader.take_office(self.servers[0].down_until);
    }

    /// Replaces all servers by empty ones.
    pub fn wipe(&mut self, until: Nanos) {
        self.restart(0, until);
        self.leader.wipe();
        for server in &mut self.servers {
            self.leader.log[server.applied..].iter().for_each(|commit| server.apply(commit));
        }
    }

    /// How much of the log every server has, so that no read from now on shows anything older.
    pub fn common_history(&self) -> usize {
        self.servers.iter().map(|server| server.applied).min().unwrap()
    }

    /// The changes from a position in the log on.
    pub fn changes_since(&self, position: usize) -> impl Iterator<Item = &Change> {
        self.leader.log[position..].iter().flat_map(|commit| &commit.changes)
    }

    pub fn watched_paths(&self) -> impl Iterator<Item = &Path> {
        self.servers.iter().flat_map(|server| &server.clients).flat_map(|client| client.watches.paths())
    }
}
