//! What a coordinate system means, however it was spelled.

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    /// None for a site's own axes, or where nothing is known.
    pub datum: Option<GeodeticDatum>,
    /// None for a geographic system.
    pub projection: Option<Projection>,
    pub metres_per_unit: f64,
    pub degrees_per_unit: f64,
}

impl Definition {
    /// Plane axes with no known place on the Earth.
    pub fn unplaced(name: &str, metres_per_unit: f64) -> Self {
        let projection = Some(Projection::new("", []));
        Self { name: name.into(), datum: None, projection, metres_per_unit, degrees_per_unit: 1.0 }
    }

    pub fn shares_datum(&self, other: &Self) -> bool {
        matches!((&self.datum, &other.datum), (Some(own), Some(other)) if own.is(other))
    }

    /// Whether equal coordinates in metres or degrees are the same place.
    pub fn is(&self, other: &Self) -> bool {
        self.shares_datum(other)
            && match (&self.projection, &other.projection) {
                (Some(own), Some(other)) => own.is(other),
                (own, other) => own.is_none() && other.is_none(),
            }
    }
}

#[derive(Clone, Debug, Default)]
pub struct GeodeticDatum {
    /// Its own name and its geographic system's: programs differ in which they abbreviate.
    pub names: [String; 2],
    pub semi_major_axis: f64,
    /// Zero for a sphere.
    pub inverse_flattening: f64,
    /// Degrees east of Greenwich.
    pub prime_meridian: f64,
    /// Helmert's seven parameters.
    pub to_wgs84: Option<[f64; 7]>,
}

impl GeodeticDatum {
    pub fn is(&self, other: &Self) -> bool {
        let shifts = self.to_wgs84.zip(other.to_wgs84).map(|(own, other)| all_close(&own, &other));
        all_close(&self.figure(), &other.figure())
            && shifts != Some(false)
            && other.names.iter().any(|name| self.is_called(name))
    }

    pub fn is_called(&self, name: &str) -> bool {
        let name = plain_name(name);
        !matches!(&*name, "" | "unknown" | "unnamed") && self.names.iter().any(|own| plain_name(own) == name)
    }

    fn figure(&self) -> [f64; 3] {
        [self.semi_major_axis, self.inverse_flattening, self.prime_meridian]
    }

    /// The shift to WGS 84. Datums on its ellipsoid or GRS 80 are geocentric, and within about 2 m of it.
    pub fn shift(&self) -> Option<[f64; 7]> {
        let modern = self.semi_major_axis == 6_378_137.0 && (self.inverse_flattening - 298.257).abs() < 1e-3;
        self.to_wgs84.or(modern.then_some([0.0; 7]))
    }
}

/// A name without what ESRI and EPSG differ in: `D_ETRS_1989` and `ETRS89` both give `etrs89`.
pub fn plain_name(name: &str) -> String {
    let name = name.to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '+');
    words
        .filter(|word| !matches!(*word, "d" | "gcs" | "datum"))
        .map(|word| word.strip_prefix("19").filter(|year| year.len() == 2).unwrap_or(word))
        .collect()
}

/// To the digits that files keep.
pub fn all_close(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).all(|(a, b)| (a - b).abs() <= 1e-9 * a.abs().max(10.0))
}

/// A projection's parameters, by their places in [`Projection::values`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parameter {
    Latitude,
    Longitude,
    Parallel1,
    Parallel2,
    Azimuth,
    Scale,
    Easting,
    Northing,
}

impl Parameter {
    /// A value in degrees or metres, from one in the given units.
    pub fn standard(self, value: f64, degrees: f64, metres: f64) -> (Self, f64) {
        match self {
            Self::Scale => (self, value),
            Self::Easting | Self::Northing => (self, value * metres),
            _ => (self, value * degrees),
        }
    }
}

/// PROJ's name for a method, GeoTIFF's codes, and its names in WKT with OGC's first.
pub const METHODS: [(&str, &[u16], &[&str]); 9] = [
    ("tmerc", &[1], &["Transverse_Mercator", "Gauss_Kruger"]),
    ("merc", &[7], &["Mercator_1SP", "Mercator_2SP", "Mercator", "Mercator variant A", "Mercator variant B"]),
    ("webmerc", &[], &["Mercator_Auxiliary_Sphere", "Popular Visualisation Pseudo Mercator"]),
    (
        "lcc",
        &[8, 9],
        &[
            "Lambert_Conformal_Conic_2SP",
            "Lambert_Conformal_Conic_1SP",
            "Lambert_Conformal_Conic",
            "Lambert Conic Conformal 1SP",
            "Lambert Conic Conformal 2SP",
        ],
    ),
    ("laea", &[10], &["Lambert_Azimuthal_Equal_Area"]),
    ("aea", &[11], &["Albers_Conic_Equal_Area", "Albers", "Albers Equal Area"]),
    ("sterea", &[16], &["Oblique_Stereographic", "Double_Stereographic"]),
    ("cass", &[18], &["Cassini_Soldner", "Cassini"]),
    ("poly", &[22], &["Polyconic", "American Polyconic"]),
];

#[derive(Clone, Debug)]
pub struct Projection {
    /// PROJ's name if it is among [`METHODS`], else the file's; empty if unknown.
    pub method: String,
    /// In degrees and metres.
    pub values: [f64; 8],
}

impl Projection {
    pub fn new(method: &str, parameters: impl IntoIterator<Item = (Parameter, f64)>) -> Self {
        let mut given = [None; 8];
        parameters.into_iter().for_each(|(parameter, value)| given[parameter as usize] = Some(value));
        let [latitude, _, first, second, _, scale, ..] = &mut given;
        scale.get_or_insert(1.0);
        // A cone may touch at one parallel, and two come in either order.
        if matches!(method, "lcc" | "aea") {
            let one = first.or(*latitude).unwrap_or(0.0);
            let other = second.unwrap_or(one);
            (*first, *second) = (Some(one.max(other)), Some(one.min(other)));
        }
        Self { method: method.into(), values: given.map(Option::unwrap_or_default) }
    }

    pub fn utm(zone: u16, south: bool) -> Self {
        use Parameter::*;
        let (meridian, northing) = (6.0 * f64::from(zone) - 183.0, if south { 1e7 } else { 0.0 });
        Self::new("tmerc", [(Longitude, meridian), (Scale, 0.9996), (Easting, 5e5), (Northing, northing)])
    }

    pub fn is(&self, other: &Self) -> bool {
        !self.method.is_empty() && self.method == other.method && all_close(&self.values, &other.values)
    }

    /// Its part of a PROJ string.
    pub fn proj(&self) -> Option<String> {
        let (method, ..) = METHODS.iter().find(|(own, ..)| *own == self.method)?;
        let [latitude, longitude, first, second, _, scale, x, y] = self.values;
        let parallels = match *method {
            "merc" if first != 0.0 => format!("+lat_ts={first}"),
            _ => format!("+lat_1={first} +lat_2={second} +k_0={scale}"),
        };
        Some(format!("+proj={method} +lat_0={latitude} +lon_0={longitude} {parallels} +x_0={x} +y_0={y}"))
    }
}
