//! Error codes, and the one error type that every layer returns.

use std::fmt;

/// A result whose failure is an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// A ZooKeeper result code. Servers may send codes that have no name here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Code(pub i32);

macro_rules! codes {
    ($($name:ident = $value:literal, $text:literal;)*) => {
        impl Code {
            $(#[doc = $text] pub const $name: Self = Self($value);)*

            /// Every code that has a name, under the name that the C client gives it.
            pub const NAMED: &[(&str, Self)] = &[$((stringify!($name), Self::$name)),*];

            /// The words with which a message about this code starts.
            pub fn text(self) -> &'static str {
                match self.0 {
                    $($value => $text,)*
                    _ => "unknown error",
                }
            }
        }
    };
}

// Programs match on these texts, so those that PECL has are spelled as PECL spells them.
codes! {
    OK = 0, "ok";
    SYSTEMERROR = -1, "system error";
    RUNTIMEINCONSISTENCY = -2, "run time inconsistency";
    DATAINCONSISTENCY = -3, "data inconsistency";
    CONNECTIONLOSS = -4, "connection loss";
    MARSHALLINGERROR = -5, "marshalling error";
    UNIMPLEMENTED = -6, "unimplemented";
    OPERATIONTIMEOUT = -7, "operation timeout";
    BADARGUMENTS = -8, "bad arguments";
    INVALIDSTATE = -9, "invalid zhandle state";
    NEWCONFIGNOQUORUM = -13, "no quorum of new config is connected and up-to-date with the leader of last committed config - try invoking reconfiguration after new servers are connected and synced";
    RECONFIGINPROGRESS = -14, "Another reconfiguration is in progress -- concurrent reconfigs not supported (yet)";
    APIERROR = -100, "api error";
    NONODE = -101, "no node";
    NOAUTH = -102, "not authenticated";
    BADVERSION = -103, "bad version";
    NOCHILDRENFOREPHEMERALS = -108, "no children for ephemerals";
    NODEEXISTS = -110, "node exists";
    NOTEMPTY = -111, "not empty";
    SESSIONEXPIRED = -112, "session expired";
    INVALIDCALLBACK = -113, "invalid callback";
    INVALIDACL = -114, "invalid acl";
    AUTHFAILED = -115, "authentication failed";
    CLOSING = -116, "zookeeper is closing";
    NOTHING = -117, "(not error) no server responses to process";
    SESSIONMOVED = -118, "session moved to another server, so operation is ignored";
    NOTREADONLY = -119, "state-changing request is passed to read-only server";
    EPHEMERALONLOCALSESSION = -120, "attempt to create ephemeral node on a local session";
    RECONFIGDISABLED = -123, "attempts to perform a reconfiguration operation when reconfiguration feature is disable";
    AUTHREQUIRED = -124, "session closed by server because client is required to do SASL authentication";
    QUOTAEXCEEDED = -125, "quota exceeded";
    THROTTLEDOP = -127, "Operation was throttled due to high load";
}

impl Code {
    /// The object has no connection: it was closed, or never connected. PECL's number.
    pub const NOT_OPEN: Self = Self(5998);
    /// A signal ended a wait. `EINTR`, since the C client passes on errno values as they are.
    pub const INTERRUPTED: Self = Self(4);
    /// A reply was over [`MAX_REPLY`](super::MAX_REPLY). An [`Error`] has `MARSHALLINGERROR` in its place.
    pub const REPLY_TOO_LARGE: Self = Self(5);
}

/// What a code alone does not tell about a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Situation {
    /// The code says it all.
    #[default]
    Plain,
    /// A write was sent and its reply never came.
    OutcomeUnknown,
    /// A lock did not become free in time.
    LockTimeout,
    /// A lock is not held any more.
    LockLost,
}

/// A failed call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The ZooKeeper code.
    pub code: Code,
    /// What the code does not tell.
    pub situation: Situation,
    /// The path concerned, as the program knows it (without the chroot).
    pub path: Option<String>,
    /// The cause, and what to do about it.
    pub cause: Option<String>,
}

impl Error {
    /// An error with nothing but a code.
    pub fn new(code: Code) -> Self {
        if code == Code::REPLY_TOO_LARGE {
            return Self::new(Code::MARSHALLINGERROR).because(
                "the reply is over the limit of 64 MiB; spread so many nodes or so much data over more paths",
            );
        }
        Self { code, situation: Situation::Plain, path: None, cause: None }
    }

    /// Input that was refused before anything was sent.
    pub fn bad_argument(cause: impl Into<String>) -> Self {
        Self::new(Code::BADARGUMENTS).because(cause)
    }

    /// Names the path concerned.
    pub fn at(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// Names the cause.
    pub fn because(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    /// Says what the code does not.
    pub fn during(self, situation: Situation) -> Self {
        Self { situation, ..self }
    }
}

/// Takes a failure with one of `codes` for success, as when a node to delete is gone already.
pub fn tolerate<T>(result: Result<T>, codes: &[Code]) -> Result<()> {
    match result {
        Err(error) if !codes.contains(&error.code) => Err(error),
        _ => Ok(()),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.code {
            Code::NOT_OPEN => "Zookeeper->connect() was not called",
            Code::INTERRUPTED => "interrupted",
            code => code.text(),
        })?;
        for part in [&self.path, &self.cause].into_iter().flatten() {
            write!(f, ": {part}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
