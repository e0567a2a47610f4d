//! Compares a result with a reference, element by element. It counts the mismatches, and does not word a report.

use crate::dtype::{DType, Number};
use crate::error::{Result, refuse};
use crate::tensor::Tensor;

/// An element may be off by `absolute + relative * abs(expected)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    fn is_exceeded_by(self, error: f64, expected: f64) -> bool {
        error > 0.0 && (error.is_infinite() || error > self.absolute + self.relative * expected.abs())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Comparison {
    pub mismatches: usize,
    /// This is the flat index of the first mismatch.
    pub first: Option<usize>,
    /// This is the largest error of any element, even one within the tolerance. It is infinite if only one of a pair is
    /// a NaN.
    pub max_error: f64,
}

/// Compares two tensors. The dtypes may differ. So may the shapes, if one is flat or they differ only by dimensions of
/// 1.
pub fn compare(actual: &Tensor, expected: &Tensor, tolerance: Tolerance) -> Result<Comparison> {
    compare_each(actual, expected, tolerance, |_| ())
}

/// Compares two tensors as [`compare`] does, and gives the flat index of each mismatch to `visit`.
pub fn compare_each(
    actual: &Tensor,
    expected: &Tensor,
    tolerance: Tolerance,
    mut visit: impl FnMut(usize),
) -> Result<Comparison> {
    if !have_matching_shapes(actual, expected) {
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
        let (got, wanted) = (Element::new(actual.dtype(), got), Element::new(expected.dtype(), wanted));
        let error = got.distance_to(wanted);
        comparison.max_error = comparison.max_error.max(error);
        if tolerance.is_exceeded_by(error, wanted.value) {
            comparison.mismatches += 1;
            comparison.first.get_or_insert(index);
            visit(index);
        }
    }
    Ok(comparison)
}

fn have_matching_shapes(actual: &Tensor, expected: &Tensor) -> bool {
    let squeezed =
        |tensor: &Tensor| -> Vec<_> { tensor.shape().iter().copied().filter(|&length| length != 1).collect() };
    let (actual_shape, expected_shape) = (squeezed(actual), squeezed(expected));
    let one_is_flat = actual_shape.len() <= 1 || expected_shape.len() <= 1;
    actual.count() == expected.count() && (one_is_flat || actual_shape == expected_shape)
}

/// An element in a form that can be compared with one of any dtype.
#[derive(Clone, Copy)]
struct Element {
    value: f64,
    /// A whole number is also kept exactly, since a double cannot tell large integers apart.
    whole: Option<i128>,
}

impl Element {
    fn new(dtype: DType, number: Number) -> Self {
        let whole = match number {
            Number::Integer(bits) => Some(dtype.integer_value(bits as u64)),
            Number::Float(value) => (value.fract() == 0.0 && value.abs() <= u64::MAX as f64).then_some(value as i128),
        };
        Self { value: dtype.to_f64(number), whole }
    }

    /// Returns the absolute difference. Two NaNs, or two equal infinities, do not differ.
    fn distance_to(self, other: Self) -> f64 {
        let (x, y) = (self.value, other.value);
        match (self.whole, other.whole) {
            (Some(x), Some(y)) => x.abs_diff(y) as f64,
            _ if x == y || (x.is_nan() && y.is_nan()) => 0.0,
            _ if x.is_finite() && y.is_finite() => (x - y).abs(),
            _ => f64::INFINITY,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doubles(values: &[f64]) -> Tensor {
        Tensor::from_bytes(DType::F64, values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>().into())
    }

    #[test]
    fn the_relative_tolerance_scales_with_the_expected_value() {
        let tolerance = Tolerance { relative: 0.25, absolute: 0.5 };
        let found = compare(&doubles(&[110.0, 1.75, 2.0]), &doubles(&[100.0, 1.0, 1.0]), tolerance).unwrap();
        assert_eq!(found, Comparison { mismatches: 1, first: Some(2), max_error: 10.0 });
    }

    #[test]
    fn a_nan_matches_only_a_nan_whatever_the_tolerance() {
        let tolerance = Tolerance { relative: 0.0, absolute: f64::INFINITY };
        let found = compare(&doubles(&[f64::NAN, f64::NAN]), &doubles(&[-f64::NAN, 1.0]), tolerance).unwrap();
        assert_eq!(found, Comparison { mismatches: 1, first: Some(1), max_error: f64::INFINITY });
    }

    #[test]
    fn large_integers_are_compared_exactly() {
        let one = |dtype, value| Tensor::filled(dtype, vec![1], Number::Integer(value)).unwrap();
        let error = |a, b| compare(&a, &b, Tolerance::default()).unwrap().max_error;
        assert_eq!(error(one(DType::I64, i64::MAX), one(DType::U64, i64::MAX - 1)), 1.0);
        assert_eq!(error(one(DType::I64, -1), one(DType::U64, -1)), 2f64.powi(64));
    }

    #[test]
    fn a_transposed_shape_is_refused_but_a_flat_one_is_not() {
        let zeros = |shape: &[usize]| Tensor::zeros(DType::U8, shape.into()).unwrap();
        let matches = |shape| compare(&zeros(&[2, 3]), &zeros(shape), Tolerance::default()).is_ok();
        assert!(matches(&[6]) && matches(&[2, 1, 3]));
        assert!(!matches(&[3, 2]) && !matches(&[5]));
    }
}
