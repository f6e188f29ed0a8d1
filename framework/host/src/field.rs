//! A field's values in the store: reading, writing and reducing them.

use std::sync::Arc;

use bytemuck::{Pod, bytes_of};
use consort_abi::{Handle, MAX_RANK, RawView, access};
use consort_formats::{Array, Data, Extremes, Statistics, memory, strided_offsets};
use consort_sdk::gpu::Source;
use consort_sdk::manifest::Field;
use consort_sdk::sum::{FixedScale, FixedSum};
use consort_sdk::units::Unit;
use consort_sdk::{Element, ElementType, Error, Result, Support, with_element};
use rayon::prelude::*;

use crate::store::{Argument, HOST, Step};
use crate::{Runtime, binding};

/// A field that is up to date. It holds until the next call on its instance.
pub struct FieldData<'a> {
    runtime: &'a Runtime,
    support: Support,
    pub unit: Unit,
    buffer: Handle,
    element: ElementType,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl<'a> FieldData<'a> {
    /// The shape of a field: its support's, then its components.
    pub fn shape_of(field: &Field, support: &Support) -> Vec<usize> {
        let mut shape = support.shape();
        shape.extend((!field.components.is_empty()).then_some(field.components.len()));
        shape
    }

    /// Checks the engine's view against its declaration and its buffer.
    pub(crate) fn new(runtime: &'a Runtime, field: Field, support: Support, view: RawView) -> Result<Self> {
        let faulty = |cause: String| Error::failed(format!("the view of the field `{}` {cause}", field.name));
        let axes = |values: [u64; MAX_RANK]| {
            values.iter().take(view.rank as usize).map(|&value| value as usize).collect::<Vec<_>>()
        };
        let (shape, strides, declared) =
            (axes(view.shape), axes(view.strides), Self::shape_of(&field, &support));
        if shape != declared || shape.is_empty() {
            return Err(faulty(format!("has the shape {shape:?}, and not {declared:?}")));
        }
        let element = ElementType::from_code(view.element)
            .ok_or_else(|| faulty("has an unknown element type".into()))?;
        let reach =
            shape.iter().zip(&strides).map(|(count, &stride)| count.saturating_sub(1).saturating_mul(stride));
        let end = reach
            .fold(view.offset as usize, usize::saturating_add)
            .saturating_add(usize::from(!shape.contains(&0)));
        if end > runtime.store().size(view.buffer)? / element.bytes() && !shape.contains(&0) {
            return Err(faulty("reaches past its buffer".into()));
        }
        let offset = if shape.contains(&0) { 0 } else { view.offset as usize };
        Ok(Self {
            runtime,
            support,
            unit: Unit::parse(&field.unit)?,
            buffer: view.buffer,
            element,
            offset,
            shape,
            strides,
        })
    }

    /// Whether the values lie together, with the last axis fastest.
    fn is_dense(&self) -> bool {
        (0..self.shape.len()).all(|axis| {
            self.shape[axis] == 1 || self.strides[axis] == self.shape[axis + 1..].iter().product::<usize>()
        })
    }

    /// Waits until the values are computed.
    pub fn wait(&self) -> Result<()> {
        self.runtime.timed("waiting for the GPU", || self.runtime.store().synchronize())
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

    fn gather<T: Element, Out: Send>(&self, convert: impl Fn(T) -> Out + Sync) -> Result<Vec<Out>> {
        self.fetch()?;
        let (count, dense) =
            (memory::room_for("a copy of the field", &self.shape, size_of::<Out>())?, self.is_dense());
        self.on_host(access::READ, |values: &mut [T]| match dense {
            true => values[..count].par_iter().with_min_len(1 << 14).map(|&value| convert(value)).collect(),
            false => strided_offsets(&self.shape, &self.strides).map(|at| convert(values[at])).collect(),
        })
    }

    /// A copy, times `factor`, in `unit`.
    pub fn to_array(&self, factor: f64, unit: Unit) -> Result<Array> {
        let data = with_element!(self.element, T => match self.element {
            ElementType::F32 => Data::F32(self.gather(|value: f32| (f64::from(value) * factor) as f32)?),
            ElementType::Bool => Data::Bool(self.gather(|value: u8| value != 0)?),
            ElementType::I64 | ElementType::U64 if factor == 1.0 => Data::Integer(self.gather(|value: i64| value)?),
            _ if factor == 1.0 && self.element != ElementType::F64 => Data::Integer(self.gather(|value: T| value.to_f64() as i64)?),
            _ => Data::F64(self.gather(|value: T| value.to_f64() * factor)?),
        });
        let mut array = Array::new(data, &self.shape).with_unit(unit);
        if let Support::Grid(grid) = &self.support {
            array.grid = Some(Arc::new(grid.clone()));
        }
        Ok(array)
    }

    /// Nothing is written unless everything can be.
    pub(crate) fn write<S: Element>(&self, given: &[S], shape: &[usize], unit: &Unit) -> Result<()> {
        if shape != [1] && !self.shape.ends_with(shape) {
            return Err(Error::input(format!("expected the shape {:?}, found {shape:?}", self.shape)));
        }
        let factor = binding::factor(
            unit,
            &self.unit,
            given.first().filter(|_| given.len() == 1).map(|value| value.to_f64()),
        )?;
        let dense = self.is_dense();
        let whole_buffer =
            dense && self.count() * self.element.bytes() == self.runtime.store().size(self.buffer)?;
        with_element!(self.element, T => {
            let convert = |value: &S| T::from_f64(value.to_f64() * factor);
            let fits = |value: &S| match T::TYPE {
                ElementType::F32 | ElementType::F64 => convert(value).to_f64().is_finite(),
                _ => convert(value).to_f64() == value.to_f64() * factor && (self.element != ElementType::Bool || convert(value).to_f64() <= 1.0),
            };
            // The first pass has no early exit, so it vectorises.
            if !given.iter().fold(true, |all, value| all & fits(value)) {
                let (index, element) = (given.iter().take_while(|value| fits(value)).count(), format!("{:?}", self.element).to_lowercase());
                return Err(Error::input(format!("{}, at index {index}, is not a finite {element}", given[index].to_f64())));
            }
            self.on_host(if whole_buffer { access::OVERWRITE } else { access::UPDATE }, |values: &mut [T]| {
                if dense && given.len() == self.count() {
                    return values.iter_mut().zip(given).for_each(|(out, value)| *out = convert(value));
                }
                strided_offsets(&self.shape, &self.strides).zip(given.iter().cycle()).for_each(|(at, value)| values[at] = convert(value));
            })
        })
    }

    /// Whether a reduction should run where the values are, and spare their copy.
    fn reduces_on_device(&self) -> Result<bool> {
        Ok(self.is_dense() && self.count() > 0 && self.runtime.store().is_on_device(self.buffer)?)
    }

    /// Runs a kernel of `statistics.cu`, whose `extra` arguments come between the values and the result.
    fn reduce_on_device<R: Pod>(&self, kernel: &str, extra: &[&[u8]]) -> Result<R> {
        const THREADS: u32 = 256;
        const MOST_BLOCKS: usize = 1024;
        let source = Source::default()
            .define("ELEMENT", with_element!(self.element, T => T::CUDA))
            .file("host/statistics.cu", include_str!("../../../kernels/host/statistics.cu"));
        let module = self
            .runtime
            .timed("kernels", || self.runtime.store().compile("host/statistics", source.text()))?;
        let mut store = self.runtime.store();
        let (kernel, result) =
            (store.kernel(module, kernel)?, store.create(HOST, "a statistic", size_of::<R>() as u64)?);
        let mut arguments = vec![Argument::Buffer(self.buffer, access::READ)];
        let values = [bytes_of(&self.offset), bytes_of(&self.count())].map(<[u8]>::to_vec);
        arguments
            .extend(values.into_iter().chain(extra.iter().map(|bytes| bytes.to_vec())).map(Argument::Bytes));
        arguments.push(Argument::Buffer(result, access::UPDATE));
        let blocks = [self.count().div_ceil(16 * THREADS as usize).min(MOST_BLOCKS) as u32, 1, 1];
        let mut value = R::zeroed();
        let done = store
            .submit(Step::Launch { kernel, blocks, threads: [THREADS, 1, 1], shared_bytes: 0, arguments })
            .and_then(|()| store.peek(result, 0, bytemuck::bytes_of_mut(&mut value)));
        store.release(result);
        done.map(|()| value)
    }

    fn reduce_on_host<R>(&self, reduce: impl Fn(&dyn Statistics) -> Result<R>) -> Result<R> {
        if !self.is_dense() {
            return reduce(&self.to_array(1.0, Unit::default())?);
        }
        with_element!(self.element, T => self.on_host(access::READ, |values: &mut [T]| reduce(&&values[..self.count()]))?)
    }
}

impl Statistics for FieldData<'_> {
    fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn extremes(&self) -> Result<Extremes> {
        if !self.reduces_on_device()? {
            return self.reduce_on_host(|values| values.extremes());
        }
        let [least, greatest, any_nan]: [u64; 3] = self.reduce_on_device("extremes", &[])?;
        // Undoes the kernel's `ordered`.
        let value = |key: u64| {
            if any_nan != 0 {
                f64::NAN
            } else {
                f64::from_bits(if key >> 63 == 1 { key ^ (1 << 63) } else { !key })
            }
        };
        Ok(Extremes { min: value(!least), max: value(greatest) })
    }

    fn fixed_sum(&self, scale: FixedScale, centre: f64, squared: bool) -> Result<FixedSum> {
        if !self.reduces_on_device()? {
            return self.reduce_on_host(|values| values.fixed_sum(scale, centre, squared));
        }
        self.reduce_on_device("moment", &[bytes_of(&scale), bytes_of(&centre), bytes_of(&u32::from(squared))])
    }
}
