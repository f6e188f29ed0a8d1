use crate::{fails, passes};

const ATOMS: &str = r#"let atoms = table(#{
    name: ["N", "CA", "CZ", "O5*", "O5'", "OH2", "H1"],
    resname: ["ARG", "ARG", "ARG", "DC", "DC", "TIP3", "TIP3"],
    resid: [-1, -1, -1, 5, 5, 9, 9],
    x: arange(7).angstrom, y: zeros(7).nm, z: zeros(7).nm,
});"#;

#[test]
fn selections_pick_their_rows() {
    for (selection, rows) in [
        ("resname ARG and name CZ", "2"),
        ("name N or resid 5 and name O5'", "0, 4"),
        ("not protein and not (water)", "3, 4"),
        ("backbone or none", "0, 1"),
        ("all and resid -3 to -1 9", "0, 1, 2, 5, 6"),
        ("name C? *H*", "1, 2, 5, 6"),
        ("name 'O5*'", "3"),
        ("x>=2 and x < 4 and name != CZ", "3"),
        ("within 2 of index 6", "4, 5, 6"),
        ("same residue as within 1 of water", "3, 4, 5, 6"),
        ("water and same resname as name H1 CA", "5, 6"),
    ] {
        let mask = format!(r#"same(arange(7)[atoms.matching("{selection}")], [{rows}]);"#);
        passes(&[], &format!(r#"{ATOMS} {mask} same(atoms.where("{selection}").x, [{rows}].angstrom);"#));
    }
}

#[test]
fn mistakes_are_errors() {
    for (selection, words) in [
        ("resnme ARG", "did you mean `resname`?"),
        ("protien", "did you mean `protein`?"),
        ("resname ARG name CZ", "expected `and` or `or`, found `name`"),
        ("resid 3-9", "3 to 9"),
        ("(water", "expected `)`"),
        ("name and water", "expected a value"),
        ("", "found the end"),
        (&"(".repeat(5000), "nest at most"),
    ] {
        fails(&[], &format!(r#"{ATOMS} atoms.where("{selection}")"#), words);
    }
}
