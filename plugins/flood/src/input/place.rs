//! A place is a region, a point, a line, a GeoJSON feature, a name in a mesh, or a list of places.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::f64::consts::TAU;

use consort_geo::{Crs, Transform};
use consort_sdk::units::Unit;
use consort_sdk::{AnyTable, Error, Given, Result};

use super::raster::Raster;
use super::{crs_of, row_width, unit};
use crate::domain::{Bounds, Domain, Point, bounds_of, cross, dot, length, middle, minus, overlap, spell};

const EVERYWHERE: Bounds = [[f64::NEG_INFINITY; 2], [f64::INFINITY; 2]];
const EDGES: [&str; 4] = ["east", "north", "west", "south"];

pub enum Place {
    Disc(Point, f64),
    /// Rings, by the even-odd rule.
    Polygon(Vec<Vec<Point>>, Bounds),
    /// A point of the edge, and the normal, which points out.
    HalfPlane(Point, Point),
    Labelled(Box<Raster>, Vec<f64>),
    Not(Box<Place>),
    All(Vec<Place>),
    Any(Vec<Place>),
    Line(Vec<Point>),
    Point(Point),
    /// A mesh's material or line, or an edge of the domain.
    Name(String),
}

/// A cell and one of its sides.
pub type Wall = (usize, usize);

pub fn encloses(ring: &[Point], [x, y]: Point) -> bool {
    let sides =
        ring.iter().zip(ring.iter().cycle().skip(1)).map(|(a, b)| if a[1] < b[1] { (a, b) } else { (b, a) });
    sides
        .filter(|(a, b)| a[1] <= y && y < b[1] && x < a[0] + (y - a[1]) * (b[0] - a[0]) / (b[1] - a[1]))
        .count()
        % 2
        == 1
}

pub fn distance_to([a, b]: [Point; 2], point: Point) -> f64 {
    let (along, offset) = (minus(b, a), minus(point, a));
    let share = (dot(offset, along) / dot(along, along).max(1e-300)).clamp(0.0, 1.0);
    length(minus(offset, along.map(|part| part * share)))
}

fn points(given: &Given, wanted: &Unit) -> Result<Vec<Point>> {
    if let Given::Table(AnyTable(columns)) = given {
        let column = |name: &str| {
            let found = columns.iter().find(|own| own.0.eq_ignore_ascii_case(name));
            found
                .ok_or_else(|| Error::input("the table needs the columns `x` and `y`"))?
                .1
                .numbers(wanted)
                .map_err(|error| error.within(format!("`{name}`")))
        };
        return Ok(column("x")?.into_iter().zip(column("y")?).map(Into::into).collect());
    }
    match row_width(given) {
        width @ (2 | 3) => Ok(given.numbers(wanted)?.chunks(width).map(|row| [row[0], row[1]]).collect()),
        _ => Err(given.mismatch("a place: a region, a point, a line of points, or GeoJSON features")),
    }
}

/// Positions in metres, from an array, a list or a table.
pub fn positions(given: &Given) -> Result<Vec<Point>> {
    points(given, &unit("m"))
}

fn listed(given: &Given) -> &[Given] {
    if let Given::List(items) = given { items } else { std::slice::from_ref(given) }
}

impl Place {
    /// `crs` is the domain's, to which features are converted.
    pub fn new(given: &Given, crs: Option<&Crs>) -> Result<Self> {
        let each = |items: &[Given]| items.iter().map(|own| Self::new(own, crs)).collect::<Result<Vec<_>>>();
        match given {
            Given::Nothing => Err(Error::input("its place is missing")),
            Given::Text(name) => Ok(Self::Name(name.clone())),
            Given::Map(_) if given.get("geometry").is_some() => Self::feature(given, crs),
            Given::Map(_) if given.get("shape").is_some() => Self::region(given),
            Given::List(items)
                if items.iter().all(|own| matches!(own, Given::Map(_) | Given::Text(_)))
                    || row_width(given) == 0 =>
            {
                each(items).map(Self::Any)
            }
            Given::List(items)
                if items.iter().any(|own| {
                    matches!(listed(own), [Given::List(_), ..])
                        || matches!(own, Given::Numbers { values, .. } if values.shape().len() > 1)
                }) =>
            {
                each(items).map(Self::Any)
            }
            _ => positions(given)
                .map(|all| if let [one] = all[..] { Self::Point(one) } else { Self::Line(all) }),
        }
    }

