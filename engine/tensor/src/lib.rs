//! Tensors on the host: their element types, comparison, random data and file formats.
//!
//! This crate knows nothing of the simulator or of DWARF.

mod compare;
mod dtype;
mod error;
mod formats;
mod random;
mod tensor;

pub use compare::{Comparison, Tolerance, compare, compare_each};
pub use dtype::{DType, Number};
pub use error::{Error, Result};
pub use formats::{ReadOptions, encode_tensor, read_tensor};
use kscript_text::suggestion;
pub use random::random;
pub use tensor::{Tensor, flat_index, index_of, size};
