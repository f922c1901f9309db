//! Whether two callables are the same callback. It runs no PHP code and does not recurse, since a capture
//! can be nested without end.

use super::ffi::*;
use super::reach::{Contents, Private, counted};
use super::{Callable, Zval};
use ext_php_rs::flags::DataType;
use foldhash::HashSet;
use foldhash::fast::FixedState;
use std::hash::BuildHasher;
use std::ptr::null_mut;

/// Names a function's code, which all closures from one place in the source share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CodeId(u64);

impl CodeId {
    /// A call that goes through `__call` has no function.
    fn of(function: Option<&zend_function>) -> Self {
        // SAFETY: the type says which member of the union is there.
        Self(function.map_or(0, |function| unsafe {
            match u32::from(function.type_) {
                // A closure has a copy of the function, so only its name stays the same.
                ZEND_INTERNAL_FUNCTION => FixedState::default().hash_one((*function.common.function_name).as_bytes()),
                _ => function.op_array.opcodes.addr() as u64,
            }
        }))
    }
}

impl Callable {
    pub fn code(&self) -> CodeId {
        // SAFETY: a callable keeps its function alive.
        CodeId::of(unsafe { self.cache.function_handler.as_ref() })
    }

    /// Whether both have the same function, bound object and captured values. Variables that are captured by
    /// reference must be the same variables.
    pub fn is_same(&self, later: &Self) -> bool {
        self.is_same_but_for(&Private::default(), later)
    }

    /// The same, but the state that this one keeps in `private` variables and objects does not count.
    pub fn is_same_but_for(&self, private: &Private, later: &Self) -> bool {
        if (self.code(), self.cache.called_scope) != (later.code(), later.cache.called_scope) {
            return false;
        }
        let mut comparison = Comparison { private, pending: Vec::new(), begun: HashSet::default() };
        // SAFETY: a callable keeps its object alive.
        let same_object = match unsafe { (self.cache.object.as_ref(), later.cache.object.as_ref()) } {
            (Some(ours), Some(theirs)) => comparison.objects(ours, theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        let same_rest = match self.cache.function_handler.is_null() {
            true => comparison.values(&self.value, &later.value, Place::Capture),
            false => comparison.tables(self.variables(), later.variables(), Place::Capture),
        };
        same_object && same_rest && comparison.finish()
    }

    /// A closure's `use` and `static` variables.
    fn variables(&self) -> Option<&HashTable> {
        match Contents::of(self.value.object()?) {
            Contents::Closure { variables, .. } => variables,
            _ => None,
        }
    }
}

/// Where the earlier callable has a value, which says how much the later one's may differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    /// Not at all.
    Capture,
    /// In a private object. The later one may be yet to be filled in; any other value says what the object is for.
    Property,
    /// In a private variable. Only other objects and resources make a difference.
    Variable,
}

/// In each pair, `ours` is from the earlier callable. A method that gives true may have left work for `finish`.
struct Comparison<'a> {
    private: &'a Private,
    pending: Vec<(&'a Zval, &'a Zval, Place)>,
    /// A pair that is met again is a cycle or a repeat, and shows no new difference.
    begun: HashSet<(usize, usize, Place)>,
}

impl<'a> Comparison<'a> {
    fn finish(&mut self) -> bool {
        while let Some((ours, theirs, place)) = self.pending.pop() {
            let same = match (ours.object(), theirs.object()) {
                (Some(ours), Some(theirs)) => self.objects(ours, theirs),
                _ => self.tables(ours.array(), theirs.array(), place),
            };
            if !same {
                return false;
            }
        }
        true
    }

    fn values(&mut self, ours: &'a Zval, theirs: &'a Zval, mut place: Place) -> bool {
        let variable = |value: &Zval| counted(value).filter(|_| value.is_reference());
        match [ours, theirs].map(variable) {
            [Some((ours, _)), Some((theirs, _))] if ours == theirs => return true,
            [Some((ours, _)), _] if self.private.contains(ours) => place = Place::Variable,
            [Some((_, 2..)), _] | [_, Some((_, 2..))] => return false,
            _ => {}
        }
        let (ours, theirs) = (ours.dereference(), theirs.dereference());
        if place != Place::Capture && is_blank(theirs) {
            true
        } else if (ours.is_array() && theirs.is_array()) || (ours.is_object() && theirs.is_object()) {
            self.pending.push((ours, theirs, place));
            true
        } else if place == Place::Variable && !(ours.is_resource() && theirs.is_resource()) {
            true
        } else {
            // Neither of these two is identical to itself.
            let both = |holds: fn(&Zval) -> bool| holds(ours) && holds(theirs);
            ours.is_identical(theirs)
                || both(|value| value.get_type() == DataType::Undef)
                || both(|value| value.double().is_some_and(f64::is_nan))
        }
    }

