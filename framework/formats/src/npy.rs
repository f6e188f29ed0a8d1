//! NumPy's `.npy`, which holds no unit.

use std::io::{self, BufWriter};
use std::path::Path;

use consort_sdk::{Error, Result};
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, Order, TypeChar, WriteOptions, WriterBuilder};

use crate::file::{Input, write_whole};
use crate::{Array, Data, Datum};

pub fn read(input: &Input) -> Result<Datum> {
    let damaged = |error: io::Error| input.error(format!("not a readable .npy file ({error})"));
    if header_length(&input.bytes).is_none_or(|length| length > input.bytes.len()) {
        return Err(input.error("not a .npy file, or cut short").help("save it with numpy.save"));
    }
    let file = NpyFile::new(&input.bytes[..]).map_err(damaged)?;
    let unsupported = input
        .error(format!("cannot read values of type {}", file.dtype().descr()))
        .help("save floats, integers or bools, as with .astype(float)");
    let DType::Plain(element) = file.dtype() else { return Err(unsupported) };
    let mut shape: Vec<_> = file.shape().iter().map(|&count| count as usize).collect();
    let promised = shape.iter().map(|&count| count as f64).product::<f64>() * element.size_field() as f64;
    if promised + header_length(&input.bytes).unwrap_or(0) as f64 > input.bytes.len() as f64 {
        return Err(input.error(format!("cut short: it is too small for its shape {shape:?}")));
    }
    let first_fastest = file.order() == Order::Fortran;
    let data = match (element.type_char(), element.size_field()) {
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
        _ => return Err(unsupported),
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

fn integers<T: Deserialize + TryInto<i64>>(file: NpyFile<&[u8]>) -> io::Result<Data> {
    let widen = |value: T| value.try_into().map_err(|_| io::Error::other("an integer is above 2^63"));
    file.into_vec()?.into_iter().map(widen).collect::<io::Result<_>>().map(Data::Integer)
}

pub fn write(path: &Path, array: &Array) -> Result<()> {
    fn values<T: AutoSerialize + Copy>(path: &Path, values: &[T], shape: &[usize]) -> Result<()> {
        let shape: Vec<_> = shape.iter().map(|&count| count as u64).collect();
        write_whole(path, |file| {
            let out = BufWriter::with_capacity(1 << 20, file);
            let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
            writer.extend(values.iter().copied())?;
            writer.finish()
        })
    }
    match array.data() {
        Data::F32(data) => values(path, data, array.shape()),
        Data::F64(data) => values(path, data, array.shape()),
        Data::Integer(data) => values(path, data, array.shape()),
        Data::Bool(data) => values(path, data, array.shape()),
        Data::Text(_) => {
            Err(Error::input("a .npy file holds numbers, not text").help("write a .csv or a .json"))
        }
    }
}
