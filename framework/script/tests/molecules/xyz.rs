use crate::{fails, never_panics, passes};

const EXTENDED: &str = "\
2
note=\"not this \\\" Lattice=1\" it's LATTICE = \"4 0 0 1 5 0 0.5 0.25 6\" \
Properties=species:S:1:pos:R:3:forces:R:3:site:I:1:free:L:1:label:S:1:pair:R:2 pbc=\"T T T\"
O 1 2 3 0.1 0.2 0.3 7 T water 1 2
Cl -4.5 5D0 6e-1 0.4 0.5 0.6 -8 F ion 3 4
";

#[test]
fn properties_become_columns_and_the_lattice_rows() {
    passes(
        &[("a.extxyz", EXTENDED.as_bytes())],
        r#"let atoms = read("a.extxyz");
        same(atoms.element, ["O", "Cl"]); same(stack([atoms.x, atoms.y, atoms.z]), [[1, 2, 3], [-4.5, 5, 0.6]].angstrom);
        same(atoms.forces_y, [0.2, 0.5]); same(atoms.site, [7, -8]); same(atoms.free, [true, false]);
        same(atoms.label, ["water", "ion"]); same(atoms.pair_1, [2, 4]);
        same(read("a.extxyz", #{ part: "cell" }), [[4, 0, 0], [1, 5, 0], [0.5, 0.25, 6]].angstrom);"#,
    );
    never_panics("a.xyz", EXTENDED.as_bytes(), r#"read(`${n}a.xyz`, #{ part: "cell" })"#);
}

#[test]
fn other_spellings_are_read() {
    for (file, cell) in [
        ("2\n\nO 0 0 0\nH 0 0 1", "()"),
        ("\n 2 \r\nwater's \"half\r\n8\t0\t0\t0 -0.8\r\n\r\n1\t0\t0\t1 0.4\r\n", "()"),
        ("2\ni = 0, E = -17\nO 0 0 0\nH 0 0 1\n1\ni = 1\nHe 9 9 9\n", "()"),
        ("2\nLattice=\"0 0 0 0 0 0 0 0 0\"\nO 0 0 0\nH 0 0 1\n1341.3 1341.4 1450 3000\n", "()"),
        (
            "2\nLattice=[[2, 0, 0], [0, 3, 0], [0, 0, 4]] Properties=pos:R:3:Z:I:1\n0 0 0 8\n0 0 1 1\n",
            "[2, 3, 4]",
        ),
        ("2\nlattice={2 3 4} properties=\"species:S:1:pos:R:3\"\n\"O\" 0 0 0\n\"H\" 0 0 1\n", "[2, 3, 4]"),
    ] {
        passes(
            &[("a.xyz", file.as_bytes())],
            &format!(
                r#"let atoms = read("a.xyz"); same(atoms.element, ["O", "H"]); same(atoms.z, [0, 1].angstrom);
                let cell = read("a.xyz", #{{ part: "cell" }}); let right = {cell};
                if type_of(right) == "()" {{ assert(type_of(cell) == "()") }} else {{ same(cell, cell_vectors(right)) }}"#
            ),
        );
    }
}

#[test]
fn faults_are_refused_at_their_line() {
    for (file, words) in [
        ("", "a.xyz: the file is empty"),
        ("O 0 0 0\n", "a.xyz:1: expected a count of atoms"),
        ("2\nO 0 0 0\nH 0 0 1\n", "a.xyz:1: 2 atoms are announced, and 1 lines"),
        ("1\n\nO 0 0 0\nH 0 0 1\n", "a.xyz:4: 1 atoms are announced, and here is another"),
        ("1\n\nO 0 0\n", "a.xyz:3: expected 4 values, found 3"),
        ("1\n\nO 0 1,5 0\n", "a.xyz:3: `1,5` is not a number (the column `y`)"),
        ("1\n\nO 0 nan 0\n", "a.xyz:3: `nan` is not a number"),
        ("1\n\n0.5 0 0 0\n", "a.xyz:3: `0.5` is not an element"),
        ("1\nProperties=species:S:1:pos:R:3\nO 0 0 0 1\n", "a.xyz:3: expected 4 values, found 5"),
        ("1\nProperties=species:S:1:pos:R\nO 0 0 0\n", "a.xyz:2: `species:S:1:pos:R` is not a list"),
        ("1\nProperties=species:S:1:v:R:3\nO 0 0 0\n", "lack `pos:R:3`"),
        ("1\nProperties=species:S:1:pos:R:3:x:R:1\nO 0 0 0 1\n", "two properties give the column `x`"),
        ("1\nProperties=species:S:1:pos:R:3:v:R:99999999999\nO 0 0 0\n", "impossible count"),
        ("1\nLattice=\"1 0 0 1\"\nO 0 0 0\n", "a.xyz:2: the lattice `1 0 0 1` is not nine numbers"),
        ("1\nLattice=\"1 0 0 0 1 0 1 1 0\"\nO 0 0 0\n", "has no volume"),
    ] {
        fails(&[("a.xyz", file.as_bytes())], r#"read("a.xyz"); read("a.xyz", #{ part: "cell" })"#, words);
    }
}

const ATOMS: &str = r#"let atoms = table().with_column("element", ["O", "H"])
    .with_column("x", [0, 0.5].nm).with_column("y", [1, 2].angstrom).with_column("z", [0, -0.1].angstrom);"#;

#[test]
fn a_table_is_written_with_its_cell_and_properties() {
    let folder = passes(
        &[],
        &format!(
            r#"{ATOMS} write("plain.xyz", atoms, #{{ cell: () }});
            let more = atoms.with_column("v", [[1, 2, 3], [4, 5, 6]].nm).with_column("n", [1, 2])
                .with_column("chain", ["A", ""]).with_column("energy", [1, 0.5].Ha);
            write("a.xyz", more, #{{ cell: [[4, 0, 0], [1, 5, 0], [0, 0, 6]].angstrom }});
            let back = read(output("a.xyz"));
            same(back.v_y, [20, 50].angstrom); near(back.energy, [27.211386, 13.605693].eV, 1e-6.eV);"#
        ),
    );
    let file = |name: &str| std::fs::read_to_string(folder.path().join("out").join(name)).unwrap();
    assert_eq!(
        file("plain.xyz"),
        "2\nProperties=species:S:1:pos:R:3 pbc=\"F F F\"\nO 0.0 1.0 0.0\nH 5.0 2.0 -0.1\n"
    );
    assert!(file("a.xyz").starts_with(
        "2\nLattice=\"4.0 0.0 0.0 1.0 5.0 0.0 0.0 0.0 6.0\" Properties=species:S:1:pos:R:3:v:R:3:n:I:1:energy:R:1 \
         consort_units=\"v:A energy:eV\" pbc=\"T T T\"\nO 0.0 1.0 0.0 10.0 20.0 30.0 1 27.21138"
    ));
}

#[test]
fn what_cannot_be_written_is_refused() {
    for (call, words) in [
        (r#"write("a.xyz", atoms.select(["x", "y", "z"]))"#, "no column `element` or `number`"),
        (r#"write("a.xyz", atoms.with_column("element", ["O", ""]))"#, "row 1: `` is not an element"),
        (r#"write("a.xyz", atoms.with_column("a b", [1, 2]))"#, "a property called `a b`"),
        (r#"write("a.xyz", atoms, #{ cell: [1, 0, 1] })"#, "`cell`: the cell"),
        (r#"write("a.xyz", atoms, #{ atoms: atoms })"#, "unknown option `atoms`"),
        (r#"write("a.csv", atoms, #{ cell: [1, 1, 1] })"#, "unknown option `cell`"),
    ] {
        fails(&[], &format!("{ATOMS} {call}"), words);
    }
}
