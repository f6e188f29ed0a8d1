//! Molden files, as they are written: `orbitals::repair` undoes their writers' departures from the format.

use std::collections::HashMap;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use super::{Line, lines};
use crate::basis::HIGHEST_L;
use crate::cell::{Cell, FARTHEST, Vector};

const ELEMENTS: &str = "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se \
    Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf \
    Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm Bk Cf Es Fm Md No Lr Rf Db Sg Bh Hs Mt Ds \
    Rg Cn Nh Fl Mc Lv Ts Og";

pub struct Atom {
    pub element: &'static str,
    pub number: usize,
    /// Less than its number under a pseudopotential, and zero for a ghost.
    pub charge: f64,
    pub place: Vector,
}

pub struct Shell {
    pub atom: usize,
    pub l: usize,
    pub pure: bool,
    pub exponents: Vec<f64>,
    pub coefficients: Vec<f64>,
}

#[derive(Default)]
pub struct Orbital {
    pub symmetry: String,
    pub energy: f64,
    pub beta: bool,
    pub occupation: f64,
    pub coefficients: Vec<f64>,
}

pub struct Molden {
    pub atoms: Vec<Atom>,
    pub shells: Vec<Shell>,
    pub orbitals: Vec<Orbital>,
    pub cell: Option<Cell>,
}

struct Section<'a> {
    tag: String,
    head: Line<'a>,
    body: Vec<Line<'a>>,
}

impl Shell {
    pub fn functions(&self) -> usize {
        if self.pure { 2 * self.l + 1 } else { (self.l + 1) * (self.l + 2) / 2 }
    }
}

pub fn read(path: &str, text: &str) -> Result<Molden> {
    let mut sections: Vec<Section> = Vec::new();
    for line in lines(path, text) {
        match line.text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((tag, _)) => {
                sections.push(Section { tag: tag.trim().to_lowercase(), head: line, body: Vec::new() })
            }
            None => sections.last_mut().into_iter().for_each(|section| section.body.push(line)),
        }
    }
    let find = |tag: &str| sections.iter().find(|section| section.tag == tag);
    if let Some(slater) = find("sto") {
        return Err(slater
            .head
            .error("the orbitals are in Slater functions")
            .help("give Gaussian ones, in [GTO]"));
    }
    let needed = |name: &str| {
        let mut found = sections.iter().filter(|section| section.tag == name.to_lowercase());
        match (found.next().filter(|section| !section.body.is_empty()), found.next()) {
            (Some(section), None) => Ok(section),
            (_, Some(second)) => {
                Err(second.head.error(format!("[{name}] is there twice")).help("give one wavefunction"))
            }
            _ => Err(Error::input(format!("{path} has no [{name}] section, or an empty one"))
                .help("give a Molden file with atoms, a basis and orbitals")),
        }
    };
    let bohr = bohr_in(needed("Atoms")?, None)?;
    let (mut atoms, labels) = atoms(needed("Atoms")?, bohr, find("pseudo").or(find("core")).is_some())?;
    let atom_at = |line: &Line, word| {
        let label = line.whole(word, "an atom's index", 0, i64::from(i32::MAX))?;
        labels.get(&label).copied().ok_or_else(|| line.error(format!("[Atoms] has no atom {label}")))
    };
    for line in find("pseudo").iter().flat_map(|section| &section.body) {
        atoms[atom_at(line, 1)?].charge = line.number(2, "the valence charge")?;
    }
    for line in find("core").iter().flat_map(|section| &section.body) {
        let text = line.text.replace(':', " ");
        let line = Line { text: &text, ..*line };
        let atom = &mut atoms[atom_at(&line, 0)?];
        atom.charge = (atom.number - line.count(1, "the core's electrons", 0, atom.number)?) as f64;
    }
    let has = |tags: &[&str]| tags.iter().any(|tag| find(tag).is_some());
    let pure_f = has(&["5d7f", "7f"]) || (has(&["5d"]) && !has(&["10f"]));
    let pure = [false, false, has(&["5d", "5d7f", "5d10f"]), pure_f, has(&["9g"])];
    let shells = shells(needed("GTO")?, pure, atom_at)?;
    let orbitals = orbitals(needed("MO")?, shells.iter().map(Shell::functions).sum())?;
    let cell = find("cell").map(|section| cell(section, bohr)).transpose()?;
    Ok(Molden { atoms, shells, orbitals, cell })
}

