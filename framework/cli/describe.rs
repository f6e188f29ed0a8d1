//! `consort list` and `consort describe`, both drawn from the manifests.

use consort_formats::number;
use consort_host::binding::unbind;
use consort_host::{EngineType, Registry};
use consort_sdk::manifest::{Field, Kind, Parameter};
use consort_sdk::{Error, Result, Value};

use crate::console::{self, say};
use crate::workflows;

pub fn list(registry: &Registry) {
    say!("Engines (consort describe ENGINE):");
    let row = |engine: EngineType| {
        let (manifest, plugin) = (engine.manifest(), &engine.plugin);
        vec![
            manifest.name.clone(),
            format!("{}, ABI {}, {}", plugin.manifest.version, plugin.abi, plugin.origin),
            manifest.help.clone(),
        ]
    };
    console::table(2, &registry.engines().map(row).collect::<Vec<_>>());
    say!("\nWorkflows (consort run WORKFLOW --help):");
    console::table(
        2,
        &workflows::all(registry)
            .into_iter()
            .map(|(name, help)| vec![name, help.to_owned()])
            .collect::<Vec<_>>(),
    );
}

pub fn describe(engine: &EngineType, json: bool) -> Result<()> {
    let manifest = engine.manifest();
    if json {
        say!("{}", serde_json::to_string_pretty(manifest).map_err(|error| Error::failed(error.to_string()))?);
        return Ok(());
    }
    let devices = if manifest.gpu { "CPU and GPU" } else { "CPU only" };
    let partitions = if manifest.partitions { ", with partitions" } else { "" };
    say!(
        "{} {} ({devices}{partitions}): {}\n\nParameters:",
        manifest.name,
        engine.plugin.manifest.version,
        manifest.help
    );
    console::table(2, &rows(&manifest.parameters, 0)?);
    say!("\nFields:");
    let field = |field: &Field| {
        let components = if field.components.is_empty() {
            String::new()
        } else {
            format!(" ({})", field.components.join(", "))
        };
        vec![
            format!("{}{components}", field.name),
            field.unit.clone(),
            format!("{} on {}", role(field), field.support),
            field.help.clone(),
        ]
    };
    console::table(2, &manifest.fields.iter().map(field).collect::<Vec<_>>());
    say!("\nCommands:");
    for command in &manifest.commands {
        let names: Vec<_> = command.arguments.iter().map(|argument| argument.name.as_str()).collect();
        say!("  {}({}): {}", command.name, names.join(", "), command.help);
        console::table(4, &[rows(&command.arguments, 0)?, rows(command.result.as_slice(), 0)?].concat());
    }
    Ok(())
}

pub fn role(field: &Field) -> &'static str {
    match (field.input, field.output) {
        _ if field.action => "action",
        _ if field.requests => "requests for an amount",
        (true, true) if field.extensive => "amount, in and out",
        (true, false) if field.extensive => "input amount",
        (false, _) if field.extensive => "output amount",
        (true, true) => "input and output",
        (true, false) => "input",
        (false, _) => "output",
    }
}

/// A row for each parameter, and indented ones for its members.
fn rows(parameters: &[Parameter], depth: usize) -> Result<Vec<Vec<String>>> {
    let mut all = Vec::new();
    for parameter in parameters {
        let mut facts = vec![if parameter.unit.is_empty() {
            kind(&parameter.kind)
        } else {
            format!("{} [{}]", kind(&parameter.kind), parameter.unit)
        }];
        let bounds = [(">", parameter.above), ("≥", parameter.min), ("≤", parameter.max)];
        facts.extend(bounds.iter().filter_map(|(relation, bound)| {
            bound.map(|bound| format!("{relation} {}", number::rounded(bound, 7)))
        }));
        if parameter.default != Value::Null {
            facts.push(format!("default {}", unbind(parameter, parameter.default.clone())?));
        }
        facts.extend(parameter.optional.then(|| "optional".to_owned()));
        facts.extend(parameter.changeable.then(|| "changeable".to_owned()));
        all.push(vec![
            format!("{}{}", "  ".repeat(depth), parameter.name),
            facts.join(", "),
            parameter.help.clone(),
        ]);
        all.extend(rows(members(&parameter.kind), depth + 1)?);
    }
    Ok(all)
}

fn members(of: &Kind) -> &[Parameter] {
    match of {
        Kind::Record { members } | Kind::Table { columns: members } => members,
        Kind::List { item, .. } | Kind::Named { item } => members(item),
        _ => &[],
    }
}

fn kind(of: &Kind) -> String {
    match of {
        Kind::Bool => "bool".into(),
        Kind::Integer => "integer".into(),
        Kind::Number => "number".into(),
        Kind::Text => "text".into(),
        Kind::Path => "file".into(),
        Kind::Array => "array".into(),
        Kind::Record { .. } => "map".into(),
        Kind::Table { .. } | Kind::AnyTable => "table".into(),
        Kind::Named { item } => format!("names of {}", kind(item)),
        Kind::Any => "value".into(),
        Kind::PairFunction => "closure |a, b, r|".into(),
        Kind::Choice { options } => options.join(" | "),
        Kind::PerAxis { item } => format!("1 or 3 × {}", kind(item)),
        Kind::List { item, length: Some(length) } => format!("{length} × {}", kind(item)),
        Kind::List { item, length: None } => format!("n × {}", kind(item)),
    }
}
