//! What the watchers of a node have been told, so that each change is reported once.

use crate::proto::{EventType, Stat, WatchKind, Zxid};

/// A node as its watchers know it. A notification moves it on by one change, so the read that
/// follows shows whether more has happened than was reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownState {
    /// There is no such node.
    Absent,
    /// There is one.
    Present {
        /// Tells it from an earlier node of that path, even one of a wiped ensemble.
        birth: Option<(Zxid, i64)>,
        /// How many changes of the watched kind it has had.
        changes: i32,
        /// Whether it is known to be ephemeral.
        ephemeral: bool,
    },
}

impl KnownState {
    /// A node that has just been created.
    pub const NEW: Self = Self::Present { birth: None, changes: 0, ephemeral: false };

    /// The node as a read showed it.
    pub fn of(kind: WatchKind, stat: Option<Stat>) -> Self {
        stat.map_or(Self::Absent, |stat| Self::Present {
            birth: Some((stat.czxid, stat.ctime)),
            changes: if kind == WatchKind::Data { stat.version } else { stat.cversion },
            ephemeral: stat.is_ephemeral(),
        })
    }

    /// Whether a read showed it, and it is not just inferred.
    pub fn is_from_read(self) -> bool {
        !matches!(self, Self::Present { birth: None, .. })
    }

    /// One change is being reported.
    pub fn advance(&mut self, event: EventType) {
        match (event, &mut *self) {
            (EventType::Deleted, _) => *self = Self::Absent,
            (EventType::Created, _) | (_, Self::Absent) => *self = Self::NEW,
            (_, Self::Present { changes, .. }) => *changes = changes.wrapping_add(1),
        }
    }

    /// Moves on to `actual`, and gives the events that lead there.
    pub fn catch_up(&mut self, kind: WatchKind, actual: Self) -> impl Iterator<Item = EventType> + use<> {
        let same_node = match (*self, actual) {
            (Self::Present { birth, .. }, Self::Present { birth: real, .. }) => {
                birth == real || (birth.is_none() && actual.changes() >= self.changes())
            }
            _ => false,
        };
        let known = if same_node { self.changes() } else { 0 };
        let change = if kind == WatchKind::Data { EventType::Changed } else { EventType::Child };
        let events = [
            (!same_node && *self != Self::Absent).then_some(EventType::Deleted),
            (!same_node && actual != Self::Absent).then_some(EventType::Created),
            (known != actual.changes()).then_some(change),
        ];
        *self = actual;
        events.into_iter().flatten()
    }

    fn changes(self) -> i32 {
        match self {
            Self::Present { changes, .. } => changes,
            Self::Absent => 0,
        }
    }
}
