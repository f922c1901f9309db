//! Options: collected from the query string and from an array, then read by their types.

use super::text::{MAX_LENGTH, is_name_char, leading_name, tidy};
use crate::client::net::tls::TlsFiles;
use crate::proto::{Credential, Error, Result, Secret};
use crate::session::sasl::Login;
use percent_encoding::percent_decode_str;
use std::{borrow::Cow, ffi::OsStr, fmt, os::unix::ffi::OsStrExt, path::PathBuf};

/// The most options that are read. There are far fewer names, but `auth` may be repeated.
const MAX_OPTIONS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Name {
    Persistent,
    ConnectTimeout,
    ReadOnly,
    Auth,
    SaslUser,
    SaslPassword,
    Tls,
    TlsCa,
    TlsCert,
    TlsKey,
    Acl,
    MaxPacket,
    MaxValue,
}

const NAMES: [(&str, Name); 13] = [
    ("persistent", Name::Persistent),
    ("connect_timeout", Name::ConnectTimeout),
    ("read_only", Name::ReadOnly),
    ("auth", Name::Auth),
    ("sasl_user", Name::SaslUser),
    ("sasl_password", Name::SaslPassword),
    ("tls", Name::Tls),
    ("tls_ca", Name::TlsCa),
    ("tls_cert", Name::TlsCert),
    ("tls_key", Name::TlsKey),
    ("acl", Name::Acl),
    ("max_packet", Name::MaxPacket),
    ("max_value", Name::MaxValue),
];

impl Name {
    fn parse(text: &str) -> Option<Self> {
        look_up(&NAMES, tidy(text).as_bytes())
    }

    fn is_secret(self) -> bool {
        matches!(self, Self::Auth | Self::SaslPassword)
    }

    fn refuse(self, why: impl fmt::Display) -> Error {
        Error::bad_argument(format!("the option {self} {why}"))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.iter().find(|(_, name)| name == self).map_or("", |(text, _)| text))
    }
}

fn look_up<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Option<T> {
    table.iter().find(|(known, _)| word.eq_ignore_ascii_case(known.as_bytes())).map(|&(_, meaning)| meaning)
}

/// The first `name=` in `text` that has the name of an option, and where it starts.
pub(super) fn find_option(text: &str) -> Option<(usize, Name)> {
    text.match_indices('=').find_map(|(end, _)| {
        let front = text[..end].trim_end();
        let start = front.trim_end_matches(is_name_char).len();
        Some((start, Name::parse(&front[start..])?))
    })
}

fn unknown(which: &str) -> Error {
    let names = NAMES.map(|(name, _)| name).join(", ");
    Error::bad_argument(format!("unknown option {which}; the options are {names}"))
}

/// Options with their values still in bytes.
#[derive(Default)]
pub(super) struct Options<'a>(Vec<(Name, Cow<'a, [u8]>)>);

