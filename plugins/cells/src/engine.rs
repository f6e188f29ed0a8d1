//! The engine as the host sees it: its manifest, its clock and its commands.

use consort_sdk::manifest::{Command, EngineManifest, Field};
use consort_sdk::random::derive_key;
use consort_sdk::ranks::Team;
use consort_sdk::{
    AnyTable, Columns, Contents, ElementType, Engine, Error, Host, Param, Params, Points, Result, Share,
    Stepping, Support, Time, Value, View,
};

use crate::bonds::{BondArguments, BondColumns, Bonds};
use crate::columns::{self, Keeping};
use crate::drives::Drives;
use crate::fields::Shown;
use crate::intake::Arrivals;
use crate::life::Exit;
use crate::lineage::Lineage;
use crate::mechanics::Mechanics;
use crate::params::{CellsParams, Law};
use crate::physicell::Hill;
use crate::population::Population;
use crate::substances::{self, Substances};
use crate::types::Types;

pub struct Cells {
    pub params: CellsParams,
    pub periods: Periods,
    pub now: Time,
    /// Of all its random draws.
    pub key: u64,
    pub all: Population,
    pub types: Types,
    pub mechanics: Mechanics,
    pub bonds: Bonds,
    pub substances: Substances,
    pub exits: Vec<Exit>,
    pub hill: Hill,
    pub lineage: Lineage,
    pub shown: Shown,
    pub has_tractor: bool,
    pub may_have_escaped: bool,
    /// The fields that the manifest lacks, or has without their labels.
    pub own_fields: Vec<Field>,
    pub has_warned_of_cap: bool,
}

/// Each is a multiple of `tick`.
#[derive(Clone, Copy)]
pub struct Periods {
    pub tick: Time,
    pub mechanics: Time,
    pub life: Time,
    pub diffusion: Time,
}

#[derive(Params)]
struct AddArguments {
    /// As the parameter `cells`, but with no new fields. Each replicate gets them, unless a column says which
    cells: AnyTable,
}

#[derive(Params)]
struct RelaxArguments {
    /// How many
    #[param(min = 0)]
    steps: usize,
}

#[derive(Params)]
struct Summary {
    /// The moves that `max_displacement` has cut short
    capped: u64,
    /// The times that this process has sorted the cells and listed their neighbours
    rebuilds: u64,
}

pub fn minutes(time: Time) -> f64 {
    time.seconds() / 60.0
}

impl Cells {
    /// The key of the draws that are made now.
    pub fn draws(&self) -> u64 {
        derive_key(self.key, self.now.0 as u128)
    }

    /// Takes from one to `most` steps of the mechanics, and gives how many.
    fn step_mechanics(&mut self, drives: Drives, most: usize) -> Result<usize> {
        let is_driven = drives != Drives::default();
        let has_forces = self.mechanics.setting.law != Law::None
            || !self.bonds.links.is_empty()
            || self.all.is_kept("last move");
        if self.may_have_escaped {
            self.remove_escaped()?;
        }
        if self.all.total == 0 || !(is_driven || has_forces || self.params.keep_displacement) {
            return Ok(most);
        } else if is_driven {
            self.drive(minutes(self.periods.mechanics))?;
        }
        let most = if is_driven { 1 } else { most.min(1 << 20) };
        let (steps, has_escapes) =
            self.mechanics.run(&mut self.all, &mut self.bonds, &self.params, drives, most)?;
        if self.mechanics.capped > 0 && !std::mem::replace(&mut self.has_warned_of_cap, true) {
            self.all.host.warn("cells: `max_displacement` has cut moves short, so the step may be too long; `summary()` counts them");
        }
        is_driven.then(|| self.clear_tractor()).transpose()?;
        self.may_have_escaped = has_escapes;
        Ok(steps)
    }

    /// Goes on to the next instant at which something is due, or past several that have only mechanics.
    fn step(&mut self, until: Time) -> Result<()> {
        let (Periods { mechanics, life, diffusion, .. }, now) = (self.periods, self.now);
        let after = |period: Time| Time((now.0 / period.0 + 1) * period.0);
        let (diffuses, lives) = (!self.substances.each.is_empty(), self.all.total > 0 && self.has_life());
        let other = [(diffuses, diffusion), (lives, life)]
            .into_iter()
            .filter(|own| own.0)
            .map(|own| after(own.1))
            .min();
        let last = other.map_or(until, |other| until.min(other - Time(1)));
        let steps = last.0 / mechanics.0 - now.0 / mechanics.0;
        if steps > 0 {
            self.now = after(mechanics);
            let done = self
                .step_mechanics(self.drives(), steps.min(usize::MAX as i128 / 4) as usize)
                .inspect_err(|_| self.now = now)?;
            self.now = self.now + Time((done as i128 - 1) * mechanics.0);
        } else {
            self.now = other.map_or(until, |other| other.min(until));
            let is_due = |period: Time, now: Time| now.0 % period.0 == 0;
            if diffuses && is_due(diffusion, self.now) {
                self.substances.step(&mut self.all, minutes(diffusion), self.params.diffusion_method)?;
            }
            if lives && is_due(life, self.now) {
                self.shown.forget();
                self.live(minutes(life))?;
            }
            if is_due(mechanics, self.now) {
                self.step_mechanics(self.drives(), 1)?;
            }
        }
        if self.may_have_escaped && self.now.0 % mechanics.0 == 0 { self.remove_escaped() } else { Ok(()) }
    }

