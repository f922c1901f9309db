//! A program that reads through a cache, which must equal the tree once all is quiet.

use super::{PATHS, ROOTS};
use crate::model::Tree;
use crate::object::Object;
use std::rc::Rc;
use std::sync::Arc;
use zk_rs::proto::Path;
use zk_rs::recipes::{Cache, Query, View};

const QUERIES: [Query; 3] = [Query::Exists, Query::Data, Query::Children];

pub async fn browse(object: Rc<Object>) {
    let (stage, handle) = (&object.stage, &object.handle);
    let root = Path::trusted(stage.dice.pick(&ROOTS));
    let paths: Vec<_> = PATHS.into_iter().filter(|path| root.contains(path)).map(Path::trusted).collect();
    stage.audit.borrow_mut().cache_roots.push((*root).into());
    let cache = loop {
        object.start_afresh();
        let (cache, is_last) = (Cache::open(handle, root.clone()), !stage.is_stormy());
        let (path, query) = (stage.dice.pick(&paths), stage.dice.pick(&QUERIES));
        if object.call("read", cache.read(handle, &path, query)).await.is_ok() && is_last {
            break cache;
        }
        object.linger().await;
    };
    object.rest().await;
    for path in &paths {
        for query in QUERIES {
            // A hit, so that no read from the server can stand in for the cache.
            let (cached, actual) = (cache.hit(path, query), view(&stage.ensemble.borrow().leader.tree, path, query));
            assert!(cached.as_ref() == Some(&actual), "a cache equals the tree: {object} has {cached:?} for {path}");
        }
    }
}

fn view(tree: &Tree, path: &str, query: Query) -> View {
    let node = tree.get(path).ok();
    match query {
        Query::Exists => View::Exists(node.is_some()),
        Query::Data => View::Data(node.and_then(|node| node.data.0.as_deref()).map(Arc::from)),
        Query::Children => View::Children(tree.children(path).map(Box::from).collect()),
    }
}