impl<'a> Options<'a> {
    /// Reads what follows the `?`.
    pub fn from_query(query: &'a str) -> Result<Self> {
        let mut options = Self::default();
        for pair in query.split('&').map(str::trim).filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let Some(name) = Name::parse(key) else {
                return Err(match options.0.iter().find(|(name, _)| name.is_secret()) {
                    Some((secret, _)) => unknown(&format!(
                        "after {secret} (not quoted, since it may be a part of the password: write an & in it as %26)"
                    )),
                    None if key == pair && !key.contains(':') => unknown("without a value (write name=value)"),
                    None => unknown(&leading_name(tidy(key))),
                });
            };
            // Taking `auth=me:secret;tls=1` for one value would send the password in the clear.
            if find_option(value).is_some() {
                return Err(name.refuse("runs into another; separate options with &, or write an = in a value as %3D"));
            }
            options.add(name, percent_decode_str(tidy(value)).into())?;
        }
        Ok(options)
    }

    /// Lets those of an array take the place of those with the same names.
    pub fn overridden_by(self, array: &'a [(Vec<u8>, Vec<u8>)]) -> Result<Self> {
        if array.is_empty() {
            return Ok(self);
        }
        let mut options = Self::default();
        for (key, value) in array {
            if key.len().max(value.len()) > MAX_LENGTH {
                let key = leading_name(&String::from_utf8_lossy(&key[..key.len().min(MAX_LENGTH)]));
                return Err(Error::bad_argument(format!("the option {key} is longer than {MAX_LENGTH} bytes")));
            }
            let key = String::from_utf8_lossy(key);
            let name = Name::parse(&key).ok_or_else(|| unknown(&leading_name(tidy(&key))))?;
            // A password may well have spaces or quotes, but its line end comes from the file that it was read from.
            let value = str::from_utf8(value).map_or(&value[..], |text| {
                if name.is_secret() { text.trim_end_matches(['\r', '\n']) } else { tidy(text) }.as_bytes()
            });
            options.add(name, value.into())?;
        }
        let mut kept = self.0;
        kept.retain(|&(name, _)| options.get(name).is_none());
        options.0.append(&mut kept);
        Ok(options)
    }

    fn add(&mut self, name: Name, value: Cow<'a, [u8]>) -> Result<()> {
        if self.0.len() == MAX_OPTIONS {
            return Err(Error::bad_argument(format!("there are more than {MAX_OPTIONS} options")));
        }
        if value.is_empty() {
            return Err(name.refuse("has no value"));
        }
        if name != Name::Auth && self.get(name).is_some_and(|earlier| *earlier != *value) {
            return Err(name.refuse("is given twice, with different values"));
        }
        self.0.push((name, value));
        Ok(())
    }

    fn all(&self, wanted: Name) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter(move |(name, _)| *name == wanted).map(|(_, value)| &**value)
    }

    fn get(&self, name: Name) -> Option<&[u8]> {
        self.all(name).next()
    }

    fn choice(&self, name: Name, words: &[(&str, bool)]) -> Result<Option<bool>> {
        let refuse = || {
            let words: Vec<_> = words.iter().map(|&(word, _)| word).collect();
            name.refuse(format_args!("must be one of {}", words.join(", ")))
        };
        self.get(name).map(|value| look_up(words, value).ok_or_else(refuse)).transpose()
    }

    pub fn switch(&self, name: Name) -> Result<Option<bool>> {
        const WORDS: [(&str, bool); 8] = [
            ("1", true),
            ("0", false),
            ("on", true),
            ("off", false),
            ("yes", true),
            ("no", false),
            ("true", true),
            ("false", false),
        ];
        self.choice(name, &WORDS)
    }

    pub fn creator_acl(&self) -> Result<bool> {
        Ok(self.choice(Name::Acl, &[("open", false), ("creator", true)])?.unwrap_or(false))
    }

    /// A positive number that fits the protocol's integers.
    pub fn amount(&self, name: Name, unit: &str) -> Result<Option<u32>> {
        let parse = |value| str::from_utf8(value).ok()?.parse::<i32>().ok().filter(|&number| number > 0);
        let refuse = || name.refuse(format_args!("must be a whole number of {unit}, from 1 to {}", i32::MAX));
        self.get(name).map(|value| parse(value).map(i32::unsigned_abs).ok_or_else(refuse)).transpose()
    }

    pub fn credentials(&self) -> Result<Vec<Credential>> {
        let digest = |proof: &[u8]| match proof.iter().position(|&byte| byte == b':') {
            Some(1..) => Ok(Credential { scheme: "digest".into(), proof: Secret(proof.to_vec()) }),
            _ => Err(Name::Auth.refuse("must have the form user:password")),
        };
        let mut credentials = self.all(Name::Auth).map(digest).collect::<Result<Vec<_>>>()?;
        credentials.sort();
        credentials.dedup();
        Ok(credentials)
    }

    pub fn login(&self) -> Result<Option<Login>> {
        let text = |name: Name, value| str::from_utf8(value).map_err(|_| name.refuse("is not UTF-8"));
        match (self.get(Name::SaslUser), self.get(Name::SaslPassword)) {
            (None, None) => Ok(None),
            (Some(_), None) => Err(Name::SaslUser.refuse("needs sasl_password too")),
            (None, Some(_)) => Err(Name::SaslPassword.refuse("needs sasl_user too")),
            (Some(user), Some(password)) => {
                let (user, password) = (text(Name::SaslUser, user)?, text(Name::SaslPassword, password)?);
                if user.contains(char::is_control) {
                    return Err(Name::SaslUser.refuse("contains a control character"));
                }
                Ok(Some(Login { user: user.into(), password: Secret(password.into()) }))
            }
        }
    }

    pub fn tls_files(&self) -> Result<Option<TlsFiles>> {
        let given = [Name::TlsCa, Name::TlsCert, Name::TlsKey].into_iter().find(|&name| self.get(name).is_some());
        match (self.switch(Name::Tls)?, given) {
            (Some(false), Some(name)) => Err(name.refuse("turns TLS on, but the option tls turns it off")),
            (Some(false) | None, None) => Ok(None),
            _ if self.get(Name::TlsKey).is_some() && self.get(Name::TlsCert).is_none() => {
                Err(Name::TlsKey.refuse("needs tls_cert too"))
            }
            _ => {
                let file = |name| self.get(name).map(|value| file_name(name, value)).transpose();
                Ok(Some(TlsFiles { ca: file(Name::TlsCa)?, cert: file(Name::TlsCert)?, key: file(Name::TlsKey)? }))
            }
        }
    }
}

/// Made absolute, because a session outlives the request, and with it the working directory.
fn file_name(name: Name, value: &[u8]) -> Result<PathBuf> {
    if value.iter().any(u8::is_ascii_control) || value.windows(10).any(|part| part == b"-----BEGIN") {
        return Err(name.refuse("must be the name of a PEM file, not its content, and have no control characters"));
    }
    std::path::absolute(OsStr::from_bytes(value))
        .map_err(|error| name.refuse(format_args!("is relative, and there is no working directory: {error}")))
}
