//! The functions that work on the host's data: tensors, their comparison, files and reports.

pub(super) mod comparison;
pub(super) mod reports;
pub(super) mod tensor_files;
pub(super) mod tensors;
