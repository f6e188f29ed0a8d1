//! Operators on numbers, quantities and arrays. They replace Rhai's own, in which `1/2` is 0,
//! `1e-20 == 0.0` is true, and values of different types are quietly unequal.

use std::any::TypeId;
use std::cmp::Ordering;

use consort_expr::Binary;
use consort_formats::{Array, Data, Datum, Quantity, memory, same_nodes, strided_offsets};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use rhai::Dynamic;

use crate::bindings::{Bindings, any, data};
use crate::convert::to_dynamic;

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    Min,
    Max,
    Hypot,
    Atan2,
}

/// The first six are operators, and the rest functions.
pub const OPERATORS: [(&str, Operator); 10] = {
    use Operator::*;
    [
        ("+", Add),
        ("-", Subtract),
        ("*", Multiply),
        ("/", Divide),
        ("%", Remainder),
        ("**", Power),
        ("min", Min),
        ("max", Max),
        ("hypot", Hypot),
        ("atan2", Atan2),
    ]
};

type Test = fn(Option<Ordering>) -> bool;

pub fn register(bindings: &mut Bindings) {
    use Operator::*;
    let (integer, float, list) = (TypeId::of::<i64>(), TypeId::of::<f64>(), TypeId::of::<rhai::Array>());
    // Rhai has functions for the exact numeric pairs, which would come before one for any pair.
    let pairs = [[any(), any()], [integer, integer], [integer, float], [float, integer], [float, float]];
    let tests: [(&str, Test); 6] = [
        ("==", |order| order == Some(Ordering::Equal)),
        ("!=", |order| order != Some(Ordering::Equal)),
        ("<", |order| order.is_some_and(Ordering::is_lt)),
        ("<=", |order| order.is_some_and(Ordering::is_le)),
        (">", |order| order.is_some_and(Ordering::is_gt)),
        (">=", |order| order.is_some_and(Ordering::is_ge)),
    ];
    for types in &pairs {
        for (name, operator) in OPERATORS {
            bindings.typed(name, types, move |operands| apply(operator, &operands[0], &operands[1]));
        }
        for (name, test) in tests {
            bindings.raw(name, types, move |_, operands| {
                match operands[0].is_unit() || operands[1].is_unit() {
                    // Anything may be compared with nothing, and a field need not be computed for it.
                    true if matches!(name, "==" | "!=") => {
                        Ok(((operands[0].is_unit() == operands[1].is_unit()) == (name == "==")).into())
                    }
                    _ => data(operands)
                        .and_then(|operands| compare(test, &operands[0], &operands[1]))
                        .map(to_dynamic),
                }
            });
        }
        for (name, operator) in OPERATORS.into_iter().take(6).filter(|_| types[0] != any()) {
            bindings.changing(&format!("{name}="), types, move |_, operands| {
                let values = data(operands)?;
                apply(operator, &values[0], &values[1]).map(|result| *operands[0] = to_dynamic(result))
            });
        }
    }
    bindings.raw("+", &[list, list], |_, lists| {
        refuse_joining_numbers(lists)?;
        Ok([lists[0].clone(), lists[1].clone()].map(|list| list.cast::<rhai::Array>()).concat().into())
    });
    for more in [list, any()] {
        bindings.changing("+=", &[list, more], |_, operands| {
            refuse_joining_numbers(operands)?;
            let more =
                operands[1].clone().try_cast_result::<rhai::Array>().unwrap_or_else(|single| vec![single]);
            operands[0].write_lock::<rhai::Array>().expect("Rhai matched the type").extend(more);
            Ok(())
        });
    }
    bindings.typed("contains", &[list, TypeId::of::<Array>()], |given| {
        let none = Datum::Array(
            given[1].array().map(|array| array.with_data(Data::Bool(vec![false; array.size()])))?,
        );
        let equal = |item: &Datum| compare(|order| order == Some(Ordering::Equal), &given[1], item);
        crate::convert::items(&given[0])
            .iter()
            .try_fold(none, |mask, item| logic(&mask, &equal(item)?, |a, b| a | b))
    });
    bindings.function("-", 1..=1, |operand| apply(Multiply, &operand[0], &Datum::Integer(-1)));
    bindings.function("clamp", 3..=3, |given| apply(Min, &apply(Max, &given[0], &given[1])?, &given[2]));
    bindings.function("!", 1..=1, |operand| match &operand[0] {
        Datum::Bool(flag) => Ok(Datum::Bool(!flag)),
        other => logic(other, other, |flag, _| !flag),
    });
    let masks = [TypeId::of::<Array>(); 2];
    bindings.typed("&", &masks, |masks| logic(&masks[0], &masks[1], |a, b| a & b));
    bindings.typed("|", &masks, |masks| logic(&masks[0], &masks[1], |a, b| a | b));
}

