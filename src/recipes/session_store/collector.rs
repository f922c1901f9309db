//! Garbage collection in the background, by one process of all hosts at a time.
//!
//! The sessions' parent says whose turn it is. Whoever finds it unwritten for an interval writes it, by
//! version, and does so again before each step of its sweep. That write also gives the leader's time, so
//! a host with a wrong clock deletes nothing early.

use super::lifetime::written;
use super::sweep::{Sweep, Turn};
use crate::proto::{Code, Path, Reply, Request, Result, tolerate};
use crate::session::{Machine, Owner, Session, Time, Token, Topic};
use log::warn;
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// A script that ends sooner than this would only start a sweep and abandon it.
const FIRST_LOOK: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// A sweep that has made no step for so long has lost its process.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
/// That age is by this host's clock, which may be wrong. So the sweep must also be seen to stand still for so long.
const STANDSTILL: Duration = Duration::from_secs(2);
/// Requests share the connection, and so wait for at most one step of so many ids.
const STEP: usize = 250;
const PAUSE: Duration = Duration::from_millis(50);
/// A longer list may exceed the largest reply, which would break the connection.
const MOST_CHILDREN: i32 = 1_000_000;
/// The parent's data during a sweep.
const COLLECTING: &[u8] = b"collecting";

/// The parents that one ZooKeeper session has been used for.
#[derive(Default)]
struct Schedule {
    sweeps: HashMap<Path, Sweep>,
    due: BTreeSet<(Time, Path)>,
    task: Option<Token>,
}

/// Has old sessions collected for as long as the ZooKeeper session is open in this process.
pub(super) fn enrol(sweep: Sweep) {
    let session = sweep.handle.session.clone();
    let shared = session.attachment::<Mutex<Schedule>>();
    let mut schedule = shared.lock();
    if schedule.sweeps.get(&sweep.parent).is_some_and(|known| known.lifetime <= sweep.lifetime) {
        return;
    }
    let is_first = schedule.task.is_none();
    // An owner of its own, which never leaves.
    let task = *schedule.task.get_or_insert_with(|| Owner::new().new_token());
    let parent = sweep.parent.clone();
    schedule.sweeps.insert(parent.clone(), sweep);
    drop(schedule);
    let now = session.lock().now();
    shared.lock().postpone(parent, now + FIRST_LOOK);
    match is_first {
        true => session.spawn(task, serve(session.clone(), task, shared)),
        false => session.lock().notify(Topic::Token(task)),
    }
}

impl Schedule {
    fn postpone(&mut self, parent: Path, until: Time) {
        self.due.retain(|(_, other)| *other != parent);
        self.due.insert((until, parent));
    }

    fn first_due(&self, machine: &mut Machine) -> Option<Sweep> {
        let (_, parent) = self.due.first().filter(|(time, _)| machine.has_reached(*time))?;
        self.sweeps.get(parent).cloned()
    }
}

async fn serve(session: Session, task: Token, schedule: Arc<Mutex<Schedule>>) {
    let mut warned = BTreeSet::new();
    loop {
        let sweep = session.until(&[Topic::Token(task)], |machine| schedule.lock().first_due(machine)).await;
        let interval = (sweep.lifetime / 4).clamp(FIRST_LOOK, LONGEST_INTERVAL);
        // An outage, no sessions yet, or another process's turn.
        let passing = [Code::CONNECTIONLOSS, Code::NOTREADONLY, Code::NONODE, Code::BADVERSION];
        if let Err(error) = tolerate(collect_if_due(&sweep, interval).await, &passing)
            && warned.insert(sweep.parent.clone())
        {
            warn!("old PHP sessions cannot be deleted in the background, so call session_gc(): {error}");
        }
        let now = session.lock().now();
        schedule.lock().postpone(sweep.parent, now + interval);
    }
}

async fn collect_if_due(sweep: &Sweep, interval: Duration) -> Result<()> {
    let Reply::Node(parent) = ask(sweep, Request::GetData { path: &sweep.parent, watch: false }).await? else {
        return Ok(());
    };
    // Data that a person has put there stays.
    let (during, after, rest) = match parent.data.as_deref().unwrap_or_default() {
        b"" => (COLLECTING, &b""[..], interval),
        COLLECTING => (COLLECTING, &b""[..], ABANDONED_AFTER),
        other => (other, other, interval),
    };
    let age = SystemTime::now().duration_since(written(&parent.stat)).unwrap_or_else(|ahead| ahead.duration());
    if age < rest || parent.stat.num_children == 0 {
        return Ok(());
    }
    if parent.stat.num_children > MOST_CHILDREN {
        return Err(sweep.refused(Code::BADARGUMENTS).because(format!("it has more than {MOST_CHILDREN} children")));
    }
    if parent.data.as_deref() == Some(COLLECTING) {
        sweep.handle.session.sleep(STANDSTILL).await;
    }
    let mut turn = Turn { data: Some(during.to_vec()), version: parent.stat.version, is_writable: true };
    mark(sweep, &mut turn).await?;
    for entries in sweep.list().await?.chunks(STEP) {
        sweep.handle.session.sleep(PAUSE).await;
        sweep.step(entries, mark(sweep, &mut turn).await?, &mut turn).await?;
    }
    turn.data = Some(after.to_vec());
    mark(sweep, &mut turn).await.map(drop)
}

/// Writes the parent, unless somebody else has, and gives the leader's time.
async fn mark(sweep: &Sweep, turn: &mut Turn) -> Result<SystemTime> {
    let reply = ask(sweep, turn.write(&sweep.parent)).await?;
    let stat = reply.stat().ok_or_else(|| sweep.refused(Code::MARSHALLINGERROR))?;
    turn.version = stat.version;
    Ok(written(&stat))
}

async fn ask(sweep: &Sweep, request: Request<'_>) -> Result<Reply> {
    sweep.handle.session.ask_once(&request).await?.map_err(|code| sweep.refused(code))
}
