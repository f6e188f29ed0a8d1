//! PhysiCell's names for what we keep in columns.

use crate::population::Population;
use crate::substances::Substances;

const BEHAVIOURS: [(&str, &str); 11] = [
    ("cycle entry", "division_rate"),
    ("exit from cycle phase 0", "division_rate"),
    ("apoptosis", "death_rate"),
    ("necrosis", "necrosis_rate"),
    ("migration speed", "speed"),
    ("migration bias", "bias"),
    ("migration persistence time", "persistence"),
    ("cell-cell adhesion", "adhesion"),
    ("cell-cell repulsion", "repulsion"),
    ("relative maximum adhesion distance", "adhesion_range"),
    ("is_movable", "movable"),
];

/// What stands before and after a substance's name, and the end of our column's.
const OF_SUBSTANCES: [(&str, &str, &str); 6] = [
    ("", " secretion target", "saturation"),
    ("", " secretion", "secretion"),
    ("", " uptake", "uptake"),
    ("", " export", "export"),
    ("chemotactic response to ", "", "chemotaxis"),
    ("intracellular ", "", "content"),
];

/// A name that a script can write after a dot.
pub fn word(name: &str) -> String {
    let name = name.strip_prefix("custom:").unwrap_or(name).trim();
    name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect()
}

/// One of PhysiCell's own names in lower case. A substance's, a type's and custom data's keep theirs.
pub fn usual_case(name: &str) -> String {
    if let Some((_, own)) = name.split_once(':').filter(|own| own.0.eq_ignore_ascii_case("custom")) {
        return format!("custom:{own}");
    }
    let signals = ["pressure", "volume", "time", "dead", "apoptotic", "necrotic", "damage"];
    let mut known = BEHAVIOURS.iter().map(|own| own.0).chain(signals);
    known.find(|own| own.eq_ignore_ascii_case(name)).unwrap_or(name).to_owned()
}

fn ours(name: &str) -> impl Iterator<Item = String> {
    let of_substance = OF_SUBSTANCES.iter().filter_map(move |(before, after, ending)| {
        Some(format!("{}_{ending}", word(name.strip_prefix(before)?.strip_suffix(after)?)))
    });
    BEHAVIOURS.iter().filter(move |own| own.0 == name).map(|own| own.1.to_owned()).chain(of_substance)
}

/// Whether it is a behaviour that the engine has a column for.
pub fn is_known(all: &Population, name: &str) -> bool {
    ours(name).any(|own| all.find(&own).is_some())
}

/// The column of a behaviour.
pub fn column(all: &Population, name: &str) -> Option<String> {
    ours(name).chain(name.starts_with("custom:").then(|| word(name))).find(|own| all.find(own).is_some())
}

/// The column, or the field that is computed, that a signal is the value or the length of.
pub fn signal(all: &Population, substances: &Substances, name: &str) -> Option<String> {
    let of = |name: &str, what| {
        substances.each.iter().find(|own| own.name == word(name)).map(|own| own.column(what))
    };
    match name {
        "pressure" | "volume" | "dead" | "necrotic" | "damage" => Some(name.to_owned()),
        _ if name.starts_with("custom:") || name.starts_with("intracellular ") => column(all, name),
        _ => of(name, "local").or_else(|| of(name.strip_suffix(" gradient")?, "gradient")),
    }
}
