//! Regions: shapes, polygons and labelled parts of a map, which pick elements by their positions.

use std::any::TypeId;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use consort_expr::Binary::*;
use consort_expr::{Graph, Node, Unary};
use consort_formats::{Array, Data, Datum};
use consort_host::Elements;
use consort_sdk::units::Unit;
use consort_sdk::{Centring, Error, Grid, Result, Support};
use rhai::Dynamic;

use crate::bindings::{Bindings, any, data, known};
use crate::captures::{Likeness, of_array};
use crate::convert::items;
use crate::lower::Lowering;

/// A place counts as on a boundary within this share of the region's size, whatever its unit's rounding.
const EDGE: f64 = 1e-12;
const MOST_CORNERS: usize = 1000;
/// Of a region's size, in which a polygon counts one for each corner and any other shape two.
const LARGEST: usize = 2000;

/// Its boundary belongs to it. Lengths are in metres; a point of two lengths leaves z free.
#[derive(Clone)]
pub struct Region(Rc<Shape>, usize);

enum Shape {
    Ball(Vec<f64>, f64),
    Box(Vec<f64>, Vec<f64>),
    Cylinder(Vec<f64>, Vec<f64>, f64),
    /// A point of the boundary, and the normal, which points out.
    HalfSpace(Vec<f64>, Vec<f64>),
    Polygon(Vec<[f64; 2]>),
    Labelled(Array, Vec<f64>),
    Not(Region),
    Join(consort_expr::Binary, Region, Region),
}

fn metres(datum: &Datum) -> Result<Array> {
    let (array, metre) = (datum.array()?, Unit::parse("m")?);
    let array = array.scaled(consort_host::binding::factor(&array.unit, &metre, None)?, metre)?;
    if array.numbers()?.iter().all(|value| value.is_finite()) {
        Ok(array)
    } else {
        Err(Error::input("a region's lengths must be finite"))
    }
}

fn point(datum: &Datum) -> Result<Vec<f64>> {
    match metres(datum)? {
        array if matches!(array.shape(), [2 | 3]) => Ok(array.numbers()?.into_owned()),
        _ => Err(datum.mismatch("a point of two or three lengths")),
    }
}

fn pair(given: &[Datum]) -> Result<(Vec<f64>, Vec<f64>)> {
    let (a, b) = (point(&given[0])?, point(&given[1])?);
    if a.len() == b.len() {
        Ok((a, b))
    } else {
        Err(Error::input("the two points have different numbers of lengths"))
    }
}

fn radius(datum: &Datum) -> Result<f64> {
    match *metres(datum)?.numbers()? {
        [radius] if radius >= 0.0 => Ok(radius),
        _ => Err(Error::input("a radius is one length that is not negative")),
    }
}

