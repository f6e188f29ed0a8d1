//! Arrays that are whole only on the disk: put together rank by rank for writing, and cut up again after reading.

use std::sync::Arc;

use consort_formats::file::unwritable;
use consort_sdk::ranks::{Place, Rows};
use consort_sdk::{Array, Param, Result, Value};
use memmap2::{MmapMut, UncheckedAdvice};

use super::{Ranks, Team};

/// A smaller array is put together in memory.
const FEWEST_SPOOLED_BYTES: usize = 4 << 20;

fn each_marked(tree: &mut Value, change: &mut impl FnMut(Rows) -> Result<Rows>) -> Result<()> {
    match tree {
        _ if Rows::is_marked(tree) => {
            change(Rows::from_value(std::mem::take(tree))?).map(|rows| *tree = rows.into_value())
        }
        Value::Map(entries) => entries.iter_mut().try_for_each(|own| each_marked(&mut own.1, change)),
        Value::List(items) => items.iter_mut().try_for_each(|own| each_marked(own, change)),
        _ => Ok(()),
    }
}

/// A state in which this rank has an even part of each whole set of rows.
pub(crate) fn cut_rows(ranks: &Ranks, state: &Value) -> Result<Value> {
    let mut state = state.clone();
    each_marked(&mut state, &mut |rows| {
        if rows.place != Place::All {
            return Ok(rows);
        }
        let (own, all) = (ranks.share_of(rows.count()), rows.values.bytes());
        let (row, shape) = (
            all.len() / rows.count().max(1),
            [&[own.len()], rows.shape.get(1..).unwrap_or_default()].concat(),
        );
        let values = Array::from_bytes(rows.values.element(), &shape, &all[own.start * row..own.end * row]);
        Ok(Rows { values: values.expect("they are whole rows"), place: Place::range(own), shape: rows.shape })
    })?;
    Ok(state)
}

impl Ranks {
    /// All ranks' rows as one array, on rank 0.
    pub(crate) fn spool(&self, rows: &Rows) -> Result<Option<Array>> {
        let element = rows.values.element();
        let size = rows.shape.iter().product::<usize>() * element.bytes();
        if !self.is_first() {
            return self.each_part(rows, false, |_| Ok(())).map(|()| None);
        } else if size < FEWEST_SPOOLED_BYTES {
            let mut all = Array::zeros(element, &rows.shape);
            return self.each_part(rows, false, |part| part.copy_into(all.bytes_mut())).map(|()| Some(all));
        }
        let folder = self.folder.borrow();
        let made = tempfile::tempfile_in(&*folder).and_then(|mut file| {
            // Writing to a hole through the map would be a signal, and not an error, on a full disk.
            std::io::copy(
                &mut std::io::Read::take(std::io::repeat(0), size as u64),
                &mut std::io::BufWriter::with_capacity(1 << 20, &mut file),
            )?;
            // SAFETY: the file has no name, so nothing else can change it.
            unsafe { MmapMut::map_mut(&file) }
        });
        let mut map = made.map_err(|error| unwritable(&folder, &error))?;
        self.each_part(rows, false, |part| {
            part.copy_into(&mut map)?;
            // SAFETY: the pages of a shared map keep their bytes in the file.
            _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
            Ok(())
        })?;
        Ok(Array::lent_by(Arc::new(map), 0, element, &rows.shape))
    }

    /// Makes every set of rows in a tree whole, on rank 0.
    pub fn join_rows(&self, tree: &mut Value) -> Result<()> {
        each_marked(tree, &mut |rows| match rows.place {
            Place::All => Ok(rows),
            _ => Ok(self.spool(&rows)?.map_or(rows, Rows::all)),
        })
    }
}
