//! Boundaries, weirs, sections, sources and culverts, from the parameters to the model's records.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use consort_sdk::bytemuck::Zeroable;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Given, Host, Result, rounded};

use super::tiles::Layout;
use super::*;
use crate::domain::{Domain, length, middle, minus, spell};
use crate::input::place::{Place, Wall};
use crate::input::series::Series;
use crate::input::terrain::numbers_below;
use crate::input::{named, unit};
use crate::params::{Boundary, BoundaryKind, Culvert, FloodParams, Inflow};
use crate::setup::HEAVIEST_RAIN;

/// A solute's name, and the unit of its concentration.
pub type SoluteName = (String, Unit);

pub struct Drivers<'a> {
    domain: &'a Domain,
    datum: f64,
    solutes: &'a [SoluteName],
    pub names: Vec<String>,
    all: Vec<Driver>,
    curves: Vec<Curve>,
    rows: Vec<[f64; 2]>,
    /// Until they are built, these three go by the user's numbers for the cells, and then by places.
    openings: Vec<Opening>,
    members: Vec<u32>,
    /// Each cell's zone, unless all are in the first, and each zone's sources.
    zones: Vec<u16>,
    sources: Vec<Vec<u32>>,
    /// The walls that a boundary or a weir has, with its number.
    taken: HashMap<Wall, usize>,
}

fn within<T>(name: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.within(format!("`{name}`")))
}

impl<'a> Drivers<'a> {
    /// `rain` has the parameter's zones or series, and `in_rain` each solute's concentration there.
    pub fn new(
        domain: &'a Domain,
        datum: f64,
        solutes: &'a [SoluteName],
        params: &FloodParams,
        rain: &Given,
        in_rain: &[f64],
    ) -> Result<Self> {
        let (names, all, curves, rows, openings, members, zones, taken) = Default::default();
        let mut own = Self {
            domain,
            datum,
            solutes,
            names,
            all,
            curves,
            rows,
            openings,
            members,
            zones,
            sources: vec![Vec::new()],
            taken,
        };
        let boundaries = params.boundaries.as_deref().unwrap_or_default();
        let edges: Vec<_> = if boundaries.is_empty() { Vec::new() } else { domain.edges().collect() };
        let is_rest = |own: &Boundary| own.along == Given::Text("all".into());
        for takes_rest in [false, true] {
            for (n, given) in boundaries.iter().enumerate().filter(|own| is_rest(own.1) == takes_rest) {
                let name = given.name.as_ref().or(if let Given::Text(name) = &given.along {
                    Some(name)
                } else {
                    None
                });
                own.add(name, "boundary", n, |own| own.boundary(given, &edges, takes_rest))
                    .map_err(named("boundaries"))?;
            }
        }
        for (n, given) in params.weirs.iter().flatten().enumerate() {
            let weir = |own: &mut Self| {
                let level =
                    own.curve(within("crest", Series::new(&given.crest, &unit("m")))?.above(datum, 1));
                Ok(Driver { level, number: given.coefficient, ..own.line(WEIR, &given.along)? })
            };
            own.add(given.name.as_ref(), "weir", n, weir).map_err(named("weirs"))?;
        }
        for (n, given) in params.sections.iter().flatten().enumerate() {
            own.add(given.name.as_ref(), "section", n, |own| own.line(SECTION, &given.along))
                .map_err(named("sections"))?;
        }
        let zones = if let Given::List(zones) = rain { &zones[..] } else { std::slice::from_ref(rain) };
        for (n, zone) in zones.iter().enumerate().filter(|own| *own.1 != Given::Nothing) {
            let name = if let Some(Given::Text(name)) = zone.get("name") {
                Some(name.clone())
            } else {
                (zones.len() == 1).then(|| "rain".into())
            };
            own.add(name.as_ref(), "rain", n, |own| own.rain(zone, in_rain)).map_err(named("rain"))?;
        }
        for (n, given) in params.inflows.iter().flatten().enumerate() {
            own.add(given.name.as_ref(), "inflow", n, |own| own.inflow(given)).map_err(named("inflows"))?;
        }
        for (n, given) in params.culverts.iter().flatten().enumerate() {
            own.add(given.name.as_ref(), "culvert", n, |own| own.culvert(given, params.gravity))
                .map_err(named("culverts"))?;
        }
        Ok(own)
    }

