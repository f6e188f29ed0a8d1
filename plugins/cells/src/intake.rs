//! From a table to new cells. Nothing changes unless every row is sound.

use consort_sdk::ranks::Team;
use consort_sdk::{AnyTable, ElementType, Error, Given, Result, rounded};

use crate::columns::{Column, Keeping, MOST_IDS, diameter_of};
use crate::engine::Cells;
use crate::fates::Fate;
use crate::params::Bound;
use crate::population::Population;
use crate::rows::bytes_of;
use crate::space::AXES;

/// New cells' values, in the engine's units. NaN stands for the default.
#[derive(Default)]
pub struct Arrivals {
    pub count: usize,
    /// By column and component.
    pub values: Vec<(String, usize, Vec<f64>)>,
}

/// The column and the component that a table's header names, in any letter case.
pub fn heading<'a>(all: &'a Population, header: &str) -> Option<(&'a Column, usize)> {
    let named = |name: &str| {
        let fields = all.columns.iter().filter(|column| column.is_field());
        fields
            .clone()
            .find(|column| column.name() == name)
            .or_else(|| fields.clone().find(|own| own.name().eq_ignore_ascii_case(name)))
    };
    let axis = |name: &str| AXES.iter().position(|axis| axis.eq_ignore_ascii_case(name));
    let part = || {
        let (name, part) = header.rsplit_once('_').unwrap_or(("position", header));
        named(name).filter(|column| column.width() == 3).zip(axis(part))
    };
    let whole = named(if header.eq_ignore_ascii_case("radius") { "diameter" } else { header });
    whole.map(|column| (column, 0)).or_else(part)
}

impl Arrivals {
    pub fn from_table(all: &Population, table: &AnyTable) -> Result<Self> {
        let mut own = Self::default();
        for (header, given) in &table.0 {
            let known =
                all.columns.iter().filter(|column| column.keeping == Keeping::Field).map(Column::name);
            let (column, part) =
                heading(all, header).ok_or_else(|| Error::unknown("field", header, known))?;
            if column.keeping == Keeping::Derived && column.name() != "volume" {
                return Err(Error::input(format!("the engine computes `{header}`"))
                    .help("leave that column out, or rename it"));
            } else if column.width() == 3 && header.eq_ignore_ascii_case(column.name()) {
                return Err(Error::input(format!("`{header}` is a vector"))
                    .help(format!("give {header}_x, {header}_y and {header}_z")));
            } else if matches!(given, Given::Labels { rows, .. } if rows.is_empty()) {
                continue;
            }
            let mut numbers = column.numbers(given).map_err(|error| match column.name() {
                "position" => Error { message: error.message.replacen("position", header, 1), ..error },
                _ => error,
            })?;
            if header.eq_ignore_ascii_case("radius") {
                numbers.iter_mut().for_each(|radius| *radius *= 2.0);
            }
            own.push(all, column.name(), part, numbers)?;
        }
        Ok(own)
    }

    pub fn push(&mut self, all: &Population, name: &str, part: usize, mut numbers: Vec<f64>) -> Result<()> {
        let column = all.column(name);
        if let Some(row) = numbers.iter().position(|&value| !(value.is_nan() || column.accepts(value))) {
            return Err(column.refusal(numbers[row]).within(format!("in row {} of the cells", row + 1)));
        } else if name == "volume" {
            numbers.iter_mut().for_each(|volume| *volume = diameter_of(*volume));
            return self.push(all, "diameter", 0, numbers);
        } else if self.get(name, part).is_some() {
            return Err(Error::input(format!("two columns give the cells' `{name}`")).help("leave one out"));
        }
        self.count = numbers.len();
        self.values.push((name.to_owned(), part, numbers));
        Ok(())
    }

    pub fn get(&self, name: &str, part: usize) -> Option<&[f64]> {
        self.values.iter().find(|own| (own.0.as_str(), own.1) == (name, part)).map(|own| &own.2[..])
    }

