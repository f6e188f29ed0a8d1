//! Deaths and divisions. Only the list of those cells visits the CPU.

use consort_expr::{Op, Val};
use consort_sdk::random::derive_key;
use consort_sdk::ranks::Team;
use consort_sdk::{ElementType, Result};

use crate::columns::{Inherit, MOST_IDS};
use crate::engine::Cells;
use crate::params::Bound;
use crate::population::Cell;

/// The draws that share out counts begin here, above all others.
const FIRST_SHARE_DRAW: u16 = 64;

/// A higher one beats a lower.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Divide = 1,
    Die,
    Necrose,
    Remove,
    Escape,
}

impl Fate {
    pub fn when<'a>(self, condition: Val<'a>) -> Val<'a> {
        condition.choose(self as u8 as f64, 0.0)
    }

    fn is<'a>(self, cell: Cell<'a>) -> Val<'a> {
        cell.get("next fate").equals(self as u8 as f64)
    }
}

impl Cells {
    /// Brings cells that were placed from outside within the bounds. Those past an absorbing face go at the next step.
    pub fn confine(&mut self) -> Result<()> {
        let space = self.all.space;
        self.all.changes.placed();
        self.may_have_escaped = space.has(Bound::Absorbing);
        if !(space.has(Bound::Closed) || space.has(Bound::Periodic) || space.dimensions == 2) {
            return Ok(());
        }
        let sheet = self.all.sheet(0);
        self.all.on(&sheet).set_place(self.all.on(&sheet).place(), 1.0);
        sheet.run()
    }

    pub fn remove_escaped(&mut self) -> Result<()> {
        self.all.keep(&["next fate"])?;
        let (all, sheet) = (&self.all, self.all.sheet(0));
        let beyond = |axis: usize| {
            let (at, [low, high]) = (all.on(&sheet).place()[axis], all.space.ends(axis, all.origin));
            at.below(all.on(&sheet).number("position", low))
                | at.above(all.on(&sheet).number("position", high))
        };
        let absorbing = (0..3).filter(|&axis| all.space.bounds[axis] == Bound::Absorbing);
        let has_left = absorbing.map(beyond).fold(sheet.constant(0.0), |any, own| any | own);
        all.on(&sheet).set("next fate", Fate::Escape.when(has_left), 1.0);
        sheet.run()?;
        self.may_have_escaped = false;
        self.meet_fates()
    }

    /// Does what each cell's `next fate` says. The dead neither divide nor die again.
    pub fn meet_fates(&mut self) -> Result<()> {
        let sheet = self.all.sheet(0);
        let cell = self.all.on(&sheet);
        let (fate, is_dead) = (cell.get("next fate"), cell.get("dead"));
        let counts = fate.above(is_dead.choose(Fate::Necrose as u8 as f64, 0.0));
        let rows = sheet.select(counts, &[cell.get("id"), 2.0 * fate + is_dead])?;
        let mut chosen: Vec<_> =
            rows.as_chunks().0.iter().map(|&[slot, id, code]| (id as i64, slot as u32, code as u8)).collect();
        drop(rows);
        chosen.sort_unstable();
        let fate_of = |code: u8| {
            [Fate::Divide, Fate::Die, Fate::Necrose, Fate::Remove, Fate::Escape][usize::from(code / 2) - 1]
        };
        let lingers =
            |code: u8| self.params.clearance.is_some() && matches!(fate_of(code), Fate::Die | Fate::Necrose);
        // Every rank hears of all, for the daughters' ids and the lineage.
        let mut heard = self.all.ranks.join(chosen.iter().map(|own| [own.0, own.2.into()]).collect())?;
        heard.sort_unstable();
        let (mothers, others): (Vec<_>, Vec<_>) = heard
            .into_iter()
            .map(|[id, code]| (id, code as u8))
            .partition(|own| fate_of(own.1) == Fate::Divide);
        let (own_mothers, rest): (Vec<_>, Vec<_>) =
            chosen.into_iter().partition(|own| fate_of(own.2) == Fate::Divide);
        let leaving: Vec<_> = rest.iter().filter(|own| !lingers(own.2)).map(|own| own.1).collect();
        let (minutes, has_corpses) = (self.now.seconds() / 60.0, others.iter().any(|own| lingers(own.1)));

        // Whatever can fail comes first.
        let stilled = self.stilled_by_death();
        if has_corpses {
            self.all
                .keep(&stilled.iter().map(String::as_str).chain(["dead", "necrotic"]).collect::<Vec<_>>())?;
        }
        if !mothers.is_empty() {
            self.divide(&mothers, &own_mothers)?;
        }
        if has_corpses {
            let sheet = self.all.sheet(0);
            let cell = self.all.on(&sheet);
            let dies = (Fate::Die.is(cell) | Fate::Necrose.is(cell)) & !cell.get("dead");
            cell.set("dead", 1.0, dies);
            cell.set("necrotic", Fate::Necrose.is(cell), dies);
            stilled.iter().for_each(|name| cell.set(name, 0.0, dies));
            sheet.run()?;
            self.all.changes.placed();
        }
        for &(id, code) in others.iter().filter(|own| own.1 % 2 == 0) {
            self.lineage.end(id, fate_of(code), minutes);
        }
        self.all.remove(leaving)?;
        self.all.recount()
    }

