//! Several ranks give the files that one does: as threads, and under real launchers.

use std::path::Path;
use std::process::{Command, Stdio};

use libtest_mimic::Trial;

use crate::harness::{BINARY, Need, ROOT, Ran, Sandbox, named_trials, trial};
use crate::restart::{assert_same, wait_for};

/// What is run, and whether it is quick on the emulated GPU.
const CASES: [(&str, &str, bool); 10] = [
    ("rdme", "tests/ranks/rdme.rhai --set layout=packed", true),
    ("rdme_in_slots", "tests/ranks/rdme.rhai --set layout=slots", false),
    ("rdme_in_a_list", "tests/ranks/rdme.rhai --set layout=list", false),
    ("rdme_with_large_halos", "tests/ranks/large_halos.rhai", true),
    ("flood", "tests/ranks/flood.rhai", false),
    ("cells", "tests/ranks/cells.rhai", false),
    ("msm", "tests/ranks/msm.rhai", false),
    ("mappings", "tests/ranks/mappings.rhai", false),
    ("spill", "studies/spill --set end=1 --set mesh_size=600 --set count=300", false),
    ("signalling", "studies/signalling --set end=2", false),
];

pub fn trials() -> Vec<Trial> {
    let mut all = named_trials![
        an_engine_without_partitions_runs_on_one_rank,
        a_checkpoint_resumes_on_another_number_of_ranks,
        a_fault_on_one_rank_ends_all_with_its_message[Mpi],
        a_killed_rank_ends_the_job_and_leaves_the_checkpoint[Mpi],
        a_signal_to_one_rank_stops_all_with_a_checkpoint[Mpi],
        a_library_that_is_not_the_launchers_is_refused[Mpi],
        mpich_gives_the_same[Mpi],
        halos_can_go_straight_from_the_device[Mpi, Cpp],
        parcels_arrive_whole_on_the_emulator[Cpp],
        parcels_arrive_whole_on_the_gpu[Gpu],
        a_faulty_kernel_ends_the_wait_for_its_parcel[Gpu],
    ];
    for (name, arguments, is_quick) in CASES {
        let slow = if is_quick { &[Need::Cpp][..] } else { &[Need::Cpp, Need::Time] };
        let ways =
            [("mpirun", &[Need::Mpi][..]), ("threads", &[]), ("emulated", slow), ("cuda", &[Need::Gpu])];
        for (way, needs) in ways.into_iter().skip(if name.starts_with("rdme_") { 2 } else { 0 }) {
            let prefix = if needs.contains(&Need::Time) { "long_" } else { "" };
            all.push(trial(format!("{prefix}ranks::{name}::{way}"), needs, move |sandbox| {
                let sandbox = if way == "emulated" { sandbox.emulating() } else { sandbox };
                let device = if matches!(way, "mpirun" | "threads") { "cpu" } else { "cuda" };
                let launchers = match way {
                    "mpirun" => vec![open_mpi(2), open_mpi(3)],
                    _ => vec![String::new()],
                };
                are_as_one(&sandbox, &format!("{arguments} --device {device}"), &launchers);
            }));
        }
    }
    all
}

fn open_mpi(ranks: usize) -> String {
    format!(
        "mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo --mca btl self,vader -n {ranks}"
    )
}

const MPICH: &str = "env HYDRA_IFACE=lo UCX_TLS=self,sm mpirun.mpich -n 3";

/// Without a launcher, the ranks are three threads.
fn command(sandbox: &Sandbox, launcher: &str, arguments: &str) -> Command {
    let mut command = sandbox.command(Path::new("env"));
    let rooted = |word: &str| if word.starts_with("tests/") { ROOT.join(word) } else { word.into() };
    command
        .args(launcher.split_whitespace())
        .arg(&*BINARY)
        .arg("run")
        .args(arguments.split_whitespace().map(rooted));
    command.args((launcher.is_empty() && !arguments.contains("--ranks")).then_some("--ranks=3"));
    command
}

fn run(sandbox: &Sandbox, launcher: &str, arguments: &str) -> Ran {
    command(sandbox, launcher, arguments).output().unwrap().into()
}

