//! The client's side of SASL DIGEST-MD5 (RFC 2831), for authentication only, as ZooKeeper uses it.

use crate::proto::Secret;
use md5::{Digest, Md5};

/// The service and host that every ZooKeeper server expects, whatever its real name.
const DIGEST_URI: &[u8] = b"zookeeper/zk-sasl-md5";
/// Each challenge is answered once.
const NONCE_COUNT: &[u8] = b"00000001";
const QUALITY: &[u8] = b"auth";

/// A user from the server's JAAS file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Login {
    /// The name.
    pub user: String,
    /// The password, in UTF-8.
    pub password: Secret,
}

/// What a server that knows the password will answer.
#[derive(Debug)]
pub struct ServerProof(Secret);

impl Login {
    /// The answer to the server's challenge. `cnonce` must be random, and new each time.
    pub fn respond(&self, challenge: &[u8], cnonce: &str) -> Result<(Vec<u8>, ServerProof), String> {
        self.respond_for(DIGEST_URI, challenge, cnonce.as_bytes())
    }

    fn respond_for(&self, uri: &[u8], challenge: &[u8], cnonce: &[u8]) -> Result<(Vec<u8>, ServerProof), String> {
        if challenge.is_empty() {
            return Err("the server sent no SASL challenge; it may have no DIGEST-MD5 users in its JAAS file".into());
        }
        let challenge = Directives::parse(challenge).ok_or("the server's SASL challenge is not DIGEST-MD5")?;
        let nonce = challenge.only("nonce").ok_or("the server's SASL challenge needs exactly one nonce")?;
        if !challenge.offers("algorithm", b"md5-sess") {
            return Err("the server's SASL challenge does not offer the algorithm md5-sess".into());
        }
        if challenge.all("qop").next().is_some() && !challenge.offers("qop", QUALITY) {
            return Err("the server demands a SASL security layer, which is not supported; use TLS".into());
        }
        let is_utf8 = challenge.offers("charset", b"utf-8");
        let (user, password) = (latin1(self.user.as_bytes()), latin1(&self.password.0));
        if !is_utf8 && (user.is_none() || password.is_none()) {
            return Err("the server takes only ISO 8859-1 in SASL user names and passwords".into());
        }

        // Each of the three is hashed in ISO 8859-1 if it can be, even where UTF-8 goes over the wire.
        let (user, password) = (user.as_deref().unwrap_or(self.user.as_bytes()), password.as_ref());
        let realm = challenge.all("realm").next();
        let hashed_realm = realm.filter(|_| is_utf8).and_then(latin1);
        let hashed_realm = hashed_realm.as_deref().or(realm).unwrap_or_default();
        let secret = hash(&[user, hashed_realm, password.unwrap_or(&self.password.0)]);
        let session_key = hex::encode(hash(&[&secret, nonce, cnonce]));
        let digest = |method: &[u8]| {
            let request = hex::encode(hash(&[method, uri]));
            hex::encode(hash(&[session_key.as_bytes(), nonce, NONCE_COUNT, cnonce, QUALITY, request.as_bytes()]))
        };

        let directives = [
            ("charset", is_utf8.then(|| b"utf-8".to_vec())),
            ("username", Some(quote(if is_utf8 { self.user.as_bytes() } else { user }))),
            ("realm", realm.map(quote)),
            ("nonce", Some(quote(nonce))),
            ("nc", Some(NONCE_COUNT.to_vec())),
            ("cnonce", Some(quote(cnonce))),
            ("digest-uri", Some(quote(uri))),
            ("response", Some(digest(b"AUTHENTICATE").into_bytes())),
            ("qop", Some(QUALITY.to_vec())),
        ];
        let written = directives.into_iter().filter_map(|(name, value)| Some([name.as_bytes(), &value?].join(&b'=')));
        Ok((written.collect::<Vec<_>>().join(&b','), ServerProof(Secret(digest(b"").into_bytes()))))
    }
}

impl ServerProof {
    /// Checks the server's last token.
    pub fn verify(&self, token: &[u8]) -> Result<(), String> {
        // A server with `allowSaslFailedClients` answers a wrong password with success and no token.
        if token.is_empty() {
            return Err("the server did not accept the SASL user name and password".into());
        }
        match Directives::parse(token).as_ref().and_then(|directives| directives.only("rspauth")) {
            Some(proof) if proof.eq_ignore_ascii_case(&self.0.0) => Ok(()),
            _ => Err("the server failed to prove that it knows the SASL password".into()),
        }
    }
}

/// The MD5 of `parts` with colons between them.
fn hash(parts: &[&[u8]]) -> [u8; 16] {
    Md5::digest(parts.join(&b':')).into()
}

/// UTF-8 text in ISO 8859-1, if that has all its characters.
fn latin1(text: &[u8]) -> Option<Vec<u8>> {
    str::from_utf8(text).ok()?.chars().map(|c| u8::try_from(c).ok()).collect()
}

fn quote(value: &[u8]) -> Vec<u8> {
    let escaped =
        value.iter().flat_map(|&byte| matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}

/// A list of `name=value` and `name="value"`, with commas between.
struct Directives<'a>(Vec<(&'a [u8], Vec<u8>)>);

impl<'a> Directives<'a> {
    /// The RFC's limit for a challenge.
    const MAX_LENGTH: usize = 2048;