    /// The columns in use that death sets to zero.
    fn stilled_by_death(&self) -> Vec<String> {
        let rates = self
            .substances
            .each
            .iter()
            .flat_map(|own| ["secretion", "uptake", "export"].map(|rate| own.column(rate)));
        rates.chain(["speed", "bond tag"].map(String::from)).filter(|name| self.all.has(name)).collect()
    }

    /// `mothers` are in the order of their ids, which their daughters' follow. So are this rank's `own`, with their slots.
    fn divide(&mut self, mothers: &[(i64, u8)], own: &[(i64, u32, u8)]) -> Result<()> {
        let (all, first_id, minutes) = (&mut self.all, self.lineage.next_id, self.now.seconds() / 60.0);
        let count = all.count;
        if first_id + mothers.len() as i64 > MOST_IDS {
            return Err(consort_sdk::Error::failed("the ids have run out at 2^40"));
        }
        let split = all.columns.iter().filter(|column| {
            matches!(column.inherit, Inherit::Split | Inherit::Binomial) && all.has(column.name())
        });
        let split: Vec<_> = split.map(|column| column.name().to_owned()).collect();
        all.keep(
            &split
                .iter()
                .map(String::as_str)
                .chain(["parent", "generation", "born", "role"])
                .collect::<Vec<_>>(),
        )?;
        let key = derive_key(self.key, first_id as u128 | 1 << 127);
        {
            let sheet = all.sheet(key);
            let cell = all.on(&sheet);
            let (ratio, diameter) = (ratio_of(cell), cell.get("diameter"));
            let smaller = diameter * (ratio.min(1.0) / (1.0 + ratio)).cbrt();
            let divides = Fate::Divide.is(cell) & !cell.get("dead");
            cell.check("diameter", divides.choose(smaller, diameter), &[])
                .map_err(|error| error.help("it divides without growing"))?;
        }
        all.admit(mothers.len(), self.params.max_cells)?;
        all.reserve(own.len(), self.params.max_cells)?;
        let (slots, new): (Vec<_>, Vec<_>) =
            own.iter().zip(count as u32..).map(|(own, new)| (own.1, new)).unzip();
        all.copy_cells(&slots, &new, count + own.len())?;

        let turn = |own: &(i64, u32, u8)| mothers.partition_point(|mother| mother.0 < own.0) as u32;
        let turns: Option<Vec<_>> =
            (own.len() < mothers.len()).then(|| own.iter().map(turn).chain([0]).collect());
        self.part(key, count, first_id, turns).inspect_err(|_| self.all.count = count)?;
        mothers.iter().zip(first_id..).for_each(|(mother, id)| self.lineage.begin(id, mother.0, minutes));
        self.may_have_escaped = self.all.space.has(Bound::Absorbing);
        Ok(())
    }

