//! What a `ZooKeeper` object holds: its client and its callbacks.

use super::callbacks::{Callbacks, Subject, Suspension};
use super::callers::Callers;
use crate::client::{self, Client, Config};
use crate::php::engine::{Array, Callable, Instance, Native, PhpResult, Zval};
use crate::php::state::request;
use crate::php::wait;
use crate::proto::{Code, Credential, Error, Path, Result, SessionId, Stat};
use crate::session::{Handle, Owner, OwnerId, Program, State, Token};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

pub struct ZooKeeper {
    pub(super) owner: Arc<Owner>,
    pub(super) client: RefCell<Option<Client>>,
    /// The client's, shared with each call since a callback can close the object under it.
    handle: RefCell<Option<Rc<Handle>>>,
    pub(super) callbacks: RefCell<Callbacks>,
    /// Rises when all that the object had is gone: at a close, and in a forked child.
    life: Cell<u64>,
    fork_generation: Cell<u64>,
    pub(super) callers: Callers,
    pub(super) suspension: RefCell<Suspension>,
    /// The objects whose place it may be taking.
    pub(super) predecessors: RefCell<Vec<OwnerId>>,
    /// How many calls have been made on objects that may be taking its place.
    pub(super) calls_outlived: Cell<u64>,
}

impl Default for ZooKeeper {
    fn default() -> Self {
        Self {
            owner: Owner::new(),
            client: RefCell::default(),
            handle: RefCell::default(),
            callbacks: RefCell::default(),
            life: Cell::new(0),
            fork_generation: Cell::new(client::generation()),
            callers: Callers::default(),
            suspension: RefCell::default(),
            predecessors: RefCell::default(),
            calls_outlived: Cell::new(0),
        }
    }
}

impl Native for ZooKeeper {
    fn visit(&self, visit: &mut dyn FnMut(&Zval)) {
        // Unseen references only keep a cycle for a later collection.
        if let Ok(callbacks) = self.callbacks.try_borrow() {
            callbacks.visit(visit);
        }
    }

    fn describe(&self) -> Option<Zval> {
        let facts = Array::new(8).with("version", env!("CARGO_PKG_VERSION"));
        let Ok(handle) = self.handle() else { return Some(facts.with("state", "closed").done()) };
        let (session, state) = client::with_sessions(|| {
            let machine = handle.session.lock();
            (machine.statistics(), machine.state_of(&self.owner))
        });
        let state = format!("{state:?}").to_lowercase();
        Some(facts.with("state", state).with("chroot", &*handle.options.chroot.top()).with("session", session).done())
    }
}

impl Drop for ZooKeeper {
    fn drop(&mut self) {
        if !request().registry.is_winding_down() {
            self.disconnect(true);
        }
    }
}

impl Instance<ZooKeeper> {
    pub fn connect(&self, config: Config, timeout: Duration, watcher: Option<Callable>) -> Result<()> {
        self.close(true);
        self.owner.reopen(self.callers.current(&self.owner));
        self.owner.listen(watcher.is_some());
        let client = request().open_client(config, timeout, &self.owner)?;
        self.fork_generation.set(client::generation());
        self.handle.replace(Some(Rc::new(client.handle().clone())));
        self.client.replace(Some(client));
        request().registry.add(self.owner.id(), self);
        watcher.into_iter().for_each(|watcher| self.store_callback(self.owner.id().session_token(), watcher, None));
        Ok(())
    }

    /// The handle for a call on nodes.
    pub fn begin_call(&self) -> PhpResult<Program> {
        let caller = self.callers.current(&self.owner);
        let call = Program::begin(&*self.handle()?, caller);
        // The session of the call knows nothing of the expiry of one for earlier credentials.
        for earlier in self.earlier_handles() {
            wait::call(call.check_nodes_on(&earlier))?;
        }
        Ok(call)
    }

    pub fn close(&self, keep_session: bool) {
        self.disconnect(keep_session);
        self.update_pin();
        self.suspension.take();
        self.callbacks.take();
    }

    /// Keeps the object alive for as long as a recipe has something through it, so that a lock is
    /// not released by going out of scope.
    pub fn update_pin(&self) {
        self.owner.note_use();
        let registry = &request().registry;
        registry.pin(self.owner.id(), (!registry.is_winding_down() && self.is_engaged()).then_some(self));
    }
}

impl ZooKeeper {
    /// The request's open object that `owner` names.
    pub fn find(owner: OwnerId) -> Option<Instance<Self>> {
        request().registry.find(owner)
    }

    /// Whether a recipe has something through it.
    pub(super) fn is_engaged(&self) -> bool {
        let id = self.owner.id();
        let is_engaged =
            |handle: &Handle| handle.session.has_tasks_of(id) || handle.session.lock().ledger().has_recipe_nodes(id);
        self.client.borrow().iter().flat_map(Client::handles).any(is_engaged)
    }

