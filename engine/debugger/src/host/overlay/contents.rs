//! The bytes of a file that the program has changed. They cost what was written, whatever the file's size.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use rangemap::RangeMap;

/// A temporary file with no name, which holds every write one after another. It is made at the first.
#[derive(Default)]
pub(super) struct Spool(Option<File>);

impl Spool {
    /// Gives the offset of the first byte.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let file = match &mut self.0 {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        Ok(start)
    }

    fn read(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let file = self.0.as_mut().ok_or(io::ErrorKind::UnexpectedEof)?;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytes)
    }
}

pub(super) struct Contents {
    size: u64,
    /// How many bytes of the host's file have never been cut off.
    inherited: u64,
    /// For each written range, what to add to an offset in it to find the byte in the spool. The sum wraps.
    written: RangeMap<u64, u64>,
}

impl Contents {
    pub fn unchanged(size: u64) -> Self {
        Self { size, inherited: size, written: RangeMap::new() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn inherited(&self) -> u64 {
        self.inherited
    }

    pub fn resize(&mut self, size: u64) {
        self.written.remove(size..u64::MAX);
        self.inherited = self.inherited.min(size);
        self.size = size;
    }

    /// The range is not empty, and its bytes start at `spooled` in the spool.
    pub fn write(&mut self, range: Range<u64>, spooled: u64) {
        self.size = self.size.max(range.end);
        self.written.insert(range.clone(), spooled.wrapping_sub(range.start));
    }

    /// Lays what was written over `bytes`, which start at this offset in the file.
    pub fn patch(&self, spool: &mut Spool, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let wanted = offset..offset + bytes.len() as u64;
        for (range, shift) in self.written.overlapping(&wanted) {
            let (start, end) = (range.start.max(wanted.start), range.end.min(wanted.end));
            spool.read(start.wrapping_add(*shift), &mut bytes[(start - offset) as usize..(end - offset) as usize])?;
        }
        Ok(())
    }
}
