//! `ZooKeeper`'s methods that read and watch.

use super::object::ZooKeeper;
use super::watches::watching;
use crate::client::Client;
use crate::php::classes::convert::OrFalse;
use crate::php::engine::{
    Array, Binary, Call, Callable, Instance, PhpResult, Reference, ToPhp, Zval, list, protect, values,
};
use crate::php::wait;
use crate::proto::{Code, Error, Names, Node, Path, Request, Stat, WatchKind};
use crate::session::Program;
use bytes::Bytes;

/// The handle for a call on one node, and the server's path for it. `lists` says whether it lists that node's children.
pub fn target(zk: &Instance<ZooKeeper>, path: &[u8], lists: bool) -> PhpResult<(Program, Path)> {
    let handle = zk.begin_call()?;
    let path = handle.resolve(path)?;
    zk.meet_predecessors(&handle, &path, lists)?;
    Ok((handle, path))
}

/// The same, once that path may be read.
pub fn readable_target(call: &Call, path: &[u8]) -> PhpResult<(Program, Path)> {
    let (handle, path) = target(&call.this()?, path, false)?;
    wait::call(handle.before_reading(&path))?;
    Ok((handle, path))
}

/// A node that must be there.
pub fn node(
    zk: &ZooKeeper,
    handle: &Program,
    path: &Path,
    callback: Option<Callable>,
    shows_stat: bool,
) -> PhpResult<Node> {
    let read = async |subscription| {
        handle.get(path, subscription, shows_stat).await?.ok_or_else(|| handle.error(Code::NONODE, path))
    };
    watching(zk, path, WatchKind::Data, callback, read)
}

pub fn get(
    call: &Call,
    path: &[u8],
    callback: Option<Callable>,
    stat_info: Reference,
    max_size: i64,
) -> PhpResult<Option<Binary<Bytes>>> {
    let zk = call.this::<ZooKeeper>()?;
    let (handle, path) = target(&zk, path, false)?;
    let Node { mut data, stat } = node(&zk, &handle, &path, callback, stat_info.is_given())?;
    if let (Some(data), Ok(limit @ 1..)) = (&mut data, usize::try_from(max_size)) {
        data.truncate(limit);
    }
    stat_info.assign(zk.shown_stat(&path, stat))?;
    Ok(data.map(Binary))
}

pub fn exists(call: &Call, path: &[u8], callback: Option<Callable>) -> PhpResult<OrFalse<Stat>> {
    let zk = call.this::<ZooKeeper>()?;
    let (handle, path) = target(&zk, path, false)?;
    let read = async |subscription| handle.exists(&path, subscription).await;
    Ok(OrFalse(watching(&zk, &path, WatchKind::Data, callback, read)?.map(|stat| zk.shown_stat(&path, stat))))
}

pub fn get_children(call: &Call, path: &[u8], callback: Option<Callable>) -> PhpResult<Names> {
    let zk = call.this::<ZooKeeper>()?;
    let (handle, path) = target(&zk, path, true)?;
    let read = async |subscription| {
        handle.children(&path, subscription).await?.ok_or_else(|| handle.error(Code::NONODE, &path))
    };
    watching(&zk, &path, WatchKind::Children, callback, read)
}

pub fn unwatch(call: &Call, path: &[u8], callback: Option<Callable>) -> PhpResult<()> {
    let zk = call.this::<ZooKeeper>()?;
    let path = zk.handle()?.resolve(path)?;
    [WatchKind::Data, WatchKind::Children]
        .into_iter()
        .try_for_each(|kind| zk.unwatch(&(path.clone(), kind), callback.as_ref()))
}

pub fn get_acl(call: &Call, path: &[u8]) -> PhpResult<Zval> {
    let (handle, path) = readable_target(call, path)?;
    let (acl, stat) = wait::call(handle.acl(&path))?;
    let stat = call.this::<ZooKeeper>()?.shown_stat(&path, stat);
    protect(|| list([&stat as &dyn ToPhp, &acl].into_iter()))
}

pub fn get_many(call: &Call, given: &Zval) -> PhpResult<Zval> {
    let handle = call.this::<ZooKeeper>()?.begin_call()?;
    let (mut keys, mut paths) = (Vec::new(), Vec::new());
    for (index, key) in values(given).enumerate() {
        let refuse = || Error::bad_argument(format!("element {index} of the paths is not a string"));
        paths.push(handle.options.chroot.locate(key.zend_str().ok_or_else(refuse)?.as_bytes())?);
        keys.push(key);
    }
    let found = wait::call(handle.get_many(&paths))?;
    let add = |array: Array, (key, data): (_, &Option<Option<Bytes>>)| {
        array.with_shared_key(key, OrFalse(data.as_ref().map(|data| data.as_ref().map(Binary))))
    };
    protect(|| keys.iter().copied().zip(&found).fold(Array::new(keys.len()), add).done())
}

pub fn get_ephemerals(call: &Call, prefix: &[u8]) -> PhpResult<Vec<String>> {
    let zk = call.this::<ZooKeeper>()?;
    let handle = zk.begin_call()?;
    let prefix = handle.options.chroot.resolve_prefix(prefix)?;
    let mut paths = wait::call(handle.ephemerals(&prefix))?;
    let shared = zk.client.borrow().as_ref().map(Client::own_nodes_among_threads);
    for (other, own) in shared.into_iter().flatten() {
        let listed = match other.session == handle.session {
            true => std::mem::take(&mut paths),
            false => wait::call(other.ephemerals(&prefix))?,
        };
        paths.extend(listed.into_iter().filter(|path| own.contains(path)));
    }
    paths.sort_unstable();
    Ok(paths.iter().map(|path| handle.shown(path).to_owned()).collect())
}

pub fn count_descendants(call: &Call, path: &[u8]) -> PhpResult<i32> {
    let (handle, path) = target(&call.this()?, path, true)?;
    Ok(wait::call(handle.count_descendants(&path))?)
}

pub fn sync(call: &Call, path: &[u8]) -> PhpResult<()> {
    let (handle, path) = readable_target(call, path)?;
    wait::call(handle.read(Request::Sync { path: &path }, Some(&path)))?;
    Ok(())
}

pub fn who_am_i(call: &Call) -> PhpResult<Zval> {
    let handle = call.this::<ZooKeeper>()?.handle()?;
    let identities = wait::call(handle.who_am_i())?;
    protect(|| list(identities.iter().map(|(scheme, id)| Array::new(2).with("scheme", scheme).with("id", id).done())))
}
