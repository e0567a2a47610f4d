//! Shared mappings of files. Each is a read-only copy, which is brought up to date when the program changes a file.
//!
//! Two paths or handles may lead to one file. So a change to any file has every mapping read that part of its own again.

use std::collections::BTreeSet;
use std::ops::Range;

use rangemap::RangeMap;

use crate::memory::PAGE_SIZE;
use crate::os::{FileRequest, Served};
use crate::{CoreId, Machine};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Source {
    handle: u64,
    /// What to add to an offset in the file to get its address. The sum wraps.
    shift: u64,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct SharedFiles {
    pages: RangeMap<u64, Source>,
    /// The handles that have no descriptor left, and were kept open for a mapping.
    kept: BTreeSet<u64>,
}

impl SharedFiles {
    pub fn map(&mut self, pages: Range<u64>, handle: u64, offset: u64) {
        let shift = pages.start.wrapping_sub(offset);
        self.pages.insert(pages, Source { handle, shift });
    }

    pub fn unmap(&mut self, pages: Range<u64>) {
        self.pages.remove(pages);
    }

    pub fn overlaps(&self, pages: &Range<u64>) -> bool {
        self.pages.overlaps(pages)
    }

    /// Each mapping's source, with the part of the file that it holds.
    fn parts(&self) -> Vec<(Source, Range<u64>)> {
        let offsets = |pages: &Range<u64>, shift| pages.start.wrapping_sub(shift)..pages.end.wrapping_sub(shift);
        self.pages.iter().map(|(pages, &source)| (source, offsets(pages, source.shift))).collect()
    }
}

impl Machine {
    /// The program has written these bytes of some file.
    pub(super) fn refresh_mappings(&mut self, id: CoreId, written: Range<u64>) -> Served<()> {
        for (Source { handle, shift }, part) in self.state.process.shared_files.parts() {
            let (offset, end) = (part.start.max(written.start), part.end.min(written.end));
            if offset < end
                && let Ok((_, bytes)) = self.ask_bytes(id, FileRequest::Read { handle, offset, size: end - offset })?
            {
                self.memory.copy_in(id, offset.wrapping_add(shift), &bytes)?;
            }
        }
        Ok(())
    }

    /// The program has truncated some file. What was cut off is zeros if the file grows again.
    pub(super) fn trim_mappings(&mut self, id: CoreId) -> Served<()> {
        for (Source { handle, shift }, part) in self.state.process.shared_files.parts() {
            let Ok((size, _)) = self.ask_bytes(id, FileRequest::Describe(handle))? else { continue };
            if size < part.end {
                let (start, end) = (size.max(part.start).wrapping_add(shift), part.end.wrapping_add(shift));
                let whole_pages = start.next_multiple_of(PAGE_SIZE as u64)..end;
                self.memory.copy_in(id, start, &vec![0; (whole_pages.start - start) as usize])?;
                if !whole_pages.is_empty() {
                    self.memory.zero(whole_pages);
                }
            }
        }
        Ok(())
    }

    /// A handle has lost its last descriptor. This closes it, and any earlier one, unless a mapping still needs it.
    pub(super) fn release_handle(&mut self, id: CoreId, handle: u64) -> Served<()> {
        let SharedFiles { pages, kept } = &self.state.process.shared_files;
        let mapped: BTreeSet<_> = pages.iter().map(|(_, source)| source.handle).collect();
        let (kept, unused): (BTreeSet<_>, _) = kept.iter().chain([&handle]).partition(|handle| mapped.contains(handle));
        for handle in unused {
            self.ask_file(id, FileRequest::Close(handle))?;
        }
        self.state.process.shared_files.kept = kept;
        Ok(())
    }
}
