//! Engines: their parameters, fields and commands, bound from the plugins' manifests, and the methods
//! that they share with a script's own sets of fields.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::rc::Rc;

use consort_formats::Datum;
use consort_host::Instance;
use consort_sdk::manifest::{Command, Kind, Parameter};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result, Stepping, Value};
use rhai::Dynamic;

use crate::bindings::{Bindings, Call, any, data, known};
use crate::closure::{Closure, Hold};
use crate::convert::{describe, items, text, to_datum, to_dynamic};
use crate::fields::{Derivation, FieldHandle};
use crate::regions::Region;
use crate::selection::{Assigned, Filter, Selection};
use crate::statistics::Statistic;
use crate::time::{Calendar, OperationHandle, Series, SimulationHandle, seconds};
use crate::trajectories::FrameHandle;

type Method = fn(&Call, &str, Selection, &[&mut Dynamic]) -> Result<Dynamic>;

/// Each with the numbers of arguments that it takes. An engine's command of the same name comes first.
const METHODS: [(&str, RangeInclusive<usize>, Method); 21] = [
    ("each", 1..=1, |call, _, selection, arguments| {
        OperationHandle::each(call, selection, Selection::closure(call, arguments, 1)?)
    }),
    ("map", 1..=1, |call, _, selection, arguments| mapped(call, &selection, arguments)?.checked()),
    ("filter", 1..=1, |call, _, selection, arguments| {
        narrowed(selection, Filter::Test(test(call, arguments)?))
    }),
    ("within", 1..=1, |_, _, selection, arguments| {
        let region = arguments[1].read_lock::<Region>().map(|region| region.clone());
        let wrong = || {
            Error::input(format!("expected a region, found {}", describe(arguments[1])))
                .help("make one with ball, box, cylinder, half_space, polygon or labelled")
        };
        narrowed(selection, Filter::Within(region.ok_or_else(wrong)?))
    }),
    ("on", 1..=1, |_, _, selection, arguments| {
        let named = Selection { support: Some(text(&to_datum(arguments[1])?)?.into()), ..selection };
        named.session.verify(|| named.elements(None)?.support())?;
        Ok(Dynamic::from(named))
    }),
    ("count", 0..=1, |call, _, mut selection, arguments| {
        selection
            .filters
            .extend((arguments.len() > 1).then(|| test(call, arguments)).transpose()?.map(Filter::Test));
        let count = call.session.once("count", || {
            let ones = selection.ones()?;
            selection.may_use(&ones.formula).and_then(|()| Ok(Datum::Integer(ones.count()? as i64)))
        });
        count.map(to_dynamic)
    }),
    ("sum", 1..=1, reduced),
    ("mean", 1..=1, reduced),
    ("min", 1..=1, reduced),
    ("max", 1..=1, reduced),
    ("sd", 1..=1, reduced),
    ("rms", 1..=1, reduced),
    ("integral", 1..=1, |call, _, selection, arguments| {
        mapped(call, &selection, arguments)?.integral().map(to_dynamic)
    }),
    ("set", 2..=2, |call, _, _, arguments| set(call, arguments).map(Dynamic::from)),
    ("table", 0..=1, |call, _, selection, arguments| {
        let words = |given: &Datum| {
            items(given).iter().map(|name| text(name).map(str::to_owned)).collect::<Result<Vec<_>>>()
        };
        let names = data(&arguments[1..])?.first().map(words).transpose()?;
        call.session.once("table", || selection.table(names.as_deref()).map(Datum::Table)).map(to_dynamic)
    }),
    ("name", 0..=0, |_, _, selection, _| Ok(selection.member.name.clone().into())),
    ("time_step", 0..=0, |_, _, selection, _| {
        Ok(if let Stepping::Fixed(step) = selection.member.stepping { seconds(step) } else { Dynamic::UNIT })
    }),
    ("fields", 0..=0, |call, _, selection, _| {
        let names = || {
            Ok(Datum::List(
                selection
                    .member
                    .contents()?
                    .fields
                    .iter()
                    .map(|field| Datum::Text(field.name.clone()))
                    .collect(),
            ))
        };
        call.session.once("fields", names).map(to_dynamic)
    }),
    ("add_field", 2..=3, crate::own::add_field),
    ("add", 1..=1, crate::own::add_points),
    ("remove", 0..=1, |call, _, mut selection, arguments| {
        selection
            .filters
            .extend((arguments.len() > 1).then(|| test(call, arguments)).transpose()?.map(Filter::Test));
        crate::own::remove_points(&selection)
    }),
];

