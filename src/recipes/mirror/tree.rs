//! What a mirror knows of its subtree, and what it has yet to read. It does no I/O.

use super::count::Count;
use super::jobs::{Job, Jobs, NAMES_PER_BATCH, Purpose};
use crate::proto::{EventType, Names, Path, Zxid};
use crate::session::KnownState;
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Memory beside the bytes themselves: the map's slot and the allocator's share.
const NODE_OVERHEAD: usize = 256;
const NAME_OVERHEAD: usize = 48;

/// Whether an entry's data is the server's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Currency {
    Current,
    /// A change was reported, and a read will fetch it.
    Changed,
    /// Anything may have happened to the node, and a read will tell.
    Unverified,
}

pub(super) struct Entry {
    pub known: KnownState,
    pub currency: Currency,
    /// The outer `None`: not read yet, or not readable.
    pub data: Option<Option<Arc<[u8]>>>,
    /// `None` while they are not known.
    pub children: Option<BTreeSet<Box<str>>>,
    pub listing: bool,
    /// Looked up since the last eviction.
    pub wanted: bool,
    /// The stat's count of changes to the children, as the last read and the notifications since have it.
    pub cversion: i32,
    /// The server's last transaction when the node was last read.
    pub verified: Zxid,
    /// Its data is too much to be read again just to audit it.
    pub is_large: bool,
    /// Bytes of `children`.
    names_size: usize,
}

impl Entry {
    const UNKNOWN: Self = Self {
        known: KnownState::Absent,
        currency: Currency::Unverified,
        data: None,
        children: None,
        listing: false,
        wanted: false,
        cversion: 0,
        verified: Zxid(0),
        is_large: false,
        names_size: 0,
    };

    pub fn is_pending(&self) -> bool {
        self.currency != Currency::Current || self.listing
    }

    fn size(&self, path: &str) -> usize {
        NODE_OVERHEAD + path.len() + self.names_size + self.data.iter().flatten().map(|data| data.len()).sum::<usize>()
    }

    pub fn set_children(&mut self, names: Option<&Names>) {
        self.children = names.map(|names| names.iter().map(Box::from).collect());
        self.names_size = self.children.iter().flatten().map(|name| NAME_OVERHEAD + name.len()).sum();
    }
}

pub(in crate::recipes) struct Tree {
    pub(super) root: Path,
    pub(super) entries: HashMap<Path, Entry>,
    pub(super) size: usize,
    /// The first walk is over. What it found is not reported.
    pub(super) is_loaded: bool,
    pub(super) keeps_data: bool,
    /// It has outgrown its room, so only what is asked for is read.
    pub(super) is_partial: bool,
    /// Nodes whose list was over the limit, with the number of children that they had.
    pub(super) unlistable: HashMap<Path, usize>,
    pub(super) jobs: Jobs,
    pub(super) count: Count,
    pub(super) changes: Vec<(EventType, Path)>,
    revision: u64,
}

impl Tree {
    pub(super) fn new(root: Path, keeps_data: bool) -> Self {
        Self {
            root,
            entries: HashMap::default(),
            size: 0,
            is_loaded: false,
            keeps_data,
            is_partial: false,
            unlistable: HashMap::default(),
            jobs: Jobs::default(),
            count: Count::default(),
            changes: Vec::new(),
            revision: 0,
        }
    }

    /// The root's readable children with their data, in order of name.
    pub fn top_level(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let names = self.entries.get(&self.root).and_then(|root| root.children.as_ref());
        names.into_iter().flatten().filter_map(|name| {
            let data = self.entries.get(&self.root.child(name))?.data.as_ref()?;
            Some((&**name, data.as_deref().unwrap_or_default()))
        })
    }

    /// Whether the root has more children than a reply can name.
    pub fn is_top_level_unlistable(&self) -> bool {
        self.unlistable.contains_key(&self.root)
    }

