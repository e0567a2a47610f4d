//! The memory map: which ranges of addresses exist, and which accesses each allows. It holds no contents.

use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;

use super::pages::{PAGE_BITS, PAGE_SIZE, pages_of};
use crate::base::{Access, Address, CoreId, Fault};

const PAGE: u64 = PAGE_SIZE as u64;

/// What a region is for, which also decides its permissions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RegionKind {
    /// A segment of the ELF, or a board's RAM. It can always be read.
    Segment { write: bool, execute: bool },
    /// Local memory, of which each core sees its own copy.
    Local,
    /// The stack of one of the device's cores.
    Stack(CoreId),
    /// A buffer that a script made, with its name.
    Buffer(Arc<str>),
    /// Memory that a Linux program asked for. Neighbours with the same permissions merge.
    Mapping { read: bool, write: bool, execute: bool },
}

/// A mapped range of addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: Address,
    pub size: u64,
    pub kind: RegionKind,
}

impl Region {
    /// The address just past the region's last byte.
    pub fn end(&self) -> Address {
        self.start.offset(self.size)
    }

    pub(super) fn bytes(&self) -> Range<u64> {
        self.start.0..self.end().0
    }

    /// The bytes that no other region may have. Local memory shares no page with other regions.
    fn claimed_bytes(&self) -> Range<u64> {
        if self.kind != RegionKind::Local {
            return self.bytes();
        }
        let pages = pages_of(&self.bytes());
        pages.start << PAGE_BITS..pages.end << PAGE_BITS
    }

    /// A region of the same kind with other bounds, unless it would be empty.
    fn part(&self, start: u64, end: u64) -> Option<Self> {
        (start < end).then(|| Self { start: Address(start), size: end - start, kind: self.kind.clone() })
    }

    /// Whether a program may unmap or move the region. The script's buffers, the stacks and local memory are not the
    /// program's to change.
    pub(crate) fn is_programs_own(&self) -> bool {
        matches!(self.kind, RegionKind::Segment { .. } | RegionKind::Mapping { .. })
    }
}

impl RegionKind {
    pub(crate) fn allows(&self, access: Access) -> bool {
        let (read, write, execute) = match *self {
            RegionKind::Segment { write, execute } => (true, write, execute),
            RegionKind::Mapping { read, write, execute } => (read, write, execute),
            RegionKind::Local | RegionKind::Stack(_) | RegionKind::Buffer(_) => (true, true, false),
        };
        match access {
            Access::Read => read,
            Access::Write => write,
            Access::Execute => execute,
        }
    }
}

/// All the regions. Protection is by page: a page allows whatever any region on it allows.
#[derive(Clone, Default, PartialEq)]
pub(super) struct MemoryMap {
    /// The regions are sorted and disjoint. Snapshots share the list.
    regions: Arc<Vec<Region>>,
    /// The numbers of the pages that are local memory.
    local_pages: Vec<Range<u64>>,
    /// The bytes that peripherals hide.
    hidden: Vec<Range<u64>>,
    /// The parts of stacks that have other permissions than a stack's own, by their addresses.
    stack_protections: RangeMap<u64, RegionKind>,
}

impl MemoryMap {
    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    /// The index of the first region that ends after an address.
    fn first_reaching(&self, address: u64) -> usize {
        self.regions.partition_point(|region| region.end().0 <= address)
    }

    pub fn overlapping(&self, start: u64, end: u64) -> impl Iterator<Item = &Region> {
        self.regions[self.first_reaching(start)..].iter().take_while(move |region| region.start.0 < end)
    }

    /// Adds a region. Returns `false` if it would overlap another, or reach the last page of the address space.
    #[must_use]
    pub fn insert(&mut self, region: Region) -> bool {
        if region.start.0.checked_add(region.size).is_none_or(|end| end > u64::MAX - PAGE) {
            return false;
        }
        let (pages, claimed) = (pages_of(&region.bytes()), region.claimed_bytes());
        let is_on_local_page = self.local_pages.iter().any(|local| pages.start < local.end && local.start < pages.end);
        if is_on_local_page || self.overlapping(claimed.start, claimed.end).next().is_some() {
            return false;
        }
        if region.kind == RegionKind::Local {
            self.local_pages.push(pages);
        }
        let index = self.regions.partition_point(|other| other.start < region.start);
        let regions = Arc::make_mut(&mut self.regions);
        regions.insert(index, region);
        merge_with_next(regions, index);
        if index > 0 {
            merge_with_next(regions, index - 1);
        }
        true
    }

