//! Shared memory: the pages behind `MAP_SHARED` mappings, which every process that maps them reads and writes alike.
//!
//! For a file this is what Linux calls its page cache. This module knows nothing of addresses or of the host.

use std::ops::Range;

use rangemap::RangeSet;

use crate::memory::file_contents::FileContents;
use crate::memory::pages::{PAGE_BITS, PAGE_SIZE, Page, PageStore, ZEROS};

/// The name of a piece of shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SharedId {
    /// The memory holds the file that the host knows by this number.
    File(u64),
    Anonymous(u64),
}

impl SharedId {
    /// Gives a number that no other shared memory has. Those of files count up, so the anonymous ones count down.
    pub fn number(self) -> u64 {
        match self {
            Self::File(id) => id,
            Self::Anonymous(count) => !count,
        }
    }
}

/// One page of shared memory, wherever it is mapped.
pub(in crate::memory) type Frame = (SharedId, u64);

/// One piece of shared memory.
#[derive(Clone, PartialEq)]
pub(super) struct SharedMemory {
    /// The file as it was when it was first mapped, and how many of its pages have not been cut off since.
    original: Option<FileContents>,
    original_pages: u64,
    size: u64,
    /// The pages that have changed since then.
    pub changed: PageStore,
    /// The pages that were written through a mapping, and have not been written back to the file.
    pub dirty: RangeSet<u64>,
    /// How many pages map this memory, in all processes together.
    pub mapped_pages: u64,
}

impl SharedMemory {
    /// Makes memory of a size, which starts as a file or else as zeros.
    pub fn new(original: Option<FileContents>, size: u64) -> Self {
        let original_pages = if original.is_some() { size.div_ceil(PAGE_SIZE as u64) } else { 0 };
        Self { original, original_pages, size, changed: PageStore::default(), dirty: RangeSet::new(), mapped_pages: 0 }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Gives what a page holds until it is changed, or `None` if the host cannot read that.
    pub fn original_page(&self, page: u64) -> Option<&Page> {
        match &self.original {
            Some(file) if page < self.original_pages => file.page(page),
            _ => Some(&ZEROS),
        }
    }

    pub fn page(&self, page: u64) -> Option<&Page> {
        self.changed.find(page).or_else(|| self.original_page(page))
    }

    /// Sets the size, and drops the pages past it. It gives how many of those were resident.
    pub fn resize(&mut self, size: u64) -> u64 {
        let pages = size.div_ceil(PAGE_SIZE as u64);
        self.size = size;
        self.original_pages = self.original_pages.min(pages);
        self.dirty.remove(pages..u64::MAX);
        self.changed.release(pages..u64::MAX >> PAGE_BITS)
    }

    /// Lists the dirty pages that touch a range of the file, each with its offset and cut to the file's size.
    pub fn dirty_pages(&self, bytes: Range<u64>) -> impl Iterator<Item = (u64, &[u8])> {
        let wanted = bytes.start >> PAGE_BITS..bytes.end.min(self.size).div_ceil(PAGE_SIZE as u64);
        let runs = (!wanted.is_empty()).then(|| self.dirty.overlapping(wanted.clone())).into_iter().flatten();
        runs.flat_map(move |run| run.start.max(wanted.start)..run.end.min(wanted.end)).map(|page| {
            let offset = page << PAGE_BITS;
            (offset, &self.changed.get(page)[..(self.size - offset).min(PAGE_SIZE as u64) as usize])
        })
    }
}
