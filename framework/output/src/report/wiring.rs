//! A simulation's couplings: an upright line for each member, an arrow for each coupling, and the ledger.

use consort_formats::Quantity;

use super::{escape, quiet, table};

const ROW: f64 = 48.0;
const TOP: f64 = 34.0;
/// About the width of a letter.
const LETTER: f64 = 6.6;

pub struct Wire {
    /// The members that it goes from and to.
    pub ends: [String; 2],
    pub source: String,
    pub target: String,
    pub how: String,
}

pub struct Wiring {
    pub split: Option<String>,
    pub wires: Vec<Wire>,
    /// For each coupling of amounts: what was requested, granted and leaked, and what is pending.
    pub ledger: Vec<(String, [Quantity; 4])>,
}

impl Wiring {
    pub(crate) fn draw(&self) -> String {
        let mut members: Vec<&str> = Vec::new();
        for name in self.wires.iter().flat_map(|wire| &wire.ends) {
            if !members.contains(&name.as_str()) {
                members.push(name);
            }
        }
        let label = |wire: &Wire| format!("{} → {}", wire.source, wire.target);
        let letters = self
            .wires
            .iter()
            .flat_map(|wire| [label(wire), wire.how.clone()])
            .map(|text| text.chars().count());
        let gap = LETTER * letters.max().unwrap_or(0) as f64 + 40.0;
        let margin =
            20.0 + LETTER * members.iter().map(|name| name.chars().count()).max().unwrap_or(0) as f64 / 2.0;
        let x = |name: &str| margin + gap * members.iter().position(|own| *own == name).unwrap_or(0) as f64;
        let spans =
            members.len() - 1 + usize::from(self.wires.iter().any(|wire| wire.ends[0] == wire.ends[1]));
        let (width, height) = (2.0 * margin + gap * spans as f64, TOP + ROW * self.wires.len() as f64 + 8.0);
        let mut svg = format!(
            "<svg class=\"wiring\" role=\"img\" aria-label=\"the couplings\" width=\"{width:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\">\n"
        );
        for name in &members {
            svg += &format!(
                "<path class=\"member\" d=\"M{at:.0} 24V{height:.0}\"/><rect x=\"{:.0}\" y=\"1\" width=\"{:.0}\" height=\"24\" rx=\"5\"/>\
                 <text class=\"name\" x=\"{at:.0}\" y=\"17\">{}</text>\n",
                x(name) - margin + 2.0,
                2.0 * margin - 4.0,
                escape(name),
                at = x(name)
            );
        }
        for (row, wire) in self.wires.iter().enumerate() {
            let ([from, to], y) = (wire.ends.each_ref().map(|name| x(name)), TOP + ROW * (row as f64 + 0.5));
            let from = if from == to { to + gap - 20.0 } else { from };
            let way = (to - from).signum();
            svg += &format!(
                "<path class=\"wire\" d=\"M{from:.0} {y}H{to:.0}m{back} -4l{forth} 4l{back} 4\"/><text x=\"{middle:.0}\" y=\"{}\">{}</text>\
                 <text class=\"how\" x=\"{middle:.0}\" y=\"{}\">{}</text>\n",
                y - 6.0,
                escape(&label(wire)),
                y + 14.0,
                escape(&wire.how),
                back = -8.0 * way,
                forth = 8.0 * way,
                middle = from + way * gap / 2.0
            );
        }
        let rows = self.ledger.iter().map(|(name, amounts)| {
            std::iter::once(name.clone()).chain(amounts.iter().map(|own| format!("{own:.9}"))).collect()
        });
        let split = self.split.as_ref().map(|own| quiet(&format!("With {own}."))).unwrap_or_default();
        split
            + &svg
            + "</svg>\n"
            + &table(&["Ledger", "requested", "granted", "leaked", "pending"].map(String::from), rows)
    }
}
