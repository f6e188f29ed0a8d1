//! Asks the product for every name that a script, a command line or a program can use.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::harness::{BINARY, ROOT, Ran, Sandbox, copy_folder, under};

const LIST: &str = "tests/released/names.txt";

/// Each is refused with the words that could stand for `zzzz`.
const PROBES: [(&str, &str); 37] = [
    ("option param", r#"param("a", 1, "", Z)"#),
    ("option read", r#"read("a", Z)"#),
    ("option write xyz", r#"write("a.xyz", 1, Z)"#),
    ("option write cube", r#"write("a.cube", 1, Z)"#),
    ("option plot", r#"plot("a", [1], [1], Z)"#),
    ("option contour", r#"contour("a", field, Z)"#),
    ("option sorted", r#"table(#{ x: [1] }).sorted("x", Z)"#),
    ("option histogram", "field.histogram(2, Z)"),
    ("option fill", "fill(ball([0, 0].m, 1.m), 1.m, Z)"),
    ("option frames", r#"read("a.dcd").frames(Z)"#),
    ("option simulation", "simulation(Z)"),
    ("option grid", "sim.grid(Z)"),
    ("option add_field", r#"heat.add_field("a", 0, Z)"#),
    ("option onto", "field.onto(heat, Z)"),
    ("option frame", "field.onto(heat, #{ frame: Z })"),
    ("option every", "sim.every(1.s, || 1, Z)"),
    ("option when", "sim.when(1.s, || true, || 1, Z)"),
    ("option series", "series([0].s, [1], Z)"),
    ("option record", "sim.record(field, Z)"),
    ("option running", r#"sim.running("max", field, Z)"#),
    ("option checkpoint", "sim.checkpoint(Z)"),
    ("option couple", "sim.couple(field, heat.ambient, Z)"),
    ("option split", "sim.split([heat], Z)"),
    ("choice mapping", r#"field.onto(heat, #{ mapping: "zzzz" })"#),
    ("choice weights", r#"field.onto(heat, #{ weights: "zzzz" })"#),
    ("choice interpolate", r#"sim.couple(field, heat.ambient, #{ interpolate: "zzzz" })"#),
    ("choice scheme", r#"sim.split([heat], #{ every: 1.s, scheme: "zzzz" })"#),
    ("choice iterate", r#"sim.split([heat], #{ every: 1.s, iterate: "zzzz" })"#),
    ("choice between", r#"series([0].s, [1], #{ between: "zzzz" })"#),
    ("choice format", r#"sim.record(field, #{ every: 1.s, format: "zzzz" })"#),
    ("choice part", r#"read("a.dcd", #{ part: "zzzz" })"#),
    ("choice faces", r#"sim.add("rdme", #{ counts: 1, spacing: 1.m, step: 1.s, faces: "zzzz" })"#),
    ("choice cutoff", r#"sim.add("cells", #{ cutoff: "zzzz" })"#),
    ("property simulation", "sim.zzzz"),
    ("module", r#"import "consort:zzzz" as a;"#),
    ("reads", r#"read("a.dcd", #{ format: "zzzz" })"#),
    ("writes", r#"write("a.zzzz", 1)"#),
];

const OF_PYTHON: &str = r#"
import inspect, consort
def show(name, own):
    print("python", name)
    if inspect.isfunction(own):
        for argument in inspect.signature(own).parameters:
            if argument != "self": print("python", name, argument)
    elif inspect.isclass(own):
        for base in (base for base in own.__mro__ if base.__module__.startswith("consort")):
            for part in {*vars(base), *inspect.get_annotations(base)}:
                if part == "__init__" or part[0] != "_": show(f"{name}.{part}", vars(base).get(part))
for name in consort.__all__: show(name, getattr(consort, name))
"#;

pub fn the_public_names_are_those_listed(sandbox: Sandbox) {
    let mut names = BTreeSet::new();
    of_command(&sandbox, "", &mut names);
    of_engines_and_workflows(&sandbox, &mut names);
    of_scripts(&sandbox, &mut names);
    of_results(&sandbox, &mut names);
    let mut python = sandbox.python();
    let python = python.env("PYTHONPATH", ROOT.join("python")).args(["-Bc", OF_PYTHON]).output().unwrap();
    names.extend(Ran::from(python).succeeds(&[]).stdout.lines().map(str::to_owned));

    let list = std::fs::read_to_string(ROOT.join(LIST)).unwrap();
    let listed: BTreeSet<_> = list.lines().map(str::to_owned).collect();
    let [gone, new] = [&listed - &names, &names - &listed];
    assert!(gone.is_empty(), "a released name must stay, and these are gone: {gone:#?}");
    if crate::manual::may_update() {
        std::fs::write(ROOT.join(LIST), names.into_iter().map(|own| own + "\n").collect::<String>()).unwrap();
    } else {
        assert!(
            new.is_empty(),
            "if these are worth keeping for good, CONSORT_TEST_UPDATE=1 lists them: {new:#?}"
        );
    }
}

fn of_command(sandbox: &Sandbox, command: &str, names: &mut BTreeSet<String>) {
    let help = sandbox.run(&format!("{command} --help")).succeeds(&[]).stdout;
    let flags = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
    let flags = flags.filter_map(|line| line.split(' ').find(|word| word.starts_with("--")));
    names.extend(flags.map(|flag| format!("consort{command} {flag}")));
    under(&help, "Commands:").iter().for_each(|own| of_command(sandbox, &format!("{command} {own}"), names));
}

fn of_engines_and_workflows(sandbox: &Sandbox, names: &mut BTreeSet<String>) {
    let list = sandbox.run("list").stdout;
    for engine in under(&list, "Engines") {
        let manifest: Value =
            serde_json::from_str(&sandbox.run(&format!("describe {engine} --json")).stdout).unwrap();
        for part in ["parameters", "fields", "commands"] {
            declared(&format!("engine {engine} {} ", part.trim_end_matches('s')), &manifest[part], names);
        }
    }
    for workflow in under(&list, "Workflows") {
        let help = sandbox.run(&format!("run {workflow} --help")).stdout;
        names.extend(under(&help, "Parameters").iter().map(|own| format!("workflow {workflow} {own}")));
    }
}

/// With all that lies within: members, columns, arguments, results and choices.
fn declared(prefix: &str, value: &Value, names: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| declared(prefix, item, names)),
        Value::String(word) => drop(names.insert(format!("{prefix}\"{word}\""))),
        Value::Object(entries) => {
            let name = value["name"].as_str().map(|name| format!("{prefix}{name}"));
            let within = name.as_ref().map_or(prefix.to_owned(), |own| format!("{own}."));
            names.extend(name);
            let parts = ["kind", "item", "members", "columns", "options", "arguments", "result", "labels"];
            parts.iter().filter_map(|part| entries.get(*part)).for_each(|own| declared(&within, own, names));
        }
        _ => {}
    }
}

fn of_scripts(sandbox: &Sandbox, names: &mut BTreeSet<String>) {
    let definitions = sandbox.run("definitions").stdout;
    let general =
        definitions.lines().filter(|line| !line.contains("(engine: Engine") || line.contains("time_step"));
    for (name, rest) in general.filter_map(|line| line.strip_prefix("fn ")?.split_once('(')) {
        names.insert(match name.strip_prefix("get ") {
            Some(unit) => format!("unit {unit}"),
            None => format!("function {name}/{}", rest.matches(':').count()),
        });
    }
    let module = std::fs::read_to_string(ROOT.join("scripts/modules/calibration.rhai")).unwrap();
    let functions = module.lines().filter_map(|line| line.strip_prefix("fn ")?.split_once(')'));
    names.extend(functions.map(|own| format!("module calibration {})", own.0)));
    std::fs::copy(ROOT.join("tests/files/samples/a.dcd"), sandbox.path("a.dcd")).unwrap();
    let start = r#"let sim = simulation();
        let heat = sim.add("heat", #{ counts: 2, spacing: 1.m, diffusivity: 0.with_unit("m^2/s") });
        let field = heat.temperature;"#;
    for (kind, call) in PROBES {
        let ran = sandbox.script(&format!("{start}\n{}", call.replace('Z', "#{ zzzz: 1 }")), "--device cpu");
        let message = ran.fails(2, &["zzzz", "help: "]).stderr;
        let words = message
            .rsplit_once("help: ")
            .unwrap()
            .1
            .split(',')
            .filter_map(|own| own.split_whitespace().last());
        names.extend(words.map(|word| format!("{kind} {}", word.trim_matches('`'))));
    }
}

/// The columns and keys that no manifest declares, and the environment's variables.
fn of_results(sandbox: &Sandbox, names: &mut BTreeSet<String>) {
    copy_folder(&ROOT.join(super::FOLDER).join("inputs"), &sandbox.path(""));
    for (engine, calls) in [
        ("cells", "cells.lineage() cells.table()"),
        ("flood", "river.balance() river.balance(`dye`) river.ledger() river.gauges()"),
        (
            "rdme",
            "cell.balance() cell.ledger() cell.census() cell.tallies() cell.molecules() cell.site_types()",
        ),
        (
            "heat",
            "sim.ledger()[0] memory_use() plate.temperature.histogram(2) plate.temperature.profile(`x`)",
        ),
    ] {
        let show = "fn show(name, own) { for key in if type_of(own) == `map` { own.keys() } else { own.columns() } { print(`result ${name} ${key}`); } }";
        let calls: String = calls.split(' ').map(|call| format!("show(\"{call}\", {call});")).collect();
        let ran = sandbox.script(
            &(sandbox.read(&format!("{engine}.rhai")) + show + calls.as_str()),
            "--device cpu --quiet",
        );
        names.extend(ran.succeeds(&[]).stdout.lines().map(str::to_owned));
    }
    let page = std::fs::read_to_string(ROOT.join("docs/command-line.md")).unwrap();
    let binary = std::fs::read(&*BINARY).unwrap();
    let binary = String::from_utf8_lossy(&binary);
    let variables =
        page.lines().filter_map(|line| line.strip_prefix("| `CONSORT_")?.split(['`', '=']).next());
    names.extend(variables.map(|own| format!("CONSORT_{own}")).filter(|own| binary.contains(own)));
}

pub fn each_function_is_defined_as_it_is_registered(_: Sandbox) {
    /// Rhai has these too, and ours only mend them.
    const MENDED: [&str; 8] = ["ceiling", "debug", "log", "print", "sleep", "sort", "to_debug", "to_string"];
    /// These only say that the options are missing.
    const REFUSED: [(&str, usize); 4] = [("probe", 3), ("record", 2), ("running", 3), ("split", 2)];
    let registered = consort_script::registered_functions();
    let registered: BTreeSet<_> = registered.iter().map(|(name, arity)| (name.as_str(), *arity)).collect();
    let text = std::fs::read_to_string(ROOT.join("framework/script/consort.d.rhai")).unwrap();
    let signatures = text.lines().filter_map(|line| line.strip_prefix("fn ")?.split_once('('));
    let defined: BTreeSet<_> = signatures.map(|(name, rest)| (name, rest.matches(':').count())).collect();
    let differing: Vec<_> = defined
        .symmetric_difference(&registered)
        .filter(|own| !MENDED.contains(&own.0) && !REFUSED.contains(own))
        .map(|own| (own, if defined.contains(own) { "only defined" } else { "only registered" }))
        .collect();
    assert!(differing.is_empty(), "{differing:?}");
}
