//! `ZooKeeper\Counter`.

use super::object::RecipeObject;
use crate::php::classes::handlers::class;
use crate::recipes::Counter;

type This = RecipeObject<Counter>;

pub fn register() {
    class!(Counter {
        __construct: |call, zk, path| This::construct(call, zk, path, |_, path| Counter(path)),
        get: |call| This::bind(call)?.run(async |counter, handle| counter.get(handle).await),
        add: |call, amount| This::bind(call)?.run(async |counter, handle| counter.add(handle, amount).await),
    })
    .holding::<This>();
}
