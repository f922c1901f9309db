//! The objects that share a session, and what each has lost or been told.

pub(super) mod members;
pub(super) mod owner;
pub(super) mod standing;
