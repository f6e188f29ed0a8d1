//! When a coupling acts: the tasks that it comes to, alone or within a split.

use std::rc::Rc;

use consort_sdk::{Error, Result, Stepping, Support, Time};

use super::Coupling;
use super::inlet::Inlet;
use super::integral::Integral;
use super::level::{Hold, Level};
use super::standing::Standing;
use crate::Member;
use crate::mapping::{Mapping, Outside};
use crate::pass::Expression;
use crate::time::{Activity, Scheme, Simulation, Split, Stage, Task, Timing, Turn};

/// A coupling between two of a split's members, by their places in it.
#[derive(Clone, Copy)]
struct Pair<'a> {
    split: &'a Split,
    from: usize,
    to: usize,
}

impl Pair<'_> {
    /// Whether the source steps before the target.
    fn is_forward(self) -> bool {
        self.from < self.to && self.split.scheme != Scheme::Concurrent
    }

    /// Whether the target gets a guess at the source, which iterations improve.
    fn is_guessed(self) -> bool {
        !self.is_forward() && self.split.iteration.is_some()
    }

    fn is_strang(self) -> bool {
        self.split.scheme == Scheme::Strang
    }

    /// Makes a task part of the target's turn, with the source as its own last turn has left it.
    fn in_turn(self, task: Task) -> Task {
        let Split { members, window, .. } = self.split;
        let half = Time(window.0 / 2);
        let (lead, timing) = match (self.is_strang(), self.is_forward()) {
            (true, true) => (half, task.timing.clone()),
            (true, false) => (*window, self.middles()),
            _ => (*window, task.timing.clone()),
        };
        let lead = (!self.is_guessed()).then(|| (members[self.from].clone(), lead));
        task.with(timing, lead, Turn::Given(self.to))
    }

    fn middles(self) -> Timing {
        Timing::Every { period: self.split.window, from: Some(Time(self.split.window.0 / 2)), until: None }
    }
}

struct Plan<'a> {
    coupling: &'a Rc<Coupling>,
    source: &'a Expression,
    pair: Option<Pair<'a>>,
    period: Time,
    now: Time,
}

fn step_of(member: &Member) -> Option<Time> {
    if let Stepping::Fixed(step) = member.stepping { Some(step) } else { None }
}

