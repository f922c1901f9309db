//! One session's parts, and the routes between them: for frames, for time, and for what one part's events mean to the
//! others.

use super::connection::{Disconnection, Failure, LoginVerdict, Outcome, Recipient, Settings, Status};
use super::ephemerals::{EphemeralState, Ephemerals, Ledger};
use super::owners::state_for;
use super::watches::{WatchState, Watches};
use super::{Context, Event, Owner, OwnerId, State, Statistics, Time, Token, Topic};
use crate::proto::{Code, ConnectResponse, Frame, Path, SessionId, decode_reply};
use bytes::BytesMut;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// What [`Code::AUTHREQUIRED`] means to a program.
pub const SASL_REQUIRED: &str = "the server requires SASL; set sasl_user and sasl_password";
const EXPIRED: &str = "its session expired";

/// One session, followed by its successors after each expiry. What concerns neither watches nor ephemeral nodes is
/// left to its [`Context`], which it stands for.
pub struct Machine {
    context: Context,
    watches: WatchState,
    ephemerals: EphemeralState,
    /// The connection's state as the waiters know it.
    status: Status,
}

impl Deref for Machine {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl DerefMut for Machine {
    fn deref_mut(&mut self) -> &mut Context {
        &mut self.context
    }
}

/// The way to each part.
impl Machine {
    /// A session that wants to connect.
    pub fn new(settings: Settings, now: Time) -> Self {
        let (context, (watches, ephemerals)) = (Context::new(settings, now), Default::default());
        Self { status: context.status(), context, watches, ephemerals }
    }

    /// The watches, to start or end one.
    pub fn watches(&mut self) -> Watches<'_> {
        Watches::new(&mut self.watches, &mut self.context, &mut self.ephemerals)
    }

    /// The watches, to ask about one.
    pub fn subscriptions(&self) -> &WatchState {
        &self.watches
    }

    /// The ephemeral nodes, to change one.
    pub fn ephemerals(&mut self) -> Ephemerals<'_> {
        Ephemerals::new(&mut self.ephemerals, &mut self.watches, &mut self.context)
    }

    /// The ephemeral nodes, to ask about one.
    pub fn ledger(&self) -> &Ledger {
        self.ephemerals.ledger()
    }
}

/// Time and frames.
impl Machine {
    /// Moves the clock, and does what is due. Call it after feeding the machine.
    pub fn tick(&mut self, now: Time) {
        self.context.set_time(now);
        if let Some(why) = self.context.check_silence() {
            self.disconnect(&why);
        }
        if let Some(why) = self.context.check_expiry(|| self.ephemerals.ledger().is_worth_resuming()) {
            self.expire(&why);
        }
        if self.context.take_due_retry() {
            self.watches().retry();
            self.ephemerals().attend_all();
        }
        self.ephemerals().tick();
        self.watches().audit_if_due();
        self.context.ping_if_quiet();
    }

    /// When the next [`tick`](Self::tick) is due if no byte arrives before.
    pub fn next_deadline(&self) -> Option<Time> {
        Time::earliest([
            self.context.due_at(),
            self.ephemerals.due_at(&self.context),
            self.watches.audit_due_at(&self.context),
            self.context.waiters.next_deadline(),
        ])
    }

    /// Wakes the futures whose time has come, or that the changes since the last call concern.
    pub(super) fn wake_waiters(&mut self) {
        let (status, now, waiters) = (self.context.status(), self.context.now(), &mut self.context.waiters);
        if std::mem::replace(&mut self.status, status) != self.status {
            waiters.wake_all();
        }
        if self.ephemerals.take_changes().map(|token| waiters.wake(Topic::Token(token))).count() > 0 {
            waiters.wake(Topic::AnyNode);
        }
        self.watches.take_changes().for_each(|token| waiters.wake(Topic::Token(token)));
        waiters.wake_due(now);
    }

    /// Whether anything but a hang-up can come from the server before more is sent.
    pub fn expects_input(&self) -> bool {
        self.context.expects_answer() || self.watches.is_watching()
    }

    /// New bytes were read into `input`. Takes the whole frames off it, and says how many were notifications.
    pub fn receive(&mut self, input: &mut BytesMut) -> usize {
        self.context.note_input();
        let mut notifications = 0;
        while self.context.is_linked() {
            match self.context.next_frame(input) {
                Ok(Some(frame)) => {
                    notifications += usize::from(matches!(frame, Frame::Notification(..)));
                    self.route_frame(frame);
                }
                Ok(None) => break,
                Err(fault) => self.disconnect(&fault.to_string()),
            }
            self.open_if_recovered();
        }
        notifications
    }