fn are_as_one(sandbox: &Sandbox, arguments: &str, launchers: &[String]) {
    let one = run(sandbox, "", &format!("{} --ranks 1 --out one", arguments.replace("--cuda-aware-mpi", "")))
        .succeeds(&[]);
    for launcher in launchers {
        let several = run(sandbox, launcher, &format!("{arguments} --force --out several"))
            .succeeds(&[" ranks, through "]);
        assert!(
            !several.stderr.contains("rank 0") && several.stdout == one.stdout,
            "{}{}",
            several.stdout,
            several.stderr
        );
        assert_same(sandbox, "one", "several");
    }
}

fn mpich_gives_the_same(sandbox: Sandbox) {
    are_as_one(&sandbox, "tests/ranks/flood.rhai --set trials=1 --device cpu", &[MPICH.into()]);
}

/// The emulated device's addresses are the host's, so any MPI takes them.
fn halos_can_go_straight_from_the_device(sandbox: Sandbox) {
    are_as_one(
        &sandbox.emulating(),
        &format!("{} --device cuda --cuda-aware-mpi", CASES[0].1),
        &[open_mpi(3)],
    );
}

fn deliver(sandbox: &Sandbox, delivery: &str) -> Ran {
    let script = format!("print(`${{simulation().add(\"courier\", #{{ {delivery} }}).deliver()}} bytes`)");
    sandbox.script(&script, "--device cuda --ranks 2")
}

/// The sizes are round and odd, on both sides of the largest mailbox that kernels reach on the host.
fn parcels_arrive_whole_on_the_gpu(sandbox: Sandbox) {
    let sandbox = sandbox.with_probe();
    for (bytes, rounds) in [(1, 3), (16, 1), (20_015, 3), (256 << 10, 2), ((256 << 10) + 1, 3)] {
        let ran = deliver(&sandbox, &format!("bytes: {bytes}, rounds: {rounds}")).succeeds(&[]);
        assert_eq!(ran.stdout.trim(), format!("{} bytes", rounds * bytes));
    }
    deliver(&sandbox, "bytes: 8, rounds: 2, mishap: \"in_graph\"").fails(1, &["inside a graph"]);
}

fn parcels_arrive_whole_on_the_emulator(sandbox: Sandbox) {
    parcels_arrive_whole_on_the_gpu(sandbox.emulating());
}

fn a_faulty_kernel_ends_the_wait_for_its_parcel(sandbox: Sandbox) {
    deliver(&sandbox.with_probe(), "bytes: 8, rounds: 2, mishap: \"stray_kernel\"")
        .fails(1, &["illegal memory access"]);
}

fn a_library_that_is_not_the_launchers_is_refused(sandbox: Sandbox) {
    for (library, cause) in [
        ("libmpich.so.12", "not from the same MPI"),
        ("libnone.so", "no MPI library"),
        ("libm.so.6", "is no MPI"),
    ] {
        let ran = run(
            &sandbox,
            &format!("UCX_TLS=self,sm CONSORT_MPI={library} {}", open_mpi(2)),
            "tests/ranks/msm.rhai",
        );
        assert!(
            ran.status == Some(2) && ran.stderr.contains(cause) && !sandbox.path("runs").exists(),
            "{}",
            ran.stderr
        );
    }
}

