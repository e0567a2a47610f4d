//! The calls that make, move and remove mappings: `mmap`, `mremap` and `munmap`. No page is ever copied for them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::limits::{has_room_for_regions, may_grow, would_split_too_many};
use super::pages::{PROT_EXEC, PROT_WRITE, region_kind, shared_in, whole_pages};
use super::places::MAX_PLACES;
use super::shared_files::HeldFile;
use super::{Mappings, PAGE};
use crate::base::{Access, Address, Xlen};
use crate::loader::{GAP, Headers, ImageError, Layout, MappedObject, ObjectRole};
use crate::memory::{Backing, FileContents, Region, RegionKind, SharedId, Source};
use crate::os::context::Context;
use crate::os::host::errno::{EACCES, EEXIST, EFAULT, EINVAL, ENOMEM, EOPNOTSUPP, EOVERFLOW};
use crate::os::host::{FileRequest, Happening, ProcessChange};
use crate::os::linux::files::{Files, Mappable, ask_host};
use crate::os::linux::result::{Errno, SysResult, fail};

pub(super) const MAP_SHARED: u64 = 1;
pub(super) const MAP_PRIVATE: u64 = 2;
const MAP_SHARED_VALIDATE: u64 = 3;
const MAP_TYPE: u64 = 0xf;
pub(super) const MAP_FIXED: u64 = 0x10;
pub(super) const MAP_ANONYMOUS: u64 = 0x20;
const MAP_GROWSDOWN: u64 = 0x100;
const MAP_NORESERVE: u64 = 0x4000;
const MAP_HUGETLB: u64 = 0x4_0000;
pub(super) const MAP_FIXED_NOREPLACE: u64 = 0x10_0000;
/// The flags that `MAP_SHARED_VALIDATE` accepts: those above, `MAP_DENYWRITE` to `MAP_STACK`, and a huge page's size.
const KNOWN_FLAGS: u64 = 0x7c00_0000 | MAP_FIXED_NOREPLACE | 0x7_f800 | MAP_GROWSDOWN | 0x3f;

pub(super) const MREMAP_MAYMOVE: u64 = 1;
const MREMAP_FIXED: u64 = 2;
const MREMAP_DONTUNMAP: u64 = 4;

/// A hint below this is ignored. It is Linux's usual `vm.mmap_min_addr`.
const LOWEST_HINT: u64 = 0x1_0000;

/// What a new mapping is to hold, once the host has been asked for it.
enum Contents {
    Zeros,
    SharedZeros,
    /// A private view of the file that the host knows by `id`.
    Private {
        id: u64,
        path: Arc<[u8]>,
        file: FileContents,
    },
    /// `file` is `None` if the file has a shared mapping already.
    Shared {
        id: u64,
        open: HeldFile,
        file: Option<FileContents>,
    },
}

fn contents_of(cx: &mut Context, files: &mut Files, fd: u64, protection: u64, is_shared: bool) -> SysResult<Contents> {
    let Mappable::File { handle, id, path, is_readable, is_writable } = files.mappable(cx, fd)? else {
        return Ok(if is_shared { Contents::SharedZeros } else { Contents::Zeros });
    };
    if !is_readable || is_shared && protection & PROT_WRITE != 0 && !is_writable {
        return fail(EACCES);
    }
    let read =
        |cx: &mut Context| -> SysResult<_> { Ok(ask_host(cx, FileRequest::Map(handle))??.file.ok_or(Errno(EACCES))?) };
    let path = path.into();
    Ok(if is_shared {
        let file = if cx.memory().is_shared_file(id) { None } else { Some(read(cx)?) };
        Contents::Shared { id, open: HeldFile { handle, is_writable, path }, file }
    } else {
        Contents::Private { id, path, file: read(cx)? }
    })
}

