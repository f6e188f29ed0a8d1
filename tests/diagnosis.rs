//! What a user is told about a run in time: its schedule, its faults and its profile. And the prompt.

use std::io::Write;
use std::process::Stdio;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::harness::{BINARY, Need, Ran, Sandbox, named_trials, trial};

const START: &str = r#"let sim = simulation();
let plate = sim.add("heat", #{ counts: [4, 3, 1], spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 1.s }, "plate");
"#;

pub fn trials() -> Vec<Trial> {
    let mut trials = named_trials![
        check_shows_the_schedule_in_order,
        faults_in_closures_and_callbacks_have_their_lines,
        what_never_ran_is_warned_of,
        a_profile_has_each_task,
        the_prompt_keeps_its_variables_and_its_history,
        a_dropped_simulation_is_freed,
    ];
    trials.extend([
        trial("diagnosis::the_first_nan::cpu", &[], |sandbox| the_first_nan(sandbox, "cpu")),
        trial("diagnosis::the_first_nan::emulated", &[Need::Cpp], |sandbox| {
            the_first_nan(sandbox.emulating(), "cuda")
        }),
        trial("diagnosis::the_first_nan::cuda", &[Need::Gpu], |sandbox| the_first_nan(sandbox, "cuda")),
        trial("diagnosis::a_changed_value_compiles_nothing", &[Need::Cpp], a_changed_value_compiles_nothing),
    ]);
    trials
}

fn the_first_nan(sandbox: Sandbox, device: &str) {
    let run = |rest: &str| {
        sandbox.script(&format!("{START}{rest}"), &format!("--device {device} --quiet --out run --force"))
    };
    // Later elements go bad later, and must not be the ones that are named.
    run("sim.record(plate.temperature, #{ every: 2.s });
        sim.every(1.s, plate.each(|cell, now| cell.ambient = sqrt(5 + abs(cell.id - 7) - now / 1.s) * 1.K));
        sim.run(20.s);")
    .fails(
        1,
        &["plate.ambient would be NaN in element [2, 1, 0] at (2.5, 1.5, 0.5) m, at t = 6 s", "s.rhai:4"],
    );
    assert!(sandbox.read("run/report.html").contains("plate.ambient would be NaN"));

    // Here the engine itself overflows, in its fourth step.
    let overflow = "sim.at(3.s, || { plate.cooling = 1 / 1.s; plate.filter(|cell| cell.id == 5).set(\"temperature\", -1e308.K); plate.ambient = 1e308.K; });";
    run(&format!("{overflow} sim.watch(1.s); sim.run(20.s);"))
        .fails(1, &["plate.temperature is NaN in element [1, 2, 0]", "at t = 4 s; it was finite at t = 3 s"]);
    run(&format!("{overflow} sim.run(20.s);")).fails(1, &["plate.temperature is NaN", "sim.watch"]);

    run("let stray = sim.points([[1, 1].m, [9, 1].m]); sim.couple(plate.temperature, stray.add_field(\"seen\", 0.K)); sim.run(2.s);")
        .fails(1, &["element 1 of points: it lies outside the grid of plate", "at t = 0 s", "\"nearest\""]);
}

fn a_changed_value_compiles_nothing(sandbox: Sandbox) {
    let script = format!(
        "{START} let gain = 1.K; sim.state.more = 0.K;
        sim.every(1.s, plate.each(|cell| cell.temperature += gain + sim.state.more + plate.cooling * 1.K * 1.s));
        for turn in 1..=param(\"turns\", 1) {{ sim.run(turn.s); gain *= 2; sim.state.more += 1.K; plate.cooling += 0.1 / 1.s; }}"
    );
    let cache = sandbox.path("cache");
    let sandbox = sandbox.emulating().with("CONSORT_CACHE", &cache);
    let kernels = |turns: usize| {
        sandbox.script(&script, &format!("--device cuda --set turns={turns}")).succeeds(&[]);
        cache.join("kernels").read_dir().unwrap().count()
    };
    assert_eq!(kernels(1), kernels(4));
}

fn check_shows_the_schedule_in_order(sandbox: Sandbox) {
    let shown = sandbox
        .run("check heat/plate")
        .succeeds(&["a step of 10 ms", "memory: about", "a step towards 2 min"])
        .stdout;
    let order = [
        "the operation (",
        "the running `temperature_max`",
        "the recorder of `temperature`",
        "unless the run ends",
        "its requests",
        "the grants",
    ];
    assert!(order.map(|words| shown.find(words).expect(words)).is_sorted(), "{shown}");
    sandbox.write(
        "s.rhai",
        format!(
            "{START}sim.every(1.s, plate.each(|cell| {{\n cell.temperature += 1.m;\n}}));\nsim.run(1.s);"
        ),
    );
    sandbox.run("check s.rhai").fails(2, &["s.rhai:4", "cannot add a temperature (K) and a length (m)"]);
    assert!(!sandbox.path("runs").exists());
}

fn faults_in_closures_and_callbacks_have_their_lines(sandbox: Sandbox) {
    for (rest, status, words) in [
        (
            "fn f(c) {\n c.temprature }\nplate.map(|c| f(c));",
            2,
            &["s.rhai:4", "did you mean `temperature`"][..],
        ),
        (
            "sim.every(1.s, |now| {\n assert(now < 2.s); });\nsim.run(5.s);",
            1,
            &["s.rhai:4", "at t = 2 s", "an assertion failed"],
        ),
        (
            "let n = 0;\nsim.every(1.s, || n += 1);\nsim.run(5.s);",
            2,
            &["s.rhai:4", "the captured `n`", "sim.state.n"],
        ),
        (
            "let all = [];\nlet add = |x| all.push(x);\nsim.every(1.s, || add.call(1));\nsim.run(5.s);",
            2,
            &["changed the captured"],
        ),
        (
            "sim.every(1.s, || sim.at(3.s, || ()));\nsim.run(5.s);",
            2,
            &["a callback cannot change the schedule"],
        ),
        (
            "let n = 0;\nlet tools = #{ next: || n += 1 };\nsim.every(1.s, || tools.next.call());\nsim.run(5.s);",
            2,
            &["changed the captured `tools`"],
        ),
        ("let a = zeros(3);\nsim.every(1.s, || a[1] = 2);\nsim.run(5.s);", 2, &["changed the captured `a`"]),
        ("sim.every(1.s, || sim.run(9.s));\nsim.run(5.s);", 2, &["already running"]),
        (
            "sim.record(plate.temperature, #{ every: 2.5.s });",
            2,
            &["s.rhai:3", "the nearest are 2 s and 3 s"],
        ),
        ("sim.record(plate.temperature * 2, #{ every: 1.s });", 2, &["expected a field"]),
        (
            "let few = sim.points(zeros([3, 3]).m); few.add_field(\"w\", 0); let w = arange(3);\nsim.every(1.s, few.each(|one| one.w = w[one])); sim.at(1.s, || few.remove(|one| one.id == 0));\nsim.run(2.s);",
            2,
            &["no longer lines up"],
        ),
        ("sim.run(5);", 2, &["expected a time", "5.s"]),
        ("sim.every(0.s, || ());", 2, &["at least an attosecond"]),
        (
            "fn warm(p) { p.each(|c| c.temperature += 1.K) }\nsim.every(1.s, warm(plate));",
            2,
            &["must `return` it"],
        ),
        (
            "sim.probe(plate.temperature, [[1, 1].m, [1, 5].m], #{ every: 1.s });",
            2,
            &["point 1, at [1, 5, 0] m, lies outside"],
        ),
        (
            "let model = #{ sim: sim };\nsim.every(1.s, || model.sim.stop());\nmodel.sim.run(2.s);",
            2,
            &["the list or map through which", "s.rhai:"],
        ),
    ] {
        sandbox.script(&format!("{START}{rest}"), "--device cpu --quiet").fails(status, words);
    }
}

fn what_never_ran_is_warned_of(sandbox: Sandbox) {
    let late = format!("{START}sim.record(plate.temperature, #{{ every: 1.s, from: 5.s }});");
    sandbox.script(&late, "--device cpu").succeeds(&["(s.rhai:3) was never run"]);
    sandbox.script(&format!("{late} sim.run(4.s);"), "--device cpu").succeeds(&["took no frame"]);
    assert!(
        !sandbox
            .script(&format!("{late} sim.run(5.s);"), "--device cpu")
            .succeeds(&[])
            .stderr
            .contains("warning")
    );
}

fn a_profile_has_each_task(sandbox: Sandbox) {
    let script = format!("{START}sim.every(1.s, plate.each(|cell| cell.temperature += 1.K)); sim.run(7.s);");
    sandbox.script(&script, "--device cpu --profile --out run").succeeds(&[]);
    let events: Vec<Value> = serde_json::from_str(&sandbox.read("run/profile.json")).unwrap();
    let count = |name: &str, phase: &str| {
        events
            .iter()
            .filter(|event| event["name"] == name && event["ph"] == phase && event["ts"].is_number())
            .count()
    };
    assert_eq!([count("operations", "B"), count("operations", "E"), count("scheduling", "B")], [7, 7, 1]);
    assert!(count("heat", "B") >= 7);
}

fn the_prompt_keeps_its_variables_and_its_history(sandbox: Sandbox) {
    sandbox.write("tools.rhai", "fn twice(x) { 2 * x }");
    let typed = format!(
        "{START}import \"tools\" as tools;\nfn rise(cell) {{\n  cell.temperature += tools::twice(1.K);\n}}\n\
        sim.every(1.s, plate.each(|cell| rise(cell)));\nsim.state.n = 0;\nsim.every(1.s, || sim.state.n += 1);\nsim.rnu(1.s)\n\
        sim.run(3.s)\nplate.temperature.max()\nsim.state\nreport(\"time\", sim.time);\n"
    );
    let mut command = sandbox.command(&BINARY);
    let mut child = command
        .args(["repl", "--device", "cpu"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap()).succeeds(&[
        "299.15 K",
        "\"n\": 3",
        "input:10",
        "did you mean `run`",
    ]);
    assert_eq!(ran.stderr.matches("error").count(), 1, "{}", ran.stderr);
    assert!(sandbox.read("data/consort/history").contains("plate.temperature.max()"));
    assert!(sandbox.read("runs/001/summary.json").contains("\"time\""));
}

/// Its callbacks capture it, which must not keep it alive.
fn a_dropped_simulation_is_freed(sandbox: Sandbox) {
    let script = r#"for turn in 0..20 {
            let sim = simulation();
            let block = sim.add("heat", #{ counts: 16, spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 1.s });
            sim.state.gain = 1.K;
            sim.every(1.s, block.each(|cell| cell.temperature += sim.state.gain));
            sim.when(1.s, || block.temperature.max() > 0.K, || sim.stop());
            sim.couple(block.temperature, block.ambient);
            let log = sim.record("now", || sim.time, #{ every: 1.s });
            sim.every(1.s, || log.len);
            sim.run(5.s);
        }
        assert(memory_use().peak_host < 3 * 4 * 8 * 16 ** 3, memory_use());"#;
    sandbox.script(script, "--device cpu").succeeds(&[]);
}
