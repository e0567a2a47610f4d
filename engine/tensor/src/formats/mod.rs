//! Tensors as files. A file's extension chooses the format, and any other name holds raw bytes.

mod csv;
mod csv_cell;
mod npy;
mod png;
mod safetensors;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::error::refuse;
use crate::tensor::{MAX_BYTES, size};
use crate::{DType, Error, Result, Tensor};

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// For CSV and raw bytes. A file that states its dtype must agree.
    pub dtype: Option<DType>,
    pub shape: Option<Vec<usize>>,
    /// Which tensor of a `.safetensors` file.
    pub name: Option<String>,
    /// What lies between a CSV's cells.
    pub separator: Option<String>,
    /// A CSV's decimal mark.
    pub decimal: Option<String>,
    /// Lines to ignore at the start of a CSV.
    pub skip: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Npy,
    Safetensors,
    Csv,
    Png,
    Raw,
}

impl Format {
    fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("npy") => Self::Npy,
            Some("safetensors") => Self::Safetensors,
            Some("csv") => Self::Csv,
            Some("png") => Self::Png,
            _ => Self::Raw,
        }
    }
}

pub fn read_tensor(path: &Path, options: &ReadOptions) -> Result<Tensor> {
    read(path, options).map_err(|error| error.within(format!("cannot read `{}`", path.display())))
}

/// The contents of a file of this name.
pub fn encode_tensor(path: &Path, tensor: &Tensor) -> Result<Arc<Vec<u8>>> {
    let bytes = match Format::of(path) {
        Format::Npy => npy::write(tensor),
        Format::Safetensors => safetensors::write(tensor),
        Format::Csv => csv::write(tensor),
        Format::Png => png::write(tensor),
        Format::Raw => return Ok(tensor.bytes().clone()),
    };
    bytes.map(Arc::new).map_err(|error| error.within(format!("cannot write `{}`", path.display())))
}

fn read(path: &Path, options: &ReadOptions) -> Result<Tensor> {
    let format = Format::of(path);
    for (option, given, owner, extension) in [
        ("name", options.name.is_some(), Format::Safetensors, "safetensors"),
        ("separator", options.separator.is_some(), Format::Csv, "csv"),
        ("decimal", options.decimal.is_some(), Format::Csv, "csv"),
        ("skip", options.skip.is_some(), Format::Csv, "csv"),
    ] {
        if given && format != owner {
            return refuse!("the option `{option}` is only for files named `.{extension}`");
        }
    }
    let file = File::open(path).map_err(failed)?;
    let tensor = match format {
        Format::Npy => npy::read(file),
        Format::Safetensors => safetensors::read(file, options.name.as_deref()),
        Format::Csv => csv::read(&whole(file)?, options),
        Format::Png => png::read(file),
        Format::Raw => raw(whole(file)?, options.dtype.unwrap_or(DType::U8)),
    }?;
    if let Some(dtype) = options.dtype.filter(|&dtype| dtype != tensor.dtype()) {
        return refuse!("it holds {}, not {dtype}: leave out `dtype`, which converts nothing", tensor.dtype());
    }
    match &options.shape {
        Some(shape) => tensor.reshape(shape.clone()),
        None => Ok(tensor),
    }
}

fn raw(bytes: Vec<u8>, dtype: DType) -> Result<Tensor> {
    if !bytes.len().is_multiple_of(dtype.size()) {
        return refuse!("its {} bytes are no whole number of {dtype}, which has {}", bytes.len(), dtype.size());
    }
    Ok(Tensor::from_bytes(dtype, bytes.into()))
}

fn failed(cause: impl ToString) -> Error {
    Error::Refused(cause.to_string())
}

/// Fewer only at the end of the file. Memory grows with what is there, not with what a header claims.
fn up_to(file: &mut File, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(count as u64).read_to_end(&mut bytes).map_err(failed)?;
    Ok(bytes)
}

fn whole(mut file: File) -> Result<Vec<u8>> {
    if file.metadata().map_err(failed)?.len() <= MAX_BYTES as u64 {
        // A pipe states no length.
        let bytes = up_to(&mut file, MAX_BYTES + 1)?;
        if bytes.len() <= MAX_BYTES {
            return Ok(bytes);
        }
    }
    refuse!("it is larger than the limit of 4 GiB")
}

/// The elements that a header has announced.
fn elements(file: &mut File, dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    let wanted = size(dtype, shape)?;
    match up_to(file, wanted)? {
        bytes if bytes.len() == wanted => Ok(bytes),
        bytes => refuse!("it is cut short: {dtype}{shape:?} needs {wanted} bytes, but it has {}", bytes.len()),
    }
}

fn swap_byte_order(bytes: &mut [u8], dtype: DType) {
    bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
}
