//! From the `terrain` to a domain in metres, and each cell's bed.

use consort_geo::{Crs, Transform};
use consort_sdk::units::Unit;
use consort_sdk::{Centring, Error, Given, Grid, Host, Result, rounded};

use super::place::distance_to;
use super::raster::Raster;
use super::{crs_of, meshing, named, row_width, unit};
use crate::domain::{Bounds, Domain, Mesh, Point, bounds_of, length, middle, minus, spell};
use crate::model::NONE;
use crate::params::FloodParams;

const MOST_CELLS: f64 = 1e9;

pub fn read(host: &Host, params: &mut FloodParams) -> Result<(Domain, Vec<f64>)> {
    let terrain = std::mem::take(&mut params.terrain);
    let (raster, is_bare) =
        (Raster::new(&terrain, &unit("m"), true).map_err(named("terrain"))?, terrain.unit().is_none());
    let Some(raster) = raster else {
        if params.spacing.is_some() || params.meshing.is_some() {
            return Err(Error::input("`spacing` and `meshing` need a raster as the `terrain`"));
        }
        return mesh(host, terrain).map(with_bed).map_err(named("terrain"));
    };
    let metres = raster.crs.as_ref().map_or(1.0, Crs::metres_per_unit);
    if is_bare && metres != 1.0 {
        host.warn("flood: the terrain's CRS is in feet, so its elevations are taken to be too; if they are not, read it with #{ units: \"m\" }");
    }
    let (domain, bed) = match (&params.meshing, params.spacing) {
        (Some(_), Some(_)) => return Err(Error::input("give `spacing` or `meshing`, and not both")),
        (Some(settings), None) => {
            let (crs, bounds, pixel) = footprint(host, &raster).map_err(named("terrain"))?;
            with_bed(
                meshing::triangulate(host, &raster, crs, bounds, pixel, settings)
                    .map_err(named("meshing"))?,
            )
        }
        (None, size) => pixels(host, raster, size).map_err(named("terrain"))?,
    };
    Ok((domain, bed))
}

/// A cell's bed is its nodes' mean.
fn with_bed(domain: Domain) -> (Domain, Vec<f64>) {
    let mesh = domain.as_mesh().expect("it is given meshes");
    let mean = |corners: &[u32; 4]| {
        let used = &corners[..if corners[3] == NONE { 3 } else { 4 }];
        used.iter().map(|&node| mesh.nodes[node as usize][2]).sum::<f64>() / used.len() as f64
    };
    let bed = mesh.corners.iter().map(mean).collect();
    (domain, bed)
}

/// The UTM zone for a system that is not true to scale, and the way there.
fn to_scale(host: &Host, crs: Option<&Crs>, centre: Point) -> Result<Option<(Crs, Transform)>> {
    let Some(crs) = crs.filter(|own| !own.is_true_to_scale()) else { return Ok(None) };
    let degrees = Transform::new(crs, &Crs::wgs84())?.apply(centre);
    let zone =
        Crs::utm_at(degrees.ok_or_else(|| Error::input(format!("{} is no place in {crs}", spell(centre))))?);
    host.info(&format!("flood: the terrain is in {crs}, and is projected to {zone}"));
    Transform::new(crs, &zone).map(|transform| Some((zone, transform)))
}

/// The system to work in, the raster's bounds there, and the side of a square as large as a pixel.
fn footprint(host: &Host, raster: &Raster) -> Result<(Option<Crs>, Bounds, f64)> {
    let Grid { origin, steps, counts, .. } = raster.grid;
    let at = |shares: Point| [0, 1].map(|k| origin[k] + (shares[k] * counts[k] as f64 - 0.5) * steps[k][k]);
    let Some((zone, transform)) = to_scale(host, raster.crs.as_ref(), at([0.5; 2]))? else {
        return Ok((raster.crs.clone(), [at([0.0; 2]), at([1.0; 2])], (steps[0][0] * steps[1][1]).sqrt()));
    };
    let convert = |shares: Point| {
        transform.apply(at(shares)).ok_or_else(|| {
            Error::input(format!("it is too wide for {zone}")).help("cut out the part that you need")
        })
    };
    let points = (0..81)
        .map(|n| convert([f64::from(n / 9) / 8.0, f64::from(n % 9) / 8.0]))
        .collect::<Result<Vec<_>>>()?;
    let pixel = (length(minus(points[76], points[4])) * length(minus(points[44], points[36]))
        / (counts[0] * counts[1]) as f64)
        .sqrt();
    let decade = 10f64.powi(pixel.log10().floor() as i32 - 1);
    Ok((Some(zone), bounds_of(points), (pixel / decade).round() * decade))
}

