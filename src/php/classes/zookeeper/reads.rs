//! `ZooKeeper`'s methods that read and watch.

use super::ZooKeeper;
use super::watches::watching;
use crate::client::block_on;
use crate::php::classes::convert::OrFalse;
use crate::php::engine::{Array, Binary, Call, Callable, PhpResult, ToPhp, Zval, list, protect, values};
use crate::proto::{Code, Error, Names, Node, Path, Request, Stat, WatchKind};
use crate::session::Program;
use bytes::Bytes;

/// The handle for a call, and the server's path for its first argument.
pub fn target(call: &Call, lists: bool) -> PhpResult<(Program, Path)> {
    let path = call.string(0)?;
    call.this::<ZooKeeper>()?.begin_call_on(path, lists)
}

/// The same, once that path may be read.
pub fn readable_target(call: &Call) -> PhpResult<(Program, Path)> {
    let (handle, path) = target(call, false)?;
    block_on(handle.before_reading(&path))?;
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

pub fn get(call: &Call) -> PhpResult<Option<Binary<Bytes>>> {
    let (_, callback, max_size) = (call.string(0)?, call.nullable_callable(1)?, call.int(3)?.unwrap_or(0));
    let (zk, (handle, path)) = (call.this::<ZooKeeper>()?, target(call, false)?);
    let Node { mut data, stat } = node(&zk, &handle, &path, callback, call.any(2).is_some())?;
    if let (Some(data), Ok(limit @ 1..)) = (&mut data, usize::try_from(max_size)) {
        data.truncate(limit);
    }
    call.assign(2, stat)?;
    Ok(data.map(Binary))
}

pub fn exists(call: &Call) -> PhpResult<OrFalse<Stat>> {
    let (_, callback) = (call.string(0)?, call.nullable_callable(1)?);
    let (handle, path) = target(call, false)?;
    let read = async |subscription| handle.exists(&path, subscription).await;
    watching(&*call.this()?, &path, WatchKind::Data, callback, read).map(OrFalse)
}

pub fn get_children(call: &Call) -> PhpResult<Names> {
    let (_, callback) = (call.string(0)?, call.nullable_callable(1)?);
    let (handle, path) = target(call, true)?;
    let read = async |subscription| {
        handle.children(&path, subscription).await?.ok_or_else(|| handle.error(Code::NONODE, &path))
    };
    watching(&*call.this()?, &path, WatchKind::Children, callback, read)
}

pub fn unwatch(call: &Call) -> PhpResult<()> {
    let (zk, path, callback) = (call.this::<ZooKeeper>()?, call.string(0)?, call.nullable_callable(1)?);
    let path = zk.handle()?.resolve(path)?;
    [WatchKind::Data, WatchKind::Children]
        .into_iter()
        .try_for_each(|kind| zk.unwatch(&(path.clone(), kind), callback.as_ref()))
}

pub fn get_acl(call: &Call) -> PhpResult<Zval> {
    let (handle, path) = readable_target(call)?;
    let (acl, stat) = block_on(handle.acl(&path))?;
    protect(|| list([&stat as &dyn ToPhp, &acl].into_iter()))
}

pub fn get_many(call: &Call) -> PhpResult<Zval> {
    let given = call.array(0)?;
    let handle = call.this::<ZooKeeper>()?.begin_call()?;
    let (mut keys, mut paths) = (Vec::new(), Vec::new());
    for (index, key) in given.into_iter().flat_map(values).enumerate() {
        let refuse = || Error::bad_argument(format!("element {index} of the paths is not a string"));
        paths.push(handle.options.chroot.locate(key.zend_str().ok_or_else(refuse)?.as_bytes())?);
        keys.push(key);
    }
    let found = block_on(handle.get_many(&paths))?;
    let add = |array: Array, (key, data): (_, &Option<Option<Bytes>>)| {
        array.with_shared_key(key, OrFalse(data.as_ref().map(|data| data.as_ref().map(Binary))))
    };
    protect(|| keys.iter().copied().zip(&found).fold(Array::new(keys.len()), add).done())
}

pub fn get_ephemerals(call: &Call) -> PhpResult<Vec<String>> {
    let prefix = call.any(0).map_or(Ok(&b"/"[..]), |_| call.string(0))?;
    let handle = call.this::<ZooKeeper>()?.begin_call()?;
    let mut paths = block_on(handle.ephemerals(&handle.options.chroot.resolve_prefix(prefix)?))?;
    paths.sort_unstable();
    Ok(paths.iter().map(|path| handle.shown(path).to_owned()).collect())
}

pub fn count_descendants(call: &Call) -> PhpResult<i32> {
    let (handle, path) = target(call, true)?;
    Ok(block_on(handle.count_descendants(&path))?)
}

pub fn sync(call: &Call) -> PhpResult<()> {
    let (handle, path) = readable_target(call)?;
    block_on(handle.read(Request::Sync { path: &path }, Some(&path)))?;
    Ok(())
}

pub fn who_am_i(call: &Call) -> PhpResult<Zval> {
    let handle = call.this::<ZooKeeper>()?.handle()?;
    let identities = block_on(handle.who_am_i())?;
    protect(|| list(identities.iter().map(|(scheme, id)| Array::new(2).with("scheme", scheme).with("id", id).done())))
}
