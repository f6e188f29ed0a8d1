//! A field's values in the store: reading and writing them from the host.

use std::sync::Arc;

use bytemuck::Pod;
use consort_abi::{Handle, MAX_RANK, RawView, access};
use consort_expr::Layout;
use consort_formats::{Array, Data, memory, strided_offsets};
use consort_sdk::manifest::Field;
use consort_sdk::ranks::Rows;
use consort_sdk::units::Unit;
use consort_sdk::{Element, ElementType, Error, Grid, Result, Support, with_element};
use rayon::prelude::*;

use crate::ranks::{Portion, Team};
use crate::{Runtime, binding};

/// Reading one value from a GPU takes about as long as copying so many bytes at once.
const BYTES_PER_PEEK: usize = 1 << 16;

/// Fewer are not worth waking a thread for.
const VALUES_PER_TASK: usize = 1 << 16;

/// A field that is up to date. It holds until its engine next changes.
pub struct FieldData<'a> {
    runtime: &'a Runtime,
    pub(crate) buffer: Handle,
    pub element: ElementType,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
    has_components: bool,
    /// The part of the support that its shape is of, unless that is all.
    portion: Option<Portion>,
}

/// A shape as three axes. Those before the last two count as one.
pub(crate) fn three_axes(shape: &[usize]) -> [usize; 3] {
    match *shape {
        [ref first @ .., ny, nz] => [first.iter().product(), ny, nz],
        _ => [1, 1, shape.iter().product()],
    }
}

impl<'a> FieldData<'a> {
    /// The shape of a field: its support's, then its components.
    pub fn shape_of(field: &Field, support: &Support) -> Vec<usize> {
        let mut shape = support.shape();
        shape.extend((!field.components.is_empty()).then_some(field.components.len()));
        shape
    }

    /// Checks the engine's view against its declaration and its buffer.
    pub(crate) fn new(
        runtime: &'a Runtime,
        field: &Field,
        support: &Support,
        portion: Option<Portion>,
        view: RawView,
    ) -> Result<Self> {
        let faulty = |cause: String| Error::failed(format!("the view of the field `{}` {cause}", field.name));
        let axes = |values: [u64; MAX_RANK]| {
            values.iter().take(view.rank as usize).map(|&value| value as usize).collect::<Vec<_>>()
        };
        let (shape, strides, mut declared) =
            (axes(view.shape), axes(view.strides), Self::shape_of(field, support));
        portion.iter().for_each(|own| declared[..own.own.len()].copy_from_slice(&own.own));
        if shape != declared || shape.is_empty() {
            return Err(faulty(format!("has the shape {shape:?}, and not {declared:?}")));
        }
        let element = ElementType::from_code(view.element)
            .ok_or_else(|| faulty("has an unknown element type".into()))?;
        let reach =
            shape.iter().zip(&strides).map(|(count, &stride)| count.saturating_sub(1).saturating_mul(stride));
        let end = reach.fold(view.offset as usize, usize::saturating_add).saturating_add(1);
        if end > runtime.store().size(view.buffer)? / element.bytes() && !shape.contains(&0) {
            return Err(faulty("reaches past its buffer".into()));
        }
        let offset = if shape.contains(&0) { 0 } else { view.offset as usize };
        Ok(Self {
            runtime,
            buffer: view.buffer,
            element,
            offset,
            shape,
            strides,
            has_components: !field.components.is_empty(),
            portion,
        })
    }

    /// The start of a buffer that has room for the shape or a portion of that, followed by `components` if there are any.
    pub(crate) fn dense(
        runtime: &'a Runtime,
        buffer: Handle,
        element: ElementType,
        (shape, portion): (Vec<usize>, Option<Portion>),
        components: usize,
    ) -> Self {
        let mut shape = portion.as_ref().map_or(shape, |own| own.own.clone());
        shape.extend((components > 0).then_some(components));
        let strides = (1..=shape.len()).map(|next| shape[next..].iter().product()).collect();
        Self { runtime, buffer, element, offset: 0, shape, strides, has_components: components > 0, portion }
    }

    /// Over all ranks.
    fn whole_shape(&self) -> Vec<usize> {
        self.portion
            .as_ref()
            .map_or_else(|| self.shape.clone(), |own| [&own.whole, &self.shape[own.own.len()..]].concat())
    }

