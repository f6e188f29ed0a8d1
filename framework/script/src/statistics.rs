//! Statistics of arrays, lists and fields. A field's are taken where its values are.

use std::any::TypeId;

use consort_formats::{Array, Data, Datum, Statistics};
use consort_sdk::{Error, Result};

use crate::arithmetic::flags;
use crate::bindings::{Bindings, known};
use crate::convert::{count, to_dynamic};
use crate::fields::FieldHandle;

#[derive(Clone, Copy)]
pub struct Statistic {
    name: &'static str,
    /// The fewest values that it is defined for.
    fewest: usize,
    /// Whether that of whole numbers is whole.
    whole: bool,
    compute: fn(&dyn Statistics) -> Result<f64>,
}

const STATISTICS: [Statistic; 6] = [
    Statistic { name: "sum", fewest: 0, whole: true, compute: |values| values.sum() },
    Statistic { name: "mean", fewest: 1, whole: false, compute: |values| values.mean() },
    Statistic { name: "min", fewest: 1, whole: true, compute: |values| Ok(values.extremes()?.min) },
    Statistic { name: "max", fewest: 1, whole: true, compute: |values| Ok(values.extremes()?.max) },
    Statistic { name: "sd", fewest: 2, whole: false, compute: |values| values.sd() },
    Statistic { name: "rms", fewest: 1, whole: false, compute: |values| values.rms() },
];

pub fn register(bindings: &mut Bindings) {
    for statistic in STATISTICS {
        bindings.raw(statistic.name, &[TypeId::of::<FieldHandle>()], move |_, arguments| {
            statistic.of_field(&known(arguments[0])).map(to_dynamic)
        });
        bindings.function(statistic.name, 1..=1, move |given| {
            let array = given[0].array()?;
            Ok(statistic.results(&array, vec![statistic.of(&array)?]).value(0))
        });
    }
    bindings.function("along", 3..=3, |given| {
        Statistic::named(crate::convert::text(&given[2])?)?.along(&given[0].array()?, count(&given[1])?)
    });
    bindings.function("any", 1..=1, |given| Ok(Datum::Bool(flags(&given[0].array()?)?.contains(&true))));
    bindings.function("all", 1..=1, |given| Ok(Datum::Bool(!flags(&given[0].array()?)?.contains(&false))));
    for (name, extreme) in [("argmin", STATISTICS[2]), ("argmax", STATISTICS[3])] {
        bindings.function(name, 1..=1, move |given| {
            let array = given[0].array()?;
            let wanted = extreme.of(&array)?;
            Ok(Datum::Integer(
                array.numbers()?.iter().position(|&value| value == wanted || value.is_nan()).unwrap_or(0)
                    as i64,
            ))
        });
    }
}

impl Statistic {
    pub fn named(name: &str) -> Result<Self> {
        let unknown = || Error::unknown("statistic", name, STATISTICS.map(|statistic| statistic.name));
        STATISTICS.into_iter().find(|statistic| statistic.name == name).ok_or_else(unknown)
    }

    pub fn of_field(self, field: &FieldHandle) -> Result<Datum> {
        field.statistic(self.whole, |values| self.of(values))
    }

    fn of(self, values: &dyn Statistics) -> Result<f64> {
        if values.count() < self.fewest {
            return Err(Error::input(format!(
                "`{}` needs at least {} value(s), and there are {}",
                self.name,
                self.fewest,
                values.count()
            )));
        }
        (self.compute)(values)
    }

    /// A column of results, in the unit of the `source` and whole if its values are.
    fn results(self, source: &Array, values: Vec<f64>) -> Array {
        let whole = self.whole
            && matches!(source.data(), Data::Integer(_) | Data::Bool(_))
            && values.iter().all(|value| value.abs() < 9e15);
        let data = if whole {
            Data::Integer(values.into_iter().map(|value| value as i64).collect())
        } else {
            Data::F64(values)
        };
        Array::column(data).with_unit(source.unit.clone())
    }

    /// One result for each group of a column's rows. It is NaN for a group too small to have one.
    pub fn of_groups(self, column: &Array, groups: &[Vec<usize>]) -> Result<Array> {
        let numbers = column.numbers()?;
        let each = groups
            .iter()
            .map(|rows| (self.compute)(&rows.iter().map(|&row| numbers[row]).collect::<Vec<_>>().as_slice()));
        Ok(self.results(column, each.collect::<Result<_>>()?))
    }

    /// Reduces one axis away.
    fn along(self, array: &Array, axis: usize) -> Result<Datum> {
        let mut shape = array.shape().to_vec();
        if axis >= shape.len() {
            return Err(Error::input(format!(
                "an array of shape {shape:?} has no axis {axis}, counted from 0"
            )));
        }
        let lined_up = array
            .transpose(&(0..shape.len()).filter(|&other| other != axis).chain([axis]).collect::<Vec<_>>());
        let (numbers, length) = (lined_up.numbers()?, shape.remove(axis));
        let each = (0..consort_formats::memory::room_for("the result", &shape, 8)?)
            .map(|line| self.of(&&numbers[line * length..][..length]));
        let results = self.results(array, each.collect::<Result<_>>()?);
        Ok(if shape.is_empty() { results.value(0) } else { Datum::Array(results.reshape(&shape)?) })
    }
}
