//! Writes a `.lm` file.

use super::{Frame, MOST_VALUES, Row, SIZES, Space};
use crate::lattice::{Molecule, Shape};
use consort_sdk::{Error, Result};
use hdf5_pure::{AttrValue, FileBuilder};

/// A lattice's molecules in their slots, which must be in order of site.
fn slots_of(shape: &Shape, molecules: &[Molecule], slots: usize) -> Result<Vec<u32>> {
    let mut all = vec![0; shape.sites() * slots];
    for own in molecules.chunk_by(|a, b| a.site() == b.site()) {
        if own.len() > slots {
            let (count, site) = (own.len(), shape.name(own[0].site()));
            return Err(Error::input(format!(
                "{site} has {count} molecules, and the file has room for {slots}"
            ))
            .help("give more `slots`, if its reader takes them"));
        }
        all[shape.z_fastest(own[0].site() as usize) * slots..]
            .iter_mut()
            .zip(own)
            .for_each(|(slot, own)| *slot = own.species() + 1);
    }
    Ok(all)
}

/// A file of version 4, with one simulation if there are frames.
pub fn write(
    space: &Space,
    names: &[String],
    rows: &[Row],
    frames: &[Frame],
    step: f64,
    slots: usize,
) -> Result<Vec<u8>> {
    let (shape, species, count) = (&space.shape, names.len(), rows.len());
    let (mut file, whole, text) =
        (FileBuilder::new(), |own: usize| AttrValue::U32(own as u32), AttrValue::AsciiString);
    let ([nx, ny, nz], is_narrow) = (shape.counts.map(u64::from), species < 256);
    if (shape.sites() as u64).saturating_mul(slots as u64) > MOST_VALUES {
        return Err(Error::input("a lattice would have over two billion slots").help("give fewer `slots`"));
    }
    macro_rules! put {
        ($group:expr, $name:expr, $values:expr, $shape:expr) => {{
            let (own, shape) = ($group.create_dataset($name), $shape.map(|own| own as u64));
            own.with_data($values).with_shape(&shape);
            if shape.len() > 2 && !shape.contains(&0) {
                own.with_chunks(&shape.map(|own| own.min(32))).with_deflate(1);
            }
        }};
    }
    macro_rules! put_lattice {
        ($group:expr, $name:expr, $molecules:expr) => {
            match (slots_of(shape, $molecules, slots)?, [nx, ny, nz, slots as u64]) {
                (all, size) if is_narrow => {
                    put!($group, $name, &all.iter().map(|&own| own as u8).collect::<Vec<_>>(), size)
                }
                (all, size) => put!($group, $name, &all, size),
            }
        };
    }
    let turned = |types: &[u8]| {
        let mut all = vec![0u8; types.len()];
        types.iter().enumerate().for_each(|(site, &own)| all[shape.z_fastest(site)] = own);
        all
    };
    file.with_userblock(512).with_userblock_content(b"LMH5");
    file.set_attr("formatVersion", whole(4));

    let (mut parameters, whole_frames): (_, Vec<_>) =
        (file.create_group("Parameters"), frames.iter().filter(|own| !own.types.is_empty()).collect());
    parameters.set_attr("timestep", text(format!("{step:e}")));
    parameters.set_attr("siteTypeNames", text(space.type_names.join(",")));
    parameters.set_attr("speciesNames", text(names.join(",")));
    let times: [Vec<_>; 2] =
        [frames.iter().map(|own| own.time).collect(), whole_frames.iter().map(|own| own.time).collect()];
    for (name, times) in
        ["writeInterval", "latticeWriteInterval"].into_iter().zip(&times).filter(|own| own.1.len() > 1)
    {
        parameters.set_attr(name, text(((times[1] - times[0]) / step).round().to_string()));
    }
    if let Some(end) = times[0].last() {
        parameters.set_attr("maxTime", text(end.to_string()));
    }
    parameters
        .create_dataset("SpeciesNames")
        .with_vlen_strings(&names.iter().map(String::as_str).collect::<Vec<_>>())
        .with_shape(&[species as u64, 1]);
    file.add_group(parameters.finish());

    let (mut kinds, mut constants) = (Vec::new(), vec![f64::NAN; 10 * count]);
    let (mut changes, mut needs, mut counts) =
        (vec![0i32; species * count], vec![0u32; species * count], vec![0u32; species]);
    for (number, row) in rows.iter().enumerate() {
        let order: u32 = row.reactants.iter().map(|own| own.1).sum();
        if order > 2 || row.coefficient.is_nan() {
            return Err(Error::input(format!(
                "`{}` is not mass action of up to second order, which is all that the format has",
                row.name
            )));
        }
        kinds.push(if row.reactants.len() < order as usize { 3 } else { order });
        constants[10 * number] = row.coefficient / (shape.sites() as f64).powi(order as i32 - 1);
        row.reactants.iter().for_each(|own| needs[own.0 * count + number] = 1);
        row.changes.iter().for_each(|own| changes[own.0 * count + number] = own.1);
    }
    space.molecules.iter().for_each(|own| counts[own.species() as usize] += 1);
    let mut model = file.create_group("Model");
    let (mut chemistry, mut lattice, types) =
        (model.create_group("Reaction"), model.create_group("Diffusion"), space.type_names.len());
    for group in [&mut chemistry, &mut lattice] {
        group.set_attr("numberSpecies", whole(species));
        group.set_attr("numberReactions", whole(count));
    }
    put!(chemistry, "InitialSpeciesCounts", &counts, [species]);
    put!(chemistry, "ReactionTypes", &kinds, [count]);
    put!(chemistry, "ReactionRateConstants", &constants, [count, 10]);
    put!(chemistry, "StoichiometricMatrix", &changes, [species, count]);
    put!(chemistry, "DependencyMatrix", &needs, [species, count]);
    let sizes = SIZES.into_iter().zip(shape.counts.map(|own| own as usize));
    for (name, own) in sizes.chain([
        ("particlesPerSite", slots),
        ("numberSiteTypes", types),
        ("bytes_per_particle", if is_narrow { 1 } else { 4 }),
    ]) {
        lattice.set_attr(name, whole(own));
    }
    lattice.set_attr("latticeSpacing", AttrValue::F64(shape.spacing));
    put!(lattice, "DiffusionMatrix", &space.diffusion, [types, types, species]);
    put!(
        lattice,
        "ReactionLocationMatrix",
        &rows.iter().flat_map(|row| row.happens.iter().map(|&own| u32::from(own))).collect::<Vec<_>>(),
        [count, types]
    );
    put!(lattice, "LatticeSites", &turned(&space.types), [nx, ny, nz]);
    put_lattice!(lattice, "Lattice", &space.molecules);
    model.add_group(chemistry.finish());
    model.add_group(lattice.finish());
    file.add_group(model.finish());

    let mut all = file.create_group("Simulations");
    if !frames.is_empty() {
        let mut run = all.create_group("0000001");
        let (mut lattices, mut sites) = (run.create_group("Lattice"), run.create_group("Sites"));
        put!(
            run,
            "SpeciesCounts",
            &frames.iter().flat_map(|own| &own.counts).map(|&own| own as i32).collect::<Vec<_>>(),
            [frames.len(), species]
        );
        for (name, times) in
            [("SpeciesCountTimes", &times[0]), ("LatticeTimes", &times[1]), ("SiteTimes", &times[1])]
        {
            put!(run, name, times, [times.len()]);
        }
        for (number, frame) in whole_frames.iter().enumerate() {
            put_lattice!(lattices, &format!("{number:010}"), &frame.molecules);
            put!(sites, &format!("{number:010}"), &turned(&frame.types), [nx, ny, nz]);
        }
        run.add_group(lattices.finish());
        run.add_group(sites.finish());
        all.add_group(run.finish());
    }
    file.add_group(all.finish());
    file.finish().map_err(|error| Error::failed(format!("the file cannot be made: {error}")))
}
