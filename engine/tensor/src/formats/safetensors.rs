//! `.safetensors`. Only the header and the chosen tensor are read, so the file may be a whole model.

use std::fs::File;
use std::io::Seek;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorView};

use super::{elements, failed, up_to};
use crate::error::refuse;
use crate::tensor::size;
use crate::{DType, Error, Result, Tensor, suggestion};

/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;
/// How many names an error lists.
const LISTED: usize = 40;

fn stored_as(dtype: DType) -> Dtype {
    use Dtype::*;
    [I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64][dtype as usize]
}

pub(super) fn read(mut file: File, name: Option<&str>) -> Result<Tensor> {
    let length = up_to(&mut file, 8)?.try_into().map_or(u64::MAX, u64::from_le_bytes);
    let rest = file.metadata().map_err(failed)?.len().saturating_sub(8);
    if length > MAX_HEADER.min(rest) {
        return refuse!("it is not a `.safetensors` file, or is cut short in its header");
    }
    let header: Metadata = serde_json::from_slice(&up_to(&mut file, length as usize)?)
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
        return refuse!("`{name}` holds {stored:?}, which is none of the dtypes: convert it first, such as to f16");
    };
    size(dtype, &info.shape)?;
    if header.data_len() as u64 != rest - length {
        return refuse!("its header announces {} bytes of elements, but it has {}", header.data_len(), rest - length);
    }
    file.seek_relative(info.data_offsets.0 as i64).map_err(failed)?;
    Tensor::from_bytes(dtype, elements(&mut file, dtype, &info.shape)?.into()).reshape(info.shape.clone())
}

fn list(names: &[String]) -> String {
    let shown = names.iter().take(LISTED).map(|name| format!("`{name}`"));
    let more = (names.len() > LISTED).then(|| format!("and {} more", names.len() - LISTED));
    shown.chain(more).collect::<Vec<_>>().join(", ")
}

pub(super) fn write(tensor: &Tensor) -> Result<Vec<u8>> {
    TensorView::new(stored_as(tensor.dtype()), tensor.shape().to_vec(), tensor.bytes())
        .and_then(|view| safetensors::serialize([("tensor", view)], None))
        .map_err(failed)
}
