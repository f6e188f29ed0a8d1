//! Other people's plugins: making, checking, installing and refusing them.

mod bmi;
mod header;

use std::path::Path;

use libtest_mimic::Trial;

use crate::harness::{BINARY, Need, ROOT, Ran, Sandbox, named_trials, reported, trial};
use header::the_header_is_in_step;

pub fn trials() -> Vec<Trial> {
    let mut trials = named_trials![
        the_header_is_in_step[Cpp],
        a_faulty_plugin_fails_each_check[Cpp],
        each_kind_of_parameter_crosses_in_one_form[Cpp],
        a_plugin_that_cannot_load_is_refused[Cpp],
        a_plugin_from_before_a_function_loads[Cpp],
        plugins_are_installed_required_and_removed[Cpp],
        a_plugin_in_c_couples_on_the_cpu[Cpp],
        a_plugin_in_c_couples_on_cuda[Cpp, Gpu],
        a_new_plugin_overwrites_nothing,
        the_tutorials_commands_run[Cpp],
        long_plugins_from_other_builds_load[Time],
    ];
    for name in ["heat", "msm", "cells", "flood", "rdme", "gaussgrid"] {
        for (device, needs) in [("cpu", &[][..]), ("cuda", &[Need::Gpu])] {
            trials.push(trial(format!("plugins::{name}_conforms_on_{device}"), needs, move |sandbox| {
                conforms(sandbox.run(&format!("plugin check {name} --device {device}")), device == "cuda");
            }));
        }
    }
    trials.extend(bmi::trials());
    trials
}

/// No check fails, and none is skipped but for the lack of a GPU.
fn conforms(ran: Ran, has_gpu: bool) {
    let shown = ran.succeeds(&["no check failed"]).stdout;
    let skipped = shown.lines().filter(|line| line.contains("skipped"));
    assert!(skipped.filter(|line| has_gpu || !line.contains("CPU against GPU")).count() == 0, "{shown}");
}

/// Makes `p.so`, with the header and the C example in reach.
fn compile(sandbox: &Sandbox, source: impl AsRef<Path>, flags: &str) {
    let mut compiler = sandbox.command("cc".as_ref());
    compiler.args(["-shared", "-fPIC", "-o", "p.so", "-I."]);
    for folder in ["framework/abi", "plugins/examples/c"] {
        compiler.arg("-I").arg(ROOT.join(folder));
    }
    let (before, after) = flags.split_once(" -- ").unwrap_or((flags, ""));
    compiler.args(before.split_whitespace()).arg(source.as_ref()).args(after.split_whitespace());
    Ran::from(compiler.arg("-lm").output().unwrap()).succeeds(&[]);
}

fn build_faulty(sandbox: &Sandbox, flags: &str) {
    compile(sandbox, ROOT.join("tests/plugins/faulty.c"), flags);
    std::fs::copy(ROOT.join("plugins/examples/c/check.rhai"), sandbox.path("check.rhai")).unwrap();
}

/// Runs `consort` with some variables set.
fn run_with(sandbox: &Sandbox, settings: &[(&str, &str)], arguments: &str) -> Ran {
    let mut command = sandbox.command(&BINARY);
    command.envs(settings.iter().copied()).args(arguments.split(' ')).output().unwrap().into()
}

fn a_faulty_plugin_fails_each_check(sandbox: Sandbox) {
    let sandbox = sandbox.emulating();
    build_faulty(&sandbox, "");
    let check = |settings: &[(&str, &str)], more: &str| {
        run_with(&sandbox, settings, &format!("plugin check p.so --case check.rhai --device {more}"))
    };
    conforms(check(&[], "cuda"), true);
    let fails = |ran: Ran, name: &str, cause: &str| {
        let shown = ran.fails(1, &[]).stdout;
        let line = shown.lines().find(|line| line.contains("FAILED")).unwrap();
        assert!(line.trim().starts_with(name) && shown.contains(cause), "{name}, {cause}:\n{shown}");
    };
    for (from, to, name, cause) in [
        ("How many there are", "", "manifest", "`count` has no help"),
        ("\"default\": 4", "\"default\": 0", "manifest", "a default would be refused"),
        ("\"unit\": \"K\"", "\"unit\": \"Kelvins\"", "manifest", "Kelvins"),
        (
            "\"engines\"",
            "\"scripts\": [{\"path\": \"a.rhai\", \"text\": \"import `b`;\"}], \"engines\"",
            "workflows",
            "must ship",
        ),
        ("\"lag\", \"help\"", "\"lags\", \"help\"", "its case", "`lag`"),
    ] {
        fails(check(&[("FROM", from), ("TO", to)], "cpu"), name, cause);
    }
    for (fault, device, name, cause) in [
        ("crash when loaded", "cpu", "manifest", "it crashed"),
        ("crash", "cpu", "its case", "SIGABRT"),
        ("hang", "cpu --timeout 1s", "its case", "did not end in 1 s"),
        ("converts one way", "cpu", "units", "`reading` was set to"),
        ("crash on a parameter", "cpu", "bad parameters", "with `spacing` as 1e30 m: it crashed"),
        ("crash in a step", "cpu", "bad parameters", "with `count` as 1: it crashed"),
        ("reads", "cpu", "its case", "none.txt"),
        ("silent refusal", "cpu", "bad parameters", "no message"),
        ("chance", "cpu", "determinism", "in two runs, `reading` at 7"),
        ("forgets", "cpu", "save and load", "goes on from the state"),
        ("takes anything", "cpu", "save and load", "an empty state"),
        ("heap", "cpu", "leaks", "5.0 kB"),
        ("buffer", "cpu", "leaks", "unreleased"),
        ("stale", "cuda", "CPU against GPU", "on the CPU"),
        ("kernel", "cuda", "CPU against GPU", "`reading` at 7"),
    ] {
        fails(check(&[("FAULT", fault)], device), name, cause);
    }
    fails(
        run_with(&sandbox, &[("FAULT", "never steps")], "plugin check p.so --device cpu"),
        "its case",
        "rather not",
    );
}

