//! Each mistake gets a short message with its line, cause and fix, and the documented status.

use libtest_mimic::Trial;

use crate::harness::{Sandbox, named_trials, trial};

const ION: &str = "let ion = #{ x: 0.nm, y: 0.nm, z: 0.nm, charge: 1.e }; let sim = simulation();\n";

/// A name, the script from its second line on, and what the message says. All end with status 2.
const MISTAKES: &[(&str, &str, &[&str])] = &[
    ("syntax", "let x = (1;", &["s.rhai:2:", "expecting ')'"]),
    ("caret", "2 ^ 3", &["s.rhai:2:3", "x ** 2"]),
    ("negated_power", "let x = 3; -x ** 2", &["s.rhai:2:", "-(x ** n)"]),
    ("negated_literal_power", "-2 ** 2", &["-(x ** n)"]),
    ("negated_call_power", "1 + -abs([2][0]) ** 2", &["-(x ** n)"]),
    ("log", "log(10.0)", &["ln(x) or log10(x)"]),
    ("bare_point", "let x = .5;", &["0.5"]),
    ("division_by_zero", "1 / 0", &["division by zero"]),
    ("imaginary_root", "sqrt(-1)", &["no finite number"]),
    ("mixed_comparison", "1.um < 2.0", &["cannot compare a length (µm) and a plain number"]),
    ("text_and_number", "\"1\" == 1", &["cannot compare"]),
    ("joined_lists", "[1, 2] + [3, 4]", &["concat"]),
    ("lengthened_list", "let a = [1, 2]; a += 1;", &["push"]),
    (
        "misfit_assignment",
        "let a = zeros([2, 3]); a.x = [1, 2, 3];",
        &["shape [3] do not fit places of shape [2]"],
    ),
    ("coulomb_constant", "(1.e / 1.nm).to(\"V\")", &["coulomb_constant()"]),
    (
        "lattice_wider_than_cell",
        "sim.add(\"msm\", #{ atoms: ion, periodic: \"xyz\", cell: [1, 1, 1].nm, kappa: 1 / 1.nm, lattice_spacing: 200.nm }).energy()",
        &["wider than the cell"],
    ),
    ("mixed_sum", "1.m + 1.s", &["cannot add a length (m) and a time (s)"]),
    ("unknown_suffix", "1.angstroms", &["unknown unit `angstroms`", "`angstrom`"]),
    ("thermal_without_temperature", "1.V.to(\"kT/e\")", &["needs a temperature", "298.15.K"]),
    ("unknown_variable", "print(oops);", &["s.rhai:2:7", "unknown variable `oops`"]),
    ("unknown_function", "reprot(\"a\", 1);", &["did you mean `report`?"]),
    ("unknown_key", "ion.chrge", &["no `chrge`"]),
    ("unknown_column", "table(ion).chrge", &["did you mean `charge`?"]),
    ("index_past_the_end", "arange(3)[3]", &["no index 3"]),
    ("shapes", "arange(3) + arange(4)", &["[3]", "[4]"]),
    ("mask_as_condition", "if arange(3) > 1 {}", &[".any()"]),
    ("huge_array", "zeros([100000, 100000, 100000])", &["8.0 PB of memory"]),
    ("endless_recursion", "fn f(x) { f(x) } f(1)", &["too deeply"]),
    ("missing_file", "read(\"nowhere.pqr\")", &["cannot read", "nowhere.pqr", "no such file"]),
    ("missing_module", "import \"nowhere\" as m;", &["s.rhai:2:", "nowhere.rhai"]),
    ("write_outside", "write(\"../a.csv\", table(ion))", &["inside the run folder"]),
    ("write_unknown_format", "write(\"a.gro\", 1)", &[".csv, .dx"]),
    ("write_no_map", "write(\"a.dx\", arange(3))", &["each node of a grid"]),
    ("unknown_engine", "sim.add(\"mms\", #{})", &["did you mean `msm`?"]),
    ("missing_parameter", "sim.add(\"msm\")", &["`atoms` is missing"]),
    (
        "unknown_parameter",
        "sim.add(\"msm\", #{\n atoms: ion,\n spacng: 1.nm,\n});",
        &["s.rhai:4:2", "did you mean `spacing`?"],
    ),
    (
        "bare_number",
        "sim.add(\"msm\", #{ atoms: ion, spacing: 0.5 })",
        &["expected a length (Å)", "0.5.angstrom"],
    ),
    ("wrong_unit", "sim.add(\"msm\", #{ atoms: ion, spacing: 1.s })", &["`spacing`", "found a time (s)"]),
    ("unit_on_plain_number", "sim.add(\"msm\", #{ atoms: ion, tolerance: 1.mm })", &["leave the unit out"]),
    (
        "out_of_range",
        "sim.add(\"msm\", #{ atoms: ion, spacing: -1.nm })",
        &["at least 0.001 Å, but is -10 Å"],
    ),
    ("unknown_choice", "sim.add(\"msm\", #{ atoms: ion, method: \"exakt\" })", &["did you mean `exact`?"]),
    (
        "missing_column",
        "sim.add(\"msm\", #{ atoms: table(ion).select([\"x\", \"y\", \"z\"]) })",
        &["`charge` is missing", "has x [nm]"],
    ),
    ("unread_file", "sim.add(\"msm\", #{ atoms: \"a.pqr\" })", &["read(\"a.pqr\")"]),
    (
        "single_too_coarse",
        "sim.add(\"msm\", #{ atoms: ion, precision: \"f32\", tolerance: 1e-6 })",
        &["f32 cannot reach"],
    ),
    ("unknown_field", "sim.add(\"msm\", #{ atoms: ion }).potental", &["did you mean `potential`?"]),
    ("absent_field", "sim.add(\"msm\", #{ atoms: ion }).point_potential", &["lives on `points`"]),
    (
        "setting_an_output",
        "let m = sim.add(\"msm\", #{ atoms: ion }); m.potential = 0.V;",
        &["cannot be set"],
    ),
    (
        "field_of_wrong_shape",
        "let m = sim.add(\"msm\", #{ atoms: ion }); m.position = [1, 2].nm;",
        &["shape [1, 3]"],
    ),
    ("fixed_parameter", "let m = sim.add(\"msm\", #{ atoms: ion }); m.atoms = ion;", &["cannot change"]),
    ("too_many_arguments", "sim.add(\"msm\", #{ atoms: ion }).energy(1)", &["too many arguments"]),
    (
        "map_too_big",
        "sim.add(\"msm\", #{ atoms: ion, counts: 50000 }).potential.max()",
        &["50000 × 50000 × 50000 nodes needs 500 TB", "widen `spacing`"],
    ),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = named_trials![
        a_malformed_line_is_named,
        a_bad_cell_is_named_where_it_is_used,
        damaged_files_are_refused,
        settings_are_checked,
        likely_slips_are_warned_of,
        a_missing_gpu_is_an_error,
        errors_in_modules_name_both_files,
        a_failed_assertion_fails_the_run,
    ];
    trials.extend(MISTAKES.iter().map(|&(name, script, fragments)| {
        trial(format!("messages::{name}"), &[], move |sandbox| {
            sandbox.script(&format!("{ION}{script}"), "--device cpu --out out").fails(2, fragments);
            assert!(!sandbox.path("out").exists(), "a refused run leaves no folder");
        })
    }));
    trials
}

