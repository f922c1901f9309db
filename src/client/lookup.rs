//! Name resolution on a thread of its own, since it can take seconds and pings must go on.

use super::bell::ring;
use super::config::Server;
use super::keeper::spawn_deaf;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, OnceLock};

type Answer = Result<Vec<SocketAddr>, String>;

pub(super) struct Lookup(Arc<OnceLock<Answer>>);

impl Lookup {
    pub fn start(server: &Server) -> Self {
        let answer = Arc::<OnceLock<Answer>>::default();
        let (slot, target) = (answer.clone(), (server.host.clone(), server.port));
        let describe = |error: io::Error| format!("the name does not resolve: {error}");
        let started = spawn_deaf("zk_rs lookup", move || {
            slot.get_or_init(|| target.to_socket_addrs().map(Vec::from_iter).map_err(describe));
            ring();
        });
        if let Err(error) = started {
            answer.get_or_init(|| Err(describe(error)));
            ring();
        }
        Self(answer)
    }

    pub fn answer(&self) -> Option<Answer> {
        self.0.get().cloned()
    }
}
