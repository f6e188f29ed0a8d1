//! What has come and gone. The device keeps it wall by wall and cell by cell, and it is added up here.

use consort_sdk::bytemuck::{Pod, cast_slice_mut};
use consort_sdk::ranks::Team;
use consort_sdk::units::Unit;
use consort_sdk::{AnyTable, Array, Given, Result};

use crate::engine::Flood;
use crate::fields::{amount_factor, amount_unit};
use crate::input::unit;
use crate::model::*;

const KINDS: [&str; 12] = [
    "inflow",
    "level",
    "supercritical",
    "rating",
    "free",
    "froude",
    "normal_depth",
    "weir",
    "section",
    "rain",
    "source",
    "culvert",
];

/// Compensated, so that it loses nothing over millions of cells.
pub fn sum(terms: impl Iterator<Item = f64>) -> f64 {
    let (sum, lost) = terms.fold((0f64, 0.0), |(sum, lost), term| {
        let (large, small) = if sum.abs() > term.abs() { (sum, term) } else { (term, sum) };
        (sum + term, lost + (large - (sum + term) + small))
    });
    sum + lost
}

struct Entry {
    name: String,
    kind: &'static str,
    /// Into the domain and out of it or, for what lies within it, forwards and back.
    tally: [f64; 2],
}

pub struct Balance {
    entries: Vec<Entry>,
    start: f64,
    stored: f64,
    unit: Unit,
    is_water: bool,
}

impl Flood {
    pub fn total(&self, value: impl Fn(usize) -> f64 + Sync) -> Result<f64> {
        let (layout, domain, mut sums) = (&self.layout, &self.domain, vec![0.0; self.part.tiles.len()]);
        let first = self.part.tiles.start;
        let of = |place: usize| {
            Some(value(place))
                .filter(|&own| own != 0.0)
                .zip(layout.cell(place))
                .map(|(value, cell)| value * domain.area(cell))
        };
        self.host.parallel_each(sums.chunks_mut(16), |chunk, sums| {
            sums.iter_mut()
                .zip(first + 16 * chunk..)
                .for_each(|(own, tile)| *own = sum((tile * TILE..(tile + 1) * TILE).filter_map(of)));
        });
        self.part.ranks.join(sums).map(|all| sum(all.into_iter()))
    }

    /// Records of `f64`, some for each opening, from the rank that has its first cell.
    pub fn by_opening<T: Pod>(&self, buffer: &consort_sdk::Buffer<T>) -> Result<Vec<T>> {
        let mut all = copy_of(buffer)?;
        if self.variant.is_partitioned && !all.is_empty() {
            let (openings, each) =
                (copy_of(&self.buffers.openings)?, all.len() / self.buffers.openings.len());
            let theirs = all
                .chunks_mut(each)
                .zip(openings)
                .filter(|own| !self.part.places().contains(&(own.1.cells[0] as usize)));
            theirs.for_each(|own| own.0.fill(T::zeroed()));
            self.part.ranks.sum::<f64>(cast_slice_mut(&mut all))?;
        }
        Ok(all)
    }

    /// As in [`Buffers::losses`], for the whole domain's tiles.
    pub fn losses(&self) -> Result<Vec<[f64; 2]>> {
        let [first, end] =
            [self.part.places().start, self.part.places().end].map(|place| place / 32 * self.solutes.len());
        self.part.ranks.join(copy_of(&self.buffers.losses)?[first..end].to_vec())
    }

    fn stored(&self, solute: Option<usize>) -> Result<f64> {
        let copy = self.control.parity as usize;
        let values = solute.map_or_else(
            || self.fetch(&self.buffers.water, 3 * copy),
            |own| self.fetch(&self.buffers.amounts, copy * self.solutes.len() + own),
        )?;
        self.total(|place| values[place])
    }

    /// The volume, and each solute's concentration times the volume.
    pub fn stores(&self) -> Result<Vec<f64>> {
        [None]
            .into_iter()
            .chain((0..self.solutes.len()).map(Some))
            .map(|solute| self.stored(solute))
            .collect()
    }

    /// For each driver: into the domain, or forwards.
    pub fn discharges(&self) -> Result<Vec<f64>> {
        let (flows, crossings) = (copy_of(&self.buffers.flows)?, self.by_opening(&self.buffers.crossings)?);
        let of = |((_, driver), flow): (&(String, Driver), Flow)| match driver.kind {
            RAIN.. => flow.latest,
            kind => sum(crossings[walls(driver)]
                .iter()
                .map(|own| if kind < WEIR { -own.latest } else { own.latest })),
        };
        Ok(self.drivers.iter().zip(flows).map(of).collect())
    }
}

pub fn walls(driver: &Driver) -> std::ops::Range<usize> {
    if driver.kind < RAIN { driver.first as usize..(driver.first + driver.counts[0]) as usize } else { 0..0 }
}

/// It leaves the device's copy the current one.
pub fn copy_of<T: Pod>(buffer: &consort_sdk::Buffer<T>) -> Result<Vec<T>> {
    let mut values = vec![T::zeroed(); buffer.len()];
    buffer.copy_out(0, &mut values).map(|()| values)
}

