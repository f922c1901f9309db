//! One schedule from its seed: a storm of faults, a calm in which all must make progress, and the final checks.

use crate::faults::{Fault, Storm};
use crate::model::{Blueprint, Ensemble, Release};
use crate::network::Network;
use crate::object::Object;
use crate::process::Process;
use crate::programs;
use crate::stage::{Dice, Phase, Stage, T};
use crate::trace::{MS, NEVER, Nanos, Trace, note};
use std::cell::RefCell;
use std::rc::Rc;

/// For how long nothing must change before all counts as quiet: many round trips of the slowest network.
const STILLNESS: Nanos = T / 3;
const PROGRESS_LIMIT: Nanos = 20 * T;
/// No schedule needs so many steps unless something spins.
const STEP_LIMIT: u32 = 200_000;

struct Schedule {
    stage: Rc<Stage>,
    network: Network,
    processes: Vec<Process>,
    storm: Storm,
    /// The process that ran last.
    active: usize,
    /// When a process was last seen without a usable session.
    last_outage: Nanos,
    steps: u32,
}

/// Panics if an invariant is broken.
pub fn run(seed: u64, trace: Rc<Trace>) {
    let mut schedule = Schedule::new(seed, trace);
    schedule.run_until(schedule.storm.ends);
    schedule.network.clear_traps();
    schedule.enter(Phase::Calm);
    schedule.insist(|schedule| schedule.objects().all(|object| object.is_done.get()) && schedule.is_quiet());
    schedule.enter(Phase::Quiet);
    schedule.insist(|schedule| schedule.processes.iter().all(|process| process.programs.is_empty()));
    schedule.check_remains();
}

impl Schedule {
    fn new(seed: u64, trace: Rc<Trace>) -> Self {
        let dice = Dice::new(seed);
        let (release, servers) = (dice.pick(&[Release::V3_8, Release::V3_9]), dice.pick(&[1, 3, 3, 3]));
        let (tick, lag) = (dice.pick(&[T / 2, T / 4, T / 10]), dice.pick(&[0, 0, MS, 20 * MS]));
        let (latency, split_odds) = (dice.pick(&[MS, 30 * MS]), dice.pick(&[4, 50, 50]));
        let (reaping_delay, tree) = (dice.span(&[10 * MS, T]), programs::first_tree(&dice));
        note!(trace, "{servers} x {release:?}, tick {} ms, lag {} ms, T {} ms", tick / MS, lag / MS, T / MS);
        let blueprint = Blueprint { release, servers, tick, lag, reaping_delay, tree };
        let ensemble = RefCell::new(Ensemble::new(trace.clone(), blueprint));
        let stage = Rc::new(Stage { trace, dice, phase: Phase::Storm.into(), ensemble, audit: RefCell::default() });
        let storm = Storm::new(&stage);
        let count = stage.dice.pick(&[2, 2, 3]);
        let mut processes: Vec<_> = (0..count).map(|index| Process::new(stage.clone(), index, servers)).collect();
        programs::cast(&stage, &mut processes, storm.faults.contains(&Fault::Wipe));
        let network = Network::new(stage.clone(), latency, split_odds);
        Self { stage, network, processes, storm, active: 0, last_outage: 0, steps: 0 }
    }

    fn objects(&self) -> impl Iterator<Item = &Rc<Object>> {
        self.processes.iter().flat_map(|process| &process.objects)
    }

    fn enter(&mut self, phase: Phase) {
        note!(self.stage.trace, "PHASE {phase:?}");
        self.stage.phase.set(phase);
        self.processes.iter_mut().for_each(Process::wake);
        self.step();
    }

    fn run_until(&mut self, end: Nanos) {
        while self.stage.now() < end {
            let storm = if self.stage.is_stormy() { self.storm.next_due() } else { NEVER };
            let others = storm.min(self.network.next_due()).min(self.stage.ensemble.borrow().next_due());
            let next = self.processes.iter().map(Process::next_due).fold(others.min(end), Nanos::min);
            self.stage.trace.clock.update(|now| now.max(next));
            self.step();
        }
    }

    fn step(&mut self) {
        let (stage, now) = (&*self.stage, self.stage.now());
        self.steps += 1;
        assert!(self.steps < STEP_LIMIT, "all make progress: something spins");
        self.network.advance(|process| self.processes[process].wake());
        let mut has_new_input = stage.audit.borrow_mut().check_log(&stage.ensemble.borrow());
        for (index, process) in self.processes.iter_mut().enumerate().filter(|(_, process)| process.next_due() <= now) {
            let was_offline = process.host.offline_since.get().is_some();
            process.turn(&mut self.network);
            if was_offline || process.host.offline_since.get().is_some() {
                self.last_outage = now;
            }
            (self.active, has_new_input) = (index, true);
        }
        if has_new_input {
            stage.audit.borrow_mut().check_holders(&stage.ensemble.borrow());
        }
        if stage.is_stormy() {
            self.storm.advance(stage, &mut self.network, &mut self.processes, self.active);
        }
    }

    fn is_quiet(&self) -> bool {
        let in_use = |id| self.processes.iter().any(|process| process.host.session.lock().identity().0.0 == id);
        let last_stir = self.storm.aftermath_ends.max(self.last_outage).max(self.stage.audit.borrow().last_change);
        last_stir + STILLNESS <= self.stage.now()
            && self.processes.iter().all(|process| process.host.session.lock().is_ready())
            && self.stage.ensemble.borrow().leader.sessions().all(in_use)
    }

    /// Runs until `done` holds, and returns whether that was in time.
    fn reach(&mut self, done: impl Fn(&Self) -> bool) -> bool {
        let limit = self.stage.now() + PROGRESS_LIMIT;
        while !done(self) && self.stage.now() < limit {
            self.run_until(self.stage.now() + STILLNESS / 2);
        }
        self.stage.now() < limit
    }

    fn insist(&mut self, done: impl Fn(&Self) -> bool) {
        if !self.reach(done) {
            let stuck = self.objects().filter_map(|object| Some(format!("{object} in {}", object.current_call.get()?)));
            panic!("all make progress, and every call ends: still waiting are {:?}", stuck.collect::<Vec<_>>());
        }
    }

    /// The node of a create that was carried out late stays until its session next looks for strays.
    fn check_orphans(&mut self) {
        let orphans = |schedule: &Self| schedule.stage.audit.borrow().orphans(&schedule.stage.ensemble.borrow());
        assert!(self.reach(|schedule| orphans(schedule).is_empty()), "no orphan node: {:?}", orphans(self));
    }

    /// Only what programs want is left, and nothing once their objects are closed.
    fn check_remains(&mut self) {
        let stage = self.stage.clone();
        stage.audit.borrow().check_outcomes();
        self.check_orphans();
        self.objects().for_each(|object| object.close());
        self.processes.iter_mut().for_each(Process::wake);
        stage.audit.borrow_mut().wanted_nodes.clear();
        self.run_until(stage.now() + STILLNESS);
        self.check_orphans();
        self.insist(Self::is_quiet);
        let (audit, ensemble) = (&stage.audit.borrow(), &stage.ensemble.borrow());
        audit.check_no_watches(ensemble);
        for process in &self.processes {
            let figures = process.host.session.lock().statistics();
            let is_clean = figures.ephemerals == 0 && figures.watches <= audit.cache_roots.len();
            assert!(is_clean, "nothing outlives its owner: p{} has {figures:?}", process.host.index);
        }
    }
}