    fn add(
        &mut self,
        name: Option<&String>,
        kind: &str,
        number: usize,
        make: impl FnOnce(&mut Self) -> Result<Driver>,
    ) -> Result<()> {
        let name = name.cloned().unwrap_or_else(|| format!("{kind} {}", number + 1));
        if self.names.contains(&name) {
            return Err(
                Error::input(format!("two things are called `{name}`")).help("give each a `name` of its own")
            );
        }
        let driver = within(&name, make(self))?;
        self.all.push(driver);
        self.names.push(name);
        self.curves.resize(self.all.len() * self.solutes.len(), Curve::zeroed());
        Ok(())
    }

    fn curve(&mut self, series: Series) -> Curve {
        let first = self.rows.len() as u32;
        self.rows.extend(&series.rows);
        Curve { first, count: series.rows.len() as u32, period: series.period }
    }

    /// The weirs and the boundaries whose level is always over a metre below their lowest bed, as a height in place of an elevation is.
    pub fn sunken(&self, bed: impl Fn(usize) -> f64) -> Vec<&str> {
        let mut lowest = vec![f64::INFINITY; self.all.len()];
        self.taken.iter().for_each(|(wall, &number)| lowest[number] = lowest[number].min(bed(wall.0)));
        let is_sunken = |&number: &usize| {
            let Curve { first, count, .. } = self.all[number].level;
            let rows = &self.rows[first as usize..][..count as usize];
            count > 0
                && lowest[number].is_finite()
                && rows.iter().all(|row| row[1] + self.datum < lowest[number] - 1.0)
        };
        (0..self.all.len()).filter(is_sunken).map(|number| self.names[number].as_str()).collect()
    }

    fn concentrations(&mut self, given: &[(String, Given)]) -> Result<()> {
        if let Some((name, _)) = given.iter().find(|own| self.solutes.iter().all(|solute| solute.0 != own.0))
        {
            return Err(Error::unknown("solute", name, self.solutes.iter().map(|own| own.0.as_str())));
        }
        for (name, unit) in self.solutes {
            let series = given
                .iter()
                .find(|own| own.0 == *name)
                .map(|own| within(name, Series::new(&own.1, unit).and_then(Series::not_negative)));
            let curve = self.curve(series.transpose()?.unwrap_or_default());
            self.curves.push(curve);
        }
        Ok(())
    }

    fn narrowest(&self, cells: impl Iterator<Item = usize>) -> f64 {
        cells
            .take(if self.domain.as_mesh().is_some() { usize::MAX } else { 1 })
            .map(|cell| 1.0 / self.domain.polygon(cell).width())
            .fold(0.0, f64::max)
    }

    fn open(&mut self, kind: u32, walls: BTreeMap<Wall, f64>) -> Result<Driver> {
        let (first, driver) = (self.openings.len() as u32, self.all.len());
        for (&(cell, side), &along) in &walls {
            let (polygon, other) =
                (self.domain.polygon(cell), self.domain.across(cell, side).unwrap_or((cell, side)));
            if let Some(earlier) =
                (kind != SECTION).then(|| self.taken.insert(other.min((cell, side)), driver)).flatten()
            {
                let (at, name) = (
                    spell(middle(polygon.side(side))),
                    self.names.get(earlier).map_or("itself", String::as_str),
                );
                return Err(Error::input(format!("it overlaps `{name}` at {at}")));
            }
            let (normal, cells) = (polygon.normal(side), [cell, other.0].map(|own| own as u32));
            self.openings.push(Opening {
                cells,
                driver: driver as u32,
                side: side as u32,
                normal: normal.map(|part| part / length(normal)),
                length: length(normal),
                along,
            });
        }
        let inverse_width = self.narrowest(walls.keys().map(|wall| wall.0));
        Ok(Driver {
            kind,
            first,
            counts: [walls.len() as u32, 0],
            is_measured: (kind <= RATING).into(),
            inverse_width,
            ..Driver::zeroed()
        })
    }

