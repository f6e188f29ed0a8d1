//! Finds a CSV file's separator, header and rows.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use consort_sdk::Result;
use csv::{ReaderBuilder, StringRecord};
use rayon::prelude::*;

use crate::file::Input;
use crate::number;
use crate::text::pieces;

pub struct Row {
    pub line: usize,
    /// The cells of many rows, since allocating for each would take longer than reading it.
    shared: Arc<StringRecord>,
    own: Range<usize>,
    /// Whether it starts with `#`.
    comment: bool,
}

fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    // The library sees quotes only where no space comes before them.
    super::unguarded(cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell))
}

impl Row {
    /// As they are written.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &str> {
        self.own.clone().map(|at| &self.shared[at])
    }

    fn with_cells(&self, cells: StringRecord) -> Self {
        Self { own: 0..cells.len(), shared: Arc::new(cells), ..*self }
    }

    pub fn cell(&self, place: usize) -> &str {
        self.own.clone().nth(place).map_or("", |at| bare(&self.shared[at]))
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().map(bare).filter(|cell| !cell.is_empty())
    }

    /// The cells up to the last that holds something.
    fn width(&self) -> usize {
        (0..self.own.len()).rposition(|place| !self.cell(place).is_empty()).map_or(0, |last| last + 1)
    }

    fn numbers(&self) -> usize {
        self.filled().filter(|cell| number::parse(&cell.replace(',', ".")).is_some()).count()
    }
}

pub struct Layout {
    pub separator: u8,
    pub header: Row,
    pub rows: Vec<Row>,
    /// Whether a cell may have a comma in it.
    pub allows_commas: bool,
}

/// Rows that are looked at to choose the separator and the header.
const SAMPLE: usize = 60;

pub fn find(input: &Input, text: &str) -> Result<Layout> {
    // A quotation mark in a comment opens nothing.
    let is_comment = |line: &str| line.trim_start_matches(' ').starts_with('#');
    let unquote =
        |line| if is_comment(line) { str::replace(line, '"', "'").into() } else { Cow::Borrowed(line) };
    let has_quotes = text.contains('"');
    let unquoted: Cow<str> = if has_quotes {
        text.split_inclusive('\n').map(unquote).collect::<String>().into()
    } else {
        text.into()
    };
    let text = &*unquoted;
    let separator = separator(text);
    let spaced;
    let mut rows: Vec<_> = if separator == b' ' {
        spaced = spaces_to_tabs(text);
        all_rows(&spaced, b'\t')
    } else {
        all_rows(text, separator)
    };
    let Some(place) = header(&rows) else {
        return Err(match rows.first() {
            None => input.error("the file is empty"),
            Some(first) => input.error_at(first.line, "there is no header"),
        }
        .help("start the file with the columns' names, as in: x [nm],y [nm],z [nm]"));
    };
    let mut header = rows.drain(..=place).next_back().expect("the header is a row");
    if header.comment {
        header =
            header.with_cells(header.cells().map(|cell| cell.trim_start().trim_start_matches('#')).collect());
    }
    // A header may be lined up with spaces over rows that have tabs.
    if separator == b'\t' && header.width() == 1 && rows.first().is_some_and(|row| row.width() > 1) {
        header =
            header.with_cells(header.cell(0).split("  ").filter(|name| !name.trim().is_empty()).collect());
    }
    let columns = header.width();
    if let Some(row) = rows.iter().find(|row| row.comment && row.width() == columns && row.numbers() > 0) {
        tracing::warn!(
            "{}:{}: this row starts with #, so it is left out; put its first cell in quotes to keep it",
            input.path.display(),
            row.line
        );
    }
    rows.retain(|row| !row.comment);
    let is_summary = |cell: &str| {
        let words = ["total", "totals", "grand total", "sum", "mean", "average"];
        words.iter().any(|word| cell.trim_end_matches(':').eq_ignore_ascii_case(word))
    };
    if let Some(row) = rows.last().filter(|row| row.filled().next().is_some_and(is_summary)) {
        tracing::warn!(
            "{}:{}: this row may sum up the others, and is read as one of them; start it with # to leave it out",
            input.path.display(),
            row.line
        );
    }
    // A stray quotation mark swallows the rows up to the next one, or to the end.
    let is_row = |line: &str| line.bytes().filter(|&byte| byte == separator).count() + 1 >= columns.max(2);
    let quoted = if has_quotes { &rows[..] } else { &[] };
    let unclosed = quoted.last().filter(|row| {
        text.lines().skip(row.line - 1).map(|line| line.matches('"').count()).sum::<usize>() % 2 == 1
    });
    let swallows = |row: &&Row| row.cells().any(|cell| cell.lines().skip(1).any(is_row));
    if let Some(row) =
        quoted.iter().find(swallows).or(unclosed.filter(|row| row.cells().any(|cell| cell.contains('\n'))))
    {
        return Err(input
            .error_at(row.line, "a quotation mark is not closed")
            .help("close it, or double it inside a quoted cell"));
    }
    if let Some(row) = rows.par_iter().find_first(|row| row.own.len() < columns || row.width() > columns) {
        let found = if row.own.len() < columns { row.own.len() } else { row.width() };
        let error =
            input.error_at(row.line, format!("the header has {columns} columns, and this row has {found}"));
        return Err(error
            .help("give every row a value for each column; decimal commas need semicolons between values"));
    }
    Ok(Layout { separator, header, rows, allows_commas: has_quotes || separator != b',' })
}

