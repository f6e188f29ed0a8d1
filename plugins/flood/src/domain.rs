//! The cells as the user numbers them, with their shapes and their neighbours.

use consort_geo::Crs;
use consort_sdk::{Error, Grid, Host, Result, rounded};

use crate::model::{CELL_BITS, NONE, TILE};

pub type Point = [f64; 2];
/// The lowest and the highest corner.
pub type Bounds = [Point; 2];

/// Of cells that one task takes.
pub const CHUNK: usize = 16 * TILE;

pub struct Domain {
    pub crs: Option<Crs>,
    pub shape: Shape,
    pub bounds: Bounds,
}

pub enum Shape {
    /// A cell's number has y fastest. Its sides are east, north, west and south.
    Raster {
        grid: Grid,
        inside: Vec<bool>,
    },
    Mesh(Mesh),
}

#[derive(Default)]
pub struct Mesh {
    pub nodes: Vec<[f64; 3]>,
    /// Anticlockwise; a triangle's last is [`NONE`]. Side k runs from corner k to the next.
    pub corners: Vec<[u32; 4]>,
    /// The numbers that the file gave the cells, if any.
    pub ids: Vec<i64>,
    pub materials: Vec<i64>,
    pub material_names: Vec<(String, i64)>,
    pub lines: Vec<(String, Vec<[u32; 2]>)>,
    /// The cell beyond each side, with its own side in the top two bits.
    across: Vec<[u32; 4]>,
    /// The cells in compact groups of [`TILE`], and the bounds of each group.
    pub order: Vec<u32>,
    groups: Vec<Bounds>,
}

/// Three or four corners, anticlockwise.
#[derive(Clone, Copy)]
pub struct Polygon {
    points: [Point; 4],
    pub sides: usize,
}

pub fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1]]
}

pub fn cross(a: Point, b: Point) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}

pub fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

pub fn length(a: Point) -> f64 {
    dot(a, a).sqrt()
}

pub fn middle([a, b]: [Point; 2]) -> Point {
    [(a[0] + b[0]) / 2.0, (a[1] + b[1]) / 2.0]
}

pub fn bounds_of(points: impl IntoIterator<Item = Point>) -> Bounds {
    points.into_iter().fold([[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]], |[low, high], [x, y]| {
        [[low[0].min(x), low[1].min(y)], [high[0].max(x), high[1].max(y)]]
    })
}

pub fn overlap(a: &Bounds, b: &Bounds) -> bool {
    (0..2).all(|k| a[0][k] <= b[1][k] && b[0][k] <= a[1][k])
}

/// With enough digits for map coordinates.
pub fn spell([x, y]: Point) -> String {
    let shown =
        |value: f64| if (1e4..1e9).contains(&value.abs()) { format!("{value:.1}") } else { rounded(value) };
    format!("({}, {})", shown(x), shown(y))
}

impl Polygon {
    pub fn corners(&self) -> &[Point] {
        &self.points[..self.sides]
    }

    pub fn side(&self, side: usize) -> [Point; 2] {
        [self.points[side], self.points[if side + 1 == self.sides { 0 } else { side + 1 }]]
    }

    /// It points out, and is as long as the side.
    pub fn normal(&self, side: usize) -> Point {
        let [a, b] = self.side(side);
        [b[1] - a[1], a[0] - b[0]]
    }

    /// From the first corner, which keeps the digits of map coordinates: twice each triangle's area, and its centroid.
    fn fans(&self) -> impl Iterator<Item = (f64, Point)> {
        (2..self.sides).map(|k| {
            let [a, b] = [k - 1, k].map(|k| minus(self.points[k], self.points[0]));
            (cross(a, b), [(a[0] + b[0]) / 3.0, (a[1] + b[1]) / 3.0])
        })
    }

    pub fn area(&self) -> f64 {
        self.fans().map(|(twice, _)| twice).sum::<f64>() / 2.0
    }

    pub fn centroid(&self) -> Point {
        let [twice, x, y] = self
            .fans()
            .fold([0.0; 3], |[sum, x, y], (own, at)| [sum + own, x + own * at[0], y + own * at[1]]);
        [self.points[0][0] + x / twice, self.points[0][1] + y / twice]
    }

    /// The area over the longest side, which bounds the step.
    pub fn width(&self) -> f64 {
        self.area()
            / (0..self.sides).map(|side| dot(self.normal(side), self.normal(side))).fold(0.0, f64::max).sqrt()
    }

