//! Declares the functions that make tensors from files and from seeds, and that save them.

use std::path::Path;

use kscript_tensor::{DType, Number, ReadOptions, Tensor, encode_tensor, random, read_tensor};

use super::reports::write_file;
use crate::declare::{functions, options};
use crate::value::convert::Shape;
use crate::value::object::TensorRef;

options! {
    /// Says how `ks.read_tensor` reads a file.
    struct FileOptions = "tensor file options" {
        /// Sets the type of the elements. The default is `f32` for a CSV, and `u8` for raw bytes. A file that states
        /// its own dtype must agree with it.
        dtype: DType,
        /// Gives the tensor another shape, which must have the same number of elements.
        shape: Shape,
        /// Chooses one tensor of a `.safetensors` file that has several.
        name: String,
        /// Sets the character between a CSV's cells. A comma, a semicolon, a tab or a bar is found without it.
        separator: String,
        /// Sets a CSV's decimal mark: `"."`, which is the default, or `","`.
        decimal: String,
        /// Ignores this many lines at the start of a CSV. Headings that have no number in them are ignored without it.
        skip: u64,
    }
}

options! {
    /// Says which numbers `ks.random` draws.
    struct RandomOptions = "random options" {
        /// Chooses the sequence of numbers. The default is 0.
        seed: i64,
        /// Sets the least value. The default is 0 for floats, and the dtype's least value for integers.
        low: Number,
        /// Sets the upper bound. Floats stay below it, and their default is 1. Integers may equal it, and their default
        /// is the dtype's greatest value.
        high: Number,
    }
}

functions! { FUNCTIONS, (context, catalog);
    /// Reads a tensor from a `.npy`, `.safetensors`, `.csv` or `.png` file. A file of any other name is read as raw
    /// little-endian elements.
    fn read_tensor(path: String, options: Option<FileOptions>) -> Tensor {
        let FileOptions { dtype, shape, name, separator, decimal, skip } = options.unwrap_or_default();
        let shape = shape.map(|shape| shape.0);
        let skip = skip.map(|lines| lines as usize);
        Ok(read_tensor(Path::new(&path), &ReadOptions { dtype, shape, name, separator, decimal, skip })?)
    }

    /// Makes a tensor of uniform random elements. A seed gives the same ones on every host and in every release.
    fn random(dtype: DType, shape: Shape, options: Option<RandomOptions>) -> Tensor {
        let RandomOptions { seed, low, high } = options.unwrap_or_default();
        Ok(random(dtype, shape.0, seed.unwrap_or(0) as u64, low, high)?)
    }
}

functions! { TENSOR, (this: TensorRef);
    /// Writes the tensor to a `.npy`, `.safetensors`, `.csv` or `.png` file, or as raw bytes under any other name. An
    /// interruption leaves the old file whole.
    fn save(path: String) -> () {
        write_file(&path, &encode_tensor(Path::new(&path), &this.tensor.borrow())?)
    }
}