/// Only quotation marks let a row go on past its line, so without any the threads can each take some lines.
fn all_rows(text: &str, separator: u8) -> Vec<Row> {
    let parts = if text.contains('"') { vec![(1, text)] } else { pieces(text) };
    let parts: Vec<_> =
        parts.into_par_iter().map(|(line, part)| split_from(line, part, separator, usize::MAX)).collect();
    let mut rows = Vec::with_capacity(parts.iter().map(Vec::len).sum());
    parts.into_iter().for_each(|part| rows.extend(part));
    rows
}

/// The first rows, with [`SAMPLE`] that are no comments.
fn sample(text: &str, separator: u8) -> Vec<Row> {
    split_from(1, text, separator, SAMPLE)
}

/// The rows that hold anything, until there are `most` that are no comments.
fn split_from(first_line: usize, text: &str, separator: u8, mut most: usize) -> Vec<Row> {
    let mut reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut cells, mut shared, mut rows) = (StringRecord::new(), StringRecord::new(), Vec::new());
    // Valid UTF-8 in memory, with rows of any length, cannot fail.
    while most > 0 && reader.read_record(&mut cells).unwrap_or(false) {
        let (line, start) = cells.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
        // A record's position is that of any blank lines before it.
        let own = text[start..].trim_start_matches('\n');
        let line = first_line - 1 + line + (text.len() - start - own.len());
        if cells.iter().all(|cell| bare(cell).is_empty()) || line == 1 && bare(&cells[0]).starts_with("sep=")
        {
            continue;
        }
        let comment = own.trim_start_matches(' ').starts_with('#') && !own.starts_with("#N/A");
        rows.push((line, shared.len()..shared.len() + cells.len(), comment));
        shared.extend(&cells);
        most -= usize::from(!comment);
    }
    let shared = Arc::new(shared);
    rows.into_iter().map(|(line, own, comment)| Row { line, shared: shared.clone(), own, comment }).collect()
}

/// The separator that gives most rows the same width above one. Commas come late, since they
/// may be decimal.
fn separator(text: &str) -> u8 {
    let agreeing = |mut rows: Vec<Row>| {
        rows.retain(|row| !row.comment);
        let mut tally = HashMap::new();
        rows.iter()
            .filter(|row| row.own.len() > 1)
            .for_each(|row| *tally.entry(row.own.len()).or_insert(0) += 1);
        tally.into_values().max().filter(|&most| 2 * most >= rows.len()).unwrap_or(0)
    };
    let scores = [b'|', b',', b'\t', b';'].map(|separator| (agreeing(sample(text, separator)), separator));
    match scores.into_iter().max_by_key(|&(score, _)| score) {
        Some((1.., separator)) => separator,
        _ => {
            let start = spaces_to_tabs(&text.lines().take(SAMPLE).collect::<Vec<_>>().join("\n"));
            let rows = sample(&start, b'\t');
            let numeric = rows.iter().any(|row| !row.comment && row.own.len() > 1 && row.numbers() > 0);
            if numeric && agreeing(rows) > 1 { b' ' } else { b',' }
        }
    }
}

/// Runs of spaces part cells, except before a unit's bracket.
fn spaces_to_tabs(text: &str) -> String {
    let line = |line: &str| {
        line.split_whitespace().collect::<Vec<_>>().join("\t").replace("\t[", " [").replace("#\t", "#")
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// The first full-width row of names. Titles above it are narrower. NumPy writes it as a comment.
fn header(rows: &[Row]) -> Option<usize> {
    let first_rows = || rows.iter().enumerate().filter(|(_, row)| !row.comment).take(SAMPLE);
    let mut widths: Vec<_> = first_rows().map(|(_, row)| row.width()).collect();
    widths.sort_unstable();
    let usual = *widths.get(widths.len() / 2)?;
    let is_names = |row: &Row| 2 * row.numbers() < row.filled().count();
    let (first_full, row) =
        first_rows().find(|(_, row)| row.width() >= usual || row.numbers() == row.filled().count())?;
    if is_names(row) {
        return Some(first_full);
    }
    first_full
        .checked_sub(1)
        .filter(|&above| is_names(&rows[above]) && (!rows[above].comment || rows[above].width() == usual))
}
