//! Converts coordinates from one system to another.

use consort_sdk::{Error, Result};
use proj4rs::Proj;

use crate::{Crs, epsg};

pub struct Transform(Option<Box<[Proj; 2]>>);

impl Transform {
    pub fn new(from: &Crs, to: &Crs) -> Result<Self> {
        if from.text() == to.text() || from.definition.is(&to.definition) {
            return Ok(Self(None));
        }
        let shifted = !from.definition.shares_datum(&to.definition);
        let side = |crs| {
            proj(crs, shifted).map_err(|cause| {
                let target = if to.code.is_some() { to.text() } else { "TARGET.prj" };
                Error::input(format!("cannot convert from {from} to {to}: {crs} {cause}")).help(format!(
                    "convert the file with GDAL: `gdalwarp -t_srs {target} IN.tif OUT.tif` for a raster, or \
                     `ogr2ogr -t_srs {target} OUT.geojson IN.geojson` for shapes"
                ))
            })
        };
        Ok(Self(Some(Box::new([side(from)?, side(to)?]))))
    }

    pub fn is_identity(&self) -> bool {
        self.0.is_none()
    }

    /// None for a place that either system cannot hold.
    pub fn apply(&self, point: [f64; 2]) -> Option<[f64; 2]> {
        let Some([from, to]) = self.0.as_deref() else { return Some(point) };
        let finite = |point: &[f64; 2]| point.iter().all(|value| value.is_finite());
        if !finite(&point) || from.is_latlong() && point[1].abs() > 90.0 {
            return None;
        }
        let [x, y] = if from.is_latlong() { point.map(f64::to_radians) } else { point };
        let mut point = (x, y, 0.0);
        proj4rs::transform::transform(from, to, &mut point).ok()?;
        let point = [point.0, point.1];
        Some(if to.is_latlong() { point.map(f64::to_degrees) } else { point }).filter(finite)
    }
}

/// The datum is always spelled out: the library would pass over one that it cannot shift.
fn proj(crs: &Crs, shifted: bool) -> Result<Proj, &'static str> {
    const UNKNOWN: &str = "has a projection that Consort does not know";
    let datum = crs.definition.datum.as_ref().ok_or("has no place on the Earth that Consort knows")?;
    let mut text = match &crs.definition.projection {
        None => "+proj=longlat".into(),
        Some(projection) => projection.proj().or_else(|| epsg::proj(crs.code?)).ok_or(UNKNOWN)?,
    };
    let (a, rf) = (datum.semi_major_axis, datum.inverse_flattening);
    text += &if rf == 0.0 { format!(" +a={a} +b={a}") } else { format!(" +a={a} +rf={rf}") };
    text += &format!(" +pm={}", datum.prime_meridian);
    if shifted {
        let shift = datum.shift().ok_or("has a datum whose shift needs grids, or is not known")?;
        text += &format!(" +towgs84={}", shift.map(|value| value.to_string()).join(","));
    }
    Proj::from_proj_string(&text).ok().filter(|proj| proj.has_forward() && proj.has_inverse()).ok_or(UNKNOWN)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transform(from: &str, to: &str) -> Result<Transform> {
        Transform::new(&Crs::parse(from)?, &Crs::parse(to)?)
    }

    /// The right values are PROJ's, in metres.
    #[test]
    fn places_agree_with_proj() {
        let cases = [
            ("EPSG:4326", "EPSG:32756", [151.75, -32.95], [383160.574, 6353562.751]),
            ("EPSG:4269", "EPSG:2264", [-79.5, 35.5], [564242.071, 194242.557]),
            ("EPSG:4326", "EPSG:27700", [-1.5, 52.5], [434039.457, 289239.281]),
            ("EPSG:4326", "EPSG:3857", [10.0, 50.0], [1113194.908, 6446275.841]),
            ("EPSG:4326", "EPSG:2056", [8.0, 47.0], [2642695.420, 1205590.522]),
            ("EPSG:4267", "EPSG:26717", [-81.5, 36.5], [455221.123, 4039322.451]),
            ("EPSG:4326", "EPSG:7856", [151.75, -32.95], [383160.574, 6353562.751]),
        ];
        for (from, to, place, right) in cases {
            let [x, y] = transform(from, to).unwrap().apply(place).unwrap();
            assert!((x - right[0]).hypot(y - right[1]) < 0.01, "{to}: {x}, {y}");
            let back = transform(to, from).unwrap().apply(right).unwrap();
            assert!((back[0] - place[0]).hypot(back[1] - place[1]) < 1e-7, "{to}: {back:?}");
        }
        assert_eq!(Crs::utm_at([151.75, -32.95]).text(), "EPSG:32756");
        assert_eq!(transform("EPSG:4326", "EPSG:32756").unwrap().apply([0.0, 91.0]), None);
    }

    #[test]
    fn what_cannot_be_converted_is_still_carried() {
        for system in ["EPSG:26717", "EPSG:65000", r#"LOCAL_CS["site",UNIT["foot",0.3048]]"#] {
            assert!(transform(system, system).unwrap().is_identity());
            let help = transform(system, "EPSG:32617").err().unwrap().help.unwrap();
            assert!(help.contains("gdalwarp -t_srs EPSG:32617"));
        }
        let true_to_scale = |code| Crs::parse(code).unwrap().is_true_to_scale();
        assert_eq!(["EPSG:4326", "EPSG:3857", "EPSG:3395"].map(true_to_scale), [false; 3]);
        assert_eq!(["EPSG:32617", "EPSG:2056", "EPSG:2264"].map(true_to_scale), [true; 3]);
    }
}
