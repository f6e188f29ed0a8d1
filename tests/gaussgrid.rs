//! What only whole processes show of gaussgrid and orbitals: warnings, workflows, and the same bits in every run.

use libtest_mimic::Trial;

use crate::harness::{Need, ROOT, Sandbox, column, named_trials, trial};

pub fn trials() -> Vec<Trial> {
    let mut all = named_trials![
        likely_mistakes_are_warned_of,
        a_failed_scf_keeps_its_history,
        water_relaxes_as_in_cp2k
    ];
    for (device, needs) in [("cpu", &[][..]), ("cuda", &[Need::Gpu])] {
        all.push(trial(format!("gaussgrid::runs_repeat_exactly::{device}"), needs, move |sandbox| {
            let script = with_cases(
                r#"let engine = cases::filled(#{ cutoff: 200.Ry });
                write("all.csv", table(#{ value: concat(concat(cases::bare(engine.density.flatten()),
                    cases::bare(engine.potential_blocks.array())), cases::bare(engine.force.flatten())) }));"#,
            );
            let [first, second] = [1, 3].map(|threads| {
                sandbox.script(&script, &format!("--device {device} --threads {threads} --out {threads}")).succeeds(&[]);
                sandbox.read(&format!("{threads}/all.csv"))
            });
            assert!(first.len() > 10_000 && first == second);
        }));
    }
    all
}

fn with_cases(script: &str) -> String {
    format!("import \"{}\" as cases;\n{script}", ROOT.join("tests/gaussgrid/shared/cases").display())
}

fn likely_mistakes_are_warned_of(sandbox: Sandbox) {
    let orbitals = |occupation: &str| {
        format!(
            r#"let text = cases::hydrogen();
            text.replace("Occup= 1", "Occup= {occupation}");
            simulation().add("orbitals", #{{ wavefunction: cases::file("h.txt", text), counts: 2 }}).spin.max();"#
        )
    };
    let in_field = |shape: &str| {
        format!(
            "let own = cases::scf(#{{}}); own.external_potential = |point| 0.01.Ha * {shape}; own.energy();"
        )
    };
    for (script, warning) in [
        ("cases::engine(#{ cutoff: 10.Ry });".to_owned(), "level 0's grid is too coarse"),
        ("cases::engine(#{ rel_cutoff: 1.Ry });".to_owned(), "a larger `rel_cutoff`"),
        ("let own = cases::engine(#{}); own.cell = [20, 20, 20].bohr;".to_owned(), "too coarse"),
        (
            "cases::scf(#{ boundary: \"isolated\", cell: [9, 12, 12].bohr });".to_owned(),
            "the density is cut off",
        ),
        (
            "cases::scf(#{ basis: \"single\" });".to_owned(),
            "made for 8 valence electrons, but its potential has 6",
        ),
        ("let own = cases::scf(#{}); own.cell = [9, 6, 8].bohr;".to_owned(), "leaves 60% of their cutoff"),
        (in_field("point.z / 1.bohr"), "ends meet along the cell's vector 3"),
        (orbitals("9"), "has the occupation 9"),
        (orbitals("0.9"), "holds no spin density"),
    ] {
        sandbox.script(&with_cases(&script), "--device cpu").succeeds(&[warning]);
    }
    let fine = with_cases(&format!(
        "cases::engine(#{{}}); {} {}",
        orbitals("1"),
        in_field("sin(PI() * point.z / 4.bohr)")
    ));
    assert!(!sandbox.script(&fine, "--device cpu").succeeds(&[]).stderr.contains("warning"));
}

fn a_failed_scf_keeps_its_history(sandbox: Sandbox) {
    sandbox
        .run("run gaussgrid/dft --out run --set cutoff=100 --set max_iterations=3")
        .fails(1, &["did not converge in 3 iterations"]);
    assert_eq!(column(&sandbox, "run/convergence.csv", 0), [0.0, 1.0, 2.0, 3.0]);
    assert!(
        sandbox.read("run/report.html").contains("Convergence")
            && !sandbox.read("run/summary.json").contains("energy")
    );
}

/// CP2K 2023.1's GEO_OPT ends at 0.9709 Å and 104.3°. It lets the molecule drift over the grid, which is worth the tolerances.
fn water_relaxes_as_in_cp2k(sandbox: Sandbox) {
    sandbox.write("bent.xyz", "3\nLattice=\"6 0 0 0 6 0 0 0 6\"\nO 3 3 3.1\nH 3 3.9 2.6\nH 3 2.1 2.6\n");
    sandbox.run("run gaussgrid/dft --out run --set structure=bent.xyz --set relax=true").succeeds(&[]);
    let text = sandbox.read("run/relaxed.xyz");
    let place = |atom: usize, axis: usize| {
        text.lines().nth(2 + atom).unwrap().split(' ').nth(1 + axis).unwrap().parse::<f64>().unwrap()
    };
    let (across, along) = (place(1, 1) - place(0, 1), place(0, 2) - place(1, 2));
    assert!(
        (across.hypot(along) - 0.9709).abs() < 0.003
            && (2.0 * across.atan2(along).to_degrees() - 104.3).abs() < 0.7,
        "{text}"
    );
}
