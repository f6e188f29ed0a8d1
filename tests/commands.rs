//! The command line, the run folder and the cache.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::harness::{BINARY, Ran, Sandbox, named_trials, under};

pub fn trials() -> Vec<Trial> {
    named_trials![
        the_engine_and_workflow_are_listed_and_described,
        help_shows_parameters_and_runs_nothing,
        check_computes_and_writes_nothing,
        a_copy_runs_like_the_original,
        a_copy_has_what_it_needs_and_little_else,
        settings_take_their_defaults_units,
        paths_start_from_whoever_wrote_them,
        the_run_folder_records_the_run,
        a_folder_is_replaced_only_by_force,
        a_damaged_or_absent_cache_does_no_harm,
        damaged_kernels_are_compiled_again[Cpp, Nvrtc],
        progress_is_plain_lines_off_a_terminal,
        an_endless_script_can_be_interrupted,
        the_quick_benchmark_checks_its_answers,
        settings_of_the_hardware_are_checked,
        long_every_engines_quick_benchmark_is_right[Time],
    ]
}

fn the_engine_and_workflow_are_listed_and_described(sandbox: Sandbox) {
    sandbox.run("list").succeeds(&["msm ", "bundled", "msm/potential"]);
    sandbox.run("describe msm").succeeds(&["tolerance", "default 0.001", "force (x, y, z)", "energy()"]);
    let manifest: Value = serde_json::from_str(&sandbox.run("describe msm --json").stdout).unwrap();
    assert!(
        manifest["parameters"]
            .as_array()
            .unwrap()
            .iter()
            .any(|item| item["name"] == "spacing" && item["unit"] == "Å")
    );
    sandbox.run("doctor").succeeds(&["CPU", "NVRTC", "ABI 1.0, bundled"]);
    sandbox.run("run --help").succeeds(&["--device"]);
}

fn help_shows_parameters_and_runs_nothing(sandbox: Sandbox) {
    let script = "// Drifts.\nlet end = param(\"end\", 20.min, \"How long\");\nthrow \"ran\";";
    sandbox.script(script, "--help").succeeds(&["Drifts.", "end  20 min  How long"]);
    assert!(!sandbox.path("runs").exists());
}

fn check_computes_and_writes_nothing(sandbox: Sandbox) {
    let checked = sandbox.run("check msm/potential --set counts=2000");
    checked.succeeds(&["a grid of 2000 × 2000 × 2000", "2482 points", " GB", "first computes msm.potential"]);
    assert!(!sandbox.path("runs").exists());
    sandbox.run("check msm/potential --set unit=m").fails(2, &["cannot convert"]);
}

fn a_copy_runs_like_the_original(sandbox: Sandbox) {
    sandbox.run("new msm/potential mine").succeeds(&["mine/potential.rhai"]);
    sandbox.run("new msm/potential mine").fails(2, &["exists already"]);
    for script in ["msm/potential", "mine/potential.rhai"] {
        sandbox.run(&format!("run {script} --device cpu --set spacing=2")).succeeds(&[]);
    }
    assert!(sandbox.read("runs/001/potential.dx") == sandbox.read("runs/002/potential.dx"));
}

/// `check` goes as far as the first step, and so reads the example and every module.
fn a_copy_has_what_it_needs_and_little_else(sandbox: Sandbox) {
    for name in under(&sandbox.run("list").stdout, "Workflows") {
        sandbox.run(&format!("new {name} {name}")).succeeds(&[]);
        let script = format!("{name}/{}.rhai", name.split_once('/').unwrap().1);
        sandbox.run(&format!("check {script} {}", crate::restart::small(name))).succeeds(&[]);
    }
    assert!(
        sandbox.path("studies/ions/shared/hca.LICENSE.txt").exists()
            && sandbox.path("msm/ions/shared/LICENSE.txt").exists()
    );
    assert!(!sandbox.path("studies/ions/shared/jacksboro.tif").exists());
}

