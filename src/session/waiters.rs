//! The futures that wait for the machine, and which change or time wakes each.

use super::{Time, Token};
use slab::Slab;
use std::collections::BTreeSet;
use std::task::Waker;

/// What a waiter depends on, beside the state of the connection and the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// The node, watch or task of that name. An owner's session token stands for its membership and state.
    Token(Token),
    /// Any ephemeral node.
    AnyNode,
    /// The parents that recipes have made.
    Containers,
}

/// Names a waiter from its [registration](Waiters::add) to its [removal](Waiters::remove).
#[derive(Clone, Copy)]
pub(super) struct WaiterId(usize);

struct Waiter {
    waker: Waker,
    deadline: Option<Time>,
}

#[derive(Default)]
pub(super) struct Waiters {
    all: Slab<Waiter>,
    by_topic: BTreeSet<(Topic, usize)>,
    /// Ordered like a heap, but a waiter that leaves can take its timer along.
    timers: BTreeSet<(Time, usize)>,
    /// The earliest time that the future which is being polled has asked for.
    alarm: Option<Time>,
}

impl Waiters {
    pub fn add(&mut self, topics: impl Iterator<Item = Topic>, waker: &Waker) -> WaiterId {
        let id = self.all.insert(Waiter { waker: waker.clone(), deadline: None });
        self.by_topic.extend(topics.map(|topic| (topic, id)));
        WaiterId(id)
    }

    /// A future is about to look.
    pub fn clear_alarm(&mut self) {
        self.alarm = None;
    }

    /// The future that is looking wants to look again at `time`, if not before.
    pub fn set_alarm(&mut self, time: Time) {
        self.alarm = Time::earliest([self.alarm, Some(time)]);
    }

    /// It has looked, and waits on.
    pub fn renew(&mut self, WaiterId(id): WaiterId, waker: &Waker) {
        self.all[id].waker.clone_from(waker);
        self.set_deadline(id, self.alarm);
    }

    /// `topics` are those that it was added with.
    pub fn remove(&mut self, WaiterId(id): WaiterId, topics: impl Iterator<Item = Topic>) {
        self.set_deadline(id, None);
        self.all.remove(id);
        topics.for_each(|topic| _ = self.by_topic.remove(&(topic, id)));
        if self.all.is_empty() && self.all.capacity() > 64 {
            self.all = Slab::new();
        }
    }

    fn set_deadline(&mut self, id: usize, deadline: Option<Time>) {
        let before = std::mem::replace(&mut self.all[id].deadline, deadline);
        if before != deadline {
            before.into_iter().for_each(|time| _ = self.timers.remove(&(time, id)));
            self.timers.extend(deadline.map(|time| (time, id)));
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub fn wake(&self, topic: Topic) {
        if !self.all.is_empty() {
            let concerned = self.by_topic.range((topic, 0)..).take_while(|(other, _)| *other == topic);
            concerned.for_each(|(_, id)| self.all[*id].waker.wake_by_ref());
        }
    }

    pub fn wake_all(&self) {
        self.all.iter().for_each(|(_, waiter)| waiter.waker.wake_by_ref());
    }

    pub fn wake_due(&mut self, now: Time) {
        while let Some(&(_, id)) = self.timers.first().filter(|(time, _)| *time <= now) {
            self.set_deadline(id, None);
            self.all[id].waker.wake_by_ref();
        }
    }
}
