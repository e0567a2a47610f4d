//! A tensor in the host's memory. It knows nothing of files, or of the device's buffers.

use std::fmt;
use std::sync::Arc;

use crate::dtype::{DType, Number};
use crate::error::{Result, refuse};
use crate::shape::size;

/// A tensor is displayed with at most this many elements.
const MAX_SHOWN: usize = 64;

/// An array of little-endian elements in row-major order. A clone shares the elements until one is changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    bytes: Arc<Vec<u8>>,
}

impl Tensor {
    pub fn zeros(dtype: DType, shape: Vec<usize>) -> Result<Self> {
        Ok(Self { dtype, bytes: vec![0; size(dtype, &shape)?].into(), shape })
    }

    pub fn filled(dtype: DType, shape: Vec<usize>, value: Number) -> Result<Self> {
        let element = &dtype.encode(value)?.to_le_bytes()[..dtype.size()];
        let count = size(dtype, &shape)? / dtype.size();
        Ok(Self { dtype, shape, bytes: element.repeat(count).into() })
    }

    /// Makes a tensor of one dimension. The bytes must be a whole number of elements.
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

    /// Returns the number of elements.
    pub fn count(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    pub fn bytes(&self) -> &Arc<Vec<u8>> {
        &self.bytes
    }

    /// Returns the bytes for changing. They are copied first if a clone shares them.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        Arc::make_mut(&mut self.bytes).as_mut_slice()
    }

    /// Returns the element at a flat index. It panics unless the index is below [`Self::count`].
    pub fn get(&self, index: usize) -> Number {
        self.dtype.read(&self.bytes[index * self.dtype.size()..])
    }

    /// Sets the element at a flat index. It panics unless the index is below [`Self::count`].
    pub fn set(&mut self, index: usize, value: Number) -> Result<()> {
        let dtype = self.dtype;
        dtype.write(value, &mut self.bytes_mut()[index * dtype.size()..])
    }

    pub fn elements(&self) -> impl ExactSizeIterator<Item = Number> {
        self.bytes.chunks_exact(self.dtype.size()).map(|element| self.dtype.read(element))
    }

    /// Gives the same elements another shape.
    pub fn reshape(self, shape: Vec<usize>) -> Result<Self> {
        let wanted = size(self.dtype, &shape)? / self.dtype.size();
        let count = self.count();
        if wanted != count {
            return refuse!(
                "the shape {shape:?} has {wanted} elements, but there are {count}, as {}{:?}",
                self.dtype,
                self.shape
            );
        }
        Ok(Self { shape, ..self })
    }

    /// Returns the same bytes as another dtype. The last dimension changes to fit.
    pub fn view(&self, dtype: DType) -> Result<Self> {
        let mut shape = self.shape.clone();
        if dtype.size() != self.dtype.size() {
            let row = shape.pop().unwrap_or(1) * self.dtype.size();
            if !row.is_multiple_of(dtype.size()) {
                return refuse!(
                    "a row of {row} bytes cannot be viewed as {dtype}, whose elements have {} bytes",
                    dtype.size()
                );
            }
            shape.push(row / dtype.size());
        }
        Ok(Self { dtype, shape, bytes: self.bytes.clone() })
    }
}

/// A tensor is displayed as its dtype, its shape and its first elements, as in `f32[2, 2] {1, 2.5, 3, 4}`.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |number| self.dtype.show(number).trim_end_matches(".0").to_owned();
        let mut shown: Vec<_> = self.elements().take(MAX_SHOWN).map(show).collect();
        if self.count() > MAX_SHOWN {
            shown.push("...".to_owned());
        }
        write!(f, "{}{:?} {{{}}}", self.dtype, self.shape, shown.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_does_not_reach_a_clone() {
        let original = Tensor::filled(DType::F32, vec![1, 2], Number::Integer(1)).unwrap();
        let mut changed = original.clone();
        changed.set(1, Number::Float(0.1)).unwrap();
        assert_eq!([original.to_string(), changed.to_string()], ["f32[1, 2] {1, 1}", "f32[1, 2] {1, 0.1}"]);
    }

    #[test]
    fn a_view_changes_only_the_last_dimension() {
        let bytes = Tensor::from_bytes(DType::U8, vec![1, 0, 0, 1].into()).reshape(vec![2, 2]).unwrap();
        assert_eq!(bytes.view(DType::U16).unwrap().to_string(), "u16[2, 1] {1, 256}");
        assert!(bytes.view(DType::U32).is_err());
        assert!(bytes.reshape(vec![3]).is_err());
    }
}
