//! `ZooKeeper\Cache`.

use super::object::{Bound, RecipeObject};
use crate::client::with_sessions;
use crate::php::classes::handlers::class;
use crate::php::engine::{Binary, Call, PhpResult, ToPhp, Zval, list};
use crate::php::wait;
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

fn read(call: &Call, path: &[u8], query: Query) -> PhpResult<View> {
    let this = bind(call)?;
    let path = this.handle.resolve(path)?;
    Ok(this.recipe.hit(&path, query).map_or_else(|| wait::call(this.recipe.read(&this.handle, &path, query)), Ok)?)
}

pub fn register() {
    class!(Cache {
        __construct: |call, zk, path| {
            This::construct(call, zk, path, |handle, root| with_sessions(|| Cache::open(handle, root)))?;
            bind(call).map(drop)
        },
        get: |call, path| read(call, path, Query::Data),
        has: |call, path| read(call, path, Query::Exists),
        children: |call, path| read(call, path, Query::Children),
        isFresh: |call| bind(call).map(|this| wait::call(this.recipe.is_fresh(&this.handle))),
    })
    .holding::<This>();
}
