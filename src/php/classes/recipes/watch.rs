//! `ZooKeeper\Watch`.

use super::object::RecipeObject;
use crate::client::with_sessions;
use crate::php::engine::{Call, PhpResult, method};
use crate::recipes::Watch;
use crate::session::Token;
use std::cell::Cell;

/// The watch and its callback, until it is cancelled.
type This = RecipeObject<Cell<Option<(Watch, Token)>>>;

fn construct(call: &Call) -> PhpResult<()> {
    This::construct(call, |_, _| Cell::new(None))?;
    let (callback, recursive, this) = (call.callable(2)?, call.bool(3)?.unwrap_or(false), This::bind(call)?);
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
    let methods = [
        method!("__construct(ZooKeeper $zk, string $path, callable $cb, bool $recursive = false)", construct),
        method!("cancel(): void", cancel),
    ];
    This::register("Watch", &methods);
}
