//! A program that keeps an ephemeral node, at a path that others want too.
//!
//! It pays no heed to news of a loss and goes on writing its node, so only the session's own rules
//! keep it from touching a rival's.

use crate::audit::tag_bytes;
use crate::model::{Change, Ensemble, Node, parent_of};
use crate::object::Object;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use zk_rs::proto::{Code, CreateMode, OPEN_ACL, Path, Situation};
use zk_rs::session::{Caller, EventKind, Program, RetryPolicy, Role, Step, Token};

pub static RETURNS: Returns =
    Returns { expired: [AtomicU64::new(0), AtomicU64::new(0)], owed: [AtomicU64::new(0), AtomicU64::new(0)] };

/// Of plain nodes in all schedules: how many were lost, and how many came back.
pub struct Returns {
    /// Those whose session expired.
    expired: [AtomicU64; 2],
    /// Those whose session expired once, with the path free, the parent still there and no sibling that came and went.
    owed: [AtomicU64; 2],
}

impl Returns {
    pub fn report(&self, schedules: u64) {
        let [expired, owed] =
            [&self.expired, &self.owed].map(|counts| counts.each_ref().map(|count| count.load(Relaxed)));
        println!("plain nodes that came back after any expiries: {} of {}", expired[1], expired[0] + expired[1]);
        println!("after a single one with nothing in the way: {} of {}", owed[1], owed[0] + owed[1]);
        assert!(owed[1] >= schedules / 1000, "too few schedules restore a plain node to show anything");
    }
}

struct Residence {
    role: Role,
    token: Token,
    path: Path,
    /// The data that the node may have: more than one after a write with an unknown outcome.
    data: Vec<[u8; 8]>,
    /// The position in the log from which reads were current when it was created.
    since: usize,
    /// The transaction that created it, and how often the session had been replaced by then.
    birth: Option<(i64, u64)>,
}

pub async fn reside(object: Rc<Object>, role: Role, name: &str) {
    let (stage, handle) = (&object.stage, &object.handle);
    let sequential = role != Role::Plain && stage.dice.one_in(2);
    let parent = Path::trusted("/homes");
    let wanted = parent.child(name);
    loop {
        object.start_afresh();
        let (data, since) = (new_data(&object), stage.ensemble.borrow().common_history());
        let handle = &Program::begin(handle, Caller::Main);
        let create = || handle.write(Step::ephemeral(&wanted, &data, OPEN_ACL, sequential, role), RetryPolicy::Once);
        match object.call("create", handle.under(&parent, CreateMode::PERSISTENT, create)).await {
            Ok(written) => {
                let node = written.node.unwrap();
                let birth = node.czxid().map(|czxid| (czxid.0, handle.session.lock().epoch()));
                let token = node.keep();
                let mut residence = Residence { role, token, path: written.path, data: vec![data], since, birth };
                // A sequential presence comes back under a new number, so the old path is not its own to write.
                let may_write = !(sequential && role == Role::Presence);
                if stays(&object, &mut residence, may_write).await {
                    object.rest().await;
                    return check(&object, &residence);
                }
                let delete = handle.write(Step::delete(&residence.path, -1), RetryPolicy::Once);
                if !may_write || stage.dice.one_in(3) || object.call("delete", delete).await.is_err() {
                    object.close();
                }
            }
            Err(error) if error.code == Code::NODEEXISTS && !stage.is_stormy() => return object.rest().await,
            Err(_) => {}
        }
        object.linger().await;
    }
}

fn new_data(object: &Object) -> [u8; 8] {
    tag_bytes(object.stage.audit.borrow_mut().new_tag())
}

/// Lives with the node for a while, and returns whether it keeps it to the end.
async fn stays(object: &Object, residence: &mut Residence, may_write: bool) -> bool {
    loop {
        object.linger().await;
        if object.is_closed() || (object.stage.is_stormy() && object.stage.dice.one_in(3)) {
            return false;
        } else if !object.stage.is_stormy() {
            return true;
        } else if may_write {
            let data = new_data(object);
            let handle = Program::begin(&object.handle, Caller::Main);
            match object.call("set", handle.write(Step::set(&residence.path, &data, -1), RetryPolicy::Once)).await {
                Ok(_) => residence.data = vec![data],
                Err(error) if error.situation == Situation::OutcomeUnknown => residence.data.push(data),
                Err(_) => {}
            }
        }
    }
}

/// Whether anything but one expiry stands between a plain node and its return.
fn is_in_the_way(ensemble: &Ensemble, residence: &Residence, is_own: impl Fn(&Node) -> bool) -> bool {
    let changes =
        || ensemble.changes_since(residence.since).filter(|it| parent_of(&it.path) == parent_of(&residence.path));
    let was_created =
        |node: &Node| changes().any(|it| it.before.is_none() && it.after.as_ref().unwrap().czxid == node.czxid);
    let hinders = |change: &Change| match (&change.before, &change.after) {
        (Some(gone), None) => !is_own(gone) && was_created(gone),
        (None, Some(node)) => {
            *change.path == *residence.path && Some(node.czxid) > residence.birth.map(|birth| birth.0) && !is_own(node)
        }
        _ => false,
    };
    ensemble.leader.wipes > 0 || changes().any(hinders)
}

/// The node is there with its latest data, or it was lost for a reason and the program was told.
fn check(object: &Object, residence: &Residence) {
    let (machine, ensemble) = (object.host.session.lock(), object.stage.ensemble.borrow());
    let is_own = |node: &Node| residence.data.iter().any(|data| data == node.data.bytes());
    let expiries = residence.birth.map(|(_, epoch)| machine.epoch() - epoch);
    let is_owed = expiries.is_some_and(|count| count <= 1) && !is_in_the_way(&ensemble, residence, is_own);
    if residence.role == Role::Plain && expiries != Some(0) {
        let is_back = usize::from(machine.ledger().node_path(residence.token).is_some());
        RETURNS.expired[is_back].fetch_add(1, Relaxed);
        RETURNS.owed[is_back].fetch_add(is_owed.into(), Relaxed);
    }
    let Some(path) = machine.ledger().node_path(residence.token) else {
        let was_told = object.inbox.borrow().iter().any(|event| event.kind == EventKind::Lost(residence.path.clone()));
        assert!(was_told, "restored nodes come back: {object} was not told of losing {}", residence.path);
        let has_reason = match residence.role {
            Role::Plain => !is_owed,
            role => role == Role::Claim,
        };
        return assert!(has_reason, "restored nodes come back: {object} lost {} to nobody", residence.path);
    };
    let node = ensemble.leader.tree.get(path);
    let node = node.unwrap_or_else(|_| panic!("restored nodes come back: {path} of {object} is missing"));
    let is_back = node.owner == machine.identity().0.0 && is_own(node);
    let awaits_path = residence.role == Role::Presence && node.owner != machine.identity().0.0;
    assert!(is_back || awaits_path, "restored nodes come back: {path} of {object} is {node:?}");
    object.stage.audit.borrow_mut().wanted_nodes.extend(is_back.then(|| (**path).into()));
}
