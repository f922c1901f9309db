//! What a task can do for the session as a whole, with no owner whose end would cut it short.

use super::read::answer;
use crate::proto::{Code, Error, Request, Result};
use crate::session::{Answer, Session};
use std::time::Duration;

impl Session {
    /// Sends a request that makes no ephemeral node and no watch, now or never: it neither waits for
    /// a connection nor is sent again, so what was decided on one connection is not done on the next.
    pub fn ask_once(&self, request: &Request) -> impl Future<Output = Result<Answer>> + use<> {
        let machine = &mut *self.lock();
        let oneshot = machine.is_ready().then(|| machine.watches().ask(request));
        async {
            let lost = || Error::new(Code::CONNECTIONLOSS);
            answer(oneshot.ok_or_else(lost)?.await).ok_or_else(lost)
        }
    }

    /// Lets `span` pass.
    pub async fn sleep(&self, span: Duration) {
        let end = self.lock().now() + span;
        self.until(&[], |machine| machine.has_reached(end).then_some(())).await
    }
}