    fn parse(mut rest: &'a [u8]) -> Option<Self> {
        if rest.len() > Self::MAX_LENGTH {
            return None;
        }
        let mut directives = Vec::new();
        loop {
            let Some(start) = rest.iter().position(|&byte| byte != b',' && !byte.is_ascii_whitespace()) else {
                return Some(Self(directives));
            };
            let equals = rest.iter().position(|&byte| byte == b'=')?;
            let name = rest[start..equals].trim_ascii();
            rest = rest[equals + 1..].trim_ascii_start();
            directives.push((name, Self::take_value(&mut rest)?));
        }
    }

    fn take_value(rest: &mut &[u8]) -> Option<Vec<u8>> {
        if rest.first() != Some(&b'"') {
            let end = rest.iter().position(|&byte| byte == b',').unwrap_or(rest.len());
            return Some(rest.split_off(..end)?.trim_ascii().to_vec());
        }
        rest.split_off_first();
        let mut value = Vec::new();
        loop {
            match *rest.split_off_first()? {
                b'"' => return Some(value),
                b'\\' => value.push(*rest.split_off_first()?),
                byte => value.push(byte),
            }
        }
    }

    fn all(&self, wanted: &'static str) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(wanted.as_bytes())).map(|(_, value)| &value[..])
    }

    fn only(&self, name: &'static str) -> Option<&[u8]> {
        let mut values = self.all(name);
        values.next().filter(|_| values.next().is_none())
    }

    /// Whether `word` is in the list that a directive holds.
    fn offers(&self, name: &'static str, word: &[u8]) -> bool {
        let mut words = self.all(name).flat_map(|value| value.split(|&byte| byte == b','));
        words.any(|offered| offered.trim_ascii().eq_ignore_ascii_case(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(user: &str, password: &str) -> Login {
        Login { user: user.into(), password: Secret(password.into()) }
    }

    fn challenge(nonce: &str) -> Vec<u8> {
        format!(r#"realm="zk-sasl-md5",nonce="{nonce}",charset=utf-8,algorithm=md5-sess"#).into_bytes()
    }

    #[test]
    fn reproduces_the_exchange_in_the_rfc() {
        let challenge =
            br#"realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess,charset=utf-8"#;
        let (response, proof) =
            login("chris", "secret").respond_for(b"imap/elwood.innosoft.com", challenge, b"OA6MHXh6VqTrRk").unwrap();
        let response = Directives::parse(&response).unwrap();
        assert_eq!(response.only("response").unwrap(), b"d388dad90d4bbd760a152321f2143af7");
        assert_eq!(proof.verify(b"rspauth=ea40f60335c427b5527b84dbabcdfffd"), Ok(()));
    }

    /// The nonces and proofs were recorded from a 3.8.0 server that had accepted our response.
    #[test]
    fn agrees_with_a_server_on_quotes_and_on_letters_beyond_ascii() {
        for (user, password, nonce, rspauth) in [
            ("app", "secret", "Es9p9Fk55hziWUxaSEFax5OPid/VaXb1EmDlVhsq", "dfdc3716cd370a131409c1c65669416b"),
            ("jörg", "pässword", "u+ZhWAoYmcGZm30zBQi+HtJinEOc47P9GkWrCYpp", "aa0d89ac26222a936c110531f396f21d"),
            ("иван", "пароль€", "Yjf1J96Nwv+fGZc9MgV0Bo4OZShSr+9HVzbU75Fo", "fe5fba91460fff76f4426ceef83f7248"),
            ("mixé", "€uro", "/xHdCqPyXHCZDsWwVKqzTlZoIOUtYFs8fvlKV0cj", "5de02b0b2d5db621bc8be248e3602544"),
            (r#"a "q" \b,c"#, "p\"w:d", "6JrO34VOwDw9q2JjctandB3CqkZHMPDAnv+p7hYY", "bece6191ef1a1357e27ef9025aebf956"),
        ] {
            let (response, proof) = login(user, password).respond(&challenge(nonce), "abc").unwrap();
            assert_eq!(Directives::parse(&response).unwrap().only("username").unwrap(), user.as_bytes());
            assert_eq!(proof.verify(format!("rspauth={rspauth}").as_bytes()), Ok(()), "{user}");
        }
    }

    #[test]
    fn a_server_that_does_not_know_the_password_is_found_out() {
        let (_, proof) = login("app", "secret").respond(&challenge("n"), "abc").unwrap();
        assert!(proof.verify(b"").unwrap_err().contains("did not accept"));
        for token in [&b"rspauth="[..], b"rspauth=dfdc3716cd370a131409c1c65669416b", b"ok"] {
            assert!(proof.verify(token).unwrap_err().contains("failed to prove"));
        }
    }

    #[test]
    fn a_challenge_that_cannot_be_answered_is_refused_with_its_cause() {
        for (challenge, cause) in [
            ("", "no SASL challenge"),
            ("hello", "not DIGEST-MD5"),
            (r#"nonce="open\"#, "not DIGEST-MD5"),
            (&"a=b,".repeat(600), "not DIGEST-MD5"),
            ("algorithm=md5-sess", "one nonce"),
            ("nonce=a,nonce=b,algorithm=md5-sess", "one nonce"),
            ("nonce=a,algorithm=sha", "md5-sess"),
            (r#"nonce=a,algorithm=md5-sess,qop="auth-int,auth-conf""#, "security layer"),
            (r#" Nonce = a ,, algorithm=MD5-sess, qop="auth-int, auth""#, "ISO 8859-1"),
        ] {
            let refusal = login("app", "€uro").respond(challenge.as_bytes(), "abc").unwrap_err();
            assert!(refusal.contains(cause), "{challenge}: {refusal}");
        }
    }
}