/// The section's unit of length, in bohr.
fn bohr_in(section: &Section, usual: Option<f64>) -> Result<f64> {
    let unit = section.head.text.split_once(']').map_or(String::new(), |parts| parts.1.to_lowercase());
    match unit.trim_matches(['(', ')', ' ', '\t']) {
        "au" | "a.u." | "bohr" => Ok(1.0),
        unit if unit.starts_with("ang") => Ok(Unit::parse("Å")?.factor_to(&Unit::parse("bohr")?)?),
        unit => (usual.filter(|_| unit.is_empty())).ok_or_else(|| {
            section.head.error("the unit of length is missing or unknown").help("add AU or Angs")
        }),
    }
}

fn place(line: &Line, first: usize, bohr: f64) -> Result<Vector> {
    let place = line.numbers(first, "three coordinates")?.map(|value| value * bohr);
    if place.iter().any(|value| value.abs() > FARTHEST) {
        return Err(line.error(format!("a coordinate is beyond {FARTHEST:e} bohr")));
    }
    Ok(place)
}

fn cell(section: &Section, bohr: f64) -> Result<Cell> {
    let ([a, b, c], bohr) = match section.body[..] {
        [a, b, c] => ([a, b, c], bohr_in(section, Some(bohr))?),
        _ => return Err(section.head.error("expected three lines, with a vector on each")),
    };
    Cell::new([place(&a, 0, bohr)?, place(&b, 0, bohr)?, place(&c, 0, bohr)?])
        .map_err(|error| Error { help: error.help, ..section.head.error(error.message) })
}

/// The atoms, and their places by the indices that the file gives them.
fn atoms(section: &Section, bohr: f64, has_cores: bool) -> Result<(Vec<Atom>, HashMap<i64, usize>)> {
    let (mut atoms, mut labels) = (Vec::new(), HashMap::new());
    for line in &section.body {
        let (name, charge) = (line.word(0, "")?, line.number(2, "the atomic number")?);
        let letters = name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        let elements = || ELEMENTS.split(' ').zip(1..);
        // A label from a protein, such as `CA` or `HG1`, is in capitals and has the number of its first letter.
        let first =
            elements().find(|own| own.1 as f64 == charge && own.0.len() == 1 && letters.starts_with(own.0));
        let labelled = first.filter(|_| !has_cores && letters.chars().all(|c| c.is_ascii_uppercase()));
        // A name that is no symbol, such as `X` or `GHOST`, leaves the number to say what it is.
        let (element, number) = labelled
            .or(elements().find(|own| own.0.eq_ignore_ascii_case(letters)))
            .or(elements().find(|own| own.1 as f64 == charge))
            .unwrap_or(("X", 0));
        if !(0.0..=number as f64).contains(&charge) {
            return Err(line.error(format!("the atom `{name}` cannot have the charge {charge}")));
        } else if labels
            .insert(line.whole(1, "the atom's index", 0, i64::from(i32::MAX))?, atoms.len())
            .is_some()
        {
            return Err(line.error("an earlier atom has this index"));
        }
        atoms.push(Atom { element, number, charge, place: place(line, 3, bohr)? });
    }
    Ok((atoms, labels))
}

