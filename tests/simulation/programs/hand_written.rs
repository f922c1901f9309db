//! Locks that programs build from PECL's calls, the ways that people write them. All are safe with
//! PECL's extension, where an expired client is dead; so they look no further than that needs.
//!
//! A holder writes the number of its tenure to the balance, and the audit sees to the rest.

use super::{BALANCE, CONTENDERS};
use crate::audit::{Sharing, tag_bytes};
use crate::object::Object;
use crate::trace::{NEVER, note};
use std::rc::Rc;
use zk_rs::proto::{Code, OPEN_ACL, Path, Result, Zxid};
use zk_rs::session::{Caller, EventKind, Handle, Owner, Program, Role, State, Step, Subscription};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A sequential node each. It holds when no lower number is left, and watches the next lower.
    WatchingQueue,
    /// The same, but it lists again and again.
    PollingQueue,
    /// Whoever creates the one node holds.
    PlainNode,
    /// A plain node each, and the oldest holds. It may look up the age of its own only once.
    Oldest,
    /// A plain node each. One that finds itself alone holds, and any other withdraws.
    Alone,
    /// The one node, and it leads while its state is connected.
    PollingLeader,
    /// The one node with a token for data, which it reads before each step and takes any failure for a no.
    Symfony,
    /// The one node. It answers an expiry with a new object, and never closes the old one.
    Replacing,
}

use Style::*;

pub const STYLES: [Style; 9] =
    [WatchingQueue, PollingQueue, PlainNode, Oldest, Oldest, Alone, PollingLeader, Symfony, Replacing];

struct Contender<'a> {
    object: &'a Object,
    style: Style,
    parent: Path,
    /// Its node, once it has tried to create one.
    node: Path,
    token: Vec<u8>,
}

pub async fn contend(object: Rc<Object>, style: Style) {
    let (stage, parent) = (&object.stage, Path::trusted(CONTENDERS));
    note!(stage.trace, "{object} locks by {style:?}");
    let mut contender = Contender { object: &object, style, node: parent.clone(), parent, token: Vec::new() };
    loop {
        if object.is_closed() {
            object.start_afresh();
        }
        match contender.take_turn().await {
            Ok(true) if !stage.is_stormy() => break,
            Ok(_) => {}
            Err(error) if error.code == Code::SESSIONEXPIRED && style == Replacing => contender.replace(),
            // It starts over with the same object.
            Err(error) if error.code == Code::SESSIONEXPIRED && !stage.dice.one_in(3) => contender.withdraw().await,
            Err(_) => object.close(),
        }
        object.linger().await;
    }
    object.rest().await;
}

