//! Which tile each cell is in, and each tile's walls and halo.

use consort_sdk::bytemuck::Zeroable;
use consort_sdk::{Buffer, Host, Result};

use super::{Buffers, CELL_BITS, NONE, TILE, Tile, Variant, fill, filled, reals};
use crate::domain::{Domain, Point, Shape, cross, dot, length, middle, minus};
use crate::params::Scheme;

/// Of a raster's tile.
pub const SIDE: usize = 16;
const STEPS: [[isize; 2]; 4] = [[1, 0], [0, 1], [-1, 0], [0, -1]];

pub struct Layout {
    /// The user's cell in each of the tiles' places, or [`NONE`], and the other way. A cell that is outside, or
    /// that this rank lacks, has a place in the last tile, where all are.
    pub cells: Vec<u32>,
    pub places: Vec<u32>,
    /// For each tile, as in [`Buffers::halos`], and how many of them are in the first ring.
    halos: Vec<(Vec<u32>, usize)>,
}

/// Where a tile's wall is: a cell's place, and its side.
type Edge = (usize, usize);

impl Layout {
    /// The cell in each place of all the domain's tiles.
    pub fn order(domain: &Domain) -> Vec<u32> {
        let mut cells = match &domain.shape {
            Shape::Mesh(mesh) => mesh.order.clone(),
            Shape::Raster { grid, inside } => {
                let [nx, ny, _] = grid.counts;
                let cell = |i: usize, j: usize| {
                    if i < nx && j < ny && inside[i * ny + j] { (i * ny + j) as u32 } else { NONE }
                };
                let corners = (0..nx).step_by(SIDE).flat_map(|i| (0..ny).step_by(SIDE).map(move |j| (i, j)));
                let tiles = corners
                    .map(|(i, j)| std::array::from_fn::<_, TILE, _>(|n| cell(i + n / SIDE, j + n % SIDE)));
                tiles.filter(|own| own.iter().any(|&cell| cell != NONE)).collect::<Vec<_>>().into_flattened()
            }
        };
        cells.resize(cells.len().next_multiple_of(TILE), NONE);
        cells
    }

    pub fn new(host: &Host, domain: &Domain, mut cells: Vec<u32>, is_second_order: bool) -> Self {
        let outside = cells.len();
        cells.resize(outside + TILE, NONE);
        let mut places = vec![outside as u32; domain.count()];
        cells
            .iter()
            .zip(0..)
            .filter(|own| *own.0 != NONE)
            .for_each(|(&cell, place)| places[cell as usize] = place);
        let (mut own, mut halos) =
            (Self { cells, places, halos: Vec::new() }, vec![Default::default(); outside / TILE]);
        host.parallel_each(halos.chunks_mut(16), |chunk, halos| {
            halos
                .iter_mut()
                .zip(16 * chunk..)
                .for_each(|(halo, tile)| *halo = own.halo_of(domain, tile, is_second_order));
        });
        own.halos = halos;
        own
    }

    pub fn slots(&self) -> usize {
        self.cells.len()
    }

    pub fn tiles(&self) -> usize {
        self.slots() / TILE - 1
    }

    pub fn cell(&self, place: usize) -> Option<usize> {
        Some(self.cells[place] as usize).filter(|&cell| cell != NONE as usize)
    }

    /// The sides of the cell in a place, which are none for an empty one.
    fn sides(&self, domain: &Domain, place: usize) -> std::ops::Range<usize> {
        self.cell(place).map_or(0..0, |cell| domain.sides(cell))
    }

    fn edges<'a>(&'a self, domain: &'a Domain, tile: usize) -> impl Iterator<Item = Edge> + 'a {
        (tile * TILE..(tile + 1) * TILE)
            .flat_map(|place| self.sides(domain, place).map(move |side| (place, side)))
    }

    pub fn across(&self, domain: &Domain, (place, side): Edge) -> Option<Edge> {
        let cell = self.cell(place).filter(|_| self.sides(domain, place).contains(&side))?;
        domain.across(cell, side).and_then(|(other, side)| Some((self.place(other)?, side)))
    }

    pub fn place(&self, cell: usize) -> Option<usize> {
        Some(self.places[cell] as usize).filter(|&place| place < self.slots() - TILE)
    }

    /// The places beyond a tile that its step reads.
    pub fn halo(&self, tile: usize) -> impl Iterator<Item = usize> {
        self.halos[tile].0.iter().map(|entry| (entry & CELL_BITS) as usize)
    }

