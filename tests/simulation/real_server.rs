//! A standalone ZooKeeper server on loopback: Debian's, or the one in `ZK_CLASSPATH`.

use crate::model::Release;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

const DEBIAN_CLASS_PATH: &str = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar";
const PATIENCE: Duration = Duration::from_secs(120);

pub struct RealServer {
    java: Child,
    address: SocketAddr,
    _folder: TempDir,
}

impl RealServer {
    pub fn start() -> (Self, Release) {
        let folder = tempfile::tempdir().unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let config = folder.path().join("zoo.cfg");
        let lines = format!(
            "clientPortAddress=127.0.0.1\nclientPort={}\ndataDir={}\nmaxSessionTimeout=600000\nmaxClientCnxns=0\n\
             forceSync=no\npreAllocSize=1024\nadmin.enableServer=false\n",
            address.port(),
            folder.path().display(),
        );
        std::fs::write(&config, lines).unwrap();
        let java = Command::new("java")
            .args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dznode.container.checkIntervalMs=3600000", "-cp"])
            .arg(std::env::var("ZK_CLASSPATH").unwrap_or(DEBIAN_CLASS_PATH.into()))
            .arg("org.apache.zookeeper.server.ZooKeeperServerMain")
            .arg(config)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("this test needs java and ZooKeeper: run it with make test");
        let mut server = Self { java, address, _folder: folder };
        let release = server.await_service();
        (server, release)
    }

    fn await_service(&mut self) -> Release {
        let began = Instant::now();
        loop {
            assert!(self.java.try_wait().unwrap().is_none(), "ZooKeeper did not start: install it with make test");
            assert!(began.elapsed() < PATIENCE, "ZooKeeper does not serve");
            let mut report = String::new();
            // It refuses connections at first, and then may accept one that it never answers.
            let _ = TcpStream::connect(self.address).and_then(|mut stream| {
                stream.set_read_timeout(Some(Duration::from_secs(2)))?;
                stream.write_all(b"srvr")?;
                stream.read_to_string(&mut report)
            });
            match report.strip_prefix("Zookeeper version: ") {
                Some(version) if version.starts_with("3.8.") => return Release::V3_8,
                Some(_) => return Release::V3_9,
                None => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }
}

impl Drop for RealServer {
    fn drop(&mut self) {
        let _ = self.java.kill();
        let _ = self.java.wait();
    }
}
