//! Presenting the credentials on each new connection: SASL first, then the others.

use super::sasl::ServerProof;
use super::{Failure, Outcome, Settings};
use crate::proto::{Credential, Reply};
use bytes::Bytes;

/// How a login has ended.
pub(in crate::session) enum LoginVerdict {
    Accepted,
    Refused(String),
}

/// What a login does next.
pub(super) enum Move {
    SendSasl(Vec<u8>),
    Present(Credential),
    End(LoginVerdict),
}

/// What the request that is on its way will bring.
enum Awaited {
    Challenge {
        entropy: u128,
    },
    Proof(ServerProof),
    /// The server's word on the credential with this index. They go one at a time, so that a refusal can be
    /// pinned on its scheme.
    Acceptance(usize),
}

#[derive(Default)]
pub(super) struct Authentication {
    awaited: Option<Awaited>,
    /// Why the server refused the credentials.
    refusal: Option<String>,
}

impl Authentication {
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }

    pub fn set_refusal(&mut self, why: Option<&str>) {
        self.refusal = why.map(str::to_owned);
    }

    /// `entropy` is fresh randomness.
    pub fn begin(&mut self, settings: &Settings, entropy: u128) -> Move {
        if settings.sasl.is_none() {
            return self.present(settings, 0);
        }
        self.awaited = Some(Awaited::Challenge { entropy });
        Move::SendSasl(Vec::new())
    }

    /// The last request has ended. There is no next move if the connection has ended too.
    pub fn advance(&mut self, settings: &Settings, outcome: Outcome) -> Option<Move> {
        let next = match (self.awaited.take()?, outcome) {
            (Awaited::Challenge { entropy }, outcome) => {
                let login = settings.sasl.as_ref()?;
                let challenge = self.sasl_token(outcome, "the server does not offer SASL DIGEST-MD5")?;
                challenge.and_then(|it| login.respond(&it, &format!("{entropy:032x}"))).map(|(response, proof)| {
                    self.awaited = Some(Awaited::Proof(proof));
                    Move::SendSasl(response)
                })
            }
            (Awaited::Proof(proof), outcome) => {
                let token = self.sasl_token(outcome, "the server refused the SASL user or password")?;
                token.and_then(|token| proof.verify(&token)).map(|()| self.present(settings, 0))
            }
            (Awaited::Acceptance(index), Ok(_)) => Ok(self.present(settings, index + 1)),
            (Awaited::Acceptance(index), Err(Failure::Refused(_))) => {
                Err(format!("the server refused credentials of the scheme {:?}", settings.credentials[index].scheme))
            }
            (Awaited::Acceptance(_), Err(_)) => return None,
        };
        Some(next.unwrap_or_else(|why| Move::End(LoginVerdict::Refused(why))))
    }

    fn sasl_token(&mut self, outcome: Outcome, if_refused: &str) -> Option<Result<Bytes, String>> {
        match outcome {
            Ok(Reply::Token(token)) if !token.is_empty() => return Some(Ok(token)),
            Ok(_) | Err(Failure::Refused(_)) => return Some(Err(if_refused.to_owned())),
            // A server that requires SASL says "SASL required" to a wrong password too.
            Err(Failure::Unsent) if self.refusal.is_some() => self.set_refusal(Some(if_refused)),
            Err(_) => {}
        }
        None
    }

    fn present(&mut self, settings: &Settings, index: usize) -> Move {
        let Some(credential) = settings.credentials.get(index) else { return Move::End(LoginVerdict::Accepted) };
        self.awaited = Some(Awaited::Acceptance(index));
        Move::Present(credential.clone())
    }
}