    pub fn rectangle([low, high]: Bounds) -> Self {
        Self::polygon(vec![vec![low, [high[0], low[1]], high, [low[0], high[1]]]])
    }

    fn polygon(rings: Vec<Vec<Point>>) -> Self {
        let bounds = bounds_of(rings.iter().flatten().copied());
        Self::Polygon(rings, bounds)
    }

    fn feature(given: &Given, crs: Option<&Crs>) -> Result<Self> {
        let own = crs_of(given)?;
        let is_in_degrees = own.as_ref().is_some_and(Crs::is_geographic);
        if is_in_degrees && crs.is_none() {
            return Err(Error::input(
                "these features are in degrees, and the terrain has no CRS to convert them to",
            )
            .help("give the terrain a .prj file, or the GeoJSON file a `crs` member"));
        }
        let transform = own.as_ref().zip(crs).map(|(from, to)| Transform::new(from, to)).transpose()?;
        let convert = |point: Point| {
            transform.as_ref().map_or(Some(point), |own| own.apply(point)).ok_or_else(|| {
                Error::input(format!("{} cannot be converted to the terrain's CRS", spell(point)))
            })
        };
        let part = |part: &Given| {
            points(part, &unit(if is_in_degrees { "deg" } else { "m" }))?.into_iter().map(convert).collect()
        };
        let parts = listed(given.required("parts")?).iter().map(part).collect::<Result<Vec<Vec<_>>>>()?;
        match given.required("geometry")? {
            Given::Text(kind) if kind == "polygon" => Ok(Self::polygon(parts)),
            Given::Text(kind) if kind == "line" => Ok(Self::Any(parts.into_iter().map(Self::Line).collect())),
            Given::Text(kind) if kind == "point" => {
                Ok(Self::Any(parts.into_iter().flatten().map(Self::Point).collect()))
            }
            other => Err(other.mismatch("\"polygon\", \"line\" or \"point\"")),
        }
    }

    /// A script's region, seen from above.
    fn region(given: &Given) -> Result<Self> {
        let pair = |key: &str, wanted: &str| {
            points(given.required(key)?, &unit(wanted))?
                .first()
                .copied()
                .ok_or_else(|| Error::input(format!("`{key}` is empty")))
        };
        let parts = || listed(given.required("of")?).iter().map(Self::region).collect::<Result<Vec<_>>>();
        let radius = || given.required("radius")?.number(&unit("m"));
        let shape = given.required("shape")?;
        Ok(match if let Given::Text(shape) = shape { shape.as_str() } else { "" } {
            "ball" => Self::Disc(pair("centre", "m")?, radius()?),
            "box" => Self::rectangle([pair("low", "m")?, pair("high", "m")?]),
            "polygon" => Self::polygon(vec![positions(given.required("corners")?)?]),
            "half_space" => Self::HalfPlane(pair("point", "m")?, pair("normal", "")?),
            "cylinder" => match (pair("from", "m")?, pair("to", "m")?, radius()?) {
                (from, to, radius) if from == to => Self::Disc(from, radius),
                (from, to, radius) => {
                    let [x, y] = minus(to, from).map(|part| part * radius / length(minus(to, from)));
                    Self::polygon(vec![vec![
                        minus(from, [y, -x]),
                        minus(to, [y, -x]),
                        minus(to, [-y, x]),
                        minus(from, [-y, x]),
                    ]])
                }
            },
            "labelled" => {
                let map = given.required("map")?;
                let raster = Raster::new(map, &map.unit(), true)?.ok_or_else(|| map.mismatch("a raster"))?;
                Self::Labelled(Box::new(raster), given.required("labels")?.numbers(&Unit::default())?)
            }
            "not" => Self::Not(Box::new(Self::Any(parts()?))),
            "all" => Self::All(parts()?),
            "any" => Self::Any(parts()?),
            _ => return Err(shape.mismatch("a region's shape")),
        })
    }

