//! What a release has promised: its names, its stored files, and its plugin boundary.

mod names;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::harness::{ROOT, Ran, Sandbox, copy_folder, named_trials, trial};
use names::{each_function_is_defined_as_it_is_registered, the_public_names_are_those_listed};

/// Made by the first release, and never changed.
const FOLDER: &str = "tests/released/1";
pub const ENGINES: [&str; 8] = ["msm", "cells", "flood", "rdme", "pool", "gaussgrid", "dft", "heat"];

pub fn trials() -> Vec<Trial> {
    let mut trials = named_trials![
        the_public_names_are_those_listed[Python],
        each_function_is_defined_as_it_is_registered,
        a_plugin_of_the_first_abi_loads[Cpp],
        a_stored_sweep_is_finished,
    ];
    let resumed =
        |engine| trial(format!("released::{engine}_resumes"), &[], move |own| resumes(&own, engine));
    trials.extend(ENGINES.map(resumed));
    trials
}

/// Gives the sandbox the scripts, and one stored folder.
pub fn unpack(sandbox: &Sandbox, name: &str) {
    copy_folder(&ROOT.join(FOLDER).join("inputs"), &sandbox.path(""));
    let mut tar = sandbox.command("tar".as_ref());
    tar.arg("-xzf").arg(ROOT.join(FOLDER).join(format!("{name}.tar.gz")));
    Ran::from(tar.output().unwrap()).succeeds(&[]);
}

/// The stored run opens, and goes on to where an unbroken one comes.
fn resumes(sandbox: &Sandbox, engine: &str) {
    unpack(sandbox, engine);
    let run = |more: &str| sandbox.run(&format!("run {engine}.rhai --device cpu {more}")).succeeds(&[]);
    let alike = |first: &str, second: &str| {
        let [mut first, mut second] = [first, second].map(|folder| {
            let script = format!("write(\"all.json\", read(\"{folder}/results.zarr\"));");
            sandbox.script(&script, "--device cpu --out read --force").succeeds(&[]);
            [sandbox.read(&format!("{folder}/summary.json")), sandbox.read("read/all.json")]
                .map(|text| serde_json::from_str::<Value>(&text).unwrap())
        });
        first.iter_mut().chain(&mut second).for_each(Value::sort_all_objects);
        assert!(first.iter().zip(&second).all(|(a, b)| agree(a, b)), "{first:?} is not {second:?}");
    };
    run("--out short");
    alike(engine, "short");
    run(&format!("--out started --set end=4 --from {engine}"));
    run(&format!("--out {engine} --set end=4 --resume"));
    assert!(sandbox.read(&format!("{engine}/manifest.ron")).contains("resumes: 1"));
    run("--out long --set end=4");
    alike(engine, "long");
}

/// Another processor or version may round otherwise.
fn agree(first: &Value, second: &Value) -> bool {
    match (first, second) {
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| agree(a, b))
        }
        _ => match first.as_f64().zip(second.as_f64()) {
            Some((a, b)) => (a - b).abs() <= 1e-5 * b.abs() + 1e-12,
            None => first == second,
        },
    }
}

/// Its first member is done, and its second is not.
fn a_stored_sweep_is_finished(sandbox: Sandbox) {
    unpack(&sandbox, "sweep");
    let folder = serde_json::to_string(&sandbox.path("").canonicalize().unwrap()).unwrap();
    sandbox.write("sweep/sweep.json", sandbox.read("sweep/sweep.json").replace("\"/tmp\"", &folder));
    sandbox.run("sweep --resume sweep --device cpu").succeeds(&["2 done"]);
    // A megawatt, for one second and for two.
    assert_eq!(crate::harness::column(&sandbox, "sweep/members.csv", 5), [1e6, 2e6]);
}

fn a_plugin_of_the_first_abi_loads(sandbox: Sandbox) {
    copy_folder(&ROOT.join(FOLDER).join("abi"), &sandbox.path("abi"));
    let mut compiler = sandbox.command("cc".as_ref());
    compiler.args(["-shared", "-fPIC", "-o", "first.so", "abi/starter.c", "-lm"]);
    Ran::from(compiler.output().unwrap()).succeeds(&[]);
    sandbox.run("list --plugin first.so").succeeds(&["starter", "ABI 1.0"]);
    let checked = sandbox.emulating().run("plugin check first.so --case abi/check.rhai --device cuda");
    assert!(!checked.succeeds(&["no check failed"]).stdout.contains("skipped"));
}