    fn halo_of(&self, domain: &Domain, tile: usize, is_second_order: bool) -> (Vec<u32>, usize) {
        let entry = |(place, side): Edge| (place | side << 30) as u32;
        if let Shape::Raster { grid, .. } = &domain.shape {
            let ([nx, ny, _], first) =
                (grid.counts, self.edges(domain, tile).next().map_or(0, |edge| self.cells[edge.0] as usize));
            let beyond = |n: usize| {
                let (side, local) = (n / SIDE % 4, raster_edge(n / SIDE % 4, n % SIDE));
                let [i, j] =
                    [(0, first / ny, local / SIDE), (1, first % ny, local % SIDE)].map(|(k, own, local)| {
                        (own / SIDE * SIDE + local)
                            .wrapping_add_signed(STEPS[side][k] * (1 + n / (4 * SIDE)) as isize)
                    });
                entry((
                    if i < nx && j < ny { self.places[i * ny + j] as usize } else { self.slots() - TILE },
                    side ^ 2,
                ))
            };
            return ((0..if is_second_order { 8 } else { 4 } * SIDE).map(beyond).collect(), 4 * SIDE);
        }
        let is_foreign = |edge: &Edge| edge.0 / TILE != tile;
        let mut halo: Vec<_> = self
            .edges(domain, tile)
            .filter_map(|edge| self.across(domain, edge))
            .filter(is_foreign)
            .map(entry)
            .collect();
        let cut = halo.len();
        for n in 0..if is_second_order { 4 * cut } else { 0 } {
            let next = self
                .across(domain, ((halo[n / 4] & CELL_BITS) as usize, n % 4))
                .filter(is_foreign)
                .map(|edge| edge.0 as u32);
            halo.extend(next.filter(|&place| halo.iter().all(|own| own & CELL_BITS != place)));
        }
        (halo, cut)
    }

    /// A side's slot in a tile, which must be its own or lie beyond one of its walls.
    pub fn slot(&self, sides: usize, tile: usize, (place, side): Edge) -> u32 {
        let (halo, cut) = &self.halos[tile];
        let foreign = || {
            halo[..*cut]
                .iter()
                .position(|&own| own as usize == place | side << 30)
                .expect("it touches the tile")
        };
        (if place / TILE == tile { side * TILE + place % TILE } else { sides * TILE + foreign() }) as u32
    }

    /// A mesh's walls in one tile, each from its lower place, so that two tiles agree on the one that they share.
    fn walls<'a>(&'a self, domain: &'a Domain, tile: usize) -> impl Iterator<Item = [Edge; 2]> + 'a {
        self.edges(domain, tile).filter_map(move |own| match self.across(domain, own) {
            Some(other) if other < own => (other.0 / TILE != tile).then_some([other, own]),
            other => Some([own, other.unwrap_or(own)]),
        })
    }

    /// Gives a variant its sizes.
    pub fn measure(&self, host: &Host, domain: &Domain, variant: &mut Variant) {
        let most = |of: fn(&(Vec<u32>, usize)) -> usize| {
            self.halos.iter().map(of).max().unwrap_or(0).next_multiple_of(32)
        };
        variant.cut = most(|own| own.1).max(32);
        variant.halo = variant.cut + most(|own| own.0.len() - own.1);
        let mut counts = vec![2 * SIDE * (SIDE + 1); self.tiles()];
        if !variant.is_raster {
            host.parallel_each(counts.chunks_mut(16), |chunk, counts| {
                counts
                    .iter_mut()
                    .zip(16 * chunk..)
                    .for_each(|(count, tile)| *count = self.walls(domain, tile).count());
            });
        }
        variant.walls = counts.into_iter().fold(TILE, usize::max).next_multiple_of(32);
    }