fn shells(
    section: &Section,
    pure: [bool; 5],
    atom_at: impl Fn(&Line, usize) -> Result<usize>,
) -> Result<Vec<Shell>> {
    let (mut shells, mut atom, mut lines) = (Vec::new(), None, section.body.iter());
    while let Some(head) = lines.next() {
        let label = head.word(0, "")?.to_lowercase();
        if !label.starts_with(|c: char| c.is_alphabetic()) {
            atom = Some(atom_at(head, 0)?);
            continue;
        }
        let momenta = match "spdfghi".find(&label).filter(|_| label.len() == 1) {
            Some(l) => l..=l,
            None if label == "sp" => 0..=1,
            None => {
                return Err(head
                    .error(format!("unknown shell `{label}`"))
                    .help(format!("l goes up to {HIGHEST_L}")));
            }
        };
        let atom = atom.ok_or_else(|| head.error("this shell comes before any atom's index"))?;
        let count = head.count(1, "the number of primitives", 1, 1000)?;
        // Some writers put zero for no scaling.
        let scale = head.words().nth(2).map_or(Ok(1.0), |_| head.number(2, "a scale factor"))?;
        let scale = if scale == 0.0 { 1.0 } else { scale * scale };
        let rows: Vec<_> = lines.by_ref().take(count).collect();
        if rows.len() < count {
            return Err(head.error("the section ends inside this shell"));
        }
        for (column, l) in (1..).zip(momenta) {
            if l > 4 && !pure[4] {
                return Err(head
                    .error("the format has no Cartesian shells beyond g")
                    .help("add [9G] if they are pure"));
            }
            let exponents = rows.iter().map(|row| Ok(row.exponent(0)? * scale)).collect::<Result<_>>()?;
            let coefficients =
                rows.iter().map(|row| row.number(column, "a coefficient")).collect::<Result<_>>()?;
            shells.push(Shell { atom, l, pure: pure[l.min(4)], exponents, coefficients });
        }
    }
    Ok(shells)
}

fn orbitals(section: &Section, functions: usize) -> Result<Vec<Orbital>> {
    let (mut orbitals, mut lines) = (Vec::new(), section.body.iter().peekable());
    while let Some(&&head) = lines.peek() {
        let (mut orbital, mut occupation) = (Orbital::default(), None);
        while let Some(line) = lines.next_if(|line| line.text.contains('=')) {
            let (key, text) = line.text.split_once('=').unwrap_or_default();
            let value = Line { text: text.trim(), ..*line };
            match (key.trim().to_lowercase().as_str(), value.text.to_lowercase().as_str()) {
                ("sym", _) => orbital.symmetry = value.text.to_owned(),
                ("ene", _) => orbital.energy = value.number(0, "an energy")?,
                ("spin", spin @ ("alpha" | "beta")) => orbital.beta = spin == "beta",
                ("spin", spin) => return Err(line.error(format!("expected Alpha or Beta, found `{spin}`"))),
                ("occup", _) if occupation.is_some() => {
                    return Err(head.error("this orbital has no coefficients"));
                }
                ("occup", _) => occupation = Some(value.number(0, "an occupation")?),
                _ => {}
            }
        }
        orbital.occupation = occupation.ok_or_else(|| head.error("this orbital has no `Occup=`"))?;
        let mut given = vec![None; functions];
        while let Some(line) = lines.next_if(|line| !line.text.contains('=')) {
            let function = line.count(0, "a function's index", 1, functions.max(1)).map_err(|error| {
                error.help(format!("[GTO] has {functions} functions: see that it is whole, and that [5D] and the like are right"))
            })?;
            let value = line.number(1, "a coefficient")?;
            if line.words().count() > 2 {
                return Err(line.error("expected one index and one coefficient on a line"));
            } else if given.get_mut(function - 1).is_none_or(|own| own.replace(value).is_some()) {
                return Err(line.error("the basis lacks this function, or the orbital has it twice"));
            }
        }
        orbital.coefficients = given.into_iter().map(Option::unwrap_or_default).collect();
        orbitals.push(orbital);
    }
    Ok(orbitals)
}
