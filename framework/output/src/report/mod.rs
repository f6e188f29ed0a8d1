//! `report.html`: one page that needs no other file.

mod colour;
mod slices;

use std::path::Path;

use consort_formats::file::write_bytes;
use consort_formats::{Array, Datum, Extremes, Quantity, Statistics, Table, number};
use consort_sdk::units::Unit;
use consort_sdk::{Result, byte_size};

use crate::{Manifest, Outcome};

const ROWS_SHOWN: usize = 10;

/// A large result, drawn when it is reported so that its values need not be kept.
pub struct Section {
    pub name: String,
    html: String,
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
         <p class=\"quiet\">Consort {} on {}, {} threads, seed {}, {} s</p>\n",
        include_str!("style.css"),
        env!("CARGO_PKG_VERSION"),
        escape(&manifest.device),
        manifest.threads,
        manifest.seed,
        number::rounded(manifest.seconds, 3),
    );
    if let Outcome::Failed(cause) = &manifest.outcome {
        page += &format!("<pre class=\"failure\">{}</pre>\n", escape(cause));
    }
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
    let mut timings: Vec<_> = manifest
        .timings
        .iter()
        .map(|(task, seconds)| vec![task.clone(), format!("{seconds:.3} s")])
        .collect();
    let copies = [
        ("copied to the GPU", manifest.bytes_to_device),
        ("copied from the GPU", manifest.bytes_from_device),
    ];
    timings.extend(
        copies
            .iter()
            .filter(|copy| copy.1 > 0)
            .map(|&(way, bytes)| vec![way.to_owned(), byte_size(bytes as f64)]),
    );
    add("Where the time went", &table(&[], timings));
    let read = manifest.inputs.iter().map(|input| vec!["read".to_owned(), input.path.clone()]);
    add(
        "Files",
        &table(
            &[],
            read.chain(manifest.outputs.iter().map(|output| vec!["wrote".to_owned(), output.clone()])),
        ),
    );
    write_bytes(path, page)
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

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