/// Rhai's `+` on a list joins. On numbers that would pass for a sum.
fn refuse_joining_numbers(operands: &[&mut Dynamic]) -> Result<()> {
    let is_number =
        |value: &Dynamic| value.is_int() || value.is_float() || value.is::<Quantity>() || value.is::<Array>();
    let numeric = |value: &Dynamic| {
        value
            .as_array_ref()
            .map_or_else(|_| is_number(value), |items| !items.is_empty() && items.iter().all(is_number))
    };
    if numeric(operands[1]) && numeric(operands[0]) {
        return Err(Error::input("this would lengthen the list of numbers, and not add to them")
            .help("write array(a) + b to add; or concat(a, b) or a.push(b) to lengthen"));
    }
    Ok(())
}

pub fn is_single(datum: &Datum) -> bool {
    !matches!(datum, Datum::List(_) | Datum::Array(_))
}

pub fn apply(operator: Operator, left: &Datum, right: &Datum) -> Result<Datum> {
    if let (Datum::Integer(a), Datum::Integer(b)) = (left, right)
        && let Some(exact) = operator.on_integers(*a, *b)
    {
        return Ok(Datum::Integer(exact));
    }
    if is_single(left) && is_single(right) {
        let (a, b) = (left.quantity()?, right.quantity()?);
        let (unit, function) = operator.plan(&a.unit, &b.unit, Some(b.value))?;
        let value = function(a.value, b.value);
        return match value.is_finite() || !(a.value.is_finite() && b.value.is_finite()) {
            true => Ok(Datum::Number(Quantity { value, unit })),
            false if b.value == 0.0 => Err(Error::input("division by zero")),
            false => Err(Error::input(format!(
                "cannot {} {a} and {b}: the result is no finite number",
                operator.verb()
            ))),
        };
    }
    let (a, b) = (left.array()?, right.array()?);
    let (x, y) = (a.numbers()?, b.numbers()?);
    let (unit, function) = operator.plan(&a.unit, &b.unit, y.first().copied().filter(|_| y.len() == 1))?;
    let whole = |array: &Array| matches!(array.data(), Data::Integer(_) | Data::Bool(_));
    let single = |array: &Array| matches!(array.data(), Data::F32(_));
    let result = broadcast([&a, &b], |places| {
        let values = places.map(|[i, j]| function(x[i], y[j]));
        if (single(&a) && (single(&b) || b.size() == 1)) || (single(&b) && a.size() == 1) {
            return Data::F32(values.map(|value| value as f32).collect());
        }
        let values: Vec<_> = values.collect();
        let stays_whole =
            whole(&a) && whole(&b) && values.iter().all(|value| value.fract() == 0.0 && value.abs() < 9e15);
        if stays_whole {
            Data::Integer(values.into_iter().map(|value| value as i64).collect())
        } else {
            Data::F64(values)
        }
    });
    Ok(Datum::Array(result?.with_unit(unit)))
}

