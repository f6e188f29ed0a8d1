//! Parts of a lattice: a script's regions, closed meshes, and types of site.

use std::collections::HashMap;

use consort_sdk::{Error, Given, Grid, Host, Result, unit_factor};

use super::Shape;
use crate::values::{place_of, unit};

type Point = [f64; 3];

/// The sites of one task.
const CHUNK: usize = 1 << 14;

/// A point's `usize` is how many axes it has.
pub enum Region {
    Ball(Point, usize, f64),
    Box(Point, Point, usize),
    Cylinder(Point, Point, usize, f64),
    HalfSpace(Point, Point),
    Polygon(Vec<Point>),
    /// Whether each of a grid's nodes has one of the labels.
    Labelled(Box<Grid>, Vec<bool>),
    /// For each row of sites along x, where it passes through a surface.
    Enclosed(Vec<Vec<f64>>),
    Type(u8),
    Not(Box<Region>),
    All(Vec<Region>),
    Any(Vec<Region>),
}

fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: Point, b: Point, axes: usize) -> f64 {
    (0..axes).map(|k| a[k] * b[k]).sum()
}

fn padded(numbers: &[f64]) -> Point {
    [0, 1, 2].map(|k| numbers.get(k).copied().unwrap_or(0.0))
}

impl Region {
    pub fn new(given: &Given, shape: &Shape, types: &[String]) -> Result<Self> {
        let each = |items: &[Given]| {
            items.iter().map(|own| Self::new(own, shape, types)).collect::<Result<Vec<_>>>()
        };
        let kind = match (given, given.get("shape")) {
            (Given::Nothing, _) => return Ok(Self::All(Vec::new())),
            (Given::Text(name), _) => {
                return place_of("type of site", name, types).map(|own| Self::Type(own as u8));
            }
            (Given::List(items), _) => return each(items).map(Self::Any),
            (Given::Labels { .. }, _) => {
                return each(&crate::values::names(given)?.into_iter().map(Given::Text).collect::<Vec<_>>())
                    .map(Self::Any);
            }
            (_, Some(Given::Text(kind))) => kind.as_str(),
            _ if given.get("nodes").is_some() => return crossings(given, shape).map(Self::Enclosed),
            _ => return Err(given.mismatch("a type of site, a region, a closed mesh, or a list of those")),
        };
        let numbers = |key: &str, of: &str| given.required(key)?.numbers(&unit(of));
        let point = |key: &str| numbers(key, "m").map(|own| padded(&own));
        let (axes, radius) = (
            |key: &str| numbers(key, "m").map(|own| own.len().min(3)),
            || given.required("radius")?.number(&unit("m")),
        );
        let list = |key: &str| match given.required(key)? {
            Given::List(items) => Ok(&items[..]),
            other => Err(other.mismatch("a list")),
        };
        Ok(match kind {
            "ball" => Self::Ball(point("centre")?, axes("centre")?, radius()?),
            "box" => Self::Box(point("low")?, point("high")?, axes("low")?),
            "cylinder" => Self::Cylinder(point("from")?, point("to")?, axes("from")?, radius()?),
            "half_space" => Self::HalfSpace(point("point")?, padded(&numbers("normal", "")?)),
            "polygon" => Self::Polygon(
                list("corners")?
                    .iter()
                    .map(|own| Ok(padded(&own.numbers(&unit("m"))?)))
                    .collect::<Result<_>>()?,
            ),
            "labelled" => labelled(given.required("map")?, &numbers("labels", "")?)?,
            "not" => Self::Not(Box::new(Self::Any(each(list("of")?)?))),
            "all" => Self::All(each(list("of")?)?),
            "any" => Self::Any(each(list("of")?)?),
            _ => return Err(given.mismatch("a region")),
        })
    }

