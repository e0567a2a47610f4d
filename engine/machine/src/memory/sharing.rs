//! The methods of [`Memory`] that concern several processes: making and dropping their memory, and what they share.
//!
//! A process is named here by the id that its memory was made for. This module knows nothing of system calls.

use std::ops::Range;

use super::pages::{PAGE_BITS, PAGE_SIZE};
use super::{AddressSpace, Backing, FileContents, Memory, SharedId, Source};
use crate::base::{CoreId, Fault, ProcessId};

/// Processes.
impl Memory {
    /// Has a new core see a process's memory. A core that is never assigned sees the first process's.
    pub fn assign(&mut self, core: CoreId, process: ProcessId) {
        self.mmu.space_mut_in_place().assign(core, process);
    }

    /// Gives a new process, on a new core, a copy of the selected core's memory. They share each page until one of
    /// them writes to it. It gives `false` if the copy would pass the limit on the guest's memory.
    #[must_use]
    pub fn fork(&mut self, process: ProcessId, core: CoreId) -> bool {
        let parent = self.selected();
        let has_room = self.space().has_room_for(self.space().pages_of_copy(parent));
        if has_room {
            self.mmu.space_mut().fork(parent, process, core);
            self.code.note_copy(process);
        }
        has_room
    }

    /// Whether the limit on the guest's memory allows [`Self::adopt`].
    pub fn has_room_for(&self, prepared: &Self) -> bool {
        self.space().has_room_for(prepared.space().resident_pages())
    }

    /// Gives a new process, on a new core, the memory that was prepared for core 0 of another `Memory`.
    pub fn adopt(&mut self, prepared: &mut Self, process: ProcessId, core: CoreId) {
        self.mmu.space_mut_in_place().adopt(prepared.mmu.snapshot(), process, core);
    }

    /// Drops a process's memory, unless no other is left. If the selected core was its own, another is selected.
    pub fn remove_process(&mut self, process: ProcessId) {
        if process == self.space().current() {
            // The newest process is the likeliest to run next: it is the successor of an `execve`, or the parent.
            let Some(next) = self.space().newest_other() else { return };
            self.switch_to(self.space().first_core(next));
        }
        self.code.forget(process);
        self.mmu.space_mut_in_place().remove_process(process);
    }

    /// Selects a core of another process than the current one. A core whose process has ended cannot be selected.
    #[cold]
    pub(super) fn switch_to(&mut self, core: CoreId) {
        if self.space().has_process(self.space().owner(core)) {
            let previous = self.selected();
            self.mmu.switch_to(core);
            self.code.switch(self.mmu.space(), previous, core);
        }
    }

    /// Takes a range of decoded code that does not hold in the selected core's process.
    #[inline]
    pub fn take_foreign_code(&mut self) -> Option<Range<u64>> {
        self.code.take_foreign()
    }

    /// Gives the shared memory that the selected core sees at an address, by its number, and the offset in it.
    pub fn shared_key(&self, address: u64) -> Option<(u64, u64)> {
        let (id, page) = self.space().frame(self.selected(), address >> PAGE_BITS)?;
        Some((id.number(), page << PAGE_BITS | (address % PAGE_SIZE as u64)))
    }

    /// Whether a core sees shared memory at an address.
    pub fn is_shared(&self, core: CoreId, address: u64) -> bool {
        self.space().frame(core, address >> PAGE_BITS).is_some()
    }

    /// Whether a write at an address by one core is seen there by another, local memory apart.
    pub fn is_shared_between(&self, a: CoreId, b: CoreId, address: u64) -> bool {
        let frame = |core| self.space().frame(core, address >> PAGE_BITS);
        self.space().owner(a) == self.space().owner(b) || frame(a).is_some() && frame(a) == frame(b)
    }
}

/// Shared memory. It is made before it is first mapped, and lasts until it is dropped after its last mapping.
impl Memory {
    /// Makes shared memory that starts as a file's contents, unless the file has some already.
    pub fn share_file(&mut self, id: u64, contents: FileContents) {
        let size = contents.size();
        self.mmu.space_mut_in_place().add_shared(SharedId::File(id), Some(contents), size);
    }

