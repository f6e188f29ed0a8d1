//! A series is one value, a script's series, or a table of times and values.

use consort_sdk::units::Unit;
use consort_sdk::{AnyTable, Error, Given, Result, rounded};

use super::unit;

/// Rows joined by lines. A jump is two rows at one time.
#[derive(Default)]
pub struct Series {
    pub rows: Vec<[f64; 2]>,
    /// Zero unless it repeats.
    pub period: f64,
}

impl Series {
    pub fn constant(value: f64) -> Self {
        Self { rows: vec![[0.0, value]], period: 0.0 }
    }

    pub fn new(given: &Given, wanted: &Unit) -> Result<Self> {
        let columns = match given {
            Given::Whole(_) | Given::Number(..) => return given.number(wanted).map(Self::constant),
            Given::Table(AnyTable(columns)) if columns.len() == 2 => {
                let is_swapped =
                    columns[1].1.unit().factor_to(&unit("s")).is_ok() && !columns[1].1.unit().is_none();
                [usize::from(is_swapped), usize::from(!is_swapped)].map(|k| &columns[k].1)
            }
            Given::Map(_) => {
                given.check_keys(&["time", "value", "between", "repeat"])?;
                [given.required("time")?, given.required("value")?]
            }
            Given::Nothing => return Err(Error::input("it is missing")),
            other => {
                return Err(other.mismatch("a value, a series, or a table of two columns: time and value"));
            }
        };
        if matches!(columns[0], Given::Labels { .. }) {
            return Err(Error::input("the times are no numbers").help(
                "give seconds from the start or, in a script, series(table) and a simulation with a `start`",
            ));
        }
        let mut rows = rows(columns, [("time", &unit("s")), ("value", wanted)])?;
        let period = given.get("repeat").map_or(Ok(0.0), |own| own.number(&unit("s")))?;
        if period > 0.0 {
            rows.push([rows[0][0] + period, rows[0][1]]);
        }
        if given.get("between") == Some(&Given::Text("step".into())) {
            rows = [rows[0]]
                .into_iter()
                .chain(rows.windows(2).flat_map(|pair| [[pair[1][0], pair[0][1]], pair[1]]))
                .collect();
        }
        Ok(Self { rows, period })
    }

    /// The discharge for each level above `datum`.
    pub fn rating(given: &Given, datum: f64) -> Result<Self> {
        let column = |name: &str| match given {
            Given::Table(AnyTable(columns)) => {
                columns.iter().find(|own| own.0.eq_ignore_ascii_case(name)).map(|own| &own.1)
            }
            _ => given.get(name),
        };
        let (level, discharge) = column("level")
            .zip(column("discharge"))
            .ok_or_else(|| Error::input("it takes a table with the columns `level` and `discharge`"))?;
        let rows = rows([level, discharge], [("level", &unit("m")), ("discharge", &unit("m^3/s"))])?;
        Self { rows, period: 0.0 }.not_negative().map(|own| own.above(datum, 0))
    }

    pub fn not_negative(self) -> Result<Self> {
        match self.rows.iter().find(|row| row[1] < 0.0) {
            Some(row) => Err(Error::input(format!(
                "it cannot be negative, and is {} at {}",
                rounded(row[1]),
                rounded(row[0])
            ))),
            None => Ok(self),
        }
    }

    /// With one column measured from a datum.
    pub fn above(mut self, datum: f64, column: usize) -> Self {
        self.rows.iter_mut().for_each(|row| row[column] -= datum);
        self
    }
}

fn rows(columns: [&Given; 2], kinds: [(&str, &Unit); 2]) -> Result<Vec<[f64; 2]>> {
    let [first, second] = [0, 1].map(|k| {
        columns[k].numbers(kinds[k].1).map_err(|error| error.within(format!("the {}s", kinds[k].0)))
    });
    let ((first, second), (name, unit)) = ((first?, second?), kinds[0]);
    if first.is_empty() || first.len() != second.len() {
        return Err(Error::input(format!(
            "it has {} {name}s and {} {}s",
            first.len(),
            second.len(),
            kinds[1].0
        )));
    } else if let Some(row) = (1..first.len()).find(|&row| first[row] < first[row - 1]) {
        let (before, after) = (rounded(first[row - 1]), rounded(first[row]));
        return Err(Error::input(format!(
            "the {name}s go backwards in row {}, from {before} {unit} to {after} {unit}",
            row + 1
        ))
        .help("sort the rows"));
    }
    Ok(first.into_iter().zip(second).map(|(at, value)| [at, value]).collect())
}
