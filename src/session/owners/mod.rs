//! The objects that share a session, and what each has lost or been told.

mod members;
mod owner;
mod standing;
mod token;

pub use owner::Owner;
pub use standing::Caller;
pub use token::{OwnerId, Token};

pub(super) use members::{Members, state_for};
pub(super) use standing::{Ban, ByAge, Loss, Rank, Refusal};