impl Contender<'_> {
    /// Begins a call on `path` as the extension does.
    fn call_on(&self, path: &str) -> Program {
        let call = Program::begin(&self.object.newest(), Caller::Main);
        let earlier = self.object.successors.borrow().clone();
        for old in earlier.iter().chain([&self.object.handle]).filter(|old| call.replaces(old, path, false)) {
            note!(self.object.stage.trace, "{} takes the place of an earlier object", self.object);
            old.owner.mark_replaced();
            old.session.dismiss(old.owner.id());
        }
        call
    }

    fn replace(&self) {
        let old = self.object.newest();
        if !old.owner.has_heard() || self.object.is_closed() {
            return self.object.close();
        }
        note!(self.object.stage.trace, "{} makes a new object", self.object);
        let owner = Owner::new();
        owner.reopen(Caller::Main);
        owner.listen(true);
        self.object.successors.borrow_mut().push(Handle::new(old.session.clone(), owner, old.options.clone()));
        self.object.inbox.borrow_mut().clear();
    }

    /// Runs its session callback, and returns whether that was told of an expiry.
    fn dispatch(&self) -> bool {
        let has_expired = self.object.inbox.take().iter().any(|event| event.kind == EventKind::State(State::Expired));
        if has_expired {
            self.object.newest().owner.hear_of_expiry();
        }
        has_expired
    }

    /// Returns whether it has held the lock, written, and let go.
    async fn take_turn(&mut self) -> Result<bool> {
        let stage = &self.object.stage;
        if self.style == Replacing && self.dispatch() {
            self.replace();
        }
        if !self.acquire().await? {
            return Ok(false);
        }
        note!(stage.trace, "{} thinks that it holds", self.object);
        let sharing = {
            let (tenures, since) = (&mut stage.audit.borrow_mut().tenures, stage.ensemble.borrow().leader.log.len());
            tenures.push(Sharing { holder: self.object.to_string(), since });
            tenures.len() - 1
        };
        // Some shrug a failed write off, and try the next.
        let is_stubborn = stage.dice.one_in(2);
        for _ in 0..=stage.dice.below(4) {
            if stage.dice.one_in(4) || !self.object.is_closed() && stage.is_stormy() {
                self.object.linger().await;
            }
            if self.object.is_closed() {
                return Ok(false);
            } else if self.style == Replacing && self.dispatch() {
                self.replace();
                return Ok(false);
            }
            match self.work(sharing).await {
                Err(error) if !is_stubborn || error.code == Code::INTERRUPTED => return Err(error),
                _ => {}
            }
        }
        self.release().await.map(|()| true)
    }

    async fn work(&self, sharing: usize) -> Result<()> {
        let (object, handle) = (self.object, self.object.newest());
        if self.style == PollingLeader {
            let (state, session) = {
                let machine = handle.session.lock();
                (machine.state_of(&handle.owner), machine.identity().0)
            };
            if state != State::Connected {
                return Ok(());
            } else if object.stage.ensemble.borrow().leader.sessions().any(|alive| alive == session.0) {
                object.stage.audit.borrow().check_undisturbed(sharing);
            }
        }
        if self.style == Symfony && object.stage.dice.one_in(2) && !self.has_token().await? {
            return Ok(());
        }
        let data = tag_bytes(sharing as i64);
        self.write("set", Step::set(&Path::trusted(BALANCE), &data, -1)).await.map(drop)
    }

    async fn write(&self, name: &'static str, step: Step<'_>) -> Result<Path> {
        let call = self.call_on(&step.path);
        let written = self.object.call(name, call.change(step)).await?;
        written.node.map(|node| node.keep());
        Ok(written.path)
    }

    /// Returns whether the path was free.
    async fn create(&mut self, name: &str, role: Role) -> Result<bool> {
        let path = self.parent.child(name);
        match self.write("create", Step::ephemeral(&path, &self.token, OPEN_ACL, role == Role::Claim, role)).await {
            Err(error) if error.code == Code::NODEEXISTS => Ok(false),
            created => created.map(|node| self.node = node).map(|()| true),
        }
    }

    async fn list(&self) -> Result<Vec<Path>> {
        let names = self.object.call("list", self.call_on(&self.parent).children(&self.parent, None)).await?;
        Ok(names.unwrap_or_default().iter().map(|name| self.parent.child(name)).collect())
    }

    async fn birth(&self, path: &Path, watch: Option<Subscription>) -> Result<Option<Zxid>> {
        Ok(self.object.call("exists", self.call_on(path).exists(path, watch)).await?.map(|stat| stat.czxid))
    }

    async fn has_token(&self) -> Result<bool> {
        match self.object.call("get", self.call_on(&self.node).get(&self.node, None, false)).await {
            Err(error) if error.code == Code::SESSIONEXPIRED => Ok(false),
            found => Ok(found?.is_some_and(|node| node.data.as_deref() == Some(&self.token))),
        }
    }

    async fn acquire(&mut self) -> Result<bool> {
        let own_name = self.object.to_string();
        let style = self.style;
        match style {
            PlainNode | PollingLeader | Replacing => self.create("lock", Role::Plain).await,
            Symfony => {
                (self.node, self.token) =
                    (self.parent.child("lock"), format!("{own_name}@{}", self.object.stage.now()).into());
                Ok(self.has_token().await? || self.create("lock", Role::Plain).await?)
            }
            // The node may be that of an earlier process of this name.
            Alone | Oldest if !self.create(&own_name, Role::Plain).await? => Ok(false),
            Alone => {
                let is_alone = self.list().await?.iter().all(|path| *path == self.node);
                if is_alone { Ok(true) } else { self.release().await.map(|()| false) }
            }
            Oldest => self.await_seniority().await,
            WatchingQueue | PollingQueue => {
                self.create("n-", Role::Claim).await?;
                self.await_lowest_number().await
            }
        }
    }

    async fn await_seniority(&self) -> Result<bool> {
        let (remembers, mut own) = (self.object.stage.dice.one_in(2), None);
        loop {
            if own.is_none() || !remembers {
                own = self.birth(&self.node, None).await?;
            }
            let mut is_oldest = own.is_some();
            for path in self.list().await?.iter().filter(|path| **path != self.node) {
                is_oldest &= self.birth(path, None).await?.is_none_or(|birth| Some(birth) > own);
            }
            if is_oldest || own.is_none() {
                return Ok(is_oldest);
            }
            self.object.linger().await;
        }
    }

    async fn await_lowest_number(&self) -> Result<bool> {
        let object = self.object;
        loop {
            let Some(ahead) = self.list().await?.into_iter().filter(|path| *path < self.node).max() else {
                return Ok(true);
            };
            if self.style == PollingQueue {
                object.linger().await;
                continue;
            }
            let token = object.handle.owner.new_token();
            object.inbox.borrow_mut().clear();
            if self.birth(&ahead, Some(Subscription::callback(token))).await?.is_some() {
                // The extension calls every watch when the object expires.
                let is_woken = || {
                    object.inbox.borrow().iter().any(|event| event.token == token)
                        || object.handle.owner.expired_since().is_some()
                        || object.is_closed()
                };
                object.idle(NEVER, is_woken).await;
            }
            object.host.session.lock().unsubscribe(token);
        }
    }

    async fn release(&self) -> Result<()> {
        if self.style == Symfony && !self.has_token().await? {
            return Ok(());
        }
        self.write("delete", Step::delete(&self.node, -1)).await.map(drop)
    }

    /// After an exception, it lets go of a node that may still be its own.
    async fn withdraw(&self) {
        let has_node =
            self.object.host.session.lock().ledger().node_of(self.object.handle.owner.id(), &self.node).is_some();
        if has_node && self.release().await.is_err() {
            self.object.close();
        }
    }
}