    pub fn contains(&self, point: Point) -> bool {
        let is_within = |[a, b, c]: [Point; 3]| {
            let doubt = -1e-9 * cross(minus(b, a), minus(c, a)).abs();
            [[a, b], [b, c], [c, a]]
                .iter()
                .all(|&[from, to]| cross(minus(to, from), minus(point, from)) >= doubt)
        };
        if self.sides == 3 {
            return is_within([self.points[0], self.points[1], self.points[2]]);
        }
        let centroid = self.centroid();
        (0..self.sides).any(|side| is_within([centroid, self.side(side)[0], self.side(side)[1]]))
    }
}

impl Mesh {
    fn polygon(&self, cell: usize) -> Polygon {
        polygon_of(&self.nodes, self.corners[cell])
    }

    /// The nodes at the ends of a side.
    pub fn ends(&self, cell: usize, side: usize) -> [u32; 2] {
        let corners = self.corners[cell];
        [corners[side], if side == 3 || corners[side + 1] == NONE { corners[0] } else { corners[side + 1] }]
    }

    fn name(&self, cell: usize) -> String {
        let (polygon, id) = (self.polygon(cell), self.ids.get(cell));
        let name = id.map_or(format!("cell {cell}"), |id| format!("element {id}"));
        format!("{name} at {}", spell(middle(bounds_of(polygon.corners().iter().copied()))))
    }

    /// Turns the cells anticlockwise, and refuses those without an inside.
    fn orient(&mut self, host: &Host) -> Result<()> {
        let (nodes, mut faults) = (&self.nodes, vec![None; self.corners.len().div_ceil(CHUNK)]);
        host.parallel_each(self.corners.chunks_mut(CHUNK).zip(&mut faults), |chunk, (cells, fault)| {
            for (corners, cell) in cells.iter_mut().zip(chunk * CHUNK..) {
                // Some programs write a triangle as a quadrilateral with a corner twice.
                if corners[3] == corners[0] || corners[3] == corners[2] {
                    corners[3] = NONE;
                }
                let sides = polygon_of(nodes, *corners).sides;
                if polygon_of(nodes, *corners).area() < 0.0 {
                    corners[1..sides].reverse();
                }
                let own = polygon_of(nodes, *corners);
                let (centroid, size) = (own.centroid(), own.area() / own.width());
                if !(0..sides).all(|side| {
                    dot(own.normal(side), minus(own.side(side)[0], centroid)) > 1e-10 * size * size
                }) {
                    *fault = fault.or(Some(cell));
                }
            }
        });
        faults.into_iter().flatten().next().map_or(Ok(()), |cell| {
            Err(Error::input(format!(
                "the mesh is degenerate: {} has no area, or folds over itself",
                self.name(cell)
            ))
            .help("move or merge its nodes in the program that made the mesh"))
        })
    }

    fn connect(&mut self, host: &Host) -> Result<()> {
        let mut starts = vec![0usize; self.nodes.len() + 2];
        let used = |corners: &[u32; 4]| (*corners).into_iter().filter(|&node| node != NONE);
        self.corners.iter().flat_map(used).for_each(|node| starts[node as usize + 2] += 1);
        (1..starts.len()).for_each(|n| starts[n] += starts[n - 1]);
        // For each node, the sides that leave it.
        let mut leaving = vec![0u32; starts[starts.len() - 1]];
        for (corners, cell) in self.corners.iter().zip(0u32..) {
            for (node, side) in used(corners).zip(0u32..) {
                leaving[starts[node as usize + 1]] = cell | side << 30;
                starts[node as usize + 1] += 1;
            }
        }
        let between = |from: u32, to: u32| {
            let all = leaving[starts[from as usize]..starts[from as usize + 1]].iter().copied();
            let mesh = &*self;
            all.filter(move |&own| mesh.ends((own & CELL_BITS) as usize, own as usize >> 30)[1] == to)
        };
        let (mut across, mut faults) =
            (vec![[NONE; 4]; self.corners.len()], vec![None; self.corners.len().div_ceil(CHUNK)]);
        host.parallel_each(across.chunks_mut(CHUNK).zip(&mut faults), |chunk, (across, fault)| {
            for (across, cell) in across.iter_mut().zip(chunk * CHUNK..) {
                for (side, across) in across.iter_mut().enumerate().take(used(&self.corners[cell]).count()) {
                    let [from, to] = self.ends(cell, side);
                    *across = between(to, from).next().unwrap_or(NONE);
                    let twin =
                        between(from, to).map(|own| (own & CELL_BITS) as usize).find(|&own| own != cell);
                    *fault = fault.or(twin.map(|twin| [cell, twin, side]));
                }
            }
        });
        if let Some([cell, twin, side]) = faults.into_iter().flatten().next() {
            let [from, to] = self.polygon(cell).side(side).map(spell);
            return Err(Error::input(format!(
                "the mesh is not a manifold: {} and {} overlap, on the same side of the edge from {from} to {to}",
                self.name(cell),
                self.name(twin)
            ))
            .help("remove the cell that is there twice, or mend the fold"));
        }
        self.across = across;
        Ok(())
    }

