//! `ZooKeeper\Lock`, `Semaphore` and `ReadWriteLock`.

use super::holdings;
use super::shell::{Bound, Shell, count, holder};
use crate::client::with_sessions;
use crate::php::convert::{self, binaries, timeout};
use crate::php::engine::{Abort, Call, Class, ClassId, Instance, Native, PhpResult, Zval, method};
use crate::php::zookeeper::Transaction;
use crate::proto::{Code, Error, Situation};
use crate::recipes::{Lock, LockKind};
use once_cell::unsync::OnceCell;
use std::time::Duration;

static LOCK: ClassId = ClassId::new();

type This = Shell<Lock>;

fn plan(lock: &This, call: &Call, kind: LockKind, holder_position: u32) -> PhpResult<()> {
    let holder = holder(call, holder_position)?;
    lock.plan(call, move |_, path| Lock::new(path, kind, holder(), holdings()))
}

fn try_acquire(lock: &Bound<Lock>, timeout: Option<Duration>) -> PhpResult<bool> {
    lock.wait(timeout, async |lock, handle, wait| lock.acquire(handle, wait).await)
}

fn acquire(lock: &Bound<Lock>, timeout: Option<Duration>) -> PhpResult<()> {
    if try_acquire(lock, timeout)? {
        return Ok(());
    }
    let cause = format!("the lock did not become free within {:?}", timeout.unwrap_or_default());
    Err(lock.handle.error(Code::OPERATIONTIMEOUT, &lock.path).because(cause).during(Situation::LockTimeout).into())
}

fn release(call: &Call) -> PhpResult<()> {
    This::existing(call)?.map_or(Ok(()), |lock| lock.run(async |lock, _| lock.release().await))
}

fn is_held(call: &Call) -> PhpResult<bool> {
    Ok(This::existing(call)?.is_some_and(|lock| with_sessions(|| lock.recipe.is_held())))
}

fn run(call: &Call) -> PhpResult<Zval> {
    let (work, timeout, lock) = (call.callable(0)?, timeout(call, 1)?, This::bind(call)?);
    acquire(&lock, timeout)?;
    let result = work.call(&[&call.this::<This>()?]);
    // After a fatal error, the end of the request releases it.
    if matches!(result, Err(Abort::Bailout)) {
        return result;
    }
    let held = is_held(call);
    // If the server cannot be told now, it is told after the outage, and the work's outcome matters more.
    let _ = release(call);
    let value = result?;
    let cause = "it was not held any more when the work ended, so another process may have had it meanwhile";
    if held? { Ok(value) } else { Err(lock.recipe.lost(&lock.handle, cause).into()) }
}

/// The read lock and the write lock.
#[derive(Default)]
struct Pair(OnceCell<[Instance<This>; 2]>);

impl Native for Pair {
    fn visit(&self, visit: &mut dyn FnMut(&Zval)) {
        self.0.get().into_iter().flatten().for_each(|lock| visit(lock.value()));
    }
}

fn construct_pair(call: &Call) -> PhpResult<()> {
    let side = |kind| Instance::<This>::new(&LOCK).and_then(|lock| plan(&lock, call, kind, 2).map(|()| lock));
    let locks = [side(LockKind::Read)?, side(LockKind::Write)?];
    call.this::<Pair>()?.0.get_or_init(|| locks);
    Ok(())
}

fn side(call: &Call, index: usize) -> PhpResult<Instance<This>> {
    let unbuilt = Error::new(Code::INVALIDSTATE).because("the constructor was not called");
    Ok(call.this::<Pair>()?.0.get().ok_or(unbuilt)?[index].clone())
}

pub fn register() {
    let methods = [
        method!("__construct(ZooKeeper $zk, string $path, ?string $holder = null)", |call| plan(
            &*call.this()?,
            call,
            LockKind::Exclusive,
            2
        )),
        method!("acquire(?float $timeout = null): void", |call| acquire(&This::bind(call)?, timeout(call, 0)?)),
        method!("tryAcquire(float $timeout = 0): bool", |call| try_acquire(
            &This::bind(call)?,
            convert::duration(call.float(0)?.or(Some(0.0)))?
        )),
        method!("release(): void", release),
        method!("isHeld(): bool", is_held),
        method!("fencingToken(): int", |call| This::bind(call)
            .and_then(|lock| Ok(lock.recipe.fencing_token(&lock.handle)?.0))),
        method!("run(callable $fn, ?float $timeout = null): mixed", run),
        method!("transaction(): ZooKeeper\\Transaction", |call| {
            let lock = This::bind(call)?;
            Transaction::begin(lock.zk.clone(), Some(lock.recipe.node(&lock.handle)?))
        }),
        method!("contenders(): array", |call| This::bind(call)?
            .run(async |lock, handle| lock.contenders(handle).await)
            .map(binaries)),
    ];
    Class::register(&LOCK, "ZooKeeper\\Lock", None, &methods, false).holding::<This>();

    let methods = [method!("__construct(ZooKeeper $zk, string $path, int $leases, ?string $holder = null)", |call| {
        plan(&*call.this()?, call, LockKind::Semaphore(count(call, 2, "leases")?), 3)
    })];
    Class::register(&ClassId::new(), "ZooKeeper\\Semaphore", Some(&LOCK), &methods, false).holding::<This>().sealed();

    let methods = [
        method!("__construct(ZooKeeper $zk, string $path, ?string $holder = null)", construct_pair),
        method!("readLock(): ZooKeeper\\Lock", |call| side(call, 0)),
        method!("writeLock(): ZooKeeper\\Lock", |call| side(call, 1)),
    ];
    Class::register(&ClassId::new(), "ZooKeeper\\ReadWriteLock", None, &methods, false).holding::<Pair>().sealed();
}
