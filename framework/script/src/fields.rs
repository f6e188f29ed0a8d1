//! Live fields: an engine's, or what `map` makes of them. Values are computed each time they are used.

use std::any::TypeId;
use std::rc::Rc;

use consort_formats::{Array, Data, Datum, Statistics, Table};
use consort_host::mapping::sample_at;
use consort_host::pass::{Expression, Recipe, Source};
use consort_host::{Elements, FieldData, Member};
use consort_sdk::manifest::Values;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use rhai::{Dynamic, FnPtr};

use crate::arrays;
use crate::bindings::{Bindings, any, data, known};
use crate::closure::Closure;
use crate::convert::{count, options, to_datum, to_dynamic};
use crate::lower::{Lowering, Term};
use crate::regions::Region;
use crate::routes::Mapped;
use crate::selection::{Filter, Selection};

const MOST_BINS: usize = 1 << 20;

#[derive(Clone)]
pub struct FieldHandle {
    pub of: Selection,
    pub derivation: Rc<Derivation>,
}

pub enum Derivation {
    Field(Rc<str>),
    /// A closure of another's value, or else of the element.
    Map(Rc<Closure>, Option<Rc<Derivation>>),
    Component(Rc<Derivation>, String),
    Onto(Rc<Mapped>),
}

impl Derivation {
    /// `then` takes its value, so that an error there has the closure's line.
    pub fn lower<T>(
        &self,
        lowering: &mut Lowering,
        elements: &Elements,
        offset: [i32; 3],
        then: impl FnOnce(&mut Lowering, Term) -> Result<T>,
    ) -> Result<T> {
        let value = match self {
            Self::Field(name) => lowering.read(&elements.member, name, offset)?,
            Self::Onto(mapped) => lowering.load(&mapped.route.label, &mapped.onto(elements)?, offset)?,
            Self::Component(whole, name) => {
                whole.value(lowering, elements, offset).and_then(|whole| lowering.property(&whole, name))?
            }
            Self::Map(closure, _) if closure.salt != 0.0 && offset != [0; 3] => {
                return Err(Error::input("a map that draws random numbers cannot be read at a neighbour")
                    .help("keep it in a field, with add_field"));
            }
            Self::Map(closure, source) => {
                let argument =
                    source.as_ref().map_or(Ok(Term::Element(elements.clone(), offset)), |source| {
                        source.value(lowering, elements, offset)
                    })?;
                return lowering.apply_for(closure, argument, then);
            }
        };
        then(lowering, value)
    }

    fn value(&self, lowering: &mut Lowering, elements: &Elements, offset: [i32; 3]) -> Result<Term> {
        self.lower(lowering, elements, offset, Lowering::values)
    }

    fn parts(&self) -> (Option<&Rc<Closure>>, Option<&Self>) {
        match self {
            Self::Field(_) | Self::Onto(_) => (None, None),
            Self::Map(closure, source) => (Some(closure), source.as_deref()),
            Self::Component(whole, _) => (None, Some(whole)),
        }
    }

    /// The field that it starts from, if it does not start from the element.
    pub fn root(&self) -> Option<&str> {
        if let Self::Field(name) = self { Some(name) } else { self.parts().1?.root() }
    }

    /// The words in it that may name fields.
    pub fn names(&self) -> Vec<String> {
        let (closure, source) = self.parts();
        let own = closure
            .into_iter()
            .flat_map(|closure| closure.functions())
            .flat_map(|function| function.properties.clone());
        self.root()
            .map(str::to_owned)
            .into_iter()
            .chain(source.into_iter().flat_map(Self::names))
            .chain(own)
            .collect()
    }

    pub fn members(&self) -> Vec<Rc<Member>> {
        if let Self::Onto(mapped) = self {
            return mapped.source.members();
        }
        let (closure, source) = self.parts();
        closure
            .into_iter()
            .flat_map(|closure| closure.members())
            .chain(source.into_iter().flat_map(Self::members))
            .collect()
    }
}

impl FieldHandle {
    pub fn members(&self) -> Vec<Rc<Member>> {
        [self.of.members(), self.derivation.members()].concat()
    }

    pub fn elements(&self) -> Result<Elements> {
        self.of.elements(Some(&self.derivation))
    }

    /// Its field's name, if it is nothing but that field.
    pub fn name(&self) -> Option<&str> {
        if let Derivation::Field(name) = &*self.derivation { Some(name) } else { None }
    }

    /// For messages.
    pub fn label(&self) -> String {
        if let Derivation::Onto(mapped) = &*self.derivation {
            return format!("{} on {}", mapped.source.label(), self.of.member.name);
        }
        match (self.name(), self.derivation.root()) {
            (Some(name), _) => format!("{}.{name}", self.of.member.name),
            (_, Some(root)) => format!("a map of {}.{root}", self.of.member.name),
            _ => format!("a map of {}", self.of.member.name),
        }
    }

