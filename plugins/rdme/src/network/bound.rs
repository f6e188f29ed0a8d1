//! Formulas with their fixed parts worked out. Those go in a list, so that a new value changes no code.

use super::expr::{Expr, Factor};

pub struct Binder {
    pub constants: Vec<f64>,
    /// For each constant that changes by itself or between replicates, its row of the state.
    pub rows: Vec<Option<usize>>,
    pub values: Vec<f64>,
}

#[derive(PartialEq)]
pub enum Propensity {
    /// One of the values, times counts.
    Product(usize, Vec<Factor>),
    Formula(Expr),
}

impl Binder {
    pub fn is_fixed(&self, formula: &Expr) -> bool {
        !formula.has(&|leaf| match leaf {
            Expr::Constant(own) => self.rows[*own].is_some(),
            leaf => !matches!(leaf, Expr::Number(_)),
        })
    }

    /// Of a formula that is fixed.
    pub fn value(&self, formula: &Expr) -> f64 {
        formula.value(&|_| f64::NAN, &self.constants, f64::NAN)
    }

    fn keep(&mut self, formula: &Expr) -> usize {
        self.values.push(self.value(formula));
        self.values.len() - 1
    }

    pub fn bind(&mut self, formula: &Expr) -> Expr {
        match formula {
            _ if self.is_fixed(formula) => Expr::Constant(self.keep(formula)),
            Expr::Constant(own) => Expr::Species(self.rows[*own].expect("it is not fixed")),
            Expr::Apply(op, operands) => {
                Expr::Apply(*op, operands.iter().map(|own| self.bind(own)).collect())
            }
            leaf => leaf.clone(),
        }
    }

    pub fn propensity(&mut self, law: &Expr) -> Propensity {
        match law.as_product(&|part| self.is_fixed(part)) {
            Some((coefficient, factors)) => Propensity::Product(self.keep(&coefficient), factors),
            None => Propensity::Formula(self.bind(law)),
        }
    }
}

impl Propensity {
    #[inline(always)]
    pub fn value(&self, row: &dyn Fn(usize) -> f64, values: &[f64], time: f64) -> f64 {
        match self {
            Self::Product(slot, factors) => {
                factors.iter().fold(values[*slot], |product, &(own, less)| product * (row(own) - less))
            }
            Self::Formula(formula) => formula.value(row, values, time),
        }
    }

    pub fn code(&self) -> String {
        let factor = |product: String, &(own, less): &Factor| {
            if less == 0.0 {
                format!("mul({product}, n[{own}])")
            } else {
                format!("mul({product}, n[{own}] - {less})")
            }
        };
        match self {
            Self::Product(slot, factors) => factors.iter().fold(format!("values[{slot}]"), factor),
            Self::Formula(formula) => formula.code(),
        }
    }

    pub fn each_row(&self, visit: &mut dyn FnMut(usize)) {
        match self {
            Self::Product(_, factors) => factors.iter().for_each(|own| visit(own.0)),
            Self::Formula(formula) => formula.each_leaf(&mut |leaf| {
                if let Expr::Species(own) = leaf {
                    visit(*own);
                }
            }),
        }
    }
}
