//! What a `ZooKeeper` object holds: its client and its callbacks.

use super::roster;
use crate::client::{self, Client, Config};
use crate::php::callbacks::{Callbacks, Subject};
use crate::php::delivery;
use crate::php::engine::{Array, Callable, Instance, Native, Zval};
use crate::proto::{Code, Credential, Error, Path, Result};
use crate::session::{Handle, Owner, State, Token};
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
    /// The path of the last call if that was a `get`: in the program's main flow, and in what interrupts it.
    last_get: [Cell<Option<Path>>; 2],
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
            last_get: Default::default(),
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
        let session = client::with_sessions(|| handle.session.lock().statistics());
        let state = format!("{:?}", session.state).to_lowercase();
        Some(facts.with("state", state).with("chroot", &*handle.terms.chroot.top()).with("session", session).done())
    }
}

impl Drop for ZooKeeper {
    fn drop(&mut self) {
        if !roster::is_winding_down() {
            self.disconnect(true);
        }
    }
}

impl Instance<ZooKeeper> {
    pub fn connect(&self, config: Config, timeout: Duration, watcher: Option<Callable>) -> Result<()> {
        self.close(true);
        self.owner.acknowledge_losses();
        self.owner.listen(watcher.is_some());
        let client = roster::open_client(config, timeout, &self.owner)?;
        self.fork_generation.set(client::generation());
        self.handle.replace(Some(Rc::new(client.handle().clone())));
        self.client.replace(Some(client));
        roster::enrol(self.owner.id(), self);
        watcher.into_iter().for_each(|watcher| self.store_callback(self.owner.id().session_token(), watcher, None));
        Ok(())
    }

    pub fn close(&self, keep_session: bool) {
        self.disconnect(keep_session);
        self.update_pin();
        self.callbacks.take();
    }

    /// Keeps the object alive for as long as a recipe has something through it, so that a lock is
    /// not released by going out of scope.
    pub fn update_pin(&self) {
        let id = self.owner.id();
        let is_engaged =
            |handle: &Handle| handle.session.has_tasks_of(id) || handle.session.lock().has_recipe_nodes(id);
        let engaged =
            !roster::is_winding_down() && self.client.borrow().iter().flat_map(Client::handles).any(is_engaged);
        roster::pin(id, engaged.then_some(self));
    }
}

impl ZooKeeper {
    fn disconnect(&self, keep_session: bool) {
        self.handle.take();
        if let Some(client) = self.client.take() {
            roster::strike(self.owner.id());
            self.life.set(self.life.get() + 1);
            client.close(keep_session);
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

    /// The handles for earlier credentials, on which the object still has something.
    pub fn earlier_handles(&self) -> Vec<Handle> {
        self.client.borrow().iter().flat_map(Client::earlier).cloned().collect()
    }

    /// The handle for a call that reads or writes nodes, which comes between a `get` and a later create.
    pub fn begin_call(&self) -> Result<Rc<Handle>> {
        self.take_last_get();
        self.handle()
    }

    pub fn note_get(&self, path: &Path) {
        self.last_get[usize::from(delivery::is_aside())].set(Some(path.clone()));
    }

    pub fn take_last_get(&self) -> Option<Path> {
        self.last_get[usize::from(delivery::is_aside())].take()
    }

    pub fn state(&self) -> Result<State> {
        let handle = self.handle()?;
        Ok(client::with_sessions(|| {
            let mut machine = handle.session.lock();
            machine.wake();
            machine.state()
        }))
    }

    pub fn add_credential(&self, credential: Credential, completion: Option<Callable>) -> Result<()> {
        self.handle()?;
        let verdict = completion.map(|completion| self.add_callback(completion));
        let mut client = self.client.borrow_mut();
        let client = client.as_mut().ok_or(Error::new(Code::NOT_OPEN))?;
        client.add_credential(credential, verdict)?;
        self.handle.replace(Some(Rc::new(client.handle().clone())));
        Ok(())
    }

    /// The program is deleting `path`.
    pub fn note_delete(&self, path: &Path) {
        self.client.borrow().iter().for_each(|client| client.give_up_elsewhere(path));
    }

    pub fn set_watcher(&self, watcher: Callable) -> Result<()> {
        let handle = self.handle()?;
        let token = self.owner.id().session_token();
        if self.callback(token).is_none() {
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
