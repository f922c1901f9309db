//! The reads that a mirror has yet to make, and how they are put into requests.

use crate::proto::{Path, Request};
use std::collections::VecDeque;

/// Batches on their way at once: enough to keep the server busy, and few enough that a call made
/// meanwhile does not queue behind a whole tree.
const WINDOW: usize = 8;
/// Listings in one batch may have so many names in all, which keeps the reply within its limit.
pub(super) const NAMES_PER_BATCH: usize = 50_000;
/// An audit reads only nodes that are known to be small, so more of them fit in a reply.
const CHECKS_PER_BATCH: usize = 250;

#[derive(Clone)]
pub(super) enum Job {
    Read(Path),
    /// With the number of children that the node had.
    List(Path, usize),
    Stat(Path),
    CountDescendants(Path),
}

impl Job {
    pub fn request(&self) -> Request<'_> {
        match self {
            Self::Read(path) => Request::GetData { path, watch: false },
            Self::List(path, _) => Request::GetChildren { path },
            Self::Stat(path) => Request::Exists { path, watch: false },
            Self::CountDescendants(path) => Request::CountDescendants { path },
        }
    }

    /// Whether it goes into a `MultiRead`. Any other is a batch by itself.
    pub fn is_step(&self) -> bool {
        matches!(self, Self::Read(_) | Self::List(..))
    }
}

/// Why something is read, the most pressing first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// A notification or a lookup.
    Urgent,
    /// Loading or catching up.
    Walk,
    Audit,
}

pub(super) struct Batch {
    pub jobs: Vec<Job>,
    pub purpose: Purpose,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    /// So many at the front go alone, since together they had a reply over the limit.
    alone: usize,
    in_flight: usize,
}

#[derive(Default)]
pub(super) struct Jobs([Queue; 3]);

impl Jobs {
    pub fn push(&mut self, purpose: Purpose, job: Job) {
        self.0[purpose as usize].jobs.push_back(job);
    }

    /// Drops those that have not been sent.
    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(|queue| *queue = Queue { in_flight: queue.in_flight, ..Queue::default() });
    }

    /// Whether any is due or on its way.
    pub fn has(&self, purpose: Purpose) -> bool {
        let queue = &self.0[purpose as usize];
        queue.in_flight > 0 || !queue.jobs.is_empty()
    }

    /// The next to send, if there is room for it. It counts as on its way until it is [finished](Self::finish).
    pub fn next_batch(&mut self, max_jobs: usize, max_bytes: usize) -> Option<Batch> {
        if self.0.iter().map(|queue| queue.in_flight).sum::<usize>() >= WINDOW {
            return None;
        }
        let (purpose, queue) = ([Purpose::Urgent, Purpose::Walk, Purpose::Audit].into_iter().zip(&mut self.0))
            .find(|(_, queue)| !queue.jobs.is_empty())?;
        let max_jobs = match purpose {
            _ if queue.alone > 0 || !queue.jobs[0].is_step() => 1,
            Purpose::Audit => CHECKS_PER_BATCH,
            Purpose::Urgent | Purpose::Walk => max_jobs,
        };
        let (mut bytes, mut names) = (0, 0);
        let fits = |job: &&Job| {
            bytes += job.request().size_as_step();
            names += if let Job::List(_, count) = job { *count } else { 0 };
            job.is_step() && bytes <= max_bytes && names <= NAMES_PER_BATCH
        };
        let count = queue.jobs.iter().take(max_jobs).take_while(fits).count().max(1);
        queue.alone = queue.alone.saturating_sub(1);
        queue.in_flight += 1;
        Some(Batch { jobs: queue.jobs.drain(..count).collect(), purpose })
    }

    pub fn finish(&mut self, batch: &Batch) {
        self.0[batch.purpose as usize].in_flight -= 1;
    }

    pub fn put_back(&mut self, batch: Batch) {
        self.0[batch.purpose as usize].jobs.extend(batch.jobs);
    }

    /// Has each job of a batch sent again by itself.
    pub fn split(&mut self, batch: Batch) {
        let queue = &mut self.0[batch.purpose as usize];
        queue.alone += batch.jobs.len();
        batch.jobs.into_iter().rev().for_each(|job| queue.jobs.push_front(job));
    }
}
