//! The operations on files that only a Linux host has. On another host each fails as it does on a file system that
//! lacks it.

pub(super) use implementation::*;

#[cfg(target_os = "linux")]
mod implementation {
    use std::ffi::OsStr;

    use cap_std::fs::Dir;
    use rustix::fs::{self as host, FileType, Mode, OFlags, RenameFlags};
    use rustix::io::Result;

    pub const OWN_DESCRIPTORS: &str = "/proc/self/fd";
    pub const NAME_ONLY: OFlags = OFlags::PATH;

    pub fn unnamed() -> Result<OFlags> {
        Ok(OFlags::TMPFILE)
    }

    /// Tells whether a file belongs to a `proc` or `sysfs` file system, which describe kscript and its host.
    pub fn is_kernels(folder: &Dir, name: &OsStr) -> bool {
        const SYSFS_MAGIC: host::FsWord = 0x6265_6572;
        let file = host::openat(folder, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
        file.and_then(host::fstatfs).is_ok_and(|system| [host::PROC_SUPER_MAGIC, SYSFS_MAGIC].contains(&system.f_type))
    }

    pub fn make_fifo(folder: &Dir, name: &OsStr, mode: Mode) -> Result<()> {
        host::mknodat(folder, name, FileType::Fifo, mode, 0)
    }

    /// Renames with `RENAME_EXCHANGE`, or else with `RENAME_NOREPLACE`.
    pub fn rename_with_flag(source: &Dir, old: &OsStr, target: &Dir, new: &OsStr, exchanges: bool) -> Result<()> {
        let flags = if exchanges { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        host::renameat_with(source, old, target, new, flags)
    }
}

#[cfg(not(target_os = "linux"))]
mod implementation {
    use std::ffi::OsStr;

    use cap_std::fs::Dir;
    use rustix::fs::{Mode, OFlags};
    use rustix::io::{Errno, Result};

    pub const OWN_DESCRIPTORS: &str = "/dev/fd";
    pub const NAME_ONLY: OFlags = OFlags::RDONLY;

    pub fn unnamed() -> Result<OFlags> {
        Err(Errno::ISDIR)
    }

    pub fn is_kernels(_: &Dir, _: &OsStr) -> bool {
        false
    }

    pub fn make_fifo(_: &Dir, _: &OsStr, _: Mode) -> Result<()> {
        Err(Errno::PERM)
    }

    pub fn rename_with_flag(_: &Dir, _: &OsStr, _: &Dir, _: &OsStr, _: bool) -> Result<()> {
        Err(Errno::INVAL)
    }
}
