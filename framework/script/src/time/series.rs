//! Values in time, in steps or joined by lines, which can drive a parameter.

use std::any::TypeId;
use std::rc::Rc;

use consort_formats::{Array, Data, Datum, Table};
use consort_host::Member;
use consort_host::time::{Activity, Stage, Task, Timing};
use consort_sdk::{Error, Result, Stepping, Time, Value};
use rhai::Dynamic;

use super::calendar::{date, has_offset};
use super::{Calendar, RecordingHandle, duration, no_calendar, period, second, spell_date};
use crate::bindings::{Bindings, Call, any, data, known};
use crate::convert::{choice, options, text, to_datum, to_dynamic};
use crate::selection::Selection;

/// Before its first time and after its last it keeps the value there, unless it repeats.
#[derive(Clone)]
pub struct Series {
    times: Rc<[Time]>,
    /// What to add to a simulation's time to get one of `times`. None for dates that have met no calendar yet.
    shift: Option<Time>,
    is_dated: bool,
    /// None if only some dates have.
    has_offsets: Option<bool>,
    /// A row for each time.
    pub values: Array,
    is_linear: bool,
    repeat: Option<Time>,
    /// How often a line updates the parameter that it drives.
    every: Option<Time>,
}

impl Series {
    pub(super) fn new(times: &Array, values: Array, settings: [&Datum; 3]) -> Result<Self> {
        let [between, repeat, every] = settings;
        let at_row =
            |row: usize| move |error: Error| error.within(format!("row {row} of the times, counted from 0"));
        let read = |row| match times.value(row) {
            Datum::Text(text) => date(&text),
            other => duration(&other),
        };
        let instants =
            (0..times.size()).map(|row| read(row).map_err(at_row(row))).collect::<Result<Rc<[_]>>>()?;
        if instants.is_empty() || instants.len() != values.rows() {
            return Err(Error::input(format!(
                "a series needs a value for each time, and has {} times and {} values",
                instants.len(),
                values.rows()
            )));
        } else if let Some(row) = (1..instants.len()).find(|&row| instants[row] <= instants[row - 1]) {
            return Err(at_row(row)(
                Error::input(format!("{} does not come after {}", times.value(row), times.value(row - 1)))
                    .help("sort the rows, and give each time once"),
            ));
        }
        let is_numeric = !matches!(values.data(), Data::Text(_) | Data::Bool(_));
        let is_linear = choice(between, "between", [("linear", true), ("step", false)])?
            .unwrap_or(is_numeric || values.flaw.is_some());
        if is_linear || is_numeric {
            let width = values.size() / values.rows();
            if let Some(gap) = values.numbers()?.iter().position(|value| !value.is_finite()) {
                let error = values.flaw.as_deref().map_or_else(
                    || Error::input(format!("the value in row {} is not finite", gap / width)),
                    Error::input,
                );
                return Err(error.help("drop such rows: table.filter(table.column.is_finite())"));
            }
        }
        let optional = |given: &Datum, name| {
            (*given != Datum::Null).then(|| period(given).map_err(|error| error.parameter(name))).transpose()
        };
        let (repeat, span) = (optional(repeat, "repeat")?, instants[instants.len() - 1] - instants[0]);
        if repeat.is_some_and(|repeat| repeat < span) {
            return Err(Error::input(format!("the times span {span}, which is longer than `repeat`"))
                .parameter("repeat"));
        }
        let is_dated = times.is_text();
        let has_offset = |row| matches!(times.value(row), Datum::Text(text) if has_offset(&text));
        let has_offsets = Some(has_offset(0))
            .filter(|&first| !is_dated || (0..times.size()).all(|row| has_offset(row) == first));
        Ok(Self {
            times: instants,
            shift: (!is_dated).then_some(Time::ZERO),
            is_dated,
            has_offsets,
            values,
            is_linear,
            repeat,
            every: optional(every, "every")?,
        })
    }

    /// The same for its copies, and no other's.
    pub fn identity(&self) -> usize {
        self.times.as_ptr().addr()
    }

    pub fn on_calendar(&self, calendar: Option<Calendar>) -> Result<Self> {
        if self.has_offsets.is_none() && calendar.is_some_and(|own| own.epoch(true) != own.epoch(false)) {
            return Err(Error::input("some of the series' dates have an offset, and some have none")
                .help("write all alike"));
        }
        let epoch = calendar.map(|own| own.epoch(self.has_offsets != Some(false)));
        Ok(Self { shift: Some(self.shift.or(epoch).ok_or_else(no_calendar)?), ..self.clone() })
    }

    /// The same for one that is to drive an engine, where dates far from the start are likely a slip.
    pub fn to_follow(&self, calendar: Option<Calendar>) -> Result<Self> {
        const DAY: f64 = 86400.0;
        let own = self.on_calendar(calendar)?;
        let [first, last] =
            [0, own.times.len() - 1].map(|row| (own.times[row] - own.shift.unwrap_or_default()).seconds());
        if own.is_dated && own.repeat.is_none() && (last < 0.0 || first > DAY.max(last - first)) {
            let [from, to] = [0, own.times.len() - 1].map(|row| spell_date(own.times[row]));
            let side = if last < 0.0 { "ends before" } else { "begins long after" };
            tracing::warn!("a series from {:.16} to {:.16} {side} the simulation's `start`", from?, to?);
        }
        Ok(own)
    }

