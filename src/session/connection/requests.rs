//! Requests going out, and frames coming in.

use super::pipeline::Pending;
use super::{Connection, Failure, Oneshot, Phase, Recipient};
use crate::proto::{Code, Frame, Malformed, Request, Zxid};
use crate::session::Time;
use bytes::BytesMut;

impl Connection {
    /// Queues a request, even if there is no connection. Exactly one outcome will go to `recipient`.
    pub(in crate::session) fn enqueue(&mut self, request: &Request, recipient: Recipient) {
        self.counts.requests += u64::from(!matches!(request, Request::Ping));
        self.last_sent = self.now;
        if self.pipeline.is_idle() {
            self.busy_since = self.now;
        }
        self.pipeline.push(request, self.now, recipient);
    }

    /// Queues a request whose outcome is of no interest, if there is a connection.
    pub(in crate::session) fn send_and_forget(&mut self, request: &Request) {
        if self.is_linked() {
            self.enqueue(request, Recipient::Nobody);
        }
    }

    /// Queues a request whose outcome concerns only its caller, even if there is no connection.
    pub(in crate::session) fn enqueue_call(&mut self, request: &Request) -> Oneshot {
        let (oneshot, sender) = Oneshot::new();
        self.enqueue(request, Recipient::Call(sender));
        oneshot
    }

    /// Whether a read may go out behind the hello, which saves a new process a round trip. Nothing
    /// else has to come first if there was no connection before and there are no credentials.
    pub(in crate::session) fn may_read_early(&self) -> bool {
        self.phase == Phase::Down && self.counts.connections == 0 && self.is_anonymous() && self.pipeline.is_idle()
    }

    /// What may follow the hello on every attempt to connect. It counts as [written](Self::wrote) once an attempt wins.
    pub fn early_output(&self) -> &[u8] {
        if self.is_linked() { &[] } else { self.output() }
    }

    /// The bytes to write to the connection.
    pub fn output(&self) -> &[u8] {
        self.pipeline.output()
    }

    /// The connection took so many of them.
    pub fn wrote(&mut self, count: usize) {
        self.pipeline.wrote(count);
    }

    /// Holds back all output but the first `ready` bytes until the next answer, if one is to come.
    pub(in crate::session) fn hold_output_after(&mut self, ready: usize) {
        self.pipeline.hold_after(ready);
    }

    /// Whether no request is on its way.
    pub(in crate::session) fn is_idle(&self) -> bool {
        self.pipeline.is_idle()
    }

    /// Whether an answer, or the rest of one, is to come.
    pub(in crate::session) fn expects_answer(&self) -> bool {
        !self.pipeline.is_idle() || self.pipeline.is_skipping()
    }

    /// Since when the server has said nothing although it owes an answer.
    pub fn unanswered_since(&self) -> Option<Time> {
        (!self.pipeline.is_idle()).then(|| self.busy_since.max(self.last_heard))
    }

    /// Bytes have come from the server.
    pub(in crate::session) fn note_input(&mut self) {
        self.last_heard = self.now;
    }

    pub(in crate::session) fn next_frame(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, Malformed> {
        self.pipeline.next_frame(input)
    }

    /// The request that an answer belongs to; none if it came out of order.
    pub(in crate::session) fn take_answered(&mut self, xid: i32, zxid: Zxid, code: Code) -> Option<Pending> {
        self.pipeline.take(xid, code).inspect(|_| self.last_zxid = self.last_zxid.max(zxid))
    }

    /// After the end of a connection: tells what became of each request.
    pub(in crate::session) fn abandon_requests(&mut self) -> impl Iterator<Item = (Recipient, Failure)> + use<> {
        self.retry_at = None;
        self.pipeline.abandon()
    }
}
