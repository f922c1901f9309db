//! `ZooKeeper\Barrier` and `DoubleBarrier`.

use super::shell::{Shell, count};
use crate::php::convert::timeout;
use crate::php::engine::method;
use crate::recipes::{Barrier, DoubleBarrier};

type Single = Shell<Barrier>;
type Double = Shell<DoubleBarrier>;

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
            Double::construct(call, move |_, path| DoubleBarrier::new(path, members))
        }),
        method!("enter(?float $timeout = null): bool", |call| {
            Double::bind(call)?.wait(timeout(call, 0)?, async |barrier, handle, wait| {
                handle.within(wait, barrier.enter(handle, wait)).await
            })
        }),
        method!("leave(?float $timeout = null): bool", |call| {
            Double::bind(call)?
                .wait(timeout(call, 0)?, async |barrier, handle, wait| handle.within(wait, barrier.leave(wait)).await)
        }),
    ];
    Double::register("DoubleBarrier", &methods);
}