    pub fn at(&self, time: Time) -> Result<Datum> {
        let (row, between) = self.locate(time)?;
        let Some((next, share)) = between else { return Ok(self.values.row(row)) };
        let ends = self.values.take(&[row, next]);
        let numbers = ends.numbers()?;
        let (before, after) = numbers.split_at(numbers.len() / 2);
        let between = before.iter().zip(after).map(|(before, after)| before + share * (after - before));
        Ok(self.values.take(&[row]).with_data(Data::F64(between.collect())).row(0))
    }

    /// The row at or before a time and, on a line, the next row and the share of the way to it.
    fn locate(&self, time: Time) -> Result<(usize, Option<(usize, f64)>)> {
        let (first, last, time) =
            (self.times[0], self.times.len() - 1, time + self.shift.ok_or_else(no_calendar)?);
        let time = self.repeat.map_or(time, |repeat| first + Time((time - first).0.rem_euclid(repeat.0)));
        let row = self.times.partition_point(|&own| own <= time).saturating_sub(1);
        let next = if row < last {
            Some((row + 1, self.times[row + 1]))
        } else {
            self.repeat.map(|repeat| (0, first + repeat))
        };
        let share = |(next, end): (usize, Time)| {
            (next, (time - self.times[row]).0 as f64 / (end - self.times[row]).0 as f64)
        };
        Ok((row, next.filter(|_| self.is_linear && time > self.times[row]).map(share)))
    }

    fn times(&self) -> Result<Array> {
        let spelt = |date: String| {
            if self.has_offsets != Some(false) { &date } else { date.trim_end_matches('Z') }.into()
        };
        Ok(match self.is_dated {
            true => Array::column(Data::Text(
                self.times.iter().map(|&time| spell_date(time).map(spelt)).collect::<Result<_>>()?,
            )),
            false => Array::column(Data::F64(self.times.iter().map(|time| time.seconds()).collect()))
                .with_unit(second()),
        })
    }

    /// Dates count from the first.
    pub fn table(&self) -> Result<Datum> {
        let start = if self.is_dated { self.times[0] } else { Time::ZERO };
        let times =
            Array::column(Data::F64(self.times.iter().map(|&time| (time - start).seconds()).collect()))
                .with_unit(second());
        Table::new([("time", times), ("value", self.values.clone())]).map(Datum::Table)
    }

    /// With its times on the simulation's clock.
    pub fn as_data(&self) -> Datum {
        let times =
            self.times.iter().map(|&time| (time - self.shift.unwrap_or_default()).seconds()).collect();
        let repeat = self
            .repeat
            .map(|own| Datum::Number(consort_formats::Quantity { value: own.seconds(), unit: second() }));
        let entries = [
            ("time", Datum::Array(Array::column(Data::F64(times)).with_unit(second()))),
            ("value", Datum::Array(self.values.clone())),
            ("between", Datum::Text(if self.is_linear { "linear" } else { "step" }.into())),
            ("repeat", repeat.unwrap_or_default()),
        ];
        Datum::Map(entries.into_iter().map(|(key, own)| (key.to_owned(), own)).collect())
    }

    /// Makes it set a parameter from now on.
    pub fn drive(&self, call: &Call, selection: &Selection, name: &str) -> Result<()> {
        let (member, gone) = (&selection.member, || {
            Error::input("the engine's simulation is gone").help("keep it in a variable")
        });
        let simulation = selection.simulation.upgrade().ok_or_else(gone)?;
        let series = self.to_follow(simulation.calendar)?;
        let timing = match (series.is_linear, series.every, member.stepping) {
            (false, ..) => {
                let within = series
                    .times
                    .iter()
                    .filter(|&&time| series.repeat.is_none_or(|repeat| time < series.times[0] + repeat));
                Timing::At {
                    times: within.map(|&time| time - series.shift.unwrap_or_default()).collect(),
                    repeat: series.repeat,
                }
            }
            (_, Some(every), _) | (_, None, Stepping::Fixed(every)) => Timing::every(every),
            _ => {
                return Err(Error::input(format!(
                    "{} has no fixed step at which to follow a line",
                    member.name
                ))
                .help("give the series `every`, or between: \"step\""));
            }
        };
        let mut drive = Drive {
            member: member.clone(),
            name: name.to_owned(),
            series,
            timing: timing.clone(),
            settings: Vec::new(),
        };
        drive.settings = (0..drive.series.values.rows())
            .map(|row| drive.setting(&drive.series.values.row(row)))
            .collect::<Result<_>>()?;
        let now = simulation.core.now();
        let task = Task::new(
            format!("the series for {}.{name} ({})", member.name, call.place()),
            Stage::Series,
            timing,
            Rc::new(drive),
        );
        let task = simulation.schedule([task])?.remove(0);
        call.session
            .once("drive", || task.activity.perform(now).map(|()| Datum::Null))
            .inspect_err(|_| task.cancel())?;
        simulation.stop_driving(member, name);
        simulation.drives.borrow_mut().push((member.clone(), name.to_owned(), task));
        Ok(())
    }
}

