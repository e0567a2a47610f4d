//! The heap and mapped memory.

use std::ops::Range;

use syscalls::riscv64::Sysno;

use super::descriptors::{File, Kind};
use crate::memory::PAGE_SIZE;
use crate::observe::Happening;
use crate::os::Served;
use crate::os::errno::{EACCES, EEXIST, EINVAL, ENOMEM};
use crate::{Address, CoreId, Machine, Region, RegionKind, Xlen};

const PAGE: u64 = PAGE_SIZE as u64;
/// Linux's own default.
const MAX_REGIONS: usize = 65_530;
/// Of a file, which is copied when it is mapped.
const MAX_FILE_MAPPING: u64 = 1 << 30;
const MAP_SHARED: u64 = 1;
const MAP_FIXED: u64 = 0x10;
const MAP_ANONYMOUS: u64 = 0x20;
const MAP_FIXED_NOREPLACE: u64 = 0x10_0000;
const MADV_DONTNEED: u64 = 4;

fn kind(protection: u64) -> RegionKind {
    RegionKind::Mapping { read: protection & 7 != 0, write: protection & 2 != 0, execute: protection & 4 != 0 }
}

impl Machine {
    /// The whole pages from an aligned start, if they lie in the address space and there may be another region.
    fn pages(&self, start: u64, size: u64) -> Option<Range<u64>> {
        let end = start.checked_add(size.checked_next_multiple_of(PAGE)?)?;
        let is_valid = start.is_multiple_of(PAGE) && size > 0 && end < self.return_address().0;
        (is_valid && self.memory.regions().len() < MAX_REGIONS).then_some(start..end)
    }

    fn add_mapping(&mut self, pages: &Range<u64>, kind: RegionKind) -> bool {
        self.memory.map(Region { start: Address(pages.start), size: pages.end - pages.start, kind })
    }

    /// Drops the file mappings that these pages no longer hold.
    fn forget_files(&mut self, pages: &Range<u64>) {
        self.state.process.backed_pages.remove(pages.clone());
        self.state.process.shared_files.unmap(pages.clone());
    }

    /// Gives the new break, or the old one if it cannot move.
    pub(super) fn move_break(&mut self, wanted: u64) -> u64 {
        let segments = self.memory.regions().iter().filter(|region| matches!(region.kind, RegionKind::Segment { .. }));
        let first = segments.map(|region| region.end().0.next_multiple_of(PAGE)).max().unwrap_or(PAGE);
        let Range { start, end } = self.state.process.heap.clone().unwrap_or(first..first);
        let top = end.next_multiple_of(PAGE);
        let moves = match wanted {
            _ if wanted < start => false,
            _ if wanted > top => self.pages(top, wanted - top).is_some_and(|pages| self.add_mapping(&pages, kind(3))),
            _ => {
                self.memory.unmap(wanted.next_multiple_of(PAGE)..top);
                true
            }
        };
        if moves {
            self.tell(if wanted > end { Happening::Mapped(end..wanted) } else { Happening::Unmapped(wanted..end) });
        }
        self.state.process.heap.insert(start..if moves { wanted } else { end }).end
    }

    pub(super) fn map_memory(
        &mut self,
        id: CoreId,
        [hint, size, protection, flags, fd, offset]: [u64; 6],
    ) -> Served<i64> {
        let mut contents = std::sync::Arc::<Vec<u8>>::default();
        let (is_file, is_shared) = (flags & MAP_ANONYMOUS == 0, flags & MAP_SHARED != 0);
        let offset = if self.xlen == Xlen::Rv32 { offset * PAGE } else { offset };
        if is_file {
            // A copy could not pass writes on to the file.
            if (is_shared && protection & 2 != 0) || size > MAX_FILE_MAPPING || !offset.is_multiple_of(PAGE) {
                return Ok(-EINVAL);
            }
            match self.read_file(id, fd, size, Some(offset))? {
                Ok(bytes) => contents = bytes,
                Err(error) => return Ok(error),
            }
        }
        let is_fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0;
        // A page is left free on each side, so that an overrun faults.
        let start = if is_fixed {
            Some(hint)
        } else {
            self.memory.find_room(self.layout().mappings, size.saturating_add(PAGE), PAGE, PAGE).map(|start| start.0)
        };
        let Some(pages) = start.and_then(|start| self.pages(start, size)) else {
            return Ok(if is_fixed || size == 0 { -EINVAL } else { -ENOMEM });
        };
        if flags & MAP_FIXED != 0 {
            self.memory.unmap(pages.clone());
        }
        if !self.add_mapping(&pages, kind(if contents.is_empty() { protection } else { 1 })) {
            return Ok(-EEXIST);
        }
        self.forget_files(&pages);
        self.tell(Happening::Mapped(pages.clone()));
        if !contents.is_empty() {
            self.memory.poke(id, pages.start, &contents)?;
            self.memory.protect(pages.clone(), kind(protection));
        }
        if is_file || is_shared {
            self.state.process.backed_pages.insert(pages.clone());
        }
        if is_file
            && is_shared
            && let Some(&mut File { kind: Kind::Host { handle, .. }, .. }) = self.state.process.files.get(fd)
        {
            self.state.process.shared_files.map(pages.clone(), handle, offset);
        }
        Ok(pages.start as i64)
    }

    pub(super) fn change_mapping(&mut self, call: Sysno, start: u64, size: u64, argument: u64) -> i64 {
        let Some(pages) = self.pages(start, size) else {
            return if size == 0 && call != Sysno::munmap { 0 } else { -EINVAL };
        };
        match call {
            Sysno::munmap => {
                self.tell(Happening::Unmapped(pages.clone()));
                self.forget_files(&pages);
                self.memory.unmap(pages);
            }
            Sysno::mprotect if argument & 2 != 0 && self.state.process.shared_files.overlaps(&pages) => {
                return -EACCES;
            }
            Sysno::mprotect => self.memory.protect(pages, kind(argument)),
            _ if argument == MADV_DONTNEED => {
                for private in Vec::from_iter(self.state.process.backed_pages.gaps(&pages)) {
                    self.tell(Happening::Mapped(private.clone()));
                    self.memory.zero(private);
                }
            }
            _ => {}
        }
        0
    }
}
