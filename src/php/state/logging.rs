//! The sink of all logging. Lines are made on any thread, mostly under the lock that pings need, and about sessions
//! that requests share. So each running request is handed those of its level, and writes them when it holds no lock:
//! all of them to its log stream, or else to the error log those that no other request has written there.

use super::per_process::PerProcess;
use crate::client::mailbox::{self, Mailbox};
use crate::php::engine::{PhpResult, services};
use log::{Level, LevelFilter, Log, Metadata, Record};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// An idle worker may not run PHP for a long time.
const MAX_WAITING_LINES: usize = 1000;
/// Below `PIPE_BUF`, so a pipe with any room takes a line whole.
const MAX_LINE_BYTES: usize = 4000;

struct Line {
    text: String,
    is_in_error_log: AtomicBool,
}

#[derive(Default)]
struct Queue {
    lines: Vec<Arc<Line>>,
    dropped: usize,
}

impl Queue {
    fn push(&mut self, line: &Arc<Line>, is_for_error_log: bool) {
        if is_for_error_log && self.lines.len() >= MAX_WAITING_LINES {
            self.lines.retain(|line| !line.is_in_error_log.load(SeqCst));
        }
        match self.lines.len() < MAX_WAITING_LINES {
            true => self.lines.push(line.clone()),
            false => self.dropped += 1,
        }
    }
}

/// A running request, as other threads see it.
struct Reader {
    /// Also tells one reader from another.
    has_lines: Arc<AtomicBool>,
    mailbox: Arc<Mailbox>,
    level: LevelFilter,
    has_stream: bool,
    queue: Queue,
}

#[derive(Default)]
struct Sink {
    readers: Vec<Reader>,
    /// The level of php.ini.
    configured: Option<Level>,
    /// The lines of that level that no running request takes to the error log. They are for the next to begin.
    backlog: Queue,
}

static SINK: PerProcess<Sink> = PerProcess::new();

impl Sink {
    fn add(&mut self, level: Level, text: String) {
        let line = Arc::new(Line { text, is_in_error_log: AtomicBool::new(false) });
        let mut is_taken = false;
        for reader in self.readers.iter_mut().filter(|reader| level <= reader.level) {
            reader.queue.push(&line, !reader.has_stream);
            reader.has_lines.store(true, SeqCst);
            reader.mailbox.alert();
            is_taken |= !reader.has_stream;
        }
        if !is_taken && Some(level) <= self.configured {
            self.backlog.push(&line, false);
        }
    }

    /// A line is made only if somebody wants it.
    fn note_levels(&self) {
        let configured = self.configured.map_or(LevelFilter::Off, |level| level.to_level_filter());
        log::set_max_level(self.readers.iter().map(|reader| reader.level).fold(configured, Ord::max));
    }

    fn configure(&mut self, level: LevelFilter) {
        self.configured = level.to_level();
        self.note_levels();
    }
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
        SINK.lock().add(record.level(), line);
    }

    fn flush(&self) {}
}

pub(super) fn start(configured: LevelFilter) {
    // It fails when Apache starts the module a second time, and then the logger is there.
    let _ = log::set_logger(&Logger);
    // Rust's own hook writes to the standard error at once.
    std::panic::set_hook(Box::new(|panic| log::error!("{}", panic.to_string().replace('\n', " "))));
    SINK.lock().configure(configured);
}

/// In a forked child.
pub(super) fn forget_requests() {
    SINK.abandon();
}

/// The level for one of PECL's `LOG_LEVEL_*` numbers.
pub fn level_numbered(number: i64) -> LevelFilter {
    LevelFilter::iter().nth(number.clamp(0, 4) as usize).unwrap_or(LevelFilter::Off)
}

/// A request's end of the log.
#[derive(Default)]
pub struct RequestLog {
    has_lines: Arc<AtomicBool>,
    /// None between requests.
    level: Cell<Option<LevelFilter>>,
    /// From `setLogStream`.
    stream: RefCell<Option<File>>,
    /// Lines that were not taken, and have yet to be owned up to.
    left_out: Cell<usize>,
}

