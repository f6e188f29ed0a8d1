//! From the parameters to plain descriptions of the space and the chemistry.

use std::collections::HashMap;

use consort_sdk::{Error, Given, Host, Named, Result, rounded};

use super::Shape;
use super::params::{Kind, LatticeParams};
use crate::files::Model;
use crate::network::bound::Binder;
use crate::network::expr::Expr;
use crate::network::{MOST_SPECIES, Network, Reaction};
use crate::values::{about, named, names, not_negative, place_of};

pub const FACES: [&str; 6] = ["x_low", "x_high", "y_low", "y_high", "z_low", "z_high"];

/// For each species that it has, the mean count in a site.
pub type Reservoir = Vec<(u32, f64)>;

#[derive(Clone, PartialEq)]
pub enum Face {
    Closed,
    Periodic,
    Open(Reservoir),
}

pub struct Species {
    /// For each type of site, whether it can be there.
    pub within: Vec<bool>,
    pub charge: f64,
    /// Which of the potentials is its own, after the shared one.
    pub potential: Option<usize>,
    pub placed: Given,
    /// In a site, where it is given as a concentration.
    pub density: Option<f64>,
    /// Where one coefficient of diffusion holds.
    pub roams: Vec<bool>,
    /// Its place among the classes.
    pub class: usize,
}

#[derive(Clone, PartialEq)]
pub enum SiteLaw {
    /// The coefficient of the reactants' falling factorials.
    MassAction(f64),
    Formula(Expr),
}

pub struct Setup {
    pub shape: Shape,
    pub network: Network,
    pub type_names: Vec<String>,
    pub kinds: Vec<Kind>,
    pub reservoirs: Vec<Reservoir>,
    pub faces: [Face; 6],
    pub species: Vec<Species>,
    /// The species that diffuse alike share a matrix, by the types that a hop is from and to.
    pub classes: Vec<Vec<f64>>,
    pub laws: Vec<SiteLaw>,
    /// For each reaction and type.
    pub happens: Vec<Vec<bool>>,
    pub values: Vec<f64>,
}

impl Setup {
    pub fn new(model: &Model, params: &LatticeParams) -> Result<Self> {
        let (shape, type_names) = match (&model.space, params.counts, params.spacing, &params.types) {
            (Some(own), None, None, None) => {
                (Shape { origin: params.low.0, ..own.shape }, own.type_names.clone())
            }
            (Some(_), ..) => {
                return Err(Error::input(
                    "the `model` has a lattice, so give no `counts`, `spacing` or `types`",
                ));
            }
            (None, Some(counts), Some(spacing), types) => {
                let names = types
                    .as_ref()
                    .map_or(vec!["bulk".to_owned()], |all| all.iter().map(|own| own.name.clone()).collect());
                (Shape::new(counts.0, spacing, params.low.0).map_err(named("counts"))?, names)
            }
            _ => {
                return Err(Error::input(
                    "a lattice needs its `counts` and `spacing`, or a .lm file as its `model`",
                ));
            }
        };
        let is_new = |(number, name): (usize, &String)| {
            !type_names[..number].contains(name) && !["species", "count"].contains(&name.as_str())
        };
        if !(1..=256).contains(&type_names.len()) || !type_names.iter().enumerate().all(is_new) {
            return Err(named("types")(Error::input(
                "there are from 1 to 256, each with a name of its own that is not `species` or `count`",
            )));
        }
        let mut network = model.network.clone();
        if let Some(what) = [("an event", network.events.len()), ("a rate rule", network.rate_rules.len())]
            .iter()
            .find(|own| own.1 > 0)
        {
            return Err(named("model")(
                Error::input(format!("{} is not supported on a lattice", what.0))
                    .help("make that change from the script, between steps"),
            ));
        }
        // A model's compartment keeps its size, and a script's `volume` is a site's.
        network.volume = None;
        network.set_volume(Some(shape.litres()))?;
        network.add_constants(&params.constants, 1).map_err(named("constants"))?;
        let mut kinds = vec![Kind::Open; type_names.len()];
        kinds
            .iter_mut()
            .zip(params.types.iter().flatten())
            .for_each(|(kind, own)| *kind = own.kind.unwrap_or(Kind::Open));
        let (reservoirs, species, classes, laws, happens, values) = Default::default();
        let faces =
            std::array::from_fn(|_| if model.space.is_some() { Face::Periodic } else { Face::Closed });
        let mut own = Self {
            shape,
            network,
            type_names,
            kinds,
            reservoirs,
            faces,
            species,
            classes,
            laws,
            happens,
            values,
        };
        own.read_species(&params.species).map_err(named("species"))?;
        own.follow_model(model);
        own.read_diffusion(model, &params.diffusivity).map_err(named("diffusivity"))?;
        own.read_faces(&params.faces).map_err(named("faces"))?;
        for given in params.types.iter().flatten() {
            if given.kind != Some(Kind::Reservoir) && !given.concentrations.0.is_empty() {
                return Err(named("types")(Error::input(format!(
                    "`{}` has `concentrations`, and is no reservoir",
                    given.name
                ))));
            }
            own.reservoirs
                .push(about(&given.name, own.reservoir(&given.concentrations.0)).map_err(named("types"))?);
        }
        own.network
            .add_reactions(params.reactions.as_deref().unwrap_or_default())
            .and_then(|()| own.read_laws())
            .map_err(named("reactions"))?;
        Ok(own)
    }