    pub fn settable_name(&self) -> Result<String> {
        let computed = || {
            Error::input(format!("this needs a whole field that is kept, and not {}", self.label()))
                .help("keep it in a field of your own, with add_field")
        };
        if !self.of.filters.is_empty() {
            return Err(Error::input(format!("this needs all of {}, and not a selection", self.label()))
                .help("leave the filter out"));
        }
        self.name().map(str::to_owned).ok_or_else(computed)
    }

    /// Its value inside another closure.
    pub fn lower_at(&self, lowering: &mut Lowering, offset: [i32; 3]) -> Result<Term> {
        if !self.of.filters.is_empty() {
            return Err(Error::input("a selection's field has no value at the other elements")
                .help("use the whole field, and an `if`"));
        }
        let elements = self.elements()?;
        lowering.check_aligned(&elements).and_then(|()| self.derivation.value(lowering, &elements, offset))
    }

    pub fn expression(&self) -> Result<Expression> {
        let member = &self.of.member;
        if let Some(name) = self.name().filter(|_| self.of.filters.is_empty()) {
            return Expression::of_field(member, name);
        }
        let elements = self.elements()?;
        let mut lowering = self.of.lowering(&elements, false)?;
        let mut expression = self
            .derivation
            .value(&mut lowering, &elements, [0; 3])
            .and_then(|value| lowering.into_expression(&value))?;
        if let Derivation::Onto(mapped) = &*self.derivation {
            expression.extensive = mapped.is_amount()?;
        }
        let (name, part) = match &*self.derivation {
            Derivation::Component(whole, part) if matches!(**whole, Derivation::Field(_)) => {
                (whole.root(), Some(part))
            }
            _ => (self.name(), None),
        };
        if let Some(name) = name {
            let (field, sources) = (member.declaration(name)?, Source::of_field(member, name)?);
            let wanted = sources
                .into_iter()
                .enumerate()
                .filter(|&(k, _)| part.is_none_or(|part| field.components.get(k) == Some(part)));
            (expression.plain, expression.extensive, expression.kind) =
                (Some(wanted.map(|(_, source)| source).collect()), field.extensive, field.values);
        }
        Ok(expression)
    }

    pub fn recipe(&self) -> Recipe {
        let field = self.clone();
        Rc::new(move || field.expression())
    }

    /// Something about it that needs none of its values.
    fn about(&self, work: impl FnOnce(Expression) -> Result<Datum>) -> Result<Datum> {
        self.of.session.once("about a field", || work(self.expression()?))
    }

    pub fn read(&self, work: impl FnOnce(Expression) -> Result<Datum>) -> Result<Datum> {
        self.read_as("a field's values", work)
    }

    /// A journal tells reads apart by their labels.
    fn read_as(&self, label: &str, work: impl FnOnce(Expression) -> Result<Datum>) -> Result<Datum> {
        self.of.session.once(label, || {
            let expression = self.expression()?;
            self.of.may_use(&expression.formula)?;
            // An earlier kernel may have refused a store, and then these values are not to be trusted.
            work(expression).and_then(|result| self.of.session.runtime.poll().map(|()| result))
        })
    }

    pub fn array(&self) -> Result<Array> {
        self.read(|expression| expression.array().map(Datum::Array))?.array()
    }

    /// A copy, times a factor and in a unit that follow from its own, which is checked before it is computed.
    pub fn converted(&self, change: impl FnOnce(&Unit) -> Result<(f64, Unit)>) -> Result<Datum> {
        self.about(|expression| {
            let (factor, unit) = change(&expression.unit)?;
            self.of.may_use(&expression.formula)?;
            expression.array_of(expression.rows()?.as_deref(), factor, unit).map(Datum::Array)
        })
    }

    /// Where its values lie, without computing them.
    pub fn positions(&self) -> Result<Array> {
        let positions = self.about(|expression| {
            let positions = expression.positions()?;
            if expression.is_filtered() {
                self.of.may_use(&positions.formula)?;
            }
            positions.array().map(Datum::Array)
        });
        positions?.array()
    }

    /// One number from its values, whole if they are and `may_be_whole`.
    pub fn statistic(
        &self,
        may_be_whole: bool,
        compute: impl FnOnce(&dyn Statistics) -> Result<f64>,
    ) -> Result<Datum> {
        self.read(|expression| {
            let value = expression.reduce(|values| compute(values))?;
            let is_whole = may_be_whole && expression.kind != Values::Real && value.abs() < 9e15;
            Ok(Array::column(if is_whole {
                Data::Integer(vec![value as i64])
            } else {
                Data::F64(vec![value])
            })
            .with_unit(expression.unit)
            .value(0))
        })
    }

