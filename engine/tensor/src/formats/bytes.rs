//! Reads the bytes of an untrusted file. Memory grows with what is really there, and not with what a header claims.

use std::io::Read;

use crate::dtype::DType;
use crate::error::{Result, refuse};
use crate::shape::{MAX_BYTES, size};

/// Reads `count` bytes, or fewer if the file ends first.
pub(super) fn read_up_to(file: &mut impl Read, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(count as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads a whole file, unless it is larger than a tensor may be. A pipe's `stated_size` is 0, whatever it holds.
pub(super) fn read_all(mut file: impl Read, stated_size: u64) -> Result<Vec<u8>> {
    if stated_size <= MAX_BYTES as u64 {
        let bytes = read_up_to(&mut file, MAX_BYTES + 1)?;
        if bytes.len() <= MAX_BYTES {
            return Ok(bytes);
        }
    }
    refuse!("it is larger than the limit of 4 GiB")
}

/// Reads the elements that a header has announced.
pub(super) fn read_elements(file: &mut impl Read, dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    let wanted = size(dtype, shape)?;
    let bytes = read_up_to(file, wanted)?;
    if bytes.len() < wanted {
        return refuse!("it is cut short: {dtype}{shape:?} needs {wanted} bytes, but it has {}", bytes.len());
    }
    Ok(bytes)
}

/// Converts each element between big-endian and little-endian order.
pub(super) fn swap_byte_order(bytes: &mut [u8], dtype: DType) {
    bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
}