pub fn method_names() -> impl Iterator<Item = &'static str> {
    METHODS.iter().map(|(name, ..)| *name).collect::<Vec<_>>().into_iter()
}

fn mapped(call: &Call, selection: &Selection, arguments: &[&mut Dynamic]) -> Result<FieldHandle> {
    Ok(selection.field(Derivation::Map(Selection::closure(call, arguments, 1)?, None)))
}

fn reduced(call: &Call, name: &str, selection: Selection, arguments: &[&mut Dynamic]) -> Result<Dynamic> {
    Statistic::named(name)?.of_field(&mapped(call, &selection, arguments)?).map(to_dynamic)
}

fn test(call: &Call, arguments: &[&mut Dynamic]) -> Result<Rc<Derivation>> {
    Ok(Rc::new(Derivation::Map(Selection::closure(call, arguments, 1)?, None)))
}

fn narrowed(selection: Selection, filter: Filter) -> Result<Dynamic> {
    let selection = selection.filtered(filter);
    crate::fields::check_steps(selection.filters.len())?;
    let session = &selection.session;
    // With several supports, only a later field may show which is meant.
    if session.running.borrow().is_empty() {
        session.verify(|| {
            selection.elements(None).ok().map(|elements| selection.lowering(&elements, false)).transpose()
        })?;
    }
    Ok(Dynamic::from(selection))
}

pub fn register(bindings: &mut Bindings) {
    let (simulation, engine) = (TypeId::of::<SimulationHandle>(), TypeId::of::<Selection>());
    bindings.engine.register_type_with_name::<Selection>("engine");
    for arity in 1..=3 {
        bindings.raw("add", &[vec![simulation], vec![any(); arity]].concat(), add);
    }
    bindings.raw("index$get$", &[engine, any()], |call, arguments| {
        let (selection, name) = (known::<Selection>(arguments[0]), to_datum(arguments[1])?);
        let (member, name) = (&selection.member, text(&name)?);
        if let Some((engine, parameter)) =
            member.engine.as_ref().and_then(|engine| Some((engine, engine.declared_parameter(name)?)))
        {
            return call.session.once("a parameter", || engine.parameter(parameter)).map(to_dynamic);
        }
        call.session.verify(|| member.with_declaration(name, |_, _| ()))?;
        Ok(Dynamic::from(selection.named(name)))
    });
    bindings.changing("index$set$", &[engine, any(), any()], |call, arguments| set(call, arguments));
    // A frame goes straight from the reader's buffer to the engine's.
    bindings.changing("index$set$", &[engine, any(), TypeId::of::<FrameHandle>()], |call, arguments| {
        let (selection, frame, name) =
            (known::<Selection>(arguments[0]), known::<FrameHandle>(arguments[2]), to_datum(arguments[1])?);
        if !selection.filters.is_empty() {
            return set(call, arguments);
        }
        let positions = frame.positions();
        let write = || {
            selection.member.set_values(
                text(&name)?,
                positions.as_flattened(),
                &[positions.len(), 3],
                &Unit::parse("Å")?,
            )
        };
        call.session.once("set", || write().map(|()| Datum::Null)).map(drop)
    });
    bindings.raw("contains", &[engine, any()], |call, arguments| {
        let (member, name) = (known::<Selection>(arguments[0]).member, to_datum(arguments[1])?);
        let is_parameter =
            |name| member.engine.as_ref().is_some_and(|engine| engine.declared_parameter(name).is_some());
        call.session
            .once("contains", || {
                text(&name).map(|name| Datum::Bool(is_parameter(name) || member.declaration(name).is_ok()))
            })
            .map(to_dynamic)
    });
    for name in ["to_string", "to_debug", "print", "debug"] {
        bindings.raw(name, &[engine], |_, arguments| {
            let Selection { member, filters, .. } = known(arguments[0]);
            let (part, kind) = (
                if filters.is_empty() { "" } else { "part of " },
                if member.engine.is_some() { "engine" } else { "the fields of" },
            );
            Ok(format!("{part}{kind} {}", member.name).into())
        });
    }

    let mut signatures = BTreeSet::new();
    for command in bindings.session.registry.engines().flat_map(|engine| engine.manifest().commands.clone()) {
        // One more than it takes, so that too many get our message.
        signatures.extend((0..=command.arguments.len() + 1).map(|arity| (command.name.clone(), arity)));
    }
    signatures.extend(
        METHODS.into_iter().flat_map(|(name, arities, _)| arities.map(move |arity| (name.to_owned(), arity))),
    );
    for (name, arity) in signatures {
        let method = METHODS
            .into_iter()
            .find(|(own, arities, _)| *own == name && arities.contains(&arity))
            .map(|(.., method)| method);
        bindings.raw(&name.clone(), &[vec![engine], vec![any(); arity]].concat(), move |call, arguments| {
            let selection = known::<Selection>(arguments[0]);
            let engine = selection.member.engine.as_ref().filter(|_| selection.filters.is_empty());
            match (
                engine.map(|engine| engine.declared_command(&name).map(|command| (engine, command))),
                method,
            ) {
                (Some(Ok((engine, command))), _) => {
                    let given = arguments[1..].iter().map(|own| to_datum(&as_data(own, None, 0)?));
                    run_command(call, &selection, engine, command, given.collect::<Result<_>>()?)
                }
                (_, Some(method)) => method(call, &name, selection.clone(), arguments),
                (Some(Err(error)), _) => Err(error),
                (None, _) => Err(Error::input(format!("only a whole engine has the command `{name}`"))),
            }
        });
    }
}

