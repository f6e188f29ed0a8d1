//! What a script has done to its engines and files, and what it learnt from them.
//!
//! To resume, the script runs again. Each call in the journal is then skipped and gives what it gave
//! before, so the script comes to the checkpoint with the same variables.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use consort_formats::{Array, Datum, tree};
use consort_host::checkpoint;
use consort_sdk::{Error, Fault, Param, Result, Value};
use rhai::Dynamic;

use crate::closure::Closure;

/// What the journal may keep that the script itself no longer holds.
pub const MOST_BYTES: usize = 1 << 30;

#[derive(Clone)]
pub enum Kept {
    Datum(Datum),
    Tree(Rc<Value>),
}

#[derive(Default)]
pub struct Journal {
    /// None if nothing is kept: the run has no checkpoints, or its journal grew too large.
    entries: RefCell<Option<Entries>>,
    /// The next entry.
    cursor: Cell<usize>,
    /// Calls inside a journalled one are part of it.
    depth: Cell<usize>,
    /// Whether a parameter may differ on resuming, so that each call's arguments must be compared.
    pub is_strict: Cell<bool>,
    closures: RefCell<Vec<Weak<Closure>>>,
}

#[derive(Default)]
struct Entries {
    /// A checksum of each call.
    signatures: Vec<u32>,
    /// For the calls that gave something.
    results: BTreeMap<usize, Result<Kept>>,
    /// Bytes added since they were last counted.
    uncounted: usize,
}

impl Journal {
    pub fn start(&self) {
        self.entries.replace(Some(Entries::default()));
    }

    pub fn is_kept(&self) -> bool {
        self.entries.borrow().is_some()
    }

    pub fn is_outermost(&self) -> bool {
        self.depth.get() == 0
    }

    pub fn is_replaying(&self) -> bool {
        self.entries.borrow().as_ref().is_some_and(|entries| self.cursor.get() < entries.signatures.len())
    }

    /// Does work whose calls are not entered.
    pub fn aside<T>(&self, work: impl FnOnce() -> T) -> T {
        self.depth.set(self.depth.get() + 1);
        let result = work();
        self.depth.set(self.depth.get() - 1);
        result
    }

    /// The next entry's result, or none if it was another call's.
    pub fn replay(&self, signature: u32) -> Option<Result<Kept>> {
        let (entries, index) = (self.entries.borrow(), self.cursor.replace(self.cursor.get() + 1));
        let entries = entries.as_ref().filter(|entries| entries.signatures.get(index) == Some(&signature))?;
        Some(entries.results.get(&index).cloned().unwrap_or(Ok(Kept::Datum(Datum::Null))))
    }

    /// Says whether the journal is still kept.
    pub fn append(&self, signature: u32, result: &Result<Kept>) -> bool {
        let mut slot = self.entries.borrow_mut();
        let Some(entries) = slot.as_mut() else { return false };
        if !matches!(result, Ok(Kept::Datum(Datum::Null))) {
            entries.uncounted += bytes(result, true);
            entries.results.insert(entries.signatures.len(), result.clone());
        }
        entries.signatures.push(signature);
        self.cursor.set(entries.signatures.len());
        entries.uncounted += 4;
        if entries.uncounted > MOST_BYTES / 4 {
            entries.uncounted = 0;
            let total = 4 * entries.signatures.len()
                + entries.results.values().map(|result| bytes(result, false)).sum::<usize>();
            slot.take_if(|_| total > MOST_BYTES);
        }
        slot.is_some()
    }

    pub fn save(&self) -> Option<Value> {
        let entries = self.entries.borrow();
        let result = |(&index, result): (&usize, &Result<Kept>)| {
            let value = match result {
                Ok(Kept::Datum(datum)) => ("datum", tree::encode(datum)),
                Ok(Kept::Tree(tree)) => ("tree", (**tree).clone()),
                Err(error) => ("error", [Some(error.message.clone()), error.help.clone()].into_value()),
            };
            Value::map([
                ("call", index.into_value()),
                value,
                ("is_input", Value::Bool(result.as_ref().is_err_and(|error| error.fault == Fault::Input))),
            ])
        };
        let Entries { signatures, results, .. } = entries.as_ref()?;
        Some(Value::map([
            ("calls", Value::Array(consort_sdk::Array::new(signatures, &[signatures.len()]))),
            ("results", Value::List(results.iter().map(result).collect())),
        ]))
    }

    pub fn load(&self, mut saved: Value) -> Result<()> {
        let result = |mut entry: Value| {
            let result = match (entry.take("tree"), entry.extract::<Option<[Option<String>; 2]>>("error")?) {
                (_, Some([message, help])) => {
                    let fault = if entry.extract("is_input")? { Fault::Input } else { Fault::Run };
                    Err(Error { help, ..Error::new(fault, message.unwrap_or_default()) })
                }
                (Value::Null, _) => Ok(Kept::Datum(tree::decode(entry.take("datum"))?)),
                // A copy, since another machine may replace the file that its arrays lie in.
                (tree, _) => Ok(Kept::Tree(Rc::new(checkpoint::decode(&checkpoint::encode(&tree))?))),
            };
            Ok((entry.extract("call")?, result))
        };
        let results =
            saved.extract::<Vec<Value>>("results")?.into_iter().map(result).collect::<Result<_>>()?;
        self.entries.replace(Some(Entries { signatures: saved.extract("calls")?, results, uncounted: 0 }));
        Ok(())
    }

    pub fn keep_closure(&self, closure: &Rc<Closure>) {
        if self.is_strict.get() && self.is_outermost() {
            let mut closures = self.closures.borrow_mut();
            closures.retain(|closure| closure.strong_count() > 0);
            closures.push(Rc::downgrade(closure));
        }
    }

    /// What the closures that are still in use can see now.
    pub fn captures(&self) -> Vec<Dynamic> {
        self.closures
            .borrow()
            .iter()
            .filter_map(Weak::upgrade)
            .flat_map(|closure| closure.surroundings())
            .collect()
    }
}

/// Roughly. Arrays that the script still holds count only if they are `shared` too.
fn bytes(result: &Result<Kept>, shared: bool) -> usize {
    fn of_array(array: &Array, shared: bool) -> usize {
        if shared || !array.is_shared() { 8 * array.size() } else { 0 }
    }
    fn of_datum(datum: &Datum, shared: bool) -> usize {
        size_of::<Datum>()
            + match datum {
                Datum::Text(text) => text.len(),
                Datum::List(items) => items.iter().map(|item| of_datum(item, shared)).sum(),
                Datum::Map(entries) => entries.iter().map(|(_, item)| of_datum(item, shared)).sum(),
                Datum::Array(array) => of_array(array, shared),
                Datum::Table(table) => {
                    table.columns().iter().map(|(_, column)| of_array(column, shared)).sum()
                }
                _ => 0,
            }
    }
    fn of_tree(tree: &Value) -> usize {
        match tree {
            Value::List(items) => items.iter().map(of_tree).sum(),
            Value::Map(entries) => entries.iter().map(|(_, item)| of_tree(item)).sum(),
            Value::Array(array) => array.bytes().len(),
            _ => size_of::<Value>(),
        }
    }
    match result {
        Ok(Kept::Datum(datum)) => of_datum(datum, shared),
        Ok(Kept::Tree(tree)) if shared || Rc::strong_count(tree) == 1 => of_tree(tree),
        _ => size_of::<Error>(),
    }
}