    fn boundary(&mut self, given: &Boundary, edges: &[Wall], takes_rest: bool) -> Result<Driver> {
        let (walls, place): (BTreeSet<_>, _) = match (&given.along, &given.nodes, self.domain.as_mesh()) {
            _ if takes_rest => (
                edges.iter().copied().filter(|wall| !self.taken.contains_key(wall)).collect(),
                "the rest".into(),
            ),
            (Given::Nothing, nodes, Some(mesh)) if *nodes != Given::Nothing => {
                let nodes: HashSet<_> =
                    within("nodes", numbers_below(nodes, 0.0, mesh.nodes.len()))?.into_iter().collect();
                (
                    edges
                        .iter()
                        .copied()
                        .filter(|&(cell, side)| mesh.ends(cell, side).iter().all(|end| nodes.contains(end)))
                        .collect(),
                    "its list of nodes".into(),
                )
            }
            (along, Given::Nothing, _) => Place::new(along, self.domain.crs.as_ref())
                .and_then(|place| Ok((place.along(self.domain, edges)?, place.describe())))?,
            _ => return Err(Error::input("`nodes` is for a mesh, in place of `along`")),
        };
        if walls.is_empty() {
            return Err(Error {
                message: format!("{place} touches no edge of the domain"),
                ..self.domain.missed("")
            });
        }
        let (kind, needs): (_, &[&str]) = match given.kind {
            BoundaryKind::Inflow => (INFLOW, &["discharge"]),
            BoundaryKind::Level => (LEVEL, &["level"]),
            BoundaryKind::Supercritical => (SUPERCRITICAL, &["discharge", "level"]),
            BoundaryKind::Rating => (RATING, &["rating"]),
            BoundaryKind::Free => (FREE, &[]),
            BoundaryKind::Froude => (FROUDE, &["froude"]),
            BoundaryKind::NormalDepth => (NORMAL_DEPTH, &["slope"]),
        };
        let is_given = [("discharge", &given.discharge), ("level", &given.level), ("rating", &given.rating)]
            .map(|(name, own)| (name, *own != Given::Nothing));
        for (name, is_given) in
            is_given.into_iter().chain([("froude", given.froude.is_some()), ("slope", given.slope.is_some())])
        {
            if is_given != needs.contains(&name) {
                return Err(Error::input(format!(
                    "this kind of boundary {} `{name}`",
                    if is_given { "takes no" } else { "needs its" }
                )));
            }
        }
        let mut own = self.open(kind, walls.into_iter().map(|wall| (wall, 1.0)).collect())?;
        own.number = given.froude.or(given.slope).unwrap_or(0.0);
        if needs.contains(&"discharge") {
            own.value = self.curve(within(
                "discharge",
                Series::new(&given.discharge, &unit("m^3/s")).and_then(Series::not_negative),
            )?);
        } else if kind == RATING {
            own.value = self.curve(within("rating", Series::rating(&given.rating, self.datum))?);
        }
        if needs.contains(&"level") {
            own.level =
                self.curve(within("level", Series::new(&given.level, &unit("m")))?.above(self.datum, 1));
        }
        within("concentrations", self.concentrations(&given.concentrations.0)).map(|()| own)
    }

    fn line(&mut self, kind: u32, along: &Given) -> Result<Driver> {
        let place = Place::new(along, self.domain.crs.as_ref())?;
        match place.crossed(self.domain)? {
            walls if walls.is_empty() => Err(Error {
                message: format!("{} passes between no two cells", place.describe()),
                ..self.domain.missed("")
            }),
            walls => self.open(kind, walls),
        }
    }

