//! Arrays with a unit, and perhaps a place on a grid.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use consort_sdk::bytemuck::cast_slice;
use consort_sdk::units::Unit;
use consort_sdk::{ElementType, Error, Grid, Result};
use rayon::prelude::*;

use crate::{Datum, Quantity, memory};

/// Text in an array. Equal labels can share their memory.
pub type Label = Arc<str>;

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    F32(Vec<f32>),
    F64(Vec<f64>),
    Integer(Vec<i64>),
    Bool(Vec<bool>),
    Text(Vec<Label>),
}

/// Makes `Data` of the same type as `$data` from `$body`, in which `$values` is the vector.
macro_rules! same_type {
    ($data:expr, $values:ident => $body:expr) => {
        match $data {
            Data::F32($values) => Data::F32($body),
            Data::F64($values) => Data::F64($body),
            Data::Integer($values) => Data::Integer($body),
            Data::Bool($values) => Data::Bool($body),
            Data::Text($values) => Data::Text($body),
        }
    };
}

impl Data {
    fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::Integer(values) => values.len(),
            Self::Bool(values) => values.len(),
            Self::Text(values) => values.len(),
        }
    }

    /// The type of numbers or bools, and how they lie in memory. Text has none.
    pub fn bytes(&self) -> Option<(ElementType, &[u8])> {
        Some(match self {
            Self::F32(values) => (ElementType::F32, cast_slice(values)),
            Self::F64(values) => (ElementType::F64, cast_slice(values)),
            Self::Integer(values) => (ElementType::I64, cast_slice(values)),
            Self::Bool(values) => (ElementType::Bool, cast_slice(values)),
            Self::Text(_) => return None,
        })
    }

    pub fn gather(&self, indices: impl Iterator<Item = usize>) -> Self {
        fn pick<T: Clone>(values: &[T], indices: impl Iterator<Item = usize>) -> Vec<T> {
            indices.map(|index| values[index].clone()).collect()
        }
        same_type!(self, values => pick(values, indices))
    }
}

/// Values of one type, with the last axis fastest. Copies share them.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    data: Arc<Data>,
    shape: Vec<usize>,
    pub unit: Unit,
    /// Where the values lie, for an array whose first three axes are a grid's.
    pub grid: Option<Arc<Grid>>,
    /// Why a column from a file is not all numbers, with the file and line.
    pub flaw: Option<Label>,
}

impl Array {
    /// # Panics
    /// If `shape` does not hold exactly the values.
    pub fn new(data: Data, shape: &[usize]) -> Self {
        assert!(
            !shape.is_empty() && data.len() == shape.iter().product::<usize>(),
            "the shape must fit the values"
        );
        Self { data: Arc::new(data), shape: shape.to_vec(), unit: Unit::default(), grid: None, flaw: None }
    }

    pub fn column(data: Data) -> Self {
        let rows = data.len();
        Self::new(data, &[rows])
    }

    #[must_use]
    pub fn with_unit(self, unit: Unit) -> Self {
        Self { unit, ..self }
    }

    /// Other values in the same shape, unit and place.
    #[must_use]
    pub fn with_data(&self, data: Data) -> Self {
        Self { unit: self.unit.clone(), grid: self.grid.clone(), ..Self::new(data, &self.shape) }
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The values to change in place, which must keep their number.
    pub fn data_mut(&mut self) -> &mut Data {
        Arc::make_mut(&mut self.data)
    }

    /// Whether another array holds the same values.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.data) > 1
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of values.
    pub fn size(&self) -> usize {
        self.data.len()
    }

    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    pub fn is_text(&self) -> bool {
        matches!(*self.data, Data::Text(_))
    }

    /// The values as `f64`; bools count as 0 and 1.
    pub fn numbers(&self) -> Result<Cow<'_, [f64]>> {
        if !matches!(*self.data, Data::F64(_)) {
            memory::room_for("an array in double precision", &self.shape, 8)?;
        }
        Ok(match &*self.data {
            Data::F64(values) => values.into(),
            Data::F32(values) => values.par_iter().map(|&value| f64::from(value)).collect::<Vec<_>>().into(),
            Data::Integer(values) => values.iter().map(|&value| value as f64).collect(),
            Data::Bool(values) => values.iter().map(|&value| f64::from(value)).collect(),
            Data::Text(_) => {
                return Err(Error::input(self.flaw.as_deref().unwrap_or("expected numbers, found text")));
            }
        })
    }

