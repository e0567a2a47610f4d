//! Draws the two tensors of a comparison that was not `ok`, and where they differ. It must not know a report's layout.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use kscript_api::testing::Mismatch;
use kscript_tensor::{DType, Number, Tensor, compare, encode_tensor};
use serde_json::{Value as Json, json};

/// A picture has at most this many pixels on a side. A single one can then still be seen, and it takes at most 64 KiB.
const MAX_SIDE: usize = 128;
/// A flat tensor of up to this many elements is drawn as one row.
const MIN_ROW: usize = 32;
/// A last dimension of up to this length is taken for an image's channels, if two others come before it.
const MAX_CHANNELS: usize = 4;
/// A pixel of the PNG has a byte each for red, green, blue and opacity.
const BYTES_PER_PIXEL: usize = 4;
/// Errors are drawn in this part of the scale of reds, from the smallest to the worst, so that even the smallest shows.
const LEAST_RED: f64 = 0.5;
const RANGE_OF_RED: f64 = 0.4;

type Colour = [u8; 3];

const NAN: Colour = [255, 0, 255];
const INFINITE: Colour = [255, 128, 0];
const AGREES: Colour = [226, 230, 234];

/// Holds the pair of elements that stands for one block of them.
struct Pixel {
    actual: f64,
    expected: f64,
    /// If any element of the block is out of tolerance, this is the block's largest error.
    error: Option<f64>,
}

/// Lays a tensor's elements out in rows, and groups them into blocks of which each is one pixel.
struct Grid {
    count: usize,
    /// A row has this many elements.
    columns: usize,
    block_height: usize,
    block_width: usize,
    /// The picture has this many pixels from top to bottom.
    height: usize,
    /// The picture has this many pixels from left to right.
    width: usize,
}

/// Chooses how many elements are drawn in a row: the last dimension, or the last two of an image with channels. A flat
/// tensor is folded into a shape that is about twice as wide as it is high.
fn row_length(shape: &[usize]) -> usize {
    match shape.iter().copied().filter(|&length| length > 1).collect::<Vec<_>>()[..] {
        [] => 1,
        [length] => (2 * length).isqrt().next_power_of_two().max(MIN_ROW).min(length),
        [.., _, width, channels @ ..=MAX_CHANNELS] => width * channels,
        [.., width] => width,
    }
}

impl Grid {
    fn new(count: usize, shape: &[usize]) -> Self {
        let columns = row_length(shape);
        let rows = count.div_ceil(columns);
        let block_height = rows.div_ceil(MAX_SIDE);
        let block_width = columns.div_ceil(MAX_SIDE);
        let height = rows.div_ceil(block_height);
        let width = columns.div_ceil(block_width);
        Self { count, columns, block_height, block_width, height, width }
    }

    /// Lists the flat indices of the elements that one pixel stands for. Pixels are numbered row by row.
    fn block(&self, pixel: usize) -> Vec<usize> {
        let top = pixel / self.width * self.block_height;
        let left = pixel % self.width * self.block_width;
        let right = self.columns.min(left + self.block_width);
        let indices =
            (top..top + self.block_height).flat_map(|row| row * self.columns + left..row * self.columns + right);
        indices.filter(|&index| index < self.count).collect()
    }

    /// Gives a picture as a `data:` URL. A missing pixel, which lies past the end of a flat tensor, stays transparent.
    fn draw(&self, pixels: &[Option<Pixel>], colour: impl Fn(&Pixel) -> Colour) -> Option<String> {
        let mut image = Tensor::zeros(DType::U8, vec![self.height, self.width, BYTES_PER_PIXEL]).ok()?;
        for (at, pixel) in pixels.iter().enumerate() {
            let Some(pixel) = pixel else { continue };
            let [red, green, blue] = colour(pixel);
            for (index, level) in (BYTES_PER_PIXEL * at..).zip([red, green, blue, u8::MAX]) {
                image.set(index, Number::Integer(level.into())).ok()?;
            }
        }
        let png = encode_tensor(Path::new("picture.png"), &image).ok()?;
        Some(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(&*png)))
    }
}

/// Copies the elements at these flat indices to a flat tensor.
fn gather(tensor: &Tensor, indices: &[usize]) -> Tensor {
    let size = tensor.dtype().size();
    let bytes: Vec<_> = indices.iter().flat_map(|index| &tensor.bytes()[index * size..][..size]).copied().collect();
    Tensor::from_bytes(tensor.dtype(), bytes.into())
}

