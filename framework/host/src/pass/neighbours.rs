//! Reductions over each point's neighbours, which run before the pass that uses them.

use std::cell::RefCell;
use std::rc::Rc;

use consort_abi::access;
use consort_expr::gather::{Fold, Gatherer, Gathering};
use consort_expr::pairs::{Input, PairFunction, variable};
use consort_expr::{Node, Op, Program};
use consort_sdk::{ElementType, Error, Host, Points, Result, Strided, Support, Time, search};

use super::formula::Located;
use super::partition::Gathered;
use super::{Extent, Formula, Pass, Scratch, Source};
use crate::plugin::services::{self, Session};

/// One reduction, and where it leaves each point's count and values.
pub(super) struct Reduction {
    pass: Pass,
    fold: Fold,
    radius: Program,
    pub totals: Rc<Scratch>,
    /// The reductions whose results it reads, in order.
    pub needs: Vec<Rc<Reduction>>,
}

/// A member's points as they were last sorted.
pub(crate) struct Neighbourhood {
    gatherer: Gatherer,
    /// The support, the member's edits and time, and the radius.
    sorted_for: Option<(Rc<str>, u64, Time, f64)>,
    on_gpu: bool,
    /// It must outlast the gatherer's buffers.
    _session: Session,
}

impl Formula {
    pub fn points(&self) -> Result<Points> {
        match self.over.support()? {
            Support::Points(points) => Ok(points),
            _ => Err(Error::input("only points have `neighbours`")
                .help("on a grid, write element.neighbour(1, 0, 0)")),
        }
    }

    /// A source's value at the other point of a pair.
    pub fn other(&mut self, source: &Source) -> Result<Node> {
        self.slot(source, false).map(|slot| self.graph.add(Op::Other(slot)))
    }

    pub fn other_id(&mut self) -> Result<Node> {
        match self.points()?.ids {
            Some(ids) => self.other(&Source::of_field(&self.over.member, &ids)?[0]),
            None => Ok(self.graph.add(Op::Variable(variable::OTHER))),
        }
    }

    /// Folds values over the neighbours within a radius for which `when` holds. It gives their number first.
    pub fn reduce_neighbours(
        &mut self,
        radius: Node,
        fold: Fold,
        when: Node,
        values: &[Node],
    ) -> Result<Vec<Node>> {
        let radius = self.graph.program(&[], &[radius]);
        if !radius.is_uniform() {
            return Err(Error::input("the radius must be the same for every element")
                .help("give the largest, and `filter` by the distance"));
        }
        let id = (fold == Fold::Nearest).then(|| self.other_id()).transpose()?;
        let outputs: Vec<_> = [when].into_iter().chain(values.iter().copied()).chain(id).collect();
        let mut pass = Self { stores: Vec::new(), blame: Vec::new(), ids: None, ..self.clone() }.pass_of(
            "",
            self.graph.program(&[], &outputs),
            false,
        );
        let totals = Scratch::new(
            &self.over.member.runtime,
            "sums over neighbours",
            Extent::Whole(self.over.clone()),
            ElementType::F64,
            values.len() + 1,
        );
        let needs = std::mem::take(&mut pass.reductions);
        self.reductions.push(Rc::new(Reduction { pass, fold, radius, totals: totals.clone(), needs }));
        totals.sources().iter().map(|source| self.load(source, [0; 3])).collect()
    }

    /// A result of two points, in the form that an engine keeps.
    pub fn pair_function(&self, result: Node) -> Result<PairFunction> {
        let input = |(source, _): &(Source, bool)| match source {
            Source::Field(member, name, component) if Rc::ptr_eq(member, &self.over.member) => {
                Ok(Input::Field { name: name.to_string(), component: *component })
            }
            Source::Field(..) => Err(Error::input(format!("it cannot read {}", source.name()))
                .help("couple that to a column of this engine")),
            Source::Scratch(scratch, _) => {
                let (buffer, mut store) = (scratch.buffer()?, self.over.member.runtime.store());
                Ok(Input::Numbers(bytemuck::cast_slice(store.on_host(buffer, access::READ)?).to_vec()))
            }
        };
        Ok(PairFunction {
            program: self.graph.program(&[], &[result]),
            inputs: self.slots.iter().map(input).collect::<Result<_>>()?,
            uniforms: self.uniforms.iter().map(|reading| reading()).collect::<Result<_>>()?,
        })
    }
}

impl Reduction {
    pub fn run(&self) -> Result<()> {
        let (over, bound) = (&self.pass.suspect.over, self.pass.bind()?);
        let (member, Support::Points(support)) = (&over.member, over.support()?) else {
            return Err(Error::failed("a support of points has changed its kind"));
        };
        let copies = RefCell::new(Vec::new());
        let strided = |source: &Source| {
            let (own, gathered) = (source.locate()?, Gathered::of(source));
            let Located { buffer, offset, layout } =
                gathered.as_ref().map_or(Ok(own), |all| all.fetch(own))?;
            copies.borrow_mut().extend(gathered);
            let bytes = member.runtime.store().size(buffer)?;
            // SAFETY: the member, this reduction and `copies` keep their buffers, and no slice of them outlives a call.
            Ok::<_, Error>(unsafe {
                Strided::from_handle(buffer, bytes, layout.element, offset, layout.stride().unwrap_or(1))
            })
        };
        let field =
            |name: &str| Source::of_field(member, name)?.iter().map(strided).collect::<Result<Vec<_>>>();
        let points = search::Points {
            count: support.count,
            axes: field(&support.positions)?
                .try_into()
                .map_err(|_| Error::input("neighbours need positions in x, y and z"))?,
            size: None,
            groups: support
                .groups
                .map(|(name, groups)| field(&name).map(|own| (own[0], groups)))
                .transpose()?,
            periods: support.periods,
        };
        let (mut kept, radius) =
            (member.neighbourhood.borrow_mut(), self.radius.uniform_output(&bound.uniforms));
        let neighbourhood = match kept.take().filter(|own| own.on_gpu == bound.on_gpu) {
            Some(own) => kept.insert(own),
            None => {
                let session = Session::open(&member.runtime);
                let gatherer =
                    Gatherer::new(&Host::new(services::table(), session.context())?, bound.on_gpu)?;
                kept.insert(Neighbourhood {
                    gatherer,
                    sorted_for: None,
                    on_gpu: bound.on_gpu,
                    _session: session,
                })
            }
        };
        let moment = Some((over.support.clone(), member.edits(), member.time(), radius));
        if neighbourhood.sorted_for.take() != moment {
            neighbourhood.gatherer.sort(&points, radius)?;
        }
        neighbourhood.sorted_for = moment;
        let mut totals = strided(&self.totals.sources()[0])?;
        totals.stride = 1;
        let (program, slots) = (&self.pass.program, bound.addresses()?);
        let job =
            Gathering { program, fold: self.fold, slots: &slots, uniforms: &bound.uniforms, key: bound.key };
        // SAFETY: `bind` checked each slot against its buffer and these points, and `totals` is newer than all.
        unsafe { neighbourhood.gatherer.run(&points, radius, &job, totals) }
    }
}
