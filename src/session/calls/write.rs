//! Writes, alone or as a transaction: sending them, and what follows a lost reply.

use super::read::{MAX_SENDINGS, unexpected};
use crate::proto::{Code, Error, Node, Op, Path, Reply, Request, Result, Situation, Stat};
use crate::session::ephemerals::{BySteps, Flight};
use crate::session::step::write_request;
use crate::session::{Change, Failure, Handle, Machine, OwnNode, Step, Topic};

/// On whose behalf a write is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryPolicy {
    /// A program's write. It is never carried out twice.
    Once,
    /// A write for the program that its caller can bear to have carried out twice.
    Repeatable,
    /// A write for the program with an ephemeral step that nobody else touches. While the session
    /// lives, the absence of that node proves that the write did not happen.
    Witnessed,
    /// A recipe's repeatable work on its own nodes, which even an owner that lost a lock may do.
    Housekeeping,
}

/// The result of one [`Step`].
pub struct Written {
    /// The node's real path.
    pub path: Path,
    /// Its stat, if the server gave one.
    pub stat: Option<Stat>,
    /// An ephemeral node that the step made.
    pub node: Option<OwnNode>,
}

impl Written {
    /// The results as far as they are known without a reply.
    fn blanks(steps: &[Step], nodes: BySteps<OwnNode>) -> Vec<Self> {
        let mut results: Vec<_> =
            steps.iter().map(|step| Self { path: step.path.clone(), stat: None, node: None }).collect();
        nodes.into_iter().for_each(|(index, node)| results[index].node = Some(node));
        results
    }

    fn fill(&mut self, reply: &Reply) {
        self.stat = reply.stat();
        if let Reply::Created(path, _) = reply {
            self.path = path.clone();
        }
    }
}

/// The results of all steps, or the failure.
pub type Committed = std::result::Result<Vec<Written>, StepError>;

/// A failed write.
#[derive(Debug)]
pub struct StepError {
    /// The step to blame, if the server refused one.
    pub step: Option<usize>,
    /// The failure.
    pub error: Error,
}

impl From<Error> for StepError {
    fn from(error: Error) -> Self {
        Self { step: None, error }
    }
}

impl From<StepError> for Error {
    fn from(failure: StepError) -> Self {
        failure.error
    }
}

impl Handle {
    /// Makes one change.
    pub async fn write(&self, step: Step<'_>, policy: RetryPolicy) -> Result<Written> {
        let written = self.commit(&[step], policy).await?.pop();
        written.ok_or_else(|| Error::new(Code::MARSHALLINGERROR).because("the server's reply has no result"))
    }

