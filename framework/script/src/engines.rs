//! Simulations, engines and their fields, bound from the plugins' manifests.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::rc::Rc;

use consort_formats::{Array, Datum};
use consort_host::{FieldData, Instance};
use consort_sdk::manifest::{Command, Kind};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result, Support};
use rhai::Dynamic;

use crate::arrays;
use crate::bindings::{Bindings, Call, any, data, known};
use crate::convert::{text, to_datum, to_dynamic};
use crate::session::{Mode, Session};
use crate::trajectories::FrameHandle;

/// Engines that belong together. They live as long as it does.
#[derive(Clone, Default)]
struct SimulationHandle(Rc<std::cell::RefCell<Vec<Rc<Instance>>>>);

#[derive(Clone)]
struct EngineHandle(Rc<Instance>);

/// A live field: its values are fetched, and computed if need be, each time they are used.
#[derive(Clone)]
pub struct FieldHandle {
    session: Rc<Session>,
    instance: Rc<Instance>,
    name: Rc<str>,
}

impl FieldHandle {
    pub fn unit(&self) -> Result<Unit> {
        Ok(Unit::parse(&self.instance.declaration(&self.name)?.0.unit)?)
    }

    pub fn with_values<T>(&self, work: impl FnOnce(&FieldData) -> Result<T>) -> Result<T> {
        if self.instance.declaration(&self.name)?.0.output {
            self.session.may_compute(|| format!("{}.{}", self.instance.name(), self.name))?;
        }
        work(&self.instance.field(&self.name)?)
    }

    pub fn array(&self) -> Result<Array> {
        self.with_values(|values| values.to_array(1.0, values.unit.clone()))
    }

    /// Where its values lie, without computing them.
    pub fn positions(&self) -> Result<Array> {
        match self.instance.declaration(&self.name)?.1 {
            Support::Grid(grid) => arrays::node_positions(&grid.into()),
            Support::Points { positions, .. } => Self { name: positions.into(), ..self.clone() }.array(),
            _ => Err(Error::input(format!(
                "`{}` lies on neither a grid nor points, so it has no positions",
                self.name
            ))),
        }
    }

    fn index(&self, selector: &Dynamic) -> Result<Datum> {
        if let Ok(name) = selector.as_immutable_string_ref() {
            let (field, support) = self.instance.declaration(&self.name)?;
            let grid = if let Support::Grid(grid) = &support { Some(grid) } else { None };
            if let Some(component) = field.components.iter().position(|own| own == name.as_str()) {
                return Ok(Datum::Array(self.array()?.component(component)));
            } else if let Some(fact) =
                arrays::describe(&name, &FieldData::shape_of(&field, &support), &self.unit()?, grid)
            {
                return fact;
            }
        }
        arrays::index(&self.array()?, selector)
    }

    fn describe(&self) -> Result<String> {
        let (field, support) = self.instance.declaration(&self.name)?;
        Ok(format!(
            "field {}.{} [{}] of shape {:?}",
            self.instance.name(),
            field.name,
            field.unit,
            FieldData::shape_of(&field, &support)
        ))
    }
}

