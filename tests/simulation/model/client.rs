//! One connection as its server sees it: requests are answered in order, from that server's tree.

use super::tree::{Change, Node, Tree, parent_of};
use super::watches::Watches;
use super::wire::{Answer, Local, NONODE, NOWATCHER, Path, Record};
use super::{ConnectionId, Release};
use crate::trace::{Trace, note};
use std::collections::VecDeque;
use std::rc::Rc;
use zk_rs::proto::EventType;

pub struct Client {
    trace: Rc<Trace>,
    pub id: ConnectionId,
    /// None until the hello has come, and 0 until a new session is granted.
    pub session: Option<i64>,
    pub input: Vec<u8>,
    pub output: Vec<u8>,
    pub is_closed: bool,
    /// Requests in order. `None` stands for one that is with the leader, and holds up those behind it.
    pub queue: VecDeque<Option<(i32, Local)>>,
    pub watches: Watches,
}

impl Client {
    pub fn new(trace: Rc<Trace>, id: ConnectionId, release: Release) -> Self {
        let (input, output, queue) = (Vec::new(), Vec::new(), VecDeque::new());
        Self { trace, id, session: None, input, output, is_closed: false, queue, watches: Watches::new(release) }
    }

    pub fn send(&mut self, frame: &Record) {
        if !self.is_closed {
            self.output.extend_from_slice(&frame.0);
        }
    }

    pub fn reply(&mut self, xid: i32, zxid: i64, answer: &Answer) {
        note!(self.trace, "  c{} <- #{xid} code {} at zxid {zxid}", self.id, answer.as_ref().err().unwrap_or(&0));
        self.send(&Record::reply(xid, zxid, answer));
    }

    fn notify(&mut self, event: EventType, path: &str) {
        note!(self.trace, "  c{} <- {event:?} {path}", self.id);
        self.send(&Record::notification(event as i32, path));
    }

    pub fn fire_watches(&mut self, change: &Change) {
        if self.watches.fire(change.event, &change.path) {
            self.notify(change.event, &change.path);
        }
        if change.event != EventType::Changed && self.watches.fire(EventType::Child, parent_of(&change.path)) {
            self.notify(EventType::Child, parent_of(&change.path));
        }
    }

    /// Answers the requests that nothing holds up.
    pub fn serve(&mut self, tree: &Tree, zxid: i64) {
        while let Some((xid, request)) = self.queue.front_mut().and_then(Option::take) {
            self.queue.pop_front();
            let answer = self.answer(&request, tree);
            self.reply(xid, zxid, &answer);
        }
    }

    fn answer(&mut self, request: &Local, tree: &Tree) -> Answer {
        Ok(match request {
            Local::Exists { path, watch } => {
                watch.then(|| self.watches.add_data(path));
                Record::new().stat(tree.get(path)?)
            }
            Local::Data { path, watch } => {
                let node = tree.get(path)?;
                watch.then(|| self.watches.add_data(path));
                Record::new().data(&node.data).stat(node)
            }
            Local::Children { path, watch, with_stat } => {
                let node = tree.get(path)?;
                watch.then(|| self.watches.add_children(path));
                let names = Record::new().texts(tree.children(path));
                if *with_stat { names.stat(node) } else { names }
            }
            Local::Acl(path) => Record::new().int(1).int(31).text("world").text("anyone").stat(tree.get(path)?),
            Local::MultiRead(steps) => {
                let add = |body: Record, step| match self.answer(step, tree) {
                    Ok(result) => body.step(if matches!(step, Local::Data { .. }) { 4 } else { 8 }, &result),
                    Err(code) => body.failed_step(code),
                };
                steps.iter().fold(Record::new(), add).end_of_steps()
            }
            Local::Ephemerals(prefix) => {
                let own = tree.ephemerals(self.session.unwrap()).map(|path| &**path);
                Record::new().texts(own.filter(|path| path.starts_with(&**prefix)))
            }
            Local::SetWatches { since, data, absent, children } => {
                self.replay(data, tree, EventType::Changed, |node| node.mzxid > *since, Watches::add_data);
                for path in absent {
                    match tree.get(path) {
                        Err(NONODE) => self.watches.add_data(path),
                        _ => self.notify(EventType::Created, path),
                    }
                }
                self.replay(children, tree, EventType::Child, |node| node.pzxid > *since, Watches::add_children);
                Record::default()
            }
            Local::WatchTree(path) => {
                self.watches.add_tree(path);
                Record::new().int(0)
            }
            Local::RemoveWatches { path, kind } if !self.watches.remove(path, *kind) => return Err(NOWATCHER),
            Local::RemoveWatches { .. } | Local::Ping => Record::default(),
        })
    }

    fn replay(
        &mut self,
        paths: &[Path],
        tree: &Tree,
        event: EventType,
        has_changed: impl Fn(&Node) -> bool,
        arm: fn(&mut Watches, &Path),
    ) {
        for path in paths {
            match tree.get(path) {
                Err(_) => self.notify(EventType::Deleted, path),
                Ok(node) if has_changed(node) => self.notify(event, path),
                Ok(_) => arm(&mut self.watches, path),
            }
        }
    }
}