    /// Gives the rows ids, or checks theirs, and repeats them for each replicate unless they name one.
    fn identify(&mut self, next_id: i64, replicates: u32) -> Result<()> {
        let count = self.count;
        if self.get("id", 0).is_none() {
            self.values.push(("id".into(), 0, (next_id..).take(count).map(|id| id as f64).collect()));
        }
        let mut sorted: Vec<_> = self.get("id", 0).unwrap_or_default().iter().map(|&id| id as i64).collect();
        sorted.sort_unstable();
        let (lowest, span) = (sorted[0], sorted[count - 1] - sorted[0] + 1);
        let copies = if self.get("replicate", 0).is_some() { 1 } else { replicates as usize };
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            let rows =
                self.get("id", 0).into_iter().flatten().enumerate().filter(|(_, id)| **id == pair[0] as f64);
            let rows: Vec<_> = rows.map(|(row, _)| (row + 1).to_string()).take(2).collect();
            return Err(Error::input(format!(
                "duplicate ids: rows {} of the cells both have the id {}",
                rows.join(" and "),
                pair[0]
            )));
        } else if lowest < next_id || lowest.saturating_add(span.saturating_mul(copies as i64)) > MOST_IDS {
            return Err(Error::input(format!(
                "new ids must be from {next_id} up, since none is used twice, and below 2^40"
            ))
            .help("leave the column `id` out, and the engine counts on"));
        } else if self
            .get("replicate", 0)
            .is_some_and(|own| own.iter().any(|&number| number >= replicates.into()))
        {
            return Err(Error::input(format!(
                "`replicate` must be below `replicates`, which is {replicates}"
            )));
        } else if copies > 1 {
            for (name, _, values) in &mut self.values {
                let shift = if name == "id" { span as f64 } else { 0.0 };
                *values = (0..copies)
                    .flat_map(|copy| values.iter().map(move |value| value + copy as f64 * shift))
                    .collect();
            }
            self.values.push((
                "replicate".into(),
                0,
                (0..copies * count).map(|row| (row / count) as f64).collect(),
            ));
            self.count *= copies;
        }
        Ok(())
    }
}

impl Cells {
    pub fn add(&mut self, mut new: Arrivals) -> Result<()> {
        let all = &mut self.all;
        if new.count == 0 {
            return Ok(());
        } else if new.get("position", 0).is_none() || new.get("position", 1).is_none() {
            return Err(Error::input("the cells need the columns `x` and `y`"));
        } else if let Some(row) = new
            .get("position", 2)
            .filter(|_| all.space.dimensions == 2)
            .and_then(|z| z.iter().position(|z| z.abs() > 0.0))
        {
            return Err(Error::input(format!(
                "in two dimensions z must be 0, and in row {} of the cells it is not",
                row + 1
            )));
        }
        warn_of_misfits(all, &new);
        let count = new.count * if new.get("replicate", 0).is_some() { 1 } else { all.replicates as usize };
        let own = all.ranks.share_of(count);
        all.admit(count, self.params.max_cells)?;
        all.reserve(own.len(), self.params.max_cells)?;
        new.identify(self.lineage.next_id, all.replicates)?;
        let minutes = self.now.seconds() / 60.0;
        if new.get("born", 0).is_none() && minutes > 0.0 {
            new.values.push(("born".into(), 0, vec![minutes; new.count]));
        }
        for (_, _, born) in new.values.iter_mut().filter(|own| own.0 == "born") {
            let ahead = born.iter().copied().fold(minutes, f64::max) - minutes;
            if ahead > 0.0 {
                all.host.warn(&format!(
                    "cells: births lie in the future, so all are moved back by {} min",
                    rounded(ahead)
                ));
                born.iter_mut().for_each(|born| *born -= ahead);
            }
        }
        let named = new.values.iter().map(|own| own.0.as_str()).chain(self.types.columns());
        let named: Vec<_> = named.filter(|name| all.column(name).keeping == Keeping::Field).collect();
        all.keep(&named)?;
        if self.lineage.next_id == 0 && all.real == ElementType::F32 {
            choose_origin(all, &new);
        }

        let (first, mut staged) = (all.count, Vec::new());
        let filled = |name: &str, part: usize| {
            let (given, kinds, column) = (new.get(name, part), new.get("type", 0), all.column(name));
            let (usual, types) = (all.column("type").default[0], &self.types);
            let by_type: Vec<_> = (0..all.column("type").field.labels.len())
                .map(|kind| types.default_for(name, kind))
                .collect();
            let fallback = if name == "mass" && all.density.is_some() { 0.0 } else { column.default[part] };
            move |row: usize| match given.map(|given| given[row]).filter(|value| !value.is_nan()) {
                Some(value) => value,
                None => by_type[kinds.map_or(usual, |kinds| kinds[row]) as usize]
                    .map_or(fallback, |own| own[part]),
            }
        };
        let packed =
            [filled("position", 0), filled("position", 1), filled("position", 2), filled("diameter", 0)];
        let points = own
            .clone()
            .flat_map(|row| [0, 1, 2, 3].map(|k| packed[k](row) - all.origin.get(k).unwrap_or(&0.0)));
        let mut points = all.host.buffer_from("new cells", &bytes_of(all.real, points))?;
        for (place, column) in all.columns.iter().enumerate().filter(|(_, column)| column.values.is_some()) {
            let parts: Vec<_> = (0..column.width()).map(|part| filled(column.name(), part)).collect();
            let value = |(row, part): (usize, usize)| parts[part](row);
            let values = own.clone().flat_map(|row| (0..parts.len()).map(move |part| (row, part))).map(value);
            staged.push((place, all.host.buffer_from("new cells", &bytes_of(column.element, values))?));
        }
        let founders: Vec<_> = {
            let [id, parent, born, dead, necrotic] =
                ["id", "parent", "born", "dead", "necrotic"].map(|name| filled(name, 0));
            let fate = |row| {
                (dead(row) != 0.0).then(|| if necrotic(row) != 0.0 { Fate::Necrose } else { Fate::Die })
            };
            (0..new.count).map(|row| (id(row) as i64, parent(row) as i64, born(row), fate(row))).collect()
        };
        drop(packed);
        let row = all.point_bytes();
        all.mover.append(&mut points, &mut all.points, own.len(), first, row)?;
        for (place, mut values) in staged {
            let (row, column) = (all.columns[place].row_bytes(), &mut all.columns[place].values);
            column
                .iter_mut()
                .try_for_each(|column| all.mover.append(&mut values, column, own.len(), first, row))?;
        }
        all.copy_cells(&[], &[], first + own.len())?;
        for (id, parent, born, fate) in founders {
            self.lineage.begin(id, parent, born);
            fate.into_iter().for_each(|fate| self.lineage.end(id, fate, minutes));
        }
        self.has_tractor |= new.values.iter().any(|own| own.0 == "tractor");
        self.confine()?;
        self.all.migrate()
    }
}

