//! `session.save_handler = zookeeper`.

use super::classes::zookeeper;
use super::engine::save_handler::SaveHandler;
use super::engine::{PhpResult, ini};
use super::state::request;
use super::wait;
use crate::client::{self, Config};
use crate::proto::{Code, Error, Result};
use crate::recipes::SessionStore;
use crate::session::{Owner, Wait};
use std::cell::RefMut;
use std::ffi::CStr;
use std::time::Duration;

/// How long a request without a time limit waits for its session, as in PECL.
const DEFAULT_LOCK_WAIT: Duration = Duration::from_secs(30);

fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.max(0) as u64)
}

fn store() -> Result<RefMut<'static, SessionStore>> {
    RefMut::filter_map(request().php_session.borrow_mut(), |open| open.as_mut().map(|(_, store)| store))
        .map_err(|_| Error::new(Code::INVALIDSTATE).because("the handler is not open"))
}

pub struct Handler;

impl SaveHandler for Handler {
    const NAME: &CStr = c"zookeeper";

    fn open(save_path: &[u8]) -> PhpResult<()> {
        Self::close()?;
        let config = Config::parse(save_path, &[]).map_err(|error| error.at("session.save_path"))?;
        let client = request().open_client(config, zookeeper::session_timeout(None)?, &Owner::new())?;
        let holdings = request().settings.session_lock.get().then(|| request().locks.holdings());
        let store = SessionStore::new(client.handle(), seconds(ini::number("session.gc_maxlifetime")), holdings);
        request().php_session.replace(Some((client, store)));
        Ok(())
    }

    /// The lock goes with the client.
    fn close() -> PhpResult<()> {
        request().php_session.take().and_then(|(client, _)| client.close(true)).into_iter().for_each(wait::call);
        Ok(())
    }

    fn exists(id: &[u8]) -> PhpResult<bool> {
        Ok(wait::call(store()?.may_exist(id)))
    }

    fn read(id: &[u8]) -> PhpResult<Vec<u8>> {
        let limit = Some(seconds(ini::number("max_execution_time"))).filter(|limit| !limit.is_zero());
        let limit = Wait::new(client::now(), limit.or(Some(DEFAULT_LOCK_WAIT)));
        Ok(wait::for_php_session(store()?.read(id, &limit))?)
    }

    fn write(id: &[u8], data: &[u8]) -> PhpResult<()> {
        Ok(wait::call(store()?.write(id, data))?)
    }

    fn touch(id: &[u8], data: &[u8]) -> PhpResult<()> {
        Ok(wait::call(store()?.touch(id, data))?)
    }

    fn destroy(id: &[u8]) -> PhpResult<()> {
        Ok(wait::call(store()?.destroy(id))?)
    }

    fn collect_garbage(lifetime: i64) -> PhpResult<usize> {
        Ok(wait::call(store()?.collect_garbage(seconds(lifetime)))?)
    }
}
