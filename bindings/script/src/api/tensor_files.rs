//! Tensors from files and from seeds, and saving them.

use std::path::Path;

use kscript_debugger::{DType, Number, ReadOptions, Tensor, encode_tensor, random, read_tensor};

use crate::convert::Shape;
use crate::error::Error;
use crate::object::TensorRef;

options! {
    /// How `ks.read_tensor` reads a file.
    struct FileOptions = "tensor file options" {
        /// For a CSV (by default `f32`) or raw bytes (`u8`). A file that states its own must agree.
        dtype: DType,
        /// Another shape for the same number of elements.
        shape: Shape,
        /// Which tensor of a `.safetensors` file, if it has several.
        name: String,
        /// The character between a CSV's cells. A comma, semicolon, tab or bar is found without it.
        separator: String,
        /// A CSV's decimal mark: `"."`, the default, or `","`.
        decimal: String,
        /// How many lines to ignore at the start of a CSV. Headings with no number in them need none.
        skip: u64,
    }
}

options! {
    /// What `ks.random` draws.
    struct RandomOptions = "random options" {
        /// The default is 0.
        seed: i64,
        /// The least value. The default is 0 for floats, and the dtype's least for integers.
        low: Number,
        /// Floats stay below it, and the default is 1. Integers include it, and the default is the dtype's greatest.
        high: Number,
    }
}

functions! { FUNCTIONS, (host);
    /// Reads a `.npy`, `.safetensors`, `.csv` or `.png` file. A file of any other name is raw little-endian elements.
    fn read_tensor(path: String, options: Option<FileOptions>) -> Tensor {
        let FileOptions { dtype, shape, name, separator, decimal, skip } = options.unwrap_or_default();
        let (shape, skip) = (shape.map(|shape| shape.0), skip.map(|lines| lines as usize));
        Ok(read_tensor(Path::new(&path), &ReadOptions { dtype, shape, name, separator, decimal, skip })?)
    }

    /// A tensor of uniform random elements. A seed gives the same ones on every host and in every release.
    fn random(dtype: DType, shape: Shape, options: Option<RandomOptions>) -> Tensor {
        let RandomOptions { seed, low, high } = options.unwrap_or_default();
        Ok(random(dtype, shape.0, seed.unwrap_or(0) as u64, low, high)?)
    }
}

functions! { TENSOR, (host, this: TensorRef);
    /// Writes a `.npy`, `.safetensors`, `.csv` or `.png` file, or raw bytes under any other name. An interruption
    /// leaves the old file whole.
    fn save(path: String) -> () {
        let bytes = encode_tensor(Path::new(&path), &this.tensor.borrow())?;
        crate::write_whole(Path::new(&path), &bytes).map_err(|cause| Error::Usage(format!("cannot write `{path}`: {cause}")))
    }
}
