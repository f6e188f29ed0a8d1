//! The engine's face: its fields and commands.

use consort_sdk::manifest::{Command, EngineManifest, Field};
use consort_sdk::{
    Buffer, Columns, Contents, Engine, Error, Given, Grid, Host, Param, Result, Support, Value, View, rounded,
};

use super::esp::Charges;
use super::fields::{self, Quantity, Request};
use super::params::*;
use super::targets::{self, Targets};
use super::wavefunction::Wavefunction;
use crate::cell::FARTHEST;
use crate::files::molden::{self, Molden};
use crate::kernels::Kernels;

const XYZ: [&str; 3] = ["x", "y", "z"];
const STATE_VERSION: i64 = 1;
const FIELDS: [(&str, Option<Quantity>, &str, &str); 9] = [
    ("amplitude", Some(Quantity::Amplitude), "", "The orbital that `orbital` names, in atomic units"),
    ("density", Some(Quantity::Density), "1/bohr^3", "The electrons' density, ρ"),
    ("spin", Some(Quantity::Spin), "1/bohr^3", "The density of alpha electrons less that of beta ones"),
    ("gradient", Some(Quantity::Gradient), "1/bohr^4", "∇ρ"),
    ("laplacian", Some(Quantity::Laplacian), "1/bohr^5", "∇²ρ"),
    ("tau", Some(Quantity::Tau), "Ha/bohr^3", "The kinetic energy's density, ½Σf|∇ψ|²"),
    ("elf", Some(Quantity::Elf), "", "The electron localisation function"),
    ("reduced_gradient", Some(Quantity::ReducedGradient), "", "|∇ρ| / 2(3π²)^⅓ρ^⁴ᐟ³"),
    ("esp", None, "Ha/e", "The electrostatic potential of the nuclei and the electrons"),
];

pub struct Orbitals {
    host: Host,
    kernels: Kernels,
    file: Molden,
    wavefunction: Wavefunction,
    writer: &'static str,
    /// Each orbital that has electrons, with its alpha and beta ones.
    occupied: Vec<(usize, [f64; 2])>,
    charges: Option<Charges>,
    grid: Option<Grid>,
    listed: Buffer<f64>,
    /// A copy, to go back to if new positions are refused.
    accepted: Vec<f64>,
    orbital: Given,
    /// Those of [`FIELDS`] that are up to date.
    results: [Option<Buffer<f64>>; 9],
}

fn is_unrestricted(file: &Molden) -> bool {
    file.orbitals.iter().any(|orbital| orbital.beta)
}

fn has_whole_occupations(file: &Molden) -> bool {
    file.orbitals.iter().all(|orbital| (orbital.occupation - orbital.occupation.round()).abs() < 1e-6)
}

fn net_charge(file: &Molden) -> f64 {
    file.atoms.iter().map(|atom| atom.charge).sum::<f64>()
        - file.orbitals.iter().map(|own| own.occupation).sum::<f64>()
}

/// Occupations that are likelier a writer's default, or a file cut short, than a molecule.
fn warn_if_odd(host: &Host, path: &str, file: &Molden) {
    let (most, charge) = (if is_unrestricted(file) { 1.1 } else { 2.1 }, net_charge(file));
    if let Some(index) = file.orbitals.iter().position(|own| !(-0.1..most).contains(&own.occupation)) {
        host.warn(&format!(
            "{path}: orbital {} has the occupation {}",
            index + 1,
            file.orbitals[index].occupation
        ));
    } else if charge.abs() > 1.5 {
        host.warn(&format!(
            "{path}: its nuclei and occupations give a net charge of {} e. If that is wrong, it lacks orbitals, \
             their true occupations, or a [Pseudo] section",
            rounded(charge)
        ));
    }
}

/// A file with no beta orbitals and whole occupations is taken as high-spin; fractions are shared evenly.
fn occupied(file: &Molden) -> Vec<(usize, [f64; 2])> {
    let (unrestricted, whole) = (is_unrestricted(file), has_whole_occupations(file));
    let spins = file.orbitals.iter().map(|orbital| match orbital.occupation {
        all if orbital.beta => [0.0, all],
        all if unrestricted || (whole && all.round() == 1.0) => [all, 0.0],
        all => [all / 2.0; 2],
    });
    spins.enumerate().filter(|own| own.1 != [0.0; 2]).collect()
}

