//! `ZooKeeper\Election`.

use super::object::{RecipeObject, holder};
use crate::client::with_sessions;
use crate::php::classes::convert::{binaries, duration};
use crate::php::classes::handlers::class;
use crate::php::engine::{Binary, Call, PhpResult};
use crate::php::state::request;
use crate::recipes::Election;

type This = RecipeObject<Election>;

fn participants(call: &Call) -> PhpResult<Vec<Binary<Vec<u8>>>> {
    This::bind(call)?.run(async |election, handle| election.participants(handle).await).map(binaries)
}

pub fn register() {
    class!(Election {
        #[deferred]
        __construct: |call, zk, path, id| {
            let id = holder(id()?);
            This::construct(call, zk()?, path()?, move |_, path| Election::new(path, id(), request().locks.holdings()))
        },
        join: |call| This::bind(call)?.run(async |election, handle| election.join(handle).await),
        leave: |call| This::existing(call)?.map_or(Ok(()), |this| this.run(async |election, _| election.leave().await)),
        isLeader: |call| Ok(This::existing(call)?.is_some_and(|this| with_sessions(|| this.recipe.is_leader()))),
        #[deferred]
        awaitLeadership: |call, timeout| {
            This::bind(call)?.wait(duration(timeout()?)?, async |election, handle, wait| {
                election.await_leadership(handle, wait).await
            })
        },
        leader: |call| Ok(participants(call)?.into_iter().next()),
        participants: participants,
        fencingToken: |call| This::bind(call).and_then(|this| Ok(this.recipe.fencing_token(&this.handle)?.0)),
        onChange: |call, callback| {
            let this = This::bind(call)?;
            this.recipe.listen(this.zk.add_callback(callback));
            Ok(())
        },
    })
    .holding::<This>();
}
