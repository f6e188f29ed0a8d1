//! Couplings: a field of one member feeds a field of another, on the device, with its unit checked.
//!
//! A level, such as a temperature, has one writer. An amount, such as an energy, may have many, and is booked.

mod grant;
mod inlet;
mod integral;
mod ledger;
mod level;
mod queue;
mod standing;
mod tasks;
mod wiring;

use std::rc::Rc;

use consort_expr::Binary;
use consort_sdk::manifest::{Field, Values};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result, Time};

use crate::mapping::{Mapping, Route};
use crate::pass::{Expression, Recipe, Source};
use crate::{Elements, Member};
pub use ledger::Account;
pub(crate) use level::Hold;
pub(crate) use standing::Feeds;
pub use wiring::Link;
pub(crate) use wiring::Wiring;

/// A member's field.
pub type Port = (Rc<Member>, String);

pub struct Coupling {
    pub source: Recipe,
    /// Such as "a.heat".
    pub source_name: String,
    pub target: Port,
    pub route: Route,
    /// By default it follows from the two sides. One that acts whenever its source changes is left with none.
    pub period: Option<Time>,
    /// Whether a level is interpolated across the period, and whether a rate is integrated over it.
    pub interpolates: bool,
    pub integrates: bool,
    /// How often, if not at each step.
    pub substep: Option<Time>,
    /// Fields of the source's elements: one that is set to what each was granted, and one that this is taken from.
    pub granted: Option<Port>,
    pub debit: Option<Port>,
    /// The share of a transfer that may go missing.
    pub max_leak: Option<f64>,
}

impl Coupling {
    fn name(&self) -> String {
        format!("{} to {}.{}", self.source_name, self.target.0.name, self.target.1)
    }

    fn label(&self) -> &str {
        &self.route.label
    }

    fn field(&self) -> Result<Field> {
        self.target.0.input(&self.target.1)
    }

    fn elements(&self) -> Result<Elements> {
        Elements::of(&self.target.0, &self.target.1)
    }

    fn has_target_of(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.target.0, &other.target.0) && self.target.1 == other.target.1
    }

    fn target_sources(&self) -> Result<Vec<Source>> {
        Source::of_field(&self.target.0, &self.target.1)
    }

    fn is_whole(&self) -> Result<bool> {
        let field = self.field()?;
        Ok(field.extensive && (field.values == Values::Whole || self.route.mapping == Some(Mapping::Integer)))
    }

    fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        self.target.0.runtime.timed("couplings", work)
    }

    /// What takes a unit to the target's, and whether it is a rate, which counts over the whole period.
    fn factor_from(&self, own: &Unit) -> Result<(f64, bool)> {
        let field = self.field()?;
        let (unit, (amount, rate_factor)) = (Unit::parse(&field.unit)?, own.times(&Unit::parse("s")?));
        match (own.factor_to(&unit), amount.factor_to(&unit), self.period) {
            (Ok(factor), ..) => Ok((factor, false)),
            (_, Ok(factor), Some(period)) if field.requests => {
                Ok((factor * rate_factor * period.seconds(), true))
            }
            (Err(error), ..) => Err(Error::from(error).within(self.name())),
        }
    }

    /// Values in the target's unit and order of components.
    fn fitted(&self, mut values: Expression) -> Result<Expression> {
        let (field, factor) = (self.field()?, self.factor_from(&values.unit)?.0);
        let given = &values.components;
        let mismatch = || {
            let spell = |names: &[String]| match names.is_empty() {
                true => "a single value".to_owned(),
                false => format!("the components {}", names.join(", ")),
            };
            Error::input(format!(
                "{}: this gives {}, and the target has {}",
                self.name(),
                spell(given),
                spell(&field.components)
            ))
            .help("take one component, as in field.x, or make the vector with `map`")
        };
        // A vector in the plane has no z.
        let place = |name: &String| {
            given
                .iter()
                .position(|own| own == name)
                .map(Some)
                .or((name == "z" && *given == ["x", "y"]).then_some(None))
        };
        let order: Option<Vec<_>> = match field.components.is_empty() {
            true => given.is_empty().then(|| vec![Some(0)]),
            false => field.components.iter().map(place).collect(),
        };
        let (order, graph) = (order.ok_or_else(mismatch)?, &mut values.formula.graph);
        let plain = values
            .plain
            .filter(|_| factor == 1.0)
            .and_then(|all| order.iter().map(|&k| Some(all[k?].clone())).collect());
        let zero = graph.constant(0.0);
        let fitted = order
            .iter()
            .map(|k| k.map_or(zero, |k| graph.with(Binary::Multiply, values.values[k], factor)))
            .collect();
        let kind = if factor == 1.0 { values.kind } else { Values::Real };
        Ok(Expression {
            values: fitted,
            plain,
            kind,
            unit: Unit::parse(&field.unit)?,
            components: field.components,
            ..values
        })
    }
}
