//! One rank's part of an array.

use std::ops::Range;

use crate::manifest::Kind;
use crate::{Array, Error, Param, Result, Value};

/// Some rows of an array whose other rows other ranks have.
///
/// In a saved state, the host puts all ranks' rows together, so a checkpoint is the same for any number of ranks. On
/// loading, each rank is given any part of them: [`Team::each_part`](super::Team::each_part) shows it the others.
#[derive(Clone, Debug)]
pub struct Rows {
    /// Of the whole array.
    pub shape: Vec<usize>,
    /// Which rows these are.
    pub place: Place,
    /// The first axis counts the rows.
    pub values: Array,
}

/// Which rows of the whole some are.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// Every row, in order.
    All,
    /// The first row, how many lie together, and how far it is from the start of one such run to the next.
    Runs([usize; 3]),
    /// Each row's number in the whole.
    Numbered(Vec<u32>),
}

impl Place {
    /// All the rows in one range.
    pub fn range(rows: Range<usize>) -> Self {
        Self::Runs([rows.start, rows.len(), rows.len()])
    }

    /// The number in the whole of each of so many rows.
    pub fn numbers(&self, count: usize) -> impl Iterator<Item = usize> {
        self.runs(count).flatten()
    }

    /// The same, in ranges.
    pub fn runs(&self, count: usize) -> impl Iterator<Item = Range<usize>> {
        let ([first, length, period], numbers) = match self {
            Self::All => ([0, count, 0], &[][..]),
            Self::Runs(runs) => (*runs, &[][..]),
            Self::Numbered(numbers) => ([0; 3], &numbers[..]),
        };
        let even = (0..count.checked_div(length).unwrap_or(0)).map(move |run| first + run * period);
        even.map(move |start| start..start + length)
            .chain(numbers.iter().map(|&own| own as usize..own as usize + 1))
    }
}

impl Rows {
    /// A whole array.
    pub fn all(values: Array) -> Self {
        Self { shape: values.shape().to_vec(), place: Place::All, values }
    }

    /// A rank's rows among `total`. For a rank that is alone they are all.
    pub fn new(team: &impl super::Team, total: usize, place: impl FnOnce() -> Place, values: Array) -> Self {
        let shape = [&[total], &values.shape()[1..]].concat();
        Self { shape, place: if team.is_alone() { Place::All } else { place() }, values }
    }

    /// The ranks' lists, end to end.
    pub fn joined(team: &impl super::Team, values: Array) -> Result<Self> {
        let counts = team.join(vec![values.shape()[0]])?;
        let first: usize = counts[..team.rank()].iter().sum();
        Ok(Self::new(team, counts.iter().sum(), || Place::range(first..first + counts[team.rank()]), values))
    }

    /// How many rows are here.
    pub fn count(&self) -> usize {
        self.values.shape().first().copied().unwrap_or(0)
    }

    fn row_bytes(&self) -> usize {
        self.values.shape().iter().skip(1).product::<usize>() * self.values.element().bytes()
    }

    /// Puts them in their places among the whole array's bytes.
    pub fn copy_into(&self, whole: &mut [u8]) -> Result<()> {
        let (row, mut rest) = (self.row_bytes(), self.values.bytes());
        let copied = self.place.runs(self.count()).try_for_each(|run| {
            whole
                .get_mut(run.start * row..run.end * row)?
                .copy_from_slice(rest.split_off(..run.len() * row)?);
            Some(())
        });
        copied.ok_or_else(|| Error::failed("a rank has rows that lie outside their array"))
    }

    /// Whether a value is one of these, and not just an array.
    pub fn is_marked(value: &Value) -> bool {
        matches!(value.get(MARK), Some(Value::Array(_)))
    }
}

/// No other key of a state has such a name.
const MARK: &str = "consort.rows";

impl Param for Rows {
    fn kind() -> Kind {
        Kind::Any
    }

    /// A plain array is all its rows.
    fn from_value(mut value: Value) -> Result<Self> {
        if !matches!(value, Value::Map(_)) {
            return Array::from_value(value).map(Self::all);
        }
        let values = value.extract(MARK)?;
        let place = match (value.extract("runs")?, value.extract::<Option<Array>>("numbers")?) {
            (Some(runs), _) => Place::Runs(runs),
            (_, Some(numbers)) => Place::Numbered(numbers.to_vec()),
            _ => return Ok(Self::all(values)),
        };
        Ok(Self { shape: value.extract("shape")?, place, values })
    }

    fn into_value(self) -> Value {
        let (values, shape) = ((MARK, Value::Array(self.values)), ("shape", self.shape.into_value()));
        match self.place {
            Place::All => Value::map([values]),
            Place::Runs(runs) => Value::map([values, shape, ("runs", runs.into_value())]),
            Place::Numbered(numbers) => Value::map([values, shape, ("numbers", Value::vector(&numbers))]),
        }
    }
}
