//! msm's workflows, on their examples and on files whose answers are known.

use libtest_mimic::Trial;

use crate::harness::{Sandbox, column, named_trials, reported};

pub fn trials() -> Vec<Trial> {
    named_trials![
        each_runs_on_its_example_and_as_a_copy,
        a_periodic_structure_gives_madelungs_constant,
        a_trajectory_is_averaged_fitted_and_probed,
        a_cut_trajectory_gives_its_whole_frames,
        the_field_along_a_bond_is_coulombs,
        ions_neutralise_or_say_that_there_is_no_room,
        mismatched_inputs_are_named,
    ]
}

/// A map's first value.
fn first_value(sandbox: &Sandbox, file: &str) -> f64 {
    sandbox
        .read(file)
        .split_once("data follows")
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

fn assert_close(found: &[f64], right: &[f64]) {
    assert!(
        found.len() == right.len() && found.iter().zip(right).all(|(a, b)| (a - b).abs() < 2e-6),
        "{found:?}, and not {right:?}"
    );
}

/// A bond from (0, 0, 0) to (1, 0, 0) and a unit charge at x = −2, −4 and −5, all drifting along y.
fn three_frames(sandbox: &Sandbox) {
    sandbox.write("a.pqr", "ATOM 1 C CO 1 0 0 0 0 1\nATOM 2 O CO 1 1 0 0 0 1\nATOM 3 NA ION 2 -2 0 0 1 1\n");
    let script = r#"let out = trajectory_writer("t.dcd");
        for (x, y) in [-2, -4, -5] { out.add([[0, y, 0], [1, y, 0], [x, y, 0]].angstrom); }
        out.close();"#;
    sandbox.script(script, "--device cpu --out made").succeeds(&[]);
}

const ONE_NODE: &str = "--device cpu --set structure=a.pqr --set origin=0,0,0 --set counts=1 --set unit=e/A";

fn each_runs_on_its_example_and_as_a_copy(sandbox: Sandbox) {
    for (name, coarse, file) in [
        ("trajectory", "--set spacing=3", "mean.dx"),
        ("ions", "--set spacing=2", "ions.csv"),
        ("bond_field", "", "field.csv"),
    ] {
        sandbox.run(&format!("check msm/{name}")).succeeds(&["ok"]);
        sandbox.run(&format!("run msm/{name} --help")).succeeds(&["structure"]);
        sandbox.run(&format!("new msm/{name} mine")).succeeds(&[]);
        sandbox.run(&format!("run msm/{name} --out {name} {coarse}")).succeeds(&[]);
        sandbox.run(&format!("run mine/{name}.rhai --out {name}-copy {coarse}")).succeeds(&[]);
        assert!(sandbox.read(&format!("{name}/{file}")) == sandbox.read(&format!("{name}-copy/{file}")));
    }
}

fn a_periodic_structure_gives_madelungs_constant(sandbox: Sandbox) {
    sandbox.write("a.pqr", "ATOM 1 NA ION 1 0 0 0 1 1\nATOM 2 CL ION 2 1 0 0 -1 1\n");
    for (cell, right) in [
        ("periodic=x --set cell=2,9,9", -1.386_294_361),
        ("periodic=xyz --set cell=0,1,1,1,0,1,1,1,0", -1.747_564_595),
    ] {
        sandbox.run(&format!("run msm/potential {ONE_NODE} --out o --force --set {cell}")).succeeds(&[]);
        assert_close(&column(&sandbox, "o/atoms.csv", 0), &[right, -right]);
    }
    let charged = format!("run msm/potential {ONE_NODE} --set periodic=xyz --set cell=9,9,9,80,90,100");
    sandbox.write("a.pqr", "ATOM 1 NA ION 1 0 0 0 1 1\n");
    sandbox.run(&charged).succeeds(&["warning: the periodic system has a net charge of 1.000 e"]);
    sandbox.run(&format!("run msm/potential {ONE_NODE} --set periodic=xyz")).fails(2, &["need a cell"]);
}

fn a_trajectory_is_averaged_fitted_and_probed(sandbox: Sandbox) {
    three_frames(&sandbox);
    sandbox.write("p.csv", "x,y,z\n0,0,0\n");
    let run = format!("run msm/trajectory {ONE_NODE} --set trajectory=made/t.dcd --force --out o");
    sandbox.run(&format!("{run} --set points=p.csv --set stride=2")).succeeds(&[]);
    let far = 1.0 / 29f64.sqrt();
    assert_close(&column(&sandbox, "o/points.csv", 0), &[0.0, 2.0]);
    assert_close(&column(&sandbox, "o/points.csv", 2), &[0.5, far]);
    let maps = ["mean", "deviation", "minimum", "maximum"]
        .map(|name| first_value(&sandbox, &format!("o/{name}.dx")));
    assert_close(&maps, &[(0.5 + far) / 2.0, (0.5 - far) / 2.0, far, 0.5]);

    // The fit takes out the drift.
    let arguments = run.split_whitespace().chain(["--set", "fit=resid 1"]);
    crate::harness::Ran::from(sandbox.command(&crate::harness::BINARY).args(arguments).output().unwrap())
        .succeeds(&[]);
    assert_close(&[first_value(&sandbox, "o/mean.dx")], &[(0.5 + 0.25 + 0.2) / 3.0]);
}

fn a_cut_trajectory_gives_its_whole_frames(sandbox: Sandbox) {
    three_frames(&sandbox);
    let whole = std::fs::read(sandbox.path("made/t.dcd")).unwrap();
    sandbox.write("cut.dcd", &whole[..whole.len() - 10]);
    sandbox
        .run(&format!("run msm/trajectory {ONE_NODE} --set trajectory=cut.dcd --out o"))
        .succeeds(&["warning: ", "cut.dcd"]);
    assert_eq!(reported(&sandbox, "o", "frames"), 2.0);
}

fn the_field_along_a_bond_is_coulombs(sandbox: Sandbox) {
    three_frames(&sandbox);
    let run = "run msm/bond_field --device cpu --out o --set structure=a.pqr --set trajectory=made/t.dcd --set unit=e/A^2";
    let arguments = run.split_whitespace().chain(["--set", "from=name C", "--set", "to=name O"]);
    crate::harness::Ran::from(sandbox.command(&crate::harness::BINARY).args(arguments).output().unwrap())
        .succeeds(&[]);
    assert_close(
        &column(&sandbox, "o/field.csv", 1),
        &[2.0, 4.0, 5.0].map(|r: f64| (r.powi(-2) + (r + 1.0).powi(-2)) / 2.0),
    );
}

fn ions_neutralise_or_say_that_there_is_no_room(sandbox: Sandbox) {
    sandbox.write("a.pqr", "ATOM 1 P ION 1 0 0 0 -2 1\n");
    let run = "run msm/ions --device cpu --set structure=a.pqr --set spacing=1";
    sandbox.run(&format!("{run} --out o")).succeeds(&[]);
    // The second goes opposite the first.
    assert_close(&column(&sandbox, "o/ions.csv", 0), &[-6.0, 6.0]);
    assert_eq!(reported(&sandbox, "o", "charge"), 0.0);
    sandbox.write("a.pqr", "ATOM 1 P ION 1 0 0 0 -5 1\n");
    sandbox.run(&format!("{run} --set name=MG,NA --out mixed")).succeeds(&[]);
    assert_close(&column(&sandbox, "mixed/ions.csv", 3), &[2.0, 2.0, 1.0]);
    sandbox.run(&format!("{run} --set count=500")).fails(2, &["no room for ion", "of 500", "ion_gap"]);
}

fn mismatched_inputs_are_named(sandbox: Sandbox) {
    three_frames(&sandbox);
    sandbox.write("a.pqr", "ATOM 1 C CO 1 0 0 0 0 1\n");
    sandbox
        .run(&format!("run msm/trajectory {ONE_NODE} --set trajectory=made/t.dcd"))
        .fails(2, &["has 1 atoms, and the trajectory has 3"]);
    sandbox.run(&format!("run msm/trajectory {ONE_NODE}")).fails(2, &["set trajectory"]);
    sandbox
        .write("a.pdb", "ATOM      1  N   ALA A   1      11.104   6.134  -6.504  1.00 20.00           N\n");
    sandbox
        .run("run msm/potential --device cpu --set structure=a.pdb")
        .fails(2, &["a.pdb has no charges", "PDB2PQR"]);
    sandbox.write("q.csv", "resname,name,charge\nALA,CA,0.1\n");
    sandbox
        .run("run msm/potential --device cpu --set structure=a.pdb --set charges=q.csv")
        .fails(2, &["ALA"]);
}
