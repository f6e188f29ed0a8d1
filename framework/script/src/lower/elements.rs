//! An element's fields and geometry.

use std::rc::Rc;

use consort_expr::{Binary, Node, Op};
use consort_formats::{Array, same_nodes};
use consort_host::pass::{Expression, Formula, Source, Weights};
use consort_host::{Elements, Member};
use consort_sdk::manifest::Values;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result, Support};

use super::{Lowering, Number, Term};
use crate::arrays::{AXES, component_names};

pub const GEOMETRY: [&str; 9] = ["position", "x", "y", "z", "id", "index", "spacing", "volume", "area"];

/// A field that the closure has set: each component's value, and for which elements.
pub(super) struct Written {
    member: Rc<Member>,
    name: String,
    components: Vec<Option<(Node, Node)>>,
}

impl Written {
    fn is(&self, member: &Rc<Member>, name: &str) -> bool {
        Rc::ptr_eq(&self.member, member) && self.name == name
    }
}

pub(super) fn named(items: Vec<Term>, names: &[impl ToString]) -> Term {
    Term::Vector(items, names.iter().map(ToString::to_string).collect())
}

impl Lowering {
    /// Refuses elements that are not those of the pass. Points of another member count if they are as many.
    pub fn check_aligned(&self, elements: &Elements) -> Result<()> {
        let (over, supports) = (&self.formula.over, [self.formula.over.support()?, elements.support()?]);
        let as_many = !supports.iter().any(|support| matches!(support, Support::Grid(_)))
            && supports[0].shape() == supports[1].shape();
        if over.coincides_with(elements)?
            || (as_many
                && !(Rc::ptr_eq(&over.member, &elements.member)
                    || over.is_reordered()?
                    || elements.is_reordered()?))
        {
            return Ok(());
        }
        let help = if elements.grid()?.is_some() {
            "sample it: field.at(element.position)"
        } else {
            "one closure works on one support; name it with .on(\"support\")"
        };
        let [own, other] =
            [over, elements].map(|elements| format!("`{}` of {}", elements.support, elements.member.name));
        Err(Error::input(format!("this closure runs over {own}, and the field lies on {other}")).help(help))
    }

    /// A field's value at the element, with what the closure has set so far; or at a neighbour, as it was.
    pub fn read(&mut self, member: &Rc<Member>, name: &str, offset: [i32; 3]) -> Result<Term> {
        self.check_aligned(&Elements::of(member, name)?)?;
        let (mut nodes, is_own) = (Vec::new(), offset == [0; 3]);
        let is_request = is_own
            && member.declaration(name)?.requests
            && (self.is_updating || self.written.iter().any(|own| own.is(member, name)));
        for (component, source) in Source::of_field(member, name)?.iter().enumerate() {
            let old = if is_request {
                self.formula.graph.constant(0.0)
            } else {
                self.formula.load(source, offset)?
            };
            let written = self.written.iter().find(|own| own.is(member, name) && is_own);
            nodes.push(
                written
                    .and_then(|written| written.components[component])
                    .map_or(old, |(value, when)| self.formula.graph.select(when, value, old)),
            );
        }
        self.as_field(member, name, nodes)
    }

    pub(super) fn as_field(&mut self, member: &Member, name: &str, nodes: Vec<Node>) -> Result<Term> {
        let field = member.declaration(name)?;
        let unit = Unit::parse(&field.unit)?;
        let term = |node| match field.values {
            Values::Flag => Term::Flag(node),
            _ if !field.labels.is_empty() => Term::Label(node, field.labels[..].into()),
            kind => Term::Number(Number { node, unit: unit.clone(), is_whole: kind == Values::Whole }),
        };
        let mut terms: Vec<_> = nodes.into_iter().map(term).collect();
        Ok(if field.components.is_empty() { terms.remove(0) } else { named(terms, &field.components) })
    }

    /// Values that are worked out for these elements before the pass.
    pub fn load(&mut self, label: &str, values: &Expression, offset: [i32; 3]) -> Result<Term> {
        let mut terms = Vec::new();
        for source in self.formula.stage(label, values)? {
            let node = self.formula.load(&source, offset)?;
            terms.push(match values.kind {
                Values::Flag => Term::Flag(node),
                kind => {
                    Term::Number(Number { node, unit: values.unit.clone(), is_whole: kind == Values::Whole })
                }
            });
        }
        Ok(if values.components.is_empty() { terms.remove(0) } else { named(terms, &values.components) })
    }