fn pixels(host: &Host, raster: Raster, size: Option<f64>) -> Result<(Domain, Vec<f64>)> {
    let (crs, [low, high], pixel) = footprint(host, &raster)?;
    let (mut grid, mut bed) = (raster.grid.clone(), None);
    if size.is_some() || raster.crs.as_ref().is_some_and(|own| !own.is_true_to_scale()) {
        let side = size.unwrap_or(pixel);
        let counts = [0, 1].map(|k| ((high[k] - low[k]) / side).round().max(1.0));
        if counts[0] * counts[1] > MOST_CELLS {
            return Err(Error::input(format!("cells of {} m would be over a billion", rounded(side)))
                .help("give a larger `spacing`"));
        }
        // The store refuses what cannot fit, before the vectors here are made.
        host.buffer::<[f64; 16]>("the cells", (counts[0] * counts[1]) as usize)?;
        let own = Grid::regular(
            [low[0] + side / 2.0, low[1] + side / 2.0, 0.0],
            [side, side, 1.0],
            [counts[0] as usize, counts[1] as usize, 1],
            "m",
        );
        grid = Grid { nodata: grid.nodata, ..own };
        bed = Some(raster.on(
            host,
            &Domain::raster(crs.clone(), grid.clone(), vec![true; grid.counts[0] * grid.counts[1]]),
            true,
        )?);
    }
    let bed = bed.unwrap_or(raster.values);
    if bed.iter().all(|value| value.is_nan()) || bed.len() as f64 > MOST_CELLS {
        return Err(match size {
            Some(side) => Error::input(format!("no cell of {} m has its centre on the data", rounded(side)))
                .help("give a smaller `spacing`"),
            None => Error::input("it must have from one to a billion pixels with data"),
        });
    }
    (grid.origin[2], grid.steps[2], grid.periodic) = (0.0, [0.0, 0.0, 1.0], [false; 3]);
    let grid = Grid {
        unit: "m".into(),
        centring: Centring::Cell,
        flat: true,
        crs: crs.as_ref().map(|own| own.text().to_owned()),
        ..grid
    };
    Ok((Domain::raster(crs, grid, bed.iter().map(|value| !value.is_nan()).collect()), bed))
}

/// Whole numbers from `least` up to a count.
pub fn numbers_below(given: &Given, least: f64, count: usize) -> Result<Vec<u32>> {
    let numbers = given.numbers(&Unit::default())?;
    match numbers
        .iter()
        .position(|&number| !(number >= least && number < count as f64 && number.fract() == 0.0))
    {
        Some(place) => Err(Error::input(format!(
            "row {} names the node {}, and the nodes count from 0 to {}",
            place / row_width(given).max(1),
            numbers[place],
            count as i64 - 1
        ))),
        None => Ok(numbers.into_iter().map(|number| number as i32 as u32).collect()),
    }
}

