//! The workflows of flood, and what only a whole process shows of that engine.

use libtest_mimic::Trial;

use crate::harness::{BINARY, ROOT, Ran, Sandbox, named_trials};
use crate::scripts::files;

pub fn trials() -> Vec<Trial> {
    named_trials![
        a_collapsing_step_names_its_cell,
        threads_do_not_change_the_bits,
        devices_agree[Gpu],
        another_model_starts_from_a_run,
        a_truncated_raster_is_named,
        a_workflow_reads_units_or_refuses_them
    ]
}

fn a_collapsing_step_names_its_cell(sandbox: Sandbox) {
    let script = r#"let sim = simulation();
        sim.add("flood", #{
            terrain: zeros([8, 8, 1]).m.on_grid([0.5, 0.5, 0].m, 1.m), min_step: 0.1.s,
            depth: [1.m, #{ within: [2.5, 3.5].m, value: 100.m }],
        });
        sim.run(10.s);"#;
    sandbox.script(script, "").fails(1, &["collapsed", "the cell at (2.5, 3.5)", "100 m of water"]);
    let script =
        script.replace("min_step: 0.1.s", r#"solutes: #{ dye: #{ dispersion: 1e9.with_unit("m^2/s") } }"#);
    sandbox.script(&script, "--force").fails(1, &["collapsed", "dispersion"]);
}

fn threads_do_not_change_the_bits(sandbox: Sandbox) {
    let [one, three] = ["1", "3"].map(|threads| {
        let mut command = sandbox.command(&BINARY);
        command.arg("run").arg(ROOT.join("tests/flood/everything.rhai"));
        command.args(["--device", "cpu", "--threads", threads, "--out", threads]);
        Ran::from(command.output().unwrap()).succeeds(&[]);
        files(&sandbox.path(threads), "npy")
            .iter()
            .map(|path| std::fs::read(path).unwrap())
            .collect::<Vec<_>>()
    });
    assert!(one.len() == 4 && one == three);
}

/// The kernels and the CPU's code are twins, so only rounding parts them: the GPU finds its steps in single precision,
/// and `roe`'s walls turn solid at thresholds.
/// `roe` switches on thresholds: on one device, a change in the last bit of the first level moves its results by 1.2e-4.
fn devices_agree(sandbox: Sandbox) {
    let script = ROOT.join("tests/flood/everything.rhai");
    for device in ["cpu", "cuda"] {
        let mut command = sandbox.command(&BINARY);
        Ran::from(
            command.arg("run").arg(&script).args(["--device", device, "--out", device]).output().unwrap(),
        )
        .succeeds(&[]);
    }
    let script = r#"for row in [["muscl_raster", 1e-6], ["muscl_mixed", 1e-6], ["hll_raster", 1e-5], ["roe_triangles", 5e-4]] {
        let both = ["cpu", "cuda"].map(|device| read(`${device}/${row[0]}.npy`).transpose());
        let errors = [0, 1, 2].map(|part| abs(both[0][part] - both[1][part]).mean());
        print(`${row[0]}: ${errors}`);
        assert(array(errors).max() < row[1], row[0]);
    }"#;
    print!("{}", sandbox.script(script, "").succeeds(&[]).stdout);
}

/// The second model has a levee, another roughness and maps of rain, and lacks the first's section and soil.
fn another_model_starts_from_a_run(sandbox: Sandbox) {
    let script = r#"let is_first = param("first", false);
        let flat = zeros([8, 8, 1]).on_grid([0.5, 0.5, 0].m, 1.m);
        let rain = |rate| [#{ time: 0.s, rate: (flat + rate).with_unit("mm/h").on_grid([0.5, 0.5, 0].m, 1.m) }];
        let sim = simulation();
        let river = sim.add("flood", #{ terrain: flat } + if is_first { #{
            depth: #{ within: box([0, 0].m, [2, 8].m), value: 1.m }, sections: [#{ along: [[4, -1], [4, 9]].m }], rain: rain.call(720),
            manning: [0.05, #{ within: [1.5, 1.5].m, value: 0.04 }], infiltration: #{ law: "scs", curve_number: 50 },
        } } else { #{
            bed: #{ within: [6.5, 6.5].m, add: 2.m }, manning: 0.1, rain: if param("rains", false) { rain.call(360) },
        } });
        if is_first { sim.checkpoint(#{ every: 5.s }); sim.run(5.s); return; }
        sim.start_from("first");
        let before = river.balance();
        sim.run(15.s);
        report("gained", round((river.balance().volume - before.volume).value("L")));
        assert(river.bed.max() == 2.m && river.manning.min() == 0.1 && abs(river.balance().error) < 1e-12 * before.volume);"#;
    sandbox.script(script, "--set first=true --out first").succeeds(&[]);
    sandbox.script(script, "--out dry").succeeds(&["gained  0\n"]);
    sandbox.script(script, "--set rains=true --out wet").succeeds(&["gained  64\n"]);
}

fn a_truncated_raster_is_named(sandbox: Sandbox) {
    let whole = std::fs::read(ROOT.join("scripts/flood/shared/jacksboro.tif")).unwrap();
    sandbox.write("cut.tif", &whole[..whole.len() / 2]);
    sandbox.write("cut.asc", "ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2\n3\n");
    for file in ["cut.tif", "cut.asc"] {
        sandbox.run(&format!("run flood/inundation --force --set terrain={file}")).fails(2, &[file]);
    }
}

fn a_workflow_reads_units_or_refuses_them(sandbox: Sandbox) {
    sandbox.write("flat.asc", "ncols 2\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 10\n0 0\n");
    sandbox.write("flow.csv", "time (hr),flow (cusec)\n0,1\n1,1\n");
    let command = "run flood/inundation --force --set terrain=flat.asc --set end=100";
    sandbox.run(&format!("{command} --set rain=3.6cm/h")).succeeds(&["0.001"]);
    sandbox
        .run(&format!("{command} --set inflow=flow.csv --set inflow_at=5,5"))
        .fails(2, &["flow.csv", "cusec"]);
}