impl Operator {
    fn verb(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Subtract => "subtract",
            Self::Multiply => "multiply",
            Self::Divide | Self::Remainder => "divide",
            Self::Power => "take the power of",
            Self::Min | Self::Max => "compare",
            Self::Hypot | Self::Atan2 => "combine",
        }
    }

    /// The result, if it is an integer too.
    fn on_integers(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b).filter(|quotient| quotient * b == a),
            Self::Remainder => {
                a.checked_rem(b).map(|rest| if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest })
            }
            Self::Power => a.checked_pow(b.try_into().ok()?),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::Hypot | Self::Atan2 => None,
        }
    }

    pub fn function(self) -> Binary {
        match self {
            Self::Add => Binary::Add,
            Self::Subtract => Binary::Subtract,
            Self::Multiply => Binary::Multiply,
            Self::Divide => Binary::Divide,
            Self::Remainder => Binary::Remainder,
            Self::Power => Binary::Power,
            Self::Min => Binary::Min,
            Self::Max => Binary::Max,
            Self::Hypot => Binary::Hypot,
            Self::Atan2 => Binary::Atan2,
        }
    }

    /// The result's unit, and the function of the bare values.
    fn plan(
        self,
        left: &Unit,
        right: &Unit,
        only: Option<f64>,
    ) -> Result<(Unit, impl Fn(f64, f64) -> f64 + use<>)> {
        let ((unit, right_factor, factor), function) = (self.units(left, right, only)?, self.function());
        Ok((unit, move |a: f64, b: f64| factor * function.of(a, b * right_factor)))
    }

    /// The result's unit, and the factors for the right side and the result. `only` is the right side's
    /// one value, if it has one.
    pub fn units(self, left: &Unit, right: &Unit, only: Option<f64>) -> Result<(Unit, f64, f64)> {
        let (mut right_factor, mut factor) = (1.0, 1.0);
        let unit = match self {
            Self::Multiply | Self::Divide => {
                let product = left.times(&if self == Self::Divide { right.inverse() } else { right.clone() });
                factor = product.1;
                product.0
            }
            Self::Power if !right.is_none() => {
                return Err(Error::input(format!("an exponent cannot be {}", right.describe())));
            }
            Self::Power if left.is_none() => Unit::default(),
            Self::Power => left.pow(only.ok_or_else(|| {
                Error::input(format!("{} takes only a single exponent", left.describe()))
            })?)?,
            _ => {
                right_factor = common(self.verb(), left, right)?;
                if self == Self::Atan2 { Unit::default() } else { left.clone() }
            }
        };
        Ok((unit, right_factor, factor))
    }
}

/// The factor that takes `right` to the unit of `left`.
pub fn common(verb: &str, left: &Unit, right: &Unit) -> Result<f64> {
    if left == right {
        return Ok(1.0);
    }
    right.factor_to(left).map_err(|cause| {
        let error = Error::input(format!("cannot {verb} {} and {}", left.describe(), right.describe()));
        match cause.help {
            Some(help) => error.help(format!("{}: {help}", cause.message)),
            None if left.is_none() || right.is_none() => {
                error.help("give the plain number its unit, as in 2.nm; a zero too")
            }
            None => error.help("their dimensions differ: check the formula"),
        }
    })
}

/// Compares `a` with `b` in another unit. The conversion's own rounding makes no difference, so
/// 0.3 nm is 3 Å whichever side it is on.
fn order(a: f64, b: f64, factor: f64) -> Option<Ordering> {
    let equal = factor != 1.0 && a.is_finite() && (a - b * factor).abs() <= 4.0 * f64::EPSILON * a.abs();
    if equal { Some(Ordering::Equal) } else { a.partial_cmp(&(b * factor)) }
}

