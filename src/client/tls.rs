//! TLS settings: PEM files in, a verifying client out, and the words for a handshake that failed.

#[cfg(test)]
pub(super) mod tests;

use crate::proto::{Error, Result};
use rustls::client::{ResolvesClientCert, Resumption};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject};
use rustls::sign::CertifiedKey;
use rustls::{AlertDescription, CertificateError, ClientConfig, ClientConnection, RootCertStore, SignatureScheme};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, fs, io};

/// Many times the size of a system's whole bundle of roots.
const MAX_FILE_SIZE: u64 = 8 << 20;
const BEGIN: &str = "-----BEGIN ";

/// The files that the `tls_*` options name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TlsFiles {
    /// The certificates to trust; the system's if none.
    pub ca: Option<PathBuf>,
    /// The client's certificate and its chain.
    pub cert: Option<PathBuf>,
    /// The client's key; it is in `cert` if none.
    pub key: Option<PathBuf>,
}

/// What was read from [`TlsFiles`]. Cheap to clone.
#[derive(Clone)]
pub struct Tls {
    config: Arc<ClientConfig>,
    identity: Option<Arc<CertifiedKey>>,
}

impl Tls {
    /// Reads and checks the files.
    pub fn load(files: &TlsFiles) -> Result<Tls> {
        let provider = provider();
        let roots = files.ca.as_deref().map_or_else(system_roots, |path| PemFile::read("tls_ca", path)?.roots())?;
        let identity = files.cert.as_deref().map(|cert| identity(cert, files.key.as_deref(), &provider)).transpose()?;
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::bad_argument(format!("TLS is not available: {error}")))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        // Connections last long, and the cache has a lock that another thread could hold during a fork.
        config.resumption = Resumption::disabled();
        Ok(Tls { config: Arc::new(config), identity })
    }

    /// Starts a handshake with `host`.
    pub(super) fn start(&self, host: &str) -> io::Result<(ClientConnection, Arc<Handshake>)> {
        let without_zone = host.split('%').next().unwrap_or(host);
        let name = ServerName::try_from(without_zone.to_owned())
            .map_err(|_| io::Error::other(format!("TLS: no certificate can be valid for the host name {host:?}")))?;
        let handshake = Arc::new(Handshake { identity: self.identity.clone(), was_asked: AtomicBool::new(false) });
        let mut config = ClientConfig::clone(&self.config);
        config.client_auth_cert_resolver = handshake.clone();
        Ok((ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)?, handshake))
    }
}

#[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and is far quicker to build")]
pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn system_roots() -> Result<RootCertStore> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let why = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
        return Err(Error::bad_argument(format!("this system has no root certificates{why}; set the option tls_ca")));
    }
    Ok(roots)
}

fn identity(cert: &Path, key: Option<&Path>, provider: &CryptoProvider) -> Result<Arc<CertifiedKey>> {
    let cert_file = PemFile::read("tls_cert", cert)?;
    let own_key_file = key.map(|path| PemFile::read("tls_key", path)).transpose()?;
    let key_file = own_key_file.as_ref().unwrap_or(&cert_file);
    let mut chain = cert_file.certificates()?;
    let key = provider.key_provider.load_private_key(key_file.private_key()?).map_err(|_| {
        key_file.refuse("holds a key that is damaged, or is not RSA (2048 to 4096 bits), P-256, P-384 or Ed25519")
    })?;
    // Looking for the public key's bytes finds our certificate anywhere in the chain. Unlike rustls's check, it
    // also takes the version 1 certificates that `openssl x509 -req` makes and that servers accept.
    let own = key.public_key().and_then(|public| {
        chain.iter().position(|certificate| certificate.windows(public.len()).any(|part| part == &*public))
    });
    let own = own.ok_or_else(|| {
        key_file.refuse(format_args!("holds a key that does not match the certificate in tls_cert ({cert:?})"))
    })?;
    chain[..=own].rotate_right(1);
    Ok(Arc::new(CertifiedKey::new(chain, key)))
}

/// A PEM file, with the option that named it.
struct PemFile<'a> {
    option: &'static str,
    path: &'a Path,
    text: String,
}

