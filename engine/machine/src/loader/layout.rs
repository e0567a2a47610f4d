//! Where the machine puts what the ELF does not place: buffers, objects, the heap, mappings and stacks.

use std::ops::Range;

use crate::base::{Address, CoreId, Xlen};
use crate::memory::{Memory, PAGE_SIZE, Region, RegionKind};

/// The number of bytes that are left unmapped around each stack, buffer and object, so that a large overrun faults before the
/// next one.
pub(crate) const GAP: u64 = 64 << 10;

/// The ranges in which room is sought for each use. On RV64 they lie above 4 GiB, so a pointer cut to 32 bits faults.
/// Their starts differ in the bits that index the TLB.
pub(crate) struct Layout {
    pub buffers: Range<u64>,
    /// Position-independent executables, loaders and libraries go here.
    pub objects: Range<u64>,
    /// The heap of a position-independent executable starts here.
    pub heap: u64,
    pub mappings: Range<u64>,
    /// Mappings that only reserve addresses go here when they find no other room.
    pub reservations: Range<u64>,
    pub stacks: Range<u64>,
}

impl Layout {
    pub fn of(xlen: Xlen) -> Self {
        match xlen {
            Xlen::Rv32 => Self {
                buffers: 0x5000_0000..0xfff0_0000,
                objects: 0x3e00_0000..0x5000_0000,
                heap: 0x0328_0000,
                mappings: 0x6000_0000..0xfff0_0000,
                reservations: 0..0,
                stacks: 0xb000_0000..0xfff0_0000,
            },
            Xlen::Rv64 => Self {
                buffers: 0x10_0000_0000..1 << 40,
                objects: 0x20_0610_0000..0x28_0000_0000,
                heap: 0x28_0328_0000,
                mappings: 0x30_0000_0000..1 << 40,
                reservations: 2 << 40..1 << 47,
                stacks: 0x7f_0000_0000..1 << 40,
            },
        }
    }
}

/// Gives the address that a launched function returns to. Nothing can be mapped there, and no likely overwrite of a
/// saved `ra` gives it.
#[inline]
pub(crate) fn return_address(xlen: Xlen) -> Address {
    Address(xlen.unsigned(0xffff_ffff_ffff_f5a6))
}

/// Maps a core's stack of at least `size` bytes, at the first place for stacks from `lowest` up.
pub(super) fn map_stack(memory: &mut Memory, xlen: Xlen, core: CoreId, lowest: u64, size: u64) -> Option<Range<u64>> {
    let (area, size) = (Layout::of(xlen).stacks, size.max(1).checked_next_multiple_of(PAGE_SIZE as u64)?);
    let start = memory.find_room(area.start.max(lowest)..area.end, size, PAGE_SIZE as u64, GAP)?;
    memory.map(Region { start, size, kind: RegionKind::Stack(core) }).then_some(start.0..start.0 + size)
}

/// Finds a place for a new buffer, away from everything else.
pub(crate) fn room_for_buffer(memory: &Memory, xlen: Xlen, size: u64, align: u64) -> Option<Address> {
    const PAGE: u64 = PAGE_SIZE as u64;
    let (Layout { buffers: area, mappings, .. }, size) = (Layout::of(xlen), size.checked_add(align)?);
    let find_from = |start: u64| memory.find_room(start..area.end, size, align.max(PAGE), GAP);
    // Buffers are never unmapped, so there is seldom room before the last.
    let regions = memory.regions();
    let below_mappings = &regions[..regions.partition_point(|region| region.start.0 < mappings.start)];
    let last_buffer = below_mappings.iter().rfind(|region| matches!(region.kind, RegionKind::Buffer(_)));
    let page =
        last_buffer.and_then(|last| find_from(last.start.0.max(area.start))).or_else(|| find_from(area.start))?;
    // A buffer is aligned no better than was asked, so that a kernel that assumes more is found out.
    Some(if align < PAGE { page.offset(align) } else { page })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::AddressSpace;

    #[test]
    fn a_buffer_is_aligned_as_asked_and_no_better() {
        let memory = Memory::new(AddressSpace::new(1));
        for align in [1, 16, 2048] {
            let start = room_for_buffer(&memory, Xlen::Rv64, 100, align).unwrap();
            assert_eq!(start.0.trailing_zeros(), align.trailing_zeros());
        }
        assert_eq!(room_for_buffer(&memory, Xlen::Rv32, 4 << 30, 1), None);
    }
}
