//! An engine's own element-wise work, written once for the CPU and the GPU.
//!
//! A [`Sheet`] is filled in at each use. Its kernel is found again by its shape, so what may change goes in
//! with [`Sheet::number`].

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

use consort_sdk::gpu::{Arg, Kernel, Launch};
use consort_sdk::search::Points;
use consort_sdk::{Buffer, Error, Host, Result, Strided};

use crate::cpu::{Block, Column, Pass};
use crate::cuda::{self, MOST_UNIFORMS, Variant};
use crate::gather::{Fold, Gatherer, Gathering};
use crate::value::{Operand, Val};
use crate::{Domain, Graph, Layout, Node, Op, Program, Store};

/// More than the host's closures may use, since an engine has fewer numbers beside them.
const MOST_SLOTS: usize = 68;
const MOST_OUTPUTS: usize = 16;

type Recipe = (Vec<Op>, Vec<Store>, Vec<Node>, Variant, bool);

/// Runs sheets on one device.
pub struct Runner {
    host: Host,
    on_gpu: bool,
    kernels: RefCell<HashMap<Recipe, Kernel>>,
    tally: RefCell<Buffer<u64>>,
    rows: RefCell<Buffer<f64>>,
}

/// Work on `count` elements. It borrows each buffer that it reads or writes until it has run.
pub struct Sheet<'a> {
    runner: &'a Runner,
    count: usize,
    key: u64,
    graph: RefCell<Graph>,
    /// Each column, and its length if it is gathered from.
    slots: RefCell<Vec<(Strided<'a>, Option<usize>)>>,
    uniforms: RefCell<Vec<f64>>,
    stores: RefCell<Vec<Store>>,
    invariant: PhantomData<Cell<&'a ()>>,
}

impl Runner {
    pub fn new(host: &Host, on_gpu: bool) -> Result<Self> {
        let (tally, rows) =
            (host.buffer("a tally", MOST_OUTPUTS)?.into(), host.buffer("chosen rows", 4096)?.into());
        Ok(Self { host: host.clone(), on_gpu, kernels: RefCell::default(), tally, rows })
    }

    /// `key` sets its random draws apart.
    pub fn sheet(&self, count: usize, key: u64) -> Sheet<'_> {
        let (graph, slots, uniforms, stores, invariant) = Default::default();
        Sheet { runner: self, count, key, graph, slots, uniforms, stores, invariant }
    }
}

