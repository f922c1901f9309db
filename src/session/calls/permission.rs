//! What an owner may no longer do: a loser cannot act as a holder, nor a forked child as its parent.

use super::handle::Call;
use crate::proto::{Code, Error, Result};
use crate::session::owners::{Ban, Loss, Refusal};
use crate::session::{Caller, Change, Handle, Machine, RetryPolicy, Step};

impl Handle {
    fn caller(&self) -> Option<Caller> {
        self.call.as_ref().map(|call| call.caller)
    }

    /// Refuses a program's call on nodes while its object is expired. With `creates`, the call only creates ephemeral nodes.
    pub(in crate::session) fn permit_call(&self, creates: bool) -> Result<()> {
        let Some(refusal) = self.caller().and_then(|caller| self.owner.standing().refusal(caller, creates)) else {
            return Ok(());
        };
        if !matches!(refusal, Refusal::Untold(_)) {
            self.owner.hear_of_expiry();
        }
        Err(self.refused_as(refusal))
    }

    /// Refuses a program's read that could take a lost node for its own, or rank it.
    pub(in crate::session) fn permit_read(&self, path: &str) -> Result<()> {
        self.permit_call(false)?;
        self.owner.standing().loss_near(path).map_or(Ok(()), |loss| Err(self.unsettled(loss)))
    }

    /// Refuses steps that touch a lost or banned path, and after a loss, all that could do harm.
    pub(in crate::session) fn permit(&self, machine: &Machine, steps: &[Step], policy: RetryPolicy) -> Result<()> {
        if policy == RetryPolicy::Housekeeping {
            return Ok(());
        }
        self.permit_call(steps.iter().all(Step::creates_ephemeral))?;
        if self.owner.standing().is_clear() && machine.ledger().len() == 0 {
            return Ok(());
        }
        for step in steps.iter().filter(|step| !step.creates_ephemeral()) {
            let ban = {
                let standing = self.owner.standing();
                standing.loss_at(&step.path).map_or(Ok(()), |loss| Err(self.unsettled(loss)))?;
                standing.ban_at(&step.path)
            };
            match (&step.change, ban) {
                (Change::Create { .. }, _) => {}
                (Change::Check { .. }, None | Some(Ban::Lost | Ban::LostEarlier | Ban::Inherited)) => continue,
                (_, Some(ban)) => return Err(self.banned(&step.path, ban)),
                _ if machine.ledger().is_displaced_by_rival(&step.path) => {
                    let cause = "another session has this path; the node comes back when the path is free";
                    return Err(self.error(Code::SESSIONEXPIRED, &step.path).because(cause));
                }
                // Letting go of a node harms nobody.
                (Change::Delete { .. }, _) if machine.ledger().node_of(self.owner.id(), &step.path).is_some() => {
                    continue;
                }
                _ => {}
            }
            self.permit_write()?;
        }
        Ok(())
    }

    /// Refuses a write while the owner may take itself for a holder, and another process may be.
    pub(in crate::session) fn permit_write(&self) -> Result<()> {
        let mut standing = self.owner.standing();
        let (path, cause) = if let Some(lost) = standing.lost_lock() {
            let cause = "this object lost that lock, and another process may hold it now, so nothing was sent; \
                         release() the lock to write again";
            (lost.clone(), cause)
        } else if let Some(refusal) = standing.expiry() {
            return Err(self.refused_as(refusal));
        } else if let Some(stale) = standing.stale_rank(self.caller()) {
            let cause = "this object's node came back after an expiry, and its place among its siblings may have changed, \
                         so nothing was sent; look at this path again to write, or make a node that is no lock with PRESENCE";
            (stale, cause)
        } else {
            return Ok(());
        };
        Err(self.error(Code::SESSIONEXPIRED, &path).because(cause))
    }

    /// Whether a create of the owner's own restored node is that of the code which had it, and not a second
    /// contender's. Only a program that knows of the expiry has a reason to create its node again.
    pub(in crate::session) fn may_take_over(&self, step: &Step, has_same_data: bool) -> bool {
        let Change::Create { mode, role, .. } = step.change else { return false };
        let is_former_owner = |call: &Call| match call.caller {
            Caller::SessionCallback { .. } => true,
            _ => {
                has_same_data && call.after_get.as_ref() != Some(&step.path) && self.owner.standing().knows_of_expiry()
            }
        };
        !mode.is_sequential() && !role.is_internal() && self.call.as_ref().is_some_and(is_former_owner)
    }

    /// The server has answered `steps`, or refused the one step.
    pub(in crate::session) fn note_creates(&self, machine: &mut Machine, steps: &[Step], succeeded: bool) {
        if let Some(caller) = self.caller().filter(|_| steps.iter().any(Step::creates_ephemeral)) {
            let paths = steps.iter().filter(|step| step.creates_ephemeral()).map(|step| &step.path);
            self.owner.standing().note_creates(caller, paths, succeeded);
            machine.ephemerals().announce_to(self.owner.id());
        }
    }

    fn refused_as(&self, refusal: Refusal) -> Error {
        match refusal {
            Refusal::Expired(loss) => self.lost(
                &loss,
                "the object is expired, so nothing was sent; to go on, create that node again, or call connect()",
            ),
            Refusal::Untold(loss) => self.lost(
                &loss,
                "other code has gone on with the object since, but this may have counted on the node, so nothing was sent",
            ),
            Refusal::Replaced => Error::new(Code::SESSIONEXPIRED).because(
                "the program has made a new object after this one's session expired, so nothing was sent; \
                 use that object, or call connect()",
            ),
        }
    }

    fn unsettled(&self, loss: &Loss) -> Error {
        self.lost(loss, "nothing was sent; to use that path again, create the node again, or call connect()")
    }

    fn lost(&self, loss: &Loss, consequence: &str) -> Error {
        let cause = format!("this object lost that node ({}); {consequence}", loss.why);
        self.error(Code::SESSIONEXPIRED, &loss.path).because(cause)
    }

    pub(in crate::session) fn banned(&self, path: &str, ban: Ban) -> Error {
        self.error(Code::SESSIONEXPIRED, path).because(match ban {
            Ban::Lost | Ban::LostEarlier => {
                "this object lost that node, and the one there now may be another process's, so nothing was sent; \
                 to change the path again, create an ephemeral node there"
            }
            Ban::Inherited | Ban::InheritedLock => "that node belongs to the parent process, so nothing was sent",
        })
    }
}