    /// The same, without a copy if they are `f64` and no other array shares them.
    pub fn into_numbers(mut self) -> Result<Vec<f64>> {
        match Arc::get_mut(&mut self.data) {
            Some(Data::F64(values)) => Ok(std::mem::take(values)),
            _ => self.numbers().map(Cow::into_owned),
        }
    }

    /// Every value times `factor`, now in `unit`. Single precision stays single.
    pub fn scaled(&self, factor: f64, unit: Unit) -> Result<Self> {
        if factor == 1.0 && !self.is_text() {
            return Ok(self.clone().with_unit(unit));
        }
        memory::room_for(
            "a converted array",
            &self.shape,
            if matches!(*self.data, Data::F32(_)) { 4 } else { 8 },
        )?;
        let data = match &*self.data {
            Data::F32(values) => {
                Data::F32(values.par_iter().map(|&value| (f64::from(value) * factor) as f32).collect())
            }
            _ => Data::F64(self.numbers()?.par_iter().map(|value| value * factor).collect()),
        };
        Ok(Self { flaw: self.flaw.clone(), ..self.with_data(data).with_unit(unit) })
    }

    pub fn to(&self, unit: &Unit) -> Result<Self> {
        self.scaled(self.unit.factor_to(unit)?, unit.clone())
    }

    /// The value at a flat index.
    pub fn value(&self, index: usize) -> Datum {
        let number = |value| Datum::Number(Quantity { value, unit: self.unit.clone() });
        match &*self.data {
            Data::F32(values) => number(f64::from(values[index])),
            Data::F64(values) => number(values[index]),
            Data::Integer(values) if self.unit.is_none() => Datum::Integer(values[index]),
            Data::Integer(values) => number(values[index] as f64),
            Data::Bool(values) => Datum::Bool(values[index]),
            Data::Text(values) => Datum::Text(values[index].to_string()),
        }
    }

    /// One value of a column, or one slice along the first axis.
    pub fn row(&self, index: usize) -> Datum {
        if self.shape.len() == 1 {
            return self.value(index);
        }
        Datum::Array(Self { shape: self.shape[1..].to_vec(), ..self.take(&[index]) })
    }

