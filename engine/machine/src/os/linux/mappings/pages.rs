//! The calls that leave mappings where they are, and concern only their pages: `mprotect`, `madvise`, `msync`,
//! `mincore` and `mlock`. Nothing is ever paged out, so locking and most advice only check their arguments.

use std::collections::BTreeSet;
use std::ops::Range;

use rangemap::RangeSet;

use super::limits::{has_room_for_regions, may_add_data};
use super::{Mappings, PAGE};
use crate::base::{Access, Fault, Xlen};
use crate::loader::return_address;
use crate::memory::{Memory, RegionKind, SharedId, Source};
use crate::os::context::Context;
use crate::os::host::Happening;
use crate::os::host::errno::{EACCES, EFAULT, EINVAL, ENOMEM};
use crate::os::linux::result::{Errno, SysResult, fail};

/// An RV64 process has the addresses below this, as it has under Sv48.
const RV64_ADDRESSES: u64 = 1 << 47;

pub(super) const PROT_READ: u64 = 1;
pub(super) const PROT_WRITE: u64 = 2;
pub(super) const PROT_EXEC: u64 = 4;
const PROT_SEM: u64 = 8;
const PROT_GROWSDOWN: u64 = 0x100_0000;

const MADV_NORMAL: u64 = 0;
const MADV_WILLNEED: u64 = 3;
pub(super) const MADV_DONTNEED: u64 = 4;
const MADV_FREE: u64 = 8;
const MADV_REMOVE: u64 = 9;
const MADV_DONTFORK: u64 = 10;
const MADV_DOFORK: u64 = 11;
const MADV_MERGEABLE: u64 = 12;
const MADV_DODUMP: u64 = 17;
const MADV_WIPEONFORK: u64 = 18;
const MADV_KEEPONFORK: u64 = 19;
const MADV_COLD: u64 = 20;
const MADV_PAGEOUT: u64 = 21;
const MADV_POPULATE_READ: u64 = 22;
const MADV_POPULATE_WRITE: u64 = 23;
const MADV_DONTNEED_LOCKED: u64 = 24;

const MS_ASYNC: u64 = 1;
const MS_INVALIDATE: u64 = 2;
const MS_SYNC: u64 = 4;
const MLOCK_ONFAULT: u64 = 1;
const MCL_CURRENT: u64 = 1;
const MCL_FUTURE: u64 = 2;
const MCL_ONFAULT: u64 = 4;

/// The pages that a child of `fork` does not get as they are.
#[derive(Clone, Default, PartialEq)]
pub(super) struct ForkAdvice {
    left_out: RangeSet<u64>,
    wiped: RangeSet<u64>,
}

impl ForkAdvice {
    pub fn is_empty(&self) -> bool {
        self.left_out.is_empty() && self.wiped.is_empty()
    }

    /// Forgets the advice on pages that have been unmapped.
    pub fn forget(&mut self, pages: &Range<u64>) {
        self.left_out.remove(pages.clone());
        self.wiped.remove(pages.clone());
    }

    /// Gives the advice on the page at `from` to other pages, as a mapping takes it along when it moves or grows.
    pub fn copy(&mut self, from: u64, to: &Range<u64>) {
        for set in [&mut self.left_out, &mut self.wiped].into_iter().filter(|set| set.contains(&from)) {
            set.insert(to.clone());
        }
    }

    /// Follows the advice in a new child, whose core is selected.
    pub fn apply_to_child(&mut self, memory: &mut Memory) {
        for pages in std::mem::take(&mut self.left_out) {
            self.wiped.remove(pages.clone());
            memory.unmap(pages);
        }
        self.wiped.iter().for_each(|pages| memory.discard(pages.clone()));
    }
}

/// Rounds a range up to whole pages. It gives `None` if the range is misaligned or leaves the address space.
pub(super) fn whole_pages(cx: &Context, start: u64, size: u64) -> Option<Range<u64>> {
    let end = start.checked_add(size.checked_next_multiple_of(PAGE)?)?;
    let limit = if cx.xlen() == Xlen::Rv32 { return_address(Xlen::Rv32).0 } else { RV64_ADDRESSES };
    (start.is_multiple_of(PAGE) && end <= limit).then_some(start..end)
}

/// Rounds a range up to whole pages, which must all be mapped.
fn mapped_pages(cx: &Context, start: u64, size: u64) -> Result<Range<u64>, Errno> {
    if !start.is_multiple_of(PAGE) {
        return Err(Errno(EINVAL));
    }
    let end = size.checked_next_multiple_of(PAGE).and_then(|size| start.checked_add(size));
    end.map(|end| start..end).filter(|pages| cx.memory().is_mapped(pages)).ok_or(Errno(ENOMEM))
}

