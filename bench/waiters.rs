//! What one reply costs a session in which one task waits, and one in which 10,000 do.
//!
//! Each task waits as a lock's contender does: on a watch of its own, with a timeout. The server is a function, so
//! that no system call hides the session's own work.

use bytes::{Buf, BufMut, BytesMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use zk_rs::proto::{ConnectResponse, Path, Secret, SessionId};
use zk_rs::session::{Handle, Lookup, Owner, Session, Settings, Time, Wait};

const TIMEOUT: Duration = Duration::from_secs(30);
const REPLIES: usize = 20_000;
const ROUNDS: usize = 31;
const STAT_BYTES: usize = 68;
const TARGET: f64 = 1.2;

struct Subject {
    session: Session,
    input: BytesMut,
    /// How many replies the one busy task has had.
    replies: Arc<AtomicUsize>,
}

impl Subject {
    fn new(waiting: usize) -> Self {
        let session = Session::new(Settings { timeout: TIMEOUT, ..Settings::default() }, Time::default());
        let response = ConnectResponse {
            timeout: Some(TIMEOUT),
            session: SessionId(1),
            password: Secret::default(),
            read_only: false,
        };
        session.lock().welcome("a server", response, Time::default(), 0);
        let handle = Handle::new(session.clone(), Owner::new(), Arc::default());
        let mut this = Self { session, input: BytesMut::new(), replies: Arc::default() };
        let parked = Arc::new(AtomicUsize::new(0));
        for number in 0..waiting {
            let (handle, parked) = (handle.clone(), parked.clone());
            this.session.spawn(handle.owner.new_token(), async move {
                let wait = Wait::new(Time::default(), Some(TIMEOUT + Duration::from_millis(number as u64)));
                let path = Path::root().child(&format!("lock-{number}"));
                let (_, watch) = handle.look_and_watch(&path, Lookup::Exists).await.expect("the server answers");
                parked.fetch_add(1, Relaxed);
                let _ = handle.await_watches(&wait, &[&watch], None).await;
                unreachable!("no node changes, and no time passes");
            });
            this.answer_one();
        }
        assert_eq!(parked.load(Relaxed), waiting);
        let replies = this.replies.clone();
        this.session.spawn(handle.owner.new_token(), async move {
            let path = Path::root().child("busy");
            while handle.exists(&path, None).await.is_ok() {
                replies.fetch_add(1, Relaxed);
            }
        });
        this
    }

    /// Answers the request that has been written, and does all that a driver does in a turn.
    fn answer_one(&mut self) {
        {
            let mut machine = self.session.lock();
            let (xid, length) = ((&machine.output()[4..]).get_i32(), machine.output().len());
            machine.wrote(length);
            self.input.put_i32((16 + STAT_BYTES) as i32);
            self.input.put_i32(xid);
            self.input.put_bytes(0, 12 + STAT_BYTES);
            machine.receive(&mut self.input);
            machine.tick(Time::default());
        }
        self.session.settle();
        std::hint::black_box(self.session.lock().next_deadline());
    }

    fn nanoseconds_per_reply(&mut self) -> f64 {
        let (before, began) = (self.replies.load(Relaxed), Instant::now());
        (0..REPLIES).for_each(|_| self.answer_one());
        let took = began.elapsed();
        assert_eq!(self.replies.load(Relaxed) - before, REPLIES);
        took.as_nanos() as f64 / REPLIES as f64
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    let (mut few, mut many) = (Subject::new(1), Subject::new(10_000));
    let (few, many): (Vec<_>, Vec<_>) =
        (0..ROUNDS).map(|_| (few.nanoseconds_per_reply(), many.nanoseconds_per_reply())).unzip();
    let ratio = median(many.iter().zip(&few).map(|(many, few)| many / few).collect());
    println!("A reply with 1 task waiting: {:.0} ns; with 10,000: {:.0} ns", median(few), median(many));
    println!("Ratio: {ratio:.2} (target {TARGET}: {})", if ratio <= TARGET { "met" } else { "missed" });
}
