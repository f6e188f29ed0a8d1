//! Selecting atoms, giving them charges, and moving them.

use std::any::TypeId;

use consort_formats::cell::Cell;
use consort_formats::selection::matching;
use consort_formats::structure::{make_whole, superpose, with_charges};
use consort_formats::vector::{self, Vector, angstrom};
use consort_formats::{Array, Data, Datum, Quantity, Table};
use consort_sdk::{Error, Result};
use rhai::Dynamic;

use crate::arithmetic::flags;
use crate::bindings::{Bindings, any, data};
use crate::convert::{text, to_datum, to_dynamic};
use crate::trajectories::FrameHandle;

pub fn register(bindings: &mut Bindings) {
    let table_and_any = [TypeId::of::<Table>(), any()];
    bindings.typed("matching", &table_and_any, |given| {
        Ok(Datum::Array(Array::column(Data::Bool(matching(&given[0].table()?, text(&given[1])?)?))))
    });
    bindings.typed("where", &table_and_any, |given| {
        let atoms = given[0].table()?;
        let mask = matching(&atoms, text(&given[1])?)?;
        Ok(Datum::Table(atoms.take(&(0..mask.len()).filter(|&row| mask[row]).collect::<Vec<_>>())))
    });
    bindings.typed("with_charges", &table_and_any, |given| {
        with_charges(&given[0].table()?, &given[1]).map(Datum::Table)
    });
    bindings.function("cell_vectors", 1..=1, |given| Ok(Datum::Array(Cell::from_datum(&given[0])?.array())));

    bindings.raw("make_whole", &[any(); 3], |_, arguments| {
        let (mut positions, given) = (positions(arguments[0])?, data(&arguments[1..])?);
        if given[1] == Datum::Null {
            return Err(Error::input("there is no cell to make molecules whole in")
                .help("the file has none; give one, such as [50, 50, 50].angstrom"));
        }
        make_whole(&mut positions, &given[0].table()?, &Cell::from_datum(&given[1])?)?;
        Ok(Dynamic::from(vector::array(positions)))
    });
    for arity in 2..=3 {
        bindings.raw("fit", &vec![any(); arity], |_, arguments| {
            let mask = data(&arguments[2..])?.first().map(Datum::array).transpose()?;
            let mut moved = positions(arguments[0])?;
            superpose::fit(&mut moved, &positions(arguments[1])?, mask.as_ref().map(flags).transpose()?)?;
            Ok(Dynamic::from(vector::array(moved)))
        });
    }
    bindings.raw("rmsd", &[any(); 2], |_, arguments| {
        let value = superpose::rmsd(&positions(arguments[0])?, &positions(arguments[1])?)?;
        Ok(to_dynamic(Datum::Number(Quantity { value, unit: angstrom() })))
    });
}

/// In Å, from an n × 3 array, a table or a frame.
pub fn positions(value: &Dynamic) -> Result<Vec<Vector>> {
    match value.read_lock::<FrameHandle>() {
        Some(frame) => Ok(frame.positions().iter().map(|position| position.map(f64::from)).collect()),
        None => vector::positions(&to_datum(value)?),
    }
}
