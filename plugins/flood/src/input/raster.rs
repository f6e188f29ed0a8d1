//! Reading a raster at points, and over cells.

use consort_geo::{Crs, Transform};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Given, Grid, Host, Result, unit_factor};

use super::unit;
use crate::domain::{CHUNK, Domain, Point, Polygon, bounds_of};

/// NaN stands for no data.
pub struct Raster {
    /// In metres or degrees.
    pub grid: Grid,
    pub crs: Option<Crs>,
    pub values: Vec<f64>,
}

impl Raster {
    /// None unless it is a map. Files rarely give their values a unit, so bare ones are taken to be in `wanted`
    /// if they `may_be_bare`, or for lengths in the unit of its CRS.
    pub fn new(given: &Given, wanted: &Unit, may_be_bare: bool) -> Result<Option<Self>> {
        let Given::Numbers { values, unit: own, grid: Some(grid), .. } = given else { return Ok(None) };
        let mut grid = Grid::clone(grid);
        if values.shape() != grid.counts
            || grid.counts[2] != 1
            || grid.spacing().is_none_or(|[dx, dy, _]| dx <= 0.0 || dy <= 0.0)
        {
            return Err(Error::input(
                "a raster has one value in each pixel, one layer, and axes that rise along x and y",
            ));
        }
        let crs = grid.crs.as_deref().map(Crs::parse).transpose()?;
        if !crs.as_ref().is_some_and(Crs::is_geographic) {
            let metres = unit_factor(&Unit::parse(&grid.unit)?, &unit("m"), None)
                .map_err(|error| error.within("the raster's positions"))?;
            (0..2).for_each(|k| {
                (grid.origin[k], grid.steps[k][k]) = (grid.origin[k] * metres, grid.steps[k][k] * metres)
            });
        }
        let (factor, mut values) = (
            match (own.is_none() && may_be_bare, &crs) {
                (true, Some(crs)) if *wanted == unit("m") => crs.metres_per_unit(),
                (true, _) => 1.0,
                (false, _) => unit_factor(own, wanted, None)?,
            },
            values.to_vec::<f64>(),
        );
        values
            .iter_mut()
            .for_each(|value| *value = if value.is_finite() { *value * factor } else { f64::NAN });
        Ok(Some(Self { grid, crs, values }))
    }

    /// In pixels from the first one's centre.
    fn index(&self, point: Point) -> Point {
        [0, 1].map(|k| (point[k] - self.grid.origin[k]) / self.grid.steps[k][k])
    }

    pub fn nearest(&self, point: Point) -> f64 {
        let (index, [nx, ny, _]) = (self.index(point), self.grid.counts);
        let [i, j] = [0, 1].map(|k| {
            (index[k] >= -0.500001 && index[k] <= self.grid.counts[k] as f64 - 0.499999)
                .then(|| (index[k] + 0.5) as usize)
        });
        i.zip(j).map_or(f64::NAN, |(i, j)| self.values[i.min(nx - 1) * ny + j.min(ny - 1)])
    }

    /// Bilinear between the centres that have data. The outermost values go on beyond them.
    pub fn smooth(&self, point: Point) -> f64 {
        let (index, counts) = (self.index(point), self.grid.counts);
        let [x, y] = [0, 1].map(|k| {
            let at = index[k].clamp(0.0, counts[k] as f64 - 1.0);
            let at = if (at - at.round()).abs() < 1e-7 { at.round() } else { at };
            [(at as usize, 1.0 - at.fract()), ((at as usize + 1).min(counts[k] - 1), at.fract())]
        });
        let corners =
            x.into_iter().flat_map(|(i, a)| y.map(|(j, b)| (self.values[i * counts[1] + j], a * b)));
        let (sum, weight) = corners
            .filter(|own| !own.0.is_nan())
            .fold((0.0, 0.0), |(sum, all), (value, weight)| (sum + value * weight, all + weight));
        sum / weight
    }

    /// The centres and the values of the pixels with data whose centres lie in a convex polygon.
    pub fn within<'a>(&'a self, corners: &'a [Point]) -> impl Iterator<Item = (Point, f64)> + 'a {
        let [low, high] = bounds_of(corners.iter().map(|&corner| self.index(corner)));
        let [columns, rows] =
            [0, 1].map(|k| low[k].ceil() as usize..(high[k].ceil() as usize).min(self.grid.counts[k]));
        let pixels = columns.flat_map(move |i| rows.clone().map(move |j| (i, j))).map(|(i, j)| {
            let [x, y, _] = self.grid.position([i, j, 0]);
            ([x, y], self.values[i * self.grid.counts[1] + j])
        });
        pixels.filter(|(point, value)| !value.is_nan() && super::place::encloses(corners, *point))
    }

    /// For each cell, the mean of the pixels in it or, for a cell as small as a pixel or two, the value at its centroid.
    pub fn on(&self, host: &Host, domain: &Domain, is_smooth: bool) -> Result<Vec<f64>> {
        let transform = domain
            .crs
            .as_ref()
            .zip(self.crs.as_ref())
            .map(|(from, to)| Transform::new(from, to))
            .transpose()?;
        if domain.crs.is_none() && self.crs.as_ref().is_some_and(Crs::is_geographic) {
            return Err(Error::input(
                "this raster is in degrees, and the terrain has no CRS to convert them to",
            ));
        }
        let convert = |point: Point| {
            transform.as_ref().map_or(Some(point), |own| own.apply(point)).unwrap_or([f64::NAN; 2])
        };
        let corners = |polygon: &Polygon| [0, 1, 2, polygon.sides - 1].map(|k| convert(polygon.corners()[k]));
        // The area of a pixel, where the domain is.
        let [a, b, c] = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]].map(|by| {
            let at = crate::domain::middle(domain.bounds);
            self.index(convert([at[0] + by[0], at[1] + by[1]]))
        });
        let pixel = 1.0 / ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])).abs();
        let mut all = vec![f64::NAN; domain.count()];
        host.parallel_each(all.chunks_mut(CHUNK), |chunk, values| {
            for (value, cell) in values.iter_mut().zip(chunk * CHUNK..).filter(|own| domain.is_inside(own.1))
            {
                let polygon = domain.polygon(cell);
                let centre = convert(polygon.centroid());
                *value = self.nearest(centre);
                if is_smooth && !value.is_nan() {
                    *value = self.smooth(centre);
                }
                if polygon.area() > 1.5 * pixel && !(is_smooth && value.is_nan()) {
                    let (sum, count) = self
                        .within(&corners(&polygon))
                        .fold((0.0, 0.0), |(sum, count), own| (sum + own.1, count + 1.0));
                    *value = if count > 0.0 { sum / count } else { *value };
                }
            }
        });
        Ok(all)
    }
}
