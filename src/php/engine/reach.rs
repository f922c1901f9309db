//! Which of the values that callables hold are out of everybody else's reach. Nothing here runs PHP code.

use super::ffi::*;
use super::{Callable, Zval};
use foldhash::{HashMap, HashSet};
use std::collections::VecDeque;

/// A capture can lead to a whole application, so only so many values are looked at, and so many more per callable.
const VALUES: usize = 4096;
const VALUES_PER_CALLABLE: usize = 64;

unsafe extern "C" {
    static zend_ce_closure: *mut zend_class_entry;
}

/// What an object holds.
pub(super) enum Contents<'a> {
    Closure {
        this: &'a [Zval],
        variables: Option<&'a HashTable>,
    },
    Properties {
        declared: &'a [Zval],
        /// It may also point at the declared ones.
        dynamic: Option<&'a HashTable>,
    },
    /// Only its extension knows.
    Opaque,
}

impl<'a> Contents<'a> {
    pub fn of(object: &'a zend_object) -> Self {
        let raw = std::ptr::from_ref(object).cast_mut();
        // SAFETY: the object is alive. A closure's handler points into the closure, and an ordinary
        // object is followed by one value for each declared property.
        unsafe {
            if let Some(get_gc) = (*object.handlers).get_gc.filter(|_| object.ce == zend_ce_closure) {
                let (mut this, mut count) = (std::ptr::null_mut(), 0);
                let variables = get_gc(raw, &raw mut this, &raw mut count).as_ref();
                Self::Closure { this: this.as_ref().map_or(&[], std::slice::from_ref), variables }
            } else if std::ptr::eq(object.handlers, &raw const std_object_handlers) {
                let count = (*object.ce).default_properties_count as usize;
                let declared = std::slice::from_raw_parts((&raw const (*raw).properties_table).cast(), count);
                Self::Properties { declared, dynamic: object.properties.as_ref() }
            } else {
                Self::Opaque
            }
        }
    }
}

/// Where an array, an object or a reference is, and how many hold it.
pub(super) fn counted(value: &Zval) -> Option<(usize, u32)> {
    // SAFETY: all three point at the same header.
    (value.is_array() || value.is_object() || value.is_reference())
        .then(|| unsafe { (value.value.counted.addr(), (*value.value.counted).gc.refcount) })
}

/// The values that `value` holds itself, unless they are more than `limit`.
fn parts(value: &Zval, limit: usize) -> Vec<&Zval> {
    let (slots, table) = match value.reference() {
        Some(inner) => (std::slice::from_ref(inner), None),
        None => match value.object().map(Contents::of) {
            Some(Contents::Closure { this, variables }) => (this, variables),
            Some(Contents::Properties { declared, dynamic }) => (declared, dynamic),
            Some(Contents::Opaque) | None => (&[][..], value.array()),
        },
    };
    if slots.len() + table.map_or(0, HashTable::len) > limit {
        return Vec::new();
    }
    slots.iter().chain(table.into_iter().flat_map(HashTable::values).filter(|part| !part.is_indirect())).collect()
}

struct Found {
    /// Its holders that have not been found.
    outsiders: u32,
    parts: Vec<usize>,
}

/// Variables, arrays and objects that only certain callables can reach.
#[derive(Default)]
pub struct Private(HashSet<usize>);

impl Private {
    /// Works as the cycle collector does: what has more holders than were found is held from outside, and so
    /// is all that it leads to. So what is not looked at can only make a value count as shared.
    pub fn to<'a>(callables: impl Iterator<Item = &'a Callable>) -> Self {
        let (mut queue, mut budget) = (VecDeque::new(), VALUES);
        for callable in callables {
            callable.visit(&mut |value| queue.push_back(std::ptr::from_ref(value)));
            budget += VALUES_PER_CALLABLE;
        }
        let mut found = HashMap::<usize, Found>::default();
        while let Some(value) = queue.pop_front() {
            // SAFETY: the borrowed callables keep it alive.
            let value = unsafe { &*value };
            let Some((address, holders)) = counted(value) else { continue };
            let entry = found.entry(address).or_insert_with(|| {
                let parts = parts(value, budget);
                budget -= parts.len();
                queue.extend(parts.iter().copied().map(std::ptr::from_ref));
                Found {
                    outsiders: holders,
                    parts: parts.into_iter().filter_map(|part| Some(counted(part)?.0)).collect(),
                }
            });
            entry.outsiders = entry.outsiders.saturating_sub(1);
        }
        let mut shared: Vec<_> = found.iter().filter(|(_, value)| value.outsiders > 0).map(|(at, _)| *at).collect();
        while let Some(address) = shared.pop() {
            shared.extend(found.remove(&address).into_iter().flat_map(|value| value.parts));
        }
        Self(found.into_keys().collect())
    }

    pub(super) fn contains(&self, address: usize) -> bool {
        self.0.contains(&address)
    }
}
