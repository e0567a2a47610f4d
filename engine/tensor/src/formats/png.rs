//! PNG images, as height by width, with a last dimension of channels unless they are grey.

use std::fs::File;
use std::io::BufReader;

use png::{BitDepth, ColorType, Decoder, DecodingError, Encoder, Transformations};

use super::{failed, swap_byte_order};
use crate::error::refuse;
use crate::tensor::size;
use crate::{DType, Error, Result, Tensor};

/// The format's own limit.
const MAX_SIDE: usize = i32::MAX as usize;

pub(super) fn read(file: File) -> Result<Tensor> {
    let damaged = |cause: DecodingError| Error::Refused(format!("it is not a PNG image, or is damaged: {cause}"));
    let mut decoder = Decoder::new(BufReader::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    let info = decoder.read_header_info().map_err(damaged)?;
    let mut shape = vec![info.height as usize, info.width as usize];
    let dtype = if info.bit_depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    // The decoder's own limit would strike first, and pass a huge image off as a damaged one.
    size(dtype, &shape)?;
    let mut reader = decoder.read_info().map_err(damaged)?;
    shape.extend(Some(reader.output_color_type().0.samples()).filter(|&channels| channels > 1));
    let mut tensor = Tensor::zeros(dtype, shape)?;
    reader.next_frame(tensor.bytes_mut()).map_err(damaged)?;
    swap_byte_order(tensor.bytes_mut(), dtype);
    Ok(tensor)
}

pub(super) fn write(tensor: &Tensor) -> Result<Vec<u8>> {
    let depth = match tensor.dtype() {
        DType::U8 => BitDepth::Eight,
        DType::U16 => BitDepth::Sixteen,
        other => return refuse!("a PNG holds u8 or u16, not {other}: scale the elements into a tensor of those"),
    };
    let (height, width, color) = match *tensor.shape() {
        [height @ 1..=MAX_SIDE, width @ 1..=MAX_SIDE, ref channels @ ..] if matches!(channels, [] | [1..=4]) => {
            use ColorType::*;
            (height, width, [Grayscale, GrayscaleAlpha, Rgb, Rgba][channels.first().unwrap_or(&1) - 1])
        }
        ref shape => {
            return refuse!(
                "a PNG has the shape [height, width] or [height, width, 1 to 4 channels], and is not empty, \
                 but this tensor has {shape:?}"
            );
        }
    };
    let (mut pixels, mut bytes) = (tensor.bytes().to_vec(), Vec::new());
    swap_byte_order(&mut pixels, tensor.dtype());
    let mut encoder = Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(color);
    encoder.set_depth(depth);
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(&pixels)?;
        writer.finish()
    });
    written.map(|()| bytes).map_err(failed)
}
