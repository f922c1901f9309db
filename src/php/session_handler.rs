//! `session.save_handler = zookeeper`.

use super::classes::{recipes, zookeeper};
use super::engine::save_handler::SaveHandler;
use super::engine::{PhpResult, ini};
use super::state::settings;
use crate::client::{self, Client, Config};
use crate::proto::{Code, Error, Result};
use crate::recipes::SessionStore;
use crate::session::{Owner, Wait};
use std::cell::RefCell;
use std::ffi::CStr;
use std::time::Duration;

/// How long a request without a time limit waits for its session, as in PECL.
const DEFAULT_LOCK_WAIT: Duration = Duration::from_secs(30);

thread_local! {
    static OPEN: RefCell<Option<(Client, SessionStore)>> = const { RefCell::new(None) };
}

fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.max(0) as u64)
}

fn with_store<T>(work: impl AsyncFnOnce(&mut SessionStore) -> Result<T>) -> PhpResult<T> {
    OPEN.with_borrow_mut(|open| {
        let (_, store) = open.as_mut().ok_or(Error::new(Code::INVALIDSTATE).because("the handler is not open"))?;
        Ok(client::block_on(work(store))?)
    })
}

pub fn end_request() {
    OPEN.take();
}

pub struct Handler;

impl SaveHandler for Handler {
    const NAME: &CStr = c"zookeeper";

    fn open(save_path: &[u8]) -> PhpResult<()> {
        Self::close()?;
        let config = Config::parse(save_path, &[]).map_err(|error| error.at("session.save_path"))?;
        let client = zookeeper::open_client(config, zookeeper::session_timeout(None)?, &Owner::new())?;
        let holdings = settings::session_lock().then(recipes::holdings);
        let store = SessionStore::new(client.handle(), seconds(ini::number("session.gc_maxlifetime")), holdings);
        OPEN.set(Some((client, store)));
        Ok(())
    }

    /// The lock goes with the client.
    fn close() -> PhpResult<()> {
        OPEN.take().into_iter().for_each(|(client, _)| client.close(true));
        Ok(())
    }

    fn exists(id: &[u8]) -> PhpResult<bool> {
        with_store(async |store| Ok(store.may_exist(id).await))
    }

    fn read(id: &[u8]) -> PhpResult<Vec<u8>> {
        let limit = Some(seconds(ini::number("max_execution_time"))).filter(|limit| !limit.is_zero());
        let wait = Wait::new(client::now(), limit.or(Some(DEFAULT_LOCK_WAIT)));
        with_store(async |store| store.read(id, &wait).await)
    }

    fn write(id: &[u8], data: &[u8]) -> PhpResult<()> {
        with_store(async |store| store.write(id, data).await)
    }

    fn touch(id: &[u8], data: &[u8]) -> PhpResult<()> {
        with_store(async |store| store.touch(id, data).await)
    }

    fn destroy(id: &[u8]) -> PhpResult<()> {
        with_store(async |store| store.destroy(id).await)
    }

    fn collect_garbage(lifetime: i64) -> PhpResult<usize> {
        with_store(async |store| store.collect_garbage(seconds(lifetime)).await)
    }
}
