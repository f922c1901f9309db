//! Leader election, as Curator's leader latch. A task keeps the participant in the queue, so it
//! moves up and joins again after an expiry with no call being made.

use super::Holdings;
use super::lock_queue::{self, LockQueue, Place, Turn, Want};
use crate::proto::{Code, Path, Result, Situation, Zxid};
use crate::session::{EventKind, Handle, Machine, Token, Topic, Wait};
use log::warn;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

#[derive(Default)]
struct Candidacy {
    /// The session that it has joined on, and its task there.
    task: Option<(Handle, Token)>,
    /// Its node in the queue.
    node: Option<Token>,
    /// That node's `czxid`, once it is first.
    term: Option<Zxid>,
    /// What the listeners heard last.
    announced: bool,
    listeners: Vec<Token>,
    /// Only a wait that is still going on has asked to join.
    is_tentative: bool,
}

impl Candidacy {
    fn leads(&self, machine: &Machine) -> bool {
        self.term.is_some() && self.node.is_some_and(|node| machine.has_lease(node))
    }

    fn announce(&mut self, machine: &mut Machine) {
        let leads = self.leads(machine);
        if std::mem::replace(&mut self.announced, leads) != leads {
            self.listeners.iter().for_each(|token| machine.emit(*token, EventKind::Leadership(leads)));
            self.task.iter().for_each(|(_, task)| machine.notify(Topic::Token(*task)));
        }
    }
}

/// One participant. It stays joined when this value is dropped, until its owner leaves the session.
#[derive(Clone)]
pub struct Election {
    queue: LockQueue,
    holdings: Arc<Holdings>,
    candidacy: Arc<Mutex<Candidacy>>,
}

/// Takes back a join that only a wait has made, if that wait is cut short.
struct Tentative<'a>(&'a Election);

impl Drop for Tentative<'_> {
    fn drop(&mut self) {
        if self.0.candidacy.lock().is_tentative {
            self.0.withdraw();
        }
    }
}

impl Election {
    /// A participant called `id` in the election at `path`.
    pub fn new(path: Path, id: Vec<u8>, holdings: Arc<Holdings>) -> Self {
        Self {
            queue: LockQueue { parent: path, want: Want::Leadership, holder: id },
            holdings,
            candidacy: Arc::default(),
        }
    }

    /// Has the callback `token` told of each gain and loss of leadership.
    pub fn listen(&self, token: Token) {
        self.candidacy.lock().listeners.push(token);
    }

    fn running_task(&self) -> Option<(Handle, Token)> {
        let task = self.candidacy.lock().task.clone();
        task.filter(|(handle, token)| handle.session.is_running(*token))
    }

    fn joined(&self) -> Option<Handle> {
        self.running_task().map(|(handle, _)| handle)
    }

    /// Takes a place in the queue, unless it has joined already.
    pub async fn join(&self, handle: &Handle) -> Result<()> {
        self.join_within(handle, &Wait::default()).await
    }

    async fn join_within(&self, handle: &Handle, wait: &Wait) -> Result<()> {
        self.candidacy.lock().is_tentative = false;
        if self.joined().is_none() {
            // Where the parent must first be made anew, or the server is silent, that wait is the task's.
            let no_wait = Wait::new(handle.session.lock().now(), Some(Duration::ZERO));
            let place = handle.within(wait, self.queue.enter(handle, &no_wait)).await?;
            let token = handle.owner.new_token();
            // A close or a fork drops the task in the middle of its term, which must not pass for the new place's.
            self.step_down(handle);
            self.candidacy.lock().task = Some((handle.clone(), token));
            handle.session.spawn(token, self.clone().take_part(handle.patient(), place));
        }
        Ok(())
    }

    async fn take_part(self, handle: Handle, mut first: Option<Place>) {
        let mut complained = false;
        loop {
            let result = self.serve_term(&handle, first.take()).await;
            let failure = result.err().filter(|error| error.code != Code::CONNECTIONLOSS);
            if let Some(error) = failure.as_ref().filter(|_| !complained) {
                warn!("cannot take part in the election, and will keep trying: {error}");
            }
            complained = failure.is_some();
            let resume = {
                let machine = handle.session.lock();
                machine.now() + if complained { machine.timeout() / 3 } else { Duration::ZERO }
            };
            handle
                .session
                .until(&[], |machine| (machine.has_reached(resume) && machine.is_ready()).then_some(()))
                .await;
        }
    }

