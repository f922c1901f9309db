//! A program that reads a node again whenever it hears of it, and so must end up knowing the tree.

use super::{PATHS, ROOTS};
use crate::model::parent_of;
use crate::object::Object;
use crate::stage::{Phase, T};
use crate::trace::{NEVER, note};
use std::collections::BTreeMap;
use std::rc::Rc;
use zk_rs::proto::{EventType, Path, Reply, Result, Stat, WatchKind};
use zk_rs::recipes::Watch;
use zk_rs::session::{Event, EventKind, Lookup, Subscription, Token};

#[derive(Clone, Copy, Debug)]
enum Way {
    Callback(Lookup),
    Node,
    Subtree,
}

/// A node's birth and its number of changes of one kind; none if it is not there.
type Version = Option<(i64, i64, i32)>;

fn version(kind: WatchKind, stat: Option<Stat>) -> Version {
    stat.map(|stat| (stat.czxid.0, stat.ctime, if kind == WatchKind::Data { stat.version } else { stat.cversion }))
}

struct Watcher<'a> {
    object: &'a Object,
    token: Token,
    recipe: Option<Watch>,
    /// The position in the log from before it began.
    since: usize,
    heard: Vec<(EventType, Path)>,
    known: BTreeMap<(Path, WatchKind), Version>,
    /// What it has yet to read.
    stale: Vec<(Path, WatchKind)>,
}

pub async fn watch(object: Rc<Object>) {
    let stage = &object.stage;
    loop {
        object.start_afresh();
        let (token, since) = (object.handle.owner.new_token(), stage.ensemble.borrow().common_history());
        let (recipe, heard, known, stale) = Default::default();
        let mut watcher = Watcher { object: &object, token, recipe, since, heard, known, stale };
        match watcher.start().await {
            Ok(true) if watcher.follow().await => return watcher.check(),
            Ok(true) => watcher.cancel(),
            Ok(false) => {}
            // A start that was dropped leaves its watch to the object's end.
            Err(_) => object.close(),
        }
        object.linger().await;
    }
}

impl Watcher<'_> {
    /// Returns whether there is a watch now.
    async fn start(&mut self) -> Result<bool> {
        use {Lookup::*, Way::*};
        let (object, dice) = (self.object, &self.object.stage.dice);
        let way = dice.pick(&[Callback(Exists), Callback(Data), Callback(Children), Node, Subtree, Subtree]);
        let path = Path::trusted(dice.pick(if matches!(way, Subtree) || dice.one_in(2) { &ROOTS } else { &PATHS }));
        note!(object.stage.trace, "{object} watches {path} by {way:?}");
        if let Callback(lookup) = way {
            let look = object.handle.look(&path, lookup, Some(Subscription::callback(self.token)));
            let stat = object.call("look", look).await?.as_ref().and_then(Reply::stat);
            let kind = if lookup == Children { WatchKind::Children } else { WatchKind::Data };
            self.known.insert((path, kind), version(kind, stat));
            return Ok(stat.is_some() || lookup == Exists);
        }
        let start = Watch::start(&object.handle, self.token, &path, matches!(way, Subtree));
        self.recipe = Some(object.call("watch", start).await?);
        self.stale = match way {
            Subtree => {
                let below = PATHS.into_iter().filter(|other| path.contains(other));
                below.map(|other| (Path::trusted(other), WatchKind::Data)).collect()
            }
            _ => vec![(path.clone(), WatchKind::Data), (path, WatchKind::Children)],
        };
        self.known = self.stale.iter().map(|key| (key.clone(), None)).collect();
        Ok(true)
    }

    /// Keeps up with the events for a while, and returns whether it has done so to the end.
    async fn follow(&mut self) -> bool {
        let (object, stage) = (self.object, &self.object.stage);
        let mut until = stage.now() + stage.dice.span(&[T / 8, 2 * T, 20 * T]);
        loop {
            self.take_events();
            if !stage.is_stormy() {
                until = NEVER;
            }
            if object.is_closed() || until <= stage.now() {
                return false;
            } else if !self.stale.is_empty() {
                self.read_stale().await;
            } else if stage.phase.get() == Phase::Quiet {
                return true;
            } else {
                let phase = stage.phase.get();
                object.is_done.set(phase == Phase::Calm);
                let has_news = || !object.inbox.borrow().is_empty() || object.is_closed() || stage.phase.get() != phase;
                object.idle(until, has_news).await;
                object.is_done.set(false);
            }
        }
    }

    fn take_events(&mut self) {
        let object = self.object;
        for Event { token, kind } in object.inbox.take() {
            let (EventKind::Node(event, path), true) = (kind, token == self.token) else { continue };
            let ensemble = object.stage.ensemble.borrow();
            let causes = ensemble.changes_since(self.since).filter(|change| match event {
                EventType::Child => change.event != EventType::Changed && *parent_of(&change.path) == *path,
                _ => change.event == event && *change.path == *path,
            });
            let earlier = self.heard.iter().filter(|heard| heard.0 == event && heard.1 == path);
            assert!(earlier.count() < causes.count(), "no event without a change: {object} heard {event:?} {path}");
            let concerns = |key: &&(Path, WatchKind)| match event {
                _ if key.0 != path => false,
                EventType::Created | EventType::Deleted => true,
                EventType::Changed => key.1 == WatchKind::Data,
                EventType::Child => key.1 == WatchKind::Children,
            };
            let count = self.stale.len();
            self.stale.extend(self.known.keys().filter(concerns).cloned());
            assert!(self.stale.len() > count, "no event without a change: {object} does not watch {event:?} {path}");
            self.heard.push((event, path));
        }
    }

    async fn read_stale(&mut self) {
        self.stale.sort();
        self.stale.dedup();
        let paths: Vec<_> = self.stale.iter().map(|(path, _)| path.clone()).collect();
        let reading = self.object.handle.get_many(&paths, |node| node.stat);
        let Ok(stats) = self.object.call("get_many", reading).await else { return };
        for ((path, kind), stat) in self.stale.drain(..).zip(stats) {
            self.known.insert((path, kind), version(kind, stat));
        }
    }

    fn cancel(&self) {
        note!(self.object.stage.trace, "{} stops watching", self.object);
        match &self.recipe {
            Some(recipe) => recipe.cancel(),
            None => self.object.host.session.lock().unsubscribe(self.token),
        }
    }

    fn check(&self) {
        let (object, ensemble) = (self.object, self.object.stage.ensemble.borrow());
        for ((path, kind), known) in &self.known {
            let actual = ensemble.leader.tree.get(path).ok().map(|node| {
                (node.czxid, node.ctime, if *kind == WatchKind::Data { node.version } else { node.cversion() })
            });
            assert!(
                *known == actual,
                "every watcher hears of the last change: {object} has {known:?} for {kind:?} of {path}, which is {actual:?}"
            );
        }
    }
}
