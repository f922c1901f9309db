//! Taking objects off their sessions, and waiting for what they leave to go.

use super::connection::{CLOSE_LIMIT, Connection};
use super::mailbox;
use super::reactor::Reactor;
use super::turns::{enter, prepare_wait, wait};
use crate::session::{Machine, OwnerId, Session, Time, Topic};
use std::pin::pin;
use std::time::Duration;

/// How long a silent server can hold up the end of an object or of a request. What is not done by
/// then is done by the keeper.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(1);

/// Takes the owners that `members` names off their sessions. A future must be waited for at once. It waits for their
/// nodes to go, and for the sessions that end because of it. Unless `keep_sessions` is set, one that loses its last
/// member is among those.
pub(in crate::client) fn leave<F: FnOnce(&Reactor) -> Vec<(Session, OwnerId)>>(
    members: F,
    keep_sessions: bool,
) -> Option<impl Future<Output = ()> + use<F>> {
    let closing = |reactor: &Reactor| {
        Vec::from_iter(reactor.pool.connections.iter().filter(|it| it.is_closing()).map(|it| it.session.clone()))
    };
    let (members, ending, limit) = prepare_wait(|reactor| {
        let (mut members, earlier, mailbox) = (members(reactor), closing(reactor), mailbox::current());
        for (session, owner) in &members {
            reactor.pool.leave(session, *owner, keep_sessions, reactor.now);
            mailbox.forget(*owner);
        }
        reactor.pool.prune(reactor.now);
        let mut ending = closing(reactor);
        ending.retain(|session| !earlier.contains(session));
        members.retain(|(session, owner)| !ending.contains(session) && session.lock().is_cleaning_up(Some(*owner)));
        (!(members.is_empty() && ending.is_empty())).then(|| (members, ending, reactor.now + CLEAN_UP_LIMIT))
    })?;
    Some(async move {
        for session in ending {
            await_server(&session, limit, |machine| !machine.is_closed()).await;
        }
        for (session, owner) in members {
            await_server(&session, limit, |machine| machine.is_cleaning_up(Some(owner))).await;
        }
    })
}

async fn await_server(session: &Session, limit: Time, is_busy: impl Fn(&Machine) -> bool) {
    let is_over = |machine: &mut Machine| {
        // Counted from when the server fell silent, so that the waits of many objects do not add up.
        let limit = machine.unanswered_since().map(|since| limit.min(since + CLEAN_UP_LIMIT));
        (!is_busy(machine) || limit.is_none_or(|limit| machine.has_reached(limit))).then_some(())
    };
    session.until(&[Topic::AnyNode], is_over).await;
}

/// Ends what the running thread's objects have on every session. The future, if any, waits for their nodes to go.
pub fn end_request() -> Option<impl Future<Output = ()>> {
    let mailbox = mailbox::current();
    let members_of = move |connection: &Connection| {
        Vec::from_iter(connection.members_on(&mailbox).map(|owner| (connection.session.clone(), owner)))
    };
    leave(move |reactor| reactor.pool.connections.iter().flat_map(members_of).collect(), true)
}

/// Ends every session, joins the keeper and closes its descriptors and the running thread's.
pub fn shut_down() {
    let (sessions, limit) = enter(|reactor| {
        reactor.pool.connections.iter_mut().for_each(|connection| connection.close(reactor.now));
        (Vec::from_iter(reactor.pool.connections.iter().map(|it| it.session.clone())), reactor.now + CLOSE_LIMIT)
    });
    for session in sessions {
        wait(pin!(session.until(&[], |machine| machine.is_closed().then_some(()))), Some(limit), || false);
    }
    let keeper = enter(|reactor| {
        reactor.pool.connections.clear();
        reactor.take_keeper()
    });
    keeper.into_iter().for_each(|keeper| keeper.stop());
    // The thread can outlive the module. No other is left that could wake it.
    mailbox::current().wakeup.close();
}
