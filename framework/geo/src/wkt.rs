//! Well-known text: OGC's two versions and ESRI's dialect.

use crate::definition::{Definition, GeodeticDatum, METHODS, Parameter, Projection, plain_name};

/// `KEYWORD[values and children]`.
#[derive(Default)]
pub struct Node<'a> {
    keyword: String,
    values: Vec<&'a str>,
    children: Vec<Node<'a>>,
}

const PROJECTED: [&str; 3] = ["PROJCS", "PROJCRS", "PROJECTEDCRS"];
const GEOGRAPHIC: [&str; 6] = ["GEOGCS", "GEOGCRS", "GEODCRS", "GEOGRAPHICCRS", "BASEGEOGCRS", "BASEGEODCRS"];
const LOCAL: [&str; 3] = ["LOCAL_CS", "ENGCRS", "ENGINEERINGCRS"];
const UNITS: [&str; 3] = ["UNIT", "LENGTHUNIT", "ANGLEUNIT"];

/// A nameless node around the text's own, of which ESRI writes two for a system with heights.
pub fn parse(text: &str) -> Option<Node<'_>> {
    const DEEPEST: usize = 16;
    let (mut open, mut rest) = (vec![Node::default()], text);
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        if rest.is_empty() {
            return open.pop().filter(|root| open.is_empty() && !root.children.is_empty());
        } else if let Some(quoted) = rest.strip_prefix('"') {
            let (value, after) = quoted.split_once('"')?;
            open.last_mut()?.values.push(value);
            rest = after;
        } else if let Some(after) = rest.strip_prefix([']', ')']) {
            let node = open.pop()?;
            open.last_mut()?.children.push(node);
            rest = after;
        } else {
            let (word, after) = rest.split_at(rest.find([',', '[', '(', ']', ')', '"'])?);
            rest = after.strip_prefix(['[', '(']).unwrap_or(after);
            match rest.len() < after.len() {
                true if open.len() > DEEPEST => return None,
                true => open.push(Node { keyword: word.trim().to_uppercase(), ..Node::default() }),
                false => open.last_mut()?.values.push(word.trim()),
            }
        }
    }
}

impl Node<'_> {
    fn child(&self, keywords: &[&str]) -> Option<&Self> {
        self.children.iter().find(|child| keywords.contains(&&*child.keyword))
    }

    /// The first such node, at any depth.
    fn find(&self, keywords: &[&str]) -> Option<&Self> {
        if keywords.contains(&&*self.keyword) {
            return Some(self);
        }
        self.children.iter().find_map(|child| child.find(keywords))
    }

    fn name(&self) -> &str {
        self.values.first().unwrap_or(&"")
    }

    fn number(&self, place: usize) -> Option<f64> {
        self.values.get(place)?.parse().ok().filter(|value: &f64| value.is_finite())
    }

    /// In metres or radians.
    fn unit(&self) -> Option<f64> {
        self.child(&UNITS).or_else(|| self.child(&["AXIS"])?.child(&UNITS))?.number(1)
    }

    fn horizontal(&self) -> Option<&Self> {
        self.find(&[&PROJECTED[..], &GEOGRAPHIC, &LOCAL].concat())
    }

    /// The EPSG code that the text gives its horizontal system.
    pub fn code(&self) -> Option<u32> {
        let id = self.horizontal()?.child(&["AUTHORITY", "ID"])?;
        id.values.get(1).filter(|_| id.name().eq_ignore_ascii_case("epsg"))?.parse().ok()
    }

    pub fn metres_per_height(&self) -> Option<f64> {
        self.find(&["VERT_CS", "VERTCS", "VERTCRS"])?.unit()
    }

    pub fn definition(&self) -> Option<Definition> {
        let system = self.horizontal()?;
        if LOCAL.contains(&&*system.keyword) {
            return Some(Definition::unplaced(system.name(), system.unit().unwrap_or(1.0)));
        }
        let geographic = system.find(&GEOGRAPHIC)?;
        let rounded = |degrees: f64| if (degrees - 1.0).abs() < 1e-6 { 1.0 } else { degrees };
        let degrees = geographic.unit().map_or(1.0, |radians| rounded(radians.to_degrees()));
        let (projection, metres) = match PROJECTED.contains(&&*system.keyword) {
            true => (Some(system.projection(degrees, system.unit()?)?), system.unit()?),
            false => (None, 1.0),
        };
        Some(Definition {
            name: system.name().into(),
            datum: Some(geographic.datum()?),
            projection,
            metres_per_unit: metres,
            degrees_per_unit: degrees,
        })
    }

    fn datum(&self) -> Option<GeodeticDatum> {
        let (datum, ellipsoid) =
            (self.child(&["DATUM", "ENSEMBLE"])?, self.find(&["SPHEROID", "ELLIPSOID"])?);
        let meridian = |node: &Self| Some(node.number(1)? * node.unit().map_or(1.0, f64::to_degrees));
        let shift = |node: &Self| std::array::from_fn(|place| node.number(place).unwrap_or(0.0));
        Some(GeodeticDatum {
            names: [datum.name().into(), self.name().into()],
            semi_major_axis: ellipsoid.number(1)? * ellipsoid.unit().unwrap_or(1.0),
            inverse_flattening: ellipsoid.number(2)?,
            prime_meridian: self.child(&["PRIMEM"]).map_or(Some(0.0), meridian)?,
            to_wgs84: datum.child(&["TOWGS84"]).map(shift),
        })
    }

    fn projection(&self, degrees: f64, metres: f64) -> Option<Projection> {
        let holder = self.child(&["CONVERSION"]).unwrap_or(self);
        let name = holder.child(&["PROJECTION", "METHOD"]).map_or("", Self::name);
        let plain = plain_name(name);
        let known = METHODS.iter().find(|(.., names)| names.iter().any(|own| plain_name(own) == plain));
        let mut method = known.map_or(name, |(method, ..)| method);
        // GDAL spells Web Mercator as an ordinary one with a remark.
        let remark = self.child(&["EXTENSION"]).and_then(|node| node.values.get(1));
        if method == "merc" && remark.is_some_and(|proj| proj.contains("@null")) {
            method = "webmerc";
        }
        let mut parameters = Vec::new();
        for node in holder.children.iter().filter(|node| node.keyword == "PARAMETER") {
            if let Some(parameter) = parameter(&plain_name(node.name())) {
                let (degrees, metres) = node.unit().map_or((degrees, metres), |own| (own.to_degrees(), own));
                parameters.push(parameter.standard(node.number(1)?, degrees, metres));
            }
        }
        Some(Projection::new(method, parameters))
    }
}

