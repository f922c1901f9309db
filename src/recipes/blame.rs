//! Which path a recipe's error names.

use crate::proto::{Error, Path};
use crate::session::Handle;

/// The program knows the recipe's path, and not the nodes that the recipe keeps below it. An error
/// about a node elsewhere, such as a lost lock that bars the write, goes on naming that node.
pub fn blame(handle: &Handle, recipe: &Path, error: Error) -> Error {
    let shown = handle.shown(recipe);
    let is_elsewhere = error.path.as_deref().is_some_and(|path| !Path::trusted(shown).contains(path));
    if is_elsewhere { error } else { error.at(shown) }
}
