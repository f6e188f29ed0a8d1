//! Past a limit comes a quick refusal, in little memory.

use libtest_mimic::Trial;
use serde_json::json;

use super::reader::{Answer, Reader};
use super::samples::{self, PHRASES, SAMPLES};
use super::variants::gzip;
use crate::harness::{BINARY, Ran, Sandbox, named_trials};

const DEEP: usize = 3_000_000;

pub fn trials() -> Vec<Trial> {
    named_trials![
        deep_nesting_is_refused,
        bombs_are_refused,
        a_store_is_not_taken_at_its_word,
        a_header_is_not_taken_at_its_word,
        a_script_cannot_fill_the_memory_unseen,
        a_script_cannot_fill_the_stack_unseen,
    ]
}

/// Each is a sample's name, its new contents, and what the refusal says.
fn refused(sandbox: &Sandbox, cases: Vec<(&str, Vec<u8>, &str)>) {
    let (mut reader, mut faults) = (Reader::new(sandbox), Vec::new());
    for (file, contents, words) in cases {
        samples::copy_all(&sandbox.path(""));
        sandbox.write(file, &contents);
        let answer = match SAMPLES.iter().chain(PHRASES).find(|own| own.files.contains(&file)) {
            Some(sample) => reader.ask(sample.script, sample.files[0]),
            None => reader.ask("import path as own;", file),
        };
        if !matches!(&answer, Answer::Refused(text) if text.contains(words) && text.len() < 2000) {
            faults.push(format!("{file} should say `{words}`: {:.600}", format!("{answer:?}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn sample(file: &str) -> String {
    std::fs::read_to_string(crate::harness::ROOT.join("tests/files/samples").join(file)).unwrap()
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), inner.into(), close.repeat(depth)].concat()
}

fn deep_nesting_is_refused(sandbox: Sandbox) {
    let negated = |depth| {
        sample("a.sbml").replace("<ci>k</ci>", &nested("<apply><minus/>", "<ci>k</ci>", "</apply>", depth))
    };
    let cases = [
        ("a.json", nested("[", "", "]", DEEP), "a.json:1"),
        ("a.geojson", nested("{\"geometries\":[", "", "]}", DEEP), "a.geojson:1"),
        ("a.zarr/zarr.json", nested("{\"attributes\":", "1", "}", DEEP), "a.zarr"),
        ("a.prj", nested("PROJCS[", "1", "]", DEEP), "a.prj"),
        ("a.sbml", negated(DEEP), "nest at most"),
        ("a.sbml", negated(500), "a.sbml"),
        ("snapshot.xml", nested("<a b='/>'>", "", "</a>", DEEP), "nest at most"),
        ("unit.txt", nested("(", "m", ")", DEEP), "unit"),
        ("selection.txt", nested("(", "all", ")", DEEP), "nest at most"),
        ("selection.txt", nested("not ", "all", "", DEEP), "nest at most"),
        ("selection.txt", nested("within 1 of ", "all", "", DEEP), "nest at most"),
        ("formula.txt", nested("(", "A", ")", DEEP), "formula"),
        ("formula.txt", nested("-", "A", "", DEEP), "formula"),
        ("formula.txt", nested("A + ", "A", "", DEEP), "formula"),
        ("formula.txt", nested("A ^ ", "A", "", DEEP), "formula"),
        ("brackets.rhai", nested("(", "1", ")", DEEP), "brackets.rhai:1"),
        ("blocks.rhai", nested("if true {", "1", "}", DEEP), "blocks.rhai:1"),
        ("sum.rhai", nested("1 + ", "1", "", DEEP), "sum.rhai:1"),
        ("calls.rhai", nested("", "let a = 1; a", ".abs()", DEEP), "calls.rhai:1"),
        ("lists.rhai", "let a = []; for n in 0..200 { a = [a]; } report(\"a\", a);".into(), "nest at most"),
        (
            "regions.rhai",
            "let a = ball([0, 0].m, 1.m); for n in 0..3000000 { a = !a; } fill(a, 1.m);".into(),
            "region",
        ),
        (
            "fields.rhai",
            "let a = simulation().grid(#{ counts: 1, spacing: 1.m }).map(|own| 1); for n in 0..300000 { a = a.map(|own| own); }".into(),
            "at most 100 steps",
        ),
    ];
    refused(&sandbox, cases.map(|(file, text, words)| (file, text.into(), words)).into());
}

fn bombs_are_refused(sandbox: Sandbox) {
    // Gzip members may follow each other, so this is a gigabyte.
    let zeros = gzip(&[b'0'; 1 << 20]).repeat(1000);
    let entities: String = (1..30).map(|n| format!("<!ENTITY e{n} \"&e{0};&e{0};\">", n - 1)).collect();
    let laughs = format!("<!DOCTYPE a [<!ENTITY e0 \"ha\">{entities}]><a>&e29;</a>");
    let call = |n: usize| format!("<apply><ci>f{n}</ci><ci>x</ci></apply>");
    let doubling = (0..40).map(|n| {
        let body = if n == 0 { "<ci>x</ci>".into() } else { format!("<apply><plus/>{0}{0}</apply>", call(n - 1)) };
        format!("<functionDefinition id=\"f{n}\"><math><lambda><bvar><ci>x</ci></bvar>{body}</lambda></math></functionDefinition>")
    });
    let start = "<listOfFunctionDefinitions>";
    let functions = sample("a.sbml").replace(start, &format!("{start}{}", doubling.collect::<String>()));
    let cases = vec![
        ("a.csv", zeros.clone(), "unpack it"),
        ("a.dcd", zeros.clone(), "unpack it"),
        ("a.molden", zeros, "unpack it"),
        ("a.sbml", laughs.clone().into(), "a.sbml"),
        ("snapshot.xml", laughs.into(), "snapshot.xml"),
        ("a.sbml", functions.replace("<ci>twice</ci>", "<ci>f39</ci>").into(), "a.sbml"),
        ("endless.rhai", "read(\"/dev/zero\", #{ format: \"csv\" });".into(), "/dev/zero"),
    ];
    refused(&sandbox, cases);
}

fn a_header_is_not_taken_at_its_word(sandbox: Sandbox) {
    let cases = [
        ("a.dx", "2 2 2", "9000 9000 9000"),
        ("a.cube", "    2    0.5", "900000000    0.5"),
        ("a.asc", "ncols 3", "ncols 2000000000"),
        ("a.xyz", "3\n", "2000000000\n"),
        ("a.psf", "4 !NATOM", "2000000000 !NATOM"),
        ("a.prmtop", "       4\n", "99999999\n"),
        ("v2.msh", "$Nodes\n4", "$Nodes\n2000000000"),
        ("v4.msh", "2 1 0 4", "2 1 0 2000000000"),
        ("case.FED", "2 4 3", "2000000000 2000000000 3"),
        ("case.qvt", "2\n", "2000000000\n"),
        ("basis.txt", "1 0 0 2 1", "1 0 0 2000000000 1"),
        ("potentials.txt", "0.25 2 18", "0.25 2000000000 18"),
        ("a.molden", "s 1 1.00", "s 2000000000 1.00"),
        ("a.task", "npts_local 5 5 5", "npts_local 9000 9000 9000"),
    ];
    refused(
        &sandbox,
        cases.map(|(file, from, to)| (file, sample(file).replace(from, to).into(), file)).into(),
    );
}

fn a_script_cannot_fill_the_memory_unseen(sandbox: Sandbox) {
    for script in [
        "let text = \"a\"; loop { text += text; }",
        "let list = []; list.pad(1000000000000, 1);",
        "let list = []; loop { list.push(zeros(1000)); }",
    ] {
        sandbox.write("s.rhai", script);
        let mut shell = sandbox.command("sh".as_ref());
        shell
            .args(["-c", "ulimit -v 1500000; exec \"$0\" run s.rhai --device cpu --threads 1"])
            .arg(&*BINARY);
        Ran::from(shell.output().unwrap()).fails(2, &["memory", "grows without end"]);
    }
}

fn a_script_cannot_fill_the_stack_unseen(sandbox: Sandbox) {
    sandbox.write("s.rhai", "let f = || 0; for n in 0..5000000 { let g = f; f = || g.call(); }");
    for ranks in [1, 2] {
        sandbox.run(&format!("run s.rhai --device cpu --ranks {ranks}")).fails(2, &["nest too deeply"]);
    }
}

fn a_store_is_not_taken_at_its_word(sandbox: Sandbox) {
    samples::copy_all(&sandbox.path(""));
    let (mut reader, mut array) =
        (Reader::new(&sandbox), sample("a.zarr/v/zarr.json").parse::<serde_json::Value>().unwrap());
    let mut refused = |path: &str, words: &str| {
        let answer = reader.ask(r#"read(path, #{ format: "zarr" })"#, path);
        assert!(matches!(&answer, Answer::Refused(text) if text.contains(words)), "{answer:?}");
    };
    array["codecs"].as_array_mut().unwrap().push(json!({ "name": "gzip", "configuration": { "level": 5 } }));
    sandbox.write("a.zarr/v/zarr.json", array.to_string());
    sandbox.write("a.zarr/v/c/0/0/0", gzip(&[0; 1 << 20]));
    refused("a.zarr/v", "more than a chunk holds");
    (array["shape"], array["chunk_grid"]["configuration"]["chunk_shape"]) =
        (json!([300, 300, 300]), json!([1, 1, 1]));
    sandbox.write("a.zarr/v/zarr.json", array.to_string());
    refused("a.zarr/v", "27000000 chunks");
    std::os::unix::fs::symlink(".", sandbox.path("a.zarr/again")).unwrap();
    refused("a.zarr", "a folder that it is in");
}