pub fn register(bindings: &mut Bindings) {
    bindings.engine.register_type_with_name::<Region>("region");
    let mut define = |name, arity, make: fn(&[Datum]) -> Result<Shape>| {
        bindings.raw(name, &vec![any(); arity], move |_, given| {
            Ok(Dynamic::from(Region::new(make(&data(given)?)?)?))
        });
    };
    define("ball", 2, |given| Ok(Shape::Ball(point(&given[0])?, radius(&given[1])?)));
    define("box", 2, |given| match pair(given)? {
        (low, high) if low.iter().zip(&high).all(|(low, high)| low <= high) => Ok(Shape::Box(low, high)),
        _ => Err(Error::input("a box takes its lowest corner first, and then its highest")),
    });
    define("cylinder", 3, |given| match pair(given)? {
        (from, to) if from != to => Ok(Shape::Cylinder(from, to, radius(&given[2])?)),
        _ => Err(Error::input("a cylinder's two ends are the same point")),
    });
    define("half_space", 2, |given| match (point(&given[0])?, given[1].array()?.numbers()?.into_owned()) {
        (point, normal) if point.len() == normal.len() && normal.iter().any(|&part| part != 0.0) => {
            Ok(Shape::HalfSpace(point, normal))
        }
        _ => Err(Error::input(
            "a half space takes a point, and a normal with as many parts, which points out of it",
        )),
    });
    define("polygon", 1, |given| {
        let table = given[0].table().or_else(|_| Datum::Array(given[0].array()?).table())?;
        let [x, y] = ["x", "y"].map(|name| {
            metres(&Datum::Array(table.column(name)?.clone()))?.numbers().map(|values| values.into_owned())
        });
        if !(3..=MOST_CORNERS).contains(&table.rows()) {
            return Err(Error::input(format!(
                "a polygon takes 3 to {MOST_CORNERS} corners, and this has {}",
                table.rows()
            )));
        }
        Ok(Shape::Polygon(x?.into_iter().zip(y?).map(|(x, y)| [x, y]).collect()))
    });
    define("labelled", 2, |given| match given[0].array()? {
        map if map.grid.is_some() && map.shape().len() == 3 => {
            let labels = items(&given[1])
                .iter()
                .map(|label| {
                    if let Datum::Bool(flag) = label {
                        Ok(f64::from(*flag))
                    } else {
                        label.quantity()?.value_in(&map.unit)
                    }
                })
                .collect::<Result<_>>()?;
            Ok(Shape::Labelled(map, labels))
        }
        _ => Err(Error::input("labels must be a map, with one value at each node")
            .help("place an array with on_grid(origin, spacing)")),
    });
    let region = TypeId::of::<Region>();
    let not = |region| Region::new(Shape::Not(region));
    bindings.raw("!", &[region], move |_, given| not(known(given[0])).map(Dynamic::from));
    for (symbol, join) in [("|", Or), ("&", And), ("-", And)] {
        bindings.raw(symbol, &[region, region], move |_, given| {
            let second = if symbol == "-" { not(known(given[1]))? } else { known(given[1]) };
            Region::new(Shape::Join(join, known(given[0]), second)).map(Dynamic::from)
        });
    }
}

fn dot(graph: &mut Graph, a: &[Node], b: &[Node]) -> Node {
    let zero = graph.constant(0.0);
    a.iter().zip(b).fold(zero, |sum, (&a, &b)| {
        let product = graph.binary(Multiply, a, b);
        graph.binary(Add, sum, product)
    })
}

impl Region {
    fn new(shape: Shape) -> Result<Self> {
        let size = match &shape {
            Shape::Polygon(corners) => corners.len(),
            Shape::Not(region) => region.1 + 1,
            Shape::Join(_, a, b) => a.1 + b.1,
            _ => 2,
        };
        let too_large = || {
            Error::input("this region has too many parts to be compiled")
                .help("draw them into a map, and use `labelled`")
        };
        (size <= LARGEST).then(|| Self(Rc::new(shape), size)).ok_or_else(too_large)
    }

    pub fn fingerprint(&self, likeness: Likeness, hasher: &mut impl Hasher) {
        std::mem::discriminant(&*self.0).hash(hasher);
        let numbers = match (likeness, &*self.0) {
            (Likeness::Identity, _) => return Rc::as_ptr(&self.0).hash(hasher),
            (_, Shape::Not(region)) => return region.fingerprint(likeness, hasher),
            (_, Shape::Join(join, a, b)) => {
                join.hash(hasher);
                return [a, b].iter().for_each(|region| region.fingerprint(likeness, hasher));
            }
            (_, Shape::Ball(centre, radius)) => [centre, &[*radius][..]].concat(),
            (_, Shape::Box(a, b) | Shape::HalfSpace(a, b)) => [&a[..], b].concat(),
            (_, Shape::Cylinder(from, to, radius)) => [from, to, &[*radius][..]].concat(),
            (_, Shape::Polygon(corners)) => corners.concat(),
            (_, Shape::Labelled(map, labels)) => {
                of_array(map, likeness, hasher);
                labels.clone()
            }
        };
        numbers.iter().for_each(|number| number.to_bits().hash(hasher));
    }

