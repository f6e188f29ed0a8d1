//! A run that is stopped and resumed gives the same bytes as one that is not. Every workflow, and every
//! script in the suites that step, goes through that.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use libtest_mimic::Trial;

use crate::harness::{BINARY, Need, ROOT, Ran, Sandbox, named_trials, trial};
use crate::scripts::files;

/// Settings that make a workflow's example quick.
const SMALL: [(&str, &str); 26] = [
    ("studies/capture", "--set spacing=0.5 --set captures=100 --set step=50 --set end=3"),
    ("studies/eggs", "--set count=50 --set end=10 --set dispersion=100"),
    ("studies/embedding", "--set spacing=0.75"),
    ("studies/ions", "--set spacing=8 --set count=300 --set end=3.84"),
    ("studies/signalling", "--set end=2"),
    ("studies/spheroid", "--set spacing=100 --set end=8"),
    ("studies/spill", "--set end=20s --set mesh_size=2000 --set count=50"),
    ("gaussgrid/fields", "--set spacing=0.5"),
    (
        "gaussgrid/dft",
        "--set cutoff=60 --set tolerance=1e-3 --set relax=true --set max_force=1 --set density=true",
    ),
    ("rdme/growing_cell", "--set end=1 --set radius=60"),
    ("rdme/lm", "--set end=0.01 --set every=0.005"),
    ("rdme/min", "--set end=0.04 --set every=0.02 --set spacing=64"),
    ("rdme/sbml", "--set end=1 --set every=0.5 --set replicates=20"),
    ("flood/calibrate", "--set end=120 --set max_trials=4 --set sizes=2 --set scheme=hll"),
    ("flood/dam_break", "--set end=40 --set every=20 --set mesh_size=900 --set tolerance=100"),
    ("flood/inundation", "--set end=300 --set every=150 --set spacing=600"),
    ("flood/peka2d", "--set end=1"),
    ("flood/spill", "--set start=2 --set duration=2 --set end=6 --set every=3 --set spill_at=8,126"),
    ("cells/chemotaxis", "--set end=45min --set seekers=20"),
    ("cells/relax", "--set steps=20"),
    ("cells/sorting", "--set end=2h --set radius=50"),
    ("cells/spheroid", "--set end=3.25day --set seeded=[2500] --set diameter=50 --set depth=120"),
    ("heat/plate", "--set cells=24 --set end=20"),
    ("msm/potential", "--set spacing=2"),
    ("msm/trajectory", "--set spacing=2 --set padding=0"),
    ("msm/ions", "--set spacing=2"),
];

pub fn small(workflow: &str) -> &'static str {
    SMALL.iter().find(|own| own.0 == workflow).map_or("", |own| own.1)
}

