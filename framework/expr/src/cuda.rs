//! Writes a program as CUDA C++, for the kernels of `kernels/host`.

use std::fmt::Write;

use consort_sdk::gpu::Source;
use consort_sdk::{Element, ElementType, with_element};

use crate::pairs::variable;
use crate::{Binary, Domain, Flaw, Layout, Misfit, Node, Op, Program, Unary};

/// A kernel's arguments may take 4 kB, and these fill nearly all of that.
pub const MOST_SLOTS: usize = 64;
pub const MOST_UNIFORMS: usize = 224;
/// Launches that one record of misfits tells apart.
pub const MOST_LAUNCHES: usize = 1 << 12;

/// The elements that a thread of `store` takes, whose loads are then in flight together.
pub fn elements_per_thread(program: &Program) -> usize {
    let has_many_terms = |op| matches!(op, Op::Weighted(.., widths) if widths.iter().product::<u8>() > 8);
    if program.ops.len() <= 32 && !program.any(has_many_terms) { 2 } else { 1 }
}

/// All that the source depends on besides the program. Counts, strides and addresses are arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Variant {
    is_huge: bool,
    periodic: [bool; 3],
    slots: Vec<Option<(ElementType, &'static str)>>,
    uniforms: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Width {
    Either,
    Narrow,
    Wide,
}

impl Variant {
    pub fn new(
        domain: &Domain,
        layouts: impl Iterator<Item = Option<Layout>> + Clone,
        uniforms: usize,
    ) -> Self {
        let slot = |layout: Layout| match layout.stride() {
            Some(1) => (layout.element, "dense"),
            Some(_) => (layout.element, "even"),
            None => (layout.element, "strided"),
        };
        let largest = layouts.clone().flatten().map(|layout| layout.span()).fold(domain.size(), usize::max);
        let slots = layouts.map(|layout| layout.map(slot)).collect();
        Self { is_huge: largest > i32::MAX as usize, periodic: domain.periodic, slots, uniforms }
    }

    /// `Arguments`, `Results`, `evaluate` and `commit`.
    pub fn source(&self, program: &Program) -> Source {
        self.emit(program, None)
    }

    /// The same for a program of two points, whose `evaluate` also takes a `Pair` of `real` numbers, and what
    /// `own_values` has loaded once for all of a point's pairs.
    pub fn pair_source(&self, program: &Program, real: ElementType) -> Source {
        Source::default().define("VARIABLES", variable::COUNT).append(&self.emit(program, Some(real)))
    }

    /// What is computed from 32-bit values and plain numbers alone stays in 32 bits. Whole numbers do not.
    fn widths(&self, program: &Program, real: Option<ElementType>) -> Vec<Width> {
        let mut widths: Vec<Width> = Vec::new();
        for mut op in program.ops.iter().copied() {
            widths.push(match op {
                _ if real != Some(ElementType::F32) => Width::Wide,
                Op::Between(..) => Width::Wide,
                Op::Load(slot, _) | Op::Other(slot) | Op::Gather(slot, _) => match self.slots[slot] {
                    Some((ElementType::F32, _)) => Width::Narrow,
                    Some((ElementType::Bool, _)) => Width::Either,
                    _ => Width::Wide,
                },
                Op::Element | Op::Index(_) | Op::Random(..) | Op::Variable(variable::OTHER) => Width::Wide,
                Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round | Unary::Truncate, _) => Width::Wide,
                Op::Variable(_) => Width::Narrow,
                Op::Select(_, yes, no) => widths[yes.0].max(widths[no.0]),
                _ if op.is_test() => Width::Either,
                _ => op.operands().map(|operand| widths[operand.0]).max().unwrap_or(Width::Either),
            });
        }
        widths
    }

    fn emit(&self, program: &Program, real: Option<ElementType>) -> Source {
        let widths = self.widths(program, real);
        let formula = |template: &str, operands: &[Node]| {
            let is_narrow = operands.iter().map(|operand| widths[operand.0]).max() == Some(Width::Narrow);
            let (mut text, cast) = match is_narrow {
                true if template == Binary::Divide.cuda() => ("__fdividef(A, B)".to_owned(), "(float)"),
                true => (template.replace("double", "float").replace("__d", "__f"), "(float)"),
                false => (template.to_owned(), ""),
            };
            for (letter, operand) in ['A', 'B'].into_iter().zip(operands) {
                text = text.replace(letter, &format!("{cast}v{}", operand.0));
            }
            text
        };
        let kind = |slot: usize| self.slots[slot].expect("the host gives each slot that is used");
        let place = |slot: usize, element: &str| {
            let (element_type, spread) = kind(slot);
            format!("{spread}<{}>(a.slots[{slot}], {element})", with_element!(element_type, T => T::CUDA))
        };
        let mut text = format!(
            "INLINE Results evaluate(const Arguments& a, Index i{}) {{\n    Indices at = indices(a.counts, i);\n",
            if real.is_some() { ", const Own& own, const Pair& pair" } else { "" }
        );
        let (mut members, mut loads) = (String::new(), String::new());
        for (node, &op) in program.ops.iter().enumerate() {
            let name = if widths[node] == Width::Narrow { "float" } else { "double" };
            let (is_flag, value) = match op {
                Op::Constant(bits) => (false, format!("__longlong_as_double((i64){bits:#x}ull)")),
                Op::Uniform(index) => (false, format!("a.uniforms[{index}]")),
                Op::Element => (false, "i".to_owned()),
                Op::Index(axis) => (false, format!("at[{axis}]")),
                Op::Load(slot, [0, 0, 0]) if real.is_some() => {
                    let _ = write!(members, "{name} v{node}; ");
                    let _ = write!(loads, "({name}){}, ", place(slot, "i"));
                    (false, format!("own.v{node}"))
                }
                Op::Load(slot, [0, 0, 0]) => (false, place(slot, "i")),
                Op::Load(slot, offset) => {
                    let moved = [0, 1, 2].map(|k| match (offset[k], self.periodic[k]) {
                        (0, _) => format!("at[{k}]"),
                        (by, true) => format!("wrapped(at[{k}], {by}, a.counts[{k}])"),
                        (by, false) => format!("clamped(at[{k}], {by}, a.counts[{k}])"),
                    });
                    let name = with_element!(kind(slot).0, T => T::CUDA);
                    (false, format!("strided<{name}>(a.slots[{slot}], Indices{{{{{}}}}})", moved.join(", ")))
                }
                Op::Gather(slot, element) => {
                    let value = place(slot, &format!("(Index)v{}", element.0));
                    (
                        false,
                        format!("has(a.slots[{slot}], v{}) ? (double){value} : not_a_number()", element.0),
                    )
                }
                Op::Between(slot, [x, y, z]) => {
                    let name = with_element!(kind(slot).0, T => T::CUDA);
                    (false, format!("between<{name}>(a.slots[{slot}], v{}, v{}, v{})", x.0, y.0, z.0))
                }
                Op::Random(draw, id, salt) => (false, format!("draw(a.key, {draw}, v{}, v{})", id.0, salt.0)),
                Op::Weighted(slot, table, [p, q, r]) => {
                    let name = with_element!(kind(slot).0, T => T::CUDA);
                    (false, format!("weighted<{name}, {p}, {q}, {r}>(a.slots[{slot}], a.slots[{table}], i)"))
                }
                Op::Locate([bins, triangles], x, y) => {
                    (false, format!("locate(a.slots[{bins}], a.slots[{triangles}], v{}, v{})", x.0, y.0))
                }
                Op::Count(trials, chance, draw) => {
                    (false, format!("random_count(v{}, v{}, v{})", trials.0, chance.0, draw.0))
                }
                Op::Other(slot) => (false, place(slot, "pair.other")),
                Op::Variable(variable::OTHER) => (false, "pair.other".to_owned()),
                Op::Variable(index) => (false, format!("pair.at[{index}]")),
                Op::Unary(function, x) => (function.is_test(), formula(function.cuda(), &[x])),
                Op::Binary(function, x, y) => (function.is_test(), formula(function.cuda(), &[x, y])),
                Op::Select(test, yes, no) => {
                    (false, format!("v{} ? {}", test.0, formula("(double)A : (double)B", &[yes, no])))
                }
            };
            let _ = writeln!(text, "    const {} v{node} = {value};", if is_flag { "bool" } else { name });
        }
        if real.is_some() {
            let own_values =
                format!("INLINE Own own_values(const Arguments& a, Index i) {{ return {{{loads}}}; }}");
            text = format!("struct Own {{ {members}}};\n{own_values}\n{text}");
        }
        let results =
            program.stores.iter().flat_map(|store| [store.value, store.when]).chain(program.outputs.clone());
        let is_narrow = results.clone().map(|node| widths[node.0]).max() == Some(Width::Narrow);
        let results: Vec<_> = results.map(|node| format!("(Result)v{}", node.0)).collect();
        let _ = writeln!(text, "    return {{{{{}}}}};\n}}", results.join(", "));
        text += "INLINE void commit(const Arguments& a, const Watch& watch, Index i, const Results& r) {\n";
        for (number, store) in program.stores.iter().enumerate() {
            let (value, when) = (2 * number, 2 * number + 1);
            let name = store.slot.map_or("double", |slot| with_element!(kind(slot).0, T => T::CUDA));
            let check = if store.checked {
                let element = program.ids.map_or("i".to_owned(), |ids| place(ids, "i"));
                format!(
                    " && (fits<{name}>(r.at[{value}]) || refuse(watch, {element}, {number}, r.at[{value}]))"
                )
            } else {
                String::new()
            };
            let write = store
                .slot
                .map(|slot| format!("{} = ({name})r.at[{value}]", place(slot, "i")))
                .unwrap_or_default();
            let _ = writeln!(text, "    if (r.at[{when}] != 0{check}) {{ {write}; }}");
        }
        let loops = program.any(|op| matches!(op, Op::Weighted(..) | Op::Locate(..) | Op::Count(..)));
        Source::default()
            .define("INDEX", if self.is_huge { "u64" } else { "u32" })
            .define("SLOTS", self.slots.len().max(1))
            .define("UNIFORMS", self.uniforms.max(1))
            .define("RESULT", if is_narrow { "float" } else { "double" })
            .define("RESULTS", results.len().max(1))
            .define("ELEMENTS_PER_THREAD", elements_per_thread(program))
            .file("host/pass.cuh", include_str!("../../../kernels/host/pass.cuh"))
            .file(
                "host/tables.cuh",
                if loops { include_str!("../../../kernels/host/tables.cuh") } else { "" },
            )
            .file("program", &(text + "}"))
    }
}

