//! Seeded random tensors. Scripts rely on a seed giving the same elements on every host and in every release.

use crate::error::refuse;
use crate::{DType, Number, Result, Tensor};

/// SplitMix64.
struct Generator(u64);

impl Generator {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// Lemire's method, for a count of up to 2^64. The few draws that would favour some results are dropped.
    fn below(&mut self, count: u128) -> u64 {
        loop {
            let product = u128::from(self.next()) * count;
            let fraction = u128::from(product as u64);
            if fraction >= count || fraction >= (1 << 64) % count {
                return (product >> 64) as u64;
            }
        }
    }

    fn fraction(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// Uniform elements: integers from `low` to `high`, and floats from `low` to just below `high`.
pub fn random(dtype: DType, shape: Vec<usize>, seed: u64, low: Option<Number>, high: Option<Number>) -> Result<Tensor> {
    let mut draw = if dtype.is_float() { floats(dtype, low, high)? } else { integers(dtype, low, high)? };
    let (mut tensor, mut generator) = (Tensor::zeros(dtype, shape)?, Generator(seed));
    for element in tensor.bytes_mut().chunks_exact_mut(dtype.size()) {
        element.copy_from_slice(&draw(&mut generator)?.to_le_bytes()[..dtype.size()]);
    }
    Ok(tensor)
}

/// Gives an element's bits.
type Draw = Box<dyn FnMut(&mut Generator) -> Result<u64>>;

fn integers(dtype: DType, low: Option<Number>, high: Option<Number>) -> Result<Draw> {
    let bound = |name: &str, given: Option<Number>, default: i128| match given.map(|number| dtype.encode(number)) {
        None => Ok(default),
        Some(Ok(bits)) => Ok(if dtype.is_signed() { (bits as i64).into() } else { bits.into() }),
        Some(Err(error)) => Err(error.within(format!("`{name}`"))),
    };
    let count = 1i128 << (8 * dtype.size());
    let least = if dtype.is_signed() { -count / 2 } else { 0 };
    let (low, high) = (bound("low", low, least)?, bound("high", high, least + count - 1)?);
    if low > high {
        return refuse!("`low` is {low}, which is above `high`, {high}");
    }
    Ok(Box::new(move |generator| Ok((low as u64).wrapping_add(generator.below((high - low + 1) as u128)))))
}

fn floats(dtype: DType, low: Option<Number>, high: Option<Number>) -> Result<Draw> {
    let value = move |bits| dtype.to_f64(dtype.decode(bits));
    // Rounding to nearest could reach `high`, and would give `low` only half its share.
    let floor = move |exact: f64| -> Result<u64> {
        let near = dtype.encode(Number::Float(exact))?;
        Ok(match value(near) > exact {
            false => near,
            true if exact < 0.0 => near + 1,
            true => near - 1,
        })
    };
    let [low, high] = [(low, 0.0), (high, 1.0)].map(|(given, default)| given.map_or(default, |n| DType::I64.to_f64(n)));
    for (name, bound) in [("low", low), ("high", high)] {
        if !value(dtype.encode(Number::Float(bound))?).is_finite() {
            return refuse!("`{name}` is {bound:?}, which is no finite {dtype}");
        }
    }
    let first = -value(floor(-low)?);
    if first >= high {
        return refuse!("no {dtype} is at least `low`, {low:?}, and below `high`, {high:?}");
    }
    Ok(Box::new(move |generator| {
        // Unlike `high - first`, neither product can overflow.
        let fraction = generator.fraction();
        floor((first * (1.0 - fraction) + high * fraction).clamp(first, high.next_down()))
    }))
}