    pub fn periodic(&self) -> [bool; 3] {
        [0, 2, 4].map(|face| self.faces[face] == Face::Periodic)
    }

    pub fn fastest(&self) -> f64 {
        self.classes.iter().flatten().copied().fold(0.0, f64::max)
    }

    /// Whether a species may stay in a type of site.
    pub fn can_hold(&self, species: u32, kind: u8) -> bool {
        self.species[species as usize].within[usize::from(kind)]
            && self.kinds[usize::from(kind)] == Kind::Open
    }

    fn picked(&self, names: &[String]) -> Result<Vec<bool>> {
        names.iter().try_for_each(|name| place_of("type of site", name, &self.type_names).map(drop))?;
        Ok(self.type_names.iter().map(|own| names.contains(own)).collect())
    }

    fn read_species(&mut self, given: &Named<Given>) -> Result<()> {
        let open: Vec<_> = self.kinds.iter().map(|&kind| kind != Kind::Wall).collect();
        let usual = || Species {
            within: open.clone(),
            charge: 0.0,
            potential: None,
            placed: Given::Nothing,
            density: None,
            roams: Vec::new(),
            class: 0,
        };
        let mut potentials = 1..;
        self.species.resize_with(self.network.species.len(), usual);
        for (name, given) in &given.0 {
            let mut read = || {
                let is_map = matches!(given, Given::Map(_));
                is_map
                    .then(|| given.check_keys(&["initial", "within", "placed", "charge", "potential"]))
                    .transpose()?;
                let mut own = usual();
                match if is_map { given.get("initial") } else { Some(given) } {
                    Some(initial) => match self.network.amount(initial, self.shape.litres().into())? {
                        Expr::Number(count) => {
                            _ = self.network.define(name, true, crate::values::whole(count)?.into())?
                        }
                        density => {
                            own.density = self
                                .network
                                .define(name, true, 0.0.into())
                                .map(|_| Some(density.value(&|_| 0.0, &[], 0.0)))?
                        }
                    },
                    None if self.network.species_called(name).is_none() => {
                        _ = self.network.define(name, true, 0.0.into())?
                    }
                    None => {}
                }
                if let Some(within) = given.get("within") {
                    own.within
                        .iter_mut()
                        .zip(self.picked(&names(within)?)?)
                        .for_each(|(own, is_picked)| *own &= is_picked);
                }
                own.charge = given.get("charge").map_or(Ok(0.0), |charge| {
                    charge.number(&crate::values::unit(if charge.unit().is_none() { "" } else { "e" }))
                })?;
                own.potential = match given.get("potential") {
                    None | Some(Given::Flag(false)) => None,
                    Some(Given::Flag(true)) => potentials.next(),
                    Some(other) => return Err(other.mismatch("true, for a field NAME_potential of its own")),
                };
                own.placed = given.get("placed").cloned().unwrap_or_default();
                self.species.resize_with(self.network.species.len(), usual);
                self.species[self.network.find_species(name)?] = own;
                Ok(())
            };
            about(name, read())?;
        }
        Ok(())
    }

