//! Tensors in the device's memory.

use std::rc::Rc;
use std::sync::Arc;

use kscript_analysis::Purpose;
use kscript_machine::{Address, CoreId, Input};

use crate::error::refuse;
use crate::{At, DType, Debugger, Result, Tensor};

const MAX_ALIGN: u64 = 1 << 30;
/// With the gaps that strides leave, and the slack.
const MAX_SPAN: u64 = 1 << 36;

pub enum Contents {
    /// The kernel may only read it.
    Input(Tensor),
    /// It starts undefined, and the kernel must fill it.
    Output(DType, Vec<usize>),
    /// The kernel may read and write it.
    Both(Tensor),
}

pub struct BufferOptions {
    pub align: u64,
    /// Bytes past the end that may be read.
    pub slack: u64,
    /// In elements, one for each dimension.
    pub strides: Option<Vec<u64>>,
    /// Memory that the program already has.
    pub at: Option<At>,
}

impl Default for BufferOptions {
    fn default() -> Self {
        Self { align: 64, slack: 0, strides: None, at: None }
    }
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: Rc<str>,
    pub address: Address,
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// From its first byte to its last.
    pub span: u64,
    /// In bytes.
    strides: Vec<u64>,
    /// Whose copy it is, if it is in local memory.
    pub(crate) core: CoreId,
    pub(crate) is_input: bool,
}

impl Buffer {
    pub(crate) fn bytes(&self) -> std::ops::Range<u64> {
        self.address.0..self.address.0 + self.span
    }

    /// The length and the stride in bytes of each dimension that has several elements, the smallest stride first.
    pub(crate) fn dimensions(&self) -> Vec<(u64, u64)> {
        let all = self.shape.iter().zip(&self.strides).map(|(&length, &stride)| (length as u64, stride));
        let mut dimensions: Vec<_> = all.filter(|&(length, _)| length > 1).collect();
        dimensions.sort_by_key(|&(_, stride)| stride);
        dimensions
    }

    /// The coordinates of the element at or before an address, and how many bytes into or past it that is. `None` if
    /// the address is not in the buffer, or in a copy other than this core's.
    pub(crate) fn element_at(&self, address: Address, core: Option<CoreId>) -> Option<(Vec<u64>, u64)> {
        let is_here = core.is_none_or(|core| core == self.core);
        let mut rest = address.0.checked_sub(self.address.0).filter(|&offset| offset < self.span && is_here)?;
        let mut order: Vec<_> = (0..self.shape.len()).filter(|&dimension| self.shape[dimension] > 1).collect();
        order.sort_by_key(|&dimension| std::cmp::Reverse(self.strides[dimension]));
        let mut coordinates = vec![0; self.shape.len()];
        for dimension in order {
            coordinates[dimension] = (rest / self.strides[dimension]).min(self.shape[dimension] as u64 - 1);
            rest -= coordinates[dimension] * self.strides[dimension];
        }
        Some((coordinates, rest))
    }

    /// The flat index of the element that holds an address.
    pub(crate) fn index_at(&self, address: Address) -> Option<usize> {
        let size = self.dtype.size() as u64;
        if self
            .strides
            .iter()
            .zip(&self.shape)
            .rev()
            .try_fold(size, |dense, (&stride, &length)| (stride == dense).then(|| dense * length as u64))
            .is_some()
        {
            return address
                .0
                .checked_sub(self.address.0)
                .filter(|&offset| offset < self.span)
                .map(|offset| (offset / size) as usize);
        }
        let (coordinates, _) = self.element_at(address, None).filter(|&(_, rest)| rest < size)?;
        Some(coordinates.iter().zip(&self.shape).fold(0, |flat, (&at, length)| flat * length + at as usize))
    }

    /// Bytes that hold these elements, which are not none.
    pub(crate) fn bytes_of(&self, elements: std::ops::Range<usize>) -> std::ops::Range<u64> {
        if !self.strides.is_sorted_by(|outer, inner| outer >= inner) {
            return self.bytes();
        }
        self.address_of(elements.start).0..self.address_of(elements.end - 1).0 + self.dtype.size() as u64
    }

    /// Of an element, by its flat index.
    pub(crate) fn address_of(&self, index: usize) -> Address {
        self.address_among(self.shape.len(), index)
    }

    /// The same for an index into the outer `dimensions` alone.
    fn address_among(&self, dimensions: usize, mut index: usize) -> Address {
        self.shape[..dimensions].iter().zip(&self.strides).rfold(self.address, |address, (length, stride)| {
            let coordinate = index % length;
            index /= length;
            address.offset(coordinate as u64 * stride)
        })
    }

    /// The length in bytes of its contiguous runs, and the address of each in row-major order.
    fn runs(&self) -> (usize, impl Iterator<Item = Address>) {
        let (mut length, mut outer) = (self.dtype.size(), self.shape.len());
        while outer > 0 && (self.strides[outer - 1] == length as u64 || self.shape[outer - 1] == 1) {
            outer -= 1;
            length *= self.shape[outer];
        }
        let count = if length == 0 { 0 } else { self.shape[..outer].iter().product() };
        (length.max(1), (0..count).map(move |run| self.address_among(outer, run)))
    }
}