    pub(super) fn has_nodes(&self) -> bool {
        let has_nodes = |handle: &Handle| handle.session.lock().ledger().nodes_of(self.owner.id()).next().is_some();
        self.client.borrow().iter().flat_map(Client::handles).any(has_nodes)
    }

    fn disconnect(&self, keep_session: bool) {
        if self.handle.take().is_some() {
            request().registry.remove(self.owner.id());
            self.leave_sessions(keep_session);
        }
    }

    /// Ends all that it has on its sessions.
    pub(super) fn leave_sessions(&self, keep_session: bool) {
        if let Some(client) = self.client.take() {
            self.life.set(self.life.get() + 1);
            client.close(keep_session).into_iter().for_each(wait::call);
        }
    }

    /// Names the stretch of the object's life in which its present nodes, locks and watches were made.
    pub fn life(&self) -> u64 {
        if self.fork_generation.replace(client::generation()) != client::generation() {
            self.life.set(self.life.get() + 1);
            let token = self.owner.id().session_token();
            let (watcher, _parents) = (self.callback(token), self.callbacks.take());
            self.owner.listen(watcher.is_some());
            watcher.into_iter().for_each(|watcher| self.store_callback(token, watcher, None));
            // Entering makes the sessions let go of what is the parent's.
            client::with_sessions(|| ());
        }
        self.life.get()
    }

    /// What calls are made on.
    pub fn handle(&self) -> Result<Rc<Handle>> {
        self.life();
        self.handle.borrow().clone().ok_or(Error::new(Code::NOT_OPEN))
    }

    /// The sessions that the object has moved from, and still has something on.
    pub fn earlier_handles(&self) -> Vec<Handle> {
        self.client.borrow().iter().flat_map(Client::earlier).cloned().collect()
    }

    pub fn state(&self) -> Result<State> {
        let handle = self.handle()?;
        let state_on = |handle: &Handle| {
            let mut machine = handle.session.lock();
            machine.wake();
            machine.state_of(&self.owner)
        };
        // A leader that polls its state counts on the session that has its node.
        let has_nodes = |handle: &&Handle| handle.session.lock().ledger().has_lock_nodes(self.owner.id());
        let state = client::with_sessions(|| {
            let earlier =
                self.earlier_handles().iter().filter(has_nodes).map(state_on).find(|it| *it != State::Connected);
            earlier.unwrap_or_else(|| state_on(&handle))
        });
        if state == State::Expired {
            self.owner.hear_of_expiry();
        }
        Ok(state)
    }

    pub fn add_credential(&self, credential: Credential, completion: Option<Callable>) -> Result<()> {
        self.handle()?;
        let verdict = completion.map(|completion| self.add_callback(completion));
        self.move_client(|client| client.add_credential(credential, verdict))
    }

    /// The handle of a session whose id the program may be shown.
    pub fn claim_session(&self) -> Result<Rc<Handle>> {
        self.handle()?;
        let has_rivals = self.client.borrow().is_some() && self.move_client(Client::claim_session)?;
        let handle = self.handle()?;
        // Until then its id is 0, as may be that of another thread's. PECL's extension shows that in an outage too.
        if has_rivals && handle.session.lock().identity().0 == SessionId(0) {
            let _ = wait::call(handle.connected());
        }
        self.owner.note_sign_of_expiry();
        Ok(handle)
    }

    /// Makes a change that can move the client to another session.
    fn move_client<T>(&self, change: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let mut client = self.client.borrow_mut();
        let client = client.as_mut().ok_or(Error::new(Code::NOT_OPEN))?;
        let result = change(client)?;
        self.handle.replace(Some(Rc::new(client.handle().clone())));
        Ok(result)
    }

    /// A node's stat as the program is to see it.
    pub fn shown_stat(&self, path: &Path, stat: Stat) -> Stat {
        self.client.borrow().as_ref().map_or(stat, |client| client.shown_stat(path, stat))
    }

    /// The program is deleting `path`.
    pub fn note_delete(&self, path: &Path) {
        self.client.borrow().iter().for_each(|client| client.give_up_elsewhere(path));
    }

    pub fn set_watcher(&self, watcher: Callable) -> Result<()> {
        let handle = self.handle()?;
        let token = self.owner.id().session_token();
        if self.callback(token).is_none() && !self.owner.is_replaced() {
            self.owner.listen(true);
            client::with_sessions(|| handle.session.lock().admit(&self.owner));
        }
        self.store_callback(token, watcher, None);
        Ok(())
    }

    pub fn callback(&self, token: Token) -> Option<Callable> {
        self.callbacks.borrow().get(token)
    }

    /// Keeps a callback until it is forgotten or the object is closed.
    pub fn add_callback(&self, callback: Callable) -> Token {
        let token = self.owner.new_token();
        self.store_callback(token, callback, None);
        token
    }

    pub fn store_callback(&self, token: Token, callback: Callable, subject: Option<Subject>) {
        let _replaced = self.callbacks.borrow_mut().insert(token, callback, subject);
    }

    pub fn forget_callback(&self, token: Token) {
        let _removed = self.callbacks.borrow_mut().remove(token);
    }
}
