//! `ZooKeeper\Barrier` and `DoubleBarrier`.

use super::object::{RecipeObject, count};
use crate::php::classes::convert::timeout;
use crate::php::engine::{Call, PhpResult, method};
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

fn enter(call: &Call) -> PhpResult<bool> {
    let (timeout, this) = (timeout(call, 0)?, Double::bind(call)?);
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

fn leave(call: &Call) -> PhpResult<bool> {
    let this = Double::bind(call)?;
    this.wait(timeout(call, 0)?, async |it, handle, wait| {
        handle.within(wait, it.barrier.leave(wait)).await.map_err(|error| blame(handle, &this.path, error))
    })
}

pub fn register() {
    let methods = [
        method!("__construct(ZooKeeper $zk, string $path)", |call| Single::construct(call, |_, path| Barrier(path))),
        method!("raise(): void", |call| Single::bind(call)?.run(async |barrier, handle| barrier.raise(handle).await)),
        method!("lower(): void", |call| Single::bind(call)?.run(async |barrier, handle| barrier.lower(handle).await)),
        method!("wait(?float $timeout = null): bool", |call| {
            Single::bind(call)?.wait(timeout(call, 0)?, async |barrier, handle, wait| barrier.wait(handle, wait).await)
        }),
    ];
    Single::register("Barrier", &methods);

    let methods = [
        method!("__construct(ZooKeeper $zk, string $path, int $members)", |call| {
            let members = count(call, 2, "members")?;
            Double::construct(call, move |_, path| Member {
                barrier: DoubleBarrier::new(path, members),
                is_entering: false.into(),
            })
        }),
        method!("enter(?float $timeout = null): bool", enter),
        method!("leave(?float $timeout = null): bool", leave),
    ];
    Double::register("DoubleBarrier", &methods);
}