fn parameter(name: &str) -> Option<Parameter> {
    use Parameter::*;
    let parts = [
        ("easting", Easting),
        ("northing", Northing),
        ("scalefactor", Scale),
        ("parallel2", Parallel2),
        ("2ndstandard", Parallel2),
        ("parallel", Parallel1),
        ("azimuth", Azimuth),
        ("latitude", Latitude),
        ("longitude", Longitude),
        ("meridian", Longitude),
    ];
    parts.into_iter().find(|(part, _)| name.contains(part)).map(|(_, parameter)| parameter)
}

/// OGC's first version, if the projection is one of [`METHODS`].
pub fn write(system: &Definition) -> Option<String> {
    let (name, metres) = (system.name.replace('"', "'"), system.metres_per_unit);
    let unit = format!("UNIT[\"{}\",{metres}]", if metres == 1.0 { "metre" } else { "unknown" });
    let Some(datum) = &system.datum else {
        return system.projection.as_ref().map(|_| format!("LOCAL_CS[\"{name}\",{unit}]"));
    };
    let GeodeticDatum { names: [own, base], semi_major_axis, inverse_flattening, prime_meridian, .. } = datum;
    let shift = datum.to_wgs84.map(|shift| format!(",TOWGS84{shift:?}")).unwrap_or_default();
    let meridian = if *prime_meridian == 0.0 { "Greenwich" } else { "unknown" };
    let geographic = format!(
        "GEOGCS[\"{base}\",DATUM[\"{own}\",SPHEROID[\"unknown\",{semi_major_axis},{inverse_flattening}]{shift}],\
         PRIMEM[\"{meridian}\",{prime_meridian}],UNIT[\"degree\",0.0174532925199433]]"
    );
    let Some(projection) = &system.projection else { return Some(geographic) };
    let (method, _, names) = METHODS.iter().find(|(own, ..)| *own == projection.method)?;
    let [latitude, longitude, first, second, _, scale, x, y] = projection.values;
    let origin = [("latitude_of_origin", latitude), ("central_meridian", longitude)];
    let centre = [("latitude_of_center", latitude), ("longitude_of_center", longitude)];
    let parallels = [("standard_parallel_1", first), ("standard_parallel_2", second)];
    let scale = [("scale_factor", scale)];
    let (method, place, shape) = match *method {
        "lcc" if first == latitude && second == latitude => (names[1], origin, &scale[..]),
        "lcc" => (names[0], origin, &parallels[..]),
        "merc" if first != 0.0 => (names[1], origin, &parallels[..1]),
        "aea" => (names[0], centre, &parallels[..]),
        "laea" => (names[0], centre, &[][..]),
        "cass" | "poly" => (names[0], origin, &[][..]),
        _ => (names[0], origin, &scale[..]),
    };
    let offsets = [("false_easting", x / metres), ("false_northing", y / metres)];
    let parameters = place.iter().chain(shape).chain(&offsets);
    let parameters: String =
        parameters.map(|(name, value)| format!("PARAMETER[\"{name}\",{value}],")).collect();
    Some(format!("PROJCS[\"{name}\",{geographic},PROJECTION[\"{method}\"],{parameters}{unit}]"))
}
