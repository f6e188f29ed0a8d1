//! `plot` and `contour`: pictures for the report.

use consort_formats::{Array, Datum};
use consort_output::{Contour, Levels, Plot, Style};
use consort_sdk::{Error, Result};
use rhai::Dynamic;

use crate::bindings::{Bindings, any};
use crate::convert::{choice, count, flag, optional, options, text, to_datum};
use crate::files::in_folder;
use crate::time::{RecordingHandle, Series};

pub fn register(bindings: &mut Bindings) {
    for arity in 2..=4 {
        bindings.raw("plot", &vec![any(); arity], |call, arguments| {
            let title = to_datum(arguments[0])?;
            let title =
                text(&title).map_err(|error| error.help("the title comes first: plot(\"Decay\", x, y)"))?;
            let add = || {
                plot(&arguments[1..])
                    .and_then(|plot| in_folder(call, "reporting", |folder| folder.plot(title, plot)))
            };
            call.session.once("plot", || add().map(|()| Datum::Null)).map(|_| Dynamic::UNIT)
        });
    }
    for arity in 2..=3 {
        bindings.raw("contour", &vec![any(); arity], |call, arguments| {
            let title = to_datum(arguments[0])?;
            let title = text(&title)
                .map_err(|error| error.help("the title comes first: contour(\"Density\", field)"))?;
            let add = || {
                contour(&arguments[1..]).and_then(|contour| {
                    in_folder(call, "reporting", |folder| folder.contour(title, &contour))
                })
            };
            call.session.once("contour", || add().map(|()| Datum::Null)).map(|_| Dynamic::UNIT)
        });
    }
}

/// The options are checked first: getting the field may be the run's long computation.
fn contour(arguments: &[&mut Dynamic]) -> Result<Contour> {
    let settings = crate::bindings::data(&arguments[1..])?;
    let [normal, at, levels, scale, atoms] =
        options(settings.first(), ["normal", "at", "levels", "scale", "atoms"])?;
    let chosen = |levels: &Datum| match levels {
        Datum::Integer(_) => count(levels).map(Levels::Count),
        _ => levels.array().map(Levels::Listed),
    };
    Ok(Contour {
        normal: choice(&normal, "normal", [("x", 0), ("y", 1), ("z", 2)])?,
        at: optional(&at, "at", Datum::quantity)?,
        levels: optional(&levels, "levels", chosen)?.unwrap_or(Levels::Count(12)),
        log: choice(&scale, "scale", [("linear", false), ("log", true)])?.unwrap_or(false),
        atoms: optional(&atoms, "atoms", Datum::table)?,
        map: to_datum(arguments[0])?.array()?,
    })
}

/// From x and y, or from a table, a series or a recording whose first column is x.
fn plot(arguments: &[&mut Dynamic]) -> Result<Plot> {
    let first = match (arguments[0].read_lock::<RecordingHandle>(), arguments[0].read_lock::<Series>()) {
        (Some(recording), _) => recording.table()?,
        (_, Some(series)) => series.table()?,
        _ => to_datum(arguments[0])?,
    };
    let mut rest = crate::bindings::data(&arguments[1..])?;
    let settings = rest.pop_if(|last| matches!(last, Datum::Map(_)));
    let [label, x_label, style, log_x, log_y] =
        options(settings.as_ref(), ["label", "x_label", "style", "log_x", "log_y"])?;
    let mut columns: Vec<(String, Array)> = match (&first, &rest[..]) {
        (Datum::Table(table), []) => table.columns().to_vec(),
        (x, [y]) => vec![(String::new(), x.array()?), (String::new(), y.array()?)],
        _ => return Err(Error::input("a plot takes x and y, or one table, series or recording")),
    };
    if columns.len() < 2 {
        return Err(Error::input("a plot needs a column for x, and one for each curve"));
    }
    let is_one_curve = columns.len() == 2;
    for (place, given) in [x_label, label].iter().enumerate().filter(|(_, given)| **given != Datum::Null) {
        for (name, _) in columns.iter_mut().skip(place).take(if place == 0 { 1 } else { usize::MAX }) {
            *name = if place == 0 || is_one_curve {
                text(given)?.to_owned()
            } else {
                format!("{} {name}", text(given)?)
            };
        }
    }
    let style =
        choice(&style, "style", [("line", Style::Line), ("points", Style::Points)])?.unwrap_or(Style::Line);
    Ok(Plot {
        x: columns.remove(0),
        curves: columns,
        style,
        log_x: flag(&log_x, "log_x")?,
        log_y: flag(&log_y, "log_y")?,
    })
}