/// Gives the kind of region that has a protection. A page that allows any access can also be read.
pub(super) fn region_kind(protection: u64) -> RegionKind {
    RegionKind::Mapping {
        read: protection & (PROT_READ | PROT_WRITE | PROT_EXEC) != 0,
        write: protection & PROT_WRITE != 0,
        execute: protection & PROT_EXEC != 0,
    }
}

/// Lists the shared memory behind these pages.
pub(super) fn shared_in(cx: &Context, pages: &Range<u64>) -> BTreeSet<SharedId> {
    let shared = cx.memory().backings(pages).filter_map(|(_, backing)| match backing.source {
        Source::Shared { id, .. } => Some(id),
        Source::Private(_) => None,
    });
    shared.collect()
}

/// Says whether any of these pages is in a shared mapping of a file that was not open for writing.
fn has_read_only_file(cx: &Context, pages: &Range<u64>) -> bool {
    cx.memory().backings(pages).any(|(_, backing)| matches!(backing.source, Source::Shared { may_write: false, .. }))
}

impl Mappings {
    /// Serves `mprotect`. If it fails, nothing has changed.
    pub(in crate::os::linux) fn protect(
        &mut self,
        cx: &mut Context,
        start: u64,
        size: u64,
        protection: u64,
    ) -> SysResult<u64> {
        if protection & !(PROT_READ | PROT_WRITE | PROT_EXEC | PROT_SEM | PROT_GROWSDOWN) != 0 {
            return fail(EINVAL);
        }
        let mut pages = mapped_pages(cx, start, size)?;
        if pages.is_empty() {
            return Ok(0);
        }
        let first = cx.memory().regions_in(&pages).next().ok_or(Errno(ENOMEM))?;
        let last_end = cx.memory().regions_in(&pages).last().map_or(0, |last| last.end().0);
        if protection & PROT_GROWSDOWN != 0 {
            let RegionKind::Stack(_) = first.kind else { return fail(EINVAL) };
            pages.start = first.start.0;
        }
        if !has_room_for_regions(cx) && (first.start.0 < pages.start || pages.end < last_end) {
            return fail(ENOMEM);
        }
        if protection & PROT_WRITE != 0 && has_read_only_file(cx, &pages) {
            return fail(EACCES);
        }
        let is_data = protection & PROT_WRITE != 0 && shared_in(cx, &pages).is_empty();
        let is_writable = || cx.memory().check(Access::Write, pages.start, pages.end - pages.start).is_ok();
        if is_data && !may_add_data(cx, pages.end - pages.start, &pages) && !is_writable() {
            return fail(ENOMEM);
        }
        cx.memory_mut().protect(pages.clone(), region_kind(protection));
        if protection & PROT_EXEC != 0 {
            self.note_code(cx, &pages);
        }
        Ok(0)
    }

    /// Serves `madvise`.
    pub(in crate::os::linux) fn advise(
        &mut self,
        cx: &mut Context,
        start: u64,
        size: u64,
        advice: u64,
    ) -> SysResult<u64> {
        if !matches!(advice, MADV_NORMAL..=MADV_DONTNEED | MADV_FREE..=MADV_DONTNEED_LOCKED) {
            return fail(EINVAL);
        }
        let end = size.checked_next_multiple_of(PAGE).and_then(|size| start.checked_add(size));
        let pages = start..end.filter(|_| start.is_multiple_of(PAGE)).ok_or(Errno(EINVAL))?;
        if pages.is_empty() {
            return Ok(0);
        }
        // Linux takes the advice for the parts that are mapped, and only then reports any hole.
        let in_pages = |bytes: Range<u64>| {
            (bytes.start - bytes.start % PAGE).max(start)..bytes.end.next_multiple_of(PAGE).min(pages.end)
        };
        let mapped: RangeSet<_> =
            cx.memory().regions_in(&pages).map(|region| in_pages(region.start.0..region.end().0)).collect();
        let is_anonymous = cx.memory().backings(&pages).next().is_none();
        for part in mapped {
            match advice {
                MADV_FREE | MADV_WIPEONFORK if !is_anonymous => return fail(EINVAL),
                MADV_DONTNEED | MADV_DONTNEED_LOCKED => discard(cx, part),
                MADV_REMOVE => punch_hole(cx, part)?,
                MADV_DONTFORK => self.space_mut(cx.space()).fork_advice.left_out.insert(part),
                MADV_DOFORK => self.space_mut(cx.space()).fork_advice.left_out.remove(part),
                MADV_WIPEONFORK => self.space_mut(cx.space()).fork_advice.wiped.insert(part),
                MADV_KEEPONFORK => self.space_mut(cx.space()).fork_advice.wiped.remove(part),
                MADV_POPULATE_READ => check_access(cx, Access::Read, part)?,
                MADV_POPULATE_WRITE => check_access(cx, Access::Write, part)?,
                // Freed pages may keep their contents for as long as memory is not short.
                MADV_NORMAL..=MADV_WILLNEED | MADV_FREE | MADV_MERGEABLE..=MADV_DODUMP | MADV_COLD | MADV_PAGEOUT => {}
                _ => return fail(EINVAL),
            }
        }
        if cx.memory().is_mapped(&pages) { Ok(0) } else { fail(ENOMEM) }
    }

