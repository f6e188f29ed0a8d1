//! PQR: atoms with positions, charges and radii. Writers disagree about everything but their order.

use std::collections::HashSet;

use consort_sdk::Result;
use consort_sdk::units::Unit;
use rayon::prelude::*;

use crate::file::Input;
use crate::text::{excerpt, pieces};
use crate::{Array, Data, Label, Table, number};

struct Atom<'a> {
    serial: i64,
    resid: i64,
    /// Name, residue name, chain and insertion code.
    labels: [&'a str; 4],
    /// x, y, z, charge and radius.
    numbers: [f64; 5],
}

pub fn read(input: &Input) -> Result<Table> {
    let text = input.text()?;
    let model = first_model(input, &text);
    let parsed: Vec<Result<Vec<Atom>>> = pieces(model)
        .into_par_iter()
        .map(|(first, piece)| {
            let mut tokens = Vec::new();
            let atoms = piece.lines().zip(first..).filter_map(|(line, number)| {
                record(line, &mut tokens).transpose().map(|atom| {
                    atom.map_err(|cause| {
                        input.error_at(number, format!("{cause}: `{}`", excerpt(line))).help(
                            "an atom's line is: ATOM serial name residue [chain] number x y z charge radius",
                        )
                    })
                })
            });
            atoms.collect()
        })
        .collect();
    let parsed = parsed.into_iter().collect::<Result<Vec<_>>>()?;
    if parsed.iter().all(Vec::is_empty) {
        return Err(input.error("no line starts with ATOM or HETATM").help("check that this is a PQR file"));
    }

    let atoms = || parsed.iter().flatten();
    if atoms().all(|atom| (0.0..=1.0).contains(&atom.numbers[3])) && atoms().any(|atom| atom.numbers[4] > 5.0)
    {
        tracing::warn!(
            "{}: these charges and radii look like a PDB file's occupancies and B-factors; PDB2PQR assigns real ones",
            input.path.display()
        );
    }
    let labels = |k: usize| Array::column(Data::Text(shared_labels(atoms().map(|atom| atom.labels[k]))));
    let (length, charge) = (Unit::parse("Å")?, Unit::parse("e")?);
    let numbers = |k: usize, unit: &Unit| {
        Array::column(Data::F64(atoms().map(|atom| atom.numbers[k]).collect())).with_unit(unit.clone())
    };
    Table::new([
        ("serial", Array::column(Data::Integer(atoms().map(|atom| atom.serial).collect()))),
        ("name", labels(0)),
        ("resname", labels(1)),
        ("chain", labels(2)),
        ("resid", Array::column(Data::Integer(atoms().map(|atom| atom.resid).collect()))),
        ("insertion", labels(3)),
        ("x", numbers(0, &length)),
        ("y", numbers(1, &length)),
        ("z", numbers(2, &length)),
        ("charge", numbers(3, &charge)),
        ("radius", numbers(4, &length)),
    ])
}

/// Labels that share their memory: a structure has millions of atoms and dozens of names.
pub(crate) fn shared_labels<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<Label> {
    let (mut known, mut last) = (HashSet::<Label>::new(), Label::default());
    let label = |text: &str| {
        if *last != *text {
            last = known.get(text).cloned().unwrap_or_else(|| text.into());
            known.insert(last.clone());
        }
        last.clone()
    };
    texts.map(label).collect()
}

/// Models are alternatives, so adding them up would count every charge several times.
fn first_model<'a>(input: &Input, text: &'a str) -> &'a str {
    let Some(end) = text.find("\nENDMDL") else { return text };
    if text[end..].lines().any(|line| after_record_name(line).is_some()) {
        tracing::warn!("{} has several models: only the first is used", input.path.display());
    }
    &text[..end]
}

fn after_record_name(line: &str) -> Option<&str> {
    // A byte-order mark lands mid-file when files are joined.
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let rest = ["ATOM", "HETATM"].iter().find_map(|name| {
        line.split_at_checked(name.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(name))
            .map(|(_, rest)| rest)
    })?;
    // "Atomic charges from…" is a title, but HETATMA0000 has a hybrid-36 serial.
    let word = !line.starts_with("HETATM") && rest.starts_with(char::is_alphabetic);
    (!word).then_some(rest)
}

