//! NumPy's `.npy`, versions 1 to 3.

use std::fs::File;

use npyz::{Endianness, NpyHeader, Order, TypeChar};

use super::{elements, swap_byte_order, up_to};
use crate::error::refuse;
use crate::{DType, Error, Result, Tensor};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit on reading.
const MAX_HEADER: usize = 10_000;
/// NumPy starts the elements at a multiple of this.
const ALIGNMENT: usize = 64;

pub(super) fn read(mut file: File) -> Result<Tensor> {
    let header = header(&mut file)?;
    let plain = match header.dtype() {
        npyz::DType::Plain(plain) => plain,
        other => return unsupported(&other.descr()),
    };
    let dtype = match plain.type_char() {
        TypeChar::Int => DType::integer(plain.size_field(), true),
        TypeChar::Uint | TypeChar::Bool => DType::integer(plain.size_field(), false),
        TypeChar::Float => DType::float(plain.size_field()),
        _ => None,
    };
    let Some(dtype) = dtype else { return unsupported(&format!("`{plain}`")) };
    let shape: Vec<_> = header.shape().iter().map(|&length| length as usize).collect();
    let mut bytes = elements(&mut file, dtype, &shape)?;
    if !up_to(&mut file, 1)?.is_empty() {
        return refuse!("more follows the elements of {dtype}{shape:?}: it is damaged, or holds several arrays");
    }
    if plain.endianness() == Endianness::Big {
        swap_byte_order(&mut bytes, dtype);
    }
    if header.order() == Order::Fortran {
        bytes = row_major(&bytes, dtype.size(), &shape, header.strides());
    }
    Tensor::from_bytes(dtype, bytes.into()).reshape(shape)
}

fn unsupported<T>(what: &str) -> Result<T> {
    refuse!("its elements are {what}: convert them to integers or floats of at most 64 bits, with NumPy's `astype`")
}

/// `npyz` trusts the header's length, its nesting and the product of its shape, so those are checked first.
fn header(file: &mut File) -> Result<NpyHeader> {
    let start = up_to(file, MAGIC.len() + 2)?;
    let length = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => up_to(file, 2)?,
        Some([2 | 3, 0]) => up_to(file, 4)?,
        Some([major, minor]) => return refuse!("it has version {major}.{minor} of the format, not 1.0, 2.0 or 3.0"),
        _ => return refuse!("it is not a `.npy` file: write it with `numpy.save`"),
    };
    let count = length.iter().rfold(0, |count, &byte| count << 8 | usize::from(byte));
    if count > MAX_HEADER {
        return refuse!("its header claims {count} bytes, but one has at most {MAX_HEADER}");
    }
    let bytes = up_to(file, count)?;
    let text = String::from_utf8_lossy(&bytes);
    if text.contains("[(") {
        return unsupported("records");
    }
    let damaged = || refuse!("its header is damaged");
    let Some((shape, _)) = text.split_once('(').and_then(|(_, rest)| rest.split_once(')')) else { return damaged() };
    let lengths = shape.split(',').map(str::trim).filter(|length| !length.is_empty()).map(str::parse::<u64>);
    let Ok(lengths) = lengths.collect::<std::result::Result<Vec<_>, _>>() else { return damaged() };
    if text.matches(['(', '[', '{']).count() != 2 || bytes.len() != count {
        return damaged();
    }
    if lengths.iter().try_fold(1, |product, &length| length.max(1).checked_mul(product)).is_none() {
        return refuse!("a tensor with the shape {lengths:?} is larger than the limit of 4 GiB");
    }
    NpyHeader::from_reader(&*[start, length, bytes].concat()).map_err(|cause| {
        Error::Refused(format!("its header is damaged: {}", cause.to_string().lines().next().unwrap_or_default()))
    })
}

fn row_major(bytes: &[u8], size: usize, shape: &[usize], strides: &[u64]) -> Vec<u8> {
    let mut ordered = Vec::with_capacity(bytes.len());
    for index in 0..bytes.len() / size {
        let step = |(rest, at), (length, &stride)| (rest / length, at + rest % length * stride as usize);
        let (_, at): (usize, usize) = shape.iter().zip(strides).rfold((index, 0), step);
        ordered.extend_from_slice(&bytes[at * size..][..size]);
    }
    ordered
}

pub(super) fn write(tensor: &Tensor) -> Result<Vec<u8>> {
    let dtype = tensor.dtype();
    if dtype == DType::Bf16 {
        return refuse!("NumPy has no bf16: save it as `.safetensors`, or save its `view` as u16");
    }
    let (kind, size) = (&dtype.name()[..1], dtype.size());
    let shape: String = tensor.shape().iter().map(|length| format!("{length},")).collect();
    let text = format!("{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': ({shape}), }}");
    let before = MAGIC.len() + 4;
    let width = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before - 1;
    let text = format!("{text:width$}\n");
    Ok([MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes(), tensor.bytes()].concat())
}
