//! Runs a program in blocks of elements, one vectorised loop for each operation, on all threads.

mod column;
mod plan;

use std::cell::RefCell;

use consort_sdk::random::{philox, unit_interval};
use consort_sdk::{ElementType, vectorized};
use rayon::prelude::*;

use crate::functions::{flag, with_binary, with_unary};
use crate::{Binary, Domain, Flaw, Misfit, Node, Op, Program, Unary, bins, counts, weights};
pub use column::Column;
use column::fill;
pub(crate) use plan::Plan;

/// A few rows of this many values stay in the nearest cache.
pub const BLOCK: usize = 512;
const TASK: usize = 32 * BLOCK;
/// Fewer operations are done before another thread has woken.
const FEWEST_FOR_THREADS: usize = 1 << 18;

/// A program with everything that it reads.
pub struct Pass<'a> {
    pub program: &'a Program,
    pub domain: Domain,
    /// By slot; none for those that the program does not use.
    pub columns: &'a [Option<Column<'a>>],
    pub uniforms: &'a [f64],
    pub key: u64,
}

/// The values of a program's nodes for some elements in a row.
pub struct Block<'a> {
    program: &'a Program,
    first: usize,
    len: usize,
    /// Where each node's values are: in its row, or in a column that is still.
    values: Vec<*const f64>,
}

impl Block<'_> {
    #[inline(always)]
    fn of(&self, node: Node) -> &[f64] {
        // SAFETY: nodes are evaluated in order, and the plan keeps a node's row from all others until
        // its last use, or for good if it is a result.
        unsafe { std::slice::from_raw_parts(self.values[node.0], self.len) }
    }

    /// The number of its first element.
    pub fn first(&self) -> usize {
        self.first
    }

    #[inline(always)]
    pub fn output(&self, index: usize) -> &[f64] {
        self.of(self.program.outputs[index])
    }
}

#[repr(align(64))]
#[derive(Clone, Copy)]
struct Row([f64; BLOCK]);

thread_local! {
    static SCRATCH: RefCell<Vec<Row>> = const { RefCell::new(Vec::new()) };
}

