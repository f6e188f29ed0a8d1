//! What only whole processes show of rdme and pool: the same bits everywhere, and faults that end a run.

use libtest_mimic::Trial;

use crate::harness::{BINARY, Need, ROOT, Ran, Sandbox, named_trials, trial};

pub fn trials() -> Vec<Trial> {
    let mut all = named_trials![
        threads_and_looks_do_not_change_the_bits,
        the_cpus_counts_have_its_lists_bits,
        sbml_is_read_or_refused_by_name
    ];
    let layouts = [
        "--set layout=packed",
        "--set layout=list --set crowded=true",
        "--set layout=slots --set crowded=true --set looks=4",
    ];
    for (name, needs) in [("emulated", &[Need::Cpp, Need::Time][..]), ("cuda", &[Need::Gpu])] {
        let on_gpu = move |sandbox: Sandbox| if name == "emulated" { sandbox.emulating() } else { sandbox };
        for (number, settings) in layouts.into_iter().enumerate() {
            let prefix = if name == "emulated" && number > 0 { "long_" } else { "" };
            let needs = if number == 0 { &needs[..1] } else { needs };
            all.push(trial(
                format!("{prefix}rdme::layout_{number}_has_the_cpus_bits::{name}"),
                needs,
                move |sandbox| {
                    let sandbox = on_gpu(sandbox);
                    assert!(
                        results(&sandbox, &format!("--device cpu {settings}"))
                            == results(&sandbox, &format!("--device cuda {settings}"))
                    );
                },
            ));
        }
    }
    for (device, needs) in [("cpu", &[][..]), ("cuda", &[Need::Gpu])] {
        all.push(trial(format!("rdme::faults_are_named::{device}"), needs, move |sandbox| {
            faults_are_named(&sandbox, device)
        }));
    }
    all
}

fn results(sandbox: &Sandbox, settings: &str) -> [String; 3] {
    let mut command = sandbox.command(&BINARY);
    command
        .arg("run")
        .arg(ROOT.join("tests/rdme/shared/everything.rhai"))
        .args(["--force", "--out", "out"])
        .args(settings.split(' '));
    Ran::from(command.output().unwrap()).succeeds(&[]);
    ["molecules", "books", "pool"].map(|name| sandbox.read(&format!("out/{name}.csv")))
}

fn threads_and_looks_do_not_change_the_bits(sandbox: Sandbox) {
    let first = results(&sandbox, "--device cpu --threads 1");
    assert!(first == results(&sandbox, "--device cpu --threads 3 --set looks=8"));
    assert!(first.iter().zip(results(&sandbox, "--device cpu --seed 2")).all(|(a, b)| *a != b));
}

