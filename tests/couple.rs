//! What only whole processes show of couplings: the studies, `converge`, the wiring's pictures and runs that stop.

use libtest_mimic::Trial;

use crate::harness::{Need, Sandbox, named_trials, reported, trial};

/// A study with its settings, whether it is quick on a CPU, and results with their right values and tolerances.
type Case = (&'static str, &'static str, bool, &'static [(&'static str, f64, f64)]);

const ENERGY: f64 = -0.477_249_868_1;
const PULL: f64 = 0.184_633_967_5;

/// The lattice's capture rates solve the steady master equation. The signal's tolerance is four standard errors.
const STUDIES: [(&str, Case); 11] = [
    (
        "embedding",
        (
            "embedding",
            "",
            true,
            &[
                ("energy", ENERGY, 5e-10),
                ("energy_back", ENERGY, 5e-10),
                ("force", PULL, 2e-10),
                ("force_back", -PULL, 2e-10),
            ],
        ),
    ),
    (
        "embedding_multilevel",
        (
            "embedding",
            "method=multilevel",
            true,
            &[
                ("energy", ENERGY, 1e-6),
                ("energy_back", ENERGY, 1e-6),
                ("force", PULL, 2e-6),
                ("force_back", -PULL, 2e-6),
            ],
        ),
    ),
    ("eggs", ("eggs", "", true, &[("drift", 1032.1, 5.2), ("variance", 2000.0, 40.0)])),
    (
        "capture",
        (
            "capture",
            "captures=160000 end=36",
            false,
            &[("anion", 24.934, 0.249), ("neutral", 15.979, 0.16), ("cation", 9.975, 0.1)],
        ),
    ),
    ("strang", ("signalling", "", false, &[("mean", 99_958.0, 327.0), ("unaccounted", 0.0, 0.0)])),
    (
        "sequential",
        ("signalling", "scheme=sequential", false, &[("mean", 95_083.0, 327.0), ("unaccounted", 0.0, 0.0)]),
    ),
    ("starved", ("spheroid", "", false, &[("core", 269.5, 20.0)])),
    (
        "first_order",
        (
            "spheroid",
            "uptake=first_order spacing=10 parcels=1 end=48",
            false,
            &[("centre", 0.2995, 0.009), ("effectiveness", 0.6716, 0.02)],
        ),
    ),
    (
        "ions",
        (
            "ions",
            "",
            false,
            &[("sodium_misfit_in_sigmas", 0.0, 3.3), ("chloride_misfit_in_sigmas", 0.0, 3.3)],
        ),
    ),
    ("spill", ("spill", "", false, &[("unaccounted", 0.0, 1e-12)])),
    ("spill_briefly", ("spill", "end=2 mesh_size=600 count=500", true, &[("unaccounted", 0.0, 1e-12)])),
];

pub fn trials() -> Vec<Trial> {
    let mut all = named_trials![
        converge_finds_each_schemes_order,
        converge_tells_noise_from_error,
        check_and_the_report_draw_the_wiring,
        bad_wiring_is_refused_at_its_line,
        a_coupling_that_goes_wrong_stops_the_run,
    ];
    for (name, (study, settings, is_quick, results)) in STUDIES {
        let (prefix, cpu) = if is_quick { ("", &[][..]) } else { ("long_", &[Need::Time][..]) };
        for (prefix, device, needs) in [(prefix, "cpu", cpu), ("", "cuda", &[Need::Gpu])] {
            all.push(trial(format!("{prefix}couple::studies::{name}::{device}"), needs, move |sandbox| {
                let settings: String =
                    settings.split_whitespace().map(|own| format!(" --set {own}")).collect();
                let ran = sandbox
                    .run(&format!("run studies/{study} --out run --device {device}{settings}"))
                    .succeeds(&[]);
                assert!(
                    !ran.stderr.contains("warning")
                        && sandbox.read("run/report.html").contains("class=\"wiring\""),
                    "{}",
                    ran.stderr
                );
                for &(result, right, tolerance) in results {
                    let found = reported(&sandbox, "run", result);
                    println!("{name}, {device}: {result} is {found}");
                    assert!((found - right).abs() <= tolerance, "{result} is {found}, and not {right}");
                }
            }));
        }
    }
    all
}

