//! ZooKeeper's values as PHP writes them, and the reverse.

use super::stubs::ZooKeeper::{CONTAINER, EPHEMERAL, PRESENCE, SEQUENCE};
use crate::php::engine::{Array, Binary, PhpResult, ToPhp, Zval, list, protect, values};
use crate::proto::{Acl, Code, CreateMode, Error, Names, OPEN_ACL, Result, Stat};
use crate::session::{Role, Statistics};
use serde_json::Value;
use std::borrow::Cow;
use std::time::Duration;

impl ToPhp for Stat {
    fn to_php(&self) -> Zval {
        let fields = [
            ("czxid", self.czxid.0),
            ("mzxid", self.mzxid.0),
            ("ctime", self.ctime),
            ("mtime", self.mtime),
            ("version", self.version.into()),
            ("cversion", self.cversion.into()),
            ("aversion", self.aversion.into()),
            ("ephemeralOwner", self.ephemeral_owner.0),
            ("dataLength", self.data_length.into()),
            ("numChildren", self.num_children.into()),
            ("pzxid", self.pzxid.0),
        ];
        fields.iter().fold(Array::new(fields.len()), |array, (name, value)| array.with(name, value)).done()
    }
}

impl ToPhp for Acl {
    fn to_php(&self) -> Zval {
        Array::new(3).with("perms", self.perms).with("scheme", &*self.scheme).with("id", &*self.id).done()
    }
}

impl ToPhp for Names {
    fn to_php(&self) -> Zval {
        list(self.bytes().map(Binary))
    }
}

impl ToPhp for Statistics {
    fn to_php(&self) -> Zval {
        Array::new(11)
            .with("servers", &self.servers)
            .with("server", &self.server)
            .with("state", self.state as i32)
            .with("session_id", self.session.0)
            .with("timeout", self.timeout.as_millis() as u64)
            .with("objects", self.objects)
            .with("requests", self.requests)
            .with("reconnects", self.reconnects)
            .with("expiries", self.expiries)
            .with("watches", self.watches)
            .with("ephemerals", self.ephemerals)
            .done()
    }
}

impl ToPhp for Value {
    fn to_php(&self) -> Zval {
        match self {
            Self::Null => ().to_php(),
            Self::Bool(value) => value.to_php(),
            Self::Number(number) => number.as_i64().map_or_else(|| number.as_f64().to_php(), |int| int.to_php()),
            Self::String(text) => text.to_php(),
            Self::Array(values) => values.to_php(),
            Self::Object(fields) => {
                fields.iter().fold(Array::new(fields.len()), |array, (name, value)| array.with(name, value)).done()
            }
        }
    }
}

/// A value, or PHP's `false` for none.
pub struct OrFalse<T>(pub Option<T>);

impl<T: ToPhp> ToPhp for OrFalse<T> {
    fn to_php(&self) -> Zval {
        self.0.as_ref().map_or_else(|| false.to_php(), T::to_php)
    }
}

/// A group's members, as id ⇒ data.
pub fn members(all: &[(String, Vec<u8>)]) -> Zval {
    all.iter().fold(Array::new(all.len()), |array, (id, data)| array.with(id, Binary(data))).done()
}

/// A list of strings.
pub fn binaries(all: Vec<Vec<u8>>) -> Vec<Binary<Vec<u8>>> {
    all.into_iter().map(Binary).collect()
}

/// A string or a number, as bytes.
pub fn scalar_text(value: &Zval) -> Option<Vec<u8>> {
    match value.zend_str() {
        Some(text) => Some(text.as_bytes().to_vec()),
        None if value.is_bool() => Some(if value.is_true() { b"1" } else { b"0" }.to_vec()),
        None => value.is_scalar().then(|| value.coerce_to_string())?.map(String::into_bytes),
    }
}

/// An ACL argument; open if there is none.
pub fn acl(list: Option<&Zval>) -> PhpResult<Cow<'static, [Acl]>> {
    let Some(list) = list else { return Ok(OPEN_ACL.into()) };
    let entry = |(index, entry): (usize, &Zval)| {
        let refuse = |why: String| Error::new(Code::INVALIDACL).because(format!("entry {index} {why}"));
        let fields = entry
            .array()
            .ok_or_else(|| refuse("is not an array; an ACL is a list of ['perms' =>, 'scheme' =>, 'id' =>]".into()))?;
        let text = |name: &str| {
            let value = fields.get(name).ok_or_else(|| refuse(format!("has no '{name}'")))?.dereference();
            let text = if value.is_null() { Some(Vec::new()) } else { scalar_text(value) };
            text.and_then(|text| String::from_utf8(text).ok())
                .ok_or_else(|| refuse(format!("has a '{name}' that is not text")))
        };
        let perms = text("perms")?.trim().parse().map_err(|_| refuse("has 'perms' that are not a number".into()))?;
        Ok(Acl { perms, scheme: text("scheme")?.into(), id: text("id")?.into() })
    };
    let entries: Result<Vec<_>> = protect(|| values(list).enumerate().map(entry).collect())?;
    Ok(entries.and_then(|entries| Acl::validate(&entries).map(|()| entries))?.into())
}

/// A `$version` argument.
pub fn version(version: i64) -> Result<i32> {
    i32::try_from(version).map_err(|_| Error::bad_argument(format!("the version {version} does not fit in 32 bits")))
}

/// A timeout in seconds. A negative one has run out, as when a deadline has passed; `INF` is none.
pub fn duration(seconds: Option<f64>) -> Result<Option<Duration>> {
    match seconds {
        Some(seconds) if seconds.is_nan() => Err(Error::bad_argument("the timeout is not a number")),
        _ => Ok(seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok())),
    }
}

/// What `create`'s flags ask for.
pub fn create_mode(flags: i64, ttl: Option<i64>) -> Result<(CreateMode, Role)> {
    let has = |flag: i32| flags & i64::from(flag) != 0;
    let sequential = has(SEQUENCE);
    let refuse = |why: &str| Err(Error::bad_argument(format!("the flags {flags} {why}")));
    match ttl {
        _ if !(0..16).contains(&flags) => refuse("are not made of EPHEMERAL, SEQUENCE, CONTAINER and PRESENCE"),
        Some(_) if flags & !i64::from(SEQUENCE) != 0 => refuse("do not go with a TTL; only SEQUENCE does"),
        Some(millis @ 1..=CreateMode::MAX_TTL_MILLIS) => Ok((CreateMode::Ttl { sequential, millis }, Role::Plain)),
        Some(millis) => Err(Error::bad_argument(format!(
            "the TTL is {millis} ms, and must be from 1 to {}",
            CreateMode::MAX_TTL_MILLIS
        ))),
        None if flags == i64::from(CONTAINER) => Ok((CreateMode::Container, Role::Plain)),
        None if has(CONTAINER) => refuse("combine CONTAINER with another flag"),
        None if has(PRESENCE) => Ok((CreateMode::Ephemeral { sequential }, Role::Presence)),
        None if has(EPHEMERAL) => {
            Ok((CreateMode::Ephemeral { sequential }, if sequential { Role::Claim } else { Role::Plain }))
        }
        None => Ok((CreateMode::Persistent { sequential }, Role::Plain)),
    }
}
