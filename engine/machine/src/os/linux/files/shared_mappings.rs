//! Shared mappings of files. Each is a read-only copy, which is brought up to date when the program changes a file.
//!
//! Two paths or handles may lead to one file. So when any file changes, every mapping reads the same range of its own
//! file again.

use std::collections::BTreeSet;
use std::ops::Range;

use rangemap::RangeMap;

use super::host::ask_host;
use crate::memory::PAGE_SIZE;
use crate::os::context::{Context, Served};
use crate::os::host::FileRequest;

/// The file that some pages are a copy of.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Source {
    handle: u64,
    /// What to add to an offset in the file to get its address. The sum wraps.
    shift: u64,
}

impl Source {
    fn address(self, offset: u64) -> u64 {
        offset.wrapping_add(self.shift)
    }

    fn offset(self, address: u64) -> u64 {
        address.wrapping_sub(self.shift)
    }
}

/// The pages that must follow a file of the host.
#[derive(Clone, Default, PartialEq)]
pub(super) struct SharedMappings {
    pages: RangeMap<u64, Source>,
    /// The handles that have no descriptor left, and were kept open for a mapping.
    kept_open: BTreeSet<u64>,
}

impl SharedMappings {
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

    /// Lists each mapping's source, with the offsets of the part of the file that it holds.
    fn parts(&self) -> impl Iterator<Item = (Source, Range<u64>)> {
        self.pages.iter().map(|(pages, &source)| (source, source.offset(pages.start)..source.offset(pages.end)))
    }

    /// Updates the mappings after the program has written at these offsets of some file.
    pub fn refresh(&self, cx: &mut Context, written: Range<u64>) -> Served<()> {
        let caller = cx.caller();
        for (source, part) in self.parts() {
            let (offset, end) = (part.start.max(written.start), part.end.min(written.end));
            if offset < end
                && let Ok(reply) =
                    ask_host(cx, FileRequest::Read { handle: source.handle, offset, size: end - offset })?
            {
                cx.memory_mut().poke_mapped(caller, source.address(offset), &reply.bytes)?;
            }
        }
        Ok(())
    }

    /// Updates the mappings after the program has truncated some file. What was cut off becomes zeros, as it is in the
    /// file if that grows again.
    pub fn trim(&self, cx: &mut Context) -> Served<()> {
        let caller = cx.caller();
        for (source, part) in self.parts() {
            let Ok(reply) = ask_host(cx, FileRequest::Describe(source.handle))? else { continue };
            let file_size = reply.value;
            if file_size < part.end {
                let start = source.address(file_size.max(part.start));
                let whole_pages = start.next_multiple_of(PAGE_SIZE as u64)..source.address(part.end);
                cx.memory_mut().poke_mapped(caller, start, &vec![0; (whole_pages.start - start) as usize])?;
                if !whole_pages.is_empty() {
                    cx.memory_mut().zero(whole_pages);
                }
            }
        }
        Ok(())
    }

    /// Takes a handle that has lost its last descriptor. It closes that one, and any that was kept open earlier, unless
    /// a mapping still needs it.
    pub fn release_handle(&mut self, cx: &mut Context, handle: u64) -> Served<()> {
        let mapped: BTreeSet<_> = self.pages.iter().map(|(_, source)| source.handle).collect();
        let (needed, unused): (BTreeSet<_>, _) =
            self.kept_open.iter().chain([&handle]).partition(|handle| mapped.contains(handle));
        for handle in unused {
            _ = ask_host(cx, FileRequest::Close(handle))?;
        }
        self.kept_open = needed;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::Unserved;
    use crate::os::host::Request;
    use crate::os::testing::{Bench, DATA};

    /// Maps the second page of the file with handle 7.
    fn mapped() -> SharedMappings {
        let mut shared = SharedMappings::default();
        shared.map(DATA..DATA + 0x1000, 7, 0x1000);
        shared
    }

    fn asking(request: FileRequest) -> Served<()> {
        Err(Unserved::Request(Request::File(request)))
    }

    #[test]
    fn a_write_has_only_the_mapped_part_read_again() {
        let mut bench = Bench::new();
        let result = mapped().refresh(&mut bench.context(), 0xf00..0x1002);
        assert_eq!(result, asking(FileRequest::Read { handle: 7, offset: 0x1000, size: 2 }));
        bench.answer(0, b"hi");
        mapped().refresh(&mut bench.context(), 0xf00..0x1002).unwrap();
        assert_eq!(bench.context().read_name(DATA).unwrap(), "hi");
    }

    #[test]
    fn a_handle_stays_open_while_it_is_mapped() {
        let mut bench = Bench::new();
        let mut shared = mapped();
        assert_eq!(shared.release_handle(&mut bench.context(), 7), Ok(()));
        shared.unmap(DATA..DATA + 0x1000);
        assert_eq!(shared.release_handle(&mut bench.context(), 8), asking(FileRequest::Close(7)));
    }
}
