//! The cells' columns, in an order that the engine changes as it likes.

use std::f64::consts::FRAC_PI_6;

use consort_expr::{Operand, Runner, Sheet, Val};
use consort_sdk::ranks::{Ranks, Team};
use consort_sdk::search::Points;
use consort_sdk::{Buffer, ElementType, Error, Host, Result, Strided};

use crate::columns::{Column, Keeping};
use crate::rows::Mover;
use crate::slabs::Slabs;
use crate::space::Space;

pub struct Population {
    pub host: Host,
    pub on_gpu: bool,
    pub real: ElementType,
    pub space: Space,
    pub replicates: u32,
    pub ranks: Ranks,
    pub slabs: Slabs,
    /// This rank's cells, those of the ranks before it, and those of all.
    pub count: usize,
    pub first: usize,
    pub total: usize,
    /// x, y and z from `origin`, and the diameter, whose sign is the mechanics' own. It has a row to spare.
    pub points: Buffer<u8>,
    /// Zero, unless single precision would lose too much that way.
    pub origin: [f64; 3],
    pub columns: Vec<Column>,
    /// The mass of a volume, if that stands for the masses that are not given. Those are kept as zero.
    pub density: Option<f64>,
    pub changes: Changes,
    pub runner: Runner,
    pub mover: Mover,
    /// For reordering: a buffer for each size of row.
    spares: Vec<(usize, Buffer<u8>)>,
    moves: Buffer<u32>,
}

/// Counters that rise, by which what was worked out from the cells knows that it is out of date.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Changes {
    /// With any change at all.
    pub any: u64,
    /// When cells come, go or lose their bonds, or are placed by anything but the mechanics.
    pub places: u64,
    /// When the order changes, or `places` does.
    pub slots: u64,
    /// When a size or the strength of a force may have changed.
    pub strengths: u64,
    /// The sum, over all changes of size, of the most that a diameter grew.
    pub growth: f64,
}

/// A cell on a sheet.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub all: &'a Population,
    pub sheet: &'a Sheet<'a>,
}

impl Changes {
    pub fn edited(&mut self) {
        self.any += 1;
    }

    pub fn resized(&mut self, growth: f64) {
        *self = Self {
            any: self.any + 1,
            strengths: self.strengths + 1,
            growth: self.growth + growth.max(0.0),
            ..*self
        };
    }

    pub fn placed(&mut self) {
        *self = Self { any: self.any + 1, places: self.places + 1, slots: self.slots + 1, ..*self };
    }

    pub fn replaced(&mut self) {
        self.placed();
        self.resized(0.0);
    }
}

