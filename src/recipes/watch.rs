//! A watch as an object: on a node and its list of children, or on a whole subtree.

use super::mirror::{Mirror, Viewer};
use crate::proto::{EventType, Path, Result, WatchKind};
use crate::session::{Context, EventKind, Handle, KnownState, Session, Subscription, Token};

/// A running watch. It goes on when this value is dropped, until its owner leaves the session.
pub struct Watch {
    session: Session,
    subscriptions: [Token; 2],
}

struct Relay(Token);

impl Viewer for Relay {
    const KEEPS_DATA: bool = false;

    fn changed(&mut self, context: &mut Context, event: EventType, path: &Path) {
        context.emit(self.0, EventKind::Node(event, path.clone()));
    }
}

impl Watch {
    /// Has the callback `token` told of each change from when this returns.
    pub async fn start(handle: &Handle, token: Token, path: &Path, recursive: bool) -> Result<Self> {
        let for_children = handle.owner.new_token();
        if recursive {
            Mirror::start_and_load(handle, token, path, Relay(token)).await?;
        } else {
            let stat = handle.exists(path, Some(Subscription::callback(token))).await?;
            // The node's own creation and deletion come through the first subscription.
            let relay = move |context: &mut Context, event, path: &Path| {
                if event == EventType::Child {
                    Relay(token).changed(context, event, path);
                }
            };
            let subscription = Subscription::new(for_children, relay);
            // A listing starts it from the present, but cannot watch a node that is missing or unreadable.
            if stat.is_none() || !matches!(handle.children(path, Some(subscription.clone())).await, Ok(Some(_))) {
                handle.session.lock().watches().subscribe(
                    path,
                    WatchKind::Children,
                    KnownState::of(WatchKind::Children, stat),
                    subscription,
                );
            }
        }
        Ok(Self { session: handle.session.clone(), subscriptions: [token, for_children] })
    }

    /// Ends it.
    pub fn cancel(&self) {
        let mut machine = self.session.lock();
        self.subscriptions.iter().for_each(|token| machine.unsubscribe(*token));
    }
}