    /// A map of its `shape` and that shape's own values.
    pub fn as_data(&self) -> Result<Datum> {
        let (metre, plain) = (Unit::parse("m")?, |values: &[f64]| Array::column(Data::F64(values.to_vec())));
        let lengths = |values: &[f64]| Datum::Array(plain(values).with_unit(metre.clone()));
        let parts = |regions: &[&Region]| {
            regions
                .iter()
                .map(|own| own.as_data())
                .collect::<Result<_>>()
                .map(|own| vec![("of", Datum::List(own))])
        };
        let (shape, entries) = match &*self.0 {
            Shape::Ball(centre, radius) => {
                ("ball", vec![("centre", lengths(centre)), ("radius", lengths(&[*radius]))])
            }
            Shape::Box(low, high) => ("box", vec![("low", lengths(low)), ("high", lengths(high))]),
            Shape::Cylinder(from, to, radius) => (
                "cylinder",
                vec![("from", lengths(from)), ("to", lengths(to)), ("radius", lengths(&[*radius]))],
            ),
            Shape::HalfSpace(point, normal) => {
                ("half_space", vec![("point", lengths(point)), ("normal", Datum::Array(plain(normal)))])
            }
            Shape::Polygon(corners) => {
                ("polygon", vec![("corners", Datum::List(corners.iter().map(|own| lengths(own)).collect()))])
            }
            Shape::Labelled(map, labels) => (
                "labelled",
                vec![("map", Datum::Array(map.clone())), ("labels", Datum::Array(plain(labels)))],
            ),
            Shape::Not(region) => ("not", parts(&[region])?),
            Shape::Join(join, a, b) => (if *join == And { "all" } else { "any" }, parts(&[a, b])?),
        };
        let all = [("shape", Datum::Text(shape.into()))].into_iter().chain(entries);
        Ok(Datum::Map(all.map(|(key, own)| (key.to_owned(), own)).collect()))
    }

    /// The least and the most that each of x, y and z may be, in metres.
    pub fn bounds(&self) -> [[f64; 2]; 3] {
        const FREE: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
        let around = |points: &[&[f64]], margin: f64| {
            [0, 1, 2].map(|k| {
                let ends = points.iter().filter_map(|point| point.get(k)).map(|x| [x - margin, x + margin]);
                ends.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or(FREE)
            })
        };
        match &*self.0 {
            Shape::Ball(centre, radius) => around(&[centre], *radius),
            Shape::Box(low, high) => around(&[low, high], 0.0),
            Shape::Cylinder(from, to, radius) => around(&[from, to], *radius),
            Shape::Polygon(corners) => {
                around(&corners.iter().map(|corner| &corner[..]).collect::<Vec<_>>(), 0.0)
            }
            Shape::HalfSpace(..) | Shape::Labelled(..) | Shape::Not(_) => [FREE; 3],
            Shape::Join(join, a, b) => {
                let (a, b) = (a.bounds(), b.bounds());
                [0, 1, 2].map(|k| match join {
                    And => [a[k][0].max(b[k][0]), a[k][1].min(b[k][1])],
                    _ => [a[k][0].min(b[k][0]), a[k][1].max(b[k][1])],
                })
            }
        }
    }

