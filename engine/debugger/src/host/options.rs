//! The options that say which of the host's files a program may use besides its mounts. They are plain data.

use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct HostOptions {
    /// The folder that holds the dynamic loader and the shared libraries, in place of the cross toolchain's.
    pub sysroot: Option<PathBuf>,
    /// Whether the program has all the host's files, its terminal and its standard streams, as it has under QEMU.
    pub is_whole_host: bool,
}
