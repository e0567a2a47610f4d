//! The memory of one process: its map, the pages that it has written, and the files and shared memory behind the rest.
//!
//! This module knows shared memory only by name, and nothing of cores or of other processes.

use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;

use super::shared::SharedId;
use crate::base::Address;
use crate::memory::file_contents::FileContents;
use crate::memory::pages::{PAGE_BITS, Page, PageStore, ZEROS, pages_of};
use crate::memory::regions::{MemoryMap, Region};

/// Where the pages of a mapping come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// Each page reads as the file's until the process writes to it, and so gets its own copy.
    Private(FileContents),
    /// The pages are those of shared memory. `may_write` says whether the mapping may ever be made writable.
    Shared { id: SharedId, may_write: bool },
}

/// What lies behind a range of pages that are not plain, anonymous memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Backing {
    /// What to add to a page's number to get its number in the source. The sum wraps.
    shift: u64,
    /// The path of the file, or nothing for anonymous memory.
    pub path: Arc<[u8]>,
    pub source: Source,
}

impl Backing {
    /// Describes a mapping in which the page at `address` is the one at `offset` in the source.
    pub fn new(source: Source, path: Arc<[u8]>, address: u64, offset: u64) -> Self {
        Self { shift: (offset >> PAGE_BITS).wrapping_sub(address >> PAGE_BITS), path, source }
    }

    /// Gives the offset in the source of the page that holds an address.
    pub fn offset_at(&self, address: u64) -> u64 {
        self.source_page(address >> PAGE_BITS) << PAGE_BITS
    }

    /// Describes the same mapping after its page at `from` has moved to `to`.
    pub fn moved(&self, from: u64, to: u64) -> Self {
        Self::new(self.source.clone(), self.path.clone(), to, self.offset_at(from))
    }

    pub(super) fn source_page(&self, page: u64) -> u64 {
        page.wrapping_add(self.shift)
    }
}

/// One process's memory. A clone shares each page with the original until one of the two writes to it.
#[derive(Clone, Default)]
pub(super) struct ProcessMemory {
    pub map: MemoryMap,
    pub written: PageStore,
    /// The backings, by the numbers of their pages.
    backings: Arc<RangeMap<u64, Backing>>,
}

/// Two memories are equal if they read the same, so it does not count which pages have been copied.
impl PartialEq for ProcessMemory {
    fn eq(&self, other: &Self) -> bool {
        let reads_the_same = |page| match (self.private_page(page), other.private_page(page)) {
            (Some(ours), Some(theirs)) => std::ptr::eq(ours, theirs) || ours == theirs,
            (ours, theirs) => ours == theirs,
        };
        self.map == other.map
            && self.backings == other.backings
            && self.written.pages().chain(other.written.pages()).all(reads_the_same)
    }
}

impl ProcessMemory {
    pub fn backing(&self, page: u64) -> Option<&Backing> {
        self.backings.get(&page)
    }

    /// Lists the backings of a range of pages, each cut to the range.
    pub fn backings(&self, pages: Range<u64>) -> impl Iterator<Item = (Range<u64>, &Backing)> {
        let found = (!pages.is_empty()).then(|| self.backings.overlapping(pages.clone())).into_iter().flatten();
        found.map(move |(run, backing)| (run.start.max(pages.start)..run.end.min(pages.end), backing))
    }

    /// Lists the shared memory behind a range of pages, with the number of pages in each mapping of it.
    pub fn shared_memory(&self, pages: Range<u64>) -> impl Iterator<Item = (SharedId, u64)> {
        self.backings(pages).filter_map(|(run, backing)| match backing.source {
            Source::Shared { id, .. } => Some((id, run.end - run.start)),
            Source::Private(_) => None,
        })
    }

    /// Gives a page that is not in shared memory, or `None` if its file does not have it.
    pub fn private_page(&self, page: u64) -> Option<&Page> {
        self.written.find(page).or_else(|| match self.backing(page) {
            Some(backing @ Backing { source: Source::Private(file), .. }) => file.page(backing.source_page(page)),
            _ => Some(&ZEROS),
        })
    }

    pub fn set_backing(&mut self, pages: Range<u64>, backing: Backing) {
        Arc::make_mut(&mut self.backings).insert(pages, backing);
    }

    pub fn remove_backings(&mut self, pages: Range<u64>) {
        if self.backings.overlaps(&pages) {
            Arc::make_mut(&mut self.backings).remove(pages);
        }
    }

    /// Moves the program's own regions in a range of whole pages, with all that they hold, to a place that is free.
    pub fn relocate(&mut self, from: &Range<u64>, to: u64) {
        let pages = pages_of(from);
        let moved = |page: u64| page - pages.start + (to >> PAGE_BITS);
        for part in self.map.cut(from) {
            _ = self.map.insert(Region { start: Address(part.start.0 - from.start + to), ..part });
        }
        self.written.renumber(pages.clone(), moved);
        let backings: Vec<_> =
            self.backings(pages.clone()).map(|(run, old)| (run, old.moved(from.start, to))).collect();
        self.remove_backings(pages.clone());
        for (run, backing) in backings {
            self.set_backing(moved(run.start)..moved(run.end), backing);
        }
    }
}
