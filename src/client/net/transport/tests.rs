//! The transport against peers on loopback: plain ones, TLS ones, and ones that misbehave.

use super::*;
use crate::client::net::tls::provider;
use crate::client::net::tls::tests::Pki;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::version::{TLS12, TLS13};
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion};
use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::thread;

const PATIENCE_MILLIS: u16 = 30_000;

/// Starts a peer that serves one connection, and connects to it.
fn connect(tls: Option<(&Tls, &str)>, serve: impl FnOnce(TcpStream) + Send + 'static) -> Transport {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let transport = Transport::connect(listener.local_addr().unwrap(), tls).unwrap();
    thread::spawn(move || serve(listener.accept().unwrap().0));
    transport
}

fn echo(mut stream: impl Read + Write) {
    let mut buffer = vec![0; 100_000];
    while let Ok(count @ 1..) = stream.read(&mut buffer) {
        stream.write_all(&buffer[..count]).unwrap();
    }
}

/// An echo that demands a client certificate signed by `ca`.
fn tls_echo(pki: &Pki, name: &str, version: &'static SupportedProtocolVersion) -> impl FnOnce(TcpStream) + use<> {
    let certificate = |name| CertificateDer::from_pem_file(pki.path(&format!("{name}.crt"))).unwrap();
    let key = PrivateKeyDer::from_pem_file(pki.path(&format!("{name}.key"))).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca")).unwrap();
    let verifier =
        rustls::server::WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build().unwrap();
    let config = ServerConfig::builder_with_provider(provider()).with_protocol_versions(&[version]).unwrap();
    let config = config.with_client_cert_verifier(verifier);
    let connection = ServerConnection::new(config.with_single_cert(vec![certificate(name)], key).unwrap().into());
    |stream| echo(StreamOwned::new(connection.unwrap(), stream))
}

/// Sends `request`, and reads as many bytes back. It reads only when `poll` says so, so that it would stall if
/// plaintext stayed behind in the TLS layer.
fn exchange(transport: &mut Transport, request: &[u8]) -> io::Result<BytesMut> {
    let (mut unsent, mut received) = (request, BytesMut::new());
    while received.len() < request.len() {
        unsent = &unsent[transport.write(unsent)?..];
        let mut wanted = PollFlags::POLLIN;
        wanted.set(PollFlags::POLLOUT, transport.wants_write() || !(unsent.is_empty() || transport.is_handshaking()));
        let mut watched = [PollFd::new(transport.descriptor().as_fd(), wanted)];
        assert_eq!(poll(&mut watched, PATIENCE_MILLIS), Ok(1), "the exchange stalled");
        if watched[0].revents() != Some(PollFlags::POLLOUT) {
            let before = received.len();
            assert_eq!(transport.read(&mut received)?, received.len() - before);
        }
    }
    Ok(received)
}

#[track_caller]
fn assert_echoes(transport: &mut Transport) {
    for size in [1, 16 << 10, 3 << 20] {
        let request: Vec<u8> = (0..=250).cycle().take(size).collect();
        assert!(exchange(transport, &request).unwrap() == request, "{size} bytes came back changed");
    }
    let mut input = BytesMut::new();
    assert_eq!(transport.read(&mut input).unwrap(), 0);
    let mut receiving = transport.begin_read(&mut input);
    receiving.wait();
    assert_eq!(transport.finish_read(receiving, &mut input).unwrap(), 0);
}

#[track_caller]
fn assert_handshake_fails(mut transport: Transport, cause: &str) {
    let error = exchange(&mut transport, b"hello").unwrap_err();
    assert!(error.to_string().contains(cause) && error.kind() != ErrorKind::UnexpectedEof, "{cause}: {error:?}");
}

impl Transport {
    fn is_handshaking(&self) -> bool {
        self.tunnel.as_ref().is_some_and(|tunnel| tunnel.connection.is_handshaking())
    }
}