impl Population {
    pub fn new(
        host: &Host,
        ranks: Ranks,
        on_gpu: bool,
        real: ElementType,
        space: Space,
        replicates: u32,
    ) -> Result<Self> {
        Ok(Self {
            host: host.clone(),
            on_gpu,
            real,
            space,
            replicates,
            ranks,
            slabs: Slabs::default(),
            count: 0,
            first: 0,
            total: 0,
            points: host.buffer("the cells' positions", 4 * real.bytes())?,
            origin: [0.0; 3],
            columns: crate::columns::built_in(real),
            density: None,
            changes: Changes::default(),
            runner: Runner::new(host, on_gpu)?,
            mover: Mover::new(host, on_gpu)?,
            spares: Vec::new(),
            moves: host.buffer("rows to move", 0)?,
        })
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name() == name)
    }

    /// # Panics
    /// If there is no such column.
    pub fn column(&self, name: &str) -> &Column {
        &self.columns[self.find(name).unwrap_or_else(|| panic!("there is no column `{name}`"))]
    }

    pub fn column_mut(&mut self, name: &str) -> &mut Column {
        let place = self.find(name).unwrap_or_else(|| panic!("there is no column `{name}`"));
        &mut self.columns[place]
    }

    pub fn is_kept(&self, name: &str) -> bool {
        self.column(name).values.is_some()
    }

    /// Whether any cell may have a value that is not zero.
    pub fn has(&self, name: &str) -> bool {
        self.is_kept(name) || self.column(name).default != [0.0; 3]
    }

    /// One component of a column that is kept.
    pub fn strided(&self, name: &str, component: usize) -> Option<Strided<'_>> {
        let column = self.column(name);
        column.values.as_ref().map(|values| values.strided(column.element, component, column.width()))
    }

    pub fn point_bytes(&self) -> usize {
        4 * self.real.bytes()
    }

    pub fn packed(&self, part: usize) -> Strided<'_> {
        self.points.strided(self.real, part, 4)
    }

    pub fn for_search(&self) -> Points<'_> {
        Points {
            count: self.count,
            axes: [0, 1, 2].map(|axis| self.packed(axis)),
            size: Some(self.packed(3)),
            groups: self.strided("replicate", 0).map(|column| (column, self.replicates)),
            periods: self.space.periods(),
        }
    }

    pub fn sheet(&self, key: u64) -> Sheet<'_> {
        self.runner.sheet(self.count, key)
    }

    pub fn on<'a>(&'a self, sheet: &'a Sheet<'a>) -> Cell<'a> {
        Cell { all: self, sheet }
    }

    /// Gives columns their own memory, so that cells may differ in them.
    pub fn keep(&mut self, names: &[&str]) -> Result<()> {
        for &name in names {
            if self.is_kept(name) {
                continue;
            }
            let (column, rows) = (self.column(name), self.points.len() / self.point_bytes() - 1);
            let values = self.mover.buffer(&format!("the cells' `{name}`"), rows * column.row_bytes())?;
            let sheet = self.sheet(0);
            let follows_volume = name == "mass" && self.density.is_some();
            for part in (0..column.width()).filter(|&part| column.default[part] != 0.0 && !follows_volume) {
                sheet.store(
                    values.strided(column.element, part, column.width()),
                    self.on(&sheet).part(name, part),
                    1.0,
                );
            }
            sheet.run()?;
            self.column_mut(name).values = Some(values);
            self.changes.resized(0.0);
        }
        Ok(())
    }

    /// Each buffer with its name and its size of row.
    pub fn buffers<'a>(
        points: &'a mut Buffer<u8>,
        real: ElementType,
        columns: &'a mut [Column],
    ) -> impl Iterator<Item = (&'a str, &'a mut Buffer<u8>, usize)> {
        let kept = columns.iter_mut().filter_map(|column| {
            let row = column.row_bytes();
            Some((column.field.name.as_str(), column.values.as_mut()?, row))
        });
        std::iter::once(("position", points, 4 * real.bytes())).chain(kept)
    }

    /// Refuses to have so many more over all ranks.
    pub fn admit(&self, more: usize, most: usize) -> Result<()> {
        match self.total + more {
            wanted if wanted > most => Err(Error::failed(format!("`max_cells` is {most}"))
                .within(format!("growing from {} to {wanted} cells", self.total))),
            _ => Ok(()),
        }
    }

    /// Makes room for more cells. If there is none, nothing is lost.
    pub fn reserve(&mut self, more: usize, most: usize) -> Result<()> {
        let (count, wanted) = (self.count, self.count + more);
        let blame = |error: Error| error.within(format!("growing from {count} to {wanted} cells"));
        for (name, buffer, row) in Self::buffers(&mut self.points, self.real, &mut self.columns) {
            let (spare, label) = (usize::from(name == "position"), format!("the cells' `{name}`"));
            if buffer.len() < (wanted + spare) * row {
                let rows = if count == 0 { wanted } else { wanted.max(count + count / 4).min(most) };
                let mut larger = self.mover.buffer(&label, (rows + spare) * row).map_err(blame)?;
                self.mover.append(buffer, &mut larger, count, 0, row)?;
                *buffer = larger;
            }
        }
        Ok(())
    }

    /// Copies whole cells from some slots to others, and then has `count` of them.
    pub fn copy_cells(&mut self, sources: &[u32], targets: &[u32], count: usize) -> Result<()> {
        if !sources.is_empty() {
            // Its size follows the list's, since all of it goes to the device.
            let size = (2 * sources.len()).next_power_of_two().max(1024);
            if !(size..=4 * size).contains(&self.moves.len()) {
                self.moves = self.host.buffer("rows to move", size)?;
            }
            self.moves.overwrite()?[..2 * sources.len()].copy_from_slice(&[sources, targets].concat());
            for (_, buffer, row) in Self::buffers(&mut self.points, self.real, &mut self.columns) {
                self.mover.copy_within(buffer, &mut self.moves, sources.len(), row)?;
            }
        }
        self.count = count;
        self.changes.replaced();
        Ok(())
    }

    /// The last cells fill the holes.
    pub fn remove(&mut self, mut slots: Vec<u32>) -> Result<()> {
        if slots.is_empty() {
            return Ok(());
        }
        slots.sort_unstable();
        let count = self.count - slots.len();
        let (holes, tail) = slots.split_at(slots.partition_point(|&slot| (slot as usize) < count));
        let last: Vec<_> =
            (count as u32..self.count as u32).filter(|slot| tail.binary_search(slot).is_err()).collect();
        self.copy_cells(&last, holes, count)
    }

    /// Puts the cells in a search's order. `sorted` has their points in it, and gets the old ones.
    pub fn reorder(&mut self, order: &mut Buffer<u32>, sorted: &mut Buffer<u8>) -> Result<()> {
        let rows = self.points.len() / self.point_bytes() - 1;
        // All memory is found first: the columns must not end up in different orders.
        for row in self.columns.iter().filter(|column| column.values.is_some()).map(Column::row_bytes) {
            self.spares.retain(|(own, spare)| spare.len() >= self.count * own);
            if self.spares.iter().all(|(own, _)| *own != row) {
                self.spares.push((row, self.mover.buffer("room to reorder the cells", rows * row)?));
            }
        }
        for (_, buffer, row) in Self::buffers(&mut self.points, self.real, &mut self.columns).skip(1) {
            let (_, spare) = self.spares.iter_mut().find(|(own, _)| *own == row).expect("it was just made");
            self.mover.permute(buffer, spare, order, self.count, row)?;
            std::mem::swap(buffer, spare);
        }
        std::mem::swap(&mut self.points, sorted);
        self.changes.slots += 1;
        self.changes.edited();
        Ok(())
    }

    /// A copy of one component of a column, in the present order.
    pub fn numbers(&self, column: Strided) -> Result<Vec<f64>> {
        let values = column.on_host(&self.host, self.count)?;
        Ok((0..self.count).map(|slot| values.number(slot)).collect())
    }

    /// The same for all ranks' cells, or none for a column that is not kept.
    pub fn gathered(&self, column: Option<Strided>) -> Result<Vec<f64>> {
        column.map_or(Ok(Vec::new()), |own| self.ranks.join(self.numbers(own)?))
    }
}

