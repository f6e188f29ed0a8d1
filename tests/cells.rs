//! The workflows of cells, and what only a whole process shows of that engine.

use std::path::Path;

use libtest_mimic::Trial;

use crate::harness::{BINARY, Need, Ran, Sandbox, column, named_trials, reported, trial};

type OnDevice = fn(Sandbox, &str);

pub fn trials() -> Vec<Trial> {
    let mut trials = named_trials![
        relax_moves_a_files_pair_as_biodynamo_does,
        threads_do_not_change_the_bits,
        a_lack_of_memory_leaves_the_cells,
        likely_mistakes_are_warned_of,
    ];
    for (device, gpu) in [("cpu", None), ("cuda", Some(Need::Gpu))] {
        let cases: [(&str, OnDevice, _); 3] = [
            ("seekers_find_the_lump_only_with_a_bias", seekers_find_the_lump_only_with_a_bias, None),
            ("cells_sort_only_if_they_prefer_their_kind", cells_sort_only_if_they_prefer_their_kind, None),
            ("long_spheroids_have_the_measured_radii", spheroids_have_the_measured_radii, Some(Need::Time)),
        ];
        for (name, test, time) in cases {
            let needs: Vec<_> = gpu.into_iter().chain(time).collect();
            trials.push(trial(format!("cells::{name}::{device}"), &needs, move |sandbox| {
                test(sandbox, device)
            }));
        }
    }
    trials
}

fn relax_moves_a_files_pair_as_biodynamo_does(sandbox: Sandbox) {
    sandbox.write(
        "pair.csv",
        "\u{feff}x,y,z,diameter,mass,adherence\r\n0,0,0,9,1.4,0.3\r\n\r\n0,5.,0,11,1.1,0.4",
    );
    let run = "run cells/relax --set cells=pair.csv --set steps=1 --out o --force";
    sandbox.run(run).succeeds(&[]);
    for (found, right) in
        column(&sandbox, "o/cells.csv", 2).into_iter().zip([-0.07797206232558615, 5.099237170232565])
    {
        assert!((found / right - 1.0).abs() < 1e-12, "{found}");
    }
    assert_eq!(reported(&sandbox, "o", "cells"), 2.0);
    sandbox.write("pair.csv", "x,y,z,diameter\n0,0,0,9\n0,5,0,wide\n");
    sandbox.run(run).fails(2, &["pair.csv:3", "wide"]);
}

fn threads_do_not_change_the_bits(sandbox: Sandbox) {
    let script = r#"let sim = simulation();
        let tissue = sim.add("cells", #{
            cells: random([20000, 3]) * 400.um, law: "physicell", bounds: "periodic", low: 0.um, high: 400.um,
            substances: #{ food: #{ diffusivity: 1e3.with_unit("um^2/min"), initial: 1.0 } },
            defaults: #{ food_uptake: 1 / 1.min, division_rate: 0.1 / 1.min, death_rate: 0.1 / 1.min, speed: 1.with_unit("um/min") },
        });
        sim.every(0.2.min, tissue.each(|cell| cell.bias = cell.neighbours(20.um).mean(|other| other.local_food, 0)));
        sim.run(0.6.min);
        write("cells.csv", tissue.table());
        write("food.npy", tissue.food);"#;
    let [one, five] = [1, 5].map(|threads| {
        sandbox.script(script, &format!("--device cpu --threads {threads} --out {threads}")).succeeds(&[]);
        ["cells.csv", "food.npy"]
            .map(|file| std::fs::read(sandbox.path(&format!("{threads}/{file}"))).unwrap())
    });
    assert!(one == five);
}

