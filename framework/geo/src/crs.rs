//! A coordinate reference system, and the text in which it travels.

use std::fmt;

use consort_sdk::{Error, Result};

use crate::definition::{Definition, all_close, plain_name};
use crate::{GeoKeys, epsg, keywords, wkt};

const KEYS_MARK: &str = "GeoKeys";

#[derive(Clone, Debug)]
pub struct Crs {
    text: String,
    pub(crate) code: Option<u32>,
    pub(crate) definition: Definition,
    metres_per_height: Option<f64>,
}

impl Crs {
    /// Reads `EPSG:32756` or its URN, WKT, an ARC/INFO `.prj`, or any [`Self::text`].
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let refuse = || {
            let start: String =
                text.split_whitespace().flat_map(|word| word.chars().chain([' '])).take(60).collect();
            Error::input(format!(
                "`{}` is not a coordinate system that Consort understands",
                start.trim_end()
            ))
            .help("give a code such as EPSG:32756, or WKT, which `gdalsrsinfo -o wkt1 FILE` prints")
        };
        if let Some(code) = code_in(text) {
            return Self::of_code(code).checked();
        }
        if let Some(keys) = text.strip_prefix(KEYS_MARK) {
            return Self::from_geokeys(&serde_json::from_str(keys).map_err(|_| refuse())?)?
                .ok_or_else(refuse);
        }
        let (mut definition, code, metres_per_height, text) = match wkt::parse(text) {
            Some(tree) => {
                (tree.definition().ok_or_else(refuse)?, tree.code(), tree.metres_per_height(), text.into())
            }
            None => {
                let (definition, height) = keywords::parse(text).ok_or_else(refuse)?;
                let text = wkt::write(&definition).ok_or_else(refuse)?;
                (definition, None, height, text)
            }
        };
        // An edited text may keep a code that is no longer its own.
        let fits = |own: Definition| {
            let offsets = |system: &Definition| system.projection.as_ref().map_or([0.0; 8], |own| own.values);
            all_close(&[own.metres_per_unit], &[definition.metres_per_unit])
                && all_close(&offsets(&own), &offsets(&definition))
        };
        let code = code.filter(|&code| epsg::definition(code).is_some_and(fits));
        if let Some(code) = code.or_else(|| epsg::identify(&definition)) {
            return Self { metres_per_height, ..Self::of_code(code) }.checked();
        }
        if let Some(datum) = definition.datum.as_mut().filter(|datum| datum.to_wgs84.is_none()) {
            datum.to_wgs84 = epsg::registered(datum).and_then(|own| own.to_wgs84);
        }
        let text = text.lines().map(str::trim).collect();
        Self { text, code: None, definition, metres_per_height }.checked()
    }

    /// A code that the register lacks is taken to be projected, in metres.
    fn of_code(code: u32) -> Self {
        let text = format!("EPSG:{code}");
        let definition = epsg::definition(code).unwrap_or_else(|| Definition::unplaced(&text, 1.0));
        Self { text, code: Some(code), definition, metres_per_height: None }
    }

    /// None if the keys name no system.
    pub fn from_geokeys(keys: &GeoKeys) -> Result<Option<Self>> {
        if keys.says_nothing() {
            return Ok(None);
        }
        if let Some(text) = keys.wkt() {
            return Self::parse(text).map(Some);
        }
        let definition = keys.definition().ok_or_else(|| odd_unit("the coordinate system"))?;
        // Keys may give a registered system another unit.
        let coded = keys.system_code().map(|code| Self::of_code(code.into())).filter(|crs| {
            crs.is_geographic() == definition.projection.is_none()
                && all_close(&[crs.metres_per_unit()], &[definition.metres_per_unit])
        });
        let spelled = || {
            let text = format!("{KEYS_MARK}{}", serde_json::json!(keys.horizontal()));
            Self { text, code: None, definition, metres_per_height: None }
        };
        coded.unwrap_or_else(spelled).checked().map(Some)
    }

    fn checked(self) -> Result<Self> {
        let degrees = !self.is_geographic() || self.definition.degrees_per_unit == 1.0;
        if degrees && (1e-6..1e6).contains(&self.metres_per_unit()) { Ok(self) } else { Err(odd_unit(&self)) }
    }

    pub fn wgs84() -> Self {
        Self::of_code(4326)
    }

    /// The UTM zone of WGS 84 that holds a place.
    pub fn utm_at([longitude, latitude]: [f64; 2]) -> Self {
        let zone = (((longitude + 180.0).rem_euclid(360.0) / 6.0) as u32).min(59) + 1;
        Self::of_code(zone + if latitude < 0.0 { 32700 } else { 32600 })
    }

    /// `EPSG:32756` where the code is known, else the WKT or the GeoTIFF keys that it came as.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_geographic(&self) -> bool {
        self.definition.projection.is_none()
    }

    /// Whether a metre on the map is about a metre on the ground.
    pub fn is_true_to_scale(&self) -> bool {
        const STRETCHED: [&str; 4] = ["cylindrical", "equirectangular", "platecarr", "mollweide"];
        self.definition.projection.as_ref().is_some_and(|projection| {
            let method = plain_name(&projection.method);
            !method.ends_with("merc") && !STRETCHED.iter().any(|word| method.contains(word))
                || method == "tmerc"
        })
    }

    /// Whether it has a code that the register lacks, so that its unit is a guess.
    pub fn is_unregistered(&self) -> bool {
        self.code.is_some() && self.definition.datum.is_none()
    }

    /// Of the coordinates in files. It is 1 for a geographic system.
    pub fn metres_per_unit(&self) -> f64 {
        self.definition.metres_per_unit
    }

    /// The unit of heights, if the parsed text declared one. It does not travel in [`Self::text`].
    pub fn metres_per_height(&self) -> Option<f64> {
        self.metres_per_height
    }

    pub fn geokeys(&self) -> Result<GeoKeys> {
        if let Some(keys) = self.text.strip_prefix(KEYS_MARK).and_then(|keys| serde_json::from_str(keys).ok())
        {
            return Ok(keys);
        }
        let Some(code) = self.code else { return Ok(GeoKeys::of_wkt(&self.text)) };
        // A system with heights is written as its horizontal part.
        let code = epsg::entry(code).and_then(|entry| wkt::parse(entry.wkt)?.code()).unwrap_or(code);
        let code = code
            .try_into()
            .map_err(|_| Error::input(format!("a GeoTIFF has no room for the code {self}")))?;
        Ok(GeoKeys::of_code(code, self.is_geographic()))
    }

    /// The contents of a `.prj` file, unless too little is known.
    pub fn wkt(&self) -> Option<String> {
        match self.code {
            Some(code) => epsg::entry(code).map(|entry| entry.wkt.into()),
            None if self.text.starts_with(KEYS_MARK) => wkt::write(&self.definition),
            None => Some(self.text.clone()),
        }
    }
}

fn odd_unit(system: impl fmt::Display) -> Error {
    Error::input(format!("{system} has a unit that Consort does not know"))
        .help("convert to degrees or metres: gdalwarp -t_srs EPSG:4326 IN.tif OUT.tif")
}

/// The code in `EPSG:4326`, `urn:ogc:def:crs:EPSG::4326` or `http://www.opengis.net/def/crs/EPSG/0/4326`.
fn code_in(text: &str) -> Option<u32> {
    let text = text.to_uppercase();
    let parts: Vec<_> = text.split([':', '/']).map(str::trim).collect();
    match *parts.last()? {
        "CRS84" => Some(4326),
        "CRS83" => Some(4269),
        // Web Mercator's codes before it was registered.
        "900913" | "102100" => Some(3857),
        code => code.parse().ok().filter(|&code| code > 0 && parts.contains(&"EPSG")),
    }
}

impl fmt::Display for Crs {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.code, &*self.definition.name) {
            (Some(_), _) => out.write_str(&self.text),
            (_, "" | "unknown" | "unnamed") => out.write_str("a user-defined system"),
            (_, name) => write!(out, "\"{name}\""),
        }
    }
}