impl RequestLog {
    pub(super) fn begin(&self, level: LevelFilter) -> PhpResult<()> {
        self.level.set(Some(level));
        let backlog = {
            let mut sink = SINK.lock();
            self.join(&mut sink);
            std::mem::take(&mut sink.backlog)
        };
        self.write_all(backlog)
    }

    pub(super) fn follow_fork(&self, configured: LevelFilter) {
        self.left_out.take();
        let mut sink = SINK.lock();
        sink.configure(configured);
        self.join(&mut sink);
    }

    pub(super) fn end(&self, configured: LevelFilter) -> PhpResult<()> {
        self.level.take();
        let queue = {
            let mut sink = SINK.lock();
            let reader = self.position(&sink).map(|at| sink.readers.swap_remove(at));
            if reader.is_some() && sink.readers.is_empty() {
                // Every request that ran meanwhile had its lines sent elsewhere, or wanted none.
                sink.backlog = Queue::default();
            }
            sink.configure(configured);
            reader.map(|reader| reader.queue).unwrap_or_default()
        };
        self.has_lines.store(false, SeqCst);
        let written = self.write_all(queue);
        self.stream.take();
        written
    }

    /// Sets the level until the request ends.
    pub fn set_level(&self, level: LevelFilter) {
        if self.level.get().is_some() {
            self.level.set(Some(level));
            self.join(&mut SINK.lock());
        }
    }

    /// Sends lines to `stream` until the request ends.
    pub fn redirect(&self, stream: File) -> PhpResult<()> {
        // In one step, so that no line that counts on this request for the error log goes to the stream.
        let earlier = self.take_queue(|reader| reader.has_stream = true);
        let written = self.write_all(earlier);
        self.stream.replace(Some(stream));
        written
    }

    pub fn has_lines(&self) -> bool {
        self.has_lines.load(SeqCst)
    }

    /// Writes the waiting lines.
    pub fn flush(&self) -> PhpResult<()> {
        if self.has_lines() { self.write_all(self.take_queue(|_| ())) } else { Ok(()) }
    }

    fn position(&self, sink: &Sink) -> Option<usize> {
        sink.readers.iter().position(|reader| Arc::ptr_eq(&reader.has_lines, &self.has_lines))
    }

    /// Makes a running request a reader, or brings its level up to date.
    fn join(&self, sink: &mut Sink) {
        let Some(level) = self.level.get() else { return };
        match self.position(sink) {
            Some(at) => sink.readers[at].level = level,
            None => sink.readers.push(Reader {
                has_lines: self.has_lines.clone(),
                mailbox: mailbox::current(),
                level,
                has_stream: self.stream.borrow().is_some(),
                queue: Queue::default(),
            }),
        }
        sink.note_levels();
    }

    fn take_queue(&self, change: impl FnOnce(&mut Reader)) -> Queue {
        let mut sink = SINK.lock();
        self.has_lines.store(false, SeqCst);
        let Some(at) = self.position(&sink) else { return Queue::default() };
        change(&mut sink.readers[at]);
        std::mem::take(&mut sink.readers[at].queue)
    }

    fn write_all(&self, queue: Queue) -> PhpResult<()> {
        if queue.lines.is_empty() && queue.dropped == 0 {
            return Ok(());
        }
        let (has_stream, mut left_out) = (self.stream.borrow().is_some(), self.left_out.take() + queue.dropped);
        for (index, line) in queue.lines.iter().enumerate() {
            if (has_stream || !line.is_in_error_log.swap(true, SeqCst)) && !self.write(&line.text)? {
                left_out += queue.lines.len() - index;
                break;
            }
        }
        if left_out > 0 && !self.write(&format!("zk_rs warn: {left_out} more lines were left out"))? {
            self.left_out.set(left_out);
        }
        Ok(())
    }

    /// Returns whether the line was taken. A stream that is full does not hold the program up.
    fn write(&self, line: &str) -> PhpResult<bool> {
        match self.stream.borrow().as_ref() {
            Some(mut stream) => {
                let has_room = poll(&mut [PollFd::new(stream.as_fd(), PollFlags::POLLOUT)], PollTimeout::ZERO) == Ok(1);
                Ok(has_room && stream.write_all(format!("{line}\n").as_bytes()).is_ok())
            }
            None => services::log(line).map(|()| true),
        }
    }
}