    /// The members of a list, or else itself.
    pub fn parts(&self) -> Vec<&Self> {
        if let Self::Any(places) = self { places.iter().flat_map(Self::parts).collect() } else { vec![self] }
    }

    /// With each closed line as a polygon. Other lines, points and names are refused.
    pub fn into_area(self) -> Result<Self> {
        match self {
            Self::Any(places) => {
                places.into_iter().map(Self::into_area).collect::<Result<_>>().map(Self::Any)
            }
            Self::Line(ring) if ring.len() > 3 && ring.first() == ring.last() => {
                Ok(Self::polygon(vec![ring]))
            }
            Self::Line(_) | Self::Point(_) | Self::Name(_) => Err(Error::input("it must enclose an area")
                .help("give a region such as polygon(points), or GeoJSON polygons")),
            area => Ok(area),
        }
    }

    /// Lines, points and names have no inside.
    pub fn contains(&self, point: Point) -> bool {
        match self {
            Self::Disc(centre, radius) => length(minus(point, *centre)) <= *radius,
            Self::Polygon(rings, bounds) => {
                overlap(bounds, &[point; 2])
                    && rings.iter().filter(|ring| encloses(ring, point)).count() % 2 == 1
            }
            Self::HalfPlane(at, normal) => dot(minus(point, *at), *normal) <= 0.0,
            Self::Labelled(raster, labels) => labels.contains(&raster.nearest(point)),
            Self::Not(place) => !place.contains(point),
            Self::All(places) => places.iter().all(|own| own.contains(point)),
            Self::Any(places) => places.iter().any(|own| own.contains(point)),
            Self::Line(_) | Self::Point(_) | Self::Name(_) => false,
        }
    }

    pub fn bounds(&self) -> Bounds {
        match self {
            Self::Disc(centre, radius) => [centre.map(|own| own - radius), centre.map(|own| own + radius)],
            Self::Polygon(_, bounds) => *bounds,
            Self::All(places) => places.iter().map(Self::bounds).fold(EVERYWHERE, |[low, high], own| {
                [[0, 1].map(|k| low[k].max(own[0][k])), [0, 1].map(|k| high[k].min(own[1][k]))]
            }),
            Self::Any(places) => bounds_of(places.iter().flat_map(Self::bounds)),
            Self::Line(points) => bounds_of(points.iter().copied()),
            Self::Point(point) => [*point; 2],
            Self::HalfPlane(..) | Self::Labelled(..) | Self::Not(_) | Self::Name(_) => EVERYWHERE,
        }
    }

    /// For messages.
    pub fn describe(&self) -> String {
        match (self, middle(self.bounds())) {
            (Self::Name(name), _) => format!("`{name}`"),
            (_, at) if at.iter().all(|own| own.is_finite()) => format!("its place, at {},", spell(at)),
            _ => "its place".into(),
        }
    }

    /// Its lines, and the closed outlines of its areas. A circle's sides are at most `size` long.
    pub fn outlines(&self, size: f64) -> Result<Vec<Vec<Point>>> {
        let closed = |ring: &[Point]| ring.iter().chain(ring.first()).copied().collect();
        Ok(match self {
            Self::Disc([x, y], radius) => {
                let count = (TAU * radius / size).clamp(12.0, 1e5).ceil();
                let corner = |n: usize| (TAU * n as f64 / count).sin_cos();
                vec![closed(
                    &(0..count as usize)
                        .map(corner)
                        .map(|(sin, cos)| [x + radius * cos, y + radius * sin])
                        .collect::<Vec<_>>(),
                )]
            }
            Self::Polygon(rings, _) => rings.iter().map(|ring| closed(ring)).collect(),
            Self::Line(points) => vec![points.clone()],
            Self::Not(place) => place.outlines(size)?,
            Self::All(places) | Self::Any(places) => {
                places.iter().map(|own| own.outlines(size)).collect::<Result<Vec<_>>>()?.concat()
            }
            _ => return Err(Error::input("expected lines, polygons, boxes or circles")),
        })
    }