    fn slots(&mut self, ours: &'a [Zval], theirs: &'a [Zval], place: Place) -> bool {
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| self.values(ours, theirs, place))
    }

    fn tables(&mut self, ours: Option<&'a HashTable>, theirs: Option<&'a HashTable>, place: Place) -> bool {
        let [our_address, their_address] = [ours, theirs].map(|table| table.map_or(0, address));
        if our_address == their_address || !self.begun.insert((our_address, their_address, place)) {
            return true;
        }
        let (mut ours, mut theirs, any_keys) = (entries(ours), entries(theirs), place == Place::Variable);
        loop {
            match (ours.next(), theirs.next()) {
                (Some((our_key, ours)), Some((their_key, theirs))) => {
                    if !((any_keys || our_key.is_identical(&their_key)) && self.values(ours, theirs, place)) {
                        return false;
                    }
                }
                (None, None) => return true,
                _ => return any_keys,
            }
        }
    }

    fn objects(&mut self, ours: &'a zend_object, theirs: &'a zend_object) -> bool {
        if std::ptr::eq(ours, theirs) {
            return true;
        } else if ours.ce != theirs.ce || !self.private.contains(address(ours)) {
            return false;
        } else if !self.begun.insert((address(ours), address(theirs), Place::Capture)) {
            return true;
        }
        match (Contents::of(ours), Contents::of(theirs)) {
            (
                Contents::Closure { this, variables },
                Contents::Closure { this: their_this, variables: their_variables },
            ) => {
                closure_code(ours) == closure_code(theirs)
                    && self.slots(this, their_this, Place::Capture)
                    && self.tables(variables, their_variables, Place::Capture)
            }
            (
                Contents::Properties { declared, dynamic },
                Contents::Properties { declared: their_declared, dynamic: their_dynamic },
            ) => {
                // An earlier object may have been given more properties since.
                let mut our_entries = entries(dynamic);
                let same_property = |(name, theirs): (Zval, &'a Zval)| {
                    let ours = our_entries.next().filter(|(our_name, _)| our_name.is_identical(&name));
                    ours.is_some_and(|(_, ours)| self.values(ours, theirs, Place::Property))
                };
                entries(their_dynamic).all(same_property) && self.slots(declared, their_declared, Place::Property)
            }
            // One of PHP's containers, such as an ArrayObject, serves as a variable does.
            // SAFETY: an object's handlers outlive it.
            _ => unsafe { (*ours.handlers).count_elements.is_some() },
        }
    }
}

fn address<T>(value: &T) -> usize {
    std::ptr::from_ref(value).addr()
}

/// Whether it is what a flag, a counter or a result starts as.
fn is_blank(value: &Zval) -> bool {
    matches!(value.get_type(), DataType::Undef | DataType::Null | DataType::False)
        || value.long() == Some(0)
        || value.zend_str().is_some_and(|text| text.is_empty())
        || value.array().is_some_and(HashTable::is_empty)
}

/// Keys and values, without those that only point at an object's declared properties.
fn entries(table: Option<&HashTable>) -> impl Iterator<Item = (Zval, &Zval)> {
    let mut entries = table.map(HashTable::iter);
    std::iter::from_fn(move || entries.as_mut()?.next_zval()).filter(|(_, value)| !value.is_indirect())
}

fn closure_code(closure: &zend_object) -> (CodeId, *mut zend_class_entry) {
    let (mut scope, mut function, mut this) = (null_mut(), null_mut(), null_mut());
    // SAFETY: a closure's handler only points into the closure.
    unsafe {
        if let Some(get_closure) = (*closure.handlers).get_closure {
            get_closure(std::ptr::from_ref(closure).cast_mut(), &raw mut scope, &raw mut function, &raw mut this, true);
        }
        (CodeId::of(function.as_ref()), scope)
    }
}
