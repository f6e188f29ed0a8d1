//! Couplings: a field of one member feeds a field of another, on the device, with its unit checked.
//!
//! A level, such as a temperature, is copied or sampled, and has one writer. An amount, such as an energy,
//! is copied or deposited, and may have many.

mod amount;
mod level;

use std::cell::RefCell;
use std::rc::Rc;

use consort_expr::{Binary, Node};
use consort_sdk::manifest::Field;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result, Stepping, Support, Time};

use crate::pass::{Expression, Formula, Recipe, Source, Stencil};
use crate::time::{Simulation, Stage, Task, Timing};
use crate::{Elements, Member};
pub use amount::Account;
use amount::{Inlet, Writer};
pub use level::sample_at;
use level::{Hold, Level};

#[derive(Clone, Copy, PartialEq)]
pub enum Mapping {
    /// Element for element.
    Alias,
    Sample,
    /// The transpose of sampling.
    Deposit,
}

/// What becomes of a point outside the grid.
#[derive(Clone, Copy, PartialEq)]
pub enum Outside {
    Refuse,
    Nearest,
    /// It keeps its value, or deposits nothing.
    Skip,
}

pub struct Coupling {
    pub source: Recipe,
    pub target: (Rc<Member>, String),
    /// By default it follows from the supports.
    pub mapping: Option<Mapping>,
    /// Trilinear weights, or else the nearest element.
    pub linear: bool,
    pub outside: Outside,
    pub period: Time,
    /// Whether to interpolate in time, and how often if not at each of the target's steps.
    pub interpolated: Option<Option<Time>>,
    /// A field of the source's elements that gets what each was granted.
    pub granted: Option<(Rc<Member>, String)>,
    /// Such as "a.heat to b.energy".
    pub name: String,
    /// Where the script makes it.
    pub place: String,
}

/// Who writes which input.
#[derive(Default)]
pub(crate) struct Wiring {
    levels: RefCell<Vec<Rc<Coupling>>>,
    inlets: RefCell<Vec<Rc<Inlet>>>,
}

impl Wiring {
    /// A value must pass all the way along a chain at one instant. Then doing a chain again changes nothing.
    fn check_order(&self, new: &Rc<Coupling>) -> Result<()> {
        let sums = self
            .inlets
            .borrow()
            .iter()
            .flat_map(|inlet| inlet.couplings())
            .filter(|own| own.field().is_ok_and(|field| !field.requests))
            .collect::<Vec<_>>();
        for earlier in self.levels.borrow().iter().chain(&sums).chain([new]) {
            if (earlier.source)()?.formula.depends_on(&new.target.0, &new.target.1) {
                return Err(match Rc::ptr_eq(earlier, new) {
                    true => Error::input(format!("{} feeds itself", new.label())).help("use an operation"),
                    false => Error::input(format!(
                        "this changes the source of {}, which comes before it",
                        earlier.label()
                    ))
                    .help("add couplings in the order in which values pass along them"),
                });
            }
        }
        Ok(())
    }
}