    /// A .lm file has no walls. So a species that a script gives a count or a coefficient keeps to the types in which
    /// the file has it move, if there are any.
    fn follow_model(&mut self, model: &Model) {
        let (count, known) = (self.kinds.len(), model.network.species.len());
        for (species, own) in self.species.iter_mut().enumerate() {
            own.roams = own.within.clone();
            let Some(space) = model.space.as_ref().filter(|_| species < known) else { continue };
            let moves = |kind: usize| {
                own.within[kind]
                    && (0..count).any(|to| space.diffusion[(kind * count + to) * known + species] > 0.0)
            };
            if (0..count).any(moves) {
                own.roams = (0..count).map(moves).collect();
            }
            if own.placed == Given::Nothing {
                own.placed = Given::List(
                    self.type_names
                        .iter()
                        .zip(&own.roams)
                        .filter(|own| *own.1)
                        .map(|own| Given::Text(own.0.clone()))
                        .collect(),
                );
            }
        }
    }

    fn matrix(&self, given: &Given, Species { within, roams, .. }: &Species) -> Result<Vec<f64>> {
        let count = within.len();
        let Given::Map(entries) = given else {
            let own = not_negative(given, "m^2/s")?;
            return Ok((0..count * count)
                .map(|n| if roams[n / count] && roams[n % count] { own } else { 0.0 })
                .collect());
        };
        let mut all = vec![0.0; count * count];
        for (key, value) in entries {
            let (from, to) = key.split_once("<->").or(key.split_once("->")).unwrap_or((key, key));
            let [from, to] = [from, to].map(|name| place_of("type of site", name.trim(), &self.type_names));
            let (from, to, value) = (from?, to?, about(key, not_negative(value, "m^2/s"))?);
            if let Some(barred) = [from, to].into_iter().find(|&own| !within[own] && value > 0.0) {
                return Err(Error::input(format!("it cannot be in `{}`", self.type_names[barred])));
            }
            all[from * count + to] = value;
            if key.contains("<->") {
                all[to * count + from] = value;
            }
        }
        Ok(all)
    }

    fn read_diffusion(&mut self, model: &Model, given: &Given) -> Result<()> {
        let (mut each, mut known, count) = (
            vec![Some(given).filter(|own| **own != Given::Nothing); self.species.len()],
            HashMap::new(),
            self.kinds.len(),
        );
        if let Given::Map(entries) = given {
            each.fill(None);
            entries.iter().try_for_each(|(name, own)| {
                self.network.find_species(name).map(|species| each[species] = Some(own))
            })?;
        }
        for (species, given) in each.into_iter().enumerate() {
            let matrix = match (given, model.space.as_ref().filter(|_| species < model.network.species.len()))
            {
                (Some(given), _) => {
                    about(&self.network.species[species].name, self.matrix(given, &self.species[species]))?
                }
                (None, Some(space)) => {
                    let (own, within) = (
                        space.diffusion.iter().skip(species).step_by(model.network.species.len()),
                        &self.species[species].within,
                    );
                    own.enumerate().map(|(pair, &own)| if within[pair % count] { own } else { 0.0 }).collect()
                }
                (None, None) => vec![0.0; count * count],
            };
            self.species[species].class = *known
                .entry(matrix.iter().map(|own| own.to_bits()).collect::<Vec<_>>())
                .or_insert_with(|| {
                    self.classes.push(matrix);
                    self.classes.len() - 1
                });
        }
        Ok(())
    }

