//! The php.ini settings.

use super::logging;
use crate::php::engine::ini::{self, Setting};
use crate::{client, recipes};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

static RECV_TIMEOUT: AtomicI64 = AtomicI64::new(0);
static SESSION_LOCK: AtomicBool = AtomicBool::new(true);

static SETTINGS: [Setting; 6] = [
    Setting {
        name: c"zookeeper.recv_timeout",
        default: c"10000",
        per_script: true,
        apply: |text| {
            text.parse::<u32>()
                .map(|millis| RECV_TIMEOUT.store(millis.into(), Relaxed))
                .or(Err("a number of milliseconds"))
        },
    },
    Setting {
        name: c"zookeeper.session_lock",
        default: c"1",
        per_script: false,
        apply: |text| switch(text).map(|on| SESSION_LOCK.store(on, Relaxed)).ok_or("on or off"),
    },
    // PECL's pause between attempts at a session's lock. Here a request waits in a queue and needs none.
    Setting {
        name: c"zookeeper.sess_lock_wait",
        default: c"150000",
        per_script: true,
        apply: |text| text.parse::<u64>().map(drop).or(Err("a number of microseconds")),
    },
    Setting {
        name: c"zookeeper.max_idle",
        default: c"16",
        per_script: true,
        apply: |text| text.parse().map(client::set_max_idle).or(Err("a number of sessions")),
    },
    Setting {
        name: c"zookeeper.cache_size",
        default: c"64M",
        per_script: true,
        apply: |text| size(text).map(recipes::set_cache_limit).ok_or("a size such as 65536, 512K, 64M or 1G"),
    },
    Setting {
        name: c"zookeeper.log_level",
        default: c"warn",
        per_script: true,
        apply: |text| level(text).map(logging::set_configured_level).ok_or("off, error, warn, info or debug"),
    },
];

pub fn register(module_number: i32) {
    ini::register(&SETTINGS, module_number);
}

/// The session timeout to ask for when a program names none, in milliseconds.
pub fn recv_timeout() -> i64 {
    RECV_TIMEOUT.load(Relaxed)
}

/// Whether PHP's sessions are locked.
pub fn session_lock() -> bool {
    SESSION_LOCK.load(Relaxed)
}

/// php.ini's parser turns an unquoted `off` into nothing.
fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "on" | "yes" | "true" => Some(true),
        "" | "0" | "off" | "no" | "false" | "none" => Some(false),
        _ => None,
    }
}

fn size(text: &str) -> Option<usize> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let shift = match unit.trim_start() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return None,
    };
    text[..text.len() - unit.len()].parse::<usize>().ok()?.checked_mul(1 << shift)
}

fn level(text: &str) -> Option<log::LevelFilter> {
    match text {
        _ if switch(text) == Some(false) => Some(log::LevelFilter::Off),
        "warning" => Some(log::LevelFilter::Warn),
        _ => text
            .parse()
            .ok()
            .or_else(|| text.parse().ok().filter(|number| (1..=4).contains(number)).map(logging::level_numbered)),
    }
}
