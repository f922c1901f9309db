//! `ZooKeeper\Transaction`.

use super::object::ZooKeeper;
use super::writes;
use crate::php::classes::handlers::class;
use crate::php::classes::stubs::Transaction::CLASS;
use crate::php::engine::{Call, Instance, Native, PhpResult, ToPhp, Zval, list, protect};
use crate::php::wait;
use crate::proto::{Code, Error, Path, Situation};
use crate::recipes::Lock;
use crate::session::{Change, RetryPolicy, Step, Written};
use once_cell::unsync::OnceCell;
use std::cell::RefCell;

struct Origin {
    zk: Instance<ZooKeeper>,
    /// A lock's node, without which nothing is written, and the object's life in which it was had.
    guard: Option<(Path, u64)>,
}

#[derive(Default)]
pub struct Transaction {
    origin: OnceCell<Origin>,
    steps: RefCell<Vec<Step<'static>>>,
}

impl Native for Transaction {
    fn visit(&self, visit: &mut dyn FnMut(&Zval)) {
        self.origin.get().into_iter().for_each(|origin| visit(origin.zk.value()));
    }
}

impl Transaction {
    pub fn begin(zk: Instance<ZooKeeper>, guard: Option<Path>) -> PhpResult<Instance<Self>> {
        zk.handle()?;
        let transaction = Instance::<Self>::new(&CLASS)?;
        transaction.origin.get_or_init(|| Origin { guard: guard.map(|node| (node, zk.life())), zk });
        Ok(transaction)
    }

    fn origin(&self) -> Result<&Origin, Error> {
        let cause = "get a transaction from ZooKeeper::transaction() or Lock::transaction()";
        self.origin.get().ok_or_else(|| Error::new(Code::INVALIDSTATE).because(cause))
    }
}

fn add<'a>(call: &Call, step: impl FnOnce(&ZooKeeper) -> PhpResult<Step<'a>>) -> PhpResult<Instance<Transaction>> {
    let this = call.this::<Transaction>()?;
    let step = step(&this.origin()?.zk)?.into_owned();
    this.steps.borrow_mut().push(step);
    Ok(this)
}

/// A failed transaction keeps its steps, so it can be committed again. One that succeeds is empty.
fn commit(call: &Call) -> PhpResult<Zval> {
    let this = call.this::<Transaction>()?;
    let Origin { zk, guard } = this.origin()?;
    // Taken out, since beginning a call can run destructors.
    let mut steps = this.steps.take();
    let result = commit_steps(zk, guard.as_ref(), &steps);
    if result.is_err() {
        steps.append(&mut this.steps.borrow_mut());
        this.steps.replace(steps);
    }
    let results = result?;
    protect(|| list(results.iter().map(|path| path.as_ref().map_or_else(|| true.to_php(), String::to_php))))
}

/// Gives the path of each node that is created.
fn commit_steps(
    zk: &Instance<ZooKeeper>,
    guard: Option<&(Path, u64)>,
    steps: &[Step],
) -> PhpResult<Vec<Option<String>>> {
    let handle = writes::begin_write(zk, steps)?;
    let written = match guard {
        Some((node, life)) if *life == zk.life() => wait::call(Lock::commit(&handle, node, steps, RetryPolicy::Once)),
        Some(_) => {
            let cause = "the lock ended with a close or belongs to the parent process, so nothing was written";
            Err(Error::new(Code::SESSIONEXPIRED).because(cause).during(Situation::LockLost).into())
        }
        None if steps.is_empty() => Ok(Vec::new()),
        None => wait::call(handle.commit(steps, RetryPolicy::Once)),
    };
    let result = |(step, written): (&Step, &mut Written)| {
        matches!(step.change, Change::Create { .. }).then(|| writes::adopt(&handle, written))
    };
    Ok(steps.iter().zip(&mut written.map_err(Error::from)?).map(result).collect())
}

pub fn register() {
    class!(Transaction {
        #[deferred]
        create: |call, path, data, acl, flags| {
            add(call, |zk| writes::create_step(zk, path()?, data()?, acl()?, flags()?, None))
        },
        #[deferred]
        set: |call, path, data, version| add(call, |zk| writes::set_step(zk, path()?, data()?, version()?)),
        #[deferred]
        delete: |call, path, version| {
            add(call, |zk| writes::versioned_step(zk, path()?, version()?, |version| Change::Delete { version }))
        },
        #[deferred]
        check: |call, path, version| {
            add(call, |zk| writes::versioned_step(zk, path()?, version()?, |version| Change::Check { version }))
        },
        commit: commit,
    })
    .holding::<Transaction>();
}
