//! The records that the files are made of. They never ask the host, touch guest memory or wake a thread.

mod descriptors;
mod locks;
mod open_files;
mod pipe;
mod times;

pub(super) use descriptors::{Descriptor, Descriptors};
pub(super) use locks::{Holder, Locks, RangeLock};
pub(super) use open_files::{Counter, HostFile, Interest, KernelFile, Key, OpenFiles, Socket, SocketKind, Timer};
pub(in crate::os) use open_files::{FileKind, Stream};
pub(super) use pipe::{PIPE_BUF, Pipe};
pub(super) use times::Times;
