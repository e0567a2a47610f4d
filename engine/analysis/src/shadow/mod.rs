//! Shadow state: what is known about each byte of the guest's memory and each bit of its registers.
//!
//! Every byte has [`Marks`], which say whether it may be accessed and whether it has been written. Bits of memory and
//! of registers may also be *tainted*, in two [`Plane`]s, and tainted bits carry their [`Origin`]. A check that needs
//! other facts about memory keeps them in a [`PageTable`] of its own.
//!
//! This module stores those facts. It must not know instructions, checks or reports.

mod extents;
mod flags;
mod marks;
mod memory;
mod origin;
mod page;
mod pages;
mod recalls;
mod registers;
mod taint_map;
mod values;

pub(crate) use extents::{Extents, each_register, registers_from};
pub(crate) use flags::{FlagTaints, StickyFlags};
pub(crate) use marks::Marks;
pub(crate) use memory::{Coverage, MarkedBytes, Obstacle, ShadowMemory};
pub use origin::{Cause, Origin};
pub(crate) use origin::{ExecutionPoint, PLACE_MASK, Plane};
pub(crate) use pages::{PAGE, PageKey, PageTable, page_pieces, whole_pages};
pub(crate) use registers::{RegisterTaints, ScalarTaints, VectorTaints};
pub(crate) use taint_map::{TaintMap, zones};
pub(crate) use values::{ChunkTaint, Taint, chunks};
