//! Reads. They change nothing, so after a lost reply they are simply sent again.

use crate::proto::{Acl, Code, Error, Names, Node, Path, Reply, Request, Result, Stat};
use crate::session::connection::Oneshot;
use crate::session::owners::Ban;
use crate::session::{Answer, Failure, Handle, Machine, Outcome, Subscription};

/// A request whose every sending ends the connection is given up after so many.
pub(in crate::session) const MAX_SENDINGS: u32 = 8;

/// A read of one node that can leave a watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// Its stat. The only one that watches a node that is not there.
    Exists,
    /// Its data and stat.
    Data,
    /// The names of its children.
    Children,
}

impl Lookup {
    pub(in crate::session) fn request(self, path: &str, watch: bool) -> Request<'_> {
        match self {
            Self::Exists => Request::Exists { path, watch },
            Self::Data => Request::GetData { path, watch },
            Self::Children => Request::GetChildren2 { path, watch },
        }
    }

    /// The same as a step of a `MultiRead`.
    pub(in crate::session) fn step(self, path: &str) -> Request<'_> {
        if self == Self::Children { Request::GetChildren { path } } else { self.request(path, false) }
    }
}

pub(in crate::session) fn answer(outcome: Outcome) -> Option<Answer> {
    match outcome {
        Ok(reply) => Some(Ok(reply)),
        Err(Failure::Refused(code)) => Some(Err(code)),
        Err(Failure::Unsent | Failure::Lost) => None,
    }
}

pub(in crate::session) fn unexpected<T>(_: Reply) -> Result<T> {
    Err(Error::new(Code::MARSHALLINGERROR).because("the server's reply is not of the kind that was asked for"))
}

impl Handle {
    /// Sends a request that leaves nothing on the server, until that answers.
    async fn ask(&self, request: &Request<'_>) -> Result<Answer> {
        if let Some(oneshot) = self.ask_early(request) {
            self.connected().await?;
            if let Some(answer) = answer(oneshot.await) {
                return Ok(answer);
            }
        }
        self.persist(|machine| machine.watches().ask(request)).await
    }

    fn ask_early(&self, request: &Request) -> Option<Oneshot> {
        let machine = &mut *self.session.lock();
        (!machine.is_ready() && self.obstacle(machine).is_none() && machine.may_read_early())
            .then(|| machine.enqueue_call(request))
    }

    /// Sends until the server answers.
    async fn persist(&self, mut send: impl FnMut(&mut Machine) -> Oneshot) -> Result<Answer> {
        for _ in 0..MAX_SENDINGS {
            let oneshot = self.when_ready(&[], |machine| Some(Ok(send(machine)))).await?;
            if let Some(answer) = answer(oneshot.await) {
                return Ok(answer);
            }
        }
        Err(self.gave_up())
    }

    pub(in crate::session) fn gave_up(&self) -> Error {
        let failures = self.session.lock().describe_failures();
        Error::new(Code::CONNECTIONLOSS)
            .because(format!("the connection broke each time that the request was sent: {failures}"))
    }

    /// Any request that is harmless to repeat. `path` is for messages.
    pub async fn read(&self, request: Request<'_>, path: Option<&str>) -> Result<Reply> {
        self.check_size(&request)?;
        self.ask(&request).await?.map_err(|code| self.refused(code, request.op(), path))
    }

    /// Reads a node, and starts `subscription` from what the read shows. `None` if there is no such node.
    pub async fn look(&self, path: &Path, lookup: Lookup, subscription: Option<Subscription>) -> Result<Option<Reply>> {
        let request = lookup.request(path, false);
        self.check_size(&request)?;
        let watch = |machine: &mut Machine, subscription| {
            let request =
                lookup.request(path, lookup == Lookup::Children || machine.subscriptions().wants_data_watch(path));
            machine.watches().ask_watching(path, &request, subscription)
        };
        let answer = match subscription {
            Some(subscription) => self.persist(|machine| watch(machine, subscription.clone())).await?,
            None => self.ask(&request).await?,
        };
        match answer {
            Ok(reply) => Ok(Some(reply)),
            Err(Code::NONODE) => Ok(None),
            Err(code) => Err(self.refused(code, request.op(), Some(path))),
        }
    }

    /// A node's stat.
    pub async fn exists(&self, path: &Path, subscription: Option<Subscription>) -> Result<Option<Stat>> {
        Ok(self.look(path, Lookup::Exists, subscription).await?.and_then(|reply| reply.stat()))
    }

    /// A node's data and stat.
    pub async fn get(&self, path: &Path, subscription: Option<Subscription>) -> Result<Option<Node>> {
        if self.owner.standing().ban_at(path) == Some(Ban::InheritedLock) {
            return Err(self.banned(path, Ban::InheritedLock));
        }
        match self.look(path, Lookup::Data, subscription).await? {
            Some(Reply::Node(node)) => Ok(Some(node)),
            other => other.map_or(Ok(None), unexpected),
        }
    }

    /// The names of a node's children.
    pub async fn children(&self, path: &Path, subscription: Option<Subscription>) -> Result<Option<Names>> {
        match self.look(path, Lookup::Children, subscription).await? {
            Some(Reply::Names(names, _)) => Ok(Some(names)),
            other => other.map_or(Ok(None), unexpected),
        }
    }

    /// The paths of a node's children; none if there is no such node.
    pub async fn child_paths(&self, path: &Path) -> Result<Vec<Path>> {
        Ok(self.children(path, None).await?.unwrap_or_default().iter().map(|name| path.child(name)).collect())
    }

    /// A node's ACL and stat.
    pub async fn acl(&self, path: &Path) -> Result<(Vec<Acl>, Stat)> {
        match self.read(Request::GetAcl { path }, Some(path)).await? {
            Reply::Acl(acl, stat) => Ok((acl, stat)),
            other => unexpected(other),
        }
    }

    /// How many nodes are below `path`.
    pub async fn count_descendants(&self, path: &Path) -> Result<i32> {
        match self.read(Request::CountDescendants { path }, Some(path)).await? {
            Reply::Count(count) => Ok(count),
            other => unexpected(other),
        }
    }

    /// The session's ephemeral nodes inside the chroot whose path starts with `prefix`.
    pub async fn ephemerals(&self, prefix: &Path) -> Result<Vec<Path>> {
        let top = self.options.chroot.top();
        match self.read(Request::GetEphemerals { prefix }, Some(prefix)).await? {
            Reply::Names(paths, _) => Ok(paths.iter().filter(|path| top.contains(path)).map(Path::trusted).collect()),
            other => unexpected(other),
        }
    }

    /// The connection's identities, as scheme and id.
    pub async fn who_am_i(&self) -> Result<Vec<(String, String)>> {
        match self.read(Request::WhoAmI, None).await? {
            Reply::Identities(identities) => Ok(identities),
            other => unexpected(other),
        }
    }
}
