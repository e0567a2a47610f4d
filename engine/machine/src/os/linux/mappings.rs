//! The heap and mapped memory. The regions themselves are kept by the machine's memory.
//!
//! A file is mapped by copying it. So a shared mapping of a file cannot be writable, since a copy could not pass the
//! writes on.

use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeSet;

use super::files::Files;
use super::result::{Errno, SysResult, fail};
use crate::base::{Access, Address, Xlen};
use crate::loader::{Layout, return_address};
use crate::memory::{PAGE_SIZE, Region, RegionKind};
use crate::os::context::Context;
use crate::os::host::Happening;
use crate::os::host::errno::{EACCES, EEXIST, EFAULT, EINVAL, ENOMEM};

const PAGE: u64 = PAGE_SIZE as u64;
/// The limit on the number of regions is Linux's own default.
const MAX_REGIONS: usize = 65_530;
/// The most bytes of a file that one mapping may copy.
const MAX_FILE_MAPPING: u64 = 1 << 30;

const PROT_READ: u64 = 1;
const PROT_WRITE: u64 = 2;
const PROT_EXEC: u64 = 4;
const MAP_SHARED: u64 = 1;
const MAP_FIXED: u64 = 0x10;
const MAP_ANONYMOUS: u64 = 0x20;
const MAP_FIXED_NOREPLACE: u64 = 0x10_0000;
const MADV_DONTNEED: u64 = 4;

/// What Linux knows of the address space that its regions do not say.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Mappings {
    /// The bytes from the first break to the present one, once the program has asked for it.
    heap: Option<Range<u64>>,
    /// The pages that a file or shared memory lies behind, so that dropping them must lose nothing.
    backed_pages: RangeSet<u64>,
}

impl Mappings {
    /// Serves `brk`. It gives the new break, or the old one if that cannot move.
    pub fn move_break(&mut self, cx: &mut Context, wanted: u64) -> u64 {
        let heap = self.heap.get_or_insert_with(|| {
            let start = first_break(cx);
            start..start
        });
        if wanted < heap.start {
            return heap.end;
        }
        let mapped_end = heap.end.next_multiple_of(PAGE);
        if wanted <= mapped_end {
            cx.memory_mut().unmap(wanted.next_multiple_of(PAGE)..mapped_end);
        } else {
            let pages = whole_pages(cx, mapped_end, wanted - mapped_end);
            if !pages.is_some_and(|pages| add_region(cx, &pages, PROT_READ | PROT_WRITE)) {
                return heap.end;
            }
        }
        let old = std::mem::replace(&mut heap.end, wanted);
        cx.tell(if wanted > old { Happening::Mapped(old..wanted) } else { Happening::Unmapped(wanted..old) });
        wanted
    }

    /// Serves `mmap`.
    pub fn map(&mut self, cx: &mut Context, files: &mut Files, arguments: [u64; 6]) -> SysResult<u64> {
        let [hint, size, protection, flags, fd, offset] = arguments;
        let is_file = flags & MAP_ANONYMOUS == 0;
        let is_shared = flags & MAP_SHARED != 0;
        // On RV32 this call is `mmap2`, whose offset counts pages.
        let offset = if cx.xlen() == Xlen::Rv32 { offset * PAGE } else { offset };
        let mut contents = Arc::<Vec<u8>>::default();
        if is_file {
            let writes_through = is_shared && protection & PROT_WRITE != 0;
            if writes_through || size > MAX_FILE_MAPPING || !offset.is_multiple_of(PAGE) {
                return fail(EINVAL);
            }
            contents = files.read_bytes(cx, fd, size, Some(offset))?;
        }

        let pages = choose_pages(cx, hint, size, flags)?;
        if flags & MAP_FIXED != 0 {
            cx.memory_mut().unmap(pages.clone());
        }
        // Pages can be filled only while they are readable, so they get their own protection afterwards.
        if !add_region(cx, &pages, if contents.is_empty() { protection } else { PROT_READ }) {
            return fail(EEXIST);
        }
        self.forget_backing(files, &pages);
        cx.tell(Happening::Mapped(pages.clone()));
        if !contents.is_empty() {
            let caller = cx.caller();
            cx.memory_mut().poke(caller, pages.start, &contents)?;
            cx.memory_mut().protect(pages.clone(), region_kind(protection));
        }
        if is_file || is_shared {
            self.backed_pages.insert(pages.clone());
        }
        if is_file && is_shared {
            files.share(fd, pages.clone(), offset);
        }
        Ok(pages.start)
    }

