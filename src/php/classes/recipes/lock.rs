//! `ZooKeeper\Lock`, `Semaphore` and `ReadWriteLock`.

use super::contenders::{Contender, Contenders};
use super::object::{Bound, RecipeObject, count, holder};
use crate::client::with_sessions;
use crate::php::classes::convert::{binaries, duration};
use crate::php::classes::handlers::class;
use crate::php::classes::stubs;
use crate::php::classes::zookeeper::Transaction;
use crate::php::engine::{Abort, Call, Callable, Instance, Native, Owned, PhpResult, Zval};
use crate::php::state::request;
use crate::php::wait;
use crate::proto::{Code, Error, Situation, tolerate};
use crate::recipes::{Holdings, Lock, LockKind, Verdict};
use crate::session::Handle;
use once_cell::unsync::OnceCell;
use std::rc::Rc;
use std::time::Duration;

type This = RecipeObject<Contenders>;

fn plan(lock: &This, kind: LockKind, name: Option<&[u8]>, zk: &Zval, path: &[u8]) -> PhpResult<()> {
    let holder = holder(name);
    lock.plan(zk, path, move |_, path| Contenders::new(Lock::new(path, kind, holder(), request().locks.holdings())))
}

/// How an attempt ended.
#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    Acquired,
    Taken,
    Unanswered,
}

fn attempt(call: &Call, this: &Bound<Contenders>, timeout: Option<Duration>) -> PhpResult<Attempt> {
    let own = this.recipe.own();
    let is_reentry = own.lock.is_acquired();
    let interrupted = if timeout.is_none() && !is_reentry { request().locks.waits_for(&this.path) } else { Vec::new() };
    let _waiting = request().locks.begin_wait(&this.path, &this.handle);
    let outcome = this.wait(timeout, async |_, handle, wait| {
        for other in &interrupted {
            Holdings::forbid_waiting_behind(handle, &this.path, other).await?;
        }
        Ok(match own.lock.acquire(handle, wait).await? {
            true => Attempt::Acquired,
            false if wait.was_unanswered() => Attempt::Unanswered,
            false => Attempt::Taken,
        })
    });
    let outcome = outcome.map_err(|abort| match abort {
        Abort::Failed(error) if error.code == Code::OPERATIONTIMEOUT => error.during(Situation::LockTimeout).into(),
        abort => abort,
    })?;
    if outcome == Attempt::Acquired && !is_reentry {
        let callbacks = call.this::<This>()?.callbacks.borrow().clone();
        callbacks.into_iter().for_each(|callback| listen(this, &own, callback));
    }
    Ok(outcome)
}

fn acquire(call: &Call, this: &Bound<Contenders>, timeout: Option<Duration>) -> PhpResult<()> {
    let what = match attempt(call, this, timeout)? {
        Attempt::Acquired => return Ok(()),
        Attempt::Taken => "the lock did not become free",
        Attempt::Unanswered => "no server answered",
    };
    let cause = format!("{what} within {:?}", timeout.unwrap_or_default());
    Err(this.handle.error(Code::OPERATIONTIMEOUT, &this.path).because(cause).during(Situation::LockTimeout).into())
}

/// The client has the callback only for as long as the hold lasts, so a lock per job leaves none behind.
fn listen(this: &Bound<Contenders>, holder: &Contender, callback: Callable) {
    let token = this.zk.add_callback(callback);
    holder.listeners.borrow_mut().push(token);
    with_sessions(|| holder.lock.listen(token));
}

fn on_lost(call: &Call, callback: Callable) -> PhpResult<()> {
    let this = This::bind(call)?;
    call.this::<This>()?.callbacks.borrow_mut().push(callback.clone());
    this.recipe.holders().iter().for_each(|holder| listen(&this, holder, callback.clone()));
    Ok(())
}

fn leave(this: &Bound<Contenders>, holder: &Rc<Contender>) -> (Verdict, Result<(), Error>) {
    let (verdict, result) = wait::call(holder.lock.release_with_verdict());
    this.zk.update_pin();
    if !holder.lock.is_acquired() {
        holder.has_finished.set(this.recipe.tried().is_some_and(|own| Rc::ptr_eq(&own, holder)));
        // After a loss, each callback goes when it has been called.
        let unneeded = holder.listeners.take().into_iter().filter(|_| verdict != Verdict::Lost);
        unneeded.for_each(|token| this.zk.forget_callback(token));
    }
    (verdict, result)
}

fn release(call: &Call) -> PhpResult<()> {
    Ok(visible(call)?.map_or(Ok(()), |(this, holder)| leave(&this, &holder).1)?)
}

/// `$this`, and the holder that the running flow sees.
fn visible(call: &Call) -> PhpResult<Option<(Bound<Contenders>, Rc<Contender>)>> {
    Ok(This::existing(call)?.and_then(|this| this.recipe.visible().map(|holder| (this, holder))))
}

