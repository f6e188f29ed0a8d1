//! Named columns of equal length.

use std::fmt;

use consort_sdk::{Error, Result};

use crate::Array;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    columns: Vec<(String, Array)>,
}

impl Table {
    pub fn new<Name: AsRef<str>>(columns: impl IntoIterator<Item = (Name, Array)>) -> Result<Self> {
        let mut table = Self::default();
        columns.into_iter().try_for_each(|(name, column)| table.set(name.as_ref(), column))?;
        Ok(table)
    }

    pub fn columns(&self) -> &[(String, Array)] {
        &self.columns
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.rows())
    }

    /// The place of the column of that name or, failing that, of the same in another letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        let exact = self.columns.iter().position(|(own, _)| own == name);
        exact.or_else(|| self.columns.iter().position(|(own, _)| own.eq_ignore_ascii_case(name)))
    }

    pub fn column(&self, name: &str) -> Result<&Array> {
        let unknown = || Error::unknown("column", name, self.columns.iter().map(|(own, _)| own.as_str()));
        self.position(name).map(|place| &self.columns[place].1).ok_or_else(unknown)
    }

    /// Adds or replaces a column. Vectors of two or three become `name_x`, `name_y` and `name_z`.
    pub fn set(&mut self, name: &str, column: Array) -> Result<()> {
        match *column.shape() {
            [_] => {}
            [_, width @ (2 | 3)] => {
                let axes = ["x", "y", "z"].iter().take(width).enumerate();
                return axes
                    .into_iter()
                    .try_for_each(|(k, axis)| self.set(&format!("{name}_{axis}"), column.component(k)));
            }
            _ => {
                return Err(Error::input(format!(
                    "the column `{name}` cannot have the shape {:?}",
                    column.shape()
                )));
            }
        }
        if !self.columns.is_empty() && column.rows() != self.rows() {
            let (own, others) = (column.rows(), self.rows());
            return Err(Error::input(format!(
                "the column `{name}` has {own} rows, and the table has {others}"
            )));
        }
        match self.columns.iter_mut().find(|(own, _)| own == name) {
            Some((_, present)) => *present = column,
            None => self.columns.push((name.to_owned(), column)),
        }
        Ok(())
    }

    /// The given rows, which must exist.
    #[must_use]
    pub fn take(&self, rows: &[usize]) -> Self {
        Self {
            columns: self.columns.iter().map(|(name, column)| (name.clone(), column.take(rows))).collect(),
        }
    }

    /// Each column's `name [unit]`, or its name alone where it has no unit.
    pub fn headers(&self) -> Vec<String> {
        let header = |(name, column): &(String, Array)| {
            if column.unit.is_none() { name.clone() } else { format!("{name} [{}]", column.unit) }
        };
        self.columns.iter().map(header).collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ROWS_SHOWN: usize = 6;
        let cells = |((_, column), header): (&(String, Array), String)| {
            let bare = column.clone().with_unit(Default::default());
            let values = (0..self.rows().min(ROWS_SHOWN)).map(|row| format!("{:.7}", bare.value(row)));
            let cells: Vec<_> = std::iter::once(header).chain(values).collect();
            let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
            cells.iter().map(|cell| format!("  {cell:>width$}")).collect()
        };
        let columns: Vec<Vec<String>> = self.columns.iter().zip(self.headers()).map(cells).collect();
        write!(out, "table of {} rows", self.rows())?;
        for line in 0..columns.first().map_or(0, Vec::len) {
            write!(out, "\n{}", columns.iter().map(|column| column[line].as_str()).collect::<String>())?;
        }
        if self.rows() > ROWS_SHOWN { out.write_str("\n  …") } else { Ok(()) }
    }
}