fn settings_take_their_defaults_units(sandbox: Sandbox) {
    let script = r#"
        assert(param("a", 1.min, "") == 120.s && param("b", 1.min, "") == 90.s && param("c", false, ""));
        assert((param("d", (), "", #{ like: [0, 0].nm }) == [10, -25].angstrom).all());
        assert((param("e", [1, 2].m, "") == [3, 4].km).all() && param("f", ["x"], "") == ["a", "b"]);
        assert(param("g", 1, "") == 1000 && param("h", (), "") == ());"#;
    sandbox.script(script, "--device cpu --set a=2 --set b=90s --set c=yes --set d=1,-2.5 --set e=3,4km --set f=a,b --set g=1e3").succeeds(&[]);
}

fn paths_start_from_whoever_wrote_them(sandbox: Sandbox) {
    for (name, value) in [("v.json", "1"), ("sub/v.json", "2"), ("sub/lib/v.json", "3"), ("sub/w.json", "4")]
    {
        sandbox.write(name, value);
    }
    sandbox.write("sub/lib/m.rhai", "fn own() { read(\"v.json\") } fn given(path) { read(path) }");
    let script = "import \"lib/m\" as m; let p = param(\"p\", \"w.json\", \"\"); print(`${read(p)} ${read(\"v.json\")} ${m::own()}`);";
    sandbox.write("sub/s.rhai", script);
    sandbox.run("run sub/s.rhai --device cpu").succeeds(&["4 2 3"]);
    sandbox.run("run sub/s.rhai --device cpu --set p=v.json").succeeds(&["1 2 3"]);
}

fn the_run_folder_records_the_run(sandbox: Sandbox) {
    sandbox.write("abc.json", "\"abc\"");
    let script =
        r#"param("end", 2.s, ""); read("abc.json"); warn("mind"); report("n", 3); report("f", [1.N, 2.kN]);"#;
    let ran = sandbox.script(script, "--device cpu --seed 7 --set end=5 --out o --quiet").succeeds(&[]);
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("", "warning: mind\n"));
    let summary: Value = serde_json::from_str(&sandbox.read("o/summary.json")).unwrap();
    assert_eq!(
        summary,
        json!({ "n": { "value": 3, "unit": "" }, "f": { "value": [1.0, 2000.0], "unit": "N" } })
    );
    // The hash is sha256sum's.
    let (manifest, hash) =
        (sandbox.read("o/manifest.ron"), "6cc43f858fbb763301637b5af970e2a46b46f461f27e5a0f41e009c59b827b25");
    for fragment in ["format: 1", "seed: 7", "Some(\"5 s\")", "device: \"cpu\"", "\"mind\"", hash] {
        assert!(manifest.contains(fragment), "{fragment} is not in {manifest}");
    }
}

fn a_folder_is_replaced_only_by_force(sandbox: Sandbox) {
    sandbox.script("write(\"old.json\", 1); write(\"input.json\", 5);", "--device cpu --out o").succeeds(&[]);
    sandbox.write("o/notes.txt", "mine");
    sandbox.script("write(\"old.json\", 2);", "--device cpu --out o").fails(2, &["--force"]);
    sandbox.script("oops(", "--device cpu --out o --force").fails(2, &[]);
    assert_eq!(sandbox.read("o/old.json"), "1\n");
    sandbox
        .script("write(\"new.json\", read(\"o/input.json\"));", "--device cpu --out o --force")
        .succeeds(&[]);
    assert!(!sandbox.path("o/old.json").exists());
    sandbox
        .script("write(\"new.json\", read(\"o/new.json\") + 1);", "--device cpu --out o --force")
        .fails(2, &["one of this run's inputs"]);
    sandbox.script("report(\"a\", arange(99));", "--device cpu --out z").succeeds(&[]);
    sandbox
        .script("report(\"b\", read(\"z/results.zarr\").a);", "--device cpu --out z --force")
        .fails(2, &["inputs"]);
    assert_eq!(
        ["new.json", "input.json", "notes.txt"].map(|name| sandbox.read(&format!("o/{name}"))),
        ["5\n", "5\n", "mine"]
    );
}

fn a_damaged_or_absent_cache_does_no_harm(sandbox: Sandbox) {
    let cache = sandbox.path("cache");
    let sandbox = sandbox.with("CONSORT_CACHE", &cache);
    sandbox.run("list").succeeds(&[]);
    let library = cache.read_dir().unwrap().next().unwrap().unwrap().path().join("libconsort_msm.so");
    std::fs::write(&library, &std::fs::read(&library).unwrap()[..5000]).unwrap();
    sandbox.run("list").succeeds(&["msm "]);
    sandbox.with("CONSORT_CACHE", library.join("under-a-file")).run("check msm/potential").succeeds(&[]);
}

fn damaged_kernels_are_compiled_again(sandbox: Sandbox) {
    let cache = sandbox.path("cache");
    let sandbox = sandbox.emulating().with_probe().with("CONSORT_CACHE", &cache).with("CONSORT_LOG", "debug");
    let compiles = || {
        sandbox
            .script("simulation().add(\"probe\").rise();", "")
            .succeeds(&[])
            .stderr
            .contains("compiling probe")
    };
    assert_eq!([compiles(), compiles()], [true, false]);
    for path in cache
        .join("kernels")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "bin")
    {
        std::fs::write(&path, &std::fs::read(&path).unwrap()[..200]).unwrap();
    }
    assert!(compiles());
}

fn progress_is_plain_lines_off_a_terminal(sandbox: Sandbox) {
    let ran =
        sandbox.with_probe().script("simulation().add(\"probe\").wait(1.5.s);", "--device cpu --threads 1");
    assert!(!ran.succeeds(&["probe: waiting: ", "%, ", " s left\n"]).stderr.contains(['\r', '\x1b']));
}

fn an_endless_script_can_be_interrupted(sandbox: Sandbox) {
    for endless in
        ["loop { try { loop {} } catch {} }", "sleep(600);", "let a = [2, 1]; a.sort(|x, y| { loop {} });"]
    {
        is_interrupted(&sandbox, endless);
    }
}

fn is_interrupted(sandbox: &Sandbox, endless: &str) {
    sandbox.write("s.rhai", format!("print(\"started\"); {endless}"));
    let mut command = sandbox.command(&BINARY);
    let mut child = command
        .args(["run", "s.rhai", "--device", "cpu"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert!(
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
    );
    Ran::from(child.wait_with_output().unwrap()).fails(75, &["stopped with a checkpoint"]);
}

fn the_quick_benchmark_checks_its_answers(sandbox: Sandbox) {
    let cases: Vec<Value> =
        serde_json::from_str(&sandbox.run("bench msm --quick --json").succeeds(&[]).stdout).unwrap();
    assert!(cases.iter().any(|case| case["case"] == "W32 map, on the host" && case["device"] == "cpu"));
    for case in cases {
        let keys: Vec<_> = case.as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(
            keys,
            [
                "engine",
                "case",
                "device",
                "quick",
                "seconds",
                "target_seconds",
                "bytes",
                "correct",
                "work",
                "roofline",
                "peer"
            ]
        );
        assert!(case["correct"] == true && case["quick"] == true && case["target_seconds"].is_null());
        if case["case"] == "W32 map, on the host" {
            let [work, peak, share, seconds] = [
                &case["work"]["f32"],
                &case["roofline"]["peaks"]["f32"],
                &case["roofline"]["share"],
                &case["seconds"],
            ]
            .map(|own| own.as_f64().unwrap());
            // Eight million nodes each have some tens of atoms within the cutoff, and no core does 10¹² operations a second.
            assert!((1e9..1e11).contains(&work) && (1e8..1e12 * 4096.0).contains(&peak), "{case}");
            assert!(
                (share * seconds * peak / work - 1.0).abs() < 1e-12 && case["roofline"]["bound"] == "f32"
            );
        }
    }
    sandbox.run("bench rdme/bindings").fails(2, &["did you mean `rdme/binding`"]);
}

fn settings_of_the_hardware_are_checked(_: Sandbox) {
    let with = |name: &'static str, value: &str| Sandbox::new().with(name, value);
    assert!(!with("CONSORT_SIMD", "avx2").run("doctor").succeeds(&[]).stdout.contains("AVX512"));
    with("CONSORT_SIMD", "avx3").script("", "").fails(2, &["CONSORT_SIMD is `avx3`", "avx2"]);
    with("CONSORT_CUDA_ARCH", "7.5").script("", "").fails(2, &["CONSORT_CUDA_ARCH is `7.5`", "such as 75"]);
}

fn long_every_engines_quick_benchmark_is_right(sandbox: Sandbox) {
    let cases: Vec<Value> =
        serde_json::from_str(&sandbox.run("bench --quick --json").succeeds(&[]).stdout).unwrap();
    for engine in ["cells", "flood", "gaussgrid", "heat", "msm", "rdme"] {
        assert!(cases.iter().any(|case| case["engine"] == engine), "{engine} has no case");
    }
    assert!(cases.iter().all(|case| case["correct"] == true), "{cases:?}");
}
