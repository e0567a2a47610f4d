//! Reads and writes tensors as files. A file's extension chooses the format, and any other name holds raw bytes.
//!
//! This module only chooses the format and applies the options that all formats share. It writes no file itself.

mod bytes;
mod csv;
mod npy;
mod options;
mod png;
mod safetensors;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

pub use options::ReadOptions;

use crate::dtype::DType;
use crate::error::{Result, refuse};
use crate::tensor::Tensor;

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

/// Reads a tensor from a file, in the format that the file's name asks for.
pub fn read_tensor(path: &Path, options: &ReadOptions) -> Result<Tensor> {
    read(path, options).map_err(|error| error.within(format!("cannot read `{}`", path.display())))
}

/// Returns the contents that a file of this name would have if it held the tensor.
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
    check_options_apply(format, options)?;
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let tensor = match format {
        Format::Npy => npy::read(file),
        Format::Safetensors => safetensors::read(file, size, options.name.as_deref()),
        Format::Csv => csv::read(&bytes::read_all(file, size)?, options),
        Format::Png => png::read(BufReader::new(file)),
        Format::Raw => from_raw(bytes::read_all(file, size)?, options.dtype.unwrap_or(DType::U8)),
    }?;
    if let Some(dtype) = options.dtype.filter(|&dtype| dtype != tensor.dtype()) {
        return refuse!(
            "it holds {}, not {dtype}: leave out `dtype`, since it does not convert the elements",
            tensor.dtype()
        );
    }
    match &options.shape {
        Some(shape) => tensor.reshape(shape.clone()),
        None => Ok(tensor),
    }
}

/// Fails if an option was given that belongs to another format.
fn check_options_apply(format: Format, options: &ReadOptions) -> Result<()> {
    for (option, is_given, owner, extension) in [
        ("name", options.name.is_some(), Format::Safetensors, "safetensors"),
        ("separator", options.separator.is_some(), Format::Csv, "csv"),
        ("decimal", options.decimal.is_some(), Format::Csv, "csv"),
        ("skip", options.skip.is_some(), Format::Csv, "csv"),
    ] {
        if is_given && format != owner {
            return refuse!("the option `{option}` is only for files named `.{extension}`");
        }
    }
    Ok(())
}

fn from_raw(bytes: Vec<u8>, dtype: DType) -> Result<Tensor> {
    if !bytes.len().is_multiple_of(dtype.size()) {
        return refuse!(
            "its {} bytes are not a whole number of elements of {dtype}, which have {} bytes each",
            bytes.len(),
            dtype.size()
        );
    }
    Ok(Tensor::from_bytes(dtype, bytes.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_formats_option_is_refused_before_the_file_is_opened() {
        let options = ReadOptions { skip: Some(1), ..ReadOptions::default() };
        let error = read_tensor(Path::new("absent.NPY"), &options).unwrap_err();
        assert_eq!(error.to_string(), "cannot read `absent.NPY`: the option `skip` is only for files named `.csv`");
    }
}
