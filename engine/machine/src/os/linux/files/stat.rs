//! The description of a file, and its layouts as `struct stat` and `struct statx`.
//!
//! All files have the same owner, the same times and fixed permissions, so that runs repeat.

use super::descriptors::FileKind;
use super::host::Reply;
use crate::base::Clock;
use crate::loader::USER_ID;
use crate::os::context::Context;
use crate::os::host::FileType;
use crate::os::linux::result::SysResult;

const FOLDER_MODE: u64 = 0o040_755;
const FILE_MODE: u64 = 0o100_644;
const LINK_MODE: u64 = 0o120_777;
const DEVICE_MODE: u64 = 0o020_666;
/// Standard output has the major device number of a pseudo-terminal. glibc then writes each line as it ends, so a stop
/// shows all that was printed.
const TERMINAL_MAJOR: u64 = 136;
/// The size in which a program is advised to read and write.
const BLOCK_SIZE: u64 = 4096;
/// A file's use of the disk is counted in sectors of this size.
const SECTOR_SIZE: u64 = 512;
const LINK_COUNT: u64 = 1;
/// These bits of `statx`'s mask say that it has all the fields of `stat`.
const STATX_BASIC_STATS: u64 = 0x7ff;

/// What differs between one file's description and another's.
pub(in crate::os) struct Stat {
    size: u64,
    mode: u64,
    /// The major number of the device that the file stands for, or 0.
    device_major: u64,
    inode: u64,
}

/// Joins two 32-bit fields that share eight bytes.
fn pair(first: u64, second: u64) -> u64 {
    first | second << 32
}

impl Stat {
    /// Reads the host's reply to a request for a file's description.
    pub(super) fn of_host_file(reply: &Reply) -> Self {
        let mode = match reply.bytes.first() {
            Some(&byte) if byte == FileType::Folder as u8 => FOLDER_MODE,
            Some(&byte) if byte == FileType::Link as u8 => LINK_MODE,
            _ => FILE_MODE,
        };
        let inode = reply.bytes.last_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
        Self { size: reply.value, mode, device_major: 0, inode }
    }

    /// Describes a file that is not the host's, as a character device.
    pub(super) fn of_special_file(kind: &FileKind) -> Self {
        let size = if let FileKind::Fixed(bytes) = kind { bytes.len() as u64 } else { 0 };
        let device_major = if *kind == FileKind::Stdout { TERMINAL_MAJOR } else { 0 };
        Self { size, mode: DEVICE_MODE, device_major, inode: 1 }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn is_folder(&self) -> bool {
        self.mode == FOLDER_MODE
    }

    /// Writes a `struct stat` to guest memory, and gives the call's result.
    pub fn write_stat(&self, cx: &mut Context, address: u64) -> SysResult<u64> {
        let mut words = vec![
            0, // The device that holds the file
            self.inode,
            pair(self.mode, LINK_COUNT),
            pair(USER_ID, USER_ID),
            self.device_major << 8,
            0, // Padding
            self.size,
            BLOCK_SIZE,
            self.size.div_ceil(SECTOR_SIZE),
        ];
        // The times of the last access, modification and change come next, and then an unused word.
        words.extend([Clock::EPOCH, 0].repeat(3));
        words.push(0);
        cx.write_fields(address, 8, &words)?;
        Ok(0)
    }

    /// Writes a `struct statx` to guest memory, and gives the call's result.
    pub fn write_statx(&self, cx: &mut Context, address: u64) -> SysResult<u64> {
        const STATX_WORDS: usize = 32;
        let mut words = vec![
            pair(STATX_BASIC_STATS, BLOCK_SIZE),
            0, // The attributes
            pair(LINK_COUNT, USER_ID),
            pair(USER_ID, self.mode),
            self.inode,
            self.size,
            self.size.div_ceil(SECTOR_SIZE),
            0, // The attributes that are supported
        ];
        // The times of the last access, the creation, the last change and the last modification come next.
        words.extend([Clock::EPOCH, 0].repeat(4));
        words.push(pair(self.device_major, 0));
        words.resize(STATX_WORDS, 0);
        cx.write_fields(address, 8, &words)?;
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    #[test]
    fn the_mode_and_the_size_lie_where_linuxs_headers_put_them() {
        let stat = Stat::of_host_file(&Reply { file: None, value: 513, bytes: vec![FileType::Folder as u8].into() });
        let mut bench = Bench::new();
        let mut cx = bench.context();
        stat.write_stat(&mut cx, DATA).unwrap();
        assert_eq!([16, 48, 64].map(|offset| cx.read_fields(DATA + offset, 2).unwrap()), [[0o40755], [513], [2]]);
        stat.write_statx(&mut cx, DATA).unwrap();
        assert_eq!([28, 40, 48].map(|offset| cx.read_fields(DATA + offset, 2).unwrap()), [[0o40755], [513], [2]]);
    }
}
