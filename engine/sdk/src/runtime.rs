//! The header and the runtime, which are embedded in kscript, and the names in them that other crates rely on.

/// This section holds the runtime's code.
pub const RUNTIME_SECTION: &str = ".ks_runtime";
/// This function of the runtime runs a program's constructors.
pub const CONSTRUCT: &str = "__ks_construct";
/// This is the file name by which kernels include the header.
pub const HEADER: &str = "kscript.h";
pub const HEADER_TEXT: &str = include_str!("../include/kscript.h");

pub(crate) const RUNTIME_SOURCE: &str = "runtime.c";

/// Each build starts with these files, given by name and text, in its temporary folder.
pub(crate) const FILES: [(&str, &str); 2] =
    [(HEADER, HEADER_TEXT), (RUNTIME_SOURCE, include_str!("../runtime/runtime.c"))];