    fn route_frame(&mut self, frame: Frame) {
        let (xid, zxid, code, body) = match frame {
            Frame::Answer { xid, zxid, code, body } => (xid, zxid, code, body),
            Frame::Ignored => return,
            Frame::Notification(kind, path) => return self.watches().notify(kind, &path),
        };
        let Some(pending) = self.context.take_answered(xid, zxid, code) else {
            return self.disconnect("an answer came out of order");
        };
        self.ephemerals.note_answer(pending.sent, &self.context);
        let decoded = if code == Code::OK { decode_reply(pending.op, body).map(Ok) } else { Ok(Err(code)) };
        let answer = match decoded {
            Ok(answer) => answer,
            Err(fault) => {
                self.deliver(pending.recipient, Err(Failure::Lost));
                return self.disconnect(&fault.to_string());
            }
        };
        let code = answer.as_ref().map_or(code, |reply| reply.failed_step().map_or(Code::OK, |(_, code)| code));
        // These codes speak of the session and not of the request, which was not carried out.
        match code {
            Code::SESSIONEXPIRED => self.expire("the server says so"),
            Code::SESSIONMOVED => self.disconnect("the session has moved to another server"),
            Code::AUTHREQUIRED => self.refuse(SASL_REQUIRED),
            _ => return self.deliver(pending.recipient, answer.map_err(Failure::Refused)),
        }
        self.deliver(pending.recipient, Err(Failure::Unsent));
    }

    fn deliver(&mut self, recipient: Recipient, outcome: Outcome) {
        match recipient {
            Recipient::Nobody => {}
            Recipient::Call(sender) => sender.send(outcome),
            Recipient::Watches(ticket) => self.watches().run_continuation(ticket, outcome),
            Recipient::Ephemerals(ticket) => self.ephemerals().run_continuation(ticket, outcome),
            Recipient::Listener(ticket) => self.context.run_continuation(ticket, outcome),
            Recipient::Login => self.context.continue_login(outcome).into_iter().for_each(|it| self.end_login(it)),
            Recipient::SessionEnd => {
                self.ephemerals().note_all_removed();
                self.disconnect("closed");
            }
        }
    }

    /// Another session of this process has written `path`.
    pub fn written_elsewhere(&mut self, path: &Path) {
        self.watches().written_elsewhere(path);
    }
}

/// What the connection's changes mean to the other parts.
impl Machine {
    /// A server answered the hello. If the machine [is linked](super::Connection::is_linked) afterwards, it is to
    /// that server. The hello was sent no earlier than `began`. `entropy` is fresh randomness.
    pub fn welcome(&mut self, server: &str, welcome: ConnectResponse, began: Time, entropy: u128) {
        // Moving on from a read-only server is no outage.
        self.context.skip_outage_warning();
        self.disconnect("a writable server was found");
        let Some(timeout) = welcome.timeout else {
            return self.expire("the server says so");
        };
        if ![welcome.session, SessionId(0)].contains(&self.context.session_id()) {
            self.replace_session(EXPIRED);
        }
        self.context.establish(server, welcome, timeout);
        self.ephemerals.note_handshake(began);
        self.context.begin_login(entropy).into_iter().for_each(|verdict| self.end_login(verdict));
        self.open_if_recovered();
    }

    fn end_login(&mut self, verdict: LoginVerdict) {
        if let LoginVerdict::Refused(why) = verdict {
            return self.refuse(&why);
        }
        self.context.begin_recovery();
        self.ephemerals().sync_after_outage();
        self.watches().resume();
        self.ephemerals().resume();
    }

    fn refuse(&mut self, why: &str) {
        self.context.note_refusal(why);
        self.disconnect(why);
        self.announce();
    }

    /// Opens the session to calls once every node has had its first verdict.
    fn open_if_recovered(&mut self) {
        if !self.ephemerals.is_reconciling() && self.context.finish_recovery() {
            self.announce();
        }
    }

    /// The connection broke.
    pub fn disconnect(&mut self, why: &str) {
        let Some(disconnection) = self.context.end(why) else { return };
        self.suspend();
        match disconnection {
            Disconnection::Unnoticed => return,
            Disconnection::Outage => {}
            Disconnection::Renewal => {
                self.replace_session("its session was ended to remove a node that could not be deleted");
            }
        }
        self.announce();
    }

