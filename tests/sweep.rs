//! Sweeps: their designs, their one table and store, and going on after failures and stops.

use std::process::{Command, Stdio};
use std::time::Duration;

use libtest_mimic::Trial;

use crate::harness::{BINARY, Need, ROOT, Ran, Sandbox, column, named_trials, trial};

pub fn trials() -> Vec<Trial> {
    let mut all = named_trials![
        a_grid_gives_one_table_and_one_store[Python],
        lists_files_and_hypercubes_give_their_values,
        failed_members_are_tried_again_and_finished_ones_are_not,
        a_stopped_sweep_goes_on,
        branches_take_their_own_parameters_and_seeds,
        a_wrong_sweep_is_refused_before_any_member,
        a_job_script_holds_no_parameter,
    ];
    for name in ["slurm", "mpirun"] {
        all.push(trial(format!("long_sweep::through_{name}"), &[Need::Time], move |sandbox| {
            let script = ROOT.join(format!("tests/sweep/{name}.sh"));
            Ran::from(sandbox.command(&script).arg(&*BINARY).output().unwrap())
                .succeeds(&["as it should be"]);
        }));
    }
    all
}

/// It loses the share `rate` of its heat in each second.
const COOLING: &str = r#"
    let rate = param("rate", 0.5 / 1.s, "");
    let start = param("start", 400.0.K, "");
    let end = param("end", 2.s, "");
    let sim = simulation();
    let body = sim.add("heat", #{ counts: 1, spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 1.s, initial: start, cooling: rate });
    body.ambient = 0.K;
    sim.record("heat", || body.temperature.max(), #{ every: 1.s });
    sim.checkpoint(#{ at: [2.s] });
    sim.run(end);
    report("last", body.temperature.max());
    report("dice", random());"#;

fn a_grid_gives_one_table_and_one_store(sandbox: Sandbox) {
    sandbox.write("s.rhai", COOLING);
    sandbox
        .run("sweep s.rhai --vary rate=0.25..0.75:3 --vary end=2,3 --replicates 2 --out all --device cpu")
        .succeeds(&["12 done, 0 failed"]);
    assert!(
        sandbox
            .read("all/members.csv")
            .starts_with("member,rate [1/s],end [s],replicate,seed,status,last [K],dice\n")
    );
    assert_eq!(
        column(&sandbox, "all/members.csv", 6),
        [225.0, 168.75, 100.0, 50.0, 25.0, 6.25].map(|own| [own; 2]).concat()
    );
    let check = r#"
import numpy, xarray
all = xarray.open_zarr("all/results.zarr")
assert all["last"].dims == ("rate", "end", "replicate") and all.rate.units == "1/s" and (all.status == "done").all()
numpy.testing.assert_equal(all.heat.sel(rate=0.5, replicate=1).values, [[400, 200, 100, numpy.nan], [400, 200, 100, 50]])
assert list(all.time) == [0, 1, 2, 3] and len(numpy.unique(all.dice)) == 2"#;
    Ran::from(sandbox.python().args(["-c", check]).output().unwrap()).succeeds(&[]);
    assert!(sandbox.read("all/report.html").contains("last by rate"));
}

fn lists_files_and_hypercubes_give_their_values(sandbox: Sandbox) {
    sandbox.write("s.rhai", r#"report("area", param("a", 1.0.m, "") * param("b", 1.0.m, ""));"#);
    sandbox.write("design.csv", "a [cm],b\n50,2\n25,8\n");
    let areas = |name: &str, arguments: &str| {
        sandbox.run(&format!("sweep s.rhai {arguments} --out {name} --device cpu")).succeeds(&[]);
        column(&sandbox, &format!("{name}/members.csv"), 6)
    };
    assert_eq!(areas("lists", "--vary a=1,2,3 --vary b=1..100:3:log --together"), [1.0, 20.0, 300.0]);
    assert_eq!(areas("file", "--design design.csv"), [1.0, 2.0]);
    areas("cube", "--vary a=0..8 --vary b=8..16 --latin 8");
    let [mut a, mut b] = [1, 2].map(|place| {
        column(&sandbox, "cube/members.csv", place).iter().map(|&own| own as usize % 8).collect::<Vec<_>>()
    });
    assert!(a != b);
    [&mut a, &mut b].into_iter().for_each(|own| own.sort_unstable());
    assert!(a == b && a.into_iter().eq(0..8));

    sandbox.write(
        "s.rhai",
        r#"let count = param("count", 1, ""); report("tag", `<${param("label", "", "")}>`);"#,
    );
    sandbox.write("design.csv", "label\n007\n1.50\n");
    sandbox
        .run("sweep s.rhai --design design.csv --vary count=1..3 --latin 3 --out kinds --device cpu")
        .succeeds(&[]);
    let table = sandbox.read("kinds/members.csv");
    assert!(
        (1..=3).all(|count| [",007,0,1,done,<007>", ",1.50,0,1,done,<1.50>"]
            .iter()
            .all(|rest| table.contains(&format!(",{count}{rest}")))),
        "{table}"
    );
}

fn failed_members_are_tried_again_and_finished_ones_are_not(sandbox: Sandbox) {
    sandbox.write(
        "s.rhai",
        r#"let name = param("name", "", ""); print("ran"); report("rows", read(`${name}.csv`).len);"#,
    );
    sandbox.write("one.csv", "x\n1\n");
    let command = "sweep s.rhai --vary name=one,two --out all --device cpu";
    sandbox.run(command).fails(1, &["member 1 failed", "two.csv", "1 done, 1 failed"]);
    assert!(
        sandbox.read("all/members.csv").contains("1,two,0,1,failed,")
            && sandbox.read("all/report.html").contains("two.csv")
    );
    sandbox.write("two.csv", "x\n1\n2\n");
    sandbox.run(command).succeeds(&["2 done, 0 failed"]);
    assert_eq!(column(&sandbox, "all/members.csv", 5), [1.0, 2.0]);
    assert_eq!(
        [0, 1].map(|member| sandbox.read(&format!("all/members/000{member}.log")).matches("ran\n").count()),
        [1, 2]
    );
    sandbox.run(&command.replace("two", "three")).fails(2, &["other values"]);
    sandbox.run("sweep --resume all").succeeds(&["2 done"]);
    sandbox.write("s.rhai", sandbox.read("s.rhai") + "print(1);");
    sandbox.run("sweep --resume all").fails(2, &["s.rhai has changed"]);
}

fn a_stopped_sweep_goes_on(sandbox: Sandbox) {
    sandbox.write("s.rhai", COOLING.replace("every: 1.s", "every: 1e6.s"));
    let arguments =
        "sweep s.rhai --vary start=1,2,3 --set rate=1e-7 --set end=4e6 --out all --device cpu --jobs 1";
    let running = sandbox
        .command(&BINARY)
        .args(arguments.split(' '))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let has_begun = |_: &i32| sandbox.path("all/members/0000/checkpoint.consort").exists();
    (0..6000).inspect(|_| std::thread::sleep(Duration::from_millis(10))).find(has_begun).unwrap();
    Command::new("sh").args(["-c", &format!("kill -USR1 {}", running.id())]).status().unwrap();
    Ran::from(running.wait_with_output().unwrap()).fails(75, &["waiting", "--resume all"]);
    sandbox.run("sweep --resume all --device cpu").succeeds(&["3 done"]);
    for (last, start) in column(&sandbox, "all/members.csv", 5).into_iter().zip([1.0, 2.0, 3.0]) {
        assert!((last / start / (1.0 - 1e-7f64).powf(4e6) - 1.0).abs() < 1e-8);
    }
}

fn branches_take_their_own_parameters_and_seeds(sandbox: Sandbox) {
    sandbox.script(COOLING, "--out warm --device cpu").succeeds(&[]);
    sandbox.run("sweep s.rhai --from warm --set end=3 --vary rate=0.25,0.75 --replicates 2 --out all --device cpu").succeeds(&[]);
    let dice = column(&sandbox, "all/members.csv", 6);
    assert!(column(&sandbox, "all/members.csv", 5) == [75.0, 75.0, 25.0, 25.0] && dice[0] != dice[1]);
}

fn a_wrong_sweep_is_refused_before_any_member(sandbox: Sandbox) {
    sandbox.write("s.rhai", COOLING);
    for (arguments, cause) in [
        ("--vary rat=1,2", "did you mean `rate`"),
        ("--vary start=1,2m", "start"),
        ("--vary start=1..2", "has no count"),
        ("--vary start=0..2:3:log", "above zero"),
        ("--vary start=1,2 --vary end=1,2,3 --together", "has 2 values"),
        ("--vary start=1,2 --set start=3", "given twice"),
        ("--vary start=1..2:2000 --replicates 1000", "over 1000000 members"),
        ("--latin 4", "no range"),
        ("--vary start=1,2 --from .", "--checkpoint-every"),
    ] {
        sandbox.run(&format!("sweep s.rhai {arguments} --out all")).fails(2, &[cause]);
    }
    assert!(!sandbox.path("all").exists());
    sandbox.run("sweep s.rhai --out .").fails(2, &["holds no sweep"]);
}

/// A stand-in for sbatch runs the array's tasks at once.
fn a_job_script_holds_no_parameter(sandbox: Sandbox) {
    sandbox.write("s.rhai", r#"write("text.json", #{ text: param("text", "", "") });"#);
    sandbox.write(
        "bin/sbatch",
        "#!/bin/sh\nfor task in 0 1; do SLURM_ARRAY_TASK_ID=$task bash job.sh || exit; done",
    );
    Command::new("chmod").arg("+x").arg(sandbox.path("bin/sbatch")).status().unwrap();
    let (texts, out) = (["it's $HOME, `x`", "\"$(echo a)\" \\"], "a 'b' $c");
    let mut command = sandbox.command(&BINARY);
    command.env("PATH", format!("{}:/usr/bin:/bin", sandbox.path("bin").display()));
    command.args([
        "sweep",
        "s.rhai",
        "--slurm",
        "--per-task=1",
        "--device=cpu",
        "--out",
        out,
        &format!("--vary=text={}", texts.join(";")),
    ]);
    Ran::from(command.output().unwrap()).succeeds(&["2 done", "2 task(s)"]);
    for (member, text) in texts.into_iter().enumerate() {
        let found: serde_json::Value =
            serde_json::from_str(&sandbox.read(&format!("{out}/members/000{member}/text.json"))).unwrap();
        assert_eq!(found["text"], text);
    }
}
