//! CP2K's 35 operators. Each is a sum of at most three products of something done to a and something done to b.

use consort_sdk::{Error, Given, Result};

use crate::polynomial::Polynomial;

/// What is done to one function, along an axis.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Differentiate(usize),
    /// Multiplies by the distance from its centre.
    Lever(usize),
    /// Multiplies by that distance and twice its exponent.
    Pull(usize),
}

#[derive(Clone, PartialEq)]
pub struct Term {
    pub factor: f64,
    /// For a, and for b.
    pub actions: [Vec<Action>; 2],
}

#[derive(Clone, PartialEq)]
pub struct Operator {
    pub name: String,
    pub func: i64,
    pub terms: Vec<Term>,
}

impl Action {
    pub fn apply(self, polynomial: &Polynomial, exponent: f64) -> Polynomial {
        match self {
            Self::Differentiate(axis) => polynomial.slope(axis, exponent),
            Self::Lever(axis) => polynomial.times(axis),
            Self::Pull(axis) => polynomial.times(axis).scaled(2.0 * exponent),
        }
    }
}

fn all() -> Vec<Operator> {
    use Action::{Differentiate as D, Lever, Pull};
    let term = |factor, a: &[Action], b: &[Action]| Term { factor, actions: [a.to_vec(), b.to_vec()] };
    let both = |factor, actions: &[Action]| term(factor, actions, actions);
    let mut all = Vec::new();
    let mut add = |name: String, func: usize, terms| all.push(Operator { name, func: func as i64, terms });
    add("density".into(), 100, vec![both(1.0, &[])]);
    add("tau".into(), 200, (0..3).map(|i| both(0.5, &[D(i)])).collect());
    let axes = || ["x", "y", "z"].into_iter().enumerate();
    for ((i, x), (next, y)) in axes().zip(axes().cycle().skip(1)) {
        let (left, right) = (|factor| term(factor, &[D(i)], &[]), |factor| term(factor, &[], &[D(i)]));
        add(format!("current_{x}"), 301 + i, vec![right(1.0), left(-1.0)]);
        for (j, lever) in axes() {
            let terms = vec![term(1.0, &[], &[D(i), Lever(j)]), term(-1.0, &[D(i)], &[Lever(j)])];
            add(format!("current_{x}_moment_{lever}"), 411 + 10 * i + j, terms);
        }
        add(format!("gradient_{x}"), 501 + i, vec![right(1.0), left(1.0)]);
        add(format!("slopes_{x}"), 601 + i, vec![both(1.0, &[D(i)])]);
        add(format!("curvatures_{x}{y}"), 701 + i, vec![both(1.0, &[D(i), D(next)])]);
        add(format!("curvatures_{x}{x}"), 801 + i, vec![both(1.0, &[D(i), D(i)])]);
        add(format!("move_a_{x}"), 901 + i, vec![left(-1.0)]);
        add(format!("move_b_{x}"), 904 + i, vec![right(-1.0)]);
        add(format!("core_{x}"), 1001 + i, vec![term(1.0, &[Pull(i)], &[])]);
    }
    all
}

impl Operator {
    /// `usual` is CP2K's number of the one that is taken if none is given.
    pub fn new(given: &Given, usual: i64) -> Result<Self> {
        let all = all();
        let numbered = |func: i64| {
            let help =
                "give 100, 200, 301–303, 411–433, 501–503, 601–603, 701–703, 801–803, 901–906 or 1001–1003";
            let found = all.iter().find(|own| own.func == func);
            found.ok_or_else(|| Error::input(format!("no operator has the number {func}")).help(help))
        };
        let found = match given {
            Given::Nothing => numbered(usual),
            Given::Whole(func) => numbered(*func),
            Given::Text(name) => (all.iter().find(|own| own.name == *name))
                .ok_or_else(|| Error::unknown("operator", name, all.iter().map(|own| own.name.as_str()))),
            other => Err(other.mismatch("an operator's name or number")),
        };
        found.cloned().map_err(|error| error.parameter("operator"))
    }

    /// Whether it stays the same when a and b change places.
    pub fn is_density(&self) -> bool {
        self.func == 100
    }

    pub fn is_symmetric(&self) -> bool {
        let mirrors =
            |a: &Term, b: &Term| a.factor == b.factor && a.actions.iter().eq(b.actions.iter().rev());
        self.terms.iter().all(|a| self.terms.iter().any(|b| mirrors(a, b)))
    }

    /// How much it raises the degree of a, or of b.
    pub fn raise(&self, side: usize) -> usize {
        self.terms.iter().map(|term| term.actions[side].len()).max().unwrap_or(0)
    }

    /// The power of length by which it divides.
    pub fn order(&self) -> i32 {
        let actions = self.terms[0].actions.iter().flatten();
        actions.map(|action| if matches!(action, Action::Lever(_)) { -1 } else { 1 }).sum()
    }
}
