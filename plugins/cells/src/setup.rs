//! From the parameters to an instance.

use consort_sdk::random::derive_key;
use consort_sdk::{AnyTable, ElementType, Error, Given, Host, Params, Result, Time};

use crate::bonds::Bonds;
use crate::columns::{Column, Inherit, Limit, diameter_of};
use crate::engine::{Cells, Periods, minutes};
use crate::fields::Shown;
use crate::intake::{Arrivals, heading};
use crate::lineage::Lineage;
use crate::mechanics::{Mechanics, Setting};
use crate::params::{CellsParams, Law, Method, Precision, SubstanceParams};
use crate::physicell::{self, Hill, Import};
use crate::population::Population;
use crate::space::Space;
use crate::substances::{Substances, Transport};
use crate::types::{self, MOST_TYPES, Types};

fn named(name: &'static str) -> impl Fn(Error) -> Error {
    move |error| error.within(format!("`{name}`")).parameter(name)
}

fn key(host: &Host, params: &CellsParams) -> u64 {
    // The high bits set it apart from the keys of the host's own passes.
    derive_key(host.seed(), 0xce11 << 112 | u128::from(params.seed as u64))
}

pub fn create(host: &Host, mut params: CellsParams) -> Result<Cells> {
    let is_physicell = params.physicell_cells.is_some()
        || params.physicell_snapshot.is_some()
        || params.physicell_rules.is_some();
    let law = params.law.unwrap_or(if is_physicell { Law::Physicell } else { Law::Cortex });
    let (import, table) = (Import::read(host, &mut params)?, params.cells.take().unwrap_or_default());
    let real = if params.precision == Precision::F32 { ElementType::F32 } else { ElementType::F64 };
    let on_gpu = host.has_gpu() && params.search != Method::AllPairs;
    let ranks =
        host.join_ranks_unless("cells", (params.search == Method::AllPairs).then_some("it tests all pairs"))?;
    if params.low.is_some()
        && params.bounds.0 == [crate::params::Bound::Open; 3]
        && params.substances.0.is_empty()
    {
        host.warn("cells: `low` and `high` hold nothing in without `bounds`");
    }
    let mut all = Population::new(host, ranks, on_gpu, real, Space::new(&params)?, params.replicates)?;
    let (periods, substances, built_in) =
        (periods(&params, law)?, Substances::new(&all, &params)?, all.columns.len());

    let kinds = type_names(&params, &table, import.as_ref()).map_err(named("types"))?;
    let (phases, exits) = crate::life::cycle(params.cycle.as_deref().unwrap_or_default(), &kinds)?;
    for (name, labels) in
        [("type", kinds), ("phase", if phases.is_empty() { vec!["none".into()] } else { phases })]
    {
        (all.column_mut(name).field.labels, all.column_mut(name).limit) = (labels, Limit::Label);
    }
    let mut taken: Vec<_> = CellsParams::parameters().into_iter().map(|own| own.name).collect();
    let mut own_fields = ["type", "phase"].map(|name| all.column(name).field.clone()).to_vec();
    if !substances.each.is_empty() {
        all.columns.push(
            Column::new(
                "outside",
                "",
                ElementType::Bool,
                "Whether it is beyond the grid, and so exchanges nothing",
            )
            .computed(),
        );
    }
    for substance in &substances.each {
        for field in substance.fields() {
            check_name(&all, &taken, &field.name).map_err(named("substances"))?;
            taken.push(field.name.clone());
            own_fields.push(field);
        }
        substance
            .columns(real)
            .into_iter()
            .try_for_each(|column| add_column(&mut all, &taken, column))
            .map_err(named("substances"))?;
    }
    for (name, given) in &params.columns.0 {
        let column = declared(name, given).map_err(|error| error.within(format!("`{name}`")));
        column.and_then(|column| add_column(&mut all, &taken, column)).map_err(named("columns"))?;
    }
    for (header, given) in &table.0 {
        if heading(&all, header).is_none() {
            let built_in = all.columns[..built_in]
                .iter()
                .map(Column::name)
                .filter(|own| own.len() > 5 && header.len() > 5);
            if let Some(near) = consort_sdk::units::closest(header, built_in.chain(["radius"])) {
                host.warn(&format!(
                    "cells: the column `{header}` becomes a field of your own; did you mean `{near}`?"
                ));
            }
            add_column(&mut all, &taken, users(header, given)).map_err(named("cells"))?;
        }
    }
    let rules = params
        .physicell_rules
        .as_ref()
        .map(|path| physicell::read_rules(host, path))
        .transpose()?
        .unwrap_or_default();
    for column in physicell::further_columns(&all, import.as_ref(), &rules) {
        add_column(&mut all, &taken, column)?;
    }
    own_fields.extend(all.columns[built_in..].iter().map(|column| column.field.clone()));

    if law == Law::Physicell {
        all.column_mut("diameter").default = [diameter_of(2494.0); 3];
    }
    all.density =
        (law == Law::Cortex && params.defaults.0.iter().all(|own| own.0 != "mass")).then_some(params.density);
    for (name, given) in &params.defaults.0 {
        let (name, value) = types::default_of(&all, name, given).map_err(named("defaults"))?;
        all.column_mut(&name).default = value;
    }
    let types = Types::new(&all, params.types.as_deref().unwrap_or_default()).map_err(named("types"))?;
    let hill = Hill::new(&all, &substances, &rules, params.skip_unsupported)?;
    let setting = Setting::new(&mut all, &mut params, law, minutes(periods.mechanics))?;
    let arrivals = match import {
        Some(import) => import.arrivals(&all),
        None => Arrivals::from_table(&all, &table).map_err(named("cells")),
    }?;
    drop(table);
    hill.warn_of_bases(&all, &types, &arrivals);
    warn_of_unused(&all, &params, law, &types);
    let mut cells = Cells {
        periods,
        now: Time::ZERO,
        key: key(host, &params),
        mechanics: Mechanics::new(&all, setting)?,
        bonds: Bonds::new(host)?,
        shown: Shown::new(host)?,
        lineage: Lineage::default(),
        has_tractor: false,
        may_have_escaped: false,
        has_warned_of_cap: false,
        params,
        all,
        types,
        substances,
        exits,
        hill,
        own_fields,
    };
    cells.add(arrivals).map_err(|error| error.parameter("cells"))?;
    cells.mechanics.check(&cells.all, &cells.params, None).map(|()| cells)
}

