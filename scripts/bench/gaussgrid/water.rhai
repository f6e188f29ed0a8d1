// Collocation and integration for boxes of water, from the matrix's blocks to the levels' grids and back.
//
// B1 is 64 waters in TZV2P at 280 Ry, B2 the same in DZVP-MOLOPT-SR at 400 Ry, and B3 256 waters as B1. The waters are
// generated. With `data` they are those of CP2K's benchmarks, and the checksums must be CP2K's too.
import "shared/water" as water;
let quick = param("quick", false, "Take eight waters");
let data = param("data", (), "A folder with h2o-64.xyz, h2o-256.xyz and CP2K's BASIS_SETS");
let only = param("only", "B1 sheared B2 B3", "The cases");
let on_gpu = device() == "cuda";
let repeats = param("repeats", (), "The calls of which the best counts", #{ like: 0 }) ?? if on_gpu && !quick { 20 } else { 3 };

let best = |work| {
    let least = 1e9;
    for turn in 0..=repeats {
        let start = wall_time();
        work.call();
        least = min(least, (wall_time() - start).value("s"));
    }
    least
};

// In milliseconds, on an H100 and on 16 cores.
let targets = if on_gpu { #{ B1: [1.3, 1.6], B2: [4, 5], B3: [5, 6.5] } } else { #{ B1: [50, 50], B2: [180, 180], B3: [250, 250] } };
for name in if quick { ["B1"] } else { only.split(" ") } {
    let own = water::cases()[if name == "sheared" { "B1" } else { name }];
    let settings = if data != () { water::from_files(data, own) } else { water::generated(if quick { 8 } else { own.waters }) };
    if name == "sheared" {
        settings.cell[1] = settings.cell[1] + 0.2 * settings.cell[0];
        settings.counts = own.grids.map(|count| [count, count, count]);
    }
    let engine = water::engine(own, settings);
    let times = [best.call(|| engine.collocate())];
    let checksum = water::checksum(engine);
    // With a potential of one, the energy is the checksum too.
    for level in 0..4 { engine[`potential_${level}`] = 1.Ha; }
    times.push(best.call(|| engine.integrate()));
    let bytes = if on_gpu { memory_use().peak_device } else { memory_use().peak_host };
    let scale = max(1, abs(checksum));
    let correct = abs(engine.energy().value("Ha") - checksum) < 1e-10 * scale && abs(engine.electrons() - checksum) < 1e-3 * scale
        && (data == () || name == "sheared" || abs(checksum - own.checksum) < 1e-8 * scale);
    // Each point that a task reaches takes 2.2 multiply-adds, as a mean over the degrees.
    let tasks = engine.tasks();
    let products = 2.2 * 4 / 3 * PI() * (tasks.radius ** 3 / engine.summary().levels.volume[tasks.level]).sum();
    let tell = |what, seconds, target| report(`${name} ${what}`, #{
        work: #{ matrix: products * (#{ collocate: 1, integrate: 1, "Hartree and LDA matrix": 2 }.get(what) ?? 0) },
        seconds: seconds, target_seconds: if !quick && target != () { target / 1000 }, bytes: bytes, correct: correct,
    });
    for way in 0..2 { tell.call(["collocate", "integrate"][way], times[way], targets.get(name)?[way]); }
    if name == "B1" {
        targets.sheared = times.map(|seconds| 2000 * seconds);
        tell.call("with forces and virial", best.call(|| engine.integrate(true)), if on_gpu { 5 });
        let places = engine.position.array();
        tell.call("setup", best.call(|| { engine.position = places; engine.prepare(); }), if on_gpu { 10 });
        let summed = best.call(|| { engine.collocate(); engine.density.compute(); });
        tell.call("collocate and sum the levels", summed, ());
        let whole = best.call(|| {
            engine.collocate();
            engine.potential = |node| node.hartree_potential + node.xc_potential;
            engine.integrate();
        });
        // The Hartree potential is linear in the density, so its energy is half of the matrix's.
        engine.potential = engine.hartree_potential;
        correct = correct && abs(engine.energy() / engine.hartree_energy() - 2) < 1e-9;
        tell.call("Hartree and LDA matrix", whole, if on_gpu { 5 });
    }
}
