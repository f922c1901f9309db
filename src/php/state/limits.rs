//! The settings that limit something of the whole process. The largest value among the running requests holds, so
//! that no request takes away what another counts on.

use super::per_process::PerProcess;
use crate::{client, recipes};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Limits {
    pub max_idle: usize,
    pub cache_size: usize,
}

#[derive(Default)]
struct Claims {
    by_request: Vec<(usize, Limits)>,
    in_force: Option<Limits>,
}

static CLAIMS: PerProcess<Claims> = PerProcess::new();

/// Sets what a running request asks for.
pub(super) fn claim(request: usize, limits: Limits) {
    let mut claims = CLAIMS.lock();
    claims.by_request.retain(|(other, _)| *other != request);
    claims.by_request.push((request, limits));
    claims.apply(limits);
}

/// A request has ended. `configured` holds while none is running.
pub(super) fn withdraw(request: usize, configured: Limits) {
    let mut claims = CLAIMS.lock();
    claims.by_request.retain(|(other, _)| *other != request);
    claims.apply(configured);
}

/// In a forked child. What is in force stays so until the next change.
pub(super) fn forget_claims() {
    CLAIMS.abandon();
}

impl Claims {
    fn apply(&mut self, fallback: Limits) {
        let larger = |a: Limits, b: Limits| Limits {
            max_idle: a.max_idle.max(b.max_idle),
            cache_size: a.cache_size.max(b.cache_size),
        };
        let limits = self.by_request.iter().map(|(_, limits)| *limits).reduce(larger).unwrap_or(fallback);
        if self.in_force.replace(limits) != Some(limits) {
            client::set_max_idle(limits.max_idle);
            recipes::set_cache_limit(limits.cache_size);
        }
    }
}
