//! Calls: of the script's own functions, which are inlined, and of those that have a compiled form.

use consort_expr::{Binary, Unary};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use rhai::{Dynamic, FnCallExpr, FnPtr, Position};

use super::{Lowering, Number, Term, unsupported};
use crate::arithmetic::{OPERATORS, Operator};
use crate::convert::{items, text, to_dynamic};
use crate::fields::FieldHandle;
use crate::maths::{FUNCTIONS, Units};
use crate::regions::Region;
use crate::syntax::{Function, alias_of};
use crate::time::Series;

/// The other functions that have a compiled form.
const COMPILED: [&str; 27] = [
    "==",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
    "!",
    "&",
    "|",
    "with_unit",
    "to",
    "value",
    "is_finite",
    "to_int",
    "to_float",
    "round",
    "clamp",
    "select",
    "array",
    "norm",
    "dot",
    "cross",
    "sum",
    "mean",
    "len",
    "contains",
    "log",
];
/// These give the same for the same arguments, so they may be worked out once if those are known.
const PURE: [&str; 14] = [
    "PI",
    "E",
    "coulomb_constant",
    "sd",
    "rms",
    "zeros",
    "arange",
    "linspace",
    "ball",
    "box",
    "cylinder",
    "half_space",
    "polygon",
    "type_of",
];

impl Lowering {
    pub(super) fn call(
        &mut self,
        call: &FnCallExpr,
        receiver: Option<Term>,
        position: Position,
    ) -> Result<Term> {
        let mut arguments =
            call.args.iter().map(|argument| self.expression(argument)).collect::<Result<Vec<_>>>()?;
        let (name, file) = (call.name.as_str(), self.frame().file.clone());
        let own = self.session.sources.functions_in(&file, alias_of(call), name);
        let result = match own.iter().find(|function| function.parameters.len() == arguments.len()) {
            Some(function) => self.inline(function, Vec::new(), arguments, receiver),
            None if !alias_of(call).is_empty() || (receiver.is_none() && !own.is_empty()) => {
                Err(Error::input(format!("there is no function `{name}` of {} argument(s)", arguments.len())))
            }
            None => {
                arguments.splice(..0, receiver);
                self.function(name, arguments)
            }
        };
        self.at(position, result)
    }

    /// Calls one of the interpreter's functions.
    pub(super) fn interpret(&mut self, name: &str, mut arguments: Vec<Dynamic>) -> Result<Dynamic> {
        let (engine, closure) = (
            self.session.engine()?,
            self.closures
                .last()
                .map(|open| &open.closure)
                .ok_or_else(|| unsupported(&format!("`{name}`")))?,
        );
        // A stop here would pass for a fault in the closure.
        let _whole = consort_host::monitor::Shield::raise();
        let result = closure.context(&engine, Position::NONE).call_native_fn_raw(
            name,
            false,
            &mut arguments.iter_mut().collect::<Vec<_>>(),
        );
        result.map_err(|failure| self.session.trace(*failure, &closure.function.file))
    }

    /// A function and what it has captured.
    pub(super) fn callable(
        &mut self,
        term: &Term,
        more: usize,
    ) -> Result<(std::rc::Rc<Function>, Vec<Term>)> {
        match (term, term.as_known::<FnPtr>()) {
            (Term::Function(function, captures), _) => Ok((function.clone(), captures.clone())),
            (_, Some(pointer)) => {
                let file = self.frame().file.clone();
                Ok((
                    self.session.sources.pointed_to(&file, &pointer, Some(more))?,
                    pointer.curry().iter().map(Term::captured).collect(),
                ))
            }
            _ => Err(term.mismatch("a function")),
        }
    }

