//! The module's life: start-up, the end of each request, and shutdown.

use super::classes::handlers::methods;
use super::classes::{self, zookeeper};
use super::engine::hooks::{self, Module};
use super::engine::{Method, PhpResult, boundary, log_error, save_handler, services};
use super::session_handler;
use super::state::{self, request};
use super::wait::{self, delivery, event_stream, signals};
use crate::client;
use ext_php_rs::builders::ModuleBuilder;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// False if the PECL extension is loaded, and has the class names.
static ACTIVE: AtomicBool = AtomicBool::new(false);

/// What PHP looks for in an extension.
#[unsafe(no_mangle)]
extern "C" fn get_module() -> *mut ext_php_rs::zend::ModuleEntry {
    hooks::module_entry::<ZkRs>()
}

struct ZkRs;

impl Module for ZkRs {
    const NAME: &str = "zk_rs";
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    fn functions() -> Vec<Method> {
        #[cfg(feature = "test-panic")]
        return methods!(panic_on_demand { zk_rs_panic: super::panic_on_demand::panic }).into();
        #[cfg(not(feature = "test-panic"))]
        Vec::new()
    }

    fn info() -> Vec<(String, String)> {
        let support =
            if ACTIVE.load(Relaxed) { "enabled" } else { "disabled, since the PECL zookeeper extension is loaded" };
        let sessions = client::statistics();
        let mut rows = vec![
            ("zk_rs support".into(), support.into()),
            ("Version".into(), Self::VERSION.into()),
            ("Sessions".into(), sessions.len().to_string()),
        ];
        rows.extend(sessions.iter().map(|it| {
            let server = it.server.as_deref().unwrap_or("no server");
            let facts = format!(
                "{:?}, {server} of {}, {} watches, {} ephemeral nodes",
                it.state, it.servers, it.watches, it.ephemerals
            );
            (format!("Session {}", it.session), facts)
        }));
        rows
    }

    fn with_globals(entry: ModuleBuilder) -> ModuleBuilder {
        entry.globals(&state::GLOBALS)
    }

    fn start(module_number: i32) {
        ACTIVE.store(!hooks::has_module(Pecl::NAME), Relaxed);
        if !ACTIVE.load(Relaxed) {
            let text = "zk_rs is switched off, because the PECL zookeeper extension, which it replaces, is loaded too; \
                        remove extension=zookeeper from the configuration";
            return drop(services::warn_plainly(text));
        }
        state::ini::register(module_number);
        state::start();
        classes::register();
        delivery::start(zookeeper::deliver);
        signals::start();
        save_handler::register::<session_handler::Handler>();
        hooks::add_module::<Pecl>();
    }

    fn stop() {
        client::shut_down();
        state::stop();
    }

    fn begin_request() -> PhpResult<()> {
        if ACTIVE.load(Relaxed) { request().begin() } else { Ok(()) }
    }

    fn wind_down_request() {
        request().registry.wind_down();
        event_stream::close();
        signals::restore_handlers();
    }

    fn end_request() -> PhpResult<()> {
        // A boundary of its own, since other threads must let go of this one even after a panic.
        boundary(leave_sessions, log_error);
        request().end()
    }
}

/// Ends what the request has on its sessions.
fn leave_sessions() -> PhpResult<()> {
    let request = request();
    request.php_session.take();
    if request.has_connected() {
        client::end_request().into_iter().for_each(wait::call);
    }
    if request.has_connected() || request.event_stream.borrow().is_some() {
        client::mailbox::reset();
    }
    Ok(())
}

/// Libraries ask for `ext-zookeeper`, so the extension also goes by PECL's name, and the version of its API.
struct Pecl;

impl Module for Pecl {
    const NAME: &str = "zookeeper";
    const VERSION: &str = "1.3.0";

    fn functions() -> Vec<Method> {
        methods!(functions { zookeeper_dispatch: |_| delivery::dispatch().map(drop) }).into()
    }

    fn info() -> Vec<(String, String)> {
        vec![("zookeeper support".into(), "enabled".into()), ("Provided by".into(), format!("zk_rs {}", ZkRs::VERSION))]
    }
}