fn a_malformed_line_is_named(sandbox: Sandbox) {
    sandbox.write("a.pqr", "ATOM 1 N ALA 1 0 0 0 1 1\nATOM 2 C ALA 1 0 x 0 1 1\n");
    sandbox
        .run("run msm/potential --device cpu --set structure=a.pqr")
        .fails(2, &["a.pqr:2: `x` is not a number (read as y)", "help:"]);
}

fn a_bad_cell_is_named_where_it_is_used(sandbox: Sandbox) {
    for (cell, cause) in [
        ("1O", "`1O` in the column `y` is not a number"),
        ("", "`` in the column `y` is not a finite number"),
    ] {
        sandbox.write("p.csv", format!("x,y,z\n\n1,2,3\n4,{cell},6\n"));
        sandbox.run("run msm/potential --device cpu --set points=p.csv").fails(2, &["p.csv:4: ", cause]);
    }
}

fn damaged_files_are_refused(sandbox: Sandbox) {
    let zipped = std::fs::read("scripts/msm/shared/hca.pqr.gz").unwrap();
    let header = "{'descr': '<f8', 'fortran_order': False, 'shape': (99999999999,), }\n";
    let npy = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    let files: [(&str, &[u8], &str); 5] = [
        ("a.pqr.gz", &zipped[..zipped.len() / 2], "cut short"),
        ("a.pqr", b"", "no line starts with ATOM"),
        ("a.npy", &npy, "cut short"),
        ("a.json", b"{\n\"a\": [1,\n}", "a.json:3: not valid JSON"),
        ("a.zarr/zarr.json", b"{", "not a readable Zarr store"),
    ];
    for (name, bytes, cause) in files {
        sandbox.write(name, bytes);
        sandbox
            .script(&format!("read(\"{}\")", name.trim_end_matches("/zarr.json")), "--device cpu")
            .fails(2, &[cause]);
    }
}

