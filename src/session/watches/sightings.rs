//! Showing tree watches the nodes that the program's own reads have found.
//!
//! Calls resume before a tree watch has caught up. If another outage cut that short, the program would know of a
//! node whose deletion the watch could never report.

use super::KnownState;
use super::trees::{TreeEvent, Trees};
use crate::proto::{Path, Reply, Request, WatchKind};
use crate::session::{Context, Outcome};

/// The paths that a request reads in watched trees, each with the number of its step.
type Sightings = Vec<(usize, Path)>;

impl Trees {
    pub fn expect_sightings(&self, request: &Request) -> Sightings {
        let steps = match request {
            _ if self.is_empty() => &[],
            Request::MultiRead(steps) => *steps,
            alone => std::slice::from_ref(alone),
        };
        let in_trees = steps.iter().enumerate().filter_map(|(index, step)| match *step {
            Request::Exists { path, .. }
            | Request::GetData { path, .. }
            | Request::GetAcl { path }
            | Request::GetChildren { path }
            | Request::GetChildren2 { path, .. } => self.covers(path).then(|| (index, Path::trusted(path))),
            _ => None,
        });
        in_trees.collect()
    }

    pub fn report_sightings(&self, paths: Sightings, outcome: &Outcome, context: &mut Context) {
        let Ok(reply) = outcome else { return };
        for (index, path) in paths {
            let reply = reply.of_step(index);
            let known = reply.stat().map(|stat| KnownState::of(WatchKind::Data, Some(stat)));
            let children = if let Reply::Names(names, _) = reply { Some(names) } else { None };
            if known.is_some() || children.is_some() {
                self.tell_above(&path, TreeEvent::Found { path: &path, known, children }, context);
            }
        }
    }
}