    pub(super) fn function(&mut self, name: &str, arguments: Vec<Term>) -> Result<Term> {
        match &arguments[..] {
            [Term::Neighbours(radius, tests), given @ ..] => {
                return self.on_neighbours(name, *radius, tests, given);
            }
            [Term::Element(..), radius] if matches!(name, "neighbours" | "neighbors") => {
                return self.neighbours(radius);
            }
            [Term::Element(elements, _), given @ ..]
                if elements.member.declaration(name).is_ok_and(|own| own.action) =>
            {
                if !given.is_empty() {
                    return Err(Error::input(format!("`{name}` takes no arguments"))
                        .help("set the fields that steer it first"));
                }
                return self.write(&elements.member, name, &Term::literal(true)).map(|()| Term::nothing());
            }
            _ => {}
        }
        let is_compiled = COMPILED.contains(&name)
            || OPERATORS.iter().any(|(own, _)| *own == name)
            || FUNCTIONS.iter().any(|(own, ..)| *own == name);
        let known: Option<Vec<_>> = arguments.iter().map(known_value).collect();
        let adds_lists = name == "+" && arguments.iter().all(|argument| matches!(argument, Term::Vector(..)));
        if let Some(known) = known.filter(|_| (is_compiled && !adds_lists) || PURE.contains(&name)) {
            let is_literal = known.iter().all(|(_, is_literal)| *is_literal);
            return self.interpret(name, known.into_iter().map(|(value, _)| value).collect()).map(|value| {
                let is_rounded = matches!(name, "floor" | "ceil" | "ceiling" | "round" | "sign");
                let whole = value
                    .as_float()
                    .ok()
                    .filter(|value| is_rounded && value.fract() == 0.0 && value.abs() < 9e15);
                Term::known(whole.map_or(value, |whole| (whole as i64).into()), is_literal)
            });
        }
        let unit = |term: &Term| Ok::<_, Error>(Unit::parse(text(&term.datum("a unit")?)?)?);
        if let Some((&(_, operator), [left, right])) =
            OPERATORS.iter().find(|(own, _)| *own == name).zip(arguments.as_array())
        {
            return self.arithmetic(operator, left, right);
        } else if let Some((&(_, units, function), [argument])) =
            FUNCTIONS.iter().find(|(own, ..)| *own == name).zip(arguments.as_array())
        {
            return self.maths(name, units, function, argument);
        }
        match (name, &arguments[..]) {
            ("==" | "!=" | "<" | "<=" | ">" | ">=", [left, right]) => self.compare(name, left, right),
            ("-", [value]) => self.maths(name, Units::Kept, Unary::Negate, value),
            ("+" | "array", [value]) => Ok(value.clone()),
            ("!", [flag]) => {
                self.flag(flag).map(|flag| Term::Flag(self.formula.graph.unary(Unary::Not, flag)))
            }
            ("&" | "|", [a, b]) => {
                let (a, b) = (self.flag(a)?, self.flag(b)?);
                Ok(Term::Flag(self.formula.graph.binary(
                    if name == "&" { Binary::And } else { Binary::Or },
                    a,
                    b,
                )))
            }
            (".." | "..=", [from, to]) => {
                let bound = |term: &Term| {
                    term.datum("a loop's bound")
                        .map_err(|error| error.help("loop to a fixed bound, and `break` out early"))?
                        .integer()
                };
                Ok(Term::known(
                    Dynamic::from(bound(from)?..bound(to)?.saturating_add(i64::from(name == "..="))),
                    true,
                ))
            }
            ("with_unit", [value, name]) => {
                let target = unit(name)?;
                self.relabel(value, |own| {
                    if own.is_none() {
                        Ok((1.0, target.clone()))
                    } else {
                        Err(Error::input(format!("this is already {}", own.describe())))
                    }
                })
            }
            ("to" | "value", [value, target, temperature @ ..]) if temperature.len() < 2 => {
                let (target, kelvin) = (
                    unit(target)?,
                    temperature
                        .first()
                        .map(|own| crate::quantities::kelvin(&own.datum("the temperature")?))
                        .transpose()?,
                );
                self.relabel(value, |own| {
                    Ok((
                        own.factor_at(&target, kelvin)?,
                        if name == "to" { target.clone() } else { Unit::default() },
                    ))
                })
            }
            ("is_finite", [value]) => self
                .number(value)
                .map(|number| Term::Flag(self.formula.graph.unary(Unary::IsFinite, number.node))),
            ("to_int", [value]) => self.maths(name, Units::None, Unary::Truncate, value),
            ("to_float", [value]) => {
                self.number(value).map(|number| Term::Number(Number { is_whole: false, ..number }))
            }
            ("log", [_]) => Err(Error::input("`log` could mean two things").help("write ln(x) or log10(x)")),
            ("round", [value, decimals]) => {
                let scale = Term::literal(
                    10f64.powi(decimals.datum("the number of decimals")?.integer()?.clamp(-300, 300) as i32),
                );
                let scaled = self.arithmetic(Operator::Multiply, value, &scale)?;
                self.function("round", vec![scaled])
                    .and_then(|rounded| self.arithmetic(Operator::Divide, &rounded, &scale))
            }
            ("clamp", [value, low, high]) => self
                .arithmetic(Operator::Max, value, low)
                .and_then(|above| self.arithmetic(Operator::Min, &above, high)),
            ("select", [condition, yes, no]) => {
                self.flag(condition).map(|condition| self.merge(condition, yes.clone(), no.clone()))
            }
            ("sum", [vector]) => self.fold(Operator::Add, vector),
            ("min", [vector]) => self.fold(Operator::Min, vector),
            ("max", [vector]) => self.fold(Operator::Max, vector),
            ("len", [vector]) => self.property(vector, "len"),
            ("mean", [vector]) => {
                let (sum, len) = (self.fold(Operator::Add, vector)?, self.property(vector, "len")?);
                self.arithmetic(Operator::Divide, &sum, &len)
            }
            ("dot", [a, b]) => self
                .arithmetic(Operator::Multiply, a, b)
                .and_then(|products| self.fold(Operator::Add, &products)),
            ("norm", [vector]) => self
                .function("dot", vec![vector.clone(); 2])
                .and_then(|square| self.function("sqrt", vec![square])),
            ("cross", [a, b]) => {
                let mut turned = |vector: &Term, by: usize| match self.resolve(vector)? {
                    Term::Vector(items, _) if items.len() == 3 => {
                        Ok(Term::vector((0..3).map(|k| items[(k + by) % 3].clone())))
                    }
                    other => Err(other.mismatch("a vector of 3")),
                };
                let [a1, a2, b1, b2] = [turned(a, 1)?, turned(a, 2)?, turned(b, 1)?, turned(b, 2)?];
                let (first, second) = (
                    self.arithmetic(Operator::Multiply, &a1, &b2)?,
                    self.arithmetic(Operator::Multiply, &a2, &b1)?,
                );
                self.arithmetic(Operator::Subtract, &first, &second)
            }
            ("contains", [all, one]) => self.contains(all, one),
            ("random", []) => self.random().map(|node| Term::Number(Number::real(node, Unit::default()))),
            ("poisson", [_]) | ("binomial", [_, _]) => {
                let mut numbers = vec![self.formula.graph.constant(f64::INFINITY)];
                for given in &arguments {
                    let number = self.number(given)?;
                    numbers.push(self.convert(&number, &Unit::default())?);
                }
                let (last, draw) = (numbers.len() - 1, self.random()?);
                let count = consort_expr::Op::Count(numbers[last - 1], numbers[last], draw);
                Ok(Term::Number(Number::whole(self.formula.graph.add(count))))
            }
            ("normal", []) => {
                // Box and Muller's transform.
                let ([u, v], graph) = ([self.random()?, self.random()?], &mut self.formula.graph);
                let (one, turn) =
                    (graph.constant(1.0), graph.with(Binary::Multiply, v, std::f64::consts::TAU));
                let above_zero = graph.binary(Binary::Subtract, one, u);
                let (logarithm, cosine) = (graph.unary(Unary::Ln, above_zero), graph.unary(Unary::Cos, turn));
                let square = graph.with(Binary::Multiply, logarithm, -2.0);
                let radius = graph.unary(Unary::Sqrt, square);
                Ok(Term::Number(Number::real(
                    graph.binary(Binary::Multiply, radius, cosine),
                    Unit::default(),
                )))
            }
            ("neighbour" | "neighbor", [Term::Element(elements, from), steps @ ..]) => {
                let steps = steps
                    .iter()
                    .map(|step| Ok(items(&step.datum("a neighbour's offset")?)))
                    .collect::<Result<Vec<_>>>()?
                    .concat();
                if elements.grid()?.is_none() || !(1..=3).contains(&steps.len()) {
                    return Err(Error::input(
                        "only a grid's elements have neighbours, each at one to three whole offsets",
                    ));
                }
                let mut offset = *from;
                for (own, step) in offset.iter_mut().zip(&steps) {
                    *own = i64::from(*own)
                        .saturating_add(step.integer()?)
                        .try_into()
                        .map_err(|_| Error::input(format!("the offset {step} is too far")))?;
                }
                Ok(Term::Element(elements.clone(), offset))
            }
            ("at", [owner, place]) => match (owner.as_known::<FieldHandle>(), owner.as_known::<Series>()) {
                (Some(field), _) => self.sample(&field.of.member, &field.settable_name()?, place),
                (_, Some(series)) => self.series_at(series, place),
                _ => Err(owner.mismatch("a field or a series")),
            },
            ("assert", [condition, why @ ..]) if why.len() < 2 => {
                let why = why
                    .first()
                    .map(|why| why.datum("the message"))
                    .transpose()?
                    .map(|why| format!(": {why}"));
                let condition = self.flag(condition)?;
                self.require(
                    condition,
                    Error::failed(format!("an assertion failed{}", why.unwrap_or_default())),
                )
                .map(|()| Term::nothing())
            }
            ("curry", [function, more @ ..]) => {
                let file = self.frame().file.clone();
                let (function, captures) = match function.as_known::<FnPtr>() {
                    Some(pointer) if !pointer.is_curried() => {
                        (self.session.sources.pointed_to(&file, &pointer, None)?, Vec::new())
                    }
                    _ => self.callable(function, more.len())?,
                };
                Ok(Term::Function(function, [&captures, more].concat()))
            }
            ("call", [function, given @ ..]) => match self.callable(function, given.len())? {
                (function, captures) if function.parameters.len() == captures.len() + given.len() => {
                    self.inline(&function, captures, given.to_vec(), None)
                }
                _ => Err(Error::input(format!("this function does not take {} argument(s)", given.len()))),
            },
            _ if is_compiled => Err(Error::input(format!(
                "`{name}` does not take {} argument(s) in a compiled closure",
                arguments.len()
            ))),
            _ if self.session.has_function(name) || matches!(name, "print" | "debug" | "push") => {
                Err(unsupported(&format!("`{name}`")))
            }
            _ => {
                let (own, contents) =
                    (self.session.sources.functions.borrow(), self.formula.over.member.contents()?);
                let actions = contents.fields.iter().filter(|field| field.action).map(|field| &field.name);
                let known = COMPILED.into_iter().chain(FUNCTIONS.map(|(name, ..)| name)).chain([
                    "random",
                    "normal",
                    "poisson",
                    "binomial",
                    "neighbour",
                    "neighbours",
                    "min",
                    "max",
                ]);
                let near = consort_sdk::units::closest(
                    name,
                    known.chain(own.iter().chain(actions).map(String::as_str)),
                );
                Err(near.map_or_else(
                    || unsupported(&format!("`{name}`")),
                    |near| Error::unknown("function", name, [near]),
                ))
            }
        }
    }

