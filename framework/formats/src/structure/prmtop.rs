//! Amber topologies: `%FLAG` sections of fixed-width values.

use consort_sdk::Result;

use super::{bonds, integers, labels, numbers};
use crate::file::Input;
use crate::{Table, number};

const ELEMENTS: &str = "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge \
    As Se Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er \
    Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm Bk Cf Es Fm Md No Lr";

struct Sections<'a> {
    input: &'a Input,
    lines: Vec<&'a str>,
    /// Each section's name and the index of its `%FLAG` line.
    flags: Vec<(&'a str, usize)>,
}

pub fn read(input: &Input) -> Result<Table> {
    let text = input.text()?;
    let lines: Vec<_> = text.lines().collect();
    let flags = lines.iter().zip(0..).filter_map(|(line, at)| Some((line.strip_prefix("%FLAG")?.trim(), at)));
    let file = Sections { input, flags: flags.collect(), lines };
    let index = |text: &str| text.parse::<usize>().ok();
    let Some(&count @ 1..) = file.values("POINTERS", None, index)?.first() else {
        return Err(input.error("POINTERS announces no atoms").help("check that the file is whole"));
    };
    let each = Some(count);
    let names = file.values("ATOM_NAME", each, Some)?;
    let starts = file.values("RESIDUE_POINTER", None, index)?;
    let resnames = file.values("RESIDUE_LABEL", Some(starts.len()), Some)?;
    if starts.first() != Some(&1) || !starts.is_sorted() || starts.last() > Some(&count) {
        return Err(input
            .error(format!("RESIDUE_POINTER does not rise from 1 to at most {count}"))
            .help("write the topology again"));
    }
    let resids = || (1..=count).map(|atom| starts.partition_point(|&start| start <= atom));
    // Charges are stored times the root of Coulomb's constant; CHARMM's value in converted files.
    let scale = if file.start("CTITLE").is_some() { 332.0716f64.sqrt() } else { 18.2223 };
    let reals = |flag| file.values(flag, each, number::parse).map(Vec::into_iter);

    let mut table = Table::new([
        ("serial", integers(1..=count as i64)),
        ("name", labels(names.into_iter())),
        ("resname", labels(resids().map(|resid| resnames[resid - 1]))),
        ("resid", integers(resids().map(|resid| resid as i64))),
        ("type", labels(file.values("AMBER_ATOM_TYPE", each, Some)?.into_iter())),
        ("charge", numbers(reals("CHARGE")?.map(|charge| charge / scale), "e")?),
        ("mass", numbers(reals("MASS")?, "Da")?),
    ])?;
    if file.start("RADII").is_some() {
        table.set("radius", numbers(reals("RADII")?, "Å")?)?;
    }
    if file.start("ATOMIC_NUMBER").is_some() {
        let symbols: Vec<_> = ELEMENTS.split(' ').collect();
        // Extra points have the number 0 or −1.
        let symbol = |text: &str| {
            let place = usize::try_from(text.parse::<i32>().ok()?.saturating_sub(1)).ok();
            Some(place.and_then(|place| symbols.get(place).copied()).unwrap_or_default())
        };
        table.set("element", labels(file.values("ATOMIC_NUMBER", each, symbol)?.into_iter()))?;
    }
    let bonds = [file.bonds("BONDS_INC_HYDROGEN", count)?, file.bonds("BONDS_WITHOUT_HYDROGEN", count)?];
    for (name, column) in bonds::columns(count, &bonds.concat()) {
        table.set(name, column)?;
    }
    Ok(table)
}

impl<'a> Sections<'a> {
    fn start(&self, flag: &str) -> Option<usize> {
        self.flags.iter().find(|(name, _)| *name == flag).map(|&(_, at)| at)
    }

    fn values<T>(
        &self,
        flag: &str,
        count: Option<usize>,
        parse: impl Fn(&'a str) -> Option<T>,
    ) -> Result<Vec<T>> {
        let start = self.start(flag).ok_or_else(|| {
            self.input
                .error(format!("there is no `%FLAG {flag}`"))
                .help("check that this is a whole topology from Amber 7 or later")
        })?;
        let refuse =
            |line, cause: String| self.input.error_at(line, cause).help("check that the file is whole");
        let (mut values, mut width) = (Vec::new(), None);
        let lines = self.lines[start + 1..].iter().zip(start + 2..);
        for (line, number) in lines.take_while(|(line, _)| !line.starts_with("%FLAG")) {
            if let Some(format) = line.strip_prefix("%FORMAT") {
                width = field_width(format);
            } else if !(line.starts_with("%COMMENT") || line.trim().is_empty()) {
                let width = width.ok_or_else(|| refuse(number, format!("{flag} has no valid `%FORMAT`")))?;
                for field in line.trim_end().as_bytes().chunks(width) {
                    let value = str::from_utf8(field).ok().and_then(|text| parse(text.trim()));
                    values.push(value.ok_or_else(|| {
                        refuse(number, format!("`{}` is no value for {flag}", String::from_utf8_lossy(field)))
                    })?);
                }
            }
        }
        match count.filter(|&count| count != values.len()) {
            Some(count) => {
                Err(refuse(start + 1, format!("{flag} has {} values, and needs {count}", values.len())))
            }
            None => Ok(values),
        }
    }

    /// A bond is two offsets into the coordinates, and a type.
    fn bonds(&self, flag: &str, atoms: usize) -> Result<Vec<[usize; 2]>> {
        let values = self.values(flag, None, |text| text.parse::<usize>().ok())?;
        let (triples, rest) = values.as_chunks();
        let atom = |offset: usize| (offset.is_multiple_of(3) && offset / 3 < atoms).then_some(offset / 3);
        let bonds: Option<_> = triples.iter().map(|&[a, b, _]| Some([atom(a)?, atom(b)?])).collect();
        bonds.filter(|_| rest.is_empty()).ok_or_else(|| {
            self.input
                .error_at(
                    self.start(flag).unwrap_or(0) + 1,
                    format!("{flag} is cut short or names a missing atom"),
                )
                .help("check that the file is whole")
        })
    }
}

/// 16 for `(5E16.8)`.
fn field_width(format: &str) -> Option<usize> {
    let (_, after) = format.split_once(char::is_alphabetic)?;
    after.split(['.', ')']).next()?.parse().ok().filter(|&width| width > 0)
}