    /// Halves the cells again and again, across their longer extent.
    fn group(&mut self, host: &Host, origin: Point) {
        let mut cells = vec![([0f32; 2], 0u32); self.corners.len()];
        host.parallel_each(cells.chunks_mut(CHUNK), |chunk, cells| {
            for (own, cell) in cells.iter_mut().zip(chunk * CHUNK..) {
                *own = (minus(self.polygon(cell).centroid(), origin).map(|part| part as f32), cell as u32);
            }
        });
        let half = |part: &[([f32; 2], u32)]| part.len().div_ceil(TILE) / 2 * TILE;
        let mut parts = vec![&mut cells[..]];
        while !parts.is_empty() {
            parts.retain(|part| part.len() > TILE);
            host.parallel_each(parts.iter_mut(), |_, part| {
                let sample = part.iter().step_by((part.len() / 512) | 1).map(|own| own.0.map(f64::from));
                let [low, high] = bounds_of(sample);
                let axis = usize::from(high[1] - low[1] > high[0] - low[0]);
                part.select_nth_unstable_by_key(half(part), |own| rank(own.0[axis], own.1));
            });
            parts =
                parts.into_iter().flat_map(|part| <[_; 2]>::from(part.split_at_mut(half(part)))).collect();
        }
        let (mut order, mut groups) =
            (vec![0; cells.len()], vec![Bounds::default(); cells.len().div_ceil(TILE)]);
        host.parallel_each(
            order.chunks_mut(CHUNK).zip(groups.chunks_mut(CHUNK / TILE)),
            |chunk, (order, groups)| {
                order.iter_mut().zip(&cells[chunk * CHUNK..]).for_each(|(own, cell)| *own = cell.1);
                for (cells, bounds) in order.chunks_mut(TILE).zip(groups) {
                    cells.sort_unstable();
                    *bounds = bounds_of(cells.iter().flat_map(|&cell| self.polygon(cell as usize).points));
                }
            },
        );
        (self.order, self.groups) = (order, groups);
    }
}

fn polygon_of(nodes: &[[f64; 3]], corners: [u32; 4]) -> Polygon {
    let point = |node: u32| [nodes[node as usize][0], nodes[node as usize][1]];
    let [a, b, c, d] = corners;
    Polygon {
        points: [point(a), point(b), point(c), point(if d == NONE { a } else { d })],
        sides: if d == NONE { 3 } else { 4 },
    }
}

/// Orders cells by a coordinate and then by number, in one comparison that needs no branch.
fn rank(coordinate: f32, cell: u32) -> u64 {
    let bits = coordinate.to_bits();
    let rising = if coordinate.is_sign_negative() { !bits } else { bits | 1 << 31 };
    u64::from(rising) << 32 | u64::from(cell)
}

impl Domain {
    pub fn raster(crs: Option<Crs>, grid: Grid, inside: Vec<bool>) -> Self {
        let corner = |share: f64| {
            [0, 1].map(|k| grid.origin[k] + (share * grid.counts[k] as f64 - 0.5) * grid.steps[k][k])
        };
        Self { crs, bounds: [corner(0.0), corner(1.0)], shape: Shape::Raster { grid, inside } }
    }

    /// The corners must be nodes' numbers.
    pub fn mesh(host: &Host, crs: Option<Crs>, mut mesh: Mesh) -> Result<Self> {
        mesh.orient(host)?;
        mesh.connect(host)?;
        mesh.group(host, mesh.polygon(0).points[0]);
        Ok(Self { crs, bounds: bounds_of(mesh.groups.iter().flatten().copied()), shape: Shape::Mesh(mesh) })
    }

    pub fn as_mesh(&self) -> Option<&Mesh> {
        if let Shape::Mesh(mesh) = &self.shape { Some(mesh) } else { None }
    }

    /// With those of a raster that are outside.
    pub fn count(&self) -> usize {
        match &self.shape {
            Shape::Raster { inside, .. } => inside.len(),
            Shape::Mesh(mesh) => mesh.corners.len(),
        }
    }

