//! Makes seeded random tensors.
//!
//! Scripts rely on a seed giving the same elements on every host and in every release, so this module uses no outside
//! generator.

use crate::dtype::{DType, Number};
use crate::error::{Result, refuse};
use crate::tensor::Tensor;

/// Makes a tensor of uniform elements: integers from `low` to `high`, or floats from `low` to just below `high`. By
/// default integers cover their dtype, and floats go from 0 to 1.
pub fn random(dtype: DType, shape: Vec<usize>, seed: u64, low: Option<Number>, high: Option<Number>) -> Result<Tensor> {
    let uniform =
        if dtype.is_float() { Uniform::floats(dtype, low, high)? } else { Uniform::integers(dtype, low, high)? };
    let mut tensor = Tensor::zeros(dtype, shape)?;
    let mut generator = SplitMix64 { state: seed };
    for element in tensor.bytes_mut().chunks_exact_mut(dtype.size()) {
        element.copy_from_slice(&uniform.draw(&mut generator).to_le_bytes()[..dtype.size()]);
    }
    Ok(tensor)
}

/// The SplitMix64 generator, with its published constants.
struct SplitMix64 {
    state: u64,
}

impl SplitMix64 {
    fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// Draws a number below `count`, which may be up to 2^64, by Lemire's method. The few draws that would favour some
    /// results are dropped.
    fn below(&mut self, count: u128) -> u64 {
        loop {
            let product = u128::from(self.next()) * count;
            let fraction = u128::from(product as u64);
            if fraction >= count || fraction >= (1 << 64) % count {
                return (product >> 64) as u64;
            }
        }
    }

    /// Draws a double from 0 to just below 1.
    fn fraction(&mut self) -> f64 {
        (self.next() >> (64 - f64::MANTISSA_DIGITS)) as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
    }
}

/// A uniform distribution over some values of one dtype.
enum Uniform {
    /// There are `count` integers, from the one with the bits `low` on.
    Integers { low: u64, count: u128 },
    /// The floats go from `first`, which the dtype holds exactly, to just below `high`.
    Floats { dtype: DType, first: f64, high: f64 },
}

impl Uniform {
    fn integers(dtype: DType, low: Option<Number>, high: Option<Number>) -> Result<Self> {
        let bound = |name: &str, given: Option<Number>, default: i128| match given {
            Some(number) => dtype
                .encode(number)
                .map(|bits| dtype.integer_value(bits))
                .map_err(|error| error.within(format!("`{name}`"))),
            None => Ok(default),
        };
        let low = bound("low", low, *dtype.integer_range().start())?;
        let high = bound("high", high, *dtype.integer_range().end())?;
        if low > high {
            return refuse!("`low` is {low}, which is above `high`, {high}");
        }
        Ok(Self::Integers { low: low as u64, count: (high - low + 1) as u128 })
    }

    fn floats(dtype: DType, low: Option<Number>, high: Option<Number>) -> Result<Self> {
        let low = low.map_or(0.0, |number| DType::I64.to_f64(number));
        let high = high.map_or(1.0, |number| DType::I64.to_f64(number));
        for (name, bound) in [("low", low), ("high", high)] {
            if !value_of(dtype, dtype.round(bound)).is_finite() {
                return refuse!("`{name}` is {bound:?}, which is not a finite {dtype}");
            }
        }
        // Rounding the negation down rounds `low` up.
        let first = -value_of(dtype, round_down(dtype, -low));
        if first >= high {
            return refuse!("no {dtype} is at least `low`, {low:?}, and below `high`, {high:?}");
        }
        Ok(Self::Floats { dtype, first, high })
    }

    /// Draws an element, and returns its bits.
    fn draw(&self, generator: &mut SplitMix64) -> u64 {
        match *self {
            Self::Integers { low, count } => low.wrapping_add(generator.below(count)),
            Self::Floats { dtype, first, high } => {
                // Unlike `high - first`, neither product can overflow.
                let fraction = generator.fraction();
                let exact = first * (1.0 - fraction) + high * fraction;
                // Rounding to nearest could reach `high`, and would give `low` only half its share.
                round_down(dtype, exact.clamp(first, high.next_down()))
            }
        }
    }
}

fn value_of(dtype: DType, bits: u64) -> f64 {
    dtype.to_f64(dtype.decode(bits))
}

/// Returns the bits of the largest float of a dtype that is not above `exact`.
fn round_down(dtype: DType, exact: f64) -> u64 {
    let nearest = dtype.round(exact);
    if value_of(dtype, nearest) <= exact {
        return nearest;
    }
    // The bits are a sign and a magnitude, so the next float down has a larger magnitude only if it is negative.
    if exact < 0.0 { nearest + 1 } else { nearest - 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the distinct values among many draws, in order.
    fn drawn(dtype: DType, low: f64, high: f64) -> Result<Vec<f64>> {
        let tensor = random(dtype, vec![1000], 1, Some(Number::Float(low)), Some(Number::Float(high)))?;
        let mut values: Vec<_> = tensor.elements().map(|number| dtype.to_f64(number)).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        Ok(values)
    }

    #[test]
    fn the_generator_gives_splitmix64s_published_output() {
        assert_eq!(SplitMix64 { state: 0 }.next(), 0xe220_a839_7b1d_cdaf);
    }

    #[test]
    fn integers_include_both_bounds() {
        assert_eq!(drawn(DType::I8, -1.0, 1.0).unwrap(), [-1.0, 0.0, 1.0]);
        assert!(drawn(DType::I8, 1.0, 0.0).is_err());
    }

    #[test]
    fn floats_stay_below_the_upper_bound_however_coarse_they_are() {
        // From 256 to 512, `bf16` holds only the even numbers.
        assert_eq!(drawn(DType::Bf16, 257.0, 264.0).unwrap(), [258.0, 260.0, 262.0]);
        assert_eq!(drawn(DType::Bf16, -263.0, -258.0).unwrap(), [-262.0, -260.0]);
        assert!(drawn(DType::Bf16, 257.0, 258.0).is_err());
    }
}