    /// The tiles' own records, without their openings, and their lists of neighbours.
    pub fn records(&self, host: &Host, domain: &Domain) -> (Vec<Tile>, Vec<u32>) {
        let (mut tiles, mut all) = (vec![Tile::zeroed(); self.tiles()], Vec::new());
        host.parallel_each(tiles.chunks_mut(16), |chunk, tiles| {
            for (own, tile) in tiles.iter_mut().zip(16 * chunk..) {
                let cells = (tile * TILE..(tile + 1) * TILE)
                    .filter_map(|place| self.cell(place))
                    .take(if domain.as_mesh().is_some() { TILE } else { 1 });
                own.inverse_width =
                    cells.map(|cell| 1.0 / domain.polygon(cell).width()).fold(0.0, f64::max) as f32;
            }
        });
        for (tile, (halo, cut)) in tiles.iter_mut().zip(&self.halos) {
            let mut own: Vec<_> = halo[..*cut]
                .iter()
                .map(|entry| (entry & CELL_BITS) / TILE as u32)
                .filter(|&own| (own as usize) < self.tiles())
                .collect();
            own.sort_unstable();
            own.dedup();
            (tile.first_neighbour, tile.neighbours) = (all.len() as u32, own.len() as u32);
            all.extend(own);
        }
        // A raster's tile may face a neighbour's cells with none of its own, and then that one does not list it.
        let lists =
            |tile: &Tile| tile.first_neighbour as usize..(tile.first_neighbour + tile.neighbours) as usize;
        let (mut mutual, before) = (Vec::new(), tiles.clone());
        for (tile, number) in tiles.iter_mut().zip(0..) {
            let (first, own) = (mutual.len(), &all[lists(tile)]);
            mutual.extend(own.iter().filter(|&&other| all[lists(&before[other as usize])].contains(&number)));
            (tile.first_neighbour, tile.neighbours) = (first as u32, (mutual.len() - first) as u32);
        }
        (tiles, mutual)
    }

    /// Fills in the buffers that follow from the cells' shapes.
    pub fn build(
        &self,
        host: &Host,
        domain: &Domain,
        variant: &Variant,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let Variant { real, sides, cut, halo, walls, scheme, is_raster, .. } = *variant;
        buffers.halos = filled(host, "the tiles' halos", self.tiles() * halo, |n| {
            let ((own, first), k) = (&self.halos[n / halo], n % halo);
            if k < cut { own[..*first].get(k) } else { own[*first..].get(k - cut) }.copied().unwrap_or(NONE)
        })?;
        if is_raster {
            return raster_tile(host, buffers);
        }
        let polygon = |place: usize| self.cell(place).map(|cell| domain.polygon(cell));
        buffers.inverse_areas = reals(host, "the cells' areas", real, self.slots(), |place| {
            polygon(place).map_or(0.0, |own| 1.0 / own.area())
        })?;
        buffers.inverse_widths = filled(host, "the cells' widths", self.slots(), |place| {
            polygon(place)
                .map_or(0.0, |own| (if own.sides < sides { -1.0 } else { 1.0 } / own.width()) as f32)
        })?;
        buffers.pairs = host.buffer("the tiles' walls", self.tiles() * walls)?;
        buffers.normals = host.buffer("the walls' normals", self.tiles() * walls * 2 * real.bytes())?;
        buffers.offsets = host.buffer(
            "the ways across the walls",
            if scheme == Scheme::Roe { self.tiles() * walls } else { 0 },
        )?;
        let offsets =
            buffers.offsets.overwrite()?.chunks_mut(walls).map(Some).chain(std::iter::repeat_with(|| None));
        let each = buffers
            .pairs
            .overwrite()?
            .chunks_mut(walls)
            .zip(buffers.normals.overwrite()?.chunks_mut(walls * 2 * real.bytes()))
            .zip(offsets);
        host.parallel_each(each, |tile, ((pairs, normals), mut offsets)| {
            pairs.fill(NONE);
            for (n, ([left, right], bytes)) in
                self.walls(domain, tile).zip(normals.chunks_mut(2 * real.bytes())).enumerate()
            {
                pairs[n] = self.slot(sides, tile, left) | self.slot(sides, tile, right) << 16;
                let own = domain.polygon(self.cells[left.0] as usize);
                let normal = own.normal(left.1);
                match bytes.len() {
                    8 => bytes.copy_from_slice(normal.map(|part| (part as f32).to_ne_bytes()).as_flattened()),
                    _ => bytes.copy_from_slice(normal.map(f64::to_ne_bytes).as_flattened()),
                }
                if let Some(offsets) = &mut offsets {
                    let way = minus(domain.polygon(self.cells[right.0] as usize).centroid(), own.centroid());
                    offsets[n] =
                        [dot(normal, way), cross(normal, way)].map(|part| (part / length(normal)) as f32);
                }
            }
        });
        if scheme == Scheme::Muscl {
            buffers.near = filled(host, "the cells' neighbours", self.tiles() * (TILE + cut), |n| {
                let (tile, item) = (n / (TILE + cut), n % (TILE + cut));
                let (own, first) = &self.halos[tile];
                let place = if item < TILE {
                    Some(tile * TILE + item)
                } else {
                    own[..*first].get(item - TILE).map(|own| (own & CELL_BITS) as usize)
                };
                let local =
                    |(other, _): Edge| match own.iter().position(|own| (own & CELL_BITS) as usize == other) {
                        Some(k) => TILE + if k < *first { k } else { k - first + cut },
                        None => unreachable!("the halo has two rings"),
                    };
                [0, 1, 2, 3].map(|side| {
                    let other = place.and_then(|place| self.across(domain, (place, side)));
                    other.map_or(
                        item,
                        |other| if other.0 / TILE == tile { other.0 % TILE } else { local(other) },
                    ) as u16
                })
            })?;
        }
        Ok(())
    }