/// Chooses the pair of elements that stands for a block, so that a NaN or a wrong one is never lost among its
/// neighbours.
fn pixel_of(mismatch: &Mismatch, block: &[usize]) -> Option<Pixel> {
    if block.is_empty() {
        return None;
    }
    let [actual, expected] = [&mismatch.actual, &mismatch.expected].map(|tensor| gather(tensor, block));
    let pair = |index| [&actual, &expected].map(|tensor| tensor.dtype().to_f64(tensor.get(index)));
    let found = compare(&actual, &expected, mismatch.tolerance).ok()?;
    let stands_out = |&index: &usize| {
        let [actual, expected] = pair(index);
        actual.is_nan() != expected.is_nan() || (found.first.is_none() && !actual.is_finite())
    };
    let [actual, expected] = pair((0..block.len()).find(stands_out).or(found.first).unwrap_or(0));
    Some(Pixel { actual, expected, error: found.first.map(|_| found.max_error) })
}

/// Gives the least and the greatest finite value, if they differ.
fn finite_range(values: impl Iterator<Item = f64> + Clone) -> Option<(f64, f64)> {
    let finite = values.filter(|value| value.is_finite());
    finite.clone().reduce(f64::min).zip(finite.reduce(f64::max)).filter(|(low, high)| low < high)
}

fn value_colour(value: f64, low: f64, high: f64) -> Colour {
    if value.is_nan() {
        NAN
    } else if value.is_infinite() {
        INFINITE
    } else {
        // The values are halved, so that no difference overflows.
        colorous::VIRIDIS.eval_continuous((value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0)).as_array()
    }
}

fn error_colour(pixel: &Pixel, worst: f64) -> Colour {
    match pixel.error {
        None => AGREES,
        Some(_) if pixel.actual.is_nan() || pixel.expected.is_nan() => NAN,
        Some(f64::INFINITY) => INFINITE,
        Some(error) => colorous::REDS.eval_continuous(LEAST_RED + RANGE_OF_RED * error / worst).as_array(),
    }
}

fn pictures(mismatch: &Mismatch, shape: &[usize]) -> Option<Json> {
    let grid = Grid::new(mismatch.actual.count(), shape);
    let pixels: Vec<_> = (0..grid.height * grid.width).map(|at| pixel_of(mismatch, &grid.block(at))).collect();
    let shown = || pixels.iter().flatten();
    // The expected tensor sets the scale if it can, since one wild result would flatten everything else.
    let (low, high) = finite_range(shown().map(|pixel| pixel.expected))
        .or_else(|| finite_range(shown().flat_map(|pixel| [pixel.expected, pixel.actual])))
        .unwrap_or((0.0, 1.0));
    let worst = shown().filter_map(|pixel| pixel.error).filter(|error| error.is_finite()).fold(0.0, f64::max);
    Some(json!({
        "expected": grid.draw(&pixels, |pixel| value_colour(pixel.expected, low, high))?,
        "actual": grid.draw(&pixels, |pixel| value_colour(pixel.actual, low, high))?,
        "difference": grid.draw(&pixels, |pixel| error_colour(pixel, worst))?,
        "low": low,
        "high": high,
        "columns": grid.columns,
        "block": [grid.block_height, grid.block_width],
    }))
}

/// Gives a failed comparison as `--json` does, with its three pictures.
pub(super) fn with_pictures(mismatch: Mismatch) -> Json {
    // One of the two tensors may be flat, and the other's shape is then used.
    let rank = |shape: &&[usize]| shape.iter().filter(|&&length| length > 1).count();
    let shape = std::cmp::max_by_key(mismatch.expected.shape(), mismatch.actual.shape(), rank);
    let mut json = mismatch.summary.clone();
    json["pictures"] = pictures(&mismatch, shape).into();
    json["shape"] = shape.into();
    json["dtype"] = mismatch.actual.dtype().name().into();
    json["count"] = mismatch.actual.count().into();
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_element_is_in_exactly_one_pixel() {
        for shape in [&[1][..], &[1000], &[300, 257], &[130, 50, 3]] {
            let count = shape.iter().product();
            let grid = Grid::new(count, shape);
            assert!(grid.height <= 128 && grid.width <= 128);
            let mut indices: Vec<_> = (0..grid.height * grid.width).flat_map(|pixel| grid.block(pixel)).collect();
            indices.sort();
            assert!(indices.into_iter().eq(0..count), "{shape:?}");
        }
    }
}
