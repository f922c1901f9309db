//! The php.ini settings. The engine applies each on the thread that it is for.

use super::limits::Limits;
use super::logging;
use super::request::request;
use crate::php::engine::ini::{self, Setting};

static SETTINGS: [Setting; 6] = [
    Setting {
        name: c"zookeeper.recv_timeout",
        default: c"10000",
        per_script: true,
        apply: |text| {
            text.parse::<u32>()
                .map(|millis| request().settings.recv_timeout.set(millis.into()))
                .or(Err("a number of milliseconds"))
        },
    },
    Setting {
        name: c"zookeeper.session_lock",
        default: c"1",
        per_script: false,
        apply: |text| switch(text).map(|on| request().settings.session_lock.set(on)).ok_or("on or off"),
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
        apply: |text| {
            text.parse().map(|count| set_limit(|limits| limits.max_idle = count)).or(Err("a number of sessions"))
        },
    },
    Setting {
        name: c"zookeeper.cache_size",
        default: c"64M",
        per_script: true,
        apply: |text| {
            let bytes = size(text).ok_or("a size such as 65536, 512K, 64M or 1G");
            bytes.map(|bytes| set_limit(|limits| limits.cache_size = bytes))
        },
    },
    Setting {
        name: c"zookeeper.log_level",
        default: c"warn",
        per_script: true,
        apply: |text| level(text).map(set_log_level).ok_or("off, error, warn, info or debug"),
    },
];

pub fn register(module_number: i32) {
    ini::register(&SETTINGS, module_number);
}

fn set_limit(change: impl FnOnce(&mut Limits)) {
    let mut limits = request().settings.limits.get();
    change(&mut limits);
    request().settings.limits.set(limits);
    request().note_limits();
}

fn set_log_level(level: log::LevelFilter) {
    request().settings.log_level.set(level);
    request().log.set_level(level);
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
