//! `ZooKeeper\Queue`.

use super::object::RecipeObject;
use crate::client::generation;
use crate::php::classes::convert::duration;
use crate::php::classes::handlers::class;
use crate::php::engine::{Binary, Call, Callable, PhpResult};
use crate::php::wait;
use crate::recipes::Queue;

type This = RecipeObject<Queue>;

fn consume(call: &Call, work: Callable, timeout: Option<f64>) -> PhpResult<bool> {
    let (timeout, this) = (duration(timeout)?, This::bind(call)?);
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
            wait::call(this.recipe.give_back(&this.handle, claim));
            Err(abort)
        }
    }
}

pub fn register() {
    class!(Queue {
        __construct: |call, zk, path| This::construct(call, zk, path, |_, path| Queue::new(path)),
        put: |call, item| This::bind(call)?.run(async |queue, handle| queue.put(handle, item).await),
        consume: consume,
    })
    .holding::<This>();
}