    /// A part that is too small to hold a centroid has the cell at its middle. Rain's parts may lie outside, but not all.
    fn region(&self, given: &Given, needs_all: bool) -> Result<Vec<usize>> {
        let (place, mut cells) = (Place::new(given, self.domain.crs.as_ref())?, BTreeSet::new());
        for part in place.parts() {
            let mut own = part.cells(self.domain)?;
            own.extend(own.is_empty().then(|| self.domain.locate(middle(part.bounds()))).flatten());
            if own.is_empty() && needs_all {
                return Err(self.domain.missed(&part.describe()));
            }
            cells.extend(own);
        }
        if cells.is_empty() {
            Err(self.domain.missed(&place.describe()))
        } else {
            Ok(cells.into_iter().collect())
        }
    }

    /// Adds one end of the next driver to the sources of some cells, and gives their area.
    fn feed(&mut self, cells: &[usize], end: u32) -> Result<f64> {
        let (source, mut moved) = (2 * self.all.len() as u32 + end, HashMap::new());
        self.zones.resize(self.domain.count(), 0);
        for &cell in cells {
            let zone = &mut self.zones[cell];
            let next = *moved.entry(*zone).or_insert_with(|| {
                self.sources.push([&self.sources[usize::from(*zone)][..], &[source]].concat());
                self.sources.len() - 1
            });
            *zone = next
                .try_into()
                .map_err(|_| Error::input("the sources cut the domain into over 65,535 parts"))?;
        }
        Ok(self.area(cells.iter().copied()))
    }

    fn area(&self, cells: impl Iterator<Item = usize>) -> f64 {
        crate::ledger::sum(cells.map(|cell| self.domain.area(cell)))
    }

    fn rain(&mut self, given: &Given, in_rain: &[f64]) -> Result<Driver> {
        let is_zone = given.get("rate").or(given.get("within")).is_some();
        is_zone.then(|| given.check_keys(&["name", "within", "rate"])).transpose()?;
        let series = Series::new(if is_zone { given.required("rate")? } else { given }, &unit("m/s"))?
            .not_negative()?;
        if let Some(row) = series.rows.iter().find(|row| row[1] > HEAVIEST_RAIN) {
            return Err(Error::input(format!("{} m/s is no rain", rounded(row[1])))
                .help("give a rate, as in 40.with_unit(\"mm/h\")"));
        }
        let value = self.curve(series);
        for &own in in_rain {
            let curve = self.curve(Series::constant(own));
            self.curves.push(curve);
        }
        let (area, inverse_width) = match given.get("within") {
            Some(place) => self
                .region(place, false)
                .and_then(|cells| Ok((self.feed(&cells, 0)?, self.narrowest(cells.into_iter()))))?,
            None => {
                let (source, all) = (
                    2 * self.all.len() as u32,
                    (0..self.domain.count()).filter(|&cell| self.domain.is_inside(cell)),
                );
                self.sources.iter_mut().for_each(|own| own.push(source));
                (self.area(all.clone()), self.narrowest(all))
            }
        };
        Ok(Driver { kind: RAIN, value, areas: [area; 2], inverse_width, ..Driver::zeroed() })
    }

    fn source(&mut self, kind: u32, ends: &[Vec<usize>], is_measured: bool) -> Result<Driver> {
        let (first, inverse_width) =
            (self.members.len() as u32, self.narrowest(ends.iter().flatten().copied()));
        let mut own =
            Driver { kind, first, is_measured: is_measured.into(), inverse_width, ..Driver::zeroed() };
        for (end, cells) in ends.iter().enumerate() {
            own.counts[end] = cells.len() as u32;
            let area = self.feed(cells, end as u32)?;
            own.areas[end..].fill(area);
            self.members.extend(cells.iter().map(|&cell| cell as u32));
        }
        Ok(own)
    }

    fn inflow(&mut self, given: &Inflow) -> Result<Driver> {
        let series = within("discharge", Series::new(&given.discharge, &unit("m^3/s")))?;
        let own = self.source(
            SOURCE,
            &[self.region(&given.at, true)?],
            series.rows.iter().any(|row| row[1] < 0.0),
        )?;
        within("concentrations", self.concentrations(&given.concentrations.0))?;
        Ok(Driver { value: self.curve(series), ..own })
    }

