//! The steps that a write is made of.

use crate::proto::{Acl, CreateMode, Path, Request};
use crate::session::Role;
use std::borrow::Cow;

/// One change to one node.
#[derive(Clone, Debug)]
pub struct Step<'a> {
    /// The node; for a sequential create, the prefix.
    pub path: Path,
    /// The change.
    pub change: Change<'a>,
}

/// What a [`Step`] does. A version of -1 matches any.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Change<'a> {
    /// `role` matters only if `mode` is ephemeral.
    Create {
        data: Option<Cow<'a, [u8]>>,
        acl: Cow<'a, [Acl]>,
        mode: CreateMode,
        role: Role,
    },
    Set {
        data: Option<Cow<'a, [u8]>>,
        version: i32,
    },
    /// Not in a transaction.
    SetAcl {
        acl: Cow<'a, [Acl]>,
        version: i32,
    },
    Delete {
        version: i32,
    },
    /// Only in a transaction.
    Check {
        version: i32,
    },
}

impl<'a> Step<'a> {
    /// Creates a node that is not ephemeral.
    pub fn create(path: &Path, data: &'a [u8], acl: &'a [Acl], mode: CreateMode) -> Self {
        Self::new(path, Change::Create { data: Some(data.into()), acl: acl.into(), mode, role: Role::Plain })
    }

    /// Creates an ephemeral node.
    pub fn ephemeral(path: &Path, data: &'a [u8], acl: &'a [Acl], sequential: bool, role: Role) -> Self {
        let mode = CreateMode::Ephemeral { sequential };
        Self::new(path, Change::Create { data: Some(data.into()), acl: acl.into(), mode, role })
    }

    /// Sets a node's data.
    pub fn set(path: &Path, data: &'a [u8], version: i32) -> Self {
        Self::new(path, Change::Set { data: Some(data.into()), version })
    }

    /// Deletes a node.
    pub fn delete(path: &Path, version: i32) -> Self {
        Self::new(path, Change::Delete { version })
    }

    /// Fails the transaction unless the node exists with this version.
    pub fn check(path: &Path, version: i32) -> Self {
        Self::new(path, Change::Check { version })
    }

    /// The same step with copies of what it borrows.
    pub fn into_owned(self) -> Step<'static> {
        let own = |data: Option<Cow<[u8]>>| data.map(|data| data.into_owned().into());
        let change = match self.change {
            Change::Create { data, acl, mode, role } => {
                Change::Create { data: own(data), acl: acl.into_owned().into(), mode, role }
            }
            Change::Set { data, version } => Change::Set { data: own(data), version },
            Change::SetAcl { acl, version } => Change::SetAcl { acl: acl.into_owned().into(), version },
            Change::Delete { version } => Change::Delete { version },
            Change::Check { version } => Change::Check { version },
        };
        Step { path: self.path, change }
    }

    pub(super) fn new(path: &Path, change: Change<'a>) -> Self {
        Self { path: path.clone(), change }
    }

    pub(super) fn request(&self) -> Request<'_> {
        let path = &*self.path;
        match &self.change {
            Change::Create { data, acl, mode, .. } => Request::Create { path, data: data.as_deref(), acl, mode: *mode },
            Change::Set { data, version } => Request::SetData { path, data: data.as_deref(), version: *version },
            Change::SetAcl { acl, version } => Request::SetAcl { path, acl, version: *version },
            Change::Delete { version } => Request::Delete { path, version: *version },
            Change::Check { version } => Request::Check { path, version: *version },
        }
    }

    pub(super) fn creates_ephemeral(&self) -> bool {
        matches!(self.change, Change::Create { mode: CreateMode::Ephemeral { .. }, .. })
    }
}

/// The one request for the requests of a write's steps.
pub(super) fn write_request<'a>(steps: &'a [Request<'a>]) -> Request<'a> {
    match steps {
        [alone] if !matches!(alone, Request::Check { .. }) => *alone,
        _ => Request::Multi(steps),
    }
}