    /// Serves `msync`.
    pub(in crate::os::linux) fn synchronize(
        &self,
        cx: &mut Context,
        start: u64,
        size: u64,
        flags: u64,
    ) -> SysResult<u64> {
        if flags & !(MS_ASYNC | MS_INVALIDATE | MS_SYNC) != 0 || flags & (MS_ASYNC | MS_SYNC) == MS_ASYNC | MS_SYNC {
            return fail(EINVAL);
        }
        let shared = shared_in(cx, &mapped_pages(cx, start, size)?);
        if let Some(&(_, errno)) = self.shared_files.write_back(cx, &shared)?.first() {
            return Err(errno.into());
        }
        self.shared_files.mark_clean(cx, &shared);
        Ok(0)
    }
}

/// Drops the caller's own copies of these pages. Shared memory has none, and keeps its contents.
fn discard(cx: &mut Context, pages: Range<u64>) {
    let is_shared = |source: &Source| matches!(source, Source::Shared { .. });
    let backings = cx.memory().backings(&pages).filter(|(_, backing)| is_shared(&backing.source));
    let shared: RangeSet<_> = backings.map(|(run, _)| run).collect();
    for private in shared.gaps(&pages) {
        cx.tell(Happening::Mapped(private.clone()));
        cx.memory_mut().discard(private);
    }
}

/// Fills shared memory with zeros.
fn punch_hole(cx: &mut Context, pages: Range<u64>) -> SysResult<()> {
    let runs: Vec<_> = cx.memory().backings(&pages).map(|(run, backing)| (run, backing.source.clone())).collect();
    if runs.iter().map(|(run, _)| run.end - run.start).sum::<u64>() < pages.end - pages.start {
        return fail(EINVAL);
    } else if !runs.iter().all(|(_, source)| matches!(source, Source::Shared { may_write: true, .. })) {
        return fail(EACCES);
    }
    Ok(cx.memory_mut().zero_shared(pages)?)
}

/// Fails as populating these pages for an access would.
fn check_access(cx: &Context, access: Access, pages: Range<u64>) -> SysResult<()> {
    match cx.memory().check(access, pages.start, pages.end - pages.start) {
        Ok(()) => Ok(()),
        Err(Fault::Protected { .. }) => fail(EINVAL),
        Err(_) => fail(EFAULT),
    }
}

/// Serves `mincore`. A page is resident if it has been written to, or has a file or shared memory behind it.
pub(in crate::os::linux) fn report_residence(cx: &mut Context, start: u64, size: u64, vector: u64) -> SysResult<u64> {
    let pages = mapped_pages(cx, start, size)?;
    cx.memory().check(Access::Write, vector, (pages.end - pages.start) / PAGE)?;
    // The answer is written a page at a time, since the guest chooses its length.
    for (from, to) in pages.clone().step_by((PAGE * PAGE) as usize).zip((vector..).step_by(PAGE as usize)) {
        let addresses = (from..pages.end).step_by(PAGE as usize).take(PAGE as usize);
        let answers: Vec<_> = addresses.map(|address| u8::from(cx.memory().is_resident(address))).collect();
        cx.write_bytes(to, &answers)?;
    }
    Ok(0)
}

/// Serves `mlock`, `mlock2` and `munlock`.
pub(in crate::os::linux) fn lock(cx: &Context, start: u64, size: u64, flags: u64) -> SysResult<u64> {
    let Some(size) = size.checked_add(start % PAGE).filter(|_| flags & !MLOCK_ONFAULT == 0) else {
        return fail(EINVAL);
    };
    mapped_pages(cx, start - start % PAGE, size)?;
    Ok(0)
}

/// Serves `mlockall`.
pub(in crate::os::linux) fn lock_all(flags: u64) -> SysResult<u64> {
    let is_valid = flags & !(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0 && flags & (MCL_CURRENT | MCL_FUTURE) != 0;
    if is_valid { Ok(0) } else { fail(EINVAL) }
}