/// Two bodies that warm each other. With short enough windows the first ends at 400 − 100 (1 − exp(−1.4)) / 1.4.
const BODIES: &str = r#"
    let sim = simulation();
    let body = |start, rate| #{ counts: 1, spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 125.us, initial: start, cooling: rate / 1.s };
    let a = sim.add("heat", body.call(400.K, 1), "a");
    let b = sim.add("heat", body.call(300.K, 0.4), "b");
    sim.split([a, b], #{ every: 50.ms, scheme: param("scheme", "strang", "") });
    sim.couple(a.temperature, b.ambient);
    sim.couple(b.temperature, a.ambient);
    sim.run(1.s);
    report("a", a.temperature.max());"#;

fn verdict(sandbox: &Sandbox, name: &str, part: &str) -> serde_json::Value {
    let summary: serde_json::Value = serde_json::from_str(&sandbox.read("run/summary.json")).unwrap();
    summary[format!("{name}_{part}")]["value"].clone()
}

fn converge_finds_each_schemes_order(sandbox: Sandbox) {
    sandbox.write("s.rhai", BODIES);
    for (scheme, order) in [("sequential", 1.0), ("concurrent", 1.0), ("strang", 2.0)] {
        let ran = sandbox
            .run(&format!("converge s.rhai --set scheme={scheme} --out run --force --device cpu"))
            .succeeds(&["a [K]", "splitting error"]);
        let [found, error, first] = [
            verdict(&sandbox, "a", "order"),
            verdict(&sandbox, "a", "error"),
            verdict(&sandbox, "a", "values")[0].clone(),
        ]
        .map(|own| own.as_f64().unwrap());
        // The bodies' own steps leave an error of 0.003 K.
        let right = first - (400.0 - 100.0 * (1.0 - (-1.4f64).exp()) / 1.4);
        assert!(
            (found - order).abs() < 0.1 && (error - right).abs() < 0.02 * right.abs() + 0.004,
            "{scheme}: {found}, and {error} for {right}"
        );
        assert!(!ran.stdout.contains("noise"));
    }
    sandbox
        .run("converge s.rhai --halvings 5 --device cpu")
        .fails(2, &["with windows ÷ 32", "twice the step of a"]);
    sandbox.write("s.rhai", "report(\"a\", 1);");
    sandbox.run("converge s.rhai --device cpu").fails(2, &["no coupling window to halve"]);
}

/// Molecules come at 1,000 a second, and decay at 1/s. A window W leaves W / (exp(W) − 1) of the thousand.
fn converge_tells_noise_from_error(sandbox: Sandbox) {
    sandbox.write(
        "s.rhai",
        r#"let sim = simulation();
        let box = sim.add("rdme", #{ counts: 4, spacing: 1.m, step: 0.25.s, species: #{ A: 0 }, reactions: [#{ equation: "A ->", c: 1 / 1.s }] });
        sim.couple(sim.grid(box.A).map(|site| 1000 / 64.s), box.A_amount, #{ every: 1.s });
        sim.run(8.s);
        report("left", box.A.sum());
        report("dice", random());"#,
    );
    sandbox
        .run("converge s.rhai --out run --replicates 32 --device cpu")
        .succeeds(&["noise", "means of 32 seeds"]);
    let number = |part| verdict(&sandbox, "left", part).as_f64().unwrap();
    // The means 582, 771 and 880 have the order 0.79. Each has a standard deviation of about 17.
    assert!(
        (number("order") - 0.79).abs() < 0.25
            && (2.0..4.5).contains(&number("noise"))
            && (number("error") + 440.0).abs() < 70.0
    );
    assert!(verdict(&sandbox, "dice", "order").is_null() && verdict(&sandbox, "dice", "error") == 0.0);
}

fn check_and_the_report_draw_the_wiring(sandbox: Sandbox) {
    sandbox.run("check studies/spill --set mesh_size=1000 --set count=10").succeeds(&[
        "wiring: a sequential split of river, larvae, every 10 s",
        "── locate, interpolated, every 10 s ─▶  larvae.flow",
    ]);
    sandbox.script(&leaking(""), "--out run --device cpu").succeeds(&[]);
    let report = sandbox.read("run/report.html");
    for part in ["points.gift → heat.energy", "deposit, every 1 s", "<td>9 J</td><td>3 J</td><td>6 J</td>"]
    {
        assert!(report.contains(part), "no `{part}`");
    }
}

fn leaking(option: &str) -> String {
    format!(
        r#"let sim = simulation();
        let block = sim.add("heat", #{{ counts: 2, spacing: 1.m, diffusivity: 0.with_unit("m^2/s") }});
        let gifts = sim.points(#{{ x: [1, 5].m, y: [1, 1].m, gift: [1, 2].J }});
        sim.couple(gifts.gift, block.energy, #{{ outside: "skip", {option} }});
        sim.run(3.s);"#
    )
}

fn bad_wiring_is_refused_at_its_line(sandbox: Sandbox) {
    for (option, cause) in [
        ("frame: #{ offset: [9, 0].m }, outside: \"error\"", "do not overlap"),
        ("debit: gifts.position", "`debit`"),
    ] {
        sandbox.write("s.rhai", leaking(option).replace("outside: \"skip\",", ""));
        for command in ["check", "run"] {
            sandbox.run(&format!("{command} s.rhai")).fails(2, &[cause, "s.rhai:4:"]);
        }
    }
}

fn a_coupling_that_goes_wrong_stops_the_run(sandbox: Sandbox) {
    sandbox
        .script(&leaking("max_leak: 0.5"), "--out run --device cpu")
        .fails(1, &["s.rhai:4), at t = 0 s: 2 J leaked of the 3 J", "debit"]);
    assert!(sandbox.read("run/report.html").contains("<td>3 J</td><td>1 J</td><td>2 J</td>"));
    let fewer = leaking("mapping: \"alias\"").replace("counts: 2,", "counts: [2, 1, 1],");
    sandbox
        .script(
            &fewer.replace("sim.run", "sim.at(1.s, || gifts.remove(|own| own.id == 0)); sim.run"),
            "--device cpu",
        )
        .fails(2, &["no longer line up"]);
    let slow = BODIES.replace(
        "scheme: param(\"scheme\", \"strang\", \"\")",
        "iterate: \"plain\", relaxation: 0.01, max_iterations: 3",
    );
    sandbox
        .script(&slow, "--device cpu")
        .fails(1, &["ends at t = 50 ms did not converge: after 3 iterations", "b.temperature to a.ambient"]);
}
