//! A graph, with what its slots and uniforms stand for.

use std::rc::Rc;

use consort_abi::{Handle, access};
use consort_expr::cuda::{MOST_SLOTS, MOST_UNIFORMS};
use consort_expr::{Binary, Graph, Layout, Node, Op, Store, Unary};
use consort_sdk::{Element, Error, Result, Stepping};

use super::prelude::Prelude;
use super::watch::Blame;
use super::{Extent, Scratch, neighbours};
use crate::{Elements, Member, Runtime};

/// A number that is asked for at each launch.
pub type Reading = Rc<dyn Fn() -> Result<f64>>;

/// One component of something with a value for each element.
#[derive(Clone)]
pub enum Source {
    Field(Rc<Member>, Rc<str>, usize),
    Scratch(Rc<Scratch>, usize),
}

/// Where a source's values are now. The offset counts values.
#[derive(Clone, Copy)]
pub(super) struct Located {
    pub buffer: Handle,
    pub offset: usize,
    pub layout: Layout,
}

#[derive(Clone)]
pub struct Formula {
    pub graph: Graph,
    pub over: Elements,
    /// Each source, and whether it is read at other elements than the present one.
    pub(super) slots: Vec<(Source, bool)>,
    pub(super) uniforms: Vec<Reading>,
    /// The uniforms that stand for grids' numbers, each with its name.
    pub(super) geometry: Vec<(Elements, (&'static str, usize), Node)>,
    pub(super) stores: Vec<Store>,
    /// By store.
    pub(super) blame: Vec<Blame>,
    /// The slot of the ids that name refused stores, for elements whose numbers mean nothing.
    pub(super) ids: Option<usize>,
    pub(super) reductions: Vec<Rc<neighbours::Reduction>>,
    pub(super) preludes: Vec<Rc<Prelude>>,
    /// Whether its values can change while no field does.
    pub(crate) is_timed: bool,
}

impl Source {
    /// One for each component of a field.
    pub fn of_field(member: &Rc<Member>, name: &str) -> Result<Vec<Self>> {
        let (width, name) =
            (member.with_declaration(name, |field, _| field.components.len().max(1))?, Rc::<str>::from(name));
        Ok((0..width).map(|component| Self::Field(member.clone(), name.clone(), component)).collect())
    }

    /// A copy of some values, to gather from.
    pub fn of_values<T: Element>(runtime: &Rc<Runtime>, label: &str, values: &[T]) -> Result<Self> {
        let scratch = Scratch::new(runtime, label, Extent::Fixed(values.len()), T::TYPE, 1);
        let buffer = scratch.buffer()?;
        runtime.store().on_host(buffer, access::OVERWRITE)?.copy_from_slice(bytemuck::cast_slice(values));
        Ok(Self::Scratch(scratch, 0))
    }

    /// Whether it has its values in a row, and knows nothing of a support's shape.
    pub(super) fn is_a_list(&self) -> bool {
        matches!(self, Self::Scratch(scratch, _) if matches!(scratch.extent, Extent::Fixed(_)))
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Field(a, x, m), Self::Field(b, y, n)) => Rc::ptr_eq(a, b) && (x, m) == (y, n),
            (Self::Scratch(a, m), Self::Scratch(b, n)) => Rc::ptr_eq(a, b) && m == n,
            _ => false,
        }
    }

    pub(super) fn locate(&self) -> Result<Located> {
        match self {
            Self::Field(member, name, component) => {
                let data = member.field(name)?;
                data.component(*component).map(|(offset, layout)| Located {
                    buffer: data.buffer,
                    offset,
                    layout,
                })
            }
            Self::Scratch(scratch, component) => {
                let layout = Layout::even(scratch.element, scratch.counts()?, scratch.width);
                Ok(Located {
                    buffer: scratch.buffer()?,
                    offset: if layout.size() == 0 { 0 } else { *component },
                    layout,
                })
            }
        }
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::Field(member, name, component) => {
                let part = member
                    .declaration(name)
                    .ok()
                    .and_then(|field| Some(format!(".{}", field.components.get(*component)?)));
                format!("{}.{name}{}", member.name, part.unwrap_or_default())
            }
            Self::Scratch(..) => "a value".to_owned(),
        }
    }
}

impl Formula {
    pub fn new(over: &Elements) -> Self {
        let (graph, slots, uniforms, geometry, stores, blame, ids, reductions, preludes, is_timed) =
            Default::default();
        Self {
            graph,
            over: over.clone(),
            slots,
            uniforms,
            geometry,
            stores,
            blame,
            ids,
            reductions,
            preludes,
            is_timed,
        }
    }

    /// A number that is no part of the kernel's source, so that another needs no compiling. Half the
    /// room for those is kept for live ones.
    pub fn number(&mut self, value: f64) -> Node {
        let live = (self.uniforms.len() < MOST_UNIFORMS / 2).then(|| self.uniform(move || Ok(value)).ok());
        live.flatten().unwrap_or_else(|| self.graph.constant(value))
    }

    /// A number that may differ at each launch.
    pub fn live(&mut self, reading: impl Fn() -> Result<f64> + 'static) -> Result<Node> {
        self.is_timed = true;
        self.uniform(reading)
    }

    /// One that changes only with some member's fields.
    pub(crate) fn uniform(&mut self, reading: impl Fn() -> Result<f64> + 'static) -> Result<Node> {
        if self.uniforms.len() == MOST_UNIFORMS {
            return Err(Error::input("this closure reads too many values that change in time")
                .help("split it in two"));
        }
        self.uniforms.push(Rc::new(reading));
        Ok(self.graph.add(Op::Uniform(self.uniforms.len() - 1)))
    }

