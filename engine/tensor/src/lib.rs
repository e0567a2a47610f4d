//! Tensors on the host: their element types, comparison, random data and file formats.
//!
//! This crate knows nothing of the simulator or of DWARF.

mod compare;
mod dtype;
mod error;
mod formats;
mod random;
mod shape;
mod tensor;

pub use compare::{Comparison, Tolerance, compare, compare_each};
pub use dtype::{DType, Number};
pub use error::{Error, Result};
pub use formats::{ReadOptions, encode_tensor, read_tensor};
pub use random::random;
pub use shape::{flat_index, index_of, size};
pub use tensor::Tensor;
