//! Compiles a closure to a formula, by running it once on symbols.
//!
//! What is the same for every element is worked out at once. Branches become selections, loops are
//! unrolled, and functions are inlined. Units are checked here, and leave only factors behind.

mod elements;
mod expressions;
mod functions;
mod neighbours;
mod numbers;
mod statements;
mod term;

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use consort_expr::Node;
use consort_formats::Array;
use consort_host::Elements;
use consort_host::pass::{Formula, Source};
use consort_sdk::{Error, Result};
use rhai::Position;

use crate::closure::Closure;
use crate::session::Session;
use crate::syntax::Function;
use crate::time::Sim;
pub use elements::GEOMETRY;
use elements::Written;
use neighbours::Pairing;
pub use term::{Number, Term};

/// More would take the GPU's compiler minutes.
const MOST_NODES: usize = 20_000;
/// The record of a refused store has eight bits for its number, and fields take up to 64 of those.
const MOST_CHECKS: usize = 192;
const MOST_TURNS: usize = 20_000;
const DEEPEST_CALLS: usize = 48;

pub struct Lowering {
    pub formula: Formula,
    session: Rc<Session>,
    simulation: Weak<Sim>,
    /// Whether fields may be set.
    may_write: bool,
    /// Which elements get as far as this.
    pub active: Node,
    frames: Vec<Frame>,
    /// The closures of the script that are being compiled. The last gives the constants and the random numbers.
    closures: Vec<Open>,
    written: Vec<Written>,
    tables: Vec<(Array, Source)>,
    time: Option<Node>,
    live: HashMap<String, Term>,
    turns: usize,
    /// Whether the left side of `+=` or the like is being read. Requests then start from zero.
    is_updating: bool,
    pairing: Option<Pairing>,
}

struct Open {
    closure: Rc<Closure>,
    salt: Option<Node>,
    draws: u16,
}

/// One call of a function.
struct Frame {
    file: PathBuf,
    variables: Vec<Variable>,
    /// What has been returned early, by the elements that have.
    returned: Option<Term>,
    /// For each open loop, the elements that have left it, and those that have left this turn.
    loops: Vec<[Node; 2]>,
}

#[derive(Clone, Copy)]
enum Lock {
    Captured,
    This,
    /// A closure has captured it.
    Shared,
}

struct Variable {
    name: String,
    value: Term,
    /// Which elements were active when it was declared. Only a write by fewer needs a selection.
    scope: Node,
    /// Why it cannot be set, if Rhai would share the change with something else.
    lock: Option<Lock>,
}

impl Lowering {
    pub fn new(session: &Rc<Session>, simulation: &Weak<Sim>, over: &Elements, may_write: bool) -> Self {
        let (mut formula, (frames, closures, written, tables, time, turns)) =
            (Formula::new(over), Default::default());
        let (session, simulation, active) = (session.clone(), simulation.clone(), formula.graph.flag(true));
        Self {
            formula,
            session,
            simulation,
            may_write,
            active,
            frames,
            closures,
            written,
            tables,
            time,
            turns,
            is_updating: false,
            pairing: None,
            live: HashMap::new(),
        }
    }

    /// The present element.
    pub fn element(&self) -> Term {
        Term::Element(self.formula.over.clone(), [0; 3])
    }

    /// Compiles a closure of one value and, if it takes that too, the time.
    pub fn apply(&mut self, closure: &Rc<Closure>, argument: Term) -> Result<Term> {
        let mut arguments = vec![argument];
        arguments.extend((closure.arity() > 1).then(|| self.time()).transpose()?);
        arguments.truncate(closure.arity());
        self.apply_to(closure, arguments)
    }

    fn apply_to(&mut self, closure: &Rc<Closure>, arguments: Vec<Term>) -> Result<Term> {
        let captures = closure.pointer.curry().iter().map(Term::captured).collect();
        self.closures.push(Open { closure: closure.clone(), salt: None, draws: 0 });
        let result = self.inline(&closure.function, captures, arguments, None);
        self.closures.pop();
        result
    }

    /// The same for a closure whose result is wanted, so that a wrong one is an error at its last line.
    pub fn apply_for<T>(
        &mut self,
        closure: &Rc<Closure>,
        argument: Term,
        then: impl FnOnce(&mut Self, Term) -> Result<T>,
    ) -> Result<T> {
        let may_write = std::mem::take(&mut self.may_write);
        let result = self.apply(closure, argument);
        self.may_write = may_write;
        then(self, result?).inspect_err(|_| self.blame_result(closure))
    }

    fn blame_result(&self, closure: &Closure) {
        let position = closure.function.body.last().map_or(Position::NONE, rhai::Stmt::position);
        self.session.blame(&closure.function.file, position);
    }

    fn inline(
        &mut self,
        function: &Function,
        captures: Vec<Term>,
        arguments: Vec<Term>,
        this: Option<Term>,
    ) -> Result<Term> {
        if self.frames.len() == DEEPEST_CALLS {
            return Err(Error::input("functions call each other too deeply to be compiled")
                .help("write a loop with a fixed bound, and `break`"));
        }
        let (entry, captured) = (self.active, captures.len());
        let named = function
            .parameters
            .iter()
            .cloned()
            .zip(captures.into_iter().chain(arguments))
            .chain(this.map(|this| ("this".to_owned(), this)));
        let variables = named.enumerate().map(|(place, (name, value))| Variable {
            lock: if name == "this" {
                Some(Lock::This)
            } else {
                (place < captured).then_some(Lock::Captured)
            },
            name,
            value,
            scope: entry,
        });
        self.frames.push(Frame {
            file: function.file.clone(),
            variables: variables.collect(),
            returned: None,
            loops: Vec::new(),
        });
        let last = self.block(&function.body);
        let (frame, active) =
            (self.frames.pop().expect("it was just pushed"), std::mem::replace(&mut self.active, entry));
        let last = last?;
        Ok(match frame.returned {
            Some(early) => self.merge(active, last, early),
            None => last,
        })
    }

    /// Uniform in [0, 1).
    fn random(&mut self) -> Result<Node> {
        let open = self.closures.last_mut().expect("calls are compiled inside a closure");
        let salt = open.closure.salt;
        open.draws += 1;
        let salt = open.salt.map_or_else(|| self.formula.live(move || Ok(salt)), Ok)?;
        let (salt, draw) = (*open.salt.insert(salt), open.draws);
        let own = self.formula.random(salt, draw)?;
        if self.pairing != Some(Pairing::Reduction) {
            return Ok(own);
        }
        self.pair_id(own).map(|pair| self.formula.graph.add(consort_expr::Op::Random(draw, pair, salt)))
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("statements are compiled inside a function")
    }

    /// Gives an error the innermost place at which it shows.
    fn at<T>(&self, position: Position, result: Result<T>) -> Result<T> {
        let too_long = || {
            Error::input("this closure is too long once its loops are unrolled")
                .help("shorten the loops, or index an array in place of a search")
        };
        let result = result.and_then(|value| {
            if self.formula.graph.size() > MOST_NODES || self.turns > MOST_TURNS {
                Err(too_long())
            } else {
                Ok(value)
            }
        });
        result.inspect_err(|_| {
            self.frames.last().iter().for_each(|frame| self.session.blame(&frame.file, position))
        })
    }
}

fn unsupported(what: &str) -> Error {
    Error::input(format!("{what} cannot be compiled for each element"))
        .help("do it outside this closure, such as in a callback")
}
