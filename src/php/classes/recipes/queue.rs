//! `ZooKeeper\Queue`.

use super::object::RecipeObject;
use crate::client::{block_on, generation};
use crate::php::classes::convert::timeout;
use crate::php::engine::{Binary, Call, PhpResult, method};
use crate::recipes::Queue;

type This = RecipeObject<Queue>;

fn consume(call: &Call) -> PhpResult<bool> {
    let (work, timeout, this) = (call.callable(0)?, timeout(call, 1)?, This::bind(call)?);
    let Some(claim) = this.wait(timeout, async |queue, handle, wait| queue.claim(handle, wait).await)? else {
        return Ok(false);
    };
    let forks = generation();
    let result = work.call(&[&Binary(&claim.data)]);
    match result {
        // A child that was forked by the work, and returns from it, leaves the item to its parent.
        Ok(_) if forks != generation() => Ok(true),
        Ok(_) => this.run(async |queue, handle| queue.finish(handle, claim).await).map(|()| true),
        Err(abort) => {
            block_on(this.recipe.give_back(&this.handle, claim));
            Err(abort)
        }
    }
}

pub fn register() {
    let methods = [
        method!("__construct(ZooKeeper $zk, string $path)", |call| This::construct(call, |_, path| Queue::new(path))),
        method!("put(string $item): void", |call| {
            let item = call.string(0)?;
            This::bind(call)?.run(async |queue, handle| queue.put(handle, item).await)
        }),
        method!("consume(callable $fn, ?float $timeout = null): bool", consume),
    ];
    This::register("Queue", &methods);
}
