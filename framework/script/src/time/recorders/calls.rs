//! `record`, `probe` and `running`.

use super::super::actions::Callback;
use super::super::couplings::field;
use super::super::simulation::method;
use super::super::{Sim, period};
use super::{Recorder, RecordingHandle, Subject, reading};
use crate::bindings::{Bindings, Call, data};
use crate::convert::{choice, items, options, text, to_datum};
use consort_formats::Datum;
use consort_host::time::{Running, Stage, Task};
use consort_output::record::{Formats, Relief};
use consort_sdk::{ElementType, Error, Result};
use rhai::Dynamic;
use std::cell::RefCell;
use std::rc::Rc;

impl Sim {
    /// The first simulation that records has the store's root, unless it has a name.
    fn add_recorder(
        self: &Rc<Self>,
        call: &Call,
        name: Option<String>,
        subject: Subject,
        settings: Option<&Datum>,
    ) -> Result<Dynamic> {
        let [every, from, until, at, format, precision, given, over] =
            options(settings, ["every", "from", "to", "at", "format", "precision", "name", "over"])?;
        let relief = (over != Datum::Null)
            .then(|| Relief::new(&over.array()?).map_err(|error| error.within("`over`").parameter("over")))
            .transpose()?;
        let (session, timing, is_probe) =
            (call.session, self.timing(&every, &from, &until, &at)?, matches!(subject, Subject::Probes(..)));
        let mut formats = Formats { zarr: true, vtk: false, csv: is_probe };
        if format != Datum::Null {
            let chosen = items(&format)
                .iter()
                .map(|own| choice(own, "format", [("zarr", 0), ("vtk", 1), ("csv", 2)]))
                .collect::<Result<Vec<_>>>()?;
            formats = Formats {
                zarr: chosen.contains(&Some(0)),
                vtk: chosen.contains(&Some(1)),
                csv: chosen.contains(&Some(2)),
            };
        }
        let is_taken = |name: &String| self.recorded.borrow().contains(name);
        let name = match (
            name.or((given != Datum::Null).then(|| text(&given).map(str::to_owned)).transpose()?),
            &subject,
        ) {
            (Some(name), _) => Some(name),
            (_, Subject::Field(field) | Subject::Probes(field, ..)) => field.name().map(|name| {
                let short = if is_probe { format!("{name}_probes") } else { name.to_owned() };
                if is_taken(&short) { format!("{}_{short}", field.of.member.name) } else { short }
            }),
            _ => None,
        };
        let name = name.ok_or_else(|| {
            Error::input("this recording needs a name").help("give it first: sim.record(\"name\", …)")
        })?;
        consort_host::check_name(&name)?;
        if is_taken(&name) {
            return Err(Error::input(format!("`{name}` is recorded already"))
                .help("give this one another name: sim.record(\"name\", …)"));
        }
        let (clock, precision) = (
            format!("{timing:?} {}", self.core.now()),
            choice(&precision, "precision", [("f32", ElementType::F32), ("f64", ElementType::F64)])?,
        );
        let (label, (prepared, frames, opened)) =
            (format!("the recorder of `{name}` ({})", call.place()), Default::default());
        let (session, simulation) = (session.clone(), Rc::downgrade(self));
        let recorder = Rc::new(Recorder {
            session,
            simulation,
            name: name.clone(),
            clock,
            formats,
            relief,
            precision,
            subject,
            prepared,
            frames,
            opened,
            has_frames: Rc::default(),
            in_trial: RefCell::default(),
        });
        self.schedule([Task::new(label.clone(), Stage::Record, timing, recorder.clone())])?;
        call.session
            .if_idle
            .borrow_mut()
            .push((recorder.has_frames.clone(), format!("{label} took no frame")));
        self.recorded.borrow_mut().push(name);
        self.group.get_or_init(|| match &self.name {
            _ if !self.writes_frames() => String::new(),
            Some(name) => name.clone(),
            None if !call.session.has_root_group.replace(true) => String::new(),
            None => format!("simulation_{}", self.number + 1),
        });
        Ok(Dynamic::from(RecordingHandle(recorder)))
    }
}

/// A name may come before at most so many `others`. Gives it, and the place of the argument after it.
fn leading_name(arguments: &[&mut Dynamic], others: usize) -> Result<(Option<String>, usize)> {
    let name = arguments[1]
        .as_immutable_string_ref()
        .ok()
        .filter(|_| arguments.len() > 2)
        .map(|name| name.to_string());
    let first = 1 + usize::from(name.is_some());
    if arguments.len() > first + others {
        return Err(
            Error::input("one argument is too many").help("only a name, as text, may come before the field")
        );
    }
    Ok((name, first))
}

pub fn register(bindings: &mut Bindings) {
    method(bindings, "record", 1..=3, |call, simulation, arguments| {
        let (name, first) = leading_name(arguments, 2)?;
        let subject = match arguments[first].is_fnptr() {
            true => Subject::Value(Callback::new(call, simulation, arguments, first)?),
            false => Subject::Field(field(arguments[first]).map_err(|error| error.help("record a field, or a closure that gives the value: sim.record(\"name\", || …, #{ every: … })"))?),
        };
        simulation.add_recorder(call, name, subject, data(&arguments[first + 1..])?.first())
    });
    method(bindings, "probe", 2..=4, |call, simulation, arguments| {
        let (name, first) = leading_name(arguments, 3)?;
        let (source, given) = (field(arguments[first])?, data(&arguments[first + 1..])?);
        let places = given.first().ok_or_else(|| Error::input("probes need their positions"))?;
        let points = crate::own::loose_points(call.session, places)?;
        let names = places.table().ok().and_then(|table| table.column("name").ok().cloned());
        let label = |row: usize| {
            names.as_ref().map_or_else(|| format!("probe_{row}"), |names| names.value(row).to_string())
        };
        let labels: Vec<_> = (0..points.support()?.shape()[0]).map(label).collect();

        simulation.add_recorder(call, name, Subject::Probes(source, points, labels), given.get(1))
    });
    method(bindings, "running", 2..=3, |call, simulation, arguments| {
        simulation.may_arrange("change the schedule")?;
        let (statistic, source) = (to_datum(arguments[1])?, field(arguments[2])?);
        let [every, from, until, window, name] =
            options(data(&arguments[3..])?.first(), ["every", "from", "to", "window", "name"])?;
        let (statistic, timing) =
            (text(&statistic)?, simulation.timing(&every, &from, &until, &Datum::Null)?);
        let window = (window != Datum::Null)
            .then(|| period(&window).map_err(|error| error.parameter("window")))
            .transpose()?;
        if window.is_some_and(|window| {
            timing.at_or_after(window + window).is_some_and(|next| {
                period(&every).is_ok_and(|every| window.0 % every.0 != 0 || next.0 % every.0 != 0)
            })
        }) {
            return Err(Error::input("`window` and `from` must be multiples of `every`").parameter("window"));
        }
        let name = if name == Datum::Null {
            format!("{}_{statistic}", source.derivation.root().unwrap_or("map"))
        } else {
            text(&name)?.to_owned()
        };
        let label = format!("the running `{name}` ({})", call.place());
        let running =
            call.session.journal.aside(|| Running::new(statistic, source.recipe(), &name, window, &label))?;
        simulation.schedule([Task::new(label, Stage::Statistic, timing, Rc::new(running))])?;
        Ok(Dynamic::from(source.of.named(&name)))
    });
    reading::register(bindings);
}
