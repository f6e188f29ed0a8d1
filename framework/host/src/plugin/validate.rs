//! Checks a manifest once, so that the rest of the host can rely on it.

use std::collections::HashSet;

use consort_sdk::manifest::{FORMAT, Field, Kind, Manifest, Parameter, Script};
use consort_sdk::raw::description;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result, Value};

fn read(value: Value) -> Result<Manifest> {
    let direct =
        if let Value::Text(text) = &value { serde_json::from_str::<Manifest>(text).ok() } else { None };
    if let Some(manifest) = direct.filter(|own| own.format == FORMAT) {
        return Ok(manifest);
    }
    let value = description(value)?;
    if let Some(Value::Integer(format)) =
        value.get("format").filter(|&format| *format != Value::Integer(FORMAT.into()))
    {
        return Err(Error::input(format!("it has format {format}, and this host reads {FORMAT}"))
            .help("update Consort"));
    }
    value.decode()
}

pub fn manifest(value: Value) -> Result<Manifest> {
    let manifest = read(value)?;
    check_name(&manifest.name)?;
    semver::Version::parse(&manifest.version).map_err(|_| {
        Error::input(format!("its version `{}` is not three numbers, such as 1.0.0", manifest.version))
    })?;
    if manifest.engines.is_empty() {
        return Err(Error::input("it has no engine"));
    }
    for Script { path, .. } in &manifest.scripts {
        if path.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return Err(Error::input(format!("the script `{path}` lies outside the plugin's own folder")));
        }
    }
    distinct(manifest.engines.iter().map(|engine| &engine.name))?;
    for engine in &manifest.engines {
        let check = || {
            // A script reaches both as `engine.name`. A fixed parameter may give its namesake's first values.
            let changeable = engine.parameters.iter().filter(|item| item.changeable).map(|item| &item.name);
            distinct(changeable.chain(engine.fields.iter().map(|item| &item.name)))?;
            distinct(engine.commands.iter().map(|command| &command.name))?;
            parameters(&engine.parameters)?;
            engine.fields.iter().try_for_each(check_field)?;
            engine.commands.iter().try_for_each(|command| {
                parameters(&command.arguments).and(parameters(command.result.as_slice()))
            })
        };
        check().map_err(|error| error.within(&engine.name))?;
    }
    Ok(manifest)
}

pub fn check_field(field: &Field) -> Result<()> {
    Unit::parse(&field.unit)
        .map(drop)
        .map_err(|error| Error::from(error).within(format!("the field `{}`", field.name)))
}

fn parameters(list: &[Parameter]) -> Result<()> {
    distinct(list.iter().map(|parameter| &parameter.name))?;
    list.iter().try_for_each(|parameter| {
        if parameter.kind == Kind::PairFunction && !(parameter.changeable && parameter.optional) {
            return Err(Error::input(format!(
                "`{}` takes a closure, so it must be optional and changeable",
                parameter.name
            )));
        }
        let unit = Unit::parse(&parameter.unit).map_err(Error::from);
        unit.and_then(|_| kind(&parameter.kind))
            .map_err(|error| error.within(format!("`{}`", parameter.name)))
    })
}

fn kind(declared: &Kind) -> Result<()> {
    match declared {
        Kind::List { item, .. } | Kind::PerAxis { item } | Kind::Named { item } => kind(item),
        Kind::Table { columns } if columns.iter().any(|column| !matches!(column.kind, Kind::List { .. })) => {
            Err(Error::input("every column of a table must be a list"))
        }
        Kind::Record { members } | Kind::Table { columns: members } => parameters(members),
        _ => Ok(()),
    }
}

/// Scripts write a name after a dot.
pub fn check_name(name: &str) -> Result<()> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word {
        Ok(())
    } else {
        Err(Error::input(format!("`{name}` is not a name of letters, digits and underscores")))
    }
}

fn distinct<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    names.try_for_each(|name| match seen.insert(name) {
        true => check_name(name),
        false => Err(Error::input(format!("`{name}` is declared twice"))),
    })
}
