//! The session layer and the recipes against a model ensemble, under seeded faults in virtual time.
//!
//! `SIM_SCHEDULES` sets how many schedules run. `SIM_SEED` replays one, and prints its trace.

mod audit;
mod conformance;
mod faults;
mod model;
mod network;
mod object;
mod process;
mod programs;
mod real_server;
mod schedule;
mod stage;
mod task;
mod trace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use trace::Trace;

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a number, and is {text:?}")))
}

/// The broken invariant, if any.
fn violation(seed: u64, trace: &Rc<Trace>) -> Option<String> {
    let panic = catch_unwind(AssertUnwindSafe(|| schedule::run(seed, trace.clone()))).err()?;
    let literal = panic.downcast_ref::<&str>().map(|text| text.to_string());
    Some(literal.or_else(|| panic.downcast_ref().cloned()).unwrap_or_default())
}

fn story(seed: u64) -> (String, Option<String>) {
    let trace = Rc::new(Trace::recording());
    let violation = violation(seed, &trace);
    (trace.story(), violation)
}

/// The lowest seed below `count` whose schedule fails.
fn first_failure(count: u64) -> Option<u64> {
    let (next, end, began) = (AtomicU64::new(0), AtomicU64::new(count), Instant::now());
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|seed| *seed < end.load(Relaxed)) {
            if violation(seed, &Rc::default()).is_some() {
                end.fetch_min(seed, Relaxed);
            } else if (seed + 1) % count.div_ceil(10) == 0 {
                println!("{} schedules in {:.1?}", seed + 1, began.elapsed());
            }
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    Some(end.into_inner()).filter(|seed| *seed < count)
}

#[test]
fn invariants_hold_in_every_schedule() {
    let chosen = setting("SIM_SEED");
    let count = setting("SIM_SCHEDULES").unwrap_or(10_000);
    let Some(seed) = chosen.or_else(|| first_failure(count)) else { return programs::RETURNS.report(count) };
    let (story, violation) = story(seed);
    println!("{story}");
    if violation.is_some() || chosen.is_none() {
        let violation = violation.as_deref().unwrap_or("it failed once, and not when it was replayed");
        panic!("seed {seed}: {violation}\nreplay it with: make simulate SIM_SEED={seed}");
    }
}

#[test]
fn a_seed_replays_the_same_schedule() {
    for seed in 0..100 {
        assert!(story(seed) == story(seed), "seed {seed} told two stories");
    }
}
