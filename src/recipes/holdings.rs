//! The locks that a process holds, so that it does not wait for itself for ever.

use crate::proto::{Code, Path, Result};
use crate::session::{Handle, Session, Token, Wait};
use parking_lot::Mutex;
use std::collections::BTreeMap;

/// One process's held places, by the queue that they are in.
#[derive(Default)]
pub struct Holdings(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    queues: BTreeMap<Path, Vec<(Session, Token)>>,
    sweep_at: usize,
}

impl Holdings {
    pub(super) fn add(&self, queue: &Path, session: &Session, node: Token) {
        let mut holdings = self.0.lock();
        // A place can end in many ways, so nothing reports it: ended ones are swept out here.
        if holdings.queues.len() >= holdings.sweep_at {
            holdings.queues.retain(|_, places| places.iter().any(is_alive));
            holdings.sweep_at = holdings.queues.len() * 2 + 1;
        }
        let places = holdings.queues.entry(queue.clone()).or_default();
        places.retain(is_alive);
        places.push((session.clone(), node));
    }

    /// Refuses an endless wait in a queue of which this process holds `capacity` places.
    pub(super) fn forbid_deadlock(&self, handle: &Handle, queue: &Path, capacity: usize, wait: &Wait) -> Result<()> {
        let held = || {
            self.0.lock().queues.get(queue).map_or(0, |places| places.iter().filter(|place| is_alive(place)).count())
        };
        if wait.is_endless() && held() >= capacity {
            return Err(handle.error(Code::INVALIDSTATE, queue).because(
                "another object of this process holds it, so a wait without a timeout would never end; \
                 use that object, or pass a timeout",
            ));
        }
        Ok(())
    }
}

fn is_alive((session, node): &(Session, Token)) -> bool {
    session.lock().node_path(*node).is_some()
}
