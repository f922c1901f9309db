//! What an audit remembers of the server's count of a tree's nodes.

use crate::proto::Zxid;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stage {
    #[default]
    Idle,
    /// A count follows the reads, and is compared with the last.
    Comparing,
    /// A count follows the reading of all nodes, for later ones to be compared with.
    Calibrating,
}

#[derive(Default)]
pub(super) struct Count {
    pub stage: Stage,
    /// The server's last transaction at the last count.
    pub taken_at: Zxid,
    /// How many more nodes the server has than the listings show, since it counts those under hidden ones.
    pub unlisted: i64,
    pub mismatches: u32,
    pub audits_to_skip: u32,
}