    /// Waits for the turn, and leads until the node is lost.
    async fn serve_term(&self, handle: &Handle, place: Option<Place>) -> Result<()> {
        let endless = Wait::default();
        let place = if place.is_some() { place } else { self.queue.enter(handle, &endless).await? };
        let Some(mut place) = place else { return Ok(()) };
        self.candidacy.lock().node = Some(place.token());
        if !matches!(self.queue.await_turn(handle, &mut place, &endless, None).await?, Turn::Come) {
            return Ok(());
        }
        handle.session.lock().ephemerals().mark_admitted(place.token());
        self.holdings.add(&self.queue.parent, &handle.session, place.token());
        self.candidacy.lock().term = Some(place.czxid);
        let lead = |machine: &mut Machine| {
            let mut candidacy = self.candidacy.lock();
            candidacy.announce(machine);
            machine.ledger().lease_end(place.token(), machine).into_iter().for_each(|end| machine.wake_at(end));
            place.is_lost(machine).then(|| candidacy.term = None)
        };
        handle.session.until(&[Topic::Token(place.token())], lead).await;
        Ok(())
    }

    /// Returns the handle on which it had joined.
    fn withdraw(&self) -> Option<Handle> {
        let (handle, task) = self.candidacy.lock().task.take()?;
        handle.session.cancel(task);
        handle.session.lock().notify(Topic::Token(task));
        self.step_down(&handle);
        Some(handle)
    }

    fn step_down(&self, handle: &Handle) {
        let mut machine = handle.session.lock();
        let mut candidacy = self.candidacy.lock();
        (candidacy.node, candidacy.term) = (None, None);
        candidacy.announce(&mut machine);
    }

    /// Gives up the place, and the leadership with it.
    pub async fn leave(&self) -> Result<()> {
        let node = self.candidacy.lock().node;
        let Some(handle) = self.withdraw() else { return Ok(()) };
        if let Some(node) = node {
            handle.remove(node).await?;
        }
        // A create that is still on its way.
        let owner = Some(handle.owner.id());
        if !handle.session.lock().is_cleaning_up(owner) {
            return Ok(());
        }
        handle
            .connected_and(&[Topic::AnyNode], |machine| !machine.is_cleaning_up(owner) || machine.is_read_only())
            .await
    }

    /// Whether it is certain that nobody else can be the leader now.
    pub fn is_leader(&self) -> bool {
        self.joined().is_some_and(|handle| {
            let machine = handle.session.lock();
            self.candidacy.lock().leads(&machine)
        })
    }

    /// Joins if need be, and returns whether it became the leader in time. It stays joined after a timeout.
    pub async fn await_leadership(&self, handle: &Handle, wait: &Wait) -> Result<bool> {
        let was_joined = self.joined().is_some();
        let _tentative = (!was_joined).then(|| Tentative(self));
        if !was_joined {
            self.join_within(handle, wait).await?;
            self.candidacy.lock().is_tentative = true;
        }
        let Some((handle, task)) = self.running_task() else { return Ok(false) };
        self.holdings.recognise(&handle, &self.queue.parent, wait).await?;
        if self.candidacy.lock().term.is_none() {
            self.holdings.forbid_deadlock(&handle, &self.queue.parent, 1, wait)?;
        }
        let decided = |machine: &mut Machine| {
            let candidacy = self.candidacy.lock();
            candidacy.leads(machine) || candidacy.task.as_ref().is_none_or(|(_, running)| *running != task)
        };
        let in_time = handle.park(wait, &[Topic::Token(task)], decided).await?;
        self.candidacy.lock().is_tentative = false;
        Ok(in_time && self.is_leader())
    }

    /// A number that is larger for every later leader.
    pub fn fencing_token(&self, handle: &Handle) -> Result<Zxid> {
        let not_leader =
            || handle.error(Code::SESSIONEXPIRED, &self.queue.parent).because("this participant is not the leader");
        self.joined().and_then(|_| self.candidacy.lock().term).ok_or_else(|| not_leader().during(Situation::LockLost))
    }

    /// The participants' ids, the leader's first.
    pub async fn participants(&self, handle: &Handle) -> Result<Vec<Vec<u8>>> {
        lock_queue::contenders(handle, &self.queue.parent).await
    }
}