    fn culvert(&mut self, given: &Culvert, gravity: f64) -> Result<Driver> {
        let ends =
            [within("from", self.region(&given.from, true))?, within("to", self.region(&given.to, true))?];
        if let Some(&cell) = ends[0].iter().find(|cell| ends[1].binary_search(cell).is_ok()) {
            return Err(Error::input(format!("both its ends have {}", self.domain.name(cell))));
        }
        let [from, to] = [0, 1].map(|end| {
            middle(crate::domain::bounds_of(
                ends[end].iter().map(|&cell| self.domain.polygon(cell).centroid()),
            ))
        });
        let radius = given.hydraulic_radius.unwrap_or((given.area / std::f64::consts::PI).sqrt() / 2.0);
        Ok(Driver {
            number: given.area,
            losses: 1.5
                + 2.0 * gravity * given.manning.powi(2) * given.length.unwrap_or(length(minus(to, from)))
                    / radius.powf(4.0 / 3.0),
            invert: given.invert.map_or(f64::MIN, |own| own - self.datum),
            is_one_way: given.one_way.into(),
            ..self.source(CULVERT, &ends, true)?
        })
    }

    pub fn cells_at_weirs(&self) -> Vec<u32> {
        self.openings
            .iter()
            .filter(|own| self.all[own.driver as usize].kind == WEIR)
            .flat_map(|own| own.cells)
            .collect()
    }

    pub fn measured_cells(&self) -> Vec<u32> {
        let cells = |own: &Driver| {
            let (has_walls, all) = (
                own.kind <= RATING,
                own.first as usize..(own.first + own.counts[0] + own.counts[1]) as usize,
            );
            all.map(move |n| if has_walls { self.openings[n].cells[0] } else { self.members[n] })
        };
        self.all.iter().filter(|own| own.is_measured != 0).flat_map(cells).collect()
    }