impl Cells {
    /// Takes the parameters that can change. Nothing does unless all of them are sound.
    pub fn reconfigure(&mut self, mut params: CellsParams) -> Result<()> {
        let mut transports: Vec<_> = self.substances.each.iter().map(|own| own.transport).collect();
        for (name, given) in &params.substances.0 {
            let added =
                || Error::input(format!("the substance `{name}` cannot be added once the engine is made"));
            let place = self.substances.each.iter().position(|own| own.name == *name).ok_or_else(added)?;
            let Transport { diffusivity, decay, .. } = transports[place];
            let given = SubstanceParams {
                diffusivity: given.diffusivity.or(Some(diffusivity)),
                decay: given.decay.or(Some(decay)),
                ..given.clone()
            };
            transports[place] =
                Transport::new(&given, &self.substances.each[place].unit, &self.substances.voxels)?;
        }
        if params.affinity.is_none() && params.physicell_snapshot.is_some() {
            params.affinity = self.params.affinity.clone();
        }
        let old = &self.mechanics.setting;
        let setting = Setting::new(&mut self.all, &mut params, old.law, old.minutes)?;
        self.mechanics.check(&self.all, &params, Some(&setting))?;
        self.substances
            .each
            .iter_mut()
            .zip(transports)
            .for_each(|(own, transport)| own.transport = transport);
        let reach = |params: &CellsParams| (params.cutoff.clone(), params.cortex_width, params.skin);
        if reach(&params) != reach(&self.params) {
            self.all.changes.placed();
        }
        if params.density != self.params.density {
            self.all.density = self.all.density.map(|_| params.density);
            self.all.changes.resized(0.0);
        }
        self.all.changes.edited();
        (self.key, self.mechanics.setting, self.params) = (key(&self.all.host, &params), setting, params);
        Ok(())
    }
}

/// It is easy to set a law's constants and forget to choose the law.
fn warn_of_unused(all: &Population, params: &CellsParams, law: Law, types: &Types) {
    let is_set = |name: &str| {
        types.columns().chain(params.defaults.0.iter().map(|own| own.0.as_str())).any(|own| own == name)
    };
    let of_physicell =
        ["repulsion", "adhesion", "adhesion_range"].map(|name| (name, is_set(name), Law::Physicell));
    let others =
        [("stiffness", params.stiffness != 2.0, Law::Spring), ("modulus", params.modulus != 1.0, Law::Hertz)];
    for (name, _, own) in
        of_physicell.into_iter().chain(others).filter(|own| own.1 && own.2 != law && law != Law::Custom)
    {
        all.host.warn(&format!(
            "cells: `{name}` does nothing without law: \"{}\"",
            format!("{own:?}").to_lowercase()
        ));
    }
    let ways = params.cycle.as_deref().unwrap_or_default();
    for way in ways
        .iter()
        .filter(|way| way.from != ways[0].from && ways.iter().all(|own| own.to.as_ref() != Some(&way.from)))
    {
        if !is_set("phase") {
            all.host.warn(&format!("cells: nothing in the `cycle` leads to the phase `{}`", way.from));
        }
    }
}