/// The bytes of `Arguments`. A slot is its first value's address and its layout.
pub fn arguments(
    domain: &Domain,
    key: u64,
    slots: impl Iterator<Item = Option<(u64, Layout)>>,
    uniforms: &[f64],
) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    let narrow = |bytes: &mut Vec<u8>, values: [usize; 3]| {
        bytes.extend(values.iter().flat_map(|&n| (n as u32).to_ne_bytes()))
    };
    bytes.extend([domain.size() as u64, key].iter().flat_map(|word| word.to_ne_bytes()));
    narrow(&mut bytes, domain.counts);
    bytes.extend([0; 4]);
    let header = bytes.len();
    for slot in slots {
        let (address, mut layout) = slot.unwrap_or((0, Layout::even(ElementType::U8, [0; 3], 0)));
        if let Some(stride) = layout.stride() {
            layout = Layout::even(layout.element, layout.counts, stride);
        }
        bytes.extend(address.to_ne_bytes());
        narrow(&mut bytes, layout.counts);
        narrow(&mut bytes, layout.strides);
    }
    // C++ has no empty arrays.
    bytes.resize(bytes.len().max(header + 32), 0);
    bytes.extend(
        uniforms.iter().chain(uniforms.is_empty().then_some(&0.0)).flat_map(|value| value.to_ne_bytes()),
    );
    bytes
}

/// The launch and the misfit in the record that `refuse` leaves.
pub fn first_misfit(record: u64) -> Option<(usize, Misfit)> {
    let key = (record != 0).then_some(!record)? as usize;
    let flaw = [Flaw::NotANumber, Flaw::Infinite, Flaw::OutOfRange][(key & 3).min(2)];
    Some((key >> 50, Misfit { element: key >> 10 & ((1 << 40) - 1), store: key >> 2 & 255, flaw }))
}
