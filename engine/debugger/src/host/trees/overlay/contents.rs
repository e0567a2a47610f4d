//! Keeps the bytes that the program has written to a file. They cost what was written, whatever the file's size.
//!
//! This module does not read the host's own file. Its user does, and then lays the written bytes over that.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use rangemap::RangeMap;

/// The spool holds at most this many bytes. A further write fails as it does on a full disk.
pub(in crate::host) const MAX_SPOOL: u64 = 16 << 30;

/// A temporary file with no name, which holds the bytes of every write one after another. The first write creates it.
#[derive(Default)]
pub(super) struct Spool(Option<File>);

impl Spool {
    /// Adds some bytes, and returns the offset of the first.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let file = match &mut self.0 {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let start = file.seek(SeekFrom::End(0))?;
        if start + bytes.len() as u64 > MAX_SPOOL {
            return Err(io::ErrorKind::StorageFull.into());
        }
        file.write_all(bytes)?;
        Ok(start)
    }

    fn read(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let file = self.0.as_mut().ok_or(io::ErrorKind::UnexpectedEof)?;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytes)
    }
}

/// The state of one file that the program has changed. A byte that is neither written nor inherited is zero.
pub(super) struct Contents {
    size: u64,
    inherited: u64,
    /// Each written range has the number to add to an offset in it, wrapping around, to find the byte in the spool.
    written: RangeMap<u64, u64>,
}

impl Contents {
    pub fn unchanged(size: u64) -> Self {
        Self { size, inherited: size, written: RangeMap::new() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Returns how many bytes at the start of the host's file have never been cut off.
    pub fn inherited(&self) -> u64 {
        self.inherited
    }

    pub fn resize(&mut self, size: u64) {
        self.written.remove(size..u64::MAX);
        self.inherited = self.inherited.min(size);
        self.size = size;
    }

    /// Records a write to a range, which must not be empty. Its bytes start at `spool_offset` in the spool.
    pub fn write(&mut self, range: Range<u64>, spool_offset: u64) {
        self.size = self.size.max(range.end);
        let shift = spool_offset.wrapping_sub(range.start);
        self.written.insert(range, shift);
    }

    /// Lays what was written over `bytes`, which start at this offset in the file.
    pub fn patch(&self, spool: &mut Spool, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let wanted = offset..offset + bytes.len() as u64;
        for (range, shift) in self.written.overlapping(&wanted) {
            let start = range.start.max(wanted.start);
            let end = range.end.min(wanted.end);
            spool.read(start.wrapping_add(*shift), &mut bytes[(start - offset) as usize..(end - offset) as usize])?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_write_wins_and_a_cut_forgets_what_lay_beyond_it() {
        let mut spool = Spool::default();
        let mut contents = Contents::unchanged(10);
        contents.write(2..7, spool.append(b"abcde").unwrap());
        contents.write(3..4, spool.append(b"X").unwrap());
        contents.resize(6);
        contents.resize(8);
        let mut bytes = *b".......";
        contents.patch(&mut spool, 1, &mut bytes).unwrap();
        assert_eq!((&bytes, contents.size(), contents.inherited()), (b".aXcd..", 8, 6));
    }
}
