//! A user's text stays text, a script stays in its folder, and a run within its GPU.

use libtest_mimic::Trial;

use crate::files::samples;
use crate::harness::{BINARY, Ran, Sandbox, named_trials};

/// It would end a tag, an attribute, a comment or a line of C, and XML cannot hold its control character.
const TEXT: &str = r#""=1<zz a='b'>&\"--></script>*/\n#error zz\x01\\""#;

pub fn trials() -> Vec<Trial> {
    named_trials![
        text_stays_text_in_pages_and_xml[Python],
        text_stays_text_in_spreadsheets,
        text_stays_out_of_kernels[Cpp, Nvrtc],
        a_script_writes_only_in_its_folder,
        force_replaces_only_a_run,
        two_runs_cannot_share_a_folder,
        a_newer_folder_is_left_alone,
        a_full_gpu_is_named[Cpp, Nvrtc],
        a_field_larger_than_the_gpu_is_refused_on_cuda[Gpu],
    ]
}

fn text_stays_text_in_pages_and_xml(sandbox: Sandbox) {
    let script = r#"// TEXT
        let t = TEXT;
        param("a", t, t);
        warn(t);
        let sim = simulation();
        let plate = sim.add("heat", #{ counts: [3, 2, 1], spacing: 1.m, diffusivity: 0.with_unit("m^2/s") });
        let cells = sim.add("cells", #{ cells: [#{ x: 0.um, y: 0.um, type: t }], types: [t], step: 1.s });
        sim.probe(plate.temperature, [#{ name: t, x: 1.m, y: 1.m }], #{ every: 1.s });
        sim.record(cells.type, #{ every: 1.s, format: ["zarr", "vtk"] });
        sim.couple(plate.temperature, plate.ambient, #{ every: 1.s });
        sim.couple(plate.map(|own| 1.J), plate.energy, #{ every: 1.s });
        sim.run(2.s);
        let rows = table(#{ x: [0].m, y: [0].m, z: [0].m, element: [t] });
        report(t, t);
        let keyed = #{};
        keyed[t] = [t];
        report("keyed", keyed);
        report("rows", rows.with_column("<zz>&'\"", [1]));
        plot(t + "p", [1, 2], [3, 4], #{ label: t, x_label: t });
        plot(t + "p", table().with_column(t, [1, 2]).with_column(t + "y", [1, 2]));
        contour(t + "c", arange(6).reshape([3, 2, 1]).on_grid([0, 0, 0].m, 1.m), #{ atoms: rows });
        write("rows.vtp", rows.with_column(t, [1]));
        write("cells.vtp", cells.table());
        assert(false, t);"#;
    sandbox.write("<zz>&'.rhai", script.replace("TEXT", TEXT));
    let ran = sandbox.run("run <zz>&'.rhai --device cpu --out o");
    assert!(ran.status == Some(1) && ran.stderr.contains("an assertion failed"), "{}", ran.stderr);
    sandbox.write("s.rhai", "let a = param(\"a\", \"\"); report(a, 1); assert(a != \"<zz>\", a);");
    sandbox.run("sweep s.rhai --vary a=<zz>,<zz>2 --device cpu --out w");
    let check = r#"
import html.parser, pathlib, re, xml.dom.minidom as xml
class Page(html.parser.HTMLParser):
    text = ""
    def handle_starttag(self, tag, attributes): assert tag != "zz" and "a" not in dict(attributes), attributes
    def handle_data(self, text): self.text += text
for name, least in [("o", 9), ("w", 2)]:
    page, text = Page(), pathlib.Path(name, "report.html").read_text()
    page.feed(text)
    assert page.text.count("<zz") >= least, page.text
    for picture in re.findall("<svg.*?</svg>", text, re.S): assert "\x01" not in picture
files = [path for path in pathlib.Path("o").rglob("*") if path.suffix in (".vtp", ".pvd")]
assert len(files) > 4
for path in files: xml.parseString(re.sub(b"<AppendedData.*</AppendedData>", b"", path.read_bytes(), flags=re.S))
"#;
    let mut python = sandbox.python();
    Ran::from(python.args(["-c", check]).output().unwrap()).succeeds(&[]);
}

fn text_stays_text_in_spreadsheets(sandbox: Sandbox) {
    let script = r#"
        let words = ["=1+1", "+A1", "-> A", "@SUM(A1)", "'=1+1", "-", "-2.5", "O5'", "=A1,B1"];
        write("a.csv", table().with_column("=name", words));
        assert(read(output("a.csv"))["=name"].to_list() == words);
        let sim = simulation();
        let plate = sim.add("heat", #{ counts: 2, spacing: 1.m, diffusivity: 0.with_unit("m^2/s") });
        sim.probe(plate.temperature, [#{ name: "=1+1", x: 1.m, y: 1.m }], #{ every: 1.s });
        sim.run(1.s);
        report("said", "=1+1");"#;
    sandbox.script(script, "--device cpu --out o").succeeds(&[]);
    assert_eq!(
        sandbox.read("o/a.csv"),
        "'=name\n'=1+1\n'+A1\n'-> A\n'@SUM(A1)\n''=1+1\n-\n-2.5\nO5'\n\"'=A1,B1\"\n"
    );
    assert!(sandbox.read("o/temperature_probes.csv").starts_with("time [s],'=1+1 [K]\n"));
    sandbox.run("sweep s.rhai --device cpu --out w").succeeds(&[]);
    assert!(sandbox.read("w/members.csv").contains(",'=1+1"));
}

/// If any of it came into a kernel's source, that would not compile.
fn text_stays_out_of_kernels(sandbox: Sandbox) {
    let script = r#"let t = TEXT;
        let sim = simulation();
        let cells = sim.add("cells", #{ cells: [#{ x: 0.um, y: 0.um, type: t }], types: [t], law: "none", step: 1.s, columns: #{ threadIdx: 0 } });
        cells.each(|cell| { assert(cell.type == t, t); cell.threadIdx = 2; });
        let model = #{ species: #{ blockIdx: 9 }, constants: #{ int: 1 }, reactions: [#{ name: t, equation: "blockIdx ->", rate: "int * blockIdx" }] };
        let lattice = sim.add("rdme", model + #{ counts: 2, spacing: 1.m, step: 0.5.s, types: [#{ name: "a b*/" }] });
        let pool = sim.add("pool", model + #{ replicates: 512 });
        sim.run(1.s);
        assert(cells.threadIdx.sum() == 2 && pool.blockIdx.mean() < 5 && lattice.blockIdx.sum() < 9);"#;
    let sandbox = sandbox.emulating();
    sandbox.write("a\"*b.rhai", script.replace("TEXT", TEXT));
    sandbox.run("run a\"*b.rhai --device cuda").succeeds(&[]);
}

fn a_script_writes_only_in_its_folder(sandbox: Sandbox) {
    sandbox.write("outside/kept", "");
    sandbox.script("", "--device cpu --out in/o").succeeds(&[]);
    let link =
        |name| _ = std::os::unix::fs::symlink(sandbox.path("outside"), sandbox.path("in/o").join(name));
    let grid = "let grid = sim.grid(#{ counts: 2, spacing: 1.m }); let field = grid.add_field(\"a\", 0.0);";
    for call in [
        r#"write(path + ".json", 1)"#,
        r#"write("link/a.json", 1)"#,
        r#"let all = #{}; all[path] = [1]; write("a.zarr", all)"#,
        r#"trajectory_writer(path + ".dcd")"#,
        r#"trajectory_writer("link/a.dcd").add([[0, 0, 0]].nm)"#,
        "report(path, arange(99))",
        r#"report("a", table().with_column("/" + path, [1]))"#,
        r#"GRID sim.record(path, field, #{ every: 1.s, format: ["zarr", "vtk"] }); sim.run(1.s)"#,
        r#"GRID sim.record(field, #{ every: 1.s, format: "vtk" }); sim.run(1.s)"#,
        r#"let sim = simulation(#{ name: path }); sim.record("a", || 1, #{ every: 1.s, format: "csv" }); sim.run(1.s)"#,
        "sim.checkpoint(#{ every: 1.s, keep: true }); sim.run(1.s)",
        r#"sim.add("bmi", #{ model: path })"#,
    ] {
        for path in ["../../../outside/a".into(), "../../outside/a".into(), sandbox.path("outside/a")] {
            let script =
                format!("let path = {path:?}; let sim = simulation(); {};", call.replace("GRID", grid));
            ["link", "vtk", "checkpoints"].into_iter().for_each(link);
            let ran = sandbox.script(&script, "--device cpu --out in/o --force");
            assert!(ran.status == Some(2), "{script}: {}", ran.stderr);
            assert_eq!(sandbox.path("outside").read_dir().unwrap().count(), 1, "{script}");
        }
    }
}

fn force_replaces_only_a_run(sandbox: Sandbox) {
    sandbox.write("mine/report.html", "mine");
    sandbox.write("mine/manifest.ron", "()");
    for command in [
        "run s.rhai --force",
        "run s.rhai --resume",
        "converge s.rhai --force",
        "repl --force",
        "sweep s.rhai",
    ] {
        sandbox.write("s.rhai", "");
        sandbox.run(&format!("{command} --device cpu --out mine")).fails(2, &["not empty"]);
        assert!(
            sandbox.read("mine/report.html") == "mine"
                && sandbox.path("mine").read_dir().unwrap().count() == 2
        );
    }
}

fn two_runs_cannot_share_a_folder(sandbox: Sandbox) {
    sandbox.write("first.rhai", "print(\"started\"); sleep(600);");
    let mut first = sandbox.command(&BINARY);
    first
        .args(["run", "first.rhai", "--device=cpu", "--quiet", "--out=o"])
        .stdout(std::process::Stdio::piped());
    let mut first = first.spawn().unwrap();
    std::io::Read::read_exact(first.stdout.as_mut().unwrap(), &mut [0; 8]).unwrap();
    for flag in ["", "--force", "--resume"] {
        sandbox.script("", &format!("--device cpu --out o {flag}")).fails(2, &["another run is using"]);
    }
    first.kill().and_then(|()| first.wait()).unwrap();
    sandbox.script("", "--device cpu --out o --force").succeeds(&[]);
}

fn a_newer_folder_is_left_alone(sandbox: Sandbox) {
    sandbox.script("write(\"a.json\", 1);", "--device cpu --out o").succeeds(&[]);
    let manifest = sandbox.read("o/manifest.ron");
    for (file, text) in [
        ("o/manifest.ron", manifest.replace("format: 1", "format: 2").replace("Done", "Archived(3)")),
        ("o/.consort-running", "Consort run marker, format 2\n".into()),
    ] {
        sandbox.write("o/manifest.ron", &manifest);
        sandbox.write(file, text);
        for flag in ["--force", "--resume"] {
            sandbox.script("", &format!("--device cpu --out o {flag}")).fails(2, &["newer format"]);
        }
    }
}

fn a_full_gpu_is_named(sandbox: Sandbox) {
    let sandbox = sandbox.emulating().with("CONSORT_EMULATED_BYTES", "300000");
    samples::copy_all(&sandbox.path(""));
    for work in [
        r#"sim.grid(#{ counts: 99, spacing: 1.m }).add_field("a", |own| own.x).sum()"#,
        r#"sim.add("msm", #{ atoms: table(random([30000, 3]).nm).with_column("charge", zeros(30000).e) }).energy()"#,
        r#"sim.add("cells", #{ cells: random([30000, 3]).mm }); sim.run(1.min)"#,
        r#"sim.add("flood", #{ terrain: zeros([300, 300]).m.on_grid(0.m, 1.m), depth: 1.m }); sim.run(1.s)"#,
        r#"sim.add("rdme", #{ counts: 99, spacing: 1.m, step: 1.s, species: #{ A: 9 } }); sim.run(1.s)"#,
        r#"sim.add("pool", #{ model: "a.sbml", replicates: 100000 }); sim.run(1.s)"#,
        r#"sim.add("orbitals", #{ wavefunction: "a.molden", counts: 99 }).density.sum()"#,
        r#"sim.add("gaussgrid", #{ atoms: read("a.xyz"), cell: [6, 6, 6].angstrom, basis_file: "basis.txt", basis: "SMALL" }).density.sum()"#,
    ] {
        let ran = sandbox.script(&format!("let sim = simulation();\n{work};"), "--device cuda");
        ran.fails(2, &["of GPU memory", "is free", "s.rhai:2"]);
    }
}

/// The run can go on with less.
fn a_field_larger_than_the_gpu_is_refused_on_cuda(sandbox: Sandbox) {
    let script = r#"let sum = |counts| simulation().grid(#{ counts: counts, spacing: 1.m }).add_field("a", |own| 1.0).sum();
        try { sum.call(4000); } catch (error) { print(error); }
        print(sum.call(10));"#;
    sandbox.script(script, "--device cuda").succeeds(&["512 GB of", "memory", "1000"]);
}
