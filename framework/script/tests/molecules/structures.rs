use crate::{fails, never_panics, passes};

const PDB: &str = "\
CRYST1   10.000   20.000   30.000  90.00  90.00  60.00 P 1           1
MODEL        1
ATOM      1  N   ALA A  36A    -45.751-100.4061003.293  0.50 12.00      PROA N
ATOM      2  CA BALA A  36A      1.000   2.000   3.000 -0.25  7.00      PROA C
ATOM      3  CA CALA A  36A      9.000   9.000   9.000  0.40  7.00      PROA C
HETATMA0000  OH2 TIP3WA001       4.000   5.000   6.000
ENDMDL
MODEL        2
ATOM      1  N   ALA A  36A      0.000   0.000   0.000  0.50 12.00      PROA N
";

const CIF: &str = "\
data_a
_struct.title
;A title with
_atom_site.id in it
;
_cell.length_a 10.0(2)
_cell.length_b 20
_cell.length_c 30
loop_
_atom_site.Cartn_z _atom_site.Cartn_y _atom_site.Cartn_x
_atom_site.label_atom_id _atom_site.label_alt_id _atom_site.label_seq_id _atom_site.auth_seq_id
_atom_site.pdbx_PDB_model_num
3 2 1 \"O5'\" A . 7 1 # a comment
9 9 9 \"O5'\" B . 7 1
6 5 4
'C5'' . 8 ? 1
0 0 0 P . 9 9 2
";

const PSF: &str = "\
PSF EXT

       1 !NTITLE
 REMARKS two molecules

       4 !NATOM
       1 W  1  TIP3 H1  HT  0.417 1.008 0
       2 W  1  TIP3 H2  HT  0.417 1.008 0
       3 W  1  TIP3 OH2 75 -0.834 15.9994 0 0.0 -0.3E-02
       4    2A SOD  SOD 7   1.000 22.99 0

       2 !NBOND: bonds
       1 3 3 2

       0 !NTHETA: angles
";

const PRMTOP: &str = "\
%VERSION
%FLAG POINTERS
%FORMAT(10I8)
       3
%FLAG ATOM_NAME
%FORMAT(20a4)
HD11CD1 Na+
%FLAG CHARGE
%COMMENT in Amber's units
%FORMAT(5E16.8)
  9.11115000E+00 -9.11115000E+00  1.82223000E+01
%FLAG MASS
%FORMAT(5E16.8)
  1.00800000E+00  1.20100000E+01  2.29900000E+01
%FLAG ATOMIC_NUMBER
%FORMAT(10I8)
       1       6      11
%FLAG AMBER_ATOM_TYPE
%FORMAT(20a4)
HC  CT  Na+
%FLAG RESIDUE_LABEL
%FORMAT(20a4)
LEU Na+
%FLAG RESIDUE_POINTER
%FORMAT(10I8)
       1       3
%FLAG BONDS_INC_HYDROGEN
%FORMAT(10I8)
       3       0       1
%FLAG BONDS_WITHOUT_HYDROGEN
%FORMAT(10I8)

";

