//! A field as a raster, and the cells as a mesh, for writing.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use consort_sdk::bytemuck::cast_slice_mut;
use consort_sdk::manifest::Field;
use consort_sdk::ranks::Team;
use consort_sdk::units::Unit;
use consort_sdk::{Array, Centring, Element, ElementType, Error, Given, Grid, Host, Result};

use crate::domain::{Domain, Shape, bounds_of};
use crate::engine::Flood;
use crate::input::unit;

/// The cell of a mesh that holds each pixel's centre, which serves all its maps.
pub struct Pixels {
    spacing: Option<f64>,
    grid: Grid,
    /// One more than the highest cell that has it.
    cells: Vec<AtomicU32>,
}

impl Pixels {
    fn new(host: &Host, domain: &Domain, spacing: Option<f64>) -> Result<Self> {
        const CELLS_PER_TASK: usize = 4096;
        let ([low, high], count) = (domain.bounds, domain.count());
        let mut areas: Vec<_> = (0..count).map(|cell| domain.area(cell)).collect();
        let typical = areas.select_nth_unstable_by(count / 2, f64::total_cmp).1.sqrt() / 2.0;
        let typical = typical.max(((high[0] - low[0]) * (high[1] - low[1]) / 2e7).sqrt());
        let side = spacing.unwrap_or(consort_sdk::Time::round_step(typical)?.seconds());
        let [nx, ny] = [0, 1].map(|k| ((high[k] - low[k]) / side - 1e-6).ceil().max(1.0) as usize);
        host.buffer::<[f64; 3]>("a raster of that size", nx.saturating_mul(ny))?;
        let origin = [low[0] + side / 2.0, low[1] + side / 2.0, 0.0];
        let owners: Vec<_> = (0..nx * ny).map(|_| AtomicU32::new(0)).collect();
        host.parallel_for(count.div_ceil(CELLS_PER_TASK), |task| {
            for cell in task * CELLS_PER_TASK..count.min((task + 1) * CELLS_PER_TASK) {
                let polygon = domain.polygon(cell);
                let [from, to] =
                    bounds_of(polygon.corners().iter().map(|at| [0, 1].map(|k| (at[k] - origin[k]) / side)));
                let [columns, rows] = [0, 1].map(|k| {
                    (from[k] - 1e-6).ceil() as usize..((to[k] + 1.000001) as usize).min([nx, ny][k])
                });
                for (i, j) in columns.flat_map(|i| rows.clone().map(move |j| (i, j))) {
                    if polygon.contains([origin[0] + i as f64 * side, origin[1] + j as f64 * side]) {
                        owners[i * ny + j].fetch_max(cell as u32 + 1, Relaxed);
                    }
                }
            }
        });
        let grid = Grid {
            flat: true,
            centring: Centring::Cell,
            crs: domain.crs.as_ref().map(|own| own.text().to_owned()),
            ..Grid::regular(origin, [side, side, 1.0], [nx, ny, 1], "m")
        };
        Ok(Self { spacing, grid, cells: owners })
    }
}

fn painted<T: Element>(host: &Host, grid: &Grid, pixel: impl Fn(usize) -> f64 + Sync) -> Array {
    const PIXELS_PER_TASK: usize = 1 << 16;
    let mut map = Array::zeros(T::TYPE, &grid.counts);
    host.parallel_each(
        cast_slice_mut::<_, T>(map.bytes_mut()).chunks_mut(PIXELS_PER_TASK),
        |task, values| {
            values
                .iter_mut()
                .zip(task * PIXELS_PER_TASK..)
                .for_each(|(value, at)| *value = T::from_f64(pixel(at)));
        },
    );
    map
}

