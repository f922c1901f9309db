//! The words for a TLS handshake that failed.

use rustls::client::ResolvesClientCert;
use rustls::sign::CertifiedKey;
use rustls::{AlertDescription, CertificateError, SignatureScheme};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, io};

/// The kind of the error for a server that closed the connection during the handshake.
pub const HUNG_UP: io::ErrorKind = io::ErrorKind::ConnectionAborted;

/// One connection's handshake. It notes whether the server asked for a certificate, because a server that
/// dislikes the answer often gives no reason.
#[derive(Debug)]
pub struct Handshake {
    identity: Option<Arc<CertifiedKey>>,
    was_asked: AtomicBool,
}

impl ResolvesClientCert for Handshake {
    fn resolve(&self, _issuers: &[&[u8]], _schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.was_asked.store(true, Ordering::Relaxed);
        self.identity.clone()
    }

    fn has_certs(&self) -> bool {
        self.identity.is_some()
    }
}

impl Handshake {
    pub fn new(identity: Option<Arc<CertifiedKey>>) -> Self {
        Self { identity, was_asked: AtomicBool::new(false) }
    }

    /// The error for a server that closed the connection half way.
    pub fn hung_up(&self) -> io::Error {
        let why = self.client_certificate_fault().unwrap_or(
            "the server hung up; the port may not speak TLS (see its secureClientPort), or maxClientCnxns is reached",
        );
        io::Error::new(HUNG_UP, failed(why))
    }

    /// The error for a handshake that either side broke off.
    pub fn broken_off(&self, error: &rustls::Error) -> io::Error {
        use AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage, PeerIncompatible};
        failed(match (error, self.client_certificate_fault()) {
            (InvalidCertificate(fault), _) => format!("the server's certificate {}", certificate_fault(fault)),
            (AlertReceived(alert), Some(fault)) => format!("{fault} (alert {alert:?})"),
            (AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion) | PeerIncompatible(_), _) => {
                format!("the server offers neither TLS 1.3 nor TLS 1.2 with ECDHE and AES-GCM or ChaCha20 ({error})")
            }
            (InvalidMessage(_), _) => "the answer is not TLS; the port may not speak TLS".into(),
            _ => error.to_string(),
        })
    }

    fn client_certificate_fault(&self) -> Option<&'static str> {
        self.was_asked.load(Ordering::Relaxed).then_some(match self.identity {
            Some(_) => {
                "the server refused our client certificate; it may have expired, or have an issuer that \
                 the server does not trust"
            }
            None => "the server wants a client certificate; set the options tls_cert and tls_key",
        })
    }
}

fn failed(why: impl fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("TLS handshake failed: {why}"))
}

fn certificate_fault(fault: &CertificateError) -> String {
    use CertificateError as Fault;
    // rustls passes some of its verifier's errors on as opaque values, which only their names tell apart.
    let is = |name: &str| matches!(fault, Fault::Other(other) if format!("{other:?}").contains(name));
    match fault {
        Fault::Expired | Fault::ExpiredContext { .. } => "has expired".into(),
        Fault::NotValidYet | Fault::NotValidYetContext { .. } => "is not valid yet; check the clocks".into(),
        Fault::UnknownIssuer => "has an unknown issuer; set the option tls_ca to the CA that signed it".into(),
        Fault::BadSignature => "has an unknown issuer: the trusted CA of that name did not sign it".into(),
        Fault::NotValidForNameContext { expected, presented } => {
            let names =
                if presented.is_empty() { "is missing".into() } else { format!("has {}", presented.join(", ")) };
            let names = names.replace(char::is_control, "?");
            format!("is for the wrong host: it is not valid for {} (its subjectAltName {names})", expected.to_str())
        }
        Fault::InvalidPurpose | Fault::InvalidPurposeContext { .. } => {
            "is not meant for servers: its extendedKeyUsage lacks serverAuth".into()
        }
        _ if is("CaUsedAsEndEntity") => "is that of a CA; give the server one with basicConstraints CA:FALSE".into(),
        _ if is("UnsupportedCertVersion") => "is X.509 version 1, so it has no subjectAltName for its host".into(),
        _ => format!("is not valid: {fault}"),
    }
}
