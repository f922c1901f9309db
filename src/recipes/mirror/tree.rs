//! What a mirror knows of its subtree, and what it has yet to read. It does no I/O.

use crate::proto::{Code, EventType, Names, Node, Path, Reply, Request, WatchKind};
use crate::session::{Answer, Seen};
use foldhash::HashMap;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

/// Memory beside the bytes themselves: the map's slot and the allocator's share.
const NODE_OVERHEAD: usize = 256;
const NAME_OVERHEAD: usize = 48;
/// Listings in one batch may have so many names in all, which keeps the reply within its limit.
const NAMES_PER_BATCH: usize = 50_000;

#[derive(Clone)]
pub(super) enum Job {
    Read(Path),
    /// With the number of children that the node had.
    List(Path, usize),
}

impl Job {
    pub fn request(&self) -> Request<'_> {
        match self {
            Self::Read(path) => Request::GetData { path, watch: false },
            Self::List(path, _) => Request::GetChildren { path },
        }
    }
}

pub(super) struct Batch {
    pub jobs: Vec<Job>,
    pub is_walk: bool,
}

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
    pub seen: Seen,
    pub currency: Currency,
    /// The outer `None`: not read yet, or not readable.
    pub data: Option<Option<Arc<[u8]>>>,
    /// `None` while they are not known.
    pub children: Option<BTreeSet<Box<str>>>,
    pub listing: bool,
    /// Looked up since the last eviction.
    pub wanted: bool,
    /// Bytes of `children`.
    names_size: usize,
}

impl Entry {
    const UNKNOWN: Self = Self {
        seen: Seen::Absent,
        currency: Currency::Unverified,
        data: None,
        children: None,
        listing: false,
        wanted: false,
        names_size: 0,
    };

    pub fn is_pending(&self) -> bool {
        self.currency != Currency::Current || self.listing
    }

    fn size(&self, path: &str) -> usize {
        NODE_OVERHEAD + path.len() + self.names_size + self.data.iter().flatten().map(|data| data.len()).sum::<usize>()
    }

    fn set_children(&mut self, names: Option<&Names>) {
        self.children = names.map(|names| names.iter().map(Box::from).collect());
        self.names_size = self.children.iter().flatten().map(|name| NAME_OVERHEAD + name.len()).sum();
    }
}

pub(in crate::recipes) struct Tree {
    pub(super) root: Path,
    pub(super) entries: HashMap<Path, Entry>,
    pub(super) size: usize,
    /// The first walk is over. What it found is no news.
    pub(super) is_loaded: bool,
    keeps_data: bool,
    /// It has outgrown its room, so only what is asked for is read.
    is_partial: bool,
    walk: VecDeque<Job>,
    urgent: VecDeque<Job>,
    changes: Vec<(EventType, Path)>,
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
            walk: VecDeque::new(),
            urgent: VecDeque::new(),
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

