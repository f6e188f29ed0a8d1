//! `report.html`: one page that needs no other file.

mod chart;
mod colour;
mod contour;
mod film;
mod plot;
mod preview;
pub(crate) mod relief;
mod slices;
mod ticks;
mod trace;
mod wiring;

use std::path::Path;

use consort_formats::file::write_bytes;
use consort_formats::{Array, Datum, Extremes, Quantity, Statistics, Table, number};
use consort_sdk::units::Unit;
use consort_sdk::{Result, byte_size};
use serde::{Deserialize, Serialize};

pub use self::chart::Chart;
pub use self::contour::{Contour, Levels};
pub use self::plot::{Plot, Style};
pub use self::preview::Preview;
pub use self::wiring::{Wire, Wiring};
use crate::{Manifest, Outcome};

const ROWS_SHOWN: usize = 10;

/// A large result, drawn when it is reported so that its values need not be kept.
#[derive(Clone, Serialize, Deserialize)]
pub struct Section {
    pub name: String,
    pub html: String,
}

impl Section {
    pub fn of_array(name: &str, array: &Array) -> Result<Self> {
        let mut facts = vec![format!(
            "{} values",
            array.shape().iter().map(usize::to_string).collect::<Vec<_>>().join(" × ")
        )];
        if !array.is_text() && array.size() > 0 {
            let Extremes { min, max } = array.extremes()?;
            let shown = |value| format!("{:.5}", Quantity { value, unit: array.unit.clone() });
            facts.push(format!("from {} to {}", shown(min), shown(max)));
            facts.push(format!("mean {}", shown(array.mean()?)));
        }
        let mut html = format!("<p>{}.</p>\n", escape(&facts.join(", ")));
        if let Some(grid) = array.grid.as_ref().filter(|_| !array.is_text() && array.size() > 0) {
            html += &slices::draw(name, array, grid)?;
        }
        Ok(Self { name: name.to_owned(), html })
    }

    pub fn of_table(name: &str, data: &Table) -> Self {
        let cell =
            |column: &Array, row| format!("{:.7}", column.clone().with_unit(Unit::default()).value(row));
        let rows = (0..data.rows().min(ROWS_SHOWN))
            .map(|row| data.columns().iter().map(|(_, column)| cell(column, row)).collect());
        let more = if data.rows() > ROWS_SHOWN {
            format!("<p>The first {ROWS_SHOWN} of {} rows.</p>\n", data.rows())
        } else {
            String::new()
        };
        Self { name: name.to_owned(), html: table(&data.headers(), rows) + &more }
    }
}

pub fn write(
    path: &Path,
    manifest: &Manifest,
    summary: &[(String, Datum)],
    sections: &[Section],
) -> Result<()> {
    let title = escape(&manifest.script.path);
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n\
         <p class=\"quiet\">Consort {}{}{}</p>\n",
        include_str!("style.css"),
        env!("CARGO_PKG_VERSION"),
        // A sweep has no device of its own.
        match (escape(&manifest.device), manifest.threads, manifest.seed) {
            (_, 0, _) => String::new(),
            (device, threads, seed) => format!(
                " on {device}, {}{threads} threads, seed {seed}, {} s",
                if manifest.ranks > 1 { format!("{} ranks of ", manifest.ranks) } else { String::new() },
                number::rounded(manifest.seconds, 3)
            ),
        },
        match manifest.resumes {
            0 => String::new(),
            1 => ", resumed once".to_owned(),
            count => format!(", resumed {count} times"),
        },
    );
    page += &match &manifest.outcome {
        Outcome::Done => String::new(),
        Outcome::Failed(cause) => format!("<pre class=\"failure\">{}</pre>\n", escape(cause)),
        Outcome::Stopped(cause) => format!(
            "<p class=\"stopped\">Stopped with a checkpoint: {}. <code>--resume</code> goes on from there.</p>\n",
            escape(cause.trim_end_matches('.'))
        ),
    };
    page.extend(
        manifest.warnings.iter().map(|warning| format!("<p class=\"warning\">{}</p>\n", escape(warning))),
    );

    let mut add = |heading: &str, html: &str| {
        if !html.is_empty() {
            page += &format!("<h2>{}</h2>\n{html}", escape(heading));
        }
    };
    add(
        "Results",
        &table(&[], summary.iter().map(|(name, datum)| vec![name.clone(), format!("{datum:.7}")])),
    );
    sections.iter().for_each(|section| add(&section.name, &section.html));
    let settings = manifest.parameters.iter().map(|setting| {
        vec![
            setting.name.clone(),
            setting.value.clone().unwrap_or_else(|| "not set".into()),
            setting.help.clone(),
        ]
    });
    add("Parameters", &table(&[], settings));
    add("Where the time went", &timings(manifest));
    let read = manifest.inputs.iter().map(|input| vec!["read".to_owned(), input.path.clone()]);
    add(
        "Files",
        &table(
            &[],
            read.chain(manifest.outputs.iter().map(|output| vec!["wrote".to_owned(), output.clone()])),
        ),
    );
    if page.contains("class=\"film\"") {
        page += &format!("<script>\n{}</script>\n", include_str!("film.js"));
    }
    write_bytes(path, page)
}

