//! From the parameters to an instance.

use consort_expr::Runner;
use consort_sdk::bytemuck::Zeroable;
use consort_sdk::manifest::Field;
use consort_sdk::ranks::Team;
use consort_sdk::units::Unit;
use consort_sdk::{AnyTable, ElementType, Engine, Error, Given, Host, Params, Result, Time, rounded};

use crate::domain::{Domain, Shape, spell};
use crate::engine::{Flood, Gauges};
use crate::fields::Shown;
use crate::input::cover::{Cover, Reader};
use crate::input::{named, place, terrain, unit};
use crate::mail::Mail;
use crate::model::drivers::{Drivers, SoluteName};
use crate::model::tiles::Layout;
use crate::model::*;
use crate::params::{FloodParams, Infiltration, Law, Precision, Scheme, SoluteParams};
use crate::partition::Part;

/// The Earth has no deeper water, and single precision could not square much more.
pub const DEEPEST: f64 = 1e5;
pub const ROUGHEST: f64 = 100.0;
/// In m/s: over ten times the record for a minute.
pub const HEAVIEST_RAIN: f64 = 0.01;

/// Lays out values for each cell in the tiles.
struct Filler<'a> {
    host: &'a Host,
    domain: &'a Domain,
    layout: &'a Layout,
    real: ElementType,
}

impl Filler<'_> {
    fn cover(&self, given: &Given, of: Unit, usual: f64) -> Result<Cover> {
        Reader { host: self.host, domain: self.domain, unit: of, is_smooth: false }
            .read(given, Cover::All(usual))
    }

    /// A buffer of `room` parts, of which the first `parts` get values. `outside` is for the places without a cell.
    fn reals(
        &self,
        label: &str,
        [parts, room]: [usize; 2],
        outside: f64,
        value: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Result<consort_sdk::Buffer<u8>> {
        let (layout, slots) = (self.layout, self.layout.slots());
        let mut buffer = self.host.buffer(label, room * slots * self.real.bytes())?;
        fill_reals(self.host, &mut buffer, self.real, parts * slots, |n| {
            layout.cell(n % slots).map_or(outside, |cell| value(n / slots, cell))
        })
        .map(|()| buffer)
    }
}