    /// Makes shared memory of zeros.
    pub fn share_zeros(&mut self, id: u64, size: u64) {
        self.mmu.space_mut_in_place().add_shared(SharedId::Anonymous(id), None, size);
    }

    /// Lists the shared memory that a process maps, with repeats.
    pub fn shared_of(&self, process: ProcessId) -> impl Iterator<Item = SharedId> {
        self.space().shared_of(process)
    }

    /// Drops those of these pieces of shared memory that nothing maps any more, and lists them.
    pub fn drop_unmapped_shared(&mut self, candidates: impl IntoIterator<Item = SharedId>) -> Vec<SharedId> {
        self.mmu.space_mut_in_place().drop_unmapped_shared(candidates)
    }

    /// Whether a file has a shared mapping.
    pub fn is_shared_file(&self, id: u64) -> bool {
        self.space().has_shared(SharedId::File(id))
    }

    /// Lists the pages in a range of a file that were written through a mapping and not yet to the file, by offset.
    pub fn dirty_pages(&self, id: u64, bytes: Range<u64>) -> impl Iterator<Item = (u64, &[u8])> {
        self.space().dirty_pages(SharedId::File(id), bytes)
    }

    /// Notes that all the dirty pages of a shared file have been written to it.
    pub fn mark_clean(&mut self, id: u64) {
        if self.dirty_pages(id, 0..u64::MAX).next().is_some() {
            self.mmu.space_mut_for_shared().mark_clean(SharedId::File(id));
        }
    }

    /// Brings bytes that were read from a file at an offset up to date with what was written through its mappings.
    pub fn overlay_shared_file(&self, id: u64, offset: u64, bytes: &mut [u8]) {
        let end = offset.saturating_add(bytes.len() as u64);
        for (page_offset, page) in self.dirty_pages(id, offset..end) {
            let (from, to) = (page_offset.max(offset), end.min(page_offset + page.len() as u64));
            if from < to {
                let part = &page[(from - page_offset) as usize..(to - page_offset) as usize];
                bytes[(from - offset) as usize..][..part.len()].copy_from_slice(part);
            }
        }
    }

    /// Shows a write to a file in its shared mappings, if it has any.
    pub fn shared_file_written(&mut self, id: u64, offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        if !self.is_shared_file(id) || bytes.is_empty() {
            return Ok(());
        }
        let end = offset.saturating_add(bytes.len() as u64);
        if end > self.space().shared_size(SharedId::File(id)) {
            self.shared_file_resized(id, end)?;
        }
        self.change_shared(SharedId::File(id)).write_shared(SharedId::File(id), offset, bytes)
    }

    /// Shows a file's new size in its shared mappings, if it has any.
    pub fn shared_file_resized(&mut self, id: u64, size: u64) -> Result<(), Fault> {
        if !self.is_shared_file(id) {
            return Ok(());
        }
        self.change_shared(SharedId::File(id)).resize_shared(SharedId::File(id), size)
    }

    /// Returns the shared memory behind a range of whole pages to zeros, as far as it reaches.
    pub fn zero_shared(&mut self, range: Range<u64>) -> Result<(), Fault> {
        let part_of = |(run, backing): (Range<u64>, &Backing)| match backing.source {
            Source::Shared { id, .. } => Some((id, backing.offset_at(run.start), run.end - run.start)),
            Source::Private(_) => None,
        };
        for (id, offset, size) in self.backings(&range).filter_map(part_of).collect::<Vec<_>>() {
            self.change_shared(id).zero_shared(id, offset..offset + size)?;
        }
        Ok(())
    }

    fn change_shared(&mut self, id: SharedId) -> &mut AddressSpace {
        self.needs_attention |= self.code.note_shared_change(|frame| frame.0 == id);
        self.mmu.space_mut_for_shared()
    }
}
