//! What an owner may no longer do: a loser cannot act as a holder, nor a forked child as its parent.

use super::ledger::Stage;
use super::{Change, Handle, Machine, Manner, Step};
use crate::proto::{Code, Error, Path, Result};

/// Why an owner must keep its hands off a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ban {
    /// The node there was its own, and may be somebody else's now.
    Lost,
    /// The node there is the parent process's.
    Inherited,
    /// The same, and its data would pass for proof of holding a lock.
    InheritedLock,
}

impl Handle {
    /// Refuses steps that touch a banned path, and after a loss, all that could do harm.
    pub(super) fn permit(&self, machine: &Machine, steps: &[Step], manner: Manner) -> Result<()> {
        if manner == Manner::Housekeeping || (self.owner.standing().is_clear() && machine.ledger.entries.is_empty()) {
            return Ok(());
        }
        for step in steps {
            let harmless = match step.change {
                Change::Check { .. } => match self.owner.standing().bans.get(&step.path) {
                    Some(ban @ Ban::InheritedLock) => return Err(self.banned(&step.path, *ban)),
                    _ => continue,
                },
                Change::Create { .. } => step.creates_ephemeral(),
                Change::Set { .. } | Change::SetAcl { .. } | Change::Delete { .. } => {
                    if let Some(ban) = self.owner.standing().bans.get(&step.path) {
                        return Err(self.banned(&step.path, *ban));
                    }
                    if machine.is_displaced_by_rival(&step.path) {
                        let cause = "another session has this path; the node comes back when the path is free";
                        return Err(self.error(Code::SESSIONEXPIRED, &step.path).because(cause));
                    }
                    matches!(step.change, Change::Delete { .. })
                        && machine.ledger.at(&step.path).is_some_and(|(token, _)| token.owner == self.owner.id())
                }
            };
            if !harmless {
                self.refuse_loser()?;
            }
        }
        Ok(())
    }

    pub(super) fn refuse_loser(&self) -> Result<()> {
        self.owner.standing().losses.first().map_or(Ok(()), |lost| {
            Err(self.error(Code::SESSIONEXPIRED, lost).because(
                "this object lost that node, and another process may hold it now, so nothing was sent; \
                 to write again, create an ephemeral node, call connect(), or release() the lost Lock",
            ))
        })
    }

    pub(super) fn banned(&self, path: &str, ban: Ban) -> Error {
        self.error(Code::SESSIONEXPIRED, path).because(match ban {
            Ban::Lost => {
                "this object lost that node, and the one there now may be another process's, so nothing was sent; \
                 to use the path again, create an ephemeral node there (connect() and release() lift only the bar on other writes)"
            }
            Ban::Inherited | Ban::InheritedLock => "that node belongs to the parent process, so nothing was sent",
        })
    }
}

impl Machine {
    fn is_displaced_by_rival(&self, path: &Path) -> bool {
        self.ledger.at(path).is_some_and(|(_, entry)| entry.stage == Stage::Displaced { by_rival: true })
    }
}