    /// Rises whenever a node's data comes, changes or goes.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub(super) fn take_changes(&mut self) -> Vec<(EventType, Path)> {
        std::mem::take(&mut self.changes)
    }

    /// Changes an entry, and keeps the size right.
    fn edit<T>(&mut self, path: &str, change: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let entry = self.entries.get_mut(path)?;
        self.size -= entry.size(path);
        let data = entry.data.clone();
        let result = change(entry);
        let address = |data: &Option<Option<Arc<[u8]>>>| data.as_ref().map(|data| data.as_ref().map(Arc::as_ptr));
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
    fn relate(&mut self, path: &str, exists: bool) {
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
    fn bury(&mut self, path: &Path) {
        self.relate(path, false);
        self.revision += 1;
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
        self.walk = paths.into_iter().map(Job::Read).collect();
        self.urgent.clear();
    }

    pub(super) fn has_walk_jobs(&self) -> bool {
        !self.walk.is_empty()
    }

    /// A notification.
    pub(super) fn note(&mut self, event: EventType, path: &Path) {
        let own = self.entries.get(path).map(|entry| entry.currency);
        let left_to_walk = match own {
            Some(currency) => currency == Currency::Unverified,
            None => {
                self.nearest(path).is_some_and(|(_, above)| above.currency == Currency::Unverified || above.listing)
            }
        };
        if event != EventType::Changed {
            self.relate(path, event == EventType::Created);
        }
        if left_to_walk {
            // The program may have read a state of the node of which the walk would find no trace.
            if event != EventType::Changed && self.is_loaded {
                let seen = self.entries.get_mut(path).map(|entry| std::mem::replace(&mut entry.seen, Seen::Absent));
                let unreported: &[_] = match (seen.unwrap_or(Seen::Absent), event) {
                    (Seen::Present { .. }, _) => &[EventType::Deleted],
                    (Seen::Absent, EventType::Deleted) => &[EventType::Created, EventType::Deleted],
                    (Seen::Absent, _) => &[],
                };
                self.changes.extend(unreported.iter().map(|event| (*event, path.clone())));
            }
            return;
        }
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
                (entry.data, entry.children) = (None, Some(BTreeSet::new()));
            }
            entry.seen.advance(event);
            entry.currency = Currency::Changed;
        });
        if own != Some(Currency::Changed) {
            self.urgent.push_back(Job::Read(path.clone()));
        }
    }

    /// Has a node read that a lookup missed. Returns false if it cannot be known that way.
    pub(super) fn demand(&mut self, path: &Path, query: super::Query) -> bool {
        if self.entries.get(path).is_some_and(|entry| entry.data.is_none()) {
            return false;
        }
        self.add(path);
        self.urgent.push_back(Job::Read(path.clone()));
        let listing = query == super::Query::Children;
        self.edit(path, |entry| (entry.currency, entry.listing, entry.wanted) = (Currency::Unverified, listing, true));
        self.urgent.extend(listing.then(|| Job::List(path.clone(), NAMES_PER_BATCH)));
        true
    }

    pub(super) fn next_batch(&mut self, max_jobs: usize, max_bytes: usize) -> Option<Batch> {
        let is_walk = self.urgent.is_empty();
        let queue = if is_walk { &mut self.walk } else { &mut self.urgent };
        let (mut jobs, mut bytes, mut names) = (Vec::new(), 0, 0);
        while jobs.len() < max_jobs && bytes < max_bytes && names < NAMES_PER_BATCH {
            let Some(job) = queue.pop_front() else { break };
            bytes += job.request().size_as_step();
            names += if let Job::List(_, count) = job { count } else { 0 };
            jobs.push(job);
        }
        (!jobs.is_empty()).then_some(Batch { jobs, is_walk })
    }

    pub(super) fn put_back(&mut self, batch: Batch) {
        if batch.is_walk { self.walk.extend(batch.jobs) } else { self.urgent.extend(batch.jobs) }
    }

    /// Takes in the answers to a batch. New nodes are added only while the size is below `room`.
    pub(super) fn absorb(&mut self, batch: Batch, answers: impl IntoIterator<Item = Answer>, room: usize) {
        for (job, answer) in batch.jobs.into_iter().zip(answers) {
            match (job, answer) {
                (Job::Read(path), Ok(Reply::Node(node))) => self.take_node(&path, &node, batch.is_walk),
                (Job::Read(path), Err(Code::NONODE)) => {
                    self.catch_up(&path, Seen::Absent);
                    self.bury(&path);
                }
                (Job::Read(path), _) => drop(self.edit(&path, |entry| {
                    (entry.currency, entry.data) = (Currency::Current, None);
                    entry.set_children(None);
                })),
                (Job::List(path, _), Ok(Reply::Names(names, _))) => self.take_listing(&path, &names, room),
                (Job::List(path, _), _) => drop(self.edit(&path, |entry| {
                    entry.listing = false;
                    entry.set_children(None);
                })),
            }
        }
    }

    fn catch_up(&mut self, path: &Path, actual: Seen) {
        let events = self.entries.get_mut(path).map(|entry| entry.seen.catch_up(WatchKind::Data, actual));
        let news = events.filter(|_| self.is_loaded).into_iter().flatten();
        self.changes.extend(news.map(|event| (event, path.clone())));
    }

    fn take_node(&mut self, path: &Path, node: &Node, is_walk: bool) {
        self.catch_up(path, Seen::of(WatchKind::Data, Some(node.stat)));
        self.relate(path, true);
        let data = node.data.as_deref().filter(|_| self.keeps_data).map(Arc::from);
        let count = usize::try_from(node.stat.num_children).unwrap_or(0);
        let must_list = self.edit(path, |entry| {
            (entry.currency, entry.data) = (Currency::Current, Some(data));
            if count == 0 {
                entry.set_children(Some(&Names::default()));
            }
            let must_list = is_walk && count > 0;
            entry.listing |= must_list;
            must_list
        });
        if must_list == Some(true) {
            self.walk.push_back(Job::List(path.clone(), count));
        }
    }

    fn take_listing(&mut self, path: &Path, names: &Names, room: usize) {
        self.edit(path, |entry| {
            entry.listing = false;
            entry.set_children(Some(names));
        });
        for name in names.iter() {
            self.is_partial |= self.size > room;
            if self.is_partial {
                return;
            }
            let child = path.child(name);
            if !self.entries.contains_key(&child) {
                self.add(&child);
                self.walk.push_back(Job::Read(child));
            }
        }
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
