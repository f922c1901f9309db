//! The names of recipes' nodes: those that we write, and those of other clients that we honour.

use crate::proto::{Path, Result};
use crate::session::Handle;
use once_cell::sync::Lazy;
use uuid::Uuid;

/// How the unique names of Curator and of this client start.
pub(super) const UNIQUE_PREFIX: &str = "_c_";

/// What a contender's node holds unless the program says otherwise: `host:pid`.
pub fn default_holder() -> Vec<u8> {
    static HOST: Lazy<String> =
        Lazy::new(|| nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned());
    format!("{}:{}", *HOST, std::process::id()).into_bytes()
}

/// A child of `parent` that no other call anywhere will name: Curator's `_c_<uuid>-<suffix>`, with
/// the session id and a counter for the uuid.
pub(super) async fn unique_child(handle: &Handle, parent: &Path, suffix: &str) -> Result<Path> {
    let session = handle.connected().await?;
    let uuid = Uuid::from_u64_pair(session.0 as u64, handle.session.lock().next_name_number());
    Ok(parent.child(&format!("{UNIQUE_PREFIX}{uuid}-{suffix}")))
}

/// The number of a child that may be a contender of any client: Curator's, kazoo's, PECL's or a
/// hand-written one. Whether it is one, its being ephemeral tells.
pub(super) fn sequence_of(name: &str) -> Option<i64> {
    let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count().min(10);
    let (stem, number) = name.split_at(name.len() - digits);
    // A counter that has overflowed is written with a sign, in place of a zero or before ten digits.
    let negative = if digits == 9 { stem.ends_with('-') } else { stem.ends_with("--") || stem.ends_with("_-") };
    let number: i64 = number.parse().ok().filter(|_| digits == 10 || (digits == 9 && negative))?;
    Some(if negative { -number } else { number })
}

/// Whether it is the name of a reader's node.
pub(super) fn is_reader(name: &str) -> bool {
    name.contains("__READ__") || name.contains("__rlock__")
}

#[cfg(test)]
mod tests {
    use super::sequence_of;

    #[test]
    fn numbers_are_found_in_every_clients_names() {
        for (name, number) in [
            ("_c_00000000-0000-0001-0000-000000000002-lock-0000000007", Some(7)),
            ("0a1b__lock__0000000042", Some(42)),
            ("x-0100002b6bf40000-2147483647", Some(2_147_483_647)),
            ("job12340000000005", Some(5)),
            ("_c_x-lock--2147483648", Some(-2_147_483_648)),
            ("0a1b__lock__-000000001", Some(-1)),
            ("leases", None),
            ("user-123", None),
            ("é123456789", None),
        ] {
            assert_eq!(sequence_of(name), number, "{name}");
        }
    }
}