/// Likely slips: a layer in three dimensions, and a box that is smaller than its cells' spread.
fn warn_of_misfits(all: &Population, new: &Arrivals) {
    const LAYER: usize = 20;
    let is_level = new.get("position", 2).is_none_or(|z| z.iter().all(|&z| z == 0.0));
    if new.count >= LAYER && all.space.dimensions == 3 && is_level {
        all.host.warn("cells: those given are all at z = 0, and can still move along z; `dimensions: 2` keeps them in a plane");
    }
    for axis in (0..3).filter(|&axis| all.space.bounds[axis] == Bound::Closed) {
        let [low, high] = all.space.ends(axis, [0.0; 3]);
        let along = new.get("position", axis).unwrap_or_default();
        let outside = along.iter().filter(|&&own| own < low || own > high).count();
        if outside > 0 {
            let (name, low, high) = (AXES[axis], rounded(low), rounded(high));
            all.host.warn(&format!(
                "cells: {outside} lie outside {name} = {low} to {high} µm, and are moved onto the box's faces"
            ));
        }
    }
}

/// Single precision resolves positions best near the origin, so far cells get one in their middle.
fn choose_origin(all: &mut Population, new: &Arrivals) {
    let mut farthest = 0f64;
    for axis in 0..all.space.dimensions {
        let along = new.get("position", axis).unwrap_or(&[0.0]).iter().copied();
        let (low, high) = (along.clone().fold(f64::MAX, f64::min), along.fold(f64::MIN, f64::max));
        let [low, high] = all.space.corners.map_or([low, high], |corners| corners.map(|corner| corner[axis]));
        if low.midpoint(high).abs() > (high - low).max(500.0) {
            all.origin[axis] = low.midpoint(high).round();
        }
        farthest = farthest.max((low - all.origin[axis]).abs()).max((high - all.origin[axis]).abs());
    }
    if farthest >= 8192.0 {
        let resolution = rounded(2f64.powi(farthest.log2() as i32 - 23));
        all.host.warn(&format!("cells: in f32, the farthest cells make no move under half of {resolution} µm; use precision: \"f64\" if that matters"));
    }
}
