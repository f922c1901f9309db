//! Reads of many nodes, all sent at once.

use super::read::{MAX_SENDINGS, answer, unexpected};
use super::{Answer, Handle, Lookup, Machine};
use crate::proto::{Code, DEFAULT_MAX_PACKET, MAX_REPLY, Node, Op, Path, Reply, Request, Result, Stat};
use std::ops::Deref;

impl Handle {
    /// How many nodes one batched read may ask for, if each has as much data as anybody can write.
    pub fn batch_size(&self) -> usize {
        (MAX_REPLY / (self.terms.max_packet.max(DEFAULT_MAX_PACKET) + 1024)).max(1)
    }

    /// What `pick` makes of the data, or the children, of each node. It runs while the server works on later batches.
    pub async fn look_many<P: Deref<Target = str>, T>(
        &self,
        paths: &[P],
        lookup: Lookup,
        pick: impl Fn(&P, Answer) -> Result<T>,
    ) -> Result<Vec<T>> {
        let steps: Vec<_> = paths.iter().map(|path| lookup.step(path)).collect();
        let room = self.terms.max_packet.saturating_sub(Request::MultiRead(&[]).size());
        let size = self.batch_size().min(Request::steps_fitting(steps.iter().copied(), room));
        let batches: Vec<_> = steps.chunks(size).map(Request::MultiRead).collect();
        let mut results = Vec::with_capacity(paths.len());
        let absorb = |index: usize, answer: Answer| {
            let asked = paths.chunks(size).nth(index).unwrap_or_default();
            match answer.map_err(|code| self.refused(code, Op::MultiRead, None))? {
                Reply::Steps(answers) if answers.len() == asked.len() => asked
                    .iter()
                    .zip(answers)
                    .try_for_each(|(path, answer)| pick(path, answer).map(|it| results.push(it))),
                other => unexpected(other),
            }
        };
        self.pipeline(&batches, absorb).await?;
        Ok(results)
    }

    /// What `pick` takes of each of many nodes; `None` for each that is not there.
    pub async fn get_many<P: Deref<Target = str>, T>(
        &self,
        paths: &[P],
        pick: impl Fn(Node) -> T,
    ) -> Result<Vec<Option<T>>> {
        let judge = |path: &P, answer| match answer {
            Ok(Reply::Node(node)) => Ok(Some(pick(node))),
            Ok(other) => unexpected(other),
            Err(Code::NONODE) => Ok(None),
            Err(code) => Err(self.error(code, path)),
        };
        self.look_many(paths, Lookup::Data, judge).await
    }

    /// The stats of many nodes; `None` for each that is not there or not readable.
    pub async fn stat_many(&self, paths: &[Path]) -> Result<Vec<Option<Stat>>> {
        let requests: Vec<_> = paths.iter().map(|path| Lookup::Exists.request(path, false)).collect();
        let mut stats = Vec::with_capacity(paths.len());
        let absorb = |_, answer: Answer| {
            stats.push(answer.ok().and_then(|reply| reply.stat()));
            Ok(())
        };
        self.pipeline(&requests, absorb).await?;
        Ok(stats)
    }

    /// Sends reads without waiting in between, and again those that a broken connection left unanswered.
    /// `absorb` gets each one's index and answer, in order.
    async fn pipeline(
        &self,
        requests: &[Request<'_>],
        mut absorb: impl FnMut(usize, Answer) -> Result<()>,
    ) -> Result<()> {
        requests.iter().try_for_each(|request| self.check_size(request))?;
        let mut answered = 0;
        for _ in 0..MAX_SENDINGS {
            let open = &requests[answered..];
            let send =
                |machine: &mut Machine| Some(Ok(open.iter().map(|request| machine.ask(request)).collect::<Vec<_>>()));
            for parcel in self.when_ready(send).await? {
                let Some(answer) = answer(parcel.await) else { break };
                absorb(answered, answer)?;
                answered += 1;
            }
            if answered == requests.len() {
                return Ok(());
            }
        }
        Err(self.gave_up())
    }
}