    /// The given rows, which must exist.
    #[must_use]
    pub fn take(&self, rows: &[usize]) -> Self {
        let width: usize = self.shape[1..].iter().product();
        fn pick<T: Clone + Send + Sync>(values: &[T], rows: &[usize], width: usize) -> Vec<T> {
            let all = (0..rows.len() * width).into_par_iter().with_min_len(1 << 15);
            all.map(|n| values[rows[n / width] * width + n % width].clone()).collect()
        }
        let data = same_type!(&*self.data, values => pick(values, rows, width));
        Self::new(data, &[&[rows.len()], &self.shape[1..]].concat()).with_unit(self.unit.clone())
    }

    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        if shape.is_empty()
            || shape.iter().try_fold(1usize, |size, &count| size.checked_mul(count)) != Some(self.size())
        {
            return Err(Error::input(format!("{} values do not fill the shape {shape:?}", self.size())));
        }
        Ok(Self { shape: shape.to_vec(), grid: None, ..self.clone() })
    }

    /// The array whose axis `n` is this one's axis `axes[n]`.
    #[must_use]
    pub fn transpose(&self, axes: &[usize]) -> Self {
        let shape: Vec<_> = axes.iter().map(|&axis| self.shape[axis]).collect();
        let strides: Vec<usize> = axes.iter().map(|&axis| self.shape[axis + 1..].iter().product()).collect();
        Self::new(self.data.gather(strided_offsets(&shape, &strides)), &shape).with_unit(self.unit.clone())
    }

    /// One index of the last axis, such as a vector's x.
    #[must_use]
    pub fn component(&self, index: usize) -> Self {
        let (&width, shape) = self.shape.split_last().expect("an array has an axis");
        let data = self.data.gather((index..self.size()).step_by(width));
        let grid = self.grid.clone().filter(|_| shape.len() >= 3);
        Self { unit: self.unit.clone(), grid, ..Self::new(data, shape) }
    }

    /// Joins arrays along their first axis, in the first one's unit.
    pub fn concatenate(parts: &[Self]) -> Result<Self> {
        let Some(first) = parts.first() else { return Ok(Self::column(Data::F64(Vec::new()))) };
        if let Some(odd) = parts.iter().find(|part| part.shape[1..] != first.shape[1..]) {
            return Err(Error::input(format!(
                "cannot join the shapes {:?} and {:?}",
                first.shape, odd.shape
            )));
        }
        let shape = [&[parts.iter().map(Self::rows).sum()], &first.shape[1..]].concat();
        memory::room_for("the joined array", &shape, 8)?;
        let mut joined = (*first.data).clone();
        for part in &parts[1..] {
            let part = if part.unit == first.unit { part.clone() } else { part.to(&first.unit)? };
            match (&mut joined, &*part.data) {
                (Data::F32(all), Data::F32(more)) => all.extend(more),
                (Data::Integer(all), Data::Integer(more)) => all.extend(more),
                (Data::Bool(all), Data::Bool(more)) => all.extend(more),
                (Data::Text(all), Data::Text(more)) => all.extend_from_slice(more),
                (Data::F64(all), _) => all.extend(part.numbers()?.iter()),
                _ => joined = Data::F64([Self::column(joined).numbers()?, part.numbers()?].concat()),
            }
        }
        Ok(Self::new(joined, &shape).with_unit(first.unit.clone()))
    }
}

/// Whether no node is a thousandth of a step from its twin. Files round their grids.
pub fn same_nodes(a: &Grid, b: &Grid) -> bool {
    let Ok(factor) = Unit::parse(&b.unit).and_then(|unit| unit.factor_to(&Unit::parse(&a.unit)?)) else {
        return false;
    };
    let step = a
        .steps
        .iter()
        .map(|step| step.iter().fold(0.0f64, |length, part| length.hypot(*part)))
        .fold(f64::INFINITY, f64::min);
    let corners = a.corners().into_iter();
    a.counts == b.counts
        && corners
            .flat_map(|node| a.position(node).into_iter().zip(b.position(node)))
            .all(|(a, b)| (a - b * factor).abs() < 1e-3 * step)
}

/// The offset of each value of `shape` in a strided layout, with the last axis fastest.
pub fn strided_offsets(shape: &[usize], strides: &[usize]) -> impl Iterator<Item = usize> + use<> {
    let mut axes: Vec<_> =
        shape.iter().zip(strides).map(|(&count, &stride)| (0, count, stride)).rev().collect();
    let mut next = 0;
    (0..shape.iter().product()).map(move |_: usize| {
        let offset = next;
        for (index, count, stride) in &mut axes {
            if *index + 1 < *count {
                (*index, next) = (*index + 1, next + *stride);
                break;
            }
            (*index, next) = (0, next - *index * *stride);
        }
        offset
    })
}

impl fmt::Display for Array {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_SHOWN: usize = 12;
        let bare = self.clone().with_unit(Unit::default());
        let mut values: Vec<_> =
            (0..self.size().min(MOST_SHOWN)).map(|index| bare.value(index).to_string()).collect();
        values.extend((self.size() > MOST_SHOWN).then(|| "…".to_owned()));
        write!(out, "[{}]", values.join(", "))?;
        if !self.unit.is_none() {
            write!(out, " {}", self.unit)?;
        }
        if self.shape.len() > 1 || self.size() > MOST_SHOWN {
            write!(
                out,
                " ({} values)",
                self.shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" × ")
            )?;
        }
        Ok(())
    }
}
