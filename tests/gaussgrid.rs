//! What only whole processes show of gaussgrid and orbitals: warnings, and the same bits in every run.

use libtest_mimic::Trial;

use crate::harness::{Need, ROOT, Sandbox, named_trials, trial};

pub fn trials() -> Vec<Trial> {
    let mut all = named_trials![likely_mistakes_are_warned_of];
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
    for (script, warning) in [
        ("cases::engine(#{ cutoff: 10.Ry });".to_owned(), "level 0's grid is too coarse"),
        ("cases::engine(#{ rel_cutoff: 1.Ry });".to_owned(), "a larger `rel_cutoff`"),
        ("let own = cases::engine(#{}); own.cell = [20, 20, 20].bohr;".to_owned(), "too coarse"),
        (orbitals("9"), "has the occupation 9"),
        (orbitals("0.9"), "holds no spin density"),
    ] {
        sandbox.script(&with_cases(&script), "--device cpu").succeeds(&[warning]);
    }
    let fine = with_cases(&format!("cases::engine(#{{}}); {}", orbitals("1")));
    assert!(!sandbox.script(&fine, "--device cpu").succeeds(&[]).stderr.contains("warning"));
}
