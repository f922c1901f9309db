//! One object's use of the pool, from its connect to its close.

use super::config::Config;
use super::driver::reactor::Reactor;
use super::driver::turns::enter;
use super::driver::{clean_up, fork};
use crate::proto::{CREATOR_ACL, Credential, OPEN_ACL, Path, Result, SessionId, Stat};
use crate::session::{CallOptions, Handle, Owner, Token};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// An open object. If it is just dropped, what it has ends with [the request](super::end_request).
pub struct Client {
    config: Config,
    timeout: Duration,
    handle: Handle,
    /// Sessions that it has moved from, on which it still has nodes or watches.
    earlier: Vec<Handle>,
}

impl Client {
    /// Joins a session. Never waits for the network.
    pub fn open(config: Config, timeout: Duration, owner: &Arc<Owner>) -> Result<Self> {
        let options = Arc::new(CallOptions {
            chroot: config.chroot.clone(),
            connect_timeout: config.connect_timeout,
            lasting: config.chroot.top(),
            max_packet: config.max_packet,
            max_value: config.max_value,
            acl: if config.creator_acl { CREATOR_ACL } else { OPEN_ACL },
        });
        let handle = enter(|reactor| join(reactor, &config, timeout, owner, options))?;
        Ok(Self { config, timeout, handle, earlier: Vec::new() })
    }

    /// What its calls are made on.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// What it has moved from, and still has something on.
    pub fn earlier(&self) -> &[Handle] {
        &self.earlier
    }

    /// Every session on which it has something.
    pub fn handles(&self) -> impl Iterator<Item = &Handle> {
        self.earlier.iter().chain([&self.handle])
    }

    /// Whether both may well be for one ensemble.
    pub fn shares_a_server(&self, other: &Self) -> bool {
        self.config.servers.iter().any(|server| other.config.servers.contains(server))
    }

    /// Moves its later calls to the session for its credentials and this one. A connection cannot
    /// shed credentials, so adding them to a shared one would lend them to other objects.
    pub fn add_credential(&mut self, credential: Credential, verdict: Option<Token>) -> Result<()> {
        enter(|reactor| {
            if !self.config.auth.contains(&credential) {
                let mut config = self.config.clone();
                config.auth.push(credential);
                self.move_on(reactor, config)?;
            }
            verdict.into_iter().for_each(|token| self.handle.session.lock().request_verdict(token));
            Ok(())
        })
    }

    /// The program is to be shown the session's id, by which it may know its nodes. So that no two threads get the
    /// same, later calls move off a session that threads have shared. Returns whether it has rivals in other threads.
    pub fn claim_session(&mut self) -> Result<bool> {
        enter(|reactor| {
            let was_shared = reactor.pool.stop_sharing_among_threads(&self.handle.session);
            if was_shared {
                // To a new one, since the program may have seen a pooled one's id as the owner of another's node.
                self.move_on(reactor, Config { persistent: false, ..self.config.clone() })?;
            }
            Ok(was_shared || reactor.pool.is_used_by_others())
        })
    }

    fn move_on(&mut self, reactor: &mut Reactor, config: Config) -> Result<()> {
        let handle = join(reactor, &config, self.timeout, &self.handle.owner, self.handle.options.clone())?;
        let (old, owner) = (std::mem::replace(&mut self.handle, handle), self.handle.owner.id());
        self.config = config;
        let has_something = old.session.lock().demote(owner);
        match has_something || old.session.has_tasks_of(owner) {
            true => self.earlier.push(old),
            false => reactor.pool.leave(&old.session, owner, true, reactor.now),
        }
        Ok(())
    }

    /// A node that it made before it moved is still its own, and so shows the id of its present session.
    pub fn shown_stat(&self, path: &Path, mut stat: Stat) -> Stat {
        let has_it = |handle: &Handle| {
            let machine = handle.session.lock();
            machine.identity().0 == stat.ephemeral_owner && machine.ledger().node_of(handle.owner.id(), path).is_some()
        };
        // A session that has yet to connect has the id 0, which is also a persistent node's owner.
        if stat.is_ephemeral() && self.earlier.iter().any(has_it) {
            let present = self.handle.session.lock().identity().0;
            stat.ephemeral_owner = Some(present).filter(|id| *id != SessionId(0)).unwrap_or(stat.ephemeral_owner);
        }
        stat
    }

    /// The running thread's nodes on each of its sessions that threads have shared, the present one first.
    pub fn own_nodes_among_threads(&self) -> Vec<(Handle, BTreeSet<Path>)> {
        let own_nodes = |reactor: &mut Reactor, handle: &Handle| {
            let (owners, machine) = (reactor.pool.own_members(&handle.session)?, handle.session.lock());
            let nodes = owners.into_iter().flat_map(|owner| machine.ledger().nodes_of(owner));
            Some((handle.clone(), nodes.map(|(.., path)| path.clone()).collect()))
        };
        enter(|reactor| {
            [&self.handle].into_iter().chain(&self.earlier).filter_map(|handle| own_nodes(reactor, handle)).collect()
        })
    }

    /// The program is deleting `path`, so a node of that path on an earlier session must not come back.
    pub fn give_up_elsewhere(&self, path: &Path) {
        self.earlier.iter().for_each(|handle| handle.session.lock().give_up(handle.owner.id(), path));
    }

    /// Ends a watch on the earlier sessions.
    pub fn unsubscribe_elsewhere(&self, token: Token) {
        self.earlier.iter().for_each(|handle| enter(|_| handle.session.lock().unsubscribe(token)));
    }

    /// Ends its watches and tasks. The future, if any, waits for its nodes to go. Unless `keep_session` is set, a
    /// session that it was the last to use ends too.
    pub fn close(self, keep_session: bool) -> Option<impl Future<Output = ()>> {
        let members = self.handles().map(|handle| (handle.session.clone(), handle.owner.id())).collect();
        clean_up::leave(|_| members, keep_session)
    }
}

fn join(
    reactor: &mut Reactor,
    config: &Config,
    timeout: Duration,
    owner: &Arc<Owner>,
    options: Arc<CallOptions>,
) -> Result<Handle> {
    fork::install_handlers();
    let handle = Handle::new(reactor.pool.join(config, timeout, owner.id(), reactor.now)?, owner.clone(), options);
    if !reactor.has_keeper() {
        reactor.settle();
        reactor.start_keeper().inspect_err(|_| reactor.pool.leave(&handle.session, owner.id(), false, reactor.now))?;
    }
    Ok(handle)
}
