//! What the scenarios are written with: a server, threads, and objects that call as a program's do.

use super::server::Server;
use crate::client::sys::scheduler::{self, sleep_until};
use crate::client::{Client, Config, mailbox, now, shut_down, wait};
use crate::proto::Path;
use crate::session::{EventKind, Handle, Lookup, Owner, Subscription, Wait};
use std::pin::pin;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

/// So long that no ping is due within any scenario.
const SESSION_TIMEOUT: Duration = Duration::from_secs(3000);

/// Checks `scenario`, and after it the shutdown, which must stop the keeper and close every connection.
pub fn check(allowed: Duration, scenario: fn(&Server)) {
    scheduler::check(allowed, move || {
        let server = Server::new();
        together([&|| server.serve(), &|| {
            scenario(&server);
            shut_down();
            server.await_state("the last close", |state| state.connections() == 0);
            server.stop();
        }]);
    });
}

/// Runs each on a thread of its own. Their requests are not ended for them, since one more turn with the reactor
/// could make up for what an earlier one has left undone.
pub fn together<const N: usize>(threads: [&(dyn Fn() + Sync); N]) {
    shuttle::thread::scope(|scope| threads.into_iter().for_each(|thread| _ = scope.spawn(thread)));
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    wait(pin!(future), None, || false).expect("nothing else ends the wait")
}

/// Sleeps as `ZooKeeper::wait()` does.
pub fn await_event() -> EventKind {
    wait(pin!(std::future::pending::<()>()), None, || mailbox::waiting() > 0);
    mailbox::take().expect("only an event ends the wait").kind
}

/// Runs `start`, and then stays out of the driver, as running PHP code does, until the interrupt flag is set.
pub fn await_interrupt(start: impl FnOnce()) {
    let flag = Arc::new(AtomicBool::new(false));
    // SAFETY: it is withdrawn below.
    unsafe { mailbox::set_interrupt_flag(Some(NonNull::from(&*flag))) };
    start();
    let seen = flag.clone();
    sleep_until("the program", None, move || seen.load(SeqCst));
    // SAFETY: there is no flag that would have to live.
    unsafe { mailbox::set_interrupt_flag(None) };
}

pub struct Object(pub Handle);

impl Object {
    pub fn open(config: Config) -> Self {
        Self(Client::open(config, SESSION_TIMEOUT, &Owner::new()).unwrap().handle().clone())
    }

    /// On the session that all threads share.
    pub fn shared(server: &Server) -> Self {
        Self::open(config(server))
    }

    pub fn private(server: &Server) -> Self {
        Self::open(Config { persistent: false, ..config(server) })
    }

    pub fn get(&self, path: &str) {
        let node = block_on(self.0.get(&Path::trusted(path), None)).unwrap().unwrap();
        assert_eq!(node.data.as_deref(), Some(path.as_bytes()));
    }

    /// Leaves a watch whose event goes to the thread's mailbox.
    pub fn watch(&self, path: &str) {
        let subscription = Subscription::callback(self.0.owner.new_token()).once();
        block_on(self.0.get(&Path::trusted(path), Some(subscription))).unwrap();
    }

    /// Waits as a lock's contender does. Returns whether `path` changed in time.
    pub fn park(&self, path: &str, timeout: Option<Duration>) -> bool {
        // In one future, so that the machine's real mutex is only taken with the driver locked.
        block_on(async {
            let (_, watch) = self.0.look_and_watch(&Path::trusted(path), Lookup::Data).await.unwrap();
            self.0.await_watches(&Wait::new(now(), timeout), &[&watch], None).await.unwrap()
        })
    }
}

pub fn config(server: &Server) -> Config {
    Config::parse(server.address().to_string().as_bytes(), &[]).unwrap()
}
