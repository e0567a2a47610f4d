//! A direct-mapped software TLB, which maps the number of a guest page to the host's pointer to it.
//!
//! It only stores pointers and never follows one. Keeping them valid is the job of the `mmu` module.

use std::mem::offset_of;

use super::marks::ALL_MARKS;
use super::pages::{PAGE_BITS, PAGE_SIZE};
use crate::base::Access;

/// The number of entries in the TLB, which together cover 128 MB of guest memory. Only those in use take host memory.
pub(super) const ENTRIES: usize = 1 << 15;
/// No access spans this many pages. The longest is eight vector registers of 2 KB each.
const MAX_ACCESS_PAGES: usize = 16;
/// The lists of filled entries can name an entry many times. At this length, a flush empties them.
const MAX_FILLS: usize = 8 * ENTRIES;
/// No page has this number, so it is the tag of an entry that allows nothing.
const NO_PAGE: u64 = u64::MAX;

/// The guards of a page that allows any write.
static NO_GUARDS: [u8; PAGE_SIZE] = [0; PAGE_SIZE];

/// The translation of one page. Each tag is the page's number if the entry allows that access, and [`NO_PAGE`] if not.
///
/// A lookup takes the entry for the first byte of an access, and compares a tag with the page of the last byte. So one
/// comparison also rejects an access that reaches into the next page.
#[derive(Clone, Copy)]
// With a greater alignment, the allocator would have to write a new table's zeros itself.
#[repr(C, align(16))]
pub(super) struct Entry {
    read_tag: u64,
    write_tag: u64,
    /// These two equal the tags above if the page is in the mirror.
    mirrored_read_tag: u64,
    mirrored_write_tag: u64,
    /// Translated code adds this to a guest address to get the host's.
    addend: u64,
    host: *mut u8,
    /// Translated code adds this to the host's address of a byte to get that of its marks.
    marks_offset: u64,
    /// The same for its guard. A store needs only the read tag if the guards of all its bytes are zero.
    guards_offset: u64,
}

impl Entry {
    pub const READ_TAG: usize = offset_of!(Self, read_tag);
    pub const WRITE_TAG: usize = offset_of!(Self, write_tag);
    pub const MIRRORED_READ_TAG: usize = offset_of!(Self, mirrored_read_tag);
    pub const MIRRORED_WRITE_TAG: usize = offset_of!(Self, mirrored_write_tag);
    pub const ADDEND: usize = offset_of!(Self, addend);
    pub const MARKS_OFFSET: usize = offset_of!(Self, marks_offset);
    pub const GUARDS_OFFSET: usize = offset_of!(Self, guards_offset);

    const EMPTY: Self = Self {
        read_tag: NO_PAGE,
        write_tag: NO_PAGE,
        mirrored_read_tag: NO_PAGE,
        mirrored_write_tag: NO_PAGE,
        addend: 0,
        host: std::ptr::null_mut(),
        marks_offset: 0,
        guards_offset: 0,
    };
}

/// What the TLB is told about a page that it should hold.
pub(super) struct Mapping {
    pub page: u64,
    pub host: *mut u8,
    pub is_writable: bool,
    pub is_mirrored: bool,
    /// Whether the page is in the selected core's local memory.
    pub is_local: bool,
}

/// The TLB. Its table comes first, which translated code and `Memory::new` rely on.
#[repr(C)]
pub(super) struct Tlb<const N: usize = ENTRIES> {
    table: [Entry; N],
    /// The pages that were inserted since the last flush, so that a flush need not visit the whole table.
    global_pages: Vec<u64>,
    local_pages: Vec<u64>,
}

impl Tlb<0> {
    pub const WITHOUT_ENTRIES: Self = Self { table: [], global_pages: Vec::new(), local_pages: Vec::new() };
}

#[inline(always)]
pub(super) fn index(page: u64) -> usize {
    page as usize % ENTRIES
}

fn distance(from: *const u8, to: *const u8) -> u64 {
    (to.expose_provenance() as u64).wrapping_sub(from.addr() as u64)
}

impl Tlb {
    /// Turns a table of zeros into an empty one.
    ///
    /// An entry of zeros has the tags of page 0, so it matches only an access that ends in that page. Such an access
    /// starts there, or wraps round from the top of the address space. All other entries can therefore stay zeros.
    pub fn finish_zeroed(&mut self) {
        self.table[..MAX_ACCESS_PAGES].fill(Entry::EMPTY);
        self.table[ENTRIES - MAX_ACCESS_PAGES..].fill(Entry::EMPTY);
    }