fn compare(test: Test, left: &Datum, right: &Datum) -> Result<Datum> {
    let unlike = || Error::input(format!("cannot compare {} and {}", left.describe(), right.describe()));
    let found = match (left, right) {
        (Datum::Integer(a), Datum::Integer(b)) => a.partial_cmp(b),
        (Datum::Text(a), Datum::Text(b)) => a.partial_cmp(b),
        (Datum::Bool(a), Datum::Bool(b)) => a.partial_cmp(b),
        (Datum::Array(_), _) | (_, Datum::Array(_)) => {
            let (a, b) = (left.array()?, right.array()?);
            let mask = if let (Data::Text(x), Data::Text(y)) = (a.data(), b.data()) {
                broadcast([&a, &b], |places| {
                    Data::Bool(places.map(|[i, j]| test(x[i].partial_cmp(&y[j]))).collect())
                })
            } else {
                let (x, y, factor) = (a.numbers()?, b.numbers()?, common("compare", &a.unit, &b.unit)?);
                broadcast([&a, &b], |places| {
                    Data::Bool(places.map(|[i, j]| test(order(x[i], y[j], factor))).collect())
                })
            };
            return mask.map(Datum::Array);
        }
        _ => {
            let (a, b) = left.quantity().and_then(|a| Ok((a, right.quantity()?))).map_err(|_| unlike())?;
            order(a.value, b.value, common("compare", &a.unit, &b.unit)?)
        }
    };
    Ok(Datum::Bool(test(found)))
}

pub fn flags(mask: &Array) -> Result<&[bool]> {
    match mask.data() {
        Data::Bool(flags) => Ok(flags),
        _ => Err(Error::input("expected a mask of true and false")
            .help("make one by comparing, as in table.charge > 0.e")),
    }
}

fn logic(left: &Datum, right: &Datum, join: fn(bool, bool) -> bool) -> Result<Datum> {
    let (a, b) = (left.array()?, right.array()?);
    let (x, y) = (flags(&a)?, flags(&b)?);
    broadcast([&a, &b], |places| Data::Bool(places.map(|[i, j]| join(x[i], y[j])).collect()))
        .map(Datum::Array)
}

/// Pairs up arrays as NumPy does, and lets `fill` make the result from each value's place in each.
pub fn broadcast<const N: usize>(
    arrays: [&Array; N],
    fill: impl FnOnce(&mut dyn Iterator<Item = [usize; N]>) -> Data,
) -> Result<Array> {
    let rank = arrays.iter().map(|array| array.shape().len()).max().unwrap_or(1);
    let padded = arrays.map(|array| [&vec![1; rank - array.shape().len()], array.shape()].concat());
    let shape: Vec<_> = (0..rank)
        .map(|axis| padded.iter().map(|own| own[axis]).find(|&count| count != 1).unwrap_or(1))
        .collect();
    if padded.iter().any(|own| own.iter().zip(&shape).any(|(&own, &full)| own != 1 && own != full)) {
        return Err(Error::input(format!("the shapes {:?} do not match", arrays.map(Array::shape)))
            .help("counted from the last, axes must be equal or of length 1"));
    }
    let mut grids = arrays.iter().filter_map(|array| array.grid.as_ref());
    let grid = grids.next().filter(|grid| shape.starts_with(&grid.counts));
    if grid.is_some_and(|grid| grids.any(|other| !same_nodes(grid, other))) {
        return Err(Error::input("the maps lie on different grids")
            .help("give both the same origin, spacing and counts"));
    }
    let size = memory::room_for("the result", &shape, 8)?;
    let data = if arrays.iter().all(|array| array.size() == 1 || array.size() == size) {
        let steps = arrays.map(|array| usize::from(array.size() != 1));
        fill(&mut (0..size).map(|index| steps.map(|step| step * index)))
    } else {
        let stride =
            |own: &[usize], axis: usize| if own[axis] == 1 { 0 } else { own[axis + 1..].iter().product() };
        let mut walks = padded.map(|own| {
            strided_offsets(&shape, &(0..rank).map(|axis| stride(&own, axis)).collect::<Vec<_>>())
        });
        fill(&mut (0..size).map(|_| walks.each_mut().map(|walk| walk.next().unwrap_or(0))))
    };
    let mut result = Array::new(data, &shape);
    result.grid = grid.cloned();
    Ok(result)
}
