//! `consort check`: runs a script up to its first computation, and shows what it has set up.

use std::rc::Rc;

use consort_formats::{memory, number};
use consort_host::couple::Link;
use consort_host::time::{Simulation, Stage, Task};
use consort_host::{FieldData, Member, Registry, Runtime};
use consort_script::Mode;
use consort_sdk::{Result, Stepping, Support, byte_size};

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
    let mut total = 0.0;
    for simulation in &finished.simulations {
        total += simulation.members().iter().map(|member| show(member)).sum::<Result<f64>>()?;
        show_wiring(simulation);
        total += show_schedule(simulation);
    }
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

fn show_wiring(simulation: &Simulation) {
    let links = simulation.links();
    let width = links.iter().map(|own| own.how.chars().count()).max().unwrap_or(0) + 2;
    let row = |own: &Link| {
        vec![
            own.source.clone(),
            format!("──{:─<width$}─▶", format!(" {} ", own.how)),
            own.target.clone(),
            own.unit.clone(),
        ]
    };
    if !links.is_empty() {
        say!("wiring{}", simulation.split().map(|own| format!(": {own}")).unwrap_or_default());
        console::table(2, &links.iter().map(row).collect::<Vec<_>>());
    }
}

/// Prints the tasks in their order, and gives their memory.
fn show_schedule(simulation: &Simulation) -> f64 {
    let tasks = simulation.tasks();
    let row = |task: &Rc<Task>| {
        let when = match task.stage {
            Stage::Refresh => ", again if anything has changed",
            Stage::Integral => ": a substep's end",
            Stage::Accrual => ": a substep's start",
            Stage::Pass => ": at its target's turn",
            Stage::Request => ": its requests",
            Stage::Grant => ": the grants",
            Stage::Hold => ": a copy of its source",
            Stage::Blend => ": between its ends",
            _ => "",
        };
        vec![task.timing.to_string(), format!("{}{when}", task.label)]
    };
    if !tasks.is_empty() {
        let (closing, opening) =
            tasks.split_at(tasks.partition_point(|task| task.stage <= Stage::Checkpoint));
        let divider = (!opening.is_empty()).then(|| vec!["then, unless the run ends there:".to_owned()]);
        say!("schedule: the engines that are needed step up to each instant, and then");
        console::table(
            2,
            &closing.iter().map(row).chain(divider).chain(opening.iter().map(row)).collect::<Vec<_>>(),
        );
    }
    tasks.iter().map(|task| task.activity.memory() as f64).sum()
}

/// Prints a member's supports and fields, and gives its memory.
fn show(member: &Member) -> Result<f64> {
    let (contents, bytes) = (member.contents()?, member.memory()? as f64);
    let kind = match &member.engine {
        Some(engine) if engine.name() == member.name => "engine".to_owned(),
        Some(engine) => format!("{} engine", engine.name()),
        None => "the script's own".to_owned(),
    };
    let steps = match member.stepping {
        Stepping::Static => String::new(),
        Stepping::Fixed(step) => format!("; a step of {step}"),
        Stepping::Adaptive => "; adaptive steps".to_owned(),
    };
    say!(
        "{kind} {}: {}{steps}",
        member.name,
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
            Support::Points(_) => say!("  {name}: {counts} points"),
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
