//! Requests on their way: the bytes to write, and who waits for each answer.

use crate::proto::{Code, Frame, Malformed, Op, Reply, Request, split_frame};
use crate::session::Time;
use crate::session::continuations::Ticket;
use bytes::{Buf, BytesMut};
use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Why a request brought no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It is certain that no server carried it out.
    Unsent,
    /// The connection broke after it was sent.
    Lost,
    /// The server answered with an error.
    Refused(Code),
}

/// How a request ended.
pub type Outcome = Result<Reply, Failure>;

/// What a server said to a request.
pub type Answer = Result<Reply, Code>;

/// The outcome of a request, for the future that waits for it.
pub(in crate::session) struct Oneshot(oneshot::AsyncReceiver<Outcome>);

/// Completes a [`Oneshot`].
pub(in crate::session) struct Sender(oneshot::Sender<Outcome>);

impl Oneshot {
    pub fn new() -> (Self, Sender) {
        let (sender, receiver) = oneshot::async_channel();
        (Self(receiver), Sender(sender))
    }
}

impl Sender {
    pub fn send(self, outcome: Outcome) {
        // Nobody listens if the call has been dropped.
        drop(self.0.send(outcome));
    }
}

impl Future for Oneshot {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        // Only a panic drops a sender, and nothing is then known of its request.
        Pin::new(&mut self.0).poll(context).map(|outcome| outcome.unwrap_or(Err(Failure::Lost)))
    }
}

/// Who gets the outcome of a request.
pub(in crate::session) enum Recipient {
    Nobody,
    /// A future, and no part of the session.
    Call(Sender),
    Login,
    /// The request ends the session.
    SessionEnd,
    Watches(Ticket),
    Ephemerals(Ticket),
    /// The listener of a watch.
    Listener(Ticket),
}

pub(in crate::session) struct Pending {
    xid: i32,
    pub op: Op,
    pub sent: Time,
    /// How many bytes of this connection must be written for the whole request to be out.
    end: u64,
    pub recipient: Recipient,
}

#[derive(Default)]
pub(super) struct Pipeline {
    output: BytesMut,
    written: u64,
    /// So many bytes at the end of the output wait for the next answer, or for a request that cannot wait.
    held: usize,
    last_xid: i32,
    pending: VecDeque<Pending>,
    /// What is yet to come of a reply that is over the limit.
    to_skip: usize,
}

impl Pipeline {
    pub fn push(&mut self, request: &Request, sent: Time, recipient: Recipient) {
        let op = request.op();
        let xid = op.fixed_xid().unwrap_or_else(|| {
            self.last_xid = self.last_xid.checked_add(1).unwrap_or(1);
            self.last_xid
        });
        request.encode(xid, &mut self.output);
        self.pending.push_back(Pending { xid, op, sent, end: self.written + self.output.len() as u64, recipient });
        self.held = 0;
    }

    /// What is ready to be written.
    pub fn output(&self) -> &[u8] {
        &self.output[..self.output.len() - self.held]
    }

    /// Holds back all output but the first `ready` bytes, if an answer to an earlier request will end that.
    pub fn hold_after(&mut self, ready: usize) {
        if self.pending.front().is_some_and(|first| first.end <= self.written + ready as u64) {
            self.held = self.output.len() - ready;
        }
    }

    pub fn wrote(&mut self, count: usize) {
        self.output.advance(count);
        self.written += count as u64;
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn is_skipping(&self) -> bool {
        self.to_skip > 0
    }

    /// Takes the next frame off `input`. A read's reply that is over the limit counts as a refusal, and its bytes
    /// are dropped as they come, so that the connection serves on.
    pub fn next_frame(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, Malformed> {
        let skipped = self.to_skip.min(input.len());
        input.advance(skipped);
        self.to_skip -= skipped;
        match split_frame(input) {
            Err(fault @ Malformed::FrameLength(length @ 0..)) => {
                let awaited =
                    self.pending.front().filter(|first| first.op.has_unbounded_reply()).ok_or(fault.clone())?;
                match Frame::in_place_of_oversized(input) {
                    Some(Frame::Answer { xid, .. }) if xid != awaited.xid => Err(fault),
                    frame => Ok(frame.inspect(|_| self.to_skip = size_of::<i32>() + length as usize)),
                }
            }
            frame => frame?.map(Frame::decode).transpose(),
        }
    }

    /// The request that an answer belongs to. Answers come in order, except that a server can
    /// refuse a request without queueing it.
    pub fn take(&mut self, xid: i32, code: Code) -> Option<Pending> {
        self.held = 0;
        let position = self.pending.iter().position(|pending| pending.xid == xid)?;
        let may_overtake =
            matches!(code, Code::NOTREADONLY | Code::UNIMPLEMENTED | Code::AUTHREQUIRED | Code::THROTTLEDOP);
        if position == 0 || may_overtake { self.pending.remove(position) } else { None }
    }

    /// Gives back the memory of a large request.
    pub fn shrink(&mut self) {
        if self.output.is_empty() && self.pending.is_empty() {
            self.output = BytesMut::new();
            self.pending.shrink_to(16);
        }
    }

    /// Forgets the connection, and tells what became of each request.
    pub fn abandon(&mut self) -> impl Iterator<Item = (Recipient, Failure)> + use<> {
        let Self { written, pending, .. } =
            std::mem::replace(self, Self { last_xid: self.last_xid, ..Self::default() });
        pending.into_iter().map(move |Pending { end, recipient, .. }| {
            (recipient, if end <= written { Failure::Lost } else { Failure::Unsent })
        })
    }
}
