//! Somebody's interest in a node.

use crate::proto::{EventType, Path};
use crate::session::{Context, EventKind, Token};
use std::sync::Arc;

type Function = dyn Fn(&mut Context, EventType, &Path) + Send + Sync;

#[derive(Clone)]
pub(super) enum Listener {
    Function(Arc<Function>),
    /// The [`Follower`](super::Follower).
    Follower,
}

/// Who hears of a node's changes, and for how long.
#[derive(Clone)]
pub struct Subscription {
    pub(super) token: Token,
    pub(super) once: bool,
    pub(super) listener: Listener,
}

impl Subscription {
    /// Runs `listener` for each change.
    pub fn new(token: Token, listener: impl Fn(&mut Context, EventType, &Path) + Send + Sync + 'static) -> Self {
        Self { token, once: false, listener: Listener::Function(Arc::new(listener)) }
    }

    /// Passes each change on to the program's callback `token`.
    pub fn callback(token: Token) -> Self {
        Self::new(token, move |context, event, path| context.emit(token, EventKind::Node(event, path.clone())))
    }

    /// Passes each change on to the [`Follower`](super::Follower).
    pub(in crate::session) fn follower(token: Token) -> Self {
        Self { token, once: false, listener: Listener::Follower }
    }

    /// Ends with the first change.
    pub fn once(self) -> Self {
        Self { once: true, ..self }
    }
}