    /// `row` numbers the site's row along x, and `doubt` keeps a centre on the boundary inside.
    fn holds(&self, at: Point, row: usize, kind: u8, doubt: f64) -> bool {
        match self {
            Self::Ball(centre, axes, radius) => {
                dot(minus(at, *centre), minus(at, *centre), *axes) <= (radius + doubt).powi(2)
            }
            Self::Box(low, high, axes) => {
                (0..*axes).all(|k| at[k] >= low[k] - doubt && at[k] <= high[k] + doubt)
            }
            Self::Cylinder(from, to, axes, radius) => {
                let (axis, way) = (minus(*to, *from), minus(at, *from));
                let length = dot(axis, axis, *axes).sqrt();
                let along = dot(way, axis, *axes) / length;
                (-doubt..=length + doubt).contains(&along)
                    && dot(way, way, *axes) - along * along <= (radius + doubt).powi(2)
            }
            Self::HalfSpace(point, normal) => {
                dot(minus(at, *point), *normal, 3) <= doubt * dot(*normal, *normal, 3).sqrt()
            }
            Self::Polygon(corners) => {
                let sides = corners.iter().zip(corners.iter().cycle().skip(1));
                sides.filter(|(a, b)| passes([a, b].map(|own| [own[0], own[1]]), [at[0], at[1]])).count() % 2
                    == 1
            }
            Self::Labelled(grid, is_picked) => {
                let along = |k: usize| {
                    if grid.counts[k] == 1 {
                        0.0
                    } else {
                        ((at[k] - grid.origin[k]) / grid.steps[k][k]).round()
                    }
                };
                let inside = (0..3).try_fold(0, |place, k| {
                    (0.0..grid.counts[k] as f64)
                        .contains(&along(k))
                        .then(|| place * grid.counts[k] + along(k) as usize)
                });
                inside.is_some_and(|place| is_picked[place])
            }
            Self::Enclosed(rows) => rows[row].iter().filter(|&&x| x < at[0]).count() % 2 == 1,
            Self::Type(own) => *own == kind,
            Self::Not(region) => !region.holds(at, row, kind, doubt),
            Self::All(regions) => regions.iter().all(|own| own.holds(at, row, kind, doubt)),
            Self::Any(regions) => regions.iter().any(|own| own.holds(at, row, kind, doubt)),
        }
    }

    pub fn has(&self, shape: &Shape, types: &[u8], site: u32) -> bool {
        self.holds(
            shape.centre(shape.index(site)),
            (site / shape.counts[0]) as usize,
            types[site as usize],
            1e-9 * shape.spacing,
        )
    }

    /// Whether it has each site.
    pub fn mask(&self, host: &Host, shape: &Shape, types: &[u8]) -> Vec<bool> {
        let mut all = vec![true; types.len()];
        if !self.is_everywhere() {
            host.parallel_each(all.chunks_mut(CHUNK), |chunk, own| {
                own.iter_mut()
                    .zip(chunk * CHUNK..)
                    .for_each(|(own, site)| *own = self.has(shape, types, site as u32));
            });
        }
        all
    }

    /// Those of its sites whose type is `wanted`.
    pub fn sites(
        &self,
        host: &Host,
        shape: &Shape,
        types: &[u8],
        wanted: impl Fn(u8) -> bool + Sync,
    ) -> Sites {
        let (mut parts, is_all) = (vec![Vec::new(); types.len().div_ceil(CHUNK)], self.is_everywhere());
        host.parallel_each(
            parts.iter_mut().zip(types.chunks(CHUNK)),
            |chunk, (runs, kinds): (&mut Vec<[u32; 2]>, _)| {
                for (site, &kind) in ((chunk * CHUNK) as u32..).zip(kinds) {
                    match runs.last_mut() {
                        _ if !wanted(kind) || !(is_all || self.has(shape, types, site)) => {}
                        Some(run) if run[1] == site => run[1] += 1,
                        _ => runs.push([site, site + 1]),
                    }
                }
            },
        );
        let (mut all, mut last) = (Sites::default(), None);
        for [start, end] in parts.into_iter().flatten() {
            all.runs.extend((last.replace(end) != Some(start)).then_some([all.count as u32, start]));
            all.count += (end - start) as usize;
        }
        all
    }

    fn is_everywhere(&self) -> bool {
        matches!(self, Self::All(parts) if parts.is_empty())
    }
}

/// Some sites, in order.
#[derive(Default)]
pub struct Sites {
    /// For each run of them: how many come before it, and its first.
    runs: Vec<[u32; 2]>,
    pub count: usize,
}

impl Sites {
    pub fn nth(&self, nth: usize) -> u32 {
        let [before, first] = self.runs[self.runs.partition_point(|run| run[0] as usize <= nth) - 1];
        first + (nth as u32 - before)
    }
}

