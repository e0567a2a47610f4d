//! The options with which a script reads a tensor's file. They are plain data, and each reader checks its own.

use crate::dtype::DType;

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// This gives the dtype of a CSV or of raw bytes. A file that states its own dtype must agree.
    pub dtype: Option<DType>,
    /// The elements are given this shape once they have been read.
    pub shape: Option<Vec<usize>>,
    /// This chooses one tensor of a `.safetensors` file.
    pub name: Option<String>,
    /// This character lies between a CSV's cells.
    pub separator: Option<String>,
    /// This is a CSV's decimal mark, which is a point or a comma.
    pub decimal: Option<String>,
    /// The number of lines that are ignored at the start of a CSV.
    pub skip: Option<usize>,
}
