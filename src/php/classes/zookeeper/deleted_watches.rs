//! Keeping watches on deleted nodes from piling up.
//!
//! A program for one-shot watches sets one on each job's node, and expects it to be over when the node goes.
//! Ours wait for the node to come back. So where one callback has many such watches, each new watch that it
//! gets ends an old one. A program that sets no new watches loses none.

use crate::php::engine::CodeId;
use crate::proto::Path;
use crate::session::Token;
use foldhash::HashMap;
use std::cmp::Reverse;

/// So many of a series are always kept.
const KEPT: usize = 1000;
/// Choosing looks at a whole series, so it is done for at least so many watches at once.
const SMALLEST_BATCH: usize = 100;

/// A callback's code, and the depth of the paths. A program has only so many of either.
pub type SeriesId = (CodeId, usize);

pub fn series_of(code: CodeId, path: &str) -> SeriesId {
    (code, path.matches('/').count())
}

#[derive(Default)]
struct Series {
    /// Each with its path, and a number that rises with the time of the deletion.
    watches: HashMap<Token, (Path, u64)>,
    deletions: u64,
    /// New watches that have not yet ended an old one.
    newcomers: usize,
}

/// The watches whose callbacks have heard of a deletion.
#[derive(Default)]
pub struct DeletedWatches(HashMap<SeriesId, Series>);

impl DeletedWatches {
    pub fn insert(&mut self, id: SeriesId, token: Token, path: Path) {
        let series = self.0.entry(id).or_default();
        series.deletions += 1;
        series.watches.insert(token, (path, series.deletions));
    }

    pub fn remove(&mut self, id: SeriesId, token: Token) {
        self.0.get_mut(&id).map(|series| series.watches.remove(&token));
    }

    /// Takes note of a new watch, and gives those that must end for it. `is_spent` says whether a watch's node is
    /// still missing, and the program has not set the watch again since it went.
    pub fn make_room(&mut self, id: SeriesId, is_spent: impl Fn(Token) -> bool) -> Vec<Token> {
        let Some(series) = self.0.get_mut(&id).filter(|series| series.watches.len() > KEPT) else { return Vec::new() };
        series.newcomers += 1;
        if series.newcomers < SMALLEST_BATCH.max(series.watches.len() / 10) {
            return Vec::new();
        }
        series.watches.retain(|token, _| is_spent(*token));
        let count = std::mem::take(&mut series.newcomers).min(series.watches.len().saturating_sub(KEPT));
        series.least_distinct().take(count).collect()
    }
}

impl Series {
    /// First the watches whose paths are like the most others, and of those the oldest. So a setting's node
    /// outlasts any number of jobs' nodes, though one callback watches them all.
    fn least_distinct(&self) -> impl Iterator<Item = Token> + use<> {
        let mut sharers = HashMap::<String, usize>::default();
        for feature in self.watches.values().flat_map(|(path, _)| features(path)) {
            *sharers.entry(feature).or_default() += 1;
        }
        let likeness = |path| features(path).map(|feature| sharers[&feature]).sum::<usize>();
        let mut ranked: Vec<_> =
            self.watches.iter().map(|(token, (path, time))| (Reverse(likeness(path)), *time, *token)).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., token)| token)
    }
}

/// What a path can share with others: each ancestor, and its form without the names that hold a number.
fn features(path: &Path) -> impl Iterator<Item = String> {
    let has_number = |name: &str| name.contains(|letter: char| letter.is_ascii_digit());
    let form: Vec<_> = path.split('/').map(|name| if has_number(name) { "" } else { name }).collect();
    path.match_indices('/').map(|(end, _)| path[..end].to_owned()).chain([form.join("/")])
}
