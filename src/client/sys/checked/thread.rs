//! Threads as the model checker runs them: one at a time, with a choice of the next at each lock and atomic operation.

use std::io;
use std::sync::{Arc, Weak};

pub use shuttle::sync::{Mutex, MutexGuard};
pub use shuttle::thread::yield_now;
pub use shuttle::thread_local;

pub mod atomic {
    pub use shuttle::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicUsize, Ordering};

    /// Other threads can also run after a load, since the checker does not see what is done through the pointer.
    #[derive(Default)]
    pub struct AtomicPtr<T>(shuttle::sync::atomic::AtomicPtr<T>);

    impl<T> AtomicPtr<T> {
        pub fn load(&self, order: Ordering) -> *mut T {
            let pointer = self.0.load(order);
            crate::client::sys::scheduler::let_others_run();
            pointer
        }

        pub fn store(&self, pointer: *mut T, order: Ordering) {
            self.0.store(pointer, order);
        }
    }
}

macro_rules! statics {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = $value:expr;)*) => {
        shuttle::lazy_static! { $($(#[$attribute])* static ref $name: $type = $value;)* }
    };
}
pub(in crate::client) use statics;

pub struct JoinHandle<T> {
    thread: shuttle::thread::JoinHandle<T>,
    running: Weak<()>,
}

impl<T> JoinHandle<T> {
    pub fn join(self) -> std::thread::Result<T> {
        self.thread.join()
    }

    pub fn is_finished(&self) -> bool {
        self.running.strong_count() == 0
    }
}

pub fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let alive = Arc::new(());
    let running = Arc::downgrade(&alive);
    let thread = shuttle::thread::Builder::new().name(name.into()).spawn(move || {
        work();
        drop(alive);
    })?;
    Ok(JoinHandle { thread, running })
}
