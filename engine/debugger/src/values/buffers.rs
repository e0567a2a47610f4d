//! The script's buffers, which are tensors in the device's memory, and where each of their elements lies.
//!
//! It knows nothing of how their memory was found, or of the checks on it.

use std::cmp::Reverse;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use kscript_machine::{Address, CoreId};
use kscript_tensor::{DType, Tensor};

use crate::error::{Result, refuse};
use crate::target::State;

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: Rc<str>,
    pub address: Address,
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// The number of bytes from the buffer's first to its last, with any gaps that its strides leave.
    pub span: u64,
    /// The bytes from one element to the next, in each dimension.
    strides: Vec<u64>,
    core: CoreId,
    is_input: bool,
}

/// How a buffer's elements are laid out, before it has an address.
pub(crate) struct Layout {
    dtype: DType,
    shape: Vec<usize>,
    strides: Vec<u64>,
    span: u64,
}

impl Layout {
    /// `strides` counts elements. With none, the elements are dense and in row-major order.
    pub fn new(dtype: DType, shape: Vec<usize>, strides: Option<Vec<u64>>) -> Result<Self> {
        let is_empty = kscript_tensor::size(dtype, &shape)? == 0;
        let element = dtype.size() as u64;
        let dense = || (1..=shape.len()).map(|inner| shape[inner..].iter().product::<usize>() as u64).collect();
        let strides: Vec<u64> = strides.unwrap_or_else(dense);
        if strides.len() != shape.len() {
            return refuse!(
                "`strides` needs one number for each of the {} dimensions, but has {}",
                shape.len(),
                strides.len()
            );
        }
        let byte_strides: Vec<_> = strides.iter().map(|stride| stride.saturating_mul(element)).collect();
        if is_empty {
            return Ok(Self { dtype, shape, strides: byte_strides, span: 0 });
        }
        // From the smallest stride up, each dimension must step over all that the smaller ones span.
        let mut dimensions: Vec<_> = byte_strides.iter().zip(&shape).filter(|(_, length)| **length > 1).collect();
        dimensions.sort();
        let mut span = element;
        for (&stride, &length) in dimensions {
            if stride < span {
                return refuse!("the strides {strides:?} make elements of the shape {shape:?} overlap");
            }
            span = span.saturating_add(stride.saturating_mul(length as u64 - 1));
        }
        Ok(Self { dtype, shape, strides: byte_strides, span })
    }

    pub fn span(&self) -> u64 {
        self.span
    }
}

impl Buffer {
    /// `core` says whose copy the buffer is, if it lies in local memory. A kernel may only read one that `is_input`.
    pub(crate) fn new(name: &str, address: Address, layout: Layout, core: CoreId, is_input: bool) -> Self {
        let Layout { dtype, shape, strides, span } = layout;
        Self { name: name.into(), address, dtype, shape, span, strides, core, is_input }
    }

    pub(crate) fn core(&self) -> CoreId {
        self.core
    }

    pub(crate) fn is_input(&self) -> bool {
        self.is_input
    }

    pub(crate) fn bytes(&self) -> Range<u64> {
        self.address.0..self.address.0 + self.span
    }

    pub(crate) fn element_size(&self) -> u64 {
        self.dtype.size() as u64
    }

    pub(crate) fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Lists the length and the stride in bytes of each dimension that has several elements, smallest stride first.
    pub(crate) fn dimensions(&self) -> Vec<(u64, u64)> {
        let all = self.shape.iter().zip(&self.strides).map(|(&length, &stride)| (length as u64, stride));
        let mut dimensions: Vec<_> = all.filter(|&(length, _)| length > 1).collect();
        dimensions.sort_by_key(|&(_, stride)| stride);
        dimensions
    }

    /// Returns the coordinates of the element at or before an address, and how many bytes into or past that element the
    /// address is. Returns `None` for an address outside the buffer.
    pub(crate) fn element_at(&self, address: Address) -> Option<(Vec<u64>, u64)> {
        let mut rest = address.0.checked_sub(self.address.0).filter(|&offset| offset < self.span)?;
        let mut order: Vec<_> = (0..self.shape.len()).filter(|&dimension| self.shape[dimension] > 1).collect();
        order.sort_by_key(|&dimension| Reverse(self.strides[dimension]));
        let mut coordinates = vec![0; self.shape.len()];
        for dimension in order {
            coordinates[dimension] = (rest / self.strides[dimension]).min(self.shape[dimension] as u64 - 1);
            rest -= coordinates[dimension] * self.strides[dimension];
        }
        Some((coordinates, rest))
    }

    /// Says whether the elements are in row-major order with no gaps.
    fn is_row_major(&self) -> bool {
        let mut dense_stride = self.element_size();
        for (&stride, &length) in self.strides.iter().zip(&self.shape).rev() {
            if stride != dense_stride {
                return false;
            }
            dense_stride *= length as u64;
        }
        true
    }

    /// Returns the flat index of the element that holds an address.
    pub(crate) fn index_at(&self, address: Address) -> Option<usize> {
        if self.is_row_major() {
            let offset = address.0.checked_sub(self.address.0).filter(|&offset| offset < self.span)?;
            return Some((offset / self.element_size()) as usize);
        }
        let (coordinates, _) = self.element_at(address).filter(|&(_, rest)| rest < self.element_size())?;
        Some(coordinates.iter().zip(&self.shape).fold(0, |flat, (&at, length)| flat * length + at as usize))
    }

