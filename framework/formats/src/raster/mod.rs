//! Rasters. Files hold rows from the north in their system's unit; a map has x and y ascending, in
//! metres or degrees, with NaN for no data.

pub mod asc;
mod blocks;
mod pixels;
mod tags;
pub mod tiff;

use std::borrow::Cow;
use std::sync::Arc;

use consort_geo::Crs;
use consort_sdk::units::Unit;
use consort_sdk::{Centring, Error, Grid, Result};
use rayon::prelude::*;

use crate::file::Input;
use crate::{Array, Data};

const USUAL_NODATA: f64 = -9999.0;

/// Where a file's pixels lie, in its own units.
struct Layout {
    counts: [usize; 2],
    /// The outer corner of the first pixel.
    corner: [f64; 2],
    /// To the next column and the next row. The second is negative when north comes first.
    steps: [f64; 2],
    crs: Option<Crs>,
    nodata: Option<f64>,
}

impl Layout {
    /// The map of `rows`, whose numbers `decode` turns into values.
    fn map(&self, input: &Input, rows: &[f64], decode: impl Fn(f64) -> f64 + Sync) -> Result<Array> {
        let nodata = self.nodata.unwrap_or(f64::NAN);
        // Programs round the largest float in several ways.
        let slack = if nodata.is_finite() && nodata.abs() > 1e38 { 1e-5 * nodata.abs() } else { 0.0 };
        let value =
            |raw: f64| if raw == nodata || (raw - nodata).abs() <= slack { f64::NAN } else { decode(raw) };
        let single = rows
            .par_iter()
            .map(|&raw| value(raw))
            .all(|value| value.is_nan() || f64::from(value as f32) == value);
        let data = match single {
            true => Data::F32(self.columns(rows, |raw| value(raw) as f32)),
            false => Data::F64(self.columns(rows, value)),
        };
        let grid = self.grid(input)?;
        let mut map = Array::new(data, &grid.counts);
        map.grid = Some(Arc::new(grid));
        Ok(map)
    }

    /// Turns a band of columns at a time, so that each line of the cache is read once.
    fn columns<T: Copy + Default + Send>(&self, rows: &[f64], value: impl Fn(f64) -> T + Sync) -> Vec<T> {
        const BAND: usize = 32;
        let [nx, ny] = self.counts;
        let in_file = |axis: usize, index: usize| {
            if self.steps[axis] < 0.0 { self.counts[axis] - 1 - index } else { index }
        };
        let mut values = vec![T::default(); nx * ny];
        values.par_chunks_mut(BAND * ny).enumerate().for_each(|(band, columns)| {
            for j in 0..ny {
                let row = &rows[in_file(1, j) * nx..][..nx];
                for (i, column) in (band * BAND..).zip(columns.chunks_exact_mut(ny)) {
                    column[j] = value(row[in_file(0, i)]);
                }
            }
        });
        values
    }

    fn grid(&self, input: &Input) -> Result<Grid> {
        let factor = self.crs.as_ref().map_or(1.0, Crs::metres_per_unit);
        let [x, y] = [0, 1].map(|axis| {
            let lowest = if self.steps[axis] < 0.0 { self.counts[axis] as f64 - 0.5 } else { 0.5 };
            (self.corner[axis] + lowest * self.steps[axis]) * factor
        });
        let [dx, dy] = self.steps.map(|step| step.abs() * factor);
        let [nx, ny] = self.counts;
        if ![x, y, dx * nx as f64, dy * ny as f64].iter().all(|value| value.is_finite()) || dx.min(dy) == 0.0
        {
            return Err(input
                .error("the raster's corner or pixel size is impossible")
                .help("check the file's header"));
        }
        let (path, degrees) = (input.path.display(), x.abs() <= 360.0 && y.abs() <= 90.0);
        match &self.crs {
            Some(crs) if crs.is_geographic() && !degrees => {
                return Err(input
                    .error(format!("{crs} is in degrees, but the raster starts at ({x}, {y})"))
                    .help("give it its true system: gdal_translate -a_srs EPSG:CODE IN OUT.tif"));
            }
            Some(crs) if crs.is_unregistered() => {
                tracing::warn!(
                    "{path} is in {crs}, which Consort does not know: its unit is taken as the metre"
                );
            }
            None if degrees && dx < 0.01 && x.abs().max(y.abs()) > 1.0 => {
                tracing::warn!(
                    "{path} names no coordinate system, so it is taken in metres, though it looks like degrees"
                );
            }
            _ => {}
        }
        let unit = if self.crs.as_ref().is_some_and(Crs::is_geographic) { "deg" } else { "m" };
        Ok(Grid {
            centring: Centring::Cell,
            flat: true,
            crs: self.crs.as_ref().map(|crs| crs.text().into()),
            nodata: self.nodata.filter(|nodata| nodata.is_finite()),
            ..Grid::regular([x, y, 0.0], [dx, dy, 1.0], [nx, ny, 1], unit)
        })
    }
}