    /// A grid's field between its elements, as it was before the pass. Beyond the grid lies its edge.
    pub(super) fn sample(&mut self, member: &Rc<Member>, name: &str, place: &Term) -> Result<Term> {
        let (place, unit) = self.place(place)?;
        let weights =
            if member.declaration(name)?.values == Values::Real { Weights::Linear } else { Weights::Nearest };
        let stencil = self.formula.stencil(&Elements::of(member, name)?, place, &unit, weights)?;
        let nodes = Source::of_field(member, name)?
            .iter()
            .map(|source| self.formula.interpolate(source, &stencil))
            .collect::<Result<_>>()?;
        self.as_field(member, name, nodes)
    }

    pub fn write(&mut self, member: &Rc<Member>, name: &str, value: &Term) -> Result<()> {
        if !self.may_write {
            return Err(Error::input("only a closure given to `each` can set fields"));
        }
        let field = member.settable(name)?;
        self.check_aligned(&Elements::of(member, name)?)?;
        let (width, unit) = (field.components.len().max(1), Unit::parse(&field.unit)?);
        let value = if field.labels.is_empty() { value.clone() } else { value.among(&field.labels)? };
        let items = match self.resolve(&value)? {
            Term::Vector(items, _) if items.len() == field.components.len() => items,
            single => vec![single; width],
        };
        let place = self.written.iter().position(|own| own.is(member, name)).unwrap_or_else(|| {
            self.written.push(Written {
                member: member.clone(),
                name: name.to_owned(),
                components: vec![None; width],
            });
            self.written.len() - 1
        });
        for (component, (item, source)) in items.iter().zip(Source::of_field(member, name)?).enumerate() {
            let node = match field.values {
                Values::Flag => self.flag(item),
                kind => self.number(item).and_then(|number| match self.convert(&number, &unit)? {
                    node if kind == Values::Real || (number.is_whole && node == number.node) => Ok(node),
                    _ => Err(Error::input("it holds whole numbers")
                        .help("write round(x) or floor(x); for a field of reals, start it as 0.0")),
                }),
            };
            let node = node.map_err(|error| error.within(format!("{}.{name}", member.name)))?;
            let (old, graph) = (self.formula.load(&source, [0; 3])?, &mut self.formula.graph);
            let entry = &mut self.written[place].components[component];
            *entry = match *entry {
                // What is there is the last grant, which must not be asked for again.
                None if field.requests => {
                    let (nothing, always) = (graph.constant(0.0), graph.flag(true));
                    Some((graph.select(self.active, node, nothing), always))
                }
                None if node == old => None,
                None => Some((node, self.active)),
                Some((earlier, when)) => Some((
                    graph.select(self.active, node, earlier),
                    graph.binary(Binary::Or, when, self.active),
                )),
            };
        }
        Ok(())
    }

    pub(super) fn of_element(&mut self, elements: &Elements, offset: [i32; 3], name: &str) -> Result<Term> {
        let member = &elements.member;
        let is_field = Elements::of(member, name)
            .is_ok_and(|own| own.support == elements.support || !GEOMETRY.contains(&name));
        if is_field {
            return self.read(member, name, offset);
        } else if !GEOMETRY.contains(&name) {
            let contents = member.contents()?;
            let fields = contents
                .fields
                .iter()
                .filter(|field| *field.support == *elements.support)
                .map(|field| field.name.as_str());
            let error = Error::unknown("field", name, fields.chain(GEOMETRY)).within(&member.name);
            let is_parameter =
                member.engine.as_ref().is_some_and(|engine| engine.declared_parameter(name).is_some());
            return Err(if is_parameter {
                error.help("that is a parameter: read it from the engine itself")
            } else {
                error
            });
        } else if offset != [0; 3] {
            return Err(Error::input(format!("a neighbour has fields, and no `{name}`")));
        }
        let no_grid = || Error::input(format!("only the elements of a grid have `{name}`"));
        Ok(match name {
            "id" => Term::Number(Number::whole(self.formula.id()?)),
            "index" => {
                elements.grid()?.ok_or_else(no_grid)?;
                named(
                    (0..3)
                        .map(|axis| Term::Number(Number::whole(self.formula.graph.add(Op::Index(axis)))))
                        .collect(),
                    &AXES,
                )
            }
            "spacing" => {
                let unit = Unit::parse(&elements.grid()?.ok_or_else(no_grid)?.unit)?;
                named(
                    (0..3)
                        .map(|axis| Ok(Term::Number(Number::real(self.formula.spacing(axis)?, unit.clone()))))
                        .collect::<Result<_>>()?,
                    &AXES,
                )
            }
            "volume" | "area" => {
                let (node, unit) = self.formula.measure()?;
                if (name == "volume") != elements.grid()?.is_some_and(|grid| !grid.flat) {
                    return Err(Error::input(
                        "the elements of a mesh or a flat grid have an `area`, and other grids' a `volume`",
                    ));
                }
                Term::Number(Number::real(node, unit))
            }
            _ => {
                let (nodes, unit) = self.formula.position()?;
                let position =
                    named(nodes.map(|node| Term::Number(Number::real(node, unit.clone()))).into(), &AXES);
                if name == "position" { position } else { self.property(&position, name)? }
            }
        })
    }

