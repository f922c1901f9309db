//! `ZooKeeper\Cache`.

use super::object::{Bound, RecipeObject};
use crate::client::{block_on, with_sessions};
use crate::php::engine::{Binary, Call, PhpResult, ToPhp, Zval, list, method};
use crate::recipes::{Cache, Query, View};

type This = RecipeObject<Cache>;

impl ToPhp for View {
    fn to_php(&self) -> Zval {
        match self {
            Self::Exists(exists) => exists.to_php(),
            Self::Data(data) => data.as_ref().map(Binary).to_php(),
            Self::Children(names) => list(names.iter().map(|name| &**name)),
        }
    }
}

/// After `addAuth()` the object is on another session, which has its own mirror.
fn bind(call: &Call) -> PhpResult<Bound<Cache>> {
    let this = This::bind(call)?;
    if this.recipe.is_on(&this.handle.session) {
        return Ok(this);
    }
    call.this::<This>()?.reset();
    This::bind(call)
}

fn read(call: &Call, query: Query) -> PhpResult<View> {
    let (path, this) = (call.string(0)?, bind(call)?);
    let path = this.handle.resolve(path)?;
    Ok(this.recipe.hit(&path, query).map_or_else(|| block_on(this.recipe.read(&this.handle, &path, query)), Ok)?)
}

pub fn register() {
    let methods = [
        method!("__construct(ZooKeeper $zk, string $path)", |call| {
            This::construct(call, |handle, root| with_sessions(|| Cache::open(handle, root)))?;
            bind(call).map(drop)
        }),
        method!("get(string $path): ?string", |call| read(call, Query::Data)),
        method!("has(string $path): bool", |call| read(call, Query::Exists)),
        method!("children(string $path): array", |call| read(call, Query::Children)),
        method!("isFresh(): bool", |call| bind(call).map(|this| block_on(this.recipe.is_fresh(&this.handle)))),
    ];
    This::register("Cache", &methods);
}