    fn suspend(&mut self) {
        self.ephemerals.suspend();
        self.context.abandon_requests().for_each(|(recipient, failure)| self.deliver(recipient, Err(failure)));
        self.watches().suspend();
    }

    /// The session is over, by the server's word or by our clock. Another takes its place.
    fn expire(&mut self, why: &str) {
        self.context.skip_outage_warning();
        self.disconnect("the session expired");
        if self.context.note_expiry(why) {
            self.context.announce_expiry();
            self.replace_session(EXPIRED);
        }
    }

    fn replace_session(&mut self, why: &str) {
        self.context.forget_session();
        self.ephemerals().expire(why);
        self.watches.expire();
    }

    /// Ends the session, so that its nodes go at once.
    pub(super) fn close(&mut self) {
        if self.context.begin_closing() {
            self.suspend();
        }
    }

    /// In a forked child: lets go of all that is the parent's, and sleeps until the first use.
    pub(super) fn disown(&mut self) {
        self.context.fall_dormant();
        self.watches.disown();
        self.ephemerals.disown();
        self.suspend();
        self.context.members.drop_events();
    }

    /// Tells each member of its state, if that has changed.
    fn announce(&mut self) {
        Vec::from_iter(self.member_ids()).into_iter().for_each(|owner| self.ephemerals().announce_to(owner));
        let state = self.context.state();
        self.context.members.give_verdict(state);
    }
}

/// What an owner has in each part.
impl Machine {
    /// Makes `owner` a member whose calls come here.
    pub fn admit(&mut self, owner: &Arc<Owner>) {
        self.context.members.admit(owner);
        self.context.wake();
        if self.context.state() != State::Connecting {
            self.ephemerals().announce_to(owner.id());
        }
    }

    /// The owner's calls go elsewhere from now on. Returns whether it still has something here.
    pub fn demote(&mut self, owner: OwnerId) -> bool {
        self.context.members.demote(owner);
        !self.ledger().tokens_of(owner).is_empty() || !self.watches.tokens_of(owner).is_empty()
    }

    /// Ends an owner's membership and watches, and has its nodes removed.
    pub(super) fn dismiss(&mut self, owner: OwnerId) {
        self.context.members.remove(owner);
        self.context.notify(Topic::Token(owner.session_token()));
        self.ledger().tokens_of(owner).into_iter().for_each(|token| self.ephemerals().discard(token));
        self.watches.tokens_of(owner).into_iter().for_each(|token| self.unsubscribe(token));
    }

    /// The state as `owner` sees it.
    pub fn state_of(&self, owner: &Owner) -> State {
        state_for(owner, self.context.state(), self.ledger().awaits_verdict(owner.id()))
    }

    /// Has `token` told, once, whether the server accepts the credentials.
    pub fn request_verdict(&mut self, token: Token) {
        let state = self.context.state();
        self.context.members.request_verdict(token, state);
    }

    /// The figures now.
    pub fn statistics(&self) -> Statistics {
        Statistics::of(&self.context, &self.watches, self.ledger())
    }
}

/// Short ways to what drivers and recipes ask most.
impl Machine {
    /// The owners that are members.
    pub fn member_ids(&self) -> impl ExactSizeIterator<Item = OwnerId> {
        self.context.members.ids()
    }

    /// Takes the events for the program, oldest first.
    pub fn take_events(&mut self) -> Vec<Event> {
        self.context.members.take_events()
    }

    /// [`Watches::unsubscribe`].
    pub fn unsubscribe(&mut self, token: Token) {
        self.watches().unsubscribe(token);
    }

    /// [`Ephemerals::give_up`].
    pub fn give_up(&mut self, owner: OwnerId, path: &Path) {
        self.ephemerals().give_up(owner, path);
    }

    /// Whether this [`Role::Place`](super::Role::Place) is certain to exist now.
    pub fn has_lease(&self, token: Token) -> bool {
        self.ledger().lease_end(token, &self.context).is_some()
    }

    /// [`Ledger::is_cleaning_up`].
    pub fn is_cleaning_up(&self, owner: Option<OwnerId>) -> bool {
        self.ledger().is_cleaning_up(owner)
    }

    /// Whether the session has a node that nobody wants and that only its end can remove.
    pub fn has_stuck_nodes(&self) -> bool {
        self.ephemerals.has_stuck_nodes()
    }
}
