//! Gives each byte of each process a *location*, which is the same in two processes only for memory that they share.
//!
//! The detector keeps its histories by location. This module must not know what a history is.

use std::ops::Range;

use kscript_machine::ProcessId;
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::guest::bytes::span;
use crate::shadow::PAGE;

/// A Linux process's addresses have no more bits than this, so the higher bits of a location can name its space.
const ADDRESS_BITS: u32 = 47;
/// The locations of shared pages start here, where those of the last possible space would.
const FIRST_SHARED: u64 = u64::MAX << ADDRESS_BITS;

/// The location of each shared page that has been used, by its object and its offset there.
#[derive(Default)]
pub struct Locations(FxHashMap<(u64, u64), u64>);

impl Locations {
    /// Returns the location of a byte as the present core sees it.
    #[inline(always)]
    pub fn of(&mut self, address: u64, context: &Context) -> u64 {
        let space = context.space();
        if !space.shared.is_empty()
            && let Some(shared) = space.shared.get(&address)
        {
            return self.of_shared(shared.object, address.wrapping_sub(shared.base));
        }
        private(space.id, &(address..address)).start
    }

    /// Returns the locations of some bytes that lie within one page.
    pub fn of_run(&mut self, bytes: &Range<u64>, context: &Context) -> Range<u64> {
        span(self.of(bytes.start, context), bytes.end - bytes.start)
    }

    #[inline(never)]
    fn of_shared(&mut self, object: u64, offset: u64) -> u64 {
        let next = FIRST_SHARED + (self.0.len() * PAGE) as u64;
        *self.0.entry((object, offset / PAGE as u64)).or_insert(next) + offset % PAGE as u64
    }
}

/// Returns the locations of bytes that an address space does not share.
#[inline(always)]
pub fn private(space: ProcessId, bytes: &Range<u64>) -> Range<u64> {
    span(bytes.start.wrapping_add(u64::from(space.0) << ADDRESS_BITS), bytes.end.saturating_sub(bytes.start))
}

/// Returns the locations of all that an address space does not share.
pub fn all_private(space: ProcessId) -> Range<u64> {
    private(space, &(0..1 << ADDRESS_BITS))
}

#[cfg(test)]
mod tests {
    use kscript_machine::Time;

    use super::*;
    use crate::context::{SharedMemory, Space};
    use crate::program::Program;
    use crate::shadow::ShadowMemory;

    /// Returns the context of a process that has mapped two pages of one file at `base`.
    fn process(id: u32, base: u64) -> Context {
        let mut space = Space::new(ProcessId(id), Program::default(), ShadowMemory::new(&[]), Time(0));
        space.shared.insert(span(base, 0x2000), SharedMemory { object: 7, base, is_writable: true });
        Context::with_space(space)
    }

    #[test]
    fn two_processes_meet_only_in_shared_memory_wherever_each_has_mapped_it() {
        let (first, second, mut locations) = (process(0, 0x10000), process(1, 0x50000), Locations::default());
        assert_eq!(locations.of(0x11008, &first), locations.of(0x51008, &second));
        assert_ne!(locations.of(0x10008, &first), locations.of(0x51008, &second));
        assert_ne!(locations.of(0x90000, &first), locations.of(0x90000, &second));
    }
}
