//! The shadow of one page of the guest's memory. It must not know where the page lies.

use std::ops::Range;

use kscript_machine::Access;
use kscript_machine::observe::PageMarks;

use super::marks::Marks;
use super::origin::{Cause, ExecutionPoint, Origin, Plane};
use super::pages::PAGE;
use super::taint_map::TaintMap;
use super::values::ChunkTaint;
use crate::guest::bytes::low_bytes;

/// The marks and the taint of one page's bytes.
#[derive(Clone)]
pub struct ShadowPage {
    marks: PageMarks,
    /// The taint map of each plane is made when a tainted value is first stored. A byte's bits in it count only while
    /// the byte has the plane's mark, so a clean store need not touch the map.
    taint: [Option<TaintMap>; 2],
    is_local: bool,
}

impl ShadowPage {
    /// Makes a page with no marks.
    pub(super) fn new(is_local: bool) -> Self {
        Self { marks: PageMarks::default(), taint: [None, None], is_local }
    }

    #[inline(always)]
    pub fn is_local(&self) -> bool {
        self.is_local
    }

    pub(super) fn marks(&self) -> &PageMarks {
        &self.marks
    }

    /// Says whether the page is a global one whose bytes have no marks.
    pub(super) fn is_blank(&self) -> bool {
        !self.is_local && self.marks.cells().chunks(64).all(|part| Marks::union_of(part) == Marks::NONE)
    }

    /// Returns the marks of the byte at an address in this page.
    #[inline(always)]
    pub fn marks_at(&self, address: u64) -> Marks {
        Marks(self.marks.cells()[address as usize % PAGE].get())
    }

    /// Lists the marks of the bytes at some offsets.
    #[inline(always)]
    pub(super) fn each(&self, offsets: Range<usize>) -> impl DoubleEndedIterator<Item = Marks> + ExactSizeIterator {
        self.marks.cells()[offsets].iter().map(|marks| Marks(marks.get()))
    }

    #[inline(always)]
    pub(super) fn union_of(&self, offsets: Range<usize>) -> Marks {
        if offsets.len() <= 8 && !offsets.is_empty() {
            return Marks::union_of_word(self.marks.word_at(offsets.start as u64) & low_bytes(offsets.len()));
        }
        Marks::union_of(&self.marks.cells()[offsets])
    }

    /// Returns the union of the marks of 1 to 8 bytes, and whether they are all read-only.
    #[inline(always)]
    pub fn scalar_marks(&self, address: u64, size: usize) -> (Marks, bool) {
        match self.marks.word_at(address) & low_bytes(size) {
            0 => (Marks::NONE, false),
            word => (Marks::union_of_word(word), word == Marks::NO_WRITE.in_each_byte() & low_bytes(size)),
        }
    }

    /// Does the same for the bytes at any offsets.
    #[inline(always)]
    pub fn run_marks(&self, offsets: Range<usize>) -> (Marks, bool) {
        let marks = self.union_of(offsets.clone());
        (marks, marks == Marks::NO_WRITE && self.each(offsets).all(|each| each == marks))
    }

    /// Says whether a clean scalar access of 1 to 8 bytes has no marks to report or to change.
    #[inline(always)]
    pub fn is_plain_scalar(&self, access: Access, address: u64, size: usize) -> bool {
        let notable = match access {
            Access::Write => const { Marks::notable_for(Access::Write).in_each_byte() },
            Access::Read | Access::Execute => const { Marks::notable_for(Access::Read).in_each_byte() },
        };
        self.marks.word_at(address) & low_bytes(size) & notable == 0
    }

    #[inline(always)]
    pub(super) fn fill(&mut self, offsets: Range<usize>, marks: Marks) {
        self.marks.cells()[offsets].iter().for_each(|byte| byte.set(marks.0));
    }

    /// Takes some marks off each byte and adds others.
    #[inline(always)]
    pub(super) fn edit(&mut self, offsets: Range<usize>, removed: Marks, added: Marks) {
        self.marks.cells()[offsets].iter().for_each(|byte| byte.update(|marks| marks & !removed.0 | added.0));
    }

    /// Adds the taint of the bytes at some offsets to a chunk, from its byte `first_index` on. `start` is the address
    /// of the first. `ShadowMemory::read_taint` explains the rest.
    #[inline]
    pub(super) fn read_taint(
        &self,
        (start, offsets): (u64, Range<usize>),
        reader: ExecutionPoint,
        may_read_anything: bool,
        chunk: &mut ChunkTaint,
        first_index: usize,
    ) {
        let undefined = if may_read_anything { Marks::UNWRITTEN } else { Marks::UNWRITTEN | Marks::NO_READ };
        for (distance, marks) in self.each(offsets.clone()).enumerate() {
            let (offset, index) = (offsets.start + distance, first_index + distance);
            if marks.has_any(undefined) {
                let cause = if marks.has_any(Marks::UNWRITTEN) { Cause::Unwritten } else { Cause::PastEnd };
                chunk.bits[Plane::Undefined][index] = 0xff;
                chunk.origins[Plane::Undefined]
                    .get_or_insert_with(|| Origin::new(cause, reader, start + distance as u64));
                continue;
            }
            for plane in Plane::BOTH {
                if marks.has_any(Marks::tainted_in(plane))
                    && let Some(map) = &self.taint[plane]
                {
                    chunk.bits[plane][index] = map.bytes()[offset];
                    chunk.origins[plane].get_or_insert_with(|| map.origin_of_byte(offset));
                }
            }
        }
    }

    /// Taints the clean bytes from an address on, as `ShadowMemory::write_taint` does.
    #[inline]
    pub(super) fn write_taint(
        &mut self,
        start: u64,
        plane: Plane,
        taint_bits: &[u8],
        origin: Origin,
        visit: &mut impl FnMut(u64, Marks),
    ) {
        let (first, plane_mark, cells) = (start as usize % PAGE, Marks::tainted_in(plane), self.marks.cells());
        let map = self.taint[plane].get_or_insert_with(|| TaintMap::new(PAGE, false));
        // Bits that no longer count must not make the first word keep its old origin.
        for offset in (first / 8 * 8..first).filter(|&offset| !Marks(cells[offset].get()).has_any(plane_mark)) {
            map.clear(8 * offset..8 * offset + 8);
        }
        map.copy_from(first, taint_bits, origin);
        for ((address, byte), _) in (start..).zip(&cells[first..]).zip(taint_bits).filter(|(_, bits)| **bits != 0) {
            let marks = Marks(byte.get());
            visit(address, marks);
            if plane != Plane::Undefined || !marks.has_any(Marks::PERIPHERAL) {
                byte.set((marks | plane_mark).0);
            }
        }
    }
}
