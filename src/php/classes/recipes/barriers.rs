//! `ZooKeeper\Barrier` and `DoubleBarrier`.

use super::object::{RecipeObject, count};
use crate::php::classes::convert::duration;
use crate::php::classes::handlers::class;
use crate::php::engine::{Call, Deferred, PhpResult};
use crate::proto::Code;
use crate::recipes::{Barrier, DoubleBarrier, blame};
use std::cell::Cell;

type Single = RecipeObject<Barrier>;
type Double = RecipeObject<Member>;

/// An object is one member, whichever fiber or callback uses it.
struct Member {
    barrier: DoubleBarrier,
    is_entering: Cell<bool>,
}

fn enter(call: &Call, timeout: Option<f64>) -> PhpResult<bool> {
    let (timeout, this) = (duration(timeout)?, Double::bind(call)?);
    // A callback that interrupts the wait would be counted as a further member.
    if this.recipe.is_entering.replace(true) {
        return Err(this
            .handle
            .error(Code::INVALIDSTATE, &this.path)
            .because("this object is already entering")
            .into());
    }
    let result = this.wait(timeout, async |it, handle, wait| {
        handle.within(wait, it.barrier.enter(handle, wait)).await.map_err(|error| blame(handle, &this.path, error))
    });
    this.recipe.is_entering.set(false);
    result
}

fn leave(call: &Call, timeout: Deferred<Option<f64>>) -> PhpResult<bool> {
    let this = Double::bind(call)?;
    this.wait(duration(timeout()?)?, async |it, handle, wait| {
        handle.within(wait, it.barrier.leave(wait)).await.map_err(|error| blame(handle, &this.path, error))
    })
}

pub fn register() {
    class!(Barrier {
        __construct: |call, zk, path| Single::construct(call, zk, path, |_, path| Barrier(path)),
        raise: |call| Single::bind(call)?.run(async |barrier, handle| barrier.raise(handle).await),
        lower: |call| Single::bind(call)?.run(async |barrier, handle| barrier.lower(handle).await),
        #[deferred]
        wait: |call, timeout| {
            Single::bind(call)?
                .wait(duration(timeout()?)?, async |barrier, handle, wait| barrier.wait(handle, wait).await)
        },
    })
    .holding::<Single>();

    class!(DoubleBarrier {
        #[deferred]
        __construct: |call, zk, path, members| {
            let members = count(members()?, "members")?;
            Double::construct(call, zk()?, path()?, move |_, path| Member {
                barrier: DoubleBarrier::new(path, members),
                is_entering: false.into(),
            })
        },
        enter: enter,
        #[deferred]
        leave: leave,
    })
    .holding::<Double>();
}
