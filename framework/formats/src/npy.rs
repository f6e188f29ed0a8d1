//! NumPy's `.npy`, which holds no unit.

use std::io::{self, Read, Write};
use std::path::Path;

use consort_sdk::bytemuck::{Pod, cast_slice, cast_slice_mut};
use consort_sdk::{Error, Result};
use npyz::{DType, Deserialize, Endianness, NpyFile, NpyHeader, Order, TypeChar};

use crate::file::{Input, write_whole};
use crate::{Array, Data, Datum, memory};

/// NumPy's own limit is 10,000.
const MOST_HEADER_BYTES: usize = 1 << 16;

pub fn read(input: &Input) -> Result<Datum> {
    decode(&input.bytes[..], input.bytes.len() as u64)
        .map_err(|error| Error { help: error.help, ..input.error(error.message) })
}

/// From a source that has `length` bytes of it.
pub fn decode(mut source: impl Read, length: u64) -> Result<Datum> {
    let damaged = |error: io::Error| Error::input(format!("not a readable .npy file ({error})"));
    let mut start = [0; 12];
    let header_bytes = source.read_exact(&mut start).ok().and_then(|()| header_length(&start));
    let header_bytes = header_bytes
        .filter(|&own| own as u64 <= length && (start.len()..MOST_HEADER_BYTES).contains(&own))
        .ok_or_else(|| Error::input("not a .npy file, or cut short").help("save it with numpy.save"))?;
    let header = NpyHeader::from_reader(start.chain(&mut source)).map_err(damaged)?;
    let unsupported = Error::input(format!("cannot read values of type {}", header.dtype().descr()))
        .help("save floats, integers or bools, as with .astype(float)");
    let DType::Plain(element) = header.dtype() else { return Err(unsupported) };
    let mut shape: Vec<_> = header.shape().iter().map(|&count| count as usize).collect();
    let promised = shape.iter().map(|&count| count as f64).product::<f64>() * element.size_field() as f64;
    if promised + header_bytes as f64 > length as f64 {
        return Err(Error::input(format!("cut short: it is too small for its shape {shape:?}")));
    }
    let (count, first_fastest) =
        (memory::room_for("the array", &shape, 8)?, header.order() == Order::Fortran);
    let is_native = element.endianness() == Endianness::of_machine();
    let data = match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 4) if is_native => as_they_are(source, count).map(Data::F32),
        (TypeChar::Float, 8) if is_native => as_they_are(source, count).map(Data::F64),
        (TypeChar::Int, 8) if is_native => as_they_are(source, count).map(Data::Integer),
        other => converted(NpyFile::with_header(header, source), other).ok_or(unsupported)?,
    };
    let data = data.map_err(damaged)?;
    if shape.is_empty() {
        return Ok(Array::column(data).value(0));
    }
    if !first_fastest {
        return Ok(Datum::Array(Array::new(data, &shape)));
    }
    shape.reverse();
    Ok(Datum::Array(Array::new(data, &shape).transpose(&(0..shape.len()).rev().collect::<Vec<_>>())))
}

/// Where the values start. The library would allocate whatever a damaged header claims.
fn header_length(bytes: &[u8]) -> Option<usize> {
    match *bytes.strip_prefix(b"\x93NUMPY")? {
        [1, _, a, b, ..] => Some(10 + usize::from(u16::from_le_bytes([a, b]))),
        [_, _, a, b, c, d, ..] => Some(12 + u32::from_le_bytes([a, b, c, d]) as usize),
        _ => None,
    }
}

fn as_they_are<T: Pod>(mut source: impl Read, count: usize) -> io::Result<Vec<T>> {
    let mut values = consort_sdk::bytemuck::zeroed_vec(count);
    source.read_exact(cast_slice_mut(&mut values)).map(|()| values)
}

fn converted(file: NpyFile<impl Read>, kind: (TypeChar, u64)) -> Option<io::Result<Data>> {
    Some(match kind {
        (TypeChar::Float, 4) => file.into_vec().map(Data::F32),
        (TypeChar::Float, 8) => file.into_vec().map(Data::F64),
        (TypeChar::Bool, _) => file.into_vec().map(Data::Bool),
        (TypeChar::Int, 1) => integers::<i8>(file),
        (TypeChar::Int, 2) => integers::<i16>(file),
        (TypeChar::Int, 4) => integers::<i32>(file),
        (TypeChar::Int, 8) => integers::<i64>(file),
        (TypeChar::Uint, 1) => integers::<u8>(file),
        (TypeChar::Uint, 2) => integers::<u16>(file),
        (TypeChar::Uint, 4) => integers::<u32>(file),
        (TypeChar::Uint, 8) => integers::<u64>(file),
        _ => return None,
    })
}

fn integers<T: Deserialize + TryInto<i64>>(file: NpyFile<impl Read>) -> io::Result<Data> {
    let widen = |value: T| value.try_into().map_err(|_| io::Error::other("an integer is above 2^63"));
    file.into_vec()?.into_iter().map(widen).collect::<io::Result<_>>().map(Data::Integer)
}

pub fn write(path: &Path, array: &Array) -> Result<()> {
    if array.is_text() {
        return Err(Error::input("a .npy file holds numbers, not text").help("write a .csv or a .json"));
    }
    write_whole(path, |file| encode(file, array))
}

/// The header and the values of an array of numbers. The library would write those one at a time.
fn parts(array: &Array) -> (Vec<u8>, &[u8]) {
    let (kind, values) = match array.data() {
        Data::F32(values) => ("<f4", cast_slice(values)),
        Data::F64(values) => ("<f8", cast_slice(values)),
        Data::Integer(values) => ("<i8", cast_slice(values)),
        Data::Bool(values) => ("|b1", cast_slice(values)),
        Data::Text(_) => unreachable!("callers keep text out"),
    };
    let shape: String = array.shape().iter().map(|count| format!("{count}, ")).collect();
    let text = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}");
    let width = (text.len() + 11).next_multiple_of(64) - 11;
    (
        [&b"\x93NUMPY\x01\x00"[..], &(width as u16 + 1).to_le_bytes(), format!("{text:width$}\n").as_bytes()]
            .concat(),
        values,
    )
}

pub fn encode(mut out: impl Write, array: &Array) -> io::Result<()> {
    let (header, values) = parts(array);
    out.write_all(&header).and_then(|()| out.write_all(values))
}

pub fn encoded_length(array: &Array) -> usize {
    let (header, values) = parts(array);
    header.len() + values.len()
}
