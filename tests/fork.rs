//! The fork handlers run in every fork of the host, wherever it makes one.

fn fork_and_reap() {
    // SAFETY: the child only exits, and the status is a local variable.
    unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::_exit(0);
        }
        assert_eq!((libc::waitpid(child, &raw mut status, 0), status), (child, 0));
    }
}

/// An exit handler is in the same position.
#[test]
fn a_thread_whose_variables_are_gone_can_fork() {
    struct ForksLast;

    impl Drop for ForksLast {
        fn drop(&mut self) {
            fork_and_reap();
        }
    }

    thread_local!(static FIRST_MADE: ForksLast = const { ForksLast });
    zk_rs::client::after_fork(|| ());
    std::thread::spawn(|| FIRST_MADE.with(|_| fork_and_reap())).join().unwrap();
}
