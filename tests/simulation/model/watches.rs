//! One connection's watches.

use super::Release;
use super::tree::parent_of;
use super::wire::Path;
use std::collections::BTreeMap;
use zk_rs::proto::EventType;

const ONE_SHOT: u8 = 1;
const RECURSIVE: u8 = 2;

/// The modes in which each path is watched.
type Table = BTreeMap<Path, u8>;

pub struct Watches {
    release: Release,
    data: Table,
    children: Table,
}

fn add(table: &mut Table, path: &Path, mode: u8, release: Release) {
    let modes = table.entry(path.clone()).or_default();
    *modes = if release == Release::V3_8 { mode } else { *modes | mode };
}

/// Returns whether `path` was watched in one of `modes`.
fn remove(table: &mut Table, path: &str, modes: u8) -> bool {
    let Some(present) = table.get_mut(path).filter(|present| **present & modes != 0) else { return false };
    *present &= !modes;
    if *present == 0 {
        table.remove(path);
    }
    true
}

fn fire(table: &mut Table, path: &str) -> bool {
    let mut ancestors = std::iter::successors(Some(path), |path| (*path != "/").then(|| parent_of(path)));
    let is_recursive = |root| table.get(root).is_some_and(|modes| modes & RECURSIVE != 0);
    !table.is_empty() && (ancestors.any(is_recursive) | remove(table, path, ONE_SHOT))
}

impl Watches {
    pub fn new(release: Release) -> Self {
        Self { release, data: Table::new(), children: Table::new() }
    }

    pub fn add_data(&mut self, path: &Path) {
        add(&mut self.data, path, ONE_SHOT, self.release);
    }

    pub fn add_children(&mut self, path: &Path) {
        add(&mut self.children, path, ONE_SHOT, self.release);
    }

    pub fn add_tree(&mut self, path: &Path) {
        add(&mut self.data, path, RECURSIVE, self.release);
        if self.release == Release::V3_8 {
            add(&mut self.children, path, RECURSIVE, self.release);
        }
    }

    /// Returns whether there was such a watch.
    pub fn remove(&mut self, path: &str, kind: i32) -> bool {
        let (children, data, any) = (kind & 1 != 0, kind & 2 != 0, kind == 3);
        let modes = if any || self.release == Release::V3_8 { ONE_SHOT | RECURSIVE } else { ONE_SHOT };
        (children && remove(&mut self.children, path, modes)) | (data && remove(&mut self.data, path, modes))
    }

    /// Uses up the watches that an event fires, and returns whether there was any.
    pub fn fire(&mut self, event: EventType, path: &str) -> bool {
        match event {
            EventType::Child => remove(&mut self.children, path, ONE_SHOT),
            EventType::Deleted => fire(&mut self.data, path) | fire(&mut self.children, path),
            EventType::Created | EventType::Changed => fire(&mut self.data, path),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.data.keys().chain(self.children.keys())
    }
}
