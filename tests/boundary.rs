//! Loading plugins, and what happens when one is faulty.

use std::rc::Rc;

use consort_formats::Datum;
use consort_host::time::Simulation;
use consort_host::{Instance, Member, Origin, Registry, Runtime};
use libtest_mimic::Trial;

use crate::harness::{PROBE, Sandbox, named_trials};

pub fn trials() -> Vec<Trial> {
    named_trials![
        files_that_are_no_plugins_are_refused,
        plugins_load_from_named_places_only,
        a_panic_fails_the_run_and_retires_the_instance,
        a_faulty_view_is_refused,
        the_emulator_catches_faulty_kernels[Cpp],
        the_gpu_refuses_faulty_launches[Gpu],
        an_engine_reads_through_the_hosts_decoder,
        time_and_state_cross_the_boundary,
        msm_restores_a_saved_state,
    ]
}

fn files_that_are_no_plugins_are_refused(sandbox: Sandbox) {
    let whole = std::fs::read(&*PROBE).unwrap();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let libc =
        std::fs::read(maps.split_whitespace().find(|word| word.contains("/libc.so")).unwrap()).unwrap();
    let mut for_another_machine = whole.clone();
    for_another_machine[18] = 21;
    let files: [(&[u8], &str); 7] = [
        (&whole[..whole.len() / 2], "truncated"),
        (&whole[..whole.len() - 1], "truncated"),
        (&whole[..20], "truncated"),
        (b"", "not a shared library"),
        (b"some text", "not a shared library"),
        (&libc, "not a Consort plugin"),
        (&for_another_machine, "built for"),
    ];
    for (bytes, cause) in files {
        sandbox.write("p.so", bytes);
        sandbox.script("", "--plugin p.so").fails(2, &["cannot load the plugin p.so", cause, "help:"]);
    }
    sandbox.run("doctor --plugin p.so").fails(2, &["built for", "msm 0."]);
    sandbox.run("list --plugin nowhere.so").fails(2, &["no such file"]);
}

fn plugins_load_from_named_places_only(sandbox: Sandbox) {
    let library = std::fs::read(&*PROBE).unwrap();
    sandbox.write("libprobe.so", &library);
    let sandbox = sandbox.with("CONSORT_PLUGIN_PATH", ":");
    assert!(!sandbox.run("list").succeeds(&[]).stdout.contains("Counters"));
    sandbox.run("describe probe --plugin libprobe.so").succeeds(&["speed", "m/s"]);
    sandbox.write("data/consort/plugins/libprobe.so", &library);
    sandbox.run("list").succeeds(&["Counters that rise"]);
    sandbox.run("list --plugin libprobe.so").fails(2, &["two plugins are called `probe`"]);
}

fn misbehave(how: &str) -> String {
    format!("let p = simulation().add(\"probe\");\np.misbehave(\"{how}\");")
}

fn a_panic_fails_the_run_and_retires_the_instance(sandbox: Sandbox) {
    let sandbox = sandbox.with_probe();
    sandbox
        .script(&misbehave("panic"), "--device cpu")
        .fails(1, &["the engine `probe` panicked: asked to (at ", "s.rhai:2"]);
    sandbox
        .script(&misbehave("panic_in_task"), "--device cpu --threads 4")
        .fails(1, &["task 40 was asked to"]);
    sandbox
        .script("simulation().add(\"probe\", #{ panic: true })", "--device cpu")
        .fails(1, &["asked to at birth"]);
    sandbox
        .script(&misbehave("refuse"), "--device cpu")
        .fails(2, &["it would rather not", "help: ask nicely"]);
    sandbox.script(&misbehave("mismatched_product"), "--device cpu").fails(1, &["matrices that do not fit"]);
    sandbox
        .script(&misbehave("short_matrix"), "--device cpu")
        .fails(1, &["too small for a matrix of 3 by 3"]);
    let after = |how: &str| {
        format!("let p = simulation().add(\"probe\"); try {{ p.misbehave(\"{how}\") }} catch {{}} p.rise();")
    };
    sandbox.script(&after("refuse"), "--device cpu").succeeds(&[]);
    sandbox.script(&after("panic"), "--device cpu").fails(1, &["after an earlier failure"]);
}