/// Molecules in a column of sites warm a block, which has no partitions.
const WARMING: &str = r#"
    let end = param("end", 40.s, "");
    let sim = simulation();
    let cell = sim.add("rdme", #{ counts: [4, 4, 12], spacing: 1.m, step: 1.s, species: #{ A: 300 }, diffusivity: 0.2.with_unit("m^2/s") });
    let block = sim.add("heat", #{ counts: [2, 2, 6], spacing: 2.m, diffusivity: 0.1.with_unit("m^2/s"), step: 1.s });
    sim.couple(cell.A.map(|count| count * 1.kJ), block.energy, #{ every: 2.s });
    sim.record(cell.A, #{ every: 10.s });
    sim.run(end);
    write("heat.npy", block.temperature);
    write("molecules.csv", cell.molecules());"#;

fn an_engine_without_partitions_runs_on_one_rank(sandbox: Sandbox) {
    sandbox.script(WARMING, "--device cpu --out one").succeeds(&[]);
    sandbox
        .script(WARMING, "--device cpu --out three --ranks 3")
        .succeeds(&["heat has no partitions, and runs on rank 0"]);
    assert_same(&sandbox, "one", "three");
    sandbox
        .script(WARMING, "--device cpu --out seven --ranks 7")
        .succeeds(&["rdme runs on rank 0 alone", "two planes"]);
    assert_same(&sandbox, "one", "seven");
}

fn a_checkpoint_resumes_on_another_number_of_ranks(sandbox: Sandbox) {
    for (name, arguments, _) in CASES.into_iter().filter(|own| !own.0.starts_with("rdme_")) {
        run(&sandbox, "", &format!("{arguments} --device cpu --ranks 1 --out {name}")).succeeds(&[]);
        let resume = |turn: usize| {
            let options = format!(
                "{arguments} --device cpu --ranks {} --out parts_{name} --resume",
                [3, 1, 2][turn % 3]
            );
            Ran::from(
                command(&sandbox, "", &options)
                    .env("CONSORT_STOP_AFTER", (4 + 3 * turn).to_string())
                    .output()
                    .unwrap(),
            )
        };
        let (stops, last) =
            (0..).map(|turn| (turn, resume(turn))).find(|own| own.1.status != Some(75)).unwrap();
        last.succeeds(&[]);
        assert!(stops >= 2, "{name} stopped only {stops} time(s)");
        assert_same(&sandbox, name, &format!("parts_{name}"));
    }
}

/// Only the top plane, which the last rank has, holds what runs away.
fn a_fault_on_one_rank_ends_all_with_its_message(sandbox: Sandbox) {
    sandbox.write(
        "s.rhai",
        r#"let sim = simulation();
        let cell = sim.add("rdme", #{ counts: [2, 2, 9], spacing: 1.m, step: 1.s, species: #{ A: 0 }, reactions: [#{ equation: "A -> 2 A", c: 30 / 1.s }] });
        sim.checkpoint(#{ at: [3.s] });
        sim.run(5.s);
        cell.add_at("A", [[0.5, 0.5, 8.5]].m);
        sim.run(9.s);"#,
    );
    for launcher in [String::new(), open_mpi(3)] {
        let ran = run(&sandbox, &launcher, "s.rhai --device cpu --force --out run");
        let is_said = |words: &&str| ran.stderr.matches(words).count() == 1;
        assert!(
            ran.status == Some(1) && ["on rank 2", "the site [0, 0, 8]", "s.rhai:6"].iter().all(is_said),
            "{}",
            ran.stderr
        );
        consort_host::checkpoint::read(&sandbox.path("run/checkpoint.consort")).unwrap();
    }
}

/// Sends a signal to the launcher's last child, once the endless run has a checkpoint.
fn signalled(sandbox: &Sandbox, signal: &str) -> Ran {
    sandbox.write("s.rhai", WARMING.replace("every: 10.s", "every: 1e6.s"));
    let mut job =
        command(sandbox, &open_mpi(3), "s.rhai --device cpu --set end=1e12 --checkpoint-every 0.1 --out run");
    let job = job.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    wait_for(&sandbox.path("run/checkpoint.consort"));
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.id())).unwrap();
    let kill = format!("kill -{signal} {}", children.split_whitespace().last().unwrap());
    assert!(sandbox.command(Path::new("sh")).args(["-c", &kill]).status().unwrap().success());
    let ran = job.wait_with_output().unwrap().into();
    let mut resumed = command(sandbox, "", "s.rhai --device cpu --set end=1e12 --resume --out run");
    Ran::from(resumed.env("CONSORT_STOP_AFTER", "9").output().unwrap()).fails(75, &["resumed"]);
    ran
}

fn a_killed_rank_ends_the_job_and_leaves_the_checkpoint(sandbox: Sandbox) {
    let ran = signalled(&sandbox, "KILL");
    assert!(ran.status == Some(137) && ran.stderr.contains("signal 9"), "{}", ran.stderr);
}

fn a_signal_to_one_rank_stops_all_with_a_checkpoint(sandbox: Sandbox) {
    let ran = signalled(&sandbox, "TERM");
    assert!(
        ran.status == Some(75) && ran.stderr.matches("stopped with a checkpoint").count() == 1,
        "{}",
        ran.stderr
    );
}
