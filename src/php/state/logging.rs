//! The sink of all logging. Lines are made on any thread, and mostly under the lock that pings need. So they wait
//! for the PHP thread, which writes them when it holds no lock.

use crate::php::engine::{services, vm};
use log::{LevelFilter, Log, Metadata, Record};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;
use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// An idle worker may not run PHP for a long time.
const MAX_WAITING_LINES: usize = 1000;
/// Below `PIPE_BUF`, so a pipe with any room takes a line whole.
const MAX_LINE_BYTES: usize = 4000;

struct Sink {
    lines: Vec<String>,
    dropped: usize,
    configured: LevelFilter,
}

static SINK: Mutex<Sink> = Mutex::new(Sink { lines: Vec::new(), dropped: 0, configured: LevelFilter::Warn });
static HAS_LINES: AtomicBool = AtomicBool::new(false);
static OVERRIDDEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// From `setLogStream`, until the request ends.
    static STREAM: RefCell<Option<File>> = const { RefCell::new(None) };
}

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
        let mut line = format!("zk_rs {}: {text}", record.level().as_str().to_lowercase());
        if let Some((end, _)) = line.char_indices().find(|(at, _)| *at >= MAX_LINE_BYTES) {
            line = format!("{}…", &line[..end]);
        }
        let sink = &mut *SINK.lock();
        match sink.lines.len() < MAX_WAITING_LINES {
            true => sink.lines.push(line),
            false => sink.dropped += 1,
        }
        HAS_LINES.store(true, Relaxed);
        vm::request_interrupt();
    }

    fn flush(&self) {}
}

pub fn start() {
    // It fails when Apache starts the module a second time, and then the logger is there.
    let _ = log::set_logger(&Logger);
    // Rust's own hook writes to the standard error at once.
    std::panic::set_hook(Box::new(|panic| log::error!("{}", panic.to_string().replace('\n', " "))));
}

pub fn has_lines() -> bool {
    HAS_LINES.load(Relaxed)
}

/// Writes the waiting lines to the log stream, or else to PHP's error log.
pub fn flush() {
    if has_lines() {
        HAS_LINES.store(false, Relaxed);
        let (lines, dropped) = {
            let sink = &mut *SINK.lock();
            (std::mem::take(&mut sink.lines), std::mem::take(&mut sink.dropped))
        };
        let written = lines.iter().take_while(|line| write(line)).count();
        let left_out = dropped + lines.len() - written;
        if left_out > 0 && !write(&format!("zk_rs warn: {left_out} more lines were left out")) {
            SINK.lock().dropped += left_out;
        }
    }
}

/// Returns whether the line was taken. A stream that is full does not hold the program up.
fn write(line: &str) -> bool {
    let to_stream = |mut stream: &File| {
        poll(&mut [PollFd::new(stream.as_fd(), PollFlags::POLLOUT)], PollTimeout::ZERO) == Ok(1)
            && stream.write_all(format!("{line}\n").as_bytes()).is_ok()
    };
    // The error log needs no memory of the engine's, so it raises no fatal error to pass on.
    STREAM.with_borrow(|stream| stream.as_ref().map(to_stream)).unwrap_or_else(|| services::log(line).is_ok())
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
    flush();
    OVERRIDDEN.store(true, Relaxed);
    STREAM.set(Some(stream));
}

pub fn end_request() {
    flush();
    if OVERRIDDEN.swap(false, Relaxed) {
        STREAM.take();
        log::set_max_level(SINK.lock().configured);
    }
}
