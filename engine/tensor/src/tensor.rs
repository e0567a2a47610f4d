//! A tensor on the host: little-endian elements in row-major order. A clone shares them until one is changed.

use std::fmt;
use std::sync::Arc;

use crate::error::refuse;
use crate::{DType, Number, Result};

pub(crate) const MAX_BYTES: usize = 4 << 30;
const MAX_DIMENSIONS: usize = 32;
/// How many elements are shown.
const SHOWN: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    bytes: Arc<Vec<u8>>,
}

/// The size of such a tensor, if it is within the limits.
pub fn size(dtype: DType, shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_DIMENSIONS {
        return refuse!("a tensor has at most {MAX_DIMENSIONS} dimensions, but this shape has {}", shape.len());
    }
    // An empty tensor's other dimensions are bounded too, so that no product of them overflows.
    match shape.iter().try_fold(dtype.size(), |size, &length| size.checked_mul(length.max(1))) {
        Some(size @ ..=MAX_BYTES) => Ok(if shape.contains(&0) { 0 } else { size }),
        _ => refuse!("a tensor of {dtype} with the shape {shape:?} is larger than the limit of 4 GiB"),
    }
}

/// Checks a flat index.
pub fn flat_index(shape: &[usize], index: i64) -> Result<usize> {
    match (usize::try_from(index), shape.iter().product::<usize>()) {
        (Ok(index), count) if index < count => Ok(index),
        (_, count) => refuse!("index {index} is out of range: the tensor has {count} elements, counted from 0"),
    }
}

/// The flat index of these coordinates.
pub fn index_of(shape: &[usize], coordinates: &[i64]) -> Result<usize> {
    if coordinates.len() != shape.len() {
        return refuse!(
            "the coordinates {coordinates:?} do not match the {} dimensions of the shape {shape:?}",
            shape.len()
        );
    }
    coordinates.iter().zip(shape).try_fold(0, |index, (&at, &length)| match usize::try_from(at) {
        Ok(at) if at < length => Ok(index * length + at),
        _ => refuse!("the coordinates {coordinates:?} lie outside the shape {shape:?}: each counts from 0"),
    })
}

impl Tensor {
    pub fn zeros(dtype: DType, shape: Vec<usize>) -> Result<Self> {
        Ok(Self { dtype, bytes: vec![0; size(dtype, &shape)?].into(), shape })
    }

    pub fn filled(dtype: DType, shape: Vec<usize>, value: Number) -> Result<Self> {
        let element = &dtype.encode(value)?.to_le_bytes()[..dtype.size()];
        Ok(Self { dtype, bytes: element.repeat(size(dtype, &shape)? / dtype.size()).into(), shape })
    }

    /// One dimension, of as many whole elements as there are.
    pub fn from_bytes(dtype: DType, bytes: Arc<Vec<u8>>) -> Self {
        debug_assert!(bytes.len().is_multiple_of(dtype.size()));
        Self { dtype, shape: vec![bytes.len() / dtype.size()], bytes }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn count(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    pub fn bytes(&self) -> &Arc<Vec<u8>> {
        &self.bytes
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        Arc::make_mut(&mut self.bytes).as_mut_slice()
    }

    /// `index` comes from [`flat_index`] or [`index_of`], or is below [`Self::count`].
    pub fn get(&self, index: usize) -> Number {
        self.dtype.read(&self.bytes[index * self.dtype.size()..])
    }

    pub fn set(&mut self, index: usize, value: Number) -> Result<()> {
        let dtype = self.dtype;
        Ok(dtype.write(value, &mut self.bytes_mut()[index * dtype.size()..])?)
    }

    pub fn elements(&self) -> impl ExactSizeIterator<Item = Number> {
        self.bytes.chunks_exact(self.dtype.size()).map(|element| self.dtype.read(element))
    }

    pub fn reshape(self, shape: Vec<usize>) -> Result<Self> {
        match size(self.dtype, &shape)? / self.dtype.size() {
            count if count == self.count() => Ok(Self { shape, ..self }),
            count => refuse!(
                "the shape {shape:?} has {count} elements, but there are {}, as {}{:?}",
                self.count(),
                self.dtype,
                self.shape
            ),
        }
    }

    /// The same bytes as another dtype. The last dimension changes to fit.
    pub fn view(&self, dtype: DType) -> Result<Self> {
        let mut shape = self.shape.clone();
        if dtype.size() != self.dtype.size() {
            let row = shape.pop().unwrap_or(1) * self.dtype.size();
            if !row.is_multiple_of(dtype.size()) {
                return refuse!(
                    "a row of {row} bytes cannot be viewed as {dtype}, whose elements have {}",
                    dtype.size()
                );
            }
            shape.push(row / dtype.size());
        }
        Ok(Self { dtype, shape, bytes: self.bytes.clone() })
    }
}

/// Such as `f32[2, 2] {1, 2.5, 3, 4}`.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |number| match (number, self.dtype) {
            (Number::Integer(value), DType::U64) => (value as u64).to_string(),
            (Number::Integer(value), _) => value.to_string(),
            (Number::Float(value), DType::F64) => format!("{value:?}"),
            (Number::Float(value), _) => format!("{:?}", value as f32),
        };
        let shown = self.elements().take(SHOWN).map(|number| show(number).trim_end_matches(".0").to_owned());
        let shown: Vec<_> = shown.chain((self.count() > SHOWN).then(|| "...".to_owned())).collect();
        write!(f, "{}{:?} {{{}}}", self.dtype, self.shape, shown.join(", "))
    }
}
