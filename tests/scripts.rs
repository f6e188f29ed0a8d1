//! Scripts that check themselves with `assert`. Each physics test is written once, and runs on every path.
//!
//! A script that declares the parameter `data` needs the real files. One that has the line
//! `// large` runs only on the fast paths, and one with `// slow when emulated` does that only in a long test.
//! One with the parameter `thorough` has more cases on a GPU, and in a long test.

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;

use crate::harness::{BINARY, Need, ROOT, Ran, Sandbox, named_trials, real_data, trial};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Backend {
    Reference,
    Cpu,
    /// Three threads, each with a partition.
    Ranks,
    Emulated,
    Cuda,
}

pub fn trials() -> Vec<Trial> {
    use Backend::*;
    let suites: [(&str, &[Backend]); 9] = [
        ("language", &[Cpu]),
        ("store", &[Cpu, Emulated, Cuda]),
        ("time", &[Cpu, Ranks, Emulated, Cuda]),
        ("couple", &[Cpu, Ranks, Emulated, Cuda]),
        ("msm", &[Reference, Cpu, Emulated, Cuda]),
        ("cells", &[Reference, Cpu, Ranks, Emulated, Cuda]),
        ("flood", &[Cpu, Emulated, Cuda]),
        ("rdme", &[Cpu, Emulated, Cuda]),
        ("gaussgrid", &[Cpu, Emulated, Cuda]),
    ];
    let mut trials = named_trials![every_kernel_compiles[Cpp, Nvrtc], long_kernels_compile_for_other_cards[Cpp, Nvrtc, Time], threads_do_not_change_the_bits];
    for (suite, backends) in suites {
        for script in files(&ROOT.join("tests").join(suite), "rhai") {
            let text = std::fs::read_to_string(&script).unwrap();
            let (large, data) =
                (text.lines().any(|line| line == "// large"), text.contains("param(\"data\""));
            for &backend in backends.iter().filter(|backend| !large || matches!(backend, Cpu | Cuda)) {
                let name = format!(
                    "{suite}::{}::{}",
                    script.file_stem().unwrap().display(),
                    format!("{backend:?}").to_lowercase()
                );
                let has_more = text.contains("param(\"thorough\"");
                for is_long in [false, true].into_iter().take(1 + usize::from(has_more && backend == Cpu)) {
                    let thorough = has_more && (is_long || backend == Cuda);
                    let is_long =
                        is_long || (backend == Emulated && text.contains("// slow when emulated\n"));
                    let needs = [
                        (Need::Gpu, backend == Cuda),
                        (Need::Cpp, backend == Emulated),
                        (Need::Data, data),
                        (Need::Time, is_long),
                    ];
                    let (needs, script): (Vec<_>, _) =
                        (needs.iter().filter(|need| need.1).map(|need| need.0).collect(), script.clone());
                    trials.push(trial(
                        if is_long { format!("long_{name}") } else { name.clone() },
                        &needs,
                        move |sandbox| {
                            let sandbox = if matches!(suite, "store" | "time") {
                                sandbox.with_probe()
                            } else {
                                sandbox
                            };
                            print!(
                                "{}",
                                run(sandbox, &script, backend, [data, thorough]).succeeds(&[]).stdout
                            );
                        },
                    ));
                }
            }
        }
    }
    trials
}

pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect();
    paths.sort();
    paths
}

fn run(sandbox: Sandbox, script: &Path, backend: Backend, [data, thorough]: [bool; 2]) -> Ran {
    let sandbox = if backend == Backend::Emulated { sandbox.emulating() } else { sandbox };
    let mut command = sandbox.command(&BINARY);
    command.arg("run").arg(script).args([
        "--quiet",
        "--device",
        if matches!(backend, Backend::Cuda | Backend::Emulated) { "cuda" } else { "cpu" },
    ]);
    if backend == Backend::Reference {
        command.args(["--set", "reference=true"]);
    }
    command.args((backend == Backend::Ranks).then_some("--ranks=3"));
    command.args(thorough.then_some("--set=thorough=true"));
    if data {
        command.arg(format!("--set=data={}", real_data().display()));
    }
    command.output().unwrap().into()
}

/// For the kernels that only ranks use.
fn exchange_halos(sandbox: Sandbox) {
    let script = r#"let sim = simulation();
        sim.add("rdme", #{ counts: 4, spacing: 1.m, step: 1.s, species: #{ A: 9 }, diffusivity: 0.2.with_unit("m^2/s") });
        sim.run(1.s);"#;
    sandbox.emulating().script(script, "--device cuda --ranks 2").succeeds(&[]);
}

/// The emulated device puts each kernel through NVRTC too. No file may escape that.
fn every_kernel_compiles(sandbox: Sandbox) {
    let cache = sandbox.path("cache");
    run(
        Sandbox::new().with("CONSORT_CACHE", &cache),
        &ROOT.join("tests/every_kernel.rhai"),
        Backend::Emulated,
        [false; 2],
    )
    .succeeds(&[]);
    let bench = Sandbox::new().with("CONSORT_CACHE", &cache).emulating();
    bench.run("bench heat/operations --quick --device cuda").succeeds(&[]);
    exchange_halos(Sandbox::new().with("CONSORT_CACHE", &cache));
    let compiled: Vec<_> = files(&cache.join("kernels"), "bin")
        .iter()
        .map(|path| path.file_name().unwrap().display().to_string())
        .collect();
    for folder in ROOT.join("kernels").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        for kernel in files(&folder, "cu") {
            let prefix = format!(
                "{}_{}-",
                folder.file_name().unwrap().display(),
                kernel.file_stem().unwrap().display()
            );
            assert!(
                compiled.iter().any(|name| name.starts_with(&prefix)),
                "{} was never compiled",
                kernel.display()
            );
        }
    }
}

/// The oldest, the first with each newer instruction that kernels use, and the newest.
fn long_kernels_compile_for_other_cards(sandbox: Sandbox) {
    let (cache, mut count) = (sandbox.path("cache"), 0);
    for architecture in ["75", "80", "100", "120"] {
        let own = || Sandbox::new().with("CONSORT_CACHE", &cache).with("CONSORT_CUDA_ARCH", architecture);
        exchange_halos(own());
        run(own(), &ROOT.join("tests/every_kernel.rhai"), Backend::Emulated, [false; 2]).succeeds(&[]);
        let earlier = std::mem::replace(&mut count, files(&cache.join("kernels"), "bin").len());
        assert!(count > earlier, "nothing was compiled for sm_{architecture}");
    }
}

fn threads_do_not_change_the_bits(sandbox: Sandbox) {
    for threads in [1, 5] {
        sandbox.run(&format!("run msm/potential --device cpu --threads {threads} --out {threads} --set method=multilevel --set spacing=1")).succeeds(&[]);
    }
    for file in ["potential.dx", "atoms.csv", "summary.json"] {
        assert!(sandbox.read(&format!("1/{file}")) == sandbox.read(&format!("5/{file}")), "{file} differs");
    }
}
