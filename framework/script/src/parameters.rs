//! `param`: what a script lets `--set` change.

use consort_formats::{Array, Data, Datum, Quantity};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Fault, Result};

use crate::bindings::{Bindings, Call};
use crate::convert::{flag, items, options, text};
use crate::session::Mode;

#[derive(Clone)]
pub struct ScriptParameter {
    pub name: String,
    pub help: String,
    pub default: Datum,
    pub value: Datum,
    /// The unit of a bare number in `--set`.
    pub unit: Unit,
    pub choices: Vec<String>,
    /// Whether it may differ when a run is resumed.
    pub is_resumable: bool,
}

impl ScriptParameter {
    /// A value as `--set` takes it; none for nothing.
    pub fn spell(value: &Datum) -> Option<String> {
        match value {
            Datum::Null => None,
            Datum::List(_) | Datum::Array(_) => {
                Some(items(value).iter().map(Datum::to_string).collect::<Vec<_>>().join(","))
            }
            other => Some(other.to_string()),
        }
    }
}

pub struct Parameters {
    settings: Vec<(String, String)>,
    /// Those that the script's text names.
    expected: Vec<String>,
    pub declared: Vec<ScriptParameter>,
    /// The values in the checkpoint that is being resumed, and the names of those that now differ.
    pub before: Vec<(String, Datum)>,
    pub changed: Vec<String>,
}

pub fn register(bindings: &mut Bindings) {
    bindings.action("param", 2..=4, |call, arguments| {
        let value = declare(call, arguments)?;
        let parameters = call.session.parameters.borrow();
        let all_known = parameters.expected.iter().all(|name| parameters.find(name).is_some());
        if call.session.mode == Mode::Help && all_known {
            Err(Error::new(Fault::Cancelled, "the last parameter"))
        } else {
            Ok(value)
        }
    });
}

impl Parameters {
    pub fn new(settings: Vec<(String, String)>) -> Self {
        Self { settings, expected: Vec::new(), declared: Vec::new(), before: Vec::new(), changed: Vec::new() }
    }

    /// Refuses a misspelt setting before anything runs, and says whether the script needs to run at all.
    pub fn expect(&mut self, names: Vec<String>, mode: Mode) -> Result<bool> {
        for (place, (name, _)) in self.settings.iter().enumerate() {
            if !names.contains(name) {
                return Err(
                    Error::unknown("parameter", name, names.iter().map(String::as_str)).within("--set")
                );
            } else if self.settings[..place].iter().any(|(earlier, _)| earlier == name) {
                return Err(Error::input(format!("--set: `{name}` is given twice")));
            }
        }
        self.expected = names;
        Ok(mode != Mode::Help || !self.expected.is_empty())
    }

    fn find(&self, name: &str) -> Option<&ScriptParameter> {
        self.declared.iter().find(|parameter| parameter.name == name)
    }

    /// Whether `path` came from the command line, or lies in a folder that did.
    pub fn was_given(&self, path: &str) -> bool {
        let given = self
            .declared
            .iter()
            .filter(|parameter| self.settings.iter().any(|(name, _)| *name == parameter.name));
        let starts_path = |item: Datum| {
            text(&item).is_ok_and(|text| !text.is_empty() && std::path::Path::new(path).starts_with(text))
        };
        given.flat_map(|parameter| items(&parameter.value)).any(starts_path)
    }

    pub fn resumable(&self) -> impl Iterator<Item = &Datum> {
        self.declared.iter().filter(|parameter| parameter.is_resumable).map(|parameter| &parameter.value)
    }

    pub fn warn_of_unused(&self) {
        for (name, _) in self.settings.iter().filter(|(name, _)| self.find(name).is_none()) {
            tracing::warn!("--set {name} had no effect: the script never reached its `param`");
        }
    }
}