    /// Makes all of the changes or none.
    pub async fn commit(&self, steps: &[Step<'_>], policy: RetryPolicy) -> Committed {
        let result = self.carry_out(steps, policy).await;
        self.note_result(steps, &result);
        result.map_err(|failure| match (&failure.error.path, steps) {
            (None, [step]) if failure.error.situation == Situation::OutcomeUnknown => {
                StepError { error: failure.error.at(self.shown(&step.path)), ..failure }
            }
            _ => failure,
        })
    }

    fn note_result(&self, steps: &[Step], result: &Committed) {
        let machine = &mut *self.session.lock();
        machine.note_written(steps.iter().map(|step| &step.path));
        match result {
            Ok(_) => {
                self.note_creates(machine, steps, true);
                // Code that goes on with its work has no node to create again.
                let is_work = |step: &Step| matches!(step.change, Change::Set { .. } | Change::Delete { .. });
                if self.call.is_some() && steps.iter().any(is_work) {
                    self.owner.standing().forget_expiry();
                }
            }
            Err(StepError { step: Some(index), error }) => {
                let refused = steps.get(*index..=*index).unwrap_or_default();
                self.note_creates(machine, refused, false);
                if error.code == Code::BADVERSION {
                    refused.iter().for_each(|step| machine.ledger().note_new_node_shown(&self.owner, &step.path));
                }
            }
            Err(StepError { error, .. }) => {
                for step in steps.iter().filter(|step| matches!(step.change, Change::Delete { .. })) {
                    self.note_failed_delete(machine, &step.path, error.code);
                }
            }
        }
    }

    /// The node must not come back. A program that is told that its object is expired even takes it for gone.
    fn note_failed_delete(&self, machine: &mut Machine, path: &Path, code: Code) {
        match machine.ledger().node_of(self.owner.id(), path) {
            Some(own) if code == Code::SESSIONEXPIRED && self.owner.expired_since().is_some() => {
                machine.ephemerals().discard(own)
            }
            Some(_) if code == Code::CONNECTIONLOSS => machine.give_up(self.owner.id(), path),
            _ => {}
        }
    }

    async fn carry_out(&self, steps: &[Step<'_>], policy: RetryPolicy) -> Committed {
        let permit = |machine: &Machine| self.permit(machine, steps, policy);
        let repeatable = matches!(policy, RetryPolicy::Repeatable | RetryPolicy::Housekeeping)
            || steps.iter().all(|step| step.creates_ephemeral() || matches!(step.change, Change::Check { .. }));
        let (mut verdict_by, mut may_have_happened) = (None, false);
        for _ in 0..MAX_SENDINGS {
            // A read-only server settles nothing, and refuses the write anyway.
            let launch = |machine: &mut Machine| match self.unsettled_path(machine, steps, policy) {
                Some(path) if !machine.is_read_only() => self.await_fate(machine, &path, &mut verdict_by),
                _ => Some(self.launch(machine, steps)),
            };
            let in_doubt =
                |error: Error| if may_have_happened { error.during(Situation::OutcomeUnknown) } else { error };
            let Flight { outcome, births, epoch } =
                self.when_permitted(&[Topic::AnyNode], permit, launch).await.map_err(in_doubt)?;
            let nodes: BySteps<_> = births.into_iter().map(|(index, token)| (index, self.reclaim(token))).collect();
            match outcome.await {
                Ok(reply) => return self.conclude(steps, reply, nodes).await,
                Err(Failure::Refused(code)) => return Err(self.blame(steps, 0, code)),
                Err(Failure::Unsent) => continue,
                // Of a write that makes a node, the search for that node tells.
                Err(Failure::Lost) => may_have_happened |= nodes.is_empty(),
            }
            let mut absence_is_proof = false;
            if !nodes.is_empty() {
                let tokens = || nodes.iter().map(|(_, node)| node.token());
                let verdict = |machine: &mut Machine| {
                    let settled = machine.is_read_only() || !tokens().any(|token| machine.ledger().is_in_doubt(token));
                    settled.then(|| Ok((tokens().any(|token| machine.ledger().contains(token)), machine.epoch())))
                };
                let resolved =
                    self.when_permitted(&Vec::from_iter(tokens().map(Topic::Token)), |_| Ok(()), verdict).await;
                match resolved.map_err(|error| error.during(Situation::OutcomeUnknown))? {
                    (true, _) => return self.reconstruct(steps, policy, nodes).await,
                    (false, now) => absence_is_proof = policy == RetryPolicy::Witnessed && now == epoch,
                }
            }
            if !(repeatable || absence_is_proof) {
                return Err(Self::outcome_unknown().into());
            }
        }
        Err(if may_have_happened { Self::outcome_unknown() } else { self.gave_up() }.into())
    }

    /// A node whose fate must be known before these steps may be sent.
    fn unsettled_path(&self, machine: &Machine, steps: &[Step], policy: RetryPolicy) -> Option<Path> {
        let own = || machine.ledger().awaiting_verdict(self.owner.id()).filter(|_| policy != RetryPolicy::Housekeeping);
        machine.ledger().unsettled_for_writing(steps.iter().map(|step| &step.path)).or_else(own).cloned()
    }

    fn launch(&self, machine: &mut Machine, steps: &[Step]) -> Result<Flight> {
        let requests: Vec<_> = steps.iter().map(Step::request).collect();
        self.check_size(&write_request(&requests)).map_err(|error| match steps {
            [step] => error.at(self.shown(&step.path)),
            _ => error,
        })?;
        let may_take_over = |step: &Step, has_same_data| self.may_take_over(step, has_same_data);
        machine.ephemerals().launch(&self.owner, steps, requests, may_take_over).ok_or_else(|| {
            self.error(Code::BADARGUMENTS, &steps[0].path).because(
                "the paths of one session's ephemeral nodes may take 768 KiB in all, since closing a larger session can \
                 take the ensemble down; spread them over objects with persistent=0",
            )
        })
    }

    fn blame(&self, steps: &[Step], index: usize, code: Code) -> StepError {
        let step = steps.get(index);
        let op = if steps.len() > 1 { Op::Multi } else { step.map_or(Op::Multi, |step| step.request().op()) };
        StepError { step: Some(index), error: self.refused(code, op, step.map(|step| &*step.path)) }
    }

    async fn conclude(&self, steps: &[Step<'_>], reply: Reply, nodes: BySteps<OwnNode>) -> Committed {
        if let Some((index, code)) = reply.failed_step() {
            return Err(self.blame(steps, index, code));
        }
        let mut results = Written::blanks(steps, nodes);
        results.iter_mut().enumerate().for_each(|(index, written)| written.fill(reply.of_step(index)));
        self.accept(steps, results).await
    }

    /// What the lost reply of a write that turned out to have happened would have said.
    async fn reconstruct(&self, steps: &[Step<'_>], policy: RetryPolicy, nodes: BySteps<OwnNode>) -> Committed {
        let mut results = Written::blanks(steps, nodes);
        for (step, written) in steps.iter().zip(&mut results) {
            let found =
                written.node.as_ref().and_then(|node| self.session.lock().ledger().node_path(node.token()).cloned());
            let numbered = matches!(step.change, Change::Create { mode, .. } if mode.is_sequential());
            if found.is_none() && numbered && policy != RetryPolicy::Witnessed {
                let cause = "the write happened, but the reply with the number of its sequential node was lost";
                return Err(Self::outcome_unknown().at(self.shown(&step.path)).because(cause).into());
            }
            if let Some(path) = found {
                written.path = path;
            }
        }
        self.accept(steps, results).await
    }

    /// A path at which the owner has created a node is its own again.
    async fn accept(&self, steps: &[Step<'_>], results: Vec<Written>) -> Committed {
        for (step, written) in steps.iter().zip(&results) {
            let Change::Create { acl, .. } = &step.change else { continue };
            // A node that was taken over has been set, which left its ACL as it was.
            if written.node.as_ref().is_some_and(|node| self.session.lock().ledger().has_other_acl(node.token(), acl)) {
                let change = Change::SetAcl { acl: acl.clone(), version: -1 };
                Box::pin(self.write(Step::new(&written.path, change), RetryPolicy::Housekeeping)).await?;
            }
            // The session can have expired between the reply and now, and that loss stands.
            if written.node.as_ref().is_some_and(|node| !self.session.lock().ledger().contains(node.token())) {
                continue;
            }
            self.owner.standing().lift_ban(&written.path);
        }
        Ok(results)
    }

    /// Changes the ensemble's members. Like any write, it is never sent twice.
    pub async fn reconfigure(&self, request: Request<'_>) -> Result<Node> {
        self.check_size(&request)?;
        for _ in 0..MAX_SENDINGS {
            let ask = |machine: &mut Machine| Some(self.permit_write().map(|()| machine.watches().ask(&request)));
            return match self.when_ready(&[], ask).await?.await {
                Ok(Reply::Node(node)) => Ok(node),
                Ok(other) => unexpected(other),
                Err(Failure::Refused(code)) => Err(self.refused(code, request.op(), None)),
                Err(Failure::Lost) => Err(Self::outcome_unknown()),
                Err(Failure::Unsent) => continue,
            };
        }
        Err(self.gave_up())
    }

    fn outcome_unknown() -> Error {
        Error::new(Code::CONNECTIONLOSS)
            .because("the connection broke before the reply came, so the write may or may not have happened")
            .during(Situation::OutcomeUnknown)
    }
}
