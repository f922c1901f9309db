//! The sink of all logging. Only the PHP thread may write to PHP's error log, so lines wait for it.

use super::engine::{services, vm};
use log::{LevelFilter, Log, Metadata, Record};
use parking_lot::Mutex;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// An idle worker may not run PHP for a long time.
const MAX_WAITING_LINES: usize = 1000;

struct Sink {
    lines: Vec<String>,
    dropped: usize,
    /// From `setLogStream`, until the request ends.
    stream: Option<File>,
    configured: LevelFilter,
}

static SINK: Mutex<Sink> =
    Mutex::new(Sink { lines: Vec::new(), dropped: 0, stream: None, configured: LevelFilter::Warn });
static HAS_LINES: AtomicBool = AtomicBool::new(false);
static OVERRIDDEN: AtomicBool = AtomicBool::new(false);

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("zk_rs")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        // Parts of a line come from servers, and must not be able to forge another.
        let text = record.args().to_string().replace(char::is_control, "\u{fffd}");
        let line = format!("zk_rs {}: {text}", record.level().as_str().to_lowercase());
        let sink = &mut *SINK.lock();
        match &mut sink.stream {
            // A log that cannot be written has nowhere to say so.
            Some(stream) => return drop(stream.write_all(format!("{line}\n").as_bytes())),
            None if sink.lines.len() < MAX_WAITING_LINES => sink.lines.push(line),
            None => sink.dropped += 1,
        }
        HAS_LINES.store(true, Relaxed);
        vm::request_interrupt();
    }

    fn flush(&self) {}
}

pub fn start() {
    // It fails when Apache starts the module a second time, and then the logger is there.
    let _ = log::set_logger(&Logger);
}

pub fn has_lines() -> bool {
    HAS_LINES.load(Relaxed)
}

/// Writes the waiting lines to PHP's error log.
pub fn flush() {
    if has_lines() {
        HAS_LINES.store(false, Relaxed);
        let (mut lines, dropped) = {
            let sink = &mut *SINK.lock();
            (std::mem::take(&mut sink.lines), std::mem::take(&mut sink.dropped))
        };
        lines.extend((dropped > 0).then(|| format!("zk_rs warn: {dropped} more lines were left out")));
        // The log needs no memory of the engine's, so it raises no fatal error to pass on.
        let _ = lines.iter().try_for_each(|line| services::log(line));
    }
}

/// The level for one of PECL's `LOG_LEVEL_*` numbers.
pub fn level_numbered(number: i64) -> LevelFilter {
    LevelFilter::iter().nth(number.clamp(0, 4) as usize).unwrap_or(LevelFilter::Off)
}

pub fn set_configured_level(level: LevelFilter) {
    SINK.lock().configured = level;
    log::set_max_level(level);
}

/// Sets the level until the request ends.
pub fn override_level(level: LevelFilter) {
    OVERRIDDEN.store(true, Relaxed);
    log::set_max_level(level);
}

/// Sends lines to `stream` until the request ends.
pub fn redirect(stream: File) {
    OVERRIDDEN.store(true, Relaxed);
    SINK.lock().stream = Some(stream);
}

pub fn end_request() {
    flush();
    if OVERRIDDEN.swap(false, Relaxed) {
        let mut sink = SINK.lock();
        sink.stream = None;
        log::set_max_level(sink.configured);
    }
}
