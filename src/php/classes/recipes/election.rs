//! `ZooKeeper\Election`.

use super::holdings;
use super::object::{RecipeObject, holder};
use crate::client::with_sessions;
use crate::php::classes::convert::{binaries, timeout};
use crate::php::engine::{Binary, Call, PhpResult, method};
use crate::recipes::Election;

type This = RecipeObject<Election>;

fn participants(call: &Call) -> PhpResult<Vec<Binary<Vec<u8>>>> {
    This::bind(call)?.run(async |election, handle| election.participants(handle).await).map(binaries)
}

pub fn register() {
    let methods = [
        method!("__construct(ZooKeeper $zk, string $path, ?string $id = null)", |call| {
            let id = holder(call, 2)?;
            This::construct(call, move |_, path| Election::new(path, id(), holdings()))
        }),
        method!("join(): void", |call| This::bind(call)?.run(async |election, handle| election.join(handle).await)),
        method!("leave(): void", |call| This::existing(call)?
            .map_or(Ok(()), |this| this.run(async |election, _| election.leave().await))),
        method!("isLeader(): bool", |call| Ok(
            This::existing(call)?.is_some_and(|this| with_sessions(|| this.recipe.is_leader()))
        )),
        method!("awaitLeadership(?float $timeout = null): bool", |call| {
            This::bind(call)?
                .wait(timeout(call, 0)?, async |election, handle, wait| election.await_leadership(handle, wait).await)
        }),
        method!("leader(): ?string", |call| Ok(participants(call)?.into_iter().next())),
        method!("participants(): array", participants),
        method!("fencingToken(): int", |call| This::bind(call)
            .and_then(|this| Ok(this.recipe.fencing_token(&this.handle)?.0))),
        method!("onChange(callable $cb): void", |call| {
            let (callback, this) = (call.callable(0)?, This::bind(call)?);
            this.recipe.listen(this.zk.add_callback(callback));
            Ok(())
        }),
    ];
    This::register("Election", &methods);
}