fn record<'a>(line: &'a str, tokens: &mut Vec<&'a str>) -> Result<Option<Atom<'a>>, String> {
    tokens.clear();
    let Some(rest) = after_record_name(line) else {
        tokens.extend(line.split_whitespace());
        let known =
            ["REMARK", "ANISOU", "CRYST", "SIG", "#"].iter().any(|name| line.trim_start().starts_with(name));
        let like_an_atom = !known
            && tokens.len() > 9
            && (tokens[0].contains("ATOM")
                || tokens[0].contains("HETATM")
                || from_tokens(&tokens[1..]).is_ok());
        return if like_an_atom {
            Err("this looks like an atom, but is no ATOM or HETATM record".into())
        } else {
            Ok(None)
        };
    };
    tokens.extend(rest.split_whitespace());
    let element = tokens.pop_if(|last| is_element(last));
    let atom = from_tokens(tokens).or_else(|cause| {
        // Wide numbers run together. Either the PDB columns hold, or minus signs part them.
        from_columns(line, rest, element).or_else(|| from_tokens(&split_at_signs(tokens)).ok()).ok_or(cause)
    })?;
    // With a numeric chain and a value missing, the residue's number would pass for x.
    let in_columns = [34, 42, 50].iter().all(|&point| line.as_bytes().get(point) == Some(&b'.'));
    if in_columns
        && line.get(30..38).and_then(|x| number::parse(x.trim())) == Some(atom.numbers[1])
        && atom.numbers[0] != atom.numbers[1]
        && line.len() < 66
    {
        return Err("a value is missing".into());
    }
    if atom.numbers[4] < 0.0 { Err("the radius is negative".into()) } else { Ok(Some(atom)) }
}

/// `C`, `ZN` or `O1-`.
fn is_element(token: &str) -> bool {
    let symbol = token
        .strip_suffix(['+', '-'])
        .map_or(token, |rest| rest.trim_end_matches(|c: char| c.is_ascii_digit()));
    (1..=2).contains(&symbol.len()) && symbol.bytes().all(|byte| byte.is_ascii_alphabetic())
}

fn from_tokens<'a>(tokens: &[&'a str]) -> Result<Atom<'a>, String> {
    const MEANINGS: [&str; 5] = ["x", "y", "z", "the charge", "the radius"];
    let too_few = || "a value is missing".to_owned();
    let (names, last) = tokens.split_last_chunk::<5>().ok_or_else(too_few)?;
    let (serial, resid, labels) =
        identity(names).ok_or("a value is missing or extra, or the residue has no number")?;
    let mut numbers = [0.0; 5];
    for (k, token) in last.iter().enumerate() {
        numbers[k] = number::parse(token)
            .ok_or_else(|| format!("`{token}` is not a number (read as {})", MEANINGS[k]))?;
    }
    Ok(Atom { serial, resid, labels, numbers })
}

fn from_columns<'a>(line: &'a str, rest: &'a str, element: Option<&str>) -> Option<Atom<'a>> {
    let mut tokens: Vec<_> = line.get(line.len() - rest.len()..30)?.split_whitespace().collect();
    for start in [30, 38, 46] {
        // Three decimals in their place show that the columns really hold.
        tokens.push(line.get(start..start + 8).filter(|field| field.as_bytes()[4] == b'.')?.trim());
    }
    let mut after: Vec<_> = line.get(54..)?.split_whitespace().collect();
    after.pop_if(|last| Some(*last) == element);
    let after = split_at_signs(&after);
    (after.len() == 2).then(|| from_tokens(&[tokens, after].concat()).ok())?
}

fn split_at_signs<'a>(tokens: &[&'a str]) -> Vec<&'a str> {
    let mut parts = Vec::new();
    for &token in tokens {
        let mut start = 0;
        for (at, pair) in token.as_bytes().windows(2).enumerate() {
            if pair[0].is_ascii_digit() && pair[1] == b'-' {
                parts.push(&token[start..=at]);
                start = at + 1;
            }
        }
        parts.push(&token[start..]);
    }
    parts
}

