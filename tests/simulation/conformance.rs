//! The model answers as a real server does: both get the same seeded requests, and must send the same
//! replies and notifications, but for times and session ids.

use crate::model::{Blueprint, ConnectionId, Ensemble, Tree};
use crate::real_server::RealServer;
use crate::stage::{Dice, T};
use crate::trace::NEVER;
use bytes::{Bytes, BytesMut};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::rc::Rc;
use std::time::Duration;
use zk_rs::proto::{
    Code, ConnectRequest, ConnectResponse, CreateMode, Frame, OPEN_ACL, Op, Path, Reply, Request, SessionId, Stat,
    WatchKind, Zxid, decode_reply, split_frame,
};

const ROUNDS: usize = 4000;
const PATHS: [&str; 6] = ["/a", "/a/x", "/a/x/deep", "/a/y", "/ab", "/ab/x"];
const REAL: usize = 0;
const MODEL: usize = 1;

/// One client, connected to both.
struct Twin {
    stream: TcpStream,
    id: ConnectionId,
    sessions: [SessionId; 2],
    password: Vec<u8>,
}

struct Bench {
    server: RealServer,
    model: Ensemble,
    from_model: BTreeMap<ConnectionId, BytesMut>,
    /// The model's id for each session of the real server.
    aliases: BTreeMap<SessionId, SessionId>,
    xid: i32,
    zxid: Zxid,
}

impl Bench {
    fn send(&mut self, twin: &mut Twin, side: usize, bytes: &[u8]) {
        if side == REAL {
            return twin.stream.write_all(bytes).unwrap();
        }
        self.model.receive(0, twin.id, bytes);
        self.model.advance(|id, bytes, _| self.from_model.entry(id).or_default().extend_from_slice(bytes));
    }

    fn next_frame(&mut self, twin: &mut Twin, side: usize) -> Bytes {
        if side == MODEL {
            return split_frame(self.from_model.get_mut(&twin.id).unwrap()).unwrap().expect("the model is silent");
        }
        let mut length = [0; 4];
        twin.stream.read_exact(&mut length).unwrap();
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        twin.stream.read_exact(&mut frame).unwrap();
        frame.into()
    }

    /// Resumes the session of `earlier`, or opens one. None if it has expired.
    fn connect(&mut self, earlier: Option<&Twin>) -> Option<Twin> {
        let (sessions, password) = earlier.map_or(Default::default(), |twin| (twin.sessions, twin.password.clone()));
        let mut twin = Twin { stream: self.server.connect(), id: self.from_model.len(), sessions, password };
        assert!(self.model.accept(0, twin.id));
        let [real, model] = [REAL, MODEL].map(|side| {
            let (timeout, session, mut bytes) = (Duration::from_secs(600), sessions[side], BytesMut::new());
            ConnectRequest { last_zxid: self.zxid, timeout, session, password: &twin.password, read_only: false }
                .encode(&mut bytes);
            self.send(&mut twin, side, &bytes);
            ConnectResponse::decode(self.next_frame(&mut twin, side)).unwrap()
        });
        assert_eq!(real.timeout, model.timeout);
        self.aliases.insert(real.session, model.session);
        real.timeout.map(|_| Twin { sessions: [real.session, model.session], password: real.password.0, ..twin })
    }

    /// Compares the replies to a request, and the notifications that come before them.
    fn compare(&mut self, twin: &mut Twin, request: &Request) {
        self.xid += 1;
        let mut bytes = BytesMut::new();
        request.encode(request.op().fixed_xid().unwrap_or(self.xid), &mut bytes);
        let [real, model] = [REAL, MODEL].map(|side| {
            self.send(twin, side, &bytes);
            self.hear_out(twin, side, request.op())
        });
        assert_eq!(real, model, "the server (left) and the model differ on request {}: {request:?}", self.xid);
    }

    fn hear_out(&mut self, twin: &mut Twin, side: usize, op: Op) -> (Vec<String>, String) {
        let mut notifications = Vec::new();
        loop {
            match Frame::decode(self.next_frame(twin, side)).unwrap() {
                Frame::Answer { xid, zxid, code, body } => {
                    let reply = (code == Code::OK).then(|| self.describe(&decode_reply(op, body).unwrap()));
                    self.zxid = zxid;
                    // The nodes of a session that ends go in no particular order.
                    notifications.sort();
                    return (notifications, format!("#{xid} {zxid:?} {code:?} {reply:?}"));
                }
                notification => notifications.push(format!("{notification:?}")),
            }
        }
    }