impl<'a> Sheet<'a> {
    pub fn add(&'a self, op: Op) -> Val<'a> {
        Val { graph: &self.graph, node: self.graph.borrow_mut().add(op) }
    }

    pub fn constant(&'a self, value: f64) -> Val<'a> {
        self.add(Op::Constant(value.to_bits()))
    }

    /// A number that is no part of the kernel's source, while there is room for those.
    pub fn number(&'a self, value: f64) -> Val<'a> {
        let mut uniforms = self.uniforms.borrow_mut();
        if uniforms.len() == MOST_UNIFORMS {
            return self.constant(value);
        }
        uniforms.push(value);
        self.add(Op::Uniform(uniforms.len() - 1))
    }

    fn slot(&self, column: Strided<'a>, length: Option<usize>) -> usize {
        let mut slots = self.slots.borrow_mut();
        slots.iter().position(|&own| own == (column, length)).unwrap_or_else(|| {
            slots.push((column, length));
            slots.len() - 1
        })
    }

    /// The element's value, as it was before the sheet's stores.
    pub fn load(&'a self, column: Strided<'a>) -> Val<'a> {
        self.add(Op::Load(self.slot(column, None), [0; 3]))
    }

    /// The neighbour's value, in [`Sheet::gather`].
    pub fn other(&'a self, column: Strided<'a>) -> Val<'a> {
        self.add(Op::Other(self.slot(column, None)))
    }

    /// One of the first `length` values of a column that the sheet does not write, or else NaN.
    pub fn pick(&'a self, column: Strided<'a>, length: usize, index: Val<'a>) -> Val<'a> {
        self.add(Op::Gather(self.slot(column, Some(length)), index.node))
    }

    pub fn store(&'a self, column: Strided<'a>, value: impl Operand, when: impl Operand) {
        let (value, when) = (value.node(&self.graph), when.node(&self.graph));
        if self.graph.borrow().value(when) != Some(0.0) {
            let slot = Some(self.slot(column, None));
            self.stores.borrow_mut().push(Store { slot, value, when, checked: false });
        }
    }

    fn domain(&self) -> Domain {
        Domain { counts: [1, 1, self.count], periodic: [false; 3] }
    }

    /// The program for some outputs, and the address and layout of each slot that it uses.
    pub fn bind(&self, outputs: &[Val]) -> Result<Bound> {
        let outputs: Vec<_> = outputs.iter().map(|output| output.node).collect();
        let (program, slots) =
            (self.graph.borrow().program(&self.stores.borrow(), &outputs), self.slots.borrow());
        let is_written = |column: &Strided| {
            slots
                .iter()
                .enumerate()
                .any(|(slot, (own, _))| program.writes(slot) && own.shares_buffer_with(column))
        };
        if slots.len() > MOST_SLOTS {
            return Err(Error::input(format!(
                "one pass over the elements can use at most {MOST_SLOTS} columns"
            )));
        }
        let locate = |(slot, (column, length)): (usize, &(Strided, Option<usize>))| {
            let (count, updates) = (length.unwrap_or(self.count), is_written(column));
            assert!(
                !updates || (length.is_none() && column.stride > 0),
                "elements would share what is written"
            );
            let layout = Layout::even(column.element, [1, 1, count], column.stride);
            let address = || column.address(&self.runner.host, count, self.runner.on_gpu, updates);
            program.uses(slot).then(|| Ok((address()?, layout))).transpose()
        };
        let located = slots.iter().enumerate().map(locate).collect::<Result<_>>()?;
        Ok(Bound { slots: located, uniforms: self.uniforms.borrow().clone(), program })
    }

    pub fn run(&self) -> Result<()> {
        if self.stores.borrow().is_empty() { Ok(()) } else { self.largest(&[]).map(drop) }
    }

    /// Makes its stores, and gives each output's largest value: NaN if any is, and −∞ with no elements.
    pub fn largest(&self, outputs: &[Val]) -> Result<Vec<f64>> {
        let (bound, mut all) = (self.bind(outputs)?, vec![f64::NEG_INFINITY; outputs.len()]);
        let larger = |a: f64, b: f64| crate::Binary::Max.of(a, b);
        if self.count > 0 && self.runner.on_gpu {
            self.launch(&bound, false)?;
            let mut keys = vec![0; outputs.len()];
            self.runner.tally.borrow().copy_out(0, &mut keys)?;
            return Ok(keys
                .iter()
                .map(|&key| f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key }))
                .collect());
        }
        let all_tasks = self.on_cpu(&bound, |block, found| {
            found.resize(bound.program.outputs.len(), f64::NEG_INFINITY);
            for (k, found) in found.iter_mut().enumerate() {
                *found = block.output(k).iter().copied().fold(*found, larger);
            }
        });
        for found in all_tasks {
            all.iter_mut().zip(found).for_each(|(all, found)| *all = larger(*all, found));
        }
        Ok(all)
    }

    /// A row for each element at which `when` holds, in no fixed order: its number, then the values.
    pub fn select(&self, when: Val, values: &[Val]) -> Result<Vec<f64>> {
        assert!(self.stores.borrow().is_empty(), "a selection may have to run twice");
        let (bound, width) = (self.bind(&[&[when], values].concat())?, values.len() + 1);
        if self.runner.on_gpu && self.count > 0 {
            loop {
                self.launch(&bound, true)?;
                let (size, mut rows) =
                    (self.runner.tally.borrow().peek(0)? as usize * width, self.runner.rows.borrow_mut());
                if size <= rows.len() {
                    let mut found = vec![0.0; size];
                    return rows.copy_out(0, &mut found).map(|()| found);
                }
                rows.make_room("chosen rows", size)?;
            }
        }
        let all_tasks = self.on_cpu(&bound, |block, found| {
            for n in (0..block.output(0).len()).filter(|&n| block.output(0)[n] != 0.0) {
                found.push((block.first() + n) as f64);
                found.extend((1..width).map(|k| block.output(k)[n]));
            }
        });
        Ok(all_tasks.concat())
    }

    /// Sums values over each point's neighbours for which `when` holds. See [`Gatherer::run`].
    pub fn gather(
        &self,
        gatherer: &mut Gatherer,
        (points, radius): (&Points, f64),
        when_and_values: &[Val],
        totals: Strided,
    ) -> Result<()> {
        gatherer.sort(points, radius)?;
        let Bound { program, slots, uniforms } = self.bind(when_and_values)?;
        let is_apart = self.slots.borrow().iter().all(|(own, _)| !own.shares_buffer_with(&totals));
        assert!(is_apart && points.count == self.count && program.stores.is_empty());
        let job = Gathering {
            program: &program,
            fold: Fold::Sum,
            slots: &slots,
            uniforms: &uniforms,
            key: self.key,
        };
        // SAFETY: `bind` checked each slot against its buffer, which the sheet borrows.
        unsafe { gatherer.run(points, radius, &job, totals) }
    }

