//! The `.prj` files of ARC/INFO, which have a keyword and a value on each line.

use crate::definition::{Definition, Projection};
use crate::{US_SURVEY_FOOT, epsg};

/// The system and the metres in its unit of height. Only UTM and geographic systems are understood.
pub fn parse(text: &str) -> Option<(Definition, Option<f64>)> {
    let text = text.to_uppercase();
    let value = |key: &str| {
        text.lines()
            .map(str::split_whitespace)
            .find_map(|mut words| (words.next()? == key).then(|| words.next())?)
    };
    let number = |key: &str| value(key).map_or(Some(0.0), |word| word.parse::<f64>().ok());
    let metres = |unit: &str| match unit {
        "METERS" | "METRES" => Some(1.0),
        "FEET" => Some(US_SURVEY_FOOT),
        _ => None,
    };
    let datum = epsg::datum_called(value("DATUM").or(value("SPHEROID"))?)?;
    let (name, projection, metres_per_unit) = match value("PROJECTION")? {
        "GEOGRAPHIC" if matches!(value("UNITS"), None | Some("DD")) => (datum.names[1].clone(), None, 1.0),
        "UTM" => {
            let zone =
                value("ZONE")?.parse::<i16>().ok().filter(|zone| (1..=60).contains(&zone.unsigned_abs()))?;
            // Programs write UTM's own false origin as a shift; any other shift is another system.
            let (x, y) = (number("XSHIFT")?, number("YSHIFT")?);
            let south = zone < 0 || y == 1e7;
            let usual = [0.0, 5e5].contains(&x) && [0.0, 1e7].contains(&y);
            let name =
                format!("{} / UTM zone {}{}", datum.names[1], zone.abs(), if south { 'S' } else { 'N' });
            let projection = usual.then(|| Projection::utm(zone.unsigned_abs(), south))?;
            (name, Some(projection), value("UNITS").map_or(Some(1.0), metres)?)
        }
        _ => return None,
    };
    let system = Definition { name, datum: Some(datum), projection, metres_per_unit, degrees_per_unit: 1.0 };
    Some((system, value("ZUNITS").and_then(metres)))
}
