//! Presenting the credentials on each new connection, and what follows when a server refuses them.

use super::link::Phase;
use crate::proto::{Code, Error, Reply, Request};
use crate::session::{EventKind, Failure, Machine, Outcome, State, Token};

impl Machine {
    /// Whether the session presents no credentials.
    pub fn is_anonymous(&self) -> bool {
        self.settings.credentials.is_empty() && self.settings.sasl.is_none()
    }

    /// SASL first, then the other credentials, then recovery. `entropy` is fresh randomness.
    pub(in crate::session) fn authenticate(&mut self, entropy: u128) {
        match self.settings.sasl.is_some() {
            true => self.begin_sasl(entropy),
            false => self.present_credential(0),
        }
    }

    fn begin_sasl(&mut self, entropy: u128) {
        self.send(&Request::Sasl(b""), move |machine, outcome| {
            let Some(challenge) = machine.sasl_token(outcome, "the server does not offer SASL DIGEST-MD5") else {
                return;
            };
            let Some(login) = &machine.settings.sasl else { return };
            let (response, proof) = match login.respond(&challenge, &format!("{entropy:032x}")) {
                Ok(both) => both,
                Err(why) => return machine.refuse(&why),
            };
            machine.send(&Request::Sasl(&response), move |machine, outcome| {
                let token = machine.sasl_token(outcome, "the server refused the SASL user or password");
                match token.map(|token| proof.verify(&token)) {
                    Some(Ok(())) => machine.present_credential(0),
                    Some(Err(why)) => machine.refuse(&why),
                    None => {}
                }
            });
        });
    }

    fn sasl_token(&mut self, outcome: Outcome, if_refused: &str) -> Option<bytes::Bytes> {
        match outcome {
            Ok(Reply::Token(token)) if !token.is_empty() => return Some(token),
            Ok(_) | Err(Failure::Refused(_)) => self.refuse(if_refused),
            // A server that requires SASL says "SASL required" to a wrong password too.
            Err(Failure::Unsent) if self.link.refusal.is_some() => self.link.refusal = Some(if_refused.to_owned()),
            Err(_) => {}
        }
        None
    }

    /// One at a time, so that a refusal can be pinned on its scheme.
    fn present_credential(&mut self, index: usize) {
        let Some(credential) = self.settings.credentials.get(index).cloned() else {
            return self.begin_recovery();
        };
        let scheme = credential.scheme.clone();
        self.send(&Request::Auth(&credential), move |machine, outcome| match outcome {
            Ok(_) => machine.present_credential(index + 1),
            Err(Failure::Refused(_)) => {
                machine.refuse(&format!("the server refused credentials of the scheme {scheme:?}"))
            }
            Err(_) => {}
        });
    }

    pub(in crate::session) fn refuse(&mut self, why: &str) {
        self.link.refusal = Some(why.to_owned());
        self.disconnect(why);
        self.announce();
    }

    /// The error for calls while the credentials stand refused.
    pub(in crate::session) fn refusal(&self) -> Option<Error> {
        let why = self.link.refusal.as_ref().filter(|_| self.link.phase == Phase::Down)?;
        Some(Error::new(Code::AUTHFAILED).because(format!("{}: {why}", self.link.server)))
    }

    /// Has `token` told, once, whether the server accepts the credentials.
    pub fn request_verdict(&mut self, token: Token) {
        self.verdict_wanted.push(token);
        self.give_verdict();
    }

    pub(in crate::session) fn give_verdict(&mut self) {
        let code = match self.state() {
            State::Connected | State::ReadOnly => Code::OK,
            State::AuthFailed => Code::AUTHFAILED,
            State::Connecting | State::Expired => return,
        };
        for token in std::mem::take(&mut self.verdict_wanted) {
            self.emit(token, EventKind::Verdict(code));
        }
    }
}