pub fn create(host: &Host, mut params: FloodParams) -> Result<Flood> {
    if params.terrain == Given::Nothing {
        return Err(Error::input("the parameter `terrain` is missing")
            .help("give a raster or a mesh, as in terrain: read(\"dem.tif\")"));
    }
    let (domain, bed) = terrain::read(host, &mut params)?;
    let bed = Reader { host, domain: &domain, unit: unit("m"), is_smooth: true }
        .read(&params.bed, Cover::Each(bed));
    let bed = bed
        .and_then(|own| {
            own.within(&domain, -DEEPEST, DEEPEST)
                .map_err(|error| error.help("the file may lack its nodata value"))
        })
        .map_err(named("bed"))?;
    let inside = || (0..domain.count()).filter(|&cell| domain.is_inside(cell));
    if let Some(cell) = inside().find(|&cell| [-9999.0, -32767.0, -32768.0].contains(&bed.at(cell))) {
        host.warn(&format!(
            "flood: the bed of {} is at {} m, which may be a nodata value that its file does not declare",
            domain.name(cell),
            bed.at(cell)
        ));
    }
    // Single precision resolves beds best near zero.
    let (real, datum) = (
        if params.precision == Precision::F32 { ElementType::F32 } else { ElementType::F64 },
        inside().map(|cell| bed.at(cell)).fold(f64::MAX, f64::min),
    );
    let datum = if datum.abs() < 16.0 { 0.0 } else { datum.round() };
    let solutes = params
        .solutes
        .0
        .iter()
        .map(|(name, own)| solute(name, own).map_err(|error| error.within(format!("`{name}`"))));
    let (names, kinds): (Vec<_>, Vec<_>) = solutes.collect::<Result<_>>().map_err(named("solutes"))?;
    let own_fields: Vec<_> = names.iter().flat_map(crate::fields::of_solute).collect();
    check_names(
        &own_fields.iter().cloned().chain(names.iter().map(crate::fields::at_gauges)).collect::<Vec<_>>(),
    )
    .map_err(named("solutes"))?;
    let frames = rain_frames(&mut params.rain).map_err(named("rain"))?;
    if params.scheme == Scheme::Roe && (params.rain != Given::Nothing || !frames.is_empty()) {
        host.warn("flood: `roe` overestimates films of rain that are thinner than the bed's steps; `muscl` does not");
    }
    let in_rain: Vec<_> = kinds.iter().map(|own| own.in_rain).collect();
    let mut drivers = Drivers::new(&domain, datum, &names, &params, &params.rain, &in_rain)?;
    for name in drivers.sunken(|cell| bed.at(cell)) {
        host.warn(&format!(
            "flood: `{name}` has its level below the bed all along it; levels are elevations, and not heights"
        ));
    }
    // A neighbour's outflow is cut by what all its walls would pass. Slopes reach a ring further, and a solute's another.
    let is_muscl = params.scheme == Scheme::Muscl;
    let rings = 2 + usize::from(is_muscl) + usize::from(is_muscl && !kinds.is_empty());
    let (part, cells) = Part::new(host, &domain, &drivers, rings, params.local_steps)?;
    let layout = Layout::new(host, &domain, cells, is_muscl);
    let (filler, slots, mut buffers, mut model) = (
        Filler { host, domain: &domain, layout: &layout, real },
        layout.slots(),
        Buffers::new(host)?,
        Model::zeroed(),
    );
    let mut variant = Variant {
        scheme: params.scheme,
        real,
        is_raster: domain.as_mesh().is_none(),
        is_local: params.local_steps,
        is_partitioned: !part.ranks.is_alone(),
        sides: if domain.as_mesh().is_some_and(|mesh| mesh.corners.iter().all(|own| own[3] == NONE)) {
            3
        } else {
            4
        },
        cut: 0,
        halo: 0,
        walls: 0,
        disperses: kinds.iter().any(|own| own.disperses != 0),
        loses: params.infiltration.is_some() || kinds.iter().any(|own| own.decay > 0.0),
    };
    layout.measure(host, &domain, &mut variant);
    let (copies, sides, count) = (1 + variant.stages() as usize, variant.sides, kinds.len());

    let stored = |cell: usize| {
        if real == ElementType::F32 { ((bed.at(cell) - datum) as f32).into() } else { bed.at(cell) - datum }
    };
    let (level, depth) = (
        filler.cover(&params.level, unit("m"), f64::NAN).map_err(named("level"))?,
        filler.cover(&params.depth, unit("m"), 0.0),
    );
    let depth = depth.and_then(|own| own.within(&domain, 0.0, DEEPEST)).map_err(named("depth"))?;
    if params.level != Given::Nothing && params.depth != Given::Nothing {
        return Err(Error::input("give `level` or `depth`, and not both"));
    } else if let Some(cell) = inside()
        .take_while(|_| params.level != Given::Nothing)
        .find(|&cell| level.at(cell) - bed.at(cell) > DEEPEST)
    {
        return Err(named("level")(Error::input(format!("it lies over 100 km above {}", domain.name(cell)))));
    }
    let depth_of = |cell: usize| (level.at(cell) - datum - stored(cell)).max(depth.at(cell));
    buffers.water = filler.reals("the water", [1, 3 * copies], 0.0, |_, cell| depth_of(cell))?;
    buffers.beds = filler.reals("the bed", [1; 2], OUTSIDE.into(), |_, cell| stored(cell))?;
    let usual = if params.manning == Given::Nothing { 0.03 } else { f64::NAN };
    let manning = filler
        .cover(&params.manning, Unit::default(), usual)
        .and_then(|own| own.within(&domain, 0.0, ROUGHEST))
        .map_err(named("manning"))?;
    let fingerprints = [bed.fingerprint(&domain), manning.fingerprint(&domain), 0.0];
    if manning.clone().within(&domain, 0.0, 2.0).is_err() {
        host.warn("flood: `manning` is above 2 in places; it is Manning's n, not Strickler's k or a class of land cover");
    }
    match manning {
        Cover::All(value) => model.rules.manning = value.into(),
        each => buffers.manning = filler.reals("the roughness", [1; 2], 0.0, |_, cell| each.at(cell))?,
    }
    let initial = params.solutes.0.iter().zip(&names).map(|((name, own), (_, unit))| {
        filler
            .cover(&own.initial, unit.clone(), 0.0)
            .and_then(|own| own.within(&domain, 0.0, 1e30))
            .map_err(|error| error.within(format!("`{name}`: `initial`")))
    });
    let initial = initial.collect::<Result<Vec<_>>>().map_err(named("solutes"))?;
    buffers.amounts = filler.reals("the solutes", [count, count * copies], 0.0, |solute, cell| {
        initial[solute].at(cell) * depth_of(cell)
    })?;
    if let Some(given) = &params.infiltration {
        let (law, constants) = soil(&filler, given).map_err(named("infiltration"))?;
        (model.rules.infiltration, buffers.soaked) = (law, host.buffer("what has soaked in", slots)?);
        buffers.soil =
            filler.reals("the soil", [constants.len(), 3], 0.0, |part, cell| constants[part].at(cell))?;
    }

    let (mut tiles, neighbours) = layout.records(host, &domain);
    (model.slots, model.all_slots, model.solute_count) = (slots as u32, part.all_slots as u32, count as u32);
    let records = drivers.build(host, &layout, sides, &mut tiles, &mut model, &mut buffers)?;
    buffers.outer = host.buffer_from("a list of tiles", &part.mark(&layout, &mut tiles))?;
    layout.build(host, &domain, &variant, &mut buffers)?;
    if variant.disperses || (params.scheme == Scheme::Muscl && (count > 0 || !variant.is_raster)) {
        (buffers.slopes, buffers.extras) = (
            layout.side_geometry(host, &domain, &variant, false)?,
            host.buffer("the solutes' slopes", count * slots)?,
        );
    }
    if count > 0 {
        (buffers.across, buffers.fluxes) = (
            drivers.across(host, &layout, sides, false)?,
            host.buffer("the fluxes", sides * slots * real.bytes())?,
        );
        (buffers.solutes, buffers.losses) = (
            host.buffer_from("the solutes", &kinds)?,
            host.buffer("the solutes' losses", count * slots / 32)?,
        );
    }
    if variant.disperses {
        (buffers.faces, buffers.stirring) =
            (layout.side_geometry(host, &domain, &variant, true)?, host.buffer("the turbulence", slots)?);
        buffers.mixes_with = drivers.across(host, &layout, sides, true)?;
        buffers.concentrations = host.buffer("the concentrations", count * slots * real.bytes())?;
    }
    if variant.is_local {
        buffers.pending = host.buffer(
            "the fluxes between levels",
            (3 + count) * variant.stages() as usize * sides * slots * real.bytes(),
        )?;
        buffers.levels = host.buffer("the tiles' levels", 2 * slots / TILE)?;
    }
    (buffers.peaks, buffers.times) = (
        filled(host, "the maxima", slots, |_| [0.0, 0.0, 0.0, -1.0])?,
        filled(host, "the times of flooding", slots, |_| [-1.0, 0.0])?,
    );
    (buffers.tiles, buffers.neighbours) =
        (host.buffer_from("the tiles", &tiles)?, host.buffer_from("the tiles", &neighbours)?);
    for list in [&mut buffers.awake, &mut buffers.active, &mut buffers.recalled, &mut buffers.recalled_at] {
        *list = host.buffer("a list of tiles", tiles.len())?;
    }
    (buffers.overdrawn_at, buffers.shares) =
        (host.buffer("the overdrawn cells", slots / 32)?, host.buffer("the overdrawn cells", slots)?);
    (buffers.paces, buffers.control) =
        (host.buffer("the tiles' waves", tiles.len())?, host.buffer("the clock", 1)?);

    let rules = &mut model.rules;
    (rules.gravity, rules.dry_depth, rules.flood_depth) =
        (params.gravity.into(), params.dry_depth.into(), params.flood_depth as f32);
    (rules.longest, rules.substeps) = (1e300, 1);
    if let Shape::Raster { grid, .. } = &domain.shape {
        let [dx, dy] = [grid.steps[0][0], grid.steps[1][1]];
        (rules.spacing, rules.inverse_area, rules.inverse_width) =
            ([dx.into(), dy.into()], (1.0 / (dx * dy)).into(), (1.0 / dx.min(dy)) as f32);
    }
    let mut flood = Flood {
        host: host.clone(),
        runner: Runner::new(host, host.has_gpu())?,
        gauges: params
            .gauges
            .as_ref()
            .map_or_else(|| Ok(Gauges::default()), |table| gauges(&domain, table))
            .map_err(named("gauges"))?,
        drivers: drivers.names.iter().cloned().zip(records).collect(),
        shown: Shown::new(host)?,
        pixels: None,
        control: Control { stamp: 1, ..Control::zeroed() },
        now: Time::ZERO,
        needs_survey: Some(true),
        surveyed_at: 0,
        has_uniform_roughness: buffers.manning.is_empty(),
        start: Vec::new(),
        rain_since: 0.0,
        rain_rate: 0.0,
        frames_shown: Some(0),
        cpu: Default::default(),
        gpu: None,
        mail: variant
            .is_partitioned
            .then(|| Mail::new(host, &part, &layout, (3 + count) * real.bytes()))
            .transpose()?,
        part,
        solutes: names,
        fingerprints,
        domain,
        layout,
        datum,
        variant,
        model,
        buffers,
        frames,
        own_fields,
    };
    flood.start = flood.stores()?;
    flood.configure(params)?;
    (0..flood.frames.len()).try_for_each(|number| flood.frame(number).map(drop))?;
    flood.follow_frames().map(|()| flood)
}