impl Flood {
    /// A mesh's pixels each have the value of the cell that holds their centre.
    pub fn raster(&mut self, name: &str, spacing: Option<f64>) -> Result<Given> {
        let field = self.declaration(name)?;
        if field.support != "cells" || !field.components.is_empty() {
            return Err(Error::input(format!("`{name}` does not have one number in each cell")));
        }
        let values_of = |own: &mut Self, field: &Field| {
            let element = own.element(field);
            own.show(&field.name)?;
            let bytes = own.shown.copies.get_mut(&field.name).expect("it was just shown").read()?;
            let values =
                Array::from_bytes(element, &[bytes.len() / element.bytes()], bytes).expect("they fill it");
            own.part.ranks.whole(own.part.rows(&own.domain, values)).map(|all| all.to_vec::<f64>())
        };
        let mut values = values_of(self, &field)?;
        if let Some(depth) = match name {
            "level" => Some("depth"),
            "max_level" => Some("max_depth"),
            _ => None,
        } {
            let (depths, least) =
                (values_of(self, &self.declaration(depth)?)?, self.model.rules.dry_depth.wide);
            values.iter_mut().zip(depths).filter(|own| own.1 < least).for_each(|own| *own.0 = f64::NAN);
        }
        let (domain, is_missing) = (&self.domain, |value: f64| name == "arrival" && value < 0.0);
        values
            .iter_mut()
            .enumerate()
            .filter(|own| !domain.is_inside(own.0) || is_missing(*own.1))
            .for_each(|own| *own.1 = f64::NAN);
        let (grid, cells) = match (&domain.shape, spacing) {
            (Shape::Raster { grid, .. }, None) => (grid.clone(), None),
            (Shape::Raster { .. }, _) => {
                return Err(Error::input("`spacing` is for a mesh; a raster keeps its own"));
            }
            (Shape::Mesh(_), _) => {
                if self.pixels.as_ref().is_none_or(|known| known.spacing != spacing) {
                    self.pixels = Some(Pixels::new(&self.host, domain, spacing)?);
                }
                let Pixels { grid, cells, .. } = self.pixels.as_ref().expect("they were just found");
                (grid.clone(), Some(&cells[..]))
            }
        };
        let pixel = |pixel: usize| {
            let cell = cells.map_or(pixel, |cells| cells[pixel].load(Relaxed).wrapping_sub(1) as usize);
            values.get(cell).copied().unwrap_or(f64::NAN)
        };
        // The maxima are kept in single precision.
        let values = match name.starts_with("max_")
            || matches!(name, "arrival" | "duration")
            || self.element(&field) != ElementType::F64
        {
            true => painted::<f32>(&self.host, &grid, pixel),
            false => painted::<f64>(&self.host, &grid, pixel),
        };
        Ok(Given::Numbers { values, unit: unit(&field.unit), flaw: None, grid: Some(Box::new(grid)) })
    }

    pub fn mesh(&self) -> Result<Given> {
        let mesh = self
            .domain
            .as_mesh()
            .ok_or_else(|| Error::input("the terrain is a raster").help("`meshing` makes triangles of it"))?;
        let whole =
            |values: Vec<i64>, shape: &[usize]| Given::array(Array::new(&values, shape), Unit::default());
        let (count, sides) = (mesh.corners.len(), self.variant.sides);
        let line = |(name, pairs): &(String, Vec<[u32; 2]>)| {
            (
                name.clone(),
                whole(pairs.as_flattened().iter().map(|&node| node.into()).collect(), &[pairs.len(), 2]),
            )
        };
        let entries = [
            ("nodes", Given::array(Array::new(mesh.nodes.as_flattened(), &[mesh.nodes.len(), 3]), unit("m"))),
            (
                "cells",
                whole(
                    mesh.corners
                        .iter()
                        .flat_map(|own| &own[..sides])
                        .map(|&node| (node as i32).into())
                        .collect(),
                    &[count, sides],
                ),
            ),
            (
                "materials",
                whole(
                    if mesh.materials.is_empty() { vec![1; count] } else { mesh.materials.clone() },
                    &[count],
                ),
            ),
            (
                "material_names",
                Given::Map(
                    mesh.material_names.iter().map(|own| (own.0.clone(), Given::Whole(own.1))).collect(),
                ),
            ),
            ("ids", if mesh.ids.is_empty() { Given::Nothing } else { whole(mesh.ids.clone(), &[count]) }),
            ("lines", Given::Map(mesh.lines.iter().map(line).collect())),
            (
                "crs",
                self.domain.crs.as_ref().map(|own| Given::Text(own.text().to_owned())).unwrap_or_default(),
            ),
        ];
        Ok(Given::Map(entries.into_iter().map(|(name, own)| (name.to_owned(), own)).collect()))
    }
}