    fn relax(&mut self, steps: usize) -> Result<()> {
        let (host, mut done) = (self.all.host.clone(), 0);
        // A command that is stopped is done again from its start. A short one just finishes.
        let mut start = (steps > 1000).then(|| self.state()).transpose()?;
        while done < steps {
            // Ranks hear of a stop only by asking this.
            host.should_yield();
            if let Err(stop) = host.check_cancelled()
                && let Some(start) = start.take()
            {
                return self.restore(start).and(Err(stop));
            }
            done += self.step_mechanics(Drives::default(), steps - done)?;
        }
        if self.may_have_escaped { self.remove_escaped() } else { Ok(()) }
    }
}

impl Engine for Cells {
    type Params = CellsParams;

    fn manifest() -> EngineManifest {
        let mut manifest = EngineManifest::new(
            "cells",
            "Cells that push, stick, crawl, grow, divide, die and exchange substances",
        )
        .with_gpu()
        .with_partitions();
        manifest.fields.extend(
            columns::built_in(ElementType::F64).into_iter().filter(|own| own.is_field()).map(|own| own.field),
        );
        manifest
            .command(Command::new("add", "Adds cells").takes::<AddArguments>().quick())
            .command(
                Command::new("bond", "Joins cells by springs, until one divides or dies")
                    .takes::<BondArguments>()
                    .quick(),
            )
            .command(Command::new("bonds", "The bonds that hold").returns::<Columns<BondColumns>>("").quick())
            .command(
                Command::new("relax", "Steps of the forces alone, which take no time")
                    .takes::<RelaxArguments>(),
            )
            .command(
                Command::new("lineage", "Every cell so far: id, parent, born, ended and fate")
                    .returns::<AnyTable>("")
                    .quick(),
            )
            .command(
                Command::new("newick", "The lineage as a tree for each founder, in minutes")
                    .returns::<String>("")
                    .quick(),
            )
            .command(Command::new("summary", "What the mechanics have met").returns::<Summary>("").quick())
    }

    fn create(host: Host, params: CellsParams) -> Result<Self> {
        crate::setup::create(&host, params)
    }

    fn configure(&mut self, params: CellsParams) -> Result<()> {
        self.shown.forget();
        self.reconfigure(params)
    }

    fn contents(&self) -> Contents {
        let all = &self.all;
        let points = Points {
            count: all.total,
            positions: "position".into(),
            ids: Some("id".into()),
            diameters: Some("diameter".into()),
            groups: all.is_kept("replicate").then(|| ("replicate".into(), all.replicates)),
            periods: all.space.periods(),
            ..Points::default()
        };
        let is_listed =
            |own: &&columns::Column| own.keeping == Keeping::Packed || own.values.is_some() || own.is_users;
        let share = (columns::SUPPORT.into(), Share::Slab { axis: 0, start: all.first, count: all.count });
        let contents = Contents {
            shares: (!all.ranks.is_alone()).then_some(share).into_iter().collect(),
            fields: self.own_fields.clone(),
            unlisted: all
                .columns
                .iter()
                .filter(|own| own.is_field() && !is_listed(own))
                .map(|own| own.name().to_owned())
                .collect(),
            usual: Some(columns::SUPPORT.into()),
            stepping: Stepping::Fixed(self.periods.tick),
            stochastic: !self.exits.is_empty()
                || ["speed", "diffusivity", "division_rate", "death_rate", "necrosis_rate"]
                    .iter()
                    .any(|name| all.has(name)),
            ..Contents::default().support(columns::SUPPORT, Support::Points(points))
        };
        if self.substances.each.is_empty() {
            contents
        } else {
            contents.support(substances::SUPPORT, self.substances.voxels.support())
        }
    }

    fn field(&mut self, name: &str) -> Result<View> {
        self.show(name)
    }

    fn absorb(&mut self, name: &str) -> Result<()> {
        self.take_back(name)
    }

    fn advance(&mut self, until: Time) -> Result<Time> {
        let mut stepped = Ok(());
        while self.now < until && stepped.is_ok() {
            stepped = self.step(until);
            if self.all.host.should_yield() {
                break;
            }
        }
        self.shown.forget();
        stepped.map(|()| self.now).map_err(|error| Error {
            fault: if error.fault == consort_sdk::Fault::Input {
                consort_sdk::Fault::Run
            } else {
                error.fault
            },
            ..error
        })
    }

    fn command(&mut self, name: &str, arguments: Value) -> Result<Value> {
        self.shown.forget();
        Ok(match name {
            "add" => {
                let new = Arrivals::from_table(&self.all, &AddArguments::from_value(arguments)?.cells)?;
                self.add(new).map(|()| Value::Null)?
            }
            "bond" => self
                .bonds
                .add(&mut self.all, &BondArguments::from_value(arguments)?.bonds.0)
                .map(|()| Value::Null)?,
            "bonds" => self.bonds.table(&self.all)?.into_value(),
            "relax" => self.relax(RelaxArguments::from_value(arguments)?.steps).map(|()| Value::Null)?,
            "lineage" => self.lineage.table()?.into_value(),
            "newick" => self.lineage.newick(minutes(self.now)).into_value(),
            _ => Summary { capped: self.mechanics.capped, rebuilds: self.mechanics.rebuilds }.into_value(),
        })
    }

    fn save(&mut self) -> Result<Value> {
        self.state()
    }

    fn load(&mut self, state: Value) -> Result<()> {
        self.shown.forget();
        self.restore(state)
    }

    fn memory(&mut self) -> Result<u64> {
        let (all, real) = (&self.all, self.all.real.bytes());
        let columns: usize =
            all.columns.iter().filter(|own| own.values.is_some()).map(columns::Column::row_bytes).sum();
        // Two copies of the points and, with forces, the sort, the sums and lists of the usual length.
        let mechanics = 8 * real + if self.mechanics.setting.law == Law::None { 0 } else { 76 + 6 * real };
        Ok((all.count * (columns + mechanics)
            + self.substances.each.len() * self.substances.voxels.total() * real) as u64)
    }
}
