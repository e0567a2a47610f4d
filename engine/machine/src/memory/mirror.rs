//! Copies of the global pages that translated scalar code uses, each at the low bits of its address.
//!
//! Pages lie anywhere on the host, so a load must otherwise wait for its page's slot, which doubles its latency. Here
//! it goes ahead, and the slot only confirms it. While a page is here, this copy is the true one.

use std::ops::Range;

use super::Space;
use super::pages::{PAGE_SIZE, Page};
use crate::CoreId;

const PAGES: usize = 1024;

#[derive(Clone, Copy)]
struct Tenant {
    page: u64,
    /// Whether the space's copy is out of date. It is then resident, and no snapshot shares it.
    is_changed: bool,
}

/// It has no room until it is opened. Whoever calls `save` empties the slots of those pages.
#[derive(Default)]
pub(super) struct Mirror {
    bytes: Vec<u8>,
    tenants: Vec<Option<Tenant>>,
}

impl Mirror {
    pub const SIZE: usize = PAGES * PAGE_SIZE;

    pub fn is_open(&self) -> bool {
        !self.tenants.is_empty()
    }

    /// Gives where it starts.
    pub fn open(&mut self) -> *mut u8 {
        *self = Self { bytes: vec![0; Self::SIZE], tenants: vec![None; PAGES] };
        self.bytes.as_mut_ptr()
    }

    /// It makes no reference to the whole, so the pointers to other pages stay valid.
    fn place(&mut self, page: u64) -> &mut Page {
        let start = self.bytes.as_mut_ptr().wrapping_add(page as usize % self.tenants.len() * PAGE_SIZE);
        // SAFETY: `bytes` has a page for each tenant.
        unsafe { &mut *start.cast() }
    }

    #[inline]
    pub fn has(&self, page: u64) -> bool {
        self.tenants.get(page as usize % PAGES).is_some_and(|tenant| tenant.is_some_and(|tenant| tenant.page == page))
    }

    #[inline]
    pub fn get(&self, page: u64) -> Option<&Page> {
        let start = self.bytes.as_ptr().wrapping_add(page as usize % PAGES * PAGE_SIZE);
        // SAFETY: as in `place`.
        self.has(page).then(|| unsafe { &*start.cast() })
    }

    /// The space's copy must have been made private.
    #[inline]
    pub fn get_mut(&mut self, page: u64) -> Option<&mut Page> {
        self.has(page).then(|| {
            self.tenants[page as usize % PAGES] = Some(Tenant { page, is_changed: true });
            self.place(page)
        })
    }

    /// Takes a global page in, if its place is free.
    pub fn admit(&mut self, page: u64, space: &Space) {
        if let Some(free @ None) = self.tenants.get_mut(page as usize % PAGES) {
            *free = Some(Tenant { page, is_changed: false });
            *self.place(page) = *space.page(CoreId(0), page);
        }
    }

    /// Brings the space's copies of these pages up to date, and lets go of those that do not stay.
    pub fn save(&mut self, pages: Range<u64>, space: &mut Space, stays: impl Fn(u64) -> bool) {
        for index in pages.clone().take(self.tenants.len()).map(|page| page as usize % PAGES) {
            let Some(Tenant { page, is_changed }) = self.tenants[index].filter(|tenant| pages.contains(&tenant.page))
            else {
                continue;
            };
            if is_changed {
                *space.page_mut(CoreId(0), page).expect("it is resident") = *self.place(page);
            }
            self.tenants[index] = stays(page).then_some(Tenant { page, is_changed: false });
        }
    }
}
