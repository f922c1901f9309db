//! The `ZooKeeper` class. PECL's methods keep PECL's signatures, since subclasses override them.

mod callbacks;
mod callers;
mod config;
mod connection;
mod deleted_watches;
mod events;
mod object;
mod reads;
mod replacement;
mod suspension;
mod transaction;
mod watches;
mod writes;

pub use connection::session_timeout;
pub use events::deliver;
pub use object::ZooKeeper;
pub use transaction::Transaction;

use super::convert::duration;
use super::handlers::class;
use super::stubs::ZooKeeper as stub;
use crate::client;
use crate::php::wait;
use crate::php::wait::{delivery, event_stream};
use crate::proto::{Code, EventType};
use crate::session::State;

// The layers below have their own copy of the protocol's numbers, since they are built without PHP too.
const _: () = {
    assert!(stub::CONNECTING_STATE == State::Connecting as i32 && stub::CONNECTED_STATE == State::Connected as i32);
    assert!(stub::READONLY_STATE == State::ReadOnly as i32 && stub::EXPIRED_SESSION_STATE == State::Expired as i32);
    assert!(stub::AUTH_FAILED_STATE == State::AuthFailed as i32);
    assert!(stub::CREATED_EVENT == EventType::Created as i32 && stub::DELETED_EVENT == EventType::Deleted as i32);
    assert!(stub::CHANGED_EVENT == EventType::Changed as i32 && stub::CHILD_EVENT == EventType::Child as i32);
    let (mut constants, mut codes) = (stub::DECLARATION.constants, Code::NAMED);
    while let ([earlier @ .., (_, constant)], [earlier_codes @ .., (_, code)]) = (constants, codes) {
        assert!(*constant == code.0, "the stub's constants must end with those of `Code`, in their order");
        (constants, codes) = (earlier, earlier_codes);
    }
};

pub fn register() {
    class!(ZooKeeper {
        __construct: |call, host, watcher, millis, options| {
            if host.is_empty() { Ok(()) } else { connection::open(call, host, watcher, millis, options) }
        },
        connect: |call, host, watcher, millis| connection::open(call, host, watcher, millis, None),
        create: writes::create,
        delete: writes::delete,
        get: reads::get,
        getChildren: reads::get_children,
        exists: reads::exists,
        set: writes::set,
        getAcl: reads::get_acl,
        #[deferred]
        setAcl: writes::set_acl,
        getClientId: connection::get_client_id,
        getState: connection::get_state,
        getRecvTimeout: connection::get_recv_timeout,
        isRecoverable: connection::is_recoverable,
        setDebugLevel: connection::set_debug_level,
        setDeterministicConnOrder: connection::set_deterministic_order,
        addAuth: connection::add_auth,
        setWatcher: connection::set_watcher,
        setLogStream: connection::set_log_stream,
        close: connection::close,
        dispatch: |_| delivery::dispatch().map(drop),
        getConfig: config::of,
        isConnected: connection::is_connected,
        getSessionId: connection::get_session_id,
        whoAmI: reads::who_am_i,
        unwatch: reads::unwatch,
        getMany: reads::get_many,
        getEphemerals: reads::get_ephemerals,
        countDescendants: reads::count_descendants,
        sync: reads::sync,
        #[deferred]
        createWithTtl: writes::create_with_ttl,
        ensurePath: writes::ensure_path,
        deleteRecursive: writes::delete_recursive,
        transaction: |call| Transaction::begin(call.this()?, None),
        stats: |_| Ok(client::statistics()),
        wait: |_, timeout| wait::for_events(duration(timeout)?),
        eventStream: |_| event_stream::get(),
    })
    .holding::<ZooKeeper>();
    config::register();
    transaction::register();
}
