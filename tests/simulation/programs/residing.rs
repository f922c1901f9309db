//! A program that keeps an ephemeral node, at a path that others want too.
//!
//! It pays no heed to news of a loss and goes on writing its node, so only the session's own rules
//! keep it from touching a rival's.

use crate::audit::tag_bytes;
use crate::model::Node;
use crate::object::Object;
use std::rc::Rc;
use zk_rs::proto::{Code, CreateMode, OPEN_ACL, Path, Situation};
use zk_rs::session::{Manner, News, Role, Step, Token};

struct Residence {
    role: Role,
    token: Token,
    path: Path,
    /// The data that the node may have: more than one after a write with an unknown outcome.
    data: Vec<[u8; 8]>,
    /// The position in the log from before it was created.
    since: usize,
}

pub async fn reside(object: Rc<Object>, role: Role, name: &str) {
    let (stage, handle) = (&object.stage, &object.handle);
    let sequential = role != Role::Plain && stage.dice.one_in(2);
    let parent = Path::trusted("/homes");
    let wanted = parent.child(name);
    loop {
        object.start_afresh();
        let (data, since) = (new_data(&object), stage.ensemble.borrow().leader.log.len());
        let create = || handle.write(Step::ephemeral(&wanted, &data, OPEN_ACL, sequential, role), Manner::Once);
        match object.call("create", handle.under(&parent, CreateMode::PERSISTENT, create)).await {
            Ok(written) => {
                let token = written.node.unwrap().keep();
                let mut residence = Residence { role, token, path: written.path, data: vec![data], since };
                // A sequential presence comes back under a new number, so the old path is not its own to write.
                let may_write = !(sequential && role == Role::Presence);
                if stays(&object, &mut residence, may_write).await {
                    object.rest().await;
                    return check(&object, &residence);
                }
                let delete = handle.write(Step::delete(&residence.path, -1), Manner::Once);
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
            match object.call("set", object.handle.write(Step::set(&residence.path, &data, -1), Manner::Once)).await {
                Ok(_) => residence.data = vec![data],
                Err(error) if error.situation == Situation::OutcomeUnknown => residence.data.push(data),
                Err(_) => {}
            }
        }
    }
}

/// The node is there with its latest data, or it was lost for a reason and the program was told.
fn check(object: &Object, residence: &Residence) {
    let (machine, ensemble) = (object.host.session.lock(), object.stage.ensemble.borrow());
    let is_own = |node: &Node| residence.data.iter().any(|data| data == node.data.bytes());
    let Some(path) = machine.node_path(residence.token) else {
        let was_told = object.inbox.borrow().iter().any(|event| event.news == News::Lost(residence.path.clone()));
        assert!(was_told, "restored nodes come back: {object} was not told of losing {}", residence.path);
        let changes = ensemble.changes_since(residence.since).filter(|change| *change.path == *residence.path);
        let had_rival = changes.filter_map(|change| change.after.as_ref()).any(|node| !is_own(node));
        let has_reason = match residence.role {
            Role::Plain => had_rival || ensemble.leader.wipes > 0,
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