/// The index of the orbital that a script names. The frontier is found among those of the first one's spin.
fn chosen(file: &Molden, given: &Given) -> Result<usize> {
    let name = match given {
        Given::Nothing => "homo".to_owned(),
        Given::Whole(number) => number.to_string(),
        Given::Text(name) => name.to_lowercase().replace(' ', ""),
        other => return Err(other.mismatch("an orbital's number or name").parameter("orbital")),
    };
    let mut order: Vec<_> =
        (0..file.orbitals.len()).filter(|&own| file.orbitals[own].beta == file.orbitals[0].beta).collect();
    let is_filled = |own: usize| file.orbitals[own].occupation >= 0.5;
    order.sort_by(|&a, &b| {
        is_filled(b).cmp(&is_filled(a)).then(file.orbitals[a].energy.total_cmp(&file.orbitals[b].energy))
    });
    let filled = order.iter().filter(|&&own| is_filled(own)).count();
    let beyond = |frontier: &str, sign: char| match name.strip_prefix(frontier)? {
        "" => Some(0),
        rest => rest.strip_prefix(sign)?.parse::<usize>().ok(),
    };
    let place = (beyond("homo", '-').and_then(|below| filled.checked_sub(below)?.checked_sub(1)))
        .or_else(|| filled.checked_add(beyond("lumo", '+')?));
    let numbered = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&own| own < file.orbitals.len());
    place.and_then(|place| order.get(place).copied()).or_else(numbered).ok_or_else(|| {
        Error::input(format!("the file has no orbital `{name}`"))
            .help(format!("give 1 to {}, or such as \"homo\", \"homo-1\" or \"lumo\"", file.orbitals.len()))
            .parameter("orbital")
    })
}

impl Orbitals {
    fn shape(&self) -> Vec<usize> {
        self.grid.as_ref().map_or(vec![self.listed.len() / 3], |grid| grid.counts.to_vec())
    }

    fn compute(&mut self, name: &str, quantity: Option<Quantity>) -> Result<Buffer<f64>> {
        let targets = Targets::new(self.grid.as_ref(), self.listed.len() / 3, self.file.cell.as_ref());
        let mut values =
            self.host.buffer(name, targets.count as usize * quantity.map_or(1, Quantity::components))?;
        let Self { host, kernels, listed, wavefunction, occupied, file, .. } = self;
        if quantity == Some(Quantity::Spin) && !is_unrestricted(file) && !has_whole_occupations(file) {
            host.warn("the file has fractional occupations and no Beta orbitals, so it holds no spin density: `spin` is zero");
        }
        let request = Request { host, kernels, targets, listed, values: &mut values };
        match (quantity, &mut self.charges) {
            (Some(own @ Quantity::Amplitude), _) => {
                fields::evaluate(request, wavefunction, &[(chosen(file, &self.orbital)?, [1.0, 0.0])], own)
            }
            (Some(own), _) => fields::evaluate(request, wavefunction, occupied, own),
            (None, Some(charges)) => charges.evaluate(request),
            (None, none) => {
                none.insert(Charges::new(host, wavefunction, &file.atoms, occupied)?).evaluate(request)
            }
        }?;
        Ok(values)
    }
}

impl Engine for Orbitals {
    type Params = OrbitalParams;

    fn manifest() -> EngineManifest {
        let mut manifest =
            EngineManifest::new("orbitals", "Orbitals, densities and potentials from a Molden file")
                .with_gpu()
                .field(Field::input("position", "points", "bohr", "Where the points are").components(&XYZ))
                .command(Command::new("atoms", "The file's atoms").returns::<Columns<AtomTable>>("").quick())
                .command(
                    Command::new("orbitals", "The file's orbitals")
                        .returns::<Columns<OrbitalTable>>("")
                        .quick(),
                )
                .command(
                    Command::new("summary", "What the file holds, and how it was read")
                        .returns::<Summary>("")
                        .quick(),
                );
        manifest.fields.extend(fields_on("grid"));
        manifest
    }

    fn create(host: Host, params: OrbitalParams) -> Result<Self> {
        let path = &params.wavefunction.0;
        let file = molden::read(path, &host.read_text(&params.wavefunction)?)?;
        let (wavefunction, writer) = super::repair::read(&host, path, &file)?;
        warn_if_odd(&host, path, &file);
        let points = params
            .points
            .iter()
            .flat_map(|Columns(own)| (0..own.x.len()).flat_map(|row| [own.x[row], own.y[row], own.z[row]]));
        let accepted: Vec<_> = points.collect();
        let listed = host.buffer_from("the points", &accepted)?;
        if params.points.is_some() && listed.is_empty() {
            return Err(Error::input("`points` has no rows").parameter("points"));
        }
        let (kernels, occupied, results) = (Kernels::new(&host), occupied(&file), Default::default());
        let mut engine = Self {
            host,
            kernels,
            file,
            wavefunction,
            writer,
            occupied,
            listed,
            accepted,
            results,
            charges: None,
            grid: None,
            orbital: Given::Nothing,
        };
        engine.grid = targets::grid(&params, &engine.file)?;
        engine.choose(params.orbital).map(|()| engine)
    }