impl Mappings {
    /// Serves `mmap`.
    pub(in crate::os::linux) fn map(
        &mut self,
        cx: &mut Context,
        files: &mut Files,
        arguments: [u64; 6],
    ) -> SysResult<u64> {
        let [hint, size, protection, flags, fd, offset] = arguments;
        // On RV32 this call is `mmap2`, whose offset counts pages.
        let offset = if cx.xlen() == Xlen::Rv32 { offset * PAGE } else { offset };
        if !offset.is_multiple_of(PAGE) {
            return fail(EINVAL);
        }
        let (is_shared, is_file) = (flags & MAP_SHARED != 0, flags & MAP_ANONYMOUS == 0);
        let contents = match (is_file, is_shared) {
            (true, _) => contents_of(cx, files, fd as u32 as u64, protection, is_shared)?,
            (false, true) => Contents::SharedZeros,
            (false, false) => Contents::Zeros,
        };
        check_flags(cx, flags, size)?;
        let size = size.checked_next_multiple_of(PAGE).ok_or(Errno(ENOMEM))?;
        if is_file && offset.checked_add(size).is_none_or(|end| end > i64::MAX as u64) {
            return fail(EOVERFLOW);
        }

        let pages = if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
            fixed_pages(cx, hint, size, flags & MAP_FIXED_NOREPLACE == 0)?
        } else if let Some(start) = self.place_for_object(cx, &contents, size, offset)? {
            start..start + size
        } else {
            let is_reservation = is_file || protection & PROT_WRITE == 0 || flags & MAP_NORESERVE != 0;
            self.choose_pages(cx, hint, size, is_reservation)?
        };
        if !may_grow(cx, size, &pages, !is_shared && protection & PROT_WRITE != 0) {
            return fail(ENOMEM);
        }
        let replaced = shared_in(cx, &pages);
        self.shared_files.write_back_or_warn(cx, &replaced)?;
        if let Contents::Shared { id, open, .. } = &contents
            && let Some(held) = self.shared_files.duplicate(cx, *id, open.clone())?
        {
            self.shared_files.hold(cx, *id, held);
        }

