//! One owner's access to a session, and the rule for how long a call waits for a connection.

use crate::proto::{Acl, Chroot, Code, DEFAULT_MAX_PACKET, Error, OPEN_ACL, Op, Path, Request, Result, SessionId};
use crate::session::{Caller, Machine, Owner, Session, Time, Topic};
use std::sync::Arc;
use std::time::Duration;

/// How long a call waits in an outage that is already old, so that it cannot park every web worker.
const OLD_OUTAGE_WAIT: Duration = Duration::from_millis(250);

/// An owner's own settings, which do not keep it from sharing a session.
#[derive(Clone, Debug)]
pub struct CallOptions {
    /// What the program sees as `/`.
    pub chroot: Chroot,
    /// A call waits for a connection until the outage is this old.
    pub connect_timeout: Duration,
    /// The largest request to send.
    pub max_packet: usize,
    /// The most data that the program expects in a node that it reads in a batch.
    pub max_value: Option<usize>,
    /// For the nodes that recipes make.
    pub acl: &'static [Acl],
    /// A missing parent is never made as a container if it is this node or above it.
    pub lasting: Path,
}

impl Default for CallOptions {
    fn default() -> Self {
        Self {
            chroot: Chroot::default(),
            connect_timeout: Duration::from_secs(5),
            max_packet: DEFAULT_MAX_PACKET,
            max_value: None,
            acl: OPEN_ACL,
            lasting: Path::root(),
        }
    }
}

/// Who makes a call, and what came before it.
#[derive(Clone)]
pub(in crate::session) struct Call {
    pub caller: Caller,
    /// The path of the caller's previous call, if that was a `get`.
    pub after_get: Option<Path>,
}

/// What calls are made on. Paths going in and out are the server's; those in errors are the program's.
#[derive(Clone)]
pub struct Handle {
    /// The session.
    pub session: Session,
    /// Whose nodes and watches the calls make.
    pub owner: Arc<Owner>,
    /// The owner's settings.
    pub options: Arc<CallOptions>,
    /// Bear an outage for T, as a contender with a place in a queue does.
    patient: bool,
    /// Set if the program makes the call itself, and not through a recipe.
    pub(in crate::session) call: Option<Call>,
}

impl Handle {
    /// Makes `owner` a member of `session`.
    pub fn new(session: Session, owner: Arc<Owner>, options: Arc<CallOptions>) -> Self {
        session.lock().admit(&owner);
        Self { session, owner, options, patient: false, call: None }
    }

    /// The same handle, but its calls bear an outage for T.
    pub fn patient(&self) -> Self {
        Self { patient: true, ..self.clone() }
    }

    /// The same handle with other options.
    pub fn with_options(&self, options: CallOptions) -> Self {
        Self { options: Arc::new(options), ..self.clone() }
    }

    /// The server's path for a program's path.
    pub fn resolve(&self, path: &[u8]) -> Result<Path> {
        self.options.chroot.resolve(path)
    }

