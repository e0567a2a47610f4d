//! Reads versions 1 to 3 of NumPy's `.npy` format, and writes version 1. It knows nothing of the file's name.

use std::io::Read;

use npyz::{Endianness, NpyHeader, Order, TypeChar};

use super::bytes::{read_elements, read_up_to, swap_byte_order};
use crate::dtype::DType;
use crate::error::{Error, Result, refuse};
use crate::tensor::Tensor;

/// A file starts with these bytes. Then come two for the version, the header's length, and the header as Python text.
const MAGIC: &[u8] = b"\x93NUMPY";
const VERSION_1: [u8; 2] = [1, 0];
/// NumPy itself refuses to read a longer header than this.
const MAX_HEADER: usize = 10_000;
/// NumPy starts the elements at a multiple of this.
const ALIGNMENT: usize = 64;

pub(super) fn read(mut file: impl Read) -> Result<Tensor> {
    let header = read_header(&mut file)?;
    let element = match header.dtype() {
        npyz::DType::Plain(element) => element,
        other => return unsupported(&other.descr()),
    };
    let dtype = match element.type_char() {
        TypeChar::Int => DType::integer(element.size_field(), true),
        TypeChar::Uint | TypeChar::Bool => DType::integer(element.size_field(), false),
        TypeChar::Float => DType::float(element.size_field()),
        _ => None,
    };
    let Some(dtype) = dtype else { return unsupported(&format!("`{element}`")) };
    let shape: Vec<_> = header.shape().iter().map(|&length| length as usize).collect();
    let mut bytes = read_elements(&mut file, dtype, &shape)?;
    if !read_up_to(&mut file, 1)?.is_empty() {
        return refuse!("more data follows the elements of {dtype}{shape:?}: it is damaged, or holds several arrays");
    }
    if element.endianness() == Endianness::Big {
        swap_byte_order(&mut bytes, dtype);
    }
    if header.order() == Order::Fortran {
        bytes = to_row_major(&bytes, dtype.size(), &shape, header.strides());
    }
    Tensor::from_bytes(dtype, bytes.into()).reshape(shape)
}

pub(super) fn write(tensor: &Tensor) -> Result<Vec<u8>> {
    let dtype = tensor.dtype();
    let kind = match dtype {
        DType::Bf16 => return refuse!("NumPy has no bf16: save it as `.safetensors`, or save its `view` as u16"),
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed() => 'i',
        _ => 'u',
    };
    let shape: String = tensor.shape().iter().map(|length| format!("{length},")).collect();
    let mut header = format!("{{'descr': '<{kind}{}', 'fortran_order': False, 'shape': ({shape}), }}", dtype.size());
    let other_bytes = MAGIC.len() + VERSION_1.len() + size_of::<u16>() + "\n".len();
    while !(other_bytes + header.len()).is_multiple_of(ALIGNMENT) {
        header.push(' ');
    }
    header.push('\n');
    Ok([MAGIC, &VERSION_1, &(header.len() as u16).to_le_bytes(), header.as_bytes(), tensor.bytes()].concat())
}

fn unsupported<T>(what: &str) -> Result<T> {
    refuse!("its elements are {what}: convert them to integers or floats of at most 64 bits, with NumPy's `astype`")
}

/// Reads the header. `npyz` trusts its length, its nesting and the product of its shape, so those are checked first.
fn read_header(file: &mut impl Read) -> Result<NpyHeader> {
    let start = read_up_to(file, MAGIC.len() + VERSION_1.len())?;
    let length_field = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => read_up_to(file, size_of::<u16>())?,
        Some([2 | 3, 0]) => read_up_to(file, size_of::<u32>())?,
        Some([major, minor]) => return refuse!("it has version {major}.{minor} of the format, not 1.0, 2.0 or 3.0"),
        _ => return refuse!("it is not a `.npy` file: write it with `numpy.save`"),
    };
    let length = length_field.iter().rfold(0, |length, &byte| length << 8 | usize::from(byte));
    if length > MAX_HEADER {
        return refuse!("its header claims {length} bytes, but one has at most {MAX_HEADER}");
    }
    let bytes = read_up_to(file, length)?;
    let text = String::from_utf8_lossy(&bytes);
    if text.contains("[(") {
        return unsupported("records");
    }
    let Some(shape) = shape_in(&text).filter(|_| bytes.len() == length) else {
        return refuse!("its header is damaged");
    };
    if shape.iter().try_fold(1, |product, &length| length.max(1).checked_mul(product)).is_none() {
        return refuse!("a tensor with the shape {shape:?} is larger than the limit of 4 GiB");
    }
    NpyHeader::from_reader(&*[start, length_field, bytes].concat()).map_err(|cause| {
        Error::Refused(format!("its header is damaged: {}", cause.to_string().lines().next().unwrap_or_default()))
    })
}

/// Finds the shape in a header's text. The only brackets there must be the dictionary's and the shape's.
fn shape_in(header: &str) -> Option<Vec<u64>> {
    if header.matches(['(', '[', '{']).count() != 2 {
        return None;
    }
    let (_, rest) = header.split_once('(')?;
    let (lengths, _) = rest.split_once(')')?;
    lengths.split(',').map(str::trim).filter(|length| !length.is_empty()).map(|length| length.parse().ok()).collect()
}

/// Reorders elements of `size` bytes that are stored with the given strides, which count elements.
fn to_row_major(bytes: &[u8], size: usize, shape: &[usize], strides: &[u64]) -> Vec<u8> {
    let mut ordered = Vec::with_capacity(bytes.len());
    for index in 0..bytes.len() / size {
        let mut rest = index;
        let mut stored_index = 0;
        for (length, &stride) in shape.iter().zip(strides).rev() {
            stored_index += rest % length * stride as usize;
            rest /= length;
        }
        ordered.extend_from_slice(&bytes[stored_index * size..][..size]);
    }
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(header: &str, elements: &[u8]) -> Vec<u8> {
        [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), elements].concat()
    }

    #[test]
    fn big_endian_columns_become_little_endian_rows() {
        let header = "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 3), }\n";
        let tensor = read(&*file(header, &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6])).unwrap();
        assert_eq!(tensor.to_string(), "u16[2, 3] {1, 2, 3, 4, 5, 6}");
    }

    #[test]
    fn the_written_elements_start_at_a_multiple_of_64_bytes() {
        let header = format!("{:117}\n", "{'descr': '<i1', 'fortran_order': False, 'shape': (1,), }");
        assert_eq!(write(&Tensor::from_bytes(DType::I8, vec![7].into())).unwrap(), file(&header, &[7]));
    }

    #[test]
    fn a_header_with_further_nesting_is_damaged() {
        assert_eq!(shape_in("{'shape': (2, 3,)}"), Some(vec![2, 3]));
        assert_eq!(shape_in("{'shape': (2,), 'x': [[]]}"), None);
    }
}
