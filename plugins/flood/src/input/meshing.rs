//! Triangles for a raster, by constrained Delaunay refinement.

use consort_geo::{Crs, Transform};
use consort_sdk::{Error, Given, Host, Result};
use spade::{
    AngleLimit, ConstrainedDelaunayTriangulation, Point2, PositionInTriangulation, RefinementParameters,
    Triangulation,
};

use super::place::{Place, distance_to};
use super::raster::Raster;
use crate::domain::{Bounds, Domain, Mesh, Point, bounds_of, cross, length, middle, minus};
use crate::model::NONE;
use crate::params::Meshing;

type Delaunay = ConstrainedDelaunayTriangulation<Point2<f64>>;

const LEAST_ANGLE: f64 = 28.0;
const MOST_TRIANGLES: f64 = 5e7;
/// Lines closer than this share of the finest size are joined.
const SNAP: f64 = 0.05;
/// The largest circumradius over the size, for which the sides come out as long as the size on average.
const RADIUS: f64 = 0.75;

/// What the triangles must be like. The triangulation's points are measured from `origin`.
struct Demands<'a> {
    settings: &'a Meshing,
    origin: Point,
    outline: Place,
    holes: Place,
    zones: Vec<(Place, f64)>,
    raster: &'a Raster,
    transform: Option<Transform>,
    least: f64,
}

impl Demands<'_> {
    fn place(&self, at: Point2<f64>) -> Point {
        [at.x + self.origin[0], at.y + self.origin[1]]
    }

    fn on_raster(&self, point: Point) -> Point {
        self.transform.as_ref().map_or(Some(point), |own| own.apply(point)).unwrap_or([f64::NAN; 2])
    }

    fn is_wanted(&self, point: Point) -> bool {
        self.outline.contains(point) && !self.holes.contains(point)
    }

    /// The least of the zones that a box touches.
    fn size_in(&self, bounds: Bounds, points: &[Point]) -> f64 {
        // A zone within a large triangle holds none of its points.
        let touches = |place: &Place| {
            let own = place.bounds();
            let is_large = (0..2).any(|k| bounds[1][k] - bounds[0][k] > (own[1][k] - own[0][k]) / 4.0);
            points.iter().any(|&point| place.contains(point))
                || (is_large && crate::domain::overlap(&own, &bounds))
        };
        self.zones
            .iter()
            .filter(|own| touches(&own.0))
            .map(|own| own.1)
            .reduce(f64::min)
            .unwrap_or(self.settings.size)
    }

    fn needs_split(&self, corners: [Point; 3], centroid: Point, radius: f64) -> bool {
        let is_off = |tolerance: f64| {
            let own @ [a, b, c] = corners.map(|corner| self.on_raster(corner));
            let [za, zb, zc] = own.map(|corner| self.raster.smooth(corner));
            let (ab, ac) = (minus(b, a), minus(c, a));
            let plane = |at: Point| {
                za + (cross(minus(at, a), ac) * (zb - za) + cross(ab, minus(at, a)) * (zc - za))
                    / cross(ab, ac)
            };
            self.raster.within(&own).any(|(at, z)| (plane(at) - z).abs() > tolerance)
        };
        let size = self.size_in(bounds_of(corners), &[centroid, corners[0], corners[1], corners[2]]);
        (radius > RADIUS * size
            || (radius > RADIUS * self.least && self.settings.tolerance.is_some_and(is_off)))
            && self.is_wanted(centroid)
    }

    fn constrain(&self, all: &mut Delaunay, ends: &[Point; 2]) -> Result<()> {
        let (size, mut last) = (self.size_in([middle(*ends); 2], ends).max(self.settings.size), None);
        let pieces = (length(minus(ends[1], ends[0])) / size).round().max(1.0);
        for share in (0..=pieces as usize).map(|piece| piece as f64 / pieces) {
            let at = [0, 1].map(|k| {
                (ends[0][k] - self.origin[k]) * (1.0 - share) + (ends[1][k] - self.origin[k]) * share
            });
            let vertex = insert(all, at.into())?;
            if let Some(before) = last.replace(vertex).filter(|&before| before != vertex) {
                all.add_constraint_and_split(before, vertex, |point| point);
            }
        }
        Ok(())
    }
}