fn run_command(
    call: &Call,
    selection: &Selection,
    engine: &Instance,
    command: &Command,
    given: Vec<Datum>,
) -> Result<Dynamic> {
    let (member, given) = (&selection.member, name_arguments(command, given)?);
    if !command.quick {
        call.session.may_compute(|| format!("{}.{}()", member.name, command.name))?;
    }
    call.session
        .once(&command.name, || member.command(engine, command, &given, &|path| call.resolve(path)))
        .map(to_dynamic)
}

fn set(call: &Call, arguments: &[&mut Dynamic]) -> Result<()> {
    let (selection, name) = (known::<Selection>(arguments[0]), to_datum(arguments[1])?);
    let (member, name) = (&selection.member, text(&name)?);
    let Some((engine, parameter)) =
        member.engine.as_ref().and_then(|engine| Some((engine, engine.declared_parameter(name)?)))
    else {
        let (value, label) =
            (Assigned::new(call, arguments, 2)?, format!("the assignment ({})", call.place()));
        return call
            .session
            .once("set", || selection.assign(name, &value, &label).map(|()| Datum::Null))
            .map(drop);
    };
    if !selection.filters.is_empty() {
        return Err(Error::input(format!("`{name}` is a parameter of the whole engine, and not a field")));
    } else if let Some(series) = arguments[2].read_lock::<Series>() {
        return series.drive(call, &selection, name);
    } else if parameter.kind == Kind::PairFunction && arguments[2].is_fnptr() {
        return set_function(call, &selection, parameter, arguments[2]);
    }
    let value = to_datum(arguments[2])?;
    let configure = || member.configure(&engine.setting(parameter, &value, &|path| call.resolve(path))?);
    call.session.once("set", || configure().map(|()| Datum::Null))?;
    selection.simulation.upgrade().iter().for_each(|simulation| simulation.stop_driving(member, name));
    Ok(())
}

/// A value with its series and regions as plain maps, for an engine that follows them itself.
fn as_data(value: &Dynamic, calendar: Option<Calendar>, depth: usize) -> Result<Dynamic> {
    let inner = |item: &Dynamic| as_data(item, calendar, depth + 1);
    Ok(if let Some(series) = value.read_lock::<Series>() {
        to_dynamic(series.to_follow(calendar)?.as_data())
    } else if let Some(region) = value.read_lock::<Region>() {
        to_dynamic(region.as_data()?)
    } else if let Some(items) = value.as_array_ref().ok().filter(|_| depth < 8) {
        Dynamic::from_array(items.iter().map(inner).collect::<Result<_>>()?)
    } else if let Some(entries) = value.as_map_ref().ok().filter(|_| depth < 8) {
        Dynamic::from_map(
            entries.iter().map(|(key, item)| Ok((key.clone(), inner(item)?))).collect::<Result<_>>()?,
        )
    } else {
        value.clone()
    })
}