    fn describe(&self, reply: &Reply) -> String {
        let stat = reply.stat().map(|stat| {
            let ephemeral_owner = *self.aliases.get(&stat.ephemeral_owner).unwrap_or(&stat.ephemeral_owner);
            Stat { ctime: 0, mtime: 0, ephemeral_owner, ..stat }
        });
        match reply {
            Reply::Created(path, _) => format!("{path} {stat:?}"),
            Reply::Node(node) => format!("{:?} {stat:?}", node.data),
            Reply::Acl(acl, _) => format!("{acl:?} {stat:?}"),
            Reply::Stat(_) => format!("{stat:?}"),
            Reply::Names(names, _) => format!("{:?} {stat:?}", names.iter().collect::<BTreeSet<_>>()),
            Reply::Steps(steps) => {
                let steps = steps.iter().map(|step| step.as_ref().map(|reply| self.describe(reply)));
                format!("{:?}", steps.collect::<Vec<_>>())
            }
            other => format!("{other:?}"),
        }
    }
}

fn any_write(dice: &Dice) -> Request<'static> {
    let (path, version) = (dice.pick(&PATHS), dice.pick(&[-1, -1, -1, 0, 1]));
    let data = dice.pick::<Option<&[u8]>>(&[None, Some(b""), Some(b"data")]);
    let ephemeral = CreateMode::Ephemeral { sequential: dice.one_in(3) };
    let mode = dice.pick(&[CreateMode::PERSISTENT, CreateMode::Container, ephemeral]);
    match dice.below(3) {
        0 => Request::Create { path, data, acl: OPEN_ACL, mode },
        1 => Request::Delete { path, version },
        _ => Request::SetData { path, data, version },
    }
}

fn any_batched_read(dice: &Dice) -> Request<'static> {
    let path = dice.pick(&PATHS);
    dice.pick(&[Request::GetData { path, watch: false }, Request::GetChildren { path }])
}

fn try_any_request(bench: &mut Bench, twin: &mut Twin, dice: &Dice) {
    let (path, watch) = (dice.pick(&PATHS), !dice.one_in(3));
    let check = || Request::Check { path: dice.pick(&PATHS), version: dice.pick(&[-1, 0]) };
    let writes: Vec<_> = (0..=dice.below(3)).map(|_| if dice.one_in(3) { check() } else { any_write(dice) }).collect();
    let reads: Vec<_> = (0..=dice.below(4)).map(|_| any_batched_read(dice)).collect();
    let [data, absent, children] = &[(); 3].map(|()| vec![Path::trusted(dice.pick(&PATHS))]);
    let since = Zxid((bench.zxid.0 - dice.below(60) as i64).max(0));
    let request = match dice.below(18) {
        0 => Request::Exists { path, watch },
        1 => Request::GetData { path, watch },
        2 => Request::GetChildren { path },
        3 => Request::GetChildren2 { path, watch },
        4 => Request::MultiRead(&reads),
        5 => Request::SetWatches { since, data, absent, children },
        6 => Request::WatchTree { path },
        7 | 8 => {
            Request::RemoveWatches { path, kind: dice.pick(&[None, Some(WatchKind::Data), Some(WatchKind::Children)]) }
        }
        9 => dice.pick(&[Request::GetEphemerals { prefix: "/" }, Request::GetEphemerals { prefix: path }]),
        10 => dice.pick(&[Request::Sync { path }, Request::GetAcl { path }]),
        11 | 12 => Request::Multi(&writes),
        _ => any_write(dice),
    };
    bench.compare(twin, &request);
}

#[test]
fn model_answers_as_a_real_server_does() {
    let (server, release) = RealServer::start();
    let blueprint = Blueprint { release, servers: 1, tick: T, lag: 0, reaping_delay: NEVER, tree: Tree::empty() };
    let (from_model, aliases, xid, zxid) = Default::default();
    let mut bench = Bench { server, model: Ensemble::new(Rc::default(), blueprint), from_model, aliases, xid, zxid };
    let mut twins = [(); 2].map(|()| bench.connect(None).unwrap());
    let dice = Dice::new(2181);
    for _ in 0..ROUNDS {
        let chosen = dice.below(2);
        let twin = &mut twins[chosen];
        match dice.below(80) {
            0 => *twin = bench.connect(Some(twin)).expect("a live session can be resumed"),
            1 => {
                bench.compare(twin, &Request::Close);
                assert!(bench.connect(Some(twin)).is_none(), "a closed session was resumed");
                *twin = bench.connect(None).unwrap();
            }
            _ => try_any_request(&mut bench, twin, &dice),
        }
        bench.compare(&mut twins[1 - chosen], &Request::Ping);
    }
}