/// Whether a side passes a ray from a point along the first axis. Two polygons that share it get the same answer.
fn passes([a, b]: [[f64; 2]; 2], at: [f64; 2]) -> bool {
    let (a, b) = if a[1] < b[1] { (a, b) } else { (b, a) };
    (a[1]..b[1]).contains(&at[1]) && at[0] < a[0] + (at[1] - a[1]) * (b[0] - a[0]) / (b[1] - a[1])
}

fn labelled(map: &Given, labels: &[f64]) -> Result<Region> {
    let Given::Numbers { values, grid: Some(grid), .. } = map else { return Err(map.mismatch("a map")) };
    if grid.spacing().is_none() || values.shape() != grid.counts {
        return Err(Error::input("a map of labels has one at each node, and axes along x, y and z"));
    }
    let metres = unit_factor(&consort_sdk::units::Unit::parse(&grid.unit)?, &unit("m"), None)?;
    let grid = Grid {
        origin: grid.origin.map(|own| own * metres),
        steps: grid.steps.map(|own| own.map(|own| own * metres)),
        ..Grid::clone(grid)
    };
    Ok(Region::Labelled(
        Box::new(grid),
        values.to_vec::<f64>().iter().map(|own| labels.contains(own)).collect(),
    ))
}

fn crossings(mesh: &Given, shape: &Shape) -> Result<Vec<Vec<f64>>> {
    let (nodes, cells) = (mesh.required("nodes")?.numbers(&unit("m"))?, mesh.required("cells")?);
    let sides = match cells {
        Given::Numbers { values, .. } => values.shape().last().copied().unwrap_or(0),
        Given::List(rows) if !rows.is_empty() => rows[0].numbers(&unit(""))?.len(),
        _ => 0,
    };
    let (corners, (nodes, rest)) = (cells.numbers(&unit(""))?, nodes.as_chunks::<3>());
    let is_node = |(place, &own): (usize, &f64)| {
        (0.0..nodes.len() as f64).contains(&own) || (own == -1.0 && place % sides == 3)
    };
    if !matches!(sides, 3 | 4)
        || !rest.is_empty()
        || corners.len() % sides != 0
        || !corners.iter().enumerate().all(is_node)
    {
        return Err(Error::input(
            "a closed mesh has three lengths for each node, and three or four of those nodes for each cell",
        ));
    }
    let fans = corners.chunks(sides).flat_map(|cell| {
        (2..sides).filter(|&k| cell[k] >= 0.0).map(|k| [0, k - 1, k].map(|k| nodes[cell[k] as usize]))
    });
    let (mut rows, mut edges) = (vec![Vec::new(); shape.sites() / shape.counts[0] as usize], HashMap::new());
    for own @ [a, b, c] in fans {
        for ends in [[a, b], [b, c], [c, a]]
            .map(|ends| ends.map(|end| end.map(|own| (own + 0.0).to_bits())))
            .into_iter()
            .filter(|ends| ends[0] != ends[1])
        {
            *edges.entry([ends[0].min(ends[1]), ends[0].max(ends[1])]).or_insert(false) ^= true;
        }
        let [ys, zs] = [1, 2].map(|k| {
            let along = own.map(|corner| (corner[k] - shape.origin[k]) / shape.spacing);
            (along.into_iter().fold(f64::MAX, f64::min) - 1.0) as u32
                ..((along.into_iter().fold(0.0, f64::max) + 1.0) as u32).min(shape.counts[k])
        });
        let (u, v) = (minus(b, a), minus(c, a));
        let normal = [0, 1, 2].map(|k| u[(k + 1) % 3] * v[(k + 2) % 3] - u[(k + 2) % 3] * v[(k + 1) % 3]);
        for (y, z) in zs.flat_map(|z| ys.clone().map(move |y| (y, z))) {
            let at = shape.centre([0, y, z]);
            if [[a, b], [b, c], [c, a]]
                .into_iter()
                .filter(|ends| passes(ends.map(|end| [end[1], end[2]]), [at[1], at[2]]))
                .count()
                % 2
                == 1
            {
                rows[(z * shape.counts[1] + y) as usize]
                    .push(at[0] + dot(minus(a, at), normal, 3) / normal[0]);
            }
        }
    }
    match edges.into_iter().filter(|own| own.1).map(|own| own.0[0]).min() {
        Some(end) => Err(Error::input(format!(
            "the mesh is not closed: it has an open edge at {:?} m",
            end.map(f64::from_bits)
        ))),
        None => Ok(rows),
    }
}