    /// Whether a place lies in it.
    pub fn lower(&self, lowering: &mut Lowering, place: [Node; 3], unit: &Unit) -> Result<Node> {
        let (factor, formula) =
            (consort_host::binding::factor(unit, &Unit::parse("m")?, None)?, &mut lowering.formula);
        let metres = place.map(|node| formula.graph.with(Multiply, node, factor));
        let mut numbers =
            |values: &[f64]| values.iter().map(|&value| formula.number(value)).collect::<Vec<_>>();
        let size =
            |points: &[&[f64]]| EDGE * points.concat().iter().fold(0.0, |size, part| part.abs().max(size));
        let offsets = |graph: &mut Graph, from: &[Node]| {
            metres.iter().zip(from).map(|(&at, &from)| graph.binary(Subtract, at, from)).collect::<Vec<_>>()
        };
        Ok(match &*self.0 {
            Shape::Ball(centre, radius) => {
                let (limit, centre, graph) = (
                    numbers(&[(radius + size(&[centre, &[*radius]])).powi(2)])[0],
                    numbers(centre),
                    &mut formula.graph,
                );
                let offset = offsets(graph, &centre);
                let square = dot(graph, &offset, &offset);
                graph.binary(AtMost, square, limit)
            }
            Shape::Box(low, high) => (0..low.len()).fold(formula.graph.flag(true), |inside, k| {
                let edge = size(&[&[low[k], high[k]]]);
                let (low, high, graph) =
                    (formula.number(low[k] - edge), formula.number(high[k] + edge), &mut formula.graph);
                let (above, below) =
                    (graph.binary(AtMost, low, metres[k]), graph.binary(AtMost, metres[k], high));
                let between = graph.binary(And, above, below);
                graph.binary(And, inside, between)
            }),
            Shape::Cylinder(from, to, radius) => {
                let (length, edge) = (
                    from.iter().zip(to).fold(0f64, |length, (a, b)| length.hypot(b - a)),
                    size(&[from, to, &[*radius]]),
                );
                let axis = numbers(&from.iter().zip(to).map(|(a, b)| (b - a) / length).collect::<Vec<_>>());
                let (limits, from, graph) = (
                    numbers(&[-edge, length + edge, (radius + edge).powi(2)]),
                    numbers(from),
                    &mut formula.graph,
                );
                let mut offset = offsets(graph, &from);
                let along = dot(graph, &offset, &axis);
                for (part, &axis) in offset.iter_mut().zip(&axis) {
                    let parallel = graph.binary(Multiply, along, axis);
                    *part = graph.binary(Subtract, *part, parallel);
                }
                let square = dot(graph, &offset, &offset);
                let tests = [(limits[0], along), (along, limits[1]), (square, limits[2])]
                    .map(|(a, b)| graph.binary(AtMost, a, b));
                tests.into_iter().reduce(|a, b| graph.binary(And, a, b)).expect("there are three")
            }
            Shape::HalfSpace(point, normal) => {
                let edge = size(&[point]) * normal.iter().fold(0f64, |length, part| length.hypot(*part));
                let (edge, point, normal, graph) =
                    (numbers(&[edge])[0], numbers(point), numbers(normal), &mut formula.graph);
                let offset = offsets(graph, &point);
                let height = dot(graph, &offset, &normal);
                graph.binary(AtMost, height, edge)
            }
            // By the even-odd rule, with half-open edges: polygons that share an edge share no place.
            Shape::Polygon(corners) => {
                let edges = corners
                    .iter()
                    .zip(corners.iter().cycle().skip(1))
                    .map(|(a, b)| if a[1] < b[1] { (a, b) } else { (b, a) });
                let graph = &mut formula.graph;
                edges.filter(|(low, high)| low[1] < high[1]).fold(graph.flag(false), |inside, (low, high)| {
                    let rise = graph.with(Subtract, metres[1], low[1]);
                    let run = graph.with(Multiply, rise, (high[0] - low[0]) / (high[1] - low[1]));
                    let crossing = graph.with(Add, run, low[0]);
                    let [below_low, below_high] = [low[1], high[1]].map(|y| graph.with(Less, metres[1], y));
                    let (spans, is_left) =
                        (graph.binary(Less, below_low, below_high), graph.binary(Less, metres[0], crossing));
                    let crosses = graph.binary(And, spans, is_left);
                    let same = graph.binary(Equal, inside, crosses);
                    graph.unary(Unary::Not, same)
                })
            }
            Shape::Labelled(map, labels) => {
                let grid =
                    Grid { centring: Centring::Cell, ..map.grid.as_deref().expect("it was checked").clone() };
                let member = consort_host::time::Simulation::new(&formula.over.member.runtime)
                    .add("labels", None, None)?;
                member.add_support("labels", Support::Grid(grid));
                let stencil = formula.stencil(
                    &Elements { member, support: "labels".into() },
                    place,
                    unit,
                    consort_host::pass::Weights::Nearest,
                )?;
                let source = lowering.table(map)?;
                let (label, graph) =
                    (lowering.formula.interpolate(&source, &stencil)?, &mut lowering.formula.graph);
                let matches = labels.iter().fold(graph.flag(false), |any, &wanted| {
                    let is_this = graph.with(Equal, label, wanted);
                    graph.binary(Or, any, is_this)
                });
                graph.binary(And, matches, stencil.inside)
            }
            Shape::Not(region) => region
                .lower(lowering, place, unit)
                .map(|inside| lowering.formula.graph.unary(Unary::Not, inside))?,
            Shape::Join(join, a, b) => {
                let (a, b) = (a.lower(lowering, place, unit)?, b.lower(lowering, place, unit)?);
                lowering.formula.graph.binary(*join, a, b)
            }
        })
    }
}
