//! The adapter for the Basic Model Interface.

use libtest_mimic::Trial;

use crate::harness::{ROOT, Ran, Sandbox, named_trials};

pub fn trials() -> Vec<Trial> {
    named_trials![
        a_model_couples_both_ways[Cpp],
        a_model_couples_to_cuda[Cpp, Gpu],
        what_a_model_cannot_do_is_refused[Cpp],
        long_a_lake_loads_sedfluxs_crust[Time, Python, Sedflux],
    ]
}

fn with_tanks(sandbox: Sandbox) -> Sandbox {
    super::compile(&sandbox, ROOT.join("tests/plugins/tank.c"), "");
    sandbox.write("models/libbmi_tank.so", std::fs::read(sandbox.path("p.so")).unwrap());
    sandbox.write("tank.txt", "0.5");
    let folder = sandbox.path("models");
    sandbox.with("CONSORT_BMI_PATH", folder)
}

fn a_model_couples_both_ways(sandbox: Sandbox) {
    let sandbox = with_tanks(sandbox);
    sandbox.script(include_str!("tank.rhai"), "--device cpu").succeeds(&[]);
    sandbox
        .run("plugin check bmi --case s.rhai")
        .succeeds(&["skipped: bmi: the Basic Model Interface has no way"]);
}

fn a_model_couples_to_cuda(sandbox: Sandbox) {
    with_tanks(sandbox).script(include_str!("tank.rhai"), "--device cuda").succeeds(&[]);
}

fn what_a_model_cannot_do_is_refused(sandbox: Sandbox) {
    let sandbox = with_tanks(sandbox);
    let run = |parameters: &str, then: &str, options: &str| {
        let script = format!("let sim = simulation();\nsim.add(\"bmi\", #{{ {parameters} }});\n{then}");
        sandbox.script(&script, &format!("--device cpu {options}"))
    };
    let tank = "model: \"tank\"";
    run(tank, "sim.run(2.h); sim.snapshot();", "").fails(2, &["no way to save", "s.rhai:3"]);
    run(tank, "sim.run(2.h);", "--checkpoint-every 1h").fails(2, &["no way to save"]);
    run(tank, "sim.run(25.h);", "").fails(2, &["the model ends at 86400 s"]);
    sandbox.write("words.txt", "deep");
    for (parameters, cause) in [
        ("model: \"pond\"", "no folder of CONSORT_BMI_PATH has libbmi_pond.so"),
        ("model: \"../p\"", "no model's name"),
        ("model: \"tank\", register: \"register_bmi\"", "no function `register_bmi`"),
        ("model: \"tank\", register: \"abort\"", "starts with `register_bmi`"),
        ("model: \"tank\", config: \"none.txt\"", "none.txt"),
        ("model: \"tank\", config: \"words.txt\"", "`initialize` failed"),
        ("model: \"tank\", time_unit: \"m\"", "no known unit of time"),
        ("model: \"tank\", units: #{ water_depth: \"m\" }", "did you mean `water__depth`"),
        ("model: \"tank\", spacing: [1].m", "give `spacing` as 2 lengths"),
    ] {
        run(parameters, "", "").fails(2, &[cause, "s.rhai:2"]);
    }
    let claiming = |step: &str, more: &str| {
        let script = format!(
            "let sim = simulation(); let own = sim.add(\"bmi\", #{{ {tank}, config: \"tank.txt\", {more} }});"
        );
        sandbox.write("s.rhai", script + "sim.run(5.h); print(own.water__depth.min());");
        super::run_with(&sandbox, &[("STEP", step)], "run s.rhai --device cpu")
    };
    claiming("0", "").fails(2, &["does not tell its time step"]);
    claiming("0", "step: 5.h").succeeds(&["0.25 m"]);
    claiming("0.1", "").fails(1, &["time is 101, and not 100.1"]);
}

fn long_a_lake_loads_sedfluxs_crust(sandbox: Sandbox) {
    // The manual's example, but for its line that installs the model.
    let page = |language| crate::manual::blocks(&ROOT.join("docs/bmi.md"), language).remove(0).text;
    let writes = "write(\"depth.npy\", lake.depth); write(\"deflection.npy\", crust.lithosphere__increment_of_elevation);";
    sandbox.write("lake.rhai", page("rhai") + writes);
    let commands = page("sh").split_once('\n').unwrap().1.trim_end().to_owned();
    sandbox.shell(&format!("CONDA_PREFIX=$CONSORT_TEST_SEDFLUX/..; {commands} --out o")).succeeds(&[]);
    let mut python = sandbox.python();
    Ran::from(python.arg(ROOT.join("tests/plugins/subsidence.py")).output().unwrap()).succeeds(&[]);
}