fn declare(call: &Call, arguments: &[Datum]) -> Result<Datum> {
    let (name, default) = (text(&arguments[0])?, &arguments[1]);
    let mut parameters = call.session.parameters.borrow_mut();
    if !parameters.expected.iter().any(|expected| expected == name) {
        return Err(Error::input(format!("the parameter `{name}` cannot be found by reading the script"))
            .help("declare it in the main script, with its name in quotes, and pass its value to modules"));
    }
    if let Some(earlier) = parameters.find(name) {
        let twice =
            || Error::input(format!("the parameter `{name}` is declared twice, with different defaults"));
        return if earlier.default == *default { Ok(earlier.value.clone()) } else { Err(twice()) };
    }
    let [like, choices, resumable] = options(arguments.get(3), ["like", "choices", "resumable"])?;
    let choices = if choices == Datum::Null {
        Vec::new()
    } else {
        items(&choices).iter().map(Datum::to_string).collect()
    };
    let model = if like == Datum::Null { default } else { &like };
    let value = match parameters.settings.iter().find(|(own, _)| own == name) {
        None => default.clone(),
        Some((_, setting)) => {
            let blame = |error: Error| error.within(format!("--set {name}={setting}"));
            if !choices.is_empty() && !choices.contains(setting) {
                return Err(blame(Error::unknown("choice", setting, choices.iter().map(String::as_str))));
            }
            // A single default that is `like` a list takes one value or several.
            let single = !setting.contains(',') && matches!(default, Datum::Integer(_) | Datum::Number(_));
            parse(setting, if single { default } else { model }).map_err(blame)?
        }
    };
    let help = arguments.get(2).map(text).transpose()?.unwrap_or_default().to_owned();
    let unit = model.array().map(|array| array.unit).unwrap_or_default();
    let is_resumable = if resumable == Datum::Null { name == "end" } else { flag(&resumable, "resumable")? };
    call.session.journal.is_strict.set(call.session.journal.is_strict.get() || is_resumable);
    if let Some((_, before)) = parameters.before.iter().find(|(own, before)| own == name && *before != value)
    {
        let [then, now] =
            [before, &value].map(|own| ScriptParameter::spell(own).unwrap_or_else(|| "not set".into()));
        if !is_resumable {
            return Err(call
                .session
                .refuse(format!("`{name}` was {then} at the checkpoint, and is now {now}")));
        }
        if parameters.settings.iter().all(|(own, _)| own != name) {
            tracing::warn!(
                "`{name}` was {then} at the checkpoint, and is now its default, {now}; --set gives it again"
            );
        }
        parameters.changed.push(name.to_owned());
    }
    parameters.declared.push(ScriptParameter {
        is_resumable,
        name: name.to_owned(),
        help,
        default: default.clone(),
        value: value.clone(),
        unit,
        choices,
    });
    Ok(value)
}

/// Reads a setting as a value of the same kind as `model`.
fn parse(setting: &str, model: &Datum) -> Result<Datum> {
    match model {
        Datum::Null if setting.is_empty() => Ok(Datum::Null),
        Datum::Null | Datum::Text(_) => Ok(Datum::Text(setting.to_owned())),
        Datum::Bool(_) => match setting.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(Datum::Bool(true)),
            "false" | "no" | "off" | "0" => Ok(Datum::Bool(false)),
            _ => Err(Error::input("expected true or false")),
        },
        Datum::Integer(_) | Datum::Number(_) if setting.contains(',') => {
            Err(Error::input("expected one number")
                .help("write decimals with a point, and no thousands separators"))
        }
        Datum::Integer(_) => setting
            .trim()
            .parse()
            .or_else(|_| Datum::Number(Quantity::parse(setting)?).integer())
            .map(Datum::Integer),
        Datum::Number(Quantity { unit, .. }) => {
            let given = Quantity::parse(setting)?;
            let wrong =
                |_| Error::input(format!("expected {}, found {}", unit.describe(), given.unit.describe()));
            let value =
                if given.unit.is_none() { given.value } else { given.value_in(unit).map_err(wrong)? };
            Ok(Datum::Number(Quantity { value, unit: unit.clone() }))
        }
        Datum::List(_) | Datum::Array(_) => parse_list(setting, model),
        Datum::Map(_) | Datum::Table(_) => {
            Err(Error::input(format!("{} cannot be set from the command line", model.describe())))
        }
    }
}

fn parse_list(setting: &str, model: &Datum) -> Result<Datum> {
    let inside = setting.trim().trim_start_matches('[').trim_end_matches(']');
    let mut parts: Vec<_> =
        inside.split(',').map(|part| part.trim().to_owned()).filter(|_| !inside.is_empty()).collect();
    // In `1,2,3 nm` the unit is everyone's.
    if let Some((last, others)) = parts.split_last_mut()
        && let Some(Quantity { unit, .. }) = Quantity::parse(last).ok().filter(|last| !last.unit.is_none())
        && others.iter().all(|part| part.parse::<f64>().is_ok())
    {
        others.iter_mut().for_each(|part| *part = format!("{part} {unit}"));
    }
    // Among numbers, one with a decimal point makes them all real.
    let example =
        model.array().ok().filter(|array| array.size() > 0).map(|array| array.value(0)).unwrap_or_default();
    let list = Datum::List(parts.iter().map(|part| parse(part, &example)).collect::<Result<_>>()?);
    match model {
        Datum::Array(array) if parts.is_empty() => {
            Ok(Datum::Array(Array::column(Data::F64(Vec::new())).with_unit(array.unit.clone())))
        }
        Datum::Array(_) => list.array().map(Datum::Array),
        _ => Ok(list),
    }
}