    /// Returns the host's pointer to `size` bytes, if they lie in one page whose entry allows the access.
    #[inline(always)]
    pub fn lookup(&self, access: Access, address: u64, size: usize) -> Option<*mut u8> {
        let entry = &self.table[index(address >> PAGE_BITS)];
        let tag = if access == Access::Write { entry.write_tag } else { entry.read_tag };
        let last_byte = address.wrapping_add((size as u64).wrapping_sub(1));
        let is_hit = tag == last_byte >> PAGE_BITS && (1..=PAGE_SIZE).contains(&size);
        is_hit.then(|| entry.host.wrapping_add(address as usize % PAGE_SIZE))
    }

    pub fn holds(&self, page: u64) -> bool {
        self.table[index(page)].read_tag == page
    }

    /// Whether a page of local memory has been inserted since the last flush.
    pub fn has_local_pages(&self) -> bool {
        !self.local_pages.is_empty()
    }

    pub fn insert(&mut self, Mapping { page, host, is_writable, is_mirrored, is_local }: Mapping) {
        if self.global_pages.len() + self.local_pages.len() >= MAX_FILLS {
            self.flush();
        }
        let inserted = if is_local { &mut self.local_pages } else { &mut self.global_pages };
        inserted.push(page);
        let tag = |is_allowed: bool| if is_allowed { page } else { NO_PAGE };
        self.table[index(page)] = Entry {
            read_tag: page,
            write_tag: tag(is_writable),
            mirrored_read_tag: tag(is_mirrored),
            mirrored_write_tag: tag(is_mirrored && is_writable),
            addend: (host.expose_provenance() as u64).wrapping_sub(page << PAGE_BITS),
            host,
            marks_offset: distance(host, ALL_MARKS.as_ptr()),
            guards_offset: distance(host, if is_writable { NO_GUARDS.as_ptr() } else { ALL_MARKS.as_ptr() }),
        };
    }

    /// Says whether a page's entry allows any writes, if there is one and it has been lent no marks.
    #[inline(always)]
    pub fn lacks_marks(&self, page: u64) -> Option<bool> {
        let entry = &self.table[index(page)];
        let lacks = entry.read_tag == page && entry.marks_offset == distance(entry.host, ALL_MARKS.as_ptr());
        lacks.then_some(entry.guards_offset != distance(entry.host, ALL_MARKS.as_ptr()))
    }

    /// Points a page's entry, if it has one, at its marks.
    pub fn set_marks(&mut self, page: u64, marks: *const u8) {
        let entry = &mut self.table[index(page)];
        if entry.read_tag == page {
            entry.marks_offset = distance(entry.host, marks);
        }
    }

    /// Empties the entry that this page would use.
    pub fn evict(&mut self, page: u64) {
        self.table[index(page)] = Entry::EMPTY;
    }

    /// Makes writes to this page miss, and leaves reads as they are.
    pub fn evict_writes(&mut self, page: u64) {
        let entry = &mut self.table[index(page)];
        entry.write_tag = NO_PAGE;
        entry.mirrored_write_tag = NO_PAGE;
        entry.guards_offset = distance(entry.host, ALL_MARKS.as_ptr());
    }

    /// Lets writes through to the unguarded bytes of a page that has just been inserted.
    pub fn set_guards(&mut self, page: u64, guards: *const u8) {
        let entry = &mut self.table[index(page)];
        entry.guards_offset = distance(entry.host, guards);
    }

    /// Says whether the entry for a page points at these guards.
    #[inline]
    pub fn has_guards(&self, page: u64, guards: *const u8) -> bool {
        let entry = &self.table[index(page)];
        entry.read_tag == page && entry.guards_offset == distance(entry.host, guards)
    }

    /// Keeps the page's entry only if the page is still at `host`. The entry then takes that pointer, because the
    /// borrow that it came from has ended the validity of older ones.
    pub fn evict_if_moved(&mut self, page: u64, host: *mut u8) {
        let entry = &mut self.table[index(page)];
        if entry.host.addr() == host.expose_provenance() {
            entry.host = host;
        } else {
            *entry = Entry::EMPTY;
        }
    }

    /// Evicts all pages of local memory.
    #[inline]
    pub fn flush_local(&mut self) {
        for page in self.local_pages.drain(..) {
            self.table[index(page)] = Entry::EMPTY;
        }
    }

    /// Evicts all pages.
    pub fn flush(&mut self) {
        self.flush_local();
        for page in self.global_pages.drain(..) {
            self.table[index(page)] = Entry::EMPTY;
        }
    }
}