    fn contains(&mut self, all: &Term, one: &Term) -> Result<Term> {
        if let Some(region) = all.as_known::<Region>() {
            let (place, unit) = self.place(one)?;
            return region.lower(self, place, &unit).map(Term::Flag);
        }
        let tests = match (all.as_known::<std::ops::Range<i64>>(), self.resolve(all)?) {
            (Some(range), _) => {
                let (above, below) = (
                    self.compare(">=", one, &Term::literal(range.start))?,
                    self.compare("<=", one, &Term::literal(range.end - 1))?,
                );
                return self.function("&", vec![above, below]);
            }
            (_, Term::Vector(items, _)) => {
                items.iter().map(|item| self.compare("==", one, item)).collect::<Result<Vec<_>>>()?
            }
            (_, Term::Known(list)) if list.value.is_array() && matches!(one, Term::Label(..)) => {
                let words = list.value.clone_cast::<rhai::Array>().into_iter();
                words.map(|word| self.compare("==", one, &Term::known(word, false))).collect::<Result<_>>()?
            }
            (_, other) => return Err(other.mismatch("a region, a range or a short list")),
        };
        tests.into_iter().try_fold(Term::literal(false), |any, test| self.function("|", vec![any, test]))
    }

    fn series_at(&mut self, series: Series, time: &Term) -> Result<Term> {
        let (clock, is_now) = (
            self.formula.over.member.clock.clone(),
            matches!(time, Term::Number(own) if Some(own.node) == self.time),
        );
        let series =
            series.on_calendar(self.simulation.upgrade().and_then(|simulation| simulation.calendar))?;
        if !is_now {
            let time = time
                .datum("a series' time, unless it is the present,")
                .and_then(|time| crate::time::duration(&time))?;
            return series.at(time).map(|value| Term::known(to_dynamic(value), false));
        }
        let live = self.live(
            format!("series {}", series.identity()),
            std::rc::Rc::new(move || series.at(clock.get())),
        )?;
        live.ok_or_else(|| Error::input("this series' values are too large to be read at each launch"))
    }
}

/// A term's value, and whether it is literal, if it is known and is no field.
fn known_value(term: &Term) -> Option<(Dynamic, bool)> {
    let is_field = |value: &Dynamic| value.is::<FieldHandle>() || value.is::<crate::selection::Selection>();
    match term {
        Term::Known(known)
            if is_field(&known.value)
                || known.value.as_array_ref().is_ok_and(|items| items.iter().any(is_field)) =>
        {
            None
        }
        Term::Known(known) => Some((known.value.clone(), known.is_literal)),
        Term::Vector(items, _) => {
            let (values, literals): (Vec<_>, Vec<bool>) =
                items.iter().map(known_value).collect::<Option<_>>()?;
            Some((Dynamic::from_array(values), !literals.contains(&false)))
        }
        _ => None,
    }
}