    fn reservoir(&self, concentrations: &[(String, Given)]) -> Result<Reservoir> {
        let each = |(name, own): &(String, Given)| {
            Ok((
                self.network.find_species(name)? as u32,
                about(name, not_negative(own, "M").and_then(|_| not_negative(own, "1/L")))?
                    * self.shape.litres(),
            ))
        };
        concentrations.iter().map(each).collect()
    }

    fn face(&self, given: &Given) -> Result<Face> {
        match (given, given.get("reservoir")) {
            (Given::Text(kind), _) => {
                let all = [
                    ("closed", Face::Closed),
                    ("periodic", Face::Periodic),
                    ("absorbing", Face::Open(Vec::new())),
                ];
                let unknown = || Error::unknown("kind of face", kind, ["closed", "periodic", "absorbing"]);
                all.into_iter().find(|own| own.0 == kind).map(|own| own.1).ok_or_else(unknown)
            }
            (_, Some(Given::Map(entries))) => {
                given.check_keys(&["reservoir"]).and_then(|()| self.reservoir(entries)).map(Face::Open)
            }
            _ => Err(given.mismatch("a kind of face, or #{ reservoir: #{ A: 1.uM } }")),
        }
    }

    fn read_faces(&mut self, given: &Given) -> Result<()> {
        let is_each = matches!(given, Given::Map(_)) && given.get("reservoir").is_none();
        is_each.then(|| given.check_keys(&[&["x", "y", "z"][..], &FACES].concat())).transpose()?;
        for (number, name) in FACES.into_iter().enumerate() {
            if let Some(own) = if is_each {
                given.get(name).or(given.get(&name[..1]))
            } else {
                Some(given).filter(|own| **own != Given::Nothing)
            } {
                self.faces[number] = self.face(own)?;
            }
        }
        match (0..6)
            .find(|&face| self.faces[face] == Face::Periodic && self.faces[face ^ 1] != Face::Periodic)
        {
            Some(face) => {
                Err(Error::input(format!("{} is periodic, so {} must be too", FACES[face], FACES[face ^ 1])))
            }
            None => Ok(()),
        }
    }

    fn read_laws(&mut self) -> Result<()> {
        let constants = self.network.initial(0)?[1].clone();
        let mut binder = Binder { rows: vec![None; constants.len()], constants, values: Vec::new() };
        for number in 0..self.network.reactions.len() {
            let mut own = self.network.reactions[number].clone();
            let name = own.name.clone();
            self.laws.push(about(&name, self.law(&mut own, &mut binder))?);
            self.happens.push(about(&name, self.places(&own))?);
            self.network.reactions[number] = own;
        }
        self.values = binder.values;
        if self.species.len() + self.network.reactions.iter().filter(|own| own.reactants.is_empty()).count()
            > MOST_SPECIES
        {
            return Err(Error::input("a lattice has at most 65,535 species and sources together"));
        }
        Ok(())
    }

