//! Reads and writes the `.safetensors` format. Only the header and the chosen tensor are read, so the file may be a
//! whole model.

use std::io::{Read, Seek};

use kscript_text::suggestion;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorView};

use super::bytes::{read_elements, read_up_to};
use crate::dtype::DType;
use crate::error::{Error, Result, refuse};
use crate::shape::size;
use crate::tensor::Tensor;

/// A file starts with the length of its JSON header, in this many bytes.
const LENGTH_SIZE: usize = size_of::<u64>();
/// The format allows a header of this many bytes.
const MAX_HEADER: u64 = 100_000_000;
/// An error lists at most this many of a file's names.
const MAX_LISTED: usize = 40;

/// Reads the tensor with this name from a file of `file_size` bytes. A file with only one tensor needs no name.
pub(super) fn read(mut file: impl Read + Seek, file_size: u64, name: Option<&str>) -> Result<Tensor> {
    let header_size = read_up_to(&mut file, LENGTH_SIZE)?.try_into().map_or(u64::MAX, u64::from_le_bytes);
    let after_length = file_size.saturating_sub(LENGTH_SIZE as u64);
    if header_size > MAX_HEADER.min(after_length) {
        return refuse!("it is not a `.safetensors` file, or is cut short in its header");
    }
    let header: Metadata = serde_json::from_slice(&read_up_to(&mut file, header_size as usize)?)
        .map_err(|cause| Error::Refused(format!("its header is damaged: {cause}")))?;
    let mut names = header.offset_keys();
    names.sort();
    let name = match (name, &names[..]) {
        (_, []) => return refuse!("it holds no tensor"),
        (Some(name), _) => name,
        (None, [only]) => only,
        (None, _) => return refuse!("it holds {} tensors, so give the `name` of one: {}", names.len(), list(&names)),
    };
    let Some(info) = header.info(name) else {
        return refuse!("it holds {}, but no `{name}`{}", list(&names), suggestion(name, &names));
    };
    let stored = if info.dtype == Dtype::BOOL { Dtype::U8 } else { info.dtype };
    let Some(dtype) = DType::ALL.into_iter().find(|&dtype| stored_as(dtype) == stored) else {
        return refuse!(
            "`{name}` holds {stored:?}, which is not one of kscript's dtypes: convert it first, such as to f16"
        );
    };
    size(dtype, &info.shape)?;
    let data_size = after_length - header_size;
    if header.data_len() as u64 != data_size {
        return refuse!("its header announces {} bytes of elements, but it has {data_size}", header.data_len());
    }
    let (start, _) = info.data_offsets;
    file.seek_relative(start as i64)?;
    Tensor::from_bytes(dtype, read_elements(&mut file, dtype, &info.shape)?.into()).reshape(info.shape.clone())
}

/// Writes a file whose one tensor is called `tensor`.
pub(super) fn write(tensor: &Tensor) -> Result<Vec<u8>> {
    let view = TensorView::new(stored_as(tensor.dtype()), tensor.shape().to_vec(), tensor.bytes())
        .map_err(Error::from_library)?;
    safetensors::serialize([("tensor", view)], None).map_err(Error::from_library)
}

fn stored_as(dtype: DType) -> Dtype {
    match dtype {
        DType::I8 => Dtype::I8,
        DType::I16 => Dtype::I16,
        DType::I32 => Dtype::I32,
        DType::I64 => Dtype::I64,
        DType::U8 => Dtype::U8,
        DType::U16 => Dtype::U16,
        DType::U32 => Dtype::U32,
        DType::U64 => Dtype::U64,
        DType::F16 => Dtype::F16,
        DType::Bf16 => Dtype::BF16,
        DType::F32 => Dtype::F32,
        DType::F64 => Dtype::F64,
    }
}

/// Lists names for a message.
fn list(names: &[String]) -> String {
    let mut shown: Vec<_> = names.iter().take(MAX_LISTED).map(|name| format!("`{name}`")).collect();
    if names.len() > MAX_LISTED {
        shown.push(format!("and {} more", names.len() - MAX_LISTED));
    }
    shown.join(", ")
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    #[test]
    fn a_tensor_is_read_from_its_own_offset() {
        let header = r#"{"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},"b":{"dtype":"I8","shape":[2],"data_offsets":[1,3]}}"#;
        let file = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[1, 2, 0xff]].concat();
        let read = |name| read(Cursor::new(&file), file.len() as u64, name);
        assert_eq!(read(Some("b")).unwrap().to_string(), "i8[2] {2, -1}");
        assert_eq!(read(None).unwrap_err().to_string(), "it holds 2 tensors, so give the `name` of one: `a`, `b`");
    }
}
