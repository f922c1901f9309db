//! Group membership: a node per member, which comes back after an expiry and goes with its owner.

use super::member_list::{Member, MemberList};
use super::mirror::Mirror;
use crate::proto::{CreateMode, Path, Result};
use crate::session::{Handle, OwnNode, RetryPolicy, Role, Step, Token};

/// The group at a path. Its state is all in the session's ledger.
pub struct Group(pub Path);

impl Group {
    /// Adds a member, or replaces the data of one that this owner has added, be it through one of
    /// the handles that it had for `earlier` credentials.
    pub async fn join(&self, handle: &Handle, earlier: &[Handle], id: &[u8], data: &[u8]) -> Result<()> {
        let path = self.0.checked_child(id)?;
        let has_it = |handle: &&Handle| handle.session.lock().ledger().node_of(handle.owner.id(), &path).is_some();
        if let Some(handle) = earlier.iter().chain([handle]).find(has_it) {
            return handle.write(Step::set(&path, data, -1), RetryPolicy::Repeatable).await.map(drop);
        }
        let create =
            || handle.write(Step::ephemeral(&path, data, handle.options.acl, false, Role::Member), RetryPolicy::Once);
        handle.under(&self.0, CreateMode::Container, create).await?.node.map(OwnNode::keep);
        Ok(())
    }

    /// Removes the member `id`, or every member, if this owner has added it.
    pub async fn leave(&self, handle: &Handle, earlier: &[Handle], id: Option<&[u8]>) -> Result<()> {
        let only = id.map(|id| self.0.checked_child(id)).transpose()?;
        let mut leaving = Vec::new();
        for handle in earlier.iter().chain([handle]) {
            let mut machine = handle.session.lock();
            let nodes: Vec<_> = match &only {
                Some(path) => Vec::from_iter(machine.ledger().node_of(handle.owner.id(), path)),
                None => machine
                    .ledger()
                    .nodes_of(handle.owner.id())
                    .filter(|(_, role, path)| *role == Role::Member && path.parent().as_ref() == Some(&self.0))
                    .map(|(token, ..)| token)
                    .collect(),
            };
            // All at once, so that a wait that fails leaves none of them in the group.
            nodes.iter().for_each(|node| machine.ephemerals().discard(*node));
            leaving.extend(nodes.into_iter().map(|node| (handle, node)));
        }
        for (handle, node) in leaving {
            handle.remove(node).await?;
        }
        Ok(())
    }

    /// The members now, in order of id.
    pub async fn members(&self, handle: &Handle) -> Result<Vec<Member>> {
        let mut paths = handle.child_paths(&self.0).await?;
        paths.sort_unstable();
        let nodes = paths.iter().zip(handle.get_many(&paths, |node| node.data).await?);
        Ok(nodes
            .filter_map(|(path, data)| Some((path.name().to_owned(), data?.unwrap_or_default().to_vec())))
            .collect())
    }

    /// After changes, gives the members to the callback `token`.
    pub async fn listen(&self, handle: &Handle, token: Token) -> Result<()> {
        Mirror::start_and_load(handle, token, &self.0, MemberList::new(token)).await
    }
}