    /// Mass action's catalysts join the reactants.
    fn law(&self, own: &mut Reaction, binder: &mut Binder) -> Result<SiteLaw> {
        self.network.check_values(&own.law, &binder.constants)?;
        if let Some((coefficient, factors)) = own.law.as_product(&|part| binder.is_fixed(part)) {
            let needs: Vec<_> =
                factors.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.len() as u32)).collect();
            let is_written = own.compartment.is_some() || factors.windows(2).all(|pair| pair[0] != pair[1]);
            if is_written
                && own.reactants.iter().all(|one| needs.iter().any(|need| need.0 == one.0 && need.1 >= one.1))
            {
                let litres = own.compartment.as_ref().map(|own| binder.value(own));
                let sites = litres.map_or(1.0, |own| {
                    if own.is_nan() { self.shape.sites() as f64 } else { own / self.shape.litres() }
                });
                if factors.len() != 1 && sites > 1e3 * self.shape.sites() as f64 {
                    let sizes =
                        [sites, self.shape.sites() as f64].map(|own| rounded(own * self.shape.litres()));
                    return Err(Error::input(format!(
                        "its compartment has {} L, and the whole lattice only {} L",
                        sizes[0], sizes[1]
                    ))
                    .help("give the compartment its true size, in `constants`"));
                }
                let rate = binder.value(&coefficient) * sites.powi(factors.len() as i32 - 1);
                own.reactants = needs;
                return match rate {
                    0.0..f64::MAX => Ok(SiteLaw::MassAction(rate)),
                    _ => Err(Error::input(format!("its rate constant is {}", rounded(rate)))
                        .help("a rate must be finite, and cannot be negative")),
                };
            }
        }
        if own.compartment.is_some() {
            let remedy =
                format!("give its law for one site: reactions: [#{{ name: \"{}\", rate: \"…\" }}]", own.name);
            Err(Error::input("its law is not mass action, so it cannot be scaled to a site").help(remedy))
        } else if own.law.has_time() {
            Err(Error::input("on a lattice a rate cannot use the time")
                .help("change `constants` between steps"))
        } else if own.reactants.is_empty() {
            Err(Error::input("on a lattice a `rate` of counts needs a reactant")
                .help("write its catalyst on both sides, as in \"G -> G + P\""))
        } else {
            Ok(SiteLaw::Formula(binder.bind(&own.law)))
        }
    }

    fn places(&self, own: &Reaction) -> Result<Vec<bool>> {
        let mut all =
            own.within.as_ref().map_or(Ok(vec![true; self.kinds.len()]), |names| self.picked(names))?;
        for (kind, happens) in all.iter_mut().enumerate() {
            *happens &= self.kinds[kind] == Kind::Open
                && own.reactants.iter().all(|one| self.species[one.0].within[kind]);
            if let Some(product) =
                own.changes.iter().find(|one| *happens && !self.species[one.0].within[kind])
            {
                let (name, kind) = (&self.network.species[product.0].name, &self.type_names[kind]);
                return Err(Error::input(format!(
                    "it would make `{name}` in `{kind}`, where that cannot be"
                ))
                .help("say where it happens, with `within`"));
            }
        }
        if !all.contains(&true) && own.within.as_ref().is_none_or(|names| !names.is_empty()) {
            return Err(Error::input("there is no type of site in which its reactants can meet"));
        }
        Ok(all)
    }

    /// Of binding that is too fast for the sites or the step. One warning stands for all.
    pub fn warn_of_binding(&self, host: &Host, step: f64) {
        let pairs = self.network.reactions.iter().zip(&self.laws).filter(|own| own.0.order() == 2);
        let pairs =
            pairs.filter_map(
                |(own, law)| if let SiteLaw::MassAction(rate) = law { Some((own, *rate)) } else { None },
            );
        let fastest: Vec<_> =
            self.classes.iter().map(|own| own.iter().copied().fold(0.0, f64::max)).collect();
        let slowing = |(own, rate): (&Reaction, f64)| {
            let together: f64 =
                own.reactants.iter().map(|one| f64::from(one.1) * fastest[self.species[one.0].class]).sum();
            if together > 0.0 && self.shape.sites() > 1 {
                0.25 * rate * own.reactants[0].1 as f64 * self.shape.spacing.powi(2) / together
            } else {
                0.0
            }
        };
        if let Some(worst) =
            pairs.clone().max_by(|a, b| slowing(*a).total_cmp(&slowing(*b))).filter(|&own| slowing(own) > 0.3)
        {
            let share = (100.0 / (1.0 + slowing(worst))).round();
            host.warn(&format!("rdme: on sites this small, diffusion limits `{}` to about {share}% of its rate; a larger `spacing` would limit it less", worst.0.name));
        }
        if let Some((own, rate)) = pairs
            .filter(|_| self.fastest() > 0.0 && self.shape.sites() > 1)
            .find(|own| own.1 * step > 1.0 + 1e-9)
        {
            host.warn(&format!(
                "rdme: for `{}`, c × step is {}, so its transients will err; give a shorter `step`",
                own.name,
                rounded(rate * step)
            ));
        }
    }
}
