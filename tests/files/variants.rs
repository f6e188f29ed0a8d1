//! Each sample, saved as people save files, gives what the clean one gives.

use std::io::Write;

use flate2::write::GzEncoder;
use libtest_mimic::Trial;

use super::reader::{Answer, Reader};
use super::samples::{self, SAMPLES, Sample};
use crate::harness::{Sandbox, named_trials, trial};

type Change = fn(&str) -> Vec<u8>;

/// A name, the files for which the change means something else, and the change.
const CHANGES: &[(&str, &[&str], Change)] = &[
    ("CRLF", &[], |text| text.replace('\n', "\r\n").into()),
    ("CR", &[], |text| text.replace('\n', "\r").into()),
    ("a BOM", &[], |text| format!("\u{feff}{text}").into()),
    ("UTF-16", &[], |text| utf16(text, u16::to_le_bytes)),
    ("big-endian UTF-16", &[], |text| utf16(text, u16::to_be_bytes)),
    ("no last line end", &[], |text| text.trim_end().into()),
    ("blank rows after", &[], |text| format!("{text}\n \n\n").into()),
    ("blanks at line ends", &[], |text| text.replace('\n', "  \n").into()),
    // These formats know their first lines by their number, and XML's declaration must come first.
    ("blank rows before", &["a.cube", "a.sbml"], |text| format!("\n\n{text}").into()),
    ("blank rows between", &["a.cube", "a.xyz"], |text| text.replace('\n', "\n\n").into()),
    // These have fixed columns, or blanks within their values.
    ("tabs", &["a.pdb", "a.prmtop", "a.csv", "cells.csv", "rules.csv"], |text| {
        text.replace(' ', "\t").replace("<?xml\t", "<?xml ").into()
    }),
];

/// For tables that pass through spreadsheets.
const FROM_SPREADSHEETS: &[(&str, Change)] = &[
    ("semicolons and decimal commas", |text| recast(text, ';', ',')),
    ("semicolons", |text| recast(text, ';', '.')),
    ("tabs between cells", |text| recast(text, '\t', '.')),
    ("empty cells at line ends", |text| text.replace('\n', ",,\n").into()),
    ("empty rows", |text| text.replace('\n', "\n,,,\n").into()),
];