fn periods(params: &CellsParams, law: Law) -> Result<Periods> {
    let mechanics =
        params.step.map_or_else(|| Time::from_seconds(if law == Law::Physicell { 6.0 } else { 0.6 }), Ok)?;
    let usual = if params.step.is_some() || params.substances.0.is_empty() {
        mechanics
    } else {
        Time::from_seconds(0.6)?
    };
    let (life, diffusion) = (params.life_step.unwrap_or(mechanics), params.diffusion_step.unwrap_or(usual));
    let tick = mechanics.min(life).min(diffusion);
    match [("step", mechanics), ("life_step", life), ("diffusion_step", diffusion)]
        .into_iter()
        .find(|own| own.1.0 % tick.0 != 0)
    {
        Some((name, period)) => Err(named(name)(Error::input(format!(
            "{period} is no multiple of the shortest of the three steps, {tick}"
        )))),
        None => Ok(Periods { tick, mechanics, life, diffusion }),
    }
}

/// Those that are declared, or else those that the first cells have.
fn type_names(params: &CellsParams, table: &AnyTable, import: Option<&Import>) -> Result<Vec<String>> {
    let column = table.0.iter().find(|(header, _)| header.eq_ignore_ascii_case("type")).map(|own| &own.1);
    let mut names = match (&params.types, import, column) {
        (Some(types), ..) => {
            types.iter().map(|own| types::parts(own).map(|own| own.0.to_owned())).collect::<Result<_>>()?
        }
        (_, Some(import), _) => import.types.clone(),
        (.., Some(Given::Labels { words, .. })) => {
            words.iter().cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        }
        (.., Some(Given::Numbers { values, .. })) => {
            let highest =
                values.to_vec::<f64>().into_iter().fold(0.0, f64::max).min(MOST_TYPES as f64) as usize;
            (0..=highest).map(|number| number.to_string()).collect()
        }
        _ => Vec::new(),
    };
    names.extend(names.is_empty().then(|| "default".to_owned()));
    match names.iter().enumerate().find(|(place, name)| names[..*place].contains(name)) {
        _ if names.len() > MOST_TYPES => {
            Err(Error::input(format!("there can be at most {MOST_TYPES} types")))
        }
        Some((_, name)) => Err(Error::input(format!("two types are called `{name}`"))),
        None => Ok(names),
    }
}

fn check_name(all: &Population, taken: &[String], name: &str) -> Result<()> {
    if !(name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
    {
        Err(Error::input(format!("`{name}` cannot name a field: use letters, digits and underscores"))
            .help(format!("call it `{}`", physicell::word(name))))
    } else if matches!(name, "neighbours" | "index" | "area") {
        Err(Error::input(format!("`{name}` has a meaning of its own in closures"))
            .help(format!("call it `own_{name}`")))
    } else if heading(all, name).is_some() || taken.iter().any(|own| own == name) {
        Err(Error::input(format!("the engine has a `{name}` already"))
            .help("choose another name; a default goes in `defaults`"))
    } else {
        Ok(())
    }
}

fn add_column(all: &mut Population, taken: &[String], column: Column) -> Result<()> {
    check_name(all, taken, column.name()).map(|()| all.columns.push(column))
}

/// A column of the same kind and unit as some values.
pub fn users(name: &str, like: &Given) -> Column {
    let new = |element| Column { is_users: true, ..Column::new(name, &like.unit().to_string(), element, "") };
    match like {
        Given::Flag(_) => new(ElementType::Bool),
        Given::Whole(_) => new(ElementType::I64),
        Given::Numbers { values, unit, .. } if unit.is_none() && values.element() != ElementType::F32 => {
            new(values.element())
        }
        Given::Labels { words, .. } if !words.is_empty() => new(ElementType::I32).labelled(
            &words.iter().cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>(),
        ),
        _ => new(ElementType::F64),
    }
}

fn declared(name: &str, given: &Given) -> Result<Column> {
    let (mut start, mut inherit) = (given, Inherit::Copy);
    if let Given::Map(entries) = given {
        for (key, value) in entries {
            match (key.as_str(), value) {
                ("start", _) => start = value,
                ("division", Given::Text(word)) if word == "copy" => inherit = Inherit::Copy,
                ("division", Given::Text(word)) if word == "split" => inherit = Inherit::Split,
                ("division", Given::Text(word)) if word == "reset" => inherit = Inherit::Reset,
                ("division", Given::Text(word)) if word == "binomial" => inherit = Inherit::Binomial,
                ("division", _) => {
                    return Err(value.mismatch("\"copy\", \"split\", \"binomial\" or \"reset\""));
                }
                _ => return Err(Error::unknown("setting", key, ["start", "division"])),
            }
        }
    }
    let column = match start {
        _ if inherit == Inherit::Binomial && !matches!(start, Given::Whole(_)) => {
            return Err(Error::input("only a count can be shared out binomially")
                .help("give a whole `start`, such as 0"));
        }
        Given::Flag(_) if inherit == Inherit::Split => return Err(Error::input("a bool cannot be split")),
        Given::Flag(_) | Given::Whole(_) | Given::Number(..) => users(name, start),
        Given::List(_) | Given::Numbers { .. } => users(name, &Given::Number(0.0, start.unit())).vector(),
        other => return Err(other.mismatch("a number, a bool or a vector to start from")),
    };
    Ok(Column { default: column.value(start)?, inherit, ..column })
}
