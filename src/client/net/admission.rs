//! Telling a full server from others that close a connection without a word.
//!
//! A full server closes it at once. One that has no quorum, wants TLS or is behind the client does so only when it
//! has read the hello. So after a hang-up, the next attempt keeps silent for a moment.

use crate::session::Time;
use std::time::Duration;

/// What a silence lasts beyond the time that the last hang-up suggests.
const MARGIN: Duration = Duration::from_millis(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(1);
/// How long hang-ups are put down to a server's being full, before it has to show that again.
const PROOF_LIFE: Duration = Duration::from_secs(1);

/// What one server's hang-ups have shown in this outage.
#[derive(Clone, Copy, Default)]
pub(in crate::client) enum Admission {
    #[default]
    Untried,
    /// The next attempt keeps silent for so long.
    Doubtful(Duration),
    /// It hung up on a silent attempt at that time.
    Full(Time),
}

impl Admission {
    /// How long the next attempt holds its hello back.
    pub fn silence(self) -> Duration {
        if let Self::Doubtful(silence) = self { silence } else { Duration::ZERO }
    }

    /// The server hung up, `after_hello` or before it. Returns whether it is full. It never is the first time, so
    /// the other servers are tried before anybody is asked for room.
    pub fn note_hang_up(&mut self, after_hello: Option<Duration>, now: Time) -> bool {
        *self = match (*self, after_hello) {
            (Self::Doubtful(_) | Self::Full(_), None) => Self::Full(now),
            (Self::Full(since), _) if now - since < PROOF_LIFE => Self::Full(since),
            (_, took) => Self::Doubtful((took.unwrap_or_default() * 3 / 2 + MARGIN).min(LONGEST_SILENCE)),
        };
        matches!(self, Self::Full(_))
    }
}