#[test]
fn pdb_gives_the_first_model_and_location() {
    passes(
        &[("a.pdb", PDB.as_bytes())],
        r#"let a = read("a.pdb");
        same(a.serial, [1, 2, 100000]); same(a.resid, [36, 36, 10001]); same(a.insertion, ["A", "A", ""]);
        same(a.resname, ["ALA", "ALA", "TIP3"]); same(a.element, ["N", "C", ""]);
        same(a.z, [1003.293, 3, 6].angstrom);
        assert(!("charge" in a));
        near(read("a.pdb", #{ part: "cell" }).value("A"), [[10, 0, 0], [10, sqrt(300), 0], [0, 0, 30]], 1e-12);
        same(a[0..2].with_charges("occupancy").charge, [0.5, -0.25].e);"#,
    );
}

#[test]
fn mmcif_columns_are_found_by_name() {
    passes(
        &[("a.cif", CIF.as_bytes())],
        r#"let a = read("a.cif");
        same(a.name, ["O5'", "C5'"]); same(a.resid, [7, 8]); same(a.x, [1, 4].angstrom);
        same(read("a.cif", #{ part: "cell" }).value("A"), [[10, 0, 0], [0, 20, 0], [0, 0, 30]]);"#,
    );
}

#[test]
fn topologies_give_charges_and_molecules() {
    passes(
        &[("a.psf", PSF.as_bytes()), ("a.parm7", PRMTOP.as_bytes())],
        r#"let a = read("a.psf");
        same(a.charge, [0.417, 0.417, -0.834, 1].e); same(a.segment, ["W", "W", "W", ""]);
        same(a.type, ["HT", "HT", "75", "7"]); same(a.molecule, [0, 0, 0, 1]); same(a.bonded_to, [-1, 2, 0, -1]);
        assert(read("a.psf", #{ part: "cell" }) == ());
        let b = read("a.parm7");
        near(b.charge, [0.5, -0.5, 1].e, 1e-12.e); same(b.name, ["HD11", "CD1", "Na+"]);
        same(b.resid, [1, 1, 2]); same(b.element, ["H", "C", "Na"]); same(b.bonded_to, [-1, 0, -1]);"#,
    );
}

#[test]
fn damage_is_named_with_its_line() {
    for (name, text, words) in [
        ("a.pdb", PDB.replace("2.000", "2.0x0"), "a.pdb:4: `2.0x0` is not a number"),
        ("a.pdb", PDB.replace("   6.000", "   6.0"), "a.pdb:6: the line ends"),
        ("a.cif", CIF.replace("9 9 2", "9"), "a.cif:17: the values"),
        ("a.psf", PSF.replace("4 !NATOM", "4000000000000 !NATOM"), "a.psf:6: 4000000000000 atoms"),
        ("a.psf", PSF.replace("HT  0.417", "HT"), "a.psf:7: a value is missing"),
        ("a.psf", PSF.replace("3 3 2", "3 3 5"), "a.psf:13: a bond names the atom `5`"),
        ("a.prmtop", PRMTOP.replace("  1.82223000E+01", ""), "a.prmtop:8: CHARGE has 2 values"),
    ] {
        fails(&[(name, text.as_bytes())], &format!("read(\"{name}\")"), words);
    }
    for (name, text) in [("a.pdb", PDB), ("a.cif", CIF), ("a.psf", PSF), ("a.prmtop", PRMTOP)] {
        never_panics(name, text.as_bytes(), "");
    }
}

#[test]
fn charges_come_in_order_or_by_name() {
    let files = [("a.psf", PSF.as_bytes()), ("a.pdb", PDB.as_bytes())];
    let start = r#"let psf = read("a.psf"); let bare = psf.select(["resname", "name"]);
        let library = psf.select(["resname", "name", "charge"]).sorted("charge");"#;
    let script = "same(bare.with_charges(psf).charge, psf.charge); same(bare.with_charges(library).charge, psf.charge);";
    passes(&files, &format!("{start} {script}"));
    for (script, words) in [
        ("bare.with_charges(psf[0..3])", "has 4 atoms, and the source of charges has 3"),
        ("bare.with_charges(psf[[1, 0, 2, 3]])", "row 0 is H1 and H2"),
        ("bare.with_charges(library[1..3])", "2 of the atoms: TIP3 OH2, SOD SOD"),
        (r#"read("a.pdb").with_charges("bfactor")"#, "1 of the atoms: TIP3 OH2"),
    ] {
        fails(&files, &format!("{start} {script}"), words);
    }
}

#[test]
fn written_structures_keep_their_values() {
    let folder = passes(
        &[("a.pdb", PDB.as_bytes())],
        r#"let a = read("a.pdb").with_column("charge", [0.1234567, -1, 0].e);
        write("b.pdb", a); write("b.pqr", a);
        for name in ["b.pdb", "b.pqr"] {
            let b = read(output(name));
            for column in ["serial", "name", "resname", "chain", "resid", "insertion", "x", "y", "z"] {
                same(a[column], b[column]);
            }
        }
        same(read(output("b.pqr")).charge, a.charge);
        write("c.pqr", #{ x: [1].nm, y: [0].nm, z: [0].nm, charge: [1].e });
        same(read(output("c.pqr")).x, [10].angstrom);"#,
    );
    let written = std::fs::read_to_string(folder.path().join("out/b.pdb")).unwrap();
    assert_eq!(written.lines().next(), PDB.lines().nth(2));
    fails(&[], r#"write("a.pdb", #{ x: [1].m, y: [0].m, z: [0].m })"#, "does not fit");
    fails(&[], r#"write("a.pqr", #{ x: [1].nm, y: [0].nm, z: [0].nm })"#, "needs a `charge`");
}