    /// Puts them in the model, and tells the tiles of them. It gives the drivers' records.
    pub fn build(
        &mut self,
        host: &Host,
        layout: &Layout,
        sides: usize,
        tiles: &mut [Tile],
        model: &mut Model,
        buffers: &mut Buffers,
    ) -> Result<Vec<Driver>> {
        for (name, _) in self
            .names
            .iter()
            .zip(&self.all)
            .filter(|(_, own)| own.kind == CULVERT && own.areas[0].min(own.areas[1]) < 4.0 * own.number)
        {
            host.warn(&format!("flood: an end of `{name}` covers under four times its section, so its cells may limit its flow; give it a larger place"));
        }
        for cell in self.openings.iter_mut().flat_map(|own| &mut own.cells).chain(&mut self.members) {
            *cell = layout.places[*cell as usize];
        }
        if !self.zones.is_empty() {
            self.zones = (0..layout.slots())
                .map(|place| layout.cell(place).map_or(0, |cell| self.zones[cell]))
                .collect();
        }
        let (mut attached, is_here) = (Vec::new(), |place: u32| layout.cell(place as usize).is_some());
        for (own, number) in self.openings.iter().zip(0u32..).filter(|own| is_here(own.0.cells[0])) {
            let left = (own.cells[0] as usize, own.side as usize);
            let right = layout.across(self.domain, left).unwrap_or(left);
            for tile in BTreeSet::from([left.0 / TILE, right.0 / TILE]) {
                attached.push((
                    tile,
                    [layout.slot(sides, tile, left) | layout.slot(sides, tile, right) << 16, number],
                ));
                (tiles[tile].is_fed, tiles[tile].is_driven) =
                    (tiles[tile].is_fed | u32::from(self.all[own.driver as usize].kind <= SUPERCRITICAL), 1);
            }
        }
        attached.sort_unstable();
        for (n, &(tile, _)) in attached.iter().enumerate().rev() {
            (tiles[tile].first_opening, tiles[tile].openings) = (n as u32, tiles[tile].openings + 1);
        }
        self.members
            .iter()
            .filter(|&&place| is_here(place))
            .for_each(|&place| tiles[place as usize / TILE].is_driven = 1);
        for (tile, own) in tiles.iter_mut().enumerate() {
            let is_fed = |place: usize| {
                layout.cell(place).is_some()
                    && !self.sources[self.zones.get(place).map_or(0, |&zone| zone.into())].is_empty()
            };
            own.is_fed |= u32::from(
                self.all.last().is_some_and(|own| own.kind >= RAIN)
                    && (tile * TILE..(tile + 1) * TILE).any(is_fed),
            );
        }
        let withdrawals = |sources: &Vec<u32>| {
            sources.iter().filter(|&&own| self.all[own as usize / 2].is_measured != 0).count()
        };
        model.rules.overlap = self.sources.iter().map(withdrawals).fold(1, usize::max) as f64;
        let (drivers, solutes) = (self.all.len(), self.solutes.len());
        let zones = if self.sources.iter().all(Vec::is_empty) { 0 } else { self.sources.len() };
        (model.driver_count, model.opening_count, model.zone_count) =
            (drivers as u32, self.openings.len() as u32, zones as u32);
        let starts: Vec<u32> = [0]
            .into_iter()
            .chain(self.sources.iter().scan(0, |sum, own| Some((*sum += own.len() as u32, *sum).1)))
            .collect();
        let label = "the boundaries and the sources";
        (buffers.drivers, buffers.flows) =
            (host.buffer_from(label, &self.all)?, host.buffer(label, drivers)?);
        (buffers.curves, buffers.carried) =
            (host.buffer_from(label, &self.curves)?, host.buffer(label, drivers * solutes)?);
        (buffers.rows, buffers.members) =
            (host.buffer_from(label, &self.rows)?, host.buffer_from(label, &self.members)?);
        (buffers.openings, buffers.crossings) =
            (host.buffer_from(label, &self.openings)?, host.buffer(label, self.openings.len())?);
        buffers.passed = host.buffer(label, self.openings.len())?;
        buffers.attached = host.buffer_from(label, &attached.iter().map(|own| own.1).collect::<Vec<_>>())?;
        (buffers.spilt, buffers.zones) =
            (host.buffer(label, self.openings.len() * solutes)?, host.buffer_from(label, &self.zones)?);
        (buffers.zone_starts, buffers.zone_drivers) =
            (host.buffer_from(label, &starts)?, host.buffer_from(label, &self.sources.concat())?);
        (buffers.gains, buffers.loads) =
            (host.buffer(label, zones)?, host.buffer(label, zones * LEVELS as usize * solutes)?);
        Ok(self.all.clone())
    }

    /// As in [`Buffers::across`], or else [`Buffers::mixes_with`].
    pub fn across(
        &self,
        host: &Host,
        layout: &Layout,
        sides: usize,
        shuts_weirs: bool,
    ) -> Result<consort_sdk::Buffer<u32>> {
        let slots = layout.slots();
        let weirs: Vec<_> = self
            .openings
            .iter()
            .filter(|own| shuts_weirs && self.all[own.driver as usize].kind == WEIR)
            .collect();
        if shuts_weirs && weirs.is_empty() {
            return host.buffer("", 0);
        }
        let mut all = filled(host, "the cells' neighbours", sides * slots, |n| {
            let own = (n % slots, n / slots);
            let (place, side) = layout.across(self.domain, own).unwrap_or(own);
            (place | side << 30) as u32
        })?;
        let values = all.update()?;
        for (number, own) in
            self.openings.iter().enumerate().filter(|own| self.all[own.1.driver as usize].kind < WEIR)
        {
            values[own.side as usize * slots + own.cells[0] as usize] = (slots + number) as u32;
        }
        for own in weirs.into_iter().map(|own| (own.cells[0] as usize, own.side as usize)) {
            for (place, side) in [own].into_iter().chain(layout.across(self.domain, own)) {
                values[side * slots + place] = (place | side << 30) as u32;
            }
        }
        Ok(all)
    }
}
