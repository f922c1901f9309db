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
mod transaction;
mod watches;
mod writes;

pub use crate::php::state::registry::{begin_request, end_request, open_client, wind_down_request};
pub use connection::session_timeout;
pub use events::deliver;
pub use object::ZooKeeper;
pub use transaction::Transaction;

use super::convert;
use crate::client;
use crate::php::engine::{Class, ClassId, method};
use crate::php::wait;
use crate::php::wait::{delivery, event_stream};
use crate::proto::{Code, EventType, perm};
use crate::session::State;
use events::{EPHEMERAL_LOST_EVENT, EPHEMERAL_RESTORED_EVENT, SESSION_EVENT};

pub static CLASS: ClassId = ClassId::new();

const CONSTANTS: &[(&str, i32)] = &[
    ("PERM_READ", 1),
    ("PERM_WRITE", 2),
    ("PERM_CREATE", 4),
    ("PERM_DELETE", 8),
    ("PERM_ADMIN", 16),
    ("PERM_ALL", perm::ALL),
    ("EPHEMERAL", convert::EPHEMERAL),
    ("SEQUENCE", convert::SEQUENCE),
    ("CONTAINER", convert::CONTAINER),
    ("PRESENCE", convert::PRESENCE),
    ("CONNECTING_STATE", State::Connecting as i32),
    ("ASSOCIATING_STATE", 2),
    ("CONNECTED_STATE", State::Connected as i32),
    ("READONLY_STATE", State::ReadOnly as i32),
    ("NOTCONNECTED_STATE", 999),
    ("EXPIRED_SESSION_STATE", State::Expired as i32),
    ("AUTH_FAILED_STATE", State::AuthFailed as i32),
    ("CREATED_EVENT", EventType::Created as i32),
    ("DELETED_EVENT", EventType::Deleted as i32),
    ("CHANGED_EVENT", EventType::Changed as i32),
    ("CHILD_EVENT", EventType::Child as i32),
    ("SESSION_EVENT", SESSION_EVENT),
    ("NOTWATCHING_EVENT", -2),
    ("EPHEMERAL_RESTORED_EVENT", EPHEMERAL_RESTORED_EVENT),
    ("EPHEMERAL_LOST_EVENT", EPHEMERAL_LOST_EVENT),
    ("LOG_LEVEL_ERROR", 1),
    ("LOG_LEVEL_WARN", 2),
    ("LOG_LEVEL_INFO", 3),
    ("LOG_LEVEL_DEBUG", 4),
];

pub fn register() {
    let methods = [
        method!(
            "__construct(#[secret] $host = '', $watcher_cb = null, $recv_timeout = null, #[secret] array $options = [])",
            connection::construct
        ),
        method!("connect(#[secret] $host, $watcher_cb = null, $recv_timeout = null)", connection::connect),
        // Not nullable, as in PECL, so that an override with `array $acl = []` still loads. Null is taken.
        method!("create($path, $value, array $acl = null, $flags = 0)", writes::create),
        method!("delete($path, $version = -1)", writes::delete),
        method!("get($path, $watcher_cb = null, &$stat_info = null, $max_size = 0)", reads::get),
        method!("getChildren($path, $watcher_cb = null)", reads::get_children),
        method!("exists($path, $watcher_cb = null)", reads::exists),
        method!("set($path, $value, $version = -1, &$stat_info = null)", writes::set),
        method!("getAcl($path)", reads::get_acl),
        method!("setAcl($path, $version, $acl)", writes::set_acl),
        method!("getClientId()", connection::get_client_id),
        method!("getState()", connection::get_state),
        method!("getRecvTimeout()", connection::get_recv_timeout),
        method!("isRecoverable()", connection::is_recoverable),
        method!("static setDebugLevel($level)", connection::set_debug_level),
        method!("static setDeterministicConnOrder($trueOrFalse)", connection::set_deterministic_order),
        method!("addAuth($scheme, #[secret] $cert, $completion_cb = null)", connection::add_auth),
        method!("setWatcher($watcher_cb)", connection::set_watcher),
        method!("setLogStream($stream)", connection::set_log_stream),
        method!("close()", connection::close),
        method!("static dispatch()", |_| delivery::dispatch().map(drop), takes_surplus: true),
        method!("getConfig()", config::of),
        method!("isConnected(): bool", connection::is_connected),
        method!("getSessionId(): int", connection::get_session_id),
        method!("whoAmI(): array", reads::who_am_i),
        method!("unwatch(string $path, ?callable $cb = null): void", reads::unwatch),
        method!("getMany(array $paths): array", reads::get_many),
        method!("getEphemerals(string $prefix = '/'): array", reads::get_ephemerals),
        method!("countDescendants(string $path): int", reads::count_descendants),
        method!("sync(string $path): void", reads::sync),
        method!(
            "createWithTtl(string $path, ?string $value, int $ttlMs, ?array $acl = null, int $flags = 0): string",
            writes::create_with_ttl
        ),
        method!("ensurePath(string $path): void", writes::ensure_path),
        method!("deleteRecursive(string $path): void", writes::delete_recursive),
        method!("transaction(): ZooKeeper\\Transaction", |call| Transaction::begin(call.this()?, None)),
        method!("static stats(): array", |_| Ok(client::statistics())),
        method!("static wait(?float $timeout = null): int", |call| wait::for_events(convert::timeout(call, 0)?)),
        method!("static eventStream()", |_| event_stream::get()),
    ];
    let class = Class::register(&CLASS, "ZooKeeper", None, &methods, true).holding::<ZooKeeper>();
    let codes = Code::NAMED.iter().map(|(name, code)| (*name, code.0));
    CONSTANTS.iter().copied().chain(codes).fold(class, |class, (name, value)| class.constant(name, value));
    config::register();
    transaction::register();
}