/// A circumcentre or, if that is close to a line or beyond one, the centroid. It is none where a new point is near already.
fn good_point(
    all: &Delaunay,
    centroid: Point2<f64>,
    centre: Point2<f64>,
    radius: f64,
) -> Option<Point2<f64>> {
    let pair = |at: Point2<f64>| [at.x, at.y];
    let around = |point: Point2<f64>| match all.locate(point) {
        PositionInTriangulation::OnFace(face) => all.face(face).adjacent_edges().to_vec(),
        PositionInTriangulation::OnEdge(edge) => [all.directed_edge(edge), all.directed_edge(edge).rev()]
            .iter()
            .flat_map(|own| [*own, own.prev()])
            .collect(),
        _ => Vec::new(),
    };
    let is_encroached =
        |ends: [Point; 2]| distance_to(ends, pair(centre)) < 0.3 * length(minus(ends[0], ends[1]));
    let is_barred = all.intersects_constraint(centroid, centre)
        || around(centre)
            .iter()
            .any(|edge| edge.is_constraint_edge() && is_encroached(edge.positions().map(pair)));
    let (point, room) = if is_barred { (centroid, 0.3 * radius) } else { (centre, 0.9 * radius) };
    let edges = around(point);
    (!edges.is_empty()
        && edges.iter().all(|edge| length(minus(pair(edge.from().position()), pair(point))) > room))
    .then_some(point)
}

fn insert(all: &mut Delaunay, point: Point2<f64>) -> Result<spade::handles::FixedVertexHandle> {
    all.insert(spade::mitigate_underflow(point))
        .map_err(|error| Error::input(format!("a point cannot be meshed: {error}")))
}

