//! The locks that a request holds or waits for, so that it does not wait for itself for ever.

use crate::proto::{Code, Path, Request, Result};
use crate::session::{Handle, Role, Session, Token, Wait};
use parking_lot::Mutex;
use std::collections::BTreeMap;

/// One request's places, by the queue that they are in.
#[derive(Default)]
pub struct Holdings(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    queues: BTreeMap<Path, Vec<Holding>>,
    sweep_at: usize,
}

struct Holding {
    session: Session,
    node: Token,
    /// Another session that has seen the node, and so is of the same ensemble.
    witness: Option<Session>,
}

impl Holding {
    fn path(&self) -> Option<Path> {
        self.session.lock().ledger().node_path(self.node).cloned()
    }

    fn is_alive(&self) -> bool {
        self.session.lock().ledger().node_path(self.node).is_some()
    }

    fn is_known_to(&self, session: &Session) -> bool {
        self.session == *session || self.witness.as_ref() == Some(session)
    }
}

impl Holdings {
    pub(super) fn add(&self, queue: &Path, session: &Session, node: Token) {
        let mut holdings = self.0.lock();
        // A place can end in many ways, so nothing reports it: ended ones are swept out here.
        if holdings.queues.len() >= holdings.sweep_at {
            holdings.queues.retain(|_, places| places.iter().any(Holding::is_alive));
            holdings.sweep_at = holdings.queues.len() * 2 + 1;
        }
        let places = holdings.queues.entry(queue.clone()).or_default();
        places.retain(Holding::is_alive);
        places.push(Holding { session: session.clone(), node, witness: None });
    }

    /// Before an endless wait: finds out which of the places that other sessions hold in `queue` are
    /// on the ensemble of `handle`.
    pub(super) async fn recognise(&self, handle: &Handle, queue: &Path, wait: &Wait) -> Result<()> {
        let unknown: Vec<_> = match self.0.lock().queues.get(queue).filter(|_| wait.is_endless()) {
            Some(places) => places
                .iter()
                .filter(|place| !place.is_known_to(&handle.session))
                .filter_map(|place| Some((place.node, place.path()?)))
                .collect(),
            None => return Ok(()),
        };
        for (node, path) in unknown {
            if can_see(handle, &path).await? {
                let mut holdings = self.0.lock();
                let place = holdings.queues.get_mut(queue).into_iter().flatten().find(|place| place.node == node);
                place.into_iter().for_each(|place| place.witness = Some(handle.session.clone()));
            }
        }
        Ok(())
    }

    /// Refuses an endless wait in a queue of which this request holds `capacity` places, as far as
    /// they are [recognised](Self::recognise).
    pub(super) fn forbid_deadlock(&self, handle: &Handle, queue: &Path, capacity: usize, wait: &Wait) -> Result<()> {
        let counts = |place: &&Holding| place.is_known_to(&handle.session) && place.is_alive();
        let held = || self.0.lock().queues.get(queue).map_or(0, |places| places.iter().filter(counts).count());
        if wait.is_endless() && held() >= capacity {
            return Err(handle.error(Code::INVALIDSTATE, queue).because(
                "this process holds it, through another object or in another fiber or callback, \
                 so a wait without a timeout would never end; pass a timeout",
            ));
        }
        Ok(())
    }

    /// Refuses an endless wait for `lock` by code that has interrupted a wait of `interrupted` for
    /// the same path: that one is ahead in the queue, and cannot go on before this one ends.
    pub async fn forbid_waiting_behind(handle: &Handle, lock: &Path, interrupted: &Handle) -> Result<()> {
        let place = {
            let machine = interrupted.session.lock();
            let mut nodes = machine.ledger().nodes_of(interrupted.owner.id());
            nodes.find(|(_, role, path)| *role == Role::Place && lock.contains(path)).map(|(.., path)| path.clone())
        };
        match place {
            Some(place) if handle.session == interrupted.session || can_see(handle, &place).await? => {
                Err(handle.error(Code::INVALIDSTATE, lock).because(
                    "this callback or signal handler has interrupted a wait for it, \
                     so a wait without a timeout would never end; pass a timeout",
                ))
            }
            _ => Ok(()),
        }
    }
}

/// One ensemble has many connection strings, but a place's name is unique: only its own ensemble has it.
async fn can_see(handle: &Handle, place: &Path) -> Result<bool> {
    // The server may be a follower that lags behind the one that made the node.
    handle.read(Request::Sync { path: place }, Some(place)).await?;
    match handle.exists(place, None).await {
        Err(error) if error.code == Code::NOAUTH => Ok(true),
        found => Ok(found?.is_some()),
    }
}
