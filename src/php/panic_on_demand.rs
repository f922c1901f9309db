//! `zk_rs_panic()`, for the tests that show what a bug in the extension does to PHP.

use super::classes::zookeeper::ZooKeeper;
use super::engine::{Call, PhpResult};
use super::state::request;
use crate::client;
use std::time::Duration;

pub fn panic(_: &Call, place: &[u8]) -> PhpResult<()> {
    match place {
        b"reactor" => client::with_sessions(|| panic!("a test's panic with the reactor locked")),
        b"keeper" => {
            let handle = request().registry.all::<ZooKeeper>().first().expect("a connected object").handle()?;
            let (session, due) = (handle.session.clone(), client::now() + Duration::from_millis(20));
            let mut struck = false;
            let strike = move |machine: &mut crate::session::Machine| {
                if machine.has_reached(due) && !std::mem::replace(&mut struck, true) {
                    panic!("a test's panic in a task");
                }
                None::<()>
            };
            client::with_sessions(|| {
                handle.session.spawn(handle.owner.new_token(), async move { session.until(&[], strike).await })
            });
            Ok(())
        }
        _ => panic!("a test's panic in a call"),
    }
}
