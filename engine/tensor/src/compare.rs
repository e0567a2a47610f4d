//! Compares a result with a reference.

use crate::error::refuse;
use crate::{DType, Number, Result, Tensor};

/// An element may be off by `absolute + relative * abs(expected)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Comparison {
    pub mismatches: usize,
    pub first: Option<usize>,
    /// Over all elements. It is infinite if only one of a pair is a NaN.
    pub max_error: f64,
}

/// Exact, if the number is a whole one that an integer dtype could hold.
fn whole(dtype: DType, number: Number) -> Option<i128> {
    match number {
        Number::Integer(value) if dtype == DType::U64 => Some((value as u64).into()),
        Number::Integer(value) => Some(value.into()),
        Number::Float(value) => (value.fract() == 0.0 && value.abs() <= u64::MAX as f64).then_some(value as i128),
    }
}

/// The dtypes may differ. So may the shapes, if one is flat or they differ only by dimensions of 1.
pub fn compare(actual: &Tensor, expected: &Tensor, tolerance: Tolerance) -> Result<Comparison> {
    compare_each(actual, expected, tolerance, |_| ())
}

/// Also gives the index of each mismatch to `visit`.
pub fn compare_each(
    actual: &Tensor,
    expected: &Tensor,
    tolerance: Tolerance,
    mut visit: impl FnMut(usize),
) -> Result<Comparison> {
    let [ours, theirs] =
        [actual, expected].map(|tensor| tensor.shape().iter().filter(|&&length| length != 1).collect::<Vec<_>>());
    if actual.count() != expected.count() || (ours != theirs && ours.len() > 1 && theirs.len() > 1) {
        return refuse!(
            "the actual shape {:?} does not match the expected shape {:?}",
            actual.shape(),
            expected.shape()
        );
    }
    if !(tolerance.relative >= 0.0 && tolerance.absolute >= 0.0) {
        return refuse!("`rtol` and `atol` must not be negative or NaN");
    }
    let mut comparison = Comparison::default();
    if actual.dtype() == expected.dtype() && actual.bytes() == expected.bytes() {
        return Ok(comparison);
    }
    for (index, (got, wanted)) in actual.elements().zip(expected.elements()).enumerate() {
        let (x, y) = (actual.dtype().to_f64(got), expected.dtype().to_f64(wanted));
        let error = match whole(actual.dtype(), got).zip(whole(expected.dtype(), wanted)) {
            Some((x, y)) => x.abs_diff(y) as f64,
            None if x == y || (x.is_nan() && y.is_nan()) => 0.0,
            None if x.is_finite() && y.is_finite() => (x - y).abs(),
            None => f64::INFINITY,
        };
        comparison.max_error = comparison.max_error.max(error);
        if error > 0.0 && (error.is_infinite() || error > tolerance.absolute + tolerance.relative * y.abs()) {
            comparison.mismatches += 1;
            comparison.first.get_or_insert(index);
            visit(index);
        }
    }
    Ok(comparison)
}