/// The strides in bytes, and the span.
fn lay_out(dtype: DType, shape: &[usize], strides: Option<Vec<u64>>) -> Result<(Vec<u64>, u64)> {
    let size = kscript_tensor::size(dtype, shape)?;
    let dense = || (1..=shape.len()).map(|inner| shape[inner..].iter().product::<usize>() as u64).collect();
    let strides: Vec<u64> = strides.unwrap_or_else(dense);
    if strides.len() != shape.len() {
        return refuse!(
            "`strides` needs one number for each of the {} dimensions, but has {}",
            shape.len(),
            strides.len()
        );
    }
    let bytes: Vec<_> = strides.iter().map(|stride| stride.saturating_mul(dtype.size() as u64)).collect();
    let mut dimensions: Vec<_> = bytes.iter().zip(shape).filter(|(_, length)| **length > 1 && size > 0).collect();
    dimensions.sort();
    let mut span = dtype.size().min(size) as u64;
    for (&stride, &length) in dimensions {
        if stride < span {
            return refuse!("the strides {strides:?} make elements of the shape {shape:?} overlap");
        }
        span = span.saturating_add(stride.saturating_mul(length as u64 - 1));
    }
    Ok((bytes, span))
}

impl Debugger {
    pub fn add_buffer(&mut self, name: &str, contents: Contents, options: BufferOptions) -> Result<Buffer> {
        let (purpose, dtype, shape, tensor) = match contents {
            Contents::Input(tensor) => (Purpose::Input, tensor.dtype(), tensor.shape().to_vec(), Some(tensor)),
            Contents::Both(tensor) => (Purpose::Both, tensor.dtype(), tensor.shape().to_vec(), Some(tensor)),
            Contents::Output(dtype, shape) => (Purpose::Output, dtype, shape, None),
        };
        let (strides, span) = lay_out(dtype, &shape, options.strides)?;
        let address = match &options.at {
            Some(at) => self.existing(at, span)?,
            None => self.allocate(name, span.saturating_add(options.slack), options.align)?,
        };
        let buffer = Buffer {
            name: name.into(),
            address,
            dtype,
            shape,
            span,
            strides,
            core: self.focus,
            is_input: purpose == Purpose::Input,
        };
        self.note_buffer(&buffer, purpose, options.slack, options.at.is_some())?;
        if let Some(tensor) = tensor {
            let (length, addresses) = buffer.runs();
            for (address, run) in addresses.zip(tensor.bytes().chunks(length)) {
                let bytes =
                    if length == tensor.bytes().len() { tensor.bytes().clone() } else { Arc::new(run.to_vec()) };
                self.write_bytes(buffer.core, address, bytes)?;
            }
        }
        self.buffers.push(buffer.clone());
        Ok(buffer)
    }

    pub(crate) fn allocate(&mut self, name: &str, size: u64, align: u64) -> Result<Address> {
        if !align.is_power_of_two() || align > MAX_ALIGN {
            return refuse!("`align` is {align}, but must be a power of two up to {MAX_ALIGN}");
        }
        self.drop_future()?;
        let (machine, size) = (self.machine_mut("a buffer")?, size.max(1));
        let Some(start) = machine.room_for_buffer(size, align).filter(|_| size <= MAX_SPAN) else {
            return refuse!("the device has no room for the {size} bytes of `{name}`");
        };
        machine.apply(Input::Buffer { name: name.into(), start, size })?;
        Ok(start)
    }

    fn existing(&mut self, at: &At, span: u64) -> Result<Address> {
        let symbol = if let At::Expression(name) = at {
            self.symbols.symbol(name).filter(|symbol| !symbol.is_thread_local)
        } else {
            None
        };
        let address = match symbol {
            Some(symbol) if symbol.size != 0 && symbol.size < span => {
                return refuse!("the buffer needs {span} bytes, but `{}` has {}", symbol.name(), symbol.size);
            }
            Some(symbol) => Address(symbol.address),
            None => self.address(at)?,
        };
        self.check_mapped(address, span)?;
        Ok(address)
    }

    /// Those that the kernel may write.
    pub fn outputs(&self) -> Vec<Buffer> {
        self.buffers.iter().filter(|buffer| !buffer.is_input).cloned().collect()
    }

    pub fn read_buffer(&mut self, buffer: &Buffer) -> Result<Tensor> {
        let mut tensor = Tensor::zeros(buffer.dtype, buffer.shape.clone())?;
        let (length, addresses) = buffer.runs();
        for (address, run) in addresses.zip(tensor.bytes_mut().chunks_mut(length)) {
            self.target.read(buffer.core, address, run)?;
        }
        Ok(tensor)
    }
}
