//! Which parameter values a sweep's members take.

use std::path::Path;

use consort_formats::file::Input;
use consort_formats::{Datum, Quantity, csv};
use consort_sdk::random::derive_key;
use consort_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

pub const MOST_MEMBERS: usize = 1_000_000;

/// Parameters that change together, and their values in rows, as `--set` takes them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub names: Vec<String>,
    pub kinds: Vec<Kind>,
    pub rows: Vec<Vec<String>>,
}

/// What a parameter's default makes it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Text,
    Whole,
    Other,
}

type KindOf<'a> = &'a (dyn Fn(&str) -> Kind + Sync);

/// Numbers between two ends, by the share of the way.
struct Range {
    ends: [f64; 2],
    unit: String,
    is_logarithmic: bool,
    count: Option<usize>,
}

impl Range {
    /// From `LOW..HIGH`, then perhaps `:COUNT`, then perhaps `:log`. None for other text.
    fn parse(text: &str) -> Result<Option<Self>> {
        let Some((low, rest)) = text.split_once("..") else { return Ok(None) };
        let (rest, is_logarithmic) = rest.strip_suffix(":log").map_or((rest, false), |rest| (rest, true));
        let (high, count) = rest.split_once(':').map_or((rest, None), |(high, count)| (high, Some(count)));
        let (Ok(low), Ok(high)) = (Quantity::parse(low), Quantity::parse(high)) else { return Ok(None) };
        let wrong =
            || Error::input(format!("a range has 2 to {MOST_MEMBERS} values")).help("write LOW..HIGH:COUNT");
        let count = count
            .map(|own| own.parse().ok().filter(|own| (2..=MOST_MEMBERS).contains(own)).ok_or_else(wrong))
            .transpose()?;
        let ends = [if low.unit.is_none() { low.value } else { low.value_in(&high.unit)? }, high.value];
        if is_logarithmic && (ends[0] <= 0.0 || ends[1] <= 0.0) {
            return Err(Error::input("a logarithmic range needs ends above zero"));
        }
        Ok(Some(Self { ends, unit: high.unit.to_string(), is_logarithmic, count }))
    }

    fn at(&self, share: f64) -> String {
        let [low, high] = self.ends;
        let value = if self.is_logarithmic {
            low * (high / low).powf(share)
        } else {
            low * (1.0 - share) + high * share
        };
        // Twelve digits hide the rounding, so whole values stay whole.
        format!("{} {}", format!("{value:.11e}").parse().unwrap_or(value), self.unit).trim_end().to_owned()
    }
}

/// Between semicolons if it has any, and else between commas. Bare numbers take the last one's unit.
fn listed(text: &str, kind: Kind) -> Vec<String> {
    let all: Vec<_> = text.split(if text.contains(';') { ';' } else { ',' }).collect();
    let unit = all
        .last()
        .and_then(|last| Quantity::parse(last).ok())
        .map(|last| last.unit)
        .filter(|unit| !unit.is_none() && kind != Kind::Text);
    let spell = |own: &&str| match &unit {
        Some(unit) if own.trim().parse::<f64>().is_ok() => format!("{} {unit}", own.trim()),
        _ => (*own).to_owned(),
    };
    all.iter().map(spell).collect()
}

/// Each of `count` equal shares of a range once, in a random order and at a random place within it.
/// A whole number stands for all that round to it.
fn latin(mut range: Range, kind: Kind, count: usize, key: u64) -> Vec<String> {
    if kind == Kind::Whole {
        let half = 0.499_999f64.copysign(range.ends[1] - range.ends[0]);
        range.ends = [range.ends[0] - half, range.ends[1] + half];
    }
    let spell = |text: String| {
        text.parse::<f64>()
            .ok()
            .filter(|_| kind == Kind::Whole)
            .map_or(text, |own| (own.round() + 0.0).to_string())
    };
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by_key(|&place| derive_key(key, 2 * place as u128));
    let within = |place: usize| (derive_key(key, 2 * place as u128 + 1) >> 11) as f64 / (1u64 << 53) as f64;
    order
        .into_iter()
        .map(|place| range.at((place as f64 + within(place)) / count as f64))
        .map(spell)
        .collect()
}

fn together(columns: Vec<(String, Vec<String>)>, kind_of: KindOf) -> Result<Option<Axis>> {
    let Some((first, count)) = columns.first().map(|own| (&own.0, own.1.len())) else { return Ok(None) };
    if let Some((name, other)) = columns.iter().find(|own| own.1.len() != count) {
        return Err(Error::input(format!(
            "--together: `{first}` has {count} values, and `{name}` has {}",
            other.len()
        )));
    }
    let rows = (0..count).map(|row| columns.iter().map(|own| own.1[row].clone()).collect()).collect();
    let kinds = columns.iter().map(|own| kind_of(&own.0)).collect();
    Ok(Some(Axis { kinds, names: columns.into_iter().map(|own| own.0).collect(), rows }))
}

fn from_file(path: &Path, kind_of: KindOf) -> Result<Option<Axis>> {
    let table = csv::read_keeping_text(&Input::open(path)?, &|name| kind_of(name) == Kind::Text)?;
    let mut columns = Vec::new();
    for (name, column) in table.columns() {
        let is_missing = |value: &Datum| match value {
            Datum::Number(own) => !own.value.is_finite(),
            other => other.to_string().is_empty() && kind_of(name) != Kind::Text,
        };
        let spell = |row: usize| match column.value(row) {
            own if is_missing(&own) => {
                Err(Error::input(format!("{}: row {} has no value for `{name}`", path.display(), row + 1)))
            }
            own => Ok(own.to_string()),
        };
        columns.push((name.clone(), (0..table.rows()).map(spell).collect::<Result<Vec<_>>>()?));
    }
    together(columns, kind_of)?
        .filter(|own| !own.rows.is_empty())
        .map(Some)
        .ok_or_else(|| Error::input(format!("{} has no rows", path.display())))
}

/// The members are all combinations of one row from each.
pub fn axes(
    varied: &[(String, String)],
    are_together: bool,
    samples: Option<usize>,
    file: Option<&Path>,
    seed: u64,
    kind_of: KindOf,
) -> Result<Vec<Axis>> {
    let (mut lists, mut sampled) = (Vec::new(), Vec::new());
    for (place, (name, text)) in varied.iter().enumerate() {
        let blame = |error: Error| error.within(format!("--vary {name}"));
        match (Range::parse(text).map_err(blame)?, samples) {
            (None, _) => lists.push((name.clone(), listed(text, kind_of(name)))),
            (Some(range @ Range { count: Some(count), .. }), _) => {
                lists.push((
                    name.clone(),
                    (0..count).map(|n| range.at(n as f64 / (count - 1) as f64)).collect(),
                ));
            }
            (Some(range), Some(count)) => sampled
                .push((name.clone(), latin(range, kind_of(name), count, derive_key(seed, place as u128)))),
            (Some(_), None) => {
                return Err(blame(
                    Error::input("the range has no count").help("write LOW..HIGH:COUNT, or give --latin N"),
                ));
            }
        }
    }
    if samples.is_some() && sampled.is_empty() {
        return Err(Error::input("--latin has no range to sample").help("give --vary NAME=LOW..HIGH"));
    }
    let groups = if are_together { vec![lists] } else { lists.into_iter().map(|own| vec![own]).collect() };
    let all = groups
        .into_iter()
        .chain([sampled])
        .map(|own| together(own, kind_of))
        .chain(file.map(|path| from_file(path, kind_of)));
    all.filter_map(Result::transpose).collect()
}
