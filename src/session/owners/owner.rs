//! Owners: the objects that share a session.

use super::standing::{Awareness, Caller, Condition, Standing};
use super::token::{OwnerId, Token, last_number, next_number};
use crate::proto::Path;
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The object to which nodes and watches belong. It can be a member of several sessions.
#[derive(Debug)]
pub struct Owner {
    id: OwnerId,
    standing: Mutex<Standing>,
}

/// Spares a process that has had no expiry the search for objects that a new one may replace.
static HAS_HEARD_OF_EXPIRY: AtomicBool = AtomicBool::new(false);

impl Owner {
    /// An owner of nothing yet.
    pub fn new() -> Arc<Self> {
        Arc::new(Self { id: OwnerId::unused(), standing: Mutex::default() })
    }

    /// Its name.
    pub fn id(&self) -> OwnerId {
        self.id
    }

    /// A token that was never used.
    pub fn new_token(&self) -> Token {
        self.id.new_token()
    }

    /// Turns events for the session callback on or off.
    pub fn listen(&self, listening: bool) {
        let mut standing = self.standing();
        standing.listening = listening;
        standing.reported = None;
    }

    /// `caller` has connected the object afresh. The lost paths themselves stay banned.
    pub fn reopen(&self, caller: Caller) {
        self.standing().reopen(caller, next_number());
    }

    /// The lock whose node was at `path` has been released, so its loss bars no more writes.
    pub fn acknowledge_loss(&self, path: &Path) {
        self.standing().lost_locks.remove(path);
    }

    /// While it is expired: a number that differs for each time that it is.
    pub fn expired_since(&self) -> Option<u64> {
        match self.standing().condition {
            Condition::Open => None,
            Condition::Expired(since, _) => Some(since),
            Condition::Replaced => Some(0),
        }
    }

    /// The program is being told that the session has expired.
    pub fn hear_of_expiry(&self) {
        HAS_HEARD_OF_EXPIRY.store(true, Relaxed);
        let mut standing = self.standing();
        standing.has_heard = true;
        if !matches!(standing.awareness, Awareness::Heard(_)) {
            standing.awareness = Awareness::Heard(next_number());
        }
    }

    /// Whether it has ever been told so.
    pub fn has_heard(&self) -> bool {
        self.standing().has_heard
    }

    /// Whether any owner has.
    pub fn has_any_heard() -> bool {
        HAS_HEARD_OF_EXPIRY.load(Relaxed)
    }

    /// The program has been shown what tells of an expiry: the session's id, or that its node is a new one.
    pub fn note_sign_of_expiry(&self) {
        let awareness = &mut self.standing().awareness;
        if *awareness == Awareness::Unaware {
            *awareness = Awareness::Aware;
        }
    }

    /// The program has used the object, so it has not given it up.
    pub fn note_use(&self) {
        self.standing().note_use(last_number());
    }

    /// Whether `other` was opened after this one had heard of an expiry, with no call on this one since.
    pub fn may_be_replaced_by(&self, other: &Self) -> bool {
        let opened = other.standing().opened;
        matches!(self.standing().awareness, Awareness::Heard(serial) if serial < opened)
    }

    /// Whether it has not been used since `other` was opened.
    pub fn is_unused_since(&self, other: &Self) -> bool {
        let opened = other.standing().opened;
        self.standing().last_use < opened
    }

    /// The program has made another object in this one's place, as it must with PECL's extension. It takes no more calls.
    pub fn mark_replaced(&self) {
        self.standing().condition = Condition::Replaced;
    }

    /// Whether the program has made another object in its place.
    pub fn is_replaced(&self) -> bool {
        self.standing().condition == Condition::Replaced
    }

    /// A fiber has ended.
    pub fn forget(&self, caller: Caller) {
        self.standing().forget(caller);
    }

    pub(in crate::session) fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock()
    }
}
