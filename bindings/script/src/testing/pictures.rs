//! Draws the two tensors of a comparison that was not ok, and where they differ. It knows no report's layout.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use kscript_debugger::{DType, Number, Tensor, Tolerance, compare, encode_tensor};
use serde_json::{Value as Json, json};

/// In pixels. At this size a single one can still be seen, and a picture takes at most 64 KiB.
const MAX_SIDE: usize = 128;
/// A flat tensor up to this long is one row.
const MIN_ROW: usize = 32;

const NAN: [u8; 3] = [255, 0, 255];
const INFINITE: [u8; 3] = [255, 128, 0];
const AGREES: [u8; 3] = [226, 230, 234];

pub(crate) struct Mismatch {
    /// What `ks.compare` gave, and the two elements at `first`.
    pub summary: Json,
    pub actual: Tensor,
    pub expected: Tensor,
    pub tolerance: Tolerance,
}

/// The element that stands for a block of them.
struct Pixel {
    actual: f64,
    expected: f64,
    /// The block's largest error, if any of it is out of tolerance.
    error: Option<f64>,
}

/// How many elements are drawn in a row: the last dimension, or with an image's channels the last two.
fn row_length(shape: &[usize]) -> usize {
    match shape.iter().copied().filter(|&length| length > 1).collect::<Vec<_>>()[..] {
        [] => 1,
        [length] => (2 * length).isqrt().next_power_of_two().max(MIN_ROW).min(length),
        [.., _, width, channels @ ..=4] => width * channels,
        [.., width] => width,
    }
}

fn number(tensor: &Tensor, index: usize) -> f64 {
    tensor.dtype().to_f64(tensor.get(index))
}

/// The least and the greatest finite value, if they differ.
fn span(values: impl Iterator<Item = f64> + Clone) -> Option<(f64, f64)> {
    let finite = values.filter(|value| value.is_finite());
    finite.clone().reduce(f64::min).zip(finite.reduce(f64::max)).filter(|(low, high)| low < high)
}

impl Mismatch {
    /// A wrong element or a NaN is never lost among its neighbours.
    fn pixel(&self, block: &[usize]) -> Option<Pixel> {
        let [actual, expected] = [&self.actual, &self.expected].map(|tensor| {
            let size = tensor.dtype().size();
            let bytes: Vec<_> =
                block.iter().flat_map(|index| &tensor.bytes()[index * size..][..size]).copied().collect();
            Tensor::from_bytes(tensor.dtype(), bytes.into())
        });
        let found = compare(&actual, &expected, self.tolerance).ok()?;
        let is_odd = |&index: &usize| {
            let (x, y) = (number(&actual, index), number(&expected, index));
            x.is_nan() != y.is_nan() || (found.first.is_none() && !x.is_finite())
        };
        let index = (0..block.len()).find(is_odd).or(found.first).or(block.first().map(|_| 0))?;
        let error = found.first.map(|_| found.max_error);
        Some(Pixel { actual: number(&actual, index), expected: number(&expected, index), error })
    }

    fn pictures(&self, shape: &[usize]) -> Option<Json> {
        let (count, columns) = (self.actual.count(), row_length(shape));
        let rows = count.div_ceil(columns);
        let [down, across] = [rows, columns].map(|length| length.div_ceil(MAX_SIDE));
        let (height, width) = (rows.div_ceil(down), columns.div_ceil(across));
        let pixel = |at: usize| {
            let (top, left) = (at / width * down, at % width * across);
            let row = |row: usize| (left..columns.min(left + across)).map(move |column| row * columns + column);
            self.pixel(&(top..top + down).flat_map(row).filter(|&index| index < count).collect::<Vec<_>>())
        };
        let pixels: Vec<_> = (0..height * width).map(pixel).collect();
        let draw = |colour: &dyn Fn(&Pixel) -> [u8; 3]| {
            let mut image = Tensor::zeros(DType::U8, vec![height, width, 4]).ok()?;
            // What lies past the end of a flat tensor stays transparent.
            for (at, pixel) in pixels.iter().enumerate().filter_map(|(at, pixel)| Some((at, pixel.as_ref()?))) {
                for (index, level) in (4 * at..).zip(colour(pixel).into_iter().chain([u8::MAX])) {
                    image.set(index, Number::Integer(level.into())).ok()?;
                }
            }
            let png = encode_tensor(Path::new("picture.png"), &image).ok()?;
            Some(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(&*png)))
        };

        // The reference sets the scale if it can, since one wild result would flatten everything else.
        let shown = pixels.iter().flatten();
        let (low, high) = span(shown.clone().map(|pixel| pixel.expected))
            .or_else(|| span(shown.clone().flat_map(|pixel| [pixel.expected, pixel.actual])))
            .unwrap_or((0.0, 1.0));
        let shade = |value: f64| match value {
            _ if value.is_nan() => NAN,
            _ if value.is_infinite() => INFINITE,
            // Halved, so that no difference overflows.
            _ => colorous::VIRIDIS.eval_continuous((value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0)).as_array(),
        };
        let worst = shown.filter_map(|pixel| pixel.error).filter(|error| error.is_finite()).fold(0.0, f64::max);
        let difference = |pixel: &Pixel| match pixel.error {
            None => AGREES,
            Some(_) if pixel.actual.is_nan() || pixel.expected.is_nan() => NAN,
            Some(f64::INFINITY) => INFINITE,
            Some(error) => colorous::REDS.eval_continuous(0.5 + 0.4 * error / worst).as_array(),
        };
        Some(json!({
            "expected": draw(&|pixel| shade(pixel.expected))?,
            "actual": draw(&|pixel| shade(pixel.actual))?,
            "difference": draw(&difference)?,
            "low": low, "high": high, "columns": columns, "block": [down, across],
        }))
    }

    /// As `--json` gives it.
    pub(super) fn drawn(mut self) -> Json {
        // One of the two may be flat.
        let rank = |shape: &&[usize]| shape.iter().filter(|&&length| length > 1).count();
        let shape = std::cmp::max_by_key(self.expected.shape(), self.actual.shape(), rank);
        self.summary["pictures"] = self.pictures(shape).into();
        self.summary["shape"] = shape.into();
        self.summary["dtype"] = self.actual.dtype().name().into();
        self.summary["count"] = self.actual.count().into();
        self.summary
    }
}