    pub fn integral(&self) -> Result<Datum> {
        self.read(|expression| {
            if expression.extensive {
                return Err(Error::input(format!("{} is an amount in each element already", self.label()))
                    .help("take its sum()"));
            }
            let weighted = expression.weighted()?;
            let totals = weighted.values.iter().map(|&value| {
                Expression { values: vec![value], ..weighted.clone() }.reduce(|values| values.sum())
            });
            let totals =
                Array::column(Data::F64(totals.collect::<Result<_>>()?)).with_unit(weighted.unit.clone());
            Ok(if weighted.components.is_empty() { totals.value(0) } else { Datum::Array(totals) })
        })
    }

    fn histogram(&self, given: &[Datum]) -> Result<Datum> {
        let (bins, [from, to]) = (count(&given[0])?, options(given.get(1), ["from", "to"])?);
        if !(1..=MOST_BINS).contains(&bins) {
            return Err(Error::input(format!("a histogram has 1 to {MOST_BINS} bins")));
        }
        self.read(|expression| {
            let found = (from == Datum::Null || to == Datum::Null)
                .then(|| expression.reduce(|values| values.extremes()))
                .transpose()?;
            let edge = |given: &Datum, found: Option<f64>| match (given, found) {
                (Datum::Null, Some(found)) => Ok(found),
                _ => given.quantity().and_then(|edge| {
                    Ok(edge.value
                        * consort_host::binding::factor(&edge.unit, &expression.unit, Some(edge.value))?)
                }),
            };
            let (mut low, mut high) =
                (edge(&from, found.map(|found| found.min))?, edge(&to, found.map(|found| found.max))?);
            if low == high && found.is_some() {
                (low, high) = (low - 0.5, high + 0.5);
            }
            if !(low < high && (high - low).is_finite()) {
                return Err(Error::input(format!("a histogram cannot reach from {low} to {high}"))
                    .help("give finite `from` and `to`; an empty selection or a NaN has no range"));
            }
            let edges = |first: usize| {
                let edges = (first..first + bins).map(|edge| {
                    if edge == bins { high } else { low + (high - low) * edge as f64 / bins as f64 }
                });
                Array::column(Data::F64(edges.collect())).with_unit(expression.unit.clone())
            };
            let counts = expression.clone().histogram(low, high, bins)?.into_iter().map(|count| count as i64);
            Table::new([
                ("from", edges(0)),
                ("to", edges(1)),
                ("count", Array::column(Data::Integer(counts.collect()))),
            ])
            .map(Datum::Table)
        })
    }

    /// The values of a grid or a mesh between its elements.
    fn at(&self, places: &Datum) -> Result<Datum> {
        let is_one = places.array().is_ok_and(|array| array.shape().len() == 1);
        self.read(|expression| {
            let points = crate::own::loose_points(
                &self.of.session,
                &if is_one { Datum::List(vec![places.clone()]) } else { places.clone() },
            )?;
            sample_at(&expression, &points)?
                .array()
                .map(|values| if is_one { values.row(0) } else { Datum::Array(values) })
        })
    }

    fn index(&self, selector: &Dynamic) -> Result<Dynamic> {
        if let Ok(name) = selector.as_immutable_string_ref() {
            let fact = self.about(|expression| {
                if expression.components.iter().any(|own| own == name.as_str()) {
                    return Ok(Datum::Bool(true));
                }
                let (grid, mut shape) = (
                    expression.over().grid()?.filter(|_| !expression.is_filtered()),
                    expression.over().support()?.shape(),
                );
                if expression.is_filtered() && matches!(name.as_str(), "shape" | "size" | "len") {
                    shape = vec![self.of.may_use(&expression.formula).and_then(|()| expression.count())?];
                }
                shape.extend((!expression.components.is_empty()).then_some(expression.components.len()));
                arrays::describe(&name, &shape, &expression.unit, grid.as_ref()).unwrap_or(Ok(Datum::Null))
            });
            match fact? {
                Datum::Null => {}
                Datum::Bool(_) => {
                    let derivation =
                        Rc::new(Derivation::Component(self.derivation.clone(), name.to_string()));
                    return Ok(Dynamic::from(Self { derivation, ..self.clone() }));
                }
                fact => return Ok(to_dynamic(fact)),
            }
        } else if let Ok(index) = selector.as_int() {
            return self
                .read_as("a field's row", |own| own.row(|rows| arrays::row(index, rows)))
                .map(to_dynamic);
        }
        arrays::index(&self.array()?, selector).map(to_dynamic)
    }

