//! What a driver does to a session beside feeding its machine: it runs the tasks, and ends it.

use super::containers::{Containers, SweeperStep};
use super::{Owner, Session, Topic, sweeper};

impl Session {
    /// Polls every task, as if all had been woken. None gets any further unless a wake-up has been lost.
    pub fn wake_spuriously(&self) {
        self.lock().waiters.wake_all();
        self.settle();
    }

    /// Wakes the futures that changes concern, and runs the tasks among them. Call it after a
    /// [tick](super::Machine::tick), and after polling any other future.
    pub fn settle(&self) {
        loop {
            // Not where a container is made, since that can be in a task, which cannot start another.
            let step = self.containers().take_sweeper_step();
            match step {
                Some(SweeperStep::Start) => self.spawn_unowned(sweeper::sweep_while_any(self.clone())),
                Some(SweeperStep::Wake) => self.lock().notify(Topic::Containers),
                None => {}
            }
            self.lock().wake_waiters();
            if !self.run_woken_tasks() {
                return;
            }
        }
    }

    fn spawn_unowned(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn(Owner::new().new_token(), task);
    }

    /// Starts ending the session. It has ended when the machine [is closed](super::Connection::is_closed).
    pub fn close(&self) {
        let has_containers = !self.containers().is_empty();
        if !(has_containers && self.lock().is_ready()) {
            self.lock().close();
            *self.containers() = Containers::default();
            return self.drop_tasks_and_attachment();
        }
        // The session's end would take the members' nodes too late for their parents to go.
        let members: Vec<_> = self.lock().member_ids().collect();
        members.into_iter().for_each(|owner| self.dismiss(owner));
        self.drop_tasks_and_attachment();
        self.spawn_unowned(sweeper::sweep_and_close(self.clone()));
    }
}
