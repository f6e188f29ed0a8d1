//! One table, one store and one report, from all the members so far.

use std::path::Path;

use consort_formats::file::Input;
use consort_formats::{Array, Data, Datum, Quantity, Table, csv, json};
use consort_output::{FileRecord, Manifest, Outcome, Plot, RunFolder, Setting, Style, zarr};
use consort_sdk::Result;
use consort_sdk::units::Unit;

use super::design::{Axis, Kind};
use super::plan::{Plan, Status, lock, member_folder, status};
use crate::converge::numbers;

const MOST_PLOTS: usize = 24;

/// Numbers in the first one's unit if they all are, with NaN for those that are missing, and else text.
fn column(values: Vec<Option<Datum>>) -> Result<Array> {
    let unit = values
        .iter()
        .flatten()
        .next()
        .and_then(|own| own.quantity().ok())
        .map(|own| own.unit)
        .unwrap_or_default();
    let number = |own: &Option<Datum>| {
        own.as_ref().map_or(Some(f64::NAN), |own| own.quantity().ok()?.value_in(&unit).ok())
    };
    match values.iter().map(number).collect() {
        Some(numbers) => Ok(Array::column(Data::F64(numbers)).with_unit(unit)),
        None => words(values.iter().map(|own| own.as_ref().map(Datum::to_string).unwrap_or_default())),
    }
}

fn words(all: impl Iterator<Item = String>) -> Result<Array> {
    Datum::List(all.map(Datum::Text).collect()).array()
}

fn whole(all: impl Iterator<Item = usize>) -> Array {
    Array::column(Data::Integer(all.map(|own| own as i64).collect()))
}

/// Each of an axis's parameters, by its rows.
fn coordinates(axis: &Axis) -> Result<Vec<(String, Array)>> {
    let own = |(place, name): (usize, &String)| {
        let texts = axis.rows.iter().map(|row| row[place].clone());
        let numbers: Option<Vec<_>> = texts
            .clone()
            .map(|text| Quantity::parse(&text).ok().map(|own| Some(Datum::Number(own))))
            .collect();
        let values = match (axis.kinds[place], texts.clone().map(|text| text.parse().ok()).collect(), numbers)
        {
            (Kind::Text, ..) | (.., None) => words(texts)?,
            (Kind::Whole, Some(all), _) => Array::column(Data::Integer(all)),
            (.., Some(numbers)) => column(numbers)?,
        };
        Ok((name.clone(), values))
    };
    axis.names.iter().enumerate().map(own).collect()
}

/// Each reported number, for all the members.
fn results(folder: &Path, statuses: &[Status]) -> Result<Vec<(String, Array)>> {
    let mut all: Vec<(String, Vec<Option<Datum>>)> = Vec::new();
    for member in (0..statuses.len()).filter(|&member| statuses[member] == Status::Done) {
        let Datum::Map(entries) =
            json::read(&Input::open(&member_folder(folder, member).join("summary.json"))?)?
        else {
            continue;
        };
        let parts = |(name, datum): (String, Datum)| match datum {
            Datum::Text(_) | Datum::Bool(_) => vec![(name, datum)],
            other => {
                numbers(&name, &other).into_iter().map(|(name, own)| (name, Datum::Number(own))).collect()
            }
        };
        for (name, value) in entries.into_iter().flat_map(parts) {
            let place = all.iter().position(|own| own.0 == name).unwrap_or_else(|| {
                all.push((name, vec![None; statuses.len()]));
                all.len() - 1
            });
            all[place].1[member] = Some(value);
        }
    }
    all.into_iter().map(|(name, values)| Ok((name, column(values)?))).collect()
}

