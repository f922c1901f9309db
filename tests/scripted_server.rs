//! Sessions at moments that no real server can be made to hold.

use bytes::{Buf, BufMut, BytesMut};
use std::time::Duration;
use zk_rs::proto::{Code, ConnectResponse, Credential, Op, Path, Secret, SessionId, WatchKind};
use zk_rs::session::{KnownState, Owner, Session, Settings, Subscription, Time};

const AUTH_XID: i32 = -4;

fn connect(credentials: Vec<Credential>) -> Session {
    let (timeout, now) = (Duration::from_secs(30), Time::default());
    let session = Session::new(Settings { timeout, credentials, ..Settings::default() }, now);
    let response = ConnectResponse {
        timeout: Some(timeout),
        session: SessionId(1),
        password: Secret::default(),
        read_only: false,
    };
    session.lock().welcome("a server", response, now, 0);
    session
}

/// The server takes all that has been sent, and answers one request with `code` and no body.
fn answer(session: &Session, xid: i32, code: Code) {
    let mut machine = session.lock();
    let sent = machine.output().len();
    machine.wrote(sent);
    let mut frame = BytesMut::new();
    frame.put_i32(16);
    frame.put_i32(xid);
    frame.put_i64(0);
    frame.put_i32(code.0);
    machine.receive(&mut frame);
}

#[test]
fn a_read_that_finds_no_node_leaves_no_watch_that_nobody_wants() {
    let (session, token) = (connect(Vec::new()), Owner::new().new_token());
    let path = Path::root().child("lock");
    session.lock().watches().subscribe(&path, WatchKind::Data, KnownState::NEW, Subscription::callback(token));
    // The node's deletion was to end the watch, but it comes before the read that sets it.
    session.lock().watches().unsubscribe_quietly(token);

    answer(&session, 1, Code::NONODE);

    let machine = session.lock();
    assert_eq!(machine.output().get(8..).map(|mut rest| rest.get_i32()), Some(Op::RemoveWatches as i32));
}

#[test]
fn a_login_that_succeeds_does_not_undo_the_close() {
    let session = connect(vec![Credential { scheme: "digest".into(), proof: Secret(b"user:password".to_vec()) }]);

    session.close();
    answer(&session, AUTH_XID, Code::OK);
    assert!(!session.lock().is_ready(), "it takes calls again");
    answer(&session, 1, Code::OK);

    let machine = session.lock();
    assert!(machine.is_closed() && !machine.wants_connection(), "it connects again");
}