pub fn trials() -> Vec<Trial> {
    let each = SAMPLES.iter().map(|sample| {
        trial(format!("files::variants::{}", sample.files[0]), &[], move |sandbox| compare(&sandbox, sample))
    });
    each.chain(named_trials![
        scripts_are_read_however_they_are_saved,
        letter_case_and_titles_do_not_matter,
        what_is_doubtful_is_said
    ])
    .collect()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(order).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn recast(text: &str, separator: char, point: char) -> Vec<u8> {
    let unquoted = |part: &str| part.replace(',', &separator.to_string()).replace('.', &point.to_string());
    let parts =
        text.split('"').enumerate().map(|(n, part)| if n % 2 == 0 { unquoted(part) } else { part.into() });
    parts.collect::<Vec<_>>().join("\"").into()
}

fn compare(sandbox: &Sandbox, sample: &Sample) {
    samples::copy_all(&sandbox.path(""));
    let (mut reader, first) = (Reader::new(sandbox), sample.files[0]);
    let (clean, mut faults, mut count) = (reader.ask(sample.script, first), Vec::new(), 0);
    assert!(matches!(clean, Answer::Read(..)), "{clean:?}");
    let mut check = |what: String, path: &str| {
        count += 1;
        match reader.ask(sample.script, path) {
            same if same == clean => {}
            Answer::Read(..) => faults.push(format!("{what}: another result")),
            other => faults.push(format!("{what}: {other:?}")),
        }
    };
    samples::copy_all(&sandbox.path("Größe (é) 2"));
    check("a folder with spaces and accents".into(), &format!("Größe (é) 2/{first}"));
    for file in sample.files.iter().filter(|file| !file.starts_with("a.zarr")) {
        let bytes = std::fs::read(sandbox.path(file)).unwrap();
        let mut changed = vec![("gzip", gzip(&bytes))];
        if let Some(text) = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0')) {
            let general = CHANGES.iter().filter(|own| !own.1.contains(file)).map(|own| (own.0, own.2));
            let tables = FROM_SPREADSHEETS.iter().filter(|_| file.ends_with(".csv")).copied();
            changed.extend(general.chain(tables).map(|(name, change)| (name, change(text))));
        }
        for (name, contents) in changed {
            sandbox.write(file, contents);
            check(format!("{file} with {name}"), first);
        }
        std::fs::remove_file(sandbox.path(file)).unwrap();
        // As another system may name it. The snapshot spells out its files' names.
        for (name, contents) in [(file.to_uppercase(), &bytes), (format!("{file}.gz"), &gzip(&bytes))] {
            sandbox.write(&name, contents);
            if !file.ends_with(".mat") {
                check(format!("{file} as {name}"), if *file == first { &name } else { first });
            }
            std::fs::remove_file(sandbox.path(&name)).unwrap();
        }
        sandbox.write(file, bytes);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    println!("{first}: {count} variants");
}

fn letter_case_and_titles_do_not_matter(sandbox: Sandbox) {
    samples::copy_all(&sandbox.path(""));
    let (mut reader, mut faults) = (Reader::new(&sandbox), Vec::new());
    // Each keyword is changed alone, since names and labels keep their case.
    for (file, words) in [
        ("a.csv", "true false NA e-3"),
        ("a.pqr", "ATOM HETATM CRYST1 END"),
        ("a.pdb", "ATOM HETATM CRYST1 MODEL"),
        ("a.cif", "data_ loop_ _atom_site Cartn_x _cell.length"),
        ("a.xyz", "Lattice Properties pbc species pos"),
        ("a.psf", "PSF !NATOM !NBOND"),
        ("a.dx", "object gridpositions origin delta follows"),
        ("a.asc", "ncols xllcorner cellsize NODATA_value"),
        ("b.2dm", "MESH2D E3T ND NS"),
        ("a.molden", "[Atoms] (AU) [GTO] [MO] [5D] Occup Spin Alpha sp"),
        ("basis.txt", "SMALL"),
        ("potentials.txt", "GTH-PADE"),
        ("cells.csv", "x,y,z,type volume skip custom:"),
        ("rules.csv", "increases apoptosis volume"),
    ] {
        let (script, text) =
            (SAMPLES.iter().find(|own| own.files[0] == file).unwrap().script, sandbox.read(file));
        let clean = reader.ask(script, file);
        let cased = words
            .split(' ')
            .flat_map(|word| [word.to_uppercase(), word.to_lowercase()].map(|own| (word, own)));
        let mut changed: Vec<_> = cased.map(|(word, own)| (text.replace(word, &own), own)).collect();
        if matches!(file, "a.csv" | "cells.csv") {
            changed.push((format!("Second survey\n\n{text}"), "a title".into()));
        }
        for (contents, what) in changed {
            sandbox.write(file, contents);
            match reader.ask(script, file) {
                same if same == clean => {}
                Answer::Read(..) => faults.push(format!("{file} with {what}: another result")),
                other => faults.push(format!("{file} with {what}: {other:?}")),
            }
        }
        sandbox.write(file, text);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn scripts_are_read_however_they_are_saved(sandbox: Sandbox) {
    samples::copy_all(&sandbox.path(""));
    let (module, script) = (sandbox.read("module.rhai"), "import \"module\" as m;\nprint(m::result);\n");
    let gzipped: (_, &[&str], Change) = ("gzip", &[], |text| gzip(text.as_bytes()));
    for (name, _, change) in CHANGES.iter().chain([&gzipped]) {
        sandbox.write("Größe é/module.rhai", change(&module));
        sandbox.write("Größe é/My Script.RHAI", change(script));
        let mut command = sandbox.command(&crate::harness::BINARY);
        let ran = command.args(["run", "Größe é/My Script.RHAI", "--device=cpu"]).output().unwrap();
        // A cell's 6 K for each of 1 and 2, and 0.25 K below its neighbour's 0 K for 0, in two rows.
        assert_eq!(String::from_utf8_lossy(&ran.stdout), "[35.5 K, 3 nm, 0.375]\n", "{name}: {ran:?}");
    }
    // What a word processor or a web page puts in.
    for (text, help) in [
        ("print(“a”);", "plain quotation"),
        ("let a = 3 − 1;", "plain minus"),
        ("let\u{a0}a = 1;", "no plain space"),
    ] {
        sandbox.script(text, "--device cpu").fails(2, &["s.rhai:1:", help]);
    }
}

fn what_is_doubtful_is_said(sandbox: Sandbox) {
    let cells = r#"simulation().add("cells", #{ physicell_cells: "a.csv" });"#;
    for (text, script, status, words) in [
        ("name,x\na,1\nb,2\nTotal,3\n", r#"read("a.csv");"#, 0, "a.csv:4: this row may sum up"),
        ("x （m）\n2\n", r#"print(read("a.csv").x[0]);"#, 0, "2 m"),
        ("x\n\x1b[32m2\n", r#"read("a.csv");"#, 2, "a.csv:2: there is a terminal's colour code"),
        ("x;y;z;type\n1,5;0;0;a\n1.500;0;0;a\n", cells, 2, "a.csv:3: `1.500` is ambiguous"),
        ("x\ty\tz\ttype\n1,200\t0\t0\ta\n", cells, 2, "a.csv:2: `1,200` is ambiguous"),
        (
            "t (hours),rain (in/h)\n2,1\n",
            r#"let a = read("a.csv"); print((a.t[0] * a.rain[0]).to("mm"));"#,
            0,
            "50.8 mm",
        ),
        ("x,y,z,volume\n0,0,0,900\n", cells, 2, "a.csv:1: the header must start with"),
        ("type,x,y,z\na,0,0,0\n", cells, 2, "a.csv:1: the header must start with"),
        ("x,y,z,type,type\n0,0,0,a,4000\n", cells, 2, "a.csv"),
    ] {
        sandbox.write("a.csv", text);
        sandbox.script(script, "--device cpu").fails(status, &[words]);
    }
}