fn holder_is(call: &Call, question: fn(&Lock) -> bool) -> PhpResult<bool> {
    Ok(visible(call)?.is_some_and(|(_, holder)| with_sessions(|| question(&holder.lock))))
}

/// For what only an acquired lock has.
fn of_hold<T>(this: &Bound<Contenders>, ask: fn(&Lock, &Handle) -> Result<T, Error>) -> PhpResult<T> {
    let holder = this.recipe.visible();
    Ok(ask(holder.as_ref().map_or(&this.recipe.blank, |holder| &holder.lock), &this.handle)?)
}

fn await_held(call: &Call, timeout: Option<f64>) -> PhpResult<bool> {
    let timeout = duration(timeout)?;
    let Some((this, holder)) = visible(call)? else { return Ok(false) };
    this.wait(timeout, async |_, _, wait| holder.lock.await_held(wait).await)
}

fn run(call: &Call, work: Callable, timeout: Option<f64>) -> PhpResult<Owned> {
    let (timeout, this) = (duration(timeout)?, This::bind(call)?);
    acquire(call, &this, timeout)?;
    let began = this.recipe.tried().and_then(|own| own.lock.czxid());
    let result = work.call(&[&call.this::<This>()?]);
    // After a fatal error, the end of the request releases it.
    if matches!(result, Err(Abort::Bailout)) {
        return result;
    }
    // The work may have closed the client, or forked.
    let own = This::existing(call)?.and_then(|now| now.recipe.tried().map(|own| (now, own)));
    let own = own.filter(|(_, own)| own.lock.is_acquired());
    // It may also have released the lock, and acquired it again.
    let is_same_hold = own.as_ref().is_some_and(|(_, own)| own.lock.czxid() == began);
    let (verdict, released) = own.map_or((Verdict::Unproven, Ok(())), |(now, own)| leave(&now, &own));
    let value = result?;
    if verdict != Verdict::Held || !is_same_hold {
        let cause = "it was not held any more when the work ended, so another process may have had it meanwhile";
        return Err(this.recipe.blank.lost(&this.handle, cause).into());
    }
    // If the server cannot be told now, it is told after the outage, and the work's outcome matters more.
    tolerate(released, &[Code::CONNECTIONLOSS])?;
    Ok(value)
}

/// The read lock and the write lock.
#[derive(Default)]
struct Pair(OnceCell<[Instance<This>; 2]>);

impl Native for Pair {
    fn visit(&self, visit: &mut dyn FnMut(&Zval)) {
        self.0.get().into_iter().flatten().for_each(|lock| visit(lock.value()));
    }
}

fn construct_pair(call: &Call, name: Option<&[u8]>, zk: &Zval, path: &[u8]) -> PhpResult<()> {
    let side = |kind| {
        Instance::<This>::new(&stubs::Lock::CLASS).and_then(|lock| plan(&lock, kind, name, zk, path).map(|()| lock))
    };
    let locks = [side(LockKind::Read)?, side(LockKind::Write)?];
    call.this::<Pair>()?.0.get_or_init(|| locks);
    Ok(())
}

fn side(call: &Call, index: usize) -> PhpResult<Instance<This>> {
    let unbuilt = Error::new(Code::INVALIDSTATE).because("the constructor was not called");
    Ok(call.this::<Pair>()?.0.get().ok_or(unbuilt)?[index].clone())
}

pub fn register() {
    class!(Lock {
        #[deferred]
        __construct: |call, zk, path, name| plan(&*call.this()?, LockKind::Exclusive, name()?, zk()?, path()?),
        #[deferred]
        acquire: |call, timeout| acquire(call, &This::bind(call)?, duration(timeout()?)?),
        tryAcquire: |call, timeout| {
            let timeout = duration(Some(timeout))?;
            Ok(attempt(call, &This::bind(call)?, timeout)? == Attempt::Acquired)
        },
        release: release,
        isHeld: |call| holder_is(call, Lock::is_held),
        isLost: |call| holder_is(call, Lock::is_lost),
        awaitHeld: await_held,
        onLost: on_lost,
        fencingToken: |call| Ok(of_hold(&This::bind(call)?, Lock::fencing_token)?.0),
        run: run,
        transaction: |call| {
            let this = This::bind(call)?;
            Transaction::begin(this.zk.clone(), Some(of_hold(&this, Lock::node)?))
        },
        contenders: |call| This::bind(call)?.run(async |all, handle| all.blank.contenders(handle).await).map(binaries),
    })
    .holding::<This>();

    class!(Semaphore {
        #[deferred]
        __construct: |call, zk, path, leases, name| {
            let kind = LockKind::Semaphore(count(leases()?, "leases")?);
            plan(&*call.this()?, kind, name()?, zk()?, path()?)
        },
    })
    .holding::<This>();

    class!(ReadWriteLock {
        #[deferred]
        __construct: |call, zk, path, name| construct_pair(call, name()?, zk()?, path()?),
        readLock: |call| side(call, 0),
        writeLock: |call| side(call, 1),
    })
    .holding::<Pair>();
}