        self.shared_files.mark_clean(cx, &replaced);
        self.remove(cx, &pages);
        add_region(cx, &pages, region_kind(protection))?;
        if hint == 0 && Layout::of(cx.xlen()).mappings.contains(&pages.start) {
            self.space_mut(cx.space()).search_starts.note_found(&pages);
        }
        self.fill(cx, &pages, contents, offset)?;
        self.shared_files.release(cx, replaced);
        if protection & PROT_EXEC != 0 {
            self.note_code(cx, &pages);
        }
        Ok(pages.start)
    }

    /// Gives the place of a mapping that spans all of a shared object's segments, as a loader's first one does.
    fn place_for_object(
        &self,
        cx: &mut Context,
        contents: &Contents,
        size: u64,
        offset: u64,
    ) -> SysResult<Option<u64>> {
        let Contents::Private { file, .. } = contents else { return Ok(None) };
        let spans_it = |headers: &Headers| {
            headers.is_position_independent
                && headers.xlen == cx.xlen()
                && headers.span().end - headers.span().start == size
        };
        let Some(headers) = (offset == 0).then(|| Headers::read(file).ok()).flatten().filter(spans_it) else {
            return Ok(None);
        };
        let start = self.places.choose(cx.memory(), file, &headers).filter(|_| has_room_for_regions(cx));
        if start.is_none() && self.places.is_full() {
            cx.unsupported(format!("mapping more than {MAX_PLACES} different ELF objects in one run"));
        }
        start.map_or(fail(ENOMEM), |start| Ok(Some(start)))
    }

    /// Chooses the pages of a mapping that is not fixed. Only a reservation may be larger than the area for mappings.
    fn choose_pages(&self, cx: &Context, hint: u64, size: u64, is_reservation: bool) -> Result<Range<u64>, Errno> {
        let Layout { objects, mappings, reservations, .. } = Layout::of(cx.xlen());
        let is_available = |pages: &Range<u64>| {
            let is_stack = |region: &Region| matches!(region.kind, RegionKind::Stack(_));
            pages.start >= LOWEST_HINT
                && (is_reservation || size <= mappings.end - mappings.start)
                && (pages.end <= objects.start || objects.end <= pages.start)
                && !self.places.is_taken(pages)
                && cx.memory().regions_in(pages).next().is_none()
                && !cx.memory().regions_in(&(pages.end..pages.end + GAP)).any(is_stack)
        };
        let hinted = whole_pages(cx, hint - hint % PAGE, size).filter(is_available).map(|pages| pages.start);
        // A page is left free on each side, so that an overrun faults.
        let find = |area| self.places.find_room(cx.memory(), area, size.saturating_add(PAGE), PAGE, PAGE);
        let lowest = mappings.start.max(self.space(cx.space()).search_starts.start_for(size));
        let start =
            hinted.or_else(|| find(lowest..mappings.end)).or_else(|| find(reservations).filter(|_| is_reservation));
        start.filter(|_| has_room_for_regions(cx)).map(|start| start..start + size).ok_or(Errno(ENOMEM))
    }

    /// Puts their contents behind pages that have just been mapped.
    fn fill(&mut self, cx: &mut Context, pages: &Range<u64>, contents: Contents, offset: u64) -> SysResult<()> {
        let size = pages.end - pages.start;
        let backing = |source, path, offset| Backing::new(source, path, pages.start, offset);
        match contents {
            Contents::Zeros => {}
            Contents::SharedZeros => {
                self.anonymous_count += 1;
                cx.memory_mut().share_zeros(self.anonymous_count, size);
                let source = Source::Shared { id: SharedId::Anonymous(self.anonymous_count), may_write: true };
                set_backing(cx, pages, backing(source, b"/dev/zero (deleted)"[..].into(), 0));
            }
            Contents::Shared { id, open, file } => {
                if let Some(file) = file {
                    cx.memory_mut().share_file(id, file);
                }
                let source = Source::Shared { id: SharedId::File(id), may_write: open.is_writable };
                set_backing(cx, pages, backing(source, open.path, offset));
            }
            Contents::Private { id, path, file } => {
                set_backing(cx, pages, backing(Source::Private(file), path, offset));
                // The host's file lacks what was written to its shared mappings.
                let dirty = cx.memory().dirty_pages(id, offset..offset + size);
                let dirty: Vec<_> = dirty.map(|(at, bytes)| (pages.start + (at - offset), bytes.to_vec())).collect();
                let caller = cx.caller();
                for (address, bytes) in dirty {
                    cx.memory_mut().poke_mapped(caller, address, &bytes)?;
                }
            }
        }
        Ok(())
    }

    /// Adds to the caller's objects each ELF file whose code lies in these pages, which have become executable.
    pub(super) fn note_code(&mut self, cx: &mut Context, pages: &Range<u64>) {
        let backings: Vec<_> = cx.memory().backings(pages).map(|(run, backing)| (run, backing.clone())).collect();
        for (run, backing) in backings {
            let object = match object_in(&run, &backing, cx.xlen()) {
                Ok(Some(object)) => object,
                // A loader does not check that a library is whole, and would only crash.
                Err(error @ ImageError::Damaged(_)) => {
                    let path = String::from_utf8_lossy(&backing.path);
                    cx.warn(format!("`{path}` is mapped as code, but {error} ({})", self.search_place));
                    continue;
                }
                Ok(None) | Err(_) => continue,
            };
            if !self.places.has(&object.file, &object.span) {
                if self.places.is_full() {
                    return cx.unsupported(format!("following more than {MAX_PLACES} ELF objects in one run"));
                }
                Arc::make_mut(&mut self.places).record(&object.file, object.span.clone());
            }
            if let Some(index) = self.space_mut(cx.space()).objects.add(object) {
                cx.announce(ProcessChange::Loaded(index));
            }
        }
    }

    /// Serves `munmap`.
    pub(in crate::os::linux) fn unmap(&mut self, cx: &mut Context, start: u64, size: u64) -> SysResult<u64> {
        let pages = whole_pages(cx, start, size).filter(|pages| !pages.is_empty()).ok_or(Errno(EINVAL))?;
        if would_split_too_many(cx, &pages) {
            return fail(ENOMEM);
        }
        let shared = shared_in(cx, &pages);
        self.shared_files.write_back_or_warn(cx, &shared)?;
        self.shared_files.mark_clean(cx, &shared);
        self.remove(cx, &pages);
        self.shared_files.release(cx, shared);
        Ok(0)
    }

    /// Unmaps pages. Any shared memory behind them must have been written back, and is still to be released.
    fn remove(&mut self, cx: &mut Context, pages: &Range<u64>) {
        if !pages.is_empty() && cx.memory().regions_in(pages).any(Region::is_programs_own) {
            cx.memory_mut().unmap(pages.clone());
            self.forget(cx, pages);
        }
    }

    /// Forgets what was known of pages that are no longer mapped.
    fn forget(&mut self, cx: &mut Context, pages: &Range<u64>) {
        cx.tell(Happening::Unmapped(pages.clone()));
        let space = self.space_mut(cx.space());
        space.objects.remove_within(pages);
        space.fork_advice.forget(pages);
        if pages.end > Layout::of(cx.xlen()).mappings.start {
            space.search_starts.note_freed(pages.start);
        }
    }

    /// Serves `mremap`.
    pub(in crate::os::linux) fn remap(&mut self, cx: &mut Context, arguments: [u64; 6]) -> SysResult<u64> {
        let Remapping { old, new_size, kind, flags } = Remapping::check(cx, arguments)?;
        let kept = old.start..old.start + new_size.min(old.end - old.start);
        let grown = whole_pages(cx, old.start, new_size).map(|pages| kept.end..pages.end);
        let is_free = |added: &Range<u64>| {
            added.is_empty() || cx.memory().regions_in(added).next().is_none() && !self.places.is_taken(added)
        };
        let stays =
            flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) == 0 && !old.is_empty() && grown.as_ref().is_some_and(is_free);
        let new = if stays {
            old.start..old.start + new_size
        } else if flags & MREMAP_FIXED != 0 {
            fixed_pages(cx, arguments[4], new_size, true)?
        } else if flags & MREMAP_MAYMOVE != 0 {
            self.choose_pages(cx, 0, new_size, !kind.allows(Access::Write))?
        } else {
            return fail(ENOMEM);
        };
        let (cut_off, replaced) = (kept.end..old.end, if stays { 0..0 } else { new.clone() });
        let growth = if flags & MREMAP_DONTUNMAP == 0 { new_size - (kept.end - kept.start) } else { new_size };
        let is_data = kind.allows(Access::Write) && cx.memory().shared_key(old.start).is_none();
        if !stays && !has_room_for_regions(cx)
            || would_split_too_many(cx, &cut_off)
            || growth > 0 && !may_grow(cx, growth, &replaced, is_data)
        {
            return fail(ENOMEM);
        }
        let shared: BTreeSet<_> = &shared_in(cx, &cut_off) | &shared_in(cx, &replaced);
        self.shared_files.write_back_or_warn(cx, &shared)?;
        self.shared_files.mark_clean(cx, &shared);

        // What is added goes on from the last page that is kept, or from the first of a mapping that is duplicated.
        let last_page = kept.end.max(old.start + PAGE) - PAGE;
        let backing = cx.memory().backings(&(last_page..last_page + PAGE)).next().map(|(_, backing)| backing.clone());
        self.remove(cx, &cut_off);
        self.remove(cx, &replaced);
        if !self.space(cx.space()).fork_advice.is_empty() {
            self.space_mut(cx.space()).fork_advice.copy(old.start, &new);
        }
        let added = new.start + (kept.end - kept.start)..new.end;
        if !stays && !kept.is_empty() {
            self.relocate(cx, &kept, new.start, flags & MREMAP_DONTUNMAP != 0)?;
        }
        if !added.is_empty() {
            add_region(cx, &added, kind)?;
            if let Some(backing) = backing {
                set_backing(cx, &added, backing.moved(old.start, new.start));
            }
        }
        self.shared_files.release(cx, shared);
        Ok(new.start)
    }

    /// Moves pages to a place that is free. If the mapping is to remain, it is left as if it had just been made.
    fn relocate(&mut self, cx: &mut Context, from: &Range<u64>, to: u64, remains: bool) -> SysResult<()> {
        let moved = |pages: &Range<u64>| pages.start - from.start + to..pages.end - from.start + to;
        let regions: Vec<_> = cx.memory().regions_in(from).cloned().collect();
        let backings: Vec<_> = cx.memory().backings(from).map(|(run, backing)| (run, backing.clone())).collect();
        cx.memory_mut().relocate(from.clone(), to);
        cx.tell(Happening::Moved { from: from.start, to: moved(from) });
        for (run, backing) in &backings {
            tell_if_shared(cx, &moved(run), &backing.moved(from.start, to));
        }
        if !remains {
            self.forget(cx, from);
            return Ok(());
        }
        for region in regions {
            add_region(cx, &(region.start.0.max(from.start)..region.end().0.min(from.end)), region.kind)?;
        }
        backings.into_iter().for_each(|(run, backing)| set_backing(cx, &run, backing));
        Ok(())
    }
}

