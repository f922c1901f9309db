//! What every recipe's object has: its `ZooKeeper`, its path, and the recipe itself.

use crate::php::classes::zookeeper::ZooKeeper;
use crate::php::engine::{Abort, Call, Callable, Instance, Native, PhpResult, Zval};
use crate::php::wait;
use crate::proto::{Chroot, Code, Error, Path, Result};
use crate::session::{Handle, Wait};
use once_cell::unsync::OnceCell;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

type Maker<R> = Box<dyn Fn(&Handle, Path) -> R>;

struct Plan<R> {
    zk: Instance<ZooKeeper>,
    path: Vec<u8>,
    make: Maker<R>,
}

struct Made<R> {
    life: u64,
    path: Path,
    recipe: Rc<R>,
}

/// After a close or a fork the recipe is made afresh, so it holds nothing of what went before.
pub struct RecipeObject<R> {
    plan: OnceCell<Plan<R>>,
    made: RefCell<Option<Made<R>>>,
    /// Callbacks that end with this object, or when the recipe is made afresh.
    pub callbacks: RefCell<Vec<Callable>>,
}

impl<R> Default for RecipeObject<R> {
    fn default() -> Self {
        Self { plan: OnceCell::new(), made: RefCell::new(None), callbacks: RefCell::default() }
    }
}

impl<R: 'static> Native for RecipeObject<R> {
    fn visit(&self, visit: &mut dyn FnMut(&Zval)) {
        self.plan.get().into_iter().for_each(|plan| visit(plan.zk.value()));
        if let Ok(callbacks) = self.callbacks.try_borrow() {
            callbacks.iter().for_each(|callback| callback.visit(visit));
        }
    }
}

/// A recipe, ready for a call.
pub struct Bound<R> {
    pub zk: Instance<ZooKeeper>,
    pub handle: Rc<Handle>,
    pub path: Path,
    pub recipe: Rc<R>,
}

impl<R: 'static> RecipeObject<R> {
    /// A constructor whose first two arguments are `ZooKeeper $zk, string $path`.
    pub fn construct(
        call: &Call,
        zk: &Zval,
        path: &[u8],
        make: impl Fn(&Handle, Path) -> R + 'static,
    ) -> PhpResult<()> {
        call.this::<Self>()?.plan(zk, path, make)
    }

    /// The same, for another object than `$this`.
    pub fn plan(&self, zk: &Zval, path: &[u8], make: impl Fn(&Handle, Path) -> R + 'static) -> PhpResult<()> {
        let zk = Instance::of(zk).ok_or(Abort::Thrown)?;
        Chroot::default().resolve(path)?;
        let planned = self.plan.set(Plan { zk, path: path.to_vec(), make: Box::new(make) });
        Ok(planned.map_err(|_| Error::new(Code::INVALIDSTATE).because("the constructor has been called already"))?)
    }

    /// `$this`'s recipe, made if need be. It fails if the `ZooKeeper` is closed.
    pub fn bind(call: &Call) -> PhpResult<Bound<R>> {
        let this = call.this::<Self>()?;
        let Plan { zk, path, make } = this.planned()?;
        let (handle, life) = (zk.handle()?, zk.life());
        // Dropped last, since a destructor can use this object.
        let _outdated;
        let mut made = this.made.borrow_mut();
        let Made { path, recipe, .. } = match &mut *made {
            Some(made) if made.life == life => made,
            stale => {
                let path = handle.resolve(path)?;
                _outdated = this.callbacks.take();
                stale.insert(Made { life, recipe: Rc::new(make(&handle, path.clone())), path })
            }
        };
        Ok(Bound { zk: zk.clone(), handle, path: path.clone(), recipe: recipe.clone() })
    }

    /// The same for a call that has nothing to do unless the recipe has been used in this life.
    pub fn existing(call: &Call) -> PhpResult<Option<Bound<R>>> {
        let this = call.this::<Self>()?;
        let life = this.planned()?.zk.life();
        let is_current = this.made.borrow().as_ref().is_some_and(|made| made.life == life);
        is_current.then(|| Self::bind(call)).transpose()
    }

    /// Has the next call make the recipe afresh.
    pub fn reset(&self) {
        self.made.take();
    }

    fn planned(&self) -> Result<&Plan<R>> {
        self.plan.get().ok_or_else(|| Error::new(Code::INVALIDSTATE).because("the parent's constructor was not called"))
    }
}

impl<R> Bound<R> {
    /// Makes a call that waits only for the server.
    pub fn run<T>(&self, call: impl AsyncFnOnce(&R, &Handle) -> Result<T>) -> PhpResult<T> {
        let result = wait::call(call(&self.recipe, &self.handle));
        self.zk.update_pin();
        Ok(result?)
    }

    /// Makes a call that may wait for other processes.
    pub fn wait<T>(
        &self,
        timeout: Option<Duration>,
        call: impl AsyncFnOnce(&R, &Handle, &Wait) -> Result<T>,
    ) -> PhpResult<T> {
        let life = self.zk.life();
        let is_void = || self.zk.life() != life;
        let result = wait::recipe(&self.handle, &self.path, timeout, is_void, async |wait| {
            call(&self.recipe, &self.handle, wait).await
        });
        self.zk.update_pin();
        result
    }
}

/// A count of at least one, such as `int $leases`.
pub fn count(count: i64, name: &str) -> PhpResult<usize> {
    let refuse = || Error::bad_argument(format!("${name} is {count}, and must be at least 1"));
    Ok(usize::try_from(count).ok().filter(|count| *count > 0).ok_or_else(refuse)?)
}

/// A `?string $holder`. The default is worked out on each use, since a forked child has another pid.
pub fn holder(given: Option<&[u8]>) -> impl Fn() -> Vec<u8> + Clone + use<> {
    let given = given.map(<[u8]>::to_vec);
    move || given.clone().unwrap_or_else(crate::recipes::default_holder)
}
