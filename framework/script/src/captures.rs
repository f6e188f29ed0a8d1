//! What lies inside a script's values: in lists, in maps, and in what closures capture.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use consort_formats::{Array, Data, Quantity, Table};
use consort_host::Member;
use rhai::{Dynamic, FnPtr};

use crate::fields::FieldHandle;
use crate::regions::Region;
use crate::selection::Selection;
use crate::sources::Sources;
use crate::time::{OperationHandle, RecordingHandle, Series};

/// A closure may come to hold itself.
pub const DEEPEST: usize = 24;

/// Shows a value, and then all that it holds. One that Rhai has locked is left out.
pub fn visit(value: &Dynamic, visitor: &mut dyn FnMut(&Dynamic)) {
    fn descend(value: &Dynamic, visitor: &mut dyn FnMut(&Dynamic), depth: usize) {
        let Some(value) = value.read_lock::<Dynamic>().filter(|_| depth < DEEPEST) else { return };
        visitor(&value);
        if let Some(pointer) = value.read_lock::<FnPtr>() {
            pointer.curry().iter().for_each(|inner| descend(inner, visitor, depth + 1));
        } else if let Ok(items) = value.as_array_ref() {
            items.iter().for_each(|inner| descend(inner, visitor, depth + 1));
        } else if let Ok(entries) = value.as_map_ref() {
            entries.values().for_each(|inner| descend(inner, visitor, depth + 1));
        }
    }
    descend(value, visitor, 0);
}

/// Adds the members that can be reached through a value.
pub fn reach(value: &Dynamic, members: &mut Vec<Rc<Member>>) {
    visit(value, &mut |value| {
        members.extend(value.read_lock::<Selection>().iter().flat_map(|selection| selection.members()));
        members.extend(value.read_lock::<FieldHandle>().iter().flat_map(|field| field.members()));
        members.extend(value.read_lock::<OperationHandle>().iter().flat_map(|operation| operation.members()));
    });
}

/// How large things are told apart.
#[derive(Clone, Copy)]
pub enum Likeness<'a> {
    /// By their contents, which is the same in another process.
    Contents(&'a Sources),
    /// By their addresses. That is quick, and holds while a copy of each keeps it from changing in place.
    Identity,
}

pub fn fingerprint(value: &Dynamic, likeness: Likeness, hasher: &mut impl Hasher) {
    visit(value, &mut |value| {
        if let Ok(number) = value.as_float() {
            number.to_bits().hash(hasher);
        } else if let Ok(number) = value.as_int() {
            number.hash(hasher);
        } else if let Some(quantity) = value.read_lock::<Quantity>() {
            (quantity.value.to_bits(), quantity.unit.to_string()).hash(hasher);
        } else if let Some(array) = value.read_lock::<Array>() {
            of_array(&array, likeness, hasher);
        } else if let Some(table) = value.read_lock::<Table>() {
            for (name, column) in table.columns() {
                name.hash(hasher);
                of_array(column, likeness, hasher);
            }
        } else if let Ok(items) = value.as_array_ref() {
            items.len().hash(hasher);
        } else if let Ok(entries) = value.as_map_ref() {
            entries.keys().for_each(|key| key.as_str().hash(hasher));
        } else if let Some(pointer) = value.read_lock::<FnPtr>() {
            match likeness {
                // The name that Rhai gives a closure differs from one process to the next.
                Likeness::Contents(sources) if pointer.is_anonymous() => {
                    let function = sources.pointed_to(&sources.script, &pointer, None).ok();
                    function
                        .and_then(|own| own.body.first().map(rhai::Stmt::position))
                        .map(|at| (at.line(), at.position()))
                        .hash(hasher);
                }
                _ => pointer.fn_name().hash(hasher),
            }
        } else if let Some(series) = value.read_lock::<Series>() {
            of_array(&series.values, likeness, hasher);
        } else if let Some(region) = value.read_lock::<Region>() {
            region.fingerprint(likeness, hasher);
        } else if let Some(selection) = value.read_lock::<Selection>() {
            (&selection.member.name, selection.filters.len()).hash(hasher);
        } else if let Some(field) = value.read_lock::<FieldHandle>() {
            (&field.of.member.name, field.of.filters.len(), field.name(), field.derivation.root())
                .hash(hasher);
        } else if let Some(operation) = value.read_lock::<OperationHandle>() {
            operation.label.hash(hasher);
        } else if let Some(recording) = value.read_lock::<RecordingHandle>() {
            recording.name().hash(hasher);
        } else if !value.is_variant() {
            value.to_string().hash(hasher);
        }
    });
}

pub fn of_array(array: &Array, likeness: Likeness, hasher: &mut impl Hasher) {
    (array.shape(), array.unit.to_string()).hash(hasher);
    match (likeness, array.data()) {
        (Likeness::Identity, data) => std::ptr::from_ref(data).hash(hasher),
        (_, Data::Text(values)) => values.hash(hasher),
        (_, numbers) => hasher.write(numbers.bytes().expect("it is not text").1),
    }
}

/// Of a call's name and its arguments.
pub fn checksum<'a>(sources: &Sources, name: &str, arguments: impl IntoIterator<Item = &'a Dynamic>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(name.as_bytes());
    arguments
        .into_iter()
        .for_each(|argument| fingerprint(argument, Likeness::Contents(sources), &mut hasher));
    hasher.finalize()
}
