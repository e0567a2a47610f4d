//! The program's view of the files: where each tree is mounted, what a path leads to, and what may be done there.

mod guest_path;
mod layout;
mod mounts;
mod namespace;
mod sysroot;

pub(super) use guest_path::GuestPath;
pub(super) use layout::Layout;
pub(super) use mounts::{Failure, Lookup};
pub(super) use namespace::{Namespace, OpenFlags, Refusal};