    fn configure(&mut self, params: OrbitalParams) -> Result<()> {
        let grid = targets::grid(&params, &self.file)?;
        self.choose(params.orbital)?;
        if grid != self.grid {
            (self.grid, self.results) = (grid, Default::default());
        }
        Ok(())
    }

    fn contents(&self) -> Contents {
        match &self.grid {
            Some(grid) => Contents::default().support("grid", Support::Grid(grid.clone())),
            None => Contents { fields: fields_on("points").collect(), ..Contents::default() }
                .support("points", Support::points(self.listed.len() / 3, "position")),
        }
    }

    fn field(&mut self, name: &str) -> Result<View> {
        let Some(index) = FIELDS.iter().position(|field| field.0 == name) else {
            return Ok(View::dense(&self.listed, &[self.listed.len() / 3, 3]));
        };
        let values = self.results[index].take().map_or_else(|| self.compute(name, FIELDS[index].1), Ok)?;
        let shape = [self.shape(), Vec::from_iter((name == "gradient").then_some(3))].concat();
        Ok(View::dense(self.results[index].insert(values), &shape))
    }

    fn absorb(&mut self, _name: &str) -> Result<()> {
        let written = self.listed.update()?;
        if !written.iter().all(|value| value.abs() <= FARTHEST) {
            written.copy_from_slice(&self.accepted);
            return Err(Error::input(format!("the positions must be finite, and within {FARTHEST:e} bohr")));
        }
        (self.accepted, self.results) = (written.to_vec(), Default::default());
        Ok(())
    }

    fn command(&mut self, name: &str, _arguments: Value) -> Result<Value> {
        let Molden { atoms, orbitals, shells, cell } = &self.file;
        let total = |sign: f64| self.occupied.iter().map(|(_, [alpha, beta])| alpha + sign * beta).sum();
        Ok(match name {
            "atoms" => {
                let [x, y, z] = [0, 1, 2].map(|k| atoms.iter().map(|atom| atom.place[k]).collect());
                let (element, charge) =
                    atoms.iter().map(|atom| (atom.element.to_owned(), atom.charge)).unzip();
                AtomTable { element, x, y, z, charge }.into_value()
            }
            "orbitals" => OrbitalTable {
                number: (1..=orbitals.len()).collect(),
                symmetry: orbitals.iter().map(|own| own.symmetry.clone()).collect(),
                spin: orbitals.iter().map(|own| if own.beta { "beta" } else { "alpha" }.to_owned()).collect(),
                energy: orbitals.iter().map(|own| own.energy).collect(),
                occupation: orbitals.iter().map(|own| own.occupation).collect(),
            }
            .into_value(),
            _ => Summary {
                conventions: self.writer.to_owned(),
                functions: shells.iter().map(molden::Shell::functions).sum(),
                electrons: total(1.0),
                charge: net_charge(&self.file),
                unpaired: total(-1.0),
                periodic: cell.is_some(),
            }
            .into_value(),
        })
    }

    fn save(&mut self) -> Result<Value> {
        Ok(Value::map([
            ("version", Value::Integer(STATE_VERSION)),
            ("position", self.listed.read()?.to_vec().into_value()),
        ]))
    }

    fn load(&mut self, mut state: Value) -> Result<()> {
        if state.extract::<i64>("version")? != STATE_VERSION {
            return Err(Error::input("the state is from a newer version of the engine"));
        }
        let places: Vec<f64> = state.extract("position")?;
        if places.len() != self.listed.len() {
            return Err(Error::input("the state is for another number of points"));
        }
        self.listed.overwrite()?.copy_from_slice(&places);
        self.absorb("position")
    }

    fn memory(&mut self) -> Result<u64> {
        Ok((8 * (FIELDS.len() + 2) * self.shape().iter().product::<usize>()) as u64)
    }
}

impl Orbitals {
    fn choose(&mut self, orbital: Given) -> Result<()> {
        if orbital != self.orbital {
            chosen(&self.file, &orbital)?;
            (self.orbital, self.results[0]) = (orbital, None);
        }
        Ok(())
    }
}

fn fields_on(support: &str) -> impl Iterator<Item = Field> {
    FIELDS.into_iter().map(move |(name, _, unit, help)| {
        Field::output(name, support, unit, help).components(if name == "gradient" { &XYZ } else { &[] })
    })
}