    /// The cells whose centroids lie in its areas, that hold its points, and an unbroken row along its lines.
    pub fn cells(&self, domain: &Domain) -> Result<BTreeSet<usize>> {
        Ok(match self {
            Self::Any(places) => places
                .iter()
                .map(|own| own.cells(domain))
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect(),
            Self::Point(point) => domain.locate(*point).into_iter().collect(),
            Self::Line(points) => {
                let distance = |cell: usize| {
                    points
                        .windows(2)
                        .map(|ends| distance_to([ends[0], ends[1]], domain.polygon(cell).centroid()))
                        .fold(f64::MAX, f64::min)
                };
                let nearer = |(cell, side): Wall| {
                    domain
                        .across(cell, side)
                        .map(|own| own.0)
                        .filter(|&other| distance(other) < distance(cell))
                        .unwrap_or(cell)
                };
                self.crossed(domain)?.into_keys().map(nearer).collect()
            }
            Self::Name(name) => {
                let mesh = domain.as_mesh().ok_or_else(|| {
                    Error::input(format!("`{name}` names nothing: only a mesh has materials"))
                })?;
                let number = mesh
                    .material_names
                    .iter()
                    .find(|own| own.0 == *name)
                    .map(|own| own.1)
                    .or(name.parse().ok());
                let number = number.ok_or_else(|| {
                    Error::unknown("material", name, mesh.material_names.iter().map(|own| own.0.as_str()))
                })?;
                (0..mesh.materials.len()).filter(|&cell| mesh.materials[cell] == number).collect()
            }
            area => domain
                .near(area.bounds())
                .filter(|&cell| area.contains(domain.polygon(cell).centroid()))
                .collect(),
        })
    }

    /// The inner walls that its lines pass, each from the left of the line, with the share of it that lies along the line.
    pub fn crossed(&self, domain: &Domain) -> Result<BTreeMap<Wall, f64>> {
        let mut walls = BTreeMap::new();
        if let Self::Any(places) = self {
            return places
                .iter()
                .try_for_each(|own| own.crossed(domain).map(|own| walls.extend(own)))
                .map(|()| walls);
        } else if let Self::Name(name) = self {
            let pairs = named_line(domain, name)?;
            walls.extend(
                walls_where(domain, |ends| pairs.contains(&ends))
                    .filter(|&(cell, side)| domain.across(cell, side).is_some())
                    .map(|wall| (wall, 1.0)),
            );
            return Ok(walls);
        }
        for line in self.outlines(domain.area(domain.near(EVERYWHERE).next().unwrap_or(0)).sqrt())? {
            for (&a, &b) in line.iter().zip(&line[1.min(line.len())..]) {
                // A way between two centroids that crosses the line starts or ends in a cell near it.
                let cells = domain
                    .near(bounds_of([a, b]))
                    .flat_map(|cell| (0..domain.polygon(cell).sides).map(move |side| (cell, side)));
                for (left, right) in cells
                    .filter_map(|(cell, side)| Some(((cell, side), domain.across(cell, side)?)))
                    .flat_map(|(one, other)| [(one, other), (other, one)])
                {
                    let ([from, to], along) =
                        ([left.0, right.0].map(|cell| domain.polygon(cell).centroid()), minus(b, a));
                    let is_left = |point: Point| cross(minus(to, from), minus(point, from)) > 0.0;
                    if cross(along, minus(from, a)) > 0.0
                        && cross(along, minus(to, a)) <= 0.0
                        && is_left(a) != is_left(b)
                    {
                        let normal = domain.polygon(left.0).normal(left.1);
                        walls.insert(left, cross(normal, along).abs() / (length(normal) * length(along)));
                    }
                }
            }
        }
        // A line that doubles back between two centroids does not part them.
        let is_undone =
            |&(cell, side): &Wall| domain.across(cell, side).is_some_and(|other| walls.contains_key(&other));
        Ok(walls.iter().filter(|own| !is_undone(own.0)).map(|(&wall, &share)| (wall, share)).collect())
    }

