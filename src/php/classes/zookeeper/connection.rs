//! `ZooKeeper`'s methods that are about the connection.

use super::object::ZooKeeper;
use crate::client::{self, Config};
use crate::php::classes::convert::scalar_text;
use crate::php::engine::{Binary, Call, Callable, PhpResult, ToPhp, Zval, items, list, protect, services};
use crate::php::state::{logging, request};
use crate::php::wait::{self, delivery};
use crate::proto::{Credential, Error, Request, Secret};
use crate::session::{Machine, State};
use std::time::Duration;

/// The session timeout to ask for.
pub fn session_timeout(millis: Option<i64>) -> PhpResult<Duration> {
    match millis.unwrap_or_else(|| request().settings.recv_timeout.get()) {
        millis @ 1.. => Ok(Duration::from_millis(millis.min(i32::MAX.into()) as u64)),
        _ => {
            let cause = "recv_timeout parameter has to be greater than 0";
            services::warn(cause)?;
            Err(Error::bad_argument(cause).into())
        }
    }
}

pub fn open(
    call: &Call,
    host: &[u8],
    watcher: Option<Callable>,
    millis: Option<i64>,
    options: Option<&Zval>,
) -> PhpResult<()> {
    let timeout = session_timeout(millis)?;
    let option = |(name, value): (Zval, &Zval)| {
        let name = scalar_text(&name).unwrap_or_default();
        let refuse = || {
            Error::bad_argument(format!(
                "the option {:?} must be a string, a number or a bool",
                String::from_utf8_lossy(&name)
            ))
        };
        Ok((name.clone(), scalar_text(value).ok_or_else(refuse)?))
    };
    let given = || {
        options
            .into_iter()
            .flat_map(items)
            .filter(|(_, value)| !value.is_null())
            .map(option)
            .collect::<Result<Vec<_>, Error>>()
    };
    let config = Config::parse(host, &protect(given)??)?;
    let zk = call.this::<ZooKeeper>()?;
    Ok(delivery::after_a_moment(|| zk.connect(config, timeout, watcher).map(|()| zk.find_predecessors()))?)
}

pub fn close(call: &Call) -> PhpResult<()> {
    let zk = call.this::<ZooKeeper>()?;
    zk.handle()?;
    zk.close(!matches!(services::sapi_name(), b"cli" | b"phpdbg"));
    Ok(())
}

fn inspect<T>(call: &Call, look: impl FnOnce(&Machine) -> T) -> PhpResult<T> {
    let handle = call.this::<ZooKeeper>()?.handle()?;
    Ok(client::with_sessions(|| look(&handle.session.lock())))
}

pub fn get_client_id(call: &Call) -> PhpResult<Zval> {
    call.this::<ZooKeeper>()?.claim_session()?;
    let (session, password) = inspect(call, |machine| (machine.identity().0, machine.identity().1.clone()))?;
    protect(|| list([&session.0 as &dyn ToPhp, &Binary(&password.0)].into_iter()))
}

pub fn get_recv_timeout(call: &Call) -> PhpResult<u64> {
    inspect(call, |machine| machine.timeout().as_millis() as u64)
}

pub fn get_state(call: &Call) -> PhpResult<i32> {
    Ok(call.this::<ZooKeeper>()?.state()? as i32)
}

pub fn is_recoverable(call: &Call) -> PhpResult<bool> {
    Ok(!matches!(call.this::<ZooKeeper>()?.state()?, State::AuthFailed | State::Expired))
}

pub fn is_connected(call: &Call) -> PhpResult<bool> {
    Ok(matches!(call.this::<ZooKeeper>()?.state(), Ok(State::Connected | State::ReadOnly)))
}

pub fn get_session_id(call: &Call) -> PhpResult<i64> {
    let handle = call.this::<ZooKeeper>()?.claim_session()?;
    let session = wait::call(handle.connected())?;
    // The wait may have gone through an expiry.
    handle.owner.note_sign_of_expiry();
    Ok(session.0)
}

pub fn add_auth(call: &Call, scheme: &[u8], proof: &[u8], completion: Option<Callable>) -> PhpResult<bool> {
    let zk = call.this::<ZooKeeper>()?;
    let scheme = str::from_utf8(scheme).map_err(|_| Error::bad_argument("the scheme is not UTF-8"))?;
    let credential = Credential { scheme: scheme.to_owned(), proof: Secret(proof.to_vec()) };
    zk.handle()?.check_size(&Request::Auth(&credential))?;
    zk.add_credential(credential, completion)?;
    Ok(true)
}

pub fn set_watcher(call: &Call, watcher: Callable) -> PhpResult<bool> {
    call.this::<ZooKeeper>()?.set_watcher(watcher)?;
    Ok(true)
}

pub fn set_debug_level(_: &Call, level: i64) -> PhpResult<bool> {
    request().log.set_level(logging::level_numbered(level));
    Ok(true)
}

pub fn set_deterministic_order(_: &Call, is_deterministic: bool) -> PhpResult<bool> {
    request().settings.has_fixed_order.set(is_deterministic);
    Ok(true)
}

pub fn set_log_stream(_: &Call, target: &Zval) -> PhpResult<bool> {
    let stream = match target.is_resource() {
        true => target.to_php().into(),
        // Through PHP, for its wrappers and `open_basedir`.
        false => Callable::required("fopen")?.call(&[target, &"w"])?,
    };
    let descriptor = if stream.is_resource() { services::descriptor_of(&stream)? } else { None };
    Ok(descriptor.map(|descriptor| request().log.redirect(descriptor.into())).transpose()?.is_some())
}