/// Serial, residue number and labels, from the tokens before the coordinates.
fn identity<'a>(tokens: &[&'a str]) -> Option<(i64, i64, [&'a str; 4])> {
    let (serial, name, resname, chain, residue) = match *tokens {
        [serial, name, resname, chain, residue] => (serial, name, resname, chain, residue),
        // A long residue name can touch the atom's name, or the chain.
        [serial, names, chain, residue] if names.len() > 5 && chain.len() == 1 => {
            let (name, resname) = names.split_at_checked(names.len() - 4)?;
            (serial, name, resname, chain, residue)
        }
        [serial, name, both, residue] if both.len() == 5 => {
            (serial, name, both.get(..4)?, both.get(4..)?, residue)
        }
        [serial, name, resname, residue] => (serial, name, resname, "", residue),
        [serial, names, residue] if names.len() > 4 => {
            let (name, resname) = names.split_at_checked(names.len() - 4)?;
            (serial, name, resname, "", residue)
        }
        _ => return None,
    };
    // `A1003` has a chain, and `36A` an insertion code.
    let start = usize::from(residue.starts_with(|c: char| c.is_ascii_alphabetic()));
    let end = residue.len() - usize::from(residue.ends_with(|c: char| c.is_ascii_alphabetic()));
    let resid = residue.get(start..end)?.parse().ok()?;
    let chain = if chain.is_empty() { &residue[..start] } else { chain };
    // Past 99,999 atoms, writers put stars or letters for the serial.
    Some((serial.parse().unwrap_or(0), resid, [name, resname, chain, &residue[end..]]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(text: &str) -> Result<Table> {
        read(&Input::from_bytes("a.pqr", text))
    }

    #[test]
    fn every_dialect_gives_its_values() {
        let cases = [
            (
                "ATOM      5  N   THR     1      46.148  16.581   2.104 -0.2020 1.8240",
                "5 N THR  1  46.148 16.581 2.104 -0.202 1.824",
            ),
            ("ATOM 7 O5* DC B 36A 1e0 -2.5E+1 3 0 0 O", "7 O5* DC B 36 A 1 -25 3 0 0"),
            ("atom\t1\tNA\tION\t-2\t0\t0\t0\t1\t1.5\tNA1+", "1 NA ION  -2  0 0 0 1 1.5"),
            (
                "HETATM10661  O   HOH A1003     -45.751-100.406   3.000 -0.8340 1.7683",
                "10661 O HOH A 1003  -45.751 -100.406 3 -0.834 1.7683",
            ),
            (
                "ATOM      2  OH2 TIP3W   9      12.3611003.293   3.000 -0.8340 1.7683",
                "2 OH2 TIP3 W 9  12.361 1003.293 3 -0.834 1.7683",
            ),
            (
                "ATOM 3 HD11NILE 4 -45.75123-100.40612 3.0-0.5 1.0",
                "3 HD11 NILE  4  -45.75123 -100.40612 3 -0.5 1",
            ),
        ];
        for (line, right) in cases {
            let atoms =
                table(&format!("REMARK an atom\nCRYST1 1 1 1 90 90 90 P 1 1\n{line}\nTER\nEND")).unwrap();
            let cells =
                atoms.columns().iter().map(|(_, column)| column.clone().with_unit(Unit::default()).value(0));
            assert_eq!(cells.map(|cell| cell.to_string()).collect::<Vec<_>>().join(" "), right);
        }
    }

    #[test]
    fn a_damaged_atom_is_never_skipped_or_shifted() {
        for line in [
            "ATOM      5  N   THR     1      46.148  16.581   2.104 -0.2020",
            "ATOM      5  N   THR A   1      46.148  16.581   2.104 -0.2020",
            "ATOM      5  O   H2O     1      46.148  16.581   2.104  0.2020",
            "ATOM      5  N   THR     1      46.148  16.581   2.104 -0.2020 1.8240 7.0",
            "ATOM      5  N   THR     1      46.148  16.5x1   2.104 -0.2020 1.8240",
            "ATOM      5  N   THR     1      46.148     nan   2.104 -0.2020 1.8240",
            "ATOM      5  N   THR     1      46,148  16,581   2,104 -0,2020 1,8240",
            "ATM       5  N   THR     1      46.148  16.581   2.104 -0.2020 1.8240",
            "ATOM      1  N   ALA 1   5       1.000   2.000   3.000  0.5000",
            "\x1b[32mATOM      5  N   THR     1      46.148  16.581   2.104 -0.2020 1.8240\x1b[0m",
            "ATOM",
        ] {
            let error = table(&format!("ATOM 1 N ALA 1 0 0 0 1 1\n{line}\n")).expect_err(line);
            assert!(error.message.starts_with("a.pqr:2: "), "{error}");
        }
    }

    #[test]
    fn only_the_first_model_counts() {
        assert_eq!(table(&"MODEL\nATOM 1 N ALA 1 0 0 0 1 1\nENDMDL\n".repeat(3)).unwrap().rows(), 1);
    }

    #[test]
    fn line_numbers_hold_across_threads() {
        let text = "ATOM 1 N ALA 1 0 0 0 1 1\n".repeat(50_000) + "ATOM broken\n";
        assert!(table(&text).unwrap_err().message.starts_with("a.pqr:50001: "));
    }
}