/// Describes the object whose code lies in these pages, if their file is an ELF that is mapped as a loader maps one.
fn object_in(pages: &Range<u64>, backing: &Backing, xlen: Xlen) -> Result<Option<MappedObject>, ImageError> {
    let Source::Private(file) = &backing.source else { return Ok(None) };
    let headers = Headers::read(file)?;
    Ok(headers.bias_of_code(pages, backing.offset_at(pages.start)).filter(|_| headers.xlen == xlen).map(|bias| {
        let span = headers.span().start.wrapping_add(bias)..headers.span().end.wrapping_add(bias);
        let (path, file) = (backing.path.clone(), file.clone());
        MappedObject { path, file, bias, span, role: ObjectRole::Library, is_mapped: true }
    }))
}

/// The arguments of `mremap`, once they are known to be valid.
struct Remapping {
    /// The pages as they are. With none, a shared mapping is to be duplicated from here on.
    old: Range<u64>,
    new_size: u64,
    /// The kind of the last page that is kept, which any new pages get too.
    kind: RegionKind,
    flags: u64,
}

impl Remapping {
    fn check(cx: &Context, [start, old_size, new_size, flags, target, _]: [u64; 6]) -> Result<Self, Errno> {
        let flags = u64::from(flags as u32);
        let sizes = old_size.checked_next_multiple_of(PAGE).zip(new_size.checked_next_multiple_of(PAGE));
        let Some((old_size, new_size @ 1..)) = sizes else { return Err(Errno(EINVAL)) };
        let old = start..start.checked_add(old_size).ok_or(Errno(EINVAL))?;
        let overlaps_target = target < old.end && start < target.saturating_add(new_size);
        if flags & !(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP) != 0
            || flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) != 0 && flags & MREMAP_MAYMOVE == 0
            || flags & MREMAP_DONTUNMAP != 0 && old_size != new_size
            || flags & MREMAP_FIXED != 0 && (overlaps_target || whole_pages(cx, target, new_size).is_none())
            || !start.is_multiple_of(PAGE)
        {
            return Err(Errno(EINVAL));
        }
        let kept = start..start.checked_add(old_size.min(new_size).max(PAGE)).ok_or(Errno(EFAULT))?;
        let last =
            cx.memory().regions_in(&kept).last().filter(|_| cx.memory().is_mapped(&kept)).ok_or(Errno(EFAULT))?;
        // musl finds the end of the main stack by growing each page in place, until it gets another error than this.
        if !cx.memory().regions_in(&kept).all(Region::is_programs_own) {
            return Err(Errno(ENOMEM));
        }
        if old.is_empty() && shared_in(cx, &kept).is_empty() {
            return Err(Errno(EINVAL));
        }
        Ok(Self { old, new_size, kind: last.kind.clone(), flags })
    }
}

