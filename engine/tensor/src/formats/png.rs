//! Reads and writes PNG images. The shape is height by width, with a last dimension of channels unless the image is
//! grey.

use std::io::{BufRead, Seek};

use png::{BitDepth, ColorType, Decoder, DecodingError, Encoder, Transformations};

use super::bytes::swap_byte_order;
use crate::dtype::DType;
use crate::error::{Error, Result, refuse};
use crate::shape::size;
use crate::tensor::Tensor;

/// The format allows this many pixels along each side.
const MAX_SIDE: usize = i32::MAX as usize;

pub(super) fn read(file: impl BufRead + Seek) -> Result<Tensor> {
    let damaged = |cause: DecodingError| Error::Refused(format!("it is not a PNG image, or is damaged: {cause}"));
    let mut decoder = Decoder::new(file);
    decoder.set_transformations(Transformations::EXPAND);
    let info = decoder.read_header_info().map_err(damaged)?;
    let mut shape = vec![info.height as usize, info.width as usize];
    let dtype = if info.bit_depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    // Without this check the decoder's own limit would strike first, and pass a huge image off as a damaged one.
    size(dtype, &shape)?;
    let mut reader = decoder.read_info().map_err(damaged)?;
    let (color, _) = reader.output_color_type();
    if color.samples() > 1 {
        shape.push(color.samples());
    }
    let mut tensor = Tensor::zeros(dtype, shape)?;
    reader.next_frame(tensor.bytes_mut()).map_err(damaged)?;
    // PNG's samples are big-endian.
    swap_byte_order(tensor.bytes_mut(), dtype);
    Ok(tensor)
}

pub(super) fn write(tensor: &Tensor) -> Result<Vec<u8>> {
    let depth = match tensor.dtype() {
        DType::U8 => BitDepth::Eight,
        DType::U16 => BitDepth::Sixteen,
        other => return refuse!("a PNG holds u8 or u16, not {other}: scale the elements into a tensor of those"),
    };
    let Some((height, width, color)) = image_layout(tensor.shape()) else {
        return refuse!(
            "a PNG has the shape [height, width] or [height, width, 1 to 4 channels], and is not empty, \
             but this tensor has {:?}",
            tensor.shape()
        );
    };
    let mut pixels = tensor.bytes().to_vec();
    swap_byte_order(&mut pixels, tensor.dtype());
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, width, height);
    encoder.set_color(color);
    encoder.set_depth(depth);
    let mut writer = encoder.write_header().map_err(Error::from_library)?;
    writer.write_image_data(&pixels).map_err(Error::from_library)?;
    writer.finish().map_err(Error::from_library)?;
    Ok(bytes)
}

/// Returns the height, the width and the channels of the image that a shape stands for.
fn image_layout(shape: &[usize]) -> Option<(u32, u32, ColorType)> {
    let [height @ 1..=MAX_SIDE, width @ 1..=MAX_SIDE, ref channels @ ..] = *shape else { return None };
    let color = match channels {
        [] | [1] => ColorType::Grayscale,
        [2] => ColorType::GrayscaleAlpha,
        [3] => ColorType::Rgb,
        [4] => ColorType::Rgba,
        _ => return None,
    };
    Some((height as u32, width as u32, color))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    #[test]
    fn the_header_has_the_width_before_the_height_and_the_image_reads_back() {
        let tensor =
            Tensor::from_bytes(DType::U16, (0..12).collect::<Vec<u8>>().into()).reshape(vec![1, 2, 3]).unwrap();
        let bytes = write(&tensor).unwrap();
        // The chunk has a width of 2, a height of 1, 16 bits for each sample and colour type 2, which is RGB.
        assert_eq!(bytes[12..26], *b"IHDR\0\0\0\x02\0\0\0\x01\x10\x02");
        assert_eq!(read(Cursor::new(bytes)).unwrap(), tensor);
    }
}