    /// The program's path for a server's path.
    pub fn shown<'a>(&self, path: &'a str) -> &'a str {
        self.options.chroot.strip(path)
    }

    /// An error about a server's path.
    pub fn error(&self, code: Code, path: &str) -> Error {
        Error::new(code).at(self.shown(path))
    }

    /// The error for a request that the server refused, with the cause if the code hides it.
    pub(in crate::session) fn refused(&self, code: Code, op: Op, path: Option<&str>) -> Error {
        let error = path.map_or(Error::new(code), |path| self.error(code, path));
        let cause = match (code, op) {
            (Code::UNIMPLEMENTED, Op::CreateTtl | Op::Multi) => {
                "TTL nodes are switched off on the server; start it with -Dzookeeper.extendedTypesEnabled=true"
            }
            (Code::UNIMPLEMENTED, Op::WhoAmI) => "the server is too old for whoAmI, which came with ZooKeeper 3.7",
            (Code::UNIMPLEMENTED, _) => "the server is too old for this request; ZooKeeper 3.6 or later is needed",
            (Code::RECONFIGDISABLED, _) => "reconfiguration is switched off on the server; set reconfigEnabled=true",
            (Code::NOTREADONLY, _) => "the server has no quorum, and the search for a writable one goes on",
            (Code::INVALIDACL, _) if self.session.lock().is_anonymous() => {
                "the server knows no such scheme or id, or the ACL is for the creator and there are no credentials"
            }
            _ => return error,
        };
        error.because(cause)
    }

    /// Refuses a request that would make the server drop the connection.
    pub fn check_size(&self, request: &Request) -> Result<()> {
        match (request.size(), self.options.max_packet) {
            (size, limit) if size > limit => Err(Error::bad_argument(format!(
                "the request has {size} bytes and the limit is {limit} (max_packet, which must not exceed the server's jute.maxbuffer)"
            ))),
            _ => Ok(()),
        }
    }

    /// Why no call can be made, whatever the time.
    pub(in crate::session) fn obstacle(&self, machine: &mut Machine) -> Option<Error> {
        if machine.is_closed() || !machine.members.contains(self.owner.id()) {
            return Some(Error::new(Code::NOT_OPEN));
        }
        machine.wake();
        machine.refusal()
    }

    /// [`Session::until`], and `look` is also asked when the owner leaves the session or its state changes.
    pub fn until<T>(&self, topics: &[Topic], look: impl FnMut(&mut Machine) -> Option<T>) -> impl Future<Output = T> {
        self.session.until_for(Some(self.owner.id()), topics, look)
    }

    /// Runs `act` as soon as calls can be sent, and again at each change of `topics` until it gives something.
    pub(in crate::session) async fn when_ready<T>(
        &self,
        topics: &[Topic],
        act: impl FnMut(&mut Machine) -> Option<Result<T>>,
    ) -> Result<T> {
        self.when_permitted(topics, |_| self.permit_call(false), act).await
    }

    /// The same, but it is `permit` that says each time whether the owner may still make the call.
    pub(in crate::session) async fn when_permitted<T>(
        &self,
        topics: &[Topic],
        permit: impl Fn(&Machine) -> Result<()>,
        mut act: impl FnMut(&mut Machine) -> Option<Result<T>>,
    ) -> Result<T> {
        let mut give_up_at = None;
        self.until(topics, |machine| {
            if let Some(error) = permit(machine).err().or_else(|| self.obstacle(machine)) {
                return Some(Err(error));
            }
            if machine.is_ready() {
                give_up_at = None;
                return act(machine);
            }
            let patience = if self.patient { machine.timeout() } else { self.options.connect_timeout };
            let limit =
                *give_up_at.get_or_insert((machine.outage_began() + patience).max(machine.now() + OLD_OUTAGE_WAIT));
            // While a server is answering, recovery is making progress and is worth the wait.
            (!machine.is_linked() && machine.has_reached(limit)).then(|| Err(machine.outage_error()))
        })
        .await
    }

    /// Waits for the connection, and gives the session's id.
    pub async fn connected(&self) -> Result<SessionId> {
        self.when_ready(&[], |machine| Some(Ok(machine.identity().0))).await
    }

    /// Waits, within the bounds of a call, until `done` holds with the session connected.
    pub async fn connected_and(&self, topics: &[Topic], mut done: impl FnMut(&mut Machine) -> bool) -> Result<()> {
        self.when_ready(topics, |machine| done(machine).then_some(Ok(()))).await
    }

    /// Waits while the fate of the node at `path` is open: `None` until that has taken too long.
    pub(in crate::session) fn await_fate<T>(
        &self,
        machine: &mut Machine,
        path: &str,
        limit: &mut Option<Time>,
    ) -> Option<Result<T>> {
        // A restarted server grants the former session a fresh T.
        let limit = *limit.get_or_insert(machine.now() + machine.timeout() * 2 + self.options.connect_timeout);
        let stalled = || self.error(Code::SESSIONEXPIRED, path).because("the expired session's node is still there");
        machine.has_reached(limit).then(|| Err(stalled()))
    }
}
