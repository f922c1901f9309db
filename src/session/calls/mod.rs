//! What a program or a recipe asks of a session, as `async` methods of a [`Handle`](super::Handle).

pub(super) mod background;
pub(super) mod handle;
pub(super) mod own_node;
pub(super) mod permission;
pub(super) mod program;
pub(super) mod read;
pub(super) mod read_many;
pub(super) mod subtree;
pub(super) mod wait;
pub(super) mod write;