fn the_cpus_counts_have_its_lists_bits(sandbox: Sandbox) {
    let script = r#"
        let binding = [#{ equation: "A + B <-> C", c: [0.4, 0.1] / 1.s }, #{ equation: "2 A -> D", c: 0.01 / 1.s }];
        let gel = [#{ name: "bulk" }, #{ name: "rock", kind: "wall", within: ball([2, 2, 2].m, 1.5.m) }];
        for (own, number) in [
            #{ counts: [300, 7, 9], faces: "periodic" }, #{ counts: [30, 40, 11] }, #{ counts: [40, 9, 1], faces: "periodic" },
            #{ counts: [1, 70, 2], faces: "periodic" }, #{ counts: [9, 9, 2] },
            #{ counts: [19, 5, 6], types: gel, faces: #{ x_high: "absorbing", z: "periodic" } },
            // It outgrows the counts.
            #{ counts: 5, reactions: [#{ equation: "A -> 2 A", c: 0.3 / 1.s }] },
        ] {
            let sites = if type_of(own.counts) == "array" { own.counts[0] * own.counts[1] * own.counts[2] } else { 125 };
            let found = ["packed", "list"].map(|layout| {
                let sim = simulation();
                let cell = sim.add("rdme", #{
                    spacing: 1.m, step: 1.s, layout: layout, reactions: binding,
                    diffusivity: #{ A: 0.2.with_unit("m^2/s"), B: 0.05.with_unit("m^2/s"), C: 0.1.with_unit("m^2/s") },
                    species: #{ A: sites, B: sites, C: 0, D: 0 },
                } + own);
                sim.run(2.s);
                assert(cell.summary().layout == layout, `case ${number} is not ${layout}`);
                cell.census();
                sim.run(20.s);
                assert(cell.summary().layout == if number == 6 { "list" } else { layout }, `case ${number} has changed`);
                `${cell.molecules().to_list()} ${cell.balance().to_list()} ${cell.tallies()}`
            });
            assert(found[0] == found[1], `case ${number} differs`);
        }"#;
    sandbox.script(script, "--device cpu --threads 3").succeeds(&[]);
}

fn faults_are_named(sandbox: &Sandbox, device: &str) {
    let lattice = r#""rdme", #{ counts: 2, spacing: 1.m, step: 1.s, max_events: 1000, max_molecules: 5000"#;
    let pool = r#""pool", #{ replicates: 600, max_events: 1e5"#;
    for (engine, reaction, words) in [
        (lattice, r#""A -> 2 A", c: 30 / 1.s"#, ["runs away", "`A -> 2 A`", "`max_events`"]),
        (lattice, r#""A -> 2 A", c: 0.3 / 1.s"#, ["over 5000 molecules", "runs away", "`max_molecules`"]),
        (lattice, r#""A -> 2 A", rate: "A - 3.5""#, ["the site [", "`A -> 2 A`", "negative"]),
        (pool, r#""A -> 2 A", c: 1 / 1.s"#, ["runs away", "`A -> 2 A`", "`max_events`"]),
        (pool, r#""-> A", c: 1e24 / 1.s"#, ["runs away", "`-> A`", "`max_events`"]),
        (pool, r#""A ->", rate: "2""#, ["the count of `A` is -1", "at t = ", "lacks a reactant"]),
        (
            r#""pool", #{ method: "deterministic""#,
            r#""2 A -> 3 A", c: 1 / 1.s"#,
            ["runs away", "`A`", "at t = 0.4"],
        ),
    ] {
        let script = format!(
            "let sim = simulation();\nsim.add({engine}, species: #{{ A: 5 }}, reactions: [#{{ equation: {reaction} }}] }});\nsim.run(100.s);"
        );
        sandbox.script(&script, &format!("--force --device {device}")).fails(1, &words);
    }
}

/// In minutes and millimoles, with a reversible law, a function, a growing compartment and a concentration.
fn sbml_is_read_or_refused_by_name(sandbox: Sandbox) {
    let math = |body: &str| format!(r#"<math xmlns="http://www.w3.org/1998/Math/MathML">{body}</math>"#);
    let model = format!(
        r#"<sbml level="2" version="4"><model>
        <listOfFunctionDefinitions><functionDefinition id="twice">{}</functionDefinition></listOfFunctionDefinitions>
        <listOfUnitDefinitions>
          <unitDefinition id="time"><listOfUnits><unit kind="second" multiplier="60"/></listOfUnits></unitDefinition>
          <unitDefinition id="substance"><listOfUnits><unit kind="mole" scale="-3"/></listOfUnits></unitDefinition>
        </listOfUnitDefinitions>
        <listOfCompartments><compartment id="cell" size="2"/></listOfCompartments>
        <listOfSpecies><species id="A" compartment="cell" initialConcentration="3"/><species id="B" compartment="cell" initialAmount="0"/></listOfSpecies>
        <listOfParameters><parameter id="k" value="9"/></listOfParameters>
        <listOfRules><rateRule variable="cell">{}</rateRule></listOfRules>
        <listOfReactions><reaction id="turn">
          <listOfReactants><speciesReference species="A"/></listOfReactants><listOfProducts><speciesReference species="B"/></listOfProducts>
          <kineticLaw>{}<listOfParameters><parameter id="k" value="1"/></listOfParameters></kineticLaw>
        </reaction></listOfReactions></model></sbml>"#,
        math(
            "<lambda><bvar><ci>x</ci></bvar><apply><times/><cn type=\"rational\">4<sep/>2</cn><ci>x</ci></apply></lambda>"
        ),
        math("<cn type=\"e-notation\">5<sep/>-1</cn>"),
        math(
            "<apply><times/><ci> cell </ci><ci>k</ci><apply><minus/><apply><ci>twice</ci><ci>A</ci></apply><ci>B</ci></apply></apply>"
        ),
    );
    let script = r#"let sim = simulation();
        let pool = sim.add("pool", #{ model: "m.xml", method: param("method", "deterministic") });
        sim.run(30.s);
        assert(abs(pool.A.sum() / 6.02214076e20 - 2 - 4 * exp(-1.5)) < 1e-6 && abs(pool.cell.sum() - 2.25) < 1e-9);"#;
    sandbox.write("m.xml", &model);
    sandbox.script(script, "").succeeds(&[]);
    sandbox.script(script, "--force --set method=stochastic").fails(2, &["a rate rule", "deterministic"]);
    let with = |more: &str| script.replace("model: \"m.xml\",", &format!("model: \"m.xml\", {more},"));
    sandbox
        .script(&with(r#"reactions: [#{ name: "turn", equation: "A <-> B", c: [2, 1] / 1.min }]"#), "--force")
        .succeeds(&[]);
    sandbox
        .script(&with("constants: #{ k: 1 / 1.min }"), "--force")
        .fails(2, &["`k` is in the model's own units"]);
    for (from, to, words) in [
        ("rateRule", "algebraicRule", "an algebraic rule"),
        ("id=\"turn\"", "id=\"turn\" fast=\"true\"", "the `fast` reaction `turn`"),
        ("species=\"B\"", "species=\"B\" stoichiometry=\"0.5\"", "fractional"),
        ("<minus/>", "<sin/>", "<sin>"),
        ("<ci>twice</ci>", "<csymbol definitionURL=\"http://www.sbml.org/sbml/symbols/delay\"/>", "`delay`"),
    ] {
        sandbox.write("m.xml", model.replace(from, to));
        sandbox.script(script, "--force").fails(2, &["m.xml", "line ", words, "is not supported"]);
    }
    let rule =
        format!("<assignmentRule variable=\"cel\">{}</assignmentRule></listOfRules>", math("<cn>1</cn>"));
    for (from, to, words) in [
        ("listOfReactants", "listOfReactant", "line 12: unknown element `listOfReactant`"),
        ("rateRule", "raterule", "did you mean `rateRule`"),
        ("</model>", "<listOfRules/></model>", "a second <listOfRules>"),
        ("species=\"B\"", "species=\"B\" stochiometry=\"2\"", "did you mean `stoichiometry`"),
        ("id=\"B\"", "id=\"B\" constant=\"True\"", "`constant` is \"True\""),
        ("id=\"B\"", "id=\"B\" initialConcentration=\"1\"", "has both"),
        ("id=\"k\" value=\"9\"", "id=\"cell\" value=\"9\"", "`cell` is declared twice"),
        ("</listOfRules>", &rule, "unknown variable `cel`"),
        ("</listOfRules>", &rule.replace("cel", "cell"), "`cell` has two rules"),
        ("<ci>k</ci>", "k", "`k` stands bare"),
        ("</lambda>", "</lambda><cn>1</cn>", "a second formula"),
        ("<ci>k</ci>", "<cn base=\"2\">10</cn>", "another base"),
        (
            "<ci>k</ci>",
            "<piecewise><otherwise><pi/></otherwise><piece><pi/><true/></piece></piecewise>",
            "not the last",
        ),
    ] {
        sandbox.write("m.xml", model.replace(from, to));
        sandbox.script(script, "--force").fails(2, &["m.xml", "line ", words]);
    }
    // The same model with comments, a package's additions, and a law in seconds.
    let same = model
        .replace("<ci>k</ci>", "<ci><!-- a --> k </ci><cn type=\"rational\">1 <!-- b --> <sep/>60</cn>")
        .replace("<kineticLaw>", "<kineticLaw timeUnits=\"second\">")
        .replace(
            "<model>",
            "<model xmlns:p=\"p\" p:strict=\"no\"><p:listOfLayouts/><annotation><any/></annotation>",
        );
    sandbox.write("m.xml", same);
    sandbox.script(script, "--force").succeeds(&[]);
}
