//! Each source element's share of an engine's answer.
//!
//! Where an engine grants less than the net request, the withdrawals there are cut in proportion; where
//! it takes less than it is offered, the deposits are. Whole amounts stay whole, and have that proportion on average.

use std::rc::Rc;

use consort_expr::Binary::*;
use consort_expr::{Node, Op, Unary};
use consort_sdk::manifest::Values;
use consort_sdk::units::Unit;
use consort_sdk::{ElementType, Error, Result};

use super::inlet::Inlet;
use super::queue::Queues;
use super::{Coupling, Port};
use crate::Elements;
use crate::mapping::Parcels;
use crate::pass::{Formula, Pass, Scratch, Source};

pub(super) struct Grant {
    /// For whole amounts, the pass that lists those which are cut, and that list.
    queue: Option<(Pass, Rc<Scratch>)>,
    share: Pass,
    shares: Pass,
    tell: Option<Pass>,
}

/// The sum of the requests with one's own sign, and how much the engine's answer has changed that.
struct Side {
    total: Node,
    change: Node,
    is_cut: Node,
}

impl Grant {
    pub fn new(coupling: &Coupling, inlet: &Inlet, parcels: &Parcels) -> Result<Self> {
        let (mut formula, answer, label) =
            (parcels.formula.clone(), coupling.target_sources()?.remove(0), coupling.label());
        let (over, weights, zero) =
            (formula.over.clone(), inlet.sums.weights(&mut formula)?, formula.graph.constant(0.0));
        let side = |formula: &mut Formula, (element, part): (Node, Node)| {
            let (granted, [offered, asked]) =
                (formula.gather(&answer, element)?, inlet.sums.weighed(formula, weights, Some(element))?);
            let graph = &mut formula.graph;
            let (net, withdraws) = (graph.binary(Add, offered, asked), graph.binary(Less, part, zero));
            let (change, total) =
                (graph.binary(Subtract, granted, net), graph.select(withdraws, asked, offered));
            // The side that is cut is the one that the change is against.
            let [a, b] = [change, total].map(|own| graph.unary(Unary::Sign, own));
            let product = graph.binary(Multiply, a, b);
            Ok::<_, Error>(Side { total, change, is_cut: graph.binary(Less, product, zero) })
        };
        let (mut granted, mut queue) = (parcels.amount, None);
        if coupling.field()?.values == Values::Whole {
            let (element, list) = (
                parcels.parts[0].0,
                Scratch::on(&over, "a coupling's queue", ElementType::F64, Queues::WIDTH),
            );
            let Side { total, change, is_cut } = side(&mut formula, parcels.parts[0])?;
            let (size, none, id) =
                (formula.graph.unary(Unary::Abs, granted), formula.graph.constant(-1.0), formula.id()?);
            let (place, mut listing) = (formula.graph.select(is_cut, element, none), formula.clone());
            listing.store_all(&list.sources(), &[place, size, id])?;
            // The requests lie end to end, and teeth at even gaps pick the ones that are met.
            let (before, salt) =
                (formula.load(&list.sources()[3], [0; 3])?, formula.number(inlet.coupling.route.salt));
            let graph = &mut formula.graph;
            let (draw, met) = (graph.add(Op::Random(2, element, salt)), graph.binary(Add, total, change));
            let ([total, met], after) =
                ([total, met].map(|own| graph.unary(Unary::Abs, own)), graph.binary(Add, before, size));
            let shift = graph.binary(Multiply, draw, total);
            let shift = graph.unary(Unary::Floor, shift);
            let [first, last] = [before, after].map(|end| {
                let scaled = graph.binary(Multiply, end, met);
                let scaled = graph.binary(Add, scaled, shift);
                let teeth = graph.binary(Divide, scaled, total);
                let teeth = graph.unary(Unary::Floor, teeth);
                let (teeth, is_last) = (graph.binary(Min, teeth, met), graph.binary(Equal, end, total));
                graph.select(is_last, met, teeth)
            });
            let (own, sign) = (graph.binary(Subtract, last, first), graph.unary(Unary::Sign, granted));
            let own = graph.binary(Multiply, own, sign);
            (granted, queue) = (graph.select(is_cut, own, granted), Some((listing.pass(label, &[]), list)));
        } else {
            let mut lost = zero;
            for &(element, part) in &parcels.parts {
                let (Side { total, change, is_cut }, graph) =
                    (side(&mut formula, (element, part))?, &mut formula.graph);
                let share = graph.binary(Divide, change, total);
                let own = graph.binary(Multiply, share, part);
                let own = graph.select(is_cut, own, zero);
                lost = graph.binary(Add, lost, own);
            }
            granted = formula.graph.binary(Add, granted, lost);
        }
        let kept = Scratch::on(&over, "a coupling's grants", ElementType::F64, 1).sources();
        formula.store_all(&kept, &[granted])?;

        let mut telling = Formula::new(&over);
        let (granted, always) = (telling.load(&kept[0], [0; 3])?, telling.graph.flag(true));
        let shares = telling.pass(label, &[granted, always]);
        for (option, port) in [("debit", &coupling.debit), ("granted", &coupling.granted)] {
            let Some(port) = port else { continue };
            let factor = coupling
                .factor_for(port, &over)
                .map_err(|error| error.within(format!("`{option}`")).parameter(option))?;
            let (field, mut value) =
                (Source::of_field(&port.0, &port.1)?, telling.graph.with(Multiply, granted, factor));
            if option == "debit" {
                let before = telling.load(&field[0], [0; 3])?;
                value = telling.graph.binary(Subtract, before, value);
            }
            telling.store_all(&field, &[value])?;
        }
        let tell = (telling.store_count() > 0).then(|| telling.pass(label, &[]));
        Ok(Self { queue, share: formula.pass(label, &[]), shares, tell })
    }

    /// Gives the sum of the shares, none of whose requests was larger than `bound`.
    pub fn share_out(&self, queues: &Queues, bound: f64) -> Result<f64> {
        if let Some((listing, list)) = &self.queue {
            listing.run().and_then(|()| queues.line_up(list, listing.runs_on_gpu()))?;
        }
        self.share.run().and_then(|()| self.shares.total(1024.0 * bound))
    }

    pub fn tell(&self) -> Result<()> {
        self.tell.iter().try_for_each(Pass::run)
    }
}

impl Coupling {
    /// From the target's unit to that of a field that hears of the grants.
    fn factor_for(&self, (member, name): &Port, over: &Elements) -> Result<f64> {
        let field = member.settable(name)?;
        let unit = Unit::parse(&self.field()?.unit)?;
        let factor = unit.factor_to(&Unit::parse(&field.unit)?).map_err(|error| {
            Error::from(error).help(format!("`{name}` must hold an amount, as the target does"))
        })?;
        if !Elements::of(member, name)?.coincides_with(over)?
            || !field.components.is_empty()
            || field.requests
        {
            Err(Error::input(format!("`{name}` must keep one value for each element of the source")))
        } else if field.values != Values::Real && !(self.field()?.values == Values::Whole && factor == 1.0) {
            Err(Error::input(format!("`{name}` holds whole numbers, and the grants need not be whole"))
                .help("start it as 0.0"))
        } else {
            Ok(factor)
        }
    }
}
