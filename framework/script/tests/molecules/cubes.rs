use crate::{fails, never_panics, passes};

/// Two atoms and 1 × 2 × 2 nodes on a skewed grid.
fn cube(third_line: &str, sign: &str, rest: &str) -> String {
    format!(
        "a title\n\n{third_line}\n{sign}1 1.0 0.0 0.0\n{sign}2 0.5 2.0 0.0\n{sign}2 0.0 0.0 3.0\n\
         8 6.0 0.0 0.0 1.0\n0 0.0 2.0 0.0 0.0\n{rest}"
    )
}

#[test]
fn lengths_are_bohr_or_with_negative_counts_angstrom() {
    for (sign, unit) in [("", "bohr"), ("-", "angstrom")] {
        passes(
            &[("a.cube", cube("2 1 2 3", sign, "1.0-100 2.5D+00\n-1.00000E-99-4.00000E-100\n").as_bytes())],
            &format!(
                r#"let map = read("a.cube"); same(map.flatten(), [1e-100, 2.5, -1e-99, -4e-100]);
                near(map.positions()[0][1][1], [1.5, 4, 6].{unit}, 1e-8.angstrom);
                let atoms = read("a.cube", #{{ part: "atoms" }});
                same(atoms.element, ["O", "X"]); same(atoms.number, [8, 0]); same(atoms.charge, [6, 0].e);
                near(atoms.x, [0, 2].{unit}, 1e-8.angstrom); near(atoms.z, [1, 0].{unit}, 1e-8.angstrom);
                assert(read("a.cube", #{{ part: "orbitals" }}).len == 0);"#
            ),
        );
    }
}

#[test]
fn orbitals_and_several_values_are_a_fourth_axis() {
    let values = "1 2 3 4 5 6\n7 8 9 10 11 12\n";
    let orbitals = cube("-2 0 0 0", "", &format!("3 4\n5 9\n{values}"));
    passes(
        &[
            ("orbitals.cube", orbitals.as_bytes()),
            ("gradient.cube", cube("2 0 0 0 3", "", values).as_bytes()),
            ("one.cube", cube("-2 0 0 0 1", "", "1 7\n1 2\n3 4\n").as_bytes()),
        ],
        r#"for name in ["orbitals.cube", "gradient.cube"] {
            same(read(name).shape, [1, 2, 2, 3]);
            let second = read(name, #{ component: 1 });
            same(second.flatten(), [2, 5, 8, 11]); same(second.positions().shape, [1, 2, 2, 3]);
        }
        same(read("orbitals.cube", #{ part: "orbitals" }), [4, 5, 9]);
        same(read("one.cube").shape, [1, 2, 2]); same(read("one.cube", #{ component: 0 }).flatten(), [1, 2, 3, 4]);"#,
    );
    fails(&[("a.cube", orbitals.as_bytes())], r#"read("a.cube", #{ component: 3 })"#, "no component 3");
    never_panics("a.cube", orbitals.as_bytes(), r#"read(`${n}a.cube`, #{ part: "atoms" })"#);
}

#[test]
fn faults_are_refused_at_their_line() {
    let whole = cube("2 0 0 0", "", "1.0E+00 2.0E+00\n3.0E+00 4.0E-10\n");
    for (file, words) in [
        (cube("2 0 0 0", "", "1 2 3\n"), "a.cube:9: the grid has 4 nodes, and 3 values"),
        (cube("2 0 0 0 2", "", "1 2 3 4\n"), "4 nodes with 2 values each, and 4 values"),
        (cube("2 0 0 0", "", "1 2\n3 *****\n"), "a.cube:10: `*****` is not a number"),
        (cube("-2 0 0 0", "", "1.0 2.0 3.0 4.0\n"), "a.cube:9: expected a count of orbitals"),
        (cube("-2 0 0 0 2", "", "1 5\n1 2 3 4\n"), "1 orbitals are listed, and line 3 has 2"),
        (cube("2 0 0 0 9223372036854775807", "", ""), "impossible"),
        (cube("99 0 0 0", "", "1 2 3 4\n"), "the header is cut short"),
        (whole[..whole.len() - 2].to_owned(), "a.cube:10: the last value is cut short"),
        (whole.replace("2 0.5", "-2 0.5"), "differ in sign"),
        (whole.replace("8 6.0", "800 6.0"), "a.cube:7: expected an atom"),
    ] {
        fails(&[("a.cube", file.as_bytes())], r#"read("a.cube", #{ part: "atoms" })"#, words);
    }
}

const MAP: &str = r#"let map = (arange(14) - 1).reshape([1, 2, 7]).on_grid([1, -2, 3].bohr, 0.5.bohr);
    let atoms = table(#{ element: ["O", "CL"], x: [1, 2].bohr, y: [0, 0].nm, z: [0, -3].bohr });"#;

#[test]
fn atoms_and_values_are_laid_out_as_gaussian_does() {
    let folder = passes(
        &[],
        &format!(
            r#"{MAP} write("a.cube", map, #{{ atoms: atoms }});
            let numbered = atoms.select(["x", "y", "z"]).with_column("number", [8, 17]).with_column("charge", [6, 7].e);
            write("b.cube", map, #{{ atoms: numbered }});
            let back = read(output("b.cube"), #{{ part: "atoms" }});
            same(back.element, ["O", "Cl"]); same(back.charge, [6, 7].e);"#
        ),
    );
    let text = std::fs::read_to_string(folder.path().join("out/a.cube")).unwrap();
    assert_eq!(
        text.lines().skip(2).collect::<Vec<_>>(),
        [
            "    2    1.0000000000   -2.0000000000    3.0000000000",
            "    1    0.5000000000    0.0000000000    0.0000000000",
            "    2    0.0000000000    0.5000000000    0.0000000000",
            "    7    0.0000000000    0.0000000000    0.5000000000",
            "    8    8.0000000000    1.0000000000    0.0000000000    0.0000000000",
            "   17   17.0000000000    2.0000000000    0.0000000000   -3.0000000000",
            " -1.00000E+00  0.00000E+00  1.00000E+00  2.00000E+00  3.00000E+00  4.00000E+00",
            "  5.00000E+00",
            "  6.00000E+00  7.00000E+00  8.00000E+00  9.00000E+00  1.00000E+01  1.10000E+01",
            "  1.20000E+01",
        ]
    );
    let unknown = r#"write("a.cube", map, #{ atoms: atoms.with_column("element", ["O", "Qq"]) })"#;
    fails(&[], &format!("{MAP} {unknown}"), "`atoms`: row 1: `Qq` is not an element");
}

#[test]
fn values_are_written_in_atomic_units() {
    // A bohr is 0.529177 Å, and a hartree 27.2114 eV.
    for (unit, atomic, factor) in [
        ("1/A^3", "1/bohr^3", 0.148185),
        ("e/A^3", "e/bohr^3", 0.148185),
        ("1/A^(3/2)", "1/bohr^(3/2)", 0.384948),
        ("1/A^5", "1/bohr^5", 0.0414961),
        ("V", "Ha/e", 0.0367493),
        ("V/A", "Ha/e/bohr", 0.0194469),
        ("eV/A^3", "Ha/bohr^3", 0.00544569),
        ("K", "K", 1.0),
    ] {
        passes(
            &[],
            &format!(
                r#"{MAP} write("a.cube", map.with_unit("{unit}"));
                let back = read(output("a.cube")); assert(`${{back.unit}}` == "{atomic}", `${{back.unit}}`);
                near(back.value("{atomic}")[0][0][2] / {factor:?}, 1, 1e-5);"#
            ),
        );
    }
}
