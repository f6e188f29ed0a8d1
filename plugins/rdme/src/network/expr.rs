//! Formulas for rates, triggers and assignments: their values on the CPU, and their C++.

use crate::math;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    Below,
    AtMost,
    Equals,
    And,
    Or,
    Not,
    Exp,
    Ln,
    Sqrt,
    Abs,
    Floor,
    /// The second operand where the first holds, and else the third.
    Choose,
}

/// A test is one or zero.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(f64),
    /// A species' count or, once bound, any row of the state.
    Species(usize),
    /// One of a network's or, once bound, of a list of values.
    Constant(usize),
    Time,
    Apply(Op, Vec<Expr>),
}

/// A count less a whole number.
pub type Factor = (usize, f64);

impl Op {
    pub fn of<const N: usize>(self, operands: [Expr; N]) -> Expr {
        Expr::Apply(self, operands.into())
    }

    fn is_comparison(self) -> bool {
        matches!(self, Self::Below | Self::AtMost | Self::Equals)
    }
}

macro_rules! operators {
    ($($trait:ident $function:ident $op:ident),*) => {$(
        impl std::ops::$trait for Expr {
            type Output = Self;
            fn $function(self, other: Self) -> Self {
                Op::$op.of([self, other])
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

impl From<f64> for Expr {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl Expr {
    pub fn value(&self, species: &dyn Fn(usize) -> f64, constants: &[f64], time: f64) -> f64 {
        let (op, operands) = match self {
            Self::Number(number) => return *number,
            Self::Species(own) => return species(*own),
            Self::Constant(own) => return constants[*own],
            Self::Time => return time,
            Self::Apply(op, operands) => (op, operands),
        };
        let of = |n: usize| operands[n].value(species, constants, time);
        let a = of(0);
        match op {
            Op::Add => a + of(1),
            Op::Subtract => a - of(1),
            Op::Multiply => a * of(1),
            Op::Divide => a / of(1),
            Op::Power => math::power(a, of(1)),
            Op::Min => a.min(of(1)),
            Op::Max => a.max(of(1)),
            Op::Below => (a < of(1)).into(),
            Op::AtMost => (a <= of(1)).into(),
            Op::Equals => (a == of(1)).into(),
            Op::And => (a != 0.0 && of(1) != 0.0).into(),
            Op::Or => (a != 0.0 || of(1) != 0.0).into(),
            Op::Not => (a == 0.0).into(),
            Op::Exp => math::exp(a),
            Op::Ln => math::ln(a),
            Op::Sqrt => a.sqrt(),
            Op::Abs => a.abs(),
            Op::Floor => a.floor(),
            Op::Choose => of(if a != 0.0 { 1 } else { 2 }),
        }
    }

    /// For a bound one, where `n[row]`, `values` and `time` are in scope.
    pub fn code(&self) -> String {
        let (op, operands) = match self {
            Self::Number(number) => return format!("__longlong_as_double({}ll)", number.to_bits() as i64),
            Self::Species(row) => return format!("n[{row}]"),
            Self::Constant(slot) => return format!("values[{slot}]"),
            Self::Time => return "time".into(),
            Self::Apply(op, operands) => (op, operands),
        };
        let [a, b, c] = [0, 1, 2].map(|n| operands.get(n).map(Self::code).unwrap_or_default());
        match op {
            Op::Add => format!("add({a}, {b})"),
            Op::Subtract => format!("add({a}, -{b})"),
            Op::Multiply => format!("mul({a}, {b})"),
            Op::Divide => format!("({a} / {b})"),
            Op::Power => format!("power({a}, {b})"),
            Op::Min => format!("fmin({a}, {b})"),
            Op::Max => format!("fmax({a}, {b})"),
            Op::Below => format!("(double)({a} < {b})"),
            Op::AtMost => format!("(double)({a} <= {b})"),
            Op::Equals => format!("(double)({a} == {b})"),
            Op::And => format!("(double)({a} != 0 && {b} != 0)"),
            Op::Or => format!("(double)({a} != 0 || {b} != 0)"),
            Op::Not => format!("(double)({a} == 0)"),
            Op::Exp => format!("same_exp({a})"),
            Op::Ln => format!("same_ln({a})"),
            Op::Sqrt => format!("sqrt({a})"),
            Op::Abs => format!("fabs({a})"),
            Op::Floor => format!("floor({a})"),
            Op::Choose => format!("({a} != 0 ? {b} : {c})"),
        }
    }

    pub fn each_leaf(&self, visit: &mut dyn FnMut(&Self)) {
        match self {
            Self::Apply(_, operands) => operands.iter().for_each(|own| own.each_leaf(visit)),
            leaf => visit(leaf),
        }
    }

    pub fn has(&self, is_wanted: &dyn Fn(&Self) -> bool) -> bool {
        let mut is_found = false;
        self.each_leaf(&mut |leaf| is_found |= is_wanted(leaf));
        is_found
    }

    pub fn has_time(&self) -> bool {
        self.has(&|leaf| *leaf == Self::Time)
    }

    /// Adds what it compares the time with. It is false if the time is used in any other way.
    pub fn find_deadlines(&self, found: &mut Vec<Self>) -> bool {
        match self {
            Self::Apply(op, operands) => match &operands[..] {
                [Self::Time, other] | [other, Self::Time] if op.is_comparison() && !other.has_time() => {
                    found.push(other.clone());
                    true
                }
                all => all.iter().fold(true, |is_sound, own| own.find_deadlines(found) & is_sound),
            },
            leaf => *leaf != Self::Time,
        }
    }

    /// As a coefficient that `is_fixed` times powers or falling factorials of counts, if it is that.
    pub fn as_product(&self, is_fixed: &dyn Fn(&Self) -> bool) -> Option<(Self, Vec<Factor>)> {
        let (coefficient, mut factors) = self.factors(is_fixed)?;
        factors.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let is_sound = |&(species, less): &Factor| less == 0.0 || factors.contains(&(species, less - 1.0));
        factors.iter().all(is_sound).then_some((coefficient, factors.clone()))
    }

    fn factors(&self, is_fixed: &dyn Fn(&Self) -> bool) -> Option<(Self, Vec<Factor>)> {
        match self {
            _ if is_fixed(self) => Some((self.clone(), Vec::new())),
            Self::Species(own) => Some((1.0.into(), vec![(*own, 0.0)])),
            Self::Apply(op, operands) => match (op, &operands[..]) {
                (Op::Subtract, [Self::Species(own), Self::Number(less)]) => {
                    Some((1.0.into(), vec![(*own, *less)]))
                }
                (Op::Multiply, [a, b]) => {
                    let (a, b) = (a.factors(is_fixed)?, b.factors(is_fixed)?);
                    Some((a.0 * b.0, [a.1, b.1].concat()))
                }
                (Op::Divide, [a, b]) if is_fixed(b) => {
                    a.factors(is_fixed).map(|own| (own.0 / b.clone(), own.1))
                }
                (Op::Power, [a, Self::Number(times)]) if [1.0, 2.0, 3.0, 4.0].contains(times) => a
                    .factors(is_fixed)
                    .map(|own| (Op::Power.of([own.0, (*times).into()]), own.1.repeat(*times as usize))),
                _ => None,
            },
            _ => None,
        }
    }
}
