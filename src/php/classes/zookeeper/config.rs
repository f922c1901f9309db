//! `ZookeeperConfig`: the ensemble's list of members.

use super::{ZooKeeper, reads};
use crate::client::block_on;
use crate::php::engine::{Binary, Call, Class, ClassId, Instance, Native, PhpResult, Zval, method};
use crate::proto::{Code, Error, Node, Path, Request};
use bytes::Bytes;
use once_cell::unsync::OnceCell;

static CLASS: ClassId = ClassId::new();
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

fn deliver(call: &Call, stat_position: u32, node: Node) -> PhpResult<Option<Binary<Bytes>>> {
    call.assign(stat_position, node.stat)?;
    Ok(node.data.map(Binary))
}

fn get(call: &Call) -> PhpResult<Option<Binary<Bytes>>> {
    let (callback, zk) = (call.nullable_callable(0)?, zookeeper(call)?);
    deliver(call, 1, reads::node(&zk, &zk.begin_call()?, &Path::trusted(NODE), callback, false)?)
}

/// Puts the members where they go among joining, leaving and the whole new list.
type Placement = fn(Option<&[u8]>) -> [Option<&[u8]>; 3];

fn change(call: &Call, place: Placement) -> PhpResult<Option<Binary<Bytes>>> {
    let ([joining, leaving, members], version) = (place(Some(call.string(0)?)), call.int(1)?.unwrap_or(-1));
    let handle = zookeeper(call)?.begin_call()?;
    deliver(call, 2, block_on(handle.reconfigure(Request::Reconfig { joining, leaving, members, version }))?)
}

pub fn register() {
    let methods = [
        method!("get($watcher_cb = null, &$stat_info = null)", get),
        method!("add($members, $version = -1, &$stat_info = null)", |call| change(call, |given| [given, None, None])),
        method!("remove($members, $version = -1, &$stat_info = null)", |call| change(call, |given| [
            None, given, None
        ])),
        method!("set($members, $version = -1, &$stat_info = null)", |call| change(call, |given| [None, None, given])),
    ];
    Class::register(&CLASS, "ZookeeperConfig", None, &methods, true).holding::<EnsembleConfig>();
}