impl Coupling {
    fn label(&self) -> String {
        format!("the coupling of {} ({})", self.name, self.place)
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

    fn mapping_for(&self, source: &Expression) -> Result<Mapping> {
        let (field, from, to) = (self.field()?, source.over(), self.elements()?);
        let is_grid =
            |elements: &Elements| elements.with_support(|support| matches!(support, Support::Grid(_)));
        let mapping = match self.mapping {
            Some(mapping) => mapping,
            None if from.coincides_with(&to)? => Mapping::Alias,
            None if field.extensive => Mapping::Deposit,
            None => Mapping::Sample,
        };
        let shapes = [from, &to].map(|elements| elements.with_support(Support::shape).unwrap_or_default());
        let alias = "if their elements correspond one to one, give mapping: \"alias\"";
        match mapping {
            Mapping::Alias if shapes[0] != shapes[1] => Err(Error::input(format!(
                "an alias needs equal shapes, and these are {:?} and {:?}",
                shapes[0], shapes[1]
            ))),
            Mapping::Sample if field.extensive || source.extensive => {
                Err(Error::input("an amount cannot be sampled, since that would not keep its total")
                    .help("divide it by its element's volume first"))
            }
            Mapping::Sample if !is_grid(from)? => Err(Error::input(format!(
                "only a grid can be sampled, and {} has `{}`",
                from.member.name, from.support
            ))
            .help(format!("points can deposit into an amount, such as an energy; or, {alias}"))),
            Mapping::Deposit if !field.extensive => Err(Error::input(format!(
                "`{}` is a level, and only an amount can take a deposit",
                field.name
            ))
            .help("couple to an extensive input")),
            Mapping::Deposit if !is_grid(&to)? => Err(Error::input(format!(
                "only a grid takes deposits, and {} has `{}`",
                to.member.name, to.support
            ))
            .help(alias)),
            _ => Ok(mapping),
        }
    }

    /// The source in the target's unit and order of components. A rate counts over the whole period.
    fn converted(&self) -> Result<Expression> {
        let (mut source, field) = ((self.source)()?, self.field()?);
        let unit = Unit::parse(&field.unit)?;
        let (amount, rate_factor) = source.unit.times(&Unit::parse("s")?);
        let factor = match (source.unit.factor_to(&unit), amount.factor_to(&unit)) {
            (Ok(factor), _) => factor,
            (_, Ok(factor)) if field.requests => factor * rate_factor * self.period.seconds(),
            (Err(error), _) => return Err(Error::from(error).within(&self.name)),
        };
        let place = |name: &String| source.components.iter().position(|own| own == name);
        let order = if field.components.is_empty() {
            source.components.is_empty().then(|| vec![0])
        } else {
            field.components.iter().map(place).collect()
        };
        let mismatch = || {
            Error::input(format!(
                "{}: the components {:?} do not give {:?}",
                self.name, source.components, field.components
            ))
        };
        let order: Vec<usize> = order.ok_or_else(mismatch)?;
        source.plain = source
            .plain
            .filter(|_| factor == 1.0)
            .map(|sources| order.iter().map(|&k| sources[k].clone()).collect());
        source.values = order
            .iter()
            .map(|&k| source.formula.graph.with(Binary::Multiply, source.values[k], factor))
            .collect();
        Ok(Expression { unit, components: field.components, ..source })
    }

    /// The weights of `grid` at each of the formula's elements, and which of those take part.
    fn weights(&self, formula: &mut Formula, grid: &Elements, when: Node) -> Result<(Stencil, Node)> {
        let (position, unit) = formula.position()?;
        let stencil = formula.stencil(grid, position, &unit, self.linear)?;
        if self.outside == Outside::Refuse {
            let complaint = Error::failed(format!("it lies outside the grid of {}", grid.member.name))
                .help("give outside: \"nearest\" or \"skip\"");
            formula.require(stencil.inside, when, complaint)?;
        }
        let takes_part = if self.outside == Outside::Nearest {
            when
        } else {
            formula.graph.binary(Binary::And, when, stencil.inside)
        };
        Ok((stencil, takes_part))
    }

    fn target_sources(&self) -> Result<Vec<Source>> {
        Source::of_field(&self.target.0, &self.target.1)
    }
}

impl Simulation {
    /// As for [`Simulation::schedule`], the next run checks one that is not `checked` now.
    pub fn couple(&self, coupling: Coupling, checked: bool) -> Result<()> {
        let (coupling, wiring) = (Rc::new(coupling), &self.wiring);
        let (field, every) = (coupling.field()?, Timing::every(coupling.period));
        if checked && !field.requests {
            wiring.check_order(&coupling)?;
        }
        let task =
            |stage, timing: &Timing, activity| Task::new(coupling.label(), stage, timing.clone(), activity);
        if coupling.granted.is_some() && !field.requests {
            return Err(Error::input(format!("`{}` takes no requests, so nothing is granted", field.name))
                .parameter("granted"));
        } else if field.extensive && coupling.interpolated.is_some() {
            return Err(Error::input("an amount cannot be interpolated in time").parameter("interpolate"));
        } else if field.extensive {
            let known = wiring.inlets.borrow().iter().find(|inlet| inlet.has_target_of(&coupling)).cloned();
            let inlet = known.clone().unwrap_or_default();
            let writer = Writer::join(&inlet, &coupling);
            let tasks = match field.requests {
                true => [task(Stage::Request, &every, writer), task(Stage::Grant, &every, inlet.clone())],
                false => [
                    task(Stage::Coupling, &every, inlet.clone()),
                    task(Stage::Refresh, &every, inlet.clone()),
                ],
            };
            self.schedule(tasks, checked).inspect_err(|_| inlet.drop_last_writer())?;
            wiring.inlets.borrow_mut().extend(known.is_none().then_some(inlet));
            return Ok(());
        } else if let Some(rival) = wiring.levels.borrow().iter().find(|other| other.has_target_of(&coupling))
        {
            return Err(Error::input(format!(
                "`{}` is a level, and {} already writes it",
                field.name,
                rival.label()
            ))
            .help("combine the two with `map`"));
        }
        let level = Rc::new(Level::new(&coupling, None));
        let mut tasks = vec![task(Stage::Coupling, &every, level.clone())];
        if let Some(given) = coupling.interpolated {
            let source = (coupling.source)()?;
            let (leader, members) = (source.over().member.clone(), source.formula.members());
            let substep = match (given, coupling.target.0.stepping) {
                (Some(substep), _) | (None, Stepping::Fixed(substep)) => substep,
                _ => {
                    return Err(Error::input(format!(
                        "{} has no fixed step at which to interpolate",
                        coupling.target.0.name
                    ))
                    .help("give `substep`"));
                }
            };
            if leader.stepping == Stepping::Static
                || members.len() > 1
                || Rc::ptr_eq(&leader, &coupling.target.0)
            {
                return Err(Error::input(
                    "only a field of one other engine that steps can be interpolated in time",
                )
                .parameter("interpolate"));
            } else if source.over().is_reordered()? {
                return Err(Error::input("points that an engine reorders cannot be interpolated in time")
                    .parameter("interpolate"));
            } else if coupling.period.0 % substep.0 != 0 || self.now().0 % coupling.period.0 != 0 {
                return Err(Error::input(format!(
                    "the period {} must be a multiple of the substep {substep}, and divide the present time",
                    coupling.period
                )));
            }
            let hold = Rc::new(Hold::new(&coupling, source.over(), field.components.len()));
            let mut blend = task(
                Stage::Blend,
                &Timing::every(substep),
                Rc::new(Level::new(&coupling, Some((hold.clone(), substep)))),
            );
            blend.lead = Some((leader, coupling.period));
            tasks.extend([task(Stage::Hold, &every, hold), blend]);
        } else {
            tasks.push(task(Stage::Refresh, &every, level));
        }
        self.schedule(tasks, checked)?;
        if coupling.outside != Outside::Skip && !(coupling.source)()?.is_filtered() {
            coupling.target.0.coupled.borrow_mut().push((coupling.target.1.clone(), coupling.label()));
        }
        wiring.levels.borrow_mut().push(coupling);
        Ok(())
    }

    /// What each writer has asked of an engine so far, and been granted.
    pub fn ledger(&self) -> Result<Vec<Account>> {
        self.wiring
            .inlets
            .borrow()
            .iter()
            .map(|inlet| inlet.accounts())
            .collect::<Result<Vec<_>>>()
            .map(|all| all.concat())
    }
}
