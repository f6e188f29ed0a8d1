//! Arithmetic on a [`Sheet`](crate::Sheet)'s values, written as on numbers.

use std::cell::RefCell;
use std::ops;

use crate::{Binary, Graph, Node, Op, Unary};

/// A number for each element. A flag is 0 or 1. An `f64` beside it becomes part of the kernel's source.
#[derive(Clone, Copy)]
pub struct Val<'a> {
    pub(crate) graph: &'a RefCell<Graph>,
    pub node: Node,
}

/// A [`Val`] or a constant.
pub trait Operand: Copy {
    fn node(self, graph: &RefCell<Graph>) -> Node;
}

impl Operand for Val<'_> {
    fn node(self, _: &RefCell<Graph>) -> Node {
        self.node
    }
}

impl Operand for f64 {
    fn node(self, graph: &RefCell<Graph>) -> Node {
        graph.borrow_mut().constant(self)
    }
}

macro_rules! methods {
    ($($one:ident $unary:ident),*; $($two:ident $binary:ident),*) => {
        $(#[must_use] pub fn $one(self) -> Self {
            self.unary(Unary::$unary)
        })*
        $(#[must_use] pub fn $two(self, other: impl Operand) -> Self {
            self.binary(Binary::$binary, other)
        })*
    };
}

impl Val<'_> {
    methods!(abs Abs, floor Floor, sqrt Sqrt, cbrt Cbrt, exp Exp, ln Ln, sin Sin, cos Cos, is_finite IsFinite;
        min Min, max Max, pow Power, below Less, at_most AtMost, equals Equal);

    #[must_use]
    pub fn above(self, other: impl Operand) -> Self {
        self.beside(other).below(self)
    }

    #[must_use]
    pub fn at_least(self, other: impl Operand) -> Self {
        self.beside(other).at_most(self)
    }

    /// `yes` where this flag holds, and `no` elsewhere.
    #[must_use]
    pub fn choose(self, yes: impl Operand, no: impl Operand) -> Self {
        let (yes, no) = (yes.node(self.graph), no.node(self.graph));
        Self { node: self.graph.borrow_mut().select(self.node, yes, no), ..self }
    }

    /// Its value, if that is a constant.
    pub fn constant(self) -> Option<f64> {
        self.graph.borrow().value(self.node)
    }

    /// Uniform in [0, 1), for this id. It follows from the sheet's key and the draw's number.
    #[must_use]
    pub fn random(self, draw: u16) -> Self {
        let salt = 0.0.node(self.graph);
        Self { node: self.graph.borrow_mut().add(Op::Random(draw, self.node, salt)), ..self }
    }

    /// How many of so many trials succeed, from a uniform draw.
    #[must_use]
    pub fn binomial(self, chance: Self, draw: Self) -> Self {
        Self { node: self.graph.borrow_mut().add(Op::Count(self.node, chance.node, draw.node)), ..self }
    }

    fn beside(self, other: impl Operand) -> Self {
        Self { node: other.node(self.graph), ..self }
    }

    fn unary(self, function: Unary) -> Self {
        Self { node: self.graph.borrow_mut().unary(function, self.node), ..self }
    }

    fn binary(self, function: Binary, other: impl Operand) -> Self {
        let other = other.node(self.graph);
        Self { node: self.graph.borrow_mut().binary(function, self.node, other), ..self }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $function:ident),*) => {$(
        impl<T: Operand> ops::$operator<T> for Val<'_> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.binary(Binary::$function, other)
            }
        }
        impl<'a> ops::$operator<Val<'a>> for f64 {
            type Output = Val<'a>;
            fn $method(self, other: Val<'a>) -> Val<'a> {
                other.beside(self).binary(Binary::$function, other)
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);
operators!(BitAnd bitand And, BitOr bitor Or);

impl ops::Neg for Val<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(Unary::Negate)
    }
}

impl ops::Not for Val<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}