fn each_kind_of_parameter_crosses_in_one_form(sandbox: Sandbox) {
    build_faulty(&sandbox, "");
    let extra = r#""parameters": [{"name": "extra", "help": "", "default": 1, "kind": {"type": "per_axis", "item": {"type": "number"}}},"#;
    sandbox.write(
        "s.rhai",
        "for extra in [(), 2, [1, 2, 3], arange(3)] { simulation().add(\"starter\", #{ extra: extra }); }",
    );
    let settings = [("FAULT", "shows"), ("FROM", "\"parameters\": ["), ("TO", extra)];
    run_with(&sandbox, &settings, "run s.rhai --plugin p.so --device cpu").succeeds(&[&"kind 7\n".repeat(4)]);
}

fn a_plugin_that_cannot_load_is_refused(sandbox: Sandbox) {
    sandbox.write("needed.c", "int absent(void) { return 0; }");
    compile(&sandbox, "needed.c", "");
    std::fs::rename(sandbox.path("p.so"), sandbox.path("libabsent.so")).unwrap();
    let refused = |settings: &[(&str, &str)], cause: &str, help: &str| {
        let fragments = ["cannot load the plugin p.so", cause, help];
        let ran = run_with(&sandbox, settings, "plugin install p.so").fails(2, &fragments);
        assert!(ran.stderr.lines().count() <= 3, "{}", ran.stderr);
    };
    for (flags, cause, help) in [
        ("-DMINOR=99", "built for ABI 1.99", "update Consort"),
        ("-DMAJOR=2", "built for ABI 2.", "update Consort"),
        ("-DMAJOR=0", "built for ABI 0.", "help: build the plugin against"),
        ("-DFIELD=NULL", "no function `field`", "must set that"),
        ("-DNEEDED=absent", "undefined symbol: absent", "link the plugin"),
        ("-DNEEDED=absent -- -L. -labsent", "needs the library libabsent.so", "LD_LIBRARY_PATH"),
    ] {
        build_faulty(&sandbox, flags);
        refused(&[], cause, help);
    }
    build_faulty(&sandbox, "");
    for (from, to, cause) in [
        ("\"format\": 1", "\"format\": 2", "format 2"),
        ("\"format\": 1,", "\"format\": 1", "line 1"),
        ("\"gpu\"", "\"GPU\"", "unknown field `GPU`"),
        ("\"integer\"", "\"choice\", \"options\": [], \"lenght\": 2", "unknown field `lenght`"),
        ("\"gpu\"", "\"commands\": [{\"name\": \"go\"}], \"gpu\"", "no function `command`"),
        ("0.1.0", "first", "not three numbers"),
        ("\"ambient\"", "\"reading\"", "`reading` is declared twice"),
        ("\"starter\"", "\"../up\"", "not a name"),
        (
            "\"engines\"",
            "\"scripts\": [{\"path\": \"../a.rhai\", \"text\": \"\"}], \"engines\"",
            "lies outside",
        ),
    ] {
        refused(&[("FROM", from), ("TO", to)], cause, "help:");
    }
    assert!(!sandbox.path("data").exists());
    build_faulty(&sandbox, "-DNEEDED=absent -- -L. -labsent -Wl,-rpath,$ORIGIN");
    sandbox.run("plugin install p.so").fails(2, &["plugins/starter.so", "needs the library libabsent.so"]);
    sandbox.run("list").succeeds(&[]);
}

fn a_plugin_from_before_a_function_loads(sandbox: Sandbox) {
    let header = std::fs::read_to_string(ROOT.join("framework/abi/consort.h")).unwrap();
    let older: Vec<_> = header.lines().filter(|line| !line.contains("(*extension)")).collect();
    assert_eq!(older.len() + 2, header.lines().count());
    sandbox.write("consort.h", older.join("\n"));
    compile(&sandbox, ROOT.join("tests/plugins/older.c"), "");
    std::fs::copy(ROOT.join("plugins/examples/c/check.rhai"), sandbox.path("check.rhai")).unwrap();
    conforms(sandbox.run("plugin check p.so --case check.rhai --device cpu"), false);
}