struct Drive {
    member: Rc<Member>,
    name: String,
    series: Series,
    timing: Timing,
    /// For each row.
    settings: Vec<Value>,
}

impl Drive {
    fn setting(&self, value: &Datum) -> Result<Value> {
        let declared = self
            .member
            .engine
            .as_ref()
            .and_then(|engine| Some((engine, engine.declared_parameter(&self.name)?)));
        let (engine, parameter) = declared.ok_or_else(|| {
            Error::input(format!("a series can drive only a parameter, and `{}` is none", self.name))
        })?;
        engine.setting(parameter, value, &|path| path.into())
    }
}

impl Activity for Drive {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        Ok(vec![self.member.clone()])
    }

    fn perform(&self, now: Time) -> Result<()> {
        // A stepping engine keeps the value through the coming period, whose middle makes that second order.
        let end = self
            .timing
            .after(now)
            .filter(|_| self.series.is_linear && self.member.stepping != Stepping::Static);
        let time = end.map_or(now, |end| Time((now + end).0 / 2));
        match self.series.locate(time)? {
            (row, None) => self.member.configure(&self.settings[row]),
            _ => self.member.configure(&self.setting(&self.series.at(time)?)?),
        }
    }

    fn can_repeat(&self) -> bool {
        true
    }
}

/// The running simulation's, or else the one that all simulations with a calendar share.
fn calendar_in_use(call: &Call) -> Option<Calendar> {
    let all = call.session.checkpoints.simulations.borrow();
    let mut starts = all.iter().filter_map(|simulation| simulation.upgrade()?.calendar);
    let shared = starts.next().filter(|&first| starts.all(|start| start == first));
    call.session.running.borrow().last().and_then(|simulation| simulation.calendar).or(shared)
}

fn create(_: &Call, arguments: &mut [&mut Dynamic]) -> Result<Dynamic> {
    let recorded =
        arguments[0].read_lock::<RecordingHandle>().map(|recording| recording.columns()).transpose()?;
    let mut given =
        [recorded.clone().unwrap_or_default(), data(&arguments[usize::from(recorded.is_some())..])?].concat();
    let settings = (given.len() > 1).then(|| given.pop_if(|last| matches!(last, Datum::Map(_)))).flatten();
    let [time, value, between, repeat, every] =
        options(settings.as_ref(), ["time", "value", "between", "repeat", "every"])?;
    let (times, values) = match &given[..] {
        [times, values] => (times.array()?, values.array()?),
        [table] => {
            let table = table.table()?;
            let column = |name: &Datum, place: usize| match (name, table.columns()) {
                (Datum::Null, columns)
                    if place == 0 && !columns.is_empty() || columns.len() == 2 && *name == Datum::Null =>
                {
                    Ok(columns[place].1.clone())
                }
                (Datum::Null, _) => {
                    Err(Error::input(format!("the table has the columns [{}]", table.headers().join(", ")))
                        .help("say which: #{ time: name, value: name }"))
                }
                _ => table.column(text(name)?).cloned(),
            };
            let is_time_last = time != Datum::Null && table.position(text(&time)?) == Some(1);
            (column(&time, 0)?, column(&value, usize::from(!is_time_last))?)
        }
        _ => return Err(Error::input("a series takes times and values, or a table, or a recording")),
    };
    Series::new(&times, values, [&between, &repeat, &every]).map(Dynamic::from)
}

pub fn register(bindings: &mut Bindings) {
    let series = TypeId::of::<Series>();
    bindings.engine.register_type_with_name::<Series>("series");
    for arity in 1..=3 {
        bindings.raw("series", &vec![any(); arity], create);
    }
    bindings.raw("at", &[series, any()], |call, arguments| {
        let (own, calendar) = (known::<Series>(arguments[0]), calendar_in_use(call));
        let value = match to_datum(arguments[1])? {
            Datum::Text(text) if own.is_dated => {
                let calendar = calendar.unwrap_or_default();
                own.on_calendar(Some(calendar))?.at(calendar.time_of(&text)?)
            }
            time => own
                .on_calendar(calendar)
                .map_err(|_| {
                    Error::input("this series has dates, and no one calendar says which that time is")
                        .help("give the date as text")
                })?
                .at(duration(&time)?),
        };
        value.map(to_dynamic)
    });
    bindings.raw("index$get$", &[series, any()], |_, arguments| {
        let own = known::<Series>(arguments[0]);
        match text(&to_datum(arguments[1])?)? {
            "time" => own.times().map(Dynamic::from),
            "values" => Ok(Dynamic::from(own.values)),
            "len" => Ok((own.times.len() as i64).into()),
            other => Err(Error::unknown("property", other, ["time", "values", "len"])),
        }
    });
    bindings.raw("table", &[series], |_, arguments| {
        let own = known::<Series>(arguments[0]);
        Table::new([("time", own.times()?), ("value", own.values)]).map(Dynamic::from)
    });
}