impl Pass<'_> {
    /// Makes the program's stores, and gives the first that was refused.
    pub fn store(&self) -> Option<Misfit> {
        let first = |a: Option<Misfit>, b: Option<Misfit>| a.into_iter().chain(b).min();
        self.fold(|| None, |misfit, block| *misfit = first(*misfit, self.store_block(block)), first)
    }

    /// Folds every block into one of several totals, and merges those. `visit` must not start parallel work.
    pub fn fold<T: Send>(
        &self,
        start: impl Fn() -> T + Sync + Send,
        visit: impl Fn(&mut T, &Block) + Sync,
        merge: impl Fn(T, T) -> T + Sync + Send,
    ) -> T {
        let task = |mut total: T, task: usize| {
            self.run_task(task, |block| visit(&mut total, block));
            total
        };
        match self.tasks() {
            0 | 1 => task(start(), 0),
            tasks if self.domain.size() * self.program.ops.len() < FEWEST_FOR_THREADS => {
                (0..tasks).fold(start(), task)
            }
            tasks => (0..tasks).into_par_iter().fold(&start, task).reduce(&start, merge),
        }
    }

    /// The parts that its elements are shared out in, for an engine, whose threads are the host's.
    pub fn tasks(&self) -> usize {
        self.domain.size().div_ceil(TASK)
    }

    /// Evaluates one of those parts, block by block.
    pub fn run_task(&self, task: usize, mut visit: impl FnMut(&Block)) {
        self.each_block(task, &mut visit);
    }

    /// It is not generic, so that the interpreter is compiled once.
    fn each_block(&self, task: usize, visit: &mut dyn FnMut(&Block)) {
        let (numbers, size, plan) = (self.numbers(), self.domain.size(), &self.program.plan);
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.resize(scratch.len().max(plan.row_count), Row([0.0; BLOCK]));
            let values = vec![std::ptr::null(); numbers.len()];
            let (mut block, rows) =
                (Block { program: self.program, first: 0, len: 0, values }, scratch.as_mut_ptr());
            for first in (task * TASK..size.min((task + 1) * TASK)).step_by(BLOCK) {
                (block.first, block.len) = (first, BLOCK.min(size - first));
                vectorized!(_ => self.evaluate(&mut block, &numbers, rows, first == task * TASK));
                visit(&block);
            }
        });
    }

    /// The value of each uniform node.
    fn numbers(&self) -> Vec<f64> {
        let mut numbers: Vec<f64> = Vec::with_capacity(self.program.ops.len());
        for (&op, &is_uniform) in self.program.ops.iter().zip(&self.program.plan.is_uniform) {
            numbers.push(match op {
                Op::Constant(bits) => f64::from_bits(bits),
                Op::Uniform(index) => self.uniforms[index],
                Op::Unary(function, a) if is_uniform => function.of(numbers[a.0]),
                Op::Binary(function, a, b) if is_uniform => function.of(numbers[a.0], numbers[b.0]),
                Op::Select(condition, yes, no) => {
                    numbers[if numbers[condition.0] != 0.0 { yes.0 } else { no.0 }]
                }
                _ => 0.0,
            });
        }
        numbers
    }

    #[inline(always)]
    fn column(&self, slot: usize) -> &Column<'_> {
        self.columns[slot].as_ref().expect("the host gives each slot that is used")
    }

    /// The axis along which neighbouring elements follow each other.
    fn fast_axis(&self) -> usize {
        (0..3).rfind(|&axis| self.domain.counts[axis] > 1).unwrap_or(2)
    }

    /// A block's stretches along that axis: the place of each in the block, and its first indices.
    #[inline(always)]
    fn runs(&self, block: &Block) -> impl Iterator<Item = (std::ops::Range<usize>, [usize; 3])> {
        let (mut done, axis, domain, first, len) = (0, self.fast_axis(), self.domain, block.first, block.len);
        std::iter::from_fn(move || {
            let (start, indices) = (done, (done < len).then(|| domain.indices(first + done))?);
            done = len.min(done + domain.counts[axis] - indices[axis]);
            Some((start..done, indices))
        })
    }

    #[inline(always)]
    fn evaluate(&self, block: &mut Block, numbers: &[f64], rows: *mut Row, is_first: bool) {
        let plan = &self.program.plan;
        for (node, &op) in self.program.ops.iter().enumerate() {
            let Some(row) = plan.rows[node].filter(|_| is_first || !plan.is_uniform[node]) else { continue };
            // SAFETY: the scratch has the plan's rows, and the plan gives no node the row of an operand.
            let out = unsafe {
                std::slice::from_raw_parts_mut((&raw mut (*rows.add(row)).0).cast::<f64>(), block.len)
            };
            let mut elsewhere = None;
            match op {
                _ if plan.is_uniform[node] => out.fill(numbers[node]),
                Op::Constant(_) | Op::Uniform(_) => {}
                Op::Other(_) | Op::Variable(_) => unreachable!("`OnPairs` rewrites a program of two points"),
                Op::Element => fill(out, |n| block.first as f64 + n as i32 as f64),
                Op::Index(axis) => {
                    let rise = flag(axis == self.fast_axis());
                    for (run, indices) in self.runs(block) {
                        fill(&mut out[run], |n| indices[axis] as f64 + rise * n as i32 as f64);
                    }
                }
                Op::Load(slot, offset) => elsewhere = self.load(self.column(slot), offset, block, out),
                Op::Gather(slot, elements) => self.column(slot).gather(block.of(elements), out),
                Op::Between(slot, [x, y, z]) => {
                    self.column(slot).between([block.of(x), block.of(y), block.of(z)], out)
                }
                Op::Weighted(slot, table, _) => {
                    let (source, table) = (self.column(slot), self.column(table).still());
                    match (source.layout.element, source.layout.strides) {
                        (ElementType::F32, strides) => {
                            weights::apply::<f32>(table, source.still(), strides, block.first, out)
                        }
                        (_, strides) => {
                            weights::apply::<f64>(table, source.still(), strides, block.first, out)
                        }
                    }
                }
                Op::Locate([table, triangles], x, y) => {
                    let (table, triangles) = (self.column(table).still(), self.column(triangles).still());
                    let [x, y] = [x, y].map(|node| block.of(node));
                    for (n, out) in out.iter_mut().enumerate() {
                        *out = bins::locate(table, triangles, [x[n], y[n]]);
                    }
                }
                Op::Count(trials, chance, draw) => {
                    let [trials, chance, draw] = [trials, chance, draw].map(|node| block.of(node));
                    fill(out, |n| counts::count(trials[n], chance[n], draw[n]));
                }
                Op::Random(draw, ids, salt) => {
                    let halves = |number: u64| [number as u32, (number >> 32) as u32];
                    let ([salt_low, salt_high], key) = (halves(numbers[salt.0] as u64), halves(self.key));
                    for (out, &id) in out.iter_mut().zip(block.of(ids)) {
                        let [id_low, id_high] = halves(id as u64 | u64::from(draw) << 48);
                        let [low, high, ..] = philox([id_low, id_high, salt_low, salt_high], key);
                        *out = unit_interval(low, high);
                    }
                }
                Op::Unary(which, a) => with_unary!(which, function => {
                    out.iter_mut().zip(block.of(a)).for_each(|(out, &a)| *out = function(a))
                }),
                Op::Binary(which, a, b) => with_binary!(which, function => {
                    let (x, y, out) = (numbers[a.0], numbers[b.0], out.iter_mut());
                    match (plan.is_uniform[a.0], plan.is_uniform[b.0]) {
                        (true, _) => out.zip(block.of(b)).for_each(|(out, &b)| *out = function(x, b)),
                        (_, true) => out.zip(block.of(a)).for_each(|(out, &a)| *out = function(a, y)),
                        _ => out.zip(block.of(a)).zip(block.of(b)).for_each(|((out, &a), &b)| *out = function(a, b)),
                    }
                }),
                Op::Select(condition, yes, no) => {
                    let choices = block.of(condition).iter().zip(block.of(yes)).zip(block.of(no));
                    for (out, ((&condition, &yes), &no)) in out.iter_mut().zip(choices) {
                        *out = if condition != 0.0 { yes } else { no };
                    }
                }
            }
            block.values[node] = elsewhere.unwrap_or(out.as_ptr());
        }
    }

    /// Fills `out`, or gives the place where the values already lie in a row.
    #[inline(always)]
    fn load(&self, column: &Column, offset: [i32; 3], block: &Block, out: &mut [f64]) -> Option<*const f64> {
        match column.stride.filter(|_| offset == [0; 3]) {
            Some(1) if column.is_still && column.layout.element == ElementType::F64 => {
                return Some(column.pointer::<f64>(block.first, 1, block.len));
            }
            Some(stride) => column.read(block.first * stride, stride, out),
            None => {
                let axis = self.fast_axis();
                let moved = |axis: usize, index: usize| {
                    let (index, count) =
                        (index as i64 + i64::from(offset[axis]), self.domain.counts[axis] as i64);
                    (if self.domain.periodic[axis] {
                        index.rem_euclid(count)
                    } else {
                        index.clamp(0, count - 1)
                    }) as usize
                };
                for (run, indices) in self.runs(block) {
                    let (mut out, mut index) = (&mut out[run], indices[axis]);
                    let mut from: [usize; 3] = std::array::from_fn(|k| moved(k, indices[k]));
                    while !out.is_empty() {
                        from[axis] = moved(axis, index);
                        let inside = from[axis] as i64 == index as i64 + i64::from(offset[axis]);
                        let len =
                            if inside { out.len().min(self.domain.counts[axis] - from[axis]) } else { 1 };
                        let part = out.split_off_mut(..len).expect("the length is within it");
                        column.read(column.offset(from), column.layout.strides[axis], part);
                        index += len;
                    }
                }
            }
        }
        None
    }

    /// Makes a block's stores, and gives the first that was refused.
    pub fn store_block(&self, block: &Block) -> Option<Misfit> {
        vectorized!(_ => self.write_block(block))
    }

    #[inline(always)]
    fn write_block(&self, block: &Block) -> Option<Misfit> {
        let mut first: Option<Misfit> = None;
        for (number, store) in self.program.stores.iter().enumerate() {
            let (column, values) = (store.slot.map(|slot| self.column(slot)), block.of(store.value));
            let when = (!self.program.always(store.when)).then(|| block.of(store.when));
            let mut refused = None;
            match column.map(|column| (column, column.stride)) {
                None => {
                    let flaws = values
                        .iter()
                        .zip(block.of(store.when))
                        .map(|(value, &when)| !value.is_finite() & (when != 0.0));
                    refused = flaws
                        .clone()
                        .fold(false, |any, flaw| any | flaw)
                        .then(|| flaws.take_while(|flaw| !flaw).count());
                }
                Some((column, Some(stride))) => {
                    refused = column.write(block.first * stride, stride, store, values, when)
                }
                Some((column, None)) => {
                    for (run, indices) in self.runs(block) {
                        let (stride, when) =
                            (column.layout.strides[self.fast_axis()], when.map(|when| &when[run.clone()]));
                        let own =
                            column.write(column.offset(indices), stride, store, &values[run.clone()], when);
                        refused = refused.or(own.map(|n| run.start + n));
                    }
                }
            }
            let misfit = refused.map(|n| {
                let flaw = match values[n] {
                    value if value.is_nan() => Flaw::NotANumber,
                    value if value.is_infinite() => Flaw::Infinite,
                    _ => Flaw::OutOfRange,
                };
                let mut element = [(block.first + n) as f64];
                self.program.ids.iter().for_each(|&ids| self.column(ids).gather(&{ element }, &mut element));
                Misfit { element: element[0] as usize, store: number, flaw }
            });
            first = first.into_iter().chain(misfit).min();
        }
        first
    }
}

impl Program {
    /// Whether its first output is the same for every element.
    pub fn is_uniform(&self) -> bool {
        self.plan.is_uniform[self.outputs[0].0]
    }

    /// That output.
    pub fn uniform_output(&self, uniforms: &[f64]) -> f64 {
        let domain = Domain { counts: [0; 3], periodic: [false; 3] };
        Pass { program: self, domain, columns: &[], uniforms, key: 0 }.numbers()[self.outputs[0].0]
    }
}