fn plugins_are_installed_required_and_removed(sandbox: Sandbox) {
    build_faulty(&sandbox, "");
    let needing = |range: &str| sandbox.script(&format!("require_plugin(\"starter\", \"{range}\");"), "");
    needing("0.1").fails(2, &["s.rhai:1", "consort plugin install"]);
    sandbox.run("plugin install p.so").succeeds(&["installed starter 0.1.0"]);
    sandbox.run("plugin list").succeeds(&["starter", "0.1.0", "1.0", "plugins/starter.so", "bundled"]);
    needing(">=0.1").succeeds(&[]);
    needing("0.2").fails(2, &["needs starter ^0.2, and this is 0.1.0"]);
    needing("new").fails(2, &["no range of versions"]);
    sandbox.run("plugin install p.so").fails(2, &["installed already", "--force"]);
    sandbox.run("plugin install p.so --force").succeeds(&[]);
    sandbox.run("plugin remove heat").fails(2, &["part of Consort"]);
    sandbox.run("plugin remove startre").fails(2, &["did you mean `starter`"]);
    sandbox.write("data/consort/plugins/broken.so", "");
    sandbox.run("plugin list").fails(2, &["starter", "broken.so"]);
    sandbox.run("plugin remove broken").succeeds(&[]);
    sandbox.run("plugin remove starter").succeeds(&["removed"]);
    for (from, to, cause) in [
        ("\"starter\", \"version\"", "\"heat\", \"version\"", "two plugins are called `heat`"),
        ("\"starter\", \"help\"", "\"pool\", \"help\"", "two plugins offer the engine `pool`"),
        ("\"starter\", \"version\"", "\"studies\", \"version\"", "as some bundled workflows are"),
    ] {
        run_with(&sandbox, &[("FROM", from), ("TO", to)], "plugin install p.so").fails(2, &[cause]);
    }
    assert_eq!(sandbox.path("data/consort/plugins").read_dir().unwrap().count(), 0);
}

fn a_plugin_in_c_couples(sandbox: Sandbox, device: &str) {
    sandbox.run("plugin new lagging --lang c").succeeds(&[]);
    sandbox.shell("cd lagging; CPPFLAGS=-Werror make check").succeeds(&["no check failed"]);
    let run = format!("run lagging/demo.rhai --plugin lagging/liblagging.so --out o --device {device}");
    sandbox.run(&run).succeeds(&[]);
    let right = 293.15 + 100.0 * ((-1f64).exp() - (-4f64).exp()) / 0.75;
    assert!((reported(&sandbox, "o", "reading") - right).abs() < 0.02);
}

fn a_plugin_in_c_couples_on_the_cpu(sandbox: Sandbox) {
    a_plugin_in_c_couples(sandbox, "cpu");
}

fn a_plugin_in_c_couples_on_cuda(sandbox: Sandbox) {
    a_plugin_in_c_couples(sandbox, "cuda");
}

fn a_new_plugin_overwrites_nothing(sandbox: Sandbox) {
    sandbox.write("mine/notes", "");
    sandbox.run("plugin new mine").fails(2, &["exists already"]);
    sandbox.run("plugin new Gray-Scott").fails(2, &["snake_case"]);
    sandbox.run("plugin new pool").fails(2, &["is taken"]);
    sandbox.run("plugin new other --sdk mine").fails(2, &["no checkout"]);
    assert!(!sandbox.path("other").exists());
}

/// Its Rust and CUDA are from the examples.
fn the_tutorials_commands_run(sandbox: Sandbox) {
    let read = |path: &str| std::fs::read_to_string(ROOT.join(path)).unwrap();
    let blocks = |language| -> Vec<_> {
        let all = crate::manual::blocks(&ROOT.join("docs/plugin-tutorial.md"), language);
        all.into_iter().map(|own| own.text).collect()
    };
    let sources =
        ["plugins/examples/heat/src/lib.rs", "plugins/examples/heat/src/step.rs"].map(read).concat();
    for line in blocks("rust").concat().lines().map(str::trim).filter(|line| *line != "…") {
        assert!(sources.contains(line), "`heat` has no line `{line}`");
    }
    let fragments = ["no check failed", "dye/demo", "installed dye 0.1.0", "removed", "0.03366"];
    sandbox.shell(&blocks("sh").concat()).succeeds(&fragments);
}

/// In debug from a git URL, and with another version of Rust.
fn long_plugins_from_other_builds_load(sandbox: Sandbox) {
    sandbox.commit_checkout("sdk");
    let commands = r#"consort plugin new other --sdk "file://$PWD/sdk"; cd other
        test "$(rustc -V)" != "$(rustup run nightly rustc -V)"
        unset CARGO_BUILD_BUILD_DIR RUSTC RUSTUP_TOOLCHAIN
        cargo build -q; consort plugin check target/debug/libother.so
        rustup run nightly cargo build -q --release; consort plugin check target/release/libother.so
        consort run other/demo --plugin target/release/libother.so"#;
    assert_eq!(sandbox.shell(commands).succeeds(&[]).stdout.matches("no check failed").count(), 2);
}
