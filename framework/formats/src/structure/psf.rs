//! PSF topologies, from CHARMM, X-PLOR, NAMD and VMD.

use consort_sdk::Result;

use super::{bonds, integers, labels, numbers};
use crate::file::Input;
use crate::text::{excerpt, starts_with_keyword};
use crate::{Table, number};

struct Atom<'a> {
    serial: i64,
    resid: i64,
    /// Name, residue name, insertion code, segment and type.
    labels: [&'a str; 5],
    charge: f64,
    mass: f64,
}

pub fn read(input: &Input) -> Result<Table> {
    let text = input.text()?;
    let mut lines = text.lines().zip(1..);
    let Some((count, start)) = section(&mut lines, "!NATOM").filter(|&(count, _)| count > 0) else {
        return Err(input
            .error("no `!NATOM` line announces any atoms")
            .help("check that this is a PSF file"));
    };
    let mut atoms = Vec::new();
    for (line, number) in lines.by_ref().take_while(|(line, _)| !line.contains("!N") && !line.contains("!n"))
    {
        if line.trim().is_empty() {
            if atoms.len() < count {
                continue;
            }
            break;
        }
        atoms.push(atom(line).ok_or_else(|| {
            input
                .error_at(number, format!("a value is missing or damaged: `{}`", excerpt(line)))
                .help("an atom's line is: serial segment number residue name type charge mass")
        })?);
    }
    if atoms.len() != count {
        return Err(input
            .error_at(start, format!("{count} atoms are announced, and {} follow", atoms.len()))
            .help("check that the file is whole"));
    }
    let bonds = read_bonds(input, &text, count)?;

    let atoms = || atoms.iter();
    let label = |k: usize| labels(atoms().map(|atom| atom.labels[k]));
    let columns = [
        ("serial", integers(atoms().map(|atom| atom.serial))),
        ("name", label(0)),
        ("resname", label(1)),
        ("resid", integers(atoms().map(|atom| atom.resid))),
        ("insertion", label(2)),
        ("segment", label(3)),
        ("type", label(4)),
        ("charge", numbers(atoms().map(|atom| atom.charge), "e")?),
        ("mass", numbers(atoms().map(|atom| atom.mass), "Da")?),
    ];
    Table::new(columns.into_iter().chain(bonds::columns(count, &bonds)))
}

/// Moves past a heading, and gives its count and line.
fn section<'a>(lines: &mut impl Iterator<Item = (&'a str, usize)>, name: &str) -> Option<(usize, usize)> {
    lines.find_map(|(line, number)| {
        let (count, heading) = line.split_at(line.find('!')?);
        starts_with_keyword(heading, name).then_some((count.trim().parse().ok()?, number))
    })
}

fn atom(line: &str) -> Option<Atom<'_>> {
    let tokens: Vec<_> = line.split_whitespace().collect();
    let (serial, rest) = tokens.split_first()?;
    let with = |segment, rest: &[_]| {
        let &[residue, resname, name, kind, charge, mass]: &[&str; 6] = rest.first_chunk()?;
        let resid = residue.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        Some(Atom {
            serial: serial.parse().ok()?,
            resid: resid.parse().ok()?,
            labels: [name, resname, &residue[resid.len()..], segment, kind],
            charge: number::parse(charge)?,
            // Without its point, this is the flag that follows the mass, and a value is missing.
            mass: number::parse(mass).filter(|_| mass.contains('.') || rest.len() == 6 && *mass != *"0")?,
        })
    };
    // The segment may be blank.
    with(*rest.first()?, &rest[1..]).or_else(|| with("", rest))
}

fn read_bonds(input: &Input, text: &str, atoms: usize) -> Result<Vec<[usize; 2]>> {
    let mut lines = text.lines().zip(1..);
    let Some((count, start)) = section(&mut lines, "!NBOND") else {
        tracing::warn!("{} lists no bonds: each atom is its own molecule", input.path.display());
        return Ok(Vec::new());
    };
    let mut ends = Vec::new();
    for (line, number) in lines.take_while(|(line, _)| !line.contains('!')) {
        for token in line.split_whitespace() {
            let atom = token.parse().ok().filter(|atom| (1..=atoms).contains(atom));
            let atom: usize = atom.ok_or_else(|| {
                input
                    .error_at(number, format!("a bond names the atom `{token}`"))
                    .help(format!("the atoms are numbered from 1 to {atoms}"))
            })?;
            ends.push(atom - 1);
        }
    }
    match ends.as_chunks() {
        (bonds, []) if bonds.len() == count => Ok(bonds.to_vec()),
        (bonds, _) => Err(input
            .error_at(start, format!("{count} bonds are announced, and {} follow", bonds.len()))
            .help("check that the file is whole")),
    }
}