/// The unit of heights that are `metres` each, and the factor into it.
fn height_unit(metres: f64) -> Result<(Unit, f64)> {
    Ok(if metres == 0.3048 { (Unit::parse("ft")?, 1.0) } else { (Unit::parse("m")?, metres) })
}

enum Values<'a> {
    Single(&'a [f32]),
    Double(Cow<'a, [f64]>),
}

/// A map as a file holds it: north first, and with a number for NaN.
struct Output<'a> {
    layout: Layout,
    values: Values<'a>,
    nodata: f64,
}

impl<'a> Output<'a> {
    fn new(map: &'a Array, format: &str) -> Result<Self> {
        let flat = map.grid.as_deref().filter(|_| matches!(map.shape(), [_, _, 1]) && map.size() > 0);
        let placed =
            flat.and_then(|grid| Some((grid, grid.spacing().filter(|[dx, dy, _]| dx.min(*dy) > 0.0)?)));
        let Some((grid, [dx, dy, _])) = placed else {
            return Err(Error::input(format!(
                "a .{format} file holds one number at each pixel of a grid along x and y"
            ))
            .help("write a map of shape [nx, ny, 1]; other arrays go in .npy or .zarr"));
        };
        let (crs, unit) = (grid.crs.as_deref().map(Crs::parse).transpose()?, Unit::parse(&grid.unit)?);
        let factor = match crs.as_ref().map_or(grid.unit == "deg", Crs::is_geographic) {
            true => unit.factor_to(&Unit::parse("deg")?)?,
            false => unit.factor_to(&Unit::parse("m")?)? / crs.as_ref().map_or(1.0, Crs::metres_per_unit),
        };
        let ([x, y, _], [nx, ny, _]) = (grid.origin, grid.counts);
        let corner = [x - 0.5 * dx, y + (ny as f64 - 0.5) * dy].map(|place| tidy(place * factor));
        let steps = [dx, -dy].map(|step| if factor == 1.0 { step } else { tidy(step * factor) });

        let wanted = grid.nodata.unwrap_or(USUAL_NODATA);
        let (values, usable) = match map.data() {
            Data::F32(values) => {
                let fits = f64::from(wanted as f32) == wanted;
                (Values::Single(values), fits && !values.contains(&(wanted as f32)))
            }
            _ => {
                let values = map.numbers()?;
                let unused = !values.contains(&wanted);
                (Values::Double(values), unused)
            }
        };
        let layout = Layout { counts: [nx, ny], corner, steps, crs, nodata: None };
        Ok(Self { layout, values, nodata: if usable { wanted } else { f64::NAN } })
    }

    fn value(&self, column: usize, row: usize) -> f64 {
        let index = (column + 1) * self.layout.counts[1] - 1 - row;
        let value = match &self.values {
            Values::Single(values) => f64::from(values[index]),
            Values::Double(values) => values[index],
        };
        if value.is_nan() { self.nodata } else { value }
    }

    fn is_single(&self) -> bool {
        matches!(self.values, Values::Single(_))
    }
}

/// Drops the rounding noise of going from a corner to a centre and back.
fn tidy(value: f64) -> f64 {
    format!("{value:.14e}").parse().unwrap_or(value)
}
