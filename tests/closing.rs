//! A session that is closed at a moment which no real server can be made to hold.

use bytes::{BufMut, BytesMut};
use std::time::Duration;
use zk_rs::proto::{ConnectResponse, Credential, Secret, SessionId};
use zk_rs::session::{Session, Settings, Time};

const AUTH_XID: i32 = -4;

/// The server takes all that has been sent, and answers one request with success and no body.
fn answer(session: &Session, xid: i32) {
    let mut machine = session.lock();
    let sent = machine.output().len();
    machine.wrote(sent);
    let mut frame = BytesMut::new();
    frame.put_i32(16);
    frame.put_i32(xid);
    frame.put_bytes(0, 12);
    machine.receive(&mut frame);
}

#[test]
fn a_login_that_succeeds_does_not_undo_the_close() {
    let (timeout, now) = (Duration::from_secs(30), Time::default());
    let credentials = vec![Credential { scheme: "digest".into(), proof: Secret(b"user:password".to_vec()) }];
    let session = Session::new(Settings { timeout, credentials, ..Settings::default() }, now);
    let response = ConnectResponse {
        timeout: Some(timeout),
        session: SessionId(1),
        password: Secret::default(),
        read_only: false,
    };
    session.lock().welcome("a server", response, now, 0);

    session.close();
    answer(&session, AUTH_XID);
    assert!(!session.lock().is_ready(), "it takes calls again");
    answer(&session, 1);

    let machine = session.lock();
    assert!(machine.is_closed() && !machine.wants_connection(), "it connects again");
}
