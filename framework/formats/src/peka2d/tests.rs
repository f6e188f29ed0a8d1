use super::*;

const DAT: &str =
    "202407\n1\n0 0 0 0 0 0 0 0 0 0 0\n1\n0 0 0 0 0\n100 0.9 0.25 0.5 2\n2 0\n0\n2.0\n1\n0\n0.001\n7\n1\n0\n";
const FED: &str = "2 4 3 0\n1 0 0 0 0 0 0 0\n2 1 0 0 0 0 0 0\n3 1 1 0 0 0 1 in.qvt\n4 0 1 0 0 0 0 0\n\
                   1 1 2 3 0.02 0.5 1.5 0 0\n2 1 3 4 0.03 0.25 1 0 0\n";
const OBCP: &str = "202407\n8\na 1 IN.QVT 2 1 2\nb 2 in.qvt 1 2\nc 3 both 1 3\nd 11 table 1 4\ne 12 in.qvt 1 1\n\
                    f 13 none 1 1\ng 14 one 1 1\nh 15 one 1 1\nstale 11\n";
const FILES: [(&str, &str); 8] = [
    ("case.DAT", DAT),
    ("Case.fed", FED),
    ("case.OBCP", OBCP),
    ("case.SOLUTES", "202407\n2\n1\n1 2\n3 4\n5.93 0.23\nsalt\nNO3-N\n0 0 0 0\n8 9\n"),
    ("in.qvt", "2\r\n0 10 1 2\r\n0.5 20 3 4\r\n"),
    ("both", "1\n1 30 6 0 0\n"),
    ("table", "2\n1 0\n2 50\n"),
    ("one", "0.5\n"),
];

/// The case, with some files added or replaced.
fn case(changes: &[(&str, &str)]) -> Result<Datum> {
    let folder = tempfile::tempdir().unwrap();
    FILES
        .iter()
        .chain(changes)
        .for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    read(&Input::open(&folder.path().join("case.DAT"))?, &Input::open)
}

fn check(case: &Datum, expected: &[(&str, &str)]) {
    for (path, right) in expected {
        let found = path.split('.').try_fold(case.clone(), |datum, key| match datum {
            Datum::Map(entries) => entries.into_iter().find(|(own, _)| own == key).map(|(_, item)| item),
            Datum::List(items) => items.get(key.parse::<usize>().ok()?).cloned(),
            Datum::Table(table) => table.column(key).ok().cloned().map(Datum::Array),
            _ => None,
        });
        assert_eq!(found.map_or("absent".into(), |found| found.to_string()), *right, "{path}");
    }
}

#[test]
fn a_case_becomes_parameters() {
    let expected = [
        ("end", "7200 s"),
        ("every", "900 s"),
        ("frames_every", "1800 s"),
        ("parameters.terrain.cells", "[0, 1, 2, 0, 2, 3] (2 × 3 values)"),
        ("parameters.bed", "[0.5, 0.25] m"),
        ("parameters.level", "[1.5, 1] m"),
        ("parameters.manning", "[0.04, 0.06]"),
        ("parameters.solutes.salt", "#{initial: 8, dispersion: [3 m^2/s, 4 m^2/s]}"),
        ("parameters.solutes.NO3_N", "#{initial: 9, turbulence: [5.93, 0.23]}"),
        ("parameters.boundaries.0.nodes", "[0, 1]"),
        ("parameters.boundaries.0.discharge.time", "[0, 1800] s"),
        ("parameters.boundaries.0.discharge.value", "[10, 20] m^3/s"),
        ("parameters.boundaries.0.concentrations.NO3_N.value", "[2, 4]"),
        ("parameters.boundaries.1.level.value", "[10, 20] m"),
        ("parameters.boundaries.2.level.value", "[6] m"),
        ("parameters.boundaries.3.rating.discharge", "[0, 50] m^3/s"),
        ("parameters.boundaries.4.concentrations", "absent"),
        ("parameters.boundaries.5.kind", "free"),
        ("parameters.boundaries.6.froude", "0.5"),
        ("parameters.boundaries.7.slope", "0.5"),
        ("parameters.boundaries.8", "absent"),
    ];
    check(&case(&[]).unwrap(), &expected);

    let (level, table) = (DAT.replace("\n2 0\n", "\n0 0\n"), OBCP.replace("15 one", "15 table"));
    let changes = [("case.DAT", &*level), ("case.OBCP", &table), ("case.solinitial", "1 2\n3 4\n")];
    let expected = [
        ("parameters.level", "7 m"),
        ("parameters.solutes.salt.initial", "[1, 3]"),
        ("parameters.boundaries.7.kind", "rating"),
    ];
    check(&case(&changes).unwrap(), &expected);

    let dry = DAT.replace("\n2 0\n", "\n1 0\n").replace("7\n1\n0\n", "7\n0\n0\n");
    let expected =
        [("parameters.level", "absent"), ("parameters.boundaries.0.discharge.value", "[10, 20] m^3/s")];
    check(&case(&[("case.DAT", &dry)]).unwrap(), &expected);
}

#[test]
fn faults_name_their_line() {
    for (name, text, message) in [
        ("case.DAT", DAT.replacen("0 0 0 0", "0 0 0 1", 1), "case.DAT:3: switch 4 turns on weirs"),
        ("case.DAT", DAT.replace("\n2 0\n", "\n2 1\n"), "case.DAT:7: Consort cannot read a hot start"),
        ("case.DAT", DAT[..50].into(), "case.DAT:6: the file ends"),
        ("Case.fed", FED.replace("2 1 3 4", "2 1 3 5"), "Case.fed:7: there is no node 5"),
        ("Case.fed", FED.replace(" in.qvt", ""), "Case.fed:5: expected node 4"),
        ("Case.fed", FED.replace("2 4 3", "1 4 3"), "Case.fed:7: expected the end of the file"),
        ("Case.fed", FED.replace("2 4 3", "99999999999 4 3"), "Case.fed:7: the file ends"),
        ("case.OBCP", OBCP.replace("both", "lost"), "case.OBCP:5: the case has no lost"),
        ("in.qvt", "2\n1 10 1 2\n0.5 20 3 4\n".into(), "in.qvt:3: the time goes back from 1 to 0.5"),
        ("in.qvt", "2\n0 10 1\n0.5 20 3\n".into(), "in.qvt:2: the row has no NO3_N"),
        ("case.SOLINITIAL", "1 2\n3\n".into(), "case.SOLINITIAL:2: the file ends"),
    ] {
        let found = case(&[(name, &text)]).unwrap_err().message;
        assert!(found.contains(message), "{found}");
    }
}
