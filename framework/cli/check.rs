//! `consort check`: runs a script up to its first computation, and shows what it has set up.

use std::rc::Rc;

use consort_formats::{memory, number};
use consort_host::{FieldData, Instance, Registry, Runtime};
use consort_script::Mode;
use consort_sdk::{Result, Support, byte_size};

use crate::Failure;
use crate::console::{self, say};
use crate::run::{Target, show_parameters};

pub fn check(target: &Target, registry: Rc<Registry>) -> Result<(), Failure> {
    let Some(script) = target.script_or_help("check", &registry)? else { return Ok(()) };
    let finished = consort_script::run(target.job(&script, Mode::Check, Runtime::new(None, 1), &registry));
    finished.result?;
    if !finished.parameters.is_empty() {
        say!("parameters");
        show_parameters(&finished.parameters);
    }
    let total = finished.instances.iter().map(|instance| show(instance)).sum::<Result<f64>>()?;
    let free = memory::available() as f64;
    say!("memory: about {}; this machine has {} free", byte_size(total), byte_size(free));
    if total > free {
        tracing::warn!("the run will not fit in this machine's memory");
    }
    match finished.stopped {
        Some(stop) => say!(
            "ok up to {}, where it first computes {}",
            stop.place().unwrap_or(script.name),
            stop.error.message
        ),
        None => say!("ok"),
    }
    Ok(())
}

/// Prints an engine's supports and fields, and gives its memory.
fn show(instance: &Instance) -> Result<f64> {
    let (contents, bytes) = (instance.contents()?, instance.memory()? as f64);
    say!(
        "engine {}: {}",
        instance.name(),
        if bytes > 0.0 { byte_size(bytes) } else { "gives no memory estimate".into() }
    );
    for (name, support) in &contents.supports {
        let counts = support.shape().iter().map(usize::to_string).collect::<Vec<_>>().join(" × ");
        match support {
            Support::Grid(grid) => {
                let lengths = |vector: [f64; 3]| {
                    format!("({}) {}", vector.map(|value| number::rounded(value, 7)).join(", "), grid.unit)
                };
                let spacing = grid
                    .spacing()
                    .map(|spacing| format!(", spacing {}", lengths(spacing)))
                    .unwrap_or_default();
                say!("  {name}: a grid of {counts} from {}{spacing}", lengths(grid.origin));
            }
            Support::Mesh { .. } => say!("  {name}: a mesh of {counts} cells"),
            Support::Points { .. } => say!("  {name}: {counts} points"),
            Support::Index { .. } => say!("  {name}: {counts} entries"),
        }
        let fields = contents.fields.iter().filter(|field| field.support == *name).map(|field| {
            vec![
                field.name.clone(),
                field.unit.clone(),
                crate::describe::role(field).to_owned(),
                format!("{:?}", FieldData::shape_of(field, support)),
            ]
        });
        console::table(4, &fields.collect::<Vec<_>>());
    }
    Ok(bytes)
}
