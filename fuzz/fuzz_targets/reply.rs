//! Feeds the decoder what a server might send: as a stream of frames, and as one frame of every kind.
#![no_main]

use bytes::{Bytes, BytesMut};
use zk_rs::proto::{Chroot, ConnectResponse, Frame, Op, Path, Reply, decode_reply, split_frame};

/// One opcode for each shape of reply.
const OPS: [Op; 11] = [
    Op::Create2,
    Op::Exists,
    Op::GetData,
    Op::GetChildren,
    Op::GetChildren2,
    Op::GetAcl,
    Op::CountDescendants,
    Op::WhoAmI,
    Op::Sasl,
    Op::Multi,
    Op::Delete,
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut stream = BytesMut::from(input);
    let mut framed = 0;
    while let Ok(Some(frame)) = split_frame(&mut stream) {
        framed += 4 + frame.len();
    }
    assert_eq!(&stream[..], &input[framed..]);

    let frame = Bytes::copy_from_slice(input);
    if let Ok(welcome) = ConnectResponse::decode(frame.clone()) {
        assert!(welcome.timeout.is_none_or(|timeout| !timeout.is_zero()));
    }
    match Frame::decode(frame) {
        Ok(Frame::Notification(_, path)) => check_path(&path),
        Ok(Frame::Answer { body, .. }) => {
            for reply in OPS.into_iter().flat_map(|op| decode_reply(op, body.clone())) {
                assert!(check(&reply) <= body.len(), "more came out than went in: {reply:?}");
            }
        }
        Ok(Frame::Ignored) | Err(_) => {}
    }
});

/// Uses a reply as the client would, and gives the fewest bytes that it can have come from.
fn check(reply: &Reply) -> usize {
    let stat = reply.stat().map_or(0, |_| 68);
    stat + match reply {
        Reply::Created(path, _) => {
            check_path(path);
            4 + path.len()
        }
        Reply::Node(node) => 4 + node.data.as_ref().map_or(0, Bytes::len),
        Reply::Names(names, _) => names.iter().map(|name| 4 + name.len()).sum(),
        Reply::Acl(list, _) => list.iter().map(|entry| 12 + entry.scheme.len() + entry.id.len()).sum(),
        Reply::Identities(list) => list.iter().map(|(scheme, id)| 8 + scheme.len() + id.len()).sum(),
        Reply::Token(token) => 4 + token.len(),
        Reply::Steps(steps) => {
            assert!(reply.failed_step().is_none_or(|(n, code)| steps[n] == Err(code)));
            steps.iter().map(|step| 9 + step.as_ref().map_or(4, check)).sum()
        }
        Reply::Done | Reply::Stat(_) | Reply::Count(_) => 0,
    }
}

fn check_path(path: &Path) {
    assert!(Chroot::new(b"/a").unwrap().strip(path).starts_with('/'));
    assert!(path.parent().is_none_or(|parent| parent.contains(path)));
    assert!(path.ends_with(path.name()));
}