    pub(super) fn slot(&mut self, source: &Source, is_far: bool) -> Result<usize> {
        if let Some(slot) = self.slots.iter().position(|(own, far)| own.is(source) && *far == is_far) {
            return Ok(slot);
        } else if self.slots.len() == MOST_SLOTS {
            return Err(Error::input(format!(
                "a closure can use at most {MOST_SLOTS} fields, components and arrays"
            ))
            .help("split it in two"));
        }
        self.slots.push((source.clone(), is_far));
        Ok(self.slots.len() - 1)
    }

    /// A source's value at each element or a neighbour, as it was before the pass.
    pub fn load(&mut self, source: &Source, offset: [i32; 3]) -> Result<Node> {
        self.slot(source, offset != [0; 3]).map(|slot| self.graph.add(Op::Load(slot, offset)))
    }

    pub fn load_field(&mut self, member: &Rc<Member>, name: &str) -> Result<Vec<Node>> {
        Source::of_field(member, name)?.iter().map(|source| self.load(source, [0; 3])).collect()
    }

    pub fn gather(&mut self, source: &Source, element: Node) -> Result<Node> {
        self.slot(source, true).map(|slot| self.graph.add(Op::Gather(slot, element)))
    }

    /// A real source's values, summed with each element's weights in a table.
    pub(crate) fn weighted(&mut self, source: &Source, (table, widths): &(Source, [u8; 3])) -> Result<Node> {
        let op = Op::Weighted(self.slot(source, true)?, self.slot(table, true)?, *widths);
        Ok(self.graph.add(op))
    }

    pub(crate) fn locate(&mut self, [bins, triangles]: [&Source; 2], x: Node, y: Node) -> Result<Node> {
        let op = Op::Locate([self.slot(bins, true)?, self.slot(triangles, true)?], x, y);
        Ok(self.graph.add(op))
    }

    /// Uniform in [0, 1). It follows from the seed, the time, the salt, the draw's number and the element's
    /// id, and so from no order of elements or threads.
    pub fn random(&mut self, salt: Node, draw: u16) -> Result<Node> {
        self.id().map(|id| self.graph.add(Op::Random(draw, id, salt)))
    }

    /// Stores a value where `when` holds. One that a field cannot hold fails the run.
    pub fn store(&mut self, source: &Source, value: Node, when: Node) -> Result<()> {
        let (slot, checked) = (self.slot(source, false)?, matches!(source, Source::Field(..)));
        self.stores.push(Store { slot: Some(slot), value, when, checked });
        self.blame.push(Blame::Write(source.clone()));
        if checked { self.name_by_ids() } else { Ok(()) }
    }

    fn name_by_ids(&mut self) -> Result<()> {
        if self.ids.is_none()
            && self.over.is_reordered()?
            && let Some(ids) = self.points()?.ids
        {
            self.ids = Some(self.slot(&Source::Field(self.over.member.clone(), ids.into(), 0), false)?);
        }
        Ok(())
    }

    pub(crate) fn store_all(&mut self, sources: &[Source], values: &[Node]) -> Result<()> {
        let always = self.graph.flag(true);
        sources.iter().zip(values).try_for_each(|(source, &value)| self.store(source, value, always))
    }

    /// Fails the run unless all of a source is finite.
    pub(crate) fn require_finite(&mut self, source: &Source) -> Result<()> {
        let (value, when) = (self.load(source, [0; 3])?, self.graph.flag(true));
        self.stores.push(Store { slot: None, value, when, checked: true });
        self.blame.push(Blame::State(source.clone()));
        self.name_by_ids()
    }

    /// Fails the run unless a condition holds wherever `when` does.
    pub fn require(&mut self, condition: Node, when: Node, complaint: Error) -> Result<()> {
        let (fails, value) = (self.graph.unary(Unary::Not, condition), self.graph.constant(f64::NAN));
        self.stores.push(Store {
            slot: None,
            value,
            when: self.graph.binary(Binary::And, when, fails),
            checked: true,
        });
        self.blame.push(Blame::Complaint(complaint));
        self.name_by_ids()
    }

    pub fn store_count(&self) -> usize {
        self.stores.len()
    }

    /// The members whose fields it uses, each once.
    pub fn members(&self) -> Vec<Rc<Member>> {
        let fields = self
            .sources()
            .filter_map(|source| if let Source::Field(member, ..) = source { Some(member) } else { None });
        let mut members: Vec<Rc<Member>> = Vec::new();
        for member in self.with_preludes().into_iter().map(|own| &own.over.member).chain(fields) {
            if !members.iter().any(|known| Rc::ptr_eq(known, member)) {
                members.push(member.clone());
            }
        }
        members
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.with_preludes().into_iter().flat_map(|own| &own.slots).map(|(source, _)| source)
    }

    /// Whether writing a field may change it at once: it reads that, or what a static engine computes.
    pub(crate) fn depends_on(&self, target: &Rc<Member>, field: &str) -> bool {
        let is_computed = |name: &str| {
            target.stepping == Stepping::Static
                && [field, name].iter().all(|own| !target.own.borrow().has(own))
                && target.input(name).is_err()
        };
        self.sources().any(|source| matches!(source, Source::Field(member, name, _) if Rc::ptr_eq(member, target) && (**name == *field || is_computed(name))))
    }

    /// The first field that it uses which an engine may have to compute.
    pub fn first_output(&self) -> Option<String> {
        let computed = |source: &&Source| matches!(source, Source::Field(member, name, _) if member.is_fed(name) || member.computes(name));
        self.sources().find(computed).map(|source| match source {
            Source::Field(member, name, _) => format!("{}.{name}", member.name),
            other => other.name(),
        })
    }
}
