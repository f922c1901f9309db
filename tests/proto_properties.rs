//! Properties of the wire protocol: framing, the reply decoder, request sizes and path rules.

mod seeded;

use bytes::{Bytes, BytesMut};
use proptest::{collection::vec, option, prelude::*, sample::Index};
use zk_rs::proto::*;

/// A field with its length in front, which is also the shape of a frame.
fn counted(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let bytes = bytes.as_ref();
    [&(bytes.len() as i32).to_be_bytes(), bytes].concat()
}

fn list(items: impl ExactSizeIterator<Item = Vec<u8>>) -> Vec<u8> {
    (items.len() as i32).to_be_bytes().into_iter().chain(items.flatten()).collect()
}

fn data() -> impl Strategy<Value = Option<Vec<u8>>> {
    option::of(vec(any::<u8>(), 0..40))
}

fn valid_path() -> impl Strategy<Value = String> {
    "(/[a-cé][a-c.0-9]{0,3}){1,3}"
}

fn acl() -> impl Strategy<Value = Vec<Acl>> {
    let entry = (0..32, "[a-z]{1,6}", "\\PC{0,6}");
    vec(entry.prop_map(|(perms, scheme, id)| Acl { perms, scheme: scheme.into(), id: id.into() }), 0..3)
}

/// A stat, and its encoding.
fn stat() -> impl Strategy<Value = (Stat, Vec<u8>)> {
    any::<([i64; 6], [i32; 5])>().prop_map(|(longs, ints)| {
        let [czxid, mzxid, ctime, mtime, owner, pzxid] = longs;
        let [version, cversion, aversion, data_length, num_children] = ints;
        let (czxid, mzxid, pzxid, ephemeral_owner) = (Zxid(czxid), Zxid(mzxid), Zxid(pzxid), SessionId(owner));
        #[rustfmt::skip]
        let stat = Stat {
            czxid, mzxid, ctime, mtime, version, cversion, aversion, ephemeral_owner, data_length, num_children, pzxid,
        };
        let (longs, ints) = (longs.map(i64::to_be_bytes).concat(), ints.map(i32::to_be_bytes).concat());
        (stat, [&longs[..32], &ints[..12], &longs[32..40], &ints[12..], &longs[40..]].concat())
    })
}

/// An opcode, a body as a server would write it, and what that means.
type Sample = (Op, Vec<u8>, Reply);

/// Replies that can also be steps of a transaction.
fn step() -> impl Strategy<Value = Sample> {
    prop_oneof![
        Just((Op::Delete, vec![], Reply::Done)),
        stat().prop_map(|(stat, encoded)| (Op::SetData, encoded, Reply::Stat(stat))),
        (valid_path(), stat()).prop_map(|(path, (stat, encoded))| {
            (Op::Create2, [counted(&path), encoded].concat(), Reply::Created(Path::trusted(&path), Some(stat)))
        }),
        (data(), stat()).prop_map(|(data, (stat, encoded))| {
            let body = [data.as_ref().map_or(vec![0xff; 4], counted), encoded].concat();
            (Op::GetData, body, Reply::Node(Node { data: data.map(Bytes::from), stat }))
        }),
    ]
}

fn transaction() -> impl Strategy<Value = Sample> {
    let header = |number: i32, done: u8| [&number.to_be_bytes()[..], &[done], &[0xff; 4]].concat();
    let success = step().prop_map(move |(op, body, reply)| ([header(op as i32, 0), body].concat(), Ok(reply)));
    let failure = (-127..=0).prop_map(move |code: i32| {
        let encoded = [header(-1, 0), code.to_be_bytes().into()].concat();
        (encoded, Err(Code(code)))
    });
    vec(prop_oneof![success, failure], 0..4).prop_map(move |steps| {
        let (bodies, results): (Vec<_>, _) = steps.into_iter().unzip();
        (Op::Multi, [bodies.concat(), header(-1, 1)].concat(), Reply::Steps(results))
    })
}

fn sample() -> impl Strategy<Value = Sample> {
    let acl = (acl(), stat()).prop_map(|(acl, (stat, encoded))| {
        let entry = |acl: &Acl| [acl.perms.to_be_bytes().into(), counted(&*acl.scheme), counted(&*acl.id)].concat();
        (Op::GetAcl, [list(acl.iter().map(entry)), encoded].concat(), Reply::Acl(acl, stat))
    });
    prop_oneof![step(), transaction(), acl]
}

/// The server's rule for paths, which it states in UTF-16 units.
fn server_accepts(path: &str) -> bool {
    let forbidden = |unit| matches!(unit, 0..=0x1f | 0x7f..=0x9f | 0xd800..=0xf8ff | 0xfff0..);
    let has_bad_part = ["//", "/./", "/../"].iter().any(|part| format!("{path}/").contains(part));
    path == "/" || (path.starts_with('/') && !has_bad_part && !path.encode_utf16().any(forbidden))
}

