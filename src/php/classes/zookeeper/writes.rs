//! `ZooKeeper`'s methods that write, and the steps that they share with transactions.

use super::object::ZooKeeper;
use super::reads::{readable_target, target};
use crate::php::classes::convert;
use crate::php::engine::{Abort, Call, Deferred, Instance, PhpResult, Reference, Zval};
use crate::php::wait;
use crate::proto::{Acl, CreateMode};
use crate::session::{Change, Handle, Program, RetryPolicy, Step, Written};
use std::borrow::Cow;

pub fn create_step<'a>(
    zk: &ZooKeeper,
    given: &[u8],
    data: Option<&'a [u8]>,
    acl: Option<&Zval>,
    flags: i64,
    ttl: Option<i64>,
) -> PhpResult<Step<'a>> {
    let handle = zk.handle()?;
    let (mode, role) = convert::create_mode(flags, ttl)?;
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

pub fn set_step<'a>(zk: &ZooKeeper, path: &[u8], data: Option<&'a [u8]>, version: i64) -> PhpResult<Step<'a>> {
    let version = convert::version(version)?;
    Ok(Step { path: zk.handle()?.resolve(path)?, change: Change::Set { data: data.map(Cow::from), version } })
}

pub fn versioned_step(
    zk: &ZooKeeper,
    path: &[u8],
    version: i64,
    change: fn(i32) -> Change<'static>,
) -> PhpResult<Step<'static>> {
    let version = convert::version(version)?;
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
    let written = wait::call(handle.change(step))?;
    Ok((handle, written))
}

fn create_node(zk: &Instance<ZooKeeper>, step: Step) -> PhpResult<String> {
    let (handle, mut written) = write(zk, step)?;
    Ok(adopt(&handle, &mut written))
}

pub fn create(call: &Call, path: &[u8], data: Option<&[u8]>, acl: Option<&Zval>, flags: i64) -> PhpResult<String> {
    let zk = call.this::<ZooKeeper>()?;
    create_node(&zk, create_step(&zk, path, data, acl, flags, None)?)
}

pub fn create_with_ttl(
    call: &Call,
    path: Deferred<&[u8]>,
    data: Deferred<Option<&[u8]>>,
    ttl: Deferred<i64>,
    acl: Deferred<Option<&Zval>>,
    flags: Deferred<i64>,
) -> PhpResult<String> {
    let (ttl, zk) = (ttl()?, call.this::<ZooKeeper>()?);
    create_node(&zk, create_step(&zk, path()?, data()?, acl()?, flags()?, Some(ttl))?)
}

pub fn set(call: &Call, path: &[u8], data: Option<&[u8]>, version: i64, stat: Reference) -> PhpResult<bool> {
    let zk = call.this::<ZooKeeper>()?;
    let (_, written) = write(&zk, set_step(&zk, path, data, version)?)?;
    stat.assign(written.stat.map(|stat| zk.shown_stat(&written.path, stat)))?;
    Ok(true)
}

pub fn delete(call: &Call, path: &[u8], version: i64) -> PhpResult<bool> {
    let zk = call.this::<ZooKeeper>()?;
    write(&zk, versioned_step(&zk, path, version, |version| Change::Delete { version })?)?;
    Ok(true)
}

pub fn set_acl(call: &Call, path: Deferred<&[u8]>, version: Deferred<i64>, acl: Deferred<&Zval>) -> PhpResult<bool> {
    let (path, version, acl) = (path()?, convert::version(version()?)?, Some(acl()?));
    let (handle, path) = target(&call.this()?, path, false)?;
    let acl = acl_for(acl, &handle, &path)?;
    wait::call(handle.change(Step { path, change: Change::SetAcl { acl, version } }))?;
    Ok(true)
}

pub fn ensure_path(call: &Call, path: &[u8]) -> PhpResult<()> {
    let (handle, path) = readable_target(call, path)?;
    Ok(wait::call(handle.ensure_path(&path, CreateMode::PERSISTENT, RetryPolicy::Repeatable))?)
}

pub fn delete_recursive(call: &Call, path: &[u8]) -> PhpResult<()> {
    let (handle, path) = readable_target(call, path)?;
    Ok(wait::call(handle.delete_recursive(&path))?)
}