fn check_names(fields: &[Field]) -> Result<()> {
    let mut taken: Vec<_> = Flood::manifest()
        .fields
        .into_iter()
        .map(|own| own.name)
        .chain(crate::fields::of_mesh().map(|own| own.name))
        .chain(FloodParams::parameters().into_iter().map(|own| own.name))
        .collect();
    taken.extend(["x", "y", "z", "id", "position", "area", "volume", "index", "spacing"].map(String::from));
    for Field { name, .. } in fields {
        if !(name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
        {
            return Err(Error::input(format!(
                "`{name}` cannot name a field: use letters, digits and underscores"
            )));
        } else if taken.contains(name) {
            return Err(
                Error::input(format!("the engine has a `{name}` already")).help("choose another name")
            );
        }
        taken.push(name.clone());
    }
    Ok(())
}

fn solute(name: &str, given: &SoluteParams) -> Result<(SoluteName, Solute)> {
    let first = match &given.initial {
        Given::List(layers) => layers.first().map(|own| own.get("value").unwrap_or(own)),
        own => Some(own.get("value").unwrap_or(own)),
    };
    let own =
        given.unit.as_deref().map_or_else(|| Ok(first.map(Given::unit).unwrap_or_default()), Unit::parse)?;
    let pair = |given: &Given, of: Unit, name: &str| match given
        .numbers(&of)
        .map_err(|error| error.within(format!("`{name}`")))?[..]
    {
        [both] if both >= 0.0 => Ok([both; 2]),
        [along, across] if along.min(across) >= 0.0 => Ok([along, across]),
        _ => Err(Error::input(format!("`{name}` takes one value or two, and none below zero"))),
    };
    let [along, across] = match (&given.dispersion, &given.turbulence) {
        (Given::Nothing, Given::Nothing | Given::Flag(false)) => [0.0; 2],
        (Given::Nothing, Given::Flag(true)) => [5.93, 0.23],
        (Given::Nothing, factors) => pair(factors, Unit::default(), "turbulence")?,
        (constants, Given::Nothing | Given::Flag(false)) => pair(constants, unit("m^2/s"), "dispersion")?,
        _ => return Err(Error::input("give `dispersion` or `turbulence`, and not both")),
    };
    let in_rain =
        if given.in_rain == Given::Nothing { 0.0 } else { pair(&given.in_rain, own.clone(), "in_rain")?[0] };
    let (disperses, is_turbulent) =
        ((along + across > 0.0).into(), (given.dispersion == Given::Nothing).into());
    Ok((
        (name.to_owned(), own),
        Solute { decay: given.decay, along, across, in_rain, disperses, is_turbulent },
    ))
}

fn soil(filler: &Filler, given: &Infiltration) -> Result<(u32, Vec<Cover>)> {
    let all = [
        (Law::GreenAmpt, "conductivity", &given.conductivity, "m/s", [0.0, 1.0]),
        (Law::GreenAmpt, "suction", &given.suction, "m", [0.0, 100.0]),
        (Law::GreenAmpt, "deficit", &given.deficit, "", [0.0, 1.0]),
        (Law::Horton, "initial_rate", &given.initial_rate, "m/s", [0.0, 1.0]),
        (Law::Horton, "final_rate", &given.final_rate, "m/s", [0.0, 1.0]),
        (Law::Horton, "decay", &given.decay, "1/s", [1e-12, 1e3]),
        (Law::Scs, "curve_number", &given.curve_number, "", [1.0, 100.0]),
    ];
    let mut constants = Vec::new();
    for (law, name, value, of, [least, most]) in all {
        match (law == given.law, *value != Given::Nothing) {
            (true, true) => {
                let cover = filler
                    .cover(value, unit(of), f64::NAN)
                    .and_then(|own| own.within(filler.domain, least, most));
                constants.push(cover.map_err(|error| error.within(format!("`{name}`")))?);
            }
            (false, false) => {}
            (needs, _) => {
                return Err(Error::input(format!(
                    "this law {} `{name}`",
                    if needs { "needs its" } else { "takes no" }
                )));
            }
        }
    }
    Ok((GREEN_AMPT + given.law as u32, constants))
}

/// Takes the rain if it is a list of maps in time.
fn rain_frames(rain: &mut Given) -> Result<Vec<(Time, Given)>> {
    let mut frames: Vec<(Time, Given)> = Vec::new();
    if !matches!(rain, Given::List(items) if items.first().is_some_and(|own| own.get("time").is_some() && own.get("rate").is_some()))
    {
        return Ok(frames);
    }
    let Given::List(items) = std::mem::take(rain) else { unreachable!("it was just matched") };
    for (number, item) in items.iter().enumerate() {
        let frame = || {
            item.check_keys(&["time", "rate"])?;
            let time = Time::from_seconds(item.required("time")?.number(&unit("s"))?)?;
            match frames.last() {
                Some((before, _)) if *before >= time => {
                    Err(Error::input(format!("the times go backwards, from {before} to {time}")))
                }
                _ => consort_sdk::unit_factor(&item.required("rate")?.unit(), &unit("m/s"), None)
                    .and_then(|_| Ok((time, item.required("rate")?.clone()))),
            }
        };
        frames.push(frame().map_err(|error| error.within(format!("item {number} of the list")))?);
    }
    Ok(frames)
}

fn gauges(domain: &Domain, table: &AnyTable) -> Result<Gauges> {
    let points =
        if table.0.is_empty() { Vec::new() } else { place::positions(&Given::Table(table.clone()))? };
    let names: Vec<String> =
        match table.0.iter().find(|own| own.0.eq_ignore_ascii_case("name")).map(|own| &own.1) {
            Some(Given::Labels { words, rows, .. }) => {
                rows.iter().map(|&row| words[row as usize].clone()).collect()
            }
            Some(numbers) => numbers.numbers(&Unit::default())?.into_iter().map(rounded).collect(),
            None => (1..=points.len()).map(|number| number.to_string()).collect(),
        };
    let cell = |(point, name): (&[f64; 2], &String)| {
        domain
            .locate(*point)
            .ok_or_else(|| domain.missed(&format!("the gauge `{name}`, at {},", spell(*point))))
    };
    Ok(Gauges {
        are_named: table.0.iter().any(|own| own.0.eq_ignore_ascii_case("name")),
        cells: points.iter().zip(&names).map(cell).collect::<Result<_>>()?,
        points,
        names,
    })
}