impl Plan<'_> {
    fn task(&self, stage: Stage, activity: Rc<dyn Activity>) -> Task {
        Task::new(self.coupling.label().to_owned(), stage, Timing::every(self.period), activity)
    }

    /// By default it is the step of a member.
    fn substep(&self, member: &Member) -> Result<Time> {
        let lacking =
            || Error::input(format!("{} has no fixed step to go by", member.name)).help("give `substep`");
        let (substep, period) = (self.coupling.substep.or(step_of(member)).ok_or_else(lacking)?, self.period);
        match period.0 % substep.0 != 0 || self.now.0 % period.0 != 0 {
            true => Err(Error::input(format!(
                "the period {period} must be a multiple of the substep {substep}, and divide the present time"
            ))),
            false => Ok(substep),
        }
    }

    /// For a level, or a sum of amounts.
    fn held(&self, activity: Rc<dyn Activity>) -> Vec<Task> {
        let (mut tasks, passing) =
            (vec![self.task(Stage::Coupling, activity.clone())], self.task(Stage::Pass, activity.clone()));
        tasks.extend((!self.pair.is_some_and(Pair::is_forward)).then(|| self.task(Stage::Refresh, activity)));
        tasks.extend(
            self.pair.filter(|pair| pair.is_forward() || pair.is_strang()).map(|pair| pair.in_turn(passing)),
        );
        tasks
    }

    /// It gives the guess too, if there is one.
    fn level(&self) -> Result<(Vec<Task>, Option<Rc<Hold>>)> {
        let (coupling, is_guessed) = (self.coupling, self.pair.is_some_and(Pair::is_guessed));
        if !coupling.interpolates && !is_guessed {
            return Ok((self.held(Rc::new(Level::new(coupling))), None));
        }
        let (mut tasks, mut level) =
            (vec![self.task(Stage::Coupling, Rc::new(Level::new(coupling)))], Level::new(coupling));
        let (mut stage, mut timing, mut lead) = (Stage::Pass, Timing::every(self.period), None);
        if is_guessed && self.source.is_filtered() {
            return Err(Error::input("only a whole field can be iterated on"));
        } else if is_guessed {
            let guess = level.guess.insert(Hold::new(coupling, self.source)?);
            tasks.push(self.task(Stage::Hold, guess.clone()));
        }
        if coupling.interpolates {
            let (leader, substep) = (self.source.over().member.clone(), self.substep(&coupling.target.0)?);
            let refuse = |cause: &str| Err(Error::input(cause).parameter("interpolate"));
            if self.pair.is_some_and(|pair| pair.is_strang() || !(pair.is_forward() || is_guessed)) {
                return refuse(
                    "a split interpolates only from an earlier member of a \"sequential\" one, or with `iterate`",
                );
            } else if leader.stepping == Stepping::Static
                || self.source.formula.members().len() > 1
                || Rc::ptr_eq(&leader, &coupling.target.0)
            {
                return refuse("only a field of one other engine that steps can be interpolated in time");
            }
            let start = level.start.insert((Hold::new(coupling, self.source)?, substep));
            tasks.push(self.task(Stage::Hold, start.0.clone()));
            (stage, timing, lead) = (Stage::Blend, Timing::every(substep), Some((leader, self.period)));
        }
        let guess = level.guess.clone();
        let passing = self.task(stage, Rc::new(level)).with(timing, lead, Turn::Boundary);
        tasks.push(match self.pair {
            Some(pair) => pair.in_turn(passing),
            None => passing,
        });
        Ok((tasks, guess))
    }

    fn requests(&self, inlet: &Rc<Inlet>) -> Result<Vec<Task>> {
        let (coupling, mut tasks, mut integral) = (self.coupling, Vec::new(), None);
        if coupling.integrates {
            let substep = self.substep(&self.source.over().member)?;
            let own = integral.insert(Integral::new(coupling, self.source, [substep, self.period])?);
            let ends = [Stage::Integral, Stage::Accrual].map(|stage| self.task(stage, own.clone()));
            tasks.extend(ends.map(|task| task.with(Timing::every(substep), None, Turn::Boundary)));
        }
        let both = [
            self.task(Stage::Request, inlet.join(coupling, integral)),
            self.task(Stage::Grant, inlet.clone()),
        ];
        tasks.extend(both.map(|task| match self.pair {
            // There all the members are at the window's middle.
            Some(pair) if pair.is_strang() && !coupling.integrates => {
                task.with(pair.middles(), None, Turn::Given(pair.split.members.len() - 1))
            }
            Some(pair) if pair.is_strang() || pair.is_forward() => pair.in_turn(task),
            _ => task,
        }));
        Ok(tasks)
    }
}

impl Coupling {
    fn check_options(&self, source: &Expression, pair: Option<Pair>) -> Result<()> {
        let (field, is_told) = (self.field()?, self.granted.is_some() || self.debit.is_some());
        let told = if self.granted.is_some() { "granted" } else { "debit" };
        let is_remapped = self.route.choose(source, &self.elements()?, field.extensive)? == Mapping::Remap;
        let (option, cause) = match () {
            () if is_told && !field.requests => (told, "the target takes no requests, so nothing is granted"),
            () if is_told && (self.integrates || is_remapped) => {
                (told, "a remap or an integral pools the amounts, so no element has a grant of its own")
            }
            () if self
                .granted
                .as_ref()
                .zip(self.debit.as_ref())
                .is_some_and(|(a, b)| Rc::ptr_eq(&a.0, &b.0) && a.1 == b.1) =>
            {
                ("granted", "it would overwrite `debit`; give another field")
            }
            () if self.integrates && !field.requests => ("integrate", "the target takes no requests"),
            () if self.max_leak.is_some() && !field.extensive => ("max_leak", "only an amount can leak"),
            () if self.interpolates && field.extensive => {
                ("interpolate", "an amount cannot be interpolated in time; a rate can be integrated")
            }
            () if self.substep.is_some() && !(self.interpolates || self.integrates) => {
                ("substep", "it goes with `interpolate` or `integrate`")
            }
            () if self.integrates && pair.is_some_and(|pair| pair.is_strang() && pair.is_forward()) => {
                ("integrate", "in a \"strang\" split the target must come first")
            }
            () if field.requests && pair.is_some_and(Pair::is_guessed) => {
                return Err(Error::input(
                    "requests cannot be guessed, so when iterating they must go to a later member",
                )
                .help("make the split \"sequential\", with their source first"));
            }
            () => return Ok(()),
        };
        Err(Error::input(format!("`{option}`: {cause}")).parameter(option))
    }

