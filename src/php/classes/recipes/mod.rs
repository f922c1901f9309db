//! The recipes' classes. Each is a thin wrapper around the recipe of the same name.

mod barriers;
mod cache;
mod contenders;
mod counter;
mod election;
mod lock;
mod membership;
mod object;
mod queue;
mod watch;

pub fn register() {
    lock::register();
    election::register();
    membership::register();
    cache::register();
    watch::register();
    counter::register();
    barriers::register();
    queue::register();
}