    /// Of a field.
    pub fn counts(&self) -> Vec<usize> {
        match &self.shape {
            Shape::Raster { grid, .. } => grid.counts.to_vec(),
            Shape::Mesh(mesh) => vec![mesh.corners.len()],
        }
    }

    pub fn is_inside(&self, cell: usize) -> bool {
        !matches!(&self.shape, Shape::Raster { inside, .. } if !inside[cell])
    }

    pub fn sides(&self, cell: usize) -> std::ops::Range<usize> {
        0..self.as_mesh().map_or(4, |mesh| 3 + usize::from(mesh.corners[cell][3] != NONE))
    }

    /// The sides that have no cell beyond them.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        let cells = (0..self.count()).filter(|&cell| self.is_inside(cell));
        cells
            .flat_map(|cell| self.sides(cell).map(move |side| (cell, side)))
            .filter(|&(cell, side)| self.across(cell, side).is_none())
    }

    pub fn polygon(&self, cell: usize) -> Polygon {
        match &self.shape {
            Shape::Mesh(mesh) => mesh.polygon(cell),
            Shape::Raster { grid, .. } => {
                let index = [cell / grid.counts[1], cell % grid.counts[1]];
                let corner = |by: [usize; 2]| {
                    [0, 1].map(|k| self.bounds[0][k] + (index[k] + by[k]) as f64 * grid.steps[k][k])
                };
                Polygon { points: [[1, 0], [1, 1], [0, 1], [0, 0]].map(corner), sides: 4 }
            }
        }
    }

    pub fn area(&self, cell: usize) -> f64 {
        match &self.shape {
            Shape::Raster { grid, .. } => grid.steps[0][0] * grid.steps[1][1],
            Shape::Mesh(mesh) => mesh.polygon(cell).area(),
        }
    }

    /// The cell beyond a side, and its own side there.
    pub fn across(&self, cell: usize, side: usize) -> Option<(usize, usize)> {
        match &self.shape {
            Shape::Mesh(mesh) => Some(mesh.across[cell][side])
                .filter(|&own| own != NONE)
                .map(|own| ((own & CELL_BITS) as usize, own as usize >> 30)),
            Shape::Raster { grid: Grid { counts: [nx, ny, _], .. }, inside } => {
                let (i, j) = (cell / ny, cell % ny);
                let (i, j) = [(i + 1, j), (i, j + 1), (i.wrapping_sub(1), j), (i, j.wrapping_sub(1))][side];
                (i < *nx && j < *ny && inside[i * ny + j]).then(|| (i * ny + j, side ^ 2))
            }
        }
    }

    /// The cells inside that may touch a box.
    pub fn near<'a>(&'a self, bounds: Bounds) -> Box<dyn Iterator<Item = usize> + 'a> {
        match &self.shape {
            Shape::Mesh(mesh) => {
                let groups = mesh
                    .groups
                    .iter()
                    .zip(mesh.order.chunks(TILE))
                    .filter(move |own| overlap(own.0, &bounds));
                Box::new(groups.flat_map(|own| own.1).map(|&cell| cell as usize))
            }
            Shape::Raster { grid, inside } => {
                let index = |k: usize, end: usize, by: f64| {
                    (((bounds[end][k] - self.bounds[0][k]) / grid.steps[k][k] + by) as usize)
                        .min(grid.counts[k])
                };
                let [columns, rows] = [0, 1].map(|k| index(k, 0, -1e-6)..index(k, 1, 1.0 + 1e-6));
                Box::new(
                    columns
                        .flat_map(move |i| rows.clone().map(move |j| i * grid.counts[1] + j))
                        .filter(|&cell| inside[cell]),
                )
            }
        }
    }

    /// Of two cells that share the point, the one with the higher number.
    pub fn locate(&self, point: Point) -> Option<usize> {
        let doubt = 1e-12 * length(minus(self.bounds[1], self.bounds[0]));
        self.near([point.map(|own| own - doubt), point.map(|own| own + doubt)])
            .filter(|&cell| self.polygon(cell).contains(point))
            .max()
    }

    pub fn name(&self, cell: usize) -> String {
        self.as_mesh().map_or_else(
            || format!("the cell at {}", spell(self.polygon(cell).centroid())),
            |mesh| mesh.name(cell),
        )
    }

    /// For something that misses it.
    pub fn missed(&self, what: &str) -> Error {
        let system = self.crs.as_ref().map(|crs| format!(", in {crs}")).unwrap_or_default();
        Error::input(format!("{what} lies outside the domain")).help(format!(
            "the cells lie between {} and {} m{system}",
            spell(self.bounds[0]),
            spell(self.bounds[1])
        ))
    }
}