    /// Makes the mothers and their copies, which lie from the slot `count` on, two cells each. A copy has her
    /// mother's id until the last sheet, and so the same draws. If other ranks have mothers too, `turns` has each one's
    /// place among all.
    fn part(&self, key: u64, count: usize, first_id: i64, turns: Option<Vec<u32>>) -> Result<()> {
        let all = &self.all;
        let turns = turns.map(|own| all.host.buffer_from("the daughters' order", &own)).transpose()?;
        let columns = all.columns.iter().zip((FIRST_SHARE_DRAW..).step_by(16));
        for (column, draw) in columns.filter(|(own, _)| own.inherit != Inherit::Copy && own.values.is_some())
        {
            let (sheet, name) = (all.sheet(key), column.name());
            let cell = all.on(&sheet);
            let [divides, is_daughter, ratio, share] = roles(cell, count);
            for part in 0..column.width() {
                let value = match column.inherit {
                    Inherit::Split if column.field.values == consort_sdk::manifest::Values::Whole => {
                        let mothers = (cell.part(name, part) / (1.0 + ratio) + 0.5).floor();
                        is_daughter.choose(cell.part(name, part) - mothers, mothers)
                    }
                    Inherit::Split => cell.part(name, part) * share,
                    Inherit::Binomial => {
                        let (count, draw) =
                            (cell.part(name, part), cell.get("id").random(draw + part as u16));
                        let mothers = count.abs().binomial(1.0 / (1.0 + ratio), draw);
                        let mothers = count.below(0.0).choose(-mothers, mothers);
                        is_daughter.choose(count - mothers, mothers)
                    }
                    _ => (0..all.column("type").field.labels.len())
                        .filter_map(|kind| Some((kind as f64, self.types.default_for(name, kind)?[part])))
                        .fold(cell.number(name, column.default[part]), |others, (kind, own)| {
                            cell.get("type").equals(kind).choose(sheet.number(own), others)
                        }),
                };
                cell.set_part(name, part, value, divides);
            }
            sheet.run()?;
        }
        let sheet = all.sheet(key);
        let cell = all.on(&sheet);
        let ([divides, is_daughter, ratio, share], diameter) = (roles(cell, count), cell.get("diameter"));
        let shift =
            is_daughter.choose(1.0, -ratio) / (1.0 + ratio) * diameter * sheet.number(self.params.separation);
        let ((given, has_axis), drawn) =
            (cell.direction(cell.vector("division_axis"), 0.0), cell.random_direction(2));
        cell.set_place(
            [0, 1, 2].map(|k| cell.place()[k] + shift * has_axis.choose(given[k], drawn[k])),
            divides,
        );
        cell.set_diameter(diameter * share.cbrt(), divides);
        cell.set("generation", cell.get("generation") + 1.0, divides);
        cell.set("role", 1.0 + is_daughter, divides);
        let nth = (sheet.add(Op::Element) - sheet.number(count as f64)).max(0.0);
        let turn =
            turns.as_ref().map_or(nth, |own| sheet.pick(own.strided(ElementType::U32, 0, 1), own.len(), nth));
        cell.set("id", turn + sheet.number(first_id as f64), is_daughter);
        cell.set("parent", cell.get("id"), is_daughter);
        cell.set("born", sheet.number(self.now.seconds() / 60.0), is_daughter);
        sheet.run()
    }
}

/// Whether a cell takes part in a division, whether as the daughter, the ratio, and its share of the volume.
fn roles(cell: Cell<'_>, count: usize) -> [Val<'_>; 4] {
    let (is_daughter, ratio) =
        (cell.sheet.add(Op::Element).at_least(cell.sheet.number(count as f64)), ratio_of(cell));
    [
        Fate::Divide.is(cell) & !cell.get("dead"),
        is_daughter,
        ratio,
        is_daughter.choose(ratio, 1.0) / (1.0 + ratio),
    ]
}

fn ratio_of(cell: Cell<'_>) -> Val<'_> {
    let given = cell.get("division_ratio");
    given.above(0.0).choose(given, 0.9 + 0.2 * cell.get("id").random(1))
}
