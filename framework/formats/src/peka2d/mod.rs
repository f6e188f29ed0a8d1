//! A case of Peka2D, as parameters for the `flood` engine. Its files count from 1, and in hours.

mod boundaries;
mod mesh;
mod solutes;
#[cfg(test)]
mod tests;

use consort_sdk::Result;

use crate::beside::{self, Open};
use crate::file::Input;
use crate::make::{column, map_of, quantity};
use crate::words::{Words, whole};
use crate::{Datum, number};

const RELEASE: &str = "202407";
const HOUR: f64 = 3600.0;

/// What the switches of the third line turn on, where Peka2D gives them a meaning.
const COMPONENTS: [&str; 11] =
    ["rain", "sediment", "", "weirs", "", "sources", "", "", "", "dam breaches", ""];
const OUTPUTS: [&str; 5] = ["", "cross sections", "profiles", "", "observation points"];

/// The control file, beside which the others lie.
struct Case<'a> {
    control: &'a Input,
    open: Open<'a>,
}

impl Case<'_> {
    /// Reads a file beside the case, if it is there.
    fn optional<T>(&self, name: &str, read: impl FnOnce(&mut Words) -> Result<T>) -> Result<Option<T>> {
        let Some(path) = beside::find(&self.control.path, name) else { return Ok(None) };
        let input = (self.open)(&path)?;
        read(&mut Words::new(&input, input.text()?.as_bytes())).map(Some)
    }

    fn required<T>(&self, extension: &str, read: impl FnOnce(&mut Words) -> Result<T>) -> Result<T> {
        let name = beside::name(&self.control.path, extension);
        self.optional(&name, read)?.ok_or_else(|| {
            self.control
                .error(format!("the case has no {name}"))
                .help("put it in the same folder as the .DAT file")
        })
    }
}

struct Control {
    cfl: f64,
    /// In seconds: between rows of series, between fields, and to the end.
    times: [f64; 3],
    start: Start,
    manning_factor: f64,
    dry_depth: f64,
    solutes: bool,
}

enum Start {
    Level(f64),
    Dry,
    FromMesh,
}

pub fn read(input: &Input, open: Open) -> Result<Datum> {
    let control = control(input, &mut Words::new(input, input.text()?.as_bytes()))?;
    let case = Case { control: input, open };
    let mesh = case.required("FED", mesh::read)?;
    let solutes = if control.solutes { solutes::read(&case, mesh.bed.len())? } else { Vec::new() };
    let names: Vec<_> = solutes.iter().map(|(name, _)| name.as_str()).collect();
    let boundaries =
        case.required("OBCP", |words| boundaries::read(&case, words, mesh.node_count, &names))?;
    let mut parameters = vec![
        ("terrain", mesh.terrain),
        ("bed", Datum::Array(column(mesh.bed, "m")?)),
        (
            "manning",
            Datum::Array(column(mesh.manning.iter().map(|n| n * control.manning_factor).collect(), "")?),
        ),
        ("scheme", Datum::Text("roe".into())),
        ("cfl", quantity(control.cfl, "")?),
        ("dry_depth", quantity(control.dry_depth, "m")?),
        ("boundaries", Datum::List(boundaries)),
        ("solutes", Datum::Map(solutes)),
    ];
    match control.start {
        Start::Level(level) => parameters.push(("level", quantity(level, "m")?)),
        Start::FromMesh => parameters.push(("level", Datum::Array(column(mesh.level, "m")?))),
        Start::Dry => {}
    }
    let [every, frames_every, end] = control.times.map(|time| quantity(time, "s"));
    Ok(map_of([
        ("end", end?),
        ("every", every?),
        ("frames_every", frames_every?),
        ("parameters", map_of(parameters)),
    ]))
}

fn control(input: &Input, words: &mut Words) -> Result<Control> {
    release(words).map_err(|error| {
        error
            .help("a .dat file is read as a case of Peka2D; for a table use read(path, #{ format: \"csv\" })")
    })?;
    words.skip(1, "the model's number")?;
    for (component, number) in COMPONENTS.into_iter().zip(1..) {
        if switch(words)? {
            let component = if component.is_empty() { "a component" } else { component };
            return Err(words
                .error(format!(
                    "switch {number} turns on {component}, which Consort does not take from a case"
                ))
                .help("set it to 0, and give what it stands for in the script"));
        }
    }
    words.skip(1, "the wetting method")?;
    for output in OUTPUTS {
        if switch(words)? && !output.is_empty() {
            tracing::warn!(
                "{} asks for {output}, which are not read: record them in the script",
                input.path.display()
            );
        }
    }
    words.count("the steps between messages")?;
    let cfl = positive(words, "a CFL number above zero")?;
    let mut hours = |what| positive(words, what).map(|hours| hours * HOUR);
    let times = [
        hours("a series interval above zero")?,
        hours("a field interval above zero")?,
        hours("an end above zero")?,
    ];
    let start = choice(words, "a start of 0 (level), 1 (dry) or 2 (the mesh's levels)", 2)?;
    if switch(words)? {
        return Err(words
            .error("Consort cannot read a hot start")
            .help("set this switch to 0 to run from the beginning"));
    }
    words.number("the switch for Manning's n by depth")?;
    let manning_factor = not_negative(words, "a factor for Manning's n of zero or more")?;
    words.integer("the switch for the mass balance")?;
    words.integer("the switch for units")?;
    let (dry_depth, level) =
        (not_negative(words, "a dry depth of zero or more")?, words.number("the initial level")?);
    let start = match start {
        0 => Start::Level(level),
        1 => Start::Dry,
        _ => Start::FromMesh,
    };
    Ok(Control { cfl, times, start, manning_factor, dry_depth, solutes: switch(words)? })
}

fn release(words: &mut Words) -> Result<()> {
    words.parsed(&format!("Peka2D's release number, {RELEASE}"), |word| (word == RELEASE).then_some(()))
}

fn switch(words: &mut Words) -> Result<bool> {
    Ok(words.integer("a switch")? != 0)
}

fn choice(words: &mut Words, what: &str, last: i64) -> Result<i64> {
    words.parsed(what, |word| whole(word).filter(|choice| (0..=last).contains(choice)))
}

fn positive(words: &mut Words, what: &str) -> Result<f64> {
    words.parsed(what, |word| number::parse(word).filter(|&value| value > 0.0))
}

fn not_negative(words: &mut Words, what: &str) -> Result<f64> {
    words.parsed(what, |word| number::parse(word).filter(|&value| value >= 0.0))
}

/// The zero-based row of a node.
fn node(words: &mut Words, count: usize) -> Result<i64> {
    match words.integer("a node's number")? {
        id if (1..=count as i64).contains(&id) => Ok(id - 1),
        id => Err(words
            .error(format!("there is no node {id}"))
            .help(format!("the mesh has nodes 1 to {count}"))),
    }
}

/// Refuses a file that holds more than was counted.
fn end(words: &mut Words) -> Result<()> {
    if words.is_done() { Ok(()) } else { words.parsed("the end of the file", |_| None) }
}
