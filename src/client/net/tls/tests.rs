//! PEM files as people save them, made afresh with `openssl`.

use super::*;
use crate::proto::Code;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use std::fs;
use std::process::Command;

/// Two authorities, `ca` and `other`; `server` (for localhost) and `client` are signed by the first.
const RECIPE: &str = r#"
    p256='-newkey ec -pkeyopt ec_paramgen_curve:P-256'
    for name in ca other; do openssl req -x509 $p256 -nodes -subj /CN=$name -keyout $name.key -out $name.crt; done
    echo subjectAltName=DNS:localhost > names
    sign() {
        openssl req $2 -nodes -subj /CN=$1 -keyout $1.key |
            openssl x509 -req -CA ca.crt -CAkey ca.key -CAcreateserial -out $1.crt $3
    }
    sign server "$p256" '-extfile names'
    sign client "$p256" '-extfile names'
"#;

/// A directory of keys and certificates.
pub struct Pki(tempfile::TempDir);

impl Pki {
    /// Makes the usual files, then runs the shell commands in `more`.
    pub fn with(more: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let output = Command::new("sh").args(["-ec", &[RECIPE, more].concat()]).current_dir(&directory).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self(directory)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Loads the files with these names; an empty name stands for none.
    pub fn load(&self, ca: &str, cert: &str, key: &str) -> Result<Tls> {
        let [ca, cert, key] = [ca, cert, key].map(|name| (!name.is_empty()).then(|| self.path(name)));
        Tls::load(&TlsFiles { ca, cert, key })
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn chain(&self, cert: &str, key: &str) -> Vec<CertificateDer<'static>> {
        self.load("ca.crt", cert, key).unwrap().identity.unwrap().cert.clone()
    }

    fn certificate(&self, name: &str) -> CertificateDer<'static> {
        CertificateDer::from_pem_file(self.path(name)).unwrap()
    }
}

#[test]
fn one_file_works_however_it_was_saved() {
    let pki = Pki::with("");
    let [key, cert, ca] = ["client.key", "client.crt", "ca.crt"].map(|name| pki.read(name));
    let all = [&*key, &cert, &ca].concat();
    for text in [
        [&*cert, &ca, &key].concat(),
        [&*ca, &key, &cert].concat(),
        [key.trim(), cert.trim(), ca.trim()].concat(),
        format!("\u{feff}{}", all.replace('\n', "\r\n")),
        format!("client: |\n\t  {}", all.replace('\n', " \n\t  ")),
        format!("Bag Attributes\n{key}subject=CN = größe\n{cert}# the issuer\n{ca}the end"),
        all.replace('\n', " "),
        all.replace('\n', "\\n"),
    ] {
        fs::write(pki.path("all.pem"), &text).unwrap();
        assert_eq!(pki.chain("all.pem", ""), ["client.crt", "ca.crt"].map(|name| pki.certificate(name)), "{text}");
    }
}

#[test]
fn keys_work_in_every_encoding() {
    let pki = Pki::with(
        "sign rsa '-newkey rsa:2048'; openssl rsa -in rsa.key -traditional -out pkcs1.key
         sign edwards '-newkey ed25519'
         (openssl ecparam -name prime256v1; openssl ec -in client.key) > sec1.key",
    );
    for (cert, key, label) in [
        ("rsa.crt", "rsa.key", "BEGIN PRIVATE KEY"),
        ("rsa.crt", "pkcs1.key", "BEGIN RSA PRIVATE KEY"),
        ("client.crt", "sec1.key", "BEGIN EC PRIVATE KEY"),
        ("edwards.crt", "edwards.key", "BEGIN PRIVATE KEY"),
    ] {
        assert!(pki.read(key).contains(label), "{key}");
        assert_eq!(pki.chain(cert, key), [pki.certificate(cert)]);
    }
}

#[test]
fn a_file_that_cannot_work_is_refused_with_its_option_its_name_and_the_cause() {
    let pki = Pki::with(
        r"mkdir folder; mkfifo pipe; : > empty; echo hello > note; printf '\376\355\376\355\0\0\0\2' > store
          head -n 3 ca.crt > cut; sed '2s/^./!/' ca.crt > scrambled; sed 2d ca.crt > gutted
          iconv -t UTF-16 ca.crt > wide; cat client.key server.key > two
          openssl x509 -in ca.crt -outform der -out binary
          openssl pkcs12 -export -in client.crt -inkey client.key -passout pass:secret -out bundle
          openssl pkey -in client.key -aes128 -passout pass:secret -out locked8
          openssl ec -in client.key -aes128 -passout pass:secret -out locked1
          openssl genrsa -out weak 1024",
    );
    for (option, file, cause) in [
        ("tls_ca", "missing", "No such file"),
        ("tls_ca", "folder", "is a directory"),
        ("tls_ca", "pipe", "not a regular file"),
        ("tls_ca", "empty", "is empty"),
        ("tls_ca", "note", "not PEM"),
        ("tls_ca", "store", "JKS"),
        ("tls_ca", "cut", "cut short"),
        ("tls_ca", "scrambled", "base64"),
        ("tls_ca", "gutted", "X.509"),
        ("tls_ca", "wide", "UTF-16"),
        ("tls_ca", "binary", "is DER"),
        ("tls_ca", "ca.key", "no certificate"),
        ("tls_cert", "bundle", "PKCS#12"),
        ("tls_cert", "client.crt", "the option tls_key"),
        ("tls_key", "client.crt", "no private key"),
        ("tls_key", "locked8", "encrypted"),
        ("tls_key", "locked1", "encrypted"),
        ("tls_key", "weak", "2048 to 4096 bits"),
        ("tls_key", "two", "more than one"),
        ("tls_key", "server.key", "does not match"),
    ] {
        let loaded = match option {
            "tls_ca" => pki.load(file, "", ""),
            "tls_cert" => pki.load("ca.crt", file, ""),
            _ => pki.load("ca.crt", "client.crt", file),
        };
        let error = loaded.err().expect(file);
        let message = error.to_string();
        assert_eq!(error.code, Code::BADARGUMENTS);
        assert!(
            message.contains(&format!("{option} file {:?}", pki.path(file))) && message.contains(cause),
            "{message}"
        );
    }
}

/// A clock that is off by some days.
#[derive(Debug)]
struct Skewed(i64);

impl rustls::time_provider::TimeProvider for Skewed {
    fn current_time(&self) -> Option<rustls::pki_types::UnixTime> {
        let seconds = rustls::pki_types::UnixTime::now().as_secs().checked_add_signed(self.0 * 86_400)?;
        Some(rustls::pki_types::UnixTime::since_unix_epoch(std::time::Duration::from_secs(seconds)))
    }
}

impl Tls {
    /// The same settings, as they work that many days from now.
    pub(crate) fn after_days(mut self, days: i64) -> Self {
        Arc::make_mut(&mut self.config).time_provider = Arc::new(Skewed(days));
        self
    }
}