    /// Those of the domain's `edges` that it names, runs along, or holds.
    pub fn along(&self, domain: &Domain, edges: &[Wall]) -> Result<BTreeSet<Wall>> {
        let test = |test: &dyn Fn(Point, Point) -> bool| {
            let is_picked = |&(cell, side): &Wall| {
                test(middle(domain.polygon(cell).side(side)), domain.polygon(cell).normal(side))
            };
            edges.iter().copied().filter(is_picked).collect()
        };
        let has_line =
            |name: &str| domain.as_mesh().is_some_and(|mesh| mesh.lines.iter().any(|own| own.0 == name));
        Ok(match self {
            Self::Any(places) => places
                .iter()
                .map(|own| own.along(domain, edges))
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect(),
            Self::Name(name)
                if !has_line(name)
                    && let Some(way) = EDGES.iter().position(|own| own == name) =>
            {
                facing(domain, edges, way)
            }
            Self::Name(name) => {
                let (pairs, mesh) =
                    (named_line(domain, name)?, domain.as_mesh().expect("only a mesh has lines"));
                let is_on = |[a, b]: [u32; 2]| pairs.contains(&[a, b]) || pairs.contains(&[b, a]);
                edges.iter().copied().filter(|&(cell, side)| is_on(mesh.ends(cell, side))).collect()
            }
            Self::Line(points) => test(&|at, normal| {
                points.windows(2).any(|ends| {
                    let along = minus(ends[1], ends[0]);
                    let is_beside = (0.0..=dot(along, along)).contains(&dot(minus(at, ends[0]), along));
                    is_beside
                        && distance_to([ends[0], ends[1]], at) <= length(normal)
                        && cross(normal, along).abs() > 0.3 * length(normal) * length(along)
                })
            }),
            // A box that ends on the edge holds it, whatever the rounding.
            area => test(&|at, normal| {
                area.contains(minus(at, normal.map(|part| 1e-6 * part)))
                    || area.contains(minus(at, normal.map(|part| -1e-6 * part)))
            }),
        })
    }
}

fn named_line(domain: &Domain, name: &str) -> Result<HashSet<[u32; 2]>> {
    let lines = domain.as_mesh().map_or(&[][..], |mesh| &mesh.lines);
    let unknown = || Error::unknown("line", name, lines.iter().map(|own| own.0.as_str()).chain(EDGES));
    Ok(lines.iter().find(|own| own.0 == name).ok_or_else(unknown)?.1.iter().copied().collect())
}

fn walls_where<'a>(
    domain: &'a Domain,
    is_picked: impl Fn([u32; 2]) -> bool + 'a,
) -> impl Iterator<Item = Wall> + 'a {
    let all =
        (0..domain.count()).flat_map(|cell| (0..domain.polygon(cell).sides).map(move |side| (cell, side)));
    all.filter(move |&(cell, side)| domain.as_mesh().is_some_and(|mesh| is_picked(mesh.ends(cell, side))))
}

/// The edges that face one way, with nothing of the domain before them.
fn facing(domain: &Domain, edges: &[Wall], way: usize) -> BTreeSet<Wall> {
    let (axis, sign) = (way % 2, if way < 2 { 1.0 } else { -1.0 });
    let ends = |&(cell, side): &Wall| domain.polygon(cell).side(side);
    let mut outward: Vec<_> =
        edges.iter().filter(|&&(cell, side)| sign * domain.polygon(cell).normal(side)[axis] > 0.0).collect();
    outward.sort_by(|a, b| (sign * middle(ends(b))[axis]).total_cmp(&(sign * middle(ends(a))[axis])));
    // The stretches of the other axis that nearer edges have hidden, by their starts, which are never negative.
    let (mut hidden, mut picked) = (BTreeMap::<u64, f64>::new(), BTreeSet::new());
    for wall in outward {
        let [a, b] = ends(wall).map(|end| (end[1 - axis] - domain.bounds[0][1 - axis]).abs());
        if hidden.range(..=a.midpoint(b).to_bits()).next_back().is_none_or(|(_, &end)| end < a.midpoint(b)) {
            hidden.insert(a.min(b).to_bits(), a.max(b));
            let normal = domain.polygon(wall.0).normal(wall.1);
            picked.extend((normal[axis].abs() > normal[1 - axis].abs()).then_some(*wall));
        }
    }
    picked
}
