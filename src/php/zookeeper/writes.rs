//! `ZooKeeper`'s methods that write, and the steps that they share with transactions.

use super::ZooKeeper;
use super::reads::target;
use crate::client::block_on;
use crate::php::convert;
use crate::php::engine::{Abort, Call, PhpResult, Zval};
use crate::proto::{Acl, CreateMode};
use crate::session::{Change, Handle, Manner, Role, Step, Written};
use std::borrow::Cow;

/// `($path, $value, …)`, with `$acl` and `$flags` from position `rest`.
pub fn create_step<'a>(call: &'a Call, zk: &ZooKeeper, ttl: Option<i64>, rest: u32) -> PhpResult<Step<'a>> {
    let (given, data, acl, flags) =
        (call.string(0)?, call.nullable_string(1)?, call.nullable_array(rest)?, call.int(rest + 1)?);
    let (last_get, handle) = (zk.take_last_get(), zk.handle()?);
    let (mode, mut role) = convert::create_mode(flags.unwrap_or(0), ttl)?;
    let chroot = &handle.terms.chroot;
    let path = if mode.is_sequential() { chroot.resolve_prefix(given) } else { chroot.resolve(given) }?;
    // This is how Symfony claims a lock, and it later trusts the node's data as proof of holding it.
    if role == Role::Plain && last_get.as_ref() == Some(&path) {
        role = Role::Claim;
    }
    let acl = acl_for(acl, &handle, &path)?;
    Ok(Step { path, change: Change::Create { data: data.map(Cow::from), acl, mode, role } })
}

/// An ACL argument, whose faults name the node that it is for.
fn acl_for(list: Option<&Zval>, handle: &Handle, path: &str) -> PhpResult<Cow<'static, [Acl]>> {
    convert::acl(list).map_err(|abort| match abort {
        Abort::Failed(error) => error.at(handle.shown(path)).into(),
        other => other,
    })
}

/// `($path, $value, $version)`.
pub fn set_step<'a>(call: &'a Call, zk: &ZooKeeper) -> PhpResult<Step<'a>> {
    let (path, data, version) = (call.string(0)?, call.nullable_string(1)?, convert::version(call, 2)?);
    Ok(Step { path: zk.begin_call()?.resolve(path)?, change: Change::Set { data: data.map(Cow::from), version } })
}

/// `($path, $version)`.
pub fn versioned_step(call: &Call, zk: &ZooKeeper, change: fn(i32) -> Change<'static>) -> PhpResult<Step<'static>> {
    let (path, version) = (call.string(0)?, convert::version(call, 1)?);
    Ok(Step { path: zk.begin_call()?.resolve(path)?, change: change(version) })
}

/// The program's path of a node that was written. An ephemeral one is the object's from here on.
pub fn adopt(handle: &Handle, written: &mut Written) -> String {
    written.node.take().map(|node| node.keep());
    handle.shown(&written.path).to_owned()
}

fn create_node(call: &Call, ttl: Option<i64>, rest: u32) -> PhpResult<String> {
    let zk = call.this::<ZooKeeper>()?;
    let (step, handle) = (create_step(call, &zk, ttl, rest)?, zk.handle()?);
    Ok(adopt(&handle, &mut block_on(handle.write(step, Manner::Once))?))
}

pub fn create(call: &Call) -> PhpResult<String> {
    create_node(call, None, 2)
}

pub fn create_with_ttl(call: &Call) -> PhpResult<String> {
    create_node(call, call.int(2)?, 3)
}

pub fn set(call: &Call) -> PhpResult<bool> {
    let zk = call.this::<ZooKeeper>()?;
    let (step, handle) = (set_step(call, &zk)?, zk.handle()?);
    call.assign(3, block_on(handle.write(step, Manner::Once))?.stat)?;
    Ok(true)
}

pub fn delete(call: &Call) -> PhpResult<bool> {
    let zk = call.this::<ZooKeeper>()?;
    let (step, handle) = (versioned_step(call, &zk, |version| Change::Delete { version })?, zk.handle()?);
    zk.note_delete(&step.path);
    block_on(handle.write(step, Manner::Once))?;
    Ok(true)
}

pub fn set_acl(call: &Call) -> PhpResult<bool> {
    let (_, version, acl) = (call.string(0)?, convert::version(call, 1)?, call.array(2)?);
    let (handle, path) = target(call)?;
    let acl = acl_for(acl, &handle, &path)?;
    block_on(handle.write(Step { path, change: Change::SetAcl { acl, version } }, Manner::Once))?;
    Ok(true)
}

pub fn ensure_path(call: &Call) -> PhpResult<()> {
    let (handle, path) = target(call)?;
    Ok(block_on(handle.ensure_path(&path, CreateMode::PERSISTENT, Manner::Repeatable))?)
}

pub fn delete_recursive(call: &Call) -> PhpResult<()> {
    let (handle, path) = target(call)?;
    Ok(block_on(handle.delete_recursive(&path))?)
}
