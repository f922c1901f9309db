//! `ZookeeperConfig`: the ensemble's list of members.

use super::object::ZooKeeper;
use super::reads;
use crate::php::classes::handlers::class;
use crate::php::classes::stubs::ZookeeperConfig::CLASS;
use crate::php::engine::{Binary, Call, Callable, Instance, Native, PhpResult, Reference, Zval};
use crate::php::wait;
use crate::proto::{Code, Error, Node, Path, Request};
use bytes::Bytes;
use once_cell::unsync::OnceCell;

/// The same for every client, whatever its chroot.
const NODE: &str = "/zookeeper/config";

#[derive(Default)]
pub struct EnsembleConfig(OnceCell<Instance<ZooKeeper>>);

impl Native for EnsembleConfig {
    fn visit(&self, visit: &mut dyn FnMut(&Zval)) {
        self.0.get().into_iter().for_each(|zk| visit(zk.value()));
    }
}

/// `ZooKeeper::getConfig()`.
pub fn of(call: &Call) -> PhpResult<Instance<EnsembleConfig>> {
    let zk = call.this::<ZooKeeper>()?;
    zk.handle()?;
    let config = Instance::<EnsembleConfig>::new(&CLASS)?;
    config.0.get_or_init(|| zk);
    Ok(config)
}

fn zookeeper(call: &Call) -> PhpResult<Instance<ZooKeeper>> {
    Ok(call.this::<EnsembleConfig>()?.0.get().cloned().ok_or(Error::new(Code::NOT_OPEN))?)
}

fn deliver(stat: Reference, node: Node) -> PhpResult<Option<Binary<Bytes>>> {
    stat.assign(node.stat)?;
    Ok(node.data.map(Binary))
}

fn get(call: &Call, callback: Option<Callable>, stat: Reference) -> PhpResult<Option<Binary<Bytes>>> {
    let zk = zookeeper(call)?;
    deliver(stat, reads::node(&zk, &zk.begin_call()?, &Path::trusted(NODE), callback, false)?)
}

/// `lists` has those that join, those that leave, and the whole new list.
fn change(call: &Call, lists: [Option<&[u8]>; 3], version: i64, stat: Reference) -> PhpResult<Option<Binary<Bytes>>> {
    let [joining, leaving, members] = lists;
    let handle = zookeeper(call)?.begin_call()?;
    deliver(stat, wait::call(handle.reconfigure(Request::Reconfig { joining, leaving, members, version }))?)
}

pub fn register() {
    class!(ZookeeperConfig {
        get: get,
        add: |call, members, version, stat| change(call, [Some(members), None, None], version, stat),
        remove: |call, members, version, stat| change(call, [None, Some(members), None], version, stat),
        set: |call, members, version, stat| change(call, [None, None, Some(members)], version, stat),
    })
    .holding::<EnsembleConfig>();
}
