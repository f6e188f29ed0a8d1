//! Reads a `.lm` file.

use super::super::Model;
use super::{DIFFUSION, MOST_VALUES, REACTION, SIZES, Space};
use crate::lattice::{Molecule, Shape};
use crate::network::{MOST_SPECIES, Network, Reaction};
use consort_sdk::{Error, Result, rounded};
use hdf5_pure::{AttrValue, DType, File, FormatError, H5Element};
use std::collections::HashMap;

fn damaged(place: &str) -> impl Fn(hdf5_pure::Error) -> Error {
    move |error| Error::input(format!("it is damaged or cut short at /{place}: {error}"))
}

/// What was looked for, unless the file never had it.
fn found<T>(outcome: std::result::Result<T, hdf5_pure::Error>, place: &str) -> Result<Option<T>> {
    match outcome {
        Err(hdf5_pure::Error::Format(FormatError::PathNotFound(_))) => Ok(None),
        other => other.map(Some).map_err(damaged(place)),
    }
}

struct Attributes(&'static str, HashMap<String, AttrValue>);

impl Attributes {
    fn of(file: &File, group: &'static str) -> Result<Self> {
        Ok(Self(
            group,
            found(file.group(group), group)?
                .map_or(Ok(HashMap::new()), |own| own.attrs())
                .map_err(damaged(group))?,
        ))
    }

    fn text(&self, name: &str) -> Option<&str> {
        let own = self.1.get(name)?;
        own.as_str()
            .or_else(|| own.as_strings()?.first().map(String::as_str))
            .map(|text| text.trim_matches(['\0', ' ']))
            .filter(|text| !text.is_empty())
    }

    fn number(&self, name: &str) -> Result<Option<f64>> {
        let numbers = self.1.get(name).and_then(|own| {
            own.to_f64s().or_else(|| Some(own.to_i64s()?.into_iter().map(|own| own as f64).collect()))
        });
        match (numbers, self.text(name)) {
            (Some(numbers), _) => Ok(numbers.first().copied()),
            (_, Some(text)) => text.parse().map(Some).map_err(|_| {
                Error::input(format!("/{} has \"{text}\" for `{name}`, which is no number", self.0))
            }),
            _ => Ok(None),
        }
    }

    fn count(&self, name: &str, most: usize) -> Result<usize> {
        match self.number(name)? {
            Some(count) if (0.0..=most as f64).contains(&count) && count.fract() == 0.0 => Ok(count as usize),
            _ => Err(Error::input(format!("/{} needs `{name}`, a whole number from 0 to {most}", self.0))),
        }
    }

    /// A time or an interval. Zero stands for none.
    fn span(&self, name: &str) -> Result<Option<f64>> {
        match self.number(name)? {
            Some(value) if !(0.0..f64::MAX).contains(&value) => Err(Error::input(format!(
                "/{} has {} for `{name}`, which is no time",
                self.0,
                rounded(value)
            ))),
            value => Ok(value.filter(|&value| value > 0.0)),
        }
    }

    /// Between commas. Those that it lacks are numbered.
    fn names(&self, name: &str, prefix: &str, count: usize) -> Vec<String> {
        let mut given = self.text(name).into_iter().flat_map(|text| text.split(','));
        (0..count)
            .map(|n| given.next().map_or_else(|| format!("{prefix}{n}"), |own| own.trim().to_owned()))
            .collect()
    }
}

/// A dataset of a shape. A lattice may also have its axes reversed, which gives true.
fn dataset<T: H5Element + Into<f64>>(
    file: &File,
    group: &str,
    name: &str,
    shape: &[usize],
) -> Result<(Vec<T>, bool)> {
    let (path, wanted) = (format!("{group}/{name}"), || shape.iter().map(|&own| own as u64));
    if shape.contains(&0) {
        return Ok((Vec::new(), false));
    }
    let own = found(file.dataset(&path), &path)?
        .ok_or_else(|| Error::input(format!("it has no /{path}, so it cannot be run")))?;
    let found = own.shape().map_err(damaged(&path))?;
    let is_reversed = !wanted().eq(found.iter().copied());
    if is_reversed && !(name.starts_with("Lattice") && wanted().rev().eq(found.iter().copied())) {
        return Err(Error::input(format!(
            "/{path} has the shape {found:?}, and the attributes say {shape:?}"
        )));
    } else if wanted().fold(1, u64::saturating_mul) > MOST_VALUES {
        return Err(Error::input(format!("/{path} has over two billion values")));
    } else if wanted().product::<u64>() > (1100 * file.file_size()).max(1 << 25) {
        // Deflate packs no more tightly.
        return Err(Error::input(format!(
            "/{path} has the shape {shape:?}, which is more than the file can hold"
        )));
    }
    let values: Vec<T> = own.read().map_err(damaged(&path))?;
    // HDF5 clamps and truncates what does not fit.
    let kind = own.dtype().map_err(damaged(&path))?;
    if matches!(kind, DType::I8 | DType::I16 | DType::I32 | DType::I64 | DType::F32 | DType::F64) {
        let exact: Vec<f64> = own.read().map_err(damaged(&path))?;
        let mut pairs = values.iter().map(|&own| own.into()).zip(exact);
        if let Some((_, value)) = pairs.find(|&(ours, theirs)| ours != theirs && !ours.is_nan()) {
            return Err(Error::input(format!("/{path} cannot hold {}", rounded(value))));
        }
    }
    Ok((values, is_reversed))
}

pub fn read(bytes: Vec<u8>, for_lattice: bool) -> Result<Model> {
    let file = File::from_bytes(bytes).map_err(damaged(""))?;
    let (size, whole) = (file.file_size(), file.superblock().eof_address);
    if size < whole {
        return Err(
            Error::input(format!("it is cut short, at {size} of {whole} bytes")).help("copy it again")
        );
    }
    let version = Attributes("", file.root().attrs().map_err(damaged(""))?).number("formatVersion")?;
    if !matches!(version, Some(2.0..=4.0)) {
        return Err(Error::input(format!(
            "its `formatVersion` is {}",
            version.map_or("missing".into(), rounded)
        ))
        .help("Lattice Microbes' files of versions 2 to 4 are read"));
    }
    let [parameters, chemistry, lattice] =
        ["Parameters", REACTION, DIFFUSION].map(|group| Attributes::of(&file, group));
    let (parameters, chemistry, lattice) = (parameters?, chemistry?, lattice?);
    if for_lattice && lattice.1.is_empty() {
        return Err(Error::input(format!("it has no /{DIFFUSION}, so it has no lattice"))
            .help("run a well-mixed model in a `pool`"));
    } else if !for_lattice && chemistry.1.is_empty() {
        return Err(Error::input(format!("it has no /{REACTION}, so it has nothing to run")));
    }
    let space = for_lattice.then(|| space(&file, &lattice, &parameters)).transpose()?;
    let species = if for_lattice { &lattice } else { &chemistry }.count("numberSpecies", MOST_SPECIES)?;
    let names = match file.dataset("Parameters/SpeciesNames").and_then(|own| own.read_string()) {
        Ok(names) if names.len() == species => names,
        _ => parameters.names("speciesNames", "species_", species),
    };
    let mut network = Network::default();
    let counts = if for_lattice {
        vec![0.0; species]
    } else {
        dataset(&file, REACTION, "InitialSpeciesCounts", &[species])?.0
    };
    for (name, count) in names.iter().zip(counts) {
        let lead = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
        let ours = format!("{lead}{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        if let Some(other) = network.species_called(&ours) {
            return Err(Error::input(format!(
                "its species `{}` and `{name}` would both be `{ours}`",
                names[other]
            ))
            .help("rename one, so that they differ in a letter or a digit"));
        }
        network.define(&ours, true, count.into())?;
    }
    if !chemistry.1.is_empty() {
        network.reactions =
            reactions(&file, species, chemistry.count("numberReactions", MOST_SPECIES)?, space.as_ref())?;
    }
    let (step, mut settings) = (parameters.span("timestep")?.filter(|_| for_lattice), Vec::new());
    let all = [
        ("step", "timestep"),
        ("end", "maxTime"),
        ("every", "writeInterval"),
        ("frames_every", "latticeWriteInterval"),
    ];
    for (ours, theirs) in all.into_iter().filter(|own| for_lattice || matches!(own.0, "end" | "every")) {
        let Some(value) = parameters.span(theirs)? else { continue };
        // Lattice Microbes 2.5 counts a lattice's intervals in steps, and writes them as whole numbers.
        let is_steps = version == Some(4.0)
            && theirs.ends_with("Interval")
            && value.fract() == 0.0
            && !parameters.text(theirs).is_some_and(|text| text.contains('.'));
        settings.push((ours, value * step.filter(|_| is_steps).unwrap_or(1.0)));
    }
    Ok(Model { network, space, settings })
}

fn space(file: &File, lattice: &Attributes, parameters: &Attributes) -> Result<Space> {
    let [nx, ny, nz] = SIZES.map(|name| lattice.count(name, Shape::LONGEST));
    let counts @ [nx, ny, nz] = [nx?, ny?, nz?];
    let spacing = lattice.number("latticeSpacing")?.unwrap_or(0.0);
    if !(1e-12..=0.1).contains(&spacing) {
        return Err(Error::input(format!(
            "its lattice of {nx}×{ny}×{nz} sites has a spacing of {}, which is not in metres",
            rounded(spacing)
        )));
    }
    let (species, kinds) =
        (lattice.count("numberSpecies", MOST_SPECIES)?, lattice.count("numberSiteTypes", 256)?);
    let (shape, slots) =
        (Shape::new(counts, spacing, [0.0; 3])?, lattice.count("particlesPerSite", 1 << 16)?);
    let diffusion: Vec<f64> = dataset(file, DIFFUSION, "DiffusionMatrix", &[kinds, kinds, species])?.0;
    let (types, types_reversed) = dataset::<u8>(file, DIFFUSION, "LatticeSites", &counts)?;
    let (held, held_reversed) = dataset::<u32>(file, DIFFUSION, "Lattice", &[nx, ny, nz, slots])?;
    if types.iter().any(|&own| usize::from(own) >= kinds) || held.iter().any(|&own| own as usize > species) {
        return Err(Error::input(
            "its lattice has a type of site or a species beyond those that it declares",
        ));
    } else if diffusion.iter().any(|own| !(0.0..f64::MAX).contains(own)) {
        return Err(Error::input("its DiffusionMatrix has a value that is negative or no number"));
    }
    let sites = 0..shape.sites();
    let held_by = |site: usize, slot: usize| {
        held[if held_reversed { slot * shape.sites() + site } else { shape.z_fastest(site) * slots + slot }]
    };
    Ok(Space {
        type_names: parameters.names("siteTypeNames", "type_", kinds),
        types: sites
            .clone()
            .map(|site| types[if types_reversed { site } else { shape.z_fastest(site) }])
            .collect(),
        molecules: sites
            .flat_map(|site| {
                (0..slots)
                    .filter_map(move |slot| held_by(site, slot).checked_sub(1))
                    .map(move |own| Molecule::new(site as u32, own))
            })
            .collect(),
        shape,
        diffusion,
    })
}

fn reactions(file: &File, species: usize, count: usize, space: Option<&Space>) -> Result<Vec<Reaction>> {
    let kinds: Vec<u32> = dataset(file, REACTION, "ReactionTypes", &[count])?.0;
    if let Some(number) = kinds.iter().position(|&kind| kind > 3) {
        return Err(Error::input(format!(
            "reaction {number} has the type {}, which is not supported",
            kinds[number]
        ))
        .help("types 0 to 3 are mass action; give other laws in a script, as a `rate`"));
    }
    let constants: Vec<f64> = dataset(file, REACTION, "ReactionRateConstants", &[count, 10])?.0;
    let changes: Vec<i32> = dataset(file, REACTION, "StoichiometricMatrix", &[species, count])?.0;
    let needs: Vec<u32> = dataset(file, REACTION, "DependencyMatrix", &[species, count])?.0;
    let places = space
        .map(|own| dataset::<u32>(file, DIFFUSION, "ReactionLocationMatrix", &[count, own.type_names.len()]))
        .transpose()?;
    let reaction = |number: usize| {
        let (kind, of) = (kinds[number], |own: usize| own * count + number);
        let reactants: Vec<_> = (0..species)
            .filter(|&own| needs[of(own)] & 1 != 0)
            .map(|own| (own, if kind == 3 { 2 } else { 1 }))
            .collect();
        let own = Reaction::new(format!("reaction_{number}"), [&reactants, &[]], 0.0.into());
        if own.order() != kind.min(2) {
            return Err(Error::input(format!(
                "reaction {number} has the type {kind}, and {} reactants",
                own.order()
            )));
        }
        // The constants are for the whole lattice.
        let scale = space.map_or(if kind == 3 { 0.5 } else { 1.0 }, |own| {
            (own.shape.sites() as f64).powi(kind.min(2) as i32 - 1)
        });
        let within = space.zip(places.as_ref()).map(|(own, (places, _))| {
            let names = own.type_names.iter().zip(&places[number * own.type_names.len()..]);
            names.filter(|own| *own.1 != 0).map(|own| own.0.clone()).collect()
        });
        let changes: Vec<_> =
            (0..species).map(|own| (own, changes[of(own)])).filter(|own| own.1 != 0).collect();
        if changes.iter().any(|&(species, change)| {
            change < -own.reactants.iter().find(|own| own.0 == species).map_or(0, |own| own.1 as i32)
        }) {
            return Err(Error::input(format!(
                "reaction {number} takes more of a species than its reactants have"
            )));
        }
        Ok(Reaction { changes, within, ..own.with_mass_action(&(constants[10 * number] * scale).into()) })
    };
    (0..count).map(reaction).collect()
}