    /// Maps the parts of the range that no region has yet.
    pub fn fill_gaps(&mut self, range: Range<u64>, kind: &RegionKind) {
        let mut taken: Vec<_> = self.overlapping(range.start, range.end).map(Region::claimed_bytes).collect();
        // An empty range at the end closes the last gap.
        taken.push(range.end..range.end);
        let mut start = range.start;
        for next in taken {
            if start < next.start {
                _ = self.insert(Region { start: Address(start), size: next.start - start, kind: kind.clone() });
            }
            start = next.end;
        }
    }

    /// Removes a range from the program's segments and mappings, and returns the parts that were removed.
    pub fn cut(&mut self, range: &Range<u64>) -> Vec<Region> {
        let first = self.first_reaching(range.start);
        let affected = first..first + self.overlapping(range.start, range.end).count();
        let (mut kept, mut removed) = (Vec::new(), Vec::new());
        for region in &self.regions[affected.clone()] {
            let Range { start, end } = region.bytes();
            if region.is_programs_own() {
                kept.extend(region.part(start, range.start));
                kept.extend(region.part(range.end, end));
                removed.extend(region.part(start.max(range.start), end.min(range.end)));
            } else {
                kept.push(region.clone());
            }
        }
        Arc::make_mut(&mut self.regions).splice(affected, kept);
        removed
    }

    /// Gives the parts of stacks in a range the permissions of another kind of region.
    pub fn protect_stacks(&mut self, range: &Range<u64>, kind: &RegionKind) {
        let stacks =
            self.overlapping(range.start, range.end).filter(|region| matches!(region.kind, RegionKind::Stack(_)));
        let parts: Vec<_> = stacks.map(|stack| stack.start.0.max(range.start)..stack.end().0.min(range.end)).collect();
        for part in parts {
            self.stack_protections.insert(part, kind.clone());
        }
    }

    /// Gives one core's stack, if it has one, to another.
    pub fn hand_over_stack(&mut self, from: CoreId, to: CoreId) {
        if let Some(index) = self.regions.iter().position(|region| region.kind == RegionKind::Stack(from)) {
            Arc::make_mut(&mut self.regions)[index].kind = RegionKind::Stack(to);
        }
    }

    /// Gives the kind that decides a region's permissions at an address, and the address up to which it does.
    pub fn protection<'a>(&'a self, region: &'a Region, address: u64) -> (&'a RegionKind, u64) {
        let end = region.end().0;
        if !matches!(region.kind, RegionKind::Stack(_)) || self.stack_protections.is_empty() {
            return (&region.kind, end);
        }
        match self.stack_protections.overlapping(address..end).next() {
            Some((part, kind)) if part.start <= address => (kind, part.end.min(end)),
            Some((part, _)) => (&region.kind, part.start),
            None => (&region.kind, end),
        }
    }

    /// Whether every page of a range of whole pages has a region, whatever that allows.
    pub fn covers(&self, range: &Range<u64>) -> bool {
        let mut covered = range.start;
        for region in self.overlapping(range.start, range.end) {
            if region.start.0 - region.start.0 % PAGE > covered {
                return false;
            }
            covered = region.end().0.next_multiple_of(PAGE);
        }
        covered >= range.end
    }

    /// Makes these bytes count as unmapped, whichever region has them.
    pub fn hide(&mut self, bytes: Range<u64>) {
        self.hidden.push(bytes);
    }

    /// Whether any byte of the range is hidden.
    pub fn is_hidden(&self, start: u64, end: u64) -> bool {
        self.hidden.iter().any(|hidden| hidden.start < end && start < hidden.end)
    }

    pub fn is_local(&self, page: u64) -> bool {
        self.local_pages.iter().any(|pages| pages.contains(&page))
    }

    /// Finds the first aligned place in `within` for `size` bytes that is at least `gap` away from every region.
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

    /// Fails unless every page of the range allows the access. The fault names the whole access.
    pub fn check(&self, access: Access, address: u64, size: u64) -> Result<(), Fault> {
        let unmapped = Fault::Unmapped { access, address: Address(address), size };
        let Some(end) = address.checked_add(size).filter(|&end| !self.is_hidden(address, end)) else {
            return Err(unmapped);
        };
        let mut unchecked = address;
        while unchecked < end {
            let page_start = unchecked - unchecked % PAGE;
            let mut regions = self.overlapping(page_start, page_start.saturating_add(PAGE)).peekable();
            if regions.peek().is_none() {
                return Err(unmapped);
            }
            let mut protections = regions.map(|region| self.protection(region, page_start));
            let Some((_, allowed_end)) = protections.find(|(kind, _)| kind.allows(access)) else {
                return Err(Fault::Protected { access, address: Address(address), size });
            };
            unchecked = allowed_end.next_multiple_of(PAGE);
        }
        Ok(())
    }
}