    /// Returns a range of bytes that holds at least the elements with these flat indices. There must be one or more.
    pub(crate) fn bytes_of(&self, elements: Range<usize>) -> Range<u64> {
        if !self.strides.is_sorted_by(|outer, inner| outer >= inner) {
            return self.bytes();
        }
        self.address_of(elements.start).0..self.address_of(elements.end - 1).0 + self.element_size()
    }

    /// Returns the address of the element with this flat index.
    pub(crate) fn address_of(&self, index: usize) -> Address {
        self.address_in_outer(self.shape.len(), index)
    }

    /// Returns the address for a flat index that counts through only the first `dimensions` dimensions.
    fn address_in_outer(&self, dimensions: usize, mut index: usize) -> Address {
        let mut address = self.address;
        for (length, stride) in self.shape[..dimensions].iter().zip(&self.strides).rev() {
            address = address.offset((index % length) as u64 * stride);
            index /= length;
        }
        address
    }

    /// Returns the length in bytes of the buffer's contiguous runs, and the address of each in row-major order.
    fn runs(&self) -> (usize, impl Iterator<Item = Address>) {
        let mut length = self.dtype.size();
        let mut outer = self.shape.len();
        while outer > 0 && (self.strides[outer - 1] == length as u64 || self.shape[outer - 1] == 1) {
            outer -= 1;
            length *= self.shape[outer];
        }
        let count = if length == 0 { 0 } else { self.shape[..outer].iter().product() };
        (length.max(1), (0..count).map(move |run| self.address_in_outer(outer, run)))
    }

    pub(crate) fn read(&self, target: &mut dyn State) -> Result<Tensor> {
        self.read_with(|core, address, bytes| target.read(core, address, bytes))
    }

    /// Reads the buffer through a function that reads memory as a core sees it.
    pub(crate) fn read_with(&self, mut read: impl FnMut(CoreId, Address, &mut [u8]) -> Result<()>) -> Result<Tensor> {
        let mut tensor = Tensor::zeros(self.dtype, self.shape.clone())?;
        let (length, addresses) = self.runs();
        for (address, run) in addresses.zip(tensor.bytes_mut().chunks_mut(length)) {
            read(self.core, address, run)?;
        }
        Ok(tensor)
    }

    /// Writes a tensor that has the buffer's dtype and shape. A dense buffer shares the tensor's bytes with the log.
    pub(crate) fn write(&self, target: &mut dyn State, tensor: &Tensor) -> Result<()> {
        let (length, addresses) = self.runs();
        let all = tensor.bytes();
        for (address, run) in addresses.zip(all.chunks(length)) {
            let bytes = if length == all.len() { all.clone() } else { Arc::new(run.to_vec()) };
            target.write(self.core, address, bytes)?;
        }
        Ok(())
    }
}

/// All the buffers that the script has made. A later one may lie over an earlier one, and then hides it.
#[derive(Default)]
pub(crate) struct Buffers(Vec<Buffer>);

impl Buffers {
    pub fn add(&mut self, buffer: Buffer) {
        self.0.push(buffer);
    }

    /// Returns the buffers in the order in which they were made.
    pub fn all(&self) -> &[Buffer] {
        &self.0
    }

    /// Returns the newest buffer for which `wanted` holds.
    pub fn newest(&self, mut wanted: impl FnMut(&Buffer) -> bool) -> Option<&Buffer> {
        self.0.iter().rfind(|buffer| wanted(buffer))
    }

    /// Lists the buffers that a kernel may write.
    pub fn outputs(&self) -> Vec<Buffer> {
        self.0.iter().filter(|buffer| !buffer.is_input).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::fake::FakeState;

    fn two_by_three(strides: [u64; 2]) -> Result<Buffer> {
        let layout = Layout::new(DType::U8, vec![2, 3], Some(strides.to_vec()))?;
        Ok(Buffer::new("x", Address(100), layout, CoreId(0), false))
    }

    #[test]
    fn padded_rows_leave_a_gap_that_is_no_element() {
        let buffer = two_by_three([5, 1]).unwrap();
        assert_eq!(buffer.span, 8);
        assert_eq!(buffer.address_of(4), Address(106));
        assert_eq!(buffer.index_at(Address(106)), Some(4));
        assert_eq!(buffer.index_at(Address(104)), None);
        assert_eq!(buffer.element_at(Address(104)), Some((vec![0, 2], 2)));
    }

    #[test]
    fn a_column_major_buffer_is_stored_transposed_and_read_back_as_it_was() {
        let buffer = two_by_three([1, 2]).unwrap();
        let mut state = FakeState::default();
        buffer.write(&mut state, &Tensor::from_bytes(DType::U8, vec![1, 2, 3, 4, 5, 6].into())).unwrap();
        let mut stored = [0; 6];
        state.read(CoreId(0), Address(100), &mut stored).unwrap();
        assert_eq!(stored, [1, 4, 2, 5, 3, 6]);
        assert_eq!(**buffer.read(&mut state).unwrap().bytes(), [1, 2, 3, 4, 5, 6]);
    }

    #[test]
    fn strides_that_overlap_are_refused() {
        assert!(two_by_three([2, 1]).is_err());
    }
}
