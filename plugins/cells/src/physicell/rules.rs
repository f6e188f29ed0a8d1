//! The rules file, in version 2 or 3: a Hill function in each row.

use consort_sdk::{Host, Path, Result};

use super::{at, names, number, records};

pub struct Rule {
    /// Its file and line.
    pub place: String,
    pub kind: String,
    pub signal: String,
    pub increases: bool,
    pub behaviour: String,
    pub saturation: f64,
    pub half: f64,
    pub power: f64,
    pub applies_to_dead: bool,
}

pub fn read_rules(host: &Host, path: &Path) -> Result<Vec<Rule>> {
    let rule = |(line, mut fields): (usize, Vec<&str>)| {
        while fields.len() > 8 && fields.pop_if(|last| last.is_empty()).is_some() {}
        let [kind, signal, direction, behaviour, saturation, half, power, dead] = fields[..] else {
            return Err(at(&path.0, line, format!("expected 8 fields, found {}", fields.len()))
                .help("they are the type, the signal, increases or decreases, the behaviour, its saturation, the half-max, the power, and 0 or 1"));
        };
        let wrong =
            |what: &str, field: &str| at(&path.0, line, format!("expected {what}, found \"{field}\""));
        let positive = |what: &str, field: &str| {
            number(field).filter(|&own| own > 0.0).ok_or_else(|| wrong(what, field))
        };
        let choice = |what: &str, field: &str, yes: &[&str], no: &[&str]| match field.to_lowercase().as_str()
        {
            word if yes.contains(&word) || no.contains(&word) => Ok(yes.contains(&word)),
            _ => Err(wrong(what, field)),
        };
        Ok(Rule {
            place: format!("{}:{line}", path.0),
            kind: kind.to_owned(),
            signal: names::usual_case(signal),
            increases: choice("increases or decreases", direction, &["increases"], &["decreases"])?,
            behaviour: names::usual_case(behaviour),
            saturation: number(saturation).ok_or_else(|| wrong("a saturation value", saturation))?,
            half: positive("a half-max above zero", half)?,
            power: positive("a Hill power above zero", power)?,
            applies_to_dead: choice(
                "0 or 1, for whether it applies to the dead",
                dead,
                &["1", "1.0", "true"],
                &["0", "0.0", "false"],
            )?,
        })
    };
    let text = host.read_text(path)?;
    let rows = records(&text, &path.0)?;
    if rows.is_empty() {
        host.warn(&format!("{} has no rules", path.0));
    }
    rows.into_iter().map(rule).collect()
}
