//! Runs a scenario under many schedules, each of which shuttle picks from the threads that are not asleep.
//!
//! The clock moves on only when all are asleep, and no further than the scenario allows. So no ping or timeout makes
//! up for a lost wake-up: it leaves them all asleep, which fails the scenario.

use super::clock;
use crate::session::Time;
use nix::poll::PollFlags;
use shuttle::scheduler::{PctScheduler, RandomScheduler, Schedule, Scheduler, Task, TaskId};
use shuttle::{Config, FailurePersistence, MaxSteps, Runner};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::os::fd::RawFd;
use std::time::{Duration, Instant};

const SEED: u64 = 2181;
/// For each of the two ways of picking, unless `MODEL_SCHEDULES` says otherwise.
const SCHEDULES: usize = 300;
/// A schedule that takes more steps has a thread that spins.
const MAX_STEPS: usize = 50_000;
/// The real time that a busy kernel is given to move bytes over the loopback.
const KERNEL_DELAY: Duration = Duration::from_secs(5);

struct Sleeper {
    call: &'static str,
    deadline: Option<Time>,
    is_ready: Box<dyn Fn() -> bool>,
}

// All threads of a schedule share one real thread.
thread_local! {
    static SLEEPERS: RefCell<BTreeMap<TaskId, Sleeper>> = const { RefCell::new(BTreeMap::new()) };
    static SCHEDULE: Cell<usize> = const { Cell::new(0) };
}

/// Fails if any schedule of `scenario` panics, spins, deadlocks or needs more time on the clock than `allowed`.
pub fn check(allowed: Duration, scenario: impl Fn() + Clone + Send + Sync + 'static) {
    let count = std::env::var("MODEL_SCHEDULES").map_or(SCHEDULES, |count| count.parse().expect("a number"));
    let mut config = Config::new();
    (config.max_steps, config.failure_persistence) = (MaxSteps::FailAfter(MAX_STEPS), FailurePersistence::None);
    // Every atomic operation here is sequentially consistent, which is all that shuttle would warn of.
    config.silence_warnings = true;
    // The first switches threads all the time. The second seldom does, and so lets one get far ahead.
    let pickers: [Box<dyn Scheduler + Send>; 2] =
        [Box::new(RandomScheduler::new_from_seed(SEED, count)), Box::new(PctScheduler::new_from_seed(SEED, 4, count))];
    let _report = Report;
    for picker in pickers {
        Runner::new(AmongAwake { picker, limit: clock::START + allowed }, config.clone()).run(scenario.clone());
    }
}

/// Names the schedule that has failed.
struct Report;

impl Drop for Report {
    fn drop(&mut self) {
        let schedule = SCHEDULE.take();
        if std::thread::panicking() {
            eprintln!("failed in schedule {schedule}");
        }
    }
}

pub fn is_checking() -> bool {
    SCHEDULE.get() > 0
}

pub fn let_others_run() {
    shuttle::thread::sleep(Duration::ZERO);
}

/// The scheduler asks `is_ready` between steps, so it must use none of the checker's locks and atomics.
pub fn sleep_until(call: &'static str, deadline: Option<Time>, is_ready: impl Fn() -> bool + 'static) {
    let me = shuttle::current::me();
    SLEEPERS.with_borrow_mut(|all| all.insert(me, Sleeper { call, deadline, is_ready: Box::new(is_ready) }));
    let_others_run();
    SLEEPERS.with_borrow_mut(|all| all.remove(&me));
}

pub fn is_any_ready(descriptors: impl Iterator<Item = (RawFd, PollFlags)>) -> bool {
    let mut polled =
        Vec::from_iter(descriptors.map(|(fd, flags)| libc::pollfd { fd, events: flags.bits(), revents: 0 }));
    // SAFETY: the length is the vector's.
    unsafe { libc::poll(polled.as_mut_ptr(), polled.len() as _, 0) > 0 }
}

struct AmongAwake {
    picker: Box<dyn Scheduler + Send>,
    limit: Time,
}

impl AmongAwake {
    fn awake<'a>(&self, tasks: &[&'a Task], sleepers: &BTreeMap<TaskId, Sleeper>) -> Vec<&'a Task> {
        let is_over = |it: &Sleeper| it.deadline.is_some_and(|at| at <= clock::now()) || (it.is_ready)();
        let began = Instant::now();
        loop {
            let awake = Vec::from_iter(tasks.iter().copied().filter(|it| sleepers.get(&it.id()).is_none_or(is_over)));
            if !awake.is_empty() {
                return awake;
            }
            let next = Time::earliest(sleepers.values().map(|it| it.deadline).chain([clock::next_timer()]));
            match next.filter(|next| *next <= self.limit) {
                Some(next) => clock::move_to(next),
                None if began.elapsed() < KERNEL_DELAY => std::thread::sleep(Duration::from_micros(200)),
                None => panic!(
                    "a wake-up is lost: after {:?}, all threads sleep, in {:?}",
                    clock::now() - clock::START,
                    Vec::from_iter(sleepers.values().map(|it| it.call))
                ),
            }
        }
    }
}

impl Scheduler for AmongAwake {
    fn new_execution(&mut self) -> Option<Schedule> {
        clock::restart();
        SLEEPERS.take();
        fastrand::seed(SEED + SCHEDULE.get() as u64);
        self.picker.new_execution().inspect(|_| SCHEDULE.set(SCHEDULE.get() + 1))
    }

    fn next_task(&mut self, tasks: &[&Task], current: Option<TaskId>, is_yielding: bool) -> Option<TaskId> {
        let awake = SLEEPERS.with_borrow(|sleepers| self.awake(tasks, sleepers));
        self.picker.next_task(&awake, current, is_yielding)
    }

    fn next_u64(&mut self) -> u64 {
        self.picker.next_u64()
    }
}