/// Paths near the edges of that rule.
fn doubtful_path() -> impl Strategy<Value = String> {
    let letter = r"[/.a]|[/.a]|[/.a]|[\x00\x1f ~\x7f\x{9f}\x{a0}\x{d7ff}\x{e000}\x{f8ff}\x{f900}\x{ffef}\x{fff0}😀]";
    let pattern = format!("(/|/|/|a|)({letter}){{0,5}}");
    proptest::string::string_regex(&pattern).unwrap()
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn frames_come_out_whole_wherever_the_stream_is_split(bodies in vec(vec(any::<u8>(), 0..12), 0..4)) {
        let stream: Vec<u8> = bodies.iter().flat_map(counted).collect();
        let in_two = (0..=stream.len()).map(|at| vec![&stream[..at], &stream[at..]]);
        for pieces in in_two.chain([stream.chunks(1).collect()]) {
            let (mut input, mut frames) = (BytesMut::new(), Vec::new());
            for piece in pieces {
                input.extend_from_slice(piece);
                while let Some(frame) = split_frame(&mut input)? {
                    frames.push(frame);
                }
            }
            prop_assert_eq!(&frames, &bodies);
            prop_assert!(input.is_empty());
        }
    }

    #[test]
    fn an_impossible_frame_length_is_refused(length in prop_oneof![i32::MIN..0, MAX_REPLY as i32 + 1..=i32::MAX]) {
        let mut input = BytesMut::from(&length.to_be_bytes()[..]);
        prop_assert_eq!(split_frame(&mut input), Err(Malformed::FrameLength(length)));
    }

    #[test]
    fn a_reply_decodes_to_what_the_server_meant((op, body, meaning) in sample()) {
        prop_assert_eq!(decode_reply(op, body.into()), Ok(meaning));
    }

    #[test]
    fn a_reply_that_is_cut_anywhere_is_refused((op, body, _) in sample()) {
        let body = Bytes::from(body);
        for length in 0..body.len() {
            prop_assert_eq!(decode_reply(op, body.slice(..length)), Err(Malformed::Truncated));
        }
    }

    #[test]
    fn a_damaged_reply_yields_no_relative_path((op, mut body, _) in sample(), damage in vec(any::<(Index, u8)>(), 1..4)) {
        for (at, byte) in damage.into_iter().take(body.len()) {
            *at.get_mut(&mut body) = byte;
        }
        let results = match decode_reply(op, body.into()) {
            Ok(Reply::Steps(steps)) => steps,
            other => other.into_iter().map(Ok).collect(),
        };
        for result in results {
            prop_assert!(!matches!(result, Ok(Reply::Created(path, _)) if !path.starts_with('/')));
        }
    }

    #[test]
    fn children_keep_their_names_and_order(names in vec("\\PC{1,5}", 0..6), (stat, encoded) in stat()) {
        let body = [list(names.iter().map(counted)), encoded].concat();
        let Reply::Names(decoded, decoded_stat) = decode_reply(Op::GetChildren2, body.into())? else {
            return Err(TestCaseError::fail("the reply is not a list of names"));
        };
        prop_assert_eq!(decoded.iter().collect::<Vec<_>>(), names);
        prop_assert_eq!(decoded_stat, Some(stat));
    }

    #[test]
    fn a_request_is_as_large_as_it_says(path in valid_path(), data in data(), acl in acl(), number: i32, xid: i32) {
        let (paths, path, data, acl) = ([Path::trusted(&path)], &*path, data.as_deref(), &*acl);
        let writes = [
            Request::Create { path, data, acl, mode: CreateMode::PERSISTENT },
            Request::Create { path, data, acl, mode: CreateMode::Ttl { sequential: true, millis: number.into() } },
            Request::SetData { path, data, version: number },
            Request::Delete { path, version: number },
        ];
        let reads = [Request::GetData { path, watch: false }, Request::GetChildren { path }];
        let others = [
            Request::Multi(&writes),
            Request::MultiRead(&reads),
            Request::SetAcl { path, acl, version: number },
            Request::SetWatches { since: Zxid(number.into()), data: &paths, absent: &[], children: &paths },
            Request::Reconfig { joining: data, leaving: None, members: data, version: -1 },
            Request::Sasl(data.unwrap_or_default()),
            Request::Ping,
        ];
        let mut out = BytesMut::new();
        let requests = [&writes[..], &reads, &others].concat();
        requests.iter().for_each(|request| request.encode(xid, &mut out));
        for request in requests {
            let frame = split_frame(&mut out)?.unwrap_or_default();
            prop_assert_eq!(frame.len(), request.size());
            prop_assert_eq!(&frame[..8], [xid, request.op() as i32].map(i32::to_be_bytes).concat());
        }
        prop_assert!(out.is_empty());
    }

    #[test]
    fn a_path_is_accepted_just_if_the_server_would(path in doubtful_path()) {
        let chroot = Chroot::default();
        prop_assert_eq!(chroot.resolve(path.as_bytes()).is_ok(), server_accepts(&path));
        prop_assert_eq!(chroot.resolve_prefix(path.as_bytes()).is_ok(), server_accepts(&format!("{path}1")));
    }

    #[test]
    fn a_chroot_holds_every_path_and_gives_it_back(top in valid_path(), path in prop_oneof![valid_path(), "/"]) {
        let chroot = Chroot::new(top.as_bytes())?;
        let resolved = chroot.resolve(path.as_bytes())?;
        prop_assert!(server_accepts(&resolved) && chroot.top().contains(&resolved));
        prop_assert_eq!(chroot.strip(&resolved), &path);

        let sibling = format!("{top}x{path}");
        prop_assert_eq!(chroot.strip(&sibling), &sibling);
    }

    #[test]
    fn a_checked_child_stays_directly_below_its_parent(parent in prop_oneof![valid_path(), "/"], name in doubtful_path()) {
        let (parent, name) = (Path::trusted(&parent), name.strip_prefix('/').unwrap_or(&name));
        let is_name = !name.is_empty() && !name.contains('/') && server_accepts(&format!("/{name}"));
        let child = parent.checked_child(name.as_bytes()).ok();
        prop_assert_eq!(child.as_ref().map(|child| (child.parent(), child.name())), is_name.then_some((Some(parent), name)));
    }
}