fn a_faulty_view_is_refused(sandbox: Sandbox) {
    sandbox
        .with_probe()
        .script("simulation().add(\"probe\").too_long.max()", "--device cpu")
        .fails(1, &["reaches past its buffer"]);
}

fn the_emulator_catches_faulty_kernels(sandbox: Sandbox) {
    let sandbox = sandbox.with_probe().emulating();
    sandbox.script(&misbehave("overrun"), "").fails(1, &["wrote outside its buffers"]);
    sandbox.script(&misbehave("missed_barrier"), "").fails(1, &["never come"]);
    sandbox.script(&misbehave("wrong_arguments"), "").fails(1, &["takes arguments of [] bytes"]);
}

fn the_gpu_refuses_faulty_launches(sandbox: Sandbox) {
    let sandbox = sandbox.with_probe();
    sandbox
        .script(&misbehave("wrong_arguments"), "--device cuda --quiet")
        .fails(1, &["takes arguments of [] bytes"]);
    sandbox
        .script(&misbehave("bad_kernel"), "--device cuda --quiet")
        .fails(1, &["does not compile", "broken.cu(2)"]);
    sandbox.script("", "--device cuda:99").fails(2, &["there is no cuda:99"]);
    let huge = "simulation().add(\"msm\", #{ atoms: #{ x: 0.m, y: 0.m, z: 0.m, charge: 1.e }, counts: 9000 }).potential.max()";
    sandbox.script(huge, "--device cuda").fails(2, &["needs 2.9 TB", "widen `spacing`"]);
}

fn an_engine_reads_through_the_hosts_decoder(sandbox: Sandbox) {
    sandbox.write(
        "start.txt",
        "\u{feff}5\r\n7\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let sandbox = sandbox.with_probe();
    sandbox
        .script(
            "assert(simulation().add(\"probe\", #{ start: \"start.txt\" }).height.sum() == 12.m)",
            "--device cpu --out o",
        )
        .succeeds(&[]);
    assert!(sandbox.read("o/manifest.ron").contains("start.txt"));
}

fn instance(library: &std::path::Path, engine: &str, parameters: &[(String, Datum)]) -> Rc<Member> {
    let (mut registry, runtime) = (Registry::default(), Runtime::new(None, 1));
    registry.load(library, Origin::Bundled).unwrap();
    let instance =
        Instance::create(&runtime, registry.engine(engine).unwrap(), parameters, &|path| path.into());
    Simulation::new(&runtime).add(engine, None, Some(instance.unwrap())).unwrap()
}

fn values(member: &Member, field: &str) -> Vec<f64> {
    member.array(field).unwrap().numbers().unwrap().into_owned()
}

/// 100 s has more attoseconds than 64 bits hold.
fn time_and_state_cross_the_boundary(sandbox: Sandbox) {
    let script = r#"let sim = simulation(); let probe = sim.add("probe"); let start = sim.snapshot();
        sim.run(100.s); print(probe.height.array()); sim.restore(start); print(probe.height.array());
        sim.run(1.s); print(probe.height.array());"#;
    sandbox
        .with_probe()
        .script(script, "--device cpu")
        .succeeds(&["[101, 102, 103, 104] m\n[1, 2, 3, 4] m\n[2, 3, 4, 5] m"]);
}

fn msm_restores_a_saved_state(sandbox: Sandbox) {
    let cache = sandbox.path("cache");
    let sandbox = sandbox.with("CONSORT_CACHE", &cache);
    sandbox.run("list").succeeds(&[]);
    let library = cache.read_dir().unwrap().next().unwrap().unwrap().path().join("libconsort_msm.so");
    let pair = |x: f64| {
        let text = format!("x [A],y [A],z [A],charge [e]\n0,0,0,1\n{x},0,0,-2\n");
        let atoms =
            consort_formats::csv::read(&consort_formats::file::Input::from_bytes("pair", text)).unwrap();
        instance(&library, "msm", &[("atoms".to_owned(), Datum::Table(atoms))])
    };
    let (near, far) = (pair(2.0), pair(8.0));
    assert!((values(&far, "atom_potential")[0] + 0.25).abs() < 1e-14);
    far.load(near.save().unwrap(), false).unwrap();
    assert!((values(&far, "atom_potential")[0] + 1.0).abs() < 1e-14);
}