    /// Rises whenever a node's data comes, changes or goes.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub(super) fn take_changes(&mut self) -> Vec<(EventType, Path)> {
        std::mem::take(&mut self.changes)
    }

    /// Changes an entry, and keeps the size right.
    pub(super) fn edit<T>(&mut self, path: &str, change: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let entry = self.entries.get_mut(path)?;
        self.size -= entry.size(path);
        let data = entry.data.clone();
        let result = change(entry);
        let address = |data: &Option<Option<Arc<[u8]>>>| data.as_ref().map(|data| data.as_ref().map(Arc::as_ptr));
        // The addresses first, so that an edit that leaves the data alone does not pay for its length.
        self.revision += u64::from(address(&data) != address(&entry.data) && data != entry.data);
        self.size += entry.size(path);
        Some(result)
    }

    fn add(&mut self, path: &Path) {
        self.entries.entry(path.clone()).or_insert_with(|| {
            self.size += Entry::UNKNOWN.size(path);
            Entry::UNKNOWN
        });
    }

    /// Enters a node in its parent's listing, or takes it out.
    pub(super) fn relate(&mut self, path: &str, exists: bool) {
        let Some((parent, name)) = Path::split(path) else { return };
        self.edit(parent, |Entry { children, names_size, .. }| match children {
            Some(names) if exists && !names.contains(name) => {
                names.insert(name.into());
                *names_size += NAME_OVERHEAD + name.len();
            }
            Some(names) if !exists => *names_size -= usize::from(names.remove(name)) * (NAME_OVERHEAD + name.len()),
            _ => {}
        });
    }

    /// The node is not there. Only where no parent's listing says so does an entry remember that.
    pub(super) fn bury(&mut self, path: &Path) {
        self.relate(path, false);
        self.revision += 1;
        self.unlistable.remove(path);
        let parent = Path::split(path).and_then(|(parent, _)| self.entries.get(parent));
        if parent.is_some_and(|parent| parent.children.is_some()) || (*path != self.root && !self.is_partial) {
            self.size -= self.entries.remove(path).map_or(0, |entry| entry.size(path));
        } else {
            self.edit(path, |entry| *entry = Entry { currency: Currency::Current, data: Some(None), ..Entry::UNKNOWN });
        }
    }

    /// Has every known node read again, and what is new below them.
    pub(super) fn begin_walk(&mut self) {
        self.add(&self.root.clone());
        self.entries.values_mut().for_each(|entry| (entry.currency, entry.listing) = (Currency::Unverified, false));
        let mut paths: Vec<_> = self.entries.keys().cloned().collect();
        // Children first, so that deletions are reported in an order in which they can have happened.
        paths.sort_unstable_by(|a, b| b.cmp(a));
        self.jobs.clear();
        paths.into_iter().for_each(|path| self.jobs.push(Purpose::Walk, Job::Read(path)));
    }

    /// Has the walk read a node, unless it is known.
    pub(super) fn discover(&mut self, path: &Path) {
        if !self.entries.contains_key(path) {
            self.add(path);
            self.jobs.push(Purpose::Walk, Job::Read(path.clone()));
        }
    }

    /// Whether a walk has yet to learn what has become of a node.
    fn is_left_to_walk(&self, path: &Path) -> bool {
        match self.entries.get(path) {
            Some(entry) => entry.currency == Currency::Unverified,
            None => {
                self.nearest(path).is_some_and(|(_, above)| above.currency == Currency::Unverified || above.listing)
            }
        }
    }

    /// A call has found a node, in the state `known` if it got a stat. It is reported now, since the walk may
    /// never get to it.
    pub(super) fn note_found(&mut self, path: &Path, known: Option<KnownState>) {
        if self.is_left_to_walk(path) {
            self.discover(path);
            let is_unknown = self.entries[path].known == KnownState::Absent;
            known.or(is_unknown.then_some(KnownState::NEW)).map(|known| self.catch_up(path, known));
        }
    }

    /// Reports what must have come before a notification, and was not told since the node was hidden.
    fn note_untold(&mut self, event: EventType, path: &Path) {
        let is_known_absent = || match self.entries.get(path) {
            Some(entry) => entry.known == KnownState::Absent,
            None => (self.nearest(path))
                .is_some_and(|(name, above)| above.children.as_ref().is_some_and(|names| !names.contains(name))),
        };
        match event {
            EventType::Changed if !self.is_partial && is_known_absent() => {
                self.add(path);
                self.catch_up(path, KnownState::NEW);
            }
            EventType::Created if self.entries.get(path).is_some_and(|entry| entry.known != KnownState::Absent) => {
                self.lose_descendants(path);
                self.catch_up(path, KnownState::Absent);
            }
            EventType::Deleted => self.lose_descendants(path),
            _ => {}
        }
    }

    /// A notification.
    pub(super) fn note(&mut self, event: EventType, path: &Path) {
        let (own, left_to_walk) = (self.entries.get(path).map(|entry| entry.currency), self.is_left_to_walk(path));
        if event != EventType::Changed {
            self.relate(path, event == EventType::Created);
            let parent = Path::split(path).and_then(|(parent, _)| self.entries.get_mut(parent));
            parent.into_iter().for_each(|parent| parent.cversion = parent.cversion.wrapping_add(1));
        }
        if left_to_walk {
            // The program may have read a state of the node of which the walk would find no trace.
            if event != EventType::Changed && self.is_loaded {
                let known =
                    self.entries.get_mut(path).map(|entry| std::mem::replace(&mut entry.known, KnownState::Absent));
                let unreported: &[_] = match (known.unwrap_or(KnownState::Absent), event) {
                    (KnownState::Present { .. }, _) => &[EventType::Deleted],
                    (KnownState::Absent, EventType::Deleted) => &[EventType::Created, EventType::Deleted],
                    (KnownState::Absent, _) => &[],
                };
                self.changes.extend(unreported.iter().map(|event| (*event, path.clone())));
            }
            return;
        }
        self.note_untold(event, path);
        self.changes.push((event, path.clone()));
        if event == EventType::Deleted {
            return self.bury(path);
        }
        if own.is_none() && self.is_partial {
            return;
        }
        self.add(path);
        self.edit(path, |entry| {
            if event == EventType::Created {
                (entry.data, entry.cversion) = (None, 0);
                entry.set_children(Some(&Names::default()));
            }
            entry.known.advance(event);
            entry.currency = Currency::Changed;
        });
        if own != Some(Currency::Changed) {
            self.jobs.push(Purpose::Urgent, Job::Read(path.clone()));
        }
    }

    /// Has a node read that a lookup missed, and with `listing` its children too. Returns false if that cannot help.
    pub(super) fn demand(&mut self, path: &Path, listing: bool) -> bool {
        if self.entries.get(path).is_some_and(|entry| entry.data.is_none())
            || (listing && self.unlistable.contains_key(path))
        {
            return false;
        }
        self.add(path);
        self.jobs.push(Purpose::Urgent, Job::Read(path.clone()));
        self.edit(path, |entry| (entry.currency, entry.listing, entry.wanted) = (Currency::Unverified, listing, true));
        if listing {
            self.jobs.push(Purpose::Urgent, Job::List(path.clone(), NAMES_PER_BATCH));
        }
        true
    }

    /// Frees about `bytes`, sparing for one round the nodes that have been looked up.
    pub(super) fn evict(&mut self, bytes: usize) {
        self.is_partial = true;
        let goal = self.size.saturating_sub(bytes);
        for _ in 0..2 {
            self.entries.retain(|path, entry| {
                let keep = self.size <= goal || std::mem::take(&mut entry.wanted);
                self.size -= if keep { 0 } else { entry.size(path) };
                keep
            });
        }
    }
}
