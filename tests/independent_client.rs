//! The `zookeeper` crate reads back what the extension wrote, and the reverse. The extension runs in a real
//! PHP (`$PHP`, with the build in `$ZK_RS_SO` or `target/release`), which also starts the server.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use zookeeper::{Acl, CreateMode, Permission, Stat, WatchedEvent, ZooKeeper};

/// A `ZooKeeper` object in PHP, and the server that it is connected to.
struct Extension {
    php: Child,
    answers: BufReader<ChildStdout>,
}

impl Extension {
    /// Also gives the independent client, connected to the same server.
    fn start() -> (Self, ZooKeeper) {
        let mut php = Command::new(std::env::var_os("PHP").unwrap_or("php".into()))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/php-tests/Core/fixtures/remote-client.php"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("this test needs PHP: run it with make test");
        let answers = BufReader::new(php.stdout.take().unwrap());
        let mut extension = Self { php, answers };
        let address = extension.answer();
        let peer = ZooKeeper::connect(address.as_str().unwrap(), Duration::from_secs(30), |_: WatchedEvent| {});
        (extension, peer.unwrap())
    }

    /// Calls a method. Node data crosses in hex, both ways.
    fn call(&mut self, method: &str, arguments: Value) -> Value {
        writeln!(self.php.stdin.as_mut().unwrap(), "{}", json!([method, arguments])).unwrap();
        self.answer()
    }

    fn answer(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("PHP answered {line:?}"))
    }
}

impl Drop for Extension {
    fn drop(&mut self) {
        // Waiting closes PHP's input, on which it stops the server and ends.
        let _ = self.php.wait();
    }
}

fn every_byte() -> Vec<u8> {
    (0..=u8::MAX).cycle().take(70_000).collect()
}

fn mixed_acl() -> Vec<Acl> {
    vec![
        Acl::new(Permission::READ | Permission::WRITE | Permission::CREATE | Permission::ADMIN, "world", "anyone"),
        Acl::new(Permission::DELETE, "ip", "127.0.0.0/8"),
    ]
}

fn mixed_acl_in_php() -> Value {
    json!([{"perms": 23, "scheme": "world", "id": "anyone"}, {"perms": 8, "scheme": "ip", "id": "127.0.0.0/8"}])
}

fn stat_in_php(stat: &Stat) -> Value {
    json!({
        "czxid": stat.czxid, "mzxid": stat.mzxid, "ctime": stat.ctime, "mtime": stat.mtime,
        "version": stat.version, "cversion": stat.cversion, "aversion": stat.aversion,
        "ephemeralOwner": stat.ephemeral_owner, "dataLength": stat.data_length,
        "numChildren": stat.num_children, "pzxid": stat.pzxid,
    })
}

#[test]
fn independent_client_reads_what_the_extension_wrote() {
    let (mut extension, peer) = Extension::start();

    extension.call("create", json!(["/größe", "", mixed_acl_in_php()]));
    extension.call("set", json!(["/größe", hex::encode(every_byte()), 0]));
    let child = extension.call("create", json!(["/größe/child-", "00ff", null, 3]));

    let (data, stat) = peer.get_data("/größe", false).unwrap();
    assert_eq!(data, every_byte());
    assert_eq!((stat.version, stat.data_length, stat.num_children), (1, 70_000, 1));
    assert_eq!(extension.call("exists", json!(["/größe"])), stat_in_php(&stat));
    assert_eq!(peer.get_acl("/größe").unwrap().0, mixed_acl());

    assert_eq!(child, "/größe/child-0000000000");
    let (data, stat) = peer.get_data("/größe/child-0000000000", false).unwrap();
    assert_eq!(data, [0, 255]);
    assert_eq!(extension.call("getSessionId", json!([])), stat.ephemeral_owner);
    assert_eq!(peer.get_acl("/größe/child-0000000000").unwrap().0, *Acl::open_unsafe());

    extension.call("close", json!([]));
    assert_eq!(peer.get_children("/größe", false).unwrap(), [""; 0]);
}

#[test]
fn extension_reads_what_the_independent_client_wrote() {
    let (mut extension, peer) = Extension::start();

    peer.create("/größe", vec![], Acl::open_unsafe().clone(), CreateMode::Persistent).unwrap();
    peer.set_data("/größe", vec![1], None).unwrap();
    peer.set_data("/größe", every_byte(), None).unwrap();
    peer.set_acl("/größe", mixed_acl(), None).unwrap();
    peer.create("/größe/plain", vec![], mixed_acl(), CreateMode::Persistent).unwrap();
    let child = peer.create("/größe/child-", vec![], mixed_acl(), CreateMode::EphemeralSequential).unwrap();

    let stat = |path: &str| stat_in_php(&peer.exists(path, false).unwrap().unwrap());
    assert_eq!(extension.call("get", json!(["/größe"])), hex::encode(every_byte()));
    assert_eq!(extension.call("getAcl", json!(["/größe"])), json!([stat("/größe"), mixed_acl_in_php()]));
    assert_eq!(extension.call("get", json!([child])), "");
    assert_eq!(extension.call("exists", json!([child])), stat(&child));
    assert_eq!(extension.call("getChildren", json!(["/größe"])), json!(peer.get_children("/größe", false).unwrap()));
}