/// Fails unless `mmap` can have these flags and this size.
fn check_flags(cx: &mut Context, flags: u64, size: u64) -> SysResult<()> {
    let is_file = flags & MAP_ANONYMOUS == 0;
    match flags & MAP_TYPE {
        _ if size == 0 => return fail(EINVAL),
        MAP_SHARED | MAP_PRIVATE => {}
        MAP_SHARED_VALIDATE if is_file && flags as u32 as u64 & !KNOWN_FLAGS != 0 => return fail(EOPNOTSUPP),
        MAP_SHARED_VALIDATE if is_file => {}
        _ => return fail(EINVAL),
    }
    if flags & MAP_HUGETLB != 0 {
        // No huge pages have been set aside, as on most systems.
        return fail(if is_file { EINVAL } else { ENOMEM });
    }
    if flags & MAP_GROWSDOWN != 0 {
        cx.unsupported("the growth of a mapping with MAP_GROWSDOWN");
    }
    Ok(())
}

/// Checks the pages of a mapping at a fixed address.
fn fixed_pages(cx: &mut Context, start: u64, size: u64, may_replace: bool) -> SysResult<Range<u64>> {
    if !start.is_multiple_of(PAGE) {
        return fail(EINVAL);
    }
    let pages = whole_pages(cx, start, size).filter(|_| has_room_for_regions(cx)).ok_or(Errno(ENOMEM))?;
    if !may_replace && cx.memory().regions_in(&pages).next().is_some() {
        return fail(EEXIST);
    }
    if !cx.memory().regions_in(&pages).all(Region::is_programs_own) {
        cx.unsupported("a fixed mapping over a core's first stack, a script's buffer or local memory");
        return fail(EEXIST);
    }
    Ok(pages)
}

/// Maps free pages as zeros.
fn add_region(cx: &mut Context, pages: &Range<u64>, kind: RegionKind) -> SysResult<()> {
    if !cx.memory_mut().map(Region { start: Address(pages.start), size: pages.end - pages.start, kind }) {
        return fail(ENOMEM);
    }
    cx.tell(Happening::Mapped(pages.clone()));
    Ok(())
}

fn set_backing(cx: &mut Context, pages: &Range<u64>, backing: Backing) {
    tell_if_shared(cx, pages, &backing);
    cx.memory_mut().set_backing(pages.clone(), backing);
}

fn tell_if_shared(cx: &mut Context, pages: &Range<u64>, backing: &Backing) {
    if let Source::Shared { id, .. } = backing.source {
        cx.tell(Happening::Shared {
            bytes: pages.clone(),
            object: id.number(),
            offset: backing.offset_at(pages.start),
        });
    }
}
