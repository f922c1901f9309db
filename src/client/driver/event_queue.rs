//! The events that wait for one thread, and the socket that tells an event loop of them.

use crate::session::{Event, EventKind};
use foldhash::HashSet;
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

/// Past so many waiting events, repeats are merged, so a slow callback does not fall ever further behind.
const MERGE_FROM: usize = 16;

#[derive(Default)]
pub(super) struct EventQueue {
    events: VecDeque<Event>,
    /// Half the length at which repeats are merged next.
    merged_length: usize,
    /// How many of the events are [urgent](is_urgent).
    urgent: usize,
    /// A pair of sockets; the first is readable while events wait.
    flag: Option<(UnixStream, UnixStream)>,
}

/// Whether it tells of the session or of what the program holds. Such events come in no floods.
fn is_urgent(event: &&Event) -> bool {
    !matches!(event.kind, EventKind::Node(..) | EventKind::Members(_))
}

impl EventQueue {
    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn has_urgent(&self) -> bool {
        self.urgent > 0
    }

    pub fn extend(&mut self, events: impl IntoIterator<Item = Event>) {
        self.events.extend(events.into_iter().inspect(|event| self.urgent += usize::from(is_urgent(&event))));
        if self.events.len() >= MERGE_FROM.max(self.merged_length * 2) {
            self.merge_repeats();
        }
        self.raise_flag();
    }

    pub fn pop(&mut self) -> Option<Event> {
        let event = self.events.pop_front();
        self.urgent -= event.iter().filter(is_urgent).count();
        self.note_removal();
        event
    }

    pub fn retain(&mut self, keep: impl FnMut(&Event) -> bool) {
        self.events.retain(keep);
        self.urgent = self.events.iter().filter(is_urgent).count();
        self.note_removal();
    }

    /// A new descriptor that is readable while events wait.
    pub fn descriptor(&mut self) -> io::Result<OwnedFd> {
        let (reader, writer) = self.flag.take().map_or_else(UnixStream::pair, Ok)?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        let copy = reader.try_clone();
        self.flag = Some((reader, writer));
        self.raise_flag();
        Ok(copy?.into())
    }

    fn note_removal(&mut self) {
        self.merged_length = self.merged_length.min(self.events.len());
        if self.events.is_empty() {
            self.events.shrink_to(64);
            if let Some((reader, _)) = &mut self.flag {
                while matches!(reader.read(&mut [0; 512]), Ok(512)) {}
            }
        }
    }

    fn raise_flag(&mut self) {
        if let Some((_, writer)) = self.flag.as_mut().filter(|_| !self.events.is_empty()) {
            // If the socket is full, it is readable anyway.
            let _ = writer.write(b"!");
        }
    }

    /// Keeps the last of each, so that every callback still ends on the latest state.
    fn merge_repeats(&mut self) {
        let mut later = HashSet::default();
        let mut keep: Vec<_> = self.events.iter().rev().map(|event| later.insert(event)).collect();
        self.retain(|_| keep.pop().unwrap_or(true));
        self.merged_length = self.events.len();
    }
}