/// Each cell has 6 kB of fields, and the cells double until a limit on the process stops them.
fn a_lack_of_memory_leaves_the_cells(sandbox: Sandbox) {
    let script = r#"let columns = #{};
        for n in 0..250 { columns[`own_${n}`] = [1, 2, 3]; }
        let colony = simulation().add("cells", #{ cells: [#{ x: 0.um, y: 0.um }], law: "none", columns: columns });
        for name in columns.keys() { colony.each(|cell| cell[name] *= 2); }
        let volume = colony.volume.sum();
        let count = 1;
        try { loop { colony.each(|cell| cell.divide()); count *= 2; } } catch (error) { print(error); }
        assert(count > 100 && colony.count() == count && colony.own_249.z.min() == 6 && colony.id.max() == count - 1);
        assert(abs(colony.volume.sum() / volume - 1) < 1e-12);"#;
    sandbox.write("s.rhai", script);
    let mut shell = sandbox.command(Path::new("sh"));
    shell.args(["-c", "ulimit -d 600000; exec \"$0\" run s.rhai --device cpu --threads 2"]).arg(&*BINARY);
    Ran::from(shell.output().unwrap()).succeeds(&["growing from", "memory"]);
}

fn seekers_find_the_lump_only_with_a_bias(sandbox: Sandbox, device: &str) {
    for (bias, shares) in [(0.5, 0.0..0.6), (0.0, 0.9..1.1)] {
        sandbox
            .run(&format!(
                "run cells/chemotaxis --device {device} --out o --force --set end=4h --set bias={bias}"
            ))
            .succeeds(&[]);
        let share =
            reported(&sandbox, "o", "distance_at_the_end") / reported(&sandbox, "o", "distance_at_the_start");
        assert!(shares.contains(&share), "{share}");
    }
}

fn cells_sort_only_if_they_prefer_their_kind(sandbox: Sandbox, device: &str) {
    for (affinities, shares) in [("1,0.6,0.15", 0.65..1.0), ("1,1,1", 0.42..0.58)] {
        let small = "--set end=16h --set radius=120";
        sandbox
            .run(&format!(
                "run cells/sorting --device {device} --out o --force {small} --set affinities={affinities}"
            ))
            .succeeds(&[]);
        let alike = reported(&sandbox, "o", "alike_at_the_end");
        assert!(shares.contains(&alike), "{alike}");
    }
}

/// The necrotic fractions are those of Browning et al. too.
fn spheroids_have_the_measured_radii(sandbox: Sandbox, device: &str) {
    sandbox.run(&format!("run cells/spheroid --device {device} --out o")).succeeds(&[]);
    for (seeded, fraction) in [(2500, 0.35), (5000, 0.43), (10000, 0.52)] {
        let [error, core] = ["worst_error", "necrotic_fraction_day_10"]
            .map(|name| reported(&sandbox, "o", &format!("{name}_{seeded}")));
        println!("{seeded}: {error} {core}");
        assert!(error < 0.15 && (core - fraction).abs() < 0.15);
    }
}

fn likely_mistakes_are_warned_of(sandbox: Sandbox) {
    sandbox.write(
        "rules.csv",
        "default,pressure,decreases,migration speed,0,1,4,0\ndefault,time,increases,apoptosis,1,1,1,0",
    );
    let script = r#"let sim = simulation();
        sim.add("cells", #{
            cells: [#{ x: 1.um, y: 1.um, diamter: 9.um, death_rate: 1 / 1.h }], physicell_rules: "rules.csv", stiffness: 1 / 1.s,
            cycle: [#{ from: "G1", to: "S", duration: 1.h }, #{ from: "s", to: "G1", duration: 1.h }],
            low: 0.um, high: 40.um, substances: #{ oxygen: #{ diffusivity: 1.with_unit("um^2/s"), initial: 38.mmHg } },
            defaults: #{ oxygen_uptake: 10 / 1.min }, diffusion_step: 0.1.min,
        });
        sim.run(0.1.min);"#;
    sandbox.script(script, "--device cpu").succeeds(&[
        "did you mean `diameter`",
        "`speed` of `default` starts from 0, from which a rule cannot go",
        "`death_rate` of `default` starts from 0, and not from the cells' own",
        "`stiffness` does nothing",
        "leads to the phase `s`",
        "shorten `diffusion_step`",
    ]);
}
