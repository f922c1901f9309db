//! The names of recipes' nodes: those that we write, and those of other clients that we honour.
//!
//! kazoo honours a name that ends in `__lock__N` or `__rlock__N`, and orders by N. Curator and the C
//! recipe in PECL's extension honour every child, and order by the text after a label such as `lock-`.
//! So a contender is called `_c_<uuid>-<label><rank>.__lock__N`. A dot sorts before a digit: with no
//! rank, those clients let it go before all of theirs, and with one, before those with a higher number.

use crate::proto::{Path, Result};
use crate::session::Handle;
use once_cell::sync::Lazy;
use uuid::{Uuid, Variant, fmt::Hyphenated};

/// How the unique names of Curator and of this client start.
pub(super) const UNIQUE_PREFIX: &str = "_c_";
/// What kazoo looks for before the number of an exclusive contender, and of a reader.
pub(super) const KAZOO_LOCK: &str = "__lock__";
pub(super) const KAZOO_READ: &str = "__rlock__";
const DIGITS: usize = 10;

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
    let uuid = Uuid::from_u64_pair(session.0 as u64, handle.session.lock().ephemerals().next_name_number());
    Ok(parent.child(&format!("{UNIQUE_PREFIX}{uuid}-{suffix}")))
}

/// The number of a child that may be a contender of any client: Curator's, kazoo's, PECL's or a
/// hand-written one. Whether it is one, its being ephemeral tells.
pub(super) fn sequence_of(name: &str) -> Option<i64> {
    let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count().min(DIGITS);
    let (stem, number) = name.split_at(name.len() - digits);
    // A counter that has overflowed is written with a sign, in place of a zero or before ten digits.
    let negative = if digits == 9 { stem.ends_with('-') } else { stem.ends_with("--") || stem.ends_with("_-") };
    let number: i64 = number.parse().ok().filter(|_| digits == 10 || (digits == 9 && negative))?;
    Some(if negative { -number } else { number })
}

/// What follows `_c_<uuid>-` in a contender's name, up to the number.
pub(super) fn contender_suffix(labels: &[&str], rank: Option<i32>, ending: &str) -> String {
    let rank = rank.map(|rank| format!("{rank:0DIGITS$}")).unwrap_or_default();
    labels.iter().flat_map(|label| [label, &*rank, "."]).chain([ending]).collect()
}

/// The `_c_<uuid>-` of a name.
pub(super) fn unique_part(name: &str) -> Option<&str> {
    name.get(..=UNIQUE_PREFIX.len() + Hyphenated::LENGTH).filter(|part| part.starts_with(UNIQUE_PREFIX))
}

/// What stands before kazoo's ending, if the name has one.
fn before_kazoo_ending(name: &str) -> Option<&str> {
    let stem = name.get(..name.len().checked_sub(DIGITS)?)?;
    stem.strip_suffix(KAZOO_LOCK).or_else(|| stem.strip_suffix(KAZOO_READ))
}

/// Whether kazoo made the node.
pub(super) fn is_kazoos(name: &str) -> bool {
    !name.starts_with(UNIQUE_PREFIX) && before_kazoo_ending(name).is_some()
}

/// The number at which a client that orders by text sorts the name; none if it sorts at no number.
pub(super) fn rank_of(name: &str) -> Option<i64> {
    sequence_of(before_kazoo_ending(name).map_or(Some(name), |stem| stem.strip_suffix('.'))?)
}

/// Whether the node's client may order the queue by text. Curator's uuids are random, and ours are not.
pub(super) fn orders_by_text(name: &str) -> bool {
    let is_random = |rest: &str| {
        let uuid = rest.get(..Hyphenated::LENGTH).and_then(|uuid| Uuid::try_parse(uuid).ok());
        uuid.is_some_and(|uuid| uuid.get_variant() == Variant::RFC4122)
    };
    before_kazoo_ending(name).is_none() && name.strip_prefix(UNIQUE_PREFIX).is_none_or(is_random)
}

/// Whether it is the name of a reader's node.
pub(super) fn is_reader(name: &str) -> bool {
    name.contains("__READ__") || name.contains(KAZOO_READ)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OURS: &str = "_c_01000003-9c4a-4000-0000-000000000002-";

    #[test]
    fn names_tell_how_their_clients_order_the_queue() {
        let ours = |rank| format!("{OURS}{}0000000007", contender_suffix(&["latch-", "lock-"], rank, KAZOO_LOCK));
        for (name, rank, by_text) in [
            (&*ours(None), None, false),
            (&ours(Some(5)), Some(5), false),
            (&format!("{OURS}lock-0000000007"), Some(7), false),
            ("_c_6f1c0a52-3b7e-4d19-9a64-0c5d2e8f7b31-__READ__0000000007", Some(7), true),
            ("x-0100002b6bf40000-0000000007", Some(7), true),
            ("0123456789__rlock__0000000007", None, false),
        ] {
            assert_eq!((sequence_of(name), rank_of(name), orders_by_text(name)), (Some(7), rank, by_text), "{name}");
        }
    }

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
