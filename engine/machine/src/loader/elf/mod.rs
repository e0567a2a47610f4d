//! Reads the parts of an ELF file that Linux and a dynamic loader read. It knows no section and no place in memory.

mod headers;
mod needs;

pub(crate) use headers::Headers;
pub use headers::ImageError;
pub(super) use headers::Segment;
pub(crate) use needs::Needs;
