//! Name resolution on a thread of its own, since it can take seconds and pings must go on.

use crate::client::config::Server;
use crate::client::sys::thread::{JoinHandle, spawn_without_signals, statics};
use crate::client::sys::wakeup::Wakeup;
use parking_lot::Mutex;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

type Answer = Result<Vec<SocketAddr>, String>;

/// A lookup that has run for longer is waiting for the network, and holds none of the C library's locks.
const BUSY_AT_MOST: Duration = Duration::from_millis(250);

statics! {
    /// The lookups that may be running, and when each began.
    static RUNNING: Mutex<Vec<(Instant, JoinHandle<()>)>> = Mutex::new(Vec::new());
}

/// Before a fork. A child that inherits the resolver's lock could never resolve a name again.
pub(in crate::client) fn await_quiet() {
    for (began, thread) in RUNNING.lock().drain(..) {
        while !thread.is_finished() && began.elapsed() < BUSY_AT_MOST {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

pub(in crate::client) struct Lookup(Arc<OnceLock<Answer>>);

impl Lookup {
    pub fn start(server: &Server, on_answer: &Arc<Wakeup>) -> Self {
        // Weak, since the thread can outlast the module.
        let wakeup = Arc::downgrade(on_answer);
        let answer = Arc::<OnceLock<Answer>>::default();
        let (slot, target) = (answer.clone(), (server.host.clone(), server.port));
        let describe = |error: io::Error| format!("the name does not resolve: {error}");
        let started = spawn_without_signals("zk_rs lookup", move || {
            slot.get_or_init(|| target.to_socket_addrs().map(Vec::from_iter).map_err(describe));
            wakeup.upgrade().inspect(|wakeup| Wakeup::wake(wakeup));
        });
        match started {
            Ok(thread) => {
                let mut running = RUNNING.lock();
                running.retain(|(_, thread)| !thread.is_finished());
                running.push((Instant::now(), thread));
            }
            Err(error) => {
                answer.get_or_init(|| Err(describe(error)));
                Wakeup::wake(on_answer);
            }
        }
        Self(answer)
    }

    pub fn answer(&self) -> Option<Answer> {
        self.0.get().cloned()
    }
}