pub fn triangulate(
    host: &Host,
    raster: &Raster,
    crs: Option<Crs>,
    bounds: Bounds,
    pixel: f64,
    settings: &Meshing,
) -> Result<Domain> {
    let place = |given: &Given, name: &str| match given {
        Given::Nothing => Ok(Place::Any(Vec::new())),
        given => Place::new(given, crs.as_ref()).map_err(|error| error.within(format!("`{name}`"))),
    };
    let area = |given: &Given, name: &str| {
        place(given, name)?.into_area().map_err(|error| error.within(format!("`{name}`")))
    };
    let zones = settings.zones.iter().flatten().map(|zone| Ok((area(&zone.within, "zones")?, zone.size)));
    let demands = Demands {
        settings,
        origin: middle(bounds),
        outline: if settings.outline == Given::Nothing {
            Place::rectangle(bounds)
        } else {
            area(&settings.outline, "outline")?
        },
        holes: area(&settings.holes, "holes")?,
        zones: zones.collect::<Result<_>>()?,
        raster,
        transform: crs
            .as_ref()
            .zip(raster.crs.as_ref())
            .map(|(from, to)| Transform::new(from, to))
            .transpose()?,
        least: settings.min_size.unwrap_or(pixel),
    };
    let (outline, mut all) = (demands.outline.bounds(), Delaunay::new());
    let count = |own: Bounds, size: f64| {
        (0..2)
            .map(|k| (own[1][k].min(outline[1][k]) - own[0][k].max(outline[0][k])).max(0.0) / size)
            .product::<f64>()
            * 2.3
    };
    let too_many = || Error::input("this would make over 50 million triangles").help("give larger sizes");
    if demands.zones.iter().map(|zone| count(zone.0.bounds(), zone.1)).sum::<f64>()
        + count(outline, settings.size)
        > MOST_TRIANGLES
    {
        return Err(too_many());
    } else if !crate::domain::overlap(&outline, &bounds) {
        return Err(Error::input("the `outline` lies outside the terrain"));
    }
    let breaklines = place(&settings.breaklines, "breaklines")?;
    let given = [("breaklines", &breaklines), ("holes", &demands.holes)]
        .into_iter()
        .chain(demands.zones.iter().map(|zone| ("zones", &zone.0)));
    for (name, place) in given.map(|(name, place)| (name, place.parts())).filter(|own| !own.1.is_empty()) {
        if !place.iter().any(|part| crate::domain::overlap(&part.bounds(), &outline)) {
            return Err(Error::input(format!("`{name}`: {} lies outside the outline", place[0].describe())));
        }
    }
    let places = [&demands.outline, &demands.holes, &breaklines];
    let lines = places.iter().map(|own| own.outlines(settings.size)).collect::<Result<Vec<_>>>()?.concat();
    let finest =
        demands.zones.iter().map(|zone| zone.1).chain(settings.min_size).fold(settings.size, f64::min);
    let lines = super::segments::tidy(
        &lines,
        [outline[0].map(|own| own - settings.size), outline[1].map(|own| own + settings.size)],
        SNAP * finest,
    );
    // A frame keeps the lines off the hull, where the rounding of their split points would leave slivers.
    let reach = 2.0
        * lines
            .iter()
            .flatten()
            .map(|&at| length(minus(at, demands.origin)))
            .fold(settings.size, f64::max)
            .ceil();
    [[-reach, -reach], [reach, -reach], [reach, reach], [-reach, reach]]
        .into_iter()
        .try_for_each(|at| insert(&mut all, at.into()).map(drop))?;
    lines
        .iter()
        .try_for_each(|line| host.check_cancelled().and_then(|()| demands.constrain(&mut all, line)))?;
    let smallest = demands.zones.iter().map(|zone| zone.1).fold(settings.size.min(demands.least), f64::min);
    loop {
        host.check_cancelled()?;
        let angles = RefinementParameters::new().with_angle_limit(AngleLimit::from_deg(LEAST_ANGLE));
        // Lines that meet at a sharper angle would be refined without end.
        all.refine(
            angles
                .with_min_required_area(1e-3 * smallest * smallest)
                .with_max_additional_vertices(10 * all.num_vertices() + 10_000),
        );
        let circles = all
            .inner_faces()
            .map(|face| (face, face.circumcircle()))
            .map(|(face, (centre, square))| (face, centre, square.sqrt()));
        let bad = circles.filter(|(face, _, radius)| {
            demands.needs_split(
                face.positions().map(|at| demands.place(at)),
                demands.place(face.center()),
                *radius,
            )
        });
        let mut bad: Vec<_> = bad.map(|(face, centre, radius)| (face.center(), centre, radius)).collect();
        // In strips, so that each search for a point starts near it.
        let strip = |own: &(Point2<f64>, _, _)| (own.0.x / (8.0 * settings.size)).floor();
        bad.sort_by(|a, b| strip(a).total_cmp(&strip(b)).then(a.0.y.total_cmp(&b.0.y)));
        let before = all.num_vertices();
        for (centroid, centre, radius) in bad {
            if let Some(point) = good_point(&all, centroid, centre, radius) {
                insert(&mut all, point)?;
            }
        }
        if all.num_inner_faces() as f64 > MOST_TRIANGLES {
            return Err(too_many());
        } else if all.num_vertices() == before {
            break;
        }
    }

    let (mut mesh, mut numbers) = (Mesh::default(), vec![NONE; all.num_vertices()]);
    // Neighbours get numbers that are near, in strips, so that mappings of the cells find them in the cache.
    let mut faces: Vec<_> =
        all.inner_faces().filter(|face| demands.is_wanted(demands.place(face.center()))).collect();
    faces.sort_by_cached_key(|face| {
        [face.center().x / (2.0 * settings.size), face.center().y / finest * 16.0]
            .map(|own| own.floor() as i64)
    });
    for face in faces {
        let (places, centre) = (
            face.positions().map(|at| demands.place(at)),
            raster.nearest(demands.on_raster(demands.place(face.center()))),
        );
        if centre.is_nan() {
            continue;
        }
        let mut corners = [NONE; 4];
        for ((corner, vertex), at) in corners.iter_mut().zip(face.vertices()).zip(places) {
            let number = &mut numbers[vertex.index()];
            if *number == NONE {
                *number = mesh.nodes.len() as u32;
                mesh.nodes.push([
                    at[0],
                    at[1],
                    Some(raster.smooth(demands.on_raster(at))).filter(|z| !z.is_nan()).unwrap_or(centre),
                ]);
            }
            *corner = *number;
        }
        mesh.corners.push(corners);
    }
    if mesh.corners.is_empty() {
        return Err(Error::input("no triangle lies on the terrain's data"));
    }
    Domain::mesh(host, crs, mesh)
}