    /// Where one component starts, in values, and how it lies.
    pub(crate) fn component(&self, component: usize) -> Result<(usize, Layout)> {
        let rank = self.shape.len() - usize::from(self.has_components);
        let (shape, strides, first) = (&self.shape[..rank], &self.strides[..rank], rank.saturating_sub(3));
        if (0..first).any(|axis| shape[axis] > 1 && strides[axis] != strides[axis + 1] * shape[axis + 1])
            || component >= if self.has_components { self.shape[rank] } else { 1 }
        {
            return Err(Error::failed(
                "a field has lost components, or has over three axes that do not lie in order",
            ));
        }
        let strides = std::array::from_fn(|k| (rank + k).checked_sub(3).map_or(0, |axis| strides[axis]));
        let along = if self.count() == 0 { 0 } else { component * self.strides.get(rank).unwrap_or(&0) };
        Ok((self.offset + along, Layout { element: self.element, counts: three_axes(shape), strides }))
    }

    fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether the values lie together, with the last axis fastest.
    fn is_dense(&self) -> bool {
        (0..self.shape.len()).all(|axis| {
            self.shape[axis] == 1 || self.strides[axis] == self.shape[axis + 1..].iter().product::<usize>()
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.count() * self.element.bytes()
    }

    /// Takes another field's values without a copy, if both are real, lie alike and fill their buffers.
    pub(crate) fn borrow_from(&self, other: &FieldData) -> Result<bool> {
        let (mut store, is_real) =
            (self.runtime.store(), matches!(self.element, ElementType::F32 | ElementType::F64));
        let are_alike = (self.element, self.offset, &self.shape, &self.strides)
            == (other.element, other.offset, &other.shape, &other.strides);
        Ok(is_real
            && are_alike
            && self.portion.is_none()
            && other.portion.is_none()
            && store.size(self.buffer)? == self.bytes()
            && store.borrow_from(self.buffer, other.buffer)?)
    }

    /// Waits until the values are computed.
    pub fn wait(&self) -> Result<()> {
        self.runtime.wait_for_gpu()
    }

    /// Brings the values to the host.
    pub fn fetch(&self) -> Result<()> {
        self.on_host(access::READ, |_: &mut [u8]| ())
    }

    /// Lends the buffer from the field's first value on.
    fn on_host<T: Pod, R>(&self, access: u32, borrower: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        self.runtime.timed("fields", || {
            let mut store = self.runtime.store();
            let bytes = &mut store.on_host(self.buffer, access)?[self.offset * self.element.bytes()..];
            let whole = bytes.len() - bytes.len() % size_of::<T>();
            Ok(borrower(bytemuck::cast_slice_mut(&mut bytes[..whole])))
        })
    }

    /// All ranks' values.
    fn gather<T: Element, Out: Send>(&self, convert: impl Fn(T) -> Out + Sync) -> Result<Vec<Out>> {
        if self.portion.is_none() {
            return self.own_values(convert);
        }
        memory::room_for("a copy of the field", &self.whole_shape(), size_of::<T>() + size_of::<Out>())?;
        let all = self.runtime.ranks.whole(self.rows()?)?;
        Ok(bytemuck::cast_slice(all.bytes()).iter().map(|&value| convert(value)).collect())
    }

    /// One row along the first axis, unless the rows are spread over ranks. `pick` takes how many there are.
    pub(crate) fn row(mut self, pick: impl Fn(usize) -> Result<usize>) -> Result<Option<Self>> {
        if self.portion.is_some() {
            return Ok(None);
        }
        self.offset += pick(std::mem::replace(&mut self.shape[0], 1))? * self.strides[0];
        Ok(Some(self))
    }

    fn own_values<T: Element, Out: Send>(&self, convert: impl Fn(T) -> Out + Sync) -> Result<Vec<Out>> {
        if self.count() < self.runtime.store().size(self.buffer)? / BYTES_PER_PEEK {
            let peek = |at: usize| {
                let (mut value, first) = (T::zeroed(), (self.offset + at) * size_of::<T>());
                self.runtime.store().peek(self.buffer, first, bytemuck::bytes_of_mut(&mut value))?;
                Ok(convert(value))
            };
            return self
                .runtime
                .timed("fields", || strided_offsets(&self.shape, &self.strides).map(peek).collect());
        }
        self.fetch()?;
        let (count, dense) =
            (memory::room_for("a copy of the field", &self.shape, size_of::<Out>())?, self.is_dense());
        self.on_host(access::READ, |values: &mut [T]| match dense {
            true => values[..count].par_iter().with_min_len(1 << 14).map(|&value| convert(value)).collect(),
            false => strided_offsets(&self.shape, &self.strides).map(|at| convert(values[at])).collect(),
        })
    }

    /// A copy, times `factor`, in `unit`.
    pub fn to_array(&self, factor: f64, unit: Unit, grid: Option<&Grid>) -> Result<Array> {
        let data = with_element!(self.element, T => match self.element {
            ElementType::F32 => Data::F32(self.gather(|value: f32| (f64::from(value) * factor) as f32)?),
            ElementType::Bool => Data::Bool(self.gather(|value: u8| value != 0)?),
            ElementType::I64 | ElementType::U64 if factor == 1.0 => Data::Integer(self.gather(|value: i64| value)?),
            _ if factor == 1.0 && self.element != ElementType::F64 => Data::Integer(self.gather(|value: T| value.to_f64() as i64)?),
            _ => Data::F64(self.gather(|value: T| value.to_f64() * factor)?),
        });
        let mut array = Array::new(data, &self.whole_shape()).with_unit(unit);
        array.grid = grid.cloned().map(Arc::new);
        Ok(array)
    }

    /// Nothing is written unless everything can be.
    pub(crate) fn write<S: Element>(
        &self,
        given: &[S],
        shape: &[usize],
        unit: &Unit,
        own: &Unit,
    ) -> Result<()> {
        if shape != [1] && !self.whole_shape().ends_with(shape) {
            return Err(Error::input(format!(
                "expected the shape {:?}, found {shape:?}",
                self.whole_shape()
            )));
        }
        let factor = binding::factor(
            unit,
            own,
            given.first().filter(|_| given.len() == 1).map(|value| value.to_f64()),
        )?;
        let (dense, is_flag) = (self.is_dense(), self.element == ElementType::Bool);
        let whole_buffer =
            dense && self.count() * self.element.bytes() == self.runtime.store().size(self.buffer)?;
        with_element!(self.element, T => {
            let convert = |value: &S| T::from_f64(value.to_f64() * factor);
            let fits = |value: &S| match T::TYPE {
                ElementType::F32 | ElementType::F64 => convert(value).to_f64().is_finite(),
                _ => convert(value).to_f64() == value.to_f64() * factor && (!is_flag || convert(value).to_f64() <= 1.0),
            };
            // The first pass has no early exit, so it vectorises.
            let all_fit = |part: &[S]| part.iter().fold(true, |all, value| all & fits(value));
            if !given.par_chunks(VALUES_PER_TASK).all(all_fit) {
                let (index, element) = (given.iter().take_while(|value| fits(value)).count(), format!("{:?}", self.element).to_lowercase());
                let place: String = (0..shape.len()).map(|axis| format!("[{}]", index / shape[axis + 1..].iter().product::<usize>() % shape[axis])).collect();
                return Err(Error::input(format!("{}, at {place}, is not a finite {element}", given[index].to_f64())));
            }
            self.on_host(if whole_buffer { access::OVERWRITE } else { access::UPDATE }, |values: &mut [T]| {
                if let Some(portion) = &self.portion {
                    let width = self.count() / portion.size().max(1);
                    let own = portion.place.runs(portion.size()).flat_map(|run| run.start * width..run.end * width);
                    return strided_offsets(&self.shape, &self.strides).zip(own).for_each(|(at, number)| values[at] = convert(&given[number % given.len()]));
                } else if dense && given.len() == self.count() {
                    let pairs = values.par_iter_mut().zip(given).with_min_len(VALUES_PER_TASK);
                    return pairs.for_each(|(out, value)| *out = convert(value));
                }
                strided_offsets(&self.shape, &self.strides).zip(given.iter().cycle()).for_each(|(at, value)| values[at] = convert(value));
            })
        })
    }

    /// A copy of this rank's values, in their own type.
    pub(crate) fn rows(&self) -> Result<Rows> {
        with_element!(self.element, T => {
            let values = self.own_values(|value: T| value)?;
            match (&self.portion, bytemuck::cast_slice(&values)) {
                (Some(portion), bytes) => portion.rows(self.element, &self.shape[portion.own.len()..], bytes),
                (_, bytes) => Ok(Rows::all(consort_sdk::Array::from_bytes(self.element, &self.shape, bytes).expect("the values fill their shape"))),
            }
        })
    }
}