    /// The element's own value in an array that has one for each.
    pub fn array_at(&mut self, array: &Array, offset: [i32; 3]) -> Result<Term> {
        let (shape, grid) = (self.formula.over.support()?.shape(), self.formula.over.grid()?);
        if offset != [0; 3] {
            return Err(Error::input("an array has no neighbours").help("make it a field, with add_field"));
        } else if !array.shape().starts_with(&shape)
            || array.grid.as_ref().zip(grid).is_some_and(|(own, grid)| !same_nodes(own, &grid))
        {
            return Err(Error::input(format!(
                "an array of shape {:?} does not lie on these elements, of shape {shape:?}",
                array.shape()
            )));
        }
        let over = self.formula.over.clone();
        if over.is_reordered()? {
            return Err(Error::input(format!(
                "{} reorders its points, so no array lines up with them",
                over.member.name
            ))
            .help("index it by element.id"));
        }
        // It is asked at each launch, only to refuse.
        let (before, changed) = (
            shape.clone(),
            Error::input(
                "the elements have changed in number, and a captured array no longer lines up with them",
            ),
        );
        self.formula.live(move || {
            if over.with_support(Support::shape)? == before { Ok(0.0) } else { Err(changed.clone()) }
        })?;
        self.as_kept(array, shape.len())
    }

    /// The same for an array whose first `axes` are the elements as they lie now, in a pass that runs at once.
    pub fn as_kept(&mut self, array: &Array, axes: usize) -> Result<Term> {
        let element = self.formula.graph.add(Op::Element);
        self.slice(array, axes, element)
    }

    /// The formula, with a store for each field that was set.
    pub fn into_operation(mut self) -> Result<Formula> {
        for Written { member, name, components } in &self.written {
            for (source, entry) in Source::of_field(member, name)?.iter().zip(components) {
                entry.iter().try_for_each(|&(value, when)| self.formula.store(source, value, when))?;
            }
        }
        Ok(self.formula)
    }

    /// The formula with a result, for the elements that are active.
    pub fn into_expression(mut self, value: &Term) -> Result<Expression> {
        let (items, components) = match self.resolve(value)? {
            Term::Vector(items, names) if !items.is_empty() => {
                let names = if names.is_empty() { component_names(items.len()) } else { names.to_vec() };
                (items, names)
            }
            single => (vec![single], Vec::new()),
        };
        let (mut values, mut unit, mut kind) = (Vec::new(), Unit::default(), Values::Flag);
        if let Term::Flag(_) = items[0] {
            values = items.iter().map(|item| self.flag(item)).collect::<Result<_>>()?;
        } else {
            (unit, kind) = (self.number(&items[0])?.unit, Values::Whole);
            for item in &items {
                let number = self.number(item)?;
                values.push(self.convert(&number, &unit)?);
                kind = if number.is_whole && unit.is_none() { kind } else { Values::Real };
            }
        }
        Ok(Expression {
            formula: self.formula,
            values,
            when: self.active,
            unit,
            components,
            kind,
            extensive: false,
            plain: None,
        })
    }
}