/// A run with a bit of everything that a checkpoint must hold, which takes about a second.
const LONG: &str = r#"
    let end = param("end", 3000.s, "How long");
    let gain = param("gain", 1.0, "Any other parameter");
    let sim = simulation();
    let plate = sim.add("heat", #{ counts: [48, 40, 1], spacing: 1.m, diffusivity: 0.2.with_unit("m^2/s"), step: 1.s });
    let air = sim.add("heat", #{ counts: [12, 10, 1], spacing: 4.m, diffusivity: 7.with_unit("m^2/s"), cooling: 0.1 / 1.s, adaptive: true });
    let swarm = sim.points(read("points.csv"));
    sim.every(1.s, plate.each(|cell| cell.temperature += gain * normal() * 1.K));
    sim.every(2.s, swarm.each(|own| own.position.x = (own.x + random() * 1.m) % 48.m));
    sim.couple(plate.temperature, air.ambient, #{ every: 5.s });
    sim.couple(swarm.gift, plate.energy, #{ every: 10.s });
    sim.record(air.temperature, #{ every: 50.s, format: ["zarr", "vtk"] });
    sim.record(swarm.gift, #{ every: 100.s });
    sim.probe(plate.temperature, [[3, 4].m], #{ every: 5.s });
    sim.state.calls = 0;
    sim.every(250.s, || { sim.state.calls += random(); swarm.add([#{ x: 1.m, y: 2.m, gift: 1e3.kJ }]); });
    write("start.npy", plate.temperature);
    print("started");
    sim.run(end);
    write("end.npy", plate.temperature);
    report("calls", sim.state.calls);
    report("granted", sim.ledger()[0].granted);"#;

pub fn trials() -> Vec<Trial> {
    let mut trials = named_trials![
        each_signal_stops_with_a_checkpoint,
        a_kill_at_any_moment_loses_nothing,
        a_later_end_is_accepted,
        another_script_input_or_parameter_is_refused,
        a_damaged_checkpoint_is_refused,
        a_full_disk_keeps_the_checkpoint_and_the_frames,
        a_new_run_starts_from_anothers_checkpoint,
        a_new_run_neither_repeats_nor_drops_a_task,
        a_periodic_trajectory_resumes_with_its_plans,
        a_checkpoint_moves_between_devices[Cpp],
    ];
    let scripts = files(&ROOT.join("tests/time"), "rhai")
        .into_iter()
        .map(|path| (path.file_stem().unwrap().display().to_string(), path.display().to_string()));
    let workflows = ROOT.join("scripts").read_dir().unwrap().flat_map(|engine| {
        let engine = engine.unwrap();
        files(&engine.path(), "rhai").into_iter().map(move |path| {
            format!("{}/{}", engine.file_name().display(), path.file_stem().unwrap().display())
        })
    });
    let workflows = workflows.filter(|name| !name.starts_with("modules/"));
    let workflows = workflows.map(|name| (name.clone(), format!("{name} {}", small(&name))));
    for (name, arguments) in scripts.chain(workflows) {
        for (device, needs) in [("cpu", &[][..]), ("cuda", &[Need::Gpu])] {
            let arguments = format!("{arguments} --device {device}");
            trials.push(trial(format!("restart::{name}::{device}"), needs, move |sandbox| {
                resumes_exactly(sandbox.with_probe(), &arguments, device == "cpu")
            }));
        }
    }
    trials
}

/// Every file but those that tell of the run itself.
fn results(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut all = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().display().to_string();
        if entry.path().is_dir() {
            all.extend(
                results(&entry.path()).into_iter().map(|(inner, bytes)| (format!("{name}/{inner}"), bytes)),
            );
        } else if !["manifest.ron", "report.html", "checkpoint.consort"].contains(&name.as_str()) {
            all.insert(name, std::fs::read(entry.path()).unwrap());
        }
    }
    all
}

#[track_caller]
pub fn assert_same(sandbox: &Sandbox, whole: &str, resumed: &str) {
    let [whole, resumed] = [whole, resumed].map(|name| results(&sandbox.path(name)));
    assert_eq!(whole.keys().collect::<Vec<_>>(), resumed.keys().collect::<Vec<_>>());
    whole.iter().for_each(|(name, bytes)| assert!(resumed[name] == *bytes, "{name} differs"));
}

/// Stops it again and again: after each few safe places if `often`, and else after ever more.
fn resumes_exactly(sandbox: Sandbox, arguments: &str, often: bool) {
    let whole = sandbox.run(&format!("run {arguments} --out whole --quiet")).succeeds(&[]);
    let (mut printed, mut stops) = (String::new(), 0);
    loop {
        let places = if often { 1 + stops / 6 + stops % 3 } else { 3usize.pow(stops as u32) };
        let mut command = sandbox.command(&BINARY);
        command
            .env("CONSORT_STOP_AFTER", places.to_string())
            .args(format!("run {arguments} --out parts --quiet --resume").split_whitespace());
        let part = Ran::from(command.output().unwrap());
        printed += &part.stdout;
        if part.status != Some(75) {
            part.succeeds(&[]);
            break;
        }
        stops += 1;
    }
    assert!(stops >= 2, "it stopped only {stops} time(s)");
    assert_eq!(printed, whole.stdout);
    assert_same(&sandbox, "whole", "parts");
}

fn prepare(sandbox: &Sandbox) {
    sandbox.write("s.rhai", LONG);
    sandbox.write("points.csv", "x [m],y [m],gift [kJ]\n5,5,900\n20,30,-700\n");
}

fn start(sandbox: &Sandbox, arguments: &str) -> Child {
    let mut command = sandbox.command(&BINARY);
    command
        .args(format!("run s.rhai --device cpu {arguments}").split_whitespace())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

pub fn wait_for(path: &Path) {
    let start = Instant::now();
    while !path.exists() {
        assert!(start.elapsed() < Duration::from_secs(120), "{} never came", path.display());
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn stopped_after(sandbox: &Sandbox, places: usize, arguments: &str) {
    let mut command = sandbox.command(&BINARY);
    command
        .env("CONSORT_STOP_AFTER", places.to_string())
        .args(format!("run s.rhai {arguments}").split_whitespace());
    Ran::from(command.output().unwrap()).fails(75, &["--resume"]);
}

fn each_signal_stops_with_a_checkpoint(sandbox: Sandbox) {
    prepare(&sandbox);
    sandbox.run("run s.rhai --device cpu --out whole").succeeds(&[]);
    for signal in ["INT", "TERM", "USR1"] {
        // It would run for hours.
        let child = start(&sandbox, &format!("--out {signal} --set end=1e9"));
        wait_for(&sandbox.path(&format!("{signal}/results.zarr")));
        assert!(
            sandbox
                .command(Path::new("sh"))
                .args(["-c", &format!("kill -{signal} {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        Ran::from(child.wait_with_output().unwrap()).fails(75, &["stopped with a checkpoint"]);
        assert!(sandbox.read(&format!("{signal}/report.html")).contains("--resume"));
        let resumed = sandbox.run(&format!("run s.rhai --device cpu --out {signal} --resume"));
        // A very slow machine may have sent the signal after the usual end.
        if !resumed.stderr.contains("past the end") {
            resumed.succeeds(&["resumed at t ="]);
            assert_same(&sandbox, "whole", signal);
        }
    }
}

fn a_kill_at_any_moment_loses_nothing(sandbox: Sandbox) {
    prepare(&sandbox);
    sandbox.run("run s.rhai --device cpu --out whole").succeeds(&[]);
    sandbox.write("look.rhai", r#"let found = read("killed/results.zarr"); let all = read("whole/results.zarr");
        if "temperature" in found { assert((found.temperature == all.temperature[0..found.temperature.len]).all()); }"#);
    let (mut kills, mut random) = (0, 12345u64);
    loop {
        // Checkpoints are written so often that many kills fall inside one.
        let mut child = start(&sandbox, "--out killed --resume --checkpoint-every 5ms");
        random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        std::thread::sleep(Duration::from_millis(20 + 4 * kills + (random >> 33) % 60));
        child.kill().unwrap();
        let ran = Ran::from(child.wait_with_output().unwrap());
        if ran.status.is_some() {
            ran.succeeds(&[]);
            break;
        }
        kills += 1;
        if sandbox.path("killed/results.zarr/zarr.json").exists() {
            sandbox.run("run look.rhai --device cpu --out look --force").succeeds(&[]);
        }
    }
    assert!(kills >= 2, "it was killed only {kills} time(s)");
    assert_same(&sandbox, "whole", "killed");
}

fn a_later_end_is_accepted(sandbox: Sandbox) {
    prepare(&sandbox);
    sandbox.run("run s.rhai --device cpu --set end=600 --out whole").succeeds(&[]);
    sandbox.run("run s.rhai --device cpu --set end=200 --out finished --checkpoint-every 1h").succeeds(&[]);
    stopped_after(&sandbox, 700, "--device cpu --set end=400 --out stopped");
    for folder in ["finished", "stopped"] {
        sandbox
            .run(&format!("run s.rhai --device cpu --set end=10 --out {folder} --resume"))
            .fails(2, &["past the end at 10 s"]);
        sandbox
            .run(&format!("run s.rhai --device cpu --set end=600 --out {folder} --resume"))
            .succeeds(&["resumed"]);
        assert_same(&sandbox, "whole", folder);
    }
    sandbox
        .run("run s.rhai --device cpu --set end=700 --out whole --resume")
        .fails(2, &["has no checkpoint", "--checkpoint-every"]);

    // Here the end also decides what happens before it.
    for line in [
        "sim.every(end / 10, || ());",
        "sim.every(10.s, |now| if now > end / 2 { sim.state.late = true; });",
        "const END = end; fn late(now) { now > global::END / 2 } sim.every(10.s, |now| sim.state.late = late(now));",
        "plate.within(ball([0, 0].m, end * 0.1.m / 1.s)).set(\"ambient\", 1.K);",
        "sim.every(10.s, if end > 150.s { || sim.state.late = true } else { || sim.state.late = false });",
    ] {
        sandbox.write("s.rhai", sandbox.read("s.rhai").replace("print(\"started\");", line));
        sandbox
            .run("run s.rhai --device cpu --set end=100 --out derived --checkpoint-every 1h --force")
            .succeeds(&[]);
        sandbox
            .run("run s.rhai --device cpu --set end=200 --out derived --resume")
            .fails(2, &["with another `end`", "s.rhai:"]);
        prepare(&sandbox);
    }
}

fn another_script_input_or_parameter_is_refused(sandbox: Sandbox) {
    prepare(&sandbox);
    stopped_after(&sandbox, 500, "--device cpu --out run");
    let everything = || (results(&sandbox.path("run")), sandbox.read("run/manifest.ron"));
    let (before, resume) = (everything(), |more: &str| {
        sandbox.run(&format!("run s.rhai --device cpu --out run --resume {more}"))
    });
    resume("--set gain=2").fails(2, &["`gain` was 1 at the checkpoint, and is now 2", "s.rhai:3"]);
    resume("--seed 2").fails(2, &["--seed 1"]);
    sandbox.write("points.csv", sandbox.read("points.csv").replace("900", "901"));
    resume("").fails(2, &["points.csv has changed"]);
    prepare(&sandbox);
    sandbox.write("s.rhai", sandbox.read("s.rhai") + " ");
    resume("").fails(2, &["another script"]);
    assert!(everything() == before);
    sandbox.run("run s.rhai --device cpu --out run").fails(2, &["not empty"]);
}

fn a_damaged_checkpoint_is_refused(sandbox: Sandbox) {
    prepare(&sandbox);
    stopped_after(&sandbox, 500, "--device cpu --out run");
    let whole = std::fs::read(sandbox.path("run/checkpoint.consort")).unwrap();
    let changed = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    for (bytes, words) in [
        (whole[..whole.len() / 2].to_vec(), "should have"),
        (changed(whole.len() / 2), "checksum"),
        (changed(8), "update Consort"),
        (b"hello".to_vec(), "not a Consort checkpoint"),
        (Vec::new(), "only 0 bytes"),
    ] {
        sandbox.write("run/checkpoint.consort", bytes);
        sandbox.run("run s.rhai --device cpu --out run --resume").fails(2, &["checkpoint.consort", words]);
    }
}

/// A limit on a file's size stands for the disk. The probes' CSV reaches it halfway.
fn a_full_disk_keeps_the_checkpoint_and_the_frames(sandbox: Sandbox) {
    let script = r#"let sim = simulation();
        let cell = sim.add("heat", #{ counts: 1, spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 1.s });
        sim.every(1.s, cell.each(|own| own.temperature += random() * 1.K));
        sim.record("many", || random(16) * cell.temperature.max(), #{ every: 1.s, format: "csv" });
        sim.checkpoint(#{ every: 500.s });
        sim.run(8000.s);"#;
    sandbox.script(script, "--device cpu --out whole").succeeds(&[]);
    let limit = sandbox.path("whole/many.csv").metadata().unwrap().len() / 2 / 512;
    let limited = format!("ulimit -f {limit}; exec \"$0\" run s.rhai --device cpu --out full");
    let mut shell = sandbox.command(Path::new("sh"));
    Ran::from(shell.args(["-c", &limited]).arg(&*BINARY).output().unwrap())
        .fails(1, &["cannot write", "many.csv"]);
    assert!(sandbox.read("full/report.html").contains("cannot write"));
    assert!(sandbox.read("whole/many.csv").starts_with(&sandbox.read("full/many.csv")));
    sandbox.run("run s.rhai --device cpu --out full --resume").succeeds(&["resumed at t ="]);
    assert_same(&sandbox, "whole", "full");
}

fn a_new_run_starts_from_anothers_checkpoint(sandbox: Sandbox) {
    let script = r#"let sim = simulation();
        let cell = sim.add("heat", #{ counts: 1, spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 1.s, initial: 256.K, cooling: param("cooling", 0.5 / 1.s) });
        cell.ambient = 0.K;
        sim.state.calls = 0;
        sim.every(1.s, || sim.state.calls += 1);
        sim.checkpoint(#{ every: 2.s, keep: true });
        let log = sim.record(cell.temperature, #{ every: 1.s });
        sim.run(param("end", 4.s));
        print(`${cell.temperature.max()} after ${sim.state.calls} calls, ${log.len} frames`);"#;
    sandbox.script(script, "--device cpu --out warm").succeeds(&["16 K after 4 calls, 5 frames"]);
    sandbox.run("run s.rhai --device cpu --from warm --set cooling=0.25 --set end=6").succeeds(&[
        "9 K after 6 calls, 3 frames",
        "replaces what the script gave to heat.ambient, sim.state.calls",
    ]);
    let earlier = script.replace("sim.run", "sim.start_from(\"warm/checkpoints/2s.consort\"); sim.run");
    sandbox.script(&earlier, "--device cpu --set cooling=0.25").succeeds(&["36 K after 4 calls, 3 frames"]);
    sandbox
        .script(&earlier.replace("spacing: 1.m", "spacing: 2.m"), "--device cpu")
        .succeeds(&["not the one that was saved"]);
    sandbox
        .script(&earlier.replace("counts: 1", "counts: 2"), "--device cpu")
        .fails(2, &["cannot start from", "[1, 1, 1]"]);
}

/// Wherever the first run stops, the second ends with 1 K from each of four deposits and four operations.
fn a_new_run_neither_repeats_nor_drops_a_task(sandbox: Sandbox) {
    let script = r#"let sim = simulation();
        let cell = sim.add("heat", #{ counts: 1, spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 0.5.s, initial: 0.K });
        sim.couple(sim.points([#{ x: 0.m, y: 0.m, gift: 1e3.kJ }]).gift, cell.energy, #{ every: 1.s });
        sim.every(1.s, cell.each(|own| own.temperature += 1.K));
        sim.run(4.s);
        print(cell.temperature.max());"#;
    sandbox.write("s.rhai", script);
    for places in 5..18 {
        stopped_after(&sandbox, places, "--device cpu --out first --force");
        assert_eq!(
            sandbox.run("run s.rhai --device cpu --from first").succeeds(&[]).stdout,
            "8 K\n",
            "{places}"
        );
    }
}

/// The atoms spread, so plans are replaced on the way, and which one is in use decides the bits.
fn a_periodic_trajectory_resumes_with_its_plans(sandbox: Sandbox) {
    let script = r#"let atoms = table(random([600, 3]) * 20.angstrom).with_column("charge", (arange(600) % 2 - 0.5) * 1.e);
        for periodic in ["none", "xyz"] {
            let msm = simulation().add("msm", #{ atoms: atoms, counts: 12, spacing: 1.5.angstrom, method: "multilevel", periodic: periodic,
                cell: if periodic == "xyz" { [20, 20, 20].angstrom } });
            for frame in 0..6 {
                if periodic == "xyz" { msm.cell_vectors = msm.cell_vectors * 1.01; }
                msm.position = msm.position * if frame == 1 { 1.5 } else { 0.97 };
                msm.accumulate();
                print(msm.energy());
            }
            write(`${periodic}.npy`, msm.mean);
        }"#;
    sandbox.write("s.rhai", script);
    resumes_exactly(sandbox, "s.rhai --device cpu", true);
}

fn a_checkpoint_moves_between_devices(sandbox: Sandbox) {
    let script = r#"let sim = simulation();
        let row = sim.add("heat", #{ counts: [2, 1, 1], spacing: 1.m, diffusivity: 0.25.with_unit("m^2/s"), step: 1.s });
        row.temperature = array([0, 128]).reshape([2, 1, 1]).K;
        sim.run(6.s);
        print(row.temperature.max());"#;
    let sandbox = sandbox.emulating();
    sandbox.write("s.rhai", script);
    stopped_after(&sandbox, 4, "--device cuda --out run");
    sandbox.run("run s.rhai --device cpu --out run --resume").succeeds(&[
        "65 K",
        "made with cuda",
        "resumed at t = 3 s",
    ]);
}
