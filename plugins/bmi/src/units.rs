//! BMI spells units as UDUNITS does.

use consort_sdk::units::Unit;

/// Its other names for what we know.
const NAMES: [(&[&str], &str); 13] = [
    (&["second", "seconds", "sec"], "s"),
    (&["minute", "minutes"], "min"),
    (&["hour", "hours", "hr"], "h"),
    (&["d", "days"], "day"),
    (&["meter", "meters", "metre", "metres"], "m"),
    (&["kilometer", "kilometers"], "km"),
    (&["kilogram", "kilograms"], "kg"),
    (&["kelvin"], "K"),
    (&["pascal"], "Pa"),
    (&["watt", "watts"], "W"),
    (&["y", "years"], "year"),
    (&["radian", "radians"], "rad"),
    (&["degree", "degrees"], "deg"),
];

/// Our spelling of a unit such as `kg m-2 s-1`, if we know it.
pub fn translate(text: &str) -> Option<String> {
    if ["", "-", "1", "none", "dimensionless"].contains(&text.trim()) {
        return Some(String::new());
    }
    let (mut spelt, mut divides) = ("1".to_owned(), false);
    for word in
        text.replace("**", "^").replace('/', " / ").split([' ', '*', '.']).filter(|word| !word.is_empty())
    {
        if word == "/" {
            divides = true;
        } else if word != "1" {
            let (name, power) = word.split_at(word.find(|c: char| !c.is_alphabetic()).unwrap_or(word.len()));
            let power: i16 = if power.is_empty() { 1 } else { power.trim_start_matches('^').parse().ok()? };
            let name = NAMES.iter().find(|own| own.0.contains(&name)).map_or(name, |own| own.1);
            // There `A` is the ampere, and models often mean Celsius by `C`.
            if ["", "C", "A"].contains(&name) {
                return None;
            }
            spelt +=
                &format!("{}{name}", if (power < 0) == std::mem::take(&mut divides) { "*" } else { "/" });
            spelt.extend((power.unsigned_abs() != 1).then(|| format!("^{}", power.unsigned_abs())));
        }
    }
    let spelt = spelt.trim_start_matches("1*");
    Unit::parse(spelt).is_ok().then(|| spelt.to_owned())
}

/// The seconds in a unit of time, such as `days since 1970-01-01`.
pub fn seconds(text: &str) -> Option<f64> {
    let unit = Unit::parse(&translate(text.split(" since ").next()?)?).ok()?;
    unit.factor_to(&Unit::parse("s").ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_are_translated_or_refused() {
        let known = [
            ("kg m-2 s-1", "kg/m^2/s"),
            ("m^3 / s", "m^3/s"),
            ("m3.d-1", "m^3/day"),
            ("s**-1", "1/s"),
            ("-", ""),
            ("W/m2", "W/m^2"),
            ("mm y-1", "mm/year"),
        ];
        known.into_iter().for_each(|(theirs, ours)| assert_eq!(translate(theirs).unwrap(), ours));
        ["degC", "C", "0.001 m", "kg/(m s)"]
            .into_iter()
            .for_each(|theirs| assert_eq!(translate(theirs), None));
        assert_eq!(
            [seconds("days since 1970-01-01"), seconds("m"), seconds("")],
            [Some(86400.0), None, None]
        );
    }
}
