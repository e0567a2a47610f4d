//! Where translated code lies, and how it finds the targets of its jumps.

use std::cell::Cell;

use dynasmrt::mmap::{ExecutableBuffer, MutableBuffer};
use rustc_hash::FxHashMap;

pub(super) const ENTRIES: usize = 4096;
/// Translations share their pages, since the host's caches would otherwise hold all their starts in the same few sets.
const CHUNK: usize = 128 << 10;
const ALIGNMENT: usize = 64;

/// Names a choice of the guest's registers that are in the host's. Code with one layout passes them on as they are.
pub(super) type Layout = u32;
/// All are in the core.
pub(super) const NO_LAYOUT: Layout = 0;
/// That of every region which would gain little from its own.
pub(super) const COMMON_LAYOUT: Layout = 1;

/// Where a block's host code is.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub(super) struct Entry {
    pub pc: u64,
    /// `NO_LAYOUT` if it has no code.
    pub layout: Layout,
    /// With the layout's registers loaded, and with all in the core.
    pub inner: *const u8,
    pub outer: *const u8,
}

impl Entry {
    const fn none(pc: u64) -> Self {
        Self { pc, layout: NO_LAYOUT, inner: std::ptr::null(), outer: std::ptr::null() }
    }
}

/// It has no code, so it must not equal an address that is looked up in its place.
const fn empty(index: usize) -> Entry {
    Entry::none(2 * (index as u64 ^ 1))
}

/// It must outlive its translations. Whoever drops one removes its entries.
#[derive(Default)]
pub(crate) struct Directory {
    /// One for each target of a jump that leaves its region. The code holds pointers to them.
    links: FxHashMap<u64, Box<Cell<Entry>>>,
    /// For jumps to a register: the latest targets that were not found here.
    recent: Vec<Entry>,
    layouts: Layout,
    chunks: Vec<ExecutableBuffer>,
}

impl Directory {
    pub(super) fn link(&mut self, pc: u64) -> &Cell<Entry> {
        self.links.entry(pc).or_insert_with(|| Box::new(Cell::new(Entry::none(pc))))
    }

    pub(super) fn recent(&mut self) -> *const Entry {
        self.recent.extend((self.recent.len()..ENTRIES).map(empty));
        self.recent.as_ptr()
    }

    pub(super) fn new_layout(&mut self) -> Layout {
        self.layouts = self.layouts.max(COMMON_LAYOUT) + 1;
        self.layouts
    }

    #[inline]
    pub(super) fn note(&mut self, entry: Entry) {
        self.recent[(entry.pc >> 1) as usize % ENTRIES] = entry;
    }

    pub fn remove(&mut self, pc: u64) {
        self.links.get(&pc).into_iter().for_each(|link| link.set(Entry::none(pc)));
        let index = (pc >> 1) as usize % ENTRIES;
        self.recent.get_mut(index).filter(|entry| entry.pc == pc).into_iter().for_each(|entry| *entry = empty(index));
    }

    /// The bytes of all the code that it has held.
    pub fn size(&self) -> usize {
        self.chunks.len() * CHUNK
    }

    /// `None` if the host does not let a program make code. Earlier code may then be lost too.
    pub(super) fn place(&mut self, bytes: &[u8]) -> Option<*const u8> {
        let end = |chunk: &ExecutableBuffer| chunk.len().next_multiple_of(ALIGNMENT);
        let (start, mut chunk) = match self.chunks.pop_if(|chunk| end(chunk) + bytes.len() <= CHUNK) {
            Some(chunk) => (end(&chunk), chunk.make_mut().ok()?),
            None => (0, MutableBuffer::new(bytes.len().max(CHUNK)).ok()?),
        };
        chunk.set_len(start + bytes.len());
        chunk[start..].copy_from_slice(bytes);
        Some(self.chunks.push_mut(chunk.make_exec().ok()?)[start..].as_ptr())
    }
}