    /// Brings it up to date, and does something with the field that it is, if it is one.
    fn settle(&self, work: fn(&FieldData) -> Result<()>) -> Result<Dynamic> {
        let done = self.read(|_| work(&self.of.member.field(&self.settable_name()?)?).map(|()| Datum::Null));
        done.map(to_dynamic)
    }

    /// Lowers it, so that a fault in a closure shows where that is given.
    pub fn checked(self) -> Result<Dynamic> {
        check_steps(self.steps())?;
        let session = &self.of.session;
        if session.running.borrow().is_empty() {
            session.verify(|| self.expression())?;
        }
        Ok(Dynamic::from(self))
    }

    /// The maps, filters and mappings that it is made by.
    fn steps(&self) -> usize {
        let chain = std::iter::successors(Some(&*self.derivation), |own| own.parts().1);
        let before =
            |own: &Derivation| if let Derivation::Onto(mapped) = own { mapped.source.steps() } else { 0 };
        self.of.filters.len() + chain.map(|own| 1 + before(own)).sum::<usize>()
    }
}

/// Each is lowered again with all before it, by recursion.
pub fn check_steps(count: usize) -> Result<()> {
    const MOST: usize = 100;
    if count <= MOST {
        return Ok(());
    }
    Err(Error::input(format!("a live field or selection may be made in at most {MOST} steps"))
        .help("keep what is there so far in a field, with add_field"))
}

pub fn register(bindings: &mut Bindings) {
    let (field, closure) = (TypeId::of::<FieldHandle>(), TypeId::of::<FnPtr>());
    bindings.engine.register_type_with_name::<FieldHandle>("field");
    let own = |arguments: &[&mut Dynamic]| known::<FieldHandle>(arguments[0]);
    bindings.raw("index$get$", &[field, any()], move |_, arguments| own(arguments).index(arguments[1]));
    // The changed copy replaces the handle, and Rhai then assigns that to the engine's field.
    bindings.changing("index$set$", &[field, any(), any()], move |_, arguments| {
        let mut values = own(arguments).array()?;
        arrays::assign(&mut values, arguments[1], &to_datum(arguments[2])?)
            .map(|()| *arguments[0] = Dynamic::from(values))
    });
    bindings.raw("compute", &[field], move |_, arguments| own(arguments).settle(|values| values.wait()));
    bindings.raw("fetch", &[field], move |_, arguments| own(arguments).settle(|values| values.fetch()));
    for name in ["to_string", "to_debug", "print", "debug"] {
        bindings.raw(name, &[field], move |_, arguments| {
            let field = own(arguments);
            let text = field.about(|expression| {
                let mut shape = expression.over().support()?.shape();
                shape.extend((!expression.components.is_empty()).then_some(expression.components.len()));
                let part = if expression.is_filtered() { "part of " } else { "" };
                Ok(Datum::Text(format!(
                    "{part}field {} [{}] of shape {shape:?}",
                    field.label(),
                    expression.unit
                )))
            });
            text.map(to_dynamic)
        });
    }
    bindings.raw("map", &[field, any()], move |call, arguments| {
        let field = own(arguments);
        let derivation =
            Rc::new(Derivation::Map(Selection::closure(call, arguments, 1)?, Some(field.derivation.clone())));
        FieldHandle { derivation, ..field }.checked()
    });
    let narrowed = move |arguments: &[&mut Dynamic], filter| {
        let field = own(arguments);
        FieldHandle { of: field.of.filtered(filter), ..field }.checked()
    };
    bindings.raw("filter", &[field, closure], move |call, arguments| {
        let test = Derivation::Map(Selection::closure(call, arguments, 1)?, Some(own(arguments).derivation));
        narrowed(arguments, Filter::Test(Rc::new(test)))
    });
    bindings.raw("within", &[field, TypeId::of::<Region>()], move |_, arguments| {
        narrowed(arguments, Filter::Within(known(arguments[1])))
    });
    bindings.raw("count", &[field], move |_, arguments| {
        own(arguments).read(|expression| Ok(Datum::Integer(expression.count()? as i64))).map(to_dynamic)
    });
    bindings.raw("integral", &[field], move |_, arguments| own(arguments).integral().map(to_dynamic));
    for types in [&[field, any()][..], &[field, any(), any()]] {
        bindings.raw("histogram", types, move |_, arguments| {
            own(arguments).histogram(&data(&arguments[1..])?).map(to_dynamic)
        });
    }
    bindings.raw("at", &[field, any()], move |_, arguments| {
        own(arguments).at(&to_datum(arguments[1])?).map(to_dynamic)
    });
}
