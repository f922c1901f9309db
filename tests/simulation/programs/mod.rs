//! What the processes do. Each program works through the storm, must succeed once after it, and
//! then checks what it knows against the tree.

mod caching;
mod hand_written;
mod locking;
mod residing;
mod watching;
mod writing;

pub use residing::RETURNS;

use crate::model::{Data, Stamp, Tree, Write};
use crate::object::Object;
use crate::process::Process;
use crate::stage::{Dice, Stage};
use crate::task::{Program, Task};
use std::rc::Rc;
use zk_rs::recipes::LockKind;
use zk_rs::session::Role;

pub const TREE: &str = "/tree";
pub const COUNTER: &str = "/counter";
pub const BALANCE: &str = "/balance";
const LOCK: &str = "/lock";
/// The parent of the nodes of hand-written locks.
const CONTENDERS: &str = "/contenders";
/// So few that writers, watchers and caches meet all the time.
const PATHS: [&str; 5] = [TREE, "/tree/a", "/tree/a/x", "/tree/a/y", "/tree/b"];
const ROOTS: [&str; 2] = [TREE, "/tree/a"];

pub fn first_tree(dice: &Dice) -> Tree {
    let mut tree = Tree::empty();
    let has_worn_lock = dice.one_in(8);
    for path in
        PATHS[..dice.below(PATHS.len() + 1)].iter().chain(&[BALANCE, CONTENDERS]).chain(has_worn_lock.then_some(&LOCK))
    {
        tree.apply(&Write::Create { path: (*path).into(), data: Data::default(), flags: 0 }, Stamp::default()).unwrap();
    }
    if has_worn_lock {
        // Contenders will have to make it anew.
        tree.edit(LOCK, |node| node.births = (1 << 30) - dice.below(4) as i32);
    }
    tree
}

#[derive(Clone, Copy)]
enum Theme {
    Lock,
    ReadWriteLock,
    Semaphore(usize),
    Election,
    HandWritten(hand_written::Style),
    Counter,
    Ephemerals,
    Watches,
}

/// Gives the processes their programs, on one theme or two.
pub fn cast(stage: &Rc<Stage>, processes: &mut [Process], with_wipes: bool) {
    use Theme::*;
    let dice = &stage.dice;
    // A wipe between a counter's read and its write resets the version that the write relies on.
    let counter = if with_wipes { Watches } else { Counter };
    let queue = dice.pick(&[Lock, ReadWriteLock, Semaphore(1 + dice.below(2)), Election]);
    // Its nodes and its balance are there from the start, and a wipe would take them.
    let queue = if with_wipes || dice.one_in(2) { queue } else { HandWritten(dice.pick(&hand_written::STYLES)) };
    let other = dice.pick(&[counter, Ephemerals, Ephemerals, Watches, Watches, Watches]);
    let (only_queue, only_other, both) = ([queue], [other], [queue, other]);
    let themes = dice.pick::<&[Theme]>(&[&only_queue, &only_queue, &only_other, &only_other, &only_other, &both]);
    let (mut number, mut present) = (0, Vec::new());
    for theme in themes {
        for part in 0..processes.len() + dice.below(3) {
            // Every process gets a part before any gets a second.
            let is_second = part >= processes.len();
            let process = &mut processes[if is_second { dice.below(processes.len()) } else { part }];
            number += 1;
            let mut object = |name| {
                process.objects.push(Object::new(stage.clone(), process.host.clone(), (name, number)));
                process.objects.last().unwrap().clone()
            };
            let program: Program = match *theme {
                Lock => Box::pin(locking::contend(object("locker"), LockKind::Exclusive)),
                ReadWriteLock if dice.one_in(2) => Box::pin(locking::contend(object("reader"), LockKind::Read)),
                ReadWriteLock => Box::pin(locking::contend(object("writer"), LockKind::Write)),
                Semaphore(capacity) => Box::pin(locking::contend(object("lessee"), LockKind::Semaphore(capacity))),
                Election => Box::pin(locking::stand_for_election(object("candidate"))),
                HandWritten(style) => Box::pin(hand_written::contend(object("contender"), style)),
                Counter => Box::pin(writing::count(object("counter"))),
                Ephemerals => {
                    let (object, mut role) = (object("resident"), dice.pick(&[Role::Plain, Role::Plain, Role::Claim]));
                    // A presence yields to another object of its own process, so that one gets a path apart.
                    let name = dice.pick(if present.contains(&object.host.index) { &["c"] } else { &["a", "a", "b"] });
                    if !is_second && dice.one_in(3) {
                        present.push(object.host.index);
                        role = Role::Presence;
                    }
                    Box::pin(residing::reside(object, role, name))
                }
                Watches if part == 0 || (is_second && dice.one_in(3)) => Box::pin(writing::edit(object("editor"))),
                Watches if dice.one_in(4) => Box::pin(caching::browse(object("cache"))),
                Watches => Box::pin(watching::watch(object("watcher"))),
            };
            process.programs.push(Task::new(program, process.objects.last().unwrap().clone()));
        }
    }
}