/// Joins a mapping with the next region, if that is a mapping which adjoins it and has the same permissions.
fn merge_with_next(regions: &mut Vec<Region>, index: usize) {
    if let [first, second, ..] = &mut regions[index..]
        && matches!(first.kind, RegionKind::Mapping { .. })
        && first.end() == second.start
        && first.kind == second.kind
    {
        first.size += second.size;
        regions.remove(index + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAPPING: RegionKind = RegionKind::Mapping { read: true, write: true, execute: false };
    const READ_ONLY: RegionKind = RegionKind::Segment { write: false, execute: false };

    fn region(start: u64, end: u64, kind: RegionKind) -> Region {
        Region { start: Address(start), size: end - start, kind }
    }

    fn map_of(regions: &[Region]) -> MemoryMap {
        let mut map = MemoryMap::default();
        assert!(regions.iter().all(|region| map.insert(region.clone())));
        map
    }

    #[test]
    fn a_mapping_merges_with_both_its_neighbours() {
        let map = map_of(&[0x1000, 0x3000, 0x2000].map(|start| region(start, start + 0x1000, MAPPING)));
        assert_eq!(map.regions(), [region(0x1000, 0x4000, MAPPING)]);
    }

    #[test]
    fn no_region_shares_a_page_with_local_memory() {
        let mut map = map_of(&[region(0x2100, 0x2200, RegionKind::Local)]);
        assert!(!map.insert(region(0x2300, 0x2400, MAPPING)));
        map.fill_gaps(0x1000..0x4000, &MAPPING);
        let bytes: Vec<_> = map.regions().iter().map(Region::bytes).collect();
        assert_eq!(bytes, [0x1000..0x2000, 0x2100..0x2200, 0x3000..0x4000]);
    }

    #[test]
    fn a_cut_splits_a_mapping_and_spares_a_stack() {
        let stack = region(0x3000, 0x4000, RegionKind::Stack(CoreId(0)));
        let mut map = map_of(&[region(0x1000, 0x3000, MAPPING), stack.clone()]);
        assert_eq!(map.cut(&(0x2000..0x4000)), [region(0x2000, 0x3000, MAPPING)]);
        assert_eq!(map.regions(), [region(0x1000, 0x2000, MAPPING), stack]);
    }

    #[test]
    fn a_page_allows_what_any_region_on_it_allows() {
        let map = map_of(&[region(0x1000, 0x2010, READ_ONLY), region(0x2800, 0x2810, MAPPING)]);
        assert_eq!(map.check(Access::Write, 0x2000, 0x1000), Ok(()));
        assert!(matches!(map.check(Access::Write, 0x1fff, 2), Err(Fault::Protected { .. })));
        assert!(matches!(map.check(Access::Read, 0x2fff, 2), Err(Fault::Unmapped { .. })));
    }

    #[test]
    fn a_part_of_a_stack_can_be_protected() {
        let mut map = map_of(&[region(0x1000, 0x4000, RegionKind::Stack(CoreId(0)))]);
        map.protect_stacks(&(0x2000..0x3000), &READ_ONLY);
        let may_write = |address, size| map.check(Access::Write, address, size).is_ok();
        assert_eq!([may_write(0x1000, 0x1000), may_write(0x1fff, 2), may_write(0x3000, 8)], [true, false, true]);
        assert_eq!(map.check(Access::Read, 0x1000, 0x3000), Ok(()));
    }

    #[test]
    fn room_is_aligned_and_keeps_its_distance() {
        let map = map_of(&[region(0x1000, 0x2001, READ_ONLY), region(0x5000, 0x6000, READ_ONLY)]);
        assert_eq!(map.find_room(0x1000..0x9000, 0x1000, 0x1000, 0x100), Some(Address(0x3000)));
        assert_eq!(map.find_room(0x1000..0x9000, 0x2000, 0x1000, 0x100), Some(Address(0x7000)));
        assert_eq!(map.find_room(0x1000..0x8fff, 0x2000, 0x1000, 0x100), None);
    }
}