fn timings(manifest: &Manifest) -> String {
    // Tasks may overlap, or cover earlier sittings of a resumed run.
    let total = manifest.timings.iter().map(|(_, seconds)| seconds).sum::<f64>().max(manifest.seconds);
    let row = |(task, seconds): &(String, f64)| {
        let share = if total > 0.0 { 100.0 * seconds / total } else { 0.0 };
        format!(
            "<tr><td>{}</td><td>{seconds:.3} s</td><td>{share:.1}%</td>\
             <td><div class=\"bar\"><div style=\"width: {share:.1}%\"></div></div></td></tr>\n",
            escape(task)
        )
    };
    let rows: String = manifest.timings.iter().map(row).collect();
    let mut html =
        if rows.is_empty() { rows } else { format!("<table class=\"timings\">\n{rows}</table>\n") };
    if manifest.bytes_to_device > 0 || manifest.bytes_from_device > 0 {
        let [to, from] = [manifest.bytes_to_device, manifest.bytes_from_device].map(|n| byte_size(n as f64));
        html += &quiet(&format!("{to} copied to the GPU, and {from} copied from the GPU."));
    }
    if manifest.ranks > 1 {
        let (bytes, count, waited) =
            (byte_size(manifest.bytes_sent as f64), manifest.messages_sent, manifest.seconds_waited);
        html += &quiet(&format!(
            "These are rank 0's. It sent {bytes} in {count} messages, and waited {waited:.3} s for the others."
        ));
    }
    html
}

fn quiet(text: &str) -> String {
    format!("<p class=\"quiet\">{}</p>\n", escape(text))
}

/// `name [unit]`, or the name alone where there is no unit.
pub fn labelled(name: &str, unit: &Unit) -> String {
    if unit.is_none() { name.to_owned() } else { format!("{name} [{unit}]") }
}

/// What pictures show of a value with `width` components.
fn size_of(name: &str, width: usize) -> String {
    if width > 1 { format!("|{name}|") } else { name.to_owned() }
}

/// Nothing, if there are no rows.
fn table(headers: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |tag: &str, cells: &[String]| {
        format!(
            "<tr>{}</tr>\n",
            cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))).collect::<String>()
        )
    };
    let body: String = rows.into_iter().map(|cells| line("td", &cells)).collect();
    let head = if headers.is_empty() { String::new() } else { line("th", headers) };
    if body.is_empty() { body } else { format!("<table>\n{head}{body}</table>\n") }
}

pub fn escape(text: &str) -> String {
    // XML has no way to write these.
    let is_barred = |letter| matches!(letter, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities
        .iter()
        .fold(text.replace(is_barred, "\u{fffd}"), |text, (letter, entity)| text.replace(*letter, entity))
}
