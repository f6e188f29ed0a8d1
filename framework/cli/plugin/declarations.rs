//! Whether what an engine declares is whole, and true of an instance.

use consort_formats::Datum;
use consort_host::Member;
use consort_host::binding::{bind_one, unbind};
use consort_sdk::manifest::{EngineManifest, Field, Kind, Parameter, Values};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Fault, Result, Support, Value, rounded};

use super::observation::values;

fn ensure(holds: bool, flaw: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::failed(flaw())) }
}

fn explained(name: &str, help: &str) -> Result<()> {
    ensure(!help.trim().is_empty(), || format!("`{name}` has no help"))
}

fn parameter(own: &Parameter) -> Result<()> {
    explained(&own.name, &own.help)?;
    let least = own.min.or(own.above).unwrap_or(f64::MIN);
    ensure(own.max.is_none_or(|max| least <= max), || format!("no value is in the range of `{}`", own.name))?;
    if own.default != Value::Null {
        // The host hands a default over unchecked.
        let checked = unbind(own, own.default.clone()).and_then(|default| match default {
            Datum::Text(_) if own.kind == Kind::Number => Ok(Value::Null),
            _ => bind_one("parameter", own, &default, &|path| path.into()),
        });
        checked.map_err(|error| error.within("a default would be refused"))?;
    }
    let mut kind = &own.kind;
    while let Kind::List { item, .. } | Kind::PerAxis { item } | Kind::Named { item } = kind {
        kind = item;
    }
    let (Kind::Record { members } | Kind::Table { columns: members }) = kind else { return Ok(()) };
    members.iter().try_for_each(parameter)
}

/// The fields that a support names, and whether each holds lengths.
fn named_by(support: &Support) -> Vec<(&String, bool)> {
    match support {
        Support::Mesh { nodes, corners, .. } => vec![(nodes, true), (corners, false)],
        Support::Points(points) => {
            let lengths = std::iter::once(&points.positions).chain(&points.diameters).map(|own| (own, true));
            let others = points.ids.iter().chain(points.groups.iter().map(|own| &own.0));
            lengths.chain(others.map(|own| (own, false))).collect()
        }
        _ => Vec::new(),
    }
}

pub fn manifest(manifest: &EngineManifest, member: &Member) -> Result<()> {
    explained(&manifest.name, &manifest.help)?;
    manifest.parameters.iter().try_for_each(parameter)?;
    for command in &manifest.commands {
        explained(&command.name, &command.help)?;
        command.arguments.iter().try_for_each(parameter)?;
    }
    let contents = member.contents()?;
    ensure(!contents.fields.is_empty() || manifest.fields.is_empty(), || {
        let names: Vec<_> = contents.supports.iter().map(|own| &own.0).collect();
        format!("no field lies on a support that the instance has, which are {names:?}")
    })?;
    for Field { name, help, input, output, requests, extensive, .. } in
        manifest.fields.iter().chain(&contents.fields)
    {
        explained(name, help)?;
        ensure(*input || *output, || format!("`{name}` is neither an input nor an output"))?;
        ensure(!requests || (*input && *extensive), || {
            format!("`{name}` takes requests, so it must be an extensive input")
        })?;
    }
    for (name, support) in &contents.supports {
        if let Support::Grid(grid) = support {
            let has_length = |axis: usize| grid.counts[axis] < 2 || grid.steps[axis] != [0.0; 3];
            ensure((0..3).all(has_length), || format!("the grid `{name}` has a spacing of zero"))?;
        }
        named_by(support)
            .into_iter()
            .try_for_each(|(field, _)| member.declaration(field).map(drop))
            .map_err(|error| error.within(format!("the support `{name}`")))?;
    }
    // The host checks each view as it takes it.
    contents.fields.iter().try_for_each(|field| match member.field(&field.name) {
        Err(error) if error.fault != Fault::Input => Err(error),
        _ => Ok(()),
    })
}

pub fn units(manifest: &EngineManifest, member: &Member) -> Result<()> {
    let (contents, metre) = (member.contents()?, Unit::parse("m")?);
    for (name, support) in &contents.supports {
        let mut lengths: Vec<_> = named_by(support)
            .into_iter()
            .filter(|own| own.1)
            .map(|own| Ok(member.declaration(own.0)?.unit))
            .collect();
        lengths.extend(if let Support::Grid(grid) = support { Some(Ok(grid.unit.clone())) } else { None });
        for unit in lengths.into_iter().collect::<Result<Vec<_>>>()? {
            let is_length =
                Unit::parse(&unit).is_ok_and(|own| own.is_none() || own.dimension() == metre.dimension());
            ensure(is_length, || format!("the support `{name}` measures lengths in `{unit}`"))?;
        }
    }
    for field in &contents.fields {
        let (name, unit) = (&field.name, Unit::parse(&field.unit)?);
        if let Some(own) =
            manifest.parameters.iter().find(|own| own.name == *name && own.kind == Kind::Number)
        {
            let is_alike = Unit::parse(&own.unit)?.dimension() == unit.dimension();
            ensure(is_alike, || {
                format!("`{name}` is a parameter in `{}`, and a field in `{unit}`", own.unit)
            })?;
        }
        if field.input && field.output && !field.requests && field.values == Values::Real {
            match round_trip(member, name) {
                Err(error) if error.fault != Fault::Input => return Err(error),
                _ => (),
            }
        }
    }
    Ok(())
}

/// An engine that converts a field on the way in must do so on the way out.
fn round_trip(member: &Member, name: &str) -> Result<()> {
    let written = values(member, name)?;
    member.set_field(name, &member.array(name)?)?;
    let limit = 1e-5 * written.iter().fold(0.0, |most, value| value.abs().max(most));
    let changed = written.into_iter().zip(values(member, name)?).find(|(old, new)| (old - new).abs() > limit);
    changed.map_or(Ok(()), |(old, new)| {
        Err(Error::failed(format!("`{name}` was set to {}, and reads as {}", rounded(old), rounded(new))))
    })
}