impl Balance {
    pub fn new(flood: &Flood, solute: Option<usize>) -> Result<Self> {
        let (buffers, solutes, mut entries) = (&flood.buffers, flood.solutes.len(), Vec::new());
        let (flows, crossings, carried, spilt) = (
            copy_of(&buffers.flows)?,
            flood.by_opening(&buffers.crossings)?,
            copy_of(&buffers.carried)?,
            flood.by_opening(&buffers.spilt)?,
        );
        for (number, (name, driver)) in flood
            .drivers
            .iter()
            .enumerate()
            .filter(|own| solute.is_none() || !matches!(own.1.1.kind, WEIR | SECTION))
        {
            let tallies: Vec<_> = match (driver.kind, solute) {
                (RAIN.., None) => vec![flows[number].tally],
                (RAIN.., Some(own)) => vec![carried[number * solutes + own].tally],
                (_, None) => crossings[walls(driver)].iter().map(|own| own.tally).collect(),
                (_, Some(own)) => walls(driver).map(|wall| spilt[wall * solutes + own]).collect(),
            };
            let [gained, lost] = [0, 1].map(|way| sum(tallies.iter().map(|own| own.sums[way])));
            let tally = if matches!(driver.kind, WEIR | SECTION) { [lost, gained] } else { [gained, lost] };
            entries.push(Entry { name: name.clone(), kind: KINDS[driver.kind as usize], tally });
        }
        let mut add = |name: &str, kind, net: f64| {
            entries.push(Entry { name: name.into(), kind, tally: [net.max(0.0), (-net).max(0.0)] })
        };
        for ((cause, part), values) in &flood.shown.booked {
            if cause == "rainfall" {
                let (before, rates, elapsed) = (
                    copy_of(values)?,
                    flood.fetch(&buffers.rainfall, 0)?,
                    flood.control.time - flood.rain_since,
                );
                let concentration =
                    solute.map_or(Ok(1.0), |own| buffers.solutes.peek(own).map(|own| own.in_rain))?;
                add(
                    cause,
                    "rain",
                    concentration * flood.total(|place| before[place] + rates[place] * elapsed)?,
                );
            } else if *part == solute.map_or(0, |own| own + 1) {
                let values = copy_of(values)?;
                add(
                    cause,
                    if cause == "set" { "set" } else { "exchange" },
                    flood.total(|place| values[place])?,
                );
            }
        }
        let (soaks, losses) = (!buffers.soaked.is_empty(), flood.losses()?);
        let lost =
            |own: usize, part: usize| -sum(losses.iter().skip(own).step_by(solutes).map(|own| own[part]));
        match solute {
            None if soaks => {
                let soaked = copy_of(&buffers.soaked)?;
                add("infiltration", "infiltration", -flood.total(|place| soaked[place][0])?);
            }
            None => {}
            Some(own) => [("infiltration", soaks || lost(own, 0) != 0.0, 0), ("decay", true, 1)]
                .into_iter()
                .filter(|own| own.1)
                .for_each(|(name, _, part)| add(name, name, lost(own, part))),
        }
        let concentration = solute.map(|own| &flood.solutes[own].1);
        let (factor, unit) =
            concentration.map_or((1.0, unit("m^3")), |own| (amount_factor(own), amount_unit(own)));
        entries.iter_mut().for_each(|own| own.tally = own.tally.map(|amount| amount * factor));
        let (start, stored) =
            (flood.start[solute.map_or(0, |own| own + 1)] * factor, flood.stored(solute)? * factor);
        Ok(Self { entries, start, stored, unit, is_water: solute.is_none() })
    }

    pub fn table(&self) -> AnyTable {
        let (count, words) =
            (self.entries.len(), |of: fn(&Entry) -> String| self.entries.iter().map(of).collect());
        let labels = |words| Given::Labels { words, rows: (0..count as u32).collect(), flaw: None };
        let amounts = |of: fn([f64; 2]) -> f64| {
            Given::array(
                Array::new(&self.entries.iter().map(|own| of(own.tally)).collect::<Vec<_>>(), &[count]),
                self.unit.clone(),
            )
        };
        let columns = [
            ("name", labels(words(|own| own.name.clone()))),
            ("kind", labels(words(|own| own.kind.into()))),
            ("inflow", amounts(|own| own[0])),
            ("outflow", amounts(|own| own[1])),
            ("net", amounts(|own| own[0] - own[1])),
        ];
        AnyTable(columns.into_iter().map(|(name, column)| (name.to_owned(), column)).collect())
    }

    pub fn totals(&self) -> Given {
        let of = |is_picked: &dyn Fn(&str) -> bool, part: usize| {
            sum(self.entries.iter().filter(|own| is_picked(own.kind)).map(|own| own.tally[part]))
        };
        let passes = |kind: &str| !matches!(kind, "weir" | "section" | "culvert" | "rain" | "set");
        let start = self.start + of(&|kind| kind == "set", 0) - of(&|kind| kind == "set", 1);
        let (inflow, outflow, rain) = (of(&passes, 0), of(&passes, 1), of(&|kind| kind == "rain", 0));
        let error = sum([self.stored, -start, -inflow, outflow, -rain].into_iter());
        let all = [
            (if self.is_water { "volume" } else { "amount" }, self.stored),
            ("start", start),
            ("inflow", inflow),
            ("outflow", outflow),
            ("rain", rain),
            ("error", error),
        ];
        Given::Map(
            all.into_iter()
                .map(|(name, amount)| (name.to_owned(), Given::Number(amount, self.unit.clone())))
                .collect(),
        )
    }
}