    fn on_cpu(&self, bound: &Bound, visit: impl Fn(&Block, &mut Vec<f64>) + Sync) -> Vec<Vec<f64>> {
        // SAFETY: `bind` checked each slot against its buffer, which the sheet borrows, and that no element
        // reads what another writes. With no elements, device addresses are never used.
        let columns: Vec<_> =
            bound.slots.iter().map(|slot| slot.map(|slot| unsafe { Column::at(slot, false) })).collect();
        let (program, uniforms) = (&bound.program, &bound.uniforms);
        let (pass, all) = (
            Pass { program, domain: self.domain(), columns: &columns, uniforms, key: self.key },
            Mutex::new(Vec::new()),
        );
        self.runner.host.parallel_for(pass.tasks(), |task| {
            let mut found = Vec::new();
            pass.run_task(task, |block| {
                pass.store_block(block);
                visit(block, &mut found);
            });
            all.lock().unwrap_or_else(PoisonError::into_inner).push(found);
        });
        all.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn launch(&self, bound: &Bound, selects: bool) -> Result<()> {
        let (Runner { host, kernels, tally, rows, .. }, Bound { program, slots, uniforms }) =
            (self.runner, bound);
        let (domain, outputs) = (self.domain(), program.outputs.len());
        assert!(outputs <= MOST_OUTPUTS);
        let variant = bound.variant(self.count);
        let recipe =
            (program.ops.clone(), program.stores.clone(), program.outputs.clone(), variant.clone(), selects);
        let (mut kernels, mut tally, mut rows) =
            (kernels.borrow_mut(), tally.borrow_mut(), rows.borrow_mut());
        if !kernels.contains_key(&recipe) {
            let source =
                (variant.source(program).define("OUTPUTS", outputs).define("SELECTS", u8::from(selects)))
                    .file("expr/sheet.cu", include_str!("../../../kernels/expr/sheet.cu"));
            kernels.insert(recipe.clone(), host.compile("expr/sheet", &source)?.kernel("sheet")?);
        }
        if outputs > 0 {
            host.clear(&mut tally)?;
        }
        let (arguments, capacity) = (
            cuda::arguments(&domain, self.key, slots.iter().copied(), uniforms),
            (rows.len() / outputs.max(1)) as u64,
        );
        kernels[&recipe].launch(
            Launch::threads(self.count),
            &[Arg::bytes(&arguments), Arg::update(&mut tally), Arg::update(&mut rows), Arg::value(&capacity)],
        )
    }
}

/// A sheet's program at one moment, which an engine may also put inside a kernel of its own. The addresses
/// hold until one of the buffers is next changed or freed.
pub struct Bound {
    pub program: Program,
    pub slots: Vec<Option<(u64, Layout)>>,
    pub uniforms: Vec<f64>,
}

impl Bound {
    pub fn variant(&self, count: usize) -> Variant {
        let domain = Domain { counts: [1, 1, count], periodic: [false; 3] };
        Variant::new(&domain, self.slots.iter().map(|slot| slot.map(|own| own.1)), self.uniforms.len())
    }

    /// The bytes of the kernel's `Arguments`.
    pub fn arguments(&self, count: usize) -> Vec<u8> {
        let domain = Domain { counts: [1, 1, count], periodic: [false; 3] };
        cuda::arguments(&domain, 0, self.slots.iter().copied(), &self.uniforms)
    }
}

impl<'a> Sheet<'a> {
    /// Copies in another program's outputs. `leaf` stands in for what it reads, where it gives a value.
    pub fn inline(
        &'a self,
        program: &Program,
        mut leaf: impl FnMut(Op) -> Result<Option<Val<'a>>>,
    ) -> Result<Vec<Val<'a>>> {
        let mut nodes: Vec<Node> = Vec::new();
        for mut op in program.ops.iter().copied() {
            op.operands().for_each(|operand| *operand = nodes[operand.0]);
            nodes.push(leaf(op)?.unwrap_or_else(|| self.add(op)).node);
        }
        Ok(program.outputs.iter().map(|output| self.at(nodes[output.0])).collect())
    }

    /// The value of one of its nodes.
    pub fn at(&'a self, node: Node) -> Val<'a> {
        Val { graph: &self.graph, node }
    }
}
