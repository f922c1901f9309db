//! `ZooKeeper\Counter`.

use super::object::RecipeObject;
use crate::php::engine::method;
use crate::recipes::Counter;

type This = RecipeObject<Counter>;

pub fn register() {
    let methods = [
        method!("__construct(ZooKeeper $zk, string $path)", |call| This::construct(call, |_, path| Counter(path))),
        method!("get(): int", |call| This::bind(call)?.run(async |counter, handle| counter.get(handle).await)),
        method!("add(int $n = 1): int", |call| {
            let amount = call.int(0)?.unwrap_or(1);
            This::bind(call)?.run(async |counter, handle| counter.add(handle, amount).await)
        }),
    ];
    This::register("Counter", &methods);
}
