//! Reads of many nodes, all sent at once.
//!
//! A server builds a reply whole, however large, and one over [`MAX_REPLY`] is dropped. So a
//! batch asks for no more nodes than are sure to fit, unless the program says that its nodes are small.

use super::read::{MAX_SENDINGS, answer, unexpected};
use crate::proto::{Code, DEFAULT_MAX_PACKET, MAX_REPLY, Node, Op, Reply, Request, Result};
use crate::session::connection::Oneshot;
use crate::session::{Answer, Handle, Lookup, Machine};
use std::collections::VecDeque;
use std::ops::Deref;

/// Beyond so many nodes, the server's cost per request no longer counts.
const LARGEST_BATCH: usize = 1000;

/// How many nodes with up to `bytes` of data one request may ask for.
fn batch_size_for(bytes: usize) -> usize {
    (MAX_REPLY / (bytes + 1024)).clamp(1, LARGEST_BATCH)
}

impl Handle {
    /// How many nodes one request may ask for, if each has as much data as anybody can write.
    pub fn batch_size(&self) -> usize {
        batch_size_for(self.options.max_packet.max(DEFAULT_MAX_PACKET))
    }

    /// What `pick` makes of the data, or the children, of each node. It runs while the server works on later batches.
    pub async fn look_many<P: Deref<Target = str>, T>(
        &self,
        paths: &[P],
        lookup: Lookup,
        pick: impl Fn(&P, Answer) -> Result<T>,
    ) -> Result<Vec<T>> {
        let steps: Vec<_> = paths.iter().map(|path| lookup.step(path)).collect();
        let room = self.options.max_packet.saturating_sub(Request::MultiRead(&[]).size());
        let (fitting, sure) = (Request::steps_fitting(steps.iter().copied(), room), self.batch_size());
        let hoped = self.options.max_value.filter(|_| lookup == Lookup::Data).map_or(sure, batch_size_for);
        let mut results = Vec::with_capacity(paths.len());
        let absorb = |count, answer: Answer| {
            let answers = match answer {
                Ok(Reply::Steps(answers)) if answers.len() == count => answers,
                Ok(other) => return unexpected(other),
                Err(Code::REPLY_TOO_LARGE) => vec![answer],
                Err(code) => return Err(self.refused(code, Op::MultiRead, None)),
            };
            let mut answered = paths[results.len()..].iter().zip(answers);
            answered.try_for_each(|(path, answer)| pick(path, answer).map(|result| results.push(result)))
        };
        let size = |too_many: Option<usize>| {
            let doubted = self.session.doubt_max_value_if(too_many.is_some_and(|count| count > sure));
            match too_many {
                // Nothing bounds a list of children.
                Some(count) if count <= sure => 1,
                _ => fitting.min(if doubted { hoped.min(sure) } else { hoped }),
            }
        };
        self.pipeline(&steps, size, absorb).await?;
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

    /// Sends `steps` without waiting in between, and again those that a broken connection left unanswered.
    /// `size` says how many go into one request; it is told if so many have had a reply over the limit. `absorb`
    /// gets each request's number of steps and its answer, in order.
    async fn pipeline<'a>(
        &self,
        mut steps: &'a [Request<'a>],
        size: impl Fn(Option<usize>) -> usize,
        mut absorb: impl FnMut(usize, Answer) -> Result<()>,
    ) -> Result<()> {
        for _ in 0..MAX_SENDINGS {
            let mut sent = self.send_batches(steps.chunks(size(None))).await?;
            while let Some((count, oneshot)) = sent.pop_front() {
                let Some(answer) = answer(oneshot.await) else { break };
                if count > 1 && answer == Err(Code::REPLY_TOO_LARGE) {
                    let smaller = self.send_batches(steps[..count].chunks(size(Some(count)))).await?;
                    smaller.into_iter().rev().for_each(|batch| sent.push_front(batch));
                    continue;
                }
                absorb(count, answer)?;
                steps = &steps[count..];
            }
            if steps.is_empty() {
                return Ok(());
            }
        }
        Err(self.gave_up())
    }

    /// Gives each request's number of steps, and its outcome to come.
    async fn send_batches<'a>(
        &self,
        batches: std::slice::Chunks<'a, Request<'a>>,
    ) -> Result<VecDeque<(usize, Oneshot)>> {
        batches.clone().try_for_each(|batch| self.check_size(&Request::MultiRead(batch)))?;
        let send = |machine: &mut Machine| {
            batches.clone().map(|batch| (batch.len(), machine.watches().ask(&Request::MultiRead(batch)))).collect()
        };
        self.when_ready(&[], |machine| Some(Ok(send(machine)))).await
    }
}
