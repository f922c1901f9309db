//! TLS settings: files in, a verifying client out.

mod handshake;
mod pem;
#[cfg(test)]
pub(in crate::client) mod tests;

pub use handshake::{HUNG_UP, Handshake};

use crate::proto::{Error, Result};
use pem::PemFile;
use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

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
    pub(in crate::client) fn start(&self, host: &str) -> io::Result<(ClientConnection, Arc<Handshake>)> {
        let without_zone = host.split('%').next().unwrap_or(host);
        let name = ServerName::try_from(without_zone.to_owned())
            .map_err(|_| io::Error::other(format!("TLS: no certificate can be valid for the host name {host:?}")))?;
        let handshake = Arc::new(Handshake::new(self.identity.clone()));
        let mut config = ClientConfig::clone(&self.config);
        config.client_auth_cert_resolver = handshake.clone();
        Ok((ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)?, handshake))
    }
}

#[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and is far quicker to build")]
pub(in crate::client) fn provider() -> Arc<CryptoProvider> {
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
