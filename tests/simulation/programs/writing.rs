//! Programs that write. Each write has a tag, by which the audit counts how often it was applied.

use super::{COUNTER, PATHS};
use crate::audit::tag_bytes;
use crate::model::parent_of;
use crate::object::Object;
use crate::stage::T;
use crate::trace::MS;
use std::rc::Rc;
use zk_rs::proto::{CreateMode, Error, OPEN_ACL, Path};
use zk_rs::recipes::Counter;
use zk_rs::session::{RetryPolicy, Step};

/// Changes the tree during the storm only: a later change would cover up one that a watcher missed.
pub async fn edit(object: Rc<Object>) {
    let (stage, handle) = (&object.stage, &object.handle);
    while stage.is_stormy() {
        object.start_afresh();
        let tag = stage.audit.borrow_mut().new_tag();
        let data = tag_bytes(tag);
        let (steps, is_tagged) = choose_steps(&object, &data);
        let result =
            object.call("commit", async { handle.commit(&steps, RetryPolicy::Once).await.map_err(Error::from) }).await;
        if is_tagged {
            stage.audit.borrow_mut().report(tag, &result);
        }
        let pause = stage.dice.span(&[0, 0, 50 * MS, T / 4, T]);
        object.idle(stage.now() + 1 + pause, || false).await;
    }
    object.rest().await;
}

/// Steps that are likely to succeed, and whether one of them writes `data`.
fn choose_steps<'a>(object: &Object, data: &'a [u8]) -> (Vec<Step<'a>>, bool) {
    let (dice, ensemble) = (&object.stage.dice, object.stage.ensemble.borrow());
    let tree = &ensemble.leader.tree;
    let mut name = dice.pick(&PATHS);
    while tree.get(parent_of(name)).is_err() {
        name = parent_of(name);
    }
    let path = &Path::trusted(name);
    let (create, delete) = (Step::create(path, data, OPEN_ACL, CreateMode::PERSISTENT), Step::delete(path, -1));
    match (tree.get(name), dice.below(5)) {
        (Err(_), _) => (vec![create], true),
        (Ok(node), 0 | 1) if node.children == 0 => (vec![delete], false),
        (Ok(node), 2) if node.children == 0 => (vec![delete, create], true),
        (Ok(_), _) => (vec![Step::set(path, data, -1)], true),
    }
}

pub async fn count(object: Rc<Object>) {
    let counter = Counter(Path::trusted(COUNTER));
    loop {
        object.start_afresh();
        let amount = object.stage.audit.borrow_mut().new_tag();
        let result = object.call("add", counter.add(&object.handle, amount)).await;
        object.stage.audit.borrow_mut().report(amount, &result);
        if result.is_ok() && !object.stage.is_stormy() {
            return object.rest().await;
        }
        object.linger().await;
    }
}