fn mesh(host: &Host, given: Given) -> Result<Domain> {
    if given.get("nodes").is_none() {
        let error = given.mismatch("a raster or a mesh");
        return Err(match given {
            Given::Text(path) => error.help(format!("read it first: read(\"{path}\")")),
            _ => error
                .help("read a file, place an array with on_grid(origin, spacing), or give #{ nodes, cells }"),
        });
    }
    let (nodes, cells, mut crs) = (given.required("nodes")?, given.required("cells")?, crs_of(&given)?);
    let (width, sides) = (row_width(nodes), row_width(cells));
    if !matches!((width, sides), (2 | 3, 3 | 4)) {
        return Err(Error::input(
            "a mesh has two or three lengths for each node, and three or four nodes for each cell",
        )
        .help("among quadrilaterals, a triangle's fourth is -1"));
    }
    let point = |row: &[f64]| [row[0], row[1], row.get(2).copied().unwrap_or(0.0)];
    let mut mesh = Mesh::default();
    mesh.nodes = nodes
        .numbers(&unit("m"))
        .map_err(|error| error.within("`nodes`"))?
        .chunks(width)
        .map(point)
        .collect();
    let corners = numbers_below(cells, -1.0, mesh.nodes.len()).map_err(|error| error.within("`cells`"))?;
    mesh.corners = corners
        .chunks(sides)
        .map(|row| [row[0], row[1], row[2], row.get(3).copied().unwrap_or(NONE)])
        .collect();
    if mesh.corners.is_empty() || mesh.corners.len() as f64 > MOST_CELLS {
        return Err(Error::input("a mesh has from one to a billion cells"));
    } else if let Some(cell) = mesh.corners.iter().position(|own| own[..3].contains(&NONE)) {
        return Err(Error::input(format!("cell {cell} has fewer than three nodes")));
    }
    let whole = |given: &Given| {
        given
            .numbers(&Unit::default())
            .map(|own| own.into_iter().map(|number| number as i64).collect::<Vec<_>>())
    };
    for (key, column) in [("ids", &mut mesh.ids), ("materials", &mut mesh.materials)] {
        *column = given.get(key).map(whole).transpose()?.unwrap_or_default();
        if !column.is_empty() && column.len() != mesh.corners.len() {
            return Err(Error::input(format!(
                "it has {} `{key}` for {} cells",
                column.len(),
                mesh.corners.len()
            )));
        }
    }
    let entries = |key: &str| if let Some(Given::Map(entries)) = given.get(key) { &entries[..] } else { &[] };
    for (name, number) in entries("material_names") {
        mesh.material_names.push((name.clone(), number.number(&Unit::default())? as i64));
    }
    for (name, pairs) in entries("lines") {
        let ends = numbers_below(pairs, 0.0, mesh.nodes.len())
            .map_err(|error| error.within(format!("the line `{name}`")))?;
        mesh.lines.push((name.clone(), ends.as_chunks().0.to_vec()));
    }
    let centre = middle(bounds_of(mesh.nodes.iter().map(|node| [node[0], node[1]])));
    if let Some((zone, transform)) = to_scale(host, crs.as_ref(), centre)? {
        for node in &mut mesh.nodes {
            [node[0], node[1]] = transform
                .apply([node[0], node[1]])
                .ok_or_else(|| Error::input(format!("it is too wide for {zone}")))?;
        }
        crs = Some(zone);
    }
    drop(given);
    Domain::mesh(host, crs, mesh).inspect(|domain| warn_of_seams(host, domain))
}

/// Cells that touch without sharing their nodes have a wall between them.
fn warn_of_seams(host: &Host, domain: &Domain) {
    let mut edges: Vec<_> = domain
        .edges()
        .map(|(cell, side)| domain.polygon(cell).side(side))
        .map(|ends| (middle(ends), ends))
        .collect();
    edges.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]).then(a.0[1].total_cmp(&b.0[1])));
    // Another edge's middle lies on this one.
    let touched = |(number, &(_, ends)): (usize, &(Point, [Point; 2]))| {
        let (doubt, [low, high]) = (1e-6 * length(minus(ends[1], ends[0])), bounds_of(ends));
        let axis_range = edges.partition_point(|own| own.0[0] < low[0] - doubt)
            ..edges.partition_point(|own| own.0[0] <= high[0] + doubt);
        let near = axis_range.filter(|&other| other != number).map(|other| edges[other].0);
        near.filter(|at| at[1] >= low[1] - doubt && at[1] <= high[1] + doubt)
            .find(|&at| distance_to(ends, at) < doubt)
    };
    if let Some(at) = edges.iter().enumerate().find_map(touched) {
        host.warn(&format!("flood: at {} two cells touch without sharing nodes, so no water passes there; merge the nodes unless that is a wall", spell(at)));
    }
}
