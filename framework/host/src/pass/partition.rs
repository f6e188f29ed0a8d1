//! Passes over supports that are split among ranks.
//!
//! A pass that touches only its own element runs on each rank's share. Any other runs whole on every rank. Either gathers
//! the partitioned values that it cannot find in place.

use std::rc::Rc;

use consort_abi::access;
use consort_expr::Binary::{Add, Multiply};
use consort_expr::cuda::{MOST_SLOTS, MOST_UNIFORMS};
use consort_expr::{Graph, Layout, Op, Program};
use consort_formats::strided_offsets;
use consort_sdk::{Error, Result};

use super::formula::Located;
use super::{Extent, Formula, Source};
use crate::field::three_axes;
use crate::ranks::{Cut, Portion, Team};
use crate::store::Storage;
use crate::{Elements, Runtime};

impl Source {
    /// Its elements, if they are split among ranks.
    pub(super) fn partitioned(&self) -> Option<Elements> {
        match self {
            Self::Field(member, name, _) if !member.portions.is_empty() => Elements::of(member, name).ok(),
            Self::Scratch(scratch, _) if let Extent::Of(elements) = &scratch.extent => Some(elements.clone()),
            _ => None,
        }
        .filter(Elements::is_partitioned)
    }
}

impl Formula {
    /// The same program for a rank's share, with what that needs added to the formula; or none if it must run whole.
    pub(super) fn split(&mut self, program: &Program) -> Option<Program> {
        let (_, portion) = self.over.member.portions.iter().find(|own| *own.0 == *self.over.support)?.clone();
        let is_in_place =
            |slot: usize| self.slots[slot].0.partitioned().is_some_and(|own| own.is(&self.over));
        let strays = |op| match op {
            Op::Load(slot, offset) => offset != [0; 3] || !is_in_place(slot),
            // They find their rows by the element's place in the launch.
            Op::Weighted(..) | Op::Other(_) | Op::Variable(_) => true,
            Op::Constant(_)
            | Op::Uniform(_)
            | Op::Element
            | Op::Index(_)
            | Op::Gather(..)
            | Op::Between(..)
            | Op::Locate(..) => false,
            Op::Random(..) | Op::Count(..) | Op::Unary(..) | Op::Binary(..) | Op::Select(..) => false,
        };
        if program.any(strays)
            || program.stores.iter().filter_map(|store| store.slot).any(|slot| !is_in_place(slot))
            || self.slots.len() == MOST_SLOTS
            || self.uniforms.len() == MOST_UNIFORMS
        {
            return None;
        }
        // Elements keep the numbers and the indices that they have in the whole.
        let (numbers, start, over) =
            (Op::Load(self.slots.len(), [0; 3]), Op::Uniform(self.uniforms.len()), self.over.clone());
        let (is_list, counts) = (portion.whole.len() == 1, three_axes(&portion.whole));
        let cut = match portion.cut {
            Cut::Listed(source) => {
                self.slots.push((source, false));
                None
            }
            Cut::Slab { axis, .. } => {
                self.uniforms.push(Rc::new(move || match over.portion()?.map(|own| own.cut) {
                    Some(Cut::Slab { start, .. }) => Ok(start as f64),
                    _ => Err(Error::failed("a share has changed its kind")),
                }));
                Some(axis + 3 - portion.whole.len())
            }
        };
        let index = |graph: &mut Graph, axis: usize| {
            let own = graph.add(if is_list && axis == 2 {
                cut.map_or(numbers, |_| Op::Element)
            } else {
                Op::Index(axis)
            });
            let start = (cut == Some(axis)).then(|| graph.add(start));
            start.map_or(own, |start| graph.binary(Add, own, start))
        };
        Some(program.rewritten(|graph, op| match op {
            Op::Index(axis) => index(graph, axis),
            Op::Element if is_list => index(graph, 2),
            Op::Element => (1..3).fold(index(graph, 0), |before, axis| {
                let (before, own) = (graph.with(Multiply, before, counts[axis] as f64), index(graph, axis));
                graph.binary(Add, before, own)
            }),
            other => graph.add(other),
        }))
    }
}

/// All ranks' values of one source.
pub(super) struct Gathered {
    elements: Elements,
    copy: Storage,
}

impl Gathered {
    /// None for a source that every rank has whole.
    pub fn of(source: &Source) -> Option<Self> {
        source.partitioned().map(|elements| Self {
            copy: Storage::new(&elements.member.runtime, "a field gathered from all ranks"),
            elements,
        })
    }

    fn place(&self) -> Result<(&Runtime, Portion)> {
        let portion =
            self.elements.portion()?.ok_or_else(|| Error::failed("a support is no longer partitioned"))?;
        Ok((&self.elements.member.runtime, portion))
    }

    /// The whole, from each rank's `own` values.
    pub fn fetch(&self, own: Located) -> Result<Located> {
        let ((runtime, portion), Layout { element, counts, strides }) = (self.place()?, own.layout);
        let (size, layout) = (element.bytes(), Layout::even(element, three_axes(&portion.whole), 1));
        let (buffer, mut store) = (self.copy.sized(layout.size() * size)?, runtime.store());
        let all = &store.on_host(own.buffer, access::READ)?[own.offset * size..];
        let bytes = match own.layout.stride() {
            Some(1) => all[..portion.size() * size].to_vec(),
            _ => {
                strided_offsets(&counts, &strides).flat_map(|at| &all[at * size..][..size]).copied().collect()
            }
        };
        let whole = store.on_host(buffer, access::OVERWRITE)?;
        runtime.ranks.each_part(&portion.rows(element, &[], &bytes)?, true, |part| part.copy_into(whole))?;
        Ok(Located { buffer, offset: 0, layout })
    }

    /// Puts this rank's share of a whole that was written back where it is kept.
    pub fn keep(&self, whole: Located, own: Located) -> Result<()> {
        let ((runtime, portion), Layout { element, counts, strides }) = (self.place()?, own.layout);
        let (size, mut store) = (element.bytes(), runtime.store());
        let bytes = portion.pick(store.on_host(whole.buffer, access::READ)?);
        let all = &mut store.on_host(own.buffer, access::UPDATE)?[own.offset * size..];
        strided_offsets(&counts, &strides)
            .zip(bytes.chunks(size))
            .for_each(|(at, value)| all[at * size..][..size].copy_from_slice(value));
        Ok(())
    }
}
