//! Checks a tensor's shape against the limits, and turns coordinates into flat indices. It needs no elements.

use crate::dtype::DType;
use crate::error::{Result, refuse};

pub(crate) const MAX_BYTES: usize = 4 << 30;
const MAX_DIMENSIONS: usize = 32;

/// Returns the number of bytes in a tensor of this dtype and shape, and fails if it would break a limit.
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

/// Checks that a flat index lies within a shape.
pub fn flat_index(shape: &[usize], index: i64) -> Result<usize> {
    let count: usize = shape.iter().product();
    match usize::try_from(index) {
        Ok(index) if index < count => Ok(index),
        _ => refuse!("index {index} is out of range: the tensor has {count} elements, counted from 0"),
    }
}

/// Returns the flat index of some coordinates, in row-major order.
pub fn index_of(shape: &[usize], coordinates: &[i64]) -> Result<usize> {
    if coordinates.len() != shape.len() {
        return refuse!(
            "the coordinates {coordinates:?} do not match the {} dimensions of the shape {shape:?}",
            shape.len()
        );
    }
    let mut index = 0;
    for (&coordinate, &length) in coordinates.iter().zip(shape) {
        match usize::try_from(coordinate) {
            Ok(coordinate) if coordinate < length => index = index * length + coordinate,
            _ => return refuse!("the coordinates {coordinates:?} lie outside the shape {shape:?}: each counts from 0"),
        }
    }
    Ok(index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_four_gibibytes_even_for_an_empty_tensor() {
        assert_eq!(size(DType::F32, &[1 << 30]).unwrap(), 4 << 30);
        assert!(size(DType::F32, &[(1 << 30) + 1]).is_err());
        assert_eq!(size(DType::F32, &[5, 0]).unwrap(), 0);
        assert!(size(DType::U8, &[0, usize::MAX, 2]).is_err());
    }

    #[test]
    fn the_last_coordinate_varies_fastest() {
        assert_eq!(index_of(&[2, 3, 4], &[1, 2, 1]).unwrap(), 21);
        for outside in [&[0, 3][..], &[-1, 0], &[0]] {
            assert!(index_of(&[2, 3], outside).is_err(), "{outside:?}");
        }
        assert!(flat_index(&[2, 3], 5).is_ok() && flat_index(&[2, 3], 6).is_err());
    }
}