fn settings_are_checked(sandbox: Sandbox) {
    for (setting, cause) in [
        ("spacng=1", "did you mean `spacing`?"),
        ("spacing=1s", "expected a length (Å), found a time (s)"),
        ("padding=1,5", "decimals with a point"),
        ("counts=1.5,2,3", "a whole number"),
        ("origin=1,2", "expected 3 values"),
        ("method=fast", "auto, multilevel, exact"),
        ("unit=kcal/mol", "cannot convert a potential (e/A) to an energy"),
        ("temperature=-3", "above zero"),
    ] {
        sandbox.run(&format!("run msm/potential --device cpu --set {setting}")).fails(2, &[cause]);
    }
    sandbox.run("run dft").fails(2, &["there are gaussgrid/dft"]);
    sandbox.run("run msm/potential --spacing 1").fails(2, &["--set NAME=VALUE"]);
    sandbox
        .run("run msm/potential --set cell=1,1,1 --set structure=x.pqr")
        .fails(2, &["--> msm/shared/inputs.rhai:"]);
    sandbox.run("run msm/potental").fails(2, &["did you mean `msm/potential`?"]);
}

fn a_missing_gpu_is_an_error(sandbox: Sandbox) {
    let sandbox = sandbox.with("CUDA_VISIBLE_DEVICES", "");
    sandbox.script("", "--device cuda").fails(2, &["cannot use a GPU", "--device cpu"]);
    sandbox.script("", "").succeeds(&["device: cpu", "because"]);
}

fn errors_in_modules_name_both_files(sandbox: Sandbox) {
    sandbox.write("lib/m.rhai", "fn inner() {\n  1.m + 1.s\n}\nfn outer() { inner() }");
    sandbox
        .script("import \"lib/m\" as m;\n\nm::outer();", "--device cpu")
        .fails(2, &["lib/m.rhai:2:", "1.m + 1.s", "reached from s.rhai:3"]);
    sandbox.write("a.rhai", "import \"b\" as b;");
    sandbox.write("b.rhai", "import \"a\" as a;");
    sandbox.script("import \"a\" as a;", "--device cpu").fails(2, &["imports itself", "b.rhai:1"]);
}

fn a_failed_assertion_fails_the_run(sandbox: Sandbox) {
    sandbox
        .script("report(\"kept\", 1);\nassert(1 > 2, \"<odd>\");", "--device cpu --out out")
        .fails(1, &["<odd>", "s.rhai:2"]);
    assert!(
        sandbox.read("out/summary.json").contains("kept")
            && sandbox.read("out/manifest.ron").contains("Failed(")
    );
    assert!(sandbox.read("out/report.html").contains("&lt;odd&gt;"));
}

fn likely_slips_are_warned_of(sandbox: Sandbox) {
    let flood = r#""flood", #{ terrain: (100 + zeros([4, 4])).m.on_grid(0.m, 1.m)"#;
    for (engine, more, words) in [
        (
            r#""cells", #{ cells: [[0, 0, 0], [9, 0, 0]].um"#,
            r#"bounds: "closed", low: 0.um, high: 5.um"#,
            "1 lie outside x = 0 to 5 µm",
        ),
        (r#""cells", #{ cells: [[0, 0, 0]].um"#, "low: 0.um, high: 5.um", "without `bounds`"),
        (r#""cells", #{ cells: fill(ball([0, 0].um, 50.um), 9.um)"#, "", "`dimensions: 2`"),
        (
            flood,
            r#"weirs: [#{ along: [[1.5, -1], [1.5, 4]].m, crest: 2.m }]"#,
            "`weir 1` has its level below the bed",
        ),
        (
            flood,
            r#"boundaries: [#{ along: "west", kind: "level", level: 2.m }]"#,
            "`west` has its level below the bed",
        ),
        (
            flood,
            r#"rain: series(["2025-06-03", "2025-06-04"], [1, 1].with_unit("mm/h"))"#,
            "ends before the simulation's `start`",
        ),
    ] {
        let script = format!("simulation(#{{ start: \"2026-06-03\" }}).add({engine}, {more} }});");
        sandbox.script(&script, "--device cpu").succeeds(&[words]);
    }
    sandbox.run("check msm/potential --set kappa=0.1").succeeds(&["water's is 78.5"]);
    sandbox.write("q.csv", "time_h,flow\n0,0\n1,1\n");
    sandbox
        .run("check flood/inundation --set rain=q.csv --set spacing=900")
        .succeeds(&["\"time_h\" is taken in s"]);
    let script = "let end = param(\"end\", 2.s); simulation().run(end);";
    sandbox.script(script, "--device cpu --out o --checkpoint-every 1h --set end=1").succeeds(&[]);
    sandbox.script(script, "--device cpu --out o --resume").succeeds(&["`end` was 1 s at the checkpoint"]);
}
