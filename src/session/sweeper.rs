//! The tasks that remove the containers which are out of use.

use super::containers::{Containers, OthersUse};
use super::{Failure, Machine, Session, Topic};
use crate::proto::{Path, Request};
use futures_lite::future::or;
use std::time::Duration;

/// The program's calls queue behind a batch.
const BATCH: usize = 256;
const BATCH_BYTES: usize = 128 << 10;
/// So few are deleted one by one, which needs no answer.
const FEW: usize = 8;
/// How long the last sweep can hold up the session's end.
const LAST_SWEEP_LIMIT: Duration = Duration::from_millis(500);

pub(super) async fn sweep_while_any(session: Session) {
    loop {
        let began = session.lock().now();
        let is_due = |machine: &mut Machine| machine.has_reached(session.containers().interval_end(began));
        session
            .until(&[Topic::Containers], |machine| {
                (is_due(machine) && machine.is_ready() && !machine.is_read_only()).then_some(())
            })
            .await;
        let rested = session.containers().end_interval();
        sweep(&session, rested, OthersUse::Respected).await;
        if session.containers().release_sweeper() {
            return;
        }
    }
}

pub(super) async fn sweep_and_close(session: Session) {
    let now = session.lock().now();
    let (all, others) = session.containers().begin_last_sweep(now);
    let last_sweep = async {
        session.until(&[Topic::AnyNode], |machine| (!machine.is_cleaning_up(None)).then_some(())).await;
        sweep(&session, all, others).await
    };
    let is_over = |machine: &mut Machine| !machine.is_ready() || machine.has_reached(now + LAST_SWEEP_LIMIT);
    or(last_sweep, session.until(&[], |machine| is_over(machine).then_some(()))).await;
    *session.containers() = Containers::default();
    session.lock().close();
}

/// `paths` is sorted, so that from the back each node comes before its parent.
async fn sweep(session: &Session, mut paths: Vec<Path>, others: OthersUse) {
    paths.reverse();
    let fitting = Request::steps_fitting(paths.iter().map(delete), BATCH_BYTES);
    for batch in paths.chunks(fitting.min(BATCH)) {
        let look = |path: &Path| session.lock().watches().ask(&Request::Exists { path, watch: false });
        let mut found = Vec::new();
        for (path, answer) in batch.iter().zip(batch.iter().map(look).collect::<Vec<_>>()) {
            match answer.await {
                Ok(reply) => found.push((path, reply.stat())),
                Err(Failure::Refused(_)) => found.push((path, None)),
                Err(_) => return,
            }
        }
        let unused = session.containers().take_unused(found, others);
        if unused.len() > FEW {
            let answer = session.lock().watches().ask(&Request::Multi(&unused.iter().map(delete).collect::<Vec<_>>()));
            // One that has just been locked again, or reaped, fails them all.
            if !answer.await.is_ok_and(|reply| reply.failed_step().is_some()) {
                continue;
            }
        }
        unused.iter().for_each(|path| session.lock().send_and_forget(&delete(path)));
    }
}

fn delete(path: &Path) -> Request<'_> {
    Request::Delete { path, version: 0 }
}