    /// For each side of each cell, or of a raster's one kind of cell, as in [`Buffers::slopes`] or else [`Buffers::faces`].
    pub fn side_geometry(
        &self,
        host: &Host,
        domain: &Domain,
        variant: &Variant,
        of_faces: bool,
    ) -> Result<Buffer<[f32; 4]>> {
        let of = |cell: usize, side: usize| {
            let own = domain.polygon(cell);
            let (centroid, mut ways) = (own.centroid(), [Point::default(); 4]);
            for (side, way) in ways.iter_mut().enumerate().take(own.sides) {
                // Beyond an edge lies the cell's mirror image, which has its values.
                let normal = own.normal(side);
                let mirrored = normal.map(|part| {
                    2.0 * part * dot(normal, minus(own.side(side)[0], centroid)) / dot(normal, normal)
                });
                *way = domain
                    .across(cell, side)
                    .map_or(mirrored, |other| minus(domain.polygon(other.0).centroid(), centroid));
            }
            let [xx, xy, yy] =
                ways.iter().fold([0.0; 3], |[xx, xy, yy], [x, y]| [xx + x * x, xy + x * y, yy + y * y]);
            let ([x, y], determinant) = (ways[side], xx * yy - xy * xy);
            match of_faces {
                _ if side >= own.sides => [[0.0; 2]; 2],
                true => [own.normal(side), ways[side]],
                false => [
                    [(yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant],
                    minus(middle(own.side(side)), centroid),
                ],
            }
        };
        let count = if variant.is_raster { 1 } else { self.slots() };
        let mut buffer = host.buffer("the geometry of the cells' sides", variant.sides * count)?;
        let first = self.edges(domain, 0).next().map_or(0, |edge| edge.0);
        fill(host, buffer.overwrite()?, |n| {
            let [[a, b], [c, d]] = self
                .cell(if variant.is_raster { first } else { n % count })
                .map_or([[0.0; 2]; 2], |cell| of(cell, n / count));
            [a, b, c, d].map(|part| part as f32)
        });
        Ok(buffer)
    }
}

/// The nth of a raster tile's own cells along one of its sides.
fn raster_edge(side: usize, n: usize) -> usize {
    [(SIDE - 1) * SIDE + n, n * SIDE + SIDE - 1, n, n * SIDE][side]
}

/// The walls and the neighbours that all of a raster's tiles have. The walls across x come first.
fn raster_tile(host: &Host, buffers: &mut Buffers) -> Result<()> {
    let beyond = |cell: usize, side: usize| {
        let [i, j] = [
            (cell / SIDE).wrapping_add_signed(STEPS[side][0]),
            (cell % SIDE).wrapping_add_signed(STEPS[side][1]),
        ];
        if i < SIDE && j < SIDE { i * SIDE + j } else { TILE + side * SIDE + [j, i][side % 2] }
    };
    let slot =
        |cell: usize, side: usize| (if cell < TILE { side * TILE + cell } else { 3 * TILE + cell }) as u32;
    let pairs = (0..2).flat_map(|axis| {
        let first =
            (0..SIDE).map(move |n| raster_edge(axis + 2, n)).map(move |cell| (beyond(cell, axis + 2), cell));
        (0..TILE)
            .map(move |cell| (cell, beyond(cell, axis)))
            .chain(first)
            .map(move |(left, right)| slot(left, axis) | slot(right, axis + 2) << 16)
    });
    let near = (0..TILE + 4 * SIDE).map(|cell| {
        [0, 1, 2, 3].map(|side| match cell.checked_sub(TILE) {
            None => beyond(cell, side),
            Some(k) if side == k / SIDE => cell + 4 * SIDE,
            Some(k) if side == (k / SIDE) ^ 2 => raster_edge(k / SIDE, k % SIDE),
            Some(_) => cell,
        } as u16)
    });
    buffers.pairs = host.buffer_from("a tile's walls", &pairs.collect::<Vec<_>>())?;
    buffers.near = host.buffer_from("a tile's neighbours", &near.collect::<Vec<_>>())?;
    Ok(())
}