pub fn register(bindings: &mut Bindings) {
    let [simulation, engine, field] =
        [TypeId::of::<SimulationHandle>(), TypeId::of::<EngineHandle>(), TypeId::of::<FieldHandle>()];
    bindings.engine.register_type_with_name::<SimulationHandle>("simulation");
    bindings
        .engine
        .register_type_with_name::<EngineHandle>("engine")
        .register_type_with_name::<FieldHandle>("field");
    bindings.raw("simulation", &[], |_, _| Ok(Dynamic::from(SimulationHandle::default())));
    bindings.raw("add", &[simulation, any()], add);
    bindings.raw("add", &[simulation, any(), any()], add);

    bindings.raw("index$get$", &[engine, any()], |call, arguments| {
        let (EngineHandle(instance), name) = (known(arguments[0]), to_datum(arguments[1])?);
        let name = text(&name)?;
        if let Some(parameter) = instance.declared_parameter(name) {
            return instance.parameter(parameter).map(to_dynamic);
        }
        instance.declaration(name)?;
        Ok(Dynamic::from(FieldHandle { session: call.session.clone(), instance, name: name.into() }))
    });
    bindings.changing("index$set$", &[engine, any(), any()], |call, arguments| {
        let (EngineHandle(instance), given) = (known(arguments[0]), data(&arguments[1..])?);
        match instance.declared_parameter(text(&given[0])?) {
            Some(parameter) => instance.set_parameter(parameter, &given[1], &|path| call.resolve(path)),
            None => instance.set_field(text(&given[0])?, &given[1].array()?),
        }
    });
    // A frame goes straight from the reader's buffer to the engine's.
    bindings.changing("index$set$", &[engine, any(), TypeId::of::<FrameHandle>()], |_, arguments| {
        let (EngineHandle(instance), frame) = (known(arguments[0]), known::<FrameHandle>(arguments[2]));
        let positions = frame.positions();
        instance.set_values(
            text(&to_datum(arguments[1])?)?,
            positions.as_flattened(),
            &[positions.len(), 3],
            &Unit::parse("Å")?,
        )
    });
    bindings.raw("contains", &[engine, any()], |_, arguments| {
        let (EngineHandle(instance), name) = (known(arguments[0]), to_datum(arguments[1])?);
        Ok((instance.declared_parameter(text(&name)?).is_some()
            || instance.declaration(text(&name)?).is_ok())
        .into())
    });

    bindings.raw("index$get$", &[field, any()], |_, arguments| {
        known::<FieldHandle>(arguments[0]).index(arguments[1]).map(to_dynamic)
    });
    // The changed copy replaces the handle, and Rhai then assigns that to the engine's field.
    bindings.changing("index$set$", &[field, any(), any()], |_, arguments| {
        let mut values = known::<FieldHandle>(arguments[0]).array()?;
        arrays::assign(&mut values, arguments[1], &to_datum(arguments[2])?)
            .map(|()| *arguments[0] = Dynamic::from(values))
    });
    bindings.raw("compute", &[field], |_, arguments| {
        known::<FieldHandle>(arguments[0]).with_values(|values| values.wait()).map(Dynamic::from)
    });
    bindings.raw("fetch", &[field], |_, arguments| {
        known::<FieldHandle>(arguments[0]).with_values(|values| values.fetch()).map(Dynamic::from)
    });
    for name in ["to_string", "to_debug", "print", "debug"] {
        bindings.raw(name, &[field], |_, arguments| {
            known::<FieldHandle>(arguments[0]).describe().map(Dynamic::from)
        });
        bindings.raw(name, &[engine], |_, arguments| {
            Ok(format!("engine {}", known::<EngineHandle>(arguments[0]).0.name()).into())
        });
    }

    let mut signatures = BTreeSet::new();
    for command in bindings.session.registry.engines().flat_map(|engine| engine.manifest().commands.clone()) {
        // One more than it takes, so that too many get our message.
        signatures.extend((0..=command.arguments.len() + 1).map(|arity| (command.name.clone(), arity)));
    }
    for (name, arity) in signatures {
        let types = [vec![engine], vec![any(); arity]].concat();
        bindings.raw(&name.clone(), &types, move |call, arguments| {
            let EngineHandle(instance) = known(arguments[0]);
            let command = instance.declared_command(&name)?;
            let given = name_arguments(command, data(&arguments[1..])?)?;
            if !command.quick {
                call.session.may_compute(|| format!("{}.{name}()", instance.name()))?;
            }
            instance.command(command, &given, &|path| call.resolve(path)).map(to_dynamic)
        });
    }
}

fn add(call: &Call, arguments: &mut [&mut Dynamic]) -> Result<Dynamic> {
    let (session, given) = (call.session, data(&arguments[1..])?);
    let engine = session.registry.engine(text(&given[0])?)?;
    let parameters = match given.get(1) {
        None => &[][..],
        Some(Datum::Map(entries)) => entries,
        Some(other) => {
            return Err(other.mismatch("a map of parameters").help("write them as #{ name: value, … }"));
        }
    };
    if !session.plugins.borrow().iter().any(|used| Rc::ptr_eq(used, &engine.plugin)) {
        session.plugins.borrow_mut().push(engine.plugin.clone());
    }
    let instance =
        Rc::new(Instance::create(&session.runtime, engine, parameters, &|path| call.resolve(path))?);
    known::<SimulationHandle>(arguments[0]).0.borrow_mut().push(instance.clone());
    if session.mode == Mode::Check {
        session.instances.borrow_mut().push(instance.clone());
    }
    Ok(Dynamic::from(EngineHandle(instance)))
}

/// Arguments come in their declared order. A last map that cannot be the next one names the rest.
fn name_arguments(command: &Command, mut given: Vec<Datum>) -> Result<Vec<(String, Datum)>> {
    let place = given.len().checked_sub(1).and_then(|last| command.arguments.get(last));
    let takes_map =
        place.is_some_and(|argument| matches!(argument.kind, Kind::Record { .. } | Kind::Table { .. }));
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