/// Gives each member's status.
pub fn gather(plan: &Plan, path: &Path) -> Result<Vec<Status>> {
    let (_lock, members) = (lock(path)?, 0..plan.count());
    let statuses: Vec<_> = members.clone().map(|member| status(path, member)).collect();
    let (mut table, mut dimensions) = (Table::new([("member", whole(members.clone()))])?, Vec::new());
    // A parameter or a result may have the name of an earlier column.
    let add = |table: &mut Table, mut name: String, values: Array| {
        while table.position(&name).is_some() {
            name += "_";
        }
        table.set(&name, values).map(|()| name)
    };
    for (place, axis) in plan.axes.iter().enumerate() {
        let (rows, mut own): (Vec<_>, _) =
            (members.clone().map(|member| plan.indices(member)[place]).collect(), coordinates(axis)?);
        own.iter_mut().try_for_each(|(name, values)| {
            add(&mut table, name.clone(), values.take(&rows)).map(|taken| *name = taken)
        })?;
        let name = if let [(only, _)] = &own[..] {
            only.clone()
        } else {
            format!("row_{}", place + 1).replace("_1", "")
        };
        dimensions.push(zarr::Dimension { name, coordinates: own });
    }
    let varied = table.columns()[1..].to_vec();
    let replicate =
        add(&mut table, "replicate".into(), whole(members.clone().map(|member| member % plan.replicates)))?;
    let seed =
        add(&mut table, "seed".into(), whole(members.clone().map(|member| plan.seed_of(member) as usize)))?;
    let seeds = whole((0..plan.replicates).map(|member| plan.seed_of(member) as usize));
    dimensions.push(zarr::Dimension {
        name: replicate.clone(),
        coordinates: vec![(replicate, whole(0..plan.replicates)), (seed, seeds)],
    });
    let spell = |own: &Status| ["done", "failed", "waiting"][*own as usize].to_owned();
    let mut values =
        [vec![("status".to_owned(), words(statuses.iter().map(spell))?)], results(path, &statuses)?].concat();
    values
        .iter_mut()
        .try_for_each(|(name, own)| add(&mut table, name.clone(), own.clone()).map(|taken| *name = taken))?;
    let causes = members.clone().map(|member| {
        std::fs::read_to_string(member_folder(path, member).with_extension("failed")).unwrap_or_default()
    });
    let causes: Vec<_> = causes.collect();
    if statuses.contains(&Status::Failed) {
        add(&mut table, "cause".into(), words(causes.iter().cloned())?)?;
    }

    let mut folder = RunFolder::adopt(path)?;
    folder.write("members.csv", |path| csv::write(path, &table, &|_| Ok(())))?;
    let stores: Vec<_> = members
        .map(|member| {
            (statuses[member] == Status::Done).then(|| member_folder(path, member).join("results.zarr"))
        })
        .collect();
    zarr::stack(&folder.note_own("results.zarr"), &dimensions, &values, &stores)?;
    for own in [Status::Done, Status::Failed, Status::Waiting] {
        folder.report(
            &spell(&own),
            Datum::Integer(statuses.iter().filter(|&&other| other == own).count() as i64),
        )?;
    }
    folder.show_table("Members", &table);
    let is_drawn =
        |own: &&(String, Array)| own.1.numbers().is_ok_and(|all| all.iter().any(|own| own.is_finite()));
    let mut across: Vec<_> = varied.iter().filter(is_drawn).cloned().collect();
    across.extend(across.is_empty().then(|| table.columns()[0].clone()));
    for (x, y) in
        values.iter().filter(is_drawn).flat_map(|y| across.iter().map(move |x| (x, y))).take(MOST_PLOTS)
    {
        let plot =
            Plot { x: x.clone(), curves: vec![y.clone()], style: Style::Points, log_x: false, log_y: false };
        folder.plot(&format!("{} by {}", y.0, x.0), plot)?;
    }
    let failures = causes.iter().enumerate().filter(|own| !own.1.is_empty()).take(10);
    let setting = |(name, value): &(String, String)| Setting {
        name: name.clone(),
        value: Some(value.clone()),
        help: String::new(),
    };
    folder.finish(Manifest {
        outcome: Outcome::Done,
        script: FileRecord { path: plan.script.clone(), sha256: plan.sha256.clone() },
        parameters: plan.settings.iter().map(setting).collect(),
        seed: plan.seed,
        warnings: failures.map(|(member, cause)| format!("member {member} failed: {cause}")).collect(),
        ..Manifest::default()
    })?;
    Ok(statuses)
}

/// A bare number in a parameter's own unit gets that unit.
pub fn with_unit(text: &str, unit: &Unit) -> String {
    if text.trim().parse::<f64>().is_ok() && !unit.is_none() {
        format!("{} {unit}", text.trim())
    } else {
        text.to_owned()
    }
}
