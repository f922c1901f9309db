//! The `zookeeper` crate as a worker. bench/README.md has the protocol.

use nix::time::{ClockId, clock_gettime};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use zookeeper::{Acl, CreateMode, WatchedEvent, ZkError, ZkResult, ZooKeeper};

fn now() -> u128 {
    Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC).expect("a monotonic clock")).as_nanos()
}

fn open(address: &str) -> ZkResult<ZooKeeper> {
    let zk = ZooKeeper::connect(address, Duration::from_secs(30), |_: WatchedEvent| {})?;
    zk.exists("/", false)?;
    Ok(zk)
}

fn number(name: &str) -> &str {
    &name[name.len() - 10..]
}

/// The crate has no lock, and no way to send two requests together. This is the usual recipe.
fn acquire(zk: &ZooKeeper, path: &str) -> ZkResult<String> {
    let prefix = format!("{path}/_c_00000000-0000-0000-0000-000000000000-lock-");
    let node = zk.create(&prefix, Vec::new(), Acl::open_unsafe().clone(), CreateMode::EphemeralSequential)?;
    loop {
        let names = zk.get_children(path, false)?;
        let ahead = names.iter().filter(|name| number(name) < number(&node));
        let Some(nearest) = ahead.max_by_key(|name| number(name)) else { return Ok(node) };
        let (gone, woken) = mpsc::channel();
        match zk.get_data_w(&format!("{path}/{nearest}"), move |_: WatchedEvent| gone.send(()).unwrap_or(())) {
            Ok(_) => woken.recv().expect("an event"),
            Err(ZkError::NoNode) => {}
            Err(error) => return Err(error),
        }
    }
}

fn take_turns(zk: &ZooKeeper, path: &str, turns: usize) -> ZkResult<Vec<u128>> {
    let turn = |_| {
        let node = acquire(zk, path)?;
        let acquired = now();
        zk.delete(&node, None).map(|()| acquired)
    };
    (0..turns).map(turn).collect()
}

#[derive(Default)]
struct Peer {
    address: String,
    zk: Option<ZooKeeper>,
    stamps: Vec<u128>,
}

impl Peer {
    fn run(&mut self, verb: &str, count: usize, path: &str, n: usize) -> ZkResult<usize> {
        self.stamps.clear();
        if verb == "connect" {
            self.stamps.push(now());
            (self.address, self.zk) = (path.into(), Some(open(path)?));
            self.stamps.push(now());
            return Ok(n);
        }
        let zk = self.zk.as_ref().ok_or(ZkError::ConnectionLoss)?;
        let children = || (0..n).map(|child| format!("{path}/{child}")).collect::<Vec<_>>();
        let step: &dyn Fn() -> ZkResult<usize> = match verb {
            "get" => &|| Ok(zk.get_data(path, false)?.0.len()),
            "exists" => &|| Ok(zk.exists(path, false)?.ok_or(ZkError::NoNode)?.data_length as usize),
            "set" => &|| Ok(zk.set_data(path, vec![0; n], None)?.data_length as usize),
            "children" => &|| Ok(zk.get_children(path, false)?.len()),
            "many" => {
                let paths = children();
                &move || paths.iter().map(|path| zk.get_data(path, false).map(|_| 1)).sum()
            }
            "lock" => &|| zk.delete(&acquire(zk, path)?, None).map(|()| 1),
            "contend" => return self.contend(count, path, n),
            "watch" => return watch(zk, &children()).map(|heard| self.stamps.push(heard)).map(|()| n),
            _ => return Err(ZkError::Unimplemented),
        };
        let mut result = 0;
        self.stamps.push(now());
        for _ in 0..count {
            result = step()?;
            self.stamps.push(now());
        }
        Ok(result)
    }

    fn contend(&mut self, turns: usize, path: &str, waiters: usize) -> ZkResult<usize> {
        let sessions = (0..waiters).map(|_| open(&self.address)).collect::<ZkResult<Vec<_>>>()?;
        std::thread::scope(|scope| {
            let threads: Vec<_> = sessions.iter().map(|zk| scope.spawn(|| take_turns(zk, path, turns))).collect();
            for thread in threads {
                self.stamps.extend(thread.join().expect("no panic")?);
            }
            Ok(waiters)
        })
    }
}

/// Gives the time of the last callback.
fn watch(zk: &ZooKeeper, paths: &[String]) -> ZkResult<u128> {
    let outstanding = Arc::new(AtomicUsize::new(paths.len()));
    let (last, heard) = mpsc::channel();
    for path in paths {
        let (outstanding, last) = (outstanding.clone(), last.clone());
        zk.get_data_w(path, move |_: WatchedEvent| {
            if outstanding.fetch_sub(1, SeqCst) == 1 {
                last.send(now()).expect("a listener");
            }
        })?;
    }
    println!("armed");
    Ok(heard.recv().expect("an event"))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut peer = Peer::default();
    println!("connect get exists set children many lock contend watch");
    for line in std::io::stdin().lines() {
        match line?.split(' ').collect::<Vec<_>>()[..] {
            [verb, count, path, n] => println!("{}", peer.run(verb, count.parse()?, path, n.parse()?)?),
            _ => println!("{}", peer.stamps.iter().map(u128::to_string).collect::<Vec<_>>().join(" ")),
        }
    }
    Ok(())
}