impl<'a> Cell<'a> {
    pub fn part(self, name: &str, part: usize) -> Val<'a> {
        let (Self { all, sheet }, column) = (self, self.all.column(name));
        match (name, all.strided(name, part), all.density) {
            ("mass", given, Some(density)) => {
                let given = given.map_or(sheet.constant(0.0), |own| sheet.load(own));
                given.above(0.0).choose(given, self.get("volume") * sheet.number(density))
            }
            (_, Some(values), _) => sheet.load(values),
            ("position", ..) if all.origin == [0.0; 3] => self.place()[part],
            ("position", ..) => self.place()[part] + sheet.number(all.origin[part]),
            ("diameter", ..) => sheet.load(all.packed(3)).abs(),
            ("volume", ..) => {
                let diameter = self.get("diameter");
                FRAC_PI_6 * diameter * diameter * diameter
            }
            _ if column.keeping == Keeping::Derived => panic!("`{name}` is not computed from one cell"),
            _ => self.number(name, column.default[part]),
        }
    }

    /// A value for all cells, as a column would hold it. Zero folds away.
    pub fn number(self, name: &str, value: f64) -> Val<'a> {
        match self.all.column(name).element {
            _ if value == 0.0 => self.sheet.constant(0.0),
            ElementType::Bool => self.sheet.constant(value),
            ElementType::F32 => self.sheet.number((value as f32).into()),
            _ => self.sheet.number(value),
        }
    }

    pub fn get(self, name: &str) -> Val<'a> {
        self.part(name, 0)
    }

    /// Whether a value is the one that a script was shown.
    pub fn shows(self, name: &str, part: usize, value: Val<'a>) -> Val<'a> {
        let (own, is_rounded) = (self.part(name, part), name == "mass" && self.all.real == ElementType::F32);
        if is_rounded { (value - own).abs().at_most(own * 2f64.powi(-24)) } else { value.equals(own) }
    }

    pub fn vector(self, name: &str) -> [Val<'a>; 3] {
        [0, 1, 2].map(|part| self.part(name, part))
    }

    /// Its position from the origin.
    pub fn place(self) -> [Val<'a>; 3] {
        [0, 1, 2].map(|axis| self.sheet.load(self.all.packed(axis)))
    }

    /// # Panics
    /// Unless the column is kept.
    pub fn set_part(self, name: &str, part: usize, value: impl Operand, when: impl Operand) {
        self.sheet.store(
            self.all.strided(name, part).unwrap_or_else(|| panic!("`{name}` is not kept")),
            value,
            when,
        );
    }

    pub fn set(self, name: &str, value: impl Operand, when: impl Operand) {
        self.set_part(name, 0, value, when);
    }

    pub fn set_vector(self, name: &str, values: [Val<'a>; 3], when: impl Operand) {
        values.into_iter().enumerate().for_each(|(part, value)| self.set_part(name, part, value, when));
    }

    /// Moves it, within the bounds.
    pub fn set_place(self, place: [Val<'a>; 3], when: impl Operand) {
        for (axis, value) in
            self.all.space.confine(self.sheet, place, self.all.origin).into_iter().enumerate()
        {
            self.sheet.store(self.all.packed(axis), value, when);
        }
    }

    pub fn set_diameter(self, diameter: Val<'a>, when: impl Operand) {
        let packed = self.all.packed(3);
        self.sheet.store(packed, self.sheet.load(packed).below(0.0).choose(-diameter, diameter), when);
    }

    /// A unit vector in the space's dimensions, from the draws `first` and the next.
    pub fn random_direction(self, first: u16) -> [Val<'a>; 3] {
        let turn = self.get("id").random(first) * std::f64::consts::TAU;
        if self.all.space.dimensions == 2 {
            return [turn.cos(), turn.sin(), self.sheet.constant(0.0)];
        }
        let z = 2.0 * self.get("id").random(first + 1) - 1.0;
        let across = (1.0 - z * z).sqrt();
        [across * turn.cos(), across * turn.sin(), z]
    }

    /// A vector's direction in the space's dimensions, which is zero unless it is longer than `least`, and whether it is.
    pub fn direction(self, mut vector: [Val<'a>; 3], least: f64) -> ([Val<'a>; 3], Val<'a>) {
        vector[self.all.space.dimensions..].fill(self.sheet.constant(0.0));
        let [x, y, z] = vector;
        let length = (x * x + y * y + z * z).sqrt();
        (vector.map(|part| length.above(least).choose(part / length, 0.0)), length.above(least))
    }

    /// Refuses a column's new values unless every cell may have them. It gives the largest of `also`.
    pub fn check(self, name: &str, value: Val<'a>, also: &[Val<'a>]) -> Result<Vec<f64>> {
        let column = self.all.column(name);
        let [least, most] = column.range().map(|end| self.sheet.number(end));
        let (id, is_sound) = (self.get("id"), value.at_least(least) & value.at_most(most));
        let mut largest = self.largest(&[also, &[is_sound.choose(f64::NEG_INFINITY, -id)]].concat())?;
        let Some(lowest) = largest.pop().filter(|lowest| lowest.is_finite()) else { return Ok(largest) };
        let found =
            self.largest(&[id.equals(self.sheet.number(-lowest)).choose(value, f64::NEG_INFINITY)])?;
        Err(column.refusal(found[0]).within(format!("cell {}", lowest.abs())))
    }
}
