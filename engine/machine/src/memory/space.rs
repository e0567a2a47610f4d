//! The guest's address space: which regions exist, and what they hold. This is state; the caches are not.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::pages::{PAGE_BITS, PAGE_SIZE, Pages};
use crate::types::Incidental;
use crate::{Access, Address, CoreId, Fault};

/// Written pages, in all memories together.
pub(crate) const MAX_RESIDENT_BYTES: u64 = 8 << 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RegionKind {
    Segment {
        write: bool,
        execute: bool,
    },
    /// The scratchpad: each core sees its own.
    Local,
    Stack(CoreId),
    Buffer(Arc<str>),
    /// What a Linux program asked for. Neighbours of one kind merge.
    Mapping {
        read: bool,
        write: bool,
        execute: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: Address,
    pub size: u64,
    pub kind: RegionKind,
}

impl Region {
    pub fn end(&self) -> Address {
        self.start.offset(self.size)
    }

    fn allows(&self, access: Access) -> bool {
        let [read, write, execute] = match self.kind {
            RegionKind::Segment { write, execute } => [true, write, execute],
            RegionKind::Mapping { read, write, execute } => [read, write, execute],
            _ => [true, true, false],
        };
        [read, write, execute][access as usize]
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Space {
    /// Sorted and disjoint. Protection is by page: a page allows what any region on it allows.
    regions: Arc<Vec<Region>>,
    global: Pages,
    local: Vec<Pages>,
    local_pages: Vec<Range<u64>>,
    /// The bytes that peripherals hide.
    pub(super) hidden: Vec<Range<u64>>,
    /// The sum of the stores' own counts, kept so that a write need not add up a thousand of them.
    resident: Incidental<u64>,
    copied: Incidental<u64>,
    copying: Incidental<Duration>,
}

impl Space {
    pub fn new(cores: usize) -> Self {
        Self {
            regions: Arc::default(),
            global: Pages::default(),
            local: vec![Pages::default(); cores],
            local_pages: Vec::new(),
            hidden: Vec::new(),
            resident: Incidental(0),
            copied: Incidental(0),
            copying: Incidental(Duration::ZERO),
        }
    }

    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    /// How many pages have been copied because a snapshot shared them.
    pub fn copied(&self) -> u64 {
        self.copied.0
    }

    /// How long that has taken. It is mostly the host's faults on fresh memory, whose cost differs tenfold between hosts.
    pub fn copying(&self) -> Duration {
        self.copying.0
    }

    /// How many pages have been written to.
    pub fn resident(&self) -> u64 {
        self.resident.0
    }

    /// The memory that it would keep alive beside another.
    pub fn bytes_not_in(&self, other: &Self) -> u64 {
        let none = Pages::default();
        let local = self.local.iter().zip(other.local.iter().chain(std::iter::repeat(&none)));
        local.chain([(&self.global, &other.global)]).map(|(ours, theirs)| ours.bytes_not_in(theirs)).sum()
    }

    fn overlapping(&self, start: u64, end: u64) -> impl Iterator<Item = &Region> {
        let first = self.regions.partition_point(|region| region.end().0 <= start);
        self.regions[first..].iter().take_while(move |region| region.start.0 < end)
    }

    /// Adds a region, unless it overlaps another. Local memory shares no page with other regions.
    #[must_use]
    pub fn map(&mut self, region: Region) -> bool {
        let Some(end) = region.start.0.checked_add(region.size).filter(|&end| end <= u64::MAX - PAGE_SIZE as u64)
        else {
            return false;
        };
        let pages = region.start.0 >> PAGE_BITS..end.div_ceil(PAGE_SIZE as u64);
        let local = region.kind == RegionKind::Local;
        let claimed = if local { pages.start << PAGE_BITS..pages.end << PAGE_BITS } else { region.start.0..end };
        let on_local_page = self.local_pages.iter().any(|local| pages.start < local.end && local.start < pages.end);
        if on_local_page || self.overlapping(claimed.start, claimed.end).next().is_some() {
            return false;
        }
        if local {
            self.local_pages.push(pages);
        }
        let at = self.regions.partition_point(|other| other.start < region.start);
        let regions = Arc::make_mut(&mut self.regions);
        regions.insert(at, region);
        for second in [at + 1, at].into_iter().filter(|&second| second > 0) {
            if let Some([a, b]) = regions.get_mut(second - 1..=second)
                && matches!(a.kind, RegionKind::Mapping { .. })
                && (a.end(), &a.kind) == (b.start, &b.kind)
            {
                a.size += b.size;
                regions.remove(second);
            }
        }
        true
    }

    /// Maps the parts of the range that nothing else has.
    pub fn map_gaps(&mut self, range: Range<u64>, kind: &RegionKind) {
        let on_pages = |region: &Region| match region.kind {
            RegionKind::Local => {
                (region.start.0 & !(PAGE_SIZE as u64 - 1), region.end().0.next_multiple_of(PAGE_SIZE as u64))
            }
            _ => (region.start.0, region.end().0),
        };
        let taken: Vec<_> = self.overlapping(range.start, range.end).map(on_pages).collect();
        let mut start = range.start;
        for (from, to) in taken.into_iter().chain([(range.end, range.end)]) {
            if start < from {
                _ = self.map(Region { start: Address(start), size: from - start, kind: kind.clone() });
            }
            start = to;
        }
    }

    /// Takes the range out of the program's own regions, and gives the parts. The script's buffers, the stacks and local memory stay.
    pub(super) fn cut(&mut self, range: &Range<u64>) -> Vec<Region> {
        let first = self.regions.partition_point(|region| region.end().0 <= range.start);
        let count = self.overlapping(range.start, range.end).count();
        let (mut kept, mut taken) = (Vec::new(), Vec::new());
        for region in &self.regions[first..first + count] {
            let part = |start: u64, end: u64| {
                (start < end).then(|| Region { start: Address(start), size: end - start, kind: region.kind.clone() })
            };
            let (start, end) = (region.start.0, region.end().0);
            if matches!(region.kind, RegionKind::Segment { .. } | RegionKind::Mapping { .. }) {
                kept.extend([part(start, range.start), part(range.end, end)].into_iter().flatten());
                taken.extend(part(start.max(range.start), end.min(range.end)));
            } else {
                kept.push(region.clone());
            }
        }
        Arc::make_mut(&mut self.regions).splice(first..first + count, kept);
        taken
    }

    /// Lets go of the global pages that the range touches, which then read as zeros.
    pub(super) fn release(&mut self, range: Range<u64>) {
        self.resident.0 -= self.global.release(range.start >> PAGE_BITS..range.end.div_ceil(PAGE_SIZE as u64));
    }

    pub(super) fn grow(&mut self, cores: usize) {
        self.local.resize(cores, Pages::default());
    }

    pub(super) fn is_hidden(&self, start: u64, end: u64) -> bool {
        self.hidden.iter().any(|hidden| hidden.start < end && start < hidden.end)
    }

    /// The first aligned place in `within` for `size` bytes, at least `gap` away from every region.
    pub fn find_room(&self, within: Range<u64>, size: u64, align: u64, gap: u64) -> Option<Address> {
        let mut start = within.start.checked_next_multiple_of(align)?;
        for region in self.overlapping(within.start.saturating_sub(gap), u64::MAX) {
            if start.checked_add(size)?.checked_add(gap)? <= region.start.0 {
                break;
            }
            start = start.max(region.end().0.checked_add(gap)?.checked_next_multiple_of(align)?);
        }
        (start.checked_add(size)? <= within.end).then_some(Address(start))
    }

    /// Whether every page of the range allows the access. The fault names the whole access.
    pub fn check(&self, access: Access, address: u64, size: u64) -> Result<(), Fault> {
        let unmapped = Fault::Unmapped { access, address: Address(address), size };
        let Some(end) = address.checked_add(size).filter(|&end| !self.is_hidden(address, end)) else {
            return Err(unmapped);
        };
        let mut at = address;
        while at < end {
            let page = at & !(PAGE_SIZE as u64 - 1);
            let mut regions = self.overlapping(page, page.saturating_add(PAGE_SIZE as u64)).peekable();
            if regions.peek().is_none() {
                return Err(unmapped);
            }
            let Some(region) = regions.find(|region| region.allows(access)) else {
                return Err(Fault::Protected { access, address: Address(address), size });
            };
            at = region.end().0.next_multiple_of(PAGE_SIZE as u64);
        }
        Ok(())
    }

    pub fn is_local(&self, page: u64) -> bool {
        self.local_pages.iter().any(|pages| pages.contains(&page))
    }

    pub(super) fn page(&self, core: CoreId, page: u64) -> &[u8; PAGE_SIZE] {
        if self.is_local(page) { &self.local[core.index()] } else { &self.global }.get(page)
    }

    pub(super) fn page_mut(&mut self, core: CoreId, page: u64) -> Result<&mut [u8; PAGE_SIZE], Fault> {
        let pages = if self.is_local(page) { &mut self.local[core.index()] } else { &mut self.global };
        match pages.is_shared(page) {
            Some(false) => {}
            Some(true) => {
                let start = Instant::now();
                pages.get_mut(page);
                (self.copied.0, self.copying.0) = (self.copied.0 + 1, self.copying.0 + start.elapsed());
            }
            None if self.resident.0 < MAX_RESIDENT_BYTES >> PAGE_BITS => self.resident.0 += 1,
            None => return Err(Fault::Limit { what: "bytes of guest memory", limit: MAX_RESIDENT_BYTES }),
        }
        Ok(pages.get_mut(page))
    }

    pub(super) fn clear_local(&mut self, core: CoreId) {
        self.resident.0 -= std::mem::take(&mut self.local[core.index()]).resident();
    }
}

/// Splits an access at page boundaries: each page's number, the bytes within it, and the bytes of the access.
pub(super) fn pieces(address: u64, size: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address + done as u64;
        let offset = at as usize % PAGE_SIZE;
        let length = (size - done).min(PAGE_SIZE - offset);
        done += length;
        (length > 0).then(|| (at >> PAGE_BITS, offset..offset + length, done - length..done))
    })
}
