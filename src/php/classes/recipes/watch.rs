//! `ZooKeeper\Watch`.

use super::object::RecipeObject;
use crate::client::with_sessions;
use crate::php::classes::handlers::class;
use crate::php::engine::{Call, Callable, Deferred, PhpResult, Zval};
use crate::recipes::Watch;
use crate::session::Token;
use std::cell::Cell;

/// The watch and its callback, until it is cancelled.
type This = RecipeObject<Cell<Option<(Watch, Token)>>>;

fn construct(
    call: &Call,
    zk: Deferred<&Zval>,
    path: Deferred<&[u8]>,
    callback: Deferred<Callable>,
    recursive: Deferred<bool>,
) -> PhpResult<()> {
    This::construct(call, zk()?, path()?, |_, _| Cell::new(None))?;
    let (callback, recursive, this) = (callback()?, recursive()?, This::bind(call)?);
    let token = this.zk.add_callback(callback);
    let started = this.run(async |_, handle| Watch::start(handle, token, &this.path, recursive).await);
    this.recipe.set(Some((started.inspect_err(|_| this.zk.forget_callback(token))?, token)));
    Ok(())
}

fn cancel(call: &Call) -> PhpResult<()> {
    if let Some(this) = This::existing(call)?
        && let Some((watch, token)) = this.recipe.take()
    {
        with_sessions(|| watch.cancel());
        this.zk.forget_callback(token);
    }
    Ok(())
}

pub fn register() {
    class!(Watch {
        #[deferred]
        __construct: construct,
        cancel: cancel,
    })
    .holding::<This>();
}
