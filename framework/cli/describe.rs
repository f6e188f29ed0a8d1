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

pub fn json(engine: &EngineType) -> Result<()> {
    let text = serde_json::to_string_pretty(engine.manifest());
    say!("{}", text.map_err(|error| Error::failed(error.to_string()))?);
    Ok(())
}

/// A table for a terminal, or for a page.
fn table(markdown: bool, indent: usize, headings: &[&str], rows: &[Vec<String>]) {
    if !markdown {
        return console::table(indent, rows);
    } else if !rows.is_empty() {
        say!("\n| {} |\n|{}", headings.join(" | "), "---|".repeat(headings.len()));
    }
    for row in rows {
        let name = row[0].trim_start();
        let rest: Vec<_> = row[1..].iter().map(|cell| escaped(cell)).collect();
        say!("| {}`{name}` | {} |", "&emsp;".repeat((row[0].len() - name.len()) / 2), rest.join(" | "));
    }
}

fn escaped(help: &str) -> String {
    help.replace('|', "\\|").replace('*', "\\*").replace('<', "&lt;")
}

pub fn describe(engine: &EngineType, markdown: bool) -> Result<()> {
    const OF_VALUES: [&str; 3] = ["Name", "Takes", "Meaning"];
    let (manifest, version) = (engine.manifest(), &engine.plugin.manifest.version);
    let devices = if manifest.gpu { "CPU and GPU" } else { "CPU only" };
    let partitions = if manifest.partitions { ", with partitions" } else { "" };
    let heading = |title: &str, count: usize| match (count, markdown) {
        (0, _) => {}
        (_, true) => say!("\n## {title}"),
        (_, false) => say!("\n{title}:"),
    };
    match markdown {
        true => say!("# {}\n\n{} ({devices}{partitions}).", manifest.name, manifest.help),
        false => say!("{} {version} ({devices}{partitions}): {}", manifest.name, manifest.help),
    }
    heading("Parameters", manifest.parameters.len());
    table(markdown, 2, &OF_VALUES, &rows(&manifest.parameters, 0)?);
    heading("Fields", manifest.fields.len());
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
    let fields: Vec<_> = manifest.fields.iter().map(field).collect();
    table(markdown, 2, &["Name", "Unit", "Role", "Meaning"], &fields);
    heading("Commands", manifest.commands.len());
    for command in &manifest.commands {
        let names: Vec<_> = command.arguments.iter().map(|argument| argument.name.as_str()).collect();
        let call = format!("{}({})", command.name, names.join(", "));
        match markdown {
            true => say!("\n**`{call}`**: {}", escaped(&command.help)),
            false => say!("  {call}: {}", command.help),
        }
        let members = [rows(&command.arguments, 0)?, rows(command.result.as_slice(), 0)?].concat();
        table(markdown, 4, &OF_VALUES, &members);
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
