//! Reading PEM files as people really have them, and saying what is wrong with one that is of no use.

use crate::proto::{Error, Result};
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use std::path::Path;
use std::{fmt, fs, io};

/// Many times the size of a system's whole bundle of roots.
const MAX_FILE_SIZE: u64 = 8 << 20;
const BEGIN: &str = "-----BEGIN ";

/// A PEM file, with the option that named it.
pub(in crate::client::net::tls) struct PemFile<'a> {
    option: &'static str,
    path: &'a Path,
    text: String,
}

impl<'a> PemFile<'a> {
    pub fn read(option: &'static str, path: &'a Path) -> Result<Self> {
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

    pub fn refuse(&self, why: impl fmt::Display) -> Error {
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

    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        let certificates = self.all()?;
        if certificates.is_empty() {
            return Err(self.refuse("holds no certificate (no BEGIN CERTIFICATE line)"));
        }
        Ok(certificates)
    }

    pub fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        match roots.add_parsable_certificates(self.certificates()?) {
            (0, _) => Err(self.refuse("is damaged: no certificate in it is valid X.509")),
            _ => Ok(roots),
        }
    }

    pub fn private_key(&self) -> Result<PrivateKeyDer<'static>> {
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
