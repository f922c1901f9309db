//! When faults strike, and what they do.
//!
//! Faults spread evenly over time would nearly all hit an idle process. So a strike waits for a few
//! steps of activity, and often brings another with it: during the fault, or as recovery begins.

use crate::network::{Mishap, Network};
use crate::process::Process;
use crate::stage::{Stage, T};
use crate::trace::{MS, NEVER, Nanos, note};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Cut,
    Stall,
    BlackHole,
    Pause,
    Daemonize,
    CloseObject,
    Interrupt,
    KillSession,
    CutOffFollower,
    RestartServer,
    Wipe,
}

struct Strike {
    from: Nanos,
    steps_left: usize,
    /// None for whichever process was active last.
    victim: Option<usize>,
}

pub struct Storm {
    /// A schedule has only some kinds, so that the drastic ones do not cover the tracks of the subtle.
    pub faults: Vec<Fault>,
    strikes: Vec<Strike>,
    pub ends: Nanos,
    /// When the last fault that has struck wears off.
    pub aftermath_ends: Nanos,
}

impl Storm {
    pub fn new(stage: &Stage) -> Self {
        use Fault::*;
        const KINDS: &[Fault] = &[
            Cut,
            Cut,
            Cut,
            Stall,
            Stall,
            BlackHole,
            Pause,
            Daemonize,
            CloseObject,
            Interrupt,
            KillSession,
            CutOffFollower,
            CutOffFollower,
            RestartServer,
            Wipe,
        ];
        let dice = &stage.dice;
        let faults = (0..=dice.below(5)).map(|_| dice.pick(KINDS)).collect();
        let ends = T + dice.up_to(3 * T);
        let strike = |_| Strike { from: dice.up_to(ends), steps_left: dice.below(16), victim: None };
        Self { faults, strikes: (0..=dice.below(8)).map(strike).collect(), ends, aftermath_ends: ends }
    }

    pub fn next_due(&self) -> Nanos {
        let sudden = self.strikes.iter().filter(|strike| strike.steps_left == 0);
        sudden.map(|strike| strike.from).min().unwrap_or(NEVER).min(self.ends)
    }

    /// Counts a step of the schedule, in which process `active` was the last to run.
    pub fn advance(&mut self, stage: &Stage, network: &mut Network, processes: &mut [Process], active: usize) {
        let (now, dice) = (stage.now(), &stage.dice);
        let is_ripe = |strike: &mut Strike| {
            strike.steps_left -= usize::from(strike.from <= now && strike.steps_left > 0);
            strike.from <= now && strike.steps_left == 0
        };
        let Some(index) = self.strikes.iter_mut().position(is_ripe) else { return };
        let victim = self.strikes.swap_remove(index).victim.unwrap_or(active);
        let fault = dice.pick(&self.faults);
        let span = dice.span(&[50 * MS, T, T, 2 * T, 3 * T]);
        note!(stage.trace, "FAULT {fault:?} for p{victim}, lasting {} ms if it lasts", span / MS);
        let until = if inflict(fault, now + span, stage, network, &mut processes[victim]) { now + span } else { now };
        self.aftermath_ends = self.aftermath_ends.max(until);
        if !dice.one_in(3) {
            let from = dice.pick(&[until, until, now + dice.up_to(until - now)]);
            self.strikes.push(Strike { from, steps_left: dice.below(12), victim: Some(victim) });
        }
    }
}

/// Returns whether the fault lasts.
fn inflict(fault: Fault, until: Nanos, stage: &Stage, network: &mut Network, victim: &mut Process) -> bool {
    let (connection, object) = (victim.connection(), stage.dice.pick(&victim.objects));
    let server = connection.map_or(0, |id| network.connection(id).server);
    match fault {
        Fault::Cut => connection.into_iter().for_each(|id| network.set_trap(id, Mishap::Cut)),
        Fault::Stall => connection.into_iter().for_each(|id| network.set_trap(id, Mishap::StallUntil(until))),
        Fault::BlackHole => victim.isolate(network, until),
        Fault::Pause => victim.pause(until),
        Fault::Daemonize | Fault::CloseObject | Fault::Interrupt if victim.is_paused() => {}
        Fault::Daemonize => victim.daemonize(network),
        Fault::CloseObject => object.close(),
        Fault::Interrupt => object.interrupt(),
        Fault::KillSession => stage.ensemble.borrow_mut().leader.kill(victim.host.session.lock().identity().0.0),
        Fault::CutOffFollower => stage.ensemble.borrow_mut().cut_off(server, until),
        Fault::RestartServer => stage.ensemble.borrow_mut().restart(server, until),
        Fault::Wipe => stage.ensemble.borrow_mut().wipe(until),
    }
    victim.wake();
    !matches!(fault, Fault::Cut | Fault::Daemonize | Fault::CloseObject | Fault::Interrupt | Fault::KillSession)
}