    /// The members whose changes are the only reason to do it again, if there are such.
    fn still_inputs(&self, source: &Expression) -> Result<Option<Vec<Rc<Member>>>> {
        let (field, target, mut inputs) = (self.field()?, &self.target.0, source.formula.members());
        let has_points = self.elements()?.with_support(|support| matches!(support, Support::Points(_)))?;
        inputs.extend(has_points.then(|| target.clone()));
        let stays = !(field.requests
            || source.formula.is_timed
            || self.interpolates
            || (field.output && target.stepping != Stepping::Static));
        Ok((stays && inputs.iter().all(|own| own.stepping == Stepping::Static)).then_some(inputs))
    }
}

impl Simulation {
    fn pair<'a>(
        split: Option<&'a Split>,
        coupling: &Coupling,
        source: &Expression,
    ) -> Result<Option<Pair<'a>>> {
        let Some((split, to)) = split.and_then(|split| Some((split, split.place_of(&coupling.target.0)?)))
        else {
            return Ok(None);
        };
        let members = source.formula.members();
        match members
            .iter()
            .filter_map(|own| split.place_of(own))
            .filter(|&own| own != to)
            .collect::<Vec<_>>()[..]
        {
            [] => Ok(None),
            [from]
                if members
                    .iter()
                    .all(|own| own.stepping == Stepping::Static || split.place_of(own).is_some()) =>
            {
                Ok(Some(Pair { split, from, to }))
            }
            _ => Err(Error::input("within a split a source can use only one engine besides its target")
                .help("couple each to a field of its own")),
        }
    }

    fn period_for(
        &self,
        coupling: &Coupling,
        source: &Expression,
        pair: Option<Pair>,
    ) -> Result<Option<Time>> {
        let given = coupling.period.map(|period| self.runtime.refined(period)).transpose()?;
        match (given, pair) {
            (Some(period), Some(Pair { split, .. })) if period != split.window => {
                Err(Error::input(format!("within a split the period is its window, {}", split.window))
                    .help("leave `every` out")
                    .parameter("every"))
            }
            (_, Some(pair)) => Ok(Some(pair.split.window)),
            (Some(period), _) => Ok(Some(period)),
            _ if coupling.still_inputs(source)?.is_some() => Ok(None),
            _ => step_of(&source.over().member).max(step_of(&coupling.target.0)).map(Some).ok_or_else(|| {
                Error::input("neither side has a fixed step to couple at").help("give #{ every: period }")
            }),
        }
    }

    /// As for [`Simulation::schedule`], the next run checks one that is not `checked` now.
    pub fn couple(&self, mut coupling: Coupling, checked: bool) -> Result<()> {
        let (source, field, split, wiring) =
            ((coupling.source)()?, coupling.field()?, self.split.borrow().clone(), &self.wiring);
        let pair = Self::pair(split.as_deref(), &coupling, &source)?;
        coupling.period = self.period_for(&coupling, &source, pair)?;
        let coupling = Rc::new(coupling);
        if !coupling.route.gradient {
            coupling.factor_from(&source.unit)?;
        }
        if checked && !field.requests && pair.is_none_or(|pair| pair.split.iteration.is_none()) {
            wiring.check_order(&coupling)?;
        }
        // A guess stands for all of an input, so an amount that is iterated on has one writer too.
        let is_alone = !field.extensive || (!field.requests && pair.is_some_and(Pair::is_guessed));
        let known =
            wiring.inlets.borrow().iter().find(|inlet| inlet.coupling.has_target_of(&coupling)).cloned();
        let rival = wiring.couplings.borrow().iter().find(|other| other.has_target_of(&coupling)).cloned();
        if let Some(rival) = rival.as_ref().filter(|_| is_alone || known.is_none()) {
            let kind = if field.extensive { "iterated on" } else { "a level" };
            return Err(Error::input(format!(
                "`{}` is {kind}, and {} already writes it",
                field.name,
                rival.label()
            ))
            .help("combine the two with `map`"));
        } else if let Some(rival) = rival.filter(|own| own.period.is_some() != coupling.period.is_some()) {
            return Err(Error::input(format!(
                "{} writes `{}` too, and only one of the two has a period",
                rival.label(),
                field.name
            ))
            .help("give `every` to both"));
        }
        coupling.check_options(&source, pair)?;
        if checked {
            coupling.route.check_overlap(&source, &coupling.elements()?, field.extensive)?;
            split.iter().try_for_each(|own| wiring.check_relays(Some(&coupling), &own.members))?;
            self.warn_of(&coupling, &source)?;
        }
        let inlet =
            (!is_alone).then(|| known.clone().map_or_else(|| Inlet::new(&coupling), Ok)).transpose()?;
        let plan = Plan {
            coupling: &coupling,
            source: &source,
            pair,
            period: coupling.period.unwrap_or_default(),
            now: self.now(),
        };
        let (mut guess, mut standing) = (None, None);
        let tasks = match (&inlet, coupling.period) {
            (Some(inlet), _) if field.requests => plan.requests(inlet)?,
            (None, Some(_)) => plan.level().map(|own| (own.0, guess = own.1).0)?,
            (_, period) => {
                let sum = inlet.clone().inspect(|inlet| drop(inlet.join(&coupling, None)));
                let activity: Rc<dyn Activity> =
                    if let Some(sum) = sum { sum } else { Rc::new(Level::new(&coupling)) };
                match coupling.still_inputs(&source)?.filter(|_| period.is_none()) {
                    None => plan.held(activity),
                    Some(inputs) => {
                        let own = standing.insert(Standing::new(
                            &coupling,
                            activity,
                            inputs,
                            source.plain.is_none(),
                        ));
                        vec![Task::new(
                            coupling.label().to_owned(),
                            Stage::Coupling,
                            Timing::never(),
                            own.clone(),
                        )]
                    }
                }
            }
        };
        self.schedule(tasks, checked)
            .inspect_err(|_| inlet.iter().for_each(|own| drop(own.writers.borrow_mut().pop())))?;

        let leaves_some = coupling.route.outside == Outside::Skip
            || (source.is_filtered()
                && coupling
                    .route
                    .choose(&source, &coupling.elements()?, false)
                    .is_ok_and(|own| own == Mapping::Alias));
        if is_alone && (!leaves_some || matches!(coupling.route.outside, Outside::Value(_))) {
            coupling
                .target
                .0
                .coupled
                .borrow_mut()
                .push((coupling.target.1.clone(), coupling.label().to_owned()));
        }
        standing.iter().for_each(Standing::connect);
        wiring.standing.borrow_mut().extend(standing);
        wiring.inlets.borrow_mut().extend(inlet.filter(|_| known.is_none()));
        pair.iter().for_each(|pair| pair.split.guesses.borrow_mut().extend(guess.take()));
        wiring.links.borrow_mut().push(coupling.link(&source)?);
        wiring.couplings.borrow_mut().push(coupling);
        Ok(())
    }

    fn warn_of(&self, coupling: &Coupling, source: &Expression) -> Result<()> {
        if self.runtime.halvings.get() == 1
            && coupling.field()?.requests
            && coupling.debit.is_none()
            && !coupling.factor_from(&source.unit)?.1
        {
            tracing::warn!(
                "{} passes an amount in each window, so half the window doubles its flow; couple a rate",
                coupling.label()
            );
        }
        Ok(())
    }

    /// Whether a coupling already joins two of some members.
    pub(crate) fn joins(&self, members: &[Rc<Member>]) -> Result<Option<String>> {
        self.wiring.check_relays(None, members)?;
        let is_one = |member: &Rc<Member>| members.iter().any(|own| Rc::ptr_eq(own, member));
        for coupling in self.wiring.couplings.borrow().iter().filter(|own| is_one(&own.target.0)) {
            if (coupling.source)()?
                .formula
                .members()
                .iter()
                .any(|own| is_one(own) && !Rc::ptr_eq(own, &coupling.target.0))
            {
                return Ok(Some(coupling.label().to_owned()));
            }
        }
        Ok(None)
    }
}