#[test]
fn bytes_of_any_amount_pass_plainly() {
    assert_echoes(&mut connect(None, echo));
}

#[test]
fn bytes_of_any_amount_pass_through_both_versions_of_tls() {
    let pki = Pki::with("");
    let tls = pki.load("ca.crt", "client.crt", "client.key").unwrap();
    for version in [&TLS12, &TLS13] {
        let mut transport = connect(Some((&tls, "localhost")), tls_echo(&pki, "server", version));
        assert!(transport.is_handshaking() && transport.wants_write());
        assert_echoes(&mut transport);
        assert!(!transport.is_handshaking() && !transport.wants_write());
    }
}

#[test]
fn a_failed_handshake_says_why() {
    let pki = Pki::with("");
    let load = |ca, cert, key| pki.load(ca, cert, key).unwrap();
    let good = load("ca.crt", "client.crt", "client.key");
    for (tls, host, server, cause) in [
        (good.clone().after_days(400), "localhost", "server", "has expired"),
        (good.clone().after_days(-2), "localhost", "server", "not valid yet"),
        (good.clone(), "elsewhere", "server", "wrong host: it is not valid for elsewhere"),
        (good.clone(), "127.0.0.1", "server", "wrong host"),
        (good, "localhost", "ca", "is that of a CA"),
        (load("other.crt", "", ""), "localhost", "server", "unknown issuer"),
        (load("ca.crt", "", ""), "localhost", "server", "wants a client certificate"),
        (load("ca.crt", "other.crt", "other.key"), "localhost", "server", "refused our client certificate"),
    ] {
        for version in [&TLS12, &TLS13] {
            assert_handshake_fails(connect(Some((&tls, host)), tls_echo(&pki, server, version)), cause);
        }
    }
}

#[test]
fn a_plain_port_is_suspected_when_it_hangs_up_or_answers_garbage() {
    let tls = Pki::with("").load("ca.crt", "", "").unwrap();
    let garbage = |mut stream: TcpStream| {
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        let _ = io::copy(&mut stream, &mut io::sink());
    };
    for serve in [drop, garbage] {
        assert_handshake_fails(connect(Some((&tls, "localhost")), serve), "the port may not speak TLS");
    }
}

#[test]
fn a_closed_port_is_not_blamed_on_tls() {
    let tls = Pki::with("").load("ca.crt", "", "").unwrap();
    let bound = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    bound.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let address = bound.local_addr().unwrap().as_socket().unwrap();
    let outcome = Transport::connect(address, Some((&tls, "localhost"))).and_then(|mut to| exchange(&mut to, b"hello"));
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::ConnectionRefused);
}

#[test]
fn writing_after_the_end_of_the_stream_raises_no_signal() {
    let mut transport = connect(None, |mut stream| stream.read_exact(&mut [0; 5]).unwrap());
    assert_eq!(exchange(&mut transport, b"hello").unwrap_err().kind(), ErrorKind::UnexpectedEof);

    // A blocked signal stays pending, although the test runner ignores it.
    SigSet::from(Signal::SIGPIPE).thread_block().unwrap();
    transport.write(b"provokes a reset").unwrap();
    assert_eq!(poll(&mut [PollFd::new(transport.descriptor().as_fd(), PollFlags::empty())], PATIENCE_MILLIS), Ok(1));
    assert_eq!(transport.write(b"too late").unwrap_err().kind(), ErrorKind::BrokenPipe);
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    assert!(status.contains("SigPnd:\t0000000000000000"), "{status}");
}

#[test]
fn dropping_it_leaves_the_connection_to_another_holder_of_the_descriptor() {
    let mut transport = connect(None, echo);
    assert_eq!(exchange(&mut transport, b"first").unwrap(), "first");
    drop(Transport { socket: Descriptor(Arc::new(transport.socket.0.try_clone().unwrap())), tunnel: None });
    assert_eq!(exchange(&mut transport, b"second").unwrap(), "second");
}
