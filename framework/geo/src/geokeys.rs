//! GeoTIFF's keys, as OGC 19-008 numbers them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::definition::{Definition, GeodeticDatum, METHODS, Parameter, Projection};
use crate::{US_SURVEY_FOOT, epsg};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum GeoKey {
    Code(u16),
    Numbers(Vec<f64>),
    Text(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GeoKeys(pub BTreeMap<u16, GeoKey>);

const MODEL: u16 = 1024;
const CITATION: u16 = 1026;
const GEOGRAPHIC: u16 = 2048;
const GEOGRAPHIC_CITATION: u16 = 2049;
const DATUM: u16 = 2050;
const ANGULAR_UNIT: u16 = 2054;
const ELLIPSOID: u16 = 2056;
const SEMI_MAJOR_AXIS: u16 = 2057;
const SEMI_MINOR_AXIS: u16 = 2058;
const INVERSE_FLATTENING: u16 = 2059;
const PRIME_MERIDIAN: u16 = 2061;
const TO_WGS84: u16 = 2062;
const PROJECTED: u16 = 3072;
const PROJECTED_CITATION: u16 = 3073;
const PROJECTION: u16 = 3074;
const METHOD: u16 = 3075;
const LINEAR_UNIT: u16 = 3076;
const LINEAR_UNIT_SIZE: u16 = 3077;
const VERTICAL: u16 = 4096;
const VERTICAL_UNIT: u16 = 4099;

const USER_DEFINED: u16 = 32767;
/// How GDAL and ArcGIS keep WKT in a citation.
const WKT_MARK: &str = "ESRI PE String = ";

const PARAMETERS: [(Parameter, &[u16]); 8] = [
    (Parameter::Latitude, &[3081, 3085, 3089]),
    (Parameter::Longitude, &[3080, 3084, 3088, 3095]),
    (Parameter::Parallel1, &[3078]),
    (Parameter::Parallel2, &[3079]),
    (Parameter::Azimuth, &[3094]),
    (Parameter::Scale, &[3092, 3093]),
    (Parameter::Easting, &[3082, 3086, 3090]),
    (Parameter::Northing, &[3083, 3087, 3091]),
];

impl GeoKeys {
    /// The key that says whether a pixel is an area (1) or a point (2).
    pub const RASTER_TYPE: u16 = 1025;

    pub(crate) fn of_code(code: u16, geographic: bool) -> Self {
        let (model, key) = if geographic { (2, GEOGRAPHIC) } else { (1, PROJECTED) };
        Self([(MODEL, GeoKey::Code(model)), (key, GeoKey::Code(code))].into())
    }

    pub(crate) fn of_wkt(text: &str) -> Self {
        let citation = GeoKey::Text(format!("{WKT_MARK}{text}"));
        Self([(MODEL, GeoKey::Code(USER_DEFINED)), (PROJECTED_CITATION, citation)].into())
    }

    /// A key's code, unless it is undefined or left to the user.
    pub fn code(&self, key: u16) -> Option<u16> {
        match self.0.get(&key)? {
            GeoKey::Code(code @ 1..USER_DEFINED) => Some(*code),
            _ => None,
        }
    }

    fn numbers(&self, key: u16) -> Option<&[f64]> {
        if let GeoKey::Numbers(numbers) = self.0.get(&key)? { Some(numbers) } else { None }
    }

    fn number(&self, key: u16) -> Option<f64> {
        self.numbers(key)?.first().copied()
    }

    fn text(&self, key: u16) -> Option<&str> {
        if let GeoKey::Text(text) = self.0.get(&key)? { Some(text) } else { None }
    }

    /// Those that describe the horizontal system.
    pub(crate) fn horizontal(&self) -> Self {
        let keys = self.0.range(MODEL..VERTICAL).filter(|(key, _)| **key != Self::RASTER_TYPE);
        Self(keys.map(|(key, value)| (*key, value.clone())).collect())
    }

    pub(crate) fn says_nothing(&self) -> bool {
        self.code(MODEL).is_none() && self.0.range(GEOGRAPHIC..VERTICAL).next().is_none()
    }

    fn is_geographic(&self) -> bool {
        let guess = || self.0.contains_key(&GEOGRAPHIC) && !self.0.contains_key(&PROJECTED);
        self.code(MODEL).map_or_else(guess, |model| model == 2)
    }

    pub(crate) fn system_code(&self) -> Option<u16> {
        self.code(if self.is_geographic() { GEOGRAPHIC } else { PROJECTED })
    }

    pub(crate) fn wkt(&self) -> Option<&str> {
        self.text(PROJECTED_CITATION)?.strip_prefix(WKT_MARK).filter(|_| self.system_code().is_none())
    }

    /// The metres in the unit of heights, where the keys declare one.
    pub fn metres_per_height(&self) -> Option<f64> {
        let of_system = |code| match code {
            5702 | 6360 | 8052 => US_SURVEY_FOOT,
            5754 | 6130..=6132 | 8050 | 8228 => 0.3048,
            _ => 1.0,
        };
        self.code(VERTICAL_UNIT).and_then(metres).or(self.code(VERTICAL).map(of_system))
    }

    /// None if a unit is unknown, since no coordinate could then be trusted.
    pub(crate) fn definition(&self) -> Option<Definition> {
        let registered = self.system_code().and_then(|code| epsg::definition(code.into()));
        let unit = match self.code(LINEAR_UNIT).filter(|_| !self.is_geographic()) {
            Some(code) => Some(metres(code).or(registered.as_ref().map(|system| system.metres_per_unit))?),
            None => self.number(LINEAR_UNIT_SIZE),
        };
        if let Some(system) = registered {
            return Some(Definition { metres_per_unit: unit.unwrap_or(system.metres_per_unit), ..system });
        }
        let degrees = match self.code(ANGULAR_UNIT) {
            Some(9101) => 1f64.to_degrees(),
            Some(9105) => 0.9,
            None | Some(9102 | 9122) => 1.0,
            Some(_) => return None,
        };
        let citation = [CITATION, PROJECTED_CITATION].into_iter().find_map(|key| self.text(key));
        let name = self.system_code().map(|code| format!("EPSG:{code}"));
        let metres_per_unit = unit.unwrap_or(1.0);
        Some(Definition {
            name: name.unwrap_or_else(|| citation.unwrap_or("unknown").into()),
            datum: self.datum(degrees),
            projection: (!self.is_geographic()).then(|| self.projection(degrees, metres_per_unit)),
            metres_per_unit,
            degrees_per_unit: degrees,
        })
    }

    fn datum(&self, degrees: f64) -> Option<GeodeticDatum> {
        let of_system = self.code(GEOGRAPHIC).and_then(|code| epsg::definition(code.into())?.datum);
        let mut datum =
            of_system.or_else(|| epsg::datum_with(self.code(DATUM)?)).or_else(|| self.own_datum())?;
        if let Some(meridian) = self.number(PRIME_MERIDIAN) {
            datum.prime_meridian = meridian * degrees;
        }
        if let Some(shift) = self.numbers(TO_WGS84) {
            datum.to_wgs84 = Some(std::array::from_fn(|place| shift.get(place).copied().unwrap_or(0.0)));
        }
        Some(datum)
    }

    fn own_datum(&self) -> Option<GeodeticDatum> {
        let given = self.number(SEMI_MAJOR_AXIS).and_then(|a| {
            let from_minor = self.number(SEMI_MINOR_AXIS).map(|b| if a == b { 0.0 } else { a / (a - b) });
            Some((a, self.number(INVERSE_FLATTENING).or(from_minor)?))
        });
        let (semi_major_axis, inverse_flattening) = given.or_else(|| {
            epsg::datum_with(self.code(ELLIPSOID)?).map(|own| (own.semi_major_axis, own.inverse_flattening))
        })?;
        let names = ["Datum = ", "GCS Name = "].map(|label| {
            let mut parts = self.text(GEOGRAPHIC_CITATION).unwrap_or_default().split('|');
            parts.find_map(|part| part.strip_prefix(label)).unwrap_or("unknown").replace('"', "'")
        });
        Some(GeodeticDatum { names, semi_major_axis, inverse_flattening, ..Default::default() })
    }

    fn projection(&self, degrees: f64, metres: f64) -> Projection {
        if let Some(code @ (16001..=16060 | 16101..=16160)) = self.code(PROJECTION) {
            return Projection::utm(code % 100, code > 16100);
        }
        let known = |code| METHODS.iter().find(|(_, codes, _)| codes.contains(&code));
        let parameters = PARAMETERS.into_iter().filter_map(|(parameter, keys)| {
            Some(parameter.standard(keys.iter().find_map(|key| self.number(*key))?, degrees, metres))
        });
        let method = match self.code(METHOD) {
            Some(17) => "Equirectangular",
            code => code.and_then(known).map_or("", |(method, ..)| method),
        };
        Projection::new(method, parameters)
    }
}

fn metres(unit: u16) -> Option<f64> {
    [(9001, 1.0), (9002, 0.3048), (9003, US_SURVEY_FOOT), (9005, 0.304_797_265_4), (9036, 1000.0)]
        .into_iter()
        .find_map(|(code, metres)| (code == unit).then_some(metres))
}