    /// Serves `munmap`.
    pub fn unmap(&mut self, cx: &mut Context, files: &mut Files, start: u64, size: u64) -> SysResult<u64> {
        let pages = whole_pages(cx, start, size).ok_or(Errno(EINVAL))?;
        cx.tell(Happening::Unmapped(pages.clone()));
        self.forget_backing(files, &pages);
        cx.memory_mut().unmap(pages);
        Ok(0)
    }

    /// Serves `madvise`. Only `MADV_DONTNEED` has an effect: it returns private, anonymous pages to zeros.
    pub fn advise(&self, cx: &mut Context, start: u64, size: u64, advice: u64) -> SysResult<u64> {
        if size == 0 {
            return Ok(0);
        }
        let pages = whole_pages(cx, start, size).ok_or(Errno(EINVAL))?;
        if advice == MADV_DONTNEED {
            for private in self.backed_pages.gaps(&pages) {
                cx.tell(Happening::Mapped(private.clone()));
                cx.memory_mut().zero(private);
            }
        }
        Ok(0)
    }

    /// Forgets whatever lay behind these pages.
    fn forget_backing(&mut self, files: &mut Files, pages: &Range<u64>) {
        self.backed_pages.remove(pages.clone());
        files.unshare(pages.clone());
    }
}

/// Serves `mprotect`.
pub(super) fn protect(cx: &mut Context, files: &Files, start: u64, size: u64, protection: u64) -> SysResult<u64> {
    if size == 0 {
        return Ok(0);
    }
    let pages = whole_pages(cx, start, size).ok_or(Errno(EINVAL))?;
    let holds_first_page = |region: &Region| region.start.0 < pages.start + PAGE && pages.start < region.end().0;
    if !cx.memory().regions().iter().any(holds_first_page) {
        return fail(ENOMEM);
    }
    if protection & PROT_WRITE != 0 && files.is_shared(&pages) {
        return fail(EACCES);
    }
    cx.memory_mut().protect(pages, region_kind(protection));
    Ok(0)
}

/// Serves `mremap`. Nothing can grow or move, so `realloc` gets `ENOMEM` and copies. musl finds the stack's end by the
/// `EFAULT` that an unmapped range gives.
pub(super) fn refuse_remap(cx: &Context, start: u64, size: u64) -> SysResult<u64> {
    fail(if cx.memory().check(Access::Read, start, size).is_ok() { ENOMEM } else { EFAULT })
}

/// Gives the address at which the heap starts, which is that of the first page after the program's segments.
fn first_break(cx: &Context) -> u64 {
    let segments = cx.memory().regions().iter().filter(|region| matches!(region.kind, RegionKind::Segment { .. }));
    segments.map(|region| region.end().0.next_multiple_of(PAGE)).max().unwrap_or(PAGE)
}

/// Rounds a range up to whole pages. It gives `None` if the range is empty, is misaligned or leaves the address space,
/// or if there may be no more regions.
fn whole_pages(cx: &Context, start: u64, size: u64) -> Option<Range<u64>> {
    let end = start.checked_add(size.checked_next_multiple_of(PAGE)?)?;
    let is_valid = start.is_multiple_of(PAGE) && size > 0 && end < return_address(cx.xlen()).0;
    (is_valid && cx.memory().regions().len() < MAX_REGIONS).then_some(start..end)
}