impl<'a> PemFile<'a> {
    fn read(option: &'static str, path: &'a Path) -> Result<Self> {
        let mut file = Self { option, path, text: String::new() };
        let unreadable = |error: io::Error| file.refuse(format_args!("cannot be read: {error}"));
        // Opening a pipe would block, and a device may never end.
        match fs::metadata(path).map_err(unreadable)? {
            metadata if metadata.is_dir() => return Err(file.refuse("is a directory")),
            metadata if !metadata.is_file() => return Err(file.refuse("is not a regular file")),
            metadata if metadata.len() > MAX_FILE_SIZE => return Err(file.refuse("is too large for a PEM file")),
            _ => {}
        }
        let bytes = fs::read(path).map_err(unreadable)?;
        let text = String::from_utf8_lossy(&bytes);
        if !text.contains(BEGIN) {
            return Err(file.refuse(why_not_pem(&bytes)));
        }
        // The parser wants each marker alone on its line, which indenting, joining and pasting all undo.
        for block in text.replace("\\r", "").replace("\\n", "\n").split(BEGIN).skip(1) {
            let parts =
                block.split_once("-----").and_then(|(label, rest)| Some((label, rest.split_once("-----END ")?)));
            let (label, (body, _)) = parts.ok_or_else(|| file.refuse("is cut short: a BEGIN line has no END line"))?;
            file.text += &format!("{BEGIN}{label}-----\n{body}\n-----END {label}-----\n");
        }
        Ok(file)
    }

    fn refuse(&self, why: impl fmt::Display) -> Error {
        Error::bad_argument(format!("the {} file {:?} {why}", self.option, self.path))
    }

    fn all<T: PemObject>(&self) -> Result<Vec<T>> {
        // The parser's own message could quote a piece of the key.
        T::pem_slice_iter(self.text.as_bytes()).collect::<std::result::Result<_, _>>().map_err(|_| {
            self.encrypted().unwrap_or_else(|| self.refuse("is damaged: a block in it is not valid base64"))
        })
    }

    fn encrypted(&self) -> Option<Error> {
        let marked = ["BEGIN ENCRYPTED PRIVATE KEY", "4,ENCRYPTED"].iter().any(|mark| self.text.contains(mark));
        marked.then(|| self.refuse("holds an encrypted key; decrypt it with `openssl pkey`"))
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        let certificates = self.all()?;
        if certificates.is_empty() {
            return Err(self.refuse("holds no certificate (no BEGIN CERTIFICATE line)"));
        }
        Ok(certificates)
    }

    fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        match roots.add_parsable_certificates(self.certificates()?) {
            (0, _) => Err(self.refuse("is damaged: no certificate in it is valid X.509")),
            _ => Ok(roots),
        }
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>> {
        let mut keys = self.all()?;
        if keys.len() > 1 {
            return Err(self.refuse("holds more than one private key"));
        }
        let advice = if self.option == "tls_cert" { "; add it, or name its file with the option tls_key" } else { "" };
        keys.pop().ok_or_else(|| {
            let missing = format!("holds no private key in PKCS#8, PKCS#1 or SEC1 form{advice}");
            self.encrypted().unwrap_or_else(|| self.refuse(missing))
        })
    }
}

fn why_not_pem(bytes: &[u8]) -> &'static str {
    match bytes {
        _ if bytes.trim_ascii().is_empty() => "is empty",
        [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => {
            "is a Java key store (JKS), not PEM; convert it with `keytool -importkeystore` and `openssl pkcs12`"
        }
        [0x30, 0x82, _, _, 0x02, 0x01, 0x03, ..] | [0x30, 0x80, 0x02, 0x01, 0x03, ..] => {
            "is PKCS#12, not PEM; convert it with `openssl pkcs12 -nodes`"
        }
        [0x30, _, 0x02, 0x01, ..] | [0x30, 0x81..=0x83, ..] => {
            "is DER, not PEM; convert it with `openssl x509 -inform der` or `openssl pkey -inform der`"
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, b'-', ..] | [b'-', 0, ..] => "is UTF-16; save it as ASCII or UTF-8",
        _ => "is not PEM: it has no -----BEGIN line",
    }
}

/// One connection's handshake. It notes whether the server asked for a certificate, because a server that
/// dislikes the answer often gives no reason.
#[derive(Debug)]
pub(super) struct Handshake {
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
    /// The error for a server that closed the connection half way.
    pub fn hung_up(&self) -> io::Error {
        failed(self.client_certificate_fault().unwrap_or(
            "the server hung up; the port may not speak TLS (see its secureClientPort), or maxClientCnxns is reached",
        ))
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
