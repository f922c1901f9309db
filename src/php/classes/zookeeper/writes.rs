//! `ZooKeeper`'s methods that write, and the steps that they share with transactions.

use super::ZooKeeper;
use super::reads::{readable_target, target};
use crate::client::block_on;
use crate::php::classes::convert;
use crate::php::engine::{Abort, Call, Instance, PhpResult, Zval};
use crate::proto::{Acl, CreateMode};
use crate::session::{Change, Handle, Program, RetryPolicy, Step, Written};
use std::borrow::Cow;

/// `($path, $value, …)`, with `$acl` and `$flags` from position `rest`.
pub fn create_step<'a>(call: &'a Call, zk: &ZooKeeper, ttl: Option<i64>, rest: u32) -> PhpResult<Step<'a>> {
    let (given, data, acl, flags) =
        (call.string(0)?, call.nullable_string(1)?, call.nullable_array(rest)?, call.int(rest + 1)?);
    let handle = zk.handle()?;
    let (mode, role) = convert::create_mode(flags.unwrap_or(0), ttl)?;
    let chroot = &handle.options.chroot;
    let path = if mode.is_sequential() { chroot.resolve_prefix(given) } else { chroot.resolve(given) }?;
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
    Ok(Step { path: zk.handle()?.resolve(path)?, change: Change::Set { data: data.map(Cow::from), version } })
}

/// `($path, $version)`.
pub fn versioned_step(call: &Call, zk: &ZooKeeper, change: fn(i32) -> Change<'static>) -> PhpResult<Step<'static>> {
    let (path, version) = (call.string(0)?, convert::version(call, 1)?);
    Ok(Step { path: zk.handle()?.resolve(path)?, change: change(version) })
}

/// The program's path of a node that was written. An ephemeral one is the object's from here on.
pub fn adopt(handle: &Handle, written: &mut Written) -> String {
    written.node.take().map(|node| node.keep());
    handle.shown(&written.path).to_owned()
}

/// Begins a call that makes `steps`.
pub fn begin_write(zk: &Instance<ZooKeeper>, steps: &[Step]) -> PhpResult<Program> {
    let handle = zk.begin_call()?;
    for step in steps {
        zk.meet_predecessors(&handle, &step.path, false)?;
        if matches!(step.change, Change::Delete { .. }) {
            zk.note_delete(&step.path);
        }
    }
    Ok(handle)
}

fn write(zk: &Instance<ZooKeeper>, step: Step) -> PhpResult<(Program, Written)> {
    let handle = begin_write(zk, std::slice::from_ref(&step))?;
    let written = block_on(handle.change(step))?;
    Ok((handle, written))
}

fn create_node(call: &Call, ttl: Option<i64>, rest: u32) -> PhpResult<String> {
    let zk = call.this::<ZooKeeper>()?;
    let (handle, mut written) = write(&zk, create_step(call, &zk, ttl, rest)?)?;
    Ok(adopt(&handle, &mut written))
}

pub fn create(call: &Call) -> PhpResult<String> {
    create_node(call, None, 2)
}

pub fn create_with_ttl(call: &Call) -> PhpResult<String> {
    create_node(call, call.int(2)?, 3)
}

pub fn set(call: &Call) -> PhpResult<bool> {
    let zk = call.this::<ZooKeeper>()?;
    call.assign(3, write(&zk, set_step(call, &zk)?)?.1.stat)?;
    Ok(true)
}

pub fn delete(call: &Call) -> PhpResult<bool> {
    let zk = call.this::<ZooKeeper>()?;
    write(&zk, versioned_step(call, &zk, |version| Change::Delete { version })?)?;
    Ok(true)
}

pub fn set_acl(call: &Call) -> PhpResult<bool> {
    let (_, version, acl) = (call.string(0)?, convert::version(call, 1)?, call.array(2)?);
    let (handle, path) = target(call, false)?;
    let acl = acl_for(acl, &handle, &path)?;
    block_on(handle.change(Step { path, change: Change::SetAcl { acl, version } }))?;
    Ok(true)
}

pub fn ensure_path(call: &Call) -> PhpResult<()> {
    let (handle, path) = readable_target(call)?;
    Ok(block_on(handle.ensure_path(&path, CreateMode::PERSISTENT, RetryPolicy::Repeatable))?)
}

pub fn delete_recursive(call: &Call) -> PhpResult<()> {
    let (handle, path) = readable_target(call)?;
    Ok(block_on(handle.delete_recursive(&path))?)
}