/// Compiles a closure of two of an engine's points, and gives it to the engine.
fn set_function(call: &Call, selection: &Selection, parameter: &Parameter, given: &Dynamic) -> Result<()> {
    let closure = Closure::new(call, given, Hold::AllWeakly, 3)?;
    let configure = || {
        let lowering = selection.lowering(&selection.elements(None)?, false)?;
        let function = lowering.into_pair_function(&closure, &Unit::parse(&parameter.unit)?)?;
        selection.member.configure(&Value::map([(parameter.name.as_str(), function)]))
    };
    let blame = |error: Error| error.within(format!("`{}`", parameter.name));
    call.session.once("set", || configure().map(|()| Datum::Null).map_err(blame)).map(drop)
}

fn add(call: &Call, arguments: &mut [&mut Dynamic]) -> Result<Dynamic> {
    let (session, simulation) = (call.session, known::<SimulationHandle>(arguments[0]).get()?);
    simulation.may_arrange("add an engine")?;
    let engine = session.registry.engine(text(&to_datum(arguments[1])?)?)?;
    let name = arguments.get(3).map(|name| to_datum(name)).transpose()?;
    let name = name
        .as_ref()
        .map(|name| text(name).map_err(|error| error.help("the third argument is the engine's name")))
        .transpose()?;
    let (mut parameters, mut driven, mut functions) = (Vec::new(), Vec::new(), Vec::new());
    if let Some(given) = arguments.get(2) {
        let wrong = |_| {
            Error::input(format!("expected a map of parameters, found {}", describe(given)))
                .help("write them as #{ name: value, … }")
        };
        for (name, value) in given.as_map_ref().map_err(wrong)?.iter() {
            let declared = engine.manifest().parameters.iter().find(|own| own.name == name.as_str());
            if let Some(parameter) = declared.filter(|own| own.kind == Kind::PairFunction && value.is_fnptr())
            {
                functions.push((parameter.clone(), value.clone()));
                continue;
            }
            if declared.is_some_and(|own| !own.changeable && (own.kind == Kind::Any || !value.is::<Series>()))
            {
                parameters.push((
                    name.to_string(),
                    to_datum(
                        &as_data(value, simulation.calendar, 0).map_err(|error| error.parameter(name))?,
                    )?,
                ));
                continue;
            }
            let series = value
                .read_lock::<Series>()
                .map(|series| series.on_calendar(simulation.calendar))
                .transpose()?;
            parameters.push((
                name.to_string(),
                series.as_ref().map_or_else(|| to_datum(value), |series| series.at(simulation.core.now()))?,
            ));
            driven.extend(series.map(|series| (name.clone(), series)));
        }
    }
    if !session.plugins.borrow().iter().any(|used| Rc::ptr_eq(used, &engine.plugin)) {
        session.plugins.borrow_mut().push(engine.plugin.clone());
    }
    let instance = Instance::create(&session.runtime, engine, &parameters, &|path| call.resolve(path))?;
    let kind = instance.name().to_owned();
    let member = simulation.core.add(&kind, name, Some(instance))?;
    let selection = Selection::whole(session, &simulation, member, None);
    functions.iter().try_for_each(|(parameter, given)| set_function(call, &selection, parameter, given))?;
    driven.iter().try_for_each(|(name, series)| {
        series.drive(call, &selection, name).map_err(|error| error.parameter(name))
    })?;
    Ok(Dynamic::from(selection))
}

/// Arguments come in their declared order. A last map that cannot be the next one names the rest.
fn name_arguments(command: &Command, mut given: Vec<Datum>) -> Result<Vec<(String, Datum)>> {
    let place = given.len().checked_sub(1).and_then(|last| command.arguments.get(last));
    let takes_map = place.is_some_and(|argument| {
        matches!(
            argument.kind,
            Kind::Record { .. } | Kind::Table { .. } | Kind::AnyTable | Kind::Named { .. } | Kind::Any
        )
    });
    let named = match given.pop_if(|last| matches!(last, Datum::Map(_)) && !takes_map) {
        Some(Datum::Map(entries)) => entries,
        _ => Vec::new(),
    };
    let names: Vec<_> = command.arguments.iter().map(|argument| argument.name.clone()).collect();
    if given.len() > names.len() || named.iter().any(|(name, _)| names[..given.len()].contains(name)) {
        return Err(Error::input(format!("too many arguments for {}({})", command.name, names.join(", "))));
    }
    Ok(names.into_iter().zip(given).chain(named).collect())
}