/// Chooses the pages of a new mapping. The hint counts only if the flags say that it is fixed.
fn choose_pages(cx: &Context, hint: u64, size: u64, flags: u64) -> Result<Range<u64>, Errno> {
    if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 || size == 0 {
        return whole_pages(cx, hint, size).ok_or(Errno(EINVAL));
    }
    // A page is left free on each side, so that an overrun faults.
    let start = cx.memory().find_room(Layout::of(cx.xlen()).mappings, size.saturating_add(PAGE), PAGE, PAGE);
    start.and_then(|start| whole_pages(cx, start.0, size)).ok_or(Errno(ENOMEM))
}

/// Maps pages of zeros. It gives `false` if any of them is in use.
fn add_region(cx: &mut Context, pages: &Range<u64>, protection: u64) -> bool {
    let kind = region_kind(protection);
    cx.memory_mut().map(Region { start: Address(pages.start), size: pages.end - pages.start, kind })
}

/// Gives the kind of region that has a protection. A page that allows any access can also be read.
fn region_kind(protection: u64) -> RegionKind {
    RegionKind::Mapping {
        read: protection & (PROT_READ | PROT_WRITE | PROT_EXEC) != 0,
        write: protection & PROT_WRITE != 0,
        execute: protection & PROT_EXEC != 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    const READ_WRITE: u64 = PROT_READ | PROT_WRITE;

    #[test]
    fn the_heap_starts_after_the_program_and_grows_and_shrinks_by_pages() {
        const HEAP: u64 = DATA + PAGE;
        let mut bench = Bench::new();
        let mut cx = bench.context();
        let mut mappings = Mappings::default();
        assert_eq!(mappings.move_break(&mut cx, 0), HEAP);
        assert_eq!(mappings.move_break(&mut cx, HEAP + 5000), HEAP + 5000);
        assert!(cx.write_bytes(HEAP + 8191, &[1]).is_ok());
        assert_eq!(mappings.move_break(&mut cx, u64::MAX), HEAP + 5000);
        assert_eq!(mappings.move_break(&mut cx, HEAP + 1), HEAP + 1);
        assert!(cx.write_bytes(HEAP + 4096, &[1]).is_err());
    }

    #[test]
    fn dropping_pages_zeroes_private_memory_but_not_shared_memory() {
        let mut bench = Bench::new();
        let mut cx = bench.context();
        let mut mappings = Mappings::default();
        for (flags, left) in [(MAP_ANONYMOUS, 0), (MAP_ANONYMOUS | MAP_SHARED, 7)] {
            let start = mappings.map(&mut cx, &mut Files::new(1), [0, 100, READ_WRITE, flags, 0, 0]).unwrap();
            cx.write_words(start, &[7]).unwrap();
            mappings.advise(&mut cx, start, 100, MADV_DONTNEED).unwrap();
            assert_eq!(cx.read_words(start), Ok([left]));
        }
    }

    #[test]
    fn protecting_a_range_that_starts_in_unmapped_memory_changes_nothing() {
        let mut bench = Bench::new();
        let mut cx = bench.context();
        assert_eq!(protect(&mut cx, &Files::new(1), 0, DATA + PAGE, 0), fail(ENOMEM));
        assert!(cx.write_bytes(DATA, &[1]).is_ok());
        assert_eq!(protect(&mut cx, &Files::new(1), DATA, PAGE, PROT_READ), Ok(0));
        assert!(cx.write_bytes(DATA, &[1]).is_err());
    }

    #[test]
    fn a_fixed_mapping_replaces_memory_only_if_it_may() {
        let mut bench = Bench::new();
        let mut map = |start, flag| {
            let arguments = [start, 1, READ_WRITE, MAP_ANONYMOUS | flag, 0, 0];
            Mappings::default().map(&mut bench.context(), &mut Files::new(1), arguments)
        };
        assert_eq!(map(DATA, MAP_FIXED_NOREPLACE), fail(EEXIST));
        assert_eq!(map(DATA + 1, MAP_FIXED), fail(EINVAL));
        assert_eq!(map(DATA, MAP_FIXED), Ok(DATA));
    }
}
